#include "http/symbol_routes.h"

const sw_route_group sw_symbol_routes = {NULL, 0};
const sw_subsystem sw_symbol_subsystem = {0};
