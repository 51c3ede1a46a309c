/* A function's "anchor" in a stack is its nearest caller that both sides ran. Cost moves only under one anchor:
 * - from a callee that it has lost to one that it has gained, which is a new name. One of the two must be gone or new
 *   altogether; the other may have other callers;
 * - from a callee that has all but gone to the anchor itself, which is inlining; and the other way;
 * - between two functions of one family (matching.h), one of which is gone or new: a side may hold two releases.
 *
 * No more moves than the one lost and the other gained, so growth beyond that is still blamed. Amounts are in the
 * base's measure, with the candidate's undiluted. */
#include "query/diff/moves.h"

#include <math.h>

#include "base/key_set.h"

/* A function has all but gone with this part of its cost: a JIT compiler inlines it only once it is hot. */
#define REMAINDER_MAX 0.25
/* A move of this part of the total is made even if neither function has changed beyond its margin. */
#define LARGE_SHARE 0.01
/* A function is said to come from another if it has this part of its cost from it. */
#define ORIGIN_PART_MIN 0.1
/* Under one anchor, only so many of the largest changes are paired. */
#define EDGES_MAX 256

/* The self cost of a function under one anchor. Both are positions in the list of functions, plus 1. */
typedef struct {
    uint32_t anchor; /* 0 for the root */
    uint32_t function;
    double values[SW_SIDES];
    double left; /* of the change, which no move explains yet */
} edge;

typedef struct {
    edge *from;
    edge *to;
    double likeness;
} possible_move;

typedef struct {
    double left;    /* of its self value's change, which no move explains yet */
    double given;   /* in the moves that were made */
    double largest; /* of the moves that were made to it */
    uint32_t heir;  /* what it last gave to */
} account;

typedef struct {
    const sw_evidence *evidence;
    const sw_matching *matching;
    sw_diff_function *functions;
    size_t function_count;
    sw_diff_table *table;
    double scales[SW_SIDES];
    uint32_t *positions; /* by code frame */
    account *accounts;
    SW_VEC(edge) edges;
    SW_VEC(possible_move) possible;
    bool moved;
} mover;

static sw_diff_function *function_at(const mover *work, uint32_t position)
{
    return &work->functions[position - 1];
}

static bool is_one_sided(const sw_diff_function *function)
{
    return function->total[SW_BASE] == 0 || function->total[SW_CANDIDATE] == 0;
}

static const sw_estimate *self_estimate(const mover *work, uint32_t position)
{
    return &work->evidence->estimates[function_at(work, position)->self_row];
}

static double self_value(const mover *work, uint32_t position, size_t side)
{
    if (!function_at(work, position)->self_row)
        return 0;
    return self_estimate(work, position)->values[side] / (side == SW_BASE ? 1 : work->evidence->dilution.factor);
}

static bool is_lopsided(const double values[SW_SIDES])
{
    return fmin(values[SW_BASE], values[SW_CANDIDATE]) <= REMAINDER_MAX * fmax(values[SW_BASE], values[SW_CANDIDATE]);
}

static bool find_edges(mover *work)
{
    const sw_profile_pair *pair = work->evidence->pair;
    const sw_stack *stacks = pair->profile.interner.symbols.stacks.items;
    size_t count = work->evidence->functions->links.count;
    uint32_t *anchors = sw_alloc(count, sizeof *anchors);
    sw_key_set known = {0};
    bool good = anchors != NULL;
    for (size_t id = 1; good && id < count; id++) {
        uint32_t caller = work->positions[stacks[stacks[id].parent].code_frame];
        uint32_t function = work->positions[stacks[id].code_frame];
        bool holds = caller && caller != function && !is_one_sided(function_at(work, caller));
        anchors[id] = holds ? caller : anchors[stacks[id].parent];
        if (!pair->sums[SW_BASE].values[id] && !pair->sums[SW_CANDIDATE].values[id])
            continue;
        const uint32_t key[] = {anchors[id], function};
        size_t position = sw_key_set_add(&known, sw_slice_of(key, sizeof key));
        good = position != SW_NO_KEY && SW_VEC_EXTEND(&work->edges, position + 1);
        for (size_t side = 0; good && side < SW_SIDES; side++) {
            edge *found = &work->edges.items[position];
            found->anchor = anchors[id];
            found->function = function;
            found->values[side] += (double)pair->sums[side].values[id];
        }
    }
    for (size_t at = 0; good && at < work->edges.count; at++) {
        edge *each = &work->edges.items[at];
        for (size_t side = 0; side < SW_SIDES; side++)
            each->values[side] *= work->scales[side];
        each->left = each->values[SW_CANDIDATE] - each->values[SW_BASE];
    }
    sw_key_set_free(&known);
    sw_free(anchors);
    return good;
}

/* Whether its change is some two standard errors, so that noise seldom passes for the other half of a move. */
static bool has_shifted(const mover *work, uint32_t position)
{
    const sw_diff_function *function = function_at(work, position);
    if (!function->self_row)
        return false;
    double change = self_value(work, position, SW_CANDIDATE) - self_value(work, position, SW_BASE);
    return !function->self[SW_BASE] || !function->self[SW_CANDIDATE] ||
           fabs(change) * work->evidence->dilution.factor > self_estimate(work, position)->margin / 2;
}

static bool can_move(const mover *work, const edge *from, const edge *to)
{
    if (from->function == to->function)
        return false;
    if (to->function == to->anchor)
        return is_lopsided(from->values) && has_shifted(work, to->function);
    if (from->function == from->anchor)
        return is_lopsided(to->values) && has_shifted(work, from->function);
    const sw_diff_function *giver = function_at(work, from->function);
    const sw_diff_function *taker = function_at(work, to->function);
    const uint32_t *families = work->matching->families.items;
    bool is_replaced = from->values[SW_CANDIDATE] == 0 && to->values[SW_BASE] == 0;
    return (is_replaced || families[giver->code_frame] == families[taker->code_frame]) &&
           (is_one_sided(giver) || is_one_sided(taker));
}

/* Hands on `amount` of what the giver still has in the base. */
static void hand_over(mover *work, uint32_t giver, uint32_t taker, double amount)
{
    account *from = &work->accounts[giver];
    account *to = &work->accounts[taker];
    double part = fmin(amount / (self_value(work, giver, SW_BASE) - from->given), 1);
    for (sw_cut cut = 0; cut < SW_CUTS; cut++) {
        double *source = sw_diff_cells(work->table, function_at(work, giver)->self_row, cut, SW_BASE);
        double *target = sw_diff_cells(work->table, function_at(work, taker)->self_row, cut, SW_BASE);
        for (size_t cell = 0; cell < work->table->cell_counts[cut]; cell++) {
            target[cell] += part * source[cell];
            source[cell] *= 1 - part;
        }
    }
    from->given += amount;
    from->heir = taker;
    function_at(work, giver)->self_has_moved = function_at(work, taker)->self_has_moved = true;
    if (amount > to->largest && amount >= ORIGIN_PART_MIN * self_value(work, taker, SW_CANDIDATE)) {
        to->largest = amount;
        function_at(work, taker)->moved_from = function_at(work, giver)->code_frame;
    }
    work->moved = true;
}

static bool stands_out(const mover *work, uint32_t position)
{
    const sw_estimate *estimate = self_estimate(work, position);
    return fabs(sw_estimate_change(estimate)) > fmax(estimate->margin, work->evidence->change_min);
}

static void make_move(mover *work, edge *from, edge *to)
{
    account *giver = &work->accounts[from->function];
    account *taker = &work->accounts[to->function];
    double amount = fmin(fmin(-from->left, -giver->left), fmin(to->left, taker->left));
    if (amount <= 0)
        return;
    from->left += amount;
    giver->left += amount;
    to->left -= amount;
    taker->left -= amount;
    /* Rare functions come and go by chance, and keep their own figures. */
    if (stands_out(work, from->function) || stands_out(work, to->function) ||
        amount >= LARGE_SHARE * work->evidence->estimates[SW_ROW_TOTAL].values[SW_BASE])
        hand_over(work, from->function, to->function, amount);
}

/* An anchor whose change may be noise is a worse partner than a function that surely came or went. */
static double likeness_of(const mover *work, const edge *from, const edge *to)
{
    bool is_inlining = from->function == from->anchor || to->function == to->anchor;
    double doubt = is_inlining && !stands_out(work, from->anchor) ? 2 : 1;
    return fmin(-from->left, to->left) / fmax(-from->left, to->left) / doubt;
}

static int most_alike_first(const void *a, const void *b)
{
    const possible_move *left = a;
    const possible_move *right = b;
    int order = SW_ORDER(right->likeness, left->likeness);
    order = order ? order : SW_ORDER(left->from->function, right->from->function);
    return order ? order : SW_ORDER(left->to->function, right->to->function);
}

/* Changes of like size are paired first, so that of several renamed functions the one that grew is left over. */
static bool move_under_anchor(mover *work, edge *edges, size_t count)
{
    edge all[EDGES_MAX + 1];
    uint32_t anchor = edges->anchor;
    size_t used = 0;
    for (size_t i = 0; i < count && used < EDGES_MAX; i++) {
        if (edges[i].function != anchor)
            all[used++] = edges[i];
    }
    if (anchor)
        all[used++] = (edge){.anchor = anchor, .function = anchor, .left = work->accounts[anchor].left};
    work->possible.count = 0;
    for (edge *from = all; from < all + used; from++) {
        for (edge *to = all; from->left < 0 && to < all + used; to++) {
            if (to->left <= 0 || !can_move(work, from, to))
                continue;
            if (!SW_VEC_PUSH(&work->possible, (possible_move){from, to, likeness_of(work, from, to)}))
                return false;
        }
    }
    SW_VEC_SORT(&work->possible, most_alike_first);
    for (size_t i = 0; i < work->possible.count; i++)
        make_move(work, work->possible.items[i].from, work->possible.items[i].to);
    return true;
}

static int by_anchor_and_size(const void *a, const void *b)
{
    const edge *left = a;
    const edge *right = b;
    int order = SW_ORDER(left->anchor, right->anchor);
    order = order ? order : SW_ORDER(fabs(right->left), fabs(left->left));
    return order ? order : SW_ORDER(left->function, right->function);
}

static bool move_self_values(mover *work)
{
    SW_VEC_SORT(&work->edges, by_anchor_and_size);
    edge *edges = work->edges.items;
    for (size_t first = 0, end = 0; first < work->edges.count; first = end) {
        while (end < work->edges.count && edges[end].anchor == edges[first].anchor)
            end++;
        if (!move_under_anchor(work, edges + first, end - first))
            return false;
    }
    /* What is left of a function that has mostly moved is a saving of its heir's, or noise. */
    for (uint32_t position = 1; position <= work->function_count; position++) {
        const account *each = &work->accounts[position];
        double rest = self_value(work, position, SW_BASE) - each->given;
        if (function_at(work, position)->self[SW_CANDIDATE] == 0 && rest > 0 && rest < each->given)
            hand_over(work, position, each->heir, rest);
    }
    return true;
}

/* How much of a total that only `side` has does the other side have elsewhere, going by the functions that its stacks
 * end in? `inside` and `below` are scratch, by function and by stack. */
static double find_counterpart(const mover *work, const sw_diff_function *function, size_t side, double *inside,
                               bool *below)
{
    const sw_profile_pair *pair = work->evidence->pair;
    const sw_stack *stacks = pair->profile.interner.symbols.stacks.items;
    size_t other = 1 - side;
    memset(inside, 0, (work->function_count + 1) * sizeof *inside);
    for (size_t id = 1; id < work->evidence->functions->links.count; id++) {
        below[id] = below[stacks[id].parent] || stacks[id].code_frame == function->code_frame;
        if (below[id])
            inside[work->positions[stacks[id].code_frame]] +=
                (double)pair->sums[side].values[id] * work->scales[side] -
                (double)pair->sums[other].values[id] * work->scales[other];
    }
    double counterpart = 0;
    for (uint32_t position = 1; position <= work->function_count; position++) {
        double unexplained = work->accounts[position].left * (side == SW_CANDIDATE ? 1 : -1);
        counterpart += inside[position] - fmax(fmin(unexplained, inside[position]), 0);
    }
    return counterpart;
}

/* A caller that is new or gone has all its callees' cost to show for it, although they may cost what they did. */
static bool excuse_totals(mover *work)
{
    double *inside = sw_alloc(work->function_count + 1, sizeof *inside);
    bool *below = sw_alloc(work->evidence->functions->links.count, sizeof *below);
    bool good = inside && below;
    for (uint32_t position = 1; good && position <= work->function_count; position++) {
        sw_diff_function *function = function_at(work, position);
        const sw_estimate *estimate = &work->evidence->estimates[function->total_row];
        double values[] = {estimate->values[SW_BASE], estimate->values[SW_CANDIDATE] / work->evidence->dilution.factor};
        double change = values[SW_CANDIDATE] - values[SW_BASE];
        if (function->total_row && is_lopsided(values))
            function->total_has_moved =
                find_counterpart(work, function, change > 0 ? SW_CANDIDATE : SW_BASE, inside, below) > fabs(change) / 2;
    }
    sw_free(inside);
    sw_free(below);
    return good;
}

bool sw_moves_apply(const sw_evidence *evidence, const sw_matching *matching, sw_diff_functions *functions,
                    sw_diff_table *table, bool *moved)
{
    mover work = {.evidence = evidence,
                  .matching = matching,
                  .functions = functions->list.items,
                  .function_count = functions->list.count,
                  .table = table,
                  .scales = {sw_evidence_scale(evidence, SW_BASE),
                             sw_evidence_scale(evidence, SW_CANDIDATE) / evidence->dilution.factor}};
    work.positions = sw_alloc(evidence->pair->profile.interner.symbols.code_frames.count, sizeof *work.positions);
    work.accounts = sw_alloc(work.function_count + 1, sizeof *work.accounts);
    bool good = work.positions && work.accounts;
    for (uint32_t position = 1; good && position <= work.function_count; position++) {
        work.positions[function_at(&work, position)->code_frame] = position;
        work.accounts[position].left = self_value(&work, position, SW_CANDIDATE) - self_value(&work, position, SW_BASE);
    }
    good = good && find_edges(&work) && move_self_values(&work) && excuse_totals(&work);
    *moved = work.moved;
    sw_free(work.positions);
    sw_free(work.accounts);
    SW_VEC_FREE(&work.edges);
    SW_VEC_FREE(&work.possible);
    return good;
}
