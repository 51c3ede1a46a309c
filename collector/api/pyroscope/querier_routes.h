#pragma once

#include "http/route.h"

extern const sw_route_group sw_connect_query_routes;
