#include "api/v1/crash_routes.h"

#include "api/v1/profile_routes.h"
#include "api/v1/query_params.h"
#include "api/v1/recording_json.h"
#include "api/v1/recording_routes.h"
#include "base/clock.h"
#include "base/quantity.h"
#include "crash/detail.h"
#include "crash/grouping/groups.h"
#include "crash/inbox.h"
#include "query/profile/profile_query.h"
#include "query/profile/top.h"
#include "query/scan/types.h"

#define USUAL_LIMIT 100
#define USUAL_LAST_NS (10 * SW_SECOND)
#define HOT_FUNCTIONS_MAX 20
#define ID_DIGITS (SW_IDENTITY_TEXT_SIZE - 1)

/* Groups. */

static sw_status read_group_options(const sw_request *request, sw_crash_group_options *options, sw_error *error)
{
    *options = (sw_crash_group_options){.walks = sw_request_crash_walks(request)};
    bool handled = false;
    SW_TRY(sw_request_flag(request, "handled", &handled, error));
    if (sw_request_parameter(request, "handled").size)
        options->filter = handled ? SW_CRASHES_HANDLED : SW_CRASHES_UNHANDLED;
    return sw_query_step(request, &options->step_ns, error);
}

static sw_status write_groups(const sw_request *request, sw_query *query, sw_json_writer *json, sw_error *error)
{
    static const char *const orders[] = {[SW_GROUPS_BY_COUNT] = "count",
                                         [SW_GROUPS_BY_LAST_SEEN] = "last_seen",
                                         [SW_GROUPS_BY_FIRST_SEEN] = "first_seen",
                                         NULL};
    sw_crash_group_options options;
    size_t order = 0;
    size_t limit = 0;
    SW_TRY(read_group_options(request, &options, error));
    SW_TRY(sw_query_choice(request, "sort", orders, &order, error));
    SW_TRY(sw_query_limit(request, USUAL_LIMIT, &limit, error));
    sw_crash_groups groups;
    sw_status status = sw_crash_groups_build(query->scan, &options, &groups, error);
    if (status == SW_OK)
        sw_crash_groups_write(&groups, (sw_crash_group_order)order, limit, json);
    sw_crash_groups_free(&groups);
    return status;
}

static sw_status refuse_group(const sw_request *request, sw_error *error)
{
    return SW_FAIL(error, SW_ERR_NOT_FOUND,
                   "no selected crash is in the group \"%.*s\"; a group's id changes when its symbols arrive",
                   SW_QUOTE(request->path_part));
}

static sw_status write_group(const sw_request *request, sw_query *query, sw_json_writer *json, sw_error *error)
{
    sw_crash_group_options options;
    SW_TRY(read_group_options(request, &options, error));
    SW_TRY(sw_query_limit(request, USUAL_LIMIT, &options.listed_max, error));
    if (!sw_identity_parse(request->path_part, &options.only) || !sw_identity_is_set(options.only))
        return refuse_group(request, error);
    sw_crash_groups groups;
    sw_status status = sw_crash_groups_build(query->scan, &options, &groups, error);
    if (status == SW_OK && groups.groups.count == 0)
        status = refuse_group(request, error);
    if (status == SW_OK)
        sw_crash_group_write(&groups, json);
    sw_crash_groups_free(&groups);
    return status;
}

static sw_status get_groups(const sw_request *request, sw_response *response, sw_error *error)
{
    return sw_query_answer(request, response, write_groups, error);
}

static sw_status get_group(const sw_request *request, sw_response *response, sw_error *error)
{
    return sw_query_answer(request, response, write_group, error);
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

static sw_status open_all_time(const sw_request *request, sw_query *query, sw_crash_id *id, sw_error *error)
{
    query->selection = sw_all_time_selection(request);
    SW_TRY(read_id(request, id, error));
    return sw_scan_open(&query->selection, &query->coverage, &query->scan, error);
}

/* Free the site, which starts zeroed, whatever the result. */
static sw_status find_crash(const sw_request *request, sw_crash_site *site, sw_error *error)
{
    sw_query query = {0};
    sw_crash_id id;
    sw_status status = open_all_time(request, &query, &id, error);
    if (status == SW_OK)
        status = sw_crash_find(query.scan, id, NULL, NULL, site, error);
    sw_query_close(&query);
    return status;
}

static sw_range last_seconds_of(const sw_crash_site *site, int64_t last_ns)
{
    return (sw_range){.from_ns = site->time_ns - last_ns, .until_ns = site->until_ns};
}

static void write_last_seconds(const sw_crash_site *site, sw_range range, sw_json_writer *json)
{
    sw_json_open_object(json, "last_seconds");
    sw_json_put_string(json, "selector", sw_buffer_slice(&site->selector));
    sw_json_put_integer(json, "from_ns", range.from_ns);
    sw_json_put_integer(json, "until_ns", range.until_ns);
    sw_json_close_object(json);
}

/* Writes members of the open object. It leaves `query` open, if it opens it, and `site` filled. */
typedef sw_status crash_writer(const sw_request *request, sw_query *query, sw_crash_site *site, sw_json_writer *json,
                               sw_error *error);

static sw_status answer(const sw_request *request, sw_response *response, crash_writer *write, sw_error *error)
{
    sw_query query = {0};
    sw_crash_site site = {0};
    sw_json_writer json;
    sw_json_begin(&json, &response->body);
    sw_json_open_object(&json, NULL);
    sw_status status = write(request, &query, &site, &json, error);
    if (status == SW_OK) {
        sw_range range = query.selection.selector ? query.selection.range : last_seconds_of(&site, USUAL_LAST_NS);
        write_last_seconds(&site, range, &json);
        sw_coverage_write(&query.coverage, &json);
        sw_json_close_object(&json);
    }
    sw_json_end(&json);
    sw_crash_site_free(&site);
    sw_query_close(&query);
    return status;
}

static sw_status write_crash(const sw_request *request, sw_query *query, sw_crash_site *site, sw_json_writer *json,
                             sw_error *error)
{
    sw_crash_id id;
    SW_TRY(open_all_time(request, query, &id, error));
    return sw_crash_write(query->scan, sw_request_crash_walks(request), id, site, json, error);
}

static sw_status get_crash(const sw_request *request, sw_response *response, sw_error *error)
{
    return answer(request, response, write_crash, error);
}

static sw_status send_file(const sw_request *request, const sw_crash_report *report, sw_response *response,
                           sw_error *error)
{
    int64_t number = 0;
    SW_TRY(sw_request_integer(request, "number", 1, INT32_MAX, &number, error));
    if ((size_t)SW_MAX(number, 1) > report->files.count)
        return SW_FAIL(error, SW_ERR_NOT_FOUND, "the crash has %zu attachments", report->files.count);
    const sw_report_file *file = number ? NULL : sw_crash_report_file(report, SW_REPORT_MINIDUMP);
    file = file ? file : &report->files.items[SW_MAX(number, 1) - 1];
    sw_slice name = sw_path_file_name(file->name);
    (void)snprintf(response->download_name, sizeof response->download_name, "%.*s",
                   SW_QUOTE(name.size && name.data[0] ? name : sw_text("attachment")));
    response->content_type = "application/octet-stream";
    sw_buffer_put(&response->body, file->content);
    return SW_OK;
}

static sw_status get_attachment(const sw_request *request, sw_response *response, sw_error *error)
{
    sw_selection selection = sw_all_time_selection(request);
    sw_crash_site site = {0};
    sw_crash_report report = {0};
    sw_status status = find_crash(request, &site, error);
    if (status == SW_OK)
        status = sw_crash_read_files(&selection, &site, &report, error);
    if (status == SW_OK)
        status = send_file(request, &report, response, error);
    sw_crash_report_free(&report);
    sw_crash_site_free(&site);
    return status;
}

/* Its last seconds. */

static sw_status select_last_seconds(const sw_request *request, sw_query *query, sw_crash_site *site, sw_error *error)
{
    int64_t last_ns = USUAL_LAST_NS;
    SW_TRY(sw_request_duration(request, "last", &last_ns, error));
    if (last_ns > SW_HOUR)
        return SW_FAIL(error, SW_ERR_MALFORMED, "parameter last: the limit is 1h");
    SW_TRY(find_crash(request, site, error));
    query->selection = sw_all_time_selection(request);
    query->selection.service = site->service;
    query->selection.range = last_seconds_of(site, last_ns);
    SW_TRY(sw_selector_parse(sw_buffer_slice(&site->selector), &query->selection.selector, error));
    return sw_scan_open(&query->selection, &query->coverage, &query->scan, error);
}

static sw_status write_hot_functions(const sw_profile *profile, sw_json_writer *json, sw_error *error)
{
    sw_top top = {0};
    sw_status status = sw_top_build(profile, SW_TOP_BY_SELF, &top, error);
    if (status == SW_OK)
        sw_top_write(profile, &top, HOT_FUNCTIONS_MAX, json);
    SW_VEC_FREE(&top);
    return status;
}

/* Unless `even_if_empty`, this writes nothing for a type that has no samples. */
static sw_status draw(const sw_request *request, sw_query *query, sw_slice type, bool even_if_empty, bool *drawn,
                      sw_json_writer *json, sw_error *error)
{
    sw_coverage *coverage = &query->coverage;
    *coverage = (sw_coverage){.unreadable = coverage->unreadable};
    sw_profile profile;
    sw_sample_type found;
    sw_status status = sw_profile_init(&profile, SW_DETAIL_FUNCTIONS)
                           ? sw_profile_query(query->scan, type, NULL, &profile, &found, error)
                           : SW_FAIL_MEMORY(error);
    *drawn = status == SW_OK && (even_if_empty || profile.total != 0);
    if (*drawn) {
        sw_type_write(&found, json);
        status = sw_flame_answer(request, &profile, json, error);
    }
    if (*drawn && status == SW_OK)
        status = write_hot_functions(&profile, json, error);
    sw_profile_free(&profile);
    return status;
}

static sw_status write_flame(const sw_request *request, sw_query *query, sw_crash_site *site, sw_json_writer *json,
                             sw_error *error)
{
    static const char *const usual[] = {"cpu", "wall", "samples"};
    SW_TRY(select_last_seconds(request, query, site, error));
    sw_slice asked = sw_request_parameter(request, "type");
    bool drawn = false;
    for (size_t i = 0; !drawn; i++)
        SW_TRY(draw(request, query, asked.size ? asked : sw_text(usual[i]), asked.size || i + 1 == SW_COUNT(usual),
                    &drawn, json, error));
    return SW_OK;
}

static sw_status write_timeline(const sw_request *request, sw_query *query, sw_crash_site *site, sw_json_writer *json,
                                sw_error *error)
{
    sw_load_options options = {.joins_all = true};
    SW_TRY(sw_request_tables(request, &options.tables, error));
    SW_TRY(select_last_seconds(request, query, site, error));
    options.range = query->selection.range;
    sw_loaded_recording loaded = {0};
    sw_status status = sw_recording_load(query->scan, &options, &loaded, error);
    loaded.header.id = site->recording;
    if (status == SW_OK)
        sw_recording_write(&loaded, json);
    sw_loaded_recording_free(&loaded);
    return status;
}

static sw_status get_flame(const sw_request *request, sw_response *response, sw_error *error)
{
    return answer(request, response, write_flame, error);
}

static sw_status get_timeline(const sw_request *request, sw_response *response, sw_error *error)
{
    return answer(request, response, write_timeline, error);
}

#define GROUP_PARAMETERS SW_SELECTION_PARAMETERS " handled step limit"

static const sw_route routes[] = {
    {.method = "GET", .path = "/v1/crashes", .parameters = GROUP_PARAMETERS " sort", .handle = get_groups},
    {.method = "GET", .path = "/v1/crashes/groups/{}", .parameters = GROUP_PARAMETERS, .handle = get_group},
    {.method = "GET", .path = "/v1/crashes/{}", .parameters = "service", .handle = get_crash},
    {.method = "GET", .path = "/v1/crashes/{}/attachment", .parameters = "service number", .handle = get_attachment},
    {.method = "GET",
     .path = "/v1/crashes/{}/flame",
     .parameters = "service last type " SW_FLAME_PARAMETERS,
     .handle = get_flame},
    {.method = "GET", .path = "/v1/crashes/{}/timeline", .parameters = "service last tables", .handle = get_timeline},
};

const sw_route_group sw_crash_routes = {routes, SW_COUNT(routes)};
