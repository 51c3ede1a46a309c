#include "query/diff/functions.h"

#include <math.h>
#include <stdlib.h>

#include "query/profile/call_tree.h"
#include "query/profile/top.h"

/* A function's total is followed if its callees hold this share of either side. */
#define FOLLOWED_SHARE_MIN 0.0025

static sw_status add_sums(sw_diff_function *by_code_frame, const sw_profile_pair *pair, size_t side, sw_error *error)
{
    sw_profile view = pair->profile;
    view.values.items = side == SW_BASE ? pair->base_values.items : pair->profile.values.items;
    view.divisor = pair->sums[side].divisor;
    sw_top top = {0};
    sw_status status = sw_top_build(&view, SW_TOP_BY_SELF, &top, error);
    for (size_t i = 0; status == SW_OK && i < top.count; i++) {
        sw_diff_function *function = &by_code_frame[top.items[i].code_frame];
        function->code_frame = top.items[i].code_frame;
        function->self[side] = top.items[i].self;
        function->total[side] = top.items[i].total;
    }
    SW_VEC_FREE(&top);
    return status;
}

static bool has_value(const sw_profile_pair *pair, size_t stack)
{
    return pair->sums[SW_BASE].values[stack] || pair->sums[SW_CANDIDATE].values[stack];
}

static int by_name(const void *a, const void *b, void *symbols)
{
    return sw_code_frame_compare(symbols, ((const sw_diff_function *)a)->code_frame,
                                 ((const sw_diff_function *)b)->code_frame);
}

static bool is_followed(const sw_diff_function *function, const sw_profile_pair *pair)
{
    for (size_t side = 0; side < SW_SIDES; side++) {
        double whole = fabs((double)pair->sums[side].total / (double)pair->sums[side].divisor);
        if (fabs((double)(function->total[side] - function->self[side])) > FOLLOWED_SHARE_MIN * whole)
            return true;
    }
    return false;
}

/* Turns the list by code frame into one by name, whose rows are numbered in that order: nothing depends on ids. */
static void number_rows(sw_diff_functions *functions, sw_profile_pair *pair)
{
    sw_symbols *symbols = &pair->profile.interner.symbols;
    sw_diff_function *list = functions->list.items;
    for (size_t id = 1; id < pair->profile.values.count; id++) {
        sw_id leaf = symbols->stacks.items[id].code_frame;
        if (has_value(pair, id)) {
            list[leaf].code_frame = leaf;
            list[leaf].self_row = 1;
        }
    }
    size_t kept = 0;
    for (size_t i = 0; i < functions->list.count; i++) {
        if (list[i].code_frame)
            list[kept++] = list[i];
    }
    functions->list.count = kept;
    qsort_r(list, kept, sizeof *list, by_name, symbols);

    uint32_t row = SW_ROW_FUNCTIONS;
    for (size_t i = 0; i < kept; i++) {
        list[i].self_row = list[i].self_row ? row++ : 0;
        list[i].total_row = is_followed(&list[i], pair) ? row++ : 0;
    }
    functions->row_count = row;
}

typedef struct {
    sw_diff_function *function;
    uint32_t open_calls;
} frame_state;

/* Walks the tree once. Only a function's outermost call counts towards its total. */
static void link_stacks(sw_diff_link *links, const sw_stack *stacks, const sw_call_node *nodes, frame_state *frames)
{
    uint32_t depth = 0;
    for (sw_id node = nodes[0].first_child; node;) {
        sw_id parent = stacks[node].parent;
        frame_state *frame = &frames[stacks[node].code_frame];
        links[node].caller = links[parent].total_row ? parent : links[parent].caller;
        links[node].self_row = frame->function ? frame->function->self_row : 0;
        depth++;
        if (frame->open_calls++ == 0 && frame->function) {
            links[node].total_row = frame->function->total_row;
            frame->function->depth = SW_MAX(frame->function->depth, depth);
        }
        sw_id next = sw_call_tree_next(nodes, stacks, node);
        for (; node != stacks[next].parent; node = stacks[node].parent, depth--)
            frames[stacks[node].code_frame].open_calls--;
        node = next;
    }
}

static bool build_links(sw_diff_functions *functions, const sw_profile_pair *pair)
{
    const sw_symbols *symbols = &pair->profile.interner.symbols;
    size_t count = pair->profile.values.count;
    sw_sum *used = sw_alloc(count, sizeof *used);
    for (size_t id = 0; used && id < count; id++)
        used[id] = has_value(pair, id);
    sw_call_node *nodes = used ? sw_call_tree_build(symbols->stacks.items, used, count) : NULL;
    frame_state *frames = sw_alloc(symbols->code_frames.count, sizeof *frames);
    bool good = nodes && frames && SW_VEC_EXTEND(&functions->links, count);
    for (size_t i = 0; good && i < functions->list.count; i++)
        frames[functions->list.items[i].code_frame].function = &functions->list.items[i];
    if (good)
        link_stacks(functions->links.items, symbols->stacks.items, nodes, frames);
    sw_free(used);
    sw_free(nodes);
    sw_free(frames);
    return good;
}

sw_status sw_diff_functions_build(sw_diff_functions *functions, sw_profile_pair *pair, sw_error *error)
{
    if (!SW_VEC_EXTEND(&functions->list, pair->profile.interner.symbols.code_frames.count))
        return SW_FAIL_MEMORY(error);
    for (size_t side = 0; side < SW_SIDES; side++)
        SW_TRY(add_sums(functions->list.items, pair, side, error));
    number_rows(functions, pair);
    return build_links(functions, pair) ? SW_OK : SW_FAIL_MEMORY(error);
}

void sw_diff_functions_free(sw_diff_functions *functions)
{
    SW_VEC_FREE(&functions->list);
    SW_VEC_FREE(&functions->links);
}
