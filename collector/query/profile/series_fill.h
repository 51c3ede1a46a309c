/* One pass that adds the selected samples to a series' points. */
#pragma once

#include "query/profile/samples.h"
#include "query/profile/series.h"

/* The reader has been prepared, and `series` has its grouping and no points. */
sw_status sw_series_fill(sw_scan *scan, const sw_series_spec *spec, sw_sample_reader *reader, sw_series *series,
                         sw_error *error);
