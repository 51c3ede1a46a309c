/* Writes Chrome's trace-event JSON, for Perfetto, chrome://tracing and speedscope.
 *
 * A track's spans are the slices of one thread. Its render frames, pauses, waits and marks each get a thread
 * beside it, since slices on one thread must nest; those that still do not nest become asynchronous events. Samples
 * are drawn as flame charts in a process of their own, which every viewer shows, and speedscope shows first. */
#pragma once

#include "formats/export/view.h"

/* `type` is the position of the samples' type in the recording's layout, or SW_NO_TYPE. */
sw_status sw_chrome_write(const sw_recording *recording, size_t type, sw_buffer *out, sw_error *error);
