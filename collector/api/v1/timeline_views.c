/* The members of each kind of timeline reply. */
#include <stdio.h>

#include "api/v1/timeline_json.h"
#include "base/clock.h"
#include "query/timeline/contention_stats.h"
#include "query/timeline/crash_stats.h"
#include "query/timeline/frame_stats.h"
#include "query/timeline/pause_stats.h"
#include "query/timeline/point_stats.h"

static sw_measure measure_of(const sw_histogram *histogram)
{
    return (sw_measure){.sum = histogram->sum, .count = histogram->count};
}

static void put_sum(sw_json_writer *json, const char *name, sw_measure measure, int64_t rows)
{
    if (measure.count || rows == 0)
        sw_json_put_integer(json, name, measure.sum);
    else
        sw_json_put_null(json, name);
}

static void put_number(sw_json_writer *json, const char *name, int64_t number)
{
    put_sum(json, name, (sw_measure){.sum = number, .count = number != SW_ABSENT}, 1);
}

static void put_percentiles(sw_json_writer *json, const char *name, const sw_histogram *histogram, const char *unit)
{
    static const int percents[] = {0, 50, 90, 95, 99, 100};
    static const char *const names[] = {"min", "p50", "p90", "p95", "p99", "max"};
    int64_t values[SW_COUNT(percents)] = {0};
    if (histogram->count)
        sw_histogram_percentiles(histogram, percents, SW_COUNT(percents), values);
    sw_json_open_object(json, name);
    for (size_t i = 0; i < SW_COUNT(percents); i++) {
        char member[16];
        (void)snprintf(member, sizeof member, "%s_%s", names[i], unit);
        put_number(json, member, histogram->count ? values[i] : SW_ABSENT);
    }
    sw_json_close_object(json);
}

typedef void item_writer(const void *item, sw_json_writer *json);

/* Writes an array of objects. A `named` item begins with an sw_slice, which is written first, as "name". */
static void put_items(sw_json_writer *json, const char *name, const void *items, size_t count, size_t item_size,
                      bool named, item_writer *write)
{
    sw_json_open_array(json, name);
    for (size_t i = 0; i < count; i++) {
        sw_json_open_object(json, NULL);
        const void *item = (const char *)items + i * item_size;
        if (named)
            sw_json_put_string(json, "name", *(const sw_slice *)item);
        write(item, json);
        sw_json_close_object(json);
    }
    sw_json_close_array(json);
}

#define PUT_ITEMS(json, name, list, limit, named, write) \
    put_items(json, name, (list)->items, SW_MIN((list)->count, limit), sizeof *(list)->items, named, write)
#define PUT_NAMED(json, name, list, limit, write) PUT_ITEMS(json, name, list, limit, true, write)

/* Render frames. */

static void write_frame_totals(const void *context, sw_json_writer *json)
{
    const sw_frame_stats *stats = context;
    sw_json_put_integer(json, "count", stats->count);
    sw_json_put_integer(json, "unfinished", stats->unfinished);
    sw_json_put_integer(json, "over_budget", stats->over_budget);
    sw_json_put_integer(json, "with_budget", stats->with_budget);
    sw_json_put_integer(json, "over_allocation_budget", stats->over_allocation_budget);
    sw_json_put_integer(json, "with_allocation_budget", stats->with_allocation_budget);
    sw_json_put_integer(json, "unchanged", stats->unchanged);
    sw_json_put_integer(json, "work_ns", stats->work.sum);
    sw_json_put_integer(json, "duration_ns", stats->duration.sum);
    put_sum(json, "gap_ns", measure_of(&stats->gap), stats->count);
    sw_json_put_integer(json, "with_gap", stats->gap.count);
    put_sum(json, "cpu_ns", measure_of(&stats->cpu), stats->count);
    sw_json_put_integer(json, "with_cpu", stats->cpu.count);
    put_sum(json, "allocated_bytes", measure_of(&stats->allocated), stats->count);
    sw_json_put_integer(json, "with_allocated", stats->allocated.count);
    put_sum(json, "render_ns", stats->render, stats->count);
    sw_json_put_integer(json, "with_render", stats->render.count);
    put_sum(json, "vsync_wait_ns", stats->vsync_wait, stats->count);
    sw_json_put_integer(json, "with_vsync_wait", stats->vsync_wait.count);
    sw_json_open_object(json, "percentiles");
    put_percentiles(json, "work", &stats->work, "ns");
    put_percentiles(json, "gap", &stats->gap, "ns");
    put_percentiles(json, "cpu", &stats->cpu, "ns");
    put_percentiles(json, "allocated", &stats->allocated, "bytes");
    sw_json_close_object(json);
}

static void write_frame_share(const void *item, sw_json_writer *json)
{
    const sw_share *share = item;
    sw_json_put_integer(json, "count", share->all.count);
    sw_json_put_integer(json, "over_budget", share->notable.count);
    sw_json_put_integer(json, "work_ns", share->all.sum);
}

static void write_frame_holder(const void *item, sw_json_writer *json)
{
    const sw_share *share = item;
    sw_json_put_string(json, "name", share->detail);
    write_frame_share(share, json);
    sw_json_put_string(json, "held", share->name);
}

static void write_slow_frame(const void *item, sw_json_writer *json)
{
    const sw_slow_frame *frame = item;
    char id[SW_IDENTITY_TEXT_SIZE];
    char time[SW_TIME_TEXT_SIZE];
    sw_json_put_text(json, "recording", sw_identity_format(frame->recording, id));
    sw_json_put_text(json, "time", sw_time_format(frame->time_ns, time));
    put_sum(json, "id", (sw_measure){.sum = (uint64_t)frame->id, .count = frame->id != SW_ABSENT}, 1);
    sw_json_put_integer(json, "work_ns", frame->work_ns);
    put_number(json, "budget_ns", frame->budget_ns);
}

static void write_frame_lists(const void *context, size_t limit, sw_json_writer *json)
{
    const sw_frame_stats *stats = context;
    PUT_NAMED(json, "causes", &stats->causes, limit, write_frame_share);
    PUT_ITEMS(json, "holders", &stats->holders, limit, false, write_frame_holder);
    put_items(json, "slowest", stats->slowest, SW_MIN(stats->slowest_count, limit), sizeof *stats->slowest, false,
              write_slow_frame);
}

const sw_timeline_view sw_frames_view = {
    .aggregator = &sw_frame_aggregator, .write_totals = write_frame_totals, .write_lists = write_frame_lists};

/* Spans. */

_Static_assert(offsetof(sw_span_stats, all) == 0 && offsetof(sw_pause_stats, all) == 0,
               "the totals of spans and pauses are written by the writer of one name's");

static void write_spans(const void *item, sw_json_writer *json)
{
    const sw_span_totals *totals = item;
    sw_json_put_integer(json, "count", totals->count);
    put_sum(json, "self_wall_ns", measure_of(&totals->self_wall), totals->count);
    put_sum(json, "wall_ns", measure_of(&totals->wall), totals->count);
    sw_json_put_integer(json, "with_wall", totals->self_wall.count);
    put_sum(json, "self_cpu_ns", totals->self_cpu, totals->count);
    put_sum(json, "cpu_ns", totals->cpu, totals->count);
    sw_json_put_integer(json, "with_cpu", totals->self_cpu.count);
    put_sum(json, "self_allocated_bytes", totals->self_allocated, totals->count);
    put_sum(json, "allocated_bytes", totals->allocated, totals->count);
    sw_json_put_integer(json, "with_allocated", totals->self_allocated.count);
    sw_json_put_integer(json, "cut", totals->cut);
    put_number(json, "max_depth", totals->max_depth);
    sw_json_open_object(json, "percentiles");
    put_percentiles(json, "wall", &totals->wall, "ns");
    put_percentiles(json, "self_wall", &totals->self_wall, "ns");
    sw_json_close_object(json);
}

static void write_span_lists(const void *context, size_t limit, sw_json_writer *json)
{
    const sw_span_stats *stats = context;
    sw_json_put_integer(json, "name_count", stats->names.count);
    PUT_NAMED(json, "spans", &stats->names, limit, write_spans);
}

const sw_timeline_view sw_spans_view = {
    .aggregator = &sw_span_aggregator, .write_totals = write_spans, .write_lists = write_span_lists};

/* Pauses. */

static void write_pauses(const void *item, sw_json_writer *json)
{
    const sw_pause_totals *totals = item;
    sw_json_put_integer(json, "count", totals->count);
    put_sum(json, "total_ns", measure_of(&totals->duration), totals->count);
    sw_json_put_integer(json, "with_duration", totals->duration.count);
    sw_json_open_object(json, "percentiles");
    put_percentiles(json, "duration", &totals->duration, "ns");
    sw_json_close_object(json);
}

static void write_pause_lists(const void *context, size_t limit, sw_json_writer *json)
{
    const sw_pause_stats *stats = context;
    sw_json_put_integer(json, "name_count", stats->names.count);
    PUT_NAMED(json, "pauses", &stats->names, limit, write_pauses);
}

const sw_timeline_view sw_pauses_view = {
    .aggregator = &sw_pause_aggregator, .write_totals = write_pauses, .write_lists = write_pause_lists};

/* Crashes. */

static void write_crash_totals(const void *context, sw_json_writer *json)
{
    const sw_crash_stats *stats = context;
    sw_json_put_integer(json, "count", stats->count);
    sw_json_put_integer(json, "unhandled", stats->unhandled);
}

static void write_crash(const void *item, sw_json_writer *json)
{
    const sw_share *share = item;
    sw_json_put_integer(json, "count", share->all.count);
    sw_json_put_integer(json, "unhandled", share->notable.count);
}

static void write_crash_lists(const void *context, size_t limit, sw_json_writer *json)
{
    const sw_shares *names = &((const sw_crash_stats *)context)->names;
    sw_json_put_integer(json, "name_count", names->count);
    PUT_NAMED(json, "crashes", names, limit, write_crash);
}

const sw_timeline_view sw_crashes_view = {
    .aggregator = &sw_crash_aggregator, .write_totals = write_crash_totals, .write_lists = write_crash_lists};

/* Contention. */

static void write_main_thread(sw_measure waits, sw_json_writer *json)
{
    sw_json_put_integer(json, "main_thread_count", waits.count);
    sw_json_put_integer(json, "main_thread_blocked_ns", waits.sum);
}

static void write_contention_totals(const void *context, sw_json_writer *json)
{
    const sw_contention_stats *stats = context;
    sw_json_put_integer(json, "count", stats->count);
    put_sum(json, "blocked_ns", measure_of(&stats->blocked), stats->count);
    sw_json_put_integer(json, "with_duration", stats->blocked.count);
    write_main_thread(stats->main_thread, json);
    sw_json_put_integer(json, "chained", stats->chained);
    put_number(json, "max_earlier_waiters", stats->max_earlier_waiters);
    sw_json_open_object(json, "percentiles");
    put_percentiles(json, "blocked", &stats->blocked, "ns");
    sw_json_close_object(json);
}

static void write_waits(const void *item, sw_json_writer *json)
{
    const sw_share *share = item;
    sw_json_put_integer(json, "count", share->all.count);
    sw_json_put_integer(json, "blocked_ns", share->all.sum);
    write_main_thread(share->notable, json);
}

static void write_chain(const void *item, sw_json_writer *json)
{
    const sw_share *share = item;
    sw_cursor names = sw_cursor_over(share->name);
    sw_json_put_string(json, "waiter", sw_cursor_sized(&names));
    sw_json_open_array(json, "holders");
    while (sw_cursor_left(&names))
        sw_json_put_string(json, NULL, sw_cursor_sized(&names));
    sw_json_close_array(json);
    write_waits(share, json);
}

static void write_holder_state(const void *item, sw_json_writer *json)
{
    const sw_share *share = item;
    put_sum(json, "count", share->notable, 1);
    put_sum(json, "duration_ns", share->all, 1);
}

static void write_contention_lists(const void *context, size_t limit, sw_json_writer *json)
{
    const sw_contention_stats *stats = context;
    PUT_NAMED(json, "holders", &stats->holders, limit, write_waits);
    PUT_NAMED(json, "waiters", &stats->waiters, limit, write_waits);
    PUT_NAMED(json, "root_holders", &stats->root_holders, limit, write_waits);
    PUT_NAMED(json, "locks", &stats->locks, limit, write_waits);
    PUT_ITEMS(json, "chains", &stats->chains, limit, false, write_chain);
    PUT_NAMED(json, "holder_states", &stats->holder_states, limit, write_holder_state);
    PUT_NAMED(json, "kernel_functions", &stats->kernel_functions, limit, write_holder_state);
}

const sw_timeline_view sw_contention_view = {.aggregator = &sw_contention_aggregator,
                                             .write_totals = write_contention_totals,
                                             .write_lists = write_contention_lists};

/* Counters. */

static void write_counter_totals(const void *context, sw_json_writer *json)
{
    const sw_counter_stats *stats = context;
    sw_json_put_integer(json, "count", stats->count);
    sw_json_put_integer(json, "name_count", stats->names.count);
}

static void write_counter(const void *item, sw_json_writer *json)
{
    const sw_share *share = item;
    sw_json_put_integer(json, "count", share->all.count);
    sw_json_put_integer(json, "total", share->all.sum);
}

static void write_counter_lists(const void *context, size_t limit, sw_json_writer *json)
{
    PUT_NAMED(json, "counters", &((const sw_counter_stats *)context)->names, limit, write_counter);
}

static void write_counter_point(const void *context, size_t position, sw_json_writer *json)
{
    const sw_share *share = &((const sw_counter_stats *)context)->names.items[position];
    sw_json_put_integer(json, "value", share->all.sum);
    sw_json_put_integer(json, "count", share->all.count);
}

const sw_timeline_view sw_counters_view = {.aggregator = &sw_counter_aggregator,
                                           .write_totals = write_counter_totals,
                                           .write_lists = write_counter_lists,
                                           .write_point = write_counter_point};

/* Gauges. */

static void write_gauge_totals(const void *context, sw_json_writer *json)
{
    const sw_gauge_stats *stats = context;
    sw_json_put_integer(json, "count", stats->count);
    sw_json_put_integer(json, "name_count", stats->names.count);
}

static void write_readings(const void *item, sw_json_writer *json)
{
    const sw_gauge_totals *totals = item;
    sw_json_put_integer(json, "count", totals->count);
    sw_json_put_integer(json, "series_count", totals->origin_count);
    sw_json_put_real(json, "mean", (double)(totals->sum / (long double)totals->count));
    sw_json_put_real(json, "min", totals->min);
    sw_json_put_real(json, "max", totals->max);
}

static void write_gauge_lists(const void *context, size_t limit, sw_json_writer *json)
{
    const sw_gauge_stats *stats = context;
    PUT_NAMED(json, "gauges", &stats->names, limit, write_readings);
}

static void write_gauge_point(const void *context, size_t position, sw_json_writer *json)
{
    const sw_gauge_totals *totals = &((const sw_gauge_stats *)context)->names.items[position];
    sw_json_put_real(json, "value", (double)totals->level);
    write_readings(totals, json);
}

const sw_timeline_view sw_gauges_view = {.aggregator = &sw_gauge_aggregator,
                                         .write_totals = write_gauge_totals,
                                         .write_lists = write_gauge_lists,
                                         .write_point = write_gauge_point};

/* Marks, inputs and notes. */

static void write_mark_totals(const void *context, sw_json_writer *json)
{
    sw_json_put_integer(json, "count", ((const sw_mark_stats *)context)->count);
}

static void write_mark(const void *item, sw_json_writer *json)
{
    const sw_share *share = item;
    sw_json_put_string(json, "kind", share->detail);
    sw_json_put_integer(json, "count", share->all.count);
    sw_json_put_integer(json, "amount", share->all.sum);
    put_sum(json, "duration_ns", share->notable, 1);
}

static void write_mark_lists(const void *context, size_t limit, sw_json_writer *json)
{
    const sw_mark_stats *stats = context;
    sw_json_put_integer(json, "name_count", stats->names.count);
    PUT_NAMED(json, "marks", &stats->names, limit, write_mark);
}

const sw_timeline_view sw_marks_view = {
    .aggregator = &sw_mark_aggregator, .write_totals = write_mark_totals, .write_lists = write_mark_lists};
