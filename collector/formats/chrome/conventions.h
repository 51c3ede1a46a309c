/* What Chrome's events mean, in its JSON traces and in its Perfetto traces alike. */
#pragma once

#include "formats/common/trace_builder.h"

bool sw_chrome_is_main_thread(sw_slice name);

/* Whether a slice of this name stops its thread for the garbage collector. */
bool sw_chrome_is_pause(sw_slice name);

/* Adds a gauge for each of a counter event's arguments. `id` may be empty. */
void sw_chrome_add_readings(sw_trace *trace, sw_id process, sw_slice name, sw_slice id, sw_id arguments,
                            int64_t time_ns);
