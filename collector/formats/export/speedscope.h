/* Writes speedscope's own JSON. It cannot show a negative value, so those are left out. */
#pragma once

#include "formats/export/view.h"

/* One profile of all the samples; then one for each thread, in order of time; then each track's spans, render frames,
 * pauses and waits. */
sw_status sw_speedscope_write(const sw_recording *recording, size_t type, sw_buffer *out, sw_error *error);

/* Only one profile, of the sums of the recording's first sample type. */
sw_status sw_speedscope_write_sums(const sw_recording *recording, sw_buffer *out, sw_error *error);
