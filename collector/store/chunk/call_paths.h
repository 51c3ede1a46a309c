/* Works out a chunk's call paths (segment.h) from its symbols. */
#pragma once

#include "store/chunk/symbol_codec.h"
#include "store/segment.h"

/* A zeroed one is empty. */
typedef struct {
    sw_call_paths paths;
    size_t handle_count;
    sw_id *numbers; /* by the handle of a stack: its path */
    sw_id *stacks;  /* these two are those of `paths` */
    sw_identity *identities;
} sw_chunk_paths;

/* False when memory runs out; it must be freed either way. */
bool sw_chunk_paths_make(const sw_decoded_symbols *decoded, sw_chunk_paths *made);

size_t sw_chunk_paths_bytes(const sw_chunk_paths *paths);
void sw_chunk_paths_free(sw_chunk_paths *paths);
