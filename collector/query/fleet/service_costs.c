#include "query/fleet/service_costs.h"

#include <pthread.h>

#include "base/clock.h"
#include "query/fleet/cost_reader.h"
#include "query/scan/intervals.h"

/* The threads of one walk, each of which takes the next service that nobody has. */
typedef struct {
    const sw_scan_plan *plan;
    const sw_fleet_walk *walk;
    bool wants_totals;
    sw_help help;
    bool has_help; /* only the leader's */

    pthread_mutex_t lock; /* guards the rest, and calls of `take` */
    size_t next;
    sw_status status;
    sw_error error;
    sw_fleet_totals totals;
    sw_coverage coverage;
    sw_intervals times;
    int64_t longest_ns;
} walking;

/* The search for profiles that cannot be added. */
typedef struct {
    bool has_cpu_time;
    const char *type;
} omission;

static const char *uncountable_type(const omission *search, const sw_layout *layout)
{
    if (sw_cpu_time_find(layout) >= 0)
        return NULL;
    /* Beside CPU profiles, one of wall time covers the same work again. */
    if (sw_layout_find(layout, sw_text("wall")) >= 0)
        return search->has_cpu_time ? NULL : "wall";
    if (sw_layout_find(layout, sw_text("cpu")) >= 0)
        return "cpu";
    return sw_layout_find(layout, sw_text("samples")) >= 0 ? "samples" : NULL;
}

static bool is_uncountable(void *search, const sw_layout *layout)
{
    return uncountable_type(search, layout) != NULL;
}

static sw_status note_omission(void *context, sw_visit *visit, sw_error *error)
{
    omission *search = context;
    sw_rows rows;
    SW_TRY(sw_visit_select(visit, SW_TABLE_SAMPLES, 0, &rows, error));
    if (rows.count) {
        search->type = uncountable_type(search, visit->layout);
        sw_scan_stop(visit->scan);
    }
    return SW_OK;
}

static sw_status read_service(const walking *job, sw_cost_reader *reader, sw_coverage *coverage, omission *search,
                              sw_error *error)
{
    sw_scan_plan plan = *job->plan;
    plan.partitions.items += reader->costs.position;
    plan.partitions.count = 1;
    reader->costs.service = plan.partitions.items[0]->service;
    sw_scan *scan = NULL;
    sw_status status = sw_scan_open_cursor(&plan, coverage, &scan, error);
    if (status == SW_OK)
        status = sw_cost_reader_run(reader, scan, error);
    search->has_cpu_time = reader->costs.total != 0;
    sw_pass pass = {.context = search,
                    .uncounted = true,
                    .anonymous = true,
                    .wants_layout = is_uncountable,
                    .upload = note_omission};
    if (status == SW_OK && job->wants_totals)
        status = sw_scan_run(scan, &pass, error);
    sw_scan_close(scan);
    return status;
}

/* These two are called with the lock. */

static bool hand_over(walking *job, const sw_service_costs *costs, omission search)
{
    if (search.type && !SW_VEC_PUSH(&job->totals.left_out, (sw_left_out){costs->service, search.type}))
        return false;
    if (!search.has_cpu_time)
        return true;
    job->totals.total += costs->total;
    job->totals.service_count++;
    job->longest_ns = SW_MAX(job->longest_ns, costs->longest_ns);
    return SW_VEC_PUSH(&job->times, (sw_interval){.range = costs->times}) && job->walk->take(job->walk->context, costs);
}

static void note_failure(walking *job, sw_status status, const sw_error *error)
{
    if (status != SW_OK && job->status == SW_OK) {
        job->status = status;
        job->error = *error;
    }
}

static bool add_coverage(sw_coverage *into, const sw_coverage *from)
{
    sw_coverage_add_losses(into, from);
    into->truncated_value += from->truncated_value;
    into->unsymbolized_value += from->unsymbolized_value;
    into->unsampled_value += from->unsampled_value;
    return sw_coverage_add_unreadable(into, &from->unreadable);
}

static void work(walking *job, bool is_leader)
{
    const sw_selection *selection = &job->plan->selection;
    int64_t call_ns = sw_clock_monotonic() + selection->alone_ns;
    sw_cost_reader reader = {.filter = &job->walk->filter};
    sw_coverage coverage = {0};
    sw_error error;
    sw_cost_reader_begin(&reader);
    pthread_mutex_lock(&job->lock);
    while (job->status == SW_OK && job->next < job->plan->partitions.count &&
           (is_leader || !sw_workers_want_helper_back(selection->workers))) {
        reader.costs.position = job->next++;
        if (job->walk->wanted && !job->walk->wanted[reader.costs.position])
            continue;
        pthread_mutex_unlock(&job->lock);
        if (is_leader && selection->workers && !job->has_help && sw_clock_monotonic() >= call_ns)
            job->has_help = sw_workers_lend(selection->workers, &job->help, SW_SEATS_MAX - 1);
        omission search = {0};
        sw_status status = read_service(job, &reader, &coverage, &search, &error);
        pthread_mutex_lock(&job->lock);
        if (status == SW_OK && !hand_over(job, &reader.costs, search))
            status = SW_FAIL_MEMORY(&error);
        note_failure(job, status, &error);
    }
    note_failure(job, sw_cost_reader_end(&reader, &error), &error);
    note_failure(job, add_coverage(&job->coverage, &coverage) ? SW_OK : SW_FAIL_MEMORY(&error), &error);
    pthread_mutex_unlock(&job->lock);
    sw_coverage_free(&coverage);
}

static void help(void *job)
{
    work(job, false);
}

static int by_service(const void *a, const void *b)
{
    return sw_slice_compare(((const sw_left_out *)a)->service, ((const sw_left_out *)b)->service);
}

static int64_t length_of(walking *job)
{
    sw_intervals_merge(&job->times);
    int64_t length_ns = 0;
    for (size_t i = 0; i < job->times.count; i++)
        length_ns += sw_range_length(sw_range_clip(job->times.items[i].range, job->plan->selection.range));
    return SW_MAX(length_ns, job->longest_ns);
}

sw_status sw_fleet_walk_run(sw_scan *scan, const sw_fleet_walk *walk, sw_fleet_totals *totals, sw_error *error)
{
    const sw_selection *selection = sw_scan_selection(scan);
    walking job = {.plan = sw_scan_get_plan(scan),
                   .walk = walk,
                   .wants_totals = totals != NULL,
                   .lock = PTHREAD_MUTEX_INITIALIZER};
    job.help = (sw_help){.run = help, .context = &job};
    work(&job, true);
    if (job.has_help)
        sw_workers_recall(selection->workers, &job.help);
    pthread_mutex_destroy(&job.lock);

    sw_coverage *coverage = sw_scan_coverage(scan);
    if (totals) {
        *totals = job.totals;
        totals->length_ns = length_of(&job);
        SW_VEC_SORT(&totals->left_out, by_service);
        coverage->has_stacks = true;
        coverage->total_value = totals->total;
    }
    bool fits =
        totals ? add_coverage(coverage, &job.coverage) : sw_coverage_add_unreadable(coverage, &job.coverage.unreadable);
    sw_coverage_free(&job.coverage);
    SW_VEC_FREE(&job.times);
    if (job.status != SW_OK)
        *error = job.error;
    return job.status != SW_OK || fits ? job.status : SW_FAIL_MEMORY(error);
}
