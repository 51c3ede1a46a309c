#include "api/sentry/profiles.h"

#include "api/collector.h"
#include "formats/sentry/profile.h"
#include "http/reply.h"
#include "model/finish.h"

#define PROFILES_MAX 64
/* With this many reports waiting for a worker, none may be spent on a profile. */
#define BACKLOG_MAX 64

static sw_status read_profile(const sw_request *request, const sw_envelope *envelope, sw_slice payload,
                              sw_sentry_profiles *profiles, sw_error *error)
{
    sw_recording *recording = SW_VEC_RESERVE(&profiles->recordings, 1) ? sw_recording_create() : NULL;
    if (!recording)
        return SW_FAIL_MEMORY(error);
    profiles->recordings.items[profiles->recordings.count++] = recording;
    recording->layout.format = sw_text("sentry");
    SW_TRY(sw_sentry_profile_read(payload, envelope->transaction, recording, error));
    sw_upload_options options = sw_upload_options_default(request->tenant, request->now_ns);
    options.service = envelope->report.service;
    options.labels = envelope->report.labels.items;
    options.label_count = envelope->report.labels.count;
    return sw_recording_finish(recording, &options, sw_identity_add((sw_identity){0}, payload), error);
}

static bool is_overload(sw_status status, const sw_budget *budget)
{
    return status == SW_ERR_BUSY || (status == SW_ERR_MEMORY && !budget->can_never_fit);
}

sw_status sw_sentry_profiles_read(const sw_request *request, const sw_envelope *envelope, sw_sentry_profiles *profiles,
                                  sw_error *error)
{
    size_t count = envelope->profiles.count;
    if (count > PROFILES_MAX)
        return SW_FAIL(error, SW_ERR_LIMIT, "the envelope has %zu profiles; the limit is %d", count, PROFILES_MAX);
    profiles->shed = count && sw_workers_queued(request->collector->server.workers[SW_ROUTE_REPORT]) >= BACKLOG_MAX;
    SW_BUDGET_FOR_BLOCK(budget, .class = SW_BUDGET_REQUEST, .turn = sw_budget_entered()->turn);
    sw_status status = SW_OK;
    for (size_t i = 0; status == SW_OK && !profiles->shed && i < count; i++) {
        status = read_profile(request, envelope, envelope->profiles.items[i], profiles, error);
        if (status != SW_OK)
            sw_error_locate(error, "profile %zu", i + 1);
    }
    profiles->shed |= is_overload(status, &budget);
    return profiles->shed ? SW_OK : status;
}

sw_status sw_sentry_profiles_store(const sw_request *request, const sw_envelope *envelope, sw_sentry_profiles *profiles,
                                   sw_response *response, sw_error *error)
{
    SW_BUDGET_FOR_BLOCK(budget, .class = SW_BUDGET_REQUEST, .turn = sw_budget_entered()->turn);
    sw_status status = SW_OK;
    for (size_t i = 0; status == SW_OK && !profiles->shed && i < profiles->recordings.count; i++) {
        if (!profiles->recordings.items[i]->holds_nothing)
            status = sw_ingest_recording(&request->collector->ingest, profiles->recordings.items[i], error);
    }
    if (!profiles->shed && !is_overload(status, &budget))
        return status;
    if (envelope->report.files.count == 0)
        sw_response_set_problem(response, SW_HTTP_TOO_MANY_REQUESTS, "the collector is too busy for profiles");
    response->headers[0] = (sw_header){"X-Sentry-Rate-Limits", "10:profile;profile_chunk;profile_chunk_ui:project"};
    return SW_OK;
}

void sw_sentry_profiles_free(sw_sentry_profiles *profiles)
{
    for (size_t i = 0; i < profiles->recordings.count; i++)
        sw_recording_destroy(profiles->recordings.items[i]);
    SW_VEC_FREE(&profiles->recordings);
}
