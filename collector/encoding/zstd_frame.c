#define ZSTD_STATIC_LINKING_ONLY /* for the allocator hooks */
#include "encoding/zstd_frame.h"

#include <pthread.h>
#include <zstd_errors.h>

#include "encoding/allocator.h"

static pthread_key_t decoder_key;

static void free_decoder(void *decoder)
{
    ZSTD_freeDCtx(decoder);
}

__attribute__((constructor)) static void make_decoder_key(void)
{
    pthread_key_create(&decoder_key, free_decoder);
}

ZSTD_DCtx *sw_zstd_thread_decoder(void)
{
    if (!pthread_getspecific(decoder_key))
        pthread_setspecific(decoder_key, ZSTD_createDCtx());
    return pthread_getspecific(decoder_key);
}

void sw_zstd_compress(ZSTD_CCtx **compressor, sw_slice content, int level, sw_buffer *out)
{
    if (compressor && !*compressor)
        *compressor = ZSTD_createCCtx_advanced((ZSTD_customMem){sw_hook_allocate, sw_hook_free, NULL});
    size_t room = ZSTD_compressBound(content.size);
    out->failed |= compressor && !*compressor;
    if (out->failed || !sw_buffer_reserve(out, room))
        return;
    uint8_t *frame = out->data + out->size;
    size_t size = compressor ? ZSTD_compressCCtx(*compressor, frame, room, content.data, content.size, level)
                             : ZSTD_compress(frame, room, content.data, content.size, level);
    out->failed = ZSTD_isError(size);
    out->size += out->failed ? 0 : size;
}

sw_status sw_zstd_decompress(sw_slice frame, size_t size, sw_buffer *content, sw_error *error)
{
    ZSTD_DCtx *decoder = sw_zstd_thread_decoder();
    sw_buffer_clear(content);
    if (!decoder || !sw_buffer_reserve(content, size))
        return SW_FAIL_MEMORY(error);
    if (ZSTD_decompressDCtx(decoder, content->data, size, frame.data, frame.size) != size)
        return SW_FAIL(error, SW_ERR_CORRUPT, "it does not decompress");
    content->size = size;
    return SW_OK;
}

sw_status sw_zstd_stream_read(sw_slice stream, size_t bytes_max, sw_buffer *content, sw_error *error)
{
    ZSTD_DCtx *decoder = ZSTD_createDCtx_advanced((ZSTD_customMem){sw_hook_allocate, sw_hook_free, NULL});
    ZSTD_inBuffer in = {.src = stream.data, .size = stream.size};
    size_t result = 0;
    bool has_more = true;
    while (has_more && content->size <= bytes_max && decoder && sw_buffer_reserve(content, ZSTD_BLOCKSIZE_MAX)) {
        ZSTD_outBuffer out = {.dst = content->data + content->size, .size = ZSTD_BLOCKSIZE_MAX};
        result = ZSTD_decompressStream(decoder, &out, &in);
        content->size += out.pos;
        has_more = !ZSTD_isError(result) && (in.pos < in.size || out.pos == out.size);
    }
    ZSTD_freeDCtx(decoder);
    if (content->size > bytes_max)
        return SW_FAIL(error, SW_ERR_LIMIT,
                       "the zstd data inflates to more than the limit of %zu bytes (--max-inflated)", bytes_max);
    if (has_more || ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation)
        return SW_FAIL_MEMORY(error);
    return ZSTD_isError(result) ? SW_FAIL(error, SW_ERR_CORRUPT, "the zstd data is damaged") : SW_OK;
}
