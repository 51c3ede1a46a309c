/* A release against the one before it, over the stretches that the search for regressions compares. So it costs the
 * same however long each ran. */
#pragma once

#include "query/diff/diff.h"
#include "query/inventory/release_list.h"

/* It must not move. A zeroed one has no verdict. */
typedef struct {
    const char *type; /* NULL for a first release, and where the two have no profiles of time to compare */
    sw_diff diff;
    sw_buffer counters[SW_SIDES];
    sw_range ranges[SW_SIDES]; /* in whole seconds, as a link states them */

    sw_selector *selectors[SW_SIDES];
    sw_coverage coverages[SW_SIDES];
    sw_scan *scans[SW_SIDES];
} sw_release_verdict;

/* `selector` is the text of the selection's. Free the verdict whatever the result. */
sw_status sw_release_verdict_find(sw_release_verdict *verdict, const sw_selection *selection, sw_slice selector,
                                  const sw_listed_release *release, sw_error *error);
void sw_release_verdict_free(sw_release_verdict *verdict);
