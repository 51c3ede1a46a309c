/* Stacks that are too many for one profile, at a few bytes each.
 *
 * It is a merge sort. Whenever a profile outgrows its share of memory it is written out as a run: its nodes in
 * preorder, with siblings in the order of their frames' keys (frame_key.h). Reading merges the runs, and gives the
 * nodes of the tree that one profile would have held, in the same order and with the same sums. */
#pragma once

#include "base/cursor.h"
#include "query/profile/top.h"

/* A zeroed one is empty. */
typedef SW_VEC(struct sw_stack_run) sw_packed_stacks;

struct sw_stack_run {
    sw_buffer keys;                            /* each with its size */
    sw_buffer nodes;                           /* each a depth, where its key starts, and its sums */
    SW_VEC(struct sw_packed_subtree) subtrees; /* the larger ones, in preorder */
    bool has_totals;
};

/* These are false when memory runs out. */

/* Adds a tree, whose `values` run beside its `stacks`. */
bool sw_packed_add_tree(sw_packed_stacks *packed, const sw_symbols *symbols, const sw_stack *stacks,
                        const sw_sum *values, size_t count);

/* Adds no tree, only each code frame's sums, as nodes of depth 1. `entries` runs beside the code frames. */
bool sw_packed_add_entries(sw_packed_stacks *packed, const sw_symbols *symbols, const sw_top_entry *entries);

/* Leaves `from` empty. */
bool sw_packed_take_over(sw_packed_stacks *into, sw_packed_stacks *from);

void sw_packed_free(sw_packed_stacks *packed);

/* The sums of a node's descendants, as in sw_call_node. */
typedef struct {
    sw_sum total;
    sw_sum weight;
    uint32_t descendants;
} sw_packed_below;

typedef struct {
    sw_packed_below skipped; /* if its descendants will not be given; otherwise zeroed */
    sw_sum self;
    sw_sum total; /* only from sw_packed_add_entries */
    sw_slice key; /* borrowed from the runs; empty for the root */
    size_t depth;
} sw_packed_node;

typedef struct {
    struct sw_run_reader *runs;
    struct sw_run_reader **heap; /* those that have a node left */
    size_t count;
    struct sw_run_reader **equals; /* scratch, in the heap's block */
    sw_sum weight_min; /* may be raised at any time: a node that weighs less may come without its descendants */
} sw_packed_reader;

/* The reader must be freed either way. */
bool sw_packed_read(const sw_packed_stacks *packed, sw_packed_reader *reader);

/* False after the last. Values may have cancelled out, so a node can have nothing at or below it. */
bool sw_packed_next(sw_packed_reader *reader, sw_packed_node *node);

void sw_packed_reader_free(sw_packed_reader *reader);
