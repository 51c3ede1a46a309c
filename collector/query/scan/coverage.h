/* How complete an answer is. Every reply carries one. A zeroed coverage is empty. */
#pragma once

#include "base/key_set.h"
#include "base/sum.h"
#include "model/recording.h"

/* The outermost function of CPU time that the kernel charged to a process and that no sample explains. */
#define SW_NOT_SAMPLED "(not sampled)"

typedef struct {
    /* The losses of the uploads. */
    sw_sum dropped_samples;
    sw_sum dropped_spans;
    sw_sum dropped_other;
    sw_sum paused_ns;
    sw_sum overhead_ns;
    sw_sum repairs;
    sw_sum skipped_records;
    sw_sum left_out_uploads;
    sw_sum baseline_uploads;
    /* In the unit of the answer, and only with `has_stacks`: otherwise they are written as null. */
    sw_sum truncated_value;    /* in stacks that were cut short */
    sw_sum unsymbolized_value; /* in stacks whose innermost code frame has no function name */
    sw_sum unsampled_value;    /* in stacks under SW_NOT_SAMPLED */
    sw_sum total_value;        /* of which those are parts */
    int64_t uploads;
    int64_t removed_until_ns; /* if not 0, recordings of the range up to this time were removed for age or room */
    /* Reports that were acknowledged and are not crashes in the store, in an answer about crashes. */
    int64_t pending_crashes;
    int64_t failed_crashes;
    sw_key_set unreadable; /* chunks and journal records that the answer may lack */
    int64_t complete_until_ns;
    bool lags;       /* in a cluster: uploads acknowledged after `complete_until_ns` may be missing */
    bool has_stacks; /* the answer was made from stacks */
} sw_coverage;

void sw_coverage_add(sw_coverage *coverage, int64_t upload_count, const sw_losses *losses);

/* Undoes adding one upload. */
void sw_coverage_subtract(sw_coverage *coverage, const sw_losses *losses);

/* Adds the uploads of another coverage and their losses, and nothing else of it. */
void sw_coverage_add_losses(sw_coverage *into, const sw_coverage *from);

/* False when memory runs out. */
bool sw_coverage_add_unreadable(sw_coverage *coverage, const sw_key_set *names);

/* True when nothing was dropped, skipped, left out, removed, paused, cut short, unprocessed or unreadable, and at most
 * a twentieth was not sampled. */
bool sw_coverage_is_complete(const sw_coverage *coverage);

void sw_coverage_free(sw_coverage *coverage);
