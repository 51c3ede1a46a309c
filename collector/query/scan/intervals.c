#include "query/scan/intervals.h"

#include "base/search.h"

static int by_owner_and_time(const void *a, const void *b)
{
    const sw_interval *left = a;
    const sw_interval *right = b;
    int order = SW_ORDER(left->owner, right->owner);
    return order ? order : SW_ORDER(left->range.from_ns, right->range.from_ns);
}

void sw_intervals_merge(sw_intervals *intervals)
{
    SW_VEC_SORT(intervals, by_owner_and_time);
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
