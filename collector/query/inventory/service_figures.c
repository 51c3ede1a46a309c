#include "query/inventory/service_figures.h"

#include "base/clock.h"
#include "model/labels.h"
#include "query/inventory/inventory.h"
#include "query/profile/series.h"
#include "query/timeline/crash_stats.h"
#include "query/timeline/frame_stats.h"
#include "query/timeline/point_stats.h"
#include "query/timeline/timeline.h"

#define HEAP_TYPE "inuse_space"

static const sw_group_by by_service = {1, {{(const uint8_t *)SW_SERVICE_LABEL, sizeof SW_SERVICE_LABEL - 1}}};

static sw_status add(sw_service_figures *figures, sw_figure_kind kind, sw_slice labels, sw_slice detail, double value,
                     sw_error *error)
{
    sw_slice service = sw_labels_find(labels, sw_text(SW_SERVICE_LABEL));
    sw_buffer *key = &figures->scratch;
    sw_buffer_clear(key);
    sw_buffer_put(key, service);
    sw_buffer_put_byte(key, 0);
    sw_buffer_put(key, detail);
    sw_buffer_put_byte(key, (uint8_t)kind);
    size_t position = key->failed ? SW_NO_KEY : sw_key_set_add(&figures->keys, sw_buffer_slice(key));
    if (position == SW_NO_KEY || !SW_VEC_EXTEND(&figures->items, position + 1))
        return SW_FAIL_MEMORY(error);
    const uint8_t *kept = figures->keys.keys.items[position].data;
    sw_service_figure *figure = &figures->items.items[position];
    *figure = (sw_service_figure){kind, sw_slice_of(kept, service.size),
                                  sw_slice_of(kept + service.size + 1, detail.size), figure->value + value};
    return SW_OK;
}

/* The whole range is one step. */
static sw_status add_series(sw_scan *scan, sw_slice type, sw_figure_kind kind, sw_slice detail,
                            sw_service_figures *figures, sw_error *error)
{
    sw_range range = sw_scan_selection(scan)->range;
    int64_t step_ns = range.until_ns - range.from_ns;
    sw_series_spec spec = {.type = type,
                           .step_ns = step_ns,
                           .phase_ns = range.from_ns - sw_time_floor(range.from_ns, step_ns),
                           .group_by = by_service,
                           .function = kind == SW_FIGURE_FUNCTION_CORES ? detail : (sw_slice){0}};
    sw_series series = {0};
    sw_status status = sw_series_build(scan, &spec, &series, error);
    for (size_t i = 0; status == SW_OK && i < series.runs.count; i++) {
        const sw_series_point *point = &series.points.points.items[series.runs.items[i].first];
        double value = series.type.kind == SW_KIND_LEVEL ? (double)sw_sum_divide(point->value, point->covered_ns)
                                                         : sw_series_point_rate(&series.points, point);
        status = add(figures, kind, series.runs.items[i].labels, detail,
                     kind == SW_FIGURE_MEMORY_BYTES ? value : value / 1e9, error);
    }
    sw_series_free(&series);
    return status;
}

/* Uploads may spell one measure in several ways, each of which is a query of its own. */
static sw_status add_samples(sw_scan *scan, const sw_type_set *types, sw_figure_kind kind, sw_slice detail,
                             sw_service_figures *figures, sw_error *error)
{
    bool is_memory = kind == SW_FIGURE_MEMORY_BYTES;
    sw_buffer spelling = {0};
    sw_status status = SW_OK;
    for (size_t i = 0; status == SW_OK && i < types->choices.count; i++) {
        const sw_sample_type *type = &types->choices.items[i].type;
        if (!sw_slice_is(type->name, is_memory ? HEAP_TYPE : "cpu") ||
            !sw_slice_is(type->unit, is_memory ? "bytes" : "nanoseconds"))
            continue;
        sw_buffer_clear(&spelling);
        sw_type_set_spell(types, i, &spelling);
        status = spelling.failed ? SW_FAIL_MEMORY(error)
                                 : add_series(scan, sw_buffer_slice(&spelling), kind, detail, figures, error);
    }
    sw_buffer_free(&spelling);
    return status;
}

/* Whether the name is the word, or ends in it after a dot or an underscore. If so, both are taken off. */
static bool take_last_word(sw_slice *name, const char *word)
{
    size_t start = name->size - SW_MIN(name->size, strlen(word));
    if (!sw_slice_is_word(sw_slice_after(*name, start), word) || (start && !strchr("._", name->data[start - 1])))
        return false;
    name->size = start - (start > 0);
    return true;
}

/* The same gauges as on the dashboard's Overview. */
static bool is_memory_gauge(sw_slice name)
{
    static const char *const words[] = {"rss", "resident", "memory", "heap_used", "heapused"};
    (void)take_last_word(&name, "bytes");
    for (size_t i = 0; i < SW_COUNT(words); i++) {
        if (take_last_word(&name, words[i]))
            return true;
    }
    return false;
}

static sw_status add_group(const sw_aggregator *aggregator, const sw_timeline_group *group, sw_service_figures *figures,
                           sw_error *error)
{
    sw_slice none = {0};
    if (aggregator == &sw_crash_aggregator)
        return add(figures, SW_FIGURE_CRASHES, group->labels, none, (double)((sw_crash_stats *)group->stats)->count,
                   error);
    if (aggregator == &sw_frame_aggregator) {
        const sw_frame_stats *frames = group->stats;
        SW_TRY(add(figures, SW_FIGURE_FRAMES, group->labels, none, (double)frames->with_budget, error));
        return add(figures, SW_FIGURE_SLOW_FRAMES, group->labels, none, (double)frames->over_budget, error);
    }
    const sw_gauge_stats *gauges = group->stats;
    for (size_t i = 0; i < gauges->names.count; i++) {
        const sw_gauge_totals *gauge = &gauges->names.items[i];
        if (is_memory_gauge(gauge->name))
            SW_TRY(add(figures, SW_FIGURE_MEMORY_BYTES, group->labels, gauge->name, (double)gauge->level, error));
    }
    return SW_OK;
}

static sw_status add_timelines(sw_scan *scan, sw_service_figures *figures, sw_error *error)
{
    const sw_aggregator *aggregators[] = {&sw_gauge_aggregator, &sw_frame_aggregator, &sw_crash_aggregator};
    sw_status status = SW_OK;
    for (size_t i = 0; status == SW_OK && i < SW_COUNT(aggregators); i++) {
        sw_timeline timeline = {0};
        status = sw_timeline_run(&timeline, scan, &(sw_timeline_spec){.aggregator = aggregators[i], .by = by_service},
                                 error);
        for (size_t group = 0; status == SW_OK && group < timeline.groups.count; group++)
            status = add_group(aggregators[i], &timeline.groups.items[group], figures, error);
        sw_timeline_free(&timeline);
    }
    return status;
}

/* Without a function, all the other figures. */
static sw_status add_selected(const sw_selection *selection, const char *function, sw_coverage *coverage,
                              sw_service_figures *figures, sw_error *error)
{
    sw_scan *scan = NULL;
    sw_type_set types = {0};
    sw_status status = sw_scan_open(selection, coverage, &scan, error);
    if (status == SW_OK)
        status = sw_inventory_types(scan, &types, error);
    if (status == SW_OK)
        status = add_samples(scan, &types, function ? SW_FIGURE_FUNCTION_CORES : SW_FIGURE_CPU_CORES,
                             sw_text(function ? function : ""), figures, error);
    if (status == SW_OK && !function)
        status = add_samples(scan, &types, SW_FIGURE_MEMORY_BYTES, sw_text(HEAP_TYPE), figures, error);
    if (status == SW_OK && !function)
        status = add_timelines(scan, figures, error);
    sw_type_set_free(&types);
    sw_scan_close(scan);
    return status;
}

/* Whether an earlier entry is the same, or another names that function for every service. */
static bool is_covered(const char *const *functions, size_t count, size_t position)
{
    const char *entry = functions[position];
    for (size_t i = 0; i < count; i++) {
        bool is_same = strcmp(functions[i], entry) == 0;
        if (is_same ? i < position : functions[i][0] == '*' && strcmp(functions[i] + 1, strchr(entry, '=')) == 0)
            return true;
    }
    return false;
}

sw_status sw_service_figures_query(const sw_selection *selection, const char *const *functions, size_t function_count,
                                   sw_coverage *coverage, sw_service_figures *figures, sw_error *error)
{
    SW_TRY(add_selected(selection, NULL, coverage, figures, error));
    for (size_t i = 0; i < function_count; i++) {
        size_t size = strcspn(functions[i], "=");
        sw_selection narrowed = *selection;
        narrowed.service = sw_slice_of(functions[i], size);
        narrowed.service.size = sw_slice_is(narrowed.service, "*") ? 0 : size;
        if (!is_covered(functions, function_count, i))
            SW_TRY(add_selected(&narrowed, functions[i] + size + 1, coverage, figures, error));
    }
    return SW_OK;
}

void sw_service_figures_free(sw_service_figures *figures)
{
    SW_VEC_FREE(&figures->items);
    sw_key_set_free(&figures->keys);
    sw_buffer_free(&figures->scratch);
}
