/* /v1/recordings: the list, one recording, its exports, and deletion. */
#pragma once

#include "http/route.h"
#include "query/scan/scan.h"

extern const sw_route_group sw_recording_routes;

/* For a route that looks for an id: all of the tenant's data, or that of the parameter `service`. */
sw_selection sw_all_time_selection(const sw_request *request);

/* The parameter `tables`, as SW_BITs; all of them if it is missing. */
sw_status sw_request_tables(const sw_request *request, uint32_t *tables, sw_error *error);
