/* What a request costs in CPU time, in all and by the label `route`. */
#pragma once

#include "query/list/listing.h"
#include "query/scan/scan.h"

typedef struct {
    sw_sum cpu_ns;
    sw_sum requests;
} sw_route_cost;

/* A zeroed one is empty. */
typedef struct {
    sw_range range;    /* that was measured */
    bool is_cut;       /* as in sw_latest */
    sw_buffer counter; /* the name of the one that counts requests; or empty */
    sw_route_cost all;
    sw_key_set routes; /* the empty one is of what has no route. There are none unless something has one */
    SW_VEC(sw_route_cost) costs;
} sw_route_costs;

/* Free them whatever the result. */
sw_status sw_route_costs_query(sw_scan *scan, sw_route_costs *costs, sw_error *error);
void sw_route_costs_free(sw_route_costs *costs);

/* In nanoseconds; NAN without requests. */
double sw_route_cost_per_request(sw_route_cost cost);

/* NAN also for the row without a route: its CPU time is background work, and its requests may be those of any route. */
double sw_route_costs_per_request(const sw_route_costs *costs, size_t row);

sw_list_rows sw_route_costs_rows(const sw_route_costs *costs);
