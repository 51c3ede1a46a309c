/* Decides when each population is searched for growth, which growth is a leak, and when a leak is over. */
#include <stdlib.h>

#include "watch/judge/comparison.h"
#include "watch/judge/growth.h"
#include "watch/judge/wording.h"

/* A service's first release has no other to tell how long its caches take to fill. */
#define FIRST_RELEASE_WAIT (10 * SW_MINUTE)
#define LOOK_INTERVAL (15 * SW_MINUTE)
#define HISTORY_STRIDE (30 * SW_MINUTE)
/* It is over once no instance's site grows at this part of its rate. */
#define REMAINING_PART 0.2

/* A window is looked at each time its end passes a multiple of `every_ns`. The longest spans a day, so that no daily
 * rhythm can rise all through it, and it can ask for less growth. */
static const struct {
    int64_t length_ns;
    int64_t every_ns;
    double factor_min;
} scales[] = {{45 * SW_MINUTE, 1, 1.5}, {3 * SW_HOUR, SW_HOUR, 2}, {SW_GROWTH_WINDOW_MAX, 6 * SW_HOUR, 1.15}};

static sw_growth_spec spec_of(const sw_population *population, sw_metric_id metric, size_t scale, int64_t until_ns)
{
    sw_range range = {SW_MAX(until_ns - scales[scale].length_ns, population->first_ns), until_ns};
    return (sw_growth_spec){.window = {population, range}, .metric = metric, .factor_min = scales[scale].factor_min};
}

sw_status sw_site_is_growing(sw_judge *judge, sw_window window, sw_slice key, bool *is_growing, sw_error *error)
{
    if (!(window.population->metrics & SW_BIT(SW_METRIC_HEAP)))
        return SW_OK;
    sw_growth_spec spec = spec_of(window.population, SW_METRIC_HEAP, 0, window.range.until_ns);
    spec.window.range.from_ns = SW_MAX(spec.window.range.from_ns, window.range.from_ns - SW_WARM_UP_MAX / 4);
    sw_growth growth;
    sw_status status = sw_growth_find(&growth, judge, &spec, error);
    *is_growing = key.size ? sw_growth_of(&growth, key) != NULL : growth.growers.count > 0;
    sw_growth_free(&growth);
    return status;
}

/* One leak holds memory at several sites, and leaked goroutines hold some too. */
static bool is_known(const sw_watched *service, const sw_growth_spec *spec, const sw_grower *grower)
{
    for (size_t i = 0; i < service->n_cases; i++) {
        const sw_case *other = service->cases[i];
        if (other->kind != SW_KIND_LEAK || !sw_same_environment(other->population, spec->window.population))
            continue;
        bool same_population = sw_same_population(other->population, spec->window.population);
        bool overlaps = sw_case_touches(other, spec->window.range);
        if (overlaps && sw_slice_equal(sw_case_key(other), grower->key))
            return true;
        if (overlaps && same_population && llabs(other->since_ns - grower->since_ns) < scales[1].length_ns &&
            (other->metric == spec->metric || sw_is_runtime_code(grower->name)))
            return true;
    }
    return false;
}

/* The site's rate in another window, as a part of the grower's; negative if that window has too few snapshots. */
static sw_status grows_in(sw_judge *judge, sw_growth_spec spec, const sw_grower *grower, double *rate, sw_error *error)
{
    sw_growth growth = {0};
    spec.is_routine = false;
    spec.followed = grower->key;
    sw_status status = sw_growth_find(&growth, judge, &spec, error);
    *rate = growth.examined ? growth.followed_rate / (grower->rate / (double)grower->instances) : -1;
    sw_growth_free(&growth);
    return status;
}

/* Whether the site grew like this before, and then stopped: at the start of its base, or at this hour yesterday. */
static sw_status is_passing(sw_judge *judge, const sw_growth_spec *spec, const sw_grower *grower, bool *passes,
                            sw_error *error)
{
    const sw_population *population = spec->window.population;
    sw_range range = spec->window.range;
    int64_t length_ns = sw_range_length(range);
    const sw_population *base = sw_population_base(judge->service, population);
    struct {
        const sw_population *population;
        int64_t shift_ns;
    } precedents[] = {
        {range.from_ns == population->first_ns ? base : NULL, base ? base->first_ns - population->first_ns : 0},
        {length_ns < SW_DAY ? sw_population_running(judge->service, population, range.from_ns - SW_DAY) : NULL,
         -SW_DAY},
    };
    for (size_t i = 0; !*passes && i < SW_COUNT(precedents); i++) {
        if (!precedents[i].population)
            continue;
        sw_growth_spec then = *spec;
        then.window = (sw_window){precedents[i].population,
                                  {range.from_ns + precedents[i].shift_ns, range.until_ns + precedents[i].shift_ns}};
        double rate = 0;
        SW_TRY(grows_in(judge, then, grower, &rate, error));
        if (rate < 0.5)
            continue;
        int64_t until_ns = SW_MIN(then.window.range.until_ns + 8 * SW_HOUR, then.window.population->last_ns);
        if (until_ns < then.window.range.until_ns + length_ns / 4)
            continue;
        then.window.range = (sw_range){until_ns - length_ns, until_ns};
        SW_TRY(grows_in(judge, then, grower, &rate, error));
        *passes = rate >= 0 && rate < REMAINING_PART;
    }
    return SW_OK;
}

static void set_cost(sw_case *item, const sw_growth *growth, const sw_grower *grower)
{
    double fleet = grower->instances == growth->examined ? (double)growth->instances / (double)growth->examined : 1;
    *(item->metric == SW_METRIC_HEAP ? &item->bytes : &item->count) = fleet * grower->amount;
    item->bytes_per_second = item->metric == SW_METRIC_HEAP ? fleet * grower->rate : 0;
}

static sw_status open_leak(sw_judge *judge, const sw_growth_spec *spec, const sw_growth *growth,
                           const sw_grower *grower, sw_error *error)
{
    sw_draft draft;
    sw_draft_begin(&draft, judge, SW_KIND_LEAK, spec->window.population);
    sw_case *item = &draft.item;
    item->since_ns = grower->since_ns;
    item->seen_ns = spec->window.range.until_ns;
    item->metric = spec->metric;
    item->key = (ProtobufCBinaryData){grower->key.size, (uint8_t *)grower->key.data};
    item->excess = grower->rate / (double)grower->instances;
    item->window_ns = sw_range_length(spec->window.range);
    set_cost(item, growth, grower);
    sw_buffer_put(&draft.function, grower->name);

    bool is_slow = sw_range_length(spec->window.range) > scales[0].length_ns;
    sw_buffer_printf(&draft.title, " leaks ");
    (spec->metric == SW_METRIC_HEAP ? sw_put_bytes : sw_put_number)(&draft.title, item->excess * (is_slow ? 3600 : 60));
    sw_buffer_printf(&draft.title, "%s %s%s, in ", spec->metric == SW_METRIC_HEAP ? "" : " goroutines",
                     is_slow ? "an hour" : "a minute", growth->instances > 1 ? " per instance" : "");
    sw_draft_quote(&draft, grower->name);

    sw_draft_link(&draft, "view", sw_text("explore"));
    sw_draft_link_selector(&draft, "selector", judge, spec->window.population, true);
    sw_draft_link_range(&draft, "", spec->window.range);
    sw_draft_link(&draft, "type", sw_text(sw_metrics[spec->metric].type));
    sw_draft_link(&draft, "function", grower->name);
    return sw_draft_open(&draft, judge, grower->key, grower->since_ns, error);
}

/* The grower that holds most gets the finding. */
static sw_status judge_growth(sw_judge *judge, const sw_growth_spec *spec, const sw_growth *growth, sw_error *error)
{
    const sw_grower *worst = NULL;
    for (size_t i = 0; i < growth->growers.count; i++) {
        const sw_grower *grower = &growth->growers.items[i];
        bool is_excused = is_known(judge->service, spec, grower) || (worst && grower->rate <= worst->rate);
        if (!is_excused)
            SW_TRY(is_passing(judge, spec, grower, &is_excused, error));
        worst = is_excused ? worst : grower;
    }
    return worst ? open_leak(judge, spec, growth, worst, error) : SW_OK;
}

/* Follows the open leaks of the environment in the release that now stands for it. */
static sw_status follow_leaks(sw_judge *judge, const sw_population *population, int64_t until_ns, sw_error *error)
{
    for (size_t i = 0; i < judge->service->n_cases; i++) {
        sw_case *item = judge->service->cases[i];
        if (item->kind != SW_KIND_LEAK || item->over_ns || item->followed_until_ns >= until_ns ||
            sw_population_running(judge->service, item->population, until_ns - 1) != population)
            continue;
        /* A slow leak shows only in a long window, which a new release takes a while to fill. */
        int64_t length_ns = SW_MAX(item->window_ns, scales[0].length_ns);
        sw_growth_spec spec = {.window = {population, {SW_MAX(until_ns - length_ns, population->first_ns), until_ns}},
                               .metric = item->metric,
                               .factor_min = 1,
                               .followed = sw_case_key(item)};
        if (length_ns > scales[0].length_ns &&
            (sw_range_length(spec.window.range) < length_ns / 4 || until_ns - item->followed_until_ns < length_ns / 8))
            continue;
        sw_growth growth;
        sw_status status = sw_growth_find(&growth, judge, &spec, error);
        const sw_grower *grower = sw_growth_of(&growth, spec.followed);
        if (grower)
            set_cost(item, &growth, grower);
        if (status == SW_OK && growth.examined) {
            item->followed_until_ns = until_ns;
            if (growth.followed_rate < REMAINING_PART * item->excess)
                sw_case_close(item, item->seen_ns);
            else
                sw_case_confirm(item, until_ns);
        }
        sw_growth_free(&growth);
        SW_TRY(status);
    }
    return SW_OK;
}

/* Looks at the windows that end at this time. */
static sw_status look(sw_judge *judge, sw_population *population, int64_t until_ns, bool *is_put_off, sw_error *error)
{
    int64_t previous_ns = population->leaks_until_ns < until_ns ? population->leaks_until_ns : 0;
    for (size_t scale = 0; scale < SW_COUNT(scales); scale++) {
        int64_t needed_ns = scale == 0 ? 0 : scales[scale].length_ns > SW_DAY ? SW_DAY : 2 * scales[0].length_ns;
        if (previous_ns / scales[scale].every_ns == until_ns / scales[scale].every_ns ||
            until_ns - population->first_ns < needed_ns)
            continue;
        for (sw_metric_id metric = SW_FIRST_LEVEL_METRIC; metric < SW_METRICS; metric++) {
            if (!(population->metrics & SW_BIT(metric)))
                continue;
            sw_growth_spec spec = spec_of(population, metric, scale, until_ns);
            spec.is_routine = true;
            sw_growth growth;
            sw_status status = sw_growth_find(&growth, judge, &spec, error);
            if (status == SW_OK)
                status = judge_growth(judge, &spec, &growth, error);
            *is_put_off = growth.is_put_off;
            sw_growth_free(&growth);
            if (status != SW_OK || *is_put_off)
                return status;
        }
    }
    population->leaks_until_ns = until_ns;
    judge->is_changed = true;
    return follow_leaks(judge, population, until_ns, error);
}

/* The end of its next look within the range; 0 if it has had them all, and -1 if it waits for more data. */
static int64_t next_look(const sw_judge *judge, const sw_population *population, sw_range due)
{
    int64_t seen_ns = SW_MAX(population->leaks_until_ns, population->first_ns);
    int64_t from_ns = SW_MAX(seen_ns, due.from_ns);
    int64_t last_ns = SW_MIN(population->last_ns, due.until_ns + scales[0].length_ns);
    if (population->metrics < SW_BIT(SW_FIRST_LEVEL_METRIC) || from_ns >= SW_MIN(last_ns, due.until_ns))
        return 0;
    int64_t until_ns = SW_MIN(from_ns + HISTORY_STRIDE, last_ns);
    bool has_grown = until_ns - seen_ns >= SW_MIN((seen_ns - population->first_ns) / 5, LOOK_INTERVAL);
    return until_ns < population->last_ns || sw_population_has_ended(judge, population) ||
                   (has_grown && sw_population_is_settled(judge, population, FIRST_RELEASE_WAIT))
               ? until_ns
               : -1;
}

sw_status sw_judge_leaks(sw_judge *judge, sw_error *error)
{
    sw_watched *service = judge->service;
    sw_range due;
    while (sw_due_first(SW_DUE(service, due_leaks), &due)) {
        /* In order of time, since a leak is followed from one release into the next. */
        sw_population *earliest = NULL;
        int64_t earliest_ns = INT64_MAX;
        bool is_waiting = false;
        for (size_t i = 0; i < service->n_populations; i++) {
            int64_t until_ns = next_look(judge, service->populations[i], due);
            is_waiting |= until_ns < 0;
            if (until_ns > 0 && until_ns < earliest_ns) {
                earliest = service->populations[i];
                earliest_ns = until_ns;
            }
        }
        bool is_put_off = false;
        if (earliest)
            SW_TRY(look(judge, earliest, earliest_ns, &is_put_off, error));
        if (is_put_off || (!earliest && is_waiting))
            break;
        if (!earliest)
            sw_due_settle(SW_DUE(service, due_leaks), due.until_ns);
    }
    return SW_OK;
}
