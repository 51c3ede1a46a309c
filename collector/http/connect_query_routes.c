#include "http/connect_query_routes.h"

const sw_route_group sw_connect_query_routes = {NULL, 0};
