#include "query/profile/top.h"

#include <stdlib.h>

#include "query/profile/call_tree.h"
#include "query/profile/name_search.h"

static uint32_t class_of(const uint32_t *classes, sw_stack stack)
{
    return classes ? classes[stack.code_frame] : stack.code_frame;
}

/* Walks the tree once. A node adds to its class's total only when none of its callers is of that class. */
bool sw_top_add_up(const sw_profile *profile, const uint32_t *classes, size_t class_count, sw_top_entry *entries)
{
    const sw_stack *stacks = profile->interner.symbols.stacks.items;
    sw_call_node *nodes = sw_call_tree_build(stacks, profile->values.items, profile->values.count);
    uint32_t *open_calls = sw_alloc(class_count, sizeof *open_calls);
    bool good = nodes && open_calls;
    for (sw_id node = good ? nodes[0].first_child : 0; node;) {
        uint32_t at = class_of(classes, stacks[node]);
        entries[at].self += profile->values.items[node];
        if (open_calls[at]++ == 0)
            entries[at].total += nodes[node].total;

        sw_id next = sw_call_tree_next(nodes, stacks, node);
        for (; node != stacks[next].parent; node = stacks[node].parent)
            open_calls[class_of(classes, stacks[node])]--;
        node = next;
    }
    sw_free(nodes);
    sw_free(open_calls);
    return good;
}

typedef struct {
    const sw_symbols *symbols;
    const sw_listing *listing;
} ranking;

static int by_rank(const void *a, const void *b, void *context)
{
    const ranking *rank = context;
    const sw_top_entry *left = a;
    const sw_top_entry *right = b;
    int order = sw_top_compare(left, right, rank->listing);
    return order ? order : sw_code_frame_compare(rank->symbols, left->code_frame, right->code_frame);
}

sw_status sw_top_list(const sw_profile *profile, const sw_listing *listing, sw_top *top, sw_error *error)
{
    const sw_symbols *symbols = &profile->interner.symbols;
    size_t count = symbols->code_frames.count;
    if (!SW_VEC_EXTEND(top, count) || !sw_top_add_up(profile, NULL, count, top->items))
        return SW_FAIL_MEMORY(error);

    sw_name_search search;
    sw_name_search_begin(&search, listing->search);
    top->count = 0;
    for (sw_id id = 1; id < count; id++) {
        sw_top_entry entry = {.self = sw_profile_scale(profile, top->items[id].self),
                              .total = sw_profile_scale(profile, top->items[id].total),
                              .name = sw_top_name(profile, id),
                              .code_frame = id};
        if ((entry.self || entry.total) && sw_name_search_finds(&search, entry.name))
            top->items[top->count++] = entry;
    }
    qsort_r(top->items, top->count, sizeof *top->items, by_rank, &(ranking){.symbols = symbols, .listing = listing});
    return sw_name_search_end(&search, error);
}

sw_status sw_top_build(const sw_profile *profile, sw_top_order order, sw_top *top, sw_error *error)
{
    return sw_top_list(profile, &(sw_listing){.order = order}, top, error);
}
