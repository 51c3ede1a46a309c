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
        counts[stretches->moments.items[i].side]++;

    /* A stretch ends only when a side has filled its quota and has more, so `starts` has room. */
    size_t held[SW_SIDES] = {0};
    for (size_t i = 0; i < stretches->moments.count; i++) {
        const sw_sided_moment *next = &stretches->moments.items[i];
        if (held[next->side] == quota_of(counts[next->side], stretches->instances[next->side])) {
            stretches->starts[stretches->start_count++] = next->moment;
            held[SW_BASE] = held[SW_CANDIDATE] = 0;
        }
        held[next->side]++;
    }
    SW_VEC_FREE(&stretches->moments);
}

size_t sw_stretches_find(const sw_stretches *stretches, sw_moment moment)
{
    SW_SEARCH(at, 0, stretches->start_count, compare_moments(stretches->starts[at], moment) <= 0);
    return at;
}
