/* /v1/orders and /v1/clients. */
#pragma once

#include "http/route.h"

extern const sw_route_group sw_steering_routes;
