/* The queries over samples: /v1/top, flame, lines, series and export; and /v1/types and labels. */
#pragma once

#include "http/route.h"

extern const sw_route_group sw_profile_routes;
