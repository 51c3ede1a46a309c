/* The recordings before and after one, from the same producer: those with its labels, format and profile name.
 *
 * A client sends each record when it ends, so a render frame that is under way at a flush has spans in two uploads. */
#pragma once

#include "query/recording/header.h"

typedef struct {
    sw_identity id; /* not set if there is none */
    int64_t start_ns;
} sw_neighbour;

typedef struct {
    sw_neighbour previous;
    sw_neighbour next;
    sw_range reach; /* the recording's own time, and that of the render frames that cross its ends */
} sw_neighbours;

sw_status sw_neighbours_find(sw_scan *scan, const sw_recording_header *header, sw_neighbours *found, sw_error *error);

/* Whether the upload is of the same producer, and covers another time. Two that cover one time are two programs. */
bool sw_upload_continues(const sw_recording_header *header, const sw_visit *visit);
