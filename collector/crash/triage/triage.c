/* Locks are taken in this order: a service's history, and then its tenant's records. */
#include "crash/triage/triage.h"

#include <stdio.h>

#include "base/log.h"
#include "base/periodic_job.h"
#include "base/registry.h"

#define SAVE_RETRY_PAUSE (10 * SW_SECOND)
#define CHANGE_TRIES_MAX 32
#define VIEW_IDLE_MAX (10 * SW_MINUTE)
/* The background job rests this many times as long as it has worked, within the bound. */
#define REST_FACTOR 30
#define REST_MAX (5 * SW_MINUTE)

typedef struct {
    pthread_mutex_t lock;
    char name[SW_BLOB_NAME_SIZE];
    sw_tenant_records records;
    int64_t may_save_ns;
} tenant_state;

struct sw_triage {
    sw_source *source;
    sw_symbol_store *symbols;
    sw_crash_views *views;
    sw_registry tenants;
    sw_periodic_job job;
    sw_log_limit failure_log;
};

static sw_status lock_tenant(sw_triage *self, sw_slice name, tenant_state **locked, sw_error *error)
{
    tenant_state *tenant = *locked =
        sw_registry_find(&self->tenants, name, &(tenant_state){.lock = PTHREAD_MUTEX_INITIALIZER}, sizeof *tenant);
    if (!tenant)
        return SW_FAIL_MEMORY(error);
    pthread_mutex_lock(&tenant->lock);
    if (!tenant->records.document.blobs) {
        (void)snprintf(tenant->name, sizeof tenant->name, "%.*s", (int)name.size, name.data);
        tenant->records.document =
            (sw_document){.blobs = sw_source_blobs(self->source), .tenant = sw_text(tenant->name)};
    }
    return SW_OK;
}

/* For a question. Without their document, records are worked out in memory, and are not saved over it. */
static sw_status load_leniently(tenant_state *tenant, sw_coverage *coverage, sw_error *error)
{
    sw_status status = sw_tenant_records_load(&tenant->records, error);
    if (status == SW_OK || status == SW_ERR_MEMORY)
        return status;
    sw_path name = sw_path_make("files/%s/settings/%s", tenant->name, tenant->records.document.name);
    return sw_key_set_add(&coverage->unreadable, sw_text(name.text)) == SW_NO_KEY ? SW_FAIL_MEMORY(error) : SW_OK;
}

static sw_status has_records(sw_triage *self, sw_slice name, sw_slice service, sw_coverage *coverage, bool *has_any,
                             sw_error *error)
{
    tenant_state *tenant = NULL;
    SW_TRY(lock_tenant(self, name, &tenant, error));
    sw_status status = load_leniently(tenant, coverage, error);
    size_t position = sw_key_set_find(&tenant->records.names, service);
    *has_any = position != SW_NO_KEY && tenant->records.services.items[position].groups.count;
    pthread_mutex_unlock(&tenant->lock);
    return status;
}

typedef struct {
    sw_triage_reader *read; /* or NULL */
    void *context;
    sw_coverage *coverage;
    bool must_repeat;
} reading;

static sw_status reconcile(sw_triage *self, sw_reconciliation *job, reading *asked, sw_error *error)
{
    const sw_selection *selection = &job->source->plan.selection;
    tenant_state *tenant = NULL;
    SW_TRY(lock_tenant(self, selection->tenant, &tenant, error));
    job->records = &tenant->records;
    sw_status status = load_leniently(tenant, asked->coverage, error);
    /* Records that have followed newer symbols must not be taken back. */
    asked->must_repeat = sw_symbol_store_version(self->symbols, selection->tenant) != job->source->symbols_version;
    if (status == SW_OK && !asked->must_repeat) {
        job->service = sw_tenant_records_service(job->records, selection->service);
        status = job->service ? sw_records_reconcile(job, error) : SW_FAIL_MEMORY(error);
        if (status != SW_OK)
            sw_tenant_records_free(job->records);
        else if (asked->read)
            status = asked->read(asked->context, job, error);
    }
    pthread_mutex_unlock(&tenant->lock);
    sw_releases_free(&job->releases);
    return status;
}

static sw_status read_source(sw_triage *self, sw_reconciliation *job, reading *asked, sw_error *error)
{
    const sw_selection *selection = &job->source->plan.selection;
    bool has_any = job->source->extent.crash_span.from_ns < job->source->extent.crash_span.until_ns;
    if (!has_any)
        SW_TRY(has_records(self, selection->tenant, selection->service, asked->coverage, &has_any, error));
    if (!has_any)
        return SW_OK;
    sw_crash_sums_spec all = {.range = SW_ALL_TIME, .outer = SW_ALL_TIME};
    SW_TRY(sw_crash_view_open(self->views, job->source, &all, true, &job->history, error));
    sw_status status = reconcile(self, job, asked, error);
    if (status == SW_OK && !sw_coverage_add_unreadable(asked->coverage, &job->history->coverage.unreadable))
        status = SW_FAIL_MEMORY(error);
    sw_crash_view_unlock(job->history);
    sw_crash_view_release(job->history);
    return status;
}

sw_status sw_triage_read(sw_triage *triage, const sw_selection *selection, sw_slice service, sw_coverage *coverage,
                         sw_triage_reader *read, void *context, sw_error *error)
{
    sw_selection whole = *selection;
    whole.selector = NULL;
    whole.range = SW_ALL_TIME;
    whole.service = service;
    reading asked = {read, context, coverage, service.size > 0};
    sw_status status = SW_OK;
    while (status == SW_OK && asked.must_repeat) {
        asked.must_repeat = false;
        sw_crash_source source = {0};
        sw_reconciliation job = {.source = &source, .complete_ns = sw_source_complete_until(triage->source)};
        int64_t began_ns = sw_clock_now();
        sw_scan_plan plan;
        status = sw_scan_plan_selection(&plan, &whole, coverage, error);
        /* Asked only now, since a querier that has not read the bucket yet knows of no lag either. */
        if (sw_source_complete_until(triage->source) == SW_ABSENT)
            job.complete_ns = began_ns;
        if (status == SW_OK)
            status = sw_crash_source_open(&source, &plan, 0, error);
        if (status == SW_OK)
            status = read_source(triage, &job, &asked, error);
        sw_crash_source_free(&source);
        sw_scan_plan_free(&plan);
    }
    return status;
}

void sw_triage_save(sw_triage *triage, sw_slice name)
{
    sw_error error;
    tenant_state *tenant = NULL;
    if (lock_tenant(triage, name, &tenant, &error) != SW_OK)
        return;
    sw_tenant_records *records = &tenant->records;
    sw_status status = records->is_loaded && records->is_changed && sw_clock_monotonic() >= tenant->may_save_ns
                           ? sw_tenant_records_save(records, &error)
                           : SW_OK;
    /* After a conflict, the next reading loads the other's records and makes the same changes to them. */
    if (status != SW_OK && status != SW_ERR_CONFLICT && status != SW_ERR_MEMORY) {
        tenant->may_save_ns = sw_clock_monotonic() + SAVE_RETRY_PAUSE;
        sw_log_limited(&triage->failure_log, SW_LOG_WARN, "crash groups were not saved yet: %s", error.detail);
    }
    pthread_mutex_unlock(&tenant->lock);
}

static sw_status update_service(sw_triage *self, const sw_selection *selection, sw_slice service, sw_error *error)
{
    sw_coverage coverage = {0};
    sw_status status = sw_triage_read(self, selection, service, &coverage, NULL, NULL, error);
    sw_coverage_free(&coverage);
    return status;
}

/* Those with uploads, and those that have only records left. */
static sw_status list_services(sw_triage *self, sw_slice name, sw_key_set *services, sw_error *error)
{
    sw_partition_list partitions = {0};
    tenant_state *tenant = NULL;
    SW_TRY(lock_tenant(self, name, &tenant, error));
    bool fits = sw_tenant_records_load(&tenant->records, error) != SW_ERR_MEMORY;
    for (size_t i = 0; fits && i < tenant->records.services.count; i++)
        fits = sw_key_set_add(services, tenant->records.services.items[i].name) != SW_NO_KEY;
    pthread_mutex_unlock(&tenant->lock);
    sw_status status = sw_source_list(self->source, name, &partitions, error);
    for (size_t i = 0; fits && status == SW_OK && i < partitions.count; i++)
        fits = sw_key_set_add(services, partitions.items[i].service) != SW_NO_KEY;
    SW_VEC_FREE(&partitions);
    return fits ? status : SW_FAIL_MEMORY(error);
}

/* One service's failure does not keep the others waiting. */
static sw_status update_tenant(sw_triage *self, const sw_selection *selection, sw_error *error)
{
    sw_key_set services = {0};
    sw_status status = list_services(self, selection->tenant, &services, error);
    for (size_t i = 0; status != SW_ERR_BUSY && i < services.keys.count; i++) {
        sw_error own;
        sw_status updated = update_service(self, selection, services.keys.items[i], &own);
        if (updated != SW_OK) {
            status = updated;
            *error = own;
        }
    }
    sw_key_set_free(&services);
    sw_triage_save(self, selection->tenant);
    return status;
}

static sw_status find_service(sw_triage *self, sw_slice name, sw_identity id, sw_buffer *out, sw_error *error)
{
    tenant_state *tenant = NULL;
    sw_service_records *service = NULL;
    sw_group_record *group = NULL;
    sw_error unreadable;
    SW_TRY(lock_tenant(self, name, &tenant, error));
    sw_status loaded = sw_tenant_records_load(&tenant->records, &unreadable);
    sw_status status = sw_triage_require(&tenant->records, id, &service, &group, error);
    if (status == SW_OK)
        sw_buffer_put(out, service->name);
    pthread_mutex_unlock(&tenant->lock);
    if (status != SW_OK && loaded != SW_OK) {
        *error = unreadable;
        return loaded;
    }
    return out->failed ? SW_FAIL_MEMORY(error) : status;
}

sw_status sw_triage_locate(sw_triage *triage, const sw_selection *selection, sw_identity id, sw_buffer *service,
                           sw_error *error)
{
    if (find_service(triage, selection->tenant, id, service, error) == SW_OK)
        return SW_OK;
    SW_TRY(update_tenant(triage, selection, error));
    return find_service(triage, selection->tenant, id, service, error);
}

static sw_status find_root(void *context, const sw_reconciliation *job, sw_error *error)
{
    (void)error;
    sw_identity *id = context;
    const sw_group_record *groups = job->service->groups.items;
    for (size_t i = 0; i < job->service->groups.count; i++) {
        if (sw_identity_equal(groups[i].signature, *id)) {
            *id = groups[groups[i].root].id;
            break;
        }
    }
    return SW_OK;
}

sw_status sw_triage_group_id(sw_triage *triage, const sw_selection *selection, sw_slice service, sw_identity *id,
                             sw_error *error)
{
    sw_coverage coverage = {0};
    sw_status status = sw_triage_read(triage, selection, service, &coverage, find_root, id, error);
    sw_coverage_free(&coverage);
    sw_triage_save(triage, selection->tenant);
    return status;
}

bool sw_group_decision_copy(const sw_group_decision *decision, sw_arena *memory, sw_group_decision *copy)
{
    *copy = *decision;
    copy->note = sw_arena_copy(memory, decision->note);
    copy->resolved_in = sw_arena_copy(memory, decision->resolved_in);
    return copy->note.data && copy->resolved_in.data;
}

typedef struct {
    const sw_triage_change *change;
    int tries;
    bool was_overtaken;
    sw_arena *memory;
    sw_identity *id;
    sw_group_decision *decision;
} changing;

static sw_status make_change(void *context, const sw_reconciliation *service, sw_error *error)
{
    changing *job = context;
    sw_tenant_records *records = service->records;
    const sw_group_record *root = NULL;
    /* If the document could not be read, this says why. */
    sw_status status = records->is_loaded ? SW_OK : sw_tenant_records_load(records, error);
    if (status == SW_OK)
        status = sw_triage_apply(records, job->change, job->tries > 1, &root, error);
    if (status == SW_OK && !sw_group_decision_copy(&root->decision, job->memory, job->decision))
        status = SW_FAIL_MEMORY(error);
    if (status == SW_OK) {
        *job->id = root->id;
        status = sw_tenant_records_save(records, error);
        job->was_overtaken = status == SW_ERR_CONFLICT;
    }
    if (status != SW_OK)
        sw_tenant_records_free(records);
    return status;
}

sw_status sw_triage_change_group(sw_triage *triage, const sw_selection *selection, const sw_triage_change *change,
                                 sw_arena *memory, sw_identity *id, sw_group_decision *decision, sw_error *error)
{
    sw_buffer service = {0};
    sw_coverage coverage = {0};
    changing job = {.change = change, .memory = memory, .id = id, .decision = decision};
    *id = (sw_identity){0};
    sw_status status = sw_triage_locate(triage, selection, change->group, &service, error);
    for (bool is_due = status == SW_OK; is_due && ++job.tries <= CHANGE_TRIES_MAX; is_due = job.was_overtaken) {
        job.was_overtaken = false;
        status = sw_triage_read(triage, selection, sw_buffer_slice(&service), &coverage, make_change, &job, error);
    }
    sw_coverage_free(&coverage);
    sw_buffer_free(&service);
    if (status == SW_OK && !sw_identity_is_set(*id))
        return SW_FAIL(error, SW_ERR_NOT_FOUND, "the crash group is no longer kept");
    /* Arrivals are kept to the millisecond, and a crash that is sent after the reply must count as later. */
    if (status == SW_OK && sw_clock_now() / SW_MILLISECOND == change->now_ns / SW_MILLISECOND)
        nanosleep(&(struct timespec){.tv_nsec = SW_MILLISECOND}, NULL);
    return job.was_overtaken ? SW_ERR_BUSY : status;
}

static sw_status check_stopping(const void *context, sw_error *error)
{
    return ((const sw_triage *)context)->job.stopping ? SW_FAIL(error, SW_ERR_BUSY, "the collector is stopping")
                                                      : SW_OK;
}

static sw_status update_all(void *context, bool everything, sw_error *error)
{
    (void)everything;
    sw_triage *self = context;
    int64_t began_ns = sw_clock_monotonic();
    sw_key_set tenants = {0};
    sw_partition_list partitions = {0};
    sw_status status = sw_blobs_list_tenants(sw_source_blobs(self->source), SW_BLOBS_SETTINGS, &tenants, error);
    if (status == SW_OK)
        status = sw_source_list(self->source, (sw_slice){0}, &partitions, error);
    for (size_t i = 0; status == SW_OK && i < partitions.count; i++)
        status = sw_key_set_add(&tenants, partitions.items[i].tenant) == SW_NO_KEY ? SW_FAIL_MEMORY(error) : SW_OK;
    SW_VEC_FREE(&partitions);
    for (size_t i = 0; i < tenants.keys.count && !self->job.stopping; i++) {
        sw_selection selection = {.source = self->source,
                                  .symbols = self->symbols,
                                  .tenant = tenants.keys.items[i],
                                  .check = check_stopping,
                                  .check_context = self};
        sw_error own;
        if (update_tenant(self, &selection, &own) != SW_OK)
            sw_log(SW_LOG_DEBUG, "crash groups will be brought up to date later: %s", own.detail);
    }
    sw_key_set_free(&tenants);
    sw_crash_views_trim(self->views, VIEW_IDLE_MAX);
    int64_t rest_ns = (sw_clock_monotonic() - began_ns) * REST_FACTOR;
    self->job.pause_ns = SW_MAX(SW_MIN(rest_ns, REST_MAX), SW_SECOND);
    return status;
}

sw_triage *sw_triage_create(sw_source *source, sw_symbol_store *symbols, sw_crash_walks *walks, size_t view_bytes_max)
{
    sw_triage *self = sw_alloc(1, sizeof *self);
    if (!self)
        return NULL;
    *self = (sw_triage){.source = source,
                        .symbols = symbols,
                        .views = sw_crash_views_create(walks, view_bytes_max),
                        .tenants.lock = PTHREAD_MUTEX_INITIALIZER,
                        .job = {SW_PERIODIC_JOB_INITIALIZER, .round = update_all, .context = self, .name = "triage",
                                .pause_after_failure_ns = SW_SECOND, .logs_own_failures = true}};
    if (self->views)
        return self;
    sw_free(self);
    return NULL;
}

sw_status sw_triage_start(sw_triage *triage, sw_error *error)
{
    return sw_periodic_job_start(&triage->job, error);
}

static void release_tenant(void *tenant)
{
    sw_tenant_records_free(&((tenant_state *)tenant)->records);
}

void sw_triage_destroy(sw_triage *triage)
{
    if (!triage)
        return;
    sw_periodic_job_stop(&triage->job);
    sw_registry_free(&triage->tenants, release_tenant);
    sw_crash_views_destroy(triage->views);
    sw_free(triage);
}

sw_crash_views *sw_triage_views(sw_triage *triage)
{
    return triage->views;
}
