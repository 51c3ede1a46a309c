/* Writes the Firefox Profiler's processed format, in version 60, which the profiler upgrades as it loads it.
 *
 * Each track is a thread. Samples keep their lines, addresses and weights; every other record is a marker, and
 * counters and gauges are markers that are drawn as graphs. */
#pragma once

#include "formats/export/view.h"

/* `type` is the position of the samples' type in the recording's layout, or SW_NO_TYPE. */
sw_status sw_firefox_write(const sw_recording *recording, size_t type, sw_buffer *out, sw_error *error);
