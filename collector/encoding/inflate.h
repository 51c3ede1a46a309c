/* Undoes the compression of what senders upload.
 *
 * Each call writes into an empty buffer, which must be freed whatever the result, and refuses to write more than
 * `bytes_max`. A size that the input states is only a first guess. */
#pragma once

#include "base/buffer.h"
#include "base/status.h"

/* Whether it is gzip or zstd. Both are recognised by their first bytes, never by a name or a header. */
bool sw_is_compressed(sw_slice bytes);

/* Inflates every member of gzip or zstd. The output is also their window, so `bytes_max` bounds all their memory. */
sw_status sw_inflate(sw_slice compressed, size_t bytes_max, sw_buffer *plain, sw_error *error);

/* Crash reporters use more codecs. These two leave `plain` without data if the bytes are not compressed. A file may
 * also be xz or bzip2. A request's body may also be Brotli or deflate, which only its Content-Encoding tells. */
sw_status sw_file_decompress(sw_slice bytes, size_t bytes_max, sw_buffer *plain, sw_error *error);
sw_status sw_content_decode(sw_slice encoding, sw_slice body, size_t bytes_max, sw_buffer *plain, sw_error *error);
