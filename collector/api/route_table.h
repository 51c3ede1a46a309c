/* Every route that the server has. */
#pragma once

#include "http/router.h"

/* It ends with NULL. */
extern const sw_route_group *const sw_route_groups[];

/* NULL past the last. */
const sw_route *sw_route_at(size_t position);

static inline sw_route_match sw_route_find(const char *method, const char *path)
{
    return sw_router_find(sw_route_groups, method, path);
}
