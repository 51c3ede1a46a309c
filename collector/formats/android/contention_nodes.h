/* What the three encodings of Perfetto's monitor contention metric share: its schema, and the way from its nodes to
 * waits, holder states and edges. The metric calls a lock's holder "blocking" and its waiter "blocked". */
#pragma once

#include "base/id_map.h"
#include "base/key_set.h"
#include "model/recording.h"

/* In TraceMetrics, the message that wraps every metric. */
#define SW_CONTENTION_METRIC_NAME "android_monitor_contention"
#define SW_CONTENTION_METRIC_NUMBER 50
#define SW_CONTENTION_SUMMARY_NAME "android_monitor_contention_agg"
#define SW_CONTENTION_SUMMARY_NUMBER 56

typedef enum {
    SW_CONTENTION_METRIC,
    SW_CONTENTION_NODE,
    SW_CONTENTION_THREAD_STATE,
    SW_CONTENTION_KERNEL_FUNCTION,
} sw_contention_message;

typedef enum {
    SW_CONTENTION_INTEGER,
    SW_CONTENTION_FLAG,
    SW_CONTENTION_TEXT,
    SW_CONTENTION_MESSAGES, /* always repeated */
} sw_contention_type;

typedef struct {
    const char *name;
    unsigned number;
    sw_contention_type type;
    sw_contention_message message; /* what a field of messages holds */
} sw_contention_field;

/* NULL for a field that this version does not know. A name may also be in camelCase. */
const sw_contention_field *sw_contention_field_numbered(sw_contention_message message, uint64_t number);
const sw_contention_field *sw_contention_field_named(sw_contention_message message, sw_slice name);

#define SW_CONTENTION_FIELDS 26

typedef struct {
    int64_t other_id;
    sw_id wait;
    bool names_child; /* otherwise `other_id` is its node_parent_id */
} sw_contention_link;

/* Takes the fields of a metric in any order. Only `recording` need be set at first. Running out of memory shows in
 * the recording. */
typedef struct {
    sw_recording *recording;
    /* The open messages' values by field number: a string's id for text, and SW_ABSENT if unset. */
    int64_t node[SW_CONTENTION_FIELDS];
    int64_t state[4];
    size_t states_before_node;
    sw_key_set track_keys; /* numbered like the rows of tracks, but from 0 */
    sw_id_map waits;       /* from node ids to rows */
    SW_VEC(sw_contention_link) links;
    bool has_child_ids;
    bool has_awake_times;
    int64_t nodes;
} sw_contention_builder;

void sw_contention_open(sw_contention_builder *builder, sw_contention_message message);
void sw_contention_close(sw_contention_builder *builder, sw_contention_message message);

/* These set a field of the open `message`. */
void sw_contention_set_number(sw_contention_builder *builder, sw_contention_message message,
                              const sw_contention_field *field, int64_t value);
void sw_contention_set_text(sw_contention_builder *builder, sw_contention_message message,
                            const sw_contention_field *field, sw_slice text);

/* Completes the recording if `status`, the outcome of parsing, is SW_OK. Always frees the builder's memory. */
sw_status sw_contention_finish(sw_contention_builder *builder, sw_status status, sw_error *error);

/* "a.B.run", of "void a.B.run(int)". */
sw_slice sw_contention_short_method(sw_slice signature);

/* The refusal for a TraceMetrics message without this metric. */
sw_status sw_contention_refuse_missing(bool has_summary, sw_error *error);
