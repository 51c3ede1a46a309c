#include "watch/watcher.h"

#include "base/log.h"
#include "base/periodic_job.h"
#include "query/inventory/inventory.h"
#include "watch/judge/judge.h"

#define FIRST_PAUSE_MAX SW_MINUTE
#define LEASE_INTERVALS 3
#define LEASE_MIN (30 * SW_SECOND)
/* In a long pass, what was found so far is saved and reported this often. */
#define COMMIT_INTERVAL (10 * SW_SECOND)
#define DEFERRED_READS_MAX 20000

/* What is known of a service only in memory. */
typedef struct {
    sw_sketches *sketches;
    int64_t last_number; /* at its last pass that did not fail */
    bool is_listed;
} service_memory;

typedef struct {
    sw_document document;
    Sw__Watch__Tenant *state; /* NULL until it is loaded */
    sw_key_set names;         /* these two are numbered like its services */
    SW_VEC(service_memory) memories;
    bool is_changed;
} tenant_state;

struct sw_watcher {
    sw_watcher_options options;
    uint64_t holder;
    sw_key_set names;
    SW_VEC(tenant_state) tenants;
    size_t sketch_bytes;
    double deferred_reads;
    bool has_paused;
    sw_log_limit failure_log;
    _Atomic uint64_t passes;
    _Atomic uint64_t failures;
    _Atomic uint64_t cpu_ns;
    _Atomic int64_t last_pass_ns;
    sw_periodic_job job;
};

static void drop_sketches(sw_watcher *self, service_memory *memory)
{
    self->sketch_bytes -= sw_sketches_bytes(memory->sketches);
    sw_sketches_free(memory->sketches);
    memory->sketches = NULL;
}

static void forget_services(sw_watcher *self, tenant_state *tenant)
{
    for (size_t i = 0; i < tenant->memories.count; i++)
        drop_sketches(self, &tenant->memories.items[i]);
    SW_VEC_FREE(&tenant->memories);
    sw_key_set_free(&tenant->names);
    tenant->names = (sw_key_set){0};
}

static void unload(sw_watcher *self, tenant_state *tenant)
{
    forget_services(self, tenant);
    sw_state_free(tenant->state);
    tenant->state = NULL;
    tenant->is_changed = false;
}

static bool index_services(tenant_state *tenant)
{
    for (size_t i = 0; i < tenant->state->n_services;) {
        size_t number = sw_key_set_add(&tenant->names, sw_text(tenant->state->services[i]->name));
        if (number == SW_NO_KEY)
            return false;
        if (number == i)
            sw_watched_drop_unsound(tenant->state->services[i++]);
        else
            SW_STATE_REMOVE(tenant->state, services, i);
    }
    return SW_VEC_EXTEND(&tenant->memories, tenant->state->n_services);
}

static sw_status load(sw_watcher *self, tenant_state *tenant, sw_error *error)
{
    bool has_changed = !tenant->state;
    if (!has_changed && self->options.is_shared)
        SW_TRY(sw_document_has_changed(&tenant->document, &has_changed, error));
    if (!has_changed)
        return SW_OK;
    unload(self, tenant);
    sw_arena memory = {0};
    void *stored = NULL;
    sw_status status = sw_document_read(&tenant->document, &memory, &stored, error);
    /* All of it can be worked out again, and most findings then get the ids that they had. */
    if (status == SW_ERR_CORRUPT) {
        sw_log(SW_LOG_ERROR, "stored data is damaged, so history is judged again: %s", error->detail);
        status = sw_blobs_remove_all(tenant->document.blobs,
                                     (sw_blob_key){tenant->document.tenant, SW_BLOBS_SETTINGS, "watch-"}, error);
        tenant->document.revision = 0;
    }
    if (status == SW_OK) {
        tenant->state = sw_state_copy(stored ? stored : &(Sw__Watch__Tenant)SW__WATCH__TENANT__INIT);
        if (!tenant->state || !index_services(tenant)) {
            unload(self, tenant);
            status = SW_FAIL_MEMORY(error);
        }
    }
    sw_arena_free(&memory);
    return status;
}

static int64_t lease_ns(const sw_watcher *self)
{
    return SW_MAX(LEASE_INTERVALS * self->options.interval_ns, LEASE_MIN);
}

/* Also takes or renews the lease, where that is due. */
static sw_status save(sw_watcher *self, tenant_state *tenant, sw_error *error)
{
    Sw__Watch__Tenant *state = tenant->state;
    int64_t now_ns = sw_clock_now();
    if (self->options.is_shared && !self->job.stopping &&
        (state->holder != self->holder || state->lease_until_ns < now_ns + lease_ns(self) / 2)) {
        state->holder = self->holder;
        state->lease_until_ns = now_ns + lease_ns(self);
        tenant->is_changed = true;
    }
    if (tenant->is_changed)
        SW_TRY(sw_document_write(&tenant->document, &state->base, error));
    tenant->is_changed = false;
    return SW_OK;
}

typedef SW_VEC(sw_finding_report) report_list;

static bool add_report(report_list *reports, const sw_watched *service, const sw_case *item, sw_arena *memory)
{
    sw_label labels[3];
    sw_buffer packed = {0};
    sw_labels_pack(labels, sw_population_labels(item->population, service->name, labels), &packed);
    sw_finding_report report = {.cause = {item->cause_high, item->cause_low},
                                .kind = (sw_finding_kind)item->kind,
                                .service = sw_text(service->name),
                                .labels =
                                    packed.failed ? (sw_slice){0} : sw_arena_copy(memory, sw_buffer_slice(&packed)),
                                .function = sw_text(item->function),
                                .title = sw_text(item->title),
                                .link = sw_text(item->link),
                                .cost = {item->cores, item->bytes, item->bytes_per_second, item->count},
                                .since_ns = item->since_ns,
                                .seen_ns = item->seen_ns,
                                .over_ns = item->over_ns};
    sw_buffer_free(&packed);
    return report.labels.data && SW_VEC_PUSH(reports, report);
}

static sw_status commit(sw_watcher *self, tenant_state *tenant, sw_error *error)
{
    const Sw__Watch__Tenant *state = tenant->state;
    report_list reports = {0};
    sw_arena memory = {0};
    bool fits = true;
    for (size_t i = 0; i < state->n_services; i++) {
        for (size_t k = 0; fits && k < state->services[i]->n_cases; k++) {
            const sw_case *item = state->services[i]->cases[k];
            fits = item->is_reported || add_report(&reports, state->services[i], item, &memory);
        }
    }
    tenant->is_changed |= reports.count > 0;
    sw_status status = fits ? save(self, tenant, error) : SW_FAIL_MEMORY(error);
    if (status == SW_OK && reports.count)
        status = self->options.report(self->options.report_context, tenant->document.tenant, reports.items,
                                      reports.count, error);
    for (size_t i = 0; status == SW_OK && reports.count && i < state->n_services; i++) {
        for (size_t k = 0; k < state->services[i]->n_cases; k++)
            state->services[i]->cases[k]->is_reported = true;
        tenant->is_changed = true;
    }
    SW_VEC_FREE(&reports);
    sw_arena_free(&memory);
    return status;
}

static sw_status check_stopping(const void *context, sw_error *error)
{
    return ((const sw_watcher *)context)->job.stopping ? SW_FAIL(error, SW_ERR_BUSY, "the collector is stopping")
                                                       : SW_OK;
}

static void note_failure(sw_watcher *self, sw_slice name, const sw_error *error)
{
    if (self->job.stopping)
        return;
    self->failures++;
    sw_log_limited(&self->failure_log, SW_LOG_WARN, "\"%.*s\" will be judged later: %s", SW_QUOTE(name), error->detail);
}

static sw_status judge_service(sw_watcher *self, tenant_state *tenant, const sw_partition_info *partition,
                               sw_error *error)
{
    size_t number = sw_key_set_find(&tenant->names, partition->service);
    if (number == SW_NO_KEY) {
        sw_watched added = SW__WATCH__SERVICE__INIT;
        added.name = (char *)partition->service.data;
        number = tenant->state->n_services;
        if (!SW_VEC_EXTEND(&tenant->memories, number + 1) || !SW_STATE_APPEND(tenant->state, services, &added))
            return SW_FAIL_MEMORY(error);
        if (sw_key_set_add(&tenant->names, partition->service) == SW_NO_KEY) {
            SW_STATE_REMOVE(tenant->state, services, number);
            return SW_FAIL_MEMORY(error);
        }
    }
    service_memory *memory = &tenant->memories.items[number];
    sw_judge judge = {.selection = {.source = self->options.source,
                                    .symbols = self->options.symbols,
                                    .tenant = partition->tenant,
                                    .service = partition->service,
                                    .check = check_stopping,
                                    .check_context = self},
                      .triage = self->options.triage,
                      .walks = self->options.walks,
                      .service = tenant->state->services[number],
                      .sketches = &memory->sketches,
                      .now_ns = sw_clock_now(),
                      .deferred_reads = &self->deferred_reads};
    self->sketch_bytes -= sw_sketches_bytes(memory->sketches);
    /* A service that is spread over shards has several last numbers. */
    sw_status status =
        sw_judge_service(&judge, self->options.is_shared || partition->last_number != memory->last_number, error);
    self->sketch_bytes += sw_sketches_bytes(memory->sketches);
    if (self->sketch_bytes > sw_share_bytes(SW_SHARE_WATCH_SKETCHES))
        drop_sketches(self, memory);
    self->deferred_reads = SW_MIN(self->deferred_reads, DEFERRED_READS_MAX);
    memory->last_number = status == SW_OK ? partition->last_number : 0;
    tenant->is_changed |= judge.is_changed;
    return status;
}

/* The store lists a deleted service until it has been compacted, which is too long to keep the text of its cases. */
static bool is_emptied(const sw_watcher *self, const sw_partition_info *partition)
{
    bool has_any = false;
    sw_error error;
    return sw_inventory_has_uploads(self->options.source, partition->tenant, partition->service, 0, &has_any, &error) ==
               SW_OK &&
           !has_any;
}

/* A service that has left the store has its cases closed, and is forgotten once that has been reported. */
static bool retire_services(sw_watcher *self, tenant_state *tenant)
{
    Sw__Watch__Tenant *state = tenant->state;
    size_t count = state->n_services;
    for (size_t i = count; i-- > 0;) {
        bool is_kept = tenant->memories.items[i].is_listed;
        for (size_t k = 0; !tenant->memories.items[i].is_listed && k < state->services[i]->n_cases; k++) {
            sw_case *item = state->services[i]->cases[k];
            if (!item->over_ns)
                sw_case_close(item, item->seen_ns);
            is_kept |= !item->is_reported;
        }
        if (is_kept)
            continue;
        SW_STATE_REMOVE(state, services, i);
        drop_sketches(self, &tenant->memories.items[i]);
        service_memory *gap = &tenant->memories.items[i];
        memmove(gap, gap + 1, (--tenant->memories.count - i) * sizeof *gap);
    }
    if (state->n_services == count)
        return true;
    tenant->is_changed = true;
    sw_key_set_free(&tenant->names);
    tenant->names = (sw_key_set){0};
    return index_services(tenant);
}

/* A case holds names from its recordings, and its last report would bring its finding back. */
static sw_status forget_erased(sw_watcher *self, tenant_state *tenant, sw_error *error)
{
    sw_key_set ids = {0};
    sw_status status = self->options.list_erased ? self->options.list_erased(self->options.report_context,
                                                                             tenant->document.tenant, &ids, error)
                                                 : SW_OK;
    for (size_t i = 0; ids.keys.count && i < tenant->state->n_services; i++) {
        sw_watched *service = tenant->state->services[i];
        for (size_t k = service->n_cases; k-- > 0;) {
            const sw_case *item = service->cases[k];
            char id[SW_IDENTITY_TEXT_SIZE];
            sw_identity_format((sw_identity){item->cause_high, item->cause_low}, id);
            if (item->is_reported && sw_key_set_find(&ids, sw_text(id)) != SW_NO_KEY) {
                SW_STATE_REMOVE(service, cases, k);
                tenant->is_changed = true;
            }
        }
    }
    sw_key_set_free(&ids);
    return status;
}

static sw_status watch_services(sw_watcher *self, tenant_state *tenant, const sw_partition_list *partitions,
                                sw_error *error)
{
    SW_TRY(load(self, tenant, error));
    const Sw__Watch__Tenant *state = tenant->state;
    if ((!partitions->count && !state->n_services) ||
        (self->options.is_shared && state->holder != self->holder && state->lease_until_ns > sw_clock_now()))
        return SW_OK;
    if (self->options.is_shared)
        SW_TRY(save(self, tenant, error));
    SW_TRY(forget_erased(self, tenant, error));
    for (size_t i = 0; i < tenant->memories.count; i++)
        tenant->memories.items[i].is_listed = false;
    for (size_t i = 0; i < partitions->count; i++) {
        size_t number = sw_key_set_find(&tenant->names, partitions->items[i].service);
        if (number != SW_NO_KEY)
            tenant->memories.items[number].is_listed =
                !state->services[number]->n_cases || !is_emptied(self, &partitions->items[i]);
    }
    if (!retire_services(self, tenant)) {
        unload(self, tenant);
        return SW_FAIL_MEMORY(error);
    }
    int64_t commit_ns = sw_clock_monotonic() + COMMIT_INTERVAL;
    for (size_t i = 0; i < partitions->count && !self->job.stopping; i++) {
        sw_error own;
        if (judge_service(self, tenant, &partitions->items[i], &own) != SW_OK)
            note_failure(self, partitions->items[i].service, &own);
        if (sw_clock_monotonic() >= commit_ns) {
            SW_TRY(commit(self, tenant, error));
            commit_ns = sw_clock_monotonic() + COMMIT_INTERVAL;
        }
    }
    return commit(self, tenant, error);
}

static void watch_tenant(sw_watcher *self, size_t number)
{
    tenant_state *tenant = &self->tenants.items[number];
    sw_slice name = self->names.keys.items[number];
    if (!tenant->document.blobs)
        tenant->document = (sw_document){.blobs = sw_source_blobs(self->options.source),
                                         .tenant = name,
                                         .name = "watch",
                                         .type = &sw__watch__tenant__descriptor};
    sw_partition_list partitions = {0};
    sw_error error;
    sw_status status = sw_source_list(self->options.source, name, &partitions, &error);
    if (status == SW_OK)
        status = watch_services(self, tenant, &partitions, &error);
    SW_VEC_FREE(&partitions);
    /* Another process has the tenant, and its state is the one that counts. */
    if (status == SW_ERR_CONFLICT)
        unload(self, tenant);
    else if (status != SW_OK)
        note_failure(self, name, &error);
}

static uint64_t thread_cpu_ns(void)
{
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return (uint64_t)(used.tv_sec * SW_SECOND + used.tv_nsec);
}

sw_status sw_watcher_pass(sw_watcher *self, sw_error *error)
{
    uint64_t began_ns = thread_cpu_ns();
    sw_partition_list partitions = {0};
    sw_status status = sw_source_list(self->options.source, (sw_slice){0}, &partitions, error);
    for (size_t i = 0; status == SW_OK && i < partitions.count; i++)
        status = sw_key_set_add(&self->names, partitions.items[i].tenant) == SW_NO_KEY ? SW_FAIL_MEMORY(error) : SW_OK;
    SW_VEC_FREE(&partitions);
    if (status == SW_OK)
        status = sw_blobs_list_tenants(sw_source_blobs(self->options.source), SW_BLOBS_SETTINGS, &self->names, error);
    if (status == SW_OK && !SW_VEC_EXTEND(&self->tenants, self->names.keys.count))
        status = SW_FAIL_MEMORY(error);
    for (size_t i = 0; status == SW_OK && i < self->tenants.count && !self->job.stopping; i++)
        watch_tenant(self, i);
    self->cpu_ns += thread_cpu_ns() - began_ns;
    self->last_pass_ns = sw_clock_now();
    self->passes++;
    return status;
}

static sw_status run_round(void *context, bool everything, sw_error *error)
{
    (void)everything;
    sw_watcher *self = context;
    /* A collector that has just started has recovery's aftermath and its senders' retries to see to. */
    if (!self->has_paused)
        sw_periodic_job_sleep(&self->job, SW_MIN(self->options.interval_ns, FIRST_PAUSE_MAX));
    self->has_paused = true;
    if (!self->job.stopping && sw_watcher_pass(self, error) != SW_OK)
        note_failure(self, sw_text("all services"), error);
    return SW_OK;
}

sw_watcher *sw_watcher_create(const sw_watcher_options *options)
{
    sw_watcher *self = sw_alloc(1, sizeof *self);
    if (self)
        *self = (sw_watcher){.options = *options,
                             .last_pass_ns = sw_clock_now(),
                             .holder = sw_identity_random().low | 1,
                             .job = {SW_PERIODIC_JOB_INITIALIZER, .round = run_round, .context = self, .name = "watch",
                                     .pause_ns = options->interval_ns}};
    return self;
}

sw_status sw_watcher_start(sw_watcher *watcher, sw_error *error)
{
    return sw_periodic_job_start(&watcher->job, error);
}

void sw_watcher_destroy(sw_watcher *watcher)
{
    if (!watcher)
        return;
    sw_periodic_job_stop(&watcher->job);
    for (size_t i = 0; i < watcher->tenants.count; i++) {
        tenant_state *tenant = &watcher->tenants.items[i];
        /* So that another process need not wait for the lease to run out. If this fails, it does. */
        if (tenant->state && tenant->state->holder == watcher->holder) {
            tenant->state->lease_until_ns = 0;
            (void)sw_document_write(&tenant->document, &tenant->state->base, &(sw_error){0});
        }
        unload(watcher, tenant);
    }
    SW_VEC_FREE(&watcher->tenants);
    sw_key_set_free(&watcher->names);
    sw_free(watcher);
}

sw_watcher_stats sw_watcher_get_stats(const sw_watcher *watcher)
{
    return (sw_watcher_stats){watcher->passes, watcher->failures, watcher->cpu_ns, watcher->last_pass_ns};
}
