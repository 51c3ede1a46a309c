/* The queries of crashes: their groups, one crash, its files, and what ran just before it. */
#pragma once

#include "http/route.h"

extern const sw_route_group sw_crash_routes;
