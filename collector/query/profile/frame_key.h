/* A code frame as bytes that need no symbols. Keys sort by sw_slice_compare as their frames do by
 * sw_code_frame_compare, and the key of a frame that has only a name is that name. */
#pragma once

#include "model/interner.h"

/* The result may live in `out`, whose content it replaces, and which fails when memory runs out. */
sw_slice sw_frame_key(const sw_symbols *symbols, sw_id code_frame, sw_buffer *out);

/* The name of the frame's function, with which the key begins. */
sw_slice sw_frame_key_name(sw_slice key);

/* Interns the frame's parts in the order in which an importer does (model/importer.h). */
sw_id sw_frame_key_intern(sw_slice key, sw_interner *interner);
