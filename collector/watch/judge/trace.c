#include "watch/judge/trace.h"

#include "watch/judge/sites.h"

#define COUNTER_UPLOADS_MAX 16
#define INHERITING_PART 0.9

typedef struct {
    sw_trace *trace;
    const sw_suspect *suspect;
    sw_sites sites;
    sw_key_set instances;
} tracing;

void sw_trace_sums_add(sw_trace_sums *into, const sw_trace_sums *from)
{
    into->value += from->value;
    into->total += from->total;
    into->extent += from->extent;
    into->count += from->count;
    into->cpu += from->cpu;
    into->cpu_seconds += from->cpu_seconds;
}

typedef bool counter_visitor(void *context, sw_slice name, int64_t amount);

static sw_status visit_counters(sw_visit *visit, counter_visitor *take, void *context, sw_error *error)
{
    const sw_table *points = NULL;
    const sw_symbols *symbols = NULL;
    SW_TRY(sw_visit_strings(visit, &symbols, error));
    SW_TRY(sw_visit_read(visit, SW_TABLE_POINTS, SW_BIT(SW_NAME) | SW_BIT(SW_POINT_KIND) | SW_BIT(SW_POINT_AMOUNT),
                         &points, error));
    for (size_t row = 0; row < points->rows; row++) {
        if (sw_table_ref(points, SW_POINT_KIND, row) == SW_POINT_IS_COUNTER &&
            !take(context, sw_symbols_string(symbols, sw_table_ref(points, SW_NAME, row)),
                  sw_or_zero(sw_table_number(points, SW_POINT_AMOUNT, row))))
            return SW_FAIL_MEMORY(error);
    }
    return SW_OK;
}

typedef struct {
    sw_slice name;
    double sum;
} counter_sum;

static bool add_count(void *context, sw_slice name, int64_t amount)
{
    counter_sum *counter = context;
    counter->sum += sw_slice_equal(name, counter->name) ? (double)amount : 0;
    return true;
}

static sw_status read_sums(tracing *job, sw_visit *visit, sw_trace_sums *sums, sw_error *error)
{
    const sw_suspect *suspect = job->suspect;
    uint32_t metrics = sw_metrics_of(visit);
    uint32_t times = metrics & SW_TIME_METRICS;
    if (times & ~SW_BIT(SW_METRIC_WALL)) {
        SW_TRY(sw_upload_total(visit, (sw_metric_id)__builtin_ctz(times), &sums->cpu, error));
        sums->cpu_seconds = sw_upload_seconds(visit);
    }
    counter_sum counter = {.name = suspect->counter};
    if (counter.name.size && (visit->upload->tables & SW_BIT(SW_TABLE_POINTS)))
        SW_TRY(visit_counters(visit, add_count, &counter, error));
    sums->count = counter.sum;
    if (!sw_metric_applies(suspect->metric, metrics))
        return SW_OK;
    SW_TRY(sw_sites_read(&job->sites, visit, suspect->metric, error));
    size_t site = sw_key_set_find(&job->sites.keys, suspect->key);
    sums->total = job->sites.total;
    sums->value = !suspect->key.size ? sums->total : site == SW_NO_KEY ? 0 : job->sites.all.items[site].value;
    sums->extent = job->sites.extent;
    return SW_OK;
}

static sw_status add_upload(void *context, sw_visit *visit, sw_error *error)
{
    tracing *job = context;
    sw_slice name = sw_labels_find(visit->labels, sw_text(SW_INSTANCE_LABEL));
    sw_trace_point point = {.time_ns = visit->upload->start_ns,
                            .instance = sw_key_set_add(&job->instances, name.size ? name : visit->labels)};
    SW_TRY(read_sums(job, visit, &point.sums, error));
    if (point.instance == SW_NO_KEY || !SW_VEC_PUSH(&job->trace->points, point))
        return SW_FAIL_MEMORY(error);
    sw_trace_sums_add(&job->trace->all, &point.sums);
    job->trace->uploads += point.sums.extent > 0;
    return SW_OK;
}

static int by_time(const void *a, const void *b)
{
    return SW_ORDER(((const sw_trace_point *)a)->time_ns, ((const sw_trace_point *)b)->time_ns);
}

static bool find_ages(sw_trace *trace)
{
    int64_t *firsts_ns = sw_alloc(trace->instances, sizeof *firsts_ns);
    for (size_t i = 0; firsts_ns && i < trace->points.count; i++) {
        sw_trace_point *point = &trace->points.items[i];
        if (!firsts_ns[point->instance])
            firsts_ns[point->instance] = point->time_ns;
        point->age_ns = point->time_ns - firsts_ns[point->instance];
    }
    bool fits = firsts_ns != NULL;
    sw_free(firsts_ns);
    return fits;
}

sw_status sw_trace_read(sw_trace *trace, const sw_judge *judge, sw_window window, const sw_suspect *suspect,
                        sw_error *error)
{
    *trace = (sw_trace){0};
    tracing job = {.trace = trace,
                   .suspect = suspect,
                   .sites = {.rule = suspect->by_total ? SW_SITE_THROUGH : sw_site_rule_of(suspect->metric),
                             .through = suspect->key}};
    sw_status status = sw_population_visit(judge, window.population, window.range,
                                           &(sw_pass){.context = &job, .upload = add_upload}, error);
    trace->instances = job.instances.keys.count;
    sw_sites_free(&job.sites);
    sw_key_set_free(&job.instances);
    SW_VEC_SORT(&trace->points, by_time);
    return status == SW_OK && !find_ages(trace) ? SW_FAIL_MEMORY(error) : status;
}

void sw_trace_inherit(sw_trace *trace, double share)
{
    if (trace->all.value >= INHERITING_PART * share * trace->all.total)
        return;
    double lacking = share - trace->all.value / trace->all.total;
    for (size_t i = 0; i < trace->points.count; i++)
        trace->points.items[i].sums.value += lacking * trace->points.items[i].sums.total;
    trace->all.value = share * trace->all.total;
    trace->has_inherited = true;
}

void sw_trace_slice(const sw_trace *trace, sw_trace_sums *slices, size_t count)
{
    size_t seen = 0;
    for (size_t i = 0; trace->uploads && i < trace->points.count; i++) {
        const sw_trace_sums *sums = &trace->points.items[i].sums;
        seen += sums->extent > 0;
        sw_trace_sums_add(&slices[(SW_MAX(seen, 1) - 1) * count / trace->uploads], sums);
    }
}

typedef struct {
    sw_key_set names;
    size_t uploads;
} counter_search;

static bool note_counter(void *context, sw_slice name, int64_t amount)
{
    return amount <= 0 || sw_key_set_add(&((counter_search *)context)->names, name) != SW_NO_KEY;
}

static sw_status note_counters(void *context, sw_visit *visit, sw_error *error)
{
    if (++((counter_search *)context)->uploads == COUNTER_UPLOADS_MAX)
        sw_scan_stop(visit->scan);
    return visit_counters(visit, note_counter, context, error);
}

static bool mentions(sw_slice name, const char *const *words)
{
    while (*words && !strcasestr((const char *)name.data, *words))
        words++;
    return *words != NULL;
}

/* The shortest name that speaks of work; or else the only one that could. */
static sw_slice choose_counter(const sw_key_set *names)
{
    static const char *const work[] = {"request", "transaction", "quer", "job", "message", "operation", "order", NULL};
    static const char *const others[] = {"err",  "fail", "drop",  "miss", "hit",    "retr", "timeout",
                                         "slow", "byte", "alloc", "gc",   "reject", NULL};
    sw_slice best = {0};
    sw_slice any = {0};
    size_t possible = 0;
    for (size_t i = 0; i < names->keys.count; i++) {
        sw_slice name = names->keys.items[i];
        if (mentions(name, others))
            continue;
        possible++;
        any = name;
        if (mentions(name, work) && (!best.size || name.size < best.size))
            best = name;
    }
    return best.size || possible != 1 ? best : any;
}

sw_status sw_request_counter_find(sw_scan *scan, sw_buffer *name, sw_error *error)
{
    counter_search search = {0};
    sw_pass pass = {.context = &search, .tables = SW_BIT(SW_TABLE_POINTS), .anonymous = true, .upload = note_counters};
    sw_status status = sw_visit_starts(scan, &pass, error);
    sw_buffer_put(name, choose_counter(&search.names));
    sw_key_set_free(&search.names);
    return status == SW_OK && name->failed ? SW_FAIL_MEMORY(error) : status;
}

sw_status sw_trace_find_counter(const sw_judge *judge, sw_window window, sw_buffer *name, sw_error *error)
{
    sw_population_scan scan;
    sw_status status = sw_population_scan_open(&scan, judge, window.population, window.range, error);
    if (status == SW_OK)
        status = sw_request_counter_find(scan.scan, name, error);
    sw_population_scan_close(&scan);
    return status;
}
