/* A profile as a native batch: its symbols, tracks, samples and losses. Other records and labels are not written. */
#pragma once

#include "model/recording.h"

/* Takes a recording as its reader left it, before sw_recording_finish. `out` shows any failure. */
void sw_native_write_profile(const sw_recording *recording, sw_buffer *out);
