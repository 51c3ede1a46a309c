#include "crash/envelope_intake.h"

#include "base/clock.h"
#include "base/trusted_clock.h"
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
    bool shed;
} envelope_profiles;

typedef sw_status profile_step(envelope_profiles *profiles, size_t index, sw_error *error);

static sw_upload_options options_of(const envelope_profiles *profiles)
{
    const sw_crash_report *report = &profiles->envelope->report;
    sw_upload_options options = sw_upload_options_default(profiles->intake->tenant, report->arrival_ns);
    options.latest_ns = sw_clock_latest();
    options.service = report->service;
    options.labels = report->labels.items;
    options.label_count = report->labels.count;
    return options;
}

static sw_status read_profile(envelope_profiles *profiles, size_t index, sw_error *error)
{
    sw_slice payload = profiles->envelope->profiles.items[index];
    SW_TRY(sw_empty_records_check(payload, error));
    sw_recording *recording = profiles->recordings[index] = sw_recording_create();
    if (!recording)
        return SW_FAIL_MEMORY(error);
    recording->layout.format = sw_text("sentry");
    SW_TRY(sw_sentry_profile_read(payload, profiles->envelope->transaction, recording, error));
    sw_upload_options options = options_of(profiles);
    return sw_recording_finish(recording, &options, sw_identity_add((sw_identity){0}, payload), error);
}

static sw_status store_profile(envelope_profiles *profiles, size_t index, sw_error *error)
{
    sw_recording *recording = profiles->recordings[index];
    return recording->holds_nothing ? SW_OK : sw_ingest_recording(profiles->intake->ingest, recording, error);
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

static sw_status accept_report(const sw_envelope_intake *intake, sw_crash_report *report, sw_error *error)
{
    bool has_crash = sw_crash_report_file(report, SW_REPORT_EVENT) || sw_crash_report_file(report, SW_REPORT_MINIDUMP);
    if (report->files.count == 0)
        return SW_OK;
    if (!has_crash && !report->event_id.size)
        return SW_FAIL(error, SW_ERR_MALFORMED, "the envelope has attachments, but neither an event nor an event_id");
    sw_report_receipt receipt;
    return sw_crash_inbox_accept(intake->inbox, intake->tenant, report, &receipt, error);
}

/* Beside a report they get its 200, and never come again. The report is stored, so a failure here refuses nothing. */
static void note_shed_profiles(const envelope_profiles *profiles)
{
    sw_layout layout = {.type_count = 2,
                        .types = {{sw_text("samples"), sw_text("count"), SW_KIND_AMOUNT},
                                  {sw_text("wall"), sw_text("nanoseconds"), SW_KIND_AMOUNT}}};
    sw_upload_options options = options_of(profiles);
    options.duration_ns = PROFILE_LENGTH_MAX_NS;
    sw_ingest_missed(profiles->intake->ingest, &options, &layout, (int64_t)profiles->envelope->profiles.count,
                     &(sw_error){0});
}

sw_status sw_envelope_store(const sw_envelope_intake *intake, sw_envelope *envelope, bool *profiles_shed,
                            sw_error *error)
{
    size_t count = envelope->profiles.count;
    if (count > PROFILES_MAX)
        return SW_FAIL(error, SW_ERR_LIMIT, "the envelope has %zu profiles; the limit is %d", count, PROFILES_MAX);
    const sw_budget *job = sw_budget_entered();
    envelope_profiles profiles = {.intake = intake,
                                  .envelope = envelope,
                                  .budget = {SW_BUDGET_REQUEST, .turn = job->turn, .held_bytes = job->held_bytes},
                                  .shed = count && intake->reports_waiting >= BACKLOG_MAX};
    sw_status status = for_each_profile(&profiles, read_profile, error);
    if (status == SW_OK)
        status = accept_report(intake, &envelope->report, error);
    if (status == SW_OK)
        status = for_each_profile(&profiles, store_profile, error);
    for (size_t i = 0; i < count; i++)
        sw_recording_destroy(profiles.recordings[i]);
    sw_budget_close(&profiles.budget);
    if (status == SW_OK && profiles.shed && envelope->report.files.count)
        note_shed_profiles(&profiles);
    *profiles_shed = profiles.shed;
    return status;
}
