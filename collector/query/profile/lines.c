#include "query/profile/lines.h"

#include <stdlib.h>

#include "query/profile/top.h"

static bool is_meant(const sw_symbols *symbols, sw_id code_frame, sw_slice name, sw_slice file)
{
    const sw_function *function = &symbols->functions.items[symbols->code_frames.items[code_frame].function];
    return sw_slice_equal(sw_symbols_string(symbols, function->name), name) &&
           (file.size == 0 || sw_slice_equal(sw_symbols_string(symbols, function->file), file));
}

/* A stack may pass through several of the lines, so the function's total is not the sum of theirs. */
static sw_status write_sums(const sw_profile *profile, sw_slice name, sw_slice file, sw_json_writer *json,
                            sw_error *error)
{
    const sw_symbols *symbols = &profile->interner.symbols;
    bool *within = sw_alloc(profile->values.count, sizeof *within);
    if (!within)
        return SW_FAIL_MEMORY(error);
    sw_sum self = 0;
    sw_sum total = 0;
    for (size_t id = 1; id < profile->values.count; id++) {
        sw_stack stack = symbols->stacks.items[id];
        bool here = is_meant(symbols, stack.code_frame, name, file);
        within[id] = here || within[stack.parent];
        self += here ? profile->values.items[id] : 0;
        total += within[id] ? profile->values.items[id] : 0;
    }
    sw_free(within);
    sw_json_put_string(json, "function", name);
    sw_json_put_integer(json, "self", sw_profile_scale(profile, self));
    sw_json_put_integer(json, "total", sw_profile_scale(profile, total));
    return SW_OK;
}

static int by_place(const void *a, const void *b, void *symbols)
{
    return sw_code_frame_compare(symbols, ((const sw_top_entry *)a)->code_frame, ((const sw_top_entry *)b)->code_frame);
}

static void write_lines(const sw_profile *profile, sw_top *top, sw_slice name, sw_slice file, sw_json_writer *json)
{
    const sw_symbols *symbols = &profile->interner.symbols;
    size_t count = 0;
    for (size_t i = 0; i < top->count; i++) {
        if (is_meant(symbols, top->items[i].code_frame, name, file))
            top->items[count++] = top->items[i];
    }
    qsort_r(top->items, count, sizeof *top->items, by_place, (void *)symbols);

    sw_json_open_array(json, "lines");
    for (size_t i = 0; i < count; i++) {
        const sw_top_entry *entry = &top->items[i];
        const sw_code_frame *frame = &symbols->code_frames.items[entry->code_frame];
        const sw_function *function = &symbols->functions.items[frame->function];
        sw_json_open_object(json, NULL);
        sw_json_put_string(json, "file", sw_symbols_string(symbols, function->file));
        if (frame->line)
            sw_json_put_integer(json, "line", frame->line);
        else
            sw_json_put_null(json, "line");
        if (function->start_line)
            sw_json_put_integer(json, "function_line", function->start_line);
        if (function->start_column)
            sw_json_put_integer(json, "function_column", function->start_column);
        sw_json_put_integer(json, "self", entry->self);
        sw_json_put_integer(json, "total", entry->total);
        sw_json_close_object(json);
    }
    sw_json_close_array(json);
}

sw_status sw_lines_write(const sw_profile *profile, sw_slice function, sw_slice file, sw_json_writer *json,
                         sw_error *error)
{
    SW_TRY(write_sums(profile, function, file, json, error));
    sw_top top = {0};
    sw_status status = sw_top_build(profile, SW_TOP_BY_SELF, &top, error);
    if (status == SW_OK)
        write_lines(profile, &top, function, file, json);
    SW_VEC_FREE(&top);
    return status;
}
