#include "query/profile/top.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "query/profile/call_tree.h"

/* Walks the tree once. A node adds to its code frame's total only when none of its callers has that code frame. */
static void add_up(const sw_profile *profile, const sw_call_node *nodes, uint32_t *open_calls, sw_top_entry *entries)
{
    const sw_stack *stacks = profile->interner.symbols.stacks.items;
    for (sw_id node = nodes[0].first_child; node;) {
        sw_id code_frame = stacks[node].code_frame;
        entries[code_frame].self += profile->values.items[node];
        if (open_calls[code_frame]++ == 0)
            entries[code_frame].total += nodes[node].total;

        sw_id next = sw_call_tree_next(nodes, stacks, node);
        for (; node != stacks[next].parent; node = stacks[node].parent)
            open_calls[stacks[node].code_frame]--;
        node = next;
    }
}

typedef struct {
    const sw_symbols *symbols;
    sw_top_order order;
} ranking;

static int by_rank(const void *a, const void *b, void *context)
{
    const ranking *rank = context;
    const sw_top_entry *left = a;
    const sw_top_entry *right = b;
    int order = rank->order == SW_TOP_BY_SELF ? SW_ORDER(right->self, left->self) : SW_ORDER(right->total, left->total);
    return order ? order : sw_code_frame_compare(rank->symbols, left->code_frame, right->code_frame);
}

static sw_slice name_of(const sw_symbols *symbols, sw_id code_frame)
{
    return sw_symbols_string(symbols, symbols->functions.items[symbols->code_frames.items[code_frame].function].name);
}

sw_status sw_top_build(const sw_profile *profile, sw_top_order order, sw_top *top, sw_error *error)
{
    const sw_symbols *symbols = &profile->interner.symbols;
    size_t count = symbols->code_frames.count;
    sw_call_node *nodes = sw_call_tree_build(symbols->stacks.items, profile->values.items, profile->values.count);
    uint32_t *open_calls = sw_alloc(count, sizeof *open_calls);
    bool good = nodes && open_calls && SW_VEC_EXTEND(top, count);
    if (good)
        add_up(profile, nodes, open_calls, top->items);
    sw_free(nodes);
    sw_free(open_calls);
    if (!good)
        return SW_FAIL_MEMORY(error);

    top->count = 0;
    for (sw_id id = 1; id < count; id++) {
        sw_top_entry entry = {.self = sw_profile_scale(profile, top->items[id].self),
                              .total = sw_profile_scale(profile, top->items[id].total),
                              .name = name_of(symbols, id),
                              .code_frame = id};
        if (entry.self || entry.total)
            top->items[top->count++] = entry;
    }
    qsort_r(top->items, top->count, sizeof *top->items, by_rank, &(ranking){.symbols = symbols, .order = order});
    return SW_OK;
}

static void put_known_string(const sw_symbols *symbols, const char *member, sw_id string, sw_json_writer *json)
{
    if (string)
        sw_json_put_string(json, member, sw_symbols_string(symbols, string));
}

static void put_known_number(const char *member, uint32_t number, sw_json_writer *json)
{
    if (number)
        sw_json_put_integer(json, member, number);
}

void sw_code_frame_write(const sw_profile *profile, sw_id code_frame, sw_json_writer *json)
{
    const sw_symbols *symbols = &profile->interner.symbols;
    const sw_code_frame *frame = &symbols->code_frames.items[code_frame];
    const sw_function *function = &symbols->functions.items[frame->function];
    bool by_function = profile->detail == SW_DETAIL_FUNCTIONS;
    sw_json_put_string(json, "name", name_of(symbols, code_frame));
    put_known_string(symbols, "file", function->file, json);
    put_known_number("line", by_function ? function->start_line : frame->line, json);
    put_known_number(by_function ? "column" : "function_column", function->start_column, json);
    put_known_number("function_line", by_function ? 0 : function->start_line, json);
    put_known_string(symbols, "module", symbols->modules.items[frame->module].name, json);
    put_known_string(symbols, "build_id", symbols->modules.items[frame->module].build_id, json);
    if (frame->offset) {
        char digits[sizeof "0x" + 16];
        (void)snprintf(digits, sizeof digits, "0x%" PRIx64, frame->offset);
        sw_json_put_text(json, "offset", digits);
    }
}

void sw_top_write(const sw_profile *profile, const sw_top *top, size_t limit, sw_json_writer *json)
{
    sw_json_open_array(json, "functions");
    for (size_t i = 0; i < top->count && i < limit; i++) {
        sw_json_open_object(json, NULL);
        sw_code_frame_write(profile, top->items[i].code_frame, json);
        sw_json_put_integer(json, "self", top->items[i].self);
        sw_json_put_integer(json, "total", top->items[i].total);
        sw_json_close_object(json);
    }
    sw_json_close_array(json);
}
