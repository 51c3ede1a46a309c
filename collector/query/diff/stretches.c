#include "query/diff/stretches.h"

#include "base/search.h"

static int compare_moments(sw_moment a, sw_moment b)
{
    return a.time_ns != b.time_ns ? SW_ORDER(a.time_ns, b.time_ns) : SW_ORDER(a.number, b.number);
}

static int by_moment(const void *a, const void *b)
{
    const sw_sided_moment *left = a;
    const sw_sided_moment *right = b;
    int order = compare_moments(left->moment, right->moment);
    return order ? order : SW_ORDER(left->side, right->side);
}

bool sw_stretches_add_aligned(sw_stretches *stretches, size_t side, int64_t start_ns, size_t uploads)
{
    sw_sided_moment added = {{sw_time_floor(start_ns, SW_ALIGNED_WIDTH_MIN_NS), INT64_MIN}, side, uploads};
    size_t count = stretches->moments.count;
    if (count == 0 || by_moment(&stretches->moments.items[count - 1], &added) != 0)
        return SW_VEC_PUSH(&stretches->moments, added);
    stretches->moments.items[count - 1].weight += uploads;
    return true;
}

/* Whether no interval of this width has more than twice the uploads that a stretch should have. */
static bool is_fine_enough(const sw_sided_moment *moments, size_t count, int64_t width_ns)
{
    size_t total = 0;
    size_t largest = 0;
    size_t held = 0;
    for (size_t i = 0; i < count; i++) {
        if (i > 0 && moments[i - 1].moment.time_ns < sw_time_floor(moments[i].moment.time_ns, width_ns))
            held = 0;
        held += moments[i].weight;
        total += moments[i].weight;
        largest = SW_MAX(largest, held);
    }
    return largest * (SW_DIFF_STRETCHES_MAX / 2) <= total;
}

bool sw_stretches_align(sw_stretches *stretches, size_t first)
{
    static const int64_t widths_ns[] = {SW_DAY, 12 * SW_HOUR, 3 * SW_HOUR, SW_ALIGNED_WIDTH_MIN_NS};
    size_t count = stretches->moments.count - first;
    if (count == 0)
        return false;
    sw_sided_moment *moments = stretches->moments.items + first;
    sw_sort(moments, count, sizeof *moments, by_moment);
    size_t choice = 0;
    while (choice < SW_COUNT(widths_ns) && !is_fine_enough(moments, count, widths_ns[choice]))
        choice++;

    size_t kept = 0;
    for (size_t i = 0; choice < SW_COUNT(widths_ns) && i < count; i++) {
        moments[i].moment.time_ns = sw_time_floor(moments[i].moment.time_ns, widths_ns[choice]);
        if (kept && moments[kept - 1].moment.time_ns == moments[i].moment.time_ns)
            moments[kept - 1].weight += moments[i].weight;
        else
            moments[kept++] = moments[i];
    }
    stretches->moments.count = first + kept;
    return kept > 0;
}

/* Where there are rounds enough, a stretch holds whole ones, so that stretches do not differ by whose uploads they
 * have. */
static size_t quota_of(size_t moments, size_t instances)
{
    size_t round = instances && moments / instances >= SW_DIFF_STRETCHES_MAX / 2 ? instances : 1;
    return (moments + round * SW_DIFF_STRETCHES_MAX - 1) / (round * SW_DIFF_STRETCHES_MAX) * round;
}

void sw_stretches_cut(sw_stretches *stretches)
{
    SW_VEC_SORT(&stretches->moments, by_moment);
    size_t counts[SW_SIDES] = {0};
    for (size_t i = 0; i < stretches->moments.count; i++)
        counts[stretches->moments.items[i].side] += stretches->moments.items[i].weight;

    /* A stretch ends only when a side has filled its quota and has more, so `starts` has room. */
    size_t held[SW_SIDES] = {0};
    for (size_t i = 0; i < stretches->moments.count; i++) {
        const sw_sided_moment *next = &stretches->moments.items[i];
        if (held[next->side] >= quota_of(counts[next->side], stretches->instances[next->side])) {
            stretches->starts[stretches->start_count++] = next->moment;
            held[SW_BASE] = held[SW_CANDIDATE] = 0;
        }
        held[next->side] += next->weight;
    }
    SW_VEC_FREE(&stretches->moments);
}

size_t sw_stretches_find(const sw_stretches *stretches, sw_moment moment)
{
    SW_SEARCH(at, 0, stretches->start_count, compare_moments(stretches->starts[at], moment) <= 0);
    return at;
}
