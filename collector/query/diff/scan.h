/* Reads the two selections of a comparison, upload by upload, into its table. */
#pragma once

#include "query/diff/diff.h"

/* Call it once `pair` and `functions` are built. Coverage is not added to, but for what is unreadable. */
sw_status sw_diff_scan(sw_diff *diff, sw_error *error);
