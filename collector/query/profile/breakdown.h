/* One sample type's total for each group, such as each route or pod. */
#pragma once

#include "query/list/listing.h"
#include "query/profile/series.h"

/* The orders, and then NULL. */
extern const char *const sw_breakdown_columns[];

/* A zeroed one is empty. */
typedef struct {
    sw_series series;  /* a run for each group, whose total heeds the selection's `spread` */
    sw_list_page page; /* of the runs */
} sw_breakdown;

/* Of the spec, only the type, the groups and the filter are read. Free the result whatever the status. */
sw_status sw_breakdown_build(sw_scan *scan, const sw_series_spec *spec, const sw_listing *listing,
                             sw_breakdown *breakdown, sw_error *error);
void sw_breakdown_free(sw_breakdown *breakdown);
