/* The step that joins a page of a Field capture to the pages before it. */
#pragma once

#include "model/paging.h"

/* How far a capture had come when a page was written. The values are stored. */
typedef enum {
    SW_FIELD_RECORDING,
    SW_FIELD_PROCESSING,
    SW_FIELD_FINISHED,
    SW_FIELD_SAVED,
} sw_field_stage;

/* The step's input. */
typedef struct {
    sw_page page;
    sw_field_stage stage;
    size_t code_frame_count;
    sw_slice code_frames; /* the page's own packed table, if it has one; then its placeholders are filled in already */
    const int64_t *lane_ids; /* Field's ids of the lanes, which are the first tracks */
} sw_field_page;

sw_status sw_field_run_step(sw_recording *recording, sw_slice previous, sw_buffer *next, sw_error *error);

/* Its sw_step_codec (formats/format.h). */
void sw_field_step_write(const sw_recording *recording, sw_buffer *out);
sw_status sw_field_step_read(sw_cursor *in, sw_recording *recording, sw_error *error);
