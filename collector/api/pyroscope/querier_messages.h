/* The names and numbers of the fields that the querier service's methods take and give. */
#pragma once

#include "api/pyroscope/connect.h"

extern const sw_connect_messages sw_profile_types_messages;
extern const sw_connect_messages sw_label_names_messages;
extern const sw_connect_messages sw_label_values_messages;
extern const sw_connect_messages sw_series_messages;
extern const sw_connect_messages sw_profile_stats_messages;
extern const sw_connect_messages sw_merge_stacktraces_messages;
extern const sw_connect_messages sw_merge_span_profile_messages;
extern const sw_connect_messages sw_merge_profile_messages;
extern const sw_connect_messages sw_select_series_messages;
extern const sw_connect_messages sw_diff_messages;
extern const sw_connect_messages sw_feature_flags_messages;

enum {
    SW_QUERIER_FORMAT_FLAME_GRAPH = 1,
    SW_QUERIER_FORMAT_PPROF = 4,
};

enum {
    SW_QUERIER_AVERAGE = 1
};
