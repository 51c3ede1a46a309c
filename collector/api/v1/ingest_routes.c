/* POST /v1/ingest. */
#include "api/collector.h"
#include "api/route_table.h"
#include "api/sentry/reporter_routes.h"
#include "base/clock.h"
#include "base/quantity.h"
#include "encoding/json/writer.h"
#include "http/upload.h"
#include "model/cumulative.h"

#define CAPTURE_UPLOAD_INTERVAL_MS 1000
#define FILE_NAME_BYTES_MAX 1024

static sw_status read_labels(const sw_request *request, sw_incoming *upload, sw_error *error)
{
    sw_slice text;
    for (size_t at = 0; sw_request_next_parameter(request, "label", &at, &text);) {
        sw_label label;
        SW_TRY(sw_label_parameter_parse(text, &label, error));
        if (!SW_VEC_PUSH(&upload->labels, label))
            return SW_FAIL_MEMORY(error);
    }
    return SW_OK;
}

static sw_status read_time(const sw_request *request, sw_incoming *upload, sw_error *error)
{
    sw_slice text = upload->stated_time = sw_request_parameter(request, "time");
    if (text.size == 0)
        return SW_OK;
    int64_t *start_ns = &upload->options.start_ns;
    sw_status status = sw_parse_time(text, request->now_ns, start_ns, &upload->time_unit, error);
    if (status == SW_OK && (*start_ns < 0 || *start_ns > SW_START_MAX))
        status = SW_FAIL(error, SW_ERR_MALFORMED, "%.*s, read as %s, is not between 1970 and 2116", SW_QUOTE(text),
                         upload->time_unit ? upload->time_unit : "a date or as seconds");
    if (status != SW_OK)
        sw_error_locate(error, "parameter time");
    return status;
}

static sw_status decode_file(const void *context, sw_incoming *upload, sw_error *error)
{
    const sw_request *request = context;
    SW_TRY(sw_decode_upload(&upload->body, &upload->options, request->inflated_bytes_max, &upload->decoded, error));
    sw_cumulative_plan_file(upload->decoded.recording);
    return SW_OK;
}

static sw_status prepare(const sw_request *request, sw_incoming *upload, sw_error *error)
{
    sw_upload_options *options = &upload->options;
    options->service = sw_request_parameter(request, "service");
    options->format = sw_request_parameter(request, "format");
    options->profile = sw_request_parameter(request, "profile");
    options->type = sw_request_parameter(request, "type");
    options->file_name = sw_upload_file_name(request);
    if (options->file_name.size > FILE_NAME_BYTES_MAX)
        return SW_FAIL(error, SW_ERR_MALFORMED, "parameter file_name: it has over %d bytes", FILE_NAME_BYTES_MAX);
    SW_TRY(sw_request_flag(request, "dry_run", &upload->is_dry_run, error));
    SW_TRY(read_labels(request, upload, error));
    SW_TRY(read_time(request, upload, error));
    SW_TRY(sw_request_duration(request, "duration", &options->duration_ns, error));
    SW_TRY(sw_request_flag(request, "cumulative", &options->cumulative, error));
    SW_TRY(sw_request_flag(request, "once", &options->once, error));
    options->once |= sw_request_header(request, SW_FILE_HEADER).size > 0;
    if (options->once)
        options->idempotency_key = (sw_slice){0};
    if (options->once && sw_request_parameter(request, "cumulative").size == 0)
        upload->decode = decode_file;
    SW_TRY(sw_request_flag(request, "sources", &options->sources, error));
    SW_TRY(sw_request_integer(request, "stack_after", -1, INT64_MAX, &options->stack_after, error));
    SW_TRY(sw_request_real(request, "rate", &options->rate_hz, error));
    if (sw_request_parameter(request, "rate").size && options->rate_hz <= 0)
        return SW_FAIL(error, SW_ERR_MALFORMED, "parameter rate: it must be above 0");
    return SW_OK;
}

static void put_standing(sw_json_writer *json, const sw_standing *told)
{
    sw_json_open_object(json, "steering");
    sw_json_put_bool(json, "enabled", told->enabled);
    if (told->capture_remaining_ns) {
        char id[SW_ORDER_ID_SIZE];
        sw_json_open_object(json, "capture");
        sw_json_put_text(json, "id", sw_order_id_format(told->capture_id, id));
        sw_json_put_integer(json, "rate", told->capture_rate);
        sw_json_put_integer(json, "remaining_ms", (told->capture_remaining_ns - 1) / SW_MILLISECOND + 1);
        sw_json_put_integer(json, "upload_interval_ms", CAPTURE_UPLOAD_INTERVAL_MS);
        sw_json_close_object(json);
    } else {
        sw_json_put_null(json, "capture");
    }
    sw_json_close_object(json);
}

/* Where the recording is to be found, for the sender of a file. */
static void put_about(sw_json_writer *json, const sw_incoming *upload)
{
    const sw_recording *recording = upload->decoded.recording;
    char time[SW_TIME_TEXT_SIZE];
    sw_json_open_object(json, "about");
    sw_json_put_string(json, SW_SERVICE_LABEL, recording->service);
    sw_json_put_text(json, "start", sw_time_format(recording->start_ns, time));
    sw_json_put_integer(json, "duration_ns", recording->duration_ns);
    sw_json_open_array(json, "types");
    for (size_t i = 0; i < recording->layout.type_count; i++)
        sw_json_put_string(json, NULL, recording->layout.types[i].name);
    sw_json_close_array(json);
    /* Once a recording is stored, the bytes that its names point into are gone. */
    const char *counters = upload->is_dry_run ? sw_cumulative_kind(recording) : NULL;
    if (counters)
        sw_json_put_text(json, "since_process_start", counters);
    sw_json_close_object(json);
}

static void answer(const sw_request *request, const sw_incoming *upload, sw_response *response)
{
    const sw_recording *recording = upload->decoded.recording;
    char id[SW_IDENTITY_TEXT_SIZE];
    sw_json_writer json;
    sw_json_begin(&json, &response->body);
    sw_json_open_object(&json, NULL);
    if (recording->holds_nothing)
        sw_json_put_null(&json, "id");
    else
        sw_json_put_text(&json, "id", sw_identity_format(sw_recording_id(recording), id));
    sw_json_put_string(&json, "format", recording->layout.format);
    if (request->sink->knows_repeats)
        sw_json_put_bool(&json, "duplicate", upload->duplicate);
    else
        sw_json_put_null(&json, "duplicate");
    sw_json_open_array(&json, "warnings");
    for (size_t i = 0; i < recording->warnings.count; i++)
        sw_json_put_text(&json, NULL, recording->warnings.items[i]);
    sw_json_close_array(&json);
    if ((upload->is_dry_run || sw_request_parameter(request, "file_name").size) && recording->service.size)
        put_about(&json, upload);
    sw_slice client = sw_request_header(request, SW_CLIENT_HEADER);
    sw_standing told;
    if (client.size && !upload->is_dry_run &&
        sw_steering_check_in(request->collector->steering, request->tenant, recording->series, client, &told))
        put_standing(&json, &told);
    sw_json_close_object(&json);
    sw_json_end(&json);
}

static const sw_upload_protocol protocol = {prepare, answer};

static const sw_route routes[] = {
    {.method = "POST",
     .path = "/v1/ingest",
     .parameters = "service label* time duration format type rate cumulative profile sources once stack_after "
                   "file_name dry_run",
     .kind = SW_ROUTE_UPLOAD,
     .upload = &protocol,
     .divert = sw_divert_minidump},
};

const sw_route_group sw_ingest_routes = {routes, SW_COUNT(routes)};
