/* Writes the Firefox Profiler's processed format, in version 60, which the profiler upgrades as it loads it.
 *
 * Each track is a thread. Samples keep their lines, addresses and weights; every other record is a marker, and
 * counters and gauges are markers that are drawn as graphs. */
#pragma once

#include "formats/export_view.h"

/* Marks `out` as failed when memory runs out. */
void sw_firefox_write(sw_export_view *view, sw_buffer *out);
