/* The routes to which other crash reporters upload: Breakpad, Crashpad, Electron and Sentry's SDKs. */
#pragma once

#include "http/route.h"

extern const sw_route_group sw_reporter_routes;

/* For /v1/ingest: the route that takes the body if it is a minidump; otherwise NULL. */
const sw_route *sw_divert_minidump(const sw_request *request);
