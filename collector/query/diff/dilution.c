#include "query/diff/dilution.h"

#include <math.h>

#include "base/statistics.h"

#define VOTERS_MAX 200
/* Two ratios agree within this many standard errors, each of which is at least TOLERANCE of the ratio. */
#define AGREEMENT 3
#define TOLERANCE 0.005
/* A function whose ratio is this uncertain has half a vote. */
#define HALF_VOTE_ERROR 0.1
/* Functions whose cost per unit of time stayed the same outvote a group that is not quite twice as large. */
#define STEADY_BONUS 1.75

/* A ratio of candidate to base, as a logarithm. */
typedef struct {
    double value;
    double variance;
    double size;
} ratio;

static bool find_ratio(const sw_estimate *estimate, ratio *found)
{
    const double *values = estimate->values;
    if (values[SW_BASE] <= 0 || values[SW_CANDIDATE] <= 0)
        return false;
    *found = (ratio){.value = log(values[SW_CANDIDATE] / values[SW_BASE]), .variance = TOLERANCE * TOLERANCE};
    for (size_t side = 0; side < SW_SIDES; side++) {
        found->variance += estimate->variances[side] / (values[side] * values[side]);
        found->size += values[side];
    }
    return true;
}

static int by_size(const void *a, const void *b)
{
    const ratio *left = a;
    const ratio *right = b;
    int order = SW_ORDER(right->size, left->size);
    return order ? order : SW_ORDER(left->value, right->value);
}

static bool agrees(const ratio *voter, double value, double more_variance)
{
    return fabs(voter->value - value) <= AGREEMENT * sqrt(voter->variance + more_variance);
}

/* The votes for a ratio. A function always agrees with itself, so the strongest vote counts for no more than the next,
 * unless the load bears it out: a function that takes over a profile leaves few samples, and weak votes, to the rest.
 */
static double count_votes(const ratio *voters, size_t count, const ratio *choice, const ratio *load)
{
    double sum = 0;
    double strongest = 0;
    double next = 0;
    for (const ratio *voter = voters; voter < voters + count; voter++) {
        if (!agrees(voter, choice->value, fmin(choice->variance, voter->variance)))
            continue;
        double vote = 1 / (1 + voter->variance / (HALF_VOTE_ERROR * HALF_VOTE_ERROR));
        sum += fmin(vote, strongest);
        next = fmax(next, fmin(vote, strongest));
        strongest = fmax(strongest, vote);
    }
    bool steady =
        load && agrees(choice, -load->value, load->variance) && choice->variance < HALF_VOTE_ERROR * HALF_VOTE_ERROR;
    return steady ? (sum + strongest) * STEADY_BONUS : sum + next;
}

/* The voter whose ratio has the most support, of another voter at least or of the load; NULL if none has any. Of two
 * with the same, the lower wins, which blames what grew. */
static const ratio *elect(const ratio *voters, size_t count, const ratio *load)
{
    const ratio *best = NULL;
    double best_score = 0;
    for (const ratio *choice = voters; choice < voters + count; choice++) {
        double score = count_votes(voters, count, choice, load);
        if (score > best_score || (best && score >= best_score && choice->value < best->value)) {
            best = choice;
            best_score = score;
        }
    }
    return best;
}

static sw_dilution refine(const ratio *voters, size_t count, const ratio *chosen)
{
    sw_weighted agreeing[VOTERS_MAX];
    size_t agreeing_count = 0;
    double precision = 0;
    for (const ratio *voter = voters; voter < voters + count; voter++) {
        if (!agrees(voter, chosen->value, fmin(chosen->variance, voter->variance)))
            continue;
        agreeing[agreeing_count++] = (sw_weighted){.value = voter->value, .weight = 1 / voter->variance};
        precision += 1 / fmax(voter->variance - TOLERANCE * TOLERANCE, 1e-30);
    }
    double factor = exp(sw_weighted_median(agreeing, agreeing_count));
    return (sw_dilution){.factor = factor, .variance = factor * factor / precision};
}

bool sw_dilution_find(const sw_diff_functions *functions, const sw_estimate *estimates, const sw_estimate *load,
                      sw_dilution *dilution)
{
    ratio *voters = sw_alloc(functions->list.count, sizeof *voters);
    if (!voters)
        return false;
    size_t count = 0;
    for (size_t i = 0; i < functions->list.count; i++) {
        uint32_t row = functions->list.items[i].self_row;
        count += row && find_ratio(&estimates[row], &voters[count]);
    }
    sw_sort(voters, count, sizeof *voters, by_size);
    count = SW_MIN(count, VOTERS_MAX);

    ratio load_ratio;
    const ratio *chosen = elect(voters, count, load && find_ratio(load, &load_ratio) ? &load_ratio : NULL);
    *dilution = chosen ? refine(voters, count, chosen) : (sw_dilution){.factor = 1};
    sw_free(voters);
    return true;
}

double sw_dilution_margin(sw_dilution dilution, const sw_estimate *estimate)
{
    const double *variances = estimate->variances;
    /* The factor's error is relative. Where it is large, a base that shrank would multiply it far beyond any share. */
    double base = estimate->values[SW_BASE];
    if (dilution.factor > 1)
        base = fmin(base, estimate->values[SW_CANDIDATE] / dilution.factor);
    double plain = variances[SW_BASE] + variances[SW_CANDIDATE];
    double diluted = dilution.factor * dilution.factor * variances[SW_BASE] + variances[SW_CANDIDATE] +
                     base * base * dilution.variance;
    return plain > 0 && diluted > plain ? estimate->margin * sqrt(diluted / plain) : estimate->margin;
}
