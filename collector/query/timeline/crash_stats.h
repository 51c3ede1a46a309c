/* Counts of crashes, by signal or exception. Unlike their groups, these do not change when symbols arrive. */
#pragma once

#include "query/timeline/aggregator.h"

/* The names are ranked by count, and the unhandled crashes are the notable ones. */
typedef sw_name_counts sw_crash_stats;

extern const sw_aggregator sw_crash_aggregator;
