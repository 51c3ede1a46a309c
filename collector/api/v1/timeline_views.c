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

typedef void share_writer(const sw_share *share, sw_json_writer *json);

static void put_shares(sw_json_writer *json, const char *name, const sw_shares *shares, const sw_timeline_style *style,
                       share_writer *write)
{
    sw_json_open_array(json, name);
    for (size_t i = 0; i < shares->count && i < style->limit; i++) {
        sw_json_open_object(json, NULL);
        write(&shares->items[i], json);
        sw_json_close_object(json);
    }
    sw_json_close_array(json);
}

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

static void write_frame_share(const sw_share *share, sw_slice name, sw_json_writer *json)
{
    sw_json_put_string(json, "name", name);
    sw_json_put_integer(json, "count", share->all.count);
    sw_json_put_integer(json, "over_budget", share->notable.count);
    sw_json_put_integer(json, "work_ns", share->all.sum);
}

static void write_cause(const sw_share *share, sw_json_writer *json)
{
    write_frame_share(share, share->name, json);
}

static void write_frame_holder(const sw_share *share, sw_json_writer *json)
{
    write_frame_share(share, share->detail, json);
    sw_json_put_string(json, "held", share->name);
}

static void write_frame_lists(void *context, const sw_timeline_style *style, sw_json_writer *json)
{
    const sw_frame_stats *stats = context;
    put_shares(json, "causes", &stats->causes, style, write_cause);
    put_shares(json, "holders", &stats->holders, style, write_frame_holder);
    sw_json_open_array(json, "slowest");
    for (size_t i = 0; i < stats->slowest_count && i < style->limit; i++) {
        const sw_slow_frame *frame = &stats->slowest[i];
        char id[SW_IDENTITY_TEXT_SIZE];
        char time[SW_TIME_TEXT_SIZE];
        sw_json_open_object(json, NULL);
        sw_json_put_text(json, "recording", sw_identity_format(frame->recording, id));
        sw_json_put_text(json, "time", sw_time_format(frame->time_ns, time));
        if (frame->id == SW_ABSENT)
            sw_json_put_null(json, "id");
        else
            sw_json_put_integer(json, "id", (uint64_t)frame->id);
        sw_json_put_integer(json, "work_ns", frame->work_ns);
        put_number(json, "budget_ns", frame->budget_ns);
        sw_json_close_object(json);
    }
    sw_json_close_array(json);
}

static sw_sum weigh_frames(const void *context, const sw_timeline_style *style)
{
    (void)style;
    return ((const sw_frame_stats *)context)->over_budget;
}

const sw_timeline_view sw_frames_view = {.aggregator = &sw_frame_aggregator,
                                         .write_totals = write_frame_totals,
                                         .write_lists = write_frame_lists,
                                         .weigh = weigh_frames};

/* Spans. */

static void write_spans(const sw_span_totals *totals, sw_json_writer *json)
{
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

static void write_span_totals(const void *context, sw_json_writer *json)
{
    write_spans(&((const sw_span_stats *)context)->all, json);
}

static void write_span_lists(void *context, const sw_timeline_style *style, sw_json_writer *json)
{
    sw_span_stats *stats = context;
    if (style->span_order != SW_SPANS_BY_SELF_WALL)
        sw_span_stats_rank(stats, style->span_order);
    sw_json_put_integer(json, "name_count", stats->names.count);
    sw_json_open_array(json, "spans");
    for (size_t i = 0; i < stats->names.count && i < style->limit; i++) {
        sw_json_open_object(json, NULL);
        sw_json_put_string(json, "name", stats->names.items[i].name);
        write_spans(&stats->names.items[i], json);
        sw_json_close_object(json);
    }
    sw_json_close_array(json);
}

static sw_sum weigh_spans(const void *context, const sw_timeline_style *style)
{
    return sw_span_totals_value(&((const sw_span_stats *)context)->all, style->span_order);
}

const sw_timeline_view sw_spans_view = {.aggregator = &sw_span_aggregator,
                                        .write_totals = write_span_totals,
                                        .write_lists = write_span_lists,
                                        .weigh = weigh_spans};

/* Pauses. */

static void write_pauses(const sw_pause_totals *totals, sw_json_writer *json)
{
    sw_json_put_integer(json, "count", totals->count);
    put_sum(json, "total_ns", measure_of(&totals->duration), totals->count);
    sw_json_put_integer(json, "with_duration", totals->duration.count);
    sw_json_open_object(json, "percentiles");
    put_percentiles(json, "duration", &totals->duration, "ns");
    sw_json_close_object(json);
}

static void write_pause_totals(const void *context, sw_json_writer *json)
{
    write_pauses(&((const sw_pause_stats *)context)->all, json);
}

static void write_pause_lists(void *context, const sw_timeline_style *style, sw_json_writer *json)
{
    const sw_pause_stats *stats = context;
    sw_json_put_integer(json, "name_count", stats->names.count);
    sw_json_open_array(json, "pauses");
    for (size_t i = 0; i < stats->names.count && i < style->limit; i++) {
        sw_json_open_object(json, NULL);
        sw_json_put_string(json, "name", stats->names.items[i].name);
        write_pauses(&stats->names.items[i], json);
        sw_json_close_object(json);
    }
    sw_json_close_array(json);
}

static sw_sum weigh_pauses(const void *context, const sw_timeline_style *style)
{
    (void)style;
    return ((const sw_pause_stats *)context)->all.duration.sum;
}

const sw_timeline_view sw_pauses_view = {.aggregator = &sw_pause_aggregator,
                                         .write_totals = write_pause_totals,
                                         .write_lists = write_pause_lists,
                                         .weigh = weigh_pauses};

/* Crashes. */

static void write_crash_totals(const void *context, sw_json_writer *json)
{
    const sw_crash_stats *stats = context;
    sw_json_put_integer(json, "count", stats->count);
    sw_json_put_integer(json, "unhandled", stats->unhandled);
}

static void write_crash_lists(void *context, const sw_timeline_style *style, sw_json_writer *json)
{
    const sw_shares *names = &((const sw_crash_stats *)context)->names;
    sw_json_put_integer(json, "name_count", names->count);
    sw_json_open_array(json, "crashes");
    for (size_t i = 0; i < names->count && i < style->limit; i++) {
        sw_json_open_object(json, NULL);
        sw_json_put_string(json, "name", names->items[i].name);
        sw_json_put_integer(json, "count", names->items[i].all.count);
        sw_json_put_integer(json, "unhandled", names->items[i].notable.count);
        sw_json_close_object(json);
    }
    sw_json_close_array(json);
}

static sw_sum weigh_crashes(const void *context, const sw_timeline_style *style)
{
    (void)style;
    return ((const sw_crash_stats *)context)->count;
}

const sw_timeline_view sw_crashes_view = {.aggregator = &sw_crash_aggregator,
                                          .write_totals = write_crash_totals,
                                          .write_lists = write_crash_lists,
                                          .weigh = weigh_crashes};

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

static void write_waits(const sw_share *share, sw_json_writer *json)
{
    sw_json_put_integer(json, "count", share->all.count);
    sw_json_put_integer(json, "blocked_ns", share->all.sum);
    write_main_thread(share->notable, json);
}

static void write_party(const sw_share *share, sw_json_writer *json)
{
    sw_json_put_string(json, "name", share->name);
    write_waits(share, json);
}

static void write_chain(const sw_share *share, sw_json_writer *json)
{
    sw_cursor names = sw_cursor_over(share->name);
    sw_json_put_string(json, "waiter", sw_cursor_sized(&names));
    sw_json_open_array(json, "holders");
    while (sw_cursor_left(&names))
        sw_json_put_string(json, NULL, sw_cursor_sized(&names));
    sw_json_close_array(json);
    write_waits(share, json);
}

static void write_holder_state(const sw_share *share, sw_json_writer *json)
{
    sw_json_put_string(json, "name", share->name);
    put_sum(json, "count", share->notable, 1);
    put_sum(json, "duration_ns", share->all, 1);
}

static void write_contention_lists(void *context, const sw_timeline_style *style, sw_json_writer *json)
{
    const sw_contention_stats *stats = context;
    put_shares(json, "holders", &stats->holders, style, write_party);
    put_shares(json, "waiters", &stats->waiters, style, write_party);
    put_shares(json, "root_holders", &stats->root_holders, style, write_party);
    put_shares(json, "locks", &stats->locks, style, write_party);
    put_shares(json, "chains", &stats->chains, style, write_chain);
    put_shares(json, "holder_states", &stats->holder_states, style, write_holder_state);
    put_shares(json, "kernel_functions", &stats->kernel_functions, style, write_holder_state);
}

static sw_sum weigh_contention(const void *context, const sw_timeline_style *style)
{
    (void)style;
    return ((const sw_contention_stats *)context)->blocked.sum;
}

const sw_timeline_view sw_contention_view = {.aggregator = &sw_contention_aggregator,
                                             .write_totals = write_contention_totals,
                                             .write_lists = write_contention_lists,
                                             .weigh = weigh_contention};

/* Counters. */

static void write_counter_totals(const void *context, sw_json_writer *json)
{
    const sw_counter_stats *stats = context;
    sw_json_put_integer(json, "count", stats->count);
    sw_json_put_integer(json, "name_count", stats->names.count);
}

static void write_counter(const sw_share *share, sw_json_writer *json)
{
    sw_json_put_string(json, "name", share->name);
    sw_json_put_integer(json, "count", share->all.count);
    sw_json_put_integer(json, "total", share->all.sum);
}

static void write_counter_lists(void *context, const sw_timeline_style *style, sw_json_writer *json)
{
    put_shares(json, "counters", &((const sw_counter_stats *)context)->names, style, write_counter);
}

static sw_sum weigh_counters(const void *context, const sw_timeline_style *style)
{
    (void)style;
    return ((const sw_counter_stats *)context)->count;
}

static bool counter_name_at(const void *context, size_t position, sw_slice *name)
{
    const sw_counter_stats *stats = context;
    if (position < stats->names.count)
        *name = stats->names.items[position].name;
    return position < stats->names.count;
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
                                           .weigh = weigh_counters,
                                           .name_at = counter_name_at,
                                           .write_point = write_counter_point};

/* Gauges. */

static void write_gauge_totals(const void *context, sw_json_writer *json)
{
    const sw_gauge_stats *stats = context;
    sw_json_put_integer(json, "count", stats->count);
    sw_json_put_integer(json, "name_count", stats->names.count);
}

static void write_readings(const sw_gauge_totals *totals, sw_json_writer *json)
{
    sw_json_put_integer(json, "count", totals->count);
    sw_json_put_integer(json, "series_count", totals->origin_count);
    sw_json_put_real(json, "mean", (double)(totals->sum / (long double)totals->count));
    sw_json_put_real(json, "min", totals->min);
    sw_json_put_real(json, "max", totals->max);
}

static void write_gauge_lists(void *context, const sw_timeline_style *style, sw_json_writer *json)
{
    const sw_gauge_stats *stats = context;
    sw_json_open_array(json, "gauges");
    for (size_t i = 0; i < stats->names.count && i < style->limit; i++) {
        sw_json_open_object(json, NULL);
        sw_json_put_string(json, "name", stats->names.items[i].name);
        write_readings(&stats->names.items[i], json);
        sw_json_close_object(json);
    }
    sw_json_close_array(json);
}

static sw_sum weigh_gauges(const void *context, const sw_timeline_style *style)
{
    (void)style;
    return ((const sw_gauge_stats *)context)->count;
}

static bool gauge_name_at(const void *context, size_t position, sw_slice *name)
{
    const sw_gauge_stats *stats = context;
    if (position < stats->names.count)
        *name = stats->names.items[position].name;
    return position < stats->names.count;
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
                                         .weigh = weigh_gauges,
                                         .name_at = gauge_name_at,
                                         .write_point = write_gauge_point};

/* Marks, inputs and notes. */

static void write_mark_totals(const void *context, sw_json_writer *json)
{
    sw_json_put_integer(json, "count", ((const sw_mark_stats *)context)->count);
}

static void write_mark(const sw_share *share, sw_json_writer *json)
{
    sw_json_put_string(json, "name", share->name);
    sw_json_put_string(json, "kind", share->detail);
    sw_json_put_integer(json, "count", share->all.count);
    sw_json_put_integer(json, "amount", share->all.sum);
    put_sum(json, "duration_ns", share->notable, 1);
}

static void write_mark_lists(void *context, const sw_timeline_style *style, sw_json_writer *json)
{
    const sw_mark_stats *stats = context;
    sw_json_put_integer(json, "name_count", stats->names.count);
    put_shares(json, "marks", &stats->names, style, write_mark);
}

static sw_sum weigh_marks(const void *context, const sw_timeline_style *style)
{
    (void)style;
    return ((const sw_mark_stats *)context)->count;
}

const sw_timeline_view sw_marks_view = {.aggregator = &sw_mark_aggregator,
                                        .write_totals = write_mark_totals,
                                        .write_lists = write_mark_lists,
                                        .weigh = weigh_marks};
