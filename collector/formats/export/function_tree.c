#include "formats/export/function_tree.h"

static bool add_function(sw_function_tree *tree, const sw_symbols *symbols, sw_id code_frame, sw_buffer *key,
                         sw_buffer *scratch)
{
    sw_slice name = sw_code_frame_name(symbols, code_frame, scratch);
    const sw_function *function = &symbols->functions.items[symbols->code_frames.items[code_frame].function];
    sw_buffer_clear(key);
    sw_buffer_put(key, name);
    if (function->flags & SW_FUNCTION_LOCAL_NAME) {
        sw_buffer_put_byte(key, 0);
        sw_buffer_put_varint(key, function->start_line);
        sw_buffer_put_varint(key, function->start_column);
        sw_buffer_put(key, sw_symbols_string(symbols, function->file));
    }
    size_t number = key->failed || scratch->failed ? SW_NO_KEY : sw_key_set_add(&tree->keys, sw_buffer_slice(key));
    if (number == SW_NO_KEY)
        return false;
    tree->code_frame_functions.items[code_frame] = (uint32_t)number;
    sw_shown_function shown = {.name = sw_slice_of(tree->keys.keys.items[number].data, name.size),
                               .code_frame = code_frame};
    return number < tree->functions.count || SW_VEC_PUSH(&tree->functions, shown);
}

static bool add_node(sw_function_tree *tree, const sw_symbols *symbols, sw_id stack, sw_key_set *known)
{
    sw_function_node node = {.parent = tree->stack_nodes.items[symbols->stacks.items[stack].parent],
                             .function = tree->code_frame_functions.items[symbols->stacks.items[stack].code_frame]};
    node.depth = tree->nodes.items[node.parent].depth + 1;
    size_t number = sw_key_set_add(known, sw_slice_of(&node, sizeof node));
    if (number == SW_NO_KEY)
        return false;
    tree->stack_nodes.items[stack] = (uint32_t)number + 1;
    return number + 1 < tree->nodes.count || SW_VEC_PUSH(&tree->nodes, node);
}

bool sw_function_tree_build(sw_function_tree *tree, const sw_symbols *symbols)
{
    *tree = (sw_function_tree){0};
    sw_buffer key = {0};
    sw_buffer scratch = {0};
    sw_key_set nodes = {0};
    bool built = SW_VEC_EXTEND(&tree->code_frame_functions, symbols->code_frames.count) &&
                 SW_VEC_EXTEND(&tree->stack_nodes, symbols->stacks.count) && SW_VEC_EXTEND(&tree->nodes, 1);
    for (sw_id code_frame = 1; built && code_frame < symbols->code_frames.count; code_frame++)
        built = add_function(tree, symbols, code_frame, &key, &scratch);
    for (sw_id stack = 1; built && stack < symbols->stacks.count; stack++)
        built = add_node(tree, symbols, stack, &nodes);
    sw_buffer_free(&key);
    sw_buffer_free(&scratch);
    sw_key_set_free(&nodes);
    return built;
}

void sw_function_tree_free(sw_function_tree *tree)
{
    SW_VEC_FREE(&tree->functions);
    SW_VEC_FREE(&tree->nodes);
    SW_VEC_FREE(&tree->code_frame_functions);
    SW_VEC_FREE(&tree->stack_nodes);
    sw_key_set_free(&tree->keys);
}
