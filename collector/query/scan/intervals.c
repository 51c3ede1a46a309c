#include "query/scan/intervals.h"

#include "base/clock.h"
#include "base/search.h"

static int by_owner_and_time(const void *a, const void *b)
{
    const sw_interval *left = a;
    const sw_interval *right = b;
    int order = SW_ORDER(left->owner, right->owner);
    return order ? order : SW_ORDER(left->range.from_ns, right->range.from_ns);
}

void sw_intervals_sort(sw_intervals *intervals)
{
    SW_VEC_SORT(intervals, by_owner_and_time);
}

void sw_intervals_merge(sw_intervals *intervals)
{
    sw_intervals_sort(intervals);
    size_t kept = 0;
    for (size_t i = 0; i < intervals->count; i++) {
        sw_interval next = intervals->items[i];
        sw_interval *last = &intervals->items[kept ? kept - 1 : 0];
        if (kept && last->owner == next.owner && next.range.from_ns <= last->range.until_ns)
            last->range.until_ns = SW_MAX(last->range.until_ns, next.range.until_ns);
        else
            intervals->items[kept++] = next;
    }
    intervals->count = kept;
}

size_t sw_intervals_find(const sw_intervals *intervals, size_t owner)
{
    SW_SEARCH(at, 0, intervals->count, intervals->items[at].owner < owner);
    return at;
}

static bool lies_before(const sw_interval *interval, size_t owner, int64_t time_ns)
{
    return interval->owner != owner ? interval->owner < owner : interval->range.until_ns <= time_ns;
}

const sw_interval *sw_intervals_holding(const sw_intervals *intervals, size_t owner, int64_t time_ns,
                                        sw_interval_hints *hints)
{
    const sw_interval *items = intervals->items;
    size_t count = intervals->count;
    size_t *hint = &hints->positions[owner % SW_COUNT(hints->positions)];
    *hint += *hint < count && lies_before(&items[*hint], owner, time_ns);
    if (*hint > count || (*hint > 0 && !lies_before(&items[*hint - 1], owner, time_ns)) ||
        (*hint < count && lies_before(&items[*hint], owner, time_ns))) {
        SW_SEARCH(at, 0, count, lies_before(&items[at], owner, time_ns));
        *hint = at;
    }
    return *hint < count && items[*hint].owner == owner && items[*hint].range.from_ns <= time_ns ? &items[*hint] : NULL;
}

int64_t sw_intervals_length(const sw_intervals *intervals, size_t owner)
{
    int64_t length_ns = 0;
    for (size_t at = sw_intervals_find(intervals, owner); at < intervals->count && intervals->items[at].owner == owner;
         at++)
        length_ns += sw_range_length(intervals->items[at].range);
    return length_ns;
}

double sw_upload_recorded_seconds(const sw_upload *upload, sw_range bounds)
{
    if (upload->accrued_ns || upload->duration_ns == 0)
        return (double)upload->accrued_ns / SW_SECOND;
    sw_range range = {upload->start_ns, upload->start_ns + upload->duration_ns};
    if (upload->flags & SW_UPLOAD_TIMED_SAMPLES)
        range = sw_range_clip(range, bounds);
    double running = 1 - (double)upload->losses.paused_ns / (double)upload->duration_ns;
    return (double)sw_range_length(range) / SW_SECOND * SW_MAX(running, 0);
}
