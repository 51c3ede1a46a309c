/* Reads the headers of the uploads that have come since the last pass, and notes what they make due. */
#include "query/scan/increments.h"
#include "watch/judge/populations.h"

/* An upload that is this old when it arrives is history. */
#define BACKFILL_AGE (2 * SW_MINUTE)
/* A clock that is further ahead is wrong, and would make every release seem to have ended. */
#define FUTURE_MAX SW_DAY
/* Reading an upload out of a deferred head costs about half of what it cost to take it in. */
#define DEFERRED_READS_PER_UPLOAD 0.02
/* How far before a release its base is read, and a level's history. */
#define CONTEXT SW_HOUR

static sw_population *add_population(sw_watched *service, sw_population_names names, int64_t time_ns)
{
    if (service->n_populations >= SW_POPULATIONS_MAX) {
        size_t oldest = 0;
        for (size_t i = 1; i < service->n_populations; i++)
            oldest = service->populations[i]->last_ns < service->populations[oldest]->last_ns ? i : oldest;
        SW_STATE_REMOVE(service, populations, oldest);
    }
    sw_arena text = {0};
    sw_population added = SW__WATCH__POPULATION__INIT;
    added.environment_label = (char *)names.environment_label;
    added.environment = (char *)sw_arena_copy(&text, names.environment).data;
    added.version = (char *)sw_arena_copy(&text, names.version).data;
    added.first_ns = added.last_ns = time_ns;
    sw_population *population =
        added.environment && added.version ? SW_STATE_APPEND(service, populations, &added) : NULL;
    sw_arena_free(&text);
    return population;
}

static sw_population *find_population(sw_watched *service, const sw_visit *visit)
{
    sw_population_names names = sw_population_names_of(visit->labels);
    for (size_t i = service->n_populations; i-- > 0;) {
        if (sw_population_is(service->populations[i], names))
            return service->populations[i];
    }
    return add_population(service, names, visit->upload->start_ns);
}

/* History that fills in what a look has seen, or lacked, calls for that look again. */
static void forget_looks(sw_watched *service, sw_population *own, int64_t time_ns)
{
    for (size_t i = 0; i < service->n_populations; i++) {
        sw_population *population = service->populations[i];
        if (time_ns >= population->first_ns - CONTEXT && time_ns < population->compared_until_ns - BACKFILL_AGE)
            population->compared_until_ns = 0;
    }
    if (time_ns < own->leaks_until_ns - BACKFILL_AGE)
        own->leaks_until_ns = 0;
}

static sw_status note_upload(void *context, sw_visit *visit, sw_error *error)
{
    sw_judge *judge = context;
    sw_watched *service = judge->service;
    const sw_upload *upload = visit->upload;
    int64_t arrival_ns = upload->arrival_ms * SW_MILLISECOND;
    if (upload->start_ns > arrival_ns + FUTURE_MAX || upload->start_ns <= 0)
        return SW_OK;
    *judge->deferred_reads += DEFERRED_READS_PER_UPLOAD;
    service->arrival_ns = SW_MAX(service->arrival_ns, arrival_ns);
    sw_range span = {upload->start_ns, upload->start_ns + SW_MAX(upload->duration_ns, 1)};
    if ((upload->tables & SW_BIT(SW_TABLE_CRASHES)) &&
        !sw_due_add(SW_DUE(service, due_crashes),
                    (sw_range){sw_upload_first_ns(upload), sw_upload_last_ns(upload) + 1}))
        return SW_FAIL_MEMORY(error);
    bool is_backfill = span.until_ns < arrival_ns - BACKFILL_AGE;
    if (is_backfill)
        service->backfill_arrival_ns = SW_MAX(service->backfill_arrival_ns, arrival_ns);

    uint32_t metrics = sw_metrics_of(visit);
    if (!metrics)
        return SW_OK;
    bool has_levels = metrics >= SW_BIT(SW_FIRST_LEVEL_METRIC);
    bool has_amounts = metrics & (SW_BIT(SW_FIRST_LEVEL_METRIC) - 1);
    /* A heap profile's duration may be the whole life of its process. */
    if (has_levels && upload->duration_ns > SW_WARM_UP_MAX)
        span.until_ns = span.from_ns + 1;
    /* Nor can any recording end long after it arrived. */
    span.until_ns = SW_MIN(span.until_ns, SW_MAX(arrival_ns, span.from_ns + SW_WARM_UP_MAX));
    sw_population *population = find_population(service, visit);
    if (!population || (has_amounts && !sw_due_add(SW_DUE(service, due_steps), span)) ||
        (has_levels && !sw_due_add(SW_DUE(service, due_leaks), span)))
        return SW_FAIL_MEMORY(error);
    population->first_ns = SW_MIN(population->first_ns, span.from_ns);
    population->last_ns = SW_MAX(population->last_ns, span.until_ns);
    population->longest_upload_ns = SW_MAX(population->longest_upload_ns, sw_range_length(span));
    population->metrics |= metrics;
    if (is_backfill)
        forget_looks(service, population, span.from_ns);
    return SW_OK;
}

static sw_status read_increment(void *context, sw_scan *cursor, sw_error *error)
{
    ((sw_judge *)context)->is_changed = true;
    return sw_scan_run(cursor, &(sw_pass){.context = context, .uncounted = true, .upload = note_upload}, error);
}

/* What retention or a deletion has taken since it became due need not be walked through. */
static void confine_due(sw_watched *service, sw_range stored)
{
    if (stored.from_ns >= stored.until_ns)
        return;
    sw_range near = {SW_MAX(stored.from_ns, 0) - SW_DAY, SW_MIN(stored.until_ns, INT64_MAX - SW_DAY) + SW_DAY};
    sw_due_confine(SW_DUE(service, due_steps), near);
    sw_due_confine(SW_DUE(service, due_leaks), near);
    sw_due_confine(SW_DUE(service, due_crashes), near);
}

sw_status sw_judge_arrivals(sw_judge *judge, sw_error *error)
{
    sw_watched *service = judge->service;
    sw_selection selection = judge->selection;
    selection.range = SW_ALL_TIME;
    sw_scan_plan plan;
    sw_coverage coverage = {0};
    sw_extent extent = {0};
    sw_watermark watermark = {service->watermark, service->n_watermark, service->n_watermark};
    sw_status status = sw_scan_plan_selection(&plan, &selection, &coverage, error);
    if (status == SW_OK)
        status = sw_extent_measure(plan.partitions.items[0], &extent, error);
    /* A service that left the store and came back numbers its uploads afresh. */
    if (status == SW_OK && watermark.count == 1 && extent.end.count == 1 && extent.end.items[0] < watermark.items[0])
        watermark.count = 0;
    if (status == SW_OK)
        status = sw_increments_read(&plan, &extent, &watermark, &coverage, read_increment, judge, error);
    if (status == SW_OK)
        confine_due(service, extent.span);
    service->watermark = watermark.items;
    service->n_watermark = watermark.count;
    SW_VEC_FREE(&extent.end);
    sw_scan_plan_free(&plan);
    sw_coverage_free(&coverage);
    return status;
}
