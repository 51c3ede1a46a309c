/* Copies what a profile uses of an OTLP request's dictionary into its recording, each entry once. */
#pragma once

#include "base/id_map.h"
#include "formats/otlp/request.h"
#include "model/recording.h"

/* Set the first two members, and zero the rest. Failure is the request's. */
typedef struct {
    sw_otlp_request *request;
    sw_recording *recording;
    sw_id_map copies[SW_OTLP_TABLES_END]; /* from an entry's index to what was made of it, plus 1 */
    SW_VEC(sw_id) code_frames;            /* of each location, innermost first, and then a 0 */
    SW_VEC(uint64_t) load_biases;         /* these two by mapping, in order of first use */
    SW_VEC(sw_id) modules;
    SW_VEC(sw_attribute) attributes;
    SW_VEC(sw_id) path; /* innermost first */
} sw_otlp_symbols;

sw_id sw_otlp_stack(sw_otlp_symbols *symbols, uint64_t index);

/* The stack of these locations, innermost first. */
sw_id sw_otlp_stack_of(sw_otlp_symbols *symbols, const uint64_t *locations, size_t count);

/* Without `previous`. Its key is 0 if it has none, or no value that is kept. */
sw_attribute sw_otlp_copy_pair(sw_otlp_symbols *symbols, sw_otlp_pair pair);
sw_attribute sw_otlp_copy_attribute(sw_otlp_symbols *symbols, uint64_t index);

/* Appends the ids of a link's trace and span to a list of attributes. */
sw_id sw_otlp_append_link(sw_otlp_symbols *symbols, sw_id list, uint64_t index);

void sw_otlp_symbols_free(sw_otlp_symbols *symbols);
