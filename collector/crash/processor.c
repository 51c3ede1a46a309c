#include "crash/processor.h"

#include "base/budget.h"
#include "base/clock.h"
#include "base/cursor.h"
#include "base/log.h"
#include "crash/backlog.h"
#include "crash/lookup.h"
#include "crash/report/files.h"
#include "crash/report/to_recording.h"
#include "store/blobs/packs.h"

/* A turn takes no more packs once it has had so many reports or bytes. */
#define TURN_REPORTS SW_PACK_REPORTS_MAX
#define TURN_BYTES ((size_t)4 << 20)
/* Recordings are held until they are stored together: so many, or those made of so many bytes. */
#define HELD_MAX 128
#define HELD_BYTES ((size_t)512 << 10)

typedef struct {
    sw_report_processor *processor;
    sw_slice tenant;
    sw_ingesting held[HELD_MAX];
    sw_identity held_ids[HELD_MAX];
    size_t held_count;
    size_t held_bytes;
    uint64_t processed;
    uint64_t failed;
    bool must_wait; /* its files stay in the inbox. Those of their reports that were stored are then repeats */
} turn;

static bool is_passing(sw_status status)
{
    return status == SW_ERR_MEMORY || status == SW_ERR_BUSY || status == SW_ERR_IO;
}

static void conclude(turn *self, const char *name, sw_status status, const sw_error *error)
{
    sw_blob_key key = {self->tenant, SW_BLOBS_INBOX, name};
    if (status == SW_OK) {
        self->processed++;
    } else if (is_passing(status) ||
               sw_crash_backlog_add_failure(self->processor->source, key, &(sw_error){0}) != SW_OK) {
        sw_log(SW_LOG_DEBUG, "the crash report %s must wait: %s", name, error->detail);
        self->must_wait = true;
    } else {
        sw_log(SW_LOG_ERROR, "the crash report %s is kept, but will not be counted: %s", name, error->detail);
        self->failed++;
    }
}

static void store_held(turn *self)
{
    sw_ingest_recordings(self->processor->ingest, self->held, self->held_count);
    for (size_t i = 0; i < self->held_count; i++) {
        char name[SW_IDENTITY_TEXT_SIZE];
        const sw_upload_outcome *outcome = &self->held[i].waiter.outcome;
        conclude(self, sw_identity_format(self->held_ids[i], name), outcome->status, &outcome->error);
        sw_recording_destroy(self->held[i].recording);
    }
    self->held_count = self->held_bytes = 0;
}

/* The store knows a repeat that states no time only for a while, and the collector may have been down for longer. */
static sw_status is_stored(sw_source *source, const sw_recording *recording, bool *stored, sw_error *error)
{
    sw_selection selection = {.source = source,
                              .tenant = recording->tenant,
                              .service = recording->service,
                              .range = {recording->start_ns, recording->start_ns + 1}};
    sw_crash_header header = {0};
    sw_status status = sw_crash_look_up(&selection, (sw_crash_id){.upload = recording->identity}, &header, error);
    *stored = status == SW_OK;
    sw_crash_header_free(&header);
    return status == SW_ERR_NOT_FOUND ? SW_OK : status;
}

/* Holds the report's recording, unless that is stored already. */
static sw_status hold(turn *self, const sw_crash_report *report, sw_error *error)
{
    const sw_report_processor *processor = self->processor;
    sw_resolver resolver = {.symbols = processor->symbols, .tenant = self->tenant};
    sw_recording *recording = sw_recording_create();
    sw_status status = recording ? sw_report_to_recording(report, SW_REPORT_CRASHED_THREAD, &resolver, recording, error)
                                 : SW_FAIL_MEMORY(error);
    sw_resolver_free(&resolver);
    bool stored = false;
    if (status == SW_OK && report->arrival_ns < processor->interrupted_ns && !recording->states_time)
        status = is_stored(processor->source, recording, &stored, error);
    self->processed += stored;
    if (status != SW_OK || stored) {
        sw_recording_destroy(recording);
        return status;
    }
    /* The store's memory of repeats, and its retention, count from here. */
    recording->arrival_ns = sw_clock_now();
    self->held_ids[self->held_count] = recording->identity;
    self->held[self->held_count++].recording = recording;
    return SW_OK;
}

static void process_file(turn *self, const char *name)
{
    sw_blob_key key = {self->tenant, SW_BLOBS_INBOX, name};
    sw_crash_report report = {0};
    sw_error error;
    sw_status status = sw_crash_files_read_one(self->processor->source, key, &report, &error);
    if (status == SW_OK)
        status = hold(self, &report, &error);
    if (status != SW_OK && status != SW_ERR_NOT_FOUND)
        conclude(self, name, status, &error);
    store_held(self);
    sw_crash_report_free(&report);
    if (self->must_wait || status == SW_ERR_NOT_FOUND)
        return;
    status = sw_blobs_move(sw_source_blobs(self->processor->source), key, SW_BLOBS_REPORTS, &error);
    self->must_wait = status != SW_OK && status != SW_ERR_NOT_FOUND;
}

static void hold_pack(turn *self, const sw_pack *pack)
{
    sw_cursor in = sw_cursor_over(sw_buffer_slice(&pack->reports));
    for (size_t i = 0; i < pack->ids.count; i++) {
        char name[SW_IDENTITY_TEXT_SIZE];
        sw_slice bytes = sw_cursor_sized(&in);
        sw_crash_report report = {0};
        sw_error error;
        sw_status status = sw_crash_report_read(bytes, &report, &error);
        if (status == SW_OK)
            status = hold(self, &report, &error);
        if (status != SW_OK)
            conclude(self, sw_identity_format(pack->ids.items[i], name), status, &error);
        sw_crash_report_free(&report);
        self->held_bytes += bytes.size;
        if (self->held_count == HELD_MAX || self->held_bytes >= HELD_BYTES)
            store_held(self);
    }
}

/* Each report of a pack that cannot be read has failed. */
static void give_up_pack(turn *self, sw_packs *packs, const char *name, sw_status status, const sw_error *cause)
{
    sw_blob_list reports = {0};
    self->must_wait |=
        is_passing(status) || sw_packs_list_waiting(packs, self->tenant, name, &reports, &(sw_error){0}) != SW_OK;
    for (size_t i = 0; i < reports.count; i++)
        conclude(self, reports.items[i].name, status, cause);
    SW_VEC_FREE(&reports);
}

static size_t process_packs(turn *self, sw_packs *packs, const sw_blob_info *files, size_t count)
{
    sw_error error;
    size_t taken = 0;
    for (size_t reports = 0, bytes = 0; taken < count && sw_blob_is_pack(files[taken].name) && !self->must_wait &&
                                        reports < TURN_REPORTS && bytes < TURN_BYTES;
         taken++) {
        sw_pack pack = {0};
        sw_status status =
            sw_packs_read(packs, (sw_blob_key){self->tenant, SW_BLOBS_INBOX, files[taken].name}, &pack, &error);
        if (status == SW_OK)
            hold_pack(self, &pack);
        else if (status != SW_ERR_NOT_FOUND)
            give_up_pack(self, packs, files[taken].name, status, &error);
        reports += pack.ids.count;
        bytes += pack.reports.size;
        sw_pack_free(&pack);
    }
    store_held(self);
    self->must_wait = self->must_wait || sw_packs_move_to_reports(packs, self->tenant, files, taken, &error) != SW_OK;
    return taken;
}

size_t sw_report_processor_take(sw_report_processor *processor, sw_slice tenant, const sw_blob_info *files,
                                size_t count)
{
    turn self = {.processor = processor, .tenant = tenant};
    sw_packs *packs = sw_blobs_packs(sw_source_blobs(processor->source));
    size_t taken = 1;
    if (packs && sw_blob_is_pack(files[0].name))
        taken = process_packs(&self, packs, files, count);
    else
        process_file(&self, files[0].name);

    if (self.must_wait) {
        SW_BUDGET_FOR_BLOCK(budget, .class = SW_BUDGET_ESSENTIAL);
        processor->interrupted_ns = sw_clock_now();
        for (size_t i = 0; i < taken; i++)
            sw_key_set_add(&processor->postponed, sw_text(files[i].name));
        return taken;
    }
    sw_crash_inbox_counts *counts = processor->counts;
    counts->waiting -= SW_MIN(counts->waiting, self.processed + self.failed);
    counts->processed += self.processed;
    counts->failed += self.failed;
    return taken;
}
