#include "crash/grouping/views.h"

#include <stdio.h>

#include "base/clock.h"

#define BUCKETS 1024
/* How often a query that waits for a view sees whether it is still wanted. */
#define CHECK_INTERVAL (50 * SW_MILLISECOND)

struct sw_crash_views {
    sw_crash_walks *walks;
    size_t bytes_max;
    pthread_mutex_t lock; /* taken after a view's own */
    size_t bytes;
    LIST_HEAD(, sw_crash_view) by_service[BUCKETS];
    TAILQ_HEAD(, sw_crash_view) by_use; /* least recent first */
};

sw_status sw_crash_source_open(sw_crash_source *source, const sw_scan_plan *plan, size_t partition, sw_error *error)
{
    *source =
        (sw_crash_source){.plan = *plan,
                          .snapshot = plan->partitions.items[partition],
                          .symbols_version = sw_symbol_store_version(plan->selection.symbols, plan->selection.tenant)};
    source->plan.partitions.items = &source->snapshot;
    source->plan.partitions.count = 1;
    /* The plan's own may be from before that version. */
    source->plan.has_symbols = sw_symbol_store_has_any(plan->selection.symbols, plan->selection.tenant);
    return sw_extent_measure(source->snapshot, &source->extent, error);
}

void sw_crash_source_free(sw_crash_source *source)
{
    SW_VEC_FREE(&source->extent.end);
}

sw_crash_views *sw_crash_views_create(sw_crash_walks *walks, size_t bytes_max)
{
    sw_crash_views *views = sw_alloc(1, sizeof *views);
    if (views) {
        *views = (sw_crash_views){.walks = walks, .bytes_max = bytes_max, .lock = PTHREAD_MUTEX_INITIALIZER};
        TAILQ_INIT(&views->by_use);
    }
    return views;
}

/* These two hold the lock of all views. */

static void destroy_if_unused(sw_crash_view *view)
{
    if (view->users || view->is_listed)
        return;
    sw_crash_sums_free(&view->sums);
    sw_coverage_free(&view->coverage);
    SW_VEC_FREE(&view->watermark);
    sw_key_set_free(&view->dependencies.lookups);
    sw_free(view);
}

static void unlist(sw_crash_views *views, sw_crash_view *view)
{
    LIST_REMOVE(view, by_service);
    TAILQ_REMOVE(&views->by_use, view, by_use);
    views->bytes -= view->bytes;
    view->is_listed = false;
    destroy_if_unused(view);
}

void sw_crash_views_trim(sw_crash_views *views, int64_t idle_ns)
{
    pthread_mutex_lock(&views->lock);
    int64_t now_ns = sw_clock_monotonic();
    for (sw_crash_view *view = TAILQ_FIRST(&views->by_use), *next = NULL; view; view = next) {
        if (views->bytes <= views->bytes_max && now_ns - view->used_ns < idle_ns)
            break;
        next = TAILQ_NEXT(view, by_use);
        unlist(views, view);
    }
    pthread_mutex_unlock(&views->lock);
}

void sw_crash_views_destroy(sw_crash_views *views)
{
    if (views)
        sw_crash_views_trim(views, 0);
    sw_free(views);
}

static sw_identity identify_question(const sw_selector *selector, const sw_crash_sums_spec *spec)
{
    const int64_t numbers[] = {spec->filter,         spec->step_ns,       spec->outer.from_ns,
                               spec->outer.until_ns, spec->inner.from_ns, spec->inner.until_ns};
    sw_identity question = sw_identity_add((sw_identity){0}, sw_slice_of(numbers, sizeof numbers));
    /* The service has passed the matchers of its name. */
    for (size_t i = 0; i < sw_selector_count(selector); i++) {
        if (!sw_slice_is(sw_selector_name(selector, i), SW_SERVICE_LABEL))
            question = sw_selector_identify(selector, i, question);
    }
    return sw_identity_add(question, spec->search);
}

/* Counts the caller as a user. NULL when memory runs out. */
static sw_crash_view *find_or_add(sw_crash_views *views, const sw_crash_source *source, const sw_crash_sums_spec *spec,
                                  bool shared)
{
    const sw_selection *selection = &source->plan.selection;
    sw_identity service =
        sw_identity_add(sw_identity_add((sw_identity){0}, selection->tenant), source->snapshot->service);
    sw_identity question = identify_question(selection->selector, spec);
    sw_identity lineage = source->extent.lineage;
    sw_crash_view *found = NULL;
    pthread_mutex_lock(&views->lock);
    for (sw_crash_view *view = LIST_FIRST(&views->by_service[service.low % BUCKETS]), *next = NULL; view; view = next) {
        next = LIST_NEXT(view, by_service);
        if (!shared || !sw_identity_equal(view->service, service))
            continue;
        if (!sw_identity_equal(view->lineage, lineage))
            unlist(views, view);
        else if (sw_identity_equal(view->question, question))
            found = view;
    }
    if (found) {
        TAILQ_REMOVE(&views->by_use, found, by_use);
    } else if ((found = sw_alloc(1, sizeof *found))) {
        *found = (sw_crash_view){.lock = PTHREAD_MUTEX_INITIALIZER,
                                 .symbols_version = source->symbols_version,
                                 .owner = views,
                                 .service = service,
                                 .question = question,
                                 .lineage = lineage,
                                 .is_listed = shared};
        (void)snprintf(found->tenant, sizeof found->tenant, "%.*s", (int)selection->tenant.size,
                       selection->tenant.data);
        found->sums.classifier = (sw_crash_classifier){
            .walks = views->walks, .resolver = {.symbols = selection->symbols, .tenant = sw_text(found->tenant)}};
        if (shared) {
            found->sums.classifier.dependencies = &found->dependencies;
            LIST_INSERT_HEAD(&views->by_service[service.low % BUCKETS], found, by_service);
        }
    }
    if (found) {
        found->users++;
        found->used_ns = sw_clock_monotonic();
    }
    if (found && shared)
        TAILQ_INSERT_TAIL(&views->by_use, found, by_use);
    pthread_mutex_unlock(&views->lock);
    return found;
}

static sw_status wait_for(sw_crash_view *view, const sw_selection *selection, sw_error *error)
{
    while (pthread_mutex_trylock(&view->lock) != 0) {
        if (selection->check)
            SW_TRY(selection->check(selection->check_context, error));
        struct timespec deadline;
        clock_gettime(CLOCK_REALTIME, &deadline);
        deadline.tv_sec += (deadline.tv_nsec + CHECK_INTERVAL) / SW_SECOND;
        deadline.tv_nsec = (deadline.tv_nsec + CHECK_INTERVAL) % SW_SECOND;
        if (pthread_mutex_timedlock(&view->lock, &deadline) == 0)
            break;
    }
    return SW_OK;
}

/* Brings a locked view to the source's version of the symbols, or finds it spoilt. */
static bool can_serve(sw_crash_view *view, const sw_crash_source *source)
{
    const sw_selection *selection = &source->plan.selection;
    if (!view->is_spoilt && view->symbols_version != source->symbols_version)
        view->is_spoilt = !sw_symbol_dependencies_hold(&view->dependencies, selection->symbols, selection->tenant,
                                                       source->symbols_version);
    view->symbols_version = source->symbols_version;
    return !view->is_spoilt;
}

typedef struct {
    sw_crash_sums *sums;
    const sw_crash_sums_spec *spec;
} update;

static sw_status add_increment(void *context, sw_scan *cursor, sw_error *error)
{
    const update *job = context;
    return sw_crash_sums_add(job->sums, job->spec, cursor, error);
}

sw_status sw_crash_view_open(sw_crash_views *views, const sw_crash_source *source, const sw_crash_sums_spec *spec,
                             bool shared, sw_crash_view **opened, sw_error *error)
{
    *opened = NULL;
    sw_crash_view *view = NULL;
    while (!view) {
        if (!(view = find_or_add(views, source, spec, shared)))
            return SW_FAIL_MEMORY(error);
        sw_status status = wait_for(view, &source->plan.selection, error);
        if (status == SW_OK && can_serve(view, source))
            break;
        if (status == SW_OK)
            sw_crash_view_unlock(view);
        sw_crash_view_release(view);
        view = NULL;
        SW_TRY(status);
    }
    sw_status status = sw_increments_read(&source->plan, &source->extent, &view->watermark, &view->coverage,
                                          add_increment, &(update){&view->sums, spec}, error);
    view->is_spoilt = status != SW_OK || view->coverage.unreadable.keys.count > 0;
    if (status == SW_OK) {
        sw_symbol_dependencies_settle(&view->dependencies, source->plan.selection.symbols, sw_text(view->tenant),
                                      view->symbols_version);
        *opened = view;
    } else {
        sw_crash_view_unlock(view);
        sw_crash_view_release(view);
    }
    return status;
}

void sw_crash_view_unlock(sw_crash_view *view)
{
    sw_crash_views *views = view->owner;
    sw_crash_sums_rest(&view->sums);
    size_t bytes = sizeof *view + sw_crash_sums_bytes(&view->sums) + view->dependencies.lookups.bytes.bytes;
    pthread_mutex_lock(&views->lock);
    if (view->is_listed) {
        views->bytes += bytes - view->bytes;
        view->bytes = bytes;
        if (view->is_spoilt || bytes > views->bytes_max)
            unlist(views, view);
    }
    pthread_mutex_unlock(&views->lock);
    pthread_mutex_unlock(&view->lock); /* NOLINT(clang-analyzer-unix.Malloc): the caller is still a user. */
    sw_crash_views_trim(views, INT64_MAX);
}

void sw_crash_view_release(sw_crash_view *view)
{
    sw_crash_views *views = view->owner;
    pthread_mutex_lock(&views->lock);
    view->users--;
    destroy_if_unused(view);
    pthread_mutex_unlock(&views->lock);
}

void sw_crash_view_retain(sw_crash_view *view)
{
    pthread_mutex_lock(&view->owner->lock);
    view->users++;
    pthread_mutex_unlock(&view->owner->lock);
}
