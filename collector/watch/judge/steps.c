/* Looks for a cost that steps up and stays up within one population.
 *
 * A verdict on every window would read each upload twenty times. So each bucket of time is read once, into a sketch:
 * the functions' values hashed into bins, in two ways. A function that steps lifts one bin of each row, of which one is
 * seldom shared with a function that swings, and only then is the verdict asked. A sketch is known to be current by how
 * many uploads it holds, which headers alone tell. */
#include <math.h>

#include "store/chunk/table_codec.h"
#include "watch/judge/comparison.h"
#include "watch/judge/sites.h"

#define BUCKET (4 * SW_MINUTE)
/* In buckets that have uploads: how many a step must last, and how many before it are its base. */
#define RECENT 6
#define BASE_MAX 15
#define BASE_MIN 3
/* Where a service's data ends, no more buckets will come. So fewer will do, for a step of so many times the size. */
#define LAST_RECENT 4
#define LAST_SIZE_MULTIPLE 3
/* A step that the verdict does not confirm at once is shown to it with up to so many more buckets. */
#define RETRIES 2
/* How far around new uploads the buckets are looked for, and how much history is judged at a time. */
#define CONTEXT (2 * SW_HOUR)
#define STRIDE (12 * SW_HOUR)

#define ROWS 2
#define BINS 64
/* The screen asks less than the verdict will, though not much less: a verdict costs as much as ten uploads. */
#define SCREEN_SHARE_PART 0.7
#define SCREEN_GROWTH_MIN 0.06
#define SCREEN_TOTAL_GROWTH_MIN 0.2
#define SCREEN_STANDARD_ERRORS 6

typedef struct {
    uint64_t population; /* a hash of its names */
    sw_metric_id metric;
    int64_t start_ns;
    int64_t end_ns; /* of its last upload */
    int64_t uploads;
    int64_t uploads_read;
    bool is_wanted;
    bool has_points; /* among which may be a counter */
    double total;
    double extent;
    float bins[ROWS][BINS];
} sketch;

struct sw_sketches {
    SW_KEYED_TABLE(sketch) all;
};

size_t sw_sketches_bytes(const sw_sketches *sketches)
{
    return sketches ? sketches->all.capacity * (sizeof(sketch) + 3 * sizeof(uint64_t)) : 0;
}

void sw_sketches_free(sw_sketches *sketches)
{
    if (sketches)
        SW_KEYED_TABLE_FREE(&sketches->all);
    sw_free(sketches);
}

static uint64_t hash_population(sw_slice environment, sw_slice version)
{
    return sw_checksum(environment) * 31 + sw_checksum(version);
}

static uint64_t key_of(uint64_t population, sw_metric_id metric, int64_t start_ns)
{
    return population + ((uint64_t)(start_ns / BUCKET) * SW_METRICS + metric) * UINT64_C(0x9e3779b97f4a7c15);
}

typedef struct {
    sw_judge *judge;
    sw_sketches *sketches;
    sw_sites sites[SW_FIRST_LEVEL_METRIC];
    bool has_waits;
    bool is_reading;
    /* Where the uploads of deferred heads begin, and what it takes to read them. */
    int64_t deferred_from_ns;
    int64_t deferred_uploads;
    uint64_t deferred_serial;
} screening;

static sw_status read_into(screening *job, sketch *into, sw_visit *visit, sw_error *error)
{
    sw_sites *sites = &job->sites[into->metric];
    sites->is_of_one_release = true;
    SW_TRY(sw_sites_read(sites, visit, into->metric, error));
    for (size_t i = 0; i < sites->touched.count; i++) {
        const sw_site *site = &sites->all.items[sites->touched.items[i]];
        for (size_t row = 0; row < ROWS; row++)
            into->bins[row][(site->hash >> (32 * row)) % BINS] += (float)site->value;
    }
    into->total += sites->total;
    into->extent += sites->extent;
    into->uploads_read++;
    return SW_OK;
}

/* The first pass counts each bucket's uploads, and the second reads those of the buckets that are wanted. */
static sw_status take_upload(void *context, sw_visit *visit, sw_error *error)
{
    screening *job = context;
    const sw_upload *upload = visit->upload;
    sw_population_names names = sw_population_names_of(visit->labels);
    uint64_t population = hash_population(names.environment, names.version);
    int64_t start_ns = sw_time_floor(upload->start_ns, BUCKET);
    uint32_t metrics = sw_metrics_of(visit);
    for (sw_metric_id metric = 0; metric < SW_FIRST_LEVEL_METRIC; metric++) {
        if (!sw_metric_applies(metric, metrics) || (metric == SW_METRIC_WAITS && !job->has_waits))
            continue;
        sketch *own = SW_KEYED_TABLE_AT(&job->sketches->all, key_of(population, metric, start_ns));
        if (!own)
            return SW_FAIL_MEMORY(error);
        if (job->is_reading) {
            SW_TRY(own->is_wanted ? read_into(job, own, visit, error) : SW_OK);
            continue;
        }
        own->population = population;
        own->metric = metric;
        own->start_ns = start_ns;
        own->end_ns = SW_MAX(own->end_ns, upload->start_ns + upload->duration_ns);
        own->has_points |= (upload->tables & SW_BIT(SW_TABLE_POINTS)) != 0;
        own->uploads++;
    }
    if (!job->is_reading && sw_segment_is_deferred(visit->segment)) {
        job->deferred_from_ns = SW_MIN(job->deferred_from_ns, start_ns);
        if (job->deferred_serial != visit->segment_serial)
            job->deferred_uploads += sw_segment_summary(visit->segment)->upload_count;
        job->deferred_serial = visit->segment_serial;
    }
    return SW_OK;
}

/* One quantity over a run of buckets, whose last `recent` may have stepped. Gives the first bucket that did, or 0. */
static size_t find_step(const double *values, size_t count, size_t recent, double rise_min, double growth_min)
{
    if (count < BASE_MIN + recent || count > BASE_MAX + RECENT)
        return 0;
    size_t first = count - recent;
    double lowest = INFINITY;
    double least_of_base = INFINITY;
    for (size_t i = 0; i < count; i++)
        *(i < first ? &least_of_base : &lowest) = fmin(i < first ? least_of_base : lowest, values[i]);
    if (lowest - least_of_base <= rise_min / 2)
        return 0;
    double sorted[BASE_MAX + RECENT];
    memcpy(sorted, values, count * sizeof *values);
    double spreads[2];
    double base = sw_median(sorted, first, &spreads[0]);
    double rise = sw_median(sorted + first, recent, &spreads[1]) - base;
    /* Pooled, since among so many bins some short base is always steady by chance. */
    double spread =
        sqrt(((double)first * spreads[0] * spreads[0] + (double)recent * spreads[1] * spreads[1]) / (double)count);
    double error = spread * sqrt(1 / (double)first + 1 / (double)recent);
    double halfway = base + rise / 2;
    if (rise <= fmax(fmax(rise_min, growth_min * base), SCREEN_STANDARD_ERRORS * error) || lowest <= halfway)
        return 0;
    while (first > BASE_MIN && values[first - 1] > halfway)
        first--;
    return count - first <= recent + RETRIES ? first : 0;
}

static size_t screen(const sketch *const *run, size_t count, size_t recent)
{
    double part = SCREEN_SHARE_PART * (recent < RECENT ? LAST_SIZE_MULTIPLE : 1);
    const sw_metric *metric = &sw_metrics[run[0]->metric];
    double values[BASE_MAX + RECENT] = {0};
    for (size_t i = 0; i < count; i++)
        values[i] = run[i]->extent > 0 ? run[i]->total / run[i]->extent : 0;
    /* Time without a counter is judged by shares, so more of all of it is only load. */
    bool total_counts = run[0]->has_points || !(SW_BIT(run[0]->metric) & SW_TIME_METRICS);
    size_t of_total =
        total_counts ? find_step(values, count, recent, part * metric->value_min, SCREEN_TOTAL_GROWTH_MIN) : 0;
    size_t found = 0;
    for (size_t bin = 0; metric->type && !found && bin < (size_t)ROWS * BINS; bin++) {
        for (size_t i = 0; i < count; i++)
            values[i] = run[i]->total > 0 ? run[i]->bins[bin / BINS][bin % BINS] / run[i]->total : 0;
        found = find_step(values, count, recent, part * metric->share_min, SCREEN_GROWTH_MIN);
    }
    return found ? found : of_total;
}

/* Whether the service has fallen silent, with this bucket as the population's last. */
static bool is_last(const sw_judge *judge, const sw_population *population, const sketch *bucket)
{
    if (bucket->start_ns + BUCKET + population->longest_upload_ns <= population->last_ns)
        return false;
    for (size_t i = 0; i < judge->service->n_populations; i++) {
        const sw_population *other = judge->service->populations[i];
        if (other->last_ns > population->last_ns + BUCKET || !sw_population_has_ended(judge, other))
            return false;
    }
    return true;
}

/* Screens each position whose buckets include one that is due. */
static sw_status screen_run(screening *job, const sw_population *population, sw_metric_id metric, sw_range context,
                            sw_range due, sw_error *error)
{
    const sketch *run[BASE_MAX + RECENT];
    size_t count = 0;
    uint64_t hash = hash_population(sw_text(population->environment), sw_text(population->version));
    for (int64_t start_ns = context.from_ns; start_ns < context.until_ns; start_ns += BUCKET) {
        uint32_t number = sw_keyed_table_probe(&job->sketches->all.index, key_of(hash, metric, start_ns));
        const sketch *next = number ? &job->sketches->all.items[number - 1] : NULL;
        if (!next || !next->uploads || next->uploads_read != next->uploads)
            continue;
        if (count == SW_COUNT(run))
            memmove((void *)run, (const void *)(run + 1), --count * sizeof(const sketch *));
        run[count++] = next;
        bool is_due = start_ns + BUCKET > due.from_ns && run[0]->start_ns < due.until_ns;
        size_t first = is_due ? screen(run, count, RECENT) : 0;
        if (is_due && !first && is_last(job->judge, population, next))
            first = screen(run, count, LAST_RECENT);
        if (!first)
            continue;
        /* The step lies in one of two buckets, which neither side gets. */
        sw_comparison sides = {{population, {run[0]->start_ns, run[first - 1]->start_ns + BUCKET / 2}},
                               {population, {run[first]->start_ns + BUCKET / 2, next->end_ns}},
                               run[first]->start_ns};
        if (population->longest_upload_ns >= BUCKET / 2)
            sides.candidate.range.from_ns = run[first]->start_ns;
        SW_TRY(sw_judge_comparison(job->judge, &sides, metric, error));
    }
    return SW_OK;
}

/* Buckets that end by this time are whole, as far as anyone can tell. */
static int64_t whole_until(const sw_judge *judge)
{
    /* The last bucket of history waits until it is known to be the last. */
    int64_t held_ns = judge->service->backfill_arrival_ns == judge->service->arrival_ns ? BUCKET / 2 : 0;
    int64_t until_ns = 0;
    for (size_t i = 0; i < judge->service->n_populations; i++) {
        const sw_population *population = judge->service->populations[i];
        bool has_ended = sw_population_has_ended(judge, population);
        until_ns = SW_MAX(until_ns, population->last_ns + (has_ended ? BUCKET - 1 : -held_ns));
    }
    return sw_time_floor(until_ns, BUCKET);
}

/* Keeps the sketches of the range, with nothing counted. */
static bool keep_sketches(sw_sketches *sketches, sw_range range)
{
    sw_sketches kept = {0};
    bool fits = true;
    for (size_t i = 0; fits && i < sketches->all.count; i++) {
        const sketch *old = &sketches->all.items[i];
        if (!old->uploads_read || !sw_range_holds(range, old->start_ns))
            continue;
        sketch *copy = SW_KEYED_TABLE_AT(&kept.all, sketches->all.index.keys.items[i]);
        fits = copy != NULL;
        if (copy) {
            *copy = *old;
            copy->uploads = 0;
        }
    }
    SW_KEYED_TABLE_FREE(&sketches->all);
    *sketches = kept;
    return fits;
}

/* Empties the sketches that are out of date, and gives the range that they cover. */
static sw_range want_sketches(sw_sketches *sketches, int64_t until_ns)
{
    sw_range wanted = {INT64_MAX, INT64_MIN};
    for (size_t i = 0; i < sketches->all.count; i++) {
        sketch *own = &sketches->all.items[i];
        own->is_wanted = own->uploads && own->uploads != own->uploads_read && own->start_ns < until_ns;
        if (!own->is_wanted)
            continue;
        own->total = own->extent = 0;
        own->uploads_read = 0;
        memset(own->bins, 0, sizeof own->bins);
        wanted = (sw_range){SW_MIN(wanted.from_ns, own->start_ns), SW_MAX(wanted.until_ns, own->start_ns + BUCKET)};
    }
    return wanted;
}

/* Judges the range, or as much of its start as can be read cheaply, and shortens it to that. */
static sw_status judge_range(screening *job, sw_range *due, int64_t whole_until_ns, sw_error *error)
{
    const sw_watched *service = job->judge->service;
    sw_range context = {sw_time_floor(due->from_ns - CONTEXT, BUCKET),
                        SW_MIN(sw_time_floor(due->until_ns + CONTEXT, BUCKET), whole_until_ns)};
    sw_pass pass = {.context = job, .anonymous = true, .upload = take_upload};
    if (!keep_sketches(job->sketches, context))
        return SW_FAIL_MEMORY(error);
    SW_TRY(sw_population_visit(job->judge, NULL, context, &pass, error));
    if (!sw_judge_may_read(job->judge, job->deferred_uploads)) {
        context.until_ns = SW_MIN(context.until_ns, job->deferred_from_ns);
        due->until_ns = SW_MIN(due->until_ns, job->deferred_from_ns);
    }
    if (due->until_ns <= due->from_ns)
        return SW_OK;
    sw_range wanted = want_sketches(job->sketches, context.until_ns);
    job->is_reading = true;
    if (wanted.from_ns < wanted.until_ns)
        SW_TRY(sw_population_visit(job->judge, NULL, wanted, &pass, error));
    for (size_t i = 0; i < service->n_populations; i++) {
        const sw_population *population = service->populations[i];
        for (uint32_t left = sw_metrics_prefer(population->metrics); left;) {
            sw_metric_id metric = (sw_metric_id)sw_take_bit(&left);
            if (metric < SW_FIRST_LEVEL_METRIC && population->last_ns > context.from_ns)
                SW_TRY(screen_run(job, population, metric, context, *due, error));
        }
    }
    return SW_OK;
}

sw_status sw_judge_steps(sw_judge *judge, sw_error *error)
{
    sw_watched *service = judge->service;
    bool has_waits = false;
    bool is_long_enough = false;
    for (size_t i = 0; i < service->n_populations; i++) {
        const sw_population *population = service->populations[i];
        has_waits |= (sw_metrics_prefer(population->metrics) & SW_BIT(SW_METRIC_WAITS)) != 0;
        is_long_enough |= population->last_ns - population->first_ns > (BASE_MIN + LAST_RECENT - 2) * BUCKET;
    }
    sw_range due;
    while (is_long_enough && sw_due_first(SW_DUE(service, due_steps), &due)) {
        int64_t whole_until_ns = whole_until(judge);
        int64_t until_ns = SW_MIN(SW_MIN(due.until_ns, due.from_ns + STRIDE), whole_until_ns);
        due.until_ns = until_ns;
        if (due.until_ns <= due.from_ns)
            break;
        if (!*judge->sketches && !(*judge->sketches = sw_alloc(1, sizeof **judge->sketches)))
            return SW_FAIL_MEMORY(error);
        screening job = {
            .judge = judge, .sketches = *judge->sketches, .has_waits = has_waits, .deferred_from_ns = INT64_MAX};
        sw_status status = judge_range(&job, &due, whole_until_ns, error);
        for (size_t metric = 0; metric < SW_COUNT(job.sites); metric++)
            sw_sites_free(&job.sites[metric]);
        if (!keep_sketches(job.sketches, (sw_range){due.until_ns - CONTEXT - BUCKET, INT64_MAX}) && status == SW_OK)
            status = SW_FAIL_MEMORY(error);
        SW_TRY(status);
        sw_due_settle(SW_DUE(service, due_steps), due.until_ns);
        judge->is_changed |= due.until_ns > due.from_ns;
        if (due.until_ns < until_ns)
            break;
    }
    return SW_OK;
}
