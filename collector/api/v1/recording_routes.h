/* /v1/recordings: the list, one recording, its exports, and deletion. */
#pragma once

#include "api/v1/query_params.h"

extern const sw_route_group sw_recording_routes;

/* For a route that looks for an id: all of the tenant's data, or that of the parameter `service`. */
sw_selection sw_all_time_selection(const sw_request *request);

/* `from` and `until`, with no bound where one is missing. */
sw_status sw_request_range(const sw_request *request, sw_range *range, sw_error *error);

/* A whole JSON route over that selection: calls `handle`, which opens the scan if it needs it, and adds "coverage". */
sw_status sw_all_time_answer(const sw_request *request, sw_response *response, sw_query_handler *handle,
                             sw_error *error);

/* The parameter `tables`, as SW_BITs; all of them if it is missing. */
sw_status sw_request_tables(const sw_request *request, uint32_t *tables, sw_error *error);
