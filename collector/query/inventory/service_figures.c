#include "query/inventory/service_figures.h"

#include "base/clock.h"
#include "model/labels.h"
#include "query/inventory/inventory.h"
#include "query/inventory/memory_gauges.h"
#include "query/profile/series.h"
#include "query/timeline/crash_stats.h"
#include "query/timeline/frame_stats.h"
#include "query/timeline/timeline.h"

static const sw_group_by by_service = {1, {{(const uint8_t *)SW_SERVICE_LABEL, sizeof SW_SERVICE_LABEL - 1}}};

typedef struct {
    sw_scan *scan;
    int64_t step_ns;
    sw_service_figures *figures;
    sw_type_set types;
} figure_job;

static sw_slice service_in(sw_slice labels)
{
    return sw_labels_find(labels, sw_text(SW_SERVICE_LABEL));
}

/* The figure's texts are copied. */
static sw_status add(sw_service_figures *figures, sw_service_figure more, sw_error *error)
{
    sw_buffer *key = &figures->scratch;
    sw_buffer_clear(key);
    sw_buffer_put(key, more.service);
    sw_buffer_put_byte(key, 0);
    sw_buffer_put(key, more.detail);
    sw_buffer_put_byte(key, (uint8_t)more.kind);
    sw_buffer_put_fixed64(key, (uint64_t)more.time_ns);
    size_t position = key->failed ? SW_NO_KEY : sw_key_set_add(&figures->keys, sw_buffer_slice(key));
    if (position == SW_NO_KEY || !SW_VEC_EXTEND(&figures->items, position + 1))
        return SW_FAIL_MEMORY(error);
    more.service.data = figures->keys.keys.items[position].data;
    more.detail.data = more.service.data + more.service.size + 1;
    more.value += figures->items.items[position].value;
    figures->items.items[position] = more;
    return SW_OK;
}

static sw_status add_series(figure_job *job, sw_slice type, sw_figure_kind kind, sw_slice detail, sw_error *error)
{
    sw_range range = sw_scan_selection(job->scan)->range;
    sw_series_spec spec = {.type = type,
                           .step_ns = job->step_ns ? job->step_ns : range.until_ns - range.from_ns,
                           .group_by = by_service,
                           .function = kind == SW_FIGURE_FUNCTION_CORES ? detail : (sw_slice){0}};
    spec.phase_ns = job->step_ns ? 0 : range.from_ns - sw_time_floor(range.from_ns, spec.step_ns);
    sw_series series = {0};
    sw_status status = sw_series_build(job->scan, &spec, &series, error);
    for (size_t i = 0; status == SW_OK && i < series.runs.count; i++) {
        const sw_series_run *run = &series.runs.items[i];
        sw_service_figure figure = {.kind = kind, .service = service_in(run->labels), .detail = detail};
        for (size_t at = run->first; status == SW_OK && at < run->end; at++) {
            const sw_series_point *point = &series.points.points.items[at];
            figure.time_ns = point->start_ns;
            figure.value = series.type.kind == SW_KIND_LEVEL ? (double)sw_sum_divide(point->value, point->covered_ns)
                                                             : sw_series_point_rate(&series.points, point);
            figure.value /= kind == SW_FIGURE_MEMORY_BYTES ? 1 : 1e9;
            status = add(job->figures, figure, error);
        }
    }
    sw_series_free(&series);
    return status;
}

bool sw_figure_is_of_type(sw_figure_kind kind, const sw_sample_type *type)
{
    bool is_memory = kind == SW_FIGURE_MEMORY_BYTES;
    return sw_slice_is(type->name, is_memory ? SW_HEAP_TYPE : "cpu") &&
           sw_slice_is(type->unit, is_memory ? "bytes" : "nanoseconds");
}

/* Uploads may spell one measure in several ways, each of which is a query of its own. */
static sw_status add_samples(figure_job *job, sw_figure_kind kind, const char *detail, sw_error *error)
{
    sw_buffer spelling = {0};
    sw_status status = SW_OK;
    for (size_t i = 0; status == SW_OK && i < job->types.choices.count; i++) {
        if (!sw_figure_is_of_type(kind, &job->types.choices.items[i].type))
            continue;
        sw_buffer_clear(&spelling);
        sw_type_set_spell(&job->types, i, &spelling);
        status = spelling.failed ? SW_FAIL_MEMORY(error)
                                 : add_series(job, sw_buffer_slice(&spelling), kind, sw_text(detail), error);
    }
    sw_buffer_free(&spelling);
    return status;
}

static sw_status add_gauge(void *figures, sw_slice service, sw_slice gauge, int64_t time_ns, double level,
                           sw_error *error)
{
    return add(figures, (sw_service_figure){SW_FIGURE_MEMORY_BYTES, service, gauge, time_ns, level, 0}, error);
}

static sw_status add_group(figure_job *job, const sw_aggregator *aggregator, const sw_timeline_step *step,
                           sw_error *error)
{
    sw_service_figure figure = {
        .kind = SW_FIGURE_CRASHES, .service = service_in(step->group.labels), .time_ns = step->time_ns};
    if (aggregator == &sw_crash_aggregator) {
        figure.value = (double)((const sw_crash_stats *)step->group.stats)->count;
        return add(job->figures, figure, error);
    }
    const sw_frame_stats *frames = step->group.stats;
    figure.kind = SW_FIGURE_FRAMES;
    figure.value = figure.whole = (double)frames->with_budget;
    SW_TRY(add(job->figures, figure, error));
    figure.kind = SW_FIGURE_SLOW_FRAMES;
    figure.value = (double)frames->over_budget;
    return add(job->figures, figure, error);
}

static sw_status add_timeline(figure_job *job, const sw_aggregator *aggregator, sw_error *error)
{
    sw_timeline timeline = {0};
    sw_timeline_spec spec = {
        .aggregator = aggregator, .by = by_service, .step_ns = job->step_ns, .only_with_rows = true};
    sw_status status = sw_timeline_run(&timeline, job->scan, &spec, error);
    for (size_t i = 0; status == SW_OK && !job->step_ns && i < timeline.groups.count; i++)
        status = add_group(job, aggregator, &(sw_timeline_step){.group = timeline.groups.items[i]}, error);
    for (size_t i = 0; status == SW_OK && i < timeline.points.count; i++)
        status = add_group(job, aggregator, timeline.points.items[i].step, error);
    sw_timeline_free(&timeline);
    return status;
}

static sw_status add_all(figure_job *job, sw_error *error)
{
    SW_TRY(sw_inventory_overlapping_types(job->scan, &job->types, error));
    SW_TRY(add_samples(job, SW_FIGURE_CPU_CORES, "", error));
    SW_TRY(add_samples(job, SW_FIGURE_MEMORY_BYTES, SW_HEAP_TYPE, error));
    SW_TRY(sw_memory_gauges_visit(job->scan, job->step_ns, add_gauge, job->figures, error));
    SW_TRY(add_timeline(job, &sw_frame_aggregator, error));
    return add_timeline(job, &sw_crash_aggregator, error);
}

sw_status sw_service_figures_add(sw_scan *scan, int64_t step_ns, sw_service_figures *figures, sw_error *error)
{
    figure_job job = {.scan = scan, .step_ns = step_ns, .figures = figures};
    sw_status status = add_all(&job, error);
    sw_type_set_free(&job.types);
    return status;
}

/* Without a function, all the other figures. */
static sw_status add_selected(const sw_selection *selection, const char *function, sw_coverage *coverage,
                              sw_service_figures *figures, sw_error *error)
{
    figure_job job = {.figures = figures};
    sw_status status = sw_scan_open(selection, coverage, &job.scan, error);
    if (status == SW_OK)
        status = function ? sw_inventory_overlapping_types(job.scan, &job.types, error) : add_all(&job, error);
    if (status == SW_OK && function)
        status = add_samples(&job, SW_FIGURE_FUNCTION_CORES, function, error);
    sw_type_set_free(&job.types);
    sw_scan_close(job.scan);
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
