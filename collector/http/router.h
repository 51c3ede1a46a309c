/* The choice among routes. */
#pragma once

#include "http/route.h"

#define SW_ALLOWED_METHODS_SIZE 64

typedef struct {
    const sw_route *route;                         /* NULL if there is none for this method and path */
    sw_slice path_part;                            /* still percent-encoded */
    char allowed_methods[SW_ALLOWED_METHODS_SIZE]; /* without a route: those that the path has, as for "Allow" */
} sw_route_match;

/* `groups` ends with NULL. `path` is as it was sent. Doubled and trailing slashes are ignored. */
sw_route_match sw_router_find(const sw_route_group *const *groups, const char *method, const char *path);

/* Refuses a parameter that the route does not declare, and a second of one that it takes once. */
sw_status sw_route_check_parameters(const sw_route *route, const sw_request *request, sw_error *error);
