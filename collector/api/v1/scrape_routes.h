/* The health of scrape targets, at /v1/targets and in /metrics. */
#pragma once

#include "api/subsystem.h"
#include "http/route.h"

extern const sw_route_group sw_scrape_routes;
extern const sw_subsystem sw_scrape_subsystem;
