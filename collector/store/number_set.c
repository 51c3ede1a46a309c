#include "store/number_set.h"

#include "base/search.h"

/* The position of the first range that ends at or after the number. */
static size_t first_reaching(const sw_number_set *set, int64_t number)
{
    SW_SEARCH(at, 0, set->count, set->items[at].last < number);
    return at;
}

bool sw_number_set_overlaps(const sw_number_set *set, int64_t first, int64_t last)
{
    size_t position = first_reaching(set, first);
    return position < set->count && set->items[position].first <= last;
}

bool sw_number_set_append(sw_number_set *set, const sw_number_range *ranges, size_t count)
{
    if (!SW_VEC_RESERVE(set, count))
        return false;
    for (size_t i = 0; i < count; i++)
        set->items[set->count++] = ranges[i];
    return true;
}

static int by_first(const void *a, const void *b)
{
    return SW_ORDER(((const sw_number_range *)a)->first, ((const sw_number_range *)b)->first);
}

void sw_number_set_settle(sw_number_set *set)
{
    SW_VEC_SORT(set, by_first);
    size_t kept = 0;
    for (size_t i = 0; i < set->count; i++) {
        if (kept > 0 && set->items[i].first - 1 <= set->items[kept - 1].last)
            set->items[kept - 1].last = SW_MAX(set->items[kept - 1].last, set->items[i].last);
        else
            set->items[kept++] = set->items[i];
    }
    set->count = kept;
}

bool sw_number_set_subtract(const sw_number_set *set, const sw_number_set *gone, sw_number_range span,
                            sw_number_set *out)
{
    for (size_t i = 0; i < set->count; i++) {
        sw_number_range left = set->items[i];
        for (size_t j = first_reaching(gone, left.first); j < gone->count && gone->items[j].first <= left.last; j++) {
            int64_t first = SW_MAX(gone->items[j].first, span.first);
            int64_t last = SW_MIN(gone->items[j].last, span.last);
            if (first > last || first > left.last || last < left.first)
                continue;
            if (left.first < first && !SW_VEC_PUSH(out, (sw_number_range){left.first, first - 1}))
                return false;
            left.first = last + 1;
        }
        if (left.first <= left.last && !SW_VEC_PUSH(out, left))
            return false;
    }
    return true;
}

void sw_number_set_write(const sw_number_set *set, sw_buffer *out)
{
    sw_buffer_put_varint(out, set->count);
    for (size_t i = 0; i < set->count; i++) {
        sw_buffer_put_varint(out, (uint64_t)set->items[i].first);
        sw_buffer_put_varint(out, (uint64_t)set->items[i].last);
    }
}

bool sw_number_set_read(sw_cursor *in, sw_number_set *set)
{
    for (size_t left = sw_cursor_count(in); left > 0; left--) {
        sw_number_range range = {.first = (int64_t)sw_cursor_below(in, INT64_MAX)};
        range.last = (int64_t)sw_cursor_below(in, INT64_MAX);
        if (!SW_VEC_PUSH(set, range))
            return false;
    }
    sw_number_set_settle(set);
    return true;
}
