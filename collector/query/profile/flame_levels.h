/* A flame graph as Grafana takes it: for each depth, its nodes from left to right, as numbers.
 *
 * A node has three numbers for each side, the base first: its gap from the node before it, its total and its self
 * value. Then comes its position among the names. Grafana rebuilds the tree from the widths alone, so they add up
 * exactly, none is negative, and no node is without width. What was cut is a child named "other". */
#pragma once

#include "base/key_set.h"
#include "query/profile/flame.h"

typedef struct {
    SW_VEC(int64_t) values;
    int64_t right_edges[SW_SIDES];
} sw_flame_level;

/* A zeroed one is empty. */
typedef struct {
    sw_key_set names; /* the first is "total" */
    SW_VEC(sw_flame_level) levels;
    int64_t totals[SW_SIDES];
    int64_t self_max;
} sw_flame_levels;

/* Turns the flame graph's sums into widths, in place. With no data there is only a root of no width. SW_ERR_LIMIT if
 * the totals do not fit in 64 bits. */
sw_status sw_flame_levels_build(sw_flame *flame, sw_flame_levels *levels, sw_error *error);
void sw_flame_levels_free(sw_flame_levels *levels);
