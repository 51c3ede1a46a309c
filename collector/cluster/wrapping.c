#include "cluster/wrapping.h"

#include <zstd.h>
#include <zstd_errors.h>

#include "base/files.h"

#define LEVEL 1

void sw_wrap(const char magic[8], uint64_t version, const sw_buffer *content, sw_buffer *out)
{
    sw_buffer frame = {0};
    size_t bound = ZSTD_compressBound(content->size);
    if (!content->failed && sw_buffer_reserve(&frame, bound))
        frame.size = ZSTD_compress(frame.data, bound, content->data, content->size, LEVEL);
    if (frame.size == 0 || ZSTD_isError(frame.size))
        out->failed = true;
    else
        sw_envelope_wrap(magic, version, sw_buffer_slice(&frame), out);
    sw_buffer_free(&frame);
}

sw_status sw_unwrap(sw_slice bytes, const char magic[8], uint64_t version, sw_buffer *content, sw_error *error)
{
    sw_slice frame;
    SW_TRY(sw_envelope_unwrap(bytes, magic, version, &frame, error));
    unsigned long long size = ZSTD_getFrameContentSize(frame.data, frame.size);
    if (size > UINT32_MAX)
        return SW_FAIL(error, SW_ERR_CORRUPT, "it does not state its size");
    if (!sw_buffer_reserve(content, size))
        return SW_FAIL_MEMORY(error);
    size_t made = ZSTD_decompress(content->data, size, frame.data, frame.size);
    if (ZSTD_getErrorCode(made) == ZSTD_error_memory_allocation)
        return SW_FAIL_MEMORY(error);
    if (made != size)
        return SW_FAIL(error, SW_ERR_CORRUPT, "it does not decompress");
    content->size = size;
    return SW_OK;
}
