/* A cohort: the samples that were taken inside chosen render frames or spans, on the same thread.
 *
 * The interval and the sample may come in different uploads, as with the pages of a capture or a client's consecutive
 * batches. So a thread with an id is known by its series, capture, process id and thread id, and only a thread without
 * one by its upload and track. An interval that lies on no thread applies to the threads on which its lane's spans
 * ran, and failing those to its whole recording. An interval includes its start and not its end. */
#pragma once

#include "query/profile/sample_filter.h"

typedef enum {
    SW_COHORT_NO_FRAMES, /* render frames play no part */
    SW_COHORT_OVER_BUDGET,
    SW_COHORT_WITHIN_BUDGET,
} sw_cohort_frames;

/* Where both render frames and spans are chosen, a sample must lie inside one of each. */
typedef struct {
    sw_cohort_frames frames;
    bool by_spans;
    sw_slice span_name;  /* empty for any */
    int64_t span_min_ns; /* both included */
    int64_t span_max_ns;
    bool outside; /* keeps the other timed samples instead */
} sw_cohort_spec;

/* A zeroed spec chooses no cohort. */
static inline bool sw_cohort_is_chosen(const sw_cohort_spec *spec)
{
    return spec->frames || spec->by_spans;
}

typedef struct {
    int64_t render_frames; /* the intervals that were found */
    int64_t spans;
    sw_sum selected_value; /* of the samples that the filter saw, kept or not */
    sw_sum untimed_value;  /* of those that it left out because they have no time */
} sw_cohort_counts;

typedef struct sw_cohort sw_cohort;

/* Finds the intervals that overlap the scan's range. Matchers on attributes and threads choose only among samples.
 * The cohort is NULL if the spec chooses none, and on failure. */
sw_status sw_cohort_build(sw_scan *scan, const sw_cohort_spec *spec, sw_cohort **cohort, sw_error *error);

/* The rest accept NULL, which is no cohort. */
void sw_cohort_close(sw_cohort *cohort);

/* For one pass over the samples. */
const sw_sample_filter *sw_cohort_filter(sw_cohort *cohort);

/* Forgets what the filter saw, so that it can serve another pass. */
void sw_cohort_rewind(sw_cohort *cohort);

const sw_cohort_counts *sw_cohort_count(const sw_cohort *cohort);
