#include "http/otlp_routes.h"

const sw_route_group sw_otlp_routes = {NULL, 0};
