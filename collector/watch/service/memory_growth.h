/* How fast the memory in use grows at each allocation site, measured as the search for leaks measures it. */
#pragma once

#include "query/list/listing.h"
#include "watch/judge/growth.h"

/* A zeroed one is empty. */
typedef struct {
    sw_range range;   /* that was measured */
    bool is_cut;      /* as in sw_latest */
    sw_growth growth; /* its growers are all the sites that grew, as means over the instances that were examined */
} sw_memory_growth;

/* Free its growth whatever the result. */
sw_status sw_memory_growth_query(sw_scan *scan, sw_memory_growth *found, sw_error *error);

sw_list_rows sw_memory_growth_rows(const sw_memory_growth *found);
