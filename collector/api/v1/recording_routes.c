#include "api/v1/recording_routes.h"

#include <inttypes.h>
#include <stdio.h>

#include "api/v1/query_params.h"
#include "api/v1/recording_json.h"
#include "base/quantity.h"
#include "formats/export/chrome.h"
#include "formats/export/firefox.h"
#include "formats/export/folded.h"
#include "formats/export/pprof.h"
#include "formats/export/row_writer.h"
#include "formats/export/speedscope.h"
#include "query/recording/list.h"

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

static sw_status write_list(const sw_request *request, sw_query *query, sw_json_writer *json, sw_error *error)
{
    size_t limit = 0;
    sw_list_position after;
    SW_TRY(sw_query_limit(request, USUAL_LIMIT, &limit, error));
    SW_TRY(read_cursor(request, &after, error));
    sw_recording_list list = {0};
    sw_status status = sw_recordings_list(query->scan, after, limit, &list, error);
    if (status == SW_OK) {
        sw_json_open_array(json, "recordings");
        for (size_t i = 0; i < list.headers.count; i++) {
            sw_json_open_object(json, NULL);
            sw_recording_header_write(&list.headers.items[i], NULL, NULL, json);
            sw_json_close_object(json);
        }
        sw_json_close_array(json);
        write_cursor(&list, json);
    }
    sw_recording_list_free(&list);
    return status;
}

static sw_status get_list(const sw_request *request, sw_response *response, sw_error *error)
{
    return sw_query_answer(request, response, write_list, error);
}

/* One recording. Unlike a query's, its range is all time unless the request narrows it. */

static sw_status read_id(const sw_request *request, sw_identity *id, sw_error *error)
{
    if (sw_identity_parse(request->path_part, id))
        return SW_OK;
    return SW_FAIL(error, SW_ERR_NOT_FOUND, "no recording has the id \"%.*s\": an id is %d hexadecimal digits",
                   SW_QUOTE(request->path_part), ID_DIGITS);
}

static sw_status read_range(const sw_request *request, sw_range *range, sw_error *error)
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

static sw_status require_match(sw_selector *selector, const sw_recording_header *header, sw_error *error)
{
    for (size_t matcher = 0; matcher < sw_selector_count(selector); matcher++) {
        sw_slice name = sw_selector_name(selector, matcher);
        bool matches = false;
        SW_TRY(sw_selector_test(selector, matcher, sw_labels_find(sw_buffer_slice(&header->labels), name), &matches,
                                error));
        if (!matches)
            return SW_FAIL(error, SW_ERR_NOT_FOUND, "the recording's label \"%.*s\" does not match the selector",
                           SW_QUOTE(name));
    }
    return SW_OK;
}

/* Free `loaded` and `coverage`, which start zeroed, whatever the result. */
static sw_status load(const sw_request *request, sw_loaded_recording *loaded, sw_coverage *coverage, sw_error *error)
{
    sw_load_options options = {0};
    SW_TRY(read_id(request, &options.id, error));
    SW_TRY(read_range(request, &options.range, error));
    SW_TRY(sw_request_tables(request, &options.tables, error));
    sw_selection selection = sw_all_time_selection(request);
    sw_scan *scan = NULL;
    sw_selector *selector = NULL;
    sw_status status = sw_selector_parse(sw_request_parameter(request, "selector"), &selector, error);
    if (status == SW_OK)
        status = sw_scan_open(&selection, coverage, &scan, error);
    else
        sw_error_locate(error, "parameter selector");
    if (status == SW_OK)
        status = sw_recording_load(scan, &options, loaded, error);
    if (status == SW_OK)
        status = require_match(selector, &loaded->header, error);
    sw_scan_close(scan);
    sw_selector_free(selector);
    return status;
}

static sw_status get_recording(const sw_request *request, sw_response *response, sw_error *error)
{
    sw_loaded_recording loaded = {0};
    sw_coverage coverage = {0};
    sw_status status = load(request, &loaded, &coverage, error);
    if (status == SW_OK) {
        sw_json_writer json;
        sw_json_begin(&json, &response->body);
        sw_json_open_object(&json, NULL);
        sw_recording_write(&loaded, &json);
        sw_coverage_write(&coverage, &json);
        sw_json_close_object(&json);
        sw_json_end(&json);
    }
    sw_loaded_recording_free(&loaded);
    sw_coverage_free(&coverage);
    return status;
}

/* Exports. */

static sw_status write_pprof(const sw_recording *recording, size_t type, sw_buffer *out, sw_error *error)
{
    (void)type;
    return sw_pprof_write(recording, out, error);
}

typedef struct {
    sw_status (*write)(const sw_recording *recording, size_t type, sw_buffer *out, sw_error *error);
    const char *content_type;
    const char *suffix;
    bool only_samples;
} export_format;

static const char *const export_names[] = {"chrome", "speedscope", "firefox", "pprof", "folded", NULL};
static const export_format export_formats[] = {
    {sw_chrome_write, "application/json", "trace.json", false},
    {sw_speedscope_write, "application/json", "speedscope.json", false},
    {sw_firefox_write, "application/json", "firefox.json", false},
    {write_pprof, "application/octet-stream", "pb.gz", true},
    {sw_folded_write, "text/plain; charset=utf-8", "folded", true},
};

/* The type asked for; or else the first of the usual ones, or failing those of any, that the recording has some of. */
static sw_status choose_type(const sw_request *request, const sw_loaded_recording *loaded, size_t *type,
                             sw_error *error)
{
    static const char *const usual[] = {"cpu", "wall", "samples", "inuse_space", "alloc_space", "delay"};
    const sw_layout *layout = &loaded->recording->layout;
    sw_slice asked = sw_request_parameter(request, "type");
    if (asked.size) {
        const char *names[SW_SAMPLE_TYPES_MAX + 1] = {0};
        for (size_t i = 0; i < layout->type_count; i++)
            names[i] = (const char *)layout->types[i].name.data;
        return layout->type_count ? sw_query_choice(request, "type", names, type, error)
                                  : SW_FAIL(error, SW_ERR_MALFORMED, "parameter type: the recording has no samples");
    }
    *type = layout->type_count ? 0 : SW_NO_TYPE;
    for (size_t i = layout->type_count; i > 0; i--) {
        if (loaded->totals[i - 1])
            *type = i - 1;
    }
    for (size_t i = SW_COUNT(usual); i > 0; i--) {
        int found = sw_layout_find(layout, sw_text(usual[i - 1]));
        if (found >= 0 && loaded->totals[found])
            *type = (size_t)found;
    }
    return SW_OK;
}

static sw_status write_export(const sw_request *request, const sw_loaded_recording *loaded, const sw_coverage *coverage,
                              const export_format *format, sw_response *response, sw_error *error)
{
    bool partial = false;
    size_t type = SW_NO_TYPE;
    SW_TRY(sw_request_flag(request, "partial", &partial, error));
    SW_TRY(choose_type(request, loaded, &type, error));
    if (format->only_samples && type == SW_NO_TYPE)
        return SW_FAIL(error, SW_ERR_MALFORMED,
                       "parameter format: the recording has no samples; export it as chrome, speedscope or firefox");
    /* A file has no place for coverage, so it must not lack data silently. */
    if (coverage->unreadable.keys.count && !partial)
        return SW_FAIL(error, SW_ERR_CORRUPT, "%.*s cannot be read; add partial=true to export what can",
                       SW_QUOTE(coverage->unreadable.keys.items[0]));

    char id[SW_IDENTITY_TEXT_SIZE];
    response->content_type = format->content_type;
    (void)snprintf(response->download_name, sizeof response->download_name, "%s.%s",
                   sw_identity_format(loaded->header.id, id), format->suffix);
    return format->write(loaded->recording, type, &response->body, error);
}

static sw_status get_export(const sw_request *request, sw_response *response, sw_error *error)
{
    size_t choice = 0;
    SW_TRY(sw_query_choice(request, "format", export_names, &choice, error));
    sw_loaded_recording loaded = {0};
    sw_coverage coverage = {0};
    sw_status status = load(request, &loaded, &coverage, error);
    if (status == SW_OK)
        status = write_export(request, &loaded, &coverage, &export_formats[choice], response, error);
    sw_loaded_recording_free(&loaded);
    sw_coverage_free(&coverage);
    return status;
}

/* Deletion. */

static sw_status delete_selection(const sw_request *request, const sw_selection *selection, const sw_identity *id,
                                  sw_response *response, sw_error *error)
{
    sw_coverage coverage = {0};
    sw_scan *scan = NULL;
    sw_deletion deleted = {0};
    sw_status status = sw_scan_open(selection, &coverage, &scan, error);
    if (status == SW_OK)
        status = sw_recordings_delete(scan, request->sink, id, &deleted, error);
    if (status == SW_OK && id && deleted.uploads == 0)
        status = sw_recording_not_found(scan, *id, error);
    if (status == SW_OK) {
        sw_json_writer json;
        sw_json_begin(&json, &response->body);
        sw_json_open_object(&json, NULL);
        sw_json_put_integer(&json, "deleted", deleted.recordings);
        sw_json_put_integer(&json, "uploads", deleted.uploads);
        sw_coverage_write(&coverage, &json);
        sw_json_close_object(&json);
        sw_json_end(&json);
    }
    sw_scan_close(scan);
    sw_coverage_free(&coverage);
    return status;
}

static sw_status delete_one(const sw_request *request, sw_response *response, sw_error *error)
{
    sw_identity id;
    SW_TRY(read_id(request, &id, error));
    sw_selection selection = sw_all_time_selection(request);
    return delete_selection(request, &selection, &id, response, error);
}

/* A selector that a recording without any of its labels would pass is too easily a slip, such as a misspelt name. */
static sw_status require_a_label(sw_selector *selector, sw_error *error)
{
    for (size_t matcher = 0; matcher < sw_selector_count(selector); matcher++) {
        bool matches_nothing = false;
        SW_TRY(sw_selector_test(selector, matcher, sw_text(""), &matches_nothing, error));
        if (!matches_nothing)
            return SW_OK;
    }
    return SW_FAIL(error, SW_ERR_MALFORMED,
                   "to delete, it must require some label, as {service_name=\"api\"} does; everything is "
                   "{service_name=~\".+\"}");
}

static sw_status delete_many(const sw_request *request, sw_response *response, sw_error *error)
{
    sw_selection selection = sw_all_time_selection(request);
    SW_TRY(read_range(request, &selection.range, error));
    sw_status status = sw_selector_parse(sw_request_parameter(request, "selector"), &selection.selector, error);
    if (status == SW_OK)
        status = require_a_label(selection.selector, error);
    if (status == SW_OK)
        status = delete_selection(request, &selection, NULL, response, error);
    else
        sw_error_locate(error, "parameter selector");
    sw_selector_free(selection.selector);
    return status;
}

#define NARROWING "service selector from until tables"

static const sw_route routes[] = {
    {.method = "GET",
     .path = "/v1/recordings",
     .parameters = SW_SELECTION_PARAMETERS " limit cursor",
     .handle = get_list},
    {.method = "DELETE", .path = "/v1/recordings", .parameters = SW_SELECTION_PARAMETERS, .handle = delete_many},
    {.method = "GET", .path = "/v1/recordings/{}", .parameters = NARROWING, .handle = get_recording},
    {.method = "DELETE", .path = "/v1/recordings/{}", .parameters = "service", .handle = delete_one},
    {.method = "GET",
     .path = "/v1/recordings/{}/export",
     .parameters = NARROWING " format type partial",
     .handle = get_export},
};

const sw_route_group sw_recording_routes = {routes, SW_COUNT(routes)};
