#include "http/ui_routes.h"

const sw_route_group sw_ui_routes = {NULL, 0};
