/* The sums of millions of functions, at about 20 bytes each and within a fixed amount of memory.
 *
 * A function is known by a 64-bit hash of its name, and its rows are appended to one of many buckets, which are small
 * enough to be added up in a core's cache. When the buckets outgrow their room, the rows of each function are merged.
 * If that frees too little, the upper half of the open buckets is given up, and left to another round over the data. */
#pragma once

#include "query/fleet/service_costs.h"

#define SW_SUM_BUCKETS 256

typedef struct {
    sw_cost cost;
    uint64_t hash;
    uint32_t services;
    uint32_t service; /* the position of one that has it */
    uint32_t library; /* as in sw_libraries_join */
} sw_function_sum;

typedef struct {
    size_t room_bytes;
    size_t first; /* the open buckets */
    size_t end;
    size_t bytes;
    sw_buffer buckets[SW_SUM_BUCKETS];
} sw_function_sums;

void sw_function_sums_init(sw_function_sums *sums, size_t room_bytes);

/* These are false when memory runs out. */

/* It is ignored if its bucket is not open. */
bool sw_function_sums_add(sw_function_sums *sums, const sw_function_sum *row);

/* Ends a round: gives `take` each function of the open buckets, and opens the next. */
bool sw_function_sums_drain(sw_function_sums *sums, bool (*take)(void *context, const sw_function_sum *sum),
                            void *context);

/* Whether every function has been given. Otherwise all rows must be added again. */
static inline bool sw_function_sums_are_done(const sw_function_sums *sums)
{
    return sums->first == SW_SUM_BUCKETS;
}

void sw_function_sums_free(sw_function_sums *sums);
