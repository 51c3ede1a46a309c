/* Lists recordings. A recording is in a range if it starts there. */
#pragma once

#include "query/recording/header.h"

/* A place in the list, which runs from the latest start to the earliest, and by id among equal starts. */
typedef struct {
    int64_t start_ns;
    sw_identity id;
} sw_list_position;

#define SW_LIST_START ((sw_list_position){.start_ns = INT64_MAX})

typedef struct {
    SW_VEC(sw_recording_header) headers;
    bool more;
} sw_recording_list;

/* Fills a zeroed list with the first `limit` recordings after a position, in memory that follows the limit. A matcher
 * that names no label chooses the recordings in which some record passes it. */
sw_status sw_recordings_list(sw_scan *scan, sw_list_position after, size_t limit, sw_recording_list *list,
                             sw_error *error);
void sw_recording_list_free(sw_recording_list *list);
