/* Groups a chunk's series by the labels that have few values, such as a zone or a release. */
#pragma once

#include "base/slice.h"

/* Takes labels, from the one with the fewest values up, for as long as the groups stay few, about half as many as the
 * series at most. Sets each series' group, and returns the number of groups; 0 when memory runs out. */
size_t sw_rollup_groups_choose(const sw_slice *series, size_t series_count, uint32_t *groups);
