#include "query/diff/blame.h"

#include <math.h>

/* Each takes a sweep over the stacks. */
#define TOTALS_BLAMED_MAX 32
/* A callee that has this part of a total's change is blamed in its place. */
#define CALLEE_PART_MIN 0.75

double sw_evidence_scale(const sw_evidence *evidence, size_t side)
{
    double total = (double)evidence->pair->sums[side].total;
    return total != 0 ? evidence->estimates[SW_ROW_TOTAL].values[side] / total : 0;
}

static bool looks_like_spike(const sw_evidence *evidence, const double values[SW_SIDES])
{
    return evidence->estimates[SW_ROW_TOTAL].values[SW_BASE] > 0 &&
           values[SW_CANDIDATE] >= 2 * evidence->dilution.factor * values[SW_BASE] &&
           values[SW_CANDIDATE] - values[SW_BASE] >= SW_DIFF_RESOLUTION_MAX * evidence->whole;
}

/* `values` are the estimate's, or a part of them. */
static sw_finding judge(const sw_evidence *evidence, const sw_estimate *estimate, const double values[SW_SIDES])
{
    double change = values[SW_CANDIDATE] - values[SW_BASE];
    if (fabs(change) <= estimate->margin || fabs(change) < evidence->change_min)
        return SW_FINDING_NONE;
    double undiluted = copysign(1, change) * (values[SW_CANDIDATE] - evidence->dilution.factor * values[SW_BASE]);
    if (undiluted <= sw_dilution_margin(evidence->dilution, estimate) || undiluted < evidence->change_min)
        return SW_FINDING_DISPLACED;
    return change > 0 ? SW_FINDING_REGRESSED : SW_FINDING_IMPROVED;
}

sw_blame sw_blame_estimate(const sw_evidence *evidence, const sw_estimate *estimate)
{
    return (sw_blame){.estimate = *estimate,
                      .finding = judge(evidence, estimate, estimate->values),
                      .blamed = sw_estimate_change(estimate)};
}

typedef struct {
    double values[SW_SIDES]; /* the part of a total in stacks that something is blamed for, as the profiles have it */
    double inside;           /* the part of its change in the stacks of the total that is about to be blamed */
    bool blamed;
} row_state;

typedef enum {
    UNEXPLAINED,
    BY_LEAF,
    BY_TOTAL,
} explanation;

typedef struct {
    const sw_evidence *evidence;
    double scales[SW_SIDES]; /* from a profile's values to the measure */
    row_state *rows;
    explanation *explained; /* by stack */
    bool *below_blame;
    bool *below_choice;
    bool seeks_suspects; /* once nothing more can be blamed */
} explaining;

/* The rest of a cohort's samples may run a function for other callers. Its growth then explains only a part of what it
 * costs in the cohort. */
static double explained_part(const explaining *work, size_t stack, size_t side)
{
    const sw_estimate *leaf = &work->evidence->estimates[work->evidence->functions->links.items[stack].self_row];
    if (work->explained[stack] == UNEXPLAINED)
        return 0;
    if (!work->evidence->is_cohort || work->explained[stack] == BY_TOTAL || sw_estimate_change(leaf) <= 0 ||
        leaf->values[SW_CANDIDATE] <= 0)
        return 1;
    return side == SW_BASE ? 0 : sw_estimate_change(leaf) / leaf->values[SW_CANDIDATE];
}

/* Takes the stacks that end in a blamed function, or pass through a blamed total, out of every total. */
static void explain_stacks(explaining *work)
{
    const sw_evidence *evidence = work->evidence;
    const sw_diff_link *links = evidence->functions->links.items;
    for (size_t id = 1; id < evidence->functions->links.count; id++) {
        work->below_blame[id] = work->below_blame[links[id].caller] || work->rows[links[id].total_row].blamed;
        explanation now = work->below_blame[id]                   ? BY_TOTAL
                          : work->rows[links[id].self_row].blamed ? BY_LEAF
                                                                  : UNEXPLAINED;
        if (now <= work->explained[id])
            continue;
        const double before[] = {explained_part(work, id, SW_BASE), explained_part(work, id, SW_CANDIDATE)};
        work->explained[id] = now;
        for (size_t side = 0; side < SW_SIDES; side++) {
            double value =
                (double)evidence->pair->sums[side].values[id] * (explained_part(work, id, side) - before[side]);
            for (size_t at = id; at && value != 0; at = links[at].caller)
                work->rows[links[at].total_row].values[side] += value;
        }
    }
}

static void find_rest(const explaining *work, uint32_t row, double rest[SW_SIDES])
{
    for (size_t side = 0; side < SW_SIDES; side++)
        rest[side] = work->evidence->estimates[row].values[side] - work->rows[row].values[side] * work->scales[side];
}

static double rest_change(const explaining *work, uint32_t row)
{
    double rest[SW_SIDES];
    find_rest(work, row, rest);
    return rest[SW_CANDIDATE] - rest[SW_BASE];
}

static bool is_open(const sw_blame *blame)
{
    return !sw_blame_is_significant(blame) && !blame->is_suspect;
}

/* Whether the total changed, and mostly for reasons that nothing is blamed for yet. */
static bool total_stands(const explaining *work, const sw_diff_function *function)
{
    const sw_estimate *estimate = &work->evidence->estimates[function->total_row];
    sw_blame whole = sw_blame_estimate(work->evidence, estimate);
    double rest[SW_SIDES];
    find_rest(work, function->total_row, rest);
    if (!function->total_row || function->total_has_moved ||
        fabs(rest[SW_CANDIDATE] - rest[SW_BASE]) <= fabs(whole.blamed) / 2)
        return false;
    if (work->seeks_suspects)
        return whole.finding == SW_FINDING_NONE && looks_like_spike(work->evidence, estimate->values) &&
               looks_like_spike(work->evidence, rest);
    return sw_blame_is_significant(&whole) && judge(work->evidence, estimate, rest) == whole.finding;
}

/* A callee's total is no larger than its only caller's. */
static bool lies_deeper(const explaining *work, const sw_diff_function *a, const sw_diff_function *b)
{
    const double *left = work->evidence->estimates[a->total_row].values;
    const double *right = work->evidence->estimates[b->total_row].values;
    int order = SW_ORDER(left[SW_BASE] + left[SW_CANDIDATE], right[SW_BASE] + right[SW_CANDIDATE]);
    return order ? order < 0 : a->depth > b->depth;
}

/* Adds up, for every row, the change that is not yet explained in the stacks that pass through one total. */
static void look_inside(explaining *work, uint32_t row)
{
    const sw_evidence *evidence = work->evidence;
    const sw_diff_link *links = evidence->functions->links.items;
    for (size_t each = 0; each < evidence->functions->row_count; each++)
        work->rows[each].inside = 0;
    for (size_t id = 1; id < evidence->functions->links.count; id++) {
        work->below_choice[id] = work->below_choice[links[id].caller] || links[id].total_row == row;
        if (!work->below_choice[id])
            continue;
        double change = 0;
        for (size_t side = 0; side < SW_SIDES; side++)
            change += (side == SW_BASE ? -1 : 1) * (double)evidence->pair->sums[side].values[id] * work->scales[side] *
                      (1 - explained_part(work, id, side));
        work->rows[links[id].self_row].inside += change;
        for (size_t at = id; change != 0 && at && links[at].total_row != row; at = links[at].caller)
            work->rows[links[at].total_row].inside += change;
    }
}

static bool holds_most(const explaining *work, uint32_t row, double change)
{
    return row && work->rows[row].inside / change >= CALLEE_PART_MIN &&
           rest_change(work, row) / change >= CALLEE_PART_MIN &&
           sw_estimate_change(&work->evidence->estimates[row]) / change >= CALLEE_PART_MIN;
}

/* A caller's total can be steadier than the callee's that it owes its change to, and so be the only one past its
 * margin. The evidence is then the caller's, and the cause still the callee. */
static sw_blame *find_innermost(explaining *work, sw_blame *blames, sw_blame *caller, bool *by_total)
{
    double change = rest_change(work, caller->function->total_row);
    look_inside(work, caller->function->total_row);
    sw_blame *chosen = caller;
    for (size_t i = 0; i < work->evidence->functions->list.count; i++) {
        const sw_diff_function *function = blames[i].function;
        if (!is_open(&blames[i]))
            continue;
        *by_total = !holds_most(work, function->self_row, change);
        if (!*by_total)
            return &blames[i];
        if (!function->total_has_moved && holds_most(work, function->total_row, change) &&
            (chosen == caller || lies_deeper(work, function, chosen->function)))
            chosen = &blames[i];
    }
    *by_total = true;
    return chosen;
}

/* In a cohort, a callee that others call too would take stacks from the caller that explains far more. */
static bool goes_first(const explaining *work, const sw_diff_function *a, const sw_diff_function *b)
{
    int order =
        work->evidence->is_cohort ? SW_ORDER(rest_change(work, a->total_row), rest_change(work, b->total_row)) : 0;
    return order ? order > 0 : lies_deeper(work, a, b);
}

static bool blame_next_total(explaining *work, sw_blame *blames)
{
    sw_blame *chosen = NULL;
    for (size_t i = 0; i < work->evidence->functions->list.count; i++) {
        sw_blame *blame = &blames[i];
        if (is_open(blame) && total_stands(work, blame->function) &&
            (!chosen || goes_first(work, blame->function, chosen->function)))
            chosen = blame;
    }
    if (!chosen)
        return false;
    sw_blame whole = sw_blame_estimate(work->evidence, &work->evidence->estimates[chosen->function->total_row]);
    bool by_total = true;
    chosen = find_innermost(work, blames, chosen, &by_total);
    uint32_t row = by_total ? chosen->function->total_row : chosen->function->self_row;
    *chosen = (sw_blame){.function = chosen->function,
                         .estimate = work->evidence->estimates[row],
                         .by_total = by_total,
                         .finding = whole.finding,
                         .is_suspect = work->seeks_suspects,
                         .blamed = rest_change(work, row)};
    work->rows[row].blamed = true;
    return true;
}

static void blame_totals(explaining *work, sw_blame *blames)
{
    for (size_t round = 0; round < TOTALS_BLAMED_MAX; round++) {
        explain_stacks(work);
        if (!blame_next_total(work, blames))
            break;
    }
}

static void blame_all(explaining *work, sw_blame *blames)
{
    const sw_evidence *evidence = work->evidence;
    size_t count = evidence->functions->list.count;
    for (size_t side = 0; side < SW_SIDES; side++)
        work->scales[side] = sw_evidence_scale(evidence, side);
    for (size_t i = 0; i < count; i++) {
        const sw_diff_function *function = &evidence->functions->list.items[i];
        blames[i] = (sw_blame){0};
        if (function->self_row)
            blames[i] = sw_blame_estimate(evidence, &evidence->estimates[function->self_row]);
        blames[i].function = function;
        work->rows[function->self_row].blamed = sw_blame_is_significant(&blames[i]) || function->self_has_moved;
    }
    blame_totals(work, blames);

    work->seeks_suspects = true;
    for (size_t i = 0; i < count; i++) {
        sw_blame *blame = &blames[i];
        blame->is_suspect = blame->finding == SW_FINDING_NONE && looks_like_spike(evidence, blame->estimate.values);
        work->rows[blame->function->self_row].blamed |= blame->is_suspect;
        if (blame->function->self_has_moved && is_open(blame))
            blame->finding = SW_FINDING_MOVED;
    }
    blame_totals(work, blames);
}

bool sw_blame_functions(const sw_evidence *evidence, sw_blame *blames)
{
    size_t stack_count = evidence->functions->links.count;
    explaining work = {.evidence = evidence,
                       .rows = sw_alloc(evidence->functions->row_count, sizeof *work.rows),
                       .explained = sw_alloc(stack_count, sizeof *work.explained),
                       .below_blame = sw_alloc(stack_count, sizeof *work.below_blame),
                       .below_choice = sw_alloc(stack_count, sizeof *work.below_choice)};
    bool good = work.rows && work.explained && work.below_blame && work.below_choice;
    if (good)
        blame_all(&work, blames);
    sw_free(work.rows);
    sw_free(work.explained);
    sw_free(work.below_blame);
    sw_free(work.below_choice);
    return good;
}

typedef struct {
    int tier;
    double score;
} rank;

enum {
    TIER_IMPROVED,
    TIER_DISPLACED,
    TIER_UNDECIDED,
    TIER_GREW,
};

/* A blamed function ranks by the least that it has surely changed, but by no less than half of its change; and a
 * suspect by that half. The others rank by their size, with growth a little ahead of a loss that only mirrors it. */
static rank rank_of(const sw_blame *blame)
{
    double size = fabs(blame->blamed);
    double sure = fmax(size - blame->estimate.margin, size / 2);
    if (blame->finding == SW_FINDING_REGRESSED || blame->is_suspect)
        return (rank){TIER_GREW, sure};
    if (blame->finding == SW_FINDING_IMPROVED)
        return (rank){TIER_IMPROVED, -sure};
    return (rank){blame->finding == SW_FINDING_DISPLACED ? TIER_DISPLACED : TIER_UNDECIDED,
                  blame->blamed > 0 ? size * (1 + 1e-6) : size};
}

/* Ties go by name, which is the order of the functions. */
static int compare_ranks(rank left, rank right, const sw_blame *a, const sw_blame *b)
{
    int order = SW_ORDER(right.tier, left.tier);
    order = order ? order : SW_ORDER(right.score, left.score);
    return order ? order : SW_ORDER(a->function, b->function);
}

static int worst_first(const void *a, const void *b)
{
    return compare_ranks(rank_of(a), rank_of(b), a, b);
}

/* Regressions, then improvements, then the largest changes. */
static rank notability_of(const sw_blame *blame)
{
    rank place = rank_of(blame);
    int tier = place.tier == TIER_GREW ? 2 : place.tier == TIER_IMPROVED;
    return (rank){.tier = tier, .score = fabs(place.score)};
}

static int most_notable_first(const void *a, const void *b)
{
    return compare_ranks(notability_of(a), notability_of(b), a, b);
}

void sw_blames_rank(sw_blame *blames, size_t count, size_t limit)
{
    sw_sort(blames, count, sizeof *blames, most_notable_first);
    sw_sort(blames, SW_MIN(count, limit), sizeof *blames, worst_first);
}
