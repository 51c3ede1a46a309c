/* /v1/records. */
#pragma once

#include "http/route.h"

extern const sw_route_group sw_record_routes;
