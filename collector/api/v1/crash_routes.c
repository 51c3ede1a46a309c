#include "api/v1/crash_routes.h"

#include <stdio.h>

#include "api/v1/crash_event_json.h"
#include "api/v1/crash_json.h"
#include "api/v1/list_params.h"
#include "api/v1/profile_params.h"
#include "api/v1/recording_json.h"
#include "api/v1/recording_routes.h"
#include "base/quantity.h"
#include "base/utf8.h"
#include "crash/last_seconds.h"
#include "model/names.h"
#include "query/scan/types.h"

#define USUAL_LIMIT 100
#define HOT_FUNCTIONS_MAX 20
#define ID_DIGITS (SW_IDENTITY_TEXT_SIZE - 1)

/* Groups: all of them, or the one in the path with its crashes. */

static sw_status read_common(const sw_request *request, sw_scan *scan, const char *const *orders,
                             sw_crash_groups_spec *spec, sw_listing *asked, sw_error *error)
{
    SW_TRY(sw_request_listing(request, orders, USUAL_LIMIT, asked, error));
    *spec = (sw_crash_groups_spec){
        .triage = request->triage, .walks = request->walks, .search = asked->search, .reverse = asked->reverse};
    bool handled = false;
    SW_TRY(sw_request_flag(request, "handled", &handled, error));
    SW_TRY(sw_slice_is(sw_request_parameter(request, "step"), "auto")
               ? sw_crash_groups_choose_step(scan, &spec->step_ns, error)
               : sw_query_step(request, &spec->step_ns, error));
    if (sw_request_parameter(request, "handled").size)
        spec->filter = handled ? SW_CRASHES_HANDLED : SW_CRASHES_UNHANDLED;
    return SW_OK;
}

static sw_status answer_groups(const sw_request *request, sw_query *query, sw_json_writer *json, sw_error *error)
{
    static const char *const orders[] = {
        [SW_GROUPS_BY_COUNT] = "count",           [SW_GROUPS_BY_LAST_SEEN] = "last_seen",
        [SW_GROUPS_BY_FIRST_SEEN] = "first_seen", [SW_GROUPS_BY_USERS] = "users",
        [SW_GROUPS_BY_INSTANCES] = "instances",   [SW_GROUPS_BY_TITLE] = "title",
        [SW_GROUPS_BY_SERVICE] = "service",       NULL};
    sw_crash_groups_spec spec;
    sw_listing asked;
    size_t state = 0;
    int64_t series_max = 0;
    SW_TRY(read_common(request, query->scan, orders, &spec, &asked, error));
    SW_TRY(sw_query_choice(request, "state", sw_group_state_names, &state, error));
    SW_TRY(sw_request_flag(request, "new", &spec.only_new, error));
    SW_TRY(sw_request_time(request, "new_since", &spec.new_since_ns, error));
    SW_TRY(sw_request_integer(request, "series", 0, INT32_MAX, &series_max, error));
    spec.series_max = (size_t)series_max;
    spec.order = (sw_crash_group_order)asked.order;
    spec.has_state = sw_request_parameter(request, "state").size > 0;
    spec.state = (sw_group_state)state;
    spec.has_new_since = sw_request_parameter(request, "new_since").size > 0;

    sw_crash_groups groups;
    sw_status status = sw_crash_groups_query(query->scan, &spec, &groups, error);
    if (status == SW_OK)
        sw_crash_groups_write(&groups, asked.offset, asked.limit, json);
    sw_crash_groups_free(&groups);
    return status;
}

static sw_status answer_group(const sw_request *request, sw_query *query, sw_json_writer *json, sw_error *error)
{
    static const char *const orders[] = {"newest", "oldest", NULL};
    sw_crash_groups_spec spec;
    sw_listing asked;
    SW_TRY(read_common(request, query->scan, orders, &spec, &asked, error));
    SW_TRY(sw_request_group_id(request, &spec.only, error));
    spec.reverse = asked.order > 0;
    spec.listed_max = asked.limit + SW_MIN(asked.offset, SIZE_MAX - asked.limit);
    int64_t tag_values = 0;
    SW_TRY(sw_request_integer(request, "tags", 0, INT32_MAX, &tag_values, error));
    sw_tag_counts tags = {0};
    spec.visitor = tag_values ? sw_tag_counts_add : NULL;
    spec.visitor_context = &tags;

    sw_crash_groups groups;
    sw_status status = sw_crash_groups_query(query->scan, &spec, &groups, error);
    if (status == SW_OK)
        sw_crash_group_write(&groups, asked.offset, json);
    sw_tag_counts_rank(&tags);
    if (status == SW_OK && tag_values)
        sw_tag_counts_write(&tags, (size_t)tag_values, json);
    sw_tag_counts_free(&tags);
    sw_crash_groups_free(&groups);
    return status;
}

static sw_status get_groups(const sw_request *request, sw_response *response, sw_error *error)
{
    return sw_query_answer_crashes(request, response, request->path_part.size ? answer_group : answer_groups, error);
}

/* One crash. It is looked for in all time. */

/* Also in the form of a UUID, which is what some reporters were told. */
static sw_status read_id(const sw_request *request, sw_crash_id *id, sw_error *error)
{
    sw_slice text = request->path_part;
    char digits[ID_DIGITS];
    size_t count = 0;
    for (; text.size && count < ID_DIGITS; text = sw_slice_after(text, 1)) {
        if (text.data[0] != '-')
            digits[count++] = (char)text.data[0];
    }
    int64_t row = 0;
    if (!sw_identity_parse(sw_slice_of(digits, count), &id->upload) ||
        (text.size &&
         (text.data[0] != '-' || sw_parse_integer(sw_slice_after(text, 1), 0, INT32_MAX, &row, error) != SW_OK)))
        return SW_FAIL(error, SW_ERR_NOT_FOUND, "no crash has the id \"%.*s\": an id has %d hexadecimal digits",
                       SW_QUOTE(request->path_part), ID_DIGITS);
    id->row = (uint64_t)row;
    return SW_OK;
}

static void write_last_seconds(const sw_crash_header *crash, int64_t last_ns, sw_json_writer *json)
{
    sw_json_open_object(json, "last_seconds");
    sw_json_put_string(json, "selector", sw_buffer_slice(&crash->selector));
    sw_json_put_integer(json, "from_ns", crash->time_ns - last_ns);
    sw_json_put_integer(json, "until_ns", crash->until_ns);
    sw_json_close_object(json);
}

static sw_status write_crash(const sw_request *request, sw_query *query, sw_json_writer *json, sw_error *error)
{
    sw_crash_id id;
    SW_TRY(read_id(request, &id, error));
    SW_TRY(sw_scan_open(&query->selection, &query->coverage, &query->scan, error));
    sw_crash_detail detail = {0};
    sw_status status = sw_crash_detail_query(query->scan, request->walks, id, &detail, error);
    if (status == SW_OK)
        status = sw_triage_group_id(request->triage, &query->selection, detail.header.service, &detail.group, error);
    if (status == SW_OK) {
        sw_crash_detail_write(&detail, json);
        write_last_seconds(&detail.header, SW_LAST_SECONDS_USUAL_NS, json);
    }
    sw_crash_detail_free(&detail);
    return status;
}

static sw_status get_crash(const sw_request *request, sw_response *response, sw_error *error)
{
    return sw_all_time_answer(request, response, write_crash, error);
}

static sw_status get_attachment(const sw_request *request, sw_response *response, sw_error *error)
{
    sw_crash_id id;
    int64_t number = 0;
    SW_TRY(read_id(request, &id, error));
    sw_selection selection = sw_all_time_selection(request);
    sw_crash_report report = {0};
    const sw_report_file *file = NULL;
    sw_status status = sw_crash_find_attachments(&selection, id, &report, error);
    if (status == SW_OK)
        status = sw_request_integer(request, "number", 1, INT32_MAX, &number, error);
    if (status == SW_OK)
        status = sw_crash_pick_attachment(&report, (size_t)number, &file, error);
    if (status == SW_OK) {
        sw_slice name = sw_path_file_name(file->name);
        sw_utf8_repair(name.size && name.data[0] ? name : sw_text("attachment"), (uint8_t *)response->download_name,
                       sizeof response->download_name - 1);
        response->content_type = "application/octet-stream";
        sw_buffer_put(&response->body, file->content);
    }
    sw_crash_report_free(&report);
    return status;
}

/* Its last seconds. */

static sw_status write_view(const sw_request *request, sw_query *query, sw_last_seconds_spec spec, sw_json_writer *json,
                            sw_error *error)
{
    spec.last_ns = SW_LAST_SECONDS_USUAL_NS;
    SW_TRY(sw_request_duration(request, "last", &spec.last_ns, error));
    if (spec.last_ns > SW_HOUR)
        return SW_FAIL(error, SW_ERR_MALFORMED, "parameter last: the limit is 1h");
    SW_TRY(read_id(request, &spec.crash, error));
    sw_last_seconds result = {0};
    sw_status status = sw_last_seconds_query(&query->selection, &spec, &result, &query->coverage, error);
    if (status == SW_OK && spec.as_timeline) {
        sw_recording_write(&result.timeline, json);
    } else if (status == SW_OK) {
        sw_type_write(&result.type, json);
        status = sw_flame_draw(request, &result.profile, NULL, json, error);
        sw_top_write(&result.profile, &result.hot_functions, HOT_FUNCTIONS_MAX, json);
    }
    if (status == SW_OK)
        write_last_seconds(&result.crash, spec.last_ns, json);
    sw_last_seconds_free(&result);
    return status;
}

static sw_status write_flame(const sw_request *request, sw_query *query, sw_json_writer *json, sw_error *error)
{
    return write_view(request, query, (sw_last_seconds_spec){.type = sw_request_parameter(request, "type")}, json,
                      error);
}

static sw_status write_timeline(const sw_request *request, sw_query *query, sw_json_writer *json, sw_error *error)
{
    sw_last_seconds_spec spec = {.as_timeline = true};
    SW_TRY(sw_request_tables(request, &spec.tables, error));
    return write_view(request, query, spec, json, error);
}

static sw_status get_flame(const sw_request *request, sw_response *response, sw_error *error)
{
    return sw_all_time_answer(request, response, write_flame, error);
}

static sw_status get_timeline(const sw_request *request, sw_response *response, sw_error *error)
{
    return sw_all_time_answer(request, response, write_timeline, error);
}

#define GROUP_PARAMETERS SW_SELECTION_PARAMETERS " handled step limit offset sort"

static const sw_route routes[] = {
    {.method = "GET",
     .path = "/v1/crashes",
     .parameters = GROUP_PARAMETERS " reverse state q new new_since series",
     .handle = get_groups},
    {.method = "GET", .path = "/v1/crashes/groups/{}", .parameters = GROUP_PARAMETERS " tags", .handle = get_groups},
    {.method = "GET", .path = "/v1/crashes/{}", .parameters = "service", .handle = get_crash},
    {.method = "GET", .path = "/v1/crashes/{}/attachment", .parameters = "service number", .handle = get_attachment},
    {.method = "GET",
     .path = "/v1/crashes/{}/flame",
     .parameters = "service last type " SW_FLAME_PARAMETERS,
     .handle = get_flame},
    {.method = "GET", .path = "/v1/crashes/{}/timeline", .parameters = "service last tables", .handle = get_timeline},
};

const sw_route_group sw_crash_routes = {routes, SW_COUNT(routes)};
