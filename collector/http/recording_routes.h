/* /v1/recordings: the list, one recording, its exports, and deletion. */
#pragma once

#include "http/route.h"

extern const sw_route_group sw_recording_routes;
