/* One zstd frame whose size is known, as the collector's own files and messages hold them. */
#pragma once

#include <zstd.h>

#include "base/buffer.h"
#include "base/status.h"

/* Appends a frame that states its size. `out` shows any failure. A caller that makes many frames passes `compressor`,
 * which is made at the first call and is the caller's to free with ZSTD_freeCCtx; others pass NULL. */
void sw_zstd_compress(ZSTD_CCtx **compressor, sw_slice content, int level, sw_buffer *out);

/* Replaces what `content` holds. SW_ERR_CORRUPT unless the frame holds exactly `size` bytes. */
sw_status sw_zstd_decompress(sw_slice frame, size_t size, sw_buffer *content, sw_error *error);

/* Appends what a stream holds so far: its last frame need not have ended. On SW_ERR_CORRUPT, `content` has what came
 * before the damage. */
sw_status sw_zstd_stream_read(sw_slice stream, size_t bytes_max, sw_buffer *content, sw_error *error);

/* Kept until the calling thread ends, since making one costs more than a small frame. NULL when memory runs out. */
ZSTD_DCtx *sw_zstd_thread_decoder(void);
