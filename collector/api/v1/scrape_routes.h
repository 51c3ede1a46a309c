/* The health of scrape targets, at /v1/targets. */
#pragma once

#include "http/route.h"

extern const sw_route_group sw_scrape_routes;
