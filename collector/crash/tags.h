/* How the labels and annotations of some crashes are distributed: for each name, how many have each value. */
#pragma once

#include "query/scan/scan.h"

typedef struct {
    sw_slice name;
    sw_slice value;
    int64_t count;
} sw_tag_count;

/* A zeroed one is empty. */
typedef struct {
    SW_VEC(sw_tag_count) tags;
    sw_key_set pairs;           /* in the order of `tags`, until they are ranked */
    SW_VEC(int64_t) last_crash; /* for each of `names`, the number of the last crash that had it */
    sw_key_set names;
    int64_t crashes;
    sw_buffer key;
} sw_tag_counts;

/* Adds one crash to the sw_tag_counts that is `context`. Its row has SW_ATTRIBUTES. */
sw_status sw_tag_counts_add(void *context, sw_visit *visit, const sw_table *crashes, size_t row, sw_error *error);

/* Sorts the tags by name, and then with the most common value first. Nothing can be added afterwards. */
void sw_tag_counts_rank(sw_tag_counts *counts);

void sw_tag_counts_free(sw_tag_counts *counts);
