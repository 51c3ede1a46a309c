/* Adds up some uploads of one segment by window of time, kept labels, kind and sample type. */
#pragma once

#include "base/keyed_table.h"
#include "forward/crash_groups.h"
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
    sw_group_counts groups;       /* for crashes only */

    bool missed; /* it has only a coverage, of profiles of this type that never arrived */
    sw_sample_type type;
    sw_slice profile;
    SW_KEYED_TABLE(sw_sum) stacks; /* by the scan's stack id */
    sw_keyed_table_index series;   /* for levels only */
    sw_coverage coverage;          /* of the uploads that start in it */
    int64_t undated_uploads;
    double instance_seconds;
} sw_window;

/* Set the first four fields and zero the rest. It borrows from the scan's segment, and is read before that ends. */
typedef struct {
    const sw_window_rules *rules;
    sw_range range;          /* records that count outside it are left out */
    size_t count_max;        /* SW_ERR_LIMIT past this many windows */
    sw_group_finder *finder; /* it outlives the windows */

    SW_VEC(sw_window) all;
    size_t weight; /* grows with the memory in use: about one for each sum that is kept */

    sw_key_set keys;       /* of `all` */
    sw_key_set label_sets; /* the kept labels of each series */
    size_t label_set;      /* the upload's */
    sw_row_source source;
    SW_VEC(uint32_t) run;
    sw_buffer scratch;
} sw_windows;

/* Adds the visit's upload, in a pass over whole uploads. SW_ERR_CORRUPT means that some of its tables were damaged and
 * the others were added. After any other failure the windows can only be freed. */
sw_status sw_windows_add(sw_windows *windows, sw_visit *visit, sw_error *error);

void sw_windows_free(sw_windows *windows);
