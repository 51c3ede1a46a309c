/* The querier service's methods that say what there is to select. */
#pragma once

#include "api/pyroscope/querier_call.h"

sw_querier_method sw_querier_profile_types;
sw_querier_method sw_querier_label_names;
sw_querier_method sw_querier_label_values;
sw_querier_method sw_querier_series;
sw_querier_method sw_querier_profile_stats;

/* Appends packed labels as field 1 of a message. */
void sw_querier_put_labels(sw_slice packed, sw_buffer *message);
