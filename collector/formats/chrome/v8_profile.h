/* One of V8's CPU profiles, gathered from a .cpuprofile or from the chunks in a trace, and then turned into samples. */
#pragma once

#include "formats/common/trace_builder.h"

typedef struct sw_v8_node sw_v8_node;

/* Start with `start_ns` absent and the rest zeroed, but for the options. */
typedef struct {
    sw_id track;
    bool may_have_gaps; /* chunks can be lost, so what is missing is repaired and not refused */
    int64_t start_ns;
    int64_t end_ns;

    sw_key_set ids;
    SW_VEC(sw_v8_node) nodes; /* in the order of `ids` */
    SW_VEC(uint32_t) samples; /* nodes */
    SW_VEC(uint32_t) lines;   /* by sample, where they are known */
    SW_VEC(int64_t) times_ns; /* by sample, after the start */
    sw_json place;            /* for messages */
    size_t samples_column;
    size_t wall_column;
    size_t cpu_column;
} sw_v8_profile;

/* The code frame of a node, whose member `callFrame` is absent in the old form. */
sw_id sw_v8_code_frame(sw_trace *trace, sw_json node, sw_json call_frame);

/* A whole profile in either form. */
void sw_v8_read_whole(sw_trace *trace, sw_v8_profile *profile, sw_json source);

/* The `args.data` of the profile's next chunk. */
void sw_v8_read_chunk(sw_trace *trace, sw_v8_profile *profile, sw_json data);

/* Adds the samples, and frees the profile. */
void sw_v8_finish(sw_trace *trace, sw_v8_profile *profile);
