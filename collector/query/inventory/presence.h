/* Which services have data in a selection, and for how long each was profiled. */
#pragma once

#include "query/profile/series_step.h"

/* A zeroed one is empty. */
typedef struct {
    sw_key_set services; /* in byte order */
    /* By service: for how long within the range some instance of it was recording CPU time. */
    SW_VEC(int64_t) profiled_ns;
    sw_series_survey survey;
} sw_presence;

/* It adds every selected upload to the coverage. Free it whatever the result. */
sw_status sw_presence_query(sw_scan *scan, sw_presence *presence, sw_error *error);
void sw_presence_free(sw_presence *presence);
