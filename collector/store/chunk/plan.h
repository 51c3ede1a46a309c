/* The first of the two passes that make a chunk: finds what the segments' uploads really use, merges it, and orders it.
 * Whatever only deleted uploads used is left behind. */
#pragma once

#include "base/key_set.h"
#include "store/chunk/symbol_order.h"
#include "store/segment.h"

typedef struct {
    sw_segment *const *segments; /* in order of their numbers */
    size_t segment_count;
    bool drop_deleted;
    /* Asked now and then, if set. When it says yes the work ends with SW_ERR_BUSY. */
    bool (*cancelled)(void *context);
    void *context;
    size_t current; /* the segment being read; after SW_ERR_CORRUPT, the damaged one */
} sw_chunk_sources;

/* Calls `visit` for each upload of the current segment that goes into the chunk, with its block open. */
typedef sw_status sw_source_visitor(void *context, sw_segment *segment, const sw_block *block, size_t position,
                                    sw_error *error);
sw_status sw_chunk_sources_visit(const sw_chunk_sources *sources, sw_source_visitor *visit, void *context,
                                 sw_error *error);

/* From one segment's positions and ids to the new chunk's. */
typedef struct {
    SW_VEC(sw_id) series;
    SW_VEC(sw_id) layouts;
    SW_VEC(sw_id) handles[SW_SYMBOL_KINDS];
    SW_VEC(sw_id) attribute_ids;
} sw_segment_map;

typedef struct {
    int64_t start_ns;
    sw_id series; /* positions in the new chunk */
    sw_id layout;
    uint64_t sample_rows;
} sw_planned_upload;

/* The stacks that have one popularity. */
typedef struct {
    uint64_t count;
    uint64_t uses;
} sw_stack_class;

/* A zeroed one is empty. */
typedef struct {
    sw_interner merged;
    sw_use_counts uses[SW_SYMBOL_KINDS];
    sw_ordered_symbols ordered;
    size_t stack_handle_count;
    sw_key_set series;
    sw_key_set packed_layouts;
    SW_VEC(sw_layout) layouts;
    sw_key_set attribute_keys;
    SW_VEC(int64_t) key_bits; /* by handle of a list of attributes: the sw_sample_key_bit of each of its keys */
    SW_VEC(sw_segment_map) maps;
    SW_VEC(sw_planned_upload) uploads;
    sw_stack_class stacks_by_popularity[64];
    uint64_t sample_rows;
    uint32_t symbol_columns[SW_TABLES]; /* those that hold ids (SW_BIT) */
} sw_chunk_plan;

sw_status sw_chunk_plan_make(sw_chunk_sources *sources, sw_chunk_plan *plan, sw_error *error);

/* Frees the symbols, once they are written. */
void sw_chunk_plan_drop_symbols(sw_chunk_plan *plan);
void sw_chunk_plan_free(sw_chunk_plan *plan);
