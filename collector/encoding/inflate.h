/* Undoes the compression of what senders upload.
 *
 * Each call writes into an empty buffer, which must be freed whatever the result, and refuses to write more than
 * `bytes_max`. A size that the input states is only a first guess. Data that would pass `bytes_max` is
 * SW_ERR_LIMIT however little memory is free, except in xz and bzip2. */
#pragma once

#include "base/buffer.h"
#include "base/status.h"

/* Whether it is gzip or zstd. Both are recognised by their first bytes, never by a name or a header. */
bool sw_is_compressed(sw_slice bytes);

/* A quick guess, from its first bytes, at whether gzip or zstd inflates to more than `bytes_max`. */
bool sw_looks_like_bomb(sw_slice bytes, size_t bytes_max);

/* Inflates every member of gzip or zstd. The output is also their window, so `bytes_max` bounds all their memory. */
sw_status sw_inflate(sw_slice compressed, size_t bytes_max, sw_buffer *plain, sw_error *error);

/* The same for zlib's format, which no first bytes tell. */
sw_status sw_inflate_zlib(sw_slice compressed, size_t bytes_max, sw_buffer *plain, sw_error *error);

/* For a crash reporter's file, which may also be xz or bzip2. It leaves `plain` without data if the bytes are not
 * compressed. */
sw_status sw_file_decompress(sw_slice bytes, size_t bytes_max, sw_buffer *plain, sw_error *error);

/* What a Content-Encoding lists, in the order in which it was applied. A zeroed one lists nothing. */
typedef struct {
    size_t count;
    uint8_t codecs[2];
} sw_content_codings;

/* Appends those of a header's value. SW_ERR_UNSUPPORTED for an unknown one, or too many. */
sw_status sw_content_codings_add(sw_content_codings *codings, sw_slice header, sw_error *error);

/* Replaces the body with its content, and takes each coding off the list once it is undone. Only the header tells
 * Brotli and deflate. Senders and proxies are often wrong about gzip and zstd, so there the bytes decide. */
sw_status sw_content_decode(sw_content_codings *codings, sw_buffer *body, size_t bytes_max, sw_error *error);
