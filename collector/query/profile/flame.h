/* A profile, or two over the same symbols, as a tree that is small enough to draw. */
#pragma once

#include "encoding/json/writer.h"
#include "query/profile/profile_pair.h"

#define SW_FLAME_NODES_DEFAULT 2048

typedef struct {
    size_t nodes_max;  /* the root included; 0 for all */
    sw_slice function; /* if not empty, the root: only stacks that pass through it are drawn */
    bool callers;      /* a node's children are its callers */
    /* To zoom, after those: the names on the way from the root to the node that takes its place. */
    const sw_slice *root;
    size_t root_depth;
    const sw_profile_sums *base; /* or NULL: other values to draw beside the profile's */
} sw_flame_options;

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

/* In preorder, with siblings by name. */
typedef SW_VEC(sw_flame_node) sw_flame;

/* Fills an empty list. The profile has SW_DETAIL_FUNCTIONS, SW_DETAIL_LINES or SW_DETAIL_ADDRESSES. */
sw_status sw_flame_build(const sw_profile *profile, const sw_flame_options *options, sw_flame *flame, sw_error *error);

/* Writes "total", "nodes" and "cut" as members of the open object; docs/queries.md describes them. */
sw_status sw_flame_write(const sw_profile *profile, const sw_flame_options *options, sw_json_writer *json,
                         sw_error *error);
