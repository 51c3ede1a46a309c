/* Who held up whom among the waits of one upload.
 *
 * The edges may branch and form cycles. So that each wait's time goes to exactly one root holder, they are pruned to a
 * forest: of the waits that its holder was stuck in, a wait keeps the one that overlaps it longest, and a cycle is
 * opened at the wait that began last, which is the one that closed it. */
#pragma once

#include "model/tables.h"

#define SW_CHAIN_MAX 16

/* References count from 1, and 0 is none. */
typedef struct {
    sw_id held_up_by;
    sw_id root; /* the wait at the end of its chain, perhaps itself: that one's holder was not waiting */
    sw_id first_state;
} sw_wait_links;

/* A zeroed graph is empty, and a graph can be built again. */
typedef struct {
    SW_VEC(sw_wait_links) waits; /* by row, from 0 */
    SW_VEC(sw_id) next_states;   /* by row of the holder states: the next of the same wait */
} sw_wait_graph;

/* Takes time in line with the number of rows. False when memory runs out. */
bool sw_wait_graph_build(sw_wait_graph *graph, const sw_table *waits, const sw_table *edges, const sw_table *states);

/* The rows of the waits from this one to its root, and how many they are. A longer chain than SW_CHAIN_MAX lacks the
 * waits just before its root. */
size_t sw_wait_graph_chain(const sw_wait_graph *graph, size_t row, size_t rows[SW_CHAIN_MAX], bool *shortened);

void sw_wait_graph_free(sw_wait_graph *graph);
