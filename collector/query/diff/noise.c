/* Simultaneous confidence intervals for how much each row of a comparison's table differs between the sides.
 *
 * The model. On each side, a row's value is the ratio of its sum to the measure's. It has three kinds of error:
 * sampling, whose variance is the sum times a dispersion that all rows share; variation over time, which is
 * autocorrelated; and a lasting effect of each instance, whose size goes with the value.
 *
 * The estimator, in the order of this file:
 * 1. The cells are clusters, once by time and once by instance. Their residuals give the cluster-robust variance of
 *    the ratio. They are paired across the sides, so that what both have in common cancels.
 * 2. Few clusters estimate a variance badly, and among thousands of functions some estimate is far too low. So the
 *    dispersion, the autocorrelation and a prior for the variance between instances are pooled over the functions.
 * 3. The variance by time is inflated for autocorrelation, and that by instance is moderated by the prior. Each gives a
 *    margin by Student's t, with Welch's degrees of freedom and Bonferroni's correction, and the two are combined.
 *
 * A level that climbs steadily, as a leak does, is no noise around its mean. Its residuals by time are those of its
 * steps from one stretch to the next.
 *
 * The invariants. Pooling never lowers a row's own variance, and no variance by time is below that of sampling. The
 * measure's own row has a margin of 0. With too few stretches of time on a side, every margin is infinite. */
#include "query/diff/noise.h"

#include <math.h>

#include "base/statistics.h"

/* Autocorrelation and the prior are pooled over the largest functions, whose own estimates mean most. */
#define POOLED_FUNCTIONS_MAX 100
/* The weight of the pooled autocorrelation beside a function's own, in degrees of freedom. */
#define AUTOCORRELATION_PRIOR_FREEDOM 16
#define AUTOCORRELATION_MAX 0.9
/* The autoregressive coefficient is taken to be at least this multiple of the pooled autocorrelation, up to the cap. */
#define PERSISTENCE_PER_AUTOCORRELATION 2.5
#define PERSISTENCE_MAX 0.8
/* Autocorrelation takes degrees of freedom away, down to this. */
#define AUTOCORRELATED_FREEDOM_MIN 12
#define INSTANCE_PRIOR_FREEDOM_MAX 20
/* A level climbs if its net rise is this part of all its ups and downs: at least the first, and the second over the
 * root of the number of stretches, which a random walk seldom reaches. It counts if it has made this much of a gap. */
#define CLIMB_PART_MIN 0.5
#define CLIMB_PART_BY_CHANCE 2.4
#define CLIMB_RATIO_MIN 1.2
/* Critical values are computed once for each quarter of a degree of freedom, rounded down. */
#define FREEDOM_STEPS 4
#define FREEDOM_MAX 128

/* How the measure lies over the clusters of one cut. */
typedef struct {
    size_t clusters[SW_SIDES];  /* that have some of it */
    double effective[SW_SIDES]; /* the number of equal clusters that would be as good */
    double freedom;             /* of a difference, if both sides vary alike */
} cut_design;

typedef struct {
    double sides[SW_SIDES]; /* the variance of each side's value */
    double difference;      /* that of their difference */
    double autocovariance;  /* of the difference, at a lag of one cluster */
} cut_variances;

typedef struct {
    size_t row;
    double size; /* the row over the measure, of both sides together */
    cut_variances cuts[SW_CUTS];
} row_summary;

typedef struct {
    const sw_diff_table *table;
    size_t measure_row;
    double measures[SW_SIDES];
    cut_design designs[SW_CUTS];
    double series_length; /* the stretches of the side that has fewer */
    bool has_instances;   /* a side has more than one */
    sw_estimate *estimates;

    /* Pooled over the functions. */
    double dispersion;
    double autocorrelation;
    double instance_effect; /* the usual variance between instances, relative to the square of the value */
    double prior_scale;     /* relative to expected_instance_variance */
    double prior_freedom;

    double tails; /* the probability with which one interval may miss */
    double criticals[FREEDOM_STEPS * FREEDOM_MAX + 1];
} noise_model;

static double square(double x)
{
    return x * x;
}

/* Step 1: the design, and each row's own variances. */

/* The Welch-Satterthwaite degrees of freedom of a sum of the two sides' variances. */
static double welch_freedom(const cut_design *design, const double variances[SW_SIDES])
{
    double sum = 0;
    double denominator = 0;
    for (size_t side = 0; side < SW_SIDES; side++) {
        if (design->clusters[side] < 2)
            continue;
        sum += variances[side];
        denominator += square(variances[side]) / fmax(design->effective[side] - 1, 1);
    }
    return denominator > 0 ? square(sum) / denominator : INFINITY;
}

static void describe_design(noise_model *model)
{
    const sw_diff_table *table = model->table;
    double unit_variances[SW_SIDES];
    for (size_t side = 0; side < SW_SIDES; side++) {
        model->measures[side] = sw_diff_row_sum(table, model->measure_row, side);
        unit_variances[side] = 1 / model->measures[side];
    }
    for (sw_cut cut = 0; cut < SW_CUTS; cut++) {
        cut_design *design = &model->designs[cut];
        double squares[SW_SIDES] = {0};
        double clusters_of_either = 0;
        for (size_t cell = 0; cell < table->cell_counts[cut]; cell++) {
            bool filled = false;
            for (size_t side = 0; side < SW_SIDES; side++) {
                double measure = sw_diff_cells(table, model->measure_row, cut, side)[cell];
                if (measure <= 0 || model->measures[side] <= 0)
                    continue;
                filled = true;
                design->clusters[side]++;
                squares[side] += square(measure / model->measures[side]);
            }
            clusters_of_either += filled;
        }
        for (size_t side = 0; side < SW_SIDES; side++)
            design->effective[side] = squares[side] > 0 ? fmax(1 / squares[side], 1) : 1;
        design->freedom = fmax(fmin(welch_freedom(design, unit_variances), clusters_of_either - 1), 1);
    }
    const size_t *stretches = model->designs[SW_BY_TIME].clusters;
    const size_t *instances = model->designs[SW_BY_INSTANCE].clusters;
    model->series_length = (double)SW_MIN(stretches[SW_BASE], stretches[SW_CANDIDATE]);
    model->has_instances = instances[SW_BASE] > 1 || instances[SW_CANDIDATE] > 1;
}

typedef struct {
    bool is_steady;
    double first;
    double last;
    double step; /* the mean */
} climb;

static climb find_climb(const noise_model *model, size_t row, size_t side)
{
    const double *sums = sw_diff_cells(model->table, row, SW_BY_TIME, side);
    const double *measures = sw_diff_cells(model->table, model->measure_row, SW_BY_TIME, side);
    climb found = {0};
    double count = 0;
    double travel = 0;
    for (size_t cell = 0; cell < model->table->cell_counts[SW_BY_TIME]; cell++) {
        if (measures[cell] <= 0)
            continue;
        double level = sums[cell] / measures[cell];
        if (count++ == 0)
            found.first = found.last = level;
        travel += fabs(level - found.last);
        found.last = level;
    }
    double rise = found.last - found.first;
    found.is_steady = count > 1 && rise > travel * fmax(CLIMB_PART_MIN, CLIMB_PART_BY_CHANCE / sqrt(count));
    found.step = found.is_steady ? rise / (count - 1) : 0;
    return found;
}

/* Only a climb of the higher side explains a gap. Two that overlap are one warm-up, seen at two ages. */
static void find_climbs(const noise_model *model, size_t row, const double values[SW_SIDES], climb climbs[SW_SIDES])
{
    size_t high = values[SW_CANDIDATE] > values[SW_BASE] ? SW_CANDIDATE : SW_BASE;
    size_t low = 1 - high;
    if (!model->table->is_level || model->measure_row != SW_ROW_SECONDS || values[high] < CLIMB_RATIO_MIN * values[low])
        return;
    climb upper = find_climb(model, row, high);
    climb lower = find_climb(model, row, low);
    if (upper.is_steady && (!lower.is_steady || upper.first >= lower.last)) {
        climbs[high] = upper;
        climbs[low] = lower;
    }
}

/* A residual is a cluster's part of the row, less what its part of the measure would give. */
static cut_variances sum_residuals(const noise_model *model, size_t row, sw_cut cut, const double values[SW_SIDES])
{
    cut_variances found = {0};
    double previous = 0;
    climb climbs[SW_SIDES] = {0};
    if (cut == SW_BY_TIME)
        find_climbs(model, row, values, climbs);
    double next_levels[] = {climbs[SW_BASE].first, climbs[SW_CANDIDATE].first};
    for (size_t cell = 0; cell < model->table->cell_counts[cut]; cell++) {
        double residuals[SW_SIDES] = {0};
        bool filled = false;
        for (size_t side = 0; side < SW_SIDES; side++) {
            double whole = model->measures[side];
            double sum = sw_diff_cells(model->table, row, cut, side)[cell];
            double measure = sw_diff_cells(model->table, model->measure_row, cut, side)[cell];
            filled |= sum != 0 || measure != 0;
            double expected = values[side];
            if (climbs[side].is_steady && measure > 0) {
                expected = next_levels[side];
                next_levels[side] = sum / measure + climbs[side].step;
            }
            /* The root corrects for leverage: a large cluster pulls the value towards itself. */
            if (whole > 0 && measure < whole * (1 - 1e-9))
                residuals[side] = (sum - expected * measure) / whole / sqrt(1 - measure / whole);
            found.sides[side] += square(residuals[side]);
        }
        double difference = residuals[SW_CANDIDATE] - residuals[SW_BASE];
        found.difference += square(difference);
        found.autocovariance += difference * previous;
        previous = filled ? difference : previous;
    }
    return found;
}

/* Also sets all of the estimate but its margin. */
static row_summary summarize_row(const noise_model *model, size_t row, sw_estimate *estimate)
{
    row_summary summary = {.row = row};
    *estimate = (sw_estimate){.margin = INFINITY};
    for (size_t side = 0; side < SW_SIDES; side++) {
        if (model->measures[side] <= 0)
            continue;
        double sum = sw_diff_row_sum(model->table, row, side);
        estimate->values[side] = sum / model->measures[side];
        summary.size += fabs(sum) / (fabs(model->measures[SW_BASE]) + fabs(model->measures[SW_CANDIDATE]));
    }
    for (sw_cut cut = 0; cut < SW_CUTS; cut++) {
        summary.cuts[cut] = sum_residuals(model, row, cut, estimate->values);
        for (size_t side = 0; side < SW_SIDES; side++)
            estimate->variances[side] = fmax(estimate->variances[side], summary.cuts[cut].sides[side]);
    }
    return summary;
}

/* Step 2: what is pooled. `functions` are those with a size, largest first, and `scratch` has room for them. */

/* The median ratio of variance to sum in the smaller half of the functions, which vary by little but sampling. */
static void pool_dispersion(noise_model *model, const row_summary *functions, size_t count, sw_weighted *scratch)
{
    size_t smaller = 0;
    for (size_t i = count / 2; i < count; i++) {
        double variance = 0;
        for (size_t side = 0; side < SW_SIDES; side++)
            variance += functions[i].cuts[SW_BY_TIME].sides[side] * square(model->measures[side]);
        double sum = functions[i].size * (model->measures[SW_BASE] + model->measures[SW_CANDIDATE]);
        scratch[smaller++] = (sw_weighted){.value = variance / sum, .weight = 1};
    }
    model->dispersion = sw_weighted_median(scratch, smaller);
}

/* Of one side's value, if the sides do not differ. */
static double sampling_variance(const noise_model *model, const row_summary *row, size_t side)
{
    return row->row == model->measure_row ? 0 : model->dispersion * row->size / model->measures[side];
}

static double sampling_variance_of_difference(const noise_model *model, const row_summary *row)
{
    return sampling_variance(model, row, SW_BASE) + sampling_variance(model, row, SW_CANDIDATE);
}

/* At lag 1, and corrected for bias: a series of n less its mean shows about (1 + 4 * autocorrelation) / n too little.
 */
static double own_autocorrelation(const noise_model *model, const row_summary *row)
{
    const cut_variances *time = &row->cuts[SW_BY_TIME];
    double length = model->series_length;
    return time->difference > 0 ? (time->autocovariance / time->difference + 1 / length) / fmax(1 - 4 / length, 0.5)
                                : 0;
}

/* The functions' mean, shrunk towards 0 where the series is short. */
static void pool_autocorrelation(noise_model *model, const row_summary *functions, size_t count)
{
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += own_autocorrelation(model, &functions[i]);
    model->autocorrelation =
        sum / ((double)count + 2 * AUTOCORRELATION_PRIOR_FREEDOM / model->designs[SW_BY_TIME].freedom);
}

/* Of the difference. A side of one instance, such as a canary, may deviate as far as each of the other side's does. */
static double own_instance_variance(const noise_model *model, const row_summary *row)
{
    const cut_design *design = &model->designs[SW_BY_INSTANCE];
    const cut_variances *found = &row->cuts[SW_BY_INSTANCE];
    for (size_t side = 0; side < SW_SIDES; side++) {
        size_t other = 1 - side;
        if (design->clusters[side] > 1)
            continue;
        double beyond_sampling = fmax(found->sides[other] - sampling_variance(model, row, other), 0);
        return found->sides[other] + beyond_sampling * design->effective[other] + sampling_variance(model, row, side);
    }
    return found->difference;
}

/* The variance of the difference if the instances' coefficient of variation were 1. */
static double unit_instance_variance(const noise_model *model, const row_summary *row)
{
    const double *effective = model->designs[SW_BY_INSTANCE].effective;
    const double *values = model->estimates[row->row].values;
    return square(values[SW_BASE]) / effective[SW_BASE] + square(values[SW_CANDIDATE]) / effective[SW_CANDIDATE];
}

static double expected_instance_variance(const noise_model *model, const row_summary *row)
{
    return sampling_variance_of_difference(model, row) + model->instance_effect * unit_instance_variance(model, row);
}

/* Empirical Bayes: finds the usual effect of an instance, and then fits a scaled inverse chi-squared prior to the
 * ratios of the functions' own variances to what that predicts, by the moments of their logarithms. */
static void fit_instance_prior(noise_model *model, const row_summary *functions, size_t count, sw_weighted *scratch)
{
    for (size_t i = 0; i < count; i++) {
        const row_summary *row = &functions[i];
        double excess = own_instance_variance(model, row) - sampling_variance_of_difference(model, row);
        scratch[i] = (sw_weighted){.value = excess / unit_instance_variance(model, row), .weight = row->size};
    }
    model->instance_effect = fmax(sw_weighted_median(scratch, count), 0);

    double ratios = 0;
    double sum = 0;
    double squares = 0;
    for (size_t i = 0; i < count; i++) {
        double expected = expected_instance_variance(model, &functions[i]);
        if (expected <= 0)
            continue;
        double logarithm = log(fmax(own_instance_variance(model, &functions[i]) / expected, 0.01));
        ratios++;
        sum += logarithm;
        squares += square(logarithm);
    }
    if (ratios < 2)
        return;
    /* A shape is half the degrees of freedom, and its trigamma is the variance that it adds to the logarithms. */
    double shape = model->designs[SW_BY_INSTANCE].freedom / 2;
    double excess = (squares - square(sum) / ratios) / (ratios - 1) - sw_trigamma(shape);
    double prior_shape = fmin((ratios - 1) * shape, INSTANCE_PRIOR_FREEDOM_MAX) / 2;
    while (prior_shape > 0.1 && sw_trigamma(prior_shape) < excess)
        prior_shape *= 0.9;
    model->prior_freedom = 2 * prior_shape;
    model->prior_scale =
        exp(sum / ratios - sw_digamma(shape) + log(shape) + sw_digamma(prior_shape) - log(prior_shape));
}

/* Step 3: the margins. */

typedef struct {
    double variance; /* of the difference */
    double freedom;
} variance_estimate;

static double own_freedom(const noise_model *model, const row_summary *row, sw_cut cut)
{
    return fmin(model->designs[cut].freedom, welch_freedom(&model->designs[cut], row->cuts[cut].sides));
}

static variance_estimate variance_by_time(const noise_model *model, const row_summary *row)
{
    double freedom = own_freedom(model, row, SW_BY_TIME);
    double pooled = model->autocorrelation;
    double autocorrelation = (own_autocorrelation(model, row) * freedom + pooled * AUTOCORRELATION_PRIOR_FREEDOM) /
                             (freedom + AUTOCORRELATION_PRIOR_FREEDOM);
    autocorrelation = fmin(fmax(fmax(autocorrelation, pooled), 0), AUTOCORRELATION_MAX);

    /* Sampling attenuates autocorrelation. So the series is taken as white noise plus an AR(1) process with the
     * coefficient `persistence`, whose part of the variance is then autocorrelation / persistence. */
    double persistence = fmax(autocorrelation, fmin(PERSISTENCE_PER_AUTOCORRELATION * pooled, PERSISTENCE_MAX));
    double inflation = 1;
    if (persistence > 0) {
        /* The variance of that process's mean, relative to independent terms, and then to what its residuals show. */
        double length = model->series_length;
        double of_mean = (1 + persistence) / (1 - persistence) -
                         2 * persistence * (1 - pow(persistence, length)) / (length * square(1 - persistence));
        inflation += autocorrelation / persistence * (of_mean * (length - 1) / (length - of_mean) - 1);
    }
    const cut_variances *time = &row->cuts[SW_BY_TIME];
    double variance = time->difference * inflation;

    /* A small side may have missed the bursts that a large one shows, and then has missed their variance too. */
    const double *values = model->estimates[row->row].values;
    size_t large = model->measures[SW_BASE] > model->measures[SW_CANDIDATE] ? SW_BASE : SW_CANDIDATE;
    size_t small = 1 - large;
    if (values[large] > values[small] && values[small] >= 0)
        variance += time->sides[large] * (1 - values[small] / values[large]) *
                    (model->measures[large] / model->measures[small] - 1);
    return (variance_estimate){.variance = fmax(variance, sampling_variance_of_difference(model, row)),
                               .freedom = fmax(freedom / inflation, fmin(freedom, AUTOCORRELATED_FREEDOM_MIN))};
}

/* The prior can raise a variance and add degrees of freedom. It counts for little in a row that is far above it. */
static variance_estimate variance_by_instance(const noise_model *model, const row_summary *row)
{
    double own = own_instance_variance(model, row);
    double freedom = own_freedom(model, row, SW_BY_INSTANCE);
    double prior = model->prior_scale * expected_instance_variance(model, row);
    double prior_freedom = model->prior_freedom * (own > 2 * prior ? square(2 * prior / own) : 1);
    double posterior = (own * freedom + prior * prior_freedom) / (freedom + prior_freedom);
    return (variance_estimate){.variance = fmax(own, posterior), .freedom = freedom + prior_freedom};
}

static double critical_value(noise_model *model, double freedom)
{
    size_t step = (size_t)(fmin(fmax(freedom, 1), FREEDOM_MAX) * FREEDOM_STEPS + 1e-6);
    if (model->criticals[step] == 0)
        model->criticals[step] = sw_student_critical(model->tails, (double)step / FREEDOM_STEPS);
    return model->criticals[step];
}

static void set_margin(noise_model *model, const row_summary *row)
{
    sw_estimate *estimate = &model->estimates[row->row];
    variance_estimate time = variance_by_time(model, row);
    double margin = critical_value(model, time.freedom) * sqrt(time.variance);
    if (model->has_instances) {
        variance_estimate instance = variance_by_instance(model, row);
        double instance_margin = critical_value(model, instance.freedom) * sqrt(instance.variance);
        estimate->noisiest = instance_margin > margin ? SW_BY_INSTANCE : SW_BY_TIME;
        margin = fmax(margin, instance_margin);
        /* Both cuts include sampling. Beyond that they are independent, so the rest of the lesser is added. */
        double rest = fmin(time.variance, instance.variance) - sampling_variance_of_difference(model, row);
        margin = sqrt(square(margin) + square(critical_value(model, FREEDOM_MAX)) * fmax(rest, 0));
    }
    /* Rounding is no evidence. */
    estimate->margin = row->row == model->measure_row ? 0 : fmax(margin, row->size * 1e-12);
    for (size_t side = 0; side < SW_SIDES; side++)
        estimate->variances[side] = fmax(estimate->variances[side], sampling_variance(model, row, side));
}

static int largest_first(const void *a, const void *b)
{
    const row_summary *left = a;
    const row_summary *right = b;
    int order = SW_ORDER(right->size, left->size);
    return order ? order : SW_ORDER(left->row, right->row);
}

bool sw_diff_estimate(const sw_diff_table *table, size_t measure_row, double confidence, sw_estimate *estimates,
                      sw_noise *noise)
{
    size_t count = table->row_count - SW_ROW_FUNCTIONS;
    row_summary *functions = sw_alloc(table->row_count, sizeof *functions);
    sw_weighted *scratch = sw_alloc(table->row_count, sizeof *scratch);
    bool good = functions && scratch;
    noise_model model = {.table = table,
                         .measure_row = measure_row,
                         .estimates = estimates,
                         .tails = (1 - confidence) / (double)(count + 1)};
    describe_design(&model);
    row_summary total = summarize_row(&model, SW_ROW_TOTAL, &estimates[SW_ROW_TOTAL]);
    for (size_t i = 0; good && i < count; i++)
        functions[i] = summarize_row(&model, SW_ROW_FUNCTIONS + i, &estimates[SW_ROW_FUNCTIONS + i]);

    if (good && model.series_length >= SW_DIFF_STRETCHES_MIN) {
        sw_sort(functions, count, sizeof *functions, largest_first);
        size_t sized = 0;
        while (sized < count && functions[sized].size > 0)
            sized++;
        pool_dispersion(&model, functions, sized, scratch);
        pool_autocorrelation(&model, functions, SW_MIN(sized, POOLED_FUNCTIONS_MAX));
        if (model.has_instances)
            fit_instance_prior(&model, functions, SW_MIN(sized, POOLED_FUNCTIONS_MAX), scratch);

        set_margin(&model, &total);
        for (size_t i = 0; i < count; i++)
            set_margin(&model, &functions[i]);
    }
    noise->dispersion = model.dispersion;
    for (size_t side = 0; side < SW_SIDES; side++) {
        noise->stretches[side] = model.designs[SW_BY_TIME].clusters[side];
        noise->instance_cells[side] = model.designs[SW_BY_INSTANCE].clusters[side];
    }
    sw_free(functions);
    sw_free(scratch);
    return good;
}

sw_estimate sw_diff_estimate_row(const sw_diff_table *table, size_t row, size_t measure_row)
{
    noise_model model = {.table = table, .measure_row = measure_row};
    sw_estimate estimate;
    describe_design(&model);
    summarize_row(&model, row, &estimate);
    return estimate;
}
