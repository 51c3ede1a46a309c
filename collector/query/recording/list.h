/* Lists recordings. A recording is in a range if it starts there. */
#pragma once

#include "query/list/listing.h"
#include "query/recording/header.h"

/* The values of a listing's order. It ends with NULL. Recordings that are equal in one run from the latest start to
 * the earliest, and by id among equal starts. */
extern const char *const sw_recording_columns[];

/* A place in the list, in its usual order. */
typedef struct {
    int64_t start_ns;
    sw_identity id;
} sw_list_position;

#define SW_LIST_START ((sw_list_position){.start_ns = INT64_MAX})

/* A zeroed one is empty. */
typedef struct {
    SW_VEC(sw_recording_header) headers;
    size_t total; /* on all pages */
    bool more;
} sw_recording_list;

/* Fills a list with a page of the recordings after a position, in memory that follows the offset and the limit. A
 * matcher that names no label chooses the recordings in which some record passes it. */
sw_status sw_recordings_list(sw_scan *scan, const sw_listing *listing, sw_list_position after, sw_recording_list *list,
                             sw_error *error);
void sw_recording_list_free(sw_recording_list *list);

/* Recordings that the range hides although they arrived in it, such as a file that is uploaded a week after it was
 * recorded. Those that start just outside are not counted, since every live service has some. */
typedef struct {
    sw_recording_list latest; /* its one header is the last to arrive */
    sw_range starts;
} sw_hidden_recordings;

/* Fills a zeroed one, whose list must be freed whatever the result. */
sw_status sw_recordings_find_hidden(sw_scan *scan, sw_slice search, sw_hidden_recordings *hidden, sw_error *error);
