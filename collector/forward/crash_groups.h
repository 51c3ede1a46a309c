/* Counts a window's crashes by group. */
#pragma once

#include "base/keyed_table.h"
#include "crash/grouping/classifier.h"
#include "forward/draft.h"

/* Finds the groups of one service's crashes. Set `source`, and the classifier as it asks; everything else is zeroed. */
typedef struct {
    sw_source *source;
    sw_crash_classifier classifier;
    /* By the low half of a signature that has a saved record. Any other signature will be its group's id. */
    SW_KEYED_TABLE(sw_identity) ids;
    bool has_ids;
} sw_group_finder;

void sw_group_finder_free(sw_group_finder *finder);

typedef struct {
    sw_identity id;
    sw_slice title; /* of its first crash here; borrowed from the classifier */
    sw_slice name;  /* the same */
    int64_t count;
    int64_t unhandled;
} sw_group_count;

/* By the low half of the id. A zeroed one is empty. */
typedef SW_KEYED_TABLE(sw_group_count) sw_group_counts;

/* `crashes` are the visit's, and have SW_GROUP_COUNT_COLUMNS. */
#define SW_GROUP_COUNT_COLUMNS (SW_CLASSIFIER_COLUMNS | SW_BIT(SW_CRASH_FLAGS))
sw_status sw_group_counts_add(sw_group_counts *counts, sw_group_finder *finder, sw_visit *visit,
                              const sw_table *crashes, size_t row, sw_error *error);

/* Gives the draft's body of crashes its groups, if there are any. */
void sw_group_counts_describe(const sw_group_counts *counts, sw_draft *draft);
