/* A profile, or two over the same symbols, as a tree that is small enough to draw. */
#pragma once

#include "query/profile/profile_pair.h"

#define SW_FLAME_NODES_DEFAULT 2048

typedef struct {
    size_t nodes_max;  /* the root included; 0 for all */
    sw_slice function; /* if not empty, the root: only stacks that pass through it are drawn */
    bool callers;      /* a node's children are its callers */
    /* To zoom, after those: the names on the way from the root to the node that takes its place. */
    SW_VEC(sw_slice) root;
    sw_slice search; /* last: only stacks that pass through a node which it finds are drawn. As in name_search.h */
    const sw_profile_sums *base; /* or NULL: other values to draw beside the profile's */
} sw_flame_spec;

/* Empty if the root is the whole profile. */
static inline sw_slice sw_flame_root_function(const sw_flame_spec *spec)
{
    return spec->root.count ? spec->root.items[spec->root.count - 1] : spec->function;
}

/* Not yet divided by the profile's divisor. */
typedef struct {
    sw_sum self;
    sw_sum total;
    sw_sum cut; /* the total of its children that are not drawn */
} sw_flame_sums;

typedef struct {
    sw_flame_sums sums[SW_SIDES];
    sw_id code_frame; /* 0 for the root */
    uint32_t parent;  /* a position in the list */
    uint32_t depth;
    uint32_t cut_nodes;
} sw_flame_node;

/* It borrows the profile, and what the spec points at. */
typedef struct {
    const sw_profile *profile;
    const sw_profile_sums *base; /* or NULL */
    sw_slice root_name;
    SW_VEC(sw_flame_node) nodes; /* in preorder, with siblings by name */
} sw_flame;

/* A flame graph that has no nodes yet. */
sw_flame sw_flame_blank(const sw_profile *profile, const sw_flame_spec *spec);

/* The nodes must be freed whatever the result. The profile has any detail but SW_DETAIL_EVERYTHING. */
sw_status sw_flame_build(const sw_profile *profile, const sw_flame_spec *spec, sw_flame *flame, sw_error *error);
