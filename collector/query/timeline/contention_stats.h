/* Statistics of waits for locks. Time is thread time: two threads that wait for a second are two seconds. */
#pragma once

#include "query/timeline/aggregator.h"

/* Stands in a long chain for the holders that were left out. */
#define SW_MORE_HOLDERS "(more holders)"

/* A holder or waiter is named by its short method, else by the innermost function of its stack, else this. */
#define SW_UNKNOWN_PARTY "<unknown>"

typedef struct {
    int64_t count;
    sw_histogram blocked;
    sw_measure main_thread; /* the waits of a main thread */
    int64_t chained;        /* waits whose holder was itself waiting */
    int64_t max_earlier_waiters;

    /* These sum the time blocked, by which they are ranked, and the notable waits are those of a main thread. */
    sw_shares holders;
    sw_shares waiters;
    sw_shares root_holders;
    sw_shares locks; /* of the waits that name theirs */
    /* Of the chained waits. A name here is packed for sw_cursor_sized: the waiter, then each holder up to the root. */
    sw_shares chains;

    /* What holders did meanwhile. `all` sums the durations, and `notable` the producer's counts. */
    sw_shares holder_states;
    sw_shares kernel_functions;
} sw_contention_stats;

extern const sw_aggregator sw_contention_aggregator;

/* The names that a wait has in those lists, as numbers of the source's. */
uint32_t sw_wait_waiter(sw_row_source *source, size_t row);
uint32_t sw_wait_holder(sw_row_source *source, size_t row);
uint32_t sw_wait_chain(sw_row_source *source, size_t row);

static inline bool sw_wait_is_on_main_thread(const sw_row_source *source, size_t row)
{
    sw_id track = sw_table_ref(source->tables[SW_TABLE_WAITS], SW_TRACK, row);
    return track && (sw_table_ref(source->tables[SW_TABLE_TRACKS], SW_TRACK_FLAGS, track - 1) & SW_TRACK_MAIN);
}
