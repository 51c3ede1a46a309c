#include "http/crash_routes.h"

const sw_route_group sw_crash_routes = {NULL, 0};
