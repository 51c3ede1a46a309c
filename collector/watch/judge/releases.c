/* Compares each release with the one that it replaced or runs beside: first when it has warmed up, and then a few times
 * more, as its data grows enough to show something new. */
#include "watch/judge/comparison.h"

#define EARLY_AGE (30 * SW_MINUTE)
#define LAST_AGE (2 * SW_HOUR)
#define BASE_LENGTH SW_HOUR
#define UPLOADS_KEPT 6

/* Its uploads up to a time, without the first third or the first ten minutes. A short life cannot spare as much. */
static sw_range warm_range(const sw_population *population, int64_t until_ns)
{
    int64_t age_ns = until_ns - population->first_ns;
    int64_t spare_ns = SW_MAX(age_ns - UPLOADS_KEPT * population->longest_upload_ns, 0);
    return (sw_range){population->first_ns +
                          SW_MIN(SW_MIN(age_ns / (age_ns < SW_WARM_UP_MAX / 4 ? 8 : 3), SW_WARM_UP_MAX / 2), spare_ns),
                      until_ns};
}

static sw_range base_range(const sw_population *base, sw_range candidate)
{
    int64_t slack_ns = SW_MAX(sw_range_length(candidate) / 8, base->longest_upload_ns);
    if (base->first_ns <= candidate.from_ns + slack_ns / 2 && base->last_ns >= candidate.until_ns - slack_ns &&
        base->last_ns > candidate.from_ns)
        return candidate;
    int64_t length_ns = SW_MAX(sw_range_length(candidate), BASE_LENGTH);
    bool ran_later = base->first_ns >= candidate.from_ns;
    sw_range range =
        warm_range(base, SW_MIN(base->last_ns, ran_later ? base->first_ns + length_ns : candidate.until_ns));
    range.from_ns = SW_MAX(range.from_ns, range.until_ns - length_ns);
    return range;
}

static sw_comparison sides_until(const sw_population *base, const sw_population *candidate, int64_t until_ns)
{
    sw_range range = warm_range(candidate, until_ns);
    return (sw_comparison){{base, base_range(base, range)}, {candidate, range}, candidate->first_ns};
}

sw_comparison sw_release_comparison(const sw_population *base, const sw_population *candidate)
{
    return sides_until(base, candidate, SW_MIN(candidate->last_ns, candidate->first_ns + LAST_AGE));
}

static sw_status note_any(void *context, sw_visit *visit, sw_error *error)
{
    (void)error;
    *(bool *)context = true;
    sw_scan_stop(visit->scan);
    return SW_OK;
}

static sw_status compare(sw_judge *judge, const sw_population *base, const sw_population *candidate, int64_t until_ns,
                         sw_error *error)
{
    sw_comparison sides = sides_until(base, candidate, until_ns);
    sw_range range = sides.candidate.range;
    /* A base that came back after a rollback was not running meanwhile. */
    bool has_run = false;
    SW_TRY(sw_population_visit(judge, base,
                               (sw_range){SW_MAX(range.from_ns, sides.base.range.from_ns), sides.base.range.until_ns},
                               &(sw_pass){.context = &has_run, .anonymous = true, .upload = note_any}, error));
    if (!has_run && base->last_ns > range.from_ns && base->first_ns < candidate->first_ns)
        sides.base.range =
            base_range(&(sw_population){.first_ns = base->first_ns, .last_ns = candidate->first_ns}, range);

    uint32_t metrics = sw_metrics_prefer(candidate->metrics);
    for (sw_metric_id metric = 0; metric < SW_FIRST_LEVEL_METRIC; metric++) {
        if ((metrics & SW_BIT(metric)) && sw_metric_applies(metric, base->metrics))
            SW_TRY(sw_judge_comparison(judge, &sides, metric, error));
    }
    return SW_OK;
}

/* The age at which the next look is due; 0 if none is yet. */
static int64_t next_age(const sw_judge *judge, const sw_population *population)
{
    int64_t seen_ns = SW_MAX(population->compared_until_ns - population->first_ns, 0);
    bool is_early = seen_ns < EARLY_AGE;
    int64_t age_ns = SW_MIN(population->last_ns - population->first_ns, is_early ? EARLY_AGE : LAST_AGE);
    bool has_grown = age_ns >= (is_early ? seen_ns + seen_ns / 5 : 2 * seen_ns) || age_ns == EARLY_AGE;
    return age_ns > seen_ns && (has_grown || sw_population_has_ended(judge, population)) ? age_ns : 0;
}

sw_status sw_judge_releases(sw_judge *judge, sw_error *error)
{
    for (size_t i = 0; i < judge->service->n_populations; i++) {
        sw_population *candidate = judge->service->populations[i];
        for (int64_t age_ns = 0; (age_ns = next_age(judge, candidate));) {
            const sw_population *base = sw_population_base(judge->service, candidate);
            if (!base || !sw_population_is_settled(judge, candidate, 0))
                break;
            SW_TRY(compare(judge, base, candidate, candidate->first_ns + age_ns, error));
            candidate->compared_until_ns = candidate->first_ns + age_ns;
            judge->is_changed = true;
        }
    }
    return SW_OK;
}
