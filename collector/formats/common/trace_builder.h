/* What the readers of browsers' recordings share: a JSON document on one side and a recording on the other.
 *
 * A reader adds records on its format's own clock, and sw_trace_set_origin then makes their times offsets. */
#pragma once

#include "base/clock.h"
#include "base/key_set.h"
#include "encoding/json/reader.h"
#include "formats/common/words.h"

typedef struct {
    sw_json_document document;
    sw_recording *recording;
    sw_key_set track_keys;
    SW_VEC(sw_id) tracks; /* by key */
    sw_buffer key;
} sw_trace;

/* Returns the top-level value. The trace must not move, and must be closed whatever the result. */
sw_json sw_trace_open(sw_trace *trace, sw_slice input, unsigned json_flags, sw_recording *recording, sw_error *error);
sw_status sw_trace_close(sw_trace *trace);

/* Passes on `allocated`, and fails the document, which ends the reader's loops, if it is false. */
static inline bool sw_trace_allocated(sw_trace *trace, bool allocated)
{
    if (!allocated)
        sw_json_fail_memory(&trace->document);
    return allocated;
}

static inline bool sw_trace_failed(const sw_trace *trace)
{
    return trace->document.status != SW_OK || sw_recording_failed(trace->recording);
}

static inline sw_id sw_trace_word(sw_trace *trace, const char *word)
{
    return sw_word(trace->recording, word);
}

static inline sw_id sw_trace_string(sw_trace *trace, sw_json text)
{
    return sw_recording_string(trace->recording, sw_json_text(text));
}

/* An id that producers write as a string or as a number; empty if it is neither. */
sw_slice sw_trace_id_text(sw_json id);

/* Adds a process, or a thread of `process`. `id` may be absent, or a string such as "10446.1". */
sw_id sw_trace_add_process(sw_trace *trace, sw_id name, sw_json id);
sw_id sw_trace_add_thread(sw_trace *trace, sw_id process, sw_id name, sw_json id, bool main);

/* Each finds the track, or adds it. Processes and threads start without a name. */
sw_id sw_trace_process(sw_trace *trace, sw_json id);
sw_id sw_trace_thread(sw_trace *trace, sw_id process, sw_json id);
sw_id sw_trace_lane(sw_trace *trace, sw_id parent, sw_id name);

/* A lane for operations that are in flight while threads do other work. Queries count its spans apart. */
sw_id sw_trace_asynchronous_lane(sw_trace *trace, sw_id parent, sw_id name);

/* A cell of a row that sw_recording_add returned. Row 0, which stands for a failure, is blank and stays so. */
int64_t sw_trace_get(const sw_trace *trace, sw_table_id table, sw_id row, size_t column);
void sw_trace_set(sw_trace *trace, sw_table_id table, sw_id row, size_t column, int64_t value);

/* The samples' column for this type, which is added if it is new. */
size_t sw_trace_sample_column(sw_trace *trace, const char *name, const char *unit);

/* A line or column from 1, or 0 if unknown, from a number that counts from `first`. */
uint32_t sw_trace_position(sw_json number, int first);

/* A JavaScript function. Without a name it is anonymous. */
sw_id sw_trace_script_function(sw_trace *trace, sw_function function);

/* A code frame that is only a name, such as "(idle)". */
sw_id sw_trace_label(sw_trace *trace, sw_id name);

/* Returns its row. */
sw_id sw_trace_add_gauge(sw_trace *trace, sw_id track, sw_id name, int64_t time_ns, double level);

/* Absent if either is, and otherwise held within the range of sw_json_time. */
int64_t sw_trace_time_add(int64_t a_ns, int64_t b_ns);

/* The earlier of two times, either of which may be absent. */
int64_t sw_trace_earlier(int64_t a_ns, int64_t b_ns);

/* Makes every record's time an offset from `origin_ns` or, if that is absent, from the earliest. Returns the origin. */
int64_t sw_trace_set_origin(sw_trace *trace, int64_t origin_ns);

/* For a clock of unknown kind, given its reading at the origin. If it counts from 1970, that is the recording's start;
 * otherwise it is kept as the attribute "clock_start_ns". */
void sw_trace_keep_clock(sw_trace *trace, int64_t origin_ns);

/* A profile stands alone, or inside the result of an inspector's command, or inside the whole reply. */
sw_json sw_trace_unwrap(sw_json root);
