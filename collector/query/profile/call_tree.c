#include "query/profile/call_tree.h"

#include <stdlib.h>

#include "query/profile/profile.h"

sw_call_node *sw_call_tree_build(const sw_stack *stacks, const sw_sum *values, size_t count)
{
    sw_call_node *nodes = sw_alloc(count, sizeof *nodes);
    for (size_t id = count; nodes && id-- > 0;) {
        sw_call_node *node = &nodes[id];
        node->total += values[id];
        node->weight += values[id] < 0 ? -values[id] : values[id];
        if (id == 0 || node->weight == 0)
            continue;
        sw_call_node *parent = &nodes[stacks[id].parent];
        parent->total += node->total;
        parent->weight += node->weight;
        parent->descendants += node->descendants + 1;
        node->next_sibling = parent->first_child;
        parent->first_child = (sw_id)id;
    }
    return nodes;
}

typedef struct {
    const sw_stack *stacks;
    const sw_symbols *symbols;
} sibling_order;

static int by_code_frame(const void *a, const void *b, void *context)
{
    const sibling_order *order = context;
    return sw_code_frame_compare(order->symbols, order->stacks[*(const sw_id *)a].code_frame,
                                 order->stacks[*(const sw_id *)b].code_frame);
}

bool sw_call_tree_sort(sw_call_node *nodes, const sw_stack *stacks, const sw_symbols *symbols)
{
    sw_id *children = sw_alloc(nodes[0].descendants, sizeof *children);
    if (!children)
        return false;
    sibling_order order = {.stacks = stacks, .symbols = symbols};
    sw_id node = 0;
    do {
        size_t count = 0;
        for (sw_id child = nodes[node].first_child; child; child = nodes[child].next_sibling)
            children[count++] = child;
        if (count > 1) {
            qsort_r(children, count, sizeof *children, by_code_frame, &order);
            nodes[node].first_child = children[0];
            for (size_t i = 0; i < count; i++)
                nodes[children[i]].next_sibling = i + 1 < count ? children[i + 1] : 0;
        }
        node = sw_call_tree_next(nodes, stacks, node);
    } while (node);
    sw_free(children);
    return true;
}
