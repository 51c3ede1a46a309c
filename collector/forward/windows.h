/* Adds up some uploads of one segment by window of time, kept labels, kind and sample type. */
#pragma once

#include "forward/kinds.h"

typedef struct {
    int64_t window_ns;
    bool all_labels;
    sw_key_set labels; /* the names of those to keep */
} sw_window_rules;

/* What becomes one message. */
typedef struct {
    int64_t start_ns;
    sw_slice labels; /* packed */

    const sw_timeline_kind *kind; /* NULL for samples */
    void *stats;                  /* of the kind's aggregator */

    sw_sample_type type;
    sw_slice profile;
    SW_KEYED_TABLE(sw_sum) stacks; /* by the segment's stack id */
    int64_t snapshots;             /* these two for levels only */
    sw_keyed_table_index series;
} sw_window;

/* Set the first five fields and zero the rest. It borrows from the segment, which must stay loaded. */
typedef struct {
    const sw_window_rules *rules;
    sw_segment *segment;
    int64_t from_ns; /* records that count outside [from_ns, until_ns) are left out */
    int64_t until_ns;
    size_t count_max; /* SW_ERR_LIMIT past this many windows */

    SW_VEC(sw_window) all;
    size_t weight; /* grows with the memory in use: about one for each sum that is kept */

    sw_key_set keys;  /* of `all` */
    sw_key_set names; /* kept labels and sample types, numbered for the keys */
    sw_row_source source;
    SW_VEC(uint32_t) run;
    sw_buffer scratch;
} sw_windows;

/* Adds the upload at `position` of the segment's open block. SW_ERR_CORRUPT means that some of its tables were damaged
 * and the others were added. After any other failure the windows can only be freed. */
sw_status sw_windows_add(sw_windows *windows, const sw_upload *upload, size_t position, sw_error *error);

void sw_windows_free(sw_windows *windows);
