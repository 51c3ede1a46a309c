#include "query/profile/top.h"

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
