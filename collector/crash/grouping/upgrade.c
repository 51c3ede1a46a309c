#include "crash/grouping/upgrade.h"

#include "base/clock.h"
#include "base/periodic_job.h"
#include "crash/grouping/classifier.h"
#include "crash/regrouping.h"

/* So many readings are lost at most if the collector is killed. */
#define READINGS_PER_FILE 50000

struct sw_crash_upgrade {
    sw_periodic_job job;
    sw_source *source;
    sw_symbol_store *symbols;
    sw_crash_walks *walks;
    bool is_done;

    /* Of a round. */
    sw_resolver resolver;
    sw_buffer reading;
    size_t count;
};

static sw_status check_stopping(const void *context, sw_error *error)
{
    const sw_crash_upgrade *self = context;
    return self->job.stopping ? SW_FAIL(error, SW_ERR_BUSY, "the collector is stopping") : SW_OK;
}

static bool wants_layout(void *context, const sw_layout *layout)
{
    (void)context;
    return sw_layout_is_of_reports(layout);
}

static sw_status read_upload(void *context, sw_visit *visit, sw_error *error)
{
    sw_crash_upgrade *self = context;
    const sw_symbols *strings = NULL;
    SW_TRY(sw_visit_strings(visit, &strings, error));
    if (!sw_visit_is_old_event(visit, strings))
        return SW_OK;
    uint32_t number = 0;
    sw_slice kept;
    SW_TRY(sw_crash_walks_find(self->walks, self->resolver.tenant, visit->upload, &number, &kept, error));
    if (number)
        return SW_OK;
    if (++self->count % READINGS_PER_FILE == 0)
        sw_crash_walks_save(self->walks, self->resolver.tenant);
    return sw_event_read_again(self->walks, &self->resolver, visit->upload, &self->reading, error);
}

static sw_status read_service(sw_crash_upgrade *self, const sw_partition_info *partition, sw_error *error)
{
    sw_selection selection = {.source = self->source,
                              .tenant = partition->tenant,
                              .service = partition->service,
                              .range = SW_ALL_TIME,
                              .check = check_stopping,
                              .check_context = self};
    self->resolver = (sw_resolver){.symbols = self->symbols, .tenant = partition->tenant};
    self->count = 0;
    sw_coverage coverage = {0};
    sw_scan *scan = NULL;
    sw_pass pass = {
        .context = self, .tables = SW_BIT(SW_TABLE_CRASHES), .wants_layout = wants_layout, .upload = read_upload};
    sw_status status = sw_scan_open(&selection, &coverage, &scan, error);
    if (status == SW_OK)
        status = sw_scan_run(scan, &pass, error);
    if (self->count)
        sw_crash_walks_save(self->walks, partition->tenant);
    sw_scan_close(scan);
    sw_coverage_free(&coverage);
    sw_resolver_free(&self->resolver);
    return status;
}

static sw_status run_round(void *context, bool everything, sw_error *error)
{
    (void)everything;
    sw_crash_upgrade *self = context;
    if (self->is_done || !sw_crash_walks_is_behind(self->walks))
        return SW_OK;
    sw_partition_list partitions = {0};
    sw_status status = sw_source_list(self->source, sw_text(""), &partitions, error);
    for (size_t i = 0; status == SW_OK && i < partitions.count; i++)
        status = read_service(self, &partitions.items[i], error);
    SW_VEC_FREE(&partitions);
    sw_buffer_free(&self->reading);
    self->reading = (sw_buffer){0};
    self->is_done = status == SW_OK;
    return self->job.stopping ? SW_OK : status;
}

sw_status sw_crash_upgrade_start(sw_source *source, sw_symbol_store *symbols, sw_crash_walks *walks,
                                 sw_crash_upgrade **upgrade, sw_error *error)
{
    sw_crash_upgrade *self = *upgrade = sw_alloc(1, sizeof *self);
    if (!self)
        return SW_FAIL_MEMORY(error);
    *self = (sw_crash_upgrade){.job = {SW_PERIODIC_JOB_INITIALIZER, .round = run_round, .context = self,
                                       .name = "regrouping", .budget = SW_BUDGET_MAINTENANCE,
                                       .pause_after_failure_ns = SW_MINUTE, .is_deferrable = true},
                               .source = source,
                               .symbols = symbols,
                               .walks = walks};
    return sw_periodic_job_start(&self->job, error);
}

void sw_crash_upgrade_stop(sw_crash_upgrade *upgrade)
{
    if (upgrade)
        sw_periodic_job_stop(&upgrade->job);
    sw_free(upgrade);
}
