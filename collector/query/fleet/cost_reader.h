/* Adds up one service's CPU samples by function and by library. Samples are first summed by stack, so only the code
 * frames that have time are identified, and each wording of one only once for the service. */
#pragma once

#include "query/fleet/service_costs.h"
#include "query/list/listing.h"

/* Where a code frame's time goes: a position in each table. */
typedef struct {
    uint32_t function;
    uint32_t library;
} sw_cost_place;

/* One thread's. Start with `filter`; everything else is zeroed. */
typedef struct {
    const sw_code_filter *filter;
    sw_service_costs costs;

    sw_coverage *coverage;
    sw_known_code wanted;
    sw_name_pool wanted_names;
    sw_list_search search;
    sw_key_set wordings;
    SW_VEC(sw_cost_place) by_wording;
    const sw_symbols *symbols; /* of the segment, once it has a row */
    SW_VEC(sw_sum) sums;       /* by stack */
    SW_VEC(uint32_t) by_frame; /* a wording plus 1 */
    sw_buffer key;
    sw_buffer shown;
} sw_cost_reader;

void sw_cost_reader_begin(sw_cost_reader *reader);

/* Replaces `costs` with those of a scan of one service, and adds to that scan's coverage. */
sw_status sw_cost_reader_run(sw_cost_reader *reader, sw_scan *scan, sw_error *error);

/* Frees it. */
sw_status sw_cost_reader_end(sw_cost_reader *reader, sw_error *error);

/* The position in the layout of CPU time, which uploads are converted to wherever they tell it; or -1. */
int sw_cpu_time_find(const sw_layout *layout);
