#include "watch/judge/comparison.h"

#include <math.h>
#include <stdlib.h>

#include "model/stable_names.h"
#include "query/diff/diff.h"
#include "watch/judge/sites.h"
#include "watch/judge/wording.h"

/* That all of one verdict's intervals hold. A release gets a handful of looks, and a step only those that its sketch
 * asks for. */
#define CONFIDENCE 0.999
#define SHORT_WINDOW_CONFIDENCE 0.99
#define SUSPECTS_MAX 3
#define RANKED_MAX 16
#define MOVE_TOLERANCE 0.3
/* Changes that begin this near to one another have one cause. */
#define SAME_CAUSE (15 * SW_MINUTE)
/* A function that is nearly the whole cannot grow in share. This much more in all is then worth a second verdict. */
#define TOTAL_GROWTH_MIN 1.3

typedef struct {
    sw_slice name;
    sw_suspect suspect;
    double base_share; /* as the verdict has it: with the cost that has since moved to this function */
} culprit;

typedef struct {
    sw_judge *judge;
    const sw_comparison *sides;
    sw_metric_id metric;
    sw_buffer counter;
    sw_diff_measure measure;
    bool total_grew;
    size_t count;
    culprit culprits[SUSPECTS_MAX];
    sw_arena text;
} inquiry;

static bool is_of_release(const sw_comparison *sides)
{
    return sides->base.population != sides->candidate.population;
}

/* Step 1: who is to blame. */

static bool add_culprit(inquiry *job, sw_slice name, sw_slice key, bool by_total, double base_share)
{
    culprit *added = &job->culprits[job->count++];
    *added = (culprit){sw_arena_copy(&job->text, name),
                       {job->metric, sw_arena_copy(&job->text, key), by_total, sw_buffer_slice(&job->counter)},
                       base_share};
    return added->name.data && added->suspect.key.data;
}

/* What the function cost before. The verdict knows of moves that the stacks bear out. To be safe, code that is gone for
 * no known reason counts too, towards a function that is new or that grew by as much. */
static double former_cost(const sw_diff *diff, const sw_blame *blame)
{
    double growth = sw_estimate_change(&blame->estimate);
    double gone = 0;
    for (const sw_blame *other = diff->blames.items; other < diff->blames.items + diff->blames.count; other++) {
        const double *values = other->estimate.values;
        if (other->finding != SW_FINDING_MOVED && !other->by_total && values[SW_CANDIDATE] <= 0 &&
            values[SW_BASE] > MOVE_TOLERANCE * growth)
            gone += values[SW_BASE];
    }
    const double *values = blame->estimate.values;
    bool has_moved = values[SW_BASE] <= 0 || fabs(growth - gone) < MOVE_TOLERANCE * gone;
    return values[SW_BASE] + (has_moved ? gone : 0);
}

/* The runtime comes last: it mostly works harder because something else does. */
static bool take_culprits(inquiry *job, const sw_diff *diff)
{
    const sw_symbols *symbols = &diff->pair.profile.interner.symbols;
    double whole = diff->overall.estimate.values[SW_BASE];
    sw_buffer name = {0};
    sw_buffer key = {0};
    bool fits = true;
    for (int of_runtime = 0; of_runtime < 2; of_runtime++) {
        for (size_t i = 0; fits && job->count < SUSPECTS_MAX && i < SW_MIN(diff->blames.count, RANKED_MAX); i++) {
            const sw_blame *blame = &diff->blames.items[i];
            if (blame->finding != SW_FINDING_REGRESSED)
                continue;
            sw_slice shown = sw_code_frame_name(symbols, blame->function->code_frame, &name);
            if (sw_is_runtime_code(shown) == of_runtime && !sw_is_idle_code(job->metric, shown))
                fits = add_culprit(job, shown, sw_code_key(symbols, blame->function->code_frame, &key), blame->by_total,
                                   whole > 0 ? former_cost(diff, blame) / whole : 0);
        }
    }
    fits = fits && !name.failed && !key.failed;
    sw_buffer_free(&name);
    sw_buffer_free(&key);
    return fits;
}

static bool has_total_grown(const sw_diff *diff)
{
    const double *rates = sw_diff_estimate_row(&diff->table, SW_ROW_TOTAL, SW_ROW_SECONDS).values;
    return rates[SW_CANDIDATE] > TOTAL_GROWTH_MIN * rates[SW_BASE];
}

/* `spec` lacks only its scans and what is the same for all. */
static sw_status ask_verdict(inquiry *job, sw_window base, sw_diff_spec spec, sw_error *error)
{
    const sw_window windows[SW_SIDES] = {base, job->sides->candidate};
    sw_population_scan scans[SW_SIDES] = {0};
    sw_status status = SW_OK;
    for (size_t side = 0; status == SW_OK && side < SW_SIDES; side++) {
        status =
            sw_population_scan_open(&scans[side], job->judge, windows[side].population, windows[side].range, error);
        spec.scans[side] = scans[side].scan;
    }
    spec.wants_verdict = true;
    spec.limit = RANKED_MAX;
    if (status == SW_OK) {
        sw_diff diff;
        status = sw_diff_run(&diff, &spec, error);
        if (status == SW_OK) {
            job->total_grew = has_total_grown(&diff);
            status = take_culprits(job, &diff) ? SW_OK : SW_FAIL_MEMORY(error);
        }
        sw_diff_free(&diff);
    }
    for (size_t side = 0; side < SW_SIDES; side++)
        sw_population_scan_close(&scans[side]);
    /* Sides that spell the type in two units have no verdict, now or later. */
    return status == SW_ERR_MALFORMED || status == SW_ERR_LIMIT ? SW_OK : status;
}

/* Go's two profiles of waits spell their types alike. */
static sw_slice type_of(sw_metric_id metric, bool is_qualified)
{
    return sw_text(is_qualified ? "mutex:delay:nanoseconds" : sw_metrics[metric].type);
}

static sw_status blame_samples(inquiry *job, sw_error *error)
{
    bool is_short = sw_range_length(job->sides->candidate.range) < SW_SHORT_WINDOW;
    job->measure = job->counter.size ? SW_PER_COUNTER : SW_PER_SHARE;
    for (;;) {
        for (int tries = job->metric == SW_METRIC_MUTEX_DELAY ? 2 : 1; tries > 0 && !job->count; tries--)
            SW_TRY(ask_verdict(job, job->sides->base,
                               (sw_diff_spec){.base = SW_BASE_IS_SEPARATE,
                                              .type = type_of(job->metric, tries == 2),
                                              .measure = job->measure,
                                              .counter = sw_buffer_slice(&job->counter),
                                              .confidence = is_short ? SHORT_WINDOW_CONFIDENCE : CONFIDENCE,
                                              .change_min = sw_metrics[job->metric].share_min},
                               error));
        if (job->count || job->measure != SW_PER_SHARE || !job->total_grew || (SW_BIT(job->metric) & SW_TIME_METRICS))
            return SW_OK;
        job->measure = SW_PER_INSTANCE_SECOND;
    }
}

/* What the slow render frames run, and the others do not. The stutter is already certain, so less confidence will do.
 */
static sw_status blame_slow_frames(inquiry *job, sw_error *error)
{
    uint32_t times = sw_metrics_prefer(job->sides->candidate.population->metrics) & SW_TIME_METRICS;
    if (!times)
        return SW_OK;
    return ask_verdict(job, job->sides->candidate,
                       (sw_diff_spec){.cohorts[SW_CANDIDATE].frames = SW_COHORT_OVER_BUDGET,
                                      .base = SW_BASE_IS_REST,
                                      .type = type_of((sw_metric_id)__builtin_ctz(times), false),
                                      .confidence = 0.9,
                                      .change_min = 0.05},
                       error);
}

typedef struct {
    sw_sites sites;
    double weight;
    SW_VEC(double) growths; /* by site */
} wait_sums;

static sw_status add_waits(void *context, sw_visit *visit, sw_error *error)
{
    wait_sums *sums = context;
    SW_TRY(sw_sites_read(&sums->sites, visit, SW_METRIC_WAITS, error));
    if (!SW_VEC_EXTEND(&sums->growths, sums->sites.all.count))
        return SW_FAIL_MEMORY(error);
    for (size_t i = 0; i < sums->sites.touched.count; i++) {
        uint32_t site = sums->sites.touched.items[i];
        sums->growths.items[site] += sums->weight * sums->sites.all.items[site].value;
    }
    return SW_OK;
}

/* The waiter whose waits grew most. They are no samples, so the verdict cannot say. */
static sw_status blame_waits(inquiry *job, const sw_trace traces[SW_SIDES], sw_error *error)
{
    const sw_window windows[SW_SIDES] = {job->sides->base, job->sides->candidate};
    wait_sums sums = {.sites.rule = sw_site_rule_of(SW_METRIC_WAITS)};
    sw_pass pass = {.context = &sums, .tables = SW_BIT(SW_TABLE_WAITS), .anonymous = true, .upload = add_waits};
    sw_status status = SW_OK;
    for (size_t side = 0; status == SW_OK && side < SW_SIDES; side++) {
        sums.weight = (side == SW_BASE ? -1 : 1) / traces[side].all.extent;
        sums.sites.segment_serial = 0;
        status = sw_population_visit(job->judge, windows[side].population, windows[side].range, &pass, error);
    }
    size_t best = 0;
    for (size_t site = 1; site < sums.growths.count; site++)
        best = sums.growths.items[site] > sums.growths.items[best] ? site : best;
    if (status == SW_OK && best && !add_culprit(job, sums.sites.all.items[best].name, sw_text(""), false, 0))
        status = SW_FAIL_MEMORY(error);
    sw_sites_free(&sums.sites);
    SW_VEC_FREE(&sums.growths);
    return status;
}

/* Step 2: what else would explain it. */

static sw_status read_traces(const inquiry *job, const sw_suspect *suspect, int64_t shift_ns, sw_trace *traces,
                             sw_error *error)
{
    sw_window windows[SW_SIDES] = {job->sides->base, job->sides->candidate};
    for (size_t side = 0; side < SW_SIDES; side++) {
        sw_window *window = &windows[side];
        window->range = (sw_range){window->range.from_ns + shift_ns, window->range.until_ns + shift_ns};
        if (shift_ns)
            window->population = sw_population_running(job->judge->service, window->population, window->range.from_ns);
        if (window->population)
            SW_TRY(sw_trace_read(&traces[side], job->judge, *window, suspect, error));
    }
    return SW_OK;
}

static void free_traces(sw_trace *traces)
{
    for (size_t side = 0; side < SW_SIDES; side++)
        SW_VEC_FREE(&traces[side].points);
}

/* Whether it rose at the same hour on another day too, as a nightly job does. */
static sw_status is_rhythm(const inquiry *job, const sw_suspect *suspect, const sw_effect *effect, bool *repeats,
                           sw_error *error)
{
    static const int64_t shifts_ns[] = {-SW_DAY, SW_DAY, -7 * SW_DAY};
    for (size_t i = 0; !*repeats && i < SW_COUNT(shifts_ns); i++) {
        sw_trace traces[SW_SIDES] = {0};
        sw_status status = read_traces(job, suspect, shifts_ns[i], traces, error);
        *repeats = traces[SW_BASE].uploads && sw_norm_excess(&effect->norm, &traces[SW_CANDIDATE].all) -
                                                      sw_norm_excess(&effect->norm, &traces[SW_BASE].all) >
                                                  effect->excess / 2;
        free_traces(traces);
        SW_TRY(status);
    }
    return SW_OK;
}

static bool is_explained_by(const inquiry *job, const sw_case *other, const culprit *blamed)
{
    const sw_comparison *sides = job->sides;
    if (other->kind > SW_KIND_STUTTER || !sw_same_environment(other->population, sides->candidate.population))
        return false;
    bool same_population = sw_same_population(other->population, sides->candidate.population);
    bool same_time = llabs(other->since_ns - sides->since_ns) <= SAME_CAUSE;
    bool same_start = same_population && (same_time || (other->is_of_release && is_of_release(sides)));
    bool same_function = blamed && blamed->name.size && sw_slice_is(blamed->name, other->function);
    bool is_stutter = job->metric == SW_METRIC_SLOW_FRAMES;
    if (other->kind == SW_KIND_LEAK)
        return same_population && blamed && !is_stutter && sw_case_touches(other, sides->candidate.range) &&
               (same_function || sw_is_runtime_code(blamed->name));
    if (same_start && (other->kind == SW_KIND_STUTTER) == is_stutter)
        return true;
    /* Releases that run side by side share a step. Two that each made a function slower are two causes. */
    return same_function && (same_start || (same_time && !(other->is_of_release && is_of_release(sides))));
}

/* Without a culprit: whether any would be. */
static bool is_explained(const inquiry *job, const culprit *blamed)
{
    for (size_t i = 0; i < job->judge->service->n_cases; i++) {
        if (is_explained_by(job, job->judge->service->cases[i], blamed))
            return true;
    }
    return false;
}

/* Step 3: the case. */

static void write_title(sw_draft *draft, const inquiry *job, const sw_effect *effect, const sw_trace *candidate)
{
    sw_buffer *title = &draft->title;
    const char *verb = job->metric == SW_METRIC_ALLOCATION ? "allocates" : "spends";
    if (job->metric == SW_METRIC_SLOW_FRAMES) {
        sw_buffer_printf(title, " misses the budget in ");
        sw_put_number(title, 100 * candidate->all.value / candidate->all.extent);
        sw_buffer_printf(title, "%% of its render frames, up from ");
        sw_put_number(title, 100 * effect->norm.value);
        sw_buffer_printf(title, is_of_release(job->sides) ? "%% in " : "%%");
    } else {
        sw_buffer_printf(title, " %s ", verb);
        if (effect->share < 100) {
            sw_put_number(title, 100 * effect->share);
            sw_buffer_printf(title, "%% more %s", sw_metrics[job->metric].noun);
        } else {
            sw_buffer_printf(title, "far more %s", sw_metrics[job->metric].noun);
        }
        if (effect->norm.load_kind == SW_LOAD_COUNTER) {
            bool of_requests = strcasestr(draft->item.counter, "request") != NULL;
            sw_buffer_printf(title, of_requests ? " per request" : " per unit of ");
            sw_draft_quote(draft, sw_text(of_requests ? "" : draft->item.counter));
        }
        sw_buffer_printf(title, is_of_release(job->sides) ? " than " : " than before, with no release");
    }
    if (is_of_release(job->sides))
        sw_draft_quote(draft, sw_text(job->sides->base.population->version));
    if (draft->function.size) {
        sw_buffer_printf(title, job->metric == SW_METRIC_SLOW_FRAMES ? "; the slow ones run " : ", in ");
        sw_draft_quote(draft, sw_buffer_slice(&draft->function));
    }
}

static void write_link(sw_draft *draft, const inquiry *job)
{
    const sw_comparison *sides = job->sides;
    const char *type = sw_metrics[job->metric].type;
    sw_draft_link(draft, "view", sw_text(type ? "compare" : job->metric == SW_METRIC_WAITS ? "locks" : "smoothness"));
    sw_population shared = *sides->candidate.population;
    /* Without a comparison, the view must hold both sides: Smoothness lists releases, and Locks has only a chart. */
    bool is_after = sides->base.range.until_ns <= sides->candidate.range.from_ns;
    if (is_of_release(sides) && (job->metric != SW_METRIC_WAITS || is_after))
        shared.version = "";
    if (type && is_of_release(sides)) {
        sw_draft_link_selector(draft, "base", job->judge, sides->base.population, false);
        sw_draft_link_selector(draft, "candidate", job->judge, sides->candidate.population, false);
    }
    sw_draft_link_selector(draft, "selector", job->judge, &shared, true);
    sw_range range = sides->candidate.range;
    if (!type && (!is_of_release(sides) || !*shared.version))
        range = (sw_range){SW_MIN(range.from_ns, sides->base.range.from_ns),
                           SW_MAX(range.until_ns, sides->base.range.until_ns)};
    sw_draft_link_range(draft, "", range);
    if (!type)
        return;
    sw_draft_link_range(draft, "base_", sides->base.range);
    sw_draft_link(draft, "type", sw_text(type));
    sw_buffer measure = {0};
    sw_buffer_printf(&measure, "%s", sw_diff_measure_names[job->measure]);
    if (job->measure == SW_PER_COUNTER)
        sw_buffer_printf(&measure, ":%s", draft->item.counter);
    if (job->measure != SW_PER_SHARE)
        sw_draft_link(draft, "per", sw_buffer_slice(&measure));
    draft->link.failed |= measure.failed;
    sw_buffer_free(&measure);
}

static sw_status open_case(inquiry *job, const culprit *blamed, sw_effect *effect, const sw_trace *candidate,
                           sw_error *error)
{
    const sw_comparison *sides = job->sides;
    const char *counter = sw_buffer_text(&job->counter);
    if (!counter)
        return SW_FAIL_MEMORY(error);
    sw_draft draft;
    sw_draft_begin(&draft, job->judge, job->metric == SW_METRIC_SLOW_FRAMES ? SW_KIND_STUTTER : SW_KIND_REGRESSION,
                   sides->candidate.population);
    sw_case *item = &draft.item;
    item->since_ns = sides->since_ns;
    item->seen_ns = sides->candidate.range.until_ns;
    item->metric = job->metric;
    item->key = (ProtobufCBinaryData){blamed->suspect.key.size, (uint8_t *)blamed->suspect.key.data};
    item->by_total = blamed->suspect.by_total;
    item->counter = (char *)counter;
    item->norm = &effect->norm;
    item->excess = effect->excess;
    item->is_of_release = is_of_release(sides);

    double amount = effect->excess * candidate->all.extent;
    double per_second = amount / ((double)sw_range_length(sides->candidate.range) / SW_SECOND);
    if (job->metric == SW_METRIC_SLOW_FRAMES)
        item->count = round(amount);
    else if (job->metric == SW_METRIC_ALLOCATION)
        item->bytes_per_second = per_second;
    else /* samples without a period are taken to come at the commonest rate */
        item->cores = per_second / (job->metric == SW_METRIC_SAMPLES ? 100 : (double)SW_SECOND);

    sw_buffer_put(&draft.function, blamed->name);
    write_title(&draft, job, effect, candidate);
    write_link(&draft, job);
    /* The tables of Locks name only the innermost function, so its flame graph points out the culprit. */
    if (job->metric == SW_METRIC_WAITS && blamed->name.size)
        sw_draft_link(&draft, "search", blamed->name);
    return sw_draft_open(&draft, job->judge, sw_text(sides->candidate.population->version),
                         item->is_of_release ? 0 : sides->since_ns, error);
}

/* With a culprit that has no name, the whole is weighed first and blamed afterwards. */
static sw_status try_culprit(inquiry *job, culprit blamed, sw_trace *traces, sw_error *error)
{
    const sw_comparison *sides = job->sides;
    bool concurrent = sides->base.range.from_ns == sides->candidate.range.from_ns;
    SW_TRY(read_traces(job, &blamed.suspect, 0, traces, error));
    sw_trace_inherit(&traces[SW_BASE], blamed.base_share);
    sw_effect effect = sw_effect_weigh(&traces[SW_BASE], &traces[SW_CANDIDATE], job->metric, concurrent);
    bool is_excused = !effect.stands;
    if (!is_excused && !concurrent)
        SW_TRY(is_rhythm(job, &blamed.suspect, &effect, &is_excused, error));
    /* What is allocated and kept will be found as a leak, and so will the collector's work on it. */
    if (!is_excused && (job->metric == SW_METRIC_ALLOCATION || sw_is_runtime_code(blamed.name)))
        SW_TRY(sw_site_is_growing(job->judge, sides->candidate,
                                  sw_is_runtime_code(blamed.name) ? (sw_slice){0} : blamed.suspect.key, &is_excused,
                                  error));
    if (is_excused)
        return SW_OK;
    if (!sw_metrics[job->metric].type) {
        SW_TRY(job->metric == SW_METRIC_WAITS ? blame_waits(job, traces, error) : blame_slow_frames(job, error));
        blamed.name = job->count ? job->culprits[0].name : blamed.name;
    }
    return is_explained(job, &blamed) ? SW_OK : open_case(job, &blamed, &effect, &traces[SW_CANDIDATE], error);
}

static sw_status inquire(inquiry *job, sw_error *error)
{
    if (job->metric != SW_METRIC_SLOW_FRAMES) {
        sw_buffer base_counter = {0};
        sw_status status = sw_trace_find_counter(job->judge, job->sides->base, &base_counter, error);
        if (status == SW_OK && base_counter.size)
            status = sw_trace_find_counter(job->judge, job->sides->candidate, &job->counter, error);
        if (!sw_slice_equal(sw_buffer_slice(&base_counter), sw_buffer_slice(&job->counter)))
            sw_buffer_clear(&job->counter);
        sw_buffer_free(&base_counter);
        SW_TRY(status);
    }
    bool has_verdict = sw_metrics[job->metric].type != NULL;
    if (has_verdict)
        SW_TRY(blame_samples(job, error));
    culprit whole = {.suspect = {.metric = job->metric, .counter = sw_buffer_slice(&job->counter)}};
    for (size_t i = 0; i < (has_verdict ? job->count : 1); i++) {
        /* The lesser culprits of a known cause are its side effects. */
        if (is_explained(job, has_verdict ? &job->culprits[i] : NULL))
            break;
        sw_trace traces[SW_SIDES] = {0};
        sw_status status = try_culprit(job, has_verdict ? job->culprits[i] : whole, traces, error);
        free_traces(traces);
        SW_TRY(status);
    }
    return SW_OK;
}

sw_status sw_judge_comparison(sw_judge *judge, const sw_comparison *comparison, sw_metric_id metric, sw_error *error)
{
    inquiry job = {.judge = judge, .sides = comparison, .metric = metric};
    sw_status status = is_explained(&job, NULL) ? SW_OK : inquire(&job, error);
    sw_buffer_free(&job.counter);
    sw_arena_free(&job.text);
    return status;
}
