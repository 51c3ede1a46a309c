/* Answers as much of a pass as it can from one segment's rollups, and finds which uploads are left to visit.
 *
 * It takes the ladder with the fewest groups in which the pass treats all the series of a group alike, and walks down
 * its trees. A rollup that cannot be used is replaced by its children, and one that has none by its uploads. Where the
 * range cuts through one whose children have no stacks, the smaller side is read: the uploads inside the range, or
 * those to subtract. */
#include "base/search.h"
#include "query/scan/state.h"

static sw_group_use use_of_series(const sw_visit *visit, size_t series)
{
    const sw_series_state *state = &visit->scan->series.items[series];
    if (!state->selected)
        return SW_GROUP_SKIPPED;
    return sw_visit_selects_series_whole(visit, state->labelled) ? SW_GROUP_WHOLE : SW_GROUP_BY_UPLOAD;
}

/* Returns whether the series of every group agree. Those that do not are visited by upload. */
static bool judge_groups(const sw_visit *visit, const sw_ladder *ladder, sw_group_state *groups)
{
    const sw_pass *pass = visit->scan->pass;
    const sw_slice *labels = visit->directory->series;
    bool all_agree = true;
    for (size_t i = 0; i < ladder->group_count; i++)
        groups[i] = (sw_group_state){.series = SW_NO_KEY, .use = SW_GROUP_SKIPPED};
    for (size_t series = 0; series < visit->directory->series_count; series++) {
        sw_group_state *group = &groups[ladder->groups[series]];
        sw_group_use use = use_of_series(visit, series);
        if (group->series == SW_NO_KEY) {
            *group = (sw_group_state){.series = series, .use = use};
        } else if (use != group->use || (use == SW_GROUP_WHOLE && pass->same_group &&
                                         !pass->same_group(pass->context, labels[group->series], labels[series]))) {
            group->use = SW_GROUP_BY_UPLOAD;
            all_agree = false;
        }
    }
    return all_agree;
}

static size_t owner_of(const sw_visit *visit, size_t group, size_t layout)
{
    return group * visit->directory->layout_count + layout;
}

/* Lists some of a part's uploads, and marks the blocks that may hold them. */
static sw_status want_uploads(const sw_visit *visit, const sw_rollup *rollup, const sw_rollup_part *part,
                              sw_range starts, sw_intervals *list, sw_error *error)
{
    starts = sw_range_clip(starts, (sw_range){part->first_start_ns, part->last_start_ns + 1});
    if (sw_range_length(starts) == 0)
        return SW_OK;
    const sw_summary *blocks = visit->directory->blocks;
    size_t count = visit->directory->block_count;
    SW_SEARCH(at, 0, count, blocks[at].last_number < rollup->summary.first_number);
    sw_rollup_state *state = &visit->scan->rollups;
    for (; at < count && blocks[at].first_number <= rollup->summary.last_number; at++) {
        sw_range *bounds = &state->wanted_blocks.items[at];
        sw_range held = sw_range_clip(starts, (sw_range){blocks[at].first_start_ns, blocks[at].last_start_ns + 1});
        if (sw_range_length(held) == 0 || (list != &state->again && !sw_visit_may_hold(visit, &blocks[at])))
            continue;
        bounds->from_ns = sw_range_length(*bounds) ? SW_MIN(bounds->from_ns, held.from_ns) : held.from_ns;
        bounds->until_ns = SW_MAX(bounds->until_ns, held.until_ns);
    }
    sw_interval wanted = {.owner = owner_of(visit, rollup->group, part->layout), .range = starts};
    return SW_VEC_PUSH(list, wanted) ? SW_OK : SW_FAIL_MEMORY(error);
}

sw_status sw_visit_again(sw_visit *visit, size_t rollup, size_t part, sw_range starts, sw_error *error)
{
    const sw_rollup *own = &visit->directory->rollups[rollup];
    return want_uploads(visit, own, &own->parts[part], starts, &visit->scan->rollups.again, error);
}

static sw_status visit_part(sw_visit *visit, size_t index, size_t position, sw_error *error)
{
    sw_scan *scan = visit->scan;
    const sw_rollup *rollup = &visit->directory->rollups[index];
    const sw_rollup_part *part = &rollup->parts[position];
    if (sw_visit_cover_if_missed(visit, part->layout, part->losses))
        return SW_OK;
    SW_TRY(sw_visit_enter(visit, scan->rollups.groups.items[rollup->group].series, part->layout, error));
    SW_TRY(scan->pass->rollup(scan->pass->context, visit, index, position, error));
    scan->rollups_used++;
    if (!scan->pass->uncounted)
        sw_coverage_add(scan->coverage, part->upload_count, part->losses);
    return SW_OK;
}

static bool is_wanted(const sw_visit *visit, const sw_rollup *rollup)
{
    const sw_scan *scan = visit->scan;
    if (scan->rollups.groups.items[rollup->group].use == SW_GROUP_SKIPPED ||
        !sw_visit_may_hold(visit, &rollup->summary))
        return false;
    for (size_t i = 0; i < rollup->part_count; i++) {
        if (scan->wanted_layouts.items[rollup->parts[i].layout])
            return true;
    }
    return false;
}

bool sw_visit_can_use(const sw_visit *visit, const sw_rollup *rollup)
{
    const sw_scan *scan = visit->scan;
    for (size_t i = 0; scan->pass->needs_stacks && i < rollup->part_count; i++) {
        if (scan->wanted_layouts.items[rollup->parts[i].layout] && !rollup->parts[i].has_stacks)
            return false;
    }
    return scan->rollups.groups.items[rollup->group].use == SW_GROUP_WHOLE && rollup->has_sums &&
           !sw_segment_has_deleted(visit->segment, rollup->summary.first_number, rollup->summary.last_number);
}

static bool is_worth_subtracting(const sw_visit *visit, const sw_rollup *rollup)
{
    for (size_t i = 1; i <= rollup->descendants; i++) {
        if (rollup[i].has_stacks)
            return false;
    }
    sw_range starts = {rollup->summary.first_start_ns, rollup->summary.last_start_ns + 1};
    return sw_range_length(sw_range_clip(starts, visit->range)) > sw_range_length(starts) / 2;
}

typedef enum {
    USE_NONE,
    USE_WHOLE,
    USE_SUBTRACTING,
} rollup_use;

static rollup_use choose_use(sw_visit *visit, const sw_rollup *rollup)
{
    const sw_pass *pass = visit->scan->pass;
    bool is_inside =
        sw_range_holds(visit->range, rollup->first_sample_ns) && sw_range_holds(visit->range, rollup->last_sample_ns);
    if (!(is_inside || pass->subtracts) || !sw_visit_can_use(visit, rollup) ||
        !(is_inside || is_worth_subtracting(visit, rollup)))
        return USE_NONE;
    visit->labels = visit->directory->series[visit->scan->rollups.groups.items[rollup->group].series];
    if (pass->wants_rollup && !pass->wants_rollup(pass->context, visit, rollup))
        return USE_NONE;
    return is_inside ? USE_WHOLE : USE_SUBTRACTING;
}

/* Each of its uploads must count wholly or not at all, and one at least must count. */
static bool can_subtract_from(const sw_visit *visit, const sw_rollup_part *part)
{
    return part->timed_count == 0 && !sw_layout_is_missed(&visit->directory->layouts[part->layout]) &&
           (sw_range_holds(visit->range, part->first_start_ns) || sw_range_holds(visit->range, part->last_start_ns));
}

static sw_status take_part(sw_visit *visit, size_t index, size_t position, rollup_use use, sw_error *error)
{
    const sw_rollup *rollup = &visit->directory->rollups[index];
    const sw_rollup_part *part = &rollup->parts[position];
    if (use == USE_NONE || (use == USE_SUBTRACTING && !can_subtract_from(visit, part)))
        return want_uploads(visit, rollup, part, SW_ALL_TIME, &visit->scan->rollups.left, error);
    SW_TRY(visit_part(visit, index, position, error));
    if (use == USE_WHOLE)
        return SW_OK;
    SW_TRY(sw_visit_again(visit, index, position, (sw_range){INT64_MIN, visit->range.from_ns}, error));
    return sw_visit_again(visit, index, position, (sw_range){visit->range.until_ns, INT64_MAX}, error);
}

static sw_status walk_ladder(sw_visit *visit, const sw_ladder *ladder, sw_error *error)
{
    sw_scan *scan = visit->scan;
    for (size_t index = ladder->first_rollup; index < ladder->end_rollup && !scan->stopped; index++) {
        const sw_rollup *rollup = &visit->directory->rollups[index];
        bool wanted = is_wanted(visit, rollup);
        rollup_use use = wanted ? choose_use(visit, rollup) : USE_NONE;
        if (wanted && use == USE_NONE && rollup->descendants)
            continue;
        for (size_t i = 0; wanted && i < rollup->part_count && !scan->stopped; i++) {
            if (scan->wanted_layouts.items[rollup->parts[i].layout])
                SW_TRY(sw_visit_tolerate(visit, take_part(visit, index, i, use, error), error));
        }
        index += rollup->descendants;
    }
    return SW_OK;
}

sw_status sw_visit_rollups(sw_visit *visit, sw_error *error)
{
    sw_scan *scan = visit->scan;
    sw_rollup_state *state = &scan->rollups;
    const sw_directory *directory = visit->directory;
    state->ladder = NULL;
    if (!scan->pass->rollup || scan->pass->tables || scan->plan->as_ingested || scan->plan->by_recording ||
        directory->ladder_count == 0)
        return SW_OK;
    state->left.count = state->again.count = state->wanted_blocks.count = 0;
    if (!SW_VEC_EXTEND(&state->groups, directory->series_count) ||
        !SW_VEC_EXTEND(&state->wanted_blocks, directory->block_count))
        return SW_FAIL_MEMORY(error);

    state->ladder = directory->ladders;
    while (!judge_groups(visit, state->ladder, state->groups.items) &&
           state->ladder + 1 < directory->ladders + directory->ladder_count)
        state->ladder++;
    SW_TRY(walk_ladder(visit, state->ladder, error));
    sw_intervals_merge(&state->left);
    sw_intervals_merge(&state->again);
    return SW_OK;
}

bool sw_visit_is_left(sw_visit *visit, const sw_upload *upload)
{
    const sw_rollup_state *state = &visit->scan->rollups;
    visit->rolled_up = false;
    if (!state->ladder)
        return true;
    visit->group = state->ladder->groups[upload->series];
    size_t owner = owner_of(visit, visit->group, (size_t)upload->layout);
    visit->rolled_up = sw_intervals_holding(&state->again, owner, upload->start_ns, &visit->scan->again_hints);
    return visit->rolled_up || sw_intervals_holding(&state->left, owner, upload->start_ns, &visit->scan->left_hints);
}

void sw_rollup_state_free(sw_rollup_state *state)
{
    SW_VEC_FREE(&state->groups);
    SW_VEC_FREE(&state->wanted_blocks);
    SW_VEC_FREE(&state->left);
    SW_VEC_FREE(&state->again);
}
