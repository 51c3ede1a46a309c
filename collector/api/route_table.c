#include "api/route_table.h"

#include "api/pyroscope/querier_routes.h"
#include "api/sentry/reporter_routes.h"
#include "api/sentry/uploader_routes.h"
#include "api/ui_routes.h"
#include "api/v1/crash_routes.h"
#include "api/v1/diff_routes.h"
#include "api/v1/events.h"
#include "api/v1/profile_routes.h"
#include "api/v1/record_routes.h"
#include "api/v1/recording_routes.h"
#include "api/v1/symbol_routes.h"
#include "api/v1/timeline_routes.h"

const sw_route_group *const sw_route_groups[] = {
    &sw_ingest_routes,
    &sw_pyroscope_routes,
    &sw_status_routes,
    &sw_event_routes,
    &sw_profile_routes,
    &sw_timeline_routes,
    &sw_record_routes,
    &sw_recording_routes,
    &sw_session_routes,
    &sw_steering_routes,
    &sw_crash_routes,
    &sw_triage_routes,
    &sw_health_routes,
    &sw_release_routes,
    &sw_fleet_routes,
    &sw_cost_routes,
    &sw_reporter_routes,
    &sw_symbol_routes,
    &sw_sentry_cli_routes,
    &sw_sym_upload_routes,
    &sw_connect_query_routes,
    &sw_connect_push_routes,
    &sw_otlp_routes,
    &sw_debuginfo_routes,
    &sw_diff_routes,
    &sw_scrape_routes,
    &sw_finding_routes,
    &sw_metric_routes,
    &sw_service_routes,
    &sw_ui_routes,
    NULL,
};

const sw_route *sw_route_at(size_t position)
{
    for (size_t group = 0; sw_route_groups[group]; position -= sw_route_groups[group++]->count) {
        if (position < sw_route_groups[group]->count)
            return &sw_route_groups[group]->routes[position];
    }
    return NULL;
}
