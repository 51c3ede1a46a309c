/* The compressions that crash reporters use, beyond the gzip and zstd of encoding/inflate.h.
 *
 * Both calls leave `plain` empty, without data, if the bytes are not compressed. It must be freed whatever the result.
 */
#pragma once

#include "base/buffer.h"
#include "base/status.h"

/* Undoes gzip, zstd, xz or bzip2, which their first bytes tell. */
sw_status sw_file_decompress(sw_slice bytes, size_t bytes_max, sw_buffer *plain, sw_error *error);

/* The same for a request's body. Brotli and deflate have no such bytes, and go by its Content-Encoding. */
sw_status sw_content_decode(sw_slice encoding, sw_slice body, size_t bytes_max, sw_buffer *plain, sw_error *error);
