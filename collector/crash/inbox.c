#include "crash/inbox.h"

#include "base/clock.h"
#include "base/periodic_job.h"
#include "crash/backlog.h"
#include "crash/report/files.h"
#include "crash/report/sentry_event.h"
#include "crash/report/to_recording.h"
#include "store/blobs/packs.h"

#define RETRY_NS SW_SECOND
/* Another process that shares the inbox may have died with a report in it. */
#define LOOK_AGAIN_NS SW_MINUTE
/* How long a service that has nothing waiting may wait for its first turn, unless listing the inbox is slow. */
#define LISTING_AGE_NS (100 * SW_MILLISECOND)
/* A turn ends once it has had either. */
#define TURN_FILES 32
#define TURN_NS (20 * SW_MILLISECOND)
/* The pause after a round, in which reports gather so as to share the syncs of the next. */
#define GATHER_NS (25 * SW_MILLISECOND)

struct sw_crash_inbox {
    sw_ingest *ingest;
    sw_source *source;
    sw_report_processor processor;
    int64_t retry_due_ns; /* of the postponed files, on the monotonic clock */
    atomic_bool is_woken;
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
    sw_status status =
        sw_crash_files_add(self->source, tenant, service, receipt->id, report, &receipt->duplicate, error);
    self->counts.waiting += status == SW_OK && !receipt->duplicate;
    if (status == SW_OK && !atomic_exchange(&self->is_woken, true))
        sw_periodic_job_wake(&self->job);
    return status;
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
    SW_TRY(sw_sentry_event_check(report, error));
    sw_buffer service = {0};
    sw_status status = find_id(self, tenant, report, &receipt->id, &service, error);
    if (status == SW_OK)
        status = keep(self, tenant, sw_buffer_slice(&service), report, receipt, error);
    sw_buffer_free(&service);
    return status;
}

sw_status sw_crash_inbox_note_unreadable(sw_crash_inbox *self, sw_slice tenant, const sw_crash_report *report,
                                         sw_error *error)
{
    char name[SW_IDENTITY_TEXT_SIZE];
    sw_identity_format(sw_identity_add(sw_crash_report_digest(report), report->service), name);
    return sw_crash_backlog_mark(self->source, tenant, name, report->service, error);
}

/* Taking turns. */

/* The files of one service, oldest first. */
typedef struct {
    sw_slice tenant;
    size_t next;
    size_t end;
} service_line;

typedef struct {
    sw_key_set tenants;
    sw_blob_list files;
    SW_VEC(service_line) lines;
    size_t report_count;
} listing;

static int compare_files(const void *left, const void *right)
{
    const sw_blob_info *a = left;
    const sw_blob_info *b = right;
    return a->owner != b->owner ? SW_ORDER(a->owner, b->owner) : SW_ORDER(a->arrival_ns, b->arrival_ns);
}

static sw_status list_tenant(sw_crash_inbox *self, sw_slice tenant, listing *list, sw_error *error)
{
    size_t first = list->files.count;
    SW_TRY(sw_blobs_list(sw_source_blobs(self->source), tenant, SW_BLOBS_INBOX, "", &list->files, error));
    sw_blob_info *files = list->files.items;
    size_t end = first;
    for (size_t i = first; i < list->files.count; i++) {
        list->report_count += !sw_blob_is_pack(files[i].name);
        if (sw_key_set_find(&self->processor.postponed, sw_text(files[i].name)) == SW_NO_KEY)
            files[end++] = files[i];
    }
    list->report_count += sw_packs_count_waiting(sw_blobs_packs(sw_source_blobs(self->source)), tenant);
    list->files.count = end;
    if (end > first)
        sw_sort(files + first, end - first, sizeof *files, compare_files);
    for (size_t i = first; i < end; i++) {
        if (i > first && files[i].owner == files[i - 1].owner)
            list->lines.items[list->lines.count - 1].end++;
        else if (!SW_VEC_PUSH(&list->lines, (service_line){tenant, i, i + 1}))
            return SW_FAIL_MEMORY(error);
    }
    return SW_OK;
}

/* Gives each service a turn, and again, until the files are done or it is time to see what else has come. Returns
 * whether any are left. */
static bool take_turns(sw_crash_inbox *self, listing *list, int64_t until_ns)
{
    do {
        size_t left = 0;
        for (size_t i = 0; i < list->lines.count && !self->job.stopping; i++) {
            service_line line = list->lines.items[i];
            int64_t end_ns = sw_clock_monotonic() + TURN_NS;
            for (size_t last = SW_MIN(line.end, line.next + TURN_FILES);
                 line.next < last && sw_clock_monotonic() < end_ns;)
                line.next += sw_report_processor_take(&self->processor, line.tenant, &list->files.items[line.next],
                                                      line.end - line.next);
            if (line.next < line.end)
                list->lines.items[left++] = line;
        }
        list->lines.count = left;
    } while (list->lines.count && sw_clock_monotonic() < until_ns);
    return list->lines.count > 0;
}

static sw_status process_all(void *context, bool everything, sw_error *error)
{
    (void)everything;
    sw_crash_inbox *self = context;
    sw_report_processor *processor = &self->processor;
    self->is_woken = false;
    int64_t started_ns = sw_clock_monotonic();
    if (started_ns >= self->retry_due_ns) {
        sw_key_set_free(&processor->postponed);
        processor->postponed = (sw_key_set){0};
        self->retry_due_ns = started_ns + RETRY_NS;
    }
    listing list = {0};
    bool is_whole = sw_blobs_list_tenants(sw_source_blobs(self->source), SW_BLOBS_INBOX, &list.tenants, error) == SW_OK;
    for (size_t i = 0; i < list.tenants.keys.count; i++)
        is_whole &= list_tenant(self, list.tenants.keys.items[i], &list, error) == SW_OK;
    if (is_whole || list.report_count > self->counts.waiting)
        self->counts.waiting = list.report_count;
    int64_t listed_ns = sw_clock_monotonic();
    bool had_work = list.lines.count > 0;
    bool has_more = take_turns(self, &list, listed_ns + SW_MAX(LISTING_AGE_NS, 10 * (listed_ns - started_ns)));
    sw_key_set_free(&list.tenants);
    SW_VEC_FREE(&list.files);
    SW_VEC_FREE(&list.lines);

    /* The next round also puts the count of waiting reports right. */
    if (had_work)
        sw_periodic_job_wake(&self->job);
    if (had_work && !has_more)
        sw_periodic_job_sleep(&self->job, GATHER_NS);
    return had_work || (is_whole && processor->postponed.keys.count == 0)
               ? SW_OK
               : SW_FAIL(error, SW_ERR_BUSY, "some crash reports must wait");
}

sw_status sw_crash_inbox_start(sw_ingest *ingest, sw_source *source, sw_symbol_store *symbols, sw_crash_inbox **inbox,
                               sw_error *error)
{
    sw_crash_inbox *self = *inbox = sw_alloc(1, sizeof *self);
    if (!self)
        return SW_FAIL_MEMORY(error);
    *self = (sw_crash_inbox){.ingest = ingest,
                             .source = source,
                             .processor = {ingest, source, symbols, &self->counts, .interrupted_ns = sw_clock_now()},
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
    if (!self)
        return;
    sw_periodic_job_stop(&self->job);
    sw_key_set_free(&self->processor.postponed);
    sw_free(self);
}

const sw_crash_inbox_counts *sw_crash_inbox_get_counts(const sw_crash_inbox *self)
{
    return &self->counts;
}
