#include "ingest/ingest.h"

#include "base/clock.h"
#include "ingest/scrub/recording.h"
#include "symbols/naming.h"

static bool is_empty(const sw_recording *recording)
{
    const sw_losses *losses = &recording->losses;
    bool has_content = recording->layout.type_count || losses->dropped_samples || losses->dropped_spans ||
                       losses->dropped_other || losses->overhead_ns || losses->skipped_records;
    for (size_t table = 0; table < SW_TABLES; table++)
        has_content |= recording->tables[table].rows > 0;
    return !has_content;
}

static sw_status admit_several(sw_ingest *ingest, sw_decoded *decoded, sw_error *error)
{
    SW_VEC(sw_recording *) recordings = {0};
    sw_status status = SW_OK;
    for (; status == SW_OK && decoded; decoded = decoded->next) {
        decoded->recording->admitted = true;
        if (!decoded->recording->holds_nothing && !SW_VEC_PUSH(&recordings, decoded->recording))
            status = SW_FAIL_MEMORY(error);
    }
    if (status == SW_OK && recordings.count && ingest->sink->admits)
        status = ingest->sink->admits(ingest->sink, recordings.items, recordings.count, error);
    if (status == SW_OK && recordings.count)
        status = sw_series_limit_admit(&ingest->series, recordings.items, recordings.count, error);
    SW_VEC_FREE(&recordings);
    return status;
}

/* Every recording of the upload is valid and admitted before any is stored. */
static sw_status decode_and_admit(sw_ingest *ingest, sw_incoming *upload, sw_error *error)
{
    size_t bytes_max = ingest->inflated_bytes_max;
    SW_TRY(upload->decode ? upload->decode(upload->decode_context, upload, error)
                          : sw_decode_upload(&upload->body, &upload->options, bytes_max, &upload->decoded, error));
    sw_recording *first = upload->decoded.recording;
    for (sw_decoded *each = &upload->decoded; upload->is_dry_run && each; each = each->next)
        each->recording->holds_nothing = true;
    if (first->holds_nothing)
        return SW_OK;
    if (!ingest->keeps_secrets)
        SW_TRY(sw_scrub_recording(first, error));
    first->holds_nothing = upload->asks_for_orders && !upload->decoded.next && is_empty(first);
    return upload->decoded.next ? admit_several(ingest, &upload->decoded, error)
                                : sw_series_limit_admit(&ingest->series, &first, 1, error);
}

static void apply(sw_ingest *ingest, sw_recording *recording, bool more_coming, sw_upload_done *done, void *context)
{
    sw_recording_want_symbols(recording, ingest->symbols);
    ingest->sink->apply(ingest->sink, recording, more_coming, done, context);
}

static void gather(void *context, const sw_upload_outcome *outcome)
{
    sw_incoming *upload = context;
    if (outcome->status != SW_OK && !atomic_exchange(&upload->failed, true))
        upload->outcome = *outcome;
    if (!outcome->duplicate)
        upload->any_new = true;
    if (--upload->open > 0)
        return;
    sw_upload_outcome whole = upload->outcome;
    whole.duplicate = !upload->failed && !upload->any_new;
    if (upload->failed)
        sw_partial_uploads_remember(upload->partials, upload->partial);
    upload->done(upload->done_context, &whole);
}

void sw_ingest_upload(sw_ingest *ingest, sw_incoming *upload, bool more_coming, sw_upload_done *done, void *context)
{
    sw_upload_outcome outcome = {0};
    outcome.status = decode_and_admit(ingest, upload, &outcome.error);
    if (outcome.status != SW_OK || upload->decoded.recording->holds_nothing) {
        done(context, &outcome);
        return;
    }
    char used[SW_TIME_TEXT_SIZE];
    if (upload->time_unit)
        sw_recording_warn(
            upload->decoded.recording, "the time %.*s is too large for seconds; it was read as %s, giving %s",
            SW_QUOTE(upload->stated_time), upload->time_unit, sw_time_format(upload->options.start_ns, used));
    if (upload->decoded.next) {
        upload->partials = &ingest->partials;
        upload->partial = sw_partial_uploads_identify(&ingest->partials, &upload->decoded);
        upload->open = 1;
        upload->done = done;
        upload->done_context = context;
        for (sw_decoded *each = &upload->decoded; each && !upload->failed; each = each->next) {
            upload->open++;
            apply(ingest, each->recording, each->next != NULL, gather, upload);
        }
        gather(upload, &(sw_upload_outcome){.duplicate = true}); /* no more follow */
        return;
    }
    /* The reply needs none of the input. Freed here, and not after the sync, its memory is still in this core's cache
     * for the next upload. `upload` itself may be gone by then. */
    sw_buffer input = upload->decoded.input;
    upload->decoded.input = (sw_buffer){0};
    apply(ingest, upload->decoded.recording, more_coming, done, context);
    sw_buffer_free(&input);
}

void sw_ingest_announce(sw_ingest *ingest, const sw_decoded *decoded)
{
    for (; decoded; decoded = decoded->next) {
        if (!decoded->recording->holds_nothing)
            ingest->announce(ingest->announce_context, decoded->recording);
    }
}

void sw_ingest_recordings(sw_ingest *ingest, sw_ingesting *items, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        sw_waiter_init(&items[i].waiter);
        sw_upload_outcome refusal = {0};
        refusal.status = sw_series_limit_admit(&ingest->series, &items[i].recording, 1, &refusal.error);
        if (refusal.status == SW_OK)
            apply(ingest, items[i].recording, i + 1 < count, sw_waiter_wake, &items[i].waiter);
        else
            sw_waiter_wake(&items[i].waiter, &refusal);
    }
    for (size_t i = 0; i < count; i++) {
        sw_upload_outcome outcome = sw_waiter_wait(&items[i].waiter);
        if (outcome.status == SW_OK && !outcome.duplicate)
            sw_ingest_announce(ingest, &(sw_decoded){.recording = items[i].recording});
    }
}

sw_status sw_ingest_recording(sw_ingest *ingest, sw_recording *recording, sw_error *error)
{
    sw_ingesting item = {.recording = recording};
    sw_ingest_recordings(ingest, &item, 1);
    if (item.waiter.outcome.status != SW_OK)
        *error = item.waiter.outcome.error;
    return item.waiter.outcome.status;
}

void sw_incoming_free(sw_incoming *upload)
{
    SW_VEC_FREE(&upload->labels);
    sw_buffer_free(&upload->body);
    sw_decoded_free(&upload->decoded);
}
