/* The modules whose code frames lack names, and how much of the samples and crashes they are in. */
#pragma once

#include "query/profile/profile_view.h"

/* A stack counts once in a module's total, however often it enters the module. */
typedef struct {
    sw_slice name;
    sw_slice build_id;
    sw_top_entry samples; /* only `self` and `total`, not yet divided by the profile's divisor */
    sw_top_entry crashes;
} sw_unnamed_module;

/* A zeroed one is empty. */
typedef struct {
    sw_profile_view samples;
    sw_profile crashes;                /* each crash has the value 1 */
    SW_VEC(sw_unnamed_module) modules; /* the most needed first. Their text belongs to the profiles */
} sw_missing_symbols;

/* An empty `type` means the one that most of the selected uploads have. Free `missing` whatever the result. */
sw_status sw_missing_symbols_query(sw_scan *scan, sw_slice type, sw_missing_symbols *missing, sw_error *error);
void sw_missing_symbols_free(sw_missing_symbols *missing);
