/* Uploading, listing and deleting debug files, and finding those that are missing. */
#pragma once

#include "http/route.h"

extern const sw_route_group sw_symbol_routes;
