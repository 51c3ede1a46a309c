/* The stateless half of an upload: decompress, recognise, read, validate. */
#pragma once

#include "model/recording.h"
#include "model/upload_options.h"

/* How many recordings one upload may hold. */
#define SW_RECORDINGS_PER_UPLOAD_MAX 8192

typedef struct sw_decoded {
    sw_recording *recording;
    sw_buffer input;         /* the bytes that the recording borrows, if it does */
    sw_identity content;     /* of all that it was made from */
    struct sw_decoded *next; /* the upload's next recording, if it holds several */
} sw_decoded;

/* Takes over `body`, leaving it empty, so that its memory is freed as soon as nothing needs it. It may be plain, gzip
 * or zstd. `decoded` must be freed whatever the result. */
sw_status sw_decode_upload(sw_buffer *body, const sw_upload_options *options, size_t inflated_bytes_max,
                           sw_decoded *decoded, sw_error *error);

/* The steps of sw_decode_upload, for protocols that say more about a recording between them. Reading includes
 * inflating. */
sw_status sw_decode_inflate(sw_buffer *bytes, size_t inflated_bytes_max, sw_error *error);
sw_status sw_decode_read(sw_buffer *body, const sw_upload_options *options, size_t inflated_bytes_max,
                         sw_decoded *decoded, sw_error *error);
sw_status sw_decode_finish(sw_decoded *decoded, const sw_upload_options *options, sw_error *error);

/* Makes it a valid upload of which nothing is stored. */
sw_status sw_decoded_hold_nothing(sw_decoded *decoded, sw_error *error);

/* Moves `added` to the end of a list. On failure the caller still owns it. */
sw_status sw_decoded_append(sw_decoded *last, sw_decoded *added, sw_error *error);

void sw_decoded_free(sw_decoded *decoded);
