/* Follows each regression and stutter through the data since, in whichever release then runs, until it is over.
 * One that another release ended opens again if its own comes back. */
#include "watch/judge/effect.h"

/* A cost that has stayed this long is the new normal. */
#define LIFETIME (7 * SW_DAY)
#define WINDOW_MAX (10 * SW_MINUTE)
#define WINDOW_MIN SW_MINUTE
#define UPLOADS_MIN 4
/* It is over once both halves of a window show less than this part of it. */
#define REMAINING_PART (1.0 / 3)

static bool is_gone(const sw_case *item, const sw_trace *trace)
{
    sw_trace_sums halves[2] = {0};
    sw_trace_slice(trace, halves, SW_COUNT(halves));
    /* At night there is less of everything, and so less of the excess. A cost that fell with the load is no recovery:
     * hence the norm of a function that follows it. */
    sw_norm norm = *item->norm;
    norm.falling_elasticity = 1;
    sw_norm raised = norm;
    raised.value += item->excess;
    for (size_t i = 0; i < SW_COUNT(halves); i++) {
        double excess = sw_norm_excess(&norm, &halves[i]);
        double full = excess - sw_norm_excess(&raised, &halves[i]);
        bool is_at_norm = sw_norm_excess(item->norm, &halves[i]) <= 0 && full >= item->excess / 2;
        if (excess > REMAINING_PART * full && !is_at_norm)
            return false;
    }
    return true;
}

/* Sets `is_followed` unless there is too little new data. */
static sw_status follow(sw_judge *judge, sw_case *item, bool *is_followed, sw_error *error)
{
    const sw_population *population = sw_population_running(judge->service, item->population, item->followed_until_ns);
    *is_followed = false;
    if (!population)
        return SW_OK;
    bool is_own = sw_same_population(population, item->population);
    if (item->over_ns && !is_own) {
        item->followed_until_ns = population->last_ns;
        *is_followed = true;
        return SW_OK;
    }
    /* Windows lie further apart as the case ages, so that following history costs little. */
    int64_t age_ns = item->followed_until_ns - item->since_ns;
    int64_t length_ns = SW_MAX(SW_MIN(age_ns / 2, WINDOW_MAX), WINDOW_MIN);
    length_ns = SW_MAX(length_ns, UPLOADS_MIN * population->longest_upload_ns);
    int64_t from_ns = SW_MAX(item->followed_until_ns, population->first_ns);
    from_ns = SW_MAX(from_ns, SW_MIN(from_ns + age_ns / 16, population->last_ns - length_ns));
    sw_window window = {population, {from_ns, SW_MIN(from_ns + length_ns, population->last_ns)}};
    if (sw_range_length(window.range) < length_ns && !sw_population_has_ended(judge, population))
        return SW_OK;

    sw_suspect suspect = {item->metric, sw_case_key(item), item->by_total, sw_text(item->counter)};
    sw_trace trace;
    sw_status status = sw_trace_read(&trace, judge, window, &suspect, error);
    /* Uploads that come seldom need a longer window. */
    if (status == SW_OK && trace.uploads && trace.uploads < UPLOADS_MIN) {
        SW_VEC_FREE(&trace.points);
        window.range.until_ns = SW_MIN(from_ns + UPLOADS_MIN * length_ns, population->last_ns);
        status = sw_trace_read(&trace, judge, window, &suspect, error);
    }
    if (status == SW_OK && trace.uploads >= UPLOADS_MIN) {
        bool is_over = is_gone(item, &trace);
        item->is_displaced = is_over && !is_own;
        if (!is_over) {
            item->over_ns = 0;
            sw_case_confirm(item, window.range.until_ns);
        } else if (!item->over_ns) {
            sw_case_close(item, from_ns);
        }
    }
    *is_followed = status == SW_OK && (trace.uploads >= UPLOADS_MIN || window.range.until_ns < population->last_ns ||
                                       sw_population_has_ended(judge, population));
    if (*is_followed)
        item->followed_until_ns = SW_MAX(window.range.until_ns, item->followed_until_ns + 1);
    SW_VEC_FREE(&trace.points);
    return status;
}

sw_status sw_judge_recoveries(sw_judge *judge, sw_error *error)
{
    for (size_t i = 0; i < judge->service->n_cases; i++) {
        sw_case *item = judge->service->cases[i];
        for (bool is_followed = item->norm != NULL; is_followed && (!item->over_ns || item->is_displaced);) {
            SW_TRY(follow(judge, item, &is_followed, error));
            if (item->followed_until_ns - item->since_ns <= LIFETIME)
                continue;
            item->is_displaced = false;
            if (!item->over_ns)
                sw_case_close(item, item->followed_until_ns);
        }
    }
    return SW_OK;
}
