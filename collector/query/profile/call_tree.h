/* Stacks seen from above: each one's callees, and the sums of all that lies below it. Node 0 is the root. */
#pragma once

#include "base/sum.h"
#include "model/symbols.h"

typedef struct {
    sw_sum total;
    sw_sum weight; /* the total with every value taken as positive, so it never exceeds the parent's */
    sw_id first_child;
    sw_id next_sibling;
    uint32_t descendants;
} sw_call_node;

/* A node for each stack, for sw_free; NULL when memory runs out. `values` runs beside `stacks`. A stack with no weight
 * is nobody's child: whether it exists at all depends on how the data was stored. Siblings are in no fixed order. */
sw_call_node *sw_call_tree_build(const sw_stack *stacks, const sw_sum *values, size_t count);

/* Puts every node's children in the order of sw_code_frame_compare. False when memory runs out. */
bool sw_call_tree_sort(sw_call_node *nodes, const sw_stack *stacks, const sw_symbols *symbols);

/* Leaves only the widest nodes from `root` down linked, `root` among them. They are chosen from it outwards, so they
 * stay connected. Sums and `descendants` still describe the whole tree. Ties between siblings go by their code frames,
 * or by id if `symbols` is NULL. `narrowest` is the weight of the last one chosen. False when memory runs out. */
bool sw_call_tree_choose(sw_call_node *nodes, const sw_stack *stacks, const sw_symbols *symbols, sw_id root,
                         size_t nodes_max, sw_sum *narrowest);

/* The node after `node` in preorder, or 0 after the last. */
static inline sw_id sw_call_tree_next(const sw_call_node *nodes, const sw_stack *stacks, sw_id node)
{
    if (nodes[node].first_child)
        return nodes[node].first_child;
    while (node && !nodes[node].next_sibling)
        node = stacks[node].parent;
    return nodes[node].next_sibling;
}
