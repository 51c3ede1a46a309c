#include "query/profile/lines.h"

#include <stdlib.h>

#include "query/profile/function_match.h"

enum {
    LINE,
    SELF,
    TOTAL
};

static const char *const columns[] = {[LINE] = "line", [SELF] = "self", [TOTAL] = "total", NULL};

static sw_cell cell_of(const void *context, size_t row, size_t column)
{
    const sw_top_entry *entry = &((const sw_lines *)context)->entries.items[row];
    sw_sum values[] = {[LINE] = -(sw_sum)row, [SELF] = entry->self, [TOTAL] = entry->total};
    return (sw_cell){.kind = SW_CELL_NUMBER, .number = (long double)values[column]};
}

sw_list_rows sw_lines_rows(const sw_lines *lines)
{
    return (sw_list_rows){.context = lines, .count = lines->entries.count, .columns = columns, .cell = cell_of};
}

static int by_place(const void *a, const void *b, void *symbols)
{
    return sw_code_frame_compare(symbols, ((const sw_top_entry *)a)->code_frame, ((const sw_top_entry *)b)->code_frame);
}

/* The entries are in order of place, so those of one function are together. */
static size_t count_functions(const sw_symbols *symbols, const sw_top *entries)
{
    size_t placed = 0;
    bool has_other = false;
    sw_id last = 0;
    for (size_t i = 0; i < entries->count; i++) {
        sw_id function = symbols->code_frames.items[entries->items[i].code_frame].function;
        bool is_placed = symbols->functions.items[function].flags & SW_FUNCTION_LOCAL_NAME;
        placed += is_placed && function != last;
        has_other |= !is_placed;
        last = function;
    }
    return placed + has_other;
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
        is_meant[id] =
            sw_function_is_meant(symbols, function, sw_symbols_string(symbols, function->name), spec->function) &&
            (spec->file.size == 0 || sw_slice_equal(sw_symbols_string(symbols, function->file), spec->file));
    }

    size_t kept = 0;
    for (size_t i = 0; i < top->count; i++) {
        if (is_meant[top->items[i].code_frame])
            top->items[kept++] = top->items[i];
    }
    top->count = kept;
    qsort_r(top->items, kept, sizeof *top->items, by_place, (void *)symbols);
    lines->name = kept ? top->items[0].name : (sw_slice){0};
    lines->function_count = count_functions(symbols, top);

    sw_top_entry sums[2] = {0};
    bool good = sw_top_add_up(profile, is_meant, SW_COUNT(sums), sums);
    lines->self = sw_profile_scale(profile, sums[true].self);
    lines->total = sw_profile_scale(profile, sums[true].total);
    sw_free(is_meant);
    return good ? SW_OK : SW_FAIL_MEMORY(error);
}
