/* The dashboard's page and files, or a plain page if it was left out of the build. */
#pragma once

#include "http/route.h"

extern const sw_route_group sw_ui_routes;
