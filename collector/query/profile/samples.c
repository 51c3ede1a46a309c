#include "query/profile/samples.h"

#include "base/search.h"

/* In a smaller chunk, matching stacks by their call paths saves too little. */
#define PATHS_UPLOADS_MIN 64

sw_status sw_sample_reader_prepare(sw_sample_reader *reader, sw_scan *scan, sw_error *error)
{
    reader->levels = &reader->own_levels;
    return sw_levels_collect(&reader->own_levels, scan, &reader->search, error);
}

static bool has_type(void *context, const sw_layout *layout)
{
    const sw_sample_reader *reader = context;
    /* Missed profiles of both kinds are counted with the amounts, whose pass always runs. */
    if (sw_layout_is_missed(layout))
        return reader->kind == SW_KIND_AMOUNT && (sw_type_search_find(&reader->search, layout, SW_KIND_AMOUNT) >= 0 ||
                                                  sw_type_search_find(&reader->search, layout, SW_KIND_LEVEL) >= 0);
    return sw_type_search_find(&reader->search, layout, reader->kind) >= 0;
}

static void find_type(sw_sample_reader *reader, const sw_visit *visit)
{
    if (reader->segment_serial != visit->segment_serial || reader->layout != visit->layout)
        reader->type = sw_type_search_find(&reader->search, visit->layout, reader->kind);
    reader->segment_serial = visit->segment_serial;
    reader->layout = visit->layout;
}

static sw_status on_upload(void *context, sw_visit *visit, sw_error *error)
{
    sw_sample_reader *reader = context;
    find_type(reader, visit);
    if (reader->kind == SW_KIND_LEVEL) {
        SW_TRY(sw_levels_hold(reader->levels, visit, &reader->finder, &reader->hold, &reader->own_hold_ns, error));
        reader->own_hold_ns = visit->rolled_up ? reader->own_hold_ns : 0;
        visit->counts = sw_range_length(reader->hold) && !visit->wanting;
        if (sw_range_length(reader->hold) == 0)
            return SW_OK;
    }
    SW_TRY(reader->inner->upload(reader->inner->context, visit, error));
    if (!visit->counts || reader->inner->uncounted)
        return SW_OK;
    return sw_type_search_note(&reader->search, visit, reader->type, error);
}

static sw_status visit_changed_again(sw_sample_reader *reader, sw_visit *visit, size_t rollup, size_t part,
                                     sw_error *error)
{
    const sw_rollup_part *own = &visit->directory->rollups[rollup].parts[part];
    const sw_interval *changed = reader->changed.items;
    size_t count = reader->changed.count;
    SW_SEARCH(at, 0, count,
              changed[at].owner != own->layout ? changed[at].owner < own->layout
                                               : changed[at].range.until_ns <= own->first_start_ns);
    for (; at < count && changed[at].owner == own->layout && changed[at].range.from_ns <= own->last_start_ns; at++)
        SW_TRY(sw_visit_again(visit, rollup, part, changed[at].range, error));
    return SW_OK;
}

static sw_status on_rollup(void *context, sw_visit *visit, size_t rollup, size_t part, sw_error *error)
{
    sw_sample_reader *reader = context;
    find_type(reader, visit);
    SW_TRY(reader->inner->rollup(reader->inner->context, visit, rollup, part, error));
    if (reader->kind == SW_KIND_LEVEL) {
        if (reader->changed_serial != visit->segment_serial)
            SW_TRY(
                sw_levels_list_changed(reader->levels, visit->directory, &reader->finder.key, &reader->changed, error));
        reader->changed_serial = visit->segment_serial;
        SW_TRY(visit_changed_again(reader, visit, rollup, part, error));
    }
    return reader->inner->uncounted ? SW_OK : sw_type_search_note(&reader->search, visit, reader->type, error);
}

static bool is_same_group(void *context, sw_slice labels, sw_slice other_labels)
{
    const sw_pass *inner = ((const sw_sample_reader *)context)->inner;
    return !inner->same_group || inner->same_group(inner->context, labels, other_labels);
}

static bool wants_rollup(void *context, const sw_visit *visit, const sw_rollup *rollup)
{
    const sw_sample_reader *reader = context;
    const sw_pass *inner = reader->inner;
    /* The pass over levels reaches back before the range, where a snapshot may not count at all. */
    if (reader->kind == SW_KIND_LEVEL && rollup->summary.first_start_ns < reader->levels->range.from_ns)
        return false;
    return !inner->wants_rollup || inner->wants_rollup(inner->context, visit, rollup);
}

/* A service's chunks have much the same stacks, so they are matched by their call paths, unless one is read alone. */
static sw_status on_segment_begin(void *context, sw_visit *visit, sw_error *error)
{
    sw_sample_reader *reader = context;
    const sw_summary *summary = sw_segment_summary(visit->segment);
    bool is_last = summary->last_number >= visit->partition->last_number || summary->last_ns >= visit->range.until_ns;
    reader->paths_pay =
        (reader->last_partition == visit->partition || !is_last) && summary->upload_count >= PATHS_UPLOADS_MIN;
    reader->last_partition = visit->partition;
    const sw_pass *inner = reader->inner;
    return inner->begin_segment ? inner->begin_segment(inner->context, visit, error) : SW_OK;
}

static sw_status on_segment_end(void *context, sw_visit *visit, sw_error *error)
{
    const sw_pass *inner = ((const sw_sample_reader *)context)->inner;
    return inner->end_segment ? inner->end_segment(inner->context, visit, error) : SW_OK;
}

sw_status sw_sample_reader_run(sw_sample_reader *reader, sw_scan *scan, const sw_pass *pass, sw_error *error)
{
    sw_pass outer = *pass;
    outer.context = reader;
    outer.anonymous = !reader->filter || reader->filter->kept_stacks;
    outer.wants_layout = has_type;
    outer.begin_segment = on_segment_begin;
    outer.end_segment = on_segment_end;
    outer.upload = on_upload;
    outer.rollup = pass->rollup && (!reader->filter || reader->filters_rollups) ? on_rollup : NULL;
    outer.same_group = is_same_group;
    outer.wants_rollup = wants_rollup;
    reader->inner = pass;
    reader->own_hold_ns = 0;
    reader->changed_serial = reader->finder.segment_serial = 0;
    reader->kind = SW_KIND_AMOUNT;
    SW_TRY(sw_scan_run(scan, &outer, error));
    if (reader->levels->holds.count == 0)
        return SW_OK;
    reader->kind = SW_KIND_LEVEL;
    outer.range = &reader->levels->starts;
    outer.subtracts = false;
    outer.whole_uploads = true;
    outer.every_series = true;
    outer.rollup = reader->level_rollups ? outer.rollup : NULL;
    return sw_scan_run(scan, &outer, error);
}

static sw_status keep_stacks(sw_sample_reader *reader, sw_rows *rows, sw_error *error)
{
    if (!SW_VEC_RESERVE(&reader->picked, rows->count))
        return SW_FAIL_MEMORY(error);
    const bool *is_kept = reader->filter->kept_stacks(reader->filter->context);
    uint32_t *picked = reader->picked.items;
    size_t kept = 0;
    for (size_t i = 0; i < rows->count; i++) {
        size_t row = sw_rows_at(rows, i);
        picked[kept] = (uint32_t)row;
        kept += is_kept[sw_table_ref(rows->table, SW_SAMPLE_STACK, row)];
    }
    rows->picked = picked;
    rows->count = kept;
    return SW_OK;
}

static sw_status apply_filter(sw_sample_reader *reader, const sw_visit *visit, sw_rows *rows, sw_error *error)
{
    if (!SW_VEC_RESERVE(&reader->picked, rows->count))
        return SW_FAIL_MEMORY(error);
    size_t kept = 0;
    for (size_t i = 0; i < rows->count; i++) {
        size_t row = sw_rows_at(rows, i);
        int64_t value = sw_table_number(rows->table, SW_SAMPLE_VALUES + reader->type, row);
        bool in_range =
            reader->kind == SW_KIND_LEVEL || sw_range_holds(visit->range, sw_visit_time(visit, rows->table, row));
        if (value != SW_ABSENT && in_range &&
            reader->filter->keep(reader->filter->context, visit, rows->table, row, value))
            reader->picked.items[kept++] = (uint32_t)row;
    }
    rows->picked = reader->picked.items;
    rows->count = kept;
    return SW_OK;
}

sw_status sw_sample_reader_select(sw_sample_reader *reader, sw_visit *visit, uint32_t columns, sw_rows *rows,
                                  sw_error *error)
{
    const sw_sample_filter *filter = reader->filter;
    columns |= SW_BIT(SW_SAMPLE_VALUES + reader->type);
    *rows = (sw_rows){.id = SW_TABLE_SAMPLES};
    if (filter) {
        bool any = true;
        SW_TRY(filter->begin_upload(filter->context, visit, &any, error));
        if (!any)
            return SW_OK;
        SW_TRY(sw_visit_select(visit, SW_TABLE_SAMPLES, columns | filter->columns, rows, error));
        return filter->kept_stacks ? keep_stacks(reader, rows, error) : apply_filter(reader, visit, rows, error);
    }
    if (!visit->counts || !sw_visit_selects_all(visit))
        return sw_visit_select(visit, SW_TABLE_SAMPLES, columns, rows, error);
    /* This way no times are decoded. */
    SW_TRY(sw_visit_read(visit, SW_TABLE_SAMPLES, columns, &rows->table, error));
    rows->count = rows->table->rows;
    return SW_OK;
}

sw_status sw_sample_reader_select_rollup(sw_sample_reader *reader, sw_visit *visit, size_t rollup, size_t part,
                                         sw_rollup_half half, sw_rows *rows, sw_error *error)
{
    *rows = (sw_rows){.id = SW_TABLE_SAMPLES};
    uint32_t columns = SW_BIT(SW_SAMPLE_STACK) | SW_BIT(SW_SAMPLE_VALUES + reader->type);
    SW_TRY(sw_visit_read_rollup(visit, rollup, part, half, columns, &rows->table, error));
    bool any = true;
    if (reader->filter)
        SW_TRY(reader->filter->begin_upload(reader->filter->context, visit, &any, error));
    rows->count = any ? rows->table->rows : 0;
    return reader->filter ? keep_stacks(reader, rows, error) : SW_OK;
}

void sw_sample_reader_free(sw_sample_reader *reader)
{
    sw_type_search_free(&reader->search);
    sw_levels_free(&reader->own_levels);
    sw_hold_finder_free(&reader->finder);
    SW_VEC_FREE(&reader->changed);
    SW_VEC_FREE(&reader->picked);
}
