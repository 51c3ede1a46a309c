/* Adds samples to the cells of a comparison's table, for one side and pass at a time.
 *
 * A stack counts in the rows of all its callers, which is dear to do for each sample. So amounts are first added up by
 * cell and stack, and the callers are followed once, when the pass ends. They are whole numbers, whose sums do not
 * depend on their order. */
#pragma once

#include "query/diff/functions.h"
#include "query/diff/matching.h"

/* Start with the first four. Everything else is zeroed. */
typedef struct {
    sw_diff_table *table;
    const sw_diff_functions *functions;
    const sw_matching *matching;
    sw_profile *profile;

    size_t side;
    uint32_t cuts;         /* that the pass fills (SW_BIT) */
    size_t cells[SW_CUTS]; /* where the next values go. Flush before changing these two */
    double weight;

    SW_VEC(double) pending; /* by row */
    SW_VEC(uint32_t) pending_rows;

    /* The profile's stacks that samples end in are numbered as "leaves", from 1. */
    sw_tally tally;
    const sw_symbols *symbols;       /* of the segment, once the tally is attached to them */
    const sw_call_paths *paths;      /* of the segment, if its rows hold those */
    SW_VEC(uint32_t) segment_leaves; /* by what its rows hold; 0 until it is looked up */
    SW_VEC(uint32_t) stack_leaves;
    SW_VEC(sw_id) leaf_stacks;
    size_t summed_leaves;  /* so many have room in `leaf_sums`; the samples of the others are added one by one */
    int64_t *leaf_sums;    /* by cell, of the cuts that the pass fills, and then by leaf */
    size_t leaf_sum_count; /* they are kept for the next pass, in which `summed_leaves` is 0 until they are used */
    bool failed;
} sw_cell_adder;

/* The table has been allocated. False when memory runs out. */
bool sw_cell_adder_begin_pass(sw_cell_adder *adder, size_t side, uint32_t cuts);
sw_status sw_cell_adder_end_pass(sw_cell_adder *adder, sw_error *error);

/* For a pass over samples. `by_paths` allows the segment's rows to be read as call paths. */
sw_status sw_cell_adder_begin_segment(sw_cell_adder *adder, sw_visit *visit, bool by_paths, sw_error *error);
sw_status sw_cell_adder_end_segment(sw_cell_adder *adder, sw_error *error);

/* These two add to the pending sums, which a flush moves to the cells, times the weight. */
void sw_cell_adder_add(sw_cell_adder *adder, uint32_t row, double value);
sw_status sw_cell_adder_add_sample(sw_cell_adder *adder, sw_visit *visit, sw_id stack, int64_t value, sw_error *error);
void sw_cell_adder_flush(sw_cell_adder *adder);

/* Quicker, for samples with a weight of 1 or -1. It also needs a flush. */
sw_status sw_cell_adder_add_amounts(sw_cell_adder *adder, sw_visit *visit, const sw_rows *rows, const int64_t *values,
                                    sw_error *error);

void sw_cell_adder_free(sw_cell_adder *adder);
