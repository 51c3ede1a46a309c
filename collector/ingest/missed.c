#include "ingest/missed.h"

#include "model/finish.h"

/* NULL when memory runs out. It borrows the layout's names. */
static sw_recording *create_note(const sw_layout *layout, int64_t count)
{
    sw_recording *note = sw_recording_create();
    if (!note)
        return NULL;
    note->layout = *layout;
    note->layout.format = sw_text(SW_MISSED_FORMAT);
    for (size_t i = 0; i < layout->type_count; i++) {
        if (layout->types[i].kind == SW_KIND_CUMULATIVE)
            note->layout.types[i].kind = SW_KIND_AMOUNT;
    }
    note->losses.left_out_uploads = count;
    return note;
}

sw_status sw_ingest_missed(sw_ingest *ingest, const sw_upload_options *options, const sw_layout *layout, int64_t count,
                           sw_error *error)
{
    sw_recording *note = create_note(layout, count);
    if (!note)
        return SW_FAIL_MEMORY(error);
    sw_status status =
        sw_recording_finish(note, options, sw_identity_add_number((sw_identity){0}, options->arrival_ns), error);
    if (status == SW_OK)
        status = sw_series_limit_admit(&ingest->series, &note, 1, error);
    if (status == SW_OK) {
        sw_upload_outcome outcome = sw_sink_apply_and_wait(ingest->sink, note);
        status = outcome.status;
        *error = outcome.error;
    }
    sw_recording_destroy(note);
    return status;
}

sw_upload_outcome sw_sink_apply_missed(sw_sink *sink, const sw_recording *refused)
{
    sw_upload_outcome outcome = {0};
    sw_recording *note = create_note(&refused->layout, 1);
    if (!note) {
        outcome.status = SW_FAIL_MEMORY(&outcome.error);
        return outcome;
    }
    note->tenant = refused->tenant;
    note->service = refused->service;
    note->series = refused->series;
    note->arrival_ns = refused->arrival_ns;
    note->start_ns = refused->start_ns;
    note->duration_ns = refused->duration_ns;
    note->identity = sw_identity_add_number(refused->identity, (int64_t)refused->content_hash);
    note->repeatable = true;
    outcome = sw_sink_apply_and_wait(sink, note);
    sw_recording_destroy(note);
    return outcome;
}
