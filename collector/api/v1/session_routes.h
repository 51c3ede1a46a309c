/* GET /v1/session: what the request's token allows. */
#pragma once

#include "http/route.h"

extern const sw_route_group sw_session_routes;
