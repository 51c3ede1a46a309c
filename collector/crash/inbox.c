#include "crash/inbox.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/periodic_job.h"
#include "crash/backlog.h"
#include "crash/lookup.h"
#include "crash/report/files.h"
#include "crash/report/sentry_event.h"
#include "crash/report/to_recording.h"

#define RETRY_NS SW_SECOND
/* Another process that shares the inbox may have died with a report in it. */
#define LOOK_AGAIN_NS SW_MINUTE

struct sw_crash_inbox {
    sw_ingest *ingest;
    sw_source *source;
    sw_symbol_store *symbols;
    int64_t interrupted_ns; /* reports that arrived before this may have been processed in part */
    sw_periodic_job job;
    sw_crash_inbox_counts counts;
};

/* Taking a report. */

/* This also refuses, before any 200, what would keep its recording from being stored. */
static sw_status find_id(sw_crash_inbox *self, sw_slice tenant, const sw_crash_report *report, sw_identity *id,
                         sw_buffer *service, sw_error *error)
{
    sw_recording *recording = sw_recording_create();
    if (!recording)
        return SW_FAIL_MEMORY(error);
    sw_resolver resolver = {.tenant = tenant};
    sw_status status = sw_report_to_recording(report, SW_REPORT_HEAD, &resolver, recording, error);
    sw_sink *sink = self->ingest->sink;
    if (status == SW_OK && sink->admits)
        status = sink->admits(sink, &recording, 1, error);
    *id = recording->identity;
    sw_buffer_put(service, recording->service);
    sw_recording_destroy(recording);
    return status;
}

/* SW_ERR_NOT_FOUND if it has no earlier report that can be read. */
static sw_status compare_with_earlier(sw_crash_inbox *self, sw_slice tenant, const sw_crash_report *report,
                                      sw_identity id, sw_error *error)
{
    sw_crash_report earlier = {0};
    sw_status status = sw_crash_files_read(self->source, tenant, id, &earlier, error);
    if (status == SW_OK && !sw_identity_equal(sw_crash_report_digest(&earlier), sw_crash_report_digest(report)))
        status = SW_FAIL(error, SW_ERR_CONFLICT, "another report with the %s %.*s is already stored",
                         report->event_id.size ? "event id" : "Idempotency-Key",
                         SW_QUOTE(report->event_id.size ? report->event_id : report->key));
    sw_crash_report_free(&earlier);
    return status == SW_ERR_CORRUPT ? SW_ERR_NOT_FOUND : status;
}

static sw_status put_in_inbox(sw_crash_inbox *self, sw_slice tenant, sw_slice service, const sw_crash_report *report,
                              sw_report_receipt *receipt, sw_error *error)
{
    char name[SW_IDENTITY_TEXT_SIZE];
    sw_blob_key key = {tenant, SW_BLOBS_INBOX, sw_identity_format(receipt->id, name)};
    sw_buffer packed = {0};
    sw_status status = sw_crash_report_pack(report, &packed, error);
    if (status == SW_OK)
        status = sw_blobs_add_for(sw_source_blobs(self->source), key, service, sw_buffer_slice(&packed),
                                  &receipt->duplicate, error);
    sw_buffer_free(&packed);
    SW_TRY(status);

    self->counts.waiting += !receipt->duplicate;
    sw_periodic_job_wake(&self->job);
    return SW_OK;
}

static sw_status keep(sw_crash_inbox *self, sw_slice tenant, sw_slice service, const sw_crash_report *report,
                      sw_report_receipt *receipt, sw_error *error)
{
    bool has_event = sw_crash_report_file(report, SW_REPORT_EVENT);
    if (!has_event && !sw_crash_report_file(report, SW_REPORT_MINIDUMP))
        return sw_crash_files_add_later(self->source, tenant, receipt->id, report, error);
    sw_status status = compare_with_earlier(self, tenant, report, receipt->id, error);
    if (status == SW_ERR_CONFLICT && !has_event && report->event_id.size)
        return sw_crash_files_add_later(self->source, tenant, receipt->id, report, error);
    receipt->duplicate = status == SW_OK;
    return status == SW_ERR_NOT_FOUND ? put_in_inbox(self, tenant, service, report, receipt, error) : status;
}

sw_status sw_crash_inbox_accept(sw_crash_inbox *self, sw_slice tenant, sw_crash_report *report,
                                sw_report_receipt *receipt, sw_error *error)
{
    *receipt = (sw_report_receipt){0};
    if (report->key.size > SW_KEY_BYTES_MAX)
        return SW_FAIL(error, SW_ERR_LIMIT, "the Idempotency-Key has %zu bytes; the limit is %d", report->key.size,
                       SW_KEY_BYTES_MAX);
    SW_TRY(sw_crash_report_decompress(report, self->ingest->inflated_bytes_max, error));
    SW_TRY(sw_sentry_event_check(report, error));
    sw_buffer service = {0};
    sw_status status = find_id(self, tenant, report, &receipt->id, &service, error);
    if (status == SW_OK)
        status = keep(self, tenant, sw_buffer_slice(&service), report, receipt, error);
    sw_buffer_free(&service);
    return status;
}

/* Processing it. */

/* The store itself knows a repeat only for a while, and the collector may have been down for longer. */
static sw_status is_stored(const sw_crash_inbox *self, const sw_recording *recording, bool *stored, sw_error *error)
{
    sw_selection selection = {.source = self->source,
                              .tenant = recording->tenant,
                              .service = recording->service,
                              .range = {recording->start_ns, recording->start_ns + 1}};
    sw_crash_header header = {0};
    sw_status status = sw_crash_look_up(&selection, (sw_crash_id){.upload = recording->identity}, &header, error);
    *stored = status == SW_OK;
    sw_crash_header_free(&header);
    return status == SW_ERR_NOT_FOUND ? SW_OK : status;
}

static sw_status store_report(sw_crash_inbox *self, sw_blob_key key, sw_error *error)
{
    sw_crash_report report = {0};
    sw_resolver resolver = {.symbols = self->symbols, .tenant = key.tenant};
    sw_recording *recording = sw_recording_create();
    sw_status status = recording ? sw_crash_files_read_one(self->source, key, &report, error) : SW_FAIL_MEMORY(error);
    if (status == SW_OK)
        status = sw_report_to_recording(&report, SW_REPORT_CRASHED_THREAD, &resolver, recording, error);
    bool stored = false;
    if (status == SW_OK && report.arrival_ns < self->interrupted_ns)
        status = is_stored(self, recording, &stored, error);
    if (status == SW_OK && !stored) {
        /* The store's memory of repeats, and its retention, count from here. */
        recording->arrival_ns = sw_clock_now();
        status = sw_ingest_recording(self->ingest, recording, error);
    }
    sw_recording_destroy(recording);
    sw_resolver_free(&resolver);
    sw_crash_report_free(&report);
    return status;
}

/* False if it must be tried again. */
static bool process(sw_crash_inbox *self, sw_blob_key key)
{
    sw_error error;
    sw_status status = store_report(self, key, &error);
    if (status == SW_ERR_NOT_FOUND)
        return true;
    if (status == SW_ERR_MEMORY || status == SW_ERR_BUSY || status == SW_ERR_IO) {
        sw_log(SW_LOG_DEBUG, "the crash report %s must wait: %s", key.name, error.detail);
        return false;
    }
    if (status != SW_OK) {
        if (sw_crash_backlog_add_failure(self->source, key, &(sw_error){0}) != SW_OK)
            return false;
        sw_log(SW_LOG_ERROR, "the crash report %s is kept, but will not be counted: %s", key.name, error.detail);
    }
    sw_status moved = sw_blobs_move(sw_source_blobs(self->source), key, SW_BLOBS_REPORTS, &error);
    if (moved != SW_OK && moved != SW_ERR_NOT_FOUND)
        return false;
    atomic_fetch_add(status == SW_OK ? &self->counts.processed : &self->counts.failed, 1);
    return true;
}

typedef struct {
    sw_slice tenant;
    sw_blob_info file;
} waiting_report;

static int compare_arrivals(const void *left, const void *right)
{
    return SW_ORDER(((const waiting_report *)left)->file.arrival_ns, ((const waiting_report *)right)->file.arrival_ns);
}

static sw_status process_all(void *context, bool everything, sw_error *error)
{
    (void)everything;
    sw_crash_inbox *self = context;
    sw_blobs *blobs = sw_source_blobs(self->source);
    sw_key_set tenants = {0};
    sw_blob_list files = {0};
    SW_VEC(waiting_report) queue = {0};
    bool done = sw_blobs_list_tenants(blobs, SW_BLOBS_INBOX, &tenants, error) == SW_OK;
    for (size_t i = 0; i < tenants.keys.count; i++) {
        files.count = 0;
        done &= sw_blobs_list(blobs, tenants.keys.items[i], SW_BLOBS_INBOX, "", &files, error) == SW_OK;
        for (size_t j = 0; j < files.count; j++)
            done &= SW_VEC_PUSH(&queue, (waiting_report){tenants.keys.items[i], files.items[j]});
    }
    SW_VEC_FREE(&files);
    SW_VEC_SORT(&queue, compare_arrivals);
    self->counts.waiting = queue.count;
    for (size_t i = 0; i < queue.count && !self->job.stopping; i++) {
        bool processed = process(self, (sw_blob_key){queue.items[i].tenant, SW_BLOBS_INBOX, queue.items[i].file.name});
        self->counts.waiting -= processed;
        done &= processed;
    }
    SW_VEC_FREE(&queue);
    sw_key_set_free(&tenants);
    if (done)
        return SW_OK;
    self->interrupted_ns = sw_clock_now();
    return SW_FAIL(error, SW_ERR_BUSY, "some crash reports must wait");
}

sw_status sw_crash_inbox_start(sw_ingest *ingest, sw_source *source, sw_symbol_store *symbols, sw_crash_inbox **inbox,
                               sw_error *error)
{
    sw_crash_inbox *self = *inbox = sw_alloc(1, sizeof *self);
    if (!self)
        return SW_FAIL_MEMORY(error);
    *self = (sw_crash_inbox){.ingest = ingest,
                             .source = source,
                             .symbols = symbols,
                             .interrupted_ns = sw_clock_now(),
                             .job = {.round = process_all,
                                     .context = self,
                                     .name = "crash-inbox",
                                     .budget = SW_BUDGET_RESERVE,
                                     .pause_ns = LOOK_AGAIN_NS,
                                     .pause_after_failure_ns = RETRY_NS,
                                     .logs_own_failures = true,
                                     SW_PERIODIC_JOB_INITIALIZER}};
    return sw_periodic_job_start(&self->job, error);
}

void sw_crash_inbox_stop(sw_crash_inbox *self)
{
    if (self)
        sw_periodic_job_stop(&self->job);
    sw_free(self);
}

const sw_crash_inbox_counts *sw_crash_inbox_get_counts(const sw_crash_inbox *self)
{
    return &self->counts;
}
