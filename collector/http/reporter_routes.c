#include "http/reporter_routes.h"

const sw_route_group sw_reporter_routes = {NULL, 0};
const sw_subsystem sw_reporter_subsystem = {0};
