/* Brings the readings of a trace's many clocks onto its primary one, by the snapshots that read several at once.
 *
 * A global clock uses its latest snapshot at or before the reading, wherever that stands in the file. Clocks 64 to 127
 * belong to one sequence, use its last snapshot so far, and may be incremental: each reading is then a step. */
#pragma once

#include "base/keyed_table.h"
#include "formats/common/trace_builder.h"

enum {
    SW_CLOCK_REALTIME = 1,
    SW_CLOCK_MONOTONIC = 3,
    SW_CLOCK_BOOTTIME = 6
};

typedef struct {
    uint64_t clock;
    int64_t reading_ns;
    int64_t offset_ns; /* to add to a reading */
    uint64_t unit_ns;
} sw_clock_link;

typedef struct {
    sw_clock_link link;
    bool is_incremental;
} sw_sequence_clock;

/* Set `trace`, and zero the rest. */
typedef struct {
    sw_trace *trace;
    uint64_t primary;
    SW_VEC(sw_slice) snapshots;
    SW_VEC(sw_clock_link) links; /* of global clocks, by clock and reading */
    size_t sorted_links;
    SW_KEYED_TABLE(sw_sequence_clock) own; /* by sequence and clock */
} sw_clocks;

/* Give it every snapshot, and then settle it, before anything else. */
void sw_clocks_note(sw_clocks *clocks, sw_slice snapshot);
void sw_clocks_settle(sw_clocks *clocks);

/* Sets the clocks of the snapshot's own sequence. */
void sw_clocks_set(sw_clocks *clocks, uint32_t sequence, sw_slice snapshot);

/* Clock 0 is the primary one. SW_ABSENT if the reading is out of range, or of a sequence's clock that was never set. */
int64_t sw_clocks_convert(sw_clocks *clocks, uint32_t sequence, uint32_t clock, uint64_t reading);

/* The Unix time of an instant on the primary clock, or SW_ABSENT. */
int64_t sw_clocks_date(const sw_clocks *clocks, int64_t time_ns);

/* A count of units as nanoseconds, or SW_ABSENT if that is out of range. */
int64_t sw_clock_scale(int64_t count, uint64_t unit_ns);

void sw_clocks_free(sw_clocks *clocks);
