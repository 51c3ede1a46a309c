#include "http/diff_routes.h"

const sw_route_group sw_diff_routes = {NULL, 0};
