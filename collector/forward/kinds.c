#include "forward/kinds.h"

#include <float.h>
#include <math.h>

#include "query/timeline/contention_stats.h"
#include "query/timeline/crash_stats.h"
#include "query/timeline/frame_stats.h"
#include "query/timeline/pause_stats.h"
#include "query/timeline/point_stats.h"
#include "query/timeline/span_stats.h"

/* Gives a body's list `count` empty entries, or none when memory runs out. */
#define MAKE_LIST(draft, body, list, type, count)                                                     \
    ((body)->list = sw_draft_list((draft), &stackwell__v1__aggregate__##type##__descriptor, (count)), \
     (body)->n_##list = (body)->list ? (count) : 0)

/* Absent unless some record had the measure. */
static sw_aggregate_sum *measured(sw_draft *draft, int64_t count, sw_sum sum)
{
    return count ? sw_draft_sum(draft, sum) : NULL;
}

static void describe_frame_lists(const sw_frame_stats *stats, sw_draft *draft, Stackwell__V1__Aggregate__Frames *body)
{
    MAKE_LIST(draft, body, causes, frames__cause, stats->causes.count);
    for (size_t i = 0; i < body->n_causes; i++) {
        const sw_share *share = &stats->causes.items[i];
        body->causes[i]->name = sw_draft_text(draft, share->name);
        body->causes[i]->count = share->all.count;
        body->causes[i]->over_budget = share->notable.count;
        body->causes[i]->work_ns = sw_draft_sum(draft, share->all.sum);
    }
    MAKE_LIST(draft, body, holders, frames__holder, stats->holders.count);
    for (size_t i = 0; i < body->n_holders; i++) {
        const sw_share *share = &stats->holders.items[i];
        body->holders[i]->held = sw_draft_text(draft, share->name);
        body->holders[i]->name = sw_draft_text(draft, share->detail);
        body->holders[i]->count = share->all.count;
        body->holders[i]->over_budget = share->notable.count;
        body->holders[i]->work_ns = sw_draft_sum(draft, share->all.sum);
    }
}

static void describe_frames(const void *context, sw_draft *draft)
{
    const sw_frame_stats *stats = context;
    Stackwell__V1__Aggregate__Frames *body = sw_draft_body(draft, "frames");
    if (!body)
        return;
    body->count = stats->count;
    body->unfinished = stats->unfinished;
    body->with_budget = stats->with_budget;
    body->over_budget = stats->over_budget;
    body->with_allocation_budget = stats->with_allocation_budget;
    body->over_allocation_budget = stats->over_allocation_budget;
    body->unchanged = stats->unchanged;
    body->work_ns = sw_draft_sum(draft, stats->work.sum);
    body->duration_ns = sw_draft_sum(draft, stats->duration.sum);
    body->work = sw_draft_histogram(draft, &stats->work);
    body->gap = sw_draft_histogram(draft, &stats->gap);
    body->cpu = sw_draft_histogram(draft, &stats->cpu);
    body->allocated = sw_draft_histogram(draft, &stats->allocated);
    describe_frame_lists(stats, draft, body);
}

static void describe_spans(const void *context, sw_draft *draft)
{
    const sw_span_stats *stats = context;
    Stackwell__V1__Aggregate__Spans *body = sw_draft_body(draft, "spans");
    if (!body)
        return;
    body->count = stats->all.count;
    body->self_wall_ns = sw_draft_sum(draft, stats->all.self_wall.sum);
    MAKE_LIST(draft, body, spans, spans__name, stats->names.count);
    for (size_t i = 0; i < body->n_spans; i++) {
        const sw_span_totals *totals = &stats->names.items[i];
        Stackwell__V1__Aggregate__Spans__Name *entry = body->spans[i];
        entry->name = sw_draft_text(draft, totals->name);
        entry->count = totals->count;
        entry->cut = totals->cut;
        entry->wall_ns = measured(draft, totals->wall.count, totals->wall.sum);
        entry->self_wall_ns = measured(draft, totals->self_wall.count, totals->self_wall.sum);
        entry->cpu_ns = measured(draft, totals->cpu.count, totals->cpu.sum);
        entry->self_cpu_ns = measured(draft, totals->self_cpu.count, totals->self_cpu.sum);
        entry->allocated_bytes = measured(draft, totals->allocated.count, totals->allocated.sum);
        entry->self_allocated_bytes = measured(draft, totals->self_allocated.count, totals->self_allocated.sum);
        entry->wall = sw_draft_histogram(draft, &totals->wall);
        entry->self_wall = sw_draft_histogram(draft, &totals->self_wall);
    }
}

static void describe_pauses(const void *context, sw_draft *draft)
{
    const sw_pause_stats *stats = context;
    Stackwell__V1__Aggregate__Pauses *body = sw_draft_body(draft, "pauses");
    if (!body)
        return;
    body->count = stats->all.count;
    body->total_ns = sw_draft_sum(draft, stats->all.duration.sum);
    MAKE_LIST(draft, body, pauses, pauses__name, stats->names.count);
    for (size_t i = 0; i < body->n_pauses; i++) {
        const sw_pause_totals *totals = &stats->names.items[i];
        body->pauses[i]->name = sw_draft_text(draft, totals->name);
        body->pauses[i]->count = totals->count;
        body->pauses[i]->total_ns = measured(draft, totals->duration.count, totals->duration.sum);
        body->pauses[i]->duration = sw_draft_histogram(draft, &totals->duration);
    }
}

/* Returns the list's length. */
static size_t describe_parties(const sw_shares *shares, sw_draft *draft,
                               Stackwell__V1__Aggregate__Contention__Name ***list)
{
    *list = sw_draft_list(draft, &stackwell__v1__aggregate__contention__name__descriptor, shares->count);
    size_t count = *list ? shares->count : 0;
    for (size_t i = 0; i < count; i++) {
        const sw_share *share = &shares->items[i];
        Stackwell__V1__Aggregate__Contention__Name *entry = (*list)[i];
        entry->name = sw_draft_text(draft, share->name);
        entry->count = share->all.count;
        entry->blocked_ns = sw_draft_sum(draft, share->all.sum);
        entry->main_thread_count = share->notable.count;
        entry->main_thread_blocked_ns = sw_draft_sum(draft, share->notable.sum);
    }
    return count;
}

static void describe_contention(const void *context, sw_draft *draft)
{
    const sw_contention_stats *stats = context;
    Stackwell__V1__Aggregate__Contention *body = sw_draft_body(draft, "contention");
    if (!body)
        return;
    body->count = stats->count;
    body->blocked_ns = sw_draft_sum(draft, stats->blocked.sum);
    body->main_thread_count = stats->main_thread.count;
    body->main_thread_blocked_ns = sw_draft_sum(draft, stats->main_thread.sum);
    body->blocked = sw_draft_histogram(draft, &stats->blocked);
    body->n_holders = describe_parties(&stats->holders, draft, &body->holders);
    body->n_waiters = describe_parties(&stats->waiters, draft, &body->waiters);
    body->n_root_holders = describe_parties(&stats->root_holders, draft, &body->root_holders);
    body->n_locks = describe_parties(&stats->locks, draft, &body->locks);
}

static void describe_counters(const void *context, sw_draft *draft)
{
    const sw_counter_stats *stats = context;
    Stackwell__V1__Aggregate__Counters *body = stats->count ? sw_draft_body(draft, "counters") : NULL;
    if (!body)
        return;
    body->count = stats->count;
    MAKE_LIST(draft, body, counters, counters__name, stats->names.count);
    for (size_t i = 0; i < body->n_counters; i++) {
        const sw_share *share = &stats->names.items[i];
        body->counters[i]->name = sw_draft_text(draft, share->name);
        body->counters[i]->count = share->all.count;
        body->counters[i]->total = sw_draft_sum(draft, share->all.sum);
    }
}

static void describe_gauges(const void *context, sw_draft *draft)
{
    const sw_gauge_stats *stats = context;
    Stackwell__V1__Aggregate__Gauges *body = stats->count ? sw_draft_body(draft, "gauges") : NULL;
    if (!body)
        return;
    body->count = stats->count;
    MAKE_LIST(draft, body, gauges, gauges__name, stats->names.count);
    for (size_t i = 0; i < body->n_gauges; i++) {
        const sw_gauge_totals *totals = &stats->names.items[i];
        body->gauges[i]->name = sw_draft_text(draft, totals->name);
        body->gauges[i]->count = totals->count;
        body->gauges[i]->sum = (double)fmaxl(-DBL_MAX, fminl(totals->sum, DBL_MAX));
        body->gauges[i]->min = totals->min;
        body->gauges[i]->max = totals->max;
        body->gauges[i]->series_count = totals->origin_count;
    }
}

static void describe_crashes(const void *context, sw_draft *draft)
{
    const sw_crash_stats *stats = context;
    Stackwell__V1__Aggregate__Crashes *body = sw_draft_body(draft, "crashes");
    if (!body)
        return;
    body->count = stats->count;
    body->unhandled = stats->unhandled;
    MAKE_LIST(draft, body, crashes, crashes__name, stats->names.count);
    for (size_t i = 0; i < body->n_crashes; i++) {
        const sw_share *share = &stats->names.items[i];
        body->crashes[i]->name = sw_draft_text(draft, share->name);
        body->crashes[i]->count = share->all.count;
        body->crashes[i]->unhandled = share->notable.count;
    }
}

const sw_timeline_kind sw_timeline_kinds[SW_TIMELINE_KINDS] = {
    {&sw_frame_aggregator, describe_frames},     {&sw_span_aggregator, describe_spans},
    {&sw_pause_aggregator, describe_pauses},     {&sw_contention_aggregator, describe_contention},
    {&sw_counter_aggregator, describe_counters}, {&sw_gauge_aggregator, describe_gauges},
    {&sw_crash_aggregator, describe_crashes},
};
