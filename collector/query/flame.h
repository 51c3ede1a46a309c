/* A profile as a tree that is small enough to draw. */
#pragma once

#include "base/json_writer.h"
#include "query/profile.h"

#define SW_FLAME_NODES_DEFAULT 2048

typedef struct {
    size_t nodes_max; /* the root included; 0 for all */
    /* To zoom: the names on the way from the outermost caller to the node that becomes the root. */
    const sw_slice *root;
    size_t root_depth;
} sw_flame_options;

/* Writes "total", "nodes" and "cut" as members of the open object; docs/queries.md describes them. The profile has
 * SW_DETAIL_FUNCTIONS, SW_DETAIL_LINES or SW_DETAIL_ADDRESSES. */
sw_status sw_flame_write(const sw_profile *profile, const sw_flame_options *options, sw_json_writer *json,
                         sw_error *error);
