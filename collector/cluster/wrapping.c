#include "cluster/wrapping.h"

#include "base/files.h"
#include "encoding/zstd_frame.h"

#define LEVEL 1

void sw_wrap(const char magic[8], uint64_t version, const sw_buffer *content, sw_buffer *out)
{
    sw_buffer frame = {.failed = content->failed};
    sw_zstd_compress(NULL, sw_buffer_slice(content), LEVEL, &frame);
    if (frame.failed)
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
    return sw_zstd_decompress(frame, size, content, error);
}
