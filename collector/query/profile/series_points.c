#include "query/profile/series_points.h"

#include "base/clock.h"

static bool is_at(const sw_series_points *points, size_t position, size_t group, int64_t time_ns)
{
    const sw_series_point *point = &points->points.items[position];
    return point->group == group && time_ns >= point->start_ns && (sw_sum)time_ns - point->start_ns < points->step_ns;
}

static sw_status find_point(sw_series_points *points, size_t group, int64_t time_ns, sw_error *error)
{
    int64_t start_ns = sw_time_floor(time_ns - points->phase_ns, points->step_ns) + points->phase_ns;
    if (!sw_hash_index_reserve(&points->index))
        return SW_FAIL_MEMORY(error);
    uint32_t hash = (uint32_t)sw_hash_pair(group, (uint64_t)start_ns);
    sw_slot *slot = sw_hash_index_first(&points->index, hash);
    while (slot->id && !(slot->hash == hash && is_at(points, slot->id - 1, group, time_ns)))
        slot = sw_hash_index_next(&points->index, slot);

    if (!slot->id) {
        if (points->points.count == SW_SERIES_POINTS_MAX)
            return SW_FAIL(error, SW_ERR_LIMIT,
                           "the series have more than the limit of %d points: use a longer step, a shorter range or "
                           "fewer groups",
                           SW_SERIES_POINTS_MAX);
        if (!SW_VEC_PUSH(&points->points, (sw_series_point){.group = group, .start_ns = start_ns}))
            return SW_FAIL_MEMORY(error);
        sw_hash_index_fill(&points->index, slot, hash, (uint32_t)points->points.count);
    }
    points->last = slot->id - 1;
    return SW_OK;
}

sw_status sw_series_points_at(sw_series_points *points, size_t group, int64_t time_ns, sw_series_point **point,
                              sw_error *error)
{
    if (points->points.count == 0 || !is_at(points, points->last, group, time_ns))
        SW_TRY(find_point(points, group, time_ns, error));
    *point = &points->points.items[points->last];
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
    return (double)((point->spread + (long double)point->instant) * SW_SECOND / length_ns);
}

/* Keeps the points that are shown, and numbers their groups by their place in `order`. */
static bool rank_points(sw_series_points *points, const size_t *order, size_t group_count, sw_type_kind kind)
{
    size_t *ranks = sw_alloc(group_count, sizeof *ranks);
    if (!ranks)
        return false;
    for (size_t i = 0; i < group_count; i++)
        ranks[order[i]] = i;
    size_t kept = 0;
    for (size_t i = 0; i < points->points.count; i++) {
        sw_series_point point = points->points.items[i];
        bool has_amount = point.uploads || point.spread != 0;
        point.group = ranks[point.group];
        if (kind == SW_KIND_LEVEL ? point.covered_ns > 0 : has_amount)
            points->points.items[kept++] = point;
    }
    points->points.count = kept;
    sw_free(ranks);
    SW_VEC_SORT(&points->points, by_group_and_time);
    return true;
}

static int by_total(const void *a, const void *b)
{
    const sw_series_run *left = a;
    const sw_series_run *right = b;
    return left->total != right->total ? SW_ORDER(right->total, left->total) : SW_ORDER(left->first, right->first);
}

static size_t find_runs(const sw_series_points *points, sw_type_kind kind, sw_series_run *runs)
{
    const sw_series_point *items = points->points.items;
    size_t count = 0;
    for (size_t first = 0; first < points->points.count; first = runs[count++].end) {
        sw_series_run *run = &runs[count];
        sw_sum covered_ns = 0;
        *run = (sw_series_run){.first = first, .end = first};
        for (; run->end < points->points.count && items[run->end].group == items[first].group; run->end++) {
            run->total += items[run->end].value;
            covered_ns += items[run->end].covered_ns;
        }
        if (kind == SW_KIND_LEVEL)
            run->total = sw_sum_divide(run->total, covered_ns);
    }
    sw_sort(runs, count, sizeof *runs, by_total);
    return count;
}

bool sw_series_points_finish(sw_series_points *points, const sw_grouping *grouping, sw_type_kind kind,
                             sw_series_runs *runs)
{
    size_t group_count = grouping->groups.keys.count;
    size_t *order = sw_grouping_order(grouping);
    bool good = order && SW_VEC_RESERVE(runs, group_count) && rank_points(points, order, group_count, kind);
    runs->count = good ? find_runs(points, kind, runs->items) : 0;
    for (size_t i = 0; i < runs->count; i++)
        runs->items[i].labels = grouping->groups.keys.items[order[points->points.items[runs->items[i].first].group]];
    sw_free(order);
    return good;
}

void sw_series_points_free(sw_series_points *points)
{
    SW_VEC_FREE(&points->points);
    sw_hash_index_free(&points->index);
}
