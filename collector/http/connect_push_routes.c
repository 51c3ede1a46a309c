#include "http/connect_push_routes.h"

const sw_route_group sw_connect_push_routes = {NULL, 0};
