/* What each writer of packets has said so far, and its later packets rely on: defaults, and interned names and stacks.
 *
 * A sequence begins a new generation when it clears that state, and when packets of it are lost. Definitions are keyed
 * by generation, so forgetting them costs nothing. */
#pragma once

#include "base/id_map.h"
#include "formats/common/trace_builder.h"
#include "formats/perfetto/packets.h"

/* By the number of their field among a packet's interned data. */
typedef enum {
    SW_INTERNED_CATEGORY = 1,
    SW_INTERNED_EVENT_NAME = 2,
    SW_INTERNED_ANNOTATION_NAME = 3,
    SW_INTERNED_SOURCE_LOCATION = 4,
    SW_INTERNED_FUNCTION_NAME = 5,
    SW_INTERNED_FRAME = 6,
    SW_INTERNED_CALLSTACK = 7,
    SW_INTERNED_BUILD_ID = 16,
    SW_INTERNED_MAPPING_PATH = 17,
    SW_INTERNED_SOURCE_PATH = 18,
    SW_INTERNED_MAPPING = 19,
    SW_INTERNED_LOG_MESSAGE = 20,
    SW_INTERNED_KERNEL_SYMBOL = 26,
    SW_INTERNED_ANNOTATION_TEXT = 29,
    SW_INTERNED_KINDS = 32,
} sw_interned_kind;

typedef struct {
    sw_slice message; /* only its text, if it is no more than an id and a text */
    uint32_t made;    /* what its first user made of it, for the later ones; or 0 */
} sw_definition;

typedef struct {
    uint32_t id;
    uint32_t generation;
    uint32_t stretch; /* its packets since the last loss: a position in `stretches` */
    bool has_state;
    /* Its defaults. */
    uint32_t clock;
    uint64_t track;
    sw_slice counter_tracks; /* the defaults of track events */
    uint64_t sample_period;  /* of its perf samples, or 0 */
    const char *sample_event;
    /* From its last thread descriptor. Older writers count times in steps from there. */
    uint32_t pid;
    uint32_t tid;
    int64_t stepped_ns;
    int64_t stepped_cpu_ns;
} sw_sequence;

typedef struct {
    int64_t last_ns; /* its latest event */
    bool ends_in_loss;
} sw_stretch;

/* Set `trace`, and zero the rest. */
typedef struct {
    sw_trace *trace;
    SW_KEYED_TABLE(sw_sequence) sequences;
    SW_VEC(sw_stretch) stretches;
    uint32_t generations;
    SW_KEYED_TABLE(sw_definition) definitions;
    sw_keyed_table_index long_ids; /* numbers the ids that do not fit in 32 bits */
} sw_sequences;

/* Applies the packet's flags and interned data to its sequence, which is valid until the next call. NULL if memory ran
 * out, or if the packet needs state that was lost, which is counted. */
sw_sequence *sw_sequences_enter(sw_sequences *all, const sw_packet *packet);

void sw_sequences_define(sw_sequences *all, const sw_sequence *sequence, sw_interned_kind kind, sw_slice message);

/* Valid until the next definition. NULL for id 0, and, with a warning, for one that the trace does not define. */
sw_definition *sw_sequences_find(sw_sequences *all, const sw_sequence *sequence, sw_interned_kind kind, uint64_t id);

/* For the kinds that are an id and a text. Empty or 0 if it is not found. */
sw_slice sw_sequences_text(sw_sequences *all, const sw_sequence *sequence, sw_interned_kind kind, uint64_t id);
sw_id sw_sequences_string(sw_sequences *all, const sw_sequence *sequence, sw_interned_kind kind, uint64_t id);

void sw_sequences_free(sw_sequences *all);
