/* What Pyroscope's /ingest does to a pprof profile. */
#pragma once

#include "model/recording.h"

/* Applies the habits of the sender's profiler and its `sample_type_config`, which may be empty, to a recording that is
 * not yet finished, and names its profile. */
sw_status sw_pyroscope_describe_pprof(sw_recording *recording, sw_slice spy, sw_slice config, sw_error *error);

/* Turns the counters of a finished recording into amounts against a `prev_profile`, which was described and finished
 * likewise, so that it needs no baseline from the store. */
sw_status sw_pyroscope_subtract(sw_recording *recording, sw_recording *previous, sw_error *error);
