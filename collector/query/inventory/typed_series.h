/* Series as Pyroscope counts them: one for each set of labels and profile type, with the type's parts among its labels.
 */
#pragma once

#include "query/scan/scan.h"
#include "query/scan/type_selector.h"

/* Adds to `found` the packed labels of each selected series: only those with these names, if any are given. */
sw_status sw_typed_series_find(sw_scan *scan, sw_type_selector *types, const sw_slice *names, size_t name_count,
                               sw_key_set *found, sw_error *error);

/* From the first start to the last of the selected uploads that have a profile type; empty if there are none. */
sw_status sw_typed_series_extent(sw_scan *scan, sw_range *starts, sw_error *error);
