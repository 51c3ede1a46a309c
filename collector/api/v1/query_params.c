#include "api/v1/query_params.h"

#include "base/clock.h"
#include "base/quantity.h"
#include "crash/backlog.h"

/* Less work than this is not worth waking a helper and merging what it found. */
#define ALONE_NS (16 * SW_MILLISECOND)

static sw_status read_range(const sw_request *request, bool all_time, sw_range *range, sw_error *error)
{
    range->until_ns = all_time ? SW_TIME_MAX : request->now_ns + 1;
    SW_TRY(sw_request_time(request, "until", &range->until_ns, error));
    range->from_ns =
        all_time ? SW_TIME_MIN : SW_MAX(SW_MIN(range->until_ns, request->now_ns), SW_TIME_MIN + SW_HOUR) - SW_HOUR;
    SW_TRY(sw_request_time(request, "from", &range->from_ns, error));
    /* A caller whose clock is ahead of ours has asked for nothing wrong, only for what has not come yet. */
    if (sw_request_parameter(request, "until").size == 0)
        range->until_ns = SW_MAX(range->until_ns, range->from_ns);
    if (range->from_ns > range->until_ns) {
        char times[2][SW_TIME_TEXT_SIZE];
        return SW_FAIL(error, SW_ERR_MALFORMED, "parameter from: %s is after until, which is %s",
                       sw_time_format(range->from_ns, times[0]), sw_time_format(range->until_ns, times[1]));
    }
    /* 0 is everything, and a record may begin before its recording does. */
    if (range->from_ns == 0 && range->until_ns > 0)
        range->from_ns = SW_TIME_MIN;
    return SW_OK;
}

sw_selection sw_request_selection(const sw_request *request, sw_range range)
{
    return (sw_selection){.source = request->source,
                          .symbols = request->symbols,
                          .tenant = request->tenant,
                          .range = range,
                          .check = sw_request_check,
                          .check_context = request,
                          .workers = request->job ? sw_job_workers(request->job) : NULL,
                          .alone_ns = ALONE_NS};
}

sw_status sw_query_start(sw_query *query, const sw_request *request, sw_selector *selector, sw_range range,
                         sw_error *error)
{
    *query = (sw_query){.selection = sw_request_selection(request, range)};
    query->selection.selector = selector;
    SW_TRY(sw_request_flag(request, "spread", &query->selection.spread, error));
    return sw_scan_open(&query->selection, &query->coverage, &query->scan, error);
}

static sw_status open_query(sw_query *query, const sw_request *request, bool all_time, sw_error *error)
{
    *query = (sw_query){0};
    sw_status status = sw_selector_parse(sw_request_parameter(request, "selector"), &query->selection.selector, error);
    if (status != SW_OK) {
        sw_error_locate(error, "parameter selector");
        return status;
    }
    sw_range range;
    SW_TRY(read_range(request, all_time, &range, error));
    return sw_query_start(query, request, query->selection.selector, range, error);
}

sw_status sw_query_open(sw_query *query, const sw_request *request, sw_error *error)
{
    return open_query(query, request, false, error);
}

void sw_response_set_complete(sw_response *response, bool complete)
{
    response->headers[0] = (sw_header){"Stackwell-Complete", complete ? "true" : "false"};
}

sw_status sw_query_check_readable(const sw_query *query, const char *advice, sw_error *error)
{
    const sw_key_set *unreadable = &query->coverage.unreadable;
    if (unreadable->keys.count == 0)
        return SW_OK;
    return SW_FAIL(error, SW_ERR_CORRUPT, "%.*s cannot be read; %s", SW_QUOTE(unreadable->keys.items[0]), advice);
}

void sw_query_write_range(const sw_query *query, sw_json_writer *json)
{
    char time[SW_TIME_TEXT_SIZE];
    sw_range range = query->selection.range;
    sw_json_put_text(json, "from", sw_time_format(range.from_ns == SW_TIME_MIN ? 0 : range.from_ns, time));
    sw_json_put_text(json, "until", sw_time_format(range.until_ns, time));
}

void sw_query_close(sw_query *query)
{
    sw_cohort_close(query->cohort);
    sw_scan_close(query->scan);
    sw_selector_free(query->selection.selector);
    sw_coverage_free(&query->coverage);
}

typedef enum {
    ABOUT_RECORDS,
    ABOUT_CRASHES,
    ABOUT_RECORDINGS,
} subject;

static sw_status answer(const sw_request *request, sw_response *response, sw_query_handler *handle, subject about,
                        sw_error *error)
{
    sw_json_writer json;
    sw_json_begin(&json, &response->body);
    sw_json_open_object(&json, NULL);
    sw_query query = {0};
    sw_crash_backlog backlog = {0};
    sw_status status =
        about == ABOUT_RECORDS ? SW_OK : sw_crash_backlog_list(&backlog, request->source, request->tenant, error);
    if (status == SW_OK)
        status = open_query(&query, request, about == ABOUT_RECORDINGS, error);
    if (status == SW_OK)
        status = handle(request, &query, &json, error);
    if (status == SW_OK && about != ABOUT_RECORDS)
        status = sw_crash_backlog_cover(&backlog, query.scan, error);
    sw_crash_backlog_free(&backlog);
    if (status == SW_OK) {
        sw_query_write_range(&query, &json);
        sw_coverage_write(&query.coverage, &json);
        sw_json_close_object(&json);
    }
    sw_query_close(&query);
    sw_json_end(&json);
    return status == SW_OK && response->body.failed ? SW_FAIL_MEMORY(error) : status;
}

sw_status sw_query_answer(const sw_request *request, sw_response *response, sw_query_handler *handle, sw_error *error)
{
    return answer(request, response, handle, ABOUT_RECORDS, error);
}

sw_status sw_query_answer_crashes(const sw_request *request, sw_response *response, sw_query_handler *handle,
                                  sw_error *error)
{
    return answer(request, response, handle, ABOUT_CRASHES, error);
}

sw_status sw_query_answer_recordings(const sw_request *request, sw_response *response, sw_query_handler *handle,
                                     sw_error *error)
{
    return answer(request, response, handle, ABOUT_RECORDINGS, error);
}

sw_status sw_query_limit(const sw_request *request, size_t usual, size_t *limit, sw_error *error)
{
    int64_t given = (int64_t)SW_MIN(usual, INT64_MAX);
    SW_TRY(sw_request_integer(request, "limit", 0, INT64_MAX, &given, error));
    *limit = given ? (size_t)given : SIZE_MAX;
    return SW_OK;
}

sw_status sw_query_step(const sw_request *request, int64_t *step_ns, sw_error *error)
{
    *step_ns = 0;
    SW_TRY(sw_request_duration(request, "step", step_ns, error));
    sw_slice text = sw_request_parameter(request, "step");
    if (text.size && (*step_ns < SW_MILLISECOND || *step_ns > SW_OFFSET_MAX))
        return SW_FAIL(error, SW_ERR_MALFORMED, "parameter step: \"%.*s\" is not between 1ms and 36y", SW_QUOTE(text));
    return SW_OK;
}

static void skip_spaces(sw_cursor *list)
{
    while (sw_cursor_left(list) && *list->next == ' ')
        list->next++;
}

/* Takes a name and the comma after it. A quote that is not closed, or is followed by more, fails the cursor. */
static sw_slice take_name(sw_cursor *list)
{
    skip_spaces(list);
    bool quoted = sw_cursor_left(list) && *list->next == '"';
    list->next += quoted;
    const uint8_t *end = memchr(list->next, quoted ? '"' : ',', sw_cursor_left(list));
    sw_slice name = sw_cursor_bytes(list, (size_t)((end ? end : list->end) - list->next));
    while (!quoted && name.size && name.data[name.size - 1] == ' ')
        name.size--;
    if (quoted)
        sw_cursor_byte(list);
    skip_spaces(list);
    if (sw_cursor_left(list) && sw_cursor_byte(list) != ',')
        sw_cursor_fail(list);
    return name;
}

static sw_status add_names(sw_slice text, sw_group_by *by, sw_error *error)
{
    for (sw_cursor list = sw_cursor_over(text); sw_cursor_left(&list);) {
        sw_slice name = take_name(&list);
        if (list.failed)
            return SW_FAIL(error, SW_ERR_MALFORMED, "parameter group_by: a quote in %.*s does not end a name",
                           SW_QUOTE(text));
        if (!sw_group_by_add(by, name))
            return SW_FAIL(error, SW_ERR_LIMIT, "parameter group_by: the limit is %d names", SW_GROUP_NAMES_MAX);
    }
    return SW_OK;
}

sw_status sw_query_group_by(const sw_request *request, sw_group_by *by, sw_error *error)
{
    by->count = 0;
    sw_slice text;
    for (size_t at = 0; sw_request_next_parameter(request, "group_by", &at, &text);)
        SW_TRY(add_names(text, by, error));
    return SW_OK;
}

sw_status sw_query_choice(const sw_request *request, const char *name, const char *const *choices, size_t *choice,
                          sw_error *error)
{
    sw_slice text = sw_request_parameter(request, name);
    for (*choice = 0; choices[*choice]; ++*choice) {
        if (text.size == 0 || sw_slice_is(text, choices[*choice]))
            return SW_OK;
    }
    *choice = 0;
    sw_buffer list = {0};
    for (size_t i = 0; choices[i]; i++)
        sw_buffer_printf(&list, "%s%s", i ? ", " : "", choices[i]);
    const char *known = sw_buffer_text(&list);
    sw_status status =
        known ? SW_FAIL(error, SW_ERR_MALFORMED, "parameter %s: \"%.*s\" is not one of %s", name, SW_QUOTE(text), known)
              : SW_FAIL_MEMORY(error);
    sw_buffer_free(&list);
    return status;
}
