/* The members of each kind of timeline reply. */
#include <math.h>
#include <stdio.h>

#include "api/v1/query_json.h"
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

/* Null if there is nothing to divide by. */
static void put_ratio(sw_json_writer *json, const char *name, sw_sum part, int64_t whole)
{
    sw_json_put_real(json, name, whole ? (double)part / (double)whole : NAN);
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
        sw_number_write(histogram->count ? values[i] : SW_ABSENT, member, json);
    }
    sw_json_close_object(json);
}

#define LIST(stats, field, name, count_name, named, writer, orders)                                           \
    {                                                                                                         \
        name, count_name, offsetof(stats, field), sizeof *((stats *)NULL)->field.items, named, writer, orders \
    }
#define LISTS(...) ((const sw_timeline_list[]){__VA_ARGS__, {0}})

/* Render frames. */

static void write_frame_totals(const void *context, sw_json_writer *json)
{
    const sw_frame_stats *stats = context;
    sw_json_put_integer(json, "count", stats->count);
    sw_json_put_integer(json, "unfinished", stats->unfinished);
    sw_json_put_integer(json, "over_budget", stats->over_budget);
    sw_json_put_integer(json, "with_budget", stats->with_budget);
    put_ratio(json, "over_budget_share", stats->over_budget, stats->with_budget);
    sw_number_write(stats->budget_ns, "budget_ns", json);
    sw_json_put_integer(json, "sampled_over_budget", stats->sampled_over_budget);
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
    put_ratio(json, "over_budget_share", share->notable.count, share->all.count);
    sw_json_put_integer(json, "mean_work_ns", sw_sum_divide(share->all.sum, share->all.count));
}

static void write_frame_holder(const void *item, sw_json_writer *json)
{
    const sw_share *share = item;
    sw_json_put_string(json, "name", share->detail);
    write_frame_share(share, json);
    sw_json_put_string(json, "held", share->name);
}

static void write_slow_frame(const sw_slow_frame *frame, sw_json_writer *json)
{
    char id[SW_IDENTITY_TEXT_SIZE];
    char time[SW_TIME_TEXT_SIZE];
    sw_json_put_text(json, "recording", sw_identity_format(frame->recording, id));
    sw_json_put_text(json, "time", sw_time_format(frame->time_ns, time));
    put_sum(json, "id", (sw_measure){.sum = (uint64_t)frame->id, .count = frame->id != SW_ABSENT}, 1);
    sw_json_put_integer(json, "work_ns", frame->work_ns);
    sw_number_write(frame->budget_ns, "budget_ns", json);
}

static void write_slowest(const void *context, size_t limit, sw_json_writer *json)
{
    const sw_frame_stats *stats = context;
    sw_json_open_array(json, "slowest");
    for (size_t i = 0; i < SW_MIN(stats->slowest_count, limit); i++) {
        sw_json_open_object(json, NULL);
        write_slow_frame(&stats->slowest[i], json);
        sw_json_close_object(json);
    }
    sw_json_close_array(json);
}

const sw_timeline_view sw_frames_view = {
    .aggregator = &sw_frame_aggregator,
    .write_totals = write_frame_totals,
    .lists = LISTS(
        LIST(sw_frame_stats, causes, "causes", "cause_count", true, write_frame_share, &sw_frame_share_columns),
        LIST(sw_frame_stats, holders, "holders", "holder_count", false, write_frame_holder, &sw_frame_share_columns)),
    .write_more = write_slowest,
    .group_columns = &sw_frame_group_columns,
};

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
    sw_json_put_integer(json, "sampled", totals->sampled);
    sw_json_put_integer(json, "cut", totals->cut);
    sw_number_write(totals->max_depth, "max_depth", json);
    sw_json_open_object(json, "percentiles");
    put_percentiles(json, "wall", &totals->wall, "ns");
    put_percentiles(json, "self_wall", &totals->self_wall, "ns");
    sw_json_close_object(json);
}

const sw_timeline_view sw_spans_view = {
    .aggregator = &sw_span_aggregator,
    .write_totals = write_spans,
    .lists = LISTS(LIST(sw_span_stats, names, "spans", "name_count", true, write_spans, &sw_span_columns)),
};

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

const sw_timeline_view sw_pauses_view = {
    .aggregator = &sw_pause_aggregator,
    .write_totals = write_pauses,
    .lists = LISTS(LIST(sw_pause_stats, names, "pauses", "name_count", true, write_pauses, &sw_pause_columns)),
};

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

const sw_timeline_view sw_crashes_view = {
    .aggregator = &sw_crash_aggregator,
    .write_totals = write_crash_totals,
    .lists = LISTS(LIST(sw_crash_stats, names, "crashes", "name_count", true, write_crash, NULL)),
};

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
    sw_json_put_integer(json, "other_threads_blocked_ns", stats->blocked.sum - stats->main_thread.sum);
    sw_json_put_integer(json, "chained", stats->chained);
    sw_number_write(stats->max_earlier_waiters, "max_earlier_waiters", json);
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

const sw_timeline_view sw_contention_view = {
    .aggregator = &sw_contention_aggregator,
    .write_totals = write_contention_totals,
    .lists = LISTS(LIST(sw_contention_stats, holders, "holders", "holder_count", true, write_waits, &sw_wait_columns),
                   LIST(sw_contention_stats, waiters, "waiters", "waiter_count", true, write_waits, &sw_wait_columns),
                   LIST(sw_contention_stats, root_holders, "root_holders", "root_holder_count", true, write_waits,
                        &sw_wait_columns),
                   LIST(sw_contention_stats, locks, "locks", "lock_count", true, write_waits, &sw_wait_columns),
                   LIST(sw_contention_stats, chains, "chains", "chain_count", false, write_chain, &sw_wait_columns),
                   LIST(sw_contention_stats, holder_states, "holder_states", "holder_state_count", true,
                        write_holder_state, &sw_holder_state_columns),
                   LIST(sw_contention_stats, kernel_functions, "kernel_functions", "kernel_function_count", true,
                        write_holder_state, &sw_holder_state_columns)),
};

/* Counters. */

static void write_counter_totals(const void *context, sw_json_writer *json)
{
    const sw_counter_stats *stats = context;
    sw_json_put_integer(json, "count", stats->count);
}

static void write_counter(const void *item, sw_json_writer *json)
{
    const sw_share *share = item;
    sw_json_put_integer(json, "count", share->all.count);
    sw_json_put_integer(json, "total", share->all.sum);
}

static void write_counter_point(const void *context, size_t position, sw_json_writer *json)
{
    const sw_share *share = &((const sw_counter_stats *)context)->names.items[position];
    sw_json_put_integer(json, "value", share->all.sum);
    sw_json_put_integer(json, "count", share->all.count);
}

const sw_timeline_view sw_counters_view = {
    .aggregator = &sw_counter_aggregator,
    .write_totals = write_counter_totals,
    .lists = LISTS(LIST(sw_counter_stats, names, "counters", "name_count", true, write_counter, NULL)),
    .write_point = write_counter_point};

/* Gauges. */

static void write_gauge_totals(const void *context, sw_json_writer *json)
{
    const sw_gauge_stats *stats = context;
    sw_json_put_integer(json, "count", stats->count);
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

static void write_gauge_point(const void *context, size_t position, sw_json_writer *json)
{
    const sw_gauge_totals *totals = &((const sw_gauge_stats *)context)->names.items[position];
    sw_json_put_real(json, "value", (double)totals->level);
    write_readings(totals, json);
}

const sw_timeline_view sw_gauges_view = {
    .aggregator = &sw_gauge_aggregator,
    .write_totals = write_gauge_totals,
    .lists = LISTS(LIST(sw_gauge_stats, names, "gauges", "name_count", true, write_readings, NULL)),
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

const sw_timeline_view sw_marks_view = {
    .aggregator = &sw_mark_aggregator,
    .write_totals = write_mark_totals,
    .lists = LISTS(LIST(sw_mark_stats, names, "marks", "name_count", true, write_mark, NULL)),
};
