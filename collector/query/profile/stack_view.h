/* A profile's stacks, rearranged for drawing: cut down to one function or one path, or turned upside down.
 *
 * A function is named as it is shown, or as "name file:line:column" where its name is not unique. */
#pragma once

#include "query/profile/flame.h"

typedef struct {
    const sw_symbols *symbols; /* of the code frames */
    const sw_stack *stacks;
    size_t count;
    const sw_sum *values[SW_SIDES]; /* by stack; the base's may be NULL */

    struct sw_stack_store *store; /* what the last step made */
} sw_stack_view;

/* `base` may be NULL. */
static inline sw_stack_view sw_stack_view_of(const sw_profile *profile, const sw_profile_sums *base)
{
    return (sw_stack_view){.symbols = &profile->interner.symbols,
                           .stacks = profile->interner.symbols.stacks.items,
                           .count = profile->values.count,
                           .values = {base ? base->values : NULL, profile->values.items}};
}

/* Keeps what lies below the outermost call of the spec's function; or for callers what lies above it, innermost first,
 * which without a function is whole stacks reversed. Then keeps what lies below the root's path of names: several
 * nodes may have that path, and are merged. Then keeps what the search finds. */
sw_status sw_stack_view_arrange(sw_stack_view *view, const sw_flame_spec *spec, sw_error *error);

void sw_stack_view_free(sw_stack_view *view);
