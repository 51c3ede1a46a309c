/* The nodes stream past once, in preorder, and only those that may still be drawn are kept. Which of two nodes below
 * one caller is chosen first depends on nothing outside that caller's subtree. So whenever too many have gathered below
 * a node, the choice is made among them alone, and those that lose it would have lost it in the whole tree too. */
#include "query/profile/call_tree.h"
#include "query/profile/frame_key.h"
#include "query/profile/packed_views.h"
#include "query/profile/stack_view.h"

bool sw_packed_flame_add(sw_packed_stacks *packed, const sw_profile *part, const sw_flame_spec *spec)
{
    sw_stack_view view = sw_stack_view_of(part, NULL);
    bool good = sw_stack_view_arrange(&view, spec, &(sw_error){0}) == SW_OK &&
                sw_packed_add_tree(packed, view.symbols, view.stacks, view.values[SW_CANDIDATE], view.count);
    sw_stack_view_free(&view);
    return good;
}

typedef struct {
    sw_sum self;
    sw_slice key;
    sw_id new_id; /* while pruning */
} kept_node;

typedef struct {
    size_t nodes_max;
    sw_sum weight_min; /* a narrower node cannot be drawn */
    sw_id open;        /* the innermost node whose callees have not all come */
    size_t depth;      /* its */
    /* Side by side, in preorder. A node is linked to its parent once it is closed. */
    SW_VEC(kept_node) kept;
    SW_VEC(sw_call_node) nodes;
    SW_VEC(sw_stack) stacks;
} pruner;

static void link_to_parent(pruner *tree, sw_id id)
{
    sw_call_node *parent = &tree->nodes.items[tree->stacks.items[id].parent];
    tree->nodes.items[id].next_sibling = parent->first_child;
    parent->first_child = id;
}

static void keep_only(pruner *tree, size_t count)
{
    tree->kept.count = tree->nodes.count = tree->stacks.count = count;
}

/* Keeps the widest nodes below the open one. */
static bool prune(pruner *tree)
{
    sw_call_node *nodes = tree->nodes.items;
    sw_stack *stacks = tree->stacks.items;
    kept_node *kept = tree->kept.items;
    sw_id root = tree->open;
    sw_sum narrowest = 0;
    if (!sw_call_tree_choose(nodes, stacks, NULL, root, tree->nodes_max, &narrowest))
        return false;
    tree->weight_min = SW_MAX(tree->weight_min, narrowest);

    for (size_t id = root + 1; id < tree->kept.count; id++)
        kept[id].new_id = 0;
    for (sw_id id = nodes[root].first_child; id; id = sw_call_tree_next(nodes, stacks, id))
        kept[id].new_id = id;
    sw_id count = root + 1;
    kept[root].new_id = root;
    for (size_t id = root + 1; id < tree->kept.count; id++) {
        if (kept[id].new_id) {
            kept[id].new_id = count++;
            stacks[id].parent = kept[stacks[id].parent].new_id;
        }
    }
    nodes[root].first_child = 0;
    for (size_t id = root + 1; id < tree->kept.count; id++) {
        sw_id to = kept[id].new_id;
        if (!to)
            continue;
        kept[to] = kept[id];
        nodes[to] = nodes[id];
        stacks[to] = stacks[id];
        nodes[to].first_child = 0;
        link_to_parent(tree, to);
    }
    keep_only(tree, count);
    return true;
}

static bool close_node(pruner *tree)
{
    sw_id id = tree->open;
    tree->open = tree->stacks.items[id].parent;
    tree->depth--;
    const sw_call_node *node = &tree->nodes.items[id];
    sw_call_node *parent = &tree->nodes.items[tree->open];
    parent->total += node->total;
    parent->weight += node->weight;
    parent->descendants += node->weight ? node->descendants + 1 : 0;
    if (node->weight < tree->weight_min) {
        keep_only(tree, id);
        return true;
    }
    link_to_parent(tree, id);
    return (tree->kept.count - tree->open) / 2 <= tree->nodes_max || prune(tree);
}

static bool open_node(pruner *tree, const sw_packed_node *node)
{
    sw_call_node sums = {.total = node->self + node->skipped.total,
                         .weight = (node->self < 0 ? -node->self : node->self) + node->skipped.weight,
                         .descendants = node->skipped.descendants};
    if (!SW_VEC_PUSH(&tree->kept, (kept_node){.self = node->self, .key = node->key}) ||
        !SW_VEC_PUSH(&tree->nodes, sums) || !SW_VEC_PUSH(&tree->stacks, (sw_stack){.parent = tree->open}))
        return false;
    tree->open = (sw_id)(tree->kept.count - 1);
    tree->depth = node->depth;
    return true;
}

static bool read_nodes(pruner *tree, sw_packed_reader *reader)
{
    bool good = true;
    for (sw_packed_node node; good && sw_packed_next(reader, &node);) {
        while (good && node.depth && tree->depth >= node.depth)
            good = close_node(tree);
        good = good && open_node(tree, &node);
        reader->weight_min = tree->weight_min;
    }
    while (good && tree->depth)
        good = close_node(tree);
    return good && (tree->kept.count <= tree->nodes_max || prune(tree));
}

static bool list_nodes(const pruner *tree, sw_profile *profile, sw_flame *flame)
{
    if (!SW_VEC_EXTEND(&flame->nodes, tree->kept.count))
        return false;
    for (size_t id = 0; id < tree->kept.count; id++) {
        const kept_node *kept = &tree->kept.items[id];
        const sw_call_node *sums = &tree->nodes.items[id];
        sw_flame_node *node = &flame->nodes.items[id];
        node->sums[SW_CANDIDATE] = (sw_flame_sums){kept->self, sums->total, sums->total - kept->self};
        node->cut_nodes = sums->descendants;
        if (id == 0)
            continue;
        node->code_frame = sw_frame_key_intern(kept->key, &profile->interner);
        node->parent = tree->stacks.items[id].parent;
        sw_flame_node *parent = &flame->nodes.items[node->parent];
        node->depth = parent->depth + 1;
        parent->sums[SW_CANDIDATE].cut -= sums->total;
        parent->cut_nodes -= sums->descendants + 1;
    }
    return !profile->interner.failed;
}

sw_status sw_packed_flame_build(const sw_packed_stacks *packed, sw_profile *profile, const sw_flame_spec *spec,
                                sw_flame *flame, sw_error *error)
{
    *flame = sw_flame_blank(profile, spec);
    pruner tree = {.nodes_max = spec->nodes_max ? spec->nodes_max : SIZE_MAX, .weight_min = 1};
    sw_packed_reader reader;
    bool good = sw_packed_read(packed, &reader) && read_nodes(&tree, &reader) && list_nodes(&tree, profile, flame);
    sw_packed_reader_free(&reader);
    SW_VEC_FREE(&tree.kept);
    SW_VEC_FREE(&tree.nodes);
    SW_VEC_FREE(&tree.stacks);
    return good ? SW_OK : SW_FAIL_MEMORY(error);
}
