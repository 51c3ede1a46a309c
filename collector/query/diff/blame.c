#include "query/diff/blame.h"

#include <math.h>

/* Each takes a sweep over the stacks. */
#define TOTALS_BLAMED_MAX 32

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
    bool blamed;
} row_state;

typedef struct {
    const sw_evidence *evidence;
    double scales[SW_SIDES]; /* from a profile's values to the measure */
    row_state *rows;
    bool *explained; /* by stack */
    bool *below_blame;
} explaining;

/* Takes the stacks that end in a blamed function, or pass through a blamed total, out of every total. */
static void explain_stacks(explaining *work)
{
    const sw_evidence *evidence = work->evidence;
    const sw_diff_link *links = evidence->functions->links.items;
    for (size_t id = 1; id < evidence->functions->links.count; id++) {
        work->below_blame[id] = work->below_blame[links[id].caller] || work->rows[links[id].total_row].blamed;
        if (work->explained[id] || !(work->below_blame[id] || work->rows[links[id].self_row].blamed))
            continue;
        work->explained[id] = true;
        for (size_t side = 0; side < SW_SIDES; side++) {
            double value = (double)evidence->pair->sums[side].values[id];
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

/* Whether the total changed, and mostly for reasons that nothing is blamed for yet. */
static sw_finding judge_total(const explaining *work, uint32_t row)
{
    const sw_estimate *estimate = &work->evidence->estimates[row];
    sw_blame whole = sw_blame_estimate(work->evidence, estimate);
    double rest[SW_SIDES];
    find_rest(work, row, rest);
    bool stands = sw_blame_is_significant(&whole) && judge(work->evidence, estimate, rest) == whole.finding &&
                  fabs(rest[SW_CANDIDATE] - rest[SW_BASE]) > fabs(whole.blamed) / 2;
    return stands ? whole.finding : SW_FINDING_NONE;
}

/* A callee's total is no larger than its only caller's. */
static bool lies_deeper(const explaining *work, const sw_diff_function *a, const sw_diff_function *b)
{
    const double *left = work->evidence->estimates[a->total_row].values;
    const double *right = work->evidence->estimates[b->total_row].values;
    int order = SW_ORDER(left[SW_BASE] + left[SW_CANDIDATE], right[SW_BASE] + right[SW_CANDIDATE]);
    return order ? order < 0 : a->depth > b->depth;
}

static bool blame_next_total(explaining *work, sw_blame *blames)
{
    sw_blame *chosen = NULL;
    for (size_t i = 0; i < work->evidence->functions->list.count; i++) {
        sw_blame *blame = &blames[i];
        uint32_t row = blame->function->total_row;
        if (row && !sw_blame_is_significant(blame) && judge_total(work, row) != SW_FINDING_NONE &&
            (!chosen || lies_deeper(work, blame->function, chosen->function)))
            chosen = blame;
    }
    if (!chosen)
        return false;
    uint32_t row = chosen->function->total_row;
    double rest[SW_SIDES];
    find_rest(work, row, rest);
    *chosen = (sw_blame){.function = chosen->function,
                         .estimate = work->evidence->estimates[row],
                         .by_total = true,
                         .finding = judge_total(work, row),
                         .blamed = rest[SW_CANDIDATE] - rest[SW_BASE]};
    work->rows[row].blamed = true;
    return true;
}

static void blame_all(explaining *work, sw_blame *blames)
{
    const sw_evidence *evidence = work->evidence;
    const sw_estimate *whole = &evidence->estimates[SW_ROW_TOTAL];
    for (size_t side = 0; side < SW_SIDES; side++) {
        double total = (double)evidence->pair->sums[side].total;
        work->scales[side] = total != 0 ? whole->values[side] / total : 0;
    }
    for (size_t i = 0; i < evidence->functions->list.count; i++) {
        const sw_diff_function *function = &evidence->functions->list.items[i];
        blames[i] = (sw_blame){0};
        if (function->self_row)
            blames[i] = sw_blame_estimate(evidence, &evidence->estimates[function->self_row]);
        blames[i].function = function;
        work->rows[function->self_row].blamed = sw_blame_is_significant(&blames[i]);
    }
    for (size_t round = 0; round < TOTALS_BLAMED_MAX; round++) {
        explain_stacks(work);
        if (!blame_next_total(work, blames))
            break;
    }
}

bool sw_blame_functions(const sw_evidence *evidence, sw_blame *blames)
{
    size_t stack_count = evidence->functions->links.count;
    explaining work = {.evidence = evidence,
                       .rows = sw_alloc(evidence->functions->row_count, sizeof *work.rows),
                       .explained = sw_alloc(stack_count, sizeof *work.explained),
                       .below_blame = sw_alloc(stack_count, sizeof *work.below_blame)};
    bool good = work.rows && work.explained && work.below_blame;
    if (good)
        blame_all(&work, blames);
    sw_free(work.rows);
    sw_free(work.explained);
    sw_free(work.below_blame);
    return good;
}

/* A blamed function ranks by the least that it has surely changed, and so outside all the others. They rank by how
 * near their change comes to its margin, and the displaced as if they had not moved. */
typedef struct {
    int tier;
    double score;
} rank;

static rank rank_of(const sw_blame *blame)
{
    double margin = blame->estimate.margin;
    if (sw_blame_is_significant(blame))
        return (rank){.tier = blame->blamed > 0 ? 1 : -1, .score = blame->blamed - copysign(margin, blame->blamed)};
    if (blame->finding == SW_FINDING_DISPLACED)
        return (rank){0};
    if (!isfinite(margin) || margin == 0)
        return (rank){.score = blame->blamed};
    /* One that is past its margin is too small to be blamed. */
    return (rank){.score = fabs(blame->blamed) > margin ? 0 : blame->blamed / margin};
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
    if (place.tier)
        return (rank){.tier = place.tier > 0 ? 2 : 1, .score = fabs(place.score)};
    return (rank){.score = fabs(blame->blamed) * (blame->finding == SW_FINDING_DISPLACED ? 1 : fabs(place.score))};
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
