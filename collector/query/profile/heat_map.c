#include "query/profile/heat_map.h"

#include "base/clock.h"

typedef struct {
    int64_t column_ns;
    int64_t cell_ns;
} grid;

static const grid grids[] = {
    {SW_SECOND, 20 * SW_MILLISECOND},
    {2 * SW_SECOND, 40 * SW_MILLISECOND},
    {5 * SW_SECOND, 100 * SW_MILLISECOND},
    {15 * SW_SECOND, 250 * SW_MILLISECOND},
    {SW_MINUTE, SW_SECOND},
    {5 * SW_MINUTE, 5 * SW_SECOND},
    {10 * SW_MINUTE, 10 * SW_SECOND},
    {SW_HOUR, SW_MINUTE},
    {6 * SW_HOUR, 10 * SW_MINUTE},
    {SW_DAY, SW_HOUR},
    {30 * SW_DAY, SW_DAY},
    {1800 * SW_DAY, 30 * SW_DAY}, /* enough for all the time that 64 bits hold */
};

static int64_t choose_cell(sw_range extent)
{
    const grid *choice = grids;
    while (choice + 1 < grids + SW_COUNT(grids) && sw_range_length(extent) / choice->column_ns > SW_HEAT_COLUMNS_MAX)
        choice++;
    return choice->cell_ns;
}

static sw_status fill_cells(sw_heat_map *map, sw_error *error)
{
    const sw_series_points *points = &map->series.points;
    sw_sum running = 0;
    for (size_t i = 0; i < points->points.count; i++) {
        const sw_series_point *point = &points->points.items[i];
        if (i == 0)
            map->start_ns = sw_time_floor(point->start_ns, map->column_ns);
        size_t cell = (size_t)(((sw_sum)point->start_ns - map->start_ns) / points->step_ns);
        if (!SW_VEC_EXTEND(&map->cells, (cell / map->rows + 1) * map->rows))
            return SW_FAIL_MEMORY(error);
        /* Fractions are carried on, so that a few samples without times are not rounded away in every cell. */
        sw_sum carried = sw_sum_divide(running, SW_SHARE_ONE);
        running += point->spread_fraction;
        sw_sum value = point->spread + sw_sum_divide(running, SW_SHARE_ONE) - carried;
        map->cells.items[cell] = value;
        map->total += value;
        map->largest = SW_MAX(map->largest, value);
    }
    return SW_OK;
}

sw_status sw_heat_map_build(sw_scan *scan, sw_slice type, const sw_sample_filter *filter, sw_heat_map *map,
                            sw_error *error)
{
    sw_series_spec spec = {.type = type, .choose_step = choose_cell, .filter = filter};
    SW_TRY(sw_series_build(scan, &spec, &map->series, error));
    const grid *chosen = grids;
    while (chosen->cell_ns != map->series.points.step_ns)
        chosen++;
    map->column_ns = chosen->column_ns;
    map->rows = (size_t)(chosen->column_ns / chosen->cell_ns);
    return map->series.points.has_times ? fill_cells(map, error) : SW_OK;
}

void sw_heat_map_free(sw_heat_map *map)
{
    sw_series_free(&map->series);
    SW_VEC_FREE(&map->cells);
}
