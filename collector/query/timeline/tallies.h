/* Sums of rows, in all and by name, from which the statistics are made. Zeroed ones are empty. */
#pragma once

#include "base/keyed_table.h"
#include "base/sum.h"
#include "model/tables.h"

/* The sum of a measure that some rows may lack, and how many had it. */
typedef struct {
    sw_sum sum;
    int64_t count;
} sw_measure;

static inline void sw_measure_add(sw_measure *measure, int64_t value)
{
    measure->sum += sw_or_zero(value);
    measure->count += value != SW_ABSENT;
}

static inline void sw_measure_merge(sw_measure *into, const sw_measure *from)
{
    into->sum += from->sum;
    into->count += from->count;
}

/* The rows that have one name. The list's owner says what is summed, and which rows stand out. */
typedef struct {
    sw_slice name;
    sw_slice detail; /* a second part of the name, in some lists */
    sw_measure all;
    sw_measure notable;
    uint64_t stamp; /* lets a row that has the name twice count once */
} sw_share;

typedef SW_KEYED_TABLE(sw_share) sw_shares;

bool sw_shares_merge(sw_shares *into, const sw_shares *from);

/* Largest sum first, and largest count first. Ties go by name. */
void sw_shares_rank_by_sum(sw_shares *shares);
void sw_shares_rank_by_count(sw_shares *shares);

/* The statistics of rows that are only counted, in all and by name. */
typedef struct {
    int64_t count;
    int64_t unhandled; /* only of crashes */
    sw_shares names;
} sw_name_counts;

/* The calls of an sw_aggregator whose statistics are those. */
bool sw_name_counts_merge(void *into, const void *from);
bool sw_name_counts_rank(void *stats); /* by count */
void sw_name_counts_release(void *stats);
sw_sum sw_name_counts_weight(const void *stats);
