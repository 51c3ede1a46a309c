#include "crash/envelope_intake.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/trusted_clock.h"
#include "crash/health/sessions.h"
#include "crash/report/scrub.h"
#include "formats/empty_records.h"
#include "formats/sentry/profile.h"
#include "ingest/missed.h"
#include "model/finish.h"

#define PROFILES_MAX 64
/* With this many reports waiting for a thread, none may be spent on a profile. */
#define BACKLOG_MAX 64
/* Sentry's SDKs send a profile when it ends, and let none last longer. */
#define PROFILE_LENGTH_MAX_NS SW_MINUTE

typedef struct {
    const sw_envelope_intake *intake;
    const sw_envelope *envelope;
    sw_budget budget;
    sw_recording *recordings[PROFILES_MAX];
    size_t unreadable;
    bool shed;
} envelope_profiles;

typedef sw_status profile_step(envelope_profiles *profiles, size_t index, sw_error *error);

static sw_upload_options options_of(const sw_envelope_intake *intake, const sw_crash_report *report)
{
    sw_upload_options options = sw_upload_options_default(intake->tenant, report->arrival_ns);
    options.latest_ns = sw_clock_latest();
    options.service = report->service;
    options.labels = report->labels.items;
    options.label_count = report->labels.count;
    return options;
}

static void count_unreadable(const sw_envelope_intake *intake, size_t count, const char *reason)
{
    if (count == 0)
        return;
    intake->ingest->unreadable_items += count;
    sw_log(SW_LOG_DEBUG, "an envelope's item was left out: %s", reason);
}

static sw_status decode_profile(envelope_profiles *profiles, size_t index, sw_error *error)
{
    sw_slice payload = profiles->envelope->profiles.items[index];
    SW_TRY(sw_empty_records_check(payload, error));
    sw_recording *recording = profiles->recordings[index] = sw_recording_create();
    if (!recording)
        return SW_FAIL_MEMORY(error);
    recording->layout.format = sw_text("sentry");
    SW_TRY(sw_sentry_profile_read(payload, profiles->envelope->transaction, recording, error));
    sw_upload_options options = options_of(profiles->intake, &profiles->envelope->report);
    return sw_recording_finish(recording, &options, sw_identity_add((sw_identity){0}, payload), error);
}

/* A profile that is past a limit is refused with the reason if nothing else came with it. */
static sw_status read_profile(envelope_profiles *profiles, size_t index, sw_error *error)
{
    const sw_envelope *envelope = profiles->envelope;
    sw_status status = decode_profile(profiles, index, error);
    bool is_too_large = status == SW_ERR_LIMIT || (status == SW_ERR_MEMORY && profiles->budget.can_never_fit);
    bool has_company = envelope->report.files.count + envelope->sessions.count + envelope->profiles.count > 1;
    if (status != SW_ERR_MALFORMED && !(is_too_large && has_company))
        return status;
    sw_recording_destroy(profiles->recordings[index]);
    profiles->recordings[index] = NULL;
    profiles->budget.can_never_fit = false;
    profiles->unreadable++;
    count_unreadable(profiles->intake, 1, error->detail);
    return SW_OK;
}

static sw_status store_profile(envelope_profiles *profiles, size_t index, sw_error *error)
{
    sw_recording *recording = profiles->recordings[index];
    return !recording || recording->holds_nothing ? SW_OK
                                                  : sw_ingest_recording(profiles->intake->ingest, recording, error);
}

/* In the profiles' budget. The job's own learns if they can never fit, since the refusal is worded from it. */
static sw_status for_each_profile(envelope_profiles *profiles, profile_step *step, sw_error *error)
{
    sw_budget *job = sw_budget_enter(&profiles->budget);
    sw_status status = SW_OK;
    for (size_t i = 0; status == SW_OK && !profiles->shed && i < profiles->envelope->profiles.count; i++) {
        if ((status = step(profiles, i, error)) != SW_OK)
            sw_error_locate(error, "profile %zu", i + 1);
    }
    sw_budget_enter(job);
    job->can_never_fit = profiles->budget.can_never_fit;
    profiles->shed |= status == SW_ERR_BUSY || (status == SW_ERR_MEMORY && !job->can_never_fit);
    return profiles->shed ? SW_OK : status;
}

sw_status sw_report_store(const sw_envelope_intake *intake, sw_crash_report *report, sw_report_receipt *receipt,
                          sw_error *error)
{
    SW_TRY(sw_crash_report_decompress(report, intake->ingest->inflated_bytes_max, error));
    if (!intake->ingest->keeps_secrets)
        SW_TRY(sw_crash_report_scrub(report, error));
    return sw_crash_inbox_accept(intake->inbox, intake->tenant, report, receipt, error);
}

static bool has_crash(const sw_crash_report *report)
{
    return sw_crash_report_file(report, SW_REPORT_EVENT) || sw_crash_report_file(report, SW_REPORT_MINIDUMP);
}

/* A second event was taken for an attachment. */
static bool promote_next_event(sw_crash_report *report, const sw_report_file **event)
{
    for (size_t i = (size_t)(*event - report->files.items) + 1; i < report->files.count; i++) {
        if (sw_slice_is(report->files.items[i].name, "event.json")) {
            report->files.items[i].kind = SW_REPORT_EVENT;
            *event = &report->files.items[i];
            return true;
        }
    }
    return false;
}

/* An event that cannot be read, or attachments that belong to none, are refused only if nothing else can be stored. */
static sw_status accept_report(const sw_envelope_intake *intake, sw_envelope *envelope, sw_error *error)
{
    sw_crash_report *report = &envelope->report;
    if (report->files.count == 0)
        return SW_OK;
    sw_report_receipt receipt;
    const sw_report_file *event = sw_crash_report_file(report, SW_REPORT_EVENT);
    sw_status status = SW_OK;
    if (has_crash(report) || report->event_id.size)
        status = sw_report_store(intake, report, &receipt, error);
    else
        status = SW_FAIL(error, SW_ERR_MALFORMED, "the envelope has attachments, but neither an event nor an event_id");
    if (status != SW_ERR_MALFORMED || has_crash(report))
        return status;

    count_unreadable(intake, 1, error->detail);
    if (event && report->files.count > 1 && (promote_next_event(report, &event) || report->event_id.size))
        status = sw_crash_inbox_accept(intake->inbox, intake->tenant, report, &receipt, error);
    if (status != SW_OK && (status != SW_ERR_MALFORMED || envelope->profiles.count + envelope->sessions.count == 0))
        return status;
    return event ? sw_crash_inbox_note_unreadable(intake->inbox, intake->tenant, report, error) : SW_OK;
}

/* Counts of sessions have no id, and two workers' are often alike. Where an SDK dates its envelopes, that tells them
 * from a retry. Python's does not, but neither does it ever send one twice. */
static sw_identity identify_sending(const sw_envelope_intake *intake, const sw_envelope *envelope)
{
    if (envelope->report.key.size)
        return sw_identity_add((sw_identity){0}, envelope->report.key);
    if (envelope->sent_at.size == 0 && sw_slice_starts_with(intake->client, "sentry.python"))
        return sw_identity_random();
    return sw_identity_add((sw_identity){0}, envelope->sent_at);
}

static sw_status store_sessions(const sw_envelope_intake *intake, const sw_envelope *envelope, sw_error *error)
{
    if (envelope->sessions.count == 0)
        return SW_OK;
    sw_session_batch batch = {.options = options_of(intake, &envelope->report)};
    sw_status status = SW_OK;
    for (size_t i = 0; status == SW_OK && i < envelope->sessions.count; i++)
        status = sw_session_batch_add(&batch, envelope->sessions.items[i], error);
    if (status == SW_OK)
        status = sw_session_batch_finish(&batch, identify_sending(intake, envelope), error);
    for (size_t i = 0; status == SW_OK && i < batch.recordings.count; i++)
        status = sw_ingest_recording(intake->ingest, batch.recordings.items[i], error);
    count_unreadable(intake, batch.unreadable, "it holds no session, or a count that is none");
    sw_session_batch_free(&batch);
    return status;
}

/* They get a 200, and never come again. The rest is stored, so a failure here refuses nothing. */
static void note_missed_profiles(const envelope_profiles *profiles, size_t count)
{
    sw_layout layout = {.type_count = 2,
                        .types = {{sw_text("samples"), sw_text("count"), SW_KIND_AMOUNT},
                                  {sw_text("wall"), sw_text("nanoseconds"), SW_KIND_AMOUNT}}};
    sw_upload_options options = options_of(profiles->intake, &profiles->envelope->report);
    options.duration_ns = PROFILE_LENGTH_MAX_NS;
    /* The store refuses a retry's note, since it has the same key. */
    sw_identity content = {0};
    for (size_t i = 0; i < profiles->envelope->profiles.count; i++)
        content = sw_identity_add(content, profiles->envelope->profiles.items[i]);
    options.idempotency_key = sw_slice_of(&content, sizeof content);
    sw_ingest_missed(profiles->intake->ingest, &options, &layout, (int64_t)count, &(sw_error){0});
}

sw_status sw_envelope_store(const sw_envelope_intake *intake, sw_envelope *envelope, bool *profiles_shed,
                            sw_error *error)
{
    size_t count = envelope->profiles.count;
    if (count > PROFILES_MAX)
        return SW_FAIL(error, SW_ERR_LIMIT, "the envelope has %zu profiles; the limit is %d", count, PROFILES_MAX);
    if (!intake->ingest->keeps_secrets)
        SW_TRY(sw_crash_report_scrub_labels(&envelope->report, error));
    const sw_budget *job = sw_budget_entered();
    envelope_profiles profiles = {.intake = intake,
                                  .envelope = envelope,
                                  .budget = {SW_BUDGET_REQUEST, .turn = job->turn, .held_bytes = job->held_bytes},
                                  .shed = count && intake->reports_waiting >= BACKLOG_MAX};
    sw_status status = for_each_profile(&profiles, read_profile, error);
    if (status == SW_OK)
        status = accept_report(intake, envelope, error);
    if (status == SW_OK)
        status = store_sessions(intake, envelope, error);
    if (status == SW_OK)
        status = for_each_profile(&profiles, store_profile, error);
    for (size_t i = 0; i < count; i++)
        sw_recording_destroy(profiles.recordings[i]);
    sw_budget_close(&profiles.budget);
    size_t missed = profiles.shed && envelope->report.files.count ? count : profiles.unreadable;
    if (status == SW_OK && missed)
        note_missed_profiles(&profiles, missed);
    *profiles_shed = profiles.shed;
    return status;
}
