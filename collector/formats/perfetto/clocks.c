#include "formats/perfetto/clocks.h"

#include <inttypes.h>

#include "formats/perfetto/fields.h"

enum {
    SNAPSHOT_CLOCKS = 1,
    SNAPSHOT_PRIMARY = 2
};
enum {
    CLOCK_ID = 1,
    CLOCK_READING,
    CLOCK_IS_INCREMENTAL,
    CLOCK_UNIT
};

/* How many snapshots may lie between a clock and the primary one. */
#define HOPS_MAX 3

static bool belongs_to_sequence(uint64_t clock)
{
    return clock >= 64 && clock < 128;
}

int64_t sw_clock_scale(int64_t count, uint64_t unit_ns)
{
    int64_t time_ns = 0;
    bool overflows = __builtin_mul_overflow(count, unit_ns, &time_ns);
    return overflows || time_ns >= SW_START_MAX || time_ns <= -SW_START_MAX ? SW_ABSENT : time_ns;
}

static sw_sequence_clock read_clock(sw_slice bytes)
{
    sw_fields fields;
    sw_fields_read(&fields, bytes);
    uint64_t unit_ns = SW_MAX(sw_fields_number(&fields, CLOCK_UNIT), 1);
    return (sw_sequence_clock){
        .link = {.clock = (uint32_t)sw_fields_number(&fields, CLOCK_ID),
                 .reading_ns = sw_clock_scale((int64_t)sw_fields_number(&fields, CLOCK_READING), unit_ns),
                 .unit_ns = unit_ns},
        .is_incremental = sw_fields_number(&fields, CLOCK_IS_INCREMENTAL) != 0};
}

static int compare_links(const void *left, const void *right)
{
    const sw_clock_link *a = left;
    const sw_clock_link *b = right;
    return a->clock != b->clock ? SW_ORDER(a->clock, b->clock) : SW_ORDER(a->reading_ns, b->reading_ns);
}

/* The clock's last link at or before the reading, or else its first, or NULL. */
static const sw_clock_link *find_link(const sw_clocks *clocks, uint64_t clock, int64_t reading_ns)
{
    const sw_clock_link wanted = {.clock = clock, .reading_ns = reading_ns};
    const sw_clock_link *links = clocks->links.items;
    size_t after = 0;
    for (size_t end = clocks->sorted_links; after < end;) {
        size_t middle = after + (end - after) / 2;
        if (compare_links(&links[middle], &wanted) <= 0)
            after = middle + 1;
        else
            end = middle;
    }
    if (after > 0 && links[after - 1].clock == clock)
        return &links[after - 1];
    return after < clocks->sorted_links && links[after].clock == clock ? &links[after] : NULL;
}

/* When the snapshot was taken. If `may_guess`, a global clock that nothing links counts as the primary one. */
static int64_t time_of(const sw_clocks *clocks, sw_slice snapshot, bool may_guess)
{
    int64_t linked_ns = SW_ABSENT;
    int64_t guess_ns = SW_ABSENT;
    SW_REPEATED_EACH(bytes, snapshot, SNAPSHOT_CLOCKS)
    {
        sw_clock_link read = read_clock(bytes).link;
        if (read.clock == clocks->primary)
            return read.reading_ns;
        const sw_clock_link *link = find_link(clocks, read.clock, read.reading_ns);
        if (link && linked_ns == SW_ABSENT)
            linked_ns = sw_trace_time_add(read.reading_ns, link->offset_ns);
        if (may_guess && !belongs_to_sequence(read.clock))
            guess_ns = read.reading_ns;
    }
    return linked_ns == SW_ABSENT ? guess_ns : linked_ns;
}

void sw_clocks_note(sw_clocks *clocks, sw_slice snapshot)
{
    sw_fields fields;
    sw_fields_read(&fields, snapshot);
    if (!clocks->primary)
        clocks->primary = sw_fields_number(&fields, SNAPSHOT_PRIMARY);
    sw_trace_allocated(clocks->trace, SW_VEC_PUSH(&clocks->snapshots, snapshot));
}

/* False if none of its clocks is linked yet. */
static bool add_links(sw_clocks *clocks, sw_slice snapshot)
{
    int64_t time_ns = time_of(clocks, snapshot, false);
    if (time_ns == SW_ABSENT)
        return false;
    SW_REPEATED_EACH(bytes, snapshot, SNAPSHOT_CLOCKS)
    {
        sw_clock_link link = read_clock(bytes).link;
        if (link.reading_ns == SW_ABSENT || link.clock == clocks->primary || belongs_to_sequence(link.clock))
            continue;
        link.offset_ns = time_ns - link.reading_ns;
        sw_trace_allocated(clocks->trace, SW_VEC_PUSH(&clocks->links, link));
    }
    return true;
}

void sw_clocks_settle(sw_clocks *clocks)
{
    if (!clocks->primary)
        clocks->primary = SW_CLOCK_BOOTTIME;
    for (int hop = 0; hop < HOPS_MAX && clocks->snapshots.count; hop++) {
        size_t left = 0;
        for (size_t i = 0; i < clocks->snapshots.count; i++) {
            if (!add_links(clocks, clocks->snapshots.items[i]))
                clocks->snapshots.items[left++] = clocks->snapshots.items[i];
        }
        clocks->snapshots.count = left;
        SW_VEC_SORT(&clocks->links, compare_links);
        clocks->sorted_links = clocks->links.count;
    }
}

void sw_clocks_set(sw_clocks *clocks, uint32_t sequence, sw_slice snapshot)
{
    int64_t time_ns = time_of(clocks, snapshot, true);
    SW_REPEATED_EACH(bytes, snapshot, SNAPSHOT_CLOCKS)
    {
        sw_sequence_clock read = read_clock(bytes);
        if (!belongs_to_sequence(read.link.clock) || read.link.reading_ns == SW_ABSENT || time_ns == SW_ABSENT)
            continue;
        read.link.offset_ns = time_ns - read.link.reading_ns;
        sw_sequence_clock *own =
            SW_KEYED_TABLE_AT(&clocks->own, sw_keyed_table_pair(sequence, (uint32_t)read.link.clock));
        if (sw_trace_allocated(clocks->trace, own != NULL))
            *own = read;
    }
}

static int64_t convert_own(sw_clocks *clocks, uint32_t sequence, uint32_t clock, uint64_t reading)
{
    uint32_t number = sw_keyed_table_probe(&clocks->own.index, sw_keyed_table_pair(sequence, clock));
    if (!number || number > clocks->own.count)
        return SW_ABSENT;
    sw_sequence_clock *own = &clocks->own.items[number - 1];
    int64_t reading_ns = sw_clock_scale((int64_t)reading, own->link.unit_ns);
    if (own->is_incremental)
        reading_ns = own->link.reading_ns = sw_trace_time_add(own->link.reading_ns, reading_ns);
    return sw_trace_time_add(reading_ns, own->link.offset_ns);
}

int64_t sw_clocks_convert(sw_clocks *clocks, uint32_t sequence, uint32_t clock, uint64_t reading)
{
    if (belongs_to_sequence(clock))
        return convert_own(clocks, sequence, clock, reading);
    int64_t reading_ns = sw_clock_scale((int64_t)reading, 1);
    if (clock == 0 || clock == clocks->primary)
        return reading_ns;
    const sw_clock_link *link = find_link(clocks, clock, reading_ns);
    if (!link) {
        if (clocks->links.count)
            SW_RECORDING_REPAIRED(clocks->trace->recording,
                                  "clocks that no snapshot links were taken for the trace's own, first clock %" PRIu32,
                                  clock);
        return reading_ns;
    }
    if (link->unit_ns != 1) {
        reading_ns = sw_clock_scale(reading_ns, link->unit_ns);
        link = find_link(clocks, clock, reading_ns);
    }
    return sw_trace_time_add(reading_ns, link->offset_ns);
}

int64_t sw_clocks_date(const sw_clocks *clocks, int64_t time_ns)
{
    /* A device may have set its date during the trace, so the last snapshot is the best. */
    const sw_clock_link *link = find_link(clocks, SW_CLOCK_REALTIME, INT64_MAX);
    return link ? sw_trace_time_add(time_ns, -link->offset_ns) : SW_ABSENT;
}

void sw_clocks_free(sw_clocks *clocks)
{
    SW_VEC_FREE(&clocks->snapshots);
    SW_VEC_FREE(&clocks->links);
    SW_KEYED_TABLE_FREE(&clocks->own);
}
