#include "query/profile/lines.h"

#include <stdlib.h>

static int by_place(const void *a, const void *b, void *symbols)
{
    return sw_code_frame_compare(symbols, ((const sw_top_entry *)a)->code_frame, ((const sw_top_entry *)b)->code_frame);
}

sw_status sw_lines_build(const sw_profile *profile, const sw_lines_spec *spec, sw_lines *lines, sw_error *error)
{
    const sw_symbols *symbols = &profile->interner.symbols;
    sw_top *top = &lines->entries;
    SW_TRY(sw_top_build(profile, SW_TOP_BY_SELF, top, error));
    uint32_t *is_meant = sw_alloc(symbols->code_frames.count, sizeof *is_meant);
    if (!is_meant)
        return SW_FAIL_MEMORY(error);
    for (size_t id = 0; id < symbols->code_frames.count; id++) {
        const sw_function *function = &symbols->functions.items[symbols->code_frames.items[id].function];
        is_meant[id] = sw_slice_equal(sw_symbols_string(symbols, function->name), spec->function) &&
                       (spec->file.size == 0 || sw_slice_equal(sw_symbols_string(symbols, function->file), spec->file));
    }

    size_t kept = 0;
    for (size_t i = 0; i < top->count; i++) {
        if (is_meant[top->items[i].code_frame])
            top->items[kept++] = top->items[i];
    }
    top->count = kept;
    qsort_r(top->items, kept, sizeof *top->items, by_place, (void *)symbols);

    sw_top_entry sums[2] = {0};
    bool good = sw_top_add_up(profile, is_meant, SW_COUNT(sums), sums);
    lines->self = sw_profile_scale(profile, sums[true].self);
    lines->total = sw_profile_scale(profile, sums[true].total);
    sw_free(is_meant);
    return good ? SW_OK : SW_FAIL_MEMORY(error);
}
