/* The body of Pyroscope's POST /ingest, in any of its formats, named as Pyroscope names it. */
#pragma once

#include "formats/decode.h"

/* What the request's parameters and headers say. */
typedef struct {
    sw_slice application; /* `name` without its labels, which are in the options */
    sw_slice format;
    sw_slice content_type;
    sw_slice spy;
    double rate_hz;   /* or 0 */
    int64_t from_ns;  /* or SW_ABSENT */
    int64_t until_ns; /* or SW_ABSENT */
} sw_pyroscope_sender;

/* Like sw_decode_upload. */
sw_status sw_pyroscope_decode(sw_buffer *body, const sw_pyroscope_sender *sender, const sw_upload_options *options,
                              size_t inflated_bytes_max, sw_decoded *decoded, sw_error *error);

/* Labels that start with "__" are instructions to Pyroscope, except the one that tells a process from its siblings. */
static inline bool sw_pyroscope_keeps_label(sw_slice name)
{
    return !sw_slice_starts_with(name, "__") || sw_slice_is(name, "__session_id__");
}
