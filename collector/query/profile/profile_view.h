/* The questions about a selection's merged stacks, for any protocol: a spec in, a result out. */
#pragma once

#include "query/profile/flame.h"
#include "query/profile/lines.h"

typedef enum {
    SW_PROFILE_VIEW_STACKS, /* only the merged profile */
    SW_PROFILE_VIEW_EXPORT, /* the same, but its stacks are packed if they are many */
    SW_PROFILE_VIEW_TOP,
    SW_PROFILE_VIEW_FLAME,
    SW_PROFILE_VIEW_LINES,
} sw_profile_view_kind;

typedef struct {
    sw_slice type;
    sw_detail detail;
    bool script_leaves;             /* as in sw_profile */
    const sw_sample_filter *filter; /* or NULL */

    sw_profile_view_kind kind; /* which of the following applies */
    sw_listing top; /* its limit is at least 1. The list starts at the first entry, and may go on past the page */
    sw_flame_spec flame;
    sw_lines_spec lines;
} sw_profile_spec;

/* It must not move. A zeroed one is empty. */
typedef struct {
    sw_sample_type type; /* what the spec's turned out to mean */
    sw_profile profile;

    /* The one that was asked for is filled. */
    sw_packed_stacks packed;
    sw_top top;
    size_t top_count; /* with the entries that the limit left out */
    sw_flame flame;
    sw_lines lines;
} sw_profile_view;

/* Fills an empty view, which must be freed whatever the result, and the scan's coverage. */
sw_status sw_profile_view_query(sw_scan *scan, const sw_profile_spec *spec, sw_profile_view *view, sw_error *error);
void sw_profile_view_free(sw_profile_view *view);
