#include "query/profile/series_points.h"

#include "base/clock.h"

sw_range sw_series_points_step(const sw_series_points *points, int64_t time_ns)
{
    int64_t start_ns = sw_time_floor(time_ns - points->phase_ns, points->step_ns) + points->phase_ns;
    return (sw_range){start_ns, sw_sum_clamp((sw_sum)start_ns + points->step_ns)};
}

static bool is_at(const sw_series_points *points, size_t position, size_t group, int64_t time_ns)
{
    if (position >= points->points.count)
        return false;
    const sw_series_point *point = &points->points.items[position];
    return point->group == group && time_ns >= point->start_ns && (sw_sum)time_ns - point->start_ns < points->step_ns;
}

static sw_status find_point(sw_series_points *points, size_t group, int64_t time_ns, size_t *position, sw_error *error)
{
    int64_t start_ns = sw_series_points_step(points, time_ns).from_ns;
    if (!sw_hash_index_reserve(&points->index))
        return SW_FAIL_MEMORY(error);
    uint32_t hash = (uint32_t)sw_hash_pair(group, (uint64_t)start_ns);
    sw_slot *slot = sw_hash_index_first(&points->index, hash);
    while (slot->id && !(slot->hash == hash && is_at(points, slot->id - 1, group, time_ns)))
        slot = sw_hash_index_next(&points->index, slot);

    if (!slot->id) {
        points->is_full = points->points.count == points->count_max;
        if (points->is_full)
            return SW_FAIL(error, SW_ERR_LIMIT,
                           "the series have more than the limit of %d points: use a longer step, a shorter range or "
                           "fewer groups",
                           SW_SERIES_POINTS_MAX);
        if (!SW_VEC_PUSH(&points->points, (sw_series_point){.group = group, .start_ns = start_ns}))
            return SW_FAIL_MEMORY(error);
        sw_hash_index_fill(&points->index, slot, hash, (uint32_t)points->points.count);
    }
    *position = slot->id - 1;
    return SW_OK;
}

sw_status sw_series_points_at(sw_series_points *points, size_t group, int64_t time_ns, sw_series_point **point,
                              sw_error *error)
{
    if (group < points->dropped.count && points->dropped.items[group]) {
        points->discarded = (sw_series_point){.start_ns = sw_series_points_step(points, time_ns).from_ns};
        *point = &points->discarded;
        return SW_OK;
    }
    size_t *recent = points->recent[group % SW_COUNT(points->recent)];
    if (!is_at(points, recent[0], group, time_ns)) {
        size_t found = recent[1];
        if (!is_at(points, found, group, time_ns))
            SW_TRY(find_point(points, group, time_ns, &found, error));
        recent[1] = recent[0];
        recent[0] = found;
    }
    *point = &points->points.items[recent[0]];
    return SW_OK;
}

static sw_range step_of(const sw_series_points *points, const sw_series_point *point)
{
    return (sw_range){point->start_ns, sw_sum_clamp((sw_sum)point->start_ns + points->step_ns)};
}

sw_status sw_series_points_next(sw_series_points *points, size_t group, sw_range *rest, sw_series_point **point,
                                int64_t *overlap_ns, sw_error *error)
{
    SW_TRY(sw_series_points_at(points, group, rest->from_ns, point, error));
    *overlap_ns = sw_range_length(sw_range_clip(*rest, step_of(points, *point)));
    rest->from_ns += *overlap_ns;
    return SW_OK;
}

void sw_series_point_add_share(sw_series_point *point, sw_sum share)
{
    share += point->spread_fraction;
    point->spread += share >> SW_SHARE_BITS;
    point->spread_fraction = (int64_t)(share & (SW_SHARE_ONE - 1));
}

static int by_group_and_time(const void *a, const void *b)
{
    const sw_series_point *left = a;
    const sw_series_point *right = b;
    int order = SW_ORDER(left->group, right->group);
    return order ? order : SW_ORDER(left->start_ns, right->start_ns);
}

double sw_series_point_rate(const sw_series_points *points, const sw_series_point *point)
{
    int64_t length_ns = sw_range_length(sw_range_clip(step_of(points, point), points->range));
    long double amount = (long double)point->spread + (long double)point->spread_fraction / (long double)SW_SHARE_ONE;
    return (double)(amount * SW_SECOND / length_ns);
}

static int by_total(const void *a, const void *b)
{
    const sw_series_run *left = a;
    const sw_series_run *right = b;
    int order = SW_ORDER(right->total, left->total);
    return order ? order : sw_labels_compare(left->labels, right->labels);
}

bool sw_series_points_finish(sw_series_points *points, const sw_grouping *grouping, sw_type_kind kind,
                             sw_series_runs *runs)
{
    sw_series_point *items = points->points.items;
    size_t kept = 0;
    for (size_t i = 0; i < points->points.count; i++) {
        bool has_amount = items[i].uploads || items[i].spread || items[i].spread_fraction;
        if (kind == SW_KIND_LEVEL ? items[i].covered_ns > 0 : has_amount)
            items[kept++] = items[i];
    }
    points->points.count = kept;
    SW_VEC_SORT(&points->points, by_group_and_time);

    for (size_t at = 0; at < kept;) {
        sw_series_run run = {.labels = grouping->groups.keys.items[items[at].group], .first = at};
        sw_sum covered_ns = 0;
        for (; at < kept && items[at].group == items[run.first].group; at++) {
            run.total += items[at].value;
            covered_ns += items[at].covered_ns;
        }
        run.end = at;
        if (kind == SW_KIND_LEVEL)
            run.total = sw_sum_divide(run.total, covered_ns);
        if (!SW_VEC_PUSH(runs, run))
            return false;
    }
    SW_VEC_SORT(runs, by_total);
    return true;
}

void sw_series_points_clear(sw_series_points *points)
{
    SW_VEC_FREE(&points->points);
    sw_hash_index_free(&points->index);
    points->is_full = false;
}

void sw_series_points_free(sw_series_points *points)
{
    sw_series_points_clear(points);
    SW_VEC_FREE(&points->dropped);
}
