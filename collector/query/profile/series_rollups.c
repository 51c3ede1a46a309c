/* A rollup that lies mostly in one step, its "home", is placed there whole, and what belongs in other steps is then
 * moved. If the step ends where the rollup's interval does, the rollup tells how much that is. Otherwise the uploads at
 * its edges are visited again, taken out of the home, and placed as any other.
 *
 * Stacks take about as long to read for a rollup as for one of its children. So where a step ends inside one, and most
 * children lie in its home, only the others are read, and subtracted from it. */
#include "query/profile/series_job.h"

/* Reading a rollup in place of fewer children than this saves too little. */
#define CHILDREN_AT_HOME_MIN 3

static int64_t middle_of(sw_range starts)
{
    return starts.from_ns + sw_range_length(starts) / 2;
}

static size_t owner_of(const sw_visit *visit, size_t group)
{
    return group * visit->directory->layout_count + (size_t)(visit->layout - visit->directory->layouts);
}

sw_status sw_series_take_out(sw_series_job *job, const sw_visit *visit, size_t group, sw_error *error)
{
    if (!job->is_homed_sorted)
        sw_intervals_sort(&job->homed);
    job->is_homed_sorted = true;
    int64_t start_ns = visit->upload->start_ns;
    sw_sum sum = group < job->sums.count ? job->sums.items[group] : 0;
    const sw_interval *homed = sw_intervals_holding(&job->homed, owner_of(visit, visit->group), start_ns, &job->hints);
    if (!homed)
        return sw_series_add_hold(job, group, (sw_range){start_ns, start_ns + job->reader->own_hold_ns}, -sum, error);

    sw_series_point *point = NULL;
    SW_TRY(sw_series_points_at(job->points, group, middle_of(homed->range), &point, error));
    if (job->reader->kind == SW_KIND_LEVEL) {
        point->value -= sum * job->reader->own_hold_ns;
    } else {
        point->value -= sum;
        point->spread -= sum;
        point->uploads--;
    }
    return SW_OK;
}

static sw_range starts_of(const sw_rollup *rollup)
{
    return (sw_range){rollup->summary.first_start_ns, rollup->summary.last_start_ns + 1};
}

/* Within the range. */
static sw_range home_of(const sw_series_job *job, const sw_rollup *rollup)
{
    return sw_range_clip(sw_series_points_step(job->points, middle_of(starts_of(rollup))), job->points->range);
}

static bool is_cut(const sw_rollup *rollup, sw_range home)
{
    return rollup->first_sample_ns < home.from_ns || rollup->last_sample_ns >= home.until_ns;
}

/* Where the uploads of a rollup's part reach, beside its home. */
typedef struct {
    bool is_early; /* some reach before it */
    bool is_late;
    bool is_told; /* all of that lies in the steps next to it, and is in the part's `early` and `late` */
} overhang;

static overhang overhang_of(const sw_series_job *job, const sw_rollup *rollup, const sw_rollup_part *part,
                            sw_range home)
{
    const sw_series_points *points = job->points;
    sw_range reach = {part->first_ns, part->last_ns};
    if (job->reader->kind == SW_KIND_LEVEL)
        reach = (sw_range){home.from_ns, part->held_until_ns};
    else if (job->spec->without_rates)
        reach = home;
    overhang found = {.is_early = reach.from_ns<home.from_ns, .is_late = reach.until_ns> home.until_ns};
    int64_t from_ns = sw_time_floor(rollup->summary.first_start_ns, rollup->width_ns);
    bool tells_early =
        from_ns == home.from_ns && reach.from_ns >= points->range.from_ns && from_ns - reach.from_ns <= points->step_ns;
    bool tells_late = from_ns + rollup->width_ns == home.until_ns && reach.until_ns <= points->range.until_ns &&
                      reach.until_ns - home.until_ns <= points->step_ns;
    bool is_whole = sw_series_takes_every_stack(job->spec);
    found.is_told = !is_cut(rollup, home) && (!found.is_early || (is_whole && tells_early)) &&
                    (!found.is_late || (is_whole && tells_late));
    return found;
}

bool sw_series_same_group(void *context, sw_slice labels, sw_slice other_labels)
{
    return sw_group_by_joins(&((sw_series_job *)context)->spec->group_by, labels, other_labels);
}

static bool can_place(const sw_series_job *job, const sw_rollup *rollup)
{
    sw_range home = home_of(job, rollup);
    sw_range starts = starts_of(rollup);
    if (is_cut(rollup, home) &&
        (rollup->descendants || 2 * sw_range_length(sw_range_clip(starts, home)) < sw_range_length(starts)))
        return false;
    for (const sw_rollup_part *part = rollup->parts; part < rollup->parts + rollup->part_count; part++) {
        if (part->timed_count && !overhang_of(job, rollup, part, home).is_told)
            return false;
    }
    return true;
}

static const sw_rollup *next_child(const sw_rollup *parent, const sw_rollup *child)
{
    child += child == parent ? 1 : child->descendants + 1;
    return child <= parent + parent->descendants ? child : NULL;
}

static bool shares_home(const sw_series_job *job, const sw_rollup *parent, const sw_rollup *child)
{
    return home_of(job, child).from_ns == home_of(job, parent).from_ns;
}

static bool can_divide(const sw_series_job *job, const sw_visit *visit, const sw_rollup *rollup)
{
    size_t at_home = 0;
    for (const sw_rollup *child = next_child(rollup, rollup); child; child = next_child(rollup, child)) {
        bool is_at_home = shares_home(job, rollup, child);
        if (!can_place(job, child) || !(is_at_home ? child->has_sums : sw_visit_can_use(visit, child)))
            return false;
        at_home += is_at_home;
    }
    return at_home >= CHILDREN_AT_HOME_MIN;
}

bool sw_series_wants_rollup(void *context, const sw_visit *visit, const sw_rollup *rollup)
{
    const sw_series_job *job = context;
    return (can_place(job, rollup) || (!sw_series_takes_every_stack(job->spec) && can_divide(job, visit, rollup))) &&
           sw_group_by_is_labelled(&job->spec->group_by, visit->labels);
}

static sw_status sum_stacks(sw_series_job *job, sw_visit *visit, size_t rollup, size_t part, sw_rollup_half half,
                            sw_sum *sum, sw_error *error)
{
    sw_rows rows;
    SW_TRY(sw_sample_reader_select_rollup(job->reader, visit, rollup, part, half, &rows, error));
    if (job->spec->function.size)
        SW_TRY(sw_function_match_prepare(&job->function, visit, error));
    *sum = sw_series_sum_rows(job, &rows, sw_sample_reader_values(job->reader, rows.table));
    return SW_OK;
}

static sw_status sum_part(sw_series_job *job, sw_visit *visit, size_t rollup, size_t part, sw_sum *sum, sw_error *error)
{
    if (sw_series_takes_every_stack(job->spec)) {
        *sum = visit->directory->rollups[rollup].parts[part].totals[job->reader->type];
        return SW_OK;
    }
    SW_TRY(sum_stacks(job, visit, rollup, part, SW_ROLLUP_LOW, sum, error));
    if (job->reader->kind == SW_KIND_AMOUNT)
        return SW_OK;
    sw_sum high = 0;
    SW_TRY(sum_stacks(job, visit, rollup, part, SW_ROLLUP_HIGH, &high, error));
    *sum = (*sum + high * ((sw_sum)1 << SW_ROLLUP_LOW_BITS)) * visit->directory->hold_unit_ns;
    return SW_OK;
}

/* Moves a part's `early` or `late` from the step of one time to that of another. */
static sw_status move_share(sw_series_job *job, size_t group, int64_t from_ns, int64_t to_ns, sw_sum share,
                            sw_error *error)
{
    const int64_t times_ns[] = {from_ns, to_ns};
    for (size_t i = 0; share && i < SW_COUNT(times_ns); i++) {
        sw_series_point *point = NULL;
        SW_TRY(sw_series_points_at(job->points, group, times_ns[i], &point, error));
        if (job->reader->kind == SW_KIND_LEVEL)
            point->value += i ? share : -share;
        else
            sw_series_point_add_share(point, i ? share : -share);
    }
    return SW_OK;
}

static sw_status visit_edges(sw_series_job *job, sw_visit *visit, size_t index, size_t part, overhang over,
                             sw_error *error)
{
    const sw_rollup *rollup = &visit->directory->rollups[index];
    if (!SW_VEC_PUSH(&job->homed, (sw_interval){owner_of(visit, rollup->group), starts_of(rollup)}))
        return SW_FAIL_MEMORY(error);
    sw_range home = home_of(job, rollup);
    int64_t longest_ns =
        job->reader->kind == SW_KIND_LEVEL ? job->reader->levels->longest_ns : rollup->parts[part].longest_ns;
    SW_TRY(sw_visit_again(visit, index, part, (sw_range){INT64_MIN, home.from_ns + (over.is_early ? longest_ns : 0)},
                          error));
    return sw_visit_again(visit, index, part, (sw_range){home.until_ns - (over.is_late ? longest_ns : 0), INT64_MAX},
                          error);
}

static sw_status place_part(sw_series_job *job, sw_visit *visit, size_t rollup, size_t index, sw_sum sum,
                            sw_error *error)
{
    const sw_rollup_part *part = &visit->directory->rollups[rollup].parts[index];
    sw_range home = home_of(job, &visit->directory->rollups[rollup]);
    overhang over = overhang_of(job, &visit->directory->rollups[rollup], part, home);
    size_t group = 0;
    sw_series_point *point = NULL;
    SW_TRY(sw_grouping_find_labels(job->grouping, visit->labels, &group, error));
    SW_TRY(sw_series_points_at(job->points, group, home.from_ns, &point, error));
    point->value += sum;
    if (job->reader->kind == SW_KIND_LEVEL) {
        SW_TRY(sw_series_add_pair(job, group, visit->labels, error));
    } else {
        point->spread += sum;
        point->uploads += part->upload_count;
        job->points->has_times |= part->timed_count > 0;
    }

    if (!over.is_told)
        return visit_edges(job, visit, rollup, index, over, error);
    if (over.is_early)
        SW_TRY(move_share(job, group, home.from_ns, home.from_ns - 1, part->early[job->reader->type], error));
    if (over.is_late)
        SW_TRY(move_share(job, group, home.from_ns, home.until_ns, part->late[job->reader->type], error));
    return SW_OK;
}

/* Places the parts with this layout of the children at home, or else of the others. `*rest` is what is left of the
 * parent's sum. All of it goes with the first child at home, since only their total matters there. */
static sw_status place_children(sw_series_job *job, sw_visit *visit, const sw_rollup *parent, size_t layout,
                                bool at_home, sw_sum *rest, sw_error *error)
{
    for (const sw_rollup *child = next_child(parent, parent); child; child = next_child(parent, child)) {
        size_t rollup = (size_t)(child - visit->directory->rollups);
        for (size_t part = 0; part < child->part_count; part++) {
            if (child->parts[part].layout != layout || shares_home(job, parent, child) != at_home)
                continue;
            sw_sum sum = *rest;
            if (!at_home)
                SW_TRY(sum_part(job, visit, rollup, part, &sum, error));
            SW_TRY(place_part(job, visit, rollup, part, sum, error));
            *rest -= sum;
        }
    }
    return SW_OK;
}

sw_status sw_series_add_rollup(void *context, sw_visit *visit, size_t rollup, size_t index, sw_error *error)
{
    sw_series_job *job = context;
    const sw_rollup *whole = &visit->directory->rollups[rollup];
    sw_sum sum = 0;
    SW_TRY(sum_part(job, visit, rollup, index, &sum, error));
    if (can_place(job, whole))
        return place_part(job, visit, rollup, index, sum, error);
    SW_TRY(place_children(job, visit, whole, whole->parts[index].layout, false, &sum, error));
    return place_children(job, visit, whole, whole->parts[index].layout, true, &sum, error);
}
