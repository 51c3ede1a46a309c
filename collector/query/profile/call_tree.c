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

typedef struct {
    sw_id node;
    uint32_t parent_rank; /* when its parent was chosen: a tie-break that owes nothing to ids */
} candidate;

typedef struct {
    const sw_call_node *nodes;
    const sw_stack *stacks;
    const sw_symbols *symbols;
    SW_VEC(candidate) heap;
} chooser;

static bool comes_before(const chooser *tree, candidate a, candidate b)
{
    if (tree->nodes[a.node].weight != tree->nodes[b.node].weight)
        return tree->nodes[a.node].weight > tree->nodes[b.node].weight;
    if (a.parent_rank != b.parent_rank)
        return a.parent_rank < b.parent_rank;
    if (!tree->symbols)
        return a.node < b.node;
    return sw_code_frame_compare(tree->symbols, tree->stacks[a.node].code_frame, tree->stacks[b.node].code_frame) < 0;
}

static bool push_candidate(chooser *tree, candidate added)
{
    if (!SW_VEC_RESERVE(&tree->heap, 1))
        return false;
    candidate *heap = tree->heap.items;
    size_t hole = tree->heap.count++;
    for (; hole > 0 && comes_before(tree, added, heap[(hole - 1) / 2]); hole = (hole - 1) / 2)
        heap[hole] = heap[(hole - 1) / 2];
    heap[hole] = added;
    return true;
}

static sw_id pop_candidate(chooser *tree)
{
    candidate *heap = tree->heap.items;
    sw_id best = heap[0].node;
    size_t count = --tree->heap.count;
    size_t hole = 0;
    for (size_t child = 1; child < count; hole = child, child = 2 * child + 1) {
        child += child + 1 < count && comes_before(tree, heap[child + 1], heap[child]);
        if (!comes_before(tree, heap[child], heap[count]))
            break;
        heap[hole] = heap[child];
    }
    heap[hole] = heap[count];
    return best;
}

bool sw_call_tree_choose(sw_call_node *nodes, const sw_stack *stacks, const sw_symbols *symbols, sw_id root,
                         size_t nodes_max, sw_sum *narrowest)
{
    chooser tree = {.nodes = nodes, .stacks = stacks, .symbols = symbols};
    bool good = push_candidate(&tree, (candidate){.node = root});
    for (size_t rank = 1; good && tree.heap.count > 0 && rank <= nodes_max; rank++) {
        sw_id node = pop_candidate(&tree);
        for (sw_id child = nodes[node].first_child; good && child; child = nodes[child].next_sibling)
            good = push_candidate(&tree, (candidate){.node = child, .parent_rank = (uint32_t)rank});
        nodes[node].first_child = 0;
        *narrowest = nodes[node].weight;
        if (node != root) {
            nodes[node].next_sibling = nodes[stacks[node].parent].first_child;
            nodes[stacks[node].parent].first_child = node;
        }
    }
    SW_VEC_FREE(&tree.heap);
    return good;
}
