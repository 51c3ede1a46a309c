/* The widest nodes are chosen first, from the root outwards, so the drawing is always connected. */
#include "query/flame.h"

#include <inttypes.h>

#include "query/call_tree.h"
#include "query/top.h"

typedef struct {
    sw_id node;
    uint32_t parent_rank; /* when its parent was chosen: a tie-break that owes nothing to ids */
} candidate;

typedef struct {
    const sw_profile *profile;
    const sw_symbols *symbols;
    const sw_stack *stacks; /* the profile's, or the zoomed ones */
    const sw_sum *values;
    size_t count;
    sw_interner zoomed_stacks;
    SW_VEC(sw_sum) zoomed_values;
    sw_buffer scratch;

    sw_call_node *nodes;
    SW_VEC(candidate) heap;
    SW_VEC(sw_id) chosen;
} drawing;

/* A function whose name is not unique may also be written "name file:line:column". */
static bool is_called(drawing *flame, sw_id code_frame, sw_slice wanted)
{
    const sw_symbols *symbols = flame->symbols;
    const sw_function *function = &symbols->functions.items[symbols->code_frames.items[code_frame].function];
    sw_slice name = sw_symbols_string(symbols, function->name);
    if (wanted.size <= name.size || !(function->flags & SW_FUNCTION_LOCAL_NAME))
        return sw_slice_equal(name, wanted);
    flame->scratch.size = 0;
    sw_buffer_put(&flame->scratch, name);
    sw_buffer_put_byte(&flame->scratch, ' ');
    sw_buffer_put(&flame->scratch, sw_symbols_string(symbols, function->file));
    sw_buffer_printf(&flame->scratch, ":%" PRIu32 ":%" PRIu32, function->start_line, function->start_column);
    return sw_slice_equal(sw_buffer_slice(&flame->scratch), wanted);
}

/* Replaces the stacks by what lies below the path. Several nodes may have that path of names, and are merged. */
static bool zoom(drawing *flame, const sw_flame_options *options)
{
    struct {
        size_t matched; /* 1 + the number of the path's names that lead here; 0 off the path */
        sw_id zoomed;
    } *places = sw_alloc(flame->count, sizeof *places);
    bool good = places && sw_interner_init(&flame->zoomed_stacks) && SW_VEC_EXTEND(&flame->zoomed_values, flame->count);
    if (good)
        places[0].matched = 1;
    for (size_t id = 1; good && id < flame->count; id++) {
        sw_stack stack = flame->stacks[id];
        size_t matched = places[stack.parent].matched;
        if (matched > options->root_depth)
            places[id].zoomed = sw_intern_stack(&flame->zoomed_stacks, places[stack.parent].zoomed, stack.code_frame);
        else if (matched == 0 || !is_called(flame, stack.code_frame, options->root[matched - 1]))
            continue;
        places[id].matched = matched + 1;
        if (matched >= options->root_depth)
            flame->zoomed_values.items[places[id].zoomed] += flame->values[id];
    }
    sw_free(places);
    flame->stacks = flame->zoomed_stacks.symbols.stacks.items;
    flame->count = flame->zoomed_stacks.symbols.stacks.count;
    flame->values = flame->zoomed_values.items;
    return good && !flame->zoomed_stacks.failed && !flame->scratch.failed;
}

static bool comes_before(const drawing *flame, candidate a, candidate b)
{
    if (flame->nodes[a.node].weight != flame->nodes[b.node].weight)
        return flame->nodes[a.node].weight > flame->nodes[b.node].weight;
    if (a.parent_rank != b.parent_rank)
        return a.parent_rank < b.parent_rank;
    return sw_code_frame_compare(flame->symbols, flame->stacks[a.node].code_frame, flame->stacks[b.node].code_frame) <
           0;
}

static bool push_candidate(drawing *flame, candidate added)
{
    if (!SW_VEC_RESERVE(&flame->heap, 1))
        return false;
    candidate *heap = flame->heap.items;
    size_t hole = flame->heap.count++;
    for (; hole > 0 && comes_before(flame, added, heap[(hole - 1) / 2]); hole = (hole - 1) / 2)
        heap[hole] = heap[(hole - 1) / 2];
    heap[hole] = added;
    return true;
}

static sw_id pop_candidate(drawing *flame)
{
    candidate *heap = flame->heap.items;
    sw_id best = heap[0].node;
    size_t count = --flame->heap.count;
    size_t hole = 0;
    for (size_t child = 1; child < count; hole = child, child = 2 * child + 1) {
        child += child + 1 < count && comes_before(flame, heap[child + 1], heap[child]);
        if (!comes_before(flame, heap[child], heap[count]))
            break;
        heap[hole] = heap[child];
    }
    heap[hole] = heap[count];
    return best;
}

/* Leaves only the chosen nodes linked. Their sums and `descendants` still describe the whole tree. */
static bool choose_nodes(drawing *flame, size_t nodes_max)
{
    sw_call_node *nodes = flame->nodes;
    if (!push_candidate(flame, (candidate){0}))
        return false;
    while (flame->heap.count > 0 && flame->chosen.count < nodes_max) {
        sw_id node = pop_candidate(flame);
        if (!SW_VEC_PUSH(&flame->chosen, node))
            return false;
        for (sw_id child = nodes[node].first_child; child; child = nodes[child].next_sibling) {
            if (!push_candidate(flame, (candidate){.node = child, .parent_rank = (uint32_t)flame->chosen.count}))
                return false;
        }
        nodes[node].first_child = 0;
        if (node) {
            nodes[node].next_sibling = nodes[flame->stacks[node].parent].first_child;
            nodes[flame->stacks[node].parent].first_child = node;
        }
    }
    return true;
}

/* Writes the node's sums, and returns the sum of its callees that are not drawn. */
static sw_sum write_sums(const drawing *flame, sw_id id, sw_json_writer *json)
{
    const sw_call_node *nodes = flame->nodes;
    sw_sum cut_value = nodes[id].total - flame->values[id];
    uint32_t cut_nodes = nodes[id].descendants;
    for (sw_id child = nodes[id].first_child; child; child = nodes[child].next_sibling) {
        cut_value -= nodes[child].total;
        cut_nodes -= nodes[child].descendants + 1;
    }
    sw_json_put_integer(json, "self", sw_profile_scale(flame->profile, flame->values[id]));
    sw_json_put_integer(json, "total", sw_profile_scale(flame->profile, nodes[id].total));
    sw_json_put_integer(json, "cut_value", sw_profile_scale(flame->profile, cut_value));
    sw_json_put_integer(json, "cut_nodes", cut_nodes);
    return cut_value;
}

static bool write_nodes(const drawing *flame, sw_slice root_name, sw_json_writer *json)
{
    struct {
        uint32_t position;
        uint32_t depth;
    } *written = sw_alloc(flame->count, sizeof *written);
    if (!written)
        return false;

    sw_json_put_integer(json, "total", sw_profile_scale(flame->profile, flame->profile->total));
    sw_json_open_array(json, "nodes");
    sw_sum cut_value = 0;
    uint32_t count = 0;
    sw_id node = 0;
    do {
        sw_id parent = flame->stacks[node].parent;
        written[node].position = count++;
        sw_json_open_object(json, NULL);
        if (node) {
            written[node].depth = written[parent].depth + 1;
            sw_code_frame_write(flame->profile, flame->stacks[node].code_frame, json);
            sw_json_put_integer(json, "parent", written[parent].position);
        } else {
            sw_json_put_string(json, "name", root_name);
            sw_json_put_null(json, "parent");
        }
        sw_json_put_integer(json, "depth", written[node].depth);
        cut_value += write_sums(flame, node, json);
        sw_json_close_object(json);
        node = sw_call_tree_next(flame->nodes, flame->stacks, node);
    } while (node);
    sw_json_close_array(json);

    sw_json_open_object(json, "cut");
    sw_json_put_integer(json, "nodes", flame->nodes[0].descendants + 1 - count);
    sw_json_put_integer(json, "value", sw_profile_scale(flame->profile, cut_value));
    sw_json_close_object(json);
    sw_free(written);
    return true;
}

static bool draw(drawing *flame, const sw_flame_options *options, sw_json_writer *json)
{
    if (options->root_depth && !zoom(flame, options))
        return false;
    flame->nodes = sw_call_tree_build(flame->stacks, flame->values, flame->count);
    if (!flame->nodes)
        return false;
    bool too_many = options->nodes_max && flame->nodes[0].descendants >= options->nodes_max;
    return (!too_many || choose_nodes(flame, options->nodes_max)) &&
           sw_call_tree_sort(flame->nodes, flame->stacks, flame->symbols) &&
           write_nodes(flame, options->root_depth ? options->root[options->root_depth - 1] : sw_text("(all)"), json);
}

sw_status sw_flame_write(const sw_profile *profile, const sw_flame_options *options, sw_json_writer *json,
                         sw_error *error)
{
    const sw_symbols *symbols = &profile->interner.symbols;
    drawing flame = {.profile = profile,
                     .symbols = symbols,
                     .stacks = symbols->stacks.items,
                     .values = profile->values.items,
                     .count = profile->values.count};
    bool good = draw(&flame, options, json);
    sw_interner_free(&flame.zoomed_stacks);
    SW_VEC_FREE(&flame.zoomed_values);
    sw_buffer_free(&flame.scratch);
    sw_free(flame.nodes);
    SW_VEC_FREE(&flame.heap);
    SW_VEC_FREE(&flame.chosen);
    return good ? SW_OK : SW_FAIL_MEMORY(error);
}
