#pragma once

#include "http/route.h"

extern const sw_route_group sw_diff_routes;
