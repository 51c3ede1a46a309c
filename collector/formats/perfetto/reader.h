/* What the readers of all kinds of packet share. Times are on the trace's primary clock until the very end.
 *
 * Running out of memory shows in `trace`, whose JSON document is never opened and only holds that failure. */
#pragma once

#include "formats/perfetto/clocks.h"
#include "formats/perfetto/fields.h"
#include "formats/perfetto/slices.h"
#include "formats/perfetto/tasks.h"

typedef struct {
    sw_trace trace;
    sw_clocks clocks;
    sw_sequences sequences;
    sw_tasks tasks;
    sw_slices slices;
    int64_t started_ns; /* when tracing began, or SW_ABSENT */
    int64_t end_ns;     /* the latest event so far */

    /* Of the packet being read. */
    sw_sequence *sequence;
    int64_t time_ns; /* or SW_ABSENT */
} sw_perfetto;

static inline bool sw_perfetto_allocated(sw_perfetto *in, bool allocated)
{
    return sw_trace_allocated(&in->trace, allocated);
}

void sw_perfetto_count_damaged(sw_perfetto *in);

/* False, and counted as skipped, if the message is damaged. */
static inline bool sw_perfetto_fields(sw_perfetto *in, sw_fields *fields, sw_slice message)
{
    bool is_whole = sw_fields_read(fields, message);
    if (!is_whole)
        sw_perfetto_count_damaged(in);
    return is_whole;
}

/* Notes that the trace lasts until then. False, and counted as skipped, if the time is absent. */
bool sw_perfetto_reach(sw_perfetto *in, int64_t time_ns);

static inline sw_id sw_perfetto_string(sw_perfetto *in, sw_slice text)
{
    return text.size ? sw_recording_string(in->trace.recording, text) : 0;
}

/* An interned string of the packet's sequence. */
static inline sw_id sw_perfetto_interned(sw_perfetto *in, sw_interned_kind kind, uint64_t id)
{
    return sw_sequences_string(&in->sequences, in->sequence, kind, id);
}

static inline sw_slice sw_perfetto_text(const sw_perfetto *in, int64_t string)
{
    return sw_symbols_string(&in->trace.recording->interner.symbols, string);
}

/* Returns its row. */
sw_id sw_perfetto_add_mark(sw_perfetto *in, sw_id track, const sw_slice_event *event);
