#include "query/inventory/typed_series.h"

#include "query/inventory/inventory.h"

typedef struct {
    sw_type_selector *types;
    sw_key_set names;
    sw_key_set *found;
    sw_key_set seen; /* pairs of the segment's series and layouts */
    SW_VEC(sw_label) labels;
    sw_buffer packed;
} series_search;

static bool wants_layout(void *context, const sw_layout *layout)
{
    return sw_type_selector_accepts_any(((series_search *)context)->types, layout);
}

static sw_status begin_segment(void *context, sw_visit *visit, sw_error *error)
{
    (void)visit;
    (void)error;
    series_search *search = context;
    sw_key_set_free(&search->seen);
    return SW_OK;
}

static bool add_label(series_search *search, sw_label label)
{
    bool wanted = search->names.keys.count == 0 || sw_key_set_find(&search->names, label.name) != SW_NO_KEY;
    return !wanted || label.value.size == 0 || SW_VEC_PUSH(&search->labels, label);
}

/* For the type that was last tested. */
static bool add_series(series_search *search, sw_slice labels)
{
    bool good = true;
    sw_label label;
    search->labels.count = 0;
    for (sw_cursor at = sw_cursor_over(labels); good && sw_labels_next(&at, &label);)
        good = sw_is_type_label(label.name) || add_label(search, label);
    for (size_t i = 0; good && i < SW_TYPE_LABEL_COUNT; i++)
        good = add_label(search, search->types->labels[i]);
    if (!good || search->labels.count == 0)
        return good;
    sw_buffer_clear(&search->packed);
    sw_labels_pack(search->labels.items, search->labels.count, &search->packed);
    return !search->packed.failed && sw_key_set_add(search->found, sw_buffer_slice(&search->packed)) != SW_NO_KEY;
}

static sw_status add_layout(series_search *search, const sw_visit *visit, sw_error *error)
{
    for (size_t type = 0; type < visit->layout->type_count; type++) {
        if (sw_type_selector_accepts(search->types, visit->layout, type) && !add_series(search, visit->labels))
            return SW_FAIL_MEMORY(error);
    }
    return SW_OK;
}

static sw_status add_visit(series_search *search, sw_visit *visit, sw_error *error)
{
    const void *pair[] = {visit->labels.data, visit->layout};
    if (sw_key_set_find(&search->seen, sw_slice_of(pair, sizeof pair)) != SW_NO_KEY)
        return SW_OK;
    if (visit->upload) {
        SW_TRY(sw_inventory_settle_counts(visit, error));
        if (!visit->counts)
            return SW_OK;
    }
    if (sw_key_set_add(&search->seen, sw_slice_of(pair, sizeof pair)) == SW_NO_KEY)
        return SW_FAIL_MEMORY(error);
    return add_layout(search, visit, error);
}

static sw_status add_upload(void *context, sw_visit *visit, sw_error *error)
{
    return add_visit(context, visit, error);
}

static sw_status add_rollup(void *context, sw_visit *visit, size_t rollup, size_t part, sw_error *error)
{
    (void)rollup;
    (void)part;
    return add_visit(context, visit, error);
}

static bool are_listed_alike(void *context, sw_slice labels, sw_slice other_labels)
{
    const sw_key_set *names = &((series_search *)context)->names;
    for (size_t i = 0; i < names->keys.count; i++) {
        if (!sw_slice_equal(sw_labels_find(labels, names->keys.items[i]),
                            sw_labels_find(other_labels, names->keys.items[i])))
            return false;
    }
    return names->keys.count > 0;
}

sw_status sw_typed_series_find(sw_scan *scan, sw_type_selector *types, const sw_slice *names, size_t name_count,
                               sw_key_set *found, sw_error *error)
{
    series_search search = {.types = types, .found = found};
    sw_pass pass = {.context = &search,
                    .wants_layout = wants_layout,
                    .begin_segment = begin_segment,
                    .upload = add_upload,
                    .rollup = add_rollup,
                    .same_group = are_listed_alike};
    sw_status status = SW_OK;
    for (size_t i = 0; status == SW_OK && i < name_count; i++)
        status = sw_key_set_add(&search.names, names[i]) == SW_NO_KEY ? SW_FAIL_MEMORY(error) : SW_OK;
    if (status == SW_OK)
        status = sw_scan_run(scan, &pass, error);
    sw_key_set_free(&search.names);
    sw_key_set_free(&search.seen);
    SW_VEC_FREE(&search.labels);
    sw_buffer_free(&search.packed);
    return status == SW_OK ? sw_type_selector_check(types, error) : status;
}

static bool has_types(void *context, const sw_layout *layout)
{
    (void)context;
    return layout->type_count > 0;
}

static sw_status widen_by_upload(void *context, sw_visit *visit, sw_error *error)
{
    (void)error;
    sw_range *starts = context;
    starts->from_ns = SW_MIN(starts->from_ns, visit->upload->start_ns);
    starts->until_ns = SW_MAX(starts->until_ns, visit->upload->start_ns + 1);
    return SW_OK;
}

static sw_status widen_by_rollup(void *context, sw_visit *visit, size_t rollup, size_t part, sw_error *error)
{
    (void)error;
    sw_range *starts = context;
    const sw_rollup_part *own = &visit->directory->rollups[rollup].parts[part];
    starts->from_ns = SW_MIN(starts->from_ns, own->first_start_ns);
    starts->until_ns = SW_MAX(starts->until_ns, own->last_start_ns + 1);
    return SW_OK;
}

sw_status sw_typed_series_extent(sw_scan *scan, sw_range *starts, sw_error *error)
{
    *starts = (sw_range){INT64_MAX, INT64_MIN};
    sw_pass pass = {.context = starts, .wants_layout = has_types, .upload = widen_by_upload, .rollup = widen_by_rollup};
    return sw_scan_run(scan, &pass, error);
}
