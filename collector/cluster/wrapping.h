/* How messages and manifests travel: an envelope (base/files.h) around one zstd frame that states its size. */
#pragma once

#include "base/buffer.h"
#include "base/status.h"

/* `out` must be empty, and shows any failure, also one of `content`. */
void sw_wrap(const char magic[8], uint64_t version, const sw_buffer *content, sw_buffer *out);

/* Fails as sw_envelope_unwrap does. `content` must be empty, and be freed whatever the result. */
sw_status sw_unwrap(sw_slice bytes, const char magic[8], uint64_t version, sw_buffer *content, sw_error *error);
