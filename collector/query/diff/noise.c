/* A value is a ratio of two sums, so its variance comes from the cells' residuals: each cell's part of the row, less
 * what its part of the measure would give. That is done by time and by instance, and the wider answer is taken.
 *
 * Few cells estimate a variance badly, and thousands of functions make sure that some estimate is far too low. So the
 * functions lend each other three things: the grain of sampling, which is a floor; how long a swing lasts; and how much
 * instances differ. */
#include "query/diff/noise.h"

#include <math.h>

#include "base/statistics.h"

/* What functions lend is learnt from the largest, whose own estimates mean most. */
#define LENDERS_MAX 100
/* The worth, in stretches, of the other functions' correlation beside a function's own. */
#define LENT_STRETCHES 16
#define CORRELATION_MAX 0.9
#define MEMORY_PER_CORRELATION 2.5
#define MEMORY_MAX 0.8
/* Correlation takes degrees of freedom away, down to this. */
#define CORRELATED_FREEDOM_MIN 12
/* The most degrees of freedom that other functions add to an estimate between instances. */
#define LENT_FREEDOM_MAX 20
/* Critical values are worked out once for each step of freedom, rounded down. */
#define FREEDOM_STEPS 4
#define FREEDOM_MAX 128

/* How the measure lies over the cells of one cut. */
typedef struct {
    size_t filled[SW_SIDES];
    double effective[SW_SIDES]; /* the number of equal cells that would be as good */
    size_t filled_by_either;
} cut_design;

typedef struct {
    double sides[SW_SIDES]; /* the variance of each side's value */
    double difference;
    double lagged; /* the same sum of products, of each cell with the next */
} scatter;

typedef struct {
    size_t row;
    double size; /* the row over the measure, of both sides together */
    scatter cuts[SW_CUTS];
} row_facts;

typedef struct {
    const sw_diff_table *table;
    size_t measure_row;
    double measures[SW_SIDES];
    cut_design designs[SW_CUTS];
    sw_estimate *estimates;

    row_facts *facts; /* of functions, largest first */
    size_t count;
    sw_weighted *scratch;

    double grain;
    double correlation;
    double instance_spread; /* the usual variance between instances, relative to the square of the value */
    double instance_scale;  /* of the prior for a variance between instances, relative to its model */
    double instance_freedom;

    double tails;
    double criticals[FREEDOM_STEPS * FREEDOM_MAX + 1];
} noise_model;

static double square(double x)
{
    return x * x;
}

static void describe_measure(noise_model *model)
{
    const sw_diff_table *table = model->table;
    for (size_t side = 0; side < SW_SIDES; side++)
        model->measures[side] = sw_diff_row_sum(table, model->measure_row, side);
    for (sw_cut cut = 0; cut < SW_CUTS; cut++) {
        cut_design *design = &model->designs[cut];
        double squares[SW_SIDES] = {0};
        for (size_t cell = 0; cell < table->cell_counts[cut]; cell++) {
            bool filled = false;
            for (size_t side = 0; side < SW_SIDES; side++) {
                double measure = sw_diff_cells(table, model->measure_row, cut, side)[cell];
                if (measure <= 0 || model->measures[side] <= 0)
                    continue;
                filled = true;
                design->filled[side]++;
                squares[side] += square(measure / model->measures[side]);
            }
            design->filled_by_either += filled;
        }
        for (size_t side = 0; side < SW_SIDES; side++)
            design->effective[side] = squares[side] > 0 ? fmax(1 / squares[side], 1) : 1;
    }
}

static scatter find_scatter(const noise_model *model, size_t row, sw_cut cut, const double values[SW_SIDES])
{
    scatter found = {0};
    double previous = 0;
    for (size_t cell = 0; cell < model->table->cell_counts[cut]; cell++) {
        double residuals[SW_SIDES] = {0};
        bool filled = false;
        for (size_t side = 0; side < SW_SIDES; side++) {
            double whole = model->measures[side];
            double sum = sw_diff_cells(model->table, row, cut, side)[cell];
            double measure = sw_diff_cells(model->table, model->measure_row, cut, side)[cell];
            filled |= sum != 0 || measure != 0;
            /* A cell pulls the value towards itself, the more so the larger it is: this undoes that. */
            if (whole > 0 && measure < whole * (1 - 1e-9))
                residuals[side] = (sum - values[side] * measure) / whole / sqrt(1 - measure / whole);
            found.sides[side] += square(residuals[side]);
        }
        double difference = residuals[SW_CANDIDATE] - residuals[SW_BASE];
        found.difference += square(difference);
        found.lagged += difference * previous;
        previous = filled ? difference : previous;
    }
    return found;
}

static row_facts describe_row(const noise_model *model, size_t row, sw_estimate *estimate)
{
    row_facts facts = {.row = row};
    *estimate = (sw_estimate){.margin = INFINITY};
    for (size_t side = 0; side < SW_SIDES; side++) {
        if (model->measures[side] <= 0)
            continue;
        double sum = sw_diff_row_sum(model->table, row, side);
        estimate->values[side] = sum / model->measures[side];
        facts.size += fabs(sum) / (fabs(model->measures[SW_BASE]) + fabs(model->measures[SW_CANDIDATE]));
    }
    for (sw_cut cut = 0; cut < SW_CUTS; cut++) {
        facts.cuts[cut] = find_scatter(model, row, cut, estimate->values);
        for (size_t side = 0; side < SW_SIDES; side++)
            estimate->variances[side] = fmax(estimate->variances[side], facts.cuts[cut].sides[side]);
    }
    return facts;
}

/* The variance that sampling alone gives one side's value, if the sides do not differ. */
static double sampling_variance(const noise_model *model, const row_facts *facts, size_t side)
{
    return facts->row == model->measure_row ? 0 : model->grain * facts->size / model->measures[side];
}

static double sampling_floor(const noise_model *model, const row_facts *facts)
{
    return sampling_variance(model, facts, SW_BASE) + sampling_variance(model, facts, SW_CANDIDATE);
}

/* Welch's degrees of freedom for a sum of the two sides' variances. */
static double combine_freedom(const cut_design *design, double base, double candidate)
{
    const double variances[SW_SIDES] = {base, candidate};
    double sum = 0;
    double doubt = 0;
    for (size_t side = 0; side < SW_SIDES; side++) {
        if (design->filled[side] < 2)
            continue;
        sum += variances[side];
        doubt += square(variances[side]) / fmax(design->effective[side] - 1, 1);
    }
    return doubt > 0 ? square(sum) / doubt : INFINITY;
}

static double design_freedom(const noise_model *model, sw_cut cut)
{
    const cut_design *design = &model->designs[cut];
    double freedom = combine_freedom(design, 1 / model->measures[SW_BASE], 1 / model->measures[SW_CANDIDATE]);
    return fmax(fmin(freedom, (double)design->filled_by_either - 1), 1);
}

static double freedom_of(const noise_model *model, const row_facts *facts, sw_cut cut)
{
    const double *sides = facts->cuts[cut].sides;
    return fmin(design_freedom(model, cut), combine_freedom(&model->designs[cut], sides[SW_BASE], sides[SW_CANDIDATE]));
}

/* The usual ratio of variance to sum among the smaller functions, which vary by little but sampling. */
static void learn_grain(noise_model *model)
{
    size_t count = 0;
    for (size_t i = model->count / 2; i < model->count; i++) {
        const row_facts *facts = &model->facts[i];
        double variance = 0;
        for (size_t side = 0; side < SW_SIDES; side++)
            variance += facts->cuts[SW_BY_TIME].sides[side] * square(model->measures[side]);
        double sum = facts->size * (model->measures[SW_BASE] + model->measures[SW_CANDIDATE]);
        model->scratch[count++] = (sw_weighted){.value = variance / sum, .weight = 1};
    }
    model->grain = sw_weighted_median(model->scratch, count);
}

/* The number of stretches on the side that has fewer. */
static double series_length(const noise_model *model)
{
    const size_t *filled = model->designs[SW_BY_TIME].filled;
    return (double)SW_MIN(filled[SW_BASE], filled[SW_CANDIDATE]);
}

/* Of each stretch with the next. A series of n that has lost its mean shows about (1 + 4 * correlation) / n too little.
 */
static double own_correlation(const noise_model *model, const row_facts *facts)
{
    const scatter *time = &facts->cuts[SW_BY_TIME];
    double length = series_length(model);
    return time->difference > 0 ? (time->lagged / time->difference + 1 / length) / fmax(1 - 4 / length, 0.5) : 0;
}

/* How much larger the variance of such a series' mean is than its scatter suggests, if each term depends on the last.
 */
static double inflation_by(double correlation, double length)
{
    double of_mean = (1 + correlation) / (1 - correlation) -
                     2 * correlation * (1 - pow(correlation, length)) / (length * square(1 - correlation));
    return of_mean * (length - 1) / (length - of_mean);
}

static void learn_correlation(noise_model *model)
{
    size_t count = SW_MIN(model->count, LENDERS_MAX);
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += own_correlation(model, &model->facts[i]);
    model->correlation = sum / ((double)count + 2 * LENT_STRETCHES / design_freedom(model, SW_BY_TIME));
}

static bool has_instances(const noise_model *model)
{
    return model->designs[SW_BY_INSTANCE].filled[SW_BASE] > 1 ||
           model->designs[SW_BY_INSTANCE].filled[SW_CANDIDATE] > 1;
}

/* A side of one instance, such as a canary, may stray as far as each of the other side's does. */
static double instance_variance(const noise_model *model, const row_facts *facts)
{
    const cut_design *design = &model->designs[SW_BY_INSTANCE];
    const scatter *found = &facts->cuts[SW_BY_INSTANCE];
    for (size_t side = 0; side < SW_SIDES; side++) {
        size_t other = 1 - side;
        if (design->filled[side] > 1)
            continue;
        double beyond_sampling = fmax(found->sides[other] - sampling_variance(model, facts, other), 0);
        return found->sides[other] + beyond_sampling * design->effective[other] + sampling_variance(model, facts, side);
    }
    return found->difference;
}

/* The variance of the difference if each instance strayed by its whole value. */
static double instance_reach(const noise_model *model, const row_facts *facts)
{
    const double *effective = model->designs[SW_BY_INSTANCE].effective;
    const double *values = model->estimates[facts->row].values;
    return square(values[SW_BASE]) / effective[SW_BASE] + square(values[SW_CANDIDATE]) / effective[SW_CANDIDATE];
}

static double modelled_instance_variance(const noise_model *model, const row_facts *facts)
{
    return sampling_floor(model, facts) + model->instance_spread * instance_reach(model, facts);
}

/* Fits a scaled inverse chi-squared prior to the functions' variances, by the moments of their logarithms. */
static void learn_instances(noise_model *model)
{
    size_t count = SW_MIN(model->count, LENDERS_MAX);
    for (size_t i = 0; i < count; i++) {
        const row_facts *facts = &model->facts[i];
        double excess = instance_variance(model, facts) - sampling_floor(model, facts);
        model->scratch[i] = (sw_weighted){.value = excess / instance_reach(model, facts), .weight = facts->size};
    }
    model->instance_spread = fmax(sw_weighted_median(model->scratch, count), 0);

    double lenders = 0;
    double sum = 0;
    double squares = 0;
    for (size_t i = 0; i < count; i++) {
        double modelled = modelled_instance_variance(model, &model->facts[i]);
        if (modelled <= 0)
            continue;
        double logarithm = log(fmax(instance_variance(model, &model->facts[i]) / modelled, 0.01));
        lenders++;
        sum += logarithm;
        squares += square(logarithm);
    }
    if (lenders < 2)
        return;
    double half = design_freedom(model, SW_BY_INSTANCE) / 2;
    double excess = (squares - square(sum) / lenders) / (lenders - 1) - sw_trigamma(half);
    double prior = fmin((lenders - 1) * half, LENT_FREEDOM_MAX) / 2;
    while (prior > 0.1 && sw_trigamma(prior) < excess)
        prior *= 0.9;
    model->instance_freedom = 2 * prior;
    model->instance_scale = exp(sum / lenders - sw_digamma(half) + log(half) + sw_digamma(prior) - log(prior));
}

static double critical_value(noise_model *model, double freedom)
{
    size_t step = (size_t)(fmin(fmax(freedom, 1), FREEDOM_MAX) * FREEDOM_STEPS + 1e-6);
    if (model->criticals[step] == 0)
        model->criticals[step] = sw_student_critical(model->tails, (double)step / FREEDOM_STEPS);
    return model->criticals[step];
}

typedef struct {
    double variance;
    double freedom;
} spread;

static spread spread_by_time(const noise_model *model, const row_facts *facts)
{
    const scatter *time = &facts->cuts[SW_BY_TIME];
    const double *values = model->estimates[facts->row].values;
    double freedom = freedom_of(model, facts, SW_BY_TIME);
    double correlation =
        (own_correlation(model, facts) * freedom + model->correlation * LENT_STRETCHES) / (freedom + LENT_STRETCHES);
    correlation = fmin(fmax(fmax(correlation, model->correlation), 0), CORRELATION_MAX);
    /* Sampling noise thins a long swing out, so that it looks like a short one. Where functions swing at all, a low
     * correlation is taken for a small part of the variance with a long memory. */
    double memory = fmax(correlation, fmin(MEMORY_PER_CORRELATION * model->correlation, MEMORY_MAX));
    double inflation = memory > 0 ? 1 + correlation / memory * (inflation_by(memory, series_length(model)) - 1) : 1;
    double variance = time->difference * inflation;

    /* A small side may have missed the bursts that a large one shows, and then has missed their variance too. */
    size_t large = model->measures[SW_BASE] > model->measures[SW_CANDIDATE] ? SW_BASE : SW_CANDIDATE;
    size_t small = 1 - large;
    if (values[large] > values[small] && values[small] >= 0)
        variance += time->sides[large] * (1 - values[small] / values[large]) *
                    (model->measures[large] / model->measures[small] - 1);
    return (spread){.variance = fmax(variance, sampling_floor(model, facts)),
                    .freedom = fmax(freedom / inflation, fmin(freedom, CORRELATED_FREEDOM_MIN))};
}

/* Other functions can raise a variance and make it surer, but never lower it. One that strays far more than they do
 * borrows nothing. */
static spread spread_by_instance(const noise_model *model, const row_facts *facts)
{
    spread own = {.variance = instance_variance(model, facts), .freedom = freedom_of(model, facts, SW_BY_INSTANCE)};
    double prior = model->instance_scale * modelled_instance_variance(model, facts);
    double lent = model->instance_freedom * (own.variance > 2 * prior ? square(2 * prior / own.variance) : 1);
    double blended = (own.variance * own.freedom + prior * lent) / (own.freedom + lent);
    return (spread){.variance = fmax(own.variance, blended), .freedom = own.freedom + lent};
}

static void settle_margin(noise_model *model, const row_facts *facts)
{
    sw_estimate *estimate = &model->estimates[facts->row];
    spread time = spread_by_time(model, facts);
    double margin = critical_value(model, time.freedom) * sqrt(time.variance);
    if (has_instances(model)) {
        spread instance = spread_by_instance(model, facts);
        double instance_margin = critical_value(model, instance.freedom) * sqrt(instance.variance);
        estimate->noisiest = instance_margin > margin ? SW_BY_INSTANCE : SW_BY_TIME;
        margin = fmax(margin, instance_margin);
        /* Each cut is blind to what the other sees, beyond sampling, which both see. */
        double unseen = fmin(time.variance, instance.variance) - sampling_floor(model, facts);
        margin = sqrt(square(margin) + square(critical_value(model, FREEDOM_MAX)) * fmax(unseen, 0));
    }
    /* Rounding is no evidence. */
    estimate->margin = facts->row == model->measure_row ? 0 : fmax(margin, facts->size * 1e-12);
    for (size_t side = 0; side < SW_SIDES; side++)
        estimate->variances[side] = fmax(estimate->variances[side], sampling_variance(model, facts, side));
}

static int by_size(const void *a, const void *b)
{
    const row_facts *left = a;
    const row_facts *right = b;
    int order = SW_ORDER(right->size, left->size);
    return order ? order : SW_ORDER(left->row, right->row);
}

static void estimate_all(noise_model *model, double confidence)
{
    row_facts total = describe_row(model, SW_ROW_TOTAL, &model->estimates[SW_ROW_TOTAL]);
    for (size_t row = SW_ROW_FUNCTIONS; row < model->table->row_count; row++)
        model->facts[row - SW_ROW_FUNCTIONS] = describe_row(model, row, &model->estimates[row]);
    const size_t *stretches = model->designs[SW_BY_TIME].filled;
    if (SW_MIN(stretches[SW_BASE], stretches[SW_CANDIDATE]) < SW_DIFF_STRETCHES_MIN)
        return;

    size_t rows = model->table->row_count - SW_ROW_FUNCTIONS;
    sw_sort(model->facts, rows, sizeof *model->facts, by_size);
    while (model->count < rows && model->facts[model->count].size > 0)
        model->count++;
    model->tails = (1 - confidence) / (double)(rows + 1);
    learn_grain(model);
    learn_correlation(model);
    if (has_instances(model))
        learn_instances(model);
    settle_margin(model, &total);
    for (size_t i = 0; i < rows; i++)
        settle_margin(model, &model->facts[i]);
}

bool sw_diff_estimate(const sw_diff_table *table, size_t measure_row, double confidence, sw_estimate *estimates,
                      sw_noise *noise)
{
    noise_model model = {.table = table,
                         .measure_row = measure_row,
                         .estimates = estimates,
                         .facts = sw_alloc(table->row_count, sizeof *model.facts),
                         .scratch = sw_alloc(table->row_count, sizeof *model.scratch)};
    bool good = model.facts && model.scratch;
    describe_measure(&model);
    if (good)
        estimate_all(&model, confidence);
    noise->grain = model.grain;
    for (size_t side = 0; side < SW_SIDES; side++) {
        noise->stretches[side] = model.designs[SW_BY_TIME].filled[side];
        noise->instance_cells[side] = model.designs[SW_BY_INSTANCE].filled[side];
    }
    sw_free(model.facts);
    sw_free(model.scratch);
    return good;
}

sw_estimate sw_diff_estimate_row(const sw_diff_table *table, size_t row, size_t measure_row)
{
    noise_model model = {.table = table, .measure_row = measure_row};
    sw_estimate estimate;
    describe_measure(&model);
    describe_row(&model, row, &estimate);
    return estimate;
}
