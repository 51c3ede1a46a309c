/* The queries of crashes: their groups, one crash, its files, and what ran just before it; and triage. */
#pragma once

#include "http/route.h"

extern const sw_route_group sw_crash_routes;
extern const sw_route_group sw_triage_routes;

/* The one in the path. */
sw_status sw_request_group_id(const sw_request *request, sw_identity *id, sw_error *error);
