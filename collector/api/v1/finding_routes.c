/* Findings, and muting them. */
#include "api/collector.h"
#include "api/route_table.h"
#include "api/v1/list_params.h"
#include "api/v1/query_params.h"
#include "api/v1/recording_routes.h"
#include "watch/findings/findings.h"

#define USUAL_LIMIT 100

static sw_status resolve_links(const sw_request *request, sw_finding_list *list, sw_error *error)
{
    const char *public_url = request->collector->options.public_url;
    for (size_t i = 0; public_url && i < list->findings.count; i++) {
        if (!sw_finding_resolve_link(&list->findings.items[i], public_url, &list->memory))
            return SW_FAIL_MEMORY(error);
    }
    return SW_OK;
}

static sw_status read_spec(const sw_request *request, sw_findings_spec *spec, sw_error *error)
{
    size_t state = 0;
    SW_TRY(sw_request_range(request, &spec->range, error));
    SW_TRY(sw_request_listing(request, sw_finding_columns, USUAL_LIMIT, &spec->listing, error));
    SW_TRY(sw_query_choice(request, "state", sw_finding_state_names, &state, error));
    spec->states = sw_request_parameter(request, "state").size ? SW_BIT(state) : SW_ALL_BITS;
    SW_TRY_AT(sw_selector_parse(sw_request_parameter(request, "selector"), &spec->selector, error), error,
              "parameter selector");
    return SW_OK;
}

static void write_list(const sw_finding_list *list, sw_buffer *out)
{
    sw_json_writer json;
    sw_json_begin(&json, out);
    sw_json_open_object(&json, NULL);
    sw_json_put_integer(&json, "finding_count", list->total);
    sw_json_open_array(&json, "findings");
    for (size_t i = 0; i < list->findings.count; i++)
        sw_finding_write(&list->findings.items[i], NULL, &json);
    sw_json_close_array(&json);
    sw_json_open_object(&json, "states");
    for (size_t state = 0; state < SW_FINDING_STATES; state++)
        sw_json_put_integer(&json, sw_finding_state_names[state], list->counts[state]);
    sw_json_close_object(&json);
    sw_json_close_object(&json);
    sw_json_end(&json);
}

static sw_status get_findings(const sw_request *request, sw_response *response, sw_error *error)
{
    sw_findings_spec spec = {0};
    sw_finding_list list = {0};
    sw_status status = read_spec(request, &spec, error);
    if (status == SW_OK)
        status = sw_findings_list(request->collector->findings, request->tenant, &spec, &list, error);
    if (status == SW_OK)
        status = resolve_links(request, &list, error);
    if (status == SW_OK)
        write_list(&list, &response->body);
    sw_finding_list_free(&list);
    sw_selector_free(spec.selector);
    return status;
}

static sw_status set_muted(const sw_request *request, bool is_muted, sw_response *response, sw_error *error)
{
    sw_finding_list list = {0};
    sw_status status =
        sw_findings_mute(request->collector->findings, request->tenant, request->path_part, is_muted, &list, error);
    if (status == SW_OK)
        status = resolve_links(request, &list, error);
    if (status == SW_OK) {
        sw_json_writer json;
        sw_json_begin(&json, &response->body);
        sw_finding_write(list.findings.items, NULL, &json);
        sw_json_end(&json);
    }
    sw_finding_list_free(&list);
    return status;
}

static sw_status post_mute(const sw_request *request, sw_response *response, sw_error *error)
{
    return set_muted(request, true, response, error);
}

static sw_status post_unmute(const sw_request *request, sw_response *response, sw_error *error)
{
    return set_muted(request, false, response, error);
}

static const sw_route routes[] = {
    {.method = "GET",
     .path = "/v1/findings",
     .parameters = SW_SELECTION_PARAMETERS " state " SW_LIST_PARAMETERS,
     .handle = get_findings},
    {.method = "POST", .path = "/v1/findings/{}/mute", .scope = SW_SCOPE_TRIAGE, .handle = post_mute},
    {.method = "POST", .path = "/v1/findings/{}/unmute", .scope = SW_SCOPE_TRIAGE, .handle = post_unmute},
};

const sw_route_group sw_finding_routes = {routes, SW_COUNT(routes)};
