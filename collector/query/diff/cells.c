#include "query/diff/cells.h"

#define LEAF_SUMS_MAX ((size_t)2 << 20)
/* When one stack in this many is a leaf, one sweep from the callees up beats following each leaf's callers. */
#define SWEEP_RATIO 16
/* The leaf of the stacks that neither profile has, as when values of opposite signs cancel; and of the empty one. */
#define OTHER_LEAF 1

void sw_cell_adder_add(sw_cell_adder *adder, uint32_t row, double value)
{
    if (adder->pending.items[row] == 0)
        adder->failed |= !SW_VEC_PUSH(&adder->pending_rows, row);
    adder->pending.items[row] += value;
}

void sw_cell_adder_flush(sw_cell_adder *adder)
{
    while (adder->pending_rows.count > 0) {
        uint32_t row = adder->pending_rows.items[--adder->pending_rows.count];
        double value = adder->pending.items[row] * adder->weight;
        for (sw_cut cut = 0; cut < SW_CUTS; cut++) {
            if (adder->cuts & SW_BIT(cut))
                sw_diff_cells(adder->table, row, cut, adder->side)[adder->cells[cut]] += value;
        }
        adder->pending.items[row] = 0;
    }
}

static void add_self(sw_cell_adder *adder, sw_id stack, double value)
{
    sw_cell_adder_add(adder, SW_ROW_TOTAL, value);
    if (adder->functions->links.items[stack].self_row)
        sw_cell_adder_add(adder, adder->functions->links.items[stack].self_row, value);
}

static void add_stack(sw_cell_adder *adder, sw_id stack, double value)
{
    const sw_diff_link *links = adder->functions->links.items;
    add_self(adder, stack, value);
    for (stack = links[stack].total_row ? stack : links[stack].caller; stack; stack = links[stack].caller)
        sw_cell_adder_add(adder, links[stack].total_row, value);
}

/* From a segment's stacks to leaves. */

sw_status sw_cell_adder_begin_segment(sw_cell_adder *adder, sw_visit *visit, bool by_paths, sw_error *error)
{
    adder->segment_leaves.count = 0;
    adder->paths = NULL;
    return by_paths && adder->profile->detail == SW_DETAIL_FUNCTIONS ? sw_visit_use_paths(visit, &adder->paths, error)
                                                                     : SW_OK;
}

sw_status sw_cell_adder_end_segment(sw_cell_adder *adder, sw_error *error)
{
    const sw_symbols *symbols = adder->symbols;
    adder->symbols = NULL;
    return symbols ? sw_tally_flush(&adder->tally, symbols, adder->profile, error) : SW_OK;
}

static sw_status locate(sw_cell_adder *adder, sw_visit *visit, sw_id id, sw_id *stack, sw_error *error)
{
    if (adder->paths && sw_profile_recall_path(adder->profile, adder->paths, id, stack))
        return SW_OK;
    if (!adder->symbols) {
        const sw_symbols *symbols = NULL;
        SW_TRY(sw_visit_symbols(visit, SW_SYMBOLS_CODE, &symbols, error));
        if (!sw_tally_attach(&adder->tally, symbols, adder->profile))
            return SW_FAIL_MEMORY(error);
        adder->symbols = symbols;
    }
    *stack = adder->paths ? sw_tally_locate_path(&adder->tally, adder->paths, id) : sw_tally_locate(&adder->tally, id);
    return SW_OK;
}

static sw_status number_leaf(sw_cell_adder *adder, sw_visit *visit, sw_id id, sw_error *error)
{
    sw_id stack = 0;
    SW_TRY(locate(adder, visit, id, &stack, error));
    stack = sw_matching_stack(adder->matching, adder->side, stack);
    uint32_t *leaf = &adder->stack_leaves.items[stack < adder->stack_leaves.count ? stack : 0];
    if (!SW_VEC_EXTEND(&adder->segment_leaves, (size_t)id + 1) || (!*leaf && !SW_VEC_PUSH(&adder->leaf_stacks, stack)))
        return SW_FAIL_MEMORY(error);
    if (!*leaf)
        *leaf = (uint32_t)adder->leaf_stacks.count - 1;
    adder->segment_leaves.items[id] = *leaf;
    return SW_OK;
}

static inline sw_status find_leaf(sw_cell_adder *adder, sw_visit *visit, sw_id id, uint32_t *leaf, sw_error *error)
{
    if (__builtin_expect(id >= adder->segment_leaves.count || !adder->segment_leaves.items[id], 0))
        SW_TRY(number_leaf(adder, visit, id, error));
    *leaf = adder->segment_leaves.items[id];
    return SW_OK;
}

sw_status sw_cell_adder_add_sample(sw_cell_adder *adder, sw_visit *visit, sw_id stack, int64_t value, sw_error *error)
{
    uint32_t leaf = 0;
    SW_TRY(find_leaf(adder, visit, stack, &leaf, error));
    add_stack(adder, adder->leaf_stacks.items[leaf], (double)value);
    return SW_OK;
}

/* Sums by leaf. */

static size_t count_cells(const sw_cell_adder *adder, sw_cut cut)
{
    return adder->cuts & SW_BIT(cut) ? adder->table->cell_counts[cut] : 0;
}

/* NULL for a cut that the pass does not fill. */
static int64_t *sums_of(const sw_cell_adder *adder, sw_cut cut, size_t cell)
{
    size_t before = cut == SW_BY_TIME ? 0 : count_cells(adder, SW_BY_TIME);
    return adder->cuts & SW_BIT(cut) ? adder->leaf_sums + (before + cell) * adder->summed_leaves : NULL;
}

/* Adds rows from `first` on for as long as their leaves are known and their sums have room, and returns where it
 * stopped. */
static size_t add_known(const sw_cell_adder *adder, const sw_rows *rows, const int64_t *values, size_t first,
                        int64_t *sums, int64_t *other_sums)
{
    const int64_t *stacks = rows->table->columns[SW_SAMPLE_STACK];
    const uint32_t *picked = rows->picked;
    const uint32_t *leaves = adder->segment_leaves.items;
    size_t known_count = stacks ? adder->segment_leaves.count : 0;
    size_t summed = adder->summed_leaves - 1;
    int64_t weight = (int64_t)adder->weight;
    size_t at = first;
    for (; known_count && at < rows->count; at++) {
        size_t row = picked ? picked[at] : at;
        size_t leaf = (size_t)stacks[row] < known_count ? leaves[stacks[row]] : 0;
        if (leaf - 1 >= summed)
            break;
        int64_t value = weight * sw_or_zero(values[row]);
        int64_t sum = 0;
        int64_t other_sum = 0;
        if (__builtin_add_overflow(sums[leaf], value, &sum) ||
            (other_sums && __builtin_add_overflow(other_sums[leaf], value, &other_sum)))
            break;
        sums[leaf] = sum;
        if (other_sums)
            other_sums[leaf] = other_sum;
    }
    return at;
}

sw_status sw_cell_adder_add_amounts(sw_cell_adder *adder, sw_visit *visit, const sw_rows *rows, const int64_t *values,
                                    sw_error *error)
{
    size_t cell_count = count_cells(adder, SW_BY_TIME) + count_cells(adder, SW_BY_INSTANCE);
    if (!adder->summed_leaves) {
        size_t leaves = SW_MIN(adder->functions->links.count + OTHER_LEAF, LEAF_SUMS_MAX / SW_MAX(cell_count, 1));
        if (adder->leaf_sum_count < cell_count * leaves) {
            sw_free(adder->leaf_sums);
            adder->leaf_sums = sw_alloc(cell_count * leaves, sizeof *adder->leaf_sums);
            adder->leaf_sum_count = adder->leaf_sums ? cell_count * leaves : 0;
        }
        if (!adder->leaf_sums)
            return SW_FAIL_MEMORY(error);
        adder->summed_leaves = leaves;
    }
    int64_t *by_time = sums_of(adder, SW_BY_TIME, adder->cells[SW_BY_TIME]);
    int64_t *by_instance = sums_of(adder, SW_BY_INSTANCE, adder->cells[SW_BY_INSTANCE]);
    int64_t *sums = by_time ? by_time : by_instance;
    int64_t *other_sums = by_time ? by_instance : NULL;
    size_t looked_up = SIZE_MAX;
    for (size_t at = 0; (at = add_known(adder, rows, values, at, sums, other_sums)) < rows->count;) {
        size_t row = sw_rows_at(rows, at);
        uint32_t leaf = 0;
        SW_TRY(find_leaf(adder, visit, sw_table_ref(rows->table, SW_SAMPLE_STACK, row), &leaf, error));
        if (at == looked_up) {
            add_stack(adder, adder->leaf_stacks.items[leaf], (double)sw_or_zero(values[row]));
            at++;
        } else {
            looked_up = at;
        }
    }
    return SW_OK;
}

/* Leaves the sums 0. With `through`, which is zeroed and runs beside the stacks, it sweeps. */
static void add_leaf_sums(sw_cell_adder *adder, int64_t *sums, double *through)
{
    bool any = false;
    for (size_t leaf = OTHER_LEAF; leaf < SW_MIN(adder->leaf_stacks.count, adder->summed_leaves); leaf++) {
        sw_id stack = adder->leaf_stacks.items[leaf];
        if (sums[leaf] == 0)
            continue;
        if (!through) {
            add_stack(adder, stack, (double)sums[leaf]);
        } else {
            add_self(adder, stack, (double)sums[leaf]);
            through[stack] = (double)sums[leaf];
            any = true;
        }
        sums[leaf] = 0;
    }
    const sw_diff_link *links = adder->functions->links.items;
    if (!through || !any)
        return;
    for (size_t stack = adder->functions->links.count; stack-- > 1;) {
        if (links[stack].total_row && through[stack] != 0)
            sw_cell_adder_add(adder, links[stack].total_row, through[stack]);
        through[links[stack].caller] += through[stack];
        through[stack] = 0;
    }
}

bool sw_cell_adder_begin_pass(sw_cell_adder *adder, size_t side, uint32_t cuts)
{
    adder->side = side;
    adder->cuts = cuts;
    if (!SW_VEC_EXTEND(&adder->pending, adder->table->row_count) ||
        !SW_VEC_EXTEND(&adder->stack_leaves, adder->functions->links.count) ||
        !SW_VEC_EXTEND(&adder->leaf_stacks, OTHER_LEAF + 1))
        return false;
    adder->stack_leaves.items[0] = OTHER_LEAF;
    return true;
}

sw_status sw_cell_adder_end_pass(sw_cell_adder *adder, sw_error *error)
{
    size_t stack_count = adder->functions->links.count;
    bool sweeps = SW_MIN(adder->leaf_stacks.count, adder->summed_leaves) * SWEEP_RATIO > stack_count;
    double *through = sweeps ? sw_alloc(stack_count, sizeof *through) : NULL;
    uint32_t cuts = adder->cuts;
    adder->weight = 1;
    for (sw_cut cut = 0; adder->summed_leaves && cut < SW_CUTS; cut++) {
        for (size_t cell = 0; cell < count_cells(adder, cut); cell++) {
            add_leaf_sums(adder, sums_of(adder, cut, cell), through);
            adder->cuts = SW_BIT(cut);
            adder->cells[cut] = cell;
            sw_cell_adder_flush(adder);
            adder->cuts = cuts;
        }
    }
    sw_free(through);
    adder->summed_leaves = 0;
    return adder->failed ? SW_FAIL_MEMORY(error) : SW_OK;
}

void sw_cell_adder_free(sw_cell_adder *adder)
{
    SW_VEC_FREE(&adder->pending);
    SW_VEC_FREE(&adder->pending_rows);
    sw_tally_free(&adder->tally);
    SW_VEC_FREE(&adder->segment_leaves);
    SW_VEC_FREE(&adder->stack_leaves);
    SW_VEC_FREE(&adder->leaf_stacks);
    sw_free(adder->leaf_sums);
}
