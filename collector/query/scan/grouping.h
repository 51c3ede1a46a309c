/* group_by: numbers the groups that records fall into, 0, 1, 2... as they are met. A name is looked up as a selector
 * looks it up: among the series' labels, and then in the record. With no names there is one group.
 *
 *     SW_TRY(sw_visit_select(visit, id, columns | sw_grouping_columns(grouping, id), &rows, error));
 *     bool per_row = sw_grouping_varies(grouping, visit);
 *     for each row:
 *         if (per_row || first) SW_TRY(sw_grouping_find(grouping, visit, &rows, row, &group, error));
 */
#pragma once

#include "query/scan/record_keys.h"

#define SW_GROUP_NAMES_MAX 16
#define SW_GROUPS_MAX 10000

typedef struct {
    size_t count;
    sw_slice names[SW_GROUP_NAMES_MAX]; /* all different */
} sw_group_by;

/* Passes over an empty or repeated name. False past the limit. */
bool sw_group_by_add(sw_group_by *by, sw_slice name);

/* Whether two sets of packed labels have the same value, or none, for each name. */
bool sw_group_by_joins(const sw_group_by *by, sw_slice labels, sw_slice other_labels);

/* True if every name is among the packed labels. */
bool sw_group_by_is_labelled(const sw_group_by *by, sw_slice labels);

typedef struct {
    size_t key_count;
    sw_record_key keys[SW_GROUP_NAMES_MAX];
    sw_key_set groups; /* each group's packed labels, without the empty ones; `groups.keys.count` is their number */
    sw_buffer packed;
    /* The current upload, and its last lookup, which the next record usually repeats. */
    uint64_t segment_serial;
    int64_t upload_number;
    sw_slice label_values[SW_GROUP_NAMES_MAX];
    sw_origin last_origins[SW_GROUP_NAMES_MAX];
    size_t last_group;
} sw_grouping;

/* Borrows the names' bytes. */
void sw_grouping_init(sw_grouping *grouping, const sw_group_by *by);
void sw_grouping_free(sw_grouping *grouping);

/* The columns of the table that sw_grouping_find reads. */
uint32_t sw_grouping_columns(const sw_grouping *grouping, sw_table_id id);

/* False only if all the records of the visit's upload are in one group. This is a hint, and depends on the segment. */
bool sw_grouping_varies(sw_grouping *grouping, const sw_visit *visit);

/* The group of a row of `rows->table`; or, if `rows` is NULL, the group that the upload's labels alone give.
 * SW_ERR_LIMIT past SW_GROUPS_MAX groups. */
sw_status sw_grouping_find(sw_grouping *grouping, sw_visit *visit, const sw_rows *rows, size_t row, size_t *group,
                           sw_error *error);

/* The group that these packed labels alone give. */
sw_status sw_grouping_find_labels(sw_grouping *grouping, sw_slice labels, size_t *group, sw_error *error);

/* Orders packed labels by their names and values. */
int sw_labels_compare(sw_slice a, sw_slice b);
