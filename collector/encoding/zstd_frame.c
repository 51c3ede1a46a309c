#define ZSTD_STATIC_LINKING_ONLY /* for the allocator hooks */
#include "encoding/zstd_frame.h"

#include <pthread.h>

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
