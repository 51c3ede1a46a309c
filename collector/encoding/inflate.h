/* Undoes gzip and zstd. Both are recognised by their first bytes, never by a name or a header. */
#pragma once

#include "base/buffer.h"
#include "base/status.h"

bool sw_is_compressed(sw_slice bytes);

/* Inflates every member of `compressed` into an empty buffer, which must be freed whatever the result. A size that the
 * input states is only a first guess. The output is also the decoder's window, so `bytes_max` bounds all its memory. */
sw_status sw_inflate(sw_slice compressed, size_t bytes_max, sw_buffer *plain, sw_error *error);
