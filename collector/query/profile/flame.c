#include "query/profile/flame.h"

#include <math.h>

#include "query/profile/call_tree.h"
#include "query/profile/stack_view.h"

typedef struct {
    sw_stack_view view;
    sw_call_node *nodes;
} drawing;

/* With two sides a stack's width is its share of one plus its share of the other, so that neither crowds the other
 * out. For sw_free; NULL when memory runs out. */
static sw_sum *blend_sides(const sw_stack_view *view)
{
    sw_sum *widths = sw_alloc(view->count, sizeof *widths);
    for (size_t side = 0; widths && side < SW_SIDES; side++) {
        const sw_sum *values = view->values[side];
        sw_sum whole = 0;
        for (size_t id = 0; id < view->count; id++)
            whole += values[id] < 0 ? -values[id] : values[id];
        for (size_t id = 0; whole && id < view->count; id++)
            widths[id] += (int64_t)ceil(fabs((double)values[id]) / (double)whole * 0x1p60);
    }
    return widths;
}

static bool build_tree(drawing *flame)
{
    const sw_stack_view *view = &flame->view;
    sw_sum *blended = view->values[SW_BASE] ? blend_sides(view) : NULL;
    if (blended || !view->values[SW_BASE])
        flame->nodes = sw_call_tree_build(view->stacks, blended ? blended : view->values[SW_CANDIDATE], view->count);
    sw_free(blended);
    return flame->nodes != NULL;
}

/* Lists the linked nodes, and gives each its position. */
static bool list_nodes(const drawing *flame, uint32_t *positions, sw_flame *list)
{
    const sw_call_node *nodes = flame->nodes;
    sw_id id = 0;
    do {
        sw_stack stack = flame->view.stacks[id];
        sw_flame_node node = {.code_frame = stack.code_frame, .cut_nodes = nodes[id].descendants};
        if (id) {
            node.parent = positions[stack.parent];
            node.depth = list->nodes.items[node.parent].depth + 1;
            list->nodes.items[node.parent].cut_nodes -= nodes[id].descendants + 1;
        }
        positions[id] = (uint32_t)list->nodes.count;
        if (!SW_VEC_PUSH(&list->nodes, node))
            return false;
        id = sw_call_tree_next(nodes, flame->view.stacks, id);
    } while (id);
    return true;
}

/* A stack that is not drawn counts as cut from its nearest caller that is. */
static void add_sums(const sw_stack_view *view, uint32_t *positions, sw_flame *list)
{
    size_t first_side = view->values[SW_BASE] ? SW_BASE : SW_CANDIDATE;
    for (size_t id = 0; id < view->count; id++) {
        bool drawn = id == 0 || positions[id];
        if (!drawn)
            positions[id] = positions[view->stacks[id].parent];
        for (size_t side = first_side; side < SW_SIDES; side++) {
            sw_flame_sums *sums = &list->nodes.items[positions[id]].sums[side];
            *(drawn ? &sums->self : &sums->cut) += view->values[side][id];
        }
    }
    for (size_t at = list->nodes.count; at-- > 0;) {
        for (size_t side = first_side; side < SW_SIDES; side++) {
            sw_flame_sums *sums = &list->nodes.items[at].sums[side];
            sums->total += sums->self + sums->cut;
            if (at)
                list->nodes.items[list->nodes.items[at].parent].sums[side].total += sums->total;
        }
    }
}

static bool draw(drawing *flame, const sw_flame_spec *spec, sw_flame *list)
{
    sw_stack_view *view = &flame->view;
    if (!build_tree(flame))
        return false;
    bool too_many = spec->nodes_max && flame->nodes[0].descendants >= spec->nodes_max;
    if ((too_many &&
         !sw_call_tree_choose(flame->nodes, view->stacks, view->symbols, 0, spec->nodes_max, &(sw_sum){0})) ||
        !sw_call_tree_sort(flame->nodes, view->stacks, view->symbols))
        return false;
    uint32_t *positions = sw_alloc(view->count, sizeof *positions);
    bool good = positions && list_nodes(flame, positions, list);
    if (good)
        add_sums(view, positions, list);
    sw_free(positions);
    return good;
}

sw_flame sw_flame_blank(const sw_profile *profile, const sw_flame_spec *spec)
{
    sw_slice root = sw_flame_root_function(spec);
    return (sw_flame){.profile = profile, .base = spec->base, .root_name = root.size ? root : sw_text("(all)")};
}

sw_status sw_flame_build(const sw_profile *profile, const sw_flame_spec *spec, sw_flame *flame, sw_error *error)
{
    *flame = sw_flame_blank(profile, spec);
    drawing work = {.view = sw_stack_view_of(profile, spec->base)};
    sw_status status = sw_stack_view_arrange(&work.view, spec, error);
    if (status == SW_OK && !draw(&work, spec, flame))
        status = SW_FAIL_MEMORY(error);
    sw_stack_view_free(&work.view);
    sw_free(work.nodes);
    return status;
}
