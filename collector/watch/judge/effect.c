#include "watch/judge/effect.h"

#include <math.h>

#define SLICES_MAX 12
#define SLICES_MIN 4
#define SLICE_UPLOADS 3
#define INSTANCE_GROUPS 16

/* The other functions tell the load if they hold this much. */
#define REST_SHARE_MIN 0.05
#define ELASTICITY_MAX 3

/* The excess must be this part of the function's own norm. Machines differ by more where there are few. */
#define GROWTH_MIN 0.1
#define GROWTH_MIN_ONE_INSTANCE 0.3
/* More, for one instance, where the load fell and the function may not follow it: its share then says nothing, and its
 * cost depends on the machine. */
#define GROWTH_FOR_MACHINE 0.4
/* More for each e-fold of a load that is only inferred: the mix of the work changes with it. */
#define GROWTH_FOR_LOAD 0.3
#define GROWTH_MIN_WITHOUT_VERDICT 0.5
#define GROWTH_MIN_WITHOUT_LOAD 1.0
/* A slower machine makes every function dearer per request, by less than this. */
#define UNIFORM_SLOWDOWN_MAX 0.3

/* In standard deviations: of the base's slices, which drift cannot average out; and of the difference. */
#define DRIFT_DEVIATIONS 3
#define ERROR_DEVIATIONS 5  /* where there is no verdict */
#define GROWTH_DEVIATIONS 2 /* by which the growth must exceed its minimum */
/* Each quarter of the candidate must show the first part of the excess, and its oldest uploads the second. */
#define QUARTER_PART_MIN 0.4
#define SETTLED_PART_MIN 0.7
#define SETTLED_AGE 0.7
/* A short window's parts hold few samples, so they may fall short by a standard error, up to this much. */
#define PART_SLACK_MAX 0.2

static int by_value(const void *a, const void *b)
{
    return SW_ORDER(*(const double *)a, *(const double *)b);
}

double sw_median(double *values, size_t count, double *spread)
{
    sw_sort(values, count, sizeof *values, by_value);
    if (spread)
        *spread = (values[count - 1 - (count - 1) / 4] - values[(count - 1) / 4]) / 1.349;
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

static double ratio(double above, double below)
{
    return below > 0 ? above / below : 0;
}

static double load_of(sw_load_kind kind, const sw_trace_sums *sums)
{
    if (kind == SW_LOAD_CPU)
        return ratio(sums->cpu, sums->cpu_seconds);
    if (kind == SW_LOAD_NONE)
        return 1;
    return ratio(kind == SW_LOAD_COUNTER ? sums->count : sums->total - sums->value, sums->extent);
}

double sw_norm_excess(const sw_norm *norm, const sw_trace_sums *sums)
{
    if (sums->extent <= 0)
        return 0;
    double load = load_of(norm->load_kind, sums);
    double growth = norm->load > 0 && load > 0 ? load / norm->load : 1;
    double factor = growth >= 1 ? pow(growth, norm->rising_elasticity) : 1 - norm->falling_elasticity * (1 - growth);
    return sums->value / sums->extent - norm->value * factor;
}

static sw_load_kind choose_load(const sw_trace_sums *base, const sw_trace_sums *candidate, sw_metric_id metric)
{
    if (metric == SW_METRIC_SLOW_FRAMES)
        return SW_LOAD_NONE;
    if (base->count > 0 && candidate->count > 0)
        return SW_LOAD_COUNTER;
    if (!(SW_BIT(metric) & SW_TIME_METRICS) && base->cpu > 0 && candidate->cpu > 0)
        return SW_LOAD_CPU;
    return base->total - base->value > REST_SHARE_MIN * base->total ? SW_LOAD_REST : SW_LOAD_NONE;
}

typedef struct {
    size_t count;
    sw_trace_sums sums[SLICES_MAX];
} slices;

static slices slice(const sw_trace *trace)
{
    slices cut = {.count = SW_MAX(SW_MIN(trace->uploads / SLICE_UPLOADS, SLICES_MAX), SLICES_MIN)};
    sw_trace_slice(trace, cut.sums, cut.count);
    return cut;
}

/* Least squares of relative cost on relative load, within each side. */
typedef struct {
    double loads;
    double products;
    double values;
    double count;
} moments;

static void add_moments(moments *sums, const sw_trace *trace, sw_load_kind kind)
{
    slices cut = slice(trace);
    double mean_load = load_of(kind, &trace->all);
    double mean_value = ratio(trace->all.value, trace->all.extent);
    for (size_t i = 0; mean_load > 0 && mean_value > 0 && i < cut.count; i++) {
        double load = load_of(kind, &cut.sums[i]) / mean_load - 1;
        double value = ratio(cut.sums[i].value, cut.sums[i].extent) / mean_value - 1;
        sums->loads += load * load;
        sums->products += load * value;
        sums->values += value * value;
        sums->count++;
    }
}

/* Returns the likeliest elasticity. */
static double fit_norm(sw_norm *norm, const sw_trace *base, const sw_trace *candidate, sw_metric_id metric)
{
    sw_load_kind kind = choose_load(&base->all, &candidate->all, metric);
    moments sums = {0};
    add_moments(&sums, base, kind);
    add_moments(&sums, candidate, kind);
    bool varied = sums.loads > 1e-6 && sums.count > 3;
    double fitted = varied ? sums.products / sums.loads : 0;
    double doubt = varied ? 2 * sqrt(fmax(sums.values - fitted * sums.products, 0) / (sums.count - 3) / sums.loads) : 1;

    *norm = (sw_norm)SW__WATCH__NORM__INIT;
    norm->load_kind = kind;
    norm->value = ratio(base->all.value, base->all.extent);
    norm->load = load_of(kind, &base->all);
    norm->rising_elasticity = fmax(sw_metrics[metric].load_power, fmin(fitted - doubt, ELASTICITY_MAX));
    norm->falling_elasticity = fmin(fmax(fitted - doubt, 0), 1);
    /* A cost that fell with the requests is no timer's, whatever else is unknown. */
    if (kind == SW_LOAD_COUNTER && doubt > 0.5 &&
        ratio(candidate->all.value, candidate->all.extent) < 0.9 * norm->value)
        norm->falling_elasticity = 1;
    if (base->has_inherited)
        norm->falling_elasticity = 0;
    return fmin(fmax(fitted, 0), ELASTICITY_MAX);
}

static double base_spread(const sw_trace *base, const sw_norm *norm, double elasticity)
{
    sw_norm fitted = *norm;
    fitted.rising_elasticity = fitted.falling_elasticity = elasticity;
    slices cut = slice(base);
    double residuals[SLICES_MAX];
    for (size_t i = 0; i < cut.count; i++)
        residuals[i] = sw_norm_excess(&fitted, &cut.sums[i]);
    double spread = 0;
    sw_median(residuals, cut.count, &spread);
    return spread;
}

/* The sample variance of the excess over those of the parts that are not empty, which are counted in `filled`. */
static double variance_among(const sw_trace_sums *parts, size_t count, const sw_norm *norm, double *filled)
{
    double sum = 0;
    double squares = 0;
    *filled = 0;
    for (size_t i = 0; i < count; i++) {
        double excess = sw_norm_excess(norm, &parts[i]);
        sum += excess;
        squares += excess * excess;
        *filled += parts[i].extent > 0;
    }
    return *filled > 1 ? fmax(squares - sum * sum / *filled, 0) / (*filled - 1) : 0;
}

/* Of the excess: the largest of the errors by time, by instance and by counting. */
static double standard_error(const sw_trace *const sides[2], const sw_norm *norm, sw_metric_id metric)
{
    double by_time = 0;
    double between[2];
    double groups[2];
    for (size_t side = 0; side < 2; side++) {
        slices cut = slice(sides[side]);
        double filled = 0;
        double variance = variance_among(cut.sums, cut.count, norm, &filled);
        by_time += variance / filled;
        sw_trace_sums instances[INSTANCE_GROUPS] = {0};
        for (size_t i = 0; i < sides[side]->points.count; i++) {
            const sw_trace_point *point = &sides[side]->points.items[i];
            sw_trace_sums_add(&instances[point->instance % INSTANCE_GROUPS], &point->sums);
        }
        between[side] = variance_among(instances, INSTANCE_GROUPS, norm, &groups[side]);
    }
    double by_instance = between[0] / groups[0] + fmax(between[0], between[1]) / groups[1];
    const sw_trace_sums *base = &sides[0]->all;
    const sw_trace_sums *candidate = &sides[1]->all;
    double by_count = metric == SW_METRIC_SLOW_FRAMES
                          ? base->value / pow(base->extent, 2) + candidate->value / pow(candidate->extent, 2)
                          : 0;
    return sqrt(fmax(fmax(by_time, by_instance), by_count));
}

/* The part of the excess that some of the candidate's uploads show, allowing for their load. */
static double part_shown(const sw_trace *candidate, const sw_effect *effect, const sw_trace_sums *some)
{
    sw_load_kind kind = effect->norm.load_kind;
    double load = ratio(load_of(kind, some), load_of(kind, &candidate->all));
    return sw_norm_excess(&effect->norm, some) / effect->excess / (load > 0 ? fmin(load, 1) : 1);
}

/* A spike misses some quarter, and a warm-up the uploads of the instances that have run longest. */
static bool lasts(const sw_trace *candidate, const sw_effect *effect, double error)
{
    int64_t length_ns =
        candidate->points.items[candidate->points.count - 1].time_ns - candidate->points.items[0].time_ns;
    double slack = length_ns < SW_SHORT_WINDOW ? fmin(error / effect->excess, PART_SLACK_MAX) : 0;
    sw_trace_sums quarters[4] = {0};
    sw_trace_slice(candidate, quarters, SW_COUNT(quarters));
    for (size_t i = 0; i < SW_COUNT(quarters); i++) {
        if (part_shown(candidate, effect, &quarters[i]) < QUARTER_PART_MIN - slack)
            return false;
    }
    int64_t oldest_ns = 0;
    for (size_t i = 0; i < candidate->points.count; i++)
        oldest_ns = SW_MAX(oldest_ns, candidate->points.items[i].age_ns);
    sw_trace_sums settled = {0};
    for (size_t i = 0; i < candidate->points.count; i++) {
        if ((double)candidate->points.items[i].age_ns >= SETTLED_AGE * (double)oldest_ns)
            sw_trace_sums_add(&settled, &candidate->points.items[i].sums);
    }
    return part_shown(candidate, effect, &settled) >= SETTLED_PART_MIN - slack;
}

static bool is_large(const sw_trace *base, const sw_trace *candidate, sw_metric_id metric, const sw_effect *effect,
                     double error)
{
    const sw_norm *norm = &effect->norm;
    double instances = (double)SW_MIN(base->instances, candidate->instances);
    double load = ratio(load_of(norm->load_kind, &candidate->all), norm->load);
    double fall = fmax(1 - load, 0);
    double growth_min = GROWTH_MIN + (GROWTH_MIN_ONE_INSTANCE - GROWTH_MIN) / instances +
                        fmin(5 * fall, 1) * (1 - norm->falling_elasticity) * GROWTH_FOR_MACHINE / sqrt(instances);
    if (norm->load_kind != SW_LOAD_COUNTER && load > 0)
        growth_min += GROWTH_FOR_LOAD * fabs(log(load));
    /* How inherited cost varied is not known. */
    if (!sw_metrics[metric].type || base->has_inherited)
        growth_min = fmax(growth_min, GROWTH_MIN_WITHOUT_VERDICT);
    if (effect->norm.load_kind == SW_LOAD_NONE && metric != SW_METRIC_SLOW_FRAMES)
        growth_min = SW_BIT(metric) & SW_TIME_METRICS ? INFINITY : GROWTH_MIN_WITHOUT_LOAD;
    double expected = candidate->all.value / candidate->all.extent - effect->excess;
    if (effect->excess <= sw_metrics[metric].value_min || effect->share < sw_metrics[metric].share_min ||
        !(effect->excess - GROWTH_DEVIATIONS * error >= growth_min * expected))
        return false;
    if (effect->norm.load_kind != SW_LOAD_COUNTER || !(SW_BIT(metric) & SW_TIME_METRICS) ||
        effect->excess > UNIFORM_SLOWDOWN_MAX * expected)
        return true;
    double rest_growth = ratio(ratio(candidate->all.total - candidate->all.value, candidate->all.count),
                               ratio(base->all.total - base->all.value, base->all.count));
    return effect->excess >= (growth_min + fmax(rest_growth - 1, 0)) * expected;
}

sw_effect sw_effect_weigh(const sw_trace *base, const sw_trace *candidate, sw_metric_id metric, bool concurrent)
{
    sw_effect effect = {0};
    if (base->uploads < SLICES_MIN || candidate->uploads < SLICES_MIN)
        return effect;
    double elasticity = fit_norm(&effect.norm, base, candidate, metric);
    effect.excess = sw_norm_excess(&effect.norm, &candidate->all);
    double whole = metric == SW_METRIC_SLOW_FRAMES ? 1 : candidate->all.total / candidate->all.extent - effect.excess;
    effect.share = whole > 0 ? effect.excess / whole : INFINITY;
    double error = standard_error((const sw_trace *[]){base, candidate}, &effect.norm, metric);
    effect.stands = is_large(base, candidate, metric, &effect, error) && lasts(candidate, &effect, error) &&
                    (concurrent || effect.excess > DRIFT_DEVIATIONS * base_spread(base, &effect.norm, elasticity)) &&
                    (sw_metrics[metric].type || effect.excess > ERROR_DEVIATIONS * error);
    return effect;
}
