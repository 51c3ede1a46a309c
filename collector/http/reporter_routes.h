#pragma once

#include "http/route.h"
#include "http/subsystem.h"

extern const sw_route_group sw_reporter_routes;
extern const sw_subsystem sw_reporter_subsystem;
