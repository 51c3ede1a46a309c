#include "query/profile/export.h"

#include "model/importer.h"
#include "query/profile/call_tree.h"

/* Low enough that a sample still fits in int64 after it has been rounded to a coarser unit and converted back. */
#define SAMPLE_VALUE_MAX (INT64_C(1) << 62)

static void add_samples(sw_recording *recording, sw_id stack, sw_sum value)
{
    sw_row row = sw_row_blank(SW_TABLE_SAMPLES);
    row.cells[SW_SAMPLE_STACK] = stack;
    for (; value != 0 && !sw_recording_failed(recording); value -= row.cells[SW_SAMPLE_VALUES]) {
        row.cells[SW_SAMPLE_VALUES] =
            (int64_t)(value < 0 ? SW_MAX(value, -SAMPLE_VALUE_MAX) : SW_MIN(value, SAMPLE_VALUE_MAX));
        sw_recording_add(recording, &row);
    }
}

static sw_status to_recording(const sw_profile *profile, sw_sample_type type, sw_recording *recording, sw_error *error)
{
    size_t column = 0;
    SW_TRY(sw_recording_add_type(recording, type, &column, error));
    const sw_symbols *symbols = &profile->interner.symbols;
    const sw_stack *stacks = symbols->stacks.items;
    sw_importer importer;
    bool good = sw_importer_init(&importer, symbols, &recording->interner);
    sw_call_node *nodes = sw_call_tree_build(stacks, profile->values.items, profile->values.count);
    good = good && nodes && sw_call_tree_sort(nodes, stacks, symbols);

    sw_sum running = 0;
    sw_sum written = 0;
    for (sw_id node = 0; good;) {
        running += profile->values.items[node];
        sw_sum value = sw_profile_scale(profile, running) - written;
        written += value;
        if (value != 0)
            add_samples(recording, sw_import(&importer, SW_SYMBOL_STACK, node), value);
        good = !sw_recording_failed(recording);
        node = sw_call_tree_next(nodes, stacks, node);
        if (node == 0)
            break;
    }
    sw_free(nodes);
    sw_importer_free(&importer);
    return good ? SW_OK : SW_FAIL_MEMORY(error);
}

sw_status sw_profile_export(sw_scan *scan, const sw_profile_spec *spec, sw_recording *recording, sw_error *error)
{
    sw_profile_view view = {0};
    sw_status status = sw_profile_view_query(scan, spec, &view, error);
    if (status == SW_OK)
        status = to_recording(&view.profile, view.type, recording, error);
    sw_profile_view_free(&view);

    sw_range range = sw_scan_selection(scan)->range;
    if (range.from_ns > 0) {
        recording->start_ns = range.from_ns;
        recording->duration_ns = range.until_ns - range.from_ns;
    }
    return status;
}
