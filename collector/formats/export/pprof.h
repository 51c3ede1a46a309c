/* Writes pprof's profile.proto. */
#pragma once

#include "model/recording.h"

/* Writes every sample type, and the samples' stacks and attributes. Readers add values up in 64 bits, so a type whose
 * values add up to more is written in a coarser unit, and a comment says so. */
sw_status sw_pprof_write_plain(const sw_recording *recording, sw_buffer *out, sw_error *error);

/* The same gzipped, as a file is. */
sw_status sw_pprof_write(const sw_recording *recording, sw_buffer *out, sw_error *error);

/* The same, and readers open it at the sample type in this position. */
sw_status sw_pprof_write_showing(const sw_recording *recording, size_t type, sw_buffer *out, sw_error *error);
