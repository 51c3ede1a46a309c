/* Stacks as viewers show them: by function, without lines and addresses. Functions are told apart as queries tell them
 * apart: by name, and by place too where the name is local. */
#pragma once

#include "base/key_set.h"
#include "model/symbols.h"

typedef struct {
    sw_slice name;
    sw_id code_frame; /* the first one that is in it */
} sw_shown_function;

/* Node 0 is the empty stack. A parent comes before its children. */
typedef struct {
    uint32_t parent;
    uint32_t function;
    uint32_t depth;
} sw_function_node;

typedef struct {
    SW_VEC(sw_shown_function) functions;
    SW_VEC(sw_function_node) nodes;
    SW_VEC(uint32_t) code_frame_functions; /* by code frame */
    SW_VEC(uint32_t) stack_nodes;          /* by stack */
    sw_key_set keys;
} sw_function_tree;

/* Zeroes the tree first. False when memory runs out; it must still be freed. */
bool sw_function_tree_build(sw_function_tree *tree, const sw_symbols *symbols);
void sw_function_tree_free(sw_function_tree *tree);

/* The function of the model that a shown one stands for; blank if its code frames have none. */
static inline const sw_function *sw_shown_function_source(const sw_shown_function *shown, const sw_symbols *symbols)
{
    return &symbols->functions.items[symbols->code_frames.items[shown->code_frame].function];
}
