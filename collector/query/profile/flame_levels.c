#include "query/profile/flame_levels.h"

/* Turns one side's sums into widths. Averages are rounded with the remainder carried on, so the total stays right. */
static void settle_widths(sw_flame *flame, size_t side, sw_sum divisor)
{
    sw_sum running = 0;
    sw_sum given = 0;
    for (size_t i = 0; i < flame->nodes.count; i++) {
        sw_flame_sums *sums = &flame->nodes.items[i].sums[side];
        sw_sum *parts[] = {&sums->self, &sums->cut};
        for (size_t part = 0; part < SW_COUNT(parts); part++) {
            running += SW_MAX(*parts[part], 0);
            *parts[part] = sw_sum_divide(running, divisor) - given;
            given += *parts[part];
        }
        sums->total = sums->self + sums->cut;
    }
    for (size_t i = flame->nodes.count; i-- > 1;)
        flame->nodes.items[flame->nodes.items[i].parent].sums[side].total += flame->nodes.items[i].sums[side].total;
}

typedef struct {
    sw_flame_levels *levels;
    size_t first_side;
    int64_t edges[SW_SIDES]; /* of all the self values so far, which in preorder is where the next node starts */
} layout;

static bool add_node(layout *work, size_t depth, sw_slice name, const sw_flame_sums sums[SW_SIDES])
{
    sw_flame_levels *levels = work->levels;
    if (depth > 0 && sums[SW_BASE].total == 0 && sums[SW_CANDIDATE].total == 0)
        return true;
    size_t name_index = sw_key_set_add(&levels->names, name);
    if (name_index == SW_NO_KEY || !SW_VEC_EXTEND(&levels->levels, depth + 1))
        return false;
    sw_flame_level *level = &levels->levels.items[depth];
    for (size_t side = work->first_side; side < SW_SIDES; side++) {
        int64_t total = (int64_t)sums[side].total;
        int64_t self = (int64_t)sums[side].self;
        if (!SW_VEC_PUSH(&level->values, work->edges[side] - level->right_edges[side]) ||
            !SW_VEC_PUSH(&level->values, total) || !SW_VEC_PUSH(&level->values, self))
            return false;
        level->right_edges[side] = work->edges[side] + total;
        work->edges[side] += self;
        levels->self_max = SW_MAX(levels->self_max, self);
    }
    return SW_VEC_PUSH(&level->values, (int64_t)name_index);
}

static bool add_other(layout *work, const sw_flame_node *node)
{
    sw_flame_sums sums[SW_SIDES];
    for (size_t side = 0; side < SW_SIDES; side++)
        sums[side] = (sw_flame_sums){.self = node->sums[side].cut, .total = node->sums[side].cut};
    return add_node(work, node->depth + 1, sw_text("other"), sums);
}

static bool lay_out(layout *work, const sw_flame *flame)
{
    const sw_symbols *symbols = &flame->profile->interner.symbols;
    const sw_flame_node *nodes = flame->nodes.items;
    for (size_t i = 0; i < flame->nodes.count; i++) {
        const sw_function *function =
            &symbols->functions.items[symbols->code_frames.items[nodes[i].code_frame].function];
        if (!add_node(work, nodes[i].depth, i ? sw_symbols_string(symbols, function->name) : sw_text("total"),
                      nodes[i].sums))
            return false;
        /* Closes the nodes that the next one does not lie below. */
        size_t next_depth = i + 1 < flame->nodes.count ? nodes[i + 1].depth : 0;
        size_t at = i;
        for (size_t depth = nodes[i].depth + 1; depth > next_depth; depth--, at = nodes[at].parent) {
            if (!add_other(work, &nodes[at]))
                return false;
        }
    }
    return true;
}

sw_status sw_flame_levels_build(sw_flame *flame, sw_flame_levels *levels, sw_error *error)
{
    settle_widths(flame, SW_BASE, flame->base ? flame->base->divisor : 1);
    settle_widths(flame, SW_CANDIDATE, flame->profile->divisor);
    const sw_flame_sums *root = flame->nodes.items[0].sums;
    if (root[SW_BASE].total + root[SW_CANDIDATE].total > INT64_MAX)
        return SW_FAIL(error, SW_ERR_LIMIT, "the total does not fit in this protocol's 64 bits: shorten the range");
    for (size_t side = 0; side < SW_SIDES; side++)
        levels->totals[side] = (int64_t)root[side].total;
    layout work = {.levels = levels, .first_side = flame->base ? SW_BASE : SW_CANDIDATE};
    return lay_out(&work, flame) ? SW_OK : SW_FAIL_MEMORY(error);
}

void sw_flame_levels_free(sw_flame_levels *levels)
{
    sw_key_set_free(&levels->names);
    for (size_t i = 0; i < levels->levels.count; i++)
        SW_VEC_FREE(&levels->levels.items[i].values);
    SW_VEC_FREE(&levels->levels);
}
