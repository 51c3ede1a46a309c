/* An amount over time, folded into columns so that what repeats or bursts within a second shows. A column is one
 * second, unless the data would then need more than SW_HEAT_COLUMNS_MAX. */
#pragma once

#include "query/profile/series.h"

#define SW_HEAT_COLUMNS_MAX 300

/* A zeroed one is empty. */
typedef struct {
    sw_series series; /* with a point for each cell that has data */
    int64_t start_ns; /* of the first column: a multiple of `column_ns` */
    int64_t column_ns;
    size_t rows;
    SW_VEC(sw_sum) cells; /* in order of time: whole columns, from the first with data to the last */
    sw_sum total;
    sw_sum largest;
} sw_heat_map;

/* It has no cells unless some samples have times; the others are then spread as in a series' rate. `filter` may be
 * NULL. Free the map whatever the result. */
sw_status sw_heat_map_build(sw_scan *scan, sw_slice type, const sw_sample_filter *filter, sw_heat_map *map,
                            sw_error *error);
void sw_heat_map_free(sw_heat_map *map);
