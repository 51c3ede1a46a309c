#include "query/profile/export.h"

#include "model/importer.h"
#include "query/profile/call_tree.h"
#include "query/profile/frame_key.h"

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

/* Averages are rounded with the remainder carried on, so that the total stays right. */
typedef struct {
    sw_sum running;
    sw_sum written;
} rounding;

static sw_sum round_next(rounding *carry, const sw_profile *profile, sw_sum value)
{
    carry->running += value;
    sw_sum rounded = sw_profile_scale(profile, carry->running) - carry->written;
    carry->written += rounded;
    return rounded;
}

typedef struct {
    sw_slice key;
    sw_id stack; /* in the recording */
} caller;

static bool add_packed(const sw_packed_stacks *packed, const sw_profile *profile, sw_recording *recording)
{
    sw_interner *interner = &recording->interner;
    SW_VEC(caller) path = {0}; /* by depth */
    size_t interned = 0;       /* the depth down to which the path has stacks */
    rounding carry = {0};
    sw_packed_reader reader;
    bool good = sw_packed_read(packed, &reader);
    for (sw_packed_node node; good && sw_packed_next(&reader, &node);) {
        good = SW_VEC_EXTEND(&path, node.depth + 1) && path.items;
        if (!good)
            break;
        path.items[node.depth].key = node.key;
        interned = SW_MIN(interned, node.depth - 1);
        sw_sum value = round_next(&carry, profile, node.self);
        if (value == 0)
            continue;
        for (caller *at = path.items + interned; interned < node.depth; interned++, at++)
            at[1].stack = sw_intern_stack(interner, at->stack, sw_frame_key_intern(at[1].key, interner));
        add_samples(recording, path.items[node.depth].stack, value);
        good = !sw_recording_failed(recording);
    }
    sw_packed_reader_free(&reader);
    SW_VEC_FREE(&path);
    return good;
}

static bool add_profile(const sw_profile *profile, sw_recording *recording)
{
    const sw_symbols *symbols = &profile->interner.symbols;
    const sw_stack *stacks = symbols->stacks.items;
    sw_importer importer;
    bool good = sw_importer_init(&importer, symbols, &recording->interner);
    sw_call_node *nodes = sw_call_tree_build(stacks, profile->values.items, profile->values.count);
    good = good && nodes && sw_call_tree_sort(nodes, stacks, symbols);

    rounding carry = {0};
    for (sw_id node = 0; good;) {
        sw_sum value = round_next(&carry, profile, profile->values.items[node]);
        if (value != 0)
            add_samples(recording, sw_import(&importer, SW_SYMBOL_STACK, node), value);
        good = !sw_recording_failed(recording);
        node = sw_call_tree_next(nodes, stacks, node);
        if (node == 0)
            break;
    }
    sw_free(nodes);
    sw_importer_free(&importer);
    return good;
}

static sw_status to_recording(const sw_profile_view *view, sw_recording *recording, sw_error *error)
{
    size_t column = 0;
    SW_TRY(sw_recording_add_type(recording, view->type, &column, error));
    bool good = view->packed.count ? add_packed(&view->packed, &view->profile, recording)
                                   : add_profile(&view->profile, recording);
    return good ? SW_OK : SW_FAIL_MEMORY(error);
}

sw_status sw_profile_export(sw_scan *scan, const sw_profile_spec *spec, sw_recording *recording, sw_error *error)
{
    sw_profile_view view = {0};
    sw_profile_spec stacks = *spec;
    stacks.kind = SW_PROFILE_VIEW_EXPORT;
    sw_status status = sw_profile_view_query(scan, &stacks, &view, error);
    if (status == SW_OK)
        status = to_recording(&view, recording, error);
    sw_profile_view_free(&view);

    sw_range range = sw_scan_selection(scan)->range;
    if (range.from_ns > 0) {
        recording->start_ns = range.from_ns;
        recording->duration_ns = range.until_ns - range.from_ns;
    }
    return status;
}
