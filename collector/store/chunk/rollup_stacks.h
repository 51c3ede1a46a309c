/* Sums by stack, for the parts of rollups that are being built.
 *
 * Each layout numbers the stacks that it has met as slots, and a part's sums are pages of slots, made when first added
 * to. So heap profiles pay nothing for the stacks of CPU profiles, nor one release for those of the last. A slot has a
 * lane for each sample type, and then one for each level's high half. Whatever fails here, by overflow or for memory,
 * only costs a rollup its stacks. */
#pragma once

#include "store/chunk/table_codec.h"
#include "store/segment.h"

typedef struct {
    uint32_t *slots; /* by stack: its slot plus 1, or 0. NULL until one is met */
    uint32_t slot_count;
} sw_stack_slots;

/* Start with the first three. Everything else is zeroed. */
typedef struct {
    const sw_layout *layouts;
    size_t stack_count; /* stacks are handles below this */
    int64_t hold_unit_ns;

    size_t bytes; /* that slots and sums take */
    SW_VEC(sw_stack_slots) by_layout;

    /* The upload that was taken. */
    size_t rows;
    SW_VEC(uint32_t) row_slots;
    const int64_t *lanes[2 * SW_SAMPLE_TYPES_MAX];
    SW_VEC(int64_t) cells;
} sw_stack_adder;

/* Start with the layout. Everything else is zeroed. */
typedef struct {
    size_t layout;
    SW_VEC(int64_t *) pages; /* each by slot, then by lane; or NULL */
    size_t pages_made;
} sw_stack_sums;

/* Prepares one upload's samples, which must stay as they are while it is added. Here and below, `bytes_max` is how far
 * the adder's `bytes` may grow. */
bool sw_stack_adder_take(sw_stack_adder *adder, size_t layout, const sw_table *samples, int64_t hold_ns,
                         size_t bytes_max);
void sw_stack_adder_free(sw_stack_adder *adder);

/* These add the upload that was taken, or other sums, to sums of the same layout. */
bool sw_stack_sums_add_upload(sw_stack_adder *adder, sw_stack_sums *sums, size_t bytes_max);
bool sw_stack_sums_add(sw_stack_adder *adder, sw_stack_sums *sums, const sw_stack_sums *other, size_t bytes_max);

/* Appends a table for each half. Both are empty, and the result is false, if the sums do not fit or have more than
 * `rows_max` rows. */
bool sw_stack_sums_encode(const sw_stack_adder *adder, const sw_stack_sums *sums, size_t rows_max,
                          sw_table_streams *streams);

void sw_stack_sums_free(sw_stack_adder *adder, sw_stack_sums *sums);
