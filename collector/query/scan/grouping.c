#include "query/scan/grouping.h"

bool sw_group_by_add(sw_group_by *by, sw_slice name)
{
    bool known = name.size == 0;
    for (size_t i = 0; i < by->count; i++)
        known |= sw_slice_equal(by->names[i], name);
    if (!known && by->count == SW_GROUP_NAMES_MAX)
        return false;
    if (!known)
        by->names[by->count++] = name;
    return true;
}

bool sw_group_by_joins(const sw_group_by *by, sw_slice labels, sw_slice other_labels)
{
    for (size_t i = 0; i < by->count; i++) {
        if (!sw_slice_equal(sw_labels_find(labels, by->names[i]), sw_labels_find(other_labels, by->names[i])))
            return false;
    }
    return true;
}

bool sw_group_by_is_labelled(const sw_group_by *by, sw_slice labels)
{
    for (size_t i = 0; i < by->count; i++) {
        if (!sw_labels_find(labels, by->names[i]).size)
            return false;
    }
    return true;
}

void sw_grouping_init(sw_grouping *grouping, const sw_group_by *by)
{
    *grouping = (sw_grouping){.key_count = by->count};
    for (size_t i = 0; i < by->count; i++)
        grouping->keys[i] = sw_record_key_make(by->names[i]);
}

void sw_grouping_free(sw_grouping *grouping)
{
    for (size_t i = 0; i < grouping->key_count; i++)
        sw_record_key_free(&grouping->keys[i]);
    sw_key_set_free(&grouping->groups);
    sw_buffer_free(&grouping->packed);
}

uint32_t sw_grouping_columns(const sw_grouping *grouping, sw_table_id id)
{
    uint32_t columns = 0;
    for (size_t i = 0; i < grouping->key_count; i++)
        columns |= sw_record_key_columns(&grouping->keys[i], id);
    return columns;
}

static void enter_labels(sw_grouping *grouping, sw_slice labels)
{
    grouping->last_group = SW_NO_KEY;
    for (size_t i = 0; i < grouping->key_count; i++)
        grouping->label_values[i] = sw_labels_find(labels, grouping->keys[i].name);
}

static void enter_upload(sw_grouping *grouping, const sw_visit *visit)
{
    if (grouping->segment_serial == visit->segment_serial && grouping->upload_number == visit->upload->number)
        return;
    grouping->segment_serial = visit->segment_serial;
    grouping->upload_number = visit->upload->number;
    enter_labels(grouping, visit->labels);
}

bool sw_grouping_varies(sw_grouping *grouping, const sw_visit *visit)
{
    enter_upload(grouping, visit);
    for (size_t i = 0; i < grouping->key_count; i++) {
        if (!grouping->label_values[i].size &&
            sw_record_key_is_possible(&grouping->keys[i], visit, visit->upload->tables))
            return true;
    }
    return false;
}

/* Without a visit, only labels have values. */
static sw_status number_group(sw_grouping *grouping, sw_visit *visit, sw_error *error)
{
    sw_label labels[SW_GROUP_NAMES_MAX];
    char digits[SW_GROUP_NAMES_MAX][SW_ATTRIBUTE_TEXT_SIZE];
    size_t count = 0;
    for (size_t i = 0; i < grouping->key_count; i++) {
        labels[count] = (sw_label){.name = grouping->keys[i].name, .value = grouping->label_values[i]};
        if (visit && !labels[count].value.size)
            SW_TRY(sw_record_key_value(&grouping->keys[i], visit, grouping->last_origins[i], digits[i],
                                       &labels[count].value, error));
        count += labels[count].value.size > 0;
    }
    sw_buffer_clear(&grouping->packed);
    sw_labels_pack(labels, count, &grouping->packed);
    size_t group =
        grouping->packed.failed ? SW_NO_KEY : sw_key_set_add(&grouping->groups, sw_buffer_slice(&grouping->packed));
    if (group == SW_NO_KEY)
        return SW_FAIL_MEMORY(error);
    if (group >= SW_GROUPS_MAX)
        return SW_FAIL(error, SW_ERR_LIMIT,
                       "group_by makes more than the limit of %d groups: narrow the selector, or group by less",
                       SW_GROUPS_MAX);
    grouping->last_group = group;
    return SW_OK;
}

sw_status sw_grouping_find(sw_grouping *grouping, sw_visit *visit, const sw_rows *rows, size_t row, size_t *group,
                           sw_error *error)
{
    enter_upload(grouping, visit);
    for (size_t i = 0; i < grouping->key_count; i++) {
        sw_origin origin = {.kind = SW_FROM_NOWHERE};
        if (rows && !grouping->label_values[i].size)
            SW_TRY(sw_record_key_locate(&grouping->keys[i], visit, rows->id, rows->table, row, &origin, error));
        if (origin.kind != grouping->last_origins[i].kind || origin.number != grouping->last_origins[i].number)
            grouping->last_group = SW_NO_KEY;
        grouping->last_origins[i] = origin;
    }
    if (grouping->last_group == SW_NO_KEY)
        SW_TRY(number_group(grouping, visit, error));
    *group = grouping->last_group;
    return SW_OK;
}

sw_status sw_grouping_find_labels(sw_grouping *grouping, sw_slice labels, size_t *group, sw_error *error)
{
    grouping->segment_serial = 0;
    enter_labels(grouping, labels);
    SW_TRY(number_group(grouping, NULL, error));
    *group = grouping->last_group;
    return SW_OK;
}

int sw_labels_compare(sw_slice a, sw_slice b)
{
    sw_cursor left = sw_cursor_over(a);
    sw_cursor right = sw_cursor_over(b);
    while (sw_cursor_left(&left) && sw_cursor_left(&right)) {
        int order = sw_slice_compare(sw_cursor_sized(&left), sw_cursor_sized(&right));
        if (order)
            return order;
    }
    return SW_ORDER(sw_cursor_left(&left), sw_cursor_left(&right));
}
