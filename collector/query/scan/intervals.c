#include "query/scan/intervals.h"

#include "base/clock.h"
#include "base/search.h"

#define FEW_INTERVALS 16

static int by_owner_and_time(const void *a, const void *b)
{
    const sw_interval *left = a;
    const sw_interval *right = b;
    int order = SW_ORDER(left->owner, right->owner);
    return order ? order : SW_ORDER(left->range.from_ns, right->range.from_ns);
}

static bool is_sorted(const sw_interval *items, size_t count)
{
    size_t at = 1;
    while (at < count && by_owner_and_time(&items[at - 1], &items[at]) <= 0)
        at++;
    return at >= count;
}

/* A counting sort, which keeps each owner's order. False, with nothing moved, if it does not pay or has no memory. */
static bool group_by_owner(sw_interval *items, size_t count)
{
    size_t last_owner = 0;
    for (size_t i = 0; i < count; i++)
        last_owner = SW_MAX(last_owner, items[i].owner);
    size_t *places = last_owner / 4 < count ? sw_alloc(last_owner + 2, sizeof *places) : NULL;
    sw_interval *copy = places ? sw_resize(NULL, count, sizeof *copy) : NULL;
    bool is_done = copy != NULL;
    if (copy) {
        memcpy(copy, items, count * sizeof *copy);
        for (size_t i = 0; i < count; i++)
            places[copy[i].owner + 1]++;
        for (size_t owner = 0; owner < last_owner; owner++)
            places[owner + 1] += places[owner];
        for (size_t i = 0; i < count; i++)
            items[places[copy[i].owner]++] = copy[i];
    }
    sw_free(copy);
    sw_free(places);
    return is_done;
}

static void insertion_sort(sw_interval *items, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        sw_interval next = items[i];
        size_t at = i;
        for (; at > 0 && by_owner_and_time(&next, &items[at - 1]) < 0; at--)
            items[at] = items[at - 1];
        items[at] = next;
    }
}

static void sort_items(sw_interval *items, size_t count)
{
    if (count <= FEW_INTERVALS)
        insertion_sort(items, count);
    else if (!is_sorted(items, count))
        sw_sort(items, count, sizeof *items, by_owner_and_time);
}

/* Each owner's intervals mostly come in order of time, among those of the others. */
void sw_intervals_sort(sw_intervals *intervals)
{
    sw_interval *items = intervals->items;
    size_t count = intervals->count;
    if (is_sorted(items, count))
        return;
    if (count <= FEW_INTERVALS || !group_by_owner(items, count)) {
        sort_items(items, count);
        return;
    }
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && items[end].owner == items[first].owner)
            end++;
        sort_items(items + first, end - first);
    }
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

const sw_interval *sw_intervals_holding(const sw_intervals *intervals, size_t owner, int64_t time_ns,
                                        sw_interval_hints *hints)
{
    const sw_interval *items = intervals->items;
    size_t count = intervals->count;
    size_t *hint = &hints->positions[owner % SW_COUNT(hints->positions)];
    *hint += *hint < count && sw_interval_lies_before(&items[*hint], owner, time_ns);
    if (*hint > count || (*hint > 0 && !sw_interval_lies_before(&items[*hint - 1], owner, time_ns)) ||
        (*hint < count && sw_interval_lies_before(&items[*hint], owner, time_ns))) {
        SW_SEARCH(at, 0, count, sw_interval_lies_before(&items[at], owner, time_ns));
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
