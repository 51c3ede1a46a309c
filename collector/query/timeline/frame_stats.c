#include "query/timeline/frame_stats.h"

static bool is_slower(const sw_slow_frame *a, const sw_slow_frame *b)
{
    if (a->work_ns != b->work_ns)
        return a->work_ns > b->work_ns;
    if (a->time_ns != b->time_ns)
        return a->time_ns < b->time_ns;
    if (!sw_identity_equal(a->recording, b->recording))
        return a->recording.high != b->recording.high ? a->recording.high < b->recording.high
                                                      : a->recording.low < b->recording.low;
    return a->id != b->id ? a->id < b->id : a->budget_ns < b->budget_ns;
}

static void offer_slow_frame(sw_frame_stats *stats, const sw_slow_frame *frame)
{
    size_t at = stats->slowest_count;
    stats->slowest_count = SW_MIN(at + 1, SW_SLOWEST_MAX);
    for (; at > 0 && is_slower(frame, &stats->slowest[at - 1]); at--) {
        if (at < SW_SLOWEST_MAX)
            stats->slowest[at] = stats->slowest[at - 1];
    }
    if (at < SW_SLOWEST_MAX)
        stats->slowest[at] = *frame;
}

static bool add_share(sw_share *share, const sw_row_source *source, int64_t work_ns, bool over)
{
    if (share && share->stamp != source->stamp) {
        share->stamp = source->stamp;
        sw_measure_add(&share->all, work_ns);
        sw_measure_add(&share->notable, over ? work_ns : SW_ABSENT);
    }
    return share != NULL;
}

static bool add_list(sw_shares *shares, sw_row_source *source, sw_id list, bool with_text, int64_t work_ns, bool over)
{
    while (list) {
        const sw_attribute *link = &source->symbols->attributes.items[list];
        uint32_t name = sw_row_source_string(source, link->key);
        uint32_t detail =
            with_text && link->kind == SW_ATTRIBUTE_TEXT ? sw_row_source_string(source, (sw_id)link->value) : 0;
        if (!add_share(sw_row_source_share(source, shares, name, detail), source, work_ns, over))
            return false;
        list = link->previous;
    }
    return true;
}

static bool add_details(sw_frame_stats *stats, sw_row_source *source, size_t row, int64_t work_ns, bool over)
{
    const sw_table *frames = source->tables[SW_TABLE_RENDER_FRAMES];
    if (stats->slowest_count < SW_SLOWEST_MAX || work_ns >= stats->slowest[SW_SLOWEST_MAX - 1].work_ns) {
        offer_slow_frame(stats, &(sw_slow_frame){.recording = sw_upload_recording_id(source->upload),
                                                 .time_ns = sw_row_source_time(source, frames, row),
                                                 .work_ns = work_ns,
                                                 .budget_ns = sw_table_number(frames, SW_RENDER_FRAME_BUDGET, row),
                                                 .id = sw_table_number(frames, SW_RENDER_FRAME_ID, row)});
    }
    source->stamp++;
    sw_id causes = sw_table_ref(frames, SW_RENDER_FRAME_CAUSES, row);
    if (!causes && source->lists_uncaused &&
        !add_share(sw_row_source_share(source, &stats->causes, 0, 0), source, work_ns, over))
        return false;
    return add_list(&stats->causes, source, causes, false, work_ns, over) &&
           add_list(&stats->holders, source, sw_table_ref(frames, SW_RENDER_FRAME_HOLDERS, row), true, work_ns, over);
}

static void add_budgets(sw_frame_stats *stats, int64_t count, int64_t budget_ns)
{
    if (count)
        stats->budget_ns = stats->with_budget == 0 || stats->budget_ns == budget_ns ? budget_ns : SW_ABSENT;
    stats->with_budget += count;
}

static bool add_finished(sw_frame_stats *stats, sw_row_source *source, size_t row)
{
    const sw_table *frames = source->tables[SW_TABLE_RENDER_FRAMES];
    int64_t work_ns = sw_or_zero(sw_table_number(frames, SW_RENDER_FRAME_WORK, row));
    int64_t allocated = sw_table_number(frames, SW_RENDER_FRAME_ALLOCATED, row);
    int64_t allocation_budget = sw_table_number(frames, SW_RENDER_FRAME_ALLOCATION_BUDGET, row);
    bool over = sw_frame_is_over_budget(frames, row);
    stats->count++;
    int64_t budget_ns = sw_table_number(frames, SW_RENDER_FRAME_BUDGET, row);
    add_budgets(stats, budget_ns != SW_ABSENT, budget_ns);
    stats->sampled_over_budget += over && source->is_sampled;
    stats->over_budget += over;
    if (allocated != SW_ABSENT && allocation_budget != SW_ABSENT) {
        stats->with_allocation_budget++;
        stats->over_allocation_budget += allocated > allocation_budget;
    }
    stats->unchanged += (sw_table_ref(frames, SW_RENDER_FRAME_FLAGS, row) & SW_RENDER_FRAME_UNCHANGED) != 0;
    sw_measure_add(&stats->duration, sw_table_number(frames, SW_DURATION, row));
    sw_measure_add(&stats->render, sw_table_number(frames, SW_RENDER_FRAME_RENDER, row));
    sw_measure_add(&stats->vsync_wait, sw_table_number(frames, SW_RENDER_FRAME_VSYNC_WAIT, row));
    return sw_histogram_add(&stats->work, work_ns) && sw_histogram_add_measured(&stats->allocated, allocated) &&
           sw_histogram_add_measured(&stats->cpu, sw_table_number(frames, SW_RENDER_FRAME_CPU, row)) &&
           (source->totals_only || add_details(stats, source, row, work_ns, over));
}

static bool add(void *context, sw_row_source *source, const uint32_t *rows, size_t count)
{
    sw_frame_stats *stats = context;
    const sw_table *frames = source->tables[SW_TABLE_RENDER_FRAMES];
    for (size_t i = 0; i < count; i++) {
        if (!sw_histogram_add_measured(&stats->gap, sw_table_number(frames, SW_RENDER_FRAME_GAP, rows[i])))
            return false;
        if (sw_table_number(frames, SW_DURATION, rows[i]) == SW_ABSENT)
            stats->unfinished++;
        else if (!add_finished(stats, source, rows[i]))
            return false;
    }
    return !source->failed;
}

static bool merge(void *target, const void *other)
{
    sw_frame_stats *into = target;
    const sw_frame_stats *from = other;
    into->count += from->count;
    into->unfinished += from->unfinished;
    add_budgets(into, from->with_budget, from->budget_ns);
    into->sampled_over_budget += from->sampled_over_budget;
    into->over_budget += from->over_budget;
    into->with_allocation_budget += from->with_allocation_budget;
    into->over_allocation_budget += from->over_allocation_budget;
    into->unchanged += from->unchanged;
    sw_measure_merge(&into->duration, &from->duration);
    sw_measure_merge(&into->render, &from->render);
    sw_measure_merge(&into->vsync_wait, &from->vsync_wait);
    for (size_t i = 0; i < from->slowest_count; i++)
        offer_slow_frame(into, &from->slowest[i]);
    return sw_histogram_merge(&into->work, &from->work) && sw_histogram_merge(&into->gap, &from->gap) &&
           sw_histogram_merge(&into->cpu, &from->cpu) && sw_histogram_merge(&into->allocated, &from->allocated) &&
           sw_shares_merge(&into->causes, &from->causes) && sw_shares_merge(&into->holders, &from->holders);
}

static bool finish(void *context)
{
    sw_frame_stats *stats = context;
    if (stats->with_budget == 0)
        stats->budget_ns = SW_ABSENT;
    sw_shares_rank_by_count(&stats->causes);
    sw_shares_rank_by_count(&stats->holders);
    return true;
}

static void release(void *context)
{
    sw_frame_stats *stats = context;
    sw_histogram_free(&stats->work);
    sw_histogram_free(&stats->gap);
    sw_histogram_free(&stats->cpu);
    sw_histogram_free(&stats->allocated);
    SW_KEYED_TABLE_FREE(&stats->causes);
    SW_KEYED_TABLE_FREE(&stats->holders);
}

static sw_sum weight(const void *stats)
{
    return ((const sw_frame_stats *)stats)->over_budget;
}

const sw_aggregator sw_frame_aggregator = {
    .table = SW_TABLE_RENDER_FRAMES,
    .columns = SW_ALL_BITS & ~(SW_BIT(SW_TRACK) | SW_BIT(SW_ATTRIBUTES) | SW_BIT(SW_RENDER_FRAME_LANE)),
    .stats_size = sizeof(sw_frame_stats),
    .add = add,
    .merge = merge,
    .finish = finish,
    .release = release,
    .weight = weight,
};
