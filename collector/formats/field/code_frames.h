/* The code frames of a Field capture. Only its first page of samples lists them, so stacks are built from
 * placeholders, which are filled in from a packed table: the page's own, or one that the capture's state kept. */
#pragma once

#include "encoding/json/reader.h"
#include "model/recording.h"

/* Packs `stackFrames`, with the paths of their `stackSources`. A failure shows in the document or in `out`. */
void sw_field_pack_code_frames(sw_recording *recording, sw_json code_frames, sw_json sources, sw_buffer *out);

/* Stands for the code frame with this id of Field's, which is not negative. */
sw_id sw_field_placeholder(sw_recording *recording, int64_t id);

/* Fills in every placeholder. Fails with SW_ERR_NOT_FOUND if the table lacks one. */
sw_status sw_field_fill_code_frames(sw_recording *recording, sw_slice packed, sw_error *error);
