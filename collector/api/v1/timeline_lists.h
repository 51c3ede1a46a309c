/* The orders of the lists in timeline replies. The first column of each is the order that its statistics come in. */
#pragma once

#include "query/list/listing.h"

typedef struct {
    const char *const *names; /* as in sw_list_rows */
    sw_cell (*cell)(const void *item, size_t column);
} sw_timeline_columns;

extern const sw_timeline_columns sw_frame_share_columns;
extern const sw_timeline_columns sw_frame_group_columns; /* of sw_timeline_group */
extern const sw_timeline_columns sw_span_columns;        /* they begin with those of sw_span_order */
extern const sw_timeline_columns sw_pause_columns;
extern const sw_timeline_columns sw_wait_columns;
extern const sw_timeline_columns sw_holder_state_columns;
