#include "query/inventory/services.h"

#include <math.h>

#include "base/clock.h"
#include "query/profile/series_points.h"

#define STEPS_MAX 120
/* A share of a handful of render frames is mostly noise. */
#define STEP_MIN (5 * SW_SECOND)
#define SLIVER_SHARE 0.1

const char *const sw_service_columns[] = {"cpu", "memory", "slow", "crashes", "name", NULL};

static sw_service *service_of(const sw_services *services, const sw_service_figure *figure)
{
    size_t position = sw_key_set_find(&services->presence.services, figure->service);
    return position == SW_NO_KEY ? NULL : &services->items.items[position];
}

static bool is_better_source(sw_slice source, sw_slice known)
{
    return known.size == 0 || sw_slice_is(source, SW_HEAP_TYPE) ||
           (!sw_slice_is(known, SW_HEAP_TYPE) && sw_slice_compare(source, known) < 0);
}

static void take_figure(sw_services *services, const sw_service_figure *figure, sw_range range)
{
    sw_service *service = service_of(services, figure);
    if (!service)
        return;
    int64_t profiled_ns = services->presence.profiled_ns.items[service - services->items.items];
    if (figure->kind == SW_FIGURE_CPU_CORES && profiled_ns) {
        service->figures[SW_MEASURE_CPU] = figure->value * (double)sw_range_length(range) / (double)profiled_ns;
    } else if (figure->kind == SW_FIGURE_MEMORY_BYTES && is_better_source(figure->detail, service->memory_source)) {
        service->figures[SW_MEASURE_MEMORY] = figure->value;
        service->memory_source = figure->detail;
    } else if (figure->kind == SW_FIGURE_SLOW_FRAMES && figure->whole > 0) {
        service->figures[SW_MEASURE_SLOW] = figure->value / figure->whole;
    } else if (figure->kind == SW_FIGURE_CRASHES) {
        service->figures[SW_MEASURE_CRASHES] = figure->value;
    }
}

/* The presence has counted each upload once. */
static sw_status add_uncounted(sw_scan *scan, int64_t step_ns, sw_service_figures *figures, sw_error *error)
{
    sw_coverage *coverage = sw_scan_coverage(scan);
    sw_coverage before = *coverage;
    sw_status status = sw_service_figures_add(scan, step_ns, figures, error);
    before.unreadable = coverage->unreadable;
    *coverage = before;
    return status;
}

sw_status sw_services_query(sw_scan *scan, sw_services *services, sw_error *error)
{
    SW_TRY(sw_presence_query(scan, &services->presence, error));
    const sw_key_set *names = &services->presence.services;
    if (names->keys.count == 0)
        return SW_OK;
    for (size_t i = 0; i < names->keys.count; i++) {
        if (!SW_VEC_PUSH(&services->items, (sw_service){.name = names->keys.items[i], .figures = {NAN, NAN, NAN, 0}}))
            return SW_FAIL_MEMORY(error);
    }
    SW_TRY(add_uncounted(scan, 0, &services->figures, error));
    for (size_t i = 0; i < services->figures.items.count; i++)
        take_figure(services, &services->figures.items.items[i], sw_scan_selection(scan)->range);
    return SW_OK;
}

static sw_cell cell_of(const void *context, size_t row, size_t column)
{
    const sw_service *service = (const sw_service *)context + row;
    return column < SW_MEASURES ? sw_cell_real(service->figures[column]) : sw_cell_text(service->name);
}

sw_list_rows sw_services_rows(const sw_services *services)
{
    return (sw_list_rows){services->items.items, services->items.count, sw_service_columns, cell_of};
}

/* Points. */

static bool take_point(const sw_services *services, const sw_service_figure *figure)
{
    sw_service *service = service_of(services, figure);
    sw_service_point point = {figure->time_ns, figure->value, figure->whole};
    sw_service_measure measure = SW_MEASURES;
    if (figure->kind == SW_FIGURE_CPU_CORES)
        measure = SW_MEASURE_CPU;
    else if (figure->kind == SW_FIGURE_MEMORY_BYTES && service &&
             sw_slice_equal(figure->detail, service->memory_source))
        measure = SW_MEASURE_MEMORY;
    else if (figure->kind == SW_FIGURE_SLOW_FRAMES && figure->whole > 0)
        measure = SW_MEASURE_SLOW;
    else if (figure->kind == SW_FIGURE_CRASHES)
        measure = SW_MEASURE_CRASHES;
    point.value /= measure == SW_MEASURE_SLOW ? figure->whole : 1;
    return !service || measure == SW_MEASURES || SW_VEC_PUSH(&service->points[measure], point);
}

static int by_time(const void *a, const void *b)
{
    return SW_ORDER(((const sw_service_figure *)a)->time_ns, ((const sw_service_figure *)b)->time_ns);
}

/* A first or last step that holds only a few render frames would draw a spike. */
static void drop_slivers(sw_service *service)
{
    sw_service_point *points = service->points[SW_MEASURE_SLOW].items;
    size_t count = service->points[SW_MEASURE_SLOW].count;
    double most = 0;
    for (size_t i = 0; i < count; i++)
        most = SW_MAX(most, points[i].whole);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if ((i > 0 && i + 1 < count) || points[i].whole >= SLIVER_SHARE * most)
            points[kept++] = points[i];
    }
    service->points[SW_MEASURE_SLOW].count = kept;
}

static bool wants_points(const void *context, sw_slice service)
{
    const sw_services *services = context;
    size_t position = sw_key_set_find(&services->presence.services, service);
    return position != SW_NO_KEY && services->items.items[position].wants_points;
}

sw_status sw_services_add_points(sw_scan *scan, sw_services *services, sw_error *error)
{
    services->step_ns =
        SW_MAX(sw_series_choose_step(&services->presence.survey, SW_SERIES_POINTS_MAX / STEPS_MAX), STEP_MIN);
    sw_scan_plan narrowed;
    sw_scan *cursor = NULL;
    sw_service_figures figures = {0};
    sw_status status = sw_scan_plan_narrow(&narrowed, sw_scan_get_plan(scan), wants_points, services, error);
    if (status == SW_OK)
        status = sw_scan_open_cursor(&narrowed, sw_scan_coverage(scan), &cursor, error);
    if (status == SW_OK)
        status = add_uncounted(cursor, services->step_ns, &figures, error);
    SW_VEC_SORT(&figures.items, by_time);
    for (size_t i = 0; status == SW_OK && i < figures.items.count; i++)
        status = take_point(services, &figures.items.items[i]) ? SW_OK : SW_FAIL_MEMORY(error);
    for (size_t i = 0; i < services->items.count; i++)
        drop_slivers(&services->items.items[i]);
    sw_service_figures_free(&figures);
    sw_scan_close(cursor);
    SW_VEC_FREE(&narrowed.partitions);
    return status;
}

void sw_services_free(sw_services *services)
{
    for (size_t i = 0; i < services->items.count; i++) {
        for (size_t measure = 0; measure < SW_MEASURES; measure++)
            SW_VEC_FREE(&services->items.items[i].points[measure]);
    }
    SW_VEC_FREE(&services->items);
    sw_presence_free(&services->presence);
    sw_service_figures_free(&services->figures);
}
