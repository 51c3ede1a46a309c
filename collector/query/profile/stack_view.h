/* A profile's stacks, rearranged for drawing: cut down to one function or one path, or turned upside down.
 *
 * Each step replaces the view's stacks, and returns false when memory runs out. A function is named as it is shown, or
 * as "name file:line:column" where its name is not unique. */
#pragma once

#include "query/profile/profile_pair.h"

/* Start with the first four members. Everything else is zeroed. */
typedef struct {
    const sw_symbols *symbols; /* of the code frames */
    const sw_stack *stacks;
    size_t count;
    const sw_sum *values[SW_SIDES]; /* by stack; the base's may be NULL */

    struct sw_stack_store *store; /* what the last step made */
} sw_stack_view;

/* Keeps what lies below a path of names. Several nodes may have that path, and are merged. */
bool sw_stack_view_zoom(sw_stack_view *view, const sw_slice *path, size_t depth);

/* Keeps what lies below the outermost call of a function. */
bool sw_stack_view_callees(sw_stack_view *view, sw_slice function);

/* Keeps what lies above that call, innermost first. With an empty name it reverses whole stacks. */
bool sw_stack_view_callers(sw_stack_view *view, sw_slice function);

void sw_stack_view_free(sw_stack_view *view);
