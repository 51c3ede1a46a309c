/* Reads the two selections of a comparison, upload by upload, into its table. */
#pragma once

#include "query/diff/functions.h"

typedef struct {
    sw_slice type;
    sw_slice counter;    /* if not empty, the counter that fills SW_ROW_COUNTER */
    bool needs_duration; /* leave out the uploads that state none */
} sw_diff_scan_options;

/* Fills a zeroed table, whose cells must be freed whatever the result. The pair and the functions come from the same
 * sides. Coverage is not added to, but for what is unreadable. */
sw_status sw_diff_scan(const sw_side sides[SW_SIDES], const sw_diff_scan_options *options, sw_profile_pair *pair,
                       const sw_diff_functions *functions, sw_diff_table *table, sw_error *error);
