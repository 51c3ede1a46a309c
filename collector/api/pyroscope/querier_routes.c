#include "api/pyroscope/querier_routes.h"

#include "api/pyroscope/connect.h"
#include "api/pyroscope/querier_listings.h"
#include "api/pyroscope/querier_messages.h"
#include "api/pyroscope/querier_profiles.h"
#include "api/pyroscope/querier_series.h"
#include "api/pyroscope/render.h"
#include "encoding/protobuf/wire.h"

typedef struct {
    sw_querier_method *method;
    const sw_proto_field *fields; /* of its request */
    sw_response *response;
} served_method;

static sw_status answer(const sw_request *request, sw_slice message, void *context, sw_buffer *reply, sw_error *error)
{
    const served_method *served = context;
    sw_querier_call call = {0};
    sw_status status = sw_querier_call_read(&call, message, served->fields, error);
    if (status == SW_OK)
        status = served->method(request, &call, reply, error);
    if (status == SW_OK)
        sw_response_set_complete(served->response,
                                 !call.has_incomplete_side && sw_coverage_is_complete(&call.query.coverage));
    sw_querier_call_free(&call);
    return status;
}

static sw_status serve(const sw_request *request, sw_response *response, sw_querier_method *method,
                       const sw_connect_messages *messages, sw_error *error)
{
    return sw_connect_serve(request, response, messages, answer, &(served_method){method, messages->request, response},
                            error);
}

/* None are stored, so Drilldown uses its defaults. */
static sw_status get_settings(const sw_request *request, sw_response *response, sw_error *error)
{
    sw_connect_encoding encoding;
    SW_TRY(sw_connect_receive(request, response, &encoding, error));
    sw_connect_reply_empty(encoding, response);
    return SW_OK;
}

/* A client takes a feature that is not listed to be missing. */
static sw_status list_features(const sw_request *request, sw_querier_call *call, sw_buffer *reply, sw_error *error)
{
    (void)request;
    (void)call;
    (void)error;
    sw_buffer flag = {0};
    sw_wire_put_bytes(&flag, 1, sw_text("utf8LabelNames"));
    sw_wire_put_number(&flag, 2, true);
    sw_wire_put_message(reply, 1, &flag);
    sw_buffer_free(&flag);
    return SW_OK;
}

static sw_status decline(const sw_request *request, sw_response *response, sw_error *error)
{
    (void)response;
    return SW_FAIL(error, SW_ERR_UNSUPPORTED, "Stackwell does not serve the method %.*s", SW_QUOTE(request->path_part));
}

#define METHOD(name, method)                                                                        \
    static sw_status post_##name(const sw_request *request, sw_response *response, sw_error *error) \
    {                                                                                               \
        return serve(request, response, method, &sw_##name##_messages, error);                      \
    }

METHOD(profile_types, sw_querier_profile_types)
METHOD(label_names, sw_querier_label_names)
METHOD(label_values, sw_querier_label_values)
METHOD(series, sw_querier_series)
METHOD(profile_stats, sw_querier_profile_stats)
METHOD(merge_stacktraces, sw_querier_merge_stacktraces)
METHOD(merge_span_profile, sw_querier_merge_stacktraces)
METHOD(merge_profile, sw_querier_merge_profile)
METHOD(select_series, sw_querier_select_series)
METHOD(diff, sw_querier_diff)
METHOD(feature_flags, list_features)

#define CALL(route_path, handler)                                                                           \
    {                                                                                                       \
        .method = "POST", .path = (route_path), .parameters = "*", .handle = (handler), .takes_body = true, \
        .scope = SW_SCOPE_READ, .takes_grpc = true, .refuse = sw_connect_refuse                             \
    }
#define QUERIER "/querier.v1.QuerierService/"

static const sw_route routes[] = {
    CALL(QUERIER "ProfileTypes", post_profile_types),
    CALL(QUERIER "LabelNames", post_label_names),
    CALL(QUERIER "LabelValues", post_label_values),
    CALL(QUERIER "Series", post_series),
    CALL(QUERIER "GetProfileStats", post_profile_stats),
    CALL(QUERIER "SelectMergeStacktraces", post_merge_stacktraces),
    CALL(QUERIER "SelectMergeSpanProfile", post_merge_span_profile),
    CALL(QUERIER "SelectMergeProfile", post_merge_profile),
    CALL(QUERIER "SelectSeries", post_select_series),
    CALL(QUERIER "Diff", post_diff),
    CALL("/settings.v1.SettingsService/Get", get_settings),
    CALL("/capabilities.v1.FeatureFlagsService/GetFeatureFlags", post_feature_flags),
    CALL(QUERIER "{}", decline),
    CALL("/settings.v1.SettingsService/{}", decline),
    CALL("/settings.v1.RecordingRulesService/{}", decline),
    CALL("/adhocprofiles.v1.AdHocProfileService/{}", decline),
    CALL("/vcs.v1.VCSService/{}", decline),
    {.method = "GET",
     .path = "/pyroscope/render",
     .parameters = "*",
     .handle = sw_querier_render,
     .refuse = sw_connect_refuse},
    {.method = "GET",
     .path = "/pyroscope/render-diff",
     .parameters = "*",
     .handle = sw_querier_render_diff,
     .refuse = sw_connect_refuse},
};

const sw_route_group sw_connect_query_routes = {routes, SW_COUNT(routes)};
