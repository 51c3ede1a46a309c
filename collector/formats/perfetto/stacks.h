/* Interned call stacks, with the names that `traceconv symbolize` appends to a trace. */
#pragma once

#include "formats/perfetto/reader.h"

/* Start zeroed. */
typedef struct {
    sw_key_set addresses;          /* each a module and an address in it */
    SW_VEC(sw_definition) symbols; /* by address */
    SW_VEC(sw_id) code_frames;     /* for each frame that was used: its code frames from the outermost, then 0 */
    sw_id_map readable_names;      /* by mangled name */
    sw_buffer text;
} sw_stacks;

/* Give it every packet of symbols before any stack is asked for. */
void sw_stacks_note_symbols(sw_perfetto *in, sw_stacks *stacks, sw_slice module);

/* The stack with this id in the packet's sequence. One that is not defined is cut short. */
sw_id sw_stacks_find(sw_perfetto *in, sw_stacks *stacks, uint64_t id);

void sw_stacks_free(sw_stacks *stacks);
