#include "query/inventory/inventory.h"

#include "query/scan/grouping.h"

/* The tables whose rows a selector applies to. */
#define RECORD_TABLES                                                                                               \
    (SW_BIT(SW_TABLE_SAMPLES) | SW_BIT(SW_TABLE_SPANS) | SW_BIT(SW_TABLE_RENDER_FRAMES) | SW_BIT(SW_TABLE_PAUSES) | \
     SW_BIT(SW_TABLE_WAITS) | SW_BIT(SW_TABLE_POINTS) | SW_BIT(SW_TABLE_CRASHES))

/* Rollups tell which keys their samples have, but not what other records or tracks give. */
#define UNTOLD_TABLES ((RECORD_TABLES & ~SW_BIT(SW_TABLE_SAMPLES)) | SW_BIT(SW_TABLE_TRACKS))

static bool has_records(const sw_visit *visit, sw_table_id id)
{
    return visit->upload->tables & RECORD_TABLES & SW_BIT(id);
}

sw_status sw_inventory_settle_counts(sw_visit *visit, sw_error *error)
{
    sw_rows rows;
    for (sw_table_id id = 0; id < SW_TABLES && !visit->counts; id++) {
        if (has_records(visit, id))
            SW_TRY(sw_visit_select(visit, id, 0, &rows, error));
    }
    return SW_OK;
}

static sw_status add_layout(sw_type_set *types, const sw_layout *layout, int64_t uploads, sw_error *error)
{
    for (size_t i = 0; i < layout->type_count; i++) {
        if (!sw_type_set_add(types, layout, i, uploads))
            return SW_FAIL_MEMORY(error);
    }
    return SW_OK;
}

static sw_status add_upload_types(void *types, sw_visit *visit, sw_error *error)
{
    SW_TRY(sw_inventory_settle_counts(visit, error));
    return visit->counts ? add_layout(types, visit->layout, 1, error) : SW_OK;
}

static sw_status add_rollup_types(void *types, sw_visit *visit, size_t rollup, size_t part, sw_error *error)
{
    return add_layout(types, visit->layout, visit->directory->rollups[rollup].parts[part].upload_count, error);
}

static sw_status add_overlapping_types(void *types, sw_visit *visit, sw_error *error)
{
    return visit->wanting ? add_upload_types(types, visit, error) : add_layout(types, visit->layout, 1, error);
}

static sw_status find_types(sw_scan *scan, sw_pass pass, sw_error *error)
{
    pass.rollup = add_rollup_types;
    SW_TRY(sw_scan_run(scan, &pass, error));
    sw_type_set_finish(pass.context);
    return SW_OK;
}

sw_status sw_inventory_types(sw_scan *scan, sw_type_set *types, sw_error *error)
{
    return find_types(scan, (sw_pass){.context = types, .upload = add_upload_types}, error);
}

sw_status sw_inventory_overlapping_types(sw_scan *scan, sw_type_set *types, sw_error *error)
{
    return find_types(scan, (sw_pass){.context = types, .upload = add_overlapping_types}, error);
}

static int by_bytes(const void *a, const void *b)
{
    return sw_slice_compare(*(const sw_slice *)a, *(const sw_slice *)b);
}

void sw_inventory_sort(sw_key_set *set)
{
    SW_VEC_SORT(&set->keys, by_bytes);
}

static sw_status add_text(sw_key_set *set, sw_slice text, sw_error *error)
{
    return text.size && sw_key_set_add(set, text) == SW_NO_KEY ? SW_FAIL_MEMORY(error) : SW_OK;
}

/* Gives `found` the key's value for each selected record of the upload, or only the first that is not empty. */
static sw_status read_values(sw_record_key *key, sw_visit *visit, sw_key_set *found, bool only_first, sw_error *error)
{
    if (!sw_record_key_is_possible(key, visit, visit->upload->tables))
        return SW_OK;
    for (sw_table_id id = 0; id < SW_TABLES; id++) {
        sw_rows rows = {0};
        if (has_records(visit, id))
            SW_TRY(sw_visit_select(visit, id, sw_record_key_columns(key, id), &rows, error));
        sw_origin last = {.kind = SW_FROM_NOWHERE};
        for (size_t i = 0; i < rows.count && !(only_first && found->keys.count); i++) {
            sw_origin origin;
            SW_TRY(sw_record_key_locate(key, visit, id, rows.table, sw_rows_at(&rows, i), &origin, error));
            if (origin.kind == last.kind && origin.number == last.number)
                continue;
            char digits[SW_ATTRIBUTE_TEXT_SIZE];
            sw_slice value;
            SW_TRY(sw_record_key_value(key, visit, origin, digits, &value, error));
            SW_TRY(add_text(found, value, error));
            last = origin;
        }
    }
    return SW_OK;
}

/* For a context that starts with its type selector. */
static bool wants_layout(void *context, const sw_layout *layout)
{
    sw_type_selector *types = *(sw_type_selector **)context;
    return !types || sw_type_selector_accepts_any(types, layout);
}

static sw_status search_layouts(sw_scan *scan, sw_pass pass, const sw_type_selector *types, sw_error *error)
{
    pass.wants_layout = wants_layout;
    SW_TRY(sw_scan_run(scan, &pass, error));
    return types ? sw_type_selector_check(types, error) : SW_OK;
}

typedef struct {
    sw_type_selector *types;
    sw_key_set *labels;
    sw_key_set *attributes;
    sw_record_key built_in_keys[SW_KEY_ATTRIBUTE_ONLY];
    sw_key_set built_in_values[SW_KEY_ATTRIBUTE_ONLY];
    /* For the segment. */
    SW_VEC(bool) seen_series;
    SW_VEC(bool) seen_links;
    bool may_have_new_keys;
} name_search;

static sw_status begin_names(void *context, sw_visit *visit, sw_error *error)
{
    name_search *search = context;
    search->seen_series.count = search->seen_links.count = 0;
    search->may_have_new_keys = false;
    for (size_t i = 0; i < visit->directory->attribute_key_count; i++)
        search->may_have_new_keys |=
            sw_key_set_find(search->attributes, visit->directory->attribute_keys[i]) == SW_NO_KEY;
    return SW_VEC_EXTEND(&search->seen_series, visit->directory->series_count) ? SW_OK : SW_FAIL_MEMORY(error);
}

static sw_status add_attribute_keys(name_search *search, sw_visit *visit, sw_table_id id, sw_error *error)
{
    sw_rows rows;
    SW_TRY(sw_visit_select(visit, id, SW_BIT(SW_ATTRIBUTES), &rows, error));
    if (!rows.table->columns[SW_ATTRIBUTES])
        return SW_OK;
    const sw_symbols *symbols = NULL;
    SW_TRY(sw_visit_strings(visit, &symbols, error));
    if (!SW_VEC_EXTEND(&search->seen_links, symbols->attributes.count))
        return SW_FAIL_MEMORY(error);
    for (size_t i = 0; i < rows.count; i++) {
        sw_id link = sw_table_ref(rows.table, SW_ATTRIBUTES, sw_rows_at(&rows, i));
        for (; link && !search->seen_links.items[link]; link = symbols->attributes.items[link].previous) {
            search->seen_links.items[link] = true;
            SW_TRY(
                add_text(search->attributes, sw_symbols_string(symbols, symbols->attributes.items[link].key), error));
        }
    }
    return SW_OK;
}

static sw_status add_label_names(name_search *search, sw_slice labels, sw_error *error)
{
    sw_label label;
    for (sw_cursor at = sw_cursor_over(labels); sw_labels_next(&at, &label);)
        SW_TRY(add_text(search->labels, label.name, error));
    return SW_OK;
}

static sw_status add_upload_names(void *context, sw_visit *visit, sw_error *error)
{
    name_search *search = context;
    SW_TRY(sw_inventory_settle_counts(visit, error));
    if (!visit->counts)
        return SW_OK;
    if (!search->seen_series.items[visit->upload->series])
        SW_TRY(add_label_names(search, visit->labels, error));
    search->seen_series.items[visit->upload->series] = true;
    for (sw_table_id id = 0; id < SW_TABLES && search->may_have_new_keys; id++) {
        if (has_records(visit, id))
            SW_TRY(add_attribute_keys(search, visit, id, error));
    }
    for (size_t i = 0; i < SW_KEY_ATTRIBUTE_ONLY; i++) {
        if (search->built_in_values[i].keys.count == 0)
            SW_TRY(read_values(&search->built_in_keys[i], visit, &search->built_in_values[i], true, error));
    }
    return SW_OK;
}

static bool have_same_names(void *context, sw_slice labels, sw_slice other_labels)
{
    (void)context;
    sw_cursor at = sw_cursor_over(labels);
    sw_cursor other_at = sw_cursor_over(other_labels);
    for (sw_label label, other; sw_labels_next(&at, &label);) {
        if (!sw_labels_next(&other_at, &other) || !sw_slice_equal(label.name, other.name))
            return false;
    }
    return sw_cursor_left(&other_at) == 0;
}

/* Whether a record in a part of a rollup may have a value for the key. */
static bool may_have_key(sw_record_key *key, const sw_visit *visit, const sw_rollup *rollup, const sw_rollup_part *part)
{
    if (!sw_record_key_is_possible(key, visit, rollup->summary.tables))
        return false;
    int64_t bits = key->built_in == SW_KEY_SPAN_ID ? SW_SAMPLE_HAS_SPAN_ID : 0;
    for (size_t i = 0; key->in_attributes && i < visit->directory->attribute_key_count; i++)
        bits |= sw_slice_equal(visit->directory->attribute_keys[i], key->name) ? sw_sample_key_bit(i) : 0;
    return (rollup->summary.tables & UNTOLD_TABLES) || (part->sample_keys & bits);
}

static sw_status add_rollup_names(void *context, sw_visit *visit, size_t index, size_t position, sw_error *error)
{
    name_search *search = context;
    const sw_directory *directory = visit->directory;
    const sw_rollup *rollup = &directory->rollups[index];
    const sw_rollup_part *part = &rollup->parts[position];
    SW_TRY(add_label_names(search, visit->labels, error));

    bool is_untold = search->may_have_new_keys && (rollup->summary.tables & UNTOLD_TABLES);
    for (size_t i = 0; search->may_have_new_keys && i < directory->attribute_key_count; i++) {
        if (!(part->sample_keys & sw_sample_key_bit(i)))
            continue;
        /* The last keys share a bit. */
        if (sw_sample_key_bit(i) == sw_sample_key_bit(i + 1))
            is_untold = true;
        else
            SW_TRY(add_text(search->attributes, directory->attribute_keys[i], error));
    }
    for (size_t i = 0; i < SW_KEY_ATTRIBUTE_ONLY; i++)
        is_untold |=
            search->built_in_values[i].keys.count == 0 && may_have_key(&search->built_in_keys[i], visit, rollup, part);
    return is_untold ? sw_visit_again(visit, index, position, SW_ALL_TIME, error) : SW_OK;
}

sw_status sw_inventory_names(sw_scan *scan, sw_type_selector *types, sw_key_set *labels, sw_key_set *attributes,
                             sw_error *error)
{
    name_search search = {.types = types, .labels = labels, .attributes = attributes};
    for (size_t i = 0; i < SW_KEY_ATTRIBUTE_ONLY; i++)
        search.built_in_keys[i] = sw_record_key_make(sw_text(sw_built_in_key_names[i]));
    sw_pass pass = {.context = &search,
                    .begin_segment = begin_names,
                    .upload = add_upload_names,
                    .rollup = add_rollup_names,
                    .same_group = have_same_names};
    sw_status status = search_layouts(scan, pass, types, error);
    for (size_t i = 0; i < SW_KEY_ATTRIBUTE_ONLY; i++) {
        if (status == SW_OK && search.built_in_values[i].keys.count)
            status = add_text(attributes, search.built_in_keys[i].name, error);
        sw_record_key_free(&search.built_in_keys[i]);
        sw_key_set_free(&search.built_in_values[i]);
    }
    SW_VEC_FREE(&search.seen_series);
    SW_VEC_FREE(&search.seen_links);
    sw_inventory_sort(labels);
    sw_inventory_sort(attributes);
    return status;
}

typedef struct {
    sw_type_selector *types;
    sw_record_key key;
    sw_key_set *values;
} value_search;

static sw_status add_upload_values(void *context, sw_visit *visit, sw_error *error)
{
    value_search *search = context;
    SW_TRY(sw_inventory_settle_counts(visit, error));
    if (!visit->counts)
        return SW_OK;
    sw_slice label = sw_labels_find(visit->labels, search->key.name);
    return label.size ? add_text(search->values, label, error)
                      : read_values(&search->key, visit, search->values, false, error);
}

static bool have_same_value(void *context, sw_slice labels, sw_slice other_labels)
{
    return sw_group_by_joins(&(sw_group_by){1, {((value_search *)context)->key.name}}, labels, other_labels);
}

static sw_status add_rollup_values(void *context, sw_visit *visit, size_t index, size_t part, sw_error *error)
{
    value_search *search = context;
    const sw_rollup *rollup = &visit->directory->rollups[index];
    sw_slice label = sw_labels_find(visit->labels, search->key.name);
    if (label.size == 0 && may_have_key(&search->key, visit, rollup, &rollup->parts[part]))
        return sw_visit_again(visit, index, part, SW_ALL_TIME, error);
    return add_text(search->values, label, error);
}

sw_status sw_inventory_values(sw_scan *scan, sw_type_selector *types, sw_slice name, sw_key_set *values,
                              sw_error *error)
{
    value_search search = {.types = types, .key = sw_record_key_make(name), .values = values};
    sw_pass pass = {
        .context = &search, .upload = add_upload_values, .rollup = add_rollup_values, .same_group = have_same_value};
    sw_status status = search_layouts(scan, pass, types, error);
    sw_record_key_free(&search.key);
    sw_inventory_sort(values);
    return status;
}

static sw_status note_upload(void *context, sw_visit *visit, sw_error *error)
{
    (void)error;
    *(bool *)context = true;
    sw_scan_stop(visit->scan);
    return SW_OK;
}

sw_status sw_inventory_has_uploads(sw_source *source, sw_slice tenant, sw_slice service, uint32_t tables, bool *has_any,
                                   sw_error *error)
{
    *has_any = false;
    sw_selection selection = {.source = source, .tenant = tenant, .service = service, .range = SW_ALL_TIME};
    sw_coverage coverage = {0};
    sw_scan *scan = NULL;
    sw_status status = sw_scan_open(&selection, &coverage, &scan, error);
    if (status == SW_OK)
        status = sw_scan_run(scan, &(sw_pass){.context = has_any, .tables = tables, .upload = note_upload}, error);
    *has_any |= coverage.unreadable.keys.count > 0;
    sw_scan_close(scan);
    sw_coverage_free(&coverage);
    return status;
}
