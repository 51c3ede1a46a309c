/* The parameters that query routes share, and the frame of their replies. */
#pragma once

#include "api/v1/query_json.h"
#include "http/route.h"
#include "query/scan/grouping.h"
#include "query/timeline/cohort.h"

/* For a route's `parameters`. */
#define SW_SELECTION_PARAMETERS "selector from until"

/* All that the request's tenant has in a range. */
sw_selection sw_request_selection(const sw_request *request, sw_range range);

/* A request's selection, with its scan open. It must not move. */
typedef struct {
    sw_selection selection;
    sw_coverage coverage;
    sw_scan *scan;
    sw_cohort *cohort; /* or NULL; it is closed with the query */
} sw_query;

/* Reads `selector`, `from` (default: now-1h) and `until` (default: now, included), and takes the
 * snapshots. Close the query whatever the result. */
sw_status sw_query_open(sw_query *query, const sw_request *request, sw_error *error);
/* The same for a selection that was read in another way. It takes the selector over. */
sw_status sw_query_start(sw_query *query, const sw_request *request, sw_selector *selector, sw_range range,
                         sw_error *error);
void sw_query_close(sw_query *query);

/* For a reply that has no place for coverage, and so must not lack data silently: SW_ERR_CORRUPT, with the advice, if
 * something could not be read. */
sw_status sw_query_check_readable(const sw_query *query, const char *advice, sw_error *error);

/* For such a reply too: says in a header whether it is complete. */
void sw_response_set_complete(sw_response *response, bool complete);

/* Writes the members "from" and "until". */
void sw_query_write_range(const sw_query *query, sw_json_writer *json);

/* Writes a reply's members into an open object. */
typedef sw_status sw_query_handler(const sw_request *request, sw_query *query, sw_json_writer *json, sw_error *error);

/* A whole JSON route: opens the query, calls `handle`, and adds "from", "until" and "coverage". */
sw_status sw_query_answer(const sw_request *request, sw_response *response, sw_query_handler *handle, sw_error *error);

/* The same for an answer that crash reports are part of. Its coverage has those that are not stored as crashes. */
sw_status sw_query_answer_crashes(const sw_request *request, sw_response *response, sw_query_handler *handle,
                                  sw_error *error);
/* The same again, and the range has no bound where the request gives none. */
sw_status sw_query_answer_recordings(const sw_request *request, sw_response *response, sw_query_handler *handle,
                                     sw_error *error);

/* Defines the route handler get_NAME from the sw_query_handler answer_NAME. */
#define SW_QUERY_ROUTE(name)                                                                       \
    static sw_status get_##name(const sw_request *request, sw_response *response, sw_error *error) \
    {                                                                                              \
        return sw_query_answer(request, response, answer_##name, error);                           \
    }

/* `limit`, or `usual` if there is none. A limit of 0 gives SIZE_MAX. */
sw_status sw_query_limit(const sw_request *request, size_t usual, size_t *limit, sw_error *error);

/* `step`, at least a millisecond; 0 if there is none. */
sw_status sw_query_step(const sw_request *request, int64_t *step_ns, sw_error *error);

/* `group_by`: names separated by commas, and repeatable (list it as "group_by*"). A name may be in double quotes. */
sw_status sw_query_group_by(const sw_request *request, sw_group_by *by, sw_error *error);

/* The position of the parameter's value in `choices`, which ends with NULL; 0 if the parameter is missing. */
sw_status sw_query_choice(const sw_request *request, const char *name, const char *const *choices, size_t *choice,
                          sw_error *error);
