#include "watch/judge/growth.h"

#include <math.h>

#include "watch/judge/effect.h"
#include "watch/judge/sites.h"

#define SLICES 8
#define SLICES_MIN 6
#define SNAPSHOTS_PER_SLICE 3
#define PICKED_MAX ((size_t)SLICES * SNAPSHOTS_PER_SLICE)
#define LISTED_MAX 128
#define EXAMINED_MAX 4
/* A pause of so many usual intervals between snapshots is taken for a restart. */
#define GAP_INTERVALS 6
/* An instance has ended if it was silent for this part of its life, and this long, while another reported. */
#define ENDED_PART 8
#define ENDED_MIN (3 * SW_MINUTE)
/* A total that grew by this much is read even from a deferred head. */
#define SUSPICIOUS_FACTOR 1.5

/* Each rise of the floor must be the first part of their mean, and the last two the second. Heap profiles are sampled,
 * so one rise may be missing. */
#define RISE_PART_MIN 0.2
#define LATE_RISE_PART_MIN 0.6
/* No one rise may be more of the whole, and the whole must be so many times the scatter about a straight line. */
#define JUMP_PART_MAX 0.45
#define SCATTER_MULTIPLE 6

/* CPU is measured over thirds of the window, whose middles lie closer than its ends. */
#define CPU_POWER 1.2
#define CPU_GROWTH_MIN 1.05
#define VOTERS_MIN 3
#define VOTERS_MAX 100

typedef struct {
    int64_t time_ns;
    int64_t number;
    double total;
    int64_t deferred_uploads; /* of its head */
} snapshot;

/* One instance. Its snapshots are thinned evenly as they come, so that a long window takes no more memory. */
typedef struct {
    SW_VEC(snapshot) snapshots;
    size_t seen;
    size_t halvings;
    double cpu[2]; /* in the window's first and last thirds */
    double cpu_seconds[2];
    double factor; /* by which its total grew */
    double load_factor;
} life;

typedef struct {
    const sw_growth_spec *spec;
    const sw_judge *judge; /* NULL in a survey */
    sw_key_set names;
    SW_VEC(life) lives;
    sw_sites sites;
    SW_KEYED_TABLE(size_t) columns; /* by the upload's number: its life times PICKED_MAX, plus its position */
    SW_VEC(double) values;          /* by site, and then by column */
} search;

#define COLUMNS (EXAMINED_MAX * PICKED_MAX)

static sw_status list_upload(void *context, sw_visit *visit, sw_error *error)
{
    search *job = context;
    if (visit->wanting)
        return SW_OK;
    size_t number = sw_key_set_add(&job->names, visit->labels);
    if (number == SW_NO_KEY || !SW_VEC_EXTEND(&job->lives, number + 1))
        return SW_FAIL_MEMORY(error);
    life *own = &job->lives.items[number];
    const sw_upload *upload = visit->upload;
    int64_t third = (upload->start_ns - visit->range.from_ns) / (sw_range_length(visit->range) / 3 + 1);
    if (third != 1 && sw_metric_find(SW_METRIC_CPU, visit->layout) >= 0) {
        double cpu = 0;
        SW_TRY(sw_upload_total(visit, SW_METRIC_CPU, &cpu, error));
        own->cpu[third / 2] += cpu;
        own->cpu_seconds[third / 2] += sw_upload_seconds(visit);
    }
    if (sw_metric_find(job->spec->metric, visit->layout) < 0 || own->seen++ % ((size_t)1 << own->halvings))
        return SW_OK;
    snapshot added = {.time_ns = upload->start_ns, .number = upload->number};
    if (sw_segment_is_deferred(visit->segment))
        added.deferred_uploads = sw_segment_summary(visit->segment)->upload_count;
    SW_TRY(sw_upload_total(visit, job->spec->metric, &added.total, error));
    if (!SW_VEC_PUSH(&own->snapshots, added))
        return SW_FAIL_MEMORY(error);
    if (own->snapshots.count == LISTED_MAX) {
        own->snapshots.count /= 2;
        own->halvings++;
        for (size_t i = 1; i < own->snapshots.count; i++)
            own->snapshots.items[i] = own->snapshots.items[2 * i];
    }
    return SW_OK;
}

static int by_time(const void *a, const void *b)
{
    return SW_ORDER(((const snapshot *)a)->time_ns, ((const snapshot *)b)->time_ns);
}

/* Leaves the snapshots to read: evenly from its last run without a pause, less the start of that. None if too few. */
static void pick_snapshots(life *own)
{
    snapshot *items = own->snapshots.items;
    size_t count = own->snapshots.count;
    own->snapshots.count = 0;
    if (count < SLICES_MIN)
        return;
    sw_sort(items, count, sizeof *items, by_time);
    int64_t usual_ns = (items[count - 1].time_ns - items[0].time_ns) / (int64_t)(count - 1);
    size_t first = count - 1;
    while (first && items[first].time_ns - items[first - 1].time_ns <= (GAP_INTERVALS << own->halvings) * usual_ns)
        first--;
    if (count - first < SLICES_MIN || usual_ns == 0)
        return;
    first += SW_MIN((count - first) / 5, count - first - SLICES_MIN);
    size_t left = count - first;
    size_t picked = left < SLICES ? left : SW_MIN(left / SLICES, SNAPSHOTS_PER_SLICE) * SLICES;
    for (size_t i = 0; i < picked; i++)
        items[i] = items[first + i * (left - 1) / (picked - 1)];
    own->snapshots.count = picked;
    double early = INFINITY;
    double late = INFINITY;
    for (size_t i = 0; i < picked / 3; i++) {
        early = fmin(early, items[i].total);
        late = fmin(late, items[picked - 1 - i].total);
    }
    own->factor = (late + 1) / (early + 1);
}

static void drop_ended(search *job)
{
    int64_t newest_ns = INT64_MIN;
    for (const life *own = job->lives.items; own < job->lives.items + job->lives.count; own++)
        newest_ns = own->snapshots.count ? SW_MAX(newest_ns, own->snapshots.items[own->snapshots.count - 1].time_ns)
                                         : newest_ns;
    for (life *own = job->lives.items; own < job->lives.items + job->lives.count; own++) {
        if (!own->snapshots.count)
            continue;
        int64_t last_ns = own->snapshots.items[own->snapshots.count - 1].time_ns;
        if (newest_ns - last_ns > SW_MAX((last_ns - own->snapshots.items[0].time_ns) / ENDED_PART, ENDED_MIN)) {
            own->snapshots.count = 0;
            own->factor = 0;
        }
    }
}

static int most_grown_first(const void *a, const void *b)
{
    return SW_ORDER(((const life *)b)->factor, ((const life *)a)->factor);
}

static sw_status read_snapshot(void *context, sw_visit *visit, sw_error *error)
{
    search *job = context;
    uint32_t number = sw_keyed_table_probe(&job->columns.index, (uint64_t)visit->upload->number);
    if (!number)
        return SW_OK;
    SW_TRY(sw_sites_read(&job->sites, visit, job->spec->metric, error));
    if (!SW_VEC_EXTEND(&job->values, job->sites.all.count * COLUMNS))
        return SW_FAIL_MEMORY(error);
    for (size_t i = 0; i < job->sites.touched.count; i++) {
        size_t site = job->sites.touched.items[i];
        job->values.items[site * COLUMNS + job->columns.items[number - 1]] = job->sites.all.items[site].value;
    }
    return SW_OK;
}

/* One site in one instance. */
typedef struct {
    size_t count;
    double floors[SLICES];
    double seconds[SLICES]; /* at which each slice begins */
} course;

static course find_floors(const life *own, const double *values)
{
    course found = {.count = SW_MIN(own->snapshots.count, SLICES)};
    size_t each = own->snapshots.count / found.count;
    for (size_t slice = 0; slice < found.count; slice++) {
        found.floors[slice] = INFINITY;
        for (size_t i = 0; i < each; i++)
            found.floors[slice] = fmin(found.floors[slice], values[slice * each + i]);
        found.seconds[slice] =
            (double)(own->snapshots.items[slice * each].time_ns - own->snapshots.items[0].time_ns) / SW_SECOND;
    }
    return found;
}

static double rate_from(const course *site, size_t first)
{
    size_t last = site->count - 1;
    return (site->floors[last] - site->floors[first]) / fmax(site->seconds[last] - site->seconds[first], 1e-3);
}

static bool rises_steadily(const course *site)
{
    size_t last = site->count - 1;
    double whole = site->floors[last] - site->floors[0];
    double rate = rate_from(site, 0);
    size_t stalls = 0;
    double squares = 0;
    for (size_t i = 1; i <= last; i++) {
        double rise = site->floors[i] - site->floors[i - 1];
        if (rise < 0 || rise > JUMP_PART_MAX * whole)
            return false;
        stalls += rise < RISE_PART_MIN * rate * (site->seconds[i] - site->seconds[i - 1]);
        squares += pow(site->floors[i] - site->floors[0] - rate * site->seconds[i], 2);
    }
    return stalls <= (site->count == SLICES) && rate_from(site, last - 2) >= LATE_RISE_PART_MIN * rate &&
           site->floors[last] > site->floors[last - 1] && whole >= SCATTER_MULTIPLE * sqrt(squares / (double)last);
}

/* By how much what is in use may have grown with the load. CPU understates that, since some of it is spent at any load;
 * so where it grew, the usual large site tells the rest. */
static double load_factor(const search *job, size_t number)
{
    const life *own = &job->lives.items[number];
    double cpu = own->cpu[0] > 0 && own->cpu_seconds[1] > 0
                     ? own->cpu[1] / own->cpu_seconds[1] / (own->cpu[0] / own->cpu_seconds[0])
                     : 1;
    double factors[VOTERS_MAX];
    size_t count = 0;
    for (size_t at = 0; cpu > CPU_GROWTH_MIN && count < VOTERS_MAX && at < job->values.count; at += COLUMNS) {
        course site = find_floors(own, &job->values.items[at + number * PICKED_MAX]);
        if (site.floors[0] > own->snapshots.items[0].total / VOTERS_MAX)
            factors[count++] = site.floors[site.count - 1] / site.floors[0];
    }
    return fmax(pow(fmax(cpu, 1), CPU_POWER), count >= VOTERS_MIN ? sw_median(factors, count, NULL) : 1);
}

static bool is_leak(const search *job, const life *own, const course *site)
{
    const sw_metric *metric = &sw_metrics[job->spec->metric];
    double last = site->floors[site->count - 1];
    double whole = last - site->floors[0];
    return whole >= metric->value_min &&
           whole >= metric->share_min * own->snapshots.items[own->snapshots.count - 1].total &&
           last >= job->spec->factor_min * own->load_factor * site->floors[0] && rises_steadily(site);
}

sw_grower *sw_growth_of(const sw_growth *growth, sw_slice key)
{
    for (size_t i = 0; i < growth->growers.count; i++) {
        if (sw_slice_equal(growth->growers.items[i].key, key))
            return &growth->growers.items[i];
    }
    return NULL;
}

static bool note_grower(sw_growth *growth, const search *job, size_t number, const life *own, const course *site)
{
    sw_slice key = job->sites.keys.keys.items[number];
    if (!sw_growth_of(growth, key)) {
        sw_grower added = {.key = sw_arena_copy(&growth->text, key),
                           .name = sw_arena_copy(&growth->text, job->sites.all.items[number].name),
                           .since_ns = INT64_MAX};
        if (!added.key.data || !added.name.data || !SW_VEC_PUSH(&growth->growers, added))
            return false;
    }
    sw_grower *grower = sw_growth_of(growth, key);
    double rate = rate_from(site, 0);
    grower->rate += rate;
    grower->amount += site->floors[site->count - 1];
    grower->instances++;
    /* When it would have held nothing, if that is in the window. */
    double lead_ns = fmin(site->floors[0] / rate * SW_SECOND,
                          (double)(own->snapshots.items[0].time_ns - job->spec->window.range.from_ns));
    grower->since_ns = SW_MIN(grower->since_ns, own->snapshots.items[0].time_ns - (int64_t)lead_ns);
    return true;
}

static bool survey_site(sw_growth *growth, const search *job, size_t number)
{
    sw_grower mean = {0};
    for (size_t i = 0; i < growth->examined; i++) {
        course site = find_floors(&job->lives.items[i], &job->values.items[number * COLUMNS + i * PICKED_MAX]);
        mean.rate += rate_from(&site, 0) / (double)growth->examined;
        mean.amount += site.floors[site.count - 1] / (double)growth->examined;
        mean.instances += is_leak(job, &job->lives.items[i], &site);
    }
    if (mean.rate <= 0)
        return true;
    mean.key = sw_arena_copy(&growth->text, job->sites.keys.keys.items[number]);
    mean.name = sw_arena_copy(&growth->text, job->sites.all.items[number].name);
    return mean.key.data && mean.name.data && SW_VEC_PUSH(&growth->growers, mean);
}

static bool judge_site(sw_growth *growth, const search *job, size_t number)
{
    for (size_t i = 0; i < growth->examined; i++) {
        const life *own = &job->lives.items[i];
        course site = find_floors(own, &job->values.items[number * COLUMNS + i * PICKED_MAX]);
        if (sw_slice_equal(job->sites.keys.keys.items[number], job->spec->followed))
            growth->followed_rate = fmax(growth->followed_rate, rate_from(&site, site.count / 2));
        if (is_leak(job, own, &site) && !note_grower(growth, job, number, own, &site))
            return false;
    }
    return true;
}

static sw_status find(search *job, sw_growth *growth, sw_scan *scan, sw_error *error)
{
    SW_TRY(sw_visit_starts(scan, &(sw_pass){.context = job, .upload = list_upload}, error));
    for (size_t i = 0; i < job->lives.count; i++)
        pick_snapshots(&job->lives.items[i]);
    if (!job->judge && job->lives.count)
        drop_ended(job);
    for (size_t i = 0; i < job->lives.count; i++) {
        growth->snapshots += job->lives.items[i].seen;
        growth->instances += job->lives.items[i].snapshots.count > 0;
    }
    SW_VEC_SORT(&job->lives, most_grown_first);
    size_t examined = SW_MIN(growth->instances, EXAMINED_MAX);
    int64_t deferred_uploads = 0;
    for (size_t column = 0; column < examined * PICKED_MAX; column++) {
        const life *own = &job->lives.items[column / PICKED_MAX];
        if (column % PICKED_MAX >= own->snapshots.count)
            continue;
        const snapshot *picked = &own->snapshots.items[column % PICKED_MAX];
        size_t *place = SW_KEYED_TABLE_AT(&job->columns, (uint64_t)picked->number);
        if (!place)
            return SW_FAIL_MEMORY(error);
        *place = column;
        deferred_uploads = SW_MAX(deferred_uploads, picked->deferred_uploads);
        growth->until_ns = SW_MAX(growth->until_ns, picked->time_ns);
    }
    growth->is_put_off = examined && job->spec->is_routine && job->lives.items[0].factor < SUSPICIOUS_FACTOR &&
                         !sw_judge_may_read(job->judge, deferred_uploads);
    if (!examined || growth->is_put_off)
        return SW_OK;
    growth->examined = examined;
    SW_TRY(sw_visit_starts(scan, &(sw_pass){.context = job, .anonymous = true, .upload = read_snapshot}, error));
    for (size_t i = 0; i < examined; i++)
        job->lives.items[i].load_factor = load_factor(job, i);
    for (size_t number = 1; number < job->values.count / COLUMNS; number++) {
        if (!(job->judge ? judge_site : survey_site)(growth, job, number))
            return SW_FAIL_MEMORY(error);
    }
    return SW_OK;
}

static sw_status measure(sw_growth *growth, sw_scan *scan, const sw_judge *judge, const sw_growth_spec *spec,
                         sw_error *error)
{
    search job = {.spec = spec, .judge = judge, .sites.rule = sw_site_rule_of(spec->metric)};
    sw_status status = find(&job, growth, scan, error);
    for (size_t i = 0; i < job.lives.count; i++)
        SW_VEC_FREE(&job.lives.items[i].snapshots);
    SW_VEC_FREE(&job.lives);
    sw_key_set_free(&job.names);
    sw_sites_free(&job.sites);
    SW_KEYED_TABLE_FREE(&job.columns);
    SW_VEC_FREE(&job.values);
    return status;
}

sw_status sw_growth_find(sw_growth *growth, const sw_judge *judge, const sw_growth_spec *spec, sw_error *error)
{
    *growth = (sw_growth){0};
    sw_population_scan scan;
    sw_status status = sw_population_scan_open(&scan, judge, spec->window.population, spec->window.range, error);
    if (status == SW_OK)
        status = measure(growth, scan.scan, judge, spec, error);
    sw_population_scan_close(&scan);
    return status;
}

sw_status sw_growth_survey(sw_growth *growth, sw_scan *scan, sw_metric_id metric, sw_error *error)
{
    *growth = (sw_growth){0};
    return measure(growth, scan, NULL, &(sw_growth_spec){.metric = metric, .factor_min = 1}, error);
}

void sw_growth_free(sw_growth *growth)
{
    SW_VEC_FREE(&growth->growers);
    sw_arena_free(&growth->text);
}
