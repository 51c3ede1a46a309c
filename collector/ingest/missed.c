#include "ingest/missed.h"

#include "model/finish.h"

sw_status sw_ingest_missed(sw_ingest *ingest, const sw_upload_options *options, const sw_layout *layout, int64_t count,
                           sw_error *error)
{
    sw_recording *note = sw_recording_create();
    if (!note)
        return SW_FAIL_MEMORY(error);
    note->layout = *layout;
    note->layout.format = sw_text(SW_MISSED_FORMAT);
    note->losses.left_out_uploads = count;
    sw_status status =
        sw_recording_finish(note, options, sw_identity_add_number((sw_identity){0}, options->arrival_ns), error);
    if (status == SW_OK)
        status = sw_series_limit_admit(&ingest->series, note, error);
    if (status == SW_OK) {
        sw_upload_outcome outcome = sw_sink_apply_and_wait(ingest->sink, note);
        status = outcome.status;
        *error = outcome.error;
    }
    sw_recording_destroy(note);
    return status;
}
