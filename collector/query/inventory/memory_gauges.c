/* Instances come and go, so their means cannot simply be added. Each one's readings are joined into stints without a
 * long silence, and a stint's mean counts for as long as it lasted. */
#include "query/inventory/memory_gauges.h"

#include "base/clock.h"
#include "query/scan/intervals.h"
#include "query/timeline/point_stats.h"

#define SILENCE_MAX (5 * SW_MINUTE)
/* For an upload that is an instant. */
#define STINT_MIN (10 * SW_SECOND)

typedef struct {
    int64_t time_ns;
    uint32_t gauge; /* these two are names of the row source */
    uint32_t owner; /* the service of a total, or the origin of a stint */
} place;

typedef struct {
    size_t total;
    sw_range range;
    long double sum;
    int64_t count;
} stint;

typedef struct {
    int64_t step_ns;
    sw_row_source source;
    sw_key_set stint_places;
    SW_VEC(stint) stints;
    sw_key_set total_places;
    SW_VEC(long double) totals; /* levels times nanoseconds */
    sw_intervals reported;      /* by total */
} gauge_job;

/* Whether the name is the word, or ends in it after a dot or an underscore. If so, both are taken off. */
static bool take_last_word(sw_slice *name, const char *word)
{
    size_t start = name->size - SW_MIN(name->size, strlen(word));
    if (!sw_slice_is_word(sw_slice_after(*name, start), word) || (start && !strchr("._", name->data[start - 1])))
        return false;
    name->size = start - (start > 0);
    return true;
}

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

static bool end_stint(gauge_job *job, stint *ended)
{
    if (ended->count == 0)
        return true;
    job->totals.items[ended->total] +=
        ended->sum / (long double)ended->count * (long double)sw_range_length(ended->range);
    ended->count = 0;
    return SW_VEC_PUSH(&job->reported, (sw_interval){ended->total, ended->range});
}

static bool add_readings(gauge_job *job, place origin, uint32_t service, sw_range range,
                         const sw_gauge_totals *readings)
{
    place whole = {origin.time_ns, origin.gauge, service};
    size_t total = sw_key_set_add(&job->total_places, sw_slice_of(&whole, sizeof whole));
    size_t position = sw_key_set_add(&job->stint_places, sw_slice_of(&origin, sizeof origin));
    if (total == SW_NO_KEY || position == SW_NO_KEY || !SW_VEC_EXTEND(&job->totals, total + 1) ||
        !SW_VEC_EXTEND(&job->stints, position + 1))
        return false;
    stint *open = &job->stints.items[position];
    bool is_apart =
        range.from_ns - SILENCE_MAX > open->range.until_ns || open->range.from_ns - SILENCE_MAX > range.until_ns;
    if (is_apart && !end_stint(job, open))
        return false;
    if (open->count == 0)
        *open = (stint){.total = total, .range = range};
    open->range = (sw_range){SW_MIN(open->range.from_ns, range.from_ns), SW_MAX(open->range.until_ns, range.until_ns)};
    open->sum += readings->sum;
    open->count += readings->count;
    return true;
}

static bool add_row(gauge_job *job, const sw_visit *visit, uint32_t row, sw_range step)
{
    int64_t first_ns = sw_upload_first_ns(visit->upload);
    sw_range upload = {first_ns, SW_MAX(sw_upload_last_ns(visit->upload) + 1, first_ns + STINT_MIN)};
    uint32_t origin = 0;
    sw_gauge_totals readings;
    if (!sw_gauge_read(&job->source, row, &origin, &readings) || !is_memory_gauge(readings.name))
        return true;
    return add_readings(job, (place){step.from_ns, sw_row_source_intern(&job->source, readings.name), origin},
                        sw_row_source_intern(&job->source, visit->partition->service),
                        sw_range_clip(sw_range_clip(upload, step), visit->range), &readings);
}

static sw_status add_upload(void *context, sw_visit *visit, sw_error *error)
{
    gauge_job *job = context;
    sw_rows rows;
    SW_TRY(sw_row_source_visit(&job->source, &sw_gauge_aggregator, visit, 0, &rows, error));
    for (size_t i = 0; i < rows.count; i++) {
        size_t row = sw_rows_at(&rows, i);
        sw_range step = visit->range;
        if (job->step_ns) {
            step.from_ns = sw_time_floor(sw_visit_time(visit, rows.table, row), job->step_ns);
            step.until_ns = step.from_ns + job->step_ns;
        }
        if (!add_row(job, visit, (uint32_t)row, step) || job->source.failed)
            return SW_FAIL_MEMORY(error);
    }
    return SW_OK;
}

static sw_status report(gauge_job *job, sw_memory_gauge_visitor *visitor, void *context, sw_error *error)
{
    for (size_t i = 0; i < job->stints.count; i++) {
        if (!end_stint(job, &job->stints.items[i]))
            return SW_FAIL_MEMORY(error);
    }
    sw_intervals_merge(&job->reported);
    for (size_t total = 0; total < job->totals.count; total++) {
        place at;
        memcpy(&at, job->total_places.keys.items[total].data, sizeof at);
        int64_t reported_ns = sw_intervals_length(&job->reported, total);
        if (reported_ns)
            SW_TRY(visitor(context, sw_row_source_text(&job->source, at.owner),
                           sw_row_source_text(&job->source, at.gauge), at.time_ns,
                           (double)(job->totals.items[total] / (long double)reported_ns), error));
    }
    return SW_OK;
}

sw_status sw_memory_gauges_visit(sw_scan *scan, int64_t step_ns, sw_memory_gauge_visitor *visitor, void *context,
                                 sw_error *error)
{
    gauge_job job = {.step_ns = step_ns};
    sw_pass pass = {.context = &job, .tables = SW_BIT(SW_TABLE_POINTS), .uncounted = true, .upload = add_upload};
    sw_status status = sw_scan_run(scan, &pass, error);
    if (status == SW_OK)
        status = report(&job, visitor, context, error);
    sw_row_source_free(&job.source);
    sw_key_set_free(&job.stint_places);
    sw_key_set_free(&job.total_places);
    SW_VEC_FREE(&job.stints);
    SW_VEC_FREE(&job.totals);
    SW_VEC_FREE(&job.reported);
    return status;
}
