/* The stateless half of an upload: decompress, recognise, read, validate. */
#pragma once

#include "model/recording.h"
#include "model/upload_options.h"

typedef struct {
    sw_recording *recording;
    sw_buffer input; /* the bytes that the recording borrows, if it does */
} sw_decoded;

/* Takes over `body`, leaving it empty, so that its memory is freed as soon as nothing needs it. It may be plain, gzip
 * or zstd. `decoded` must be freed whatever the result. */
sw_status sw_decode_upload(sw_buffer *body, const sw_upload_options *options, size_t inflated_bytes_max,
                           sw_decoded *decoded, sw_error *error);

/* When a sender says that the recording was made, for protocols in which the recording's own word counts for more. */
typedef struct {
    int64_t start_ns; /* each may be SW_ABSENT */
    int64_t duration_ns;
} sw_fallback_time;

/* The same, with a time for a recording that states none. */
sw_status sw_decode_upload_during(sw_buffer *body, const sw_upload_options *options, sw_fallback_time fallback,
                                  size_t inflated_bytes_max, sw_decoded *decoded, sw_error *error);

void sw_decoded_free(sw_decoded *decoded);
