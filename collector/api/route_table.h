/* Every route that the server has. */
#pragma once

#include "http/router.h"

/* The groups whose files export nothing else. */
extern const sw_route_group sw_status_routes;
extern const sw_route_group sw_debuginfo_routes;
extern const sw_route_group sw_otlp_routes;
extern const sw_route_group sw_pyroscope_routes;
extern const sw_route_group sw_connect_push_routes;
extern const sw_route_group sw_ingest_routes;
extern const sw_route_group sw_session_routes;
extern const sw_route_group sw_steering_routes;
extern const sw_route_group sw_scrape_routes;
extern const sw_route_group sw_health_routes;
extern const sw_route_group sw_release_routes;
extern const sw_route_group sw_fleet_routes;
extern const sw_route_group sw_cost_routes;
extern const sw_route_group sw_finding_routes;
extern const sw_route_group sw_metric_routes;
extern const sw_route_group sw_service_routes;

/* It ends with NULL. */
extern const sw_route_group *const sw_route_groups[];

/* NULL past the last. */
const sw_route *sw_route_at(size_t position);

static inline sw_route_match sw_route_find(const char *method, const char *path)
{
    return sw_router_find(sw_route_groups, method, path);
}
