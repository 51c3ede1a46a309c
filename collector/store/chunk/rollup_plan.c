#include "store/chunk/rollup_plan.h"

#include <math.h>

#include "base/clock.h"
#include "store/chunk/rollup_groups.h"

/* Each divides the one before it. The usual steps of a series are multiples of them. */
static const int64_t widths_ns[] = {8 * SW_DAY, SW_DAY, 3 * SW_HOUR, 30 * SW_MINUTE, 5 * SW_MINUTE, SW_MINUTE};
/* Rungs below this are made only for the sake of stacks. */
#define TOTALS_WIDTH_MIN_NS (30 * SW_MINUTE)

/* The least number of uploads in the average rollup: of a ladder's widest, and of those that one is divided into. */
#define ROOT_UPLOADS_MIN 4
#define CHILD_UPLOADS_MIN 16
/* Those rise in a chunk that would have more than this many on one rung, since its directory is read whole. */
#define RUNG_ROLLUPS_MAX 4096

/* Stacks must have this many times fewer rows than reading its children takes. */
#define PARENT_GAIN_MIN 1.5

/* Of the chunk's sample rows, for the stacks of each ladder. */
#define WHOLE_SHARE (1.0 / 4)
#define GROUP_SHARE (1.0 / 12)
#define SERIES_SHARE (1.0 / 5)

typedef struct {
    uint64_t owner;
    int64_t start_ns;
    size_t upload;
} entry;

typedef struct {
    const sw_chunk_plan *chunk;
    sw_rollup_plan *plan;
    entry *entries;
    size_t uploads_min; /* for an average rollup, whatever its rung */
} planner;

static int by_owner_and_start(const void *a, const void *b)
{
    const entry *left = a;
    const entry *right = b;
    return left->owner != right->owner ? SW_ORDER(left->owner, right->owner)
                                       : SW_ORDER(left->start_ns, right->start_ns);
}

/* How many distinct stacks there are in so many of the chunk's sample rows, if each use of a stack is as likely to be
 * among them as any other. Where stacks keep to a series or a time there are fewer. */
static double expected_stacks(const sw_chunk_plan *chunk, double rows)
{
    double absent = 1 - rows / (double)SW_MAX(chunk->sample_rows, 1);
    double count = 0;
    for (size_t i = 0; i < SW_COUNT(chunk->stacks_by_popularity); i++) {
        const sw_stack_class *alike = &chunk->stacks_by_popularity[i];
        if (alike->count)
            count += (double)alike->count * (1 - pow(absent, (double)alike->uses / (double)alike->count));
    }
    return SW_MAX(count, 1);
}

/* Where the entries end that share an owner and an interval with the one at `first`. */
static size_t interval_end(const entry *entries, size_t first, size_t end, size_t rung)
{
    int64_t until_ns = (entries[first].start_ns / widths_ns[rung] + 1) * widths_ns[rung];
    size_t at = first;
    while (at < end && entries[at].owner == entries[first].owner && entries[at].start_ns < until_ns)
        at++;
    return at;
}

static size_t count_intervals(const entry *entries, size_t first, size_t end, size_t rung)
{
    size_t count = 0;
    for (; first < end; count++)
        first = interval_end(entries, first, end, rung);
    return count;
}

static bool is_worth_dividing(const planner *state, size_t first, size_t end, size_t rung, uint64_t sample_rows)
{
    size_t count = count_intervals(state->entries, first, end, rung);
    double rows = (double)sample_rows / (double)count;
    return (end - first) / count >= SW_MAX(state->uploads_min, CHILD_UPLOADS_MIN) &&
           (widths_ns[rung] >= TOTALS_WIDTH_MIN_NS ||
            2 * SW_ROLLUP_CUT_MIN * expected_stacks(state->chunk, rows) <= rows);
}

/* Adds a tree of rollups for each interval of the rung that the entries reach. */
/* NOLINTNEXTLINE(misc-no-recursion): no deeper than the ladder. */
static bool add_trees(planner *state, size_t first, size_t end, size_t rung, uint32_t parent)
{
    sw_rollup_plan *plan = state->plan;
    const entry *entries = state->entries;
    for (size_t next = 0; first < end; first = next) {
        next = interval_end(entries, first, end, rung);
        size_t own = rung;
        while (own + 1 < SW_COUNT(widths_ns) && interval_end(entries, first, next, own + 1) == next)
            own++;
        uint32_t index = (uint32_t)plan->rollups.count;
        sw_planned_rollup planned = {.parent = parent, .upload_count = (uint32_t)(next - first)};
        for (size_t i = first; i < next; i++) {
            planned.sample_rows += state->chunk->uploads.items[entries[i].upload].sample_rows;
            plan->leaves[plan->ladder_count][entries[i].upload] = index;
        }
        if (!SW_VEC_PUSH(&plan->rollups, (sw_rollup){.width_ns = widths_ns[own], .group = entries[first].owner}) ||
            !SW_VEC_PUSH(&plan->planned, planned))
            return false;
        if (own + 1 < SW_COUNT(widths_ns) && is_worth_dividing(state, first, next, own + 1, planned.sample_rows) &&
            !add_trees(state, first, next, own + 1, index))
            return false;
        plan->rollups.items[index].descendants = plan->rollups.count - index - 1;
    }
    return true;
}

typedef struct {
    double stacks;
    double children_rows; /* what reading its children takes */
} estimate;

/* Gives stacks to the rollups that cut enough, children first, and returns the rows that they are expected to have. */
static double assign_stacks(sw_rollup_plan *plan, const sw_ladder *ladder, estimate *estimates, double cut)
{
    double total = 0;
    for (size_t i = ladder->end_rollup; i-- > ladder->first_rollup;) {
        sw_rollup *rollup = &plan->rollups.items[i];
        const sw_planned_rollup *planned = &plan->planned.items[i];
        estimate *own = &estimates[i - ladder->first_rollup];
        double rows = rollup->descendants ? own->children_rows : (double)planned->sample_rows;
        own->children_rows = 0;
        rollup->has_stacks = own->stacks * cut <= (double)planned->sample_rows && own->stacks * PARENT_GAIN_MIN <= rows;
        total += rollup->has_stacks ? own->stacks : 0;
        if (planned->parent != SW_NO_ROLLUP)
            estimates[planned->parent - ladder->first_rollup].children_rows += rollup->has_stacks ? own->stacks : rows;
    }
    return total;
}

static bool choose_stacks(const planner *state, const sw_ladder *ladder, double share)
{
    sw_rollup_plan *plan = state->plan;
    estimate *estimates = sw_alloc(ladder->end_rollup - ladder->first_rollup, sizeof *estimates);
    if (!estimates)
        return false;
    for (size_t i = ladder->first_rollup; i < ladder->end_rollup; i++)
        estimates[i - ladder->first_rollup].stacks =
            expected_stacks(state->chunk, (double)plan->planned.items[i].sample_rows);
    double cut = SW_ROLLUP_CUT_MIN;
    while (assign_stacks(plan, ladder, estimates, cut) > share * (double)state->chunk->sample_rows)
        cut *= 1.1;
    sw_free(estimates);
    return true;
}

static bool add_ladder(planner *state, const uint32_t *groups, size_t group_count, double share)
{
    sw_rollup_plan *plan = state->plan;
    size_t count = state->chunk->uploads.count;
    for (size_t i = 0; i < count; i++) {
        const sw_planned_upload *upload = &state->chunk->uploads.items[i];
        state->entries[i] = (entry){.owner = groups[upload->series], .start_ns = upload->start_ns, .upload = i};
    }
    sw_sort(state->entries, count, sizeof *state->entries, by_owner_and_start);
    if (plan->ladder_count > 0 &&
        count / count_intervals(state->entries, 0, count, 0) < SW_MAX(state->uploads_min, ROOT_UPLOADS_MIN))
        return true;

    sw_ladder *ladder = &plan->ladders[plan->ladder_count];
    *ladder = (sw_ladder){.group_count = group_count, .groups = groups, .first_rollup = plan->rollups.count};
    plan->leaves[plan->ladder_count] = sw_arena_alloc(&plan->arena, count, sizeof(uint32_t));
    if (!plan->leaves[plan->ladder_count] || !add_trees(state, 0, count, 0, SW_NO_ROLLUP))
        return false;
    ladder->end_rollup = plan->rollups.count;
    plan->ladder_count++;
    return choose_stacks(state, ladder, share);
}

static bool add_ladders(planner *state)
{
    const sw_key_set *series = &state->chunk->series;
    size_t count = series->keys.count;
    uint32_t *together = sw_arena_alloc(&state->plan->arena, SW_LADDERS_MAX * count, sizeof *together);
    if (!together || !add_ladder(state, together, 1, WHOLE_SHARE))
        return false;
    if (count == 1)
        return true;
    uint32_t *by_labels = together + count;
    size_t group_count = sw_rollup_groups_choose(series->keys.items, count, by_labels);
    if (group_count == 0 || (group_count > 1 && !add_ladder(state, by_labels, group_count, GROUP_SHARE)))
        return false;
    uint32_t *apart = by_labels + count;
    for (uint32_t i = 0; i < count; i++)
        apart[i] = i;
    return add_ladder(state, apart, count, SERIES_SHARE);
}

static int64_t common_divisor(int64_t a, int64_t b)
{
    while (b != 0) {
        int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

static bool add_level_runs(planner *state)
{
    sw_rollup_plan *plan = state->plan;
    entry *entries = state->entries;
    size_t count = 0;
    for (size_t i = 0; i < state->chunk->uploads.count; i++) {
        const sw_planned_upload *upload = &state->chunk->uploads.items[i];
        if (sw_layout_level_count(&state->chunk->layouts.items[upload->layout]))
            entries[count++] = (entry){(uint64_t)upload->series << 32 | upload->layout, upload->start_ns, i};
    }
    sw_sort(entries, count, sizeof *entries, by_owner_and_start);
    int64_t *starts_ns = sw_arena_alloc(&plan->arena, count, sizeof *starts_ns);
    if (!starts_ns)
        return false;
    int64_t unit_ns = 0;
    for (size_t at = 0; at < count;) {
        uint64_t owner = entries[at].owner;
        sw_level_run run = {.series = owner >> 32, .layout = (uint32_t)owner, .starts_ns = starts_ns};
        for (; at < count && entries[at].owner == owner; at++) {
            if (run.count == 0 || starts_ns[run.count - 1] != entries[at].start_ns)
                starts_ns[run.count++] = entries[at].start_ns;
        }
        for (size_t i = 0; i < run.count; i++)
            unit_ns = common_divisor(sw_level_run_hold(&run, i), unit_ns);
        starts_ns += run.count;
        if (!SW_VEC_PUSH(&plan->level_runs, run))
            return false;
    }
    plan->hold_unit_ns = SW_MAX(unit_ns, 1);
    return true;
}

bool sw_rollup_plan_make(const sw_chunk_plan *chunk, sw_rollup_plan *plan)
{
    size_t count = chunk->uploads.count;
    if (count == 0)
        return true;
    planner state = {.chunk = chunk,
                     .plan = plan,
                     .entries = sw_resize(NULL, count, sizeof(entry)),
                     .uploads_min = SW_MAX(count / RUNG_ROLLUPS_MAX, 2 * chunk->layouts.count)};
    bool fits = state.entries && add_ladders(&state) && add_level_runs(&state);
    sw_free(state.entries);
    return fits;
}

void sw_rollup_plan_free(sw_rollup_plan *plan)
{
    SW_VEC_FREE(&plan->rollups);
    SW_VEC_FREE(&plan->planned);
    SW_VEC_FREE(&plan->level_runs);
    sw_arena_free(&plan->arena);
}
