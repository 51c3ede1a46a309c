/* How complete an answer is. Every reply carries one. A zeroed coverage is empty. */
#pragma once

#include "base/key_set.h"
#include "base/sum.h"
#include "model/recording.h"

typedef struct {
    int64_t uploads;
    /* The losses of those uploads. */
    sw_sum dropped_samples;
    sw_sum dropped_spans;
    sw_sum dropped_other;
    sw_sum paused_ns;
    sw_sum overhead_ns;
    sw_sum repairs;
    /* In the unit of the answer, and only if that was made from stacks: otherwise they are written as null. */
    bool has_stacks;
    sw_sum truncated_value;    /* in stacks that were cut short */
    sw_sum unsymbolized_value; /* in stacks whose innermost code frame has no function name */
    sw_key_set unreadable;     /* chunks and journal records that the answer may lack */
    bool lags;                 /* in a cluster: uploads acknowledged after `complete_until_ns` may be missing */
    int64_t complete_until_ns;
} sw_coverage;

void sw_coverage_add(sw_coverage *coverage, int64_t upload_count, const sw_losses *losses);

/* Adds the uploads of another coverage and their losses, and nothing else of it. */
void sw_coverage_add_losses(sw_coverage *into, const sw_coverage *from);

/* True when nothing was dropped, paused, cut short or unreadable. */
bool sw_coverage_is_complete(const sw_coverage *coverage);

void sw_coverage_free(sw_coverage *coverage);
