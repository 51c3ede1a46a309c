#include "api/v1/recording_routes.h"

#include <inttypes.h>
#include <stdio.h>

#include "api/collector.h"
#include "api/v1/list_params.h"
#include "api/v1/query_json.h"
#include "api/v1/recording_json.h"
#include "base/quantity.h"
#include "crash/report/files.h"
#include "formats/export/row_writer.h"
#include "query/recording/delete.h"
#include "query/recording/export.h"
#include "query/recording/list.h"
#include "watch/findings/findings.h"

#define USUAL_LIMIT 100
#define ID_DIGITS (SW_IDENTITY_TEXT_SIZE - 1)

/* The list. A cursor is the last id of a page, followed by that recording's start. */

static sw_status read_cursor(const sw_request *request, sw_list_position *position, sw_error *error)
{
    sw_slice text = sw_request_parameter(request, "cursor");
    *position = SW_LIST_START;
    if (text.size == 0 ||
        (text.size > ID_DIGITS && sw_identity_parse(sw_slice_of(text.data, ID_DIGITS), &position->id) &&
         sw_parse_integer(sw_slice_after(text, ID_DIGITS), -INT64_MAX, INT64_MAX, &position->start_ns, error) == SW_OK))
        return SW_OK;
    return SW_FAIL(error, SW_ERR_MALFORMED, "parameter cursor: \"%.*s\" is not the next_cursor of a reply",
                   SW_QUOTE(text));
}

static void write_cursor(const sw_recording_list *list, sw_json_writer *json)
{
    if (!list->more) {
        sw_json_put_null(json, "next_cursor");
        return;
    }
    const sw_recording_header *last = &list->headers.items[list->headers.count - 1];
    char id[SW_IDENTITY_TEXT_SIZE];
    char cursor[SW_IDENTITY_TEXT_SIZE + SW_SUM_TEXT_SIZE];
    (void)snprintf(cursor, sizeof cursor, "%s%" PRId64, sw_identity_format(last->id, id), last->start_ns);
    sw_json_put_text(json, "next_cursor", cursor);
}

static void write_header(const sw_recording_header *header, const char *member, sw_json_writer *json)
{
    sw_json_open_object(json, member);
    sw_recording_header_write(header, NULL, NULL, json);
    sw_json_close_object(json);
}

static sw_status answer_hidden(sw_scan *scan, sw_slice search, sw_json_writer *json, sw_error *error)
{
    sw_hidden_recordings hidden = {0};
    sw_status status = sw_recordings_find_hidden(scan, search, &hidden, error);
    if (status == SW_OK && hidden.latest.total) {
        sw_json_open_object(json, "hidden");
        sw_json_put_integer(json, "count", hidden.latest.total);
        sw_json_put_integer(json, "first_start_ns", hidden.starts.from_ns);
        sw_json_put_integer(json, "last_start_ns", hidden.starts.until_ns - 1);
        write_header(&hidden.latest.headers.items[0], "latest", json);
        sw_json_close_object(json);
    }
    sw_recording_list_free(&hidden.latest);
    return status;
}

static sw_status answer_list(const sw_request *request, sw_query *query, sw_json_writer *json, sw_error *error)
{
    sw_listing listing;
    sw_list_position after;
    bool must_be_deletable = false;
    bool wants_hidden = false;
    SW_TRY(sw_request_listing(request, sw_recording_columns, USUAL_LIMIT, &listing, error));
    SW_TRY(read_cursor(request, &after, error));
    SW_TRY(sw_request_flag(request, "deletable", &must_be_deletable, error));
    SW_TRY(sw_request_flag(request, "hidden", &wants_hidden, error));
    bool has_usual_order = listing.order == 0 && !listing.reverse;
    if (!has_usual_order && sw_request_parameter(request, "cursor").size)
        return SW_FAIL(error, SW_ERR_MALFORMED,
                       "parameter cursor: it is for the usual order; page any other with offset");
    if (must_be_deletable)
        SW_TRY(sw_recordings_check_deletable(query->scan, listing.search, error));
    sw_recording_list list = {0};
    sw_status status = sw_recordings_list(query->scan, &listing, after, &list, error);
    if (status == SW_OK) {
        sw_json_put_integer(json, "recording_count", list.total);
        sw_json_open_array(json, "recordings");
        for (size_t i = 0; i < list.headers.count; i++)
            write_header(&list.headers.items[i], NULL, json);
        sw_json_close_array(json);
        list.more &= has_usual_order;
        write_cursor(&list, json);
    }
    sw_recording_list_free(&list);
    return status == SW_OK && wants_hidden ? answer_hidden(query->scan, listing.search, json, error) : status;
}

static sw_status get_list(const sw_request *request, sw_response *response, sw_error *error)
{
    return sw_query_answer_recordings(request, response, answer_list, error);
}

/* One recording. Unlike a query's, its range is all time unless the request narrows it. */

static sw_status read_id(const sw_request *request, sw_identity *id, sw_error *error)
{
    if (sw_identity_parse(request->path_part, id))
        return SW_OK;
    return SW_FAIL(error, SW_ERR_NOT_FOUND, "no recording has the id \"%.*s\": an id is %d hexadecimal digits",
                   SW_QUOTE(request->path_part), ID_DIGITS);
}

sw_status sw_request_range(const sw_request *request, sw_range *range, sw_error *error)
{
    *range = SW_ALL_TIME;
    SW_TRY(sw_request_time(request, "from", &range->from_ns, error));
    SW_TRY(sw_request_time(request, "until", &range->until_ns, error));
    if (range->from_ns > range->until_ns)
        return SW_FAIL(error, SW_ERR_MALFORMED, "parameter from: it is after until");
    return SW_OK;
}

sw_selection sw_all_time_selection(const sw_request *request)
{
    return (sw_selection){.source = request->source,
                          .tenant = request->tenant,
                          .symbols = request->symbols,
                          .range = SW_ALL_TIME,
                          .service = sw_request_parameter(request, "service"),
                          .check = sw_request_check,
                          .check_context = request};
}

sw_status sw_all_time_answer(const sw_request *request, sw_response *response, sw_query_handler *handle,
                             sw_error *error)
{
    sw_query query = {.selection = sw_all_time_selection(request)};
    sw_json_writer json;
    sw_json_begin(&json, &response->body);
    sw_json_open_object(&json, NULL);
    sw_status status = handle(request, &query, &json, error);
    if (status == SW_OK) {
        sw_coverage_write(&query.coverage, &json);
        sw_json_close_object(&json);
    }
    sw_json_end(&json);
    sw_query_close(&query);
    return status;
}

static sw_status add_table(sw_slice name, uint32_t *tables, sw_error *error)
{
    for (sw_table_id id = 0; id < SW_TABLES; id++) {
        if (sw_slice_is(name, sw_table_member(id))) {
            *tables |= SW_BIT(id);
            return SW_OK;
        }
    }
    char known[256] = "";
    for (sw_table_id id = 0; id < SW_TABLES; id++) {
        size_t size = strlen(known);
        (void)snprintf(known + size, sizeof known - size, "%s%s", id ? ", " : "", sw_table_member(id));
    }
    return SW_FAIL(error, SW_ERR_MALFORMED, "parameter tables: \"%.*s\" is not one of %s", SW_QUOTE(name), known);
}

sw_status sw_request_tables(const sw_request *request, uint32_t *tables, sw_error *error)
{
    sw_slice list = sw_request_parameter(request, "tables");
    *tables = list.size ? 0 : SW_ALL_BITS;
    while (list.size) {
        const uint8_t *comma = memchr(list.data, ',', list.size);
        size_t size = comma ? (size_t)(comma - list.data) : list.size;
        SW_TRY(add_table(sw_slice_of(list.data, size), tables, error));
        list = sw_slice_after(list, size + (comma != NULL));
    }
    return SW_OK;
}

/* Free `loaded`, which starts zeroed, whatever the result. */
static sw_status load(const sw_request *request, sw_query *query, sw_loaded_recording *loaded, sw_error *error)
{
    sw_load_options options = {0};
    SW_TRY(read_id(request, &options.id, error));
    SW_TRY(sw_request_range(request, &options.range, error));
    SW_TRY(sw_request_tables(request, &options.tables, error));
    SW_TRY(sw_request_flag(request, "neighbours", &options.with_neighbours, error));
    SW_TRY_AT(sw_selector_parse(sw_request_parameter(request, "selector"), &options.selector, error), error,
              "parameter selector");
    sw_status status = sw_scan_open(&query->selection, &query->coverage, &query->scan, error);
    if (status == SW_OK)
        status = sw_recording_load(query->scan, &options, loaded, error);
    sw_selector_free(options.selector);
    /* The recording is a copy, so the snapshots need not be held while it is written. */
    sw_scan_close(query->scan);
    query->scan = NULL;
    return status;
}

static sw_status write_recording(const sw_request *request, sw_query *query, sw_json_writer *json, sw_error *error)
{
    sw_loaded_recording loaded = {0};
    sw_status status = load(request, query, &loaded, error);
    if (status == SW_OK)
        sw_recording_write(&loaded, json);
    sw_loaded_recording_free(&loaded);
    return status;
}

static sw_status get_recording(const sw_request *request, sw_response *response, sw_error *error)
{
    return sw_all_time_answer(request, response, write_recording, error);
}

static sw_status get_export(const sw_request *request, sw_response *response, sw_error *error)
{
    size_t format = 0;
    sw_recording_export_spec spec = {.type = sw_request_parameter(request, "type")};
    SW_TRY(sw_query_choice(request, "format", sw_recording_format_names, &format, error));
    spec.format = &sw_recording_formats[format];
    sw_query query = {.selection = sw_all_time_selection(request)};
    sw_loaded_recording loaded = {0};
    sw_status status = load(request, &query, &loaded, error);
    if (status == SW_OK)
        status = sw_request_flag(request, "partial", &spec.may_be_partial, error);
    if (status == SW_OK)
        status = sw_recording_export(&loaded, &query.coverage, &spec, &response->body, error);
    char id[SW_IDENTITY_TEXT_SIZE];
    response->content_type = spec.format->content_type;
    if (status == SW_OK)
        sw_response_set_complete(response, sw_coverage_is_complete(&query.coverage));
    (void)snprintf(response->download_name, sizeof response->download_name, "%s.%s",
                   sw_identity_format(loaded.header.id, id), spec.format->suffix);
    sw_loaded_recording_free(&loaded);
    sw_query_close(&query);
    return status;
}

/* Deletion, of the recording in the path or else of a selection. */

static sw_status write_deletion(const sw_request *request, sw_query *query, sw_json_writer *json, sw_error *error)
{
    sw_identity id;
    sw_deletion_spec spec = {
        .sink = request->sink, .search = sw_request_parameter(request, "q"), .remove_files = sw_crash_files_remove};
    if (request->path_part.size) {
        SW_TRY(read_id(request, &id, error));
        spec.id = &id;
        SW_TRY(sw_scan_open(&query->selection, &query->coverage, &query->scan, error));
    }
    sw_deletion deleted;
    SW_TRY(sw_recordings_delete(query->scan, &spec, &deleted, error));
    /* A search has taken only a part of the selection. */
    sw_selection gone = query->selection;
    gone.selector = spec.search.size ? NULL : gone.selector;
    SW_TRY_AT(sw_findings_erase(request->collector->findings, &gone, error), error,
              "the recordings are deleted, but not yet their findings");
    sw_json_put_integer(json, "deleted", deleted.recordings);
    sw_json_put_integer(json, "uploads", deleted.uploads);
    return SW_OK;
}

static sw_status delete_recordings(const sw_request *request, sw_response *response, sw_error *error)
{
    return request->path_part.size ? sw_all_time_answer(request, response, write_deletion, error)
                                   : sw_query_answer_recordings(request, response, write_deletion, error);
}

#define NARROWING "service selector from until tables"

static const sw_route routes[] = {
    {.method = "GET",
     .path = "/v1/recordings",
     .parameters = SW_SELECTION_PARAMETERS " " SW_LIST_PARAMETERS " cursor deletable hidden",
     .handle = get_list},
    {.method = "DELETE",
     .path = "/v1/recordings",
     .parameters = SW_SELECTION_PARAMETERS " q",
     .handle = delete_recordings},
    {.method = "GET", .path = "/v1/recordings/{}", .parameters = NARROWING " neighbours", .handle = get_recording},
    {.method = "DELETE", .path = "/v1/recordings/{}", .parameters = "service", .handle = delete_recordings},
    {.method = "GET",
     .path = "/v1/recordings/{}/export",
     .parameters = NARROWING " format type partial",
     .handle = get_export},
};

const sw_route_group sw_recording_routes = {routes, SW_COUNT(routes)};
