/* The functions of a verdict, searched, sorted and paged. */
#pragma once

#include "query/diff/diff.h"
#include "query/list/listing.h"

/* The orders, and then NULL. The first is that of the verdict's `blames`. */
extern const char *const sw_change_columns[];

/* The page's rows are positions in `blames`, which loses the functions that the search does not find. Free the page
 * whatever the result. */
sw_status sw_changes_list(sw_diff *diff, const sw_listing *listing, sw_list_page *page, sw_error *error);
