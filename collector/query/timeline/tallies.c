#include "query/timeline/tallies.h"

bool sw_shares_merge(sw_shares *into, const sw_shares *from)
{
    for (size_t i = 0; i < from->count; i++) {
        sw_share *share = SW_KEYED_TABLE_AT(into, from->index.keys.items[i]);
        if (!share)
            return false;
        share->name = from->items[i].name;
        share->detail = from->items[i].detail;
        sw_measure_merge(&share->all, &from->items[i].all);
        sw_measure_merge(&share->notable, &from->items[i].notable);
    }
    return true;
}

static int compare_names(const sw_share *a, const sw_share *b)
{
    int order = sw_slice_compare(a->name, b->name);
    return order ? order : sw_slice_compare(a->detail, b->detail);
}

static int compare_sums(const void *left, const void *right)
{
    const sw_share *a = left;
    const sw_share *b = right;
    return a->all.sum != b->all.sum ? SW_ORDER(b->all.sum, a->all.sum) : compare_names(a, b);
}

static int compare_counts(const void *left, const void *right)
{
    const sw_share *a = left;
    const sw_share *b = right;
    return a->all.count != b->all.count ? SW_ORDER(b->all.count, a->all.count) : compare_names(a, b);
}

void sw_shares_rank_by_sum(sw_shares *shares)
{
    SW_VEC_SORT(shares, compare_sums);
}

void sw_shares_rank_by_count(sw_shares *shares)
{
    SW_VEC_SORT(shares, compare_counts);
}

bool sw_name_counts_merge(void *into, const void *from)
{
    sw_name_counts *sum = into;
    const sw_name_counts *part = from;
    sum->count += part->count;
    sum->unhandled += part->unhandled;
    return sw_shares_merge(&sum->names, &part->names);
}

bool sw_name_counts_rank(void *stats)
{
    sw_shares_rank_by_count(&((sw_name_counts *)stats)->names);
    return true;
}

void sw_name_counts_release(void *stats)
{
    SW_KEYED_TABLE_FREE(&((sw_name_counts *)stats)->names);
}

sw_sum sw_name_counts_weight(const void *stats)
{
    return ((const sw_name_counts *)stats)->count;
}
