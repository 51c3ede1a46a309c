#include "store/chunk/section.h"

#include <inttypes.h>

#include "base/hash.h"
#include "encoding/zstd_frame.h"

#define TOO_SMALL_TO_COMPRESS 24
#define STREAM_BYTES_MAX (UINT64_C(1) << 36)

void sw_section_place_write(const sw_section_place *place, sw_buffer *out)
{
    sw_buffer_put_varint(out, place->size);
    if (place->size == 0)
        return;
    sw_buffer_put_varint(out, place->offset);
    sw_buffer_put_fixed64(out, place->checksum);
}

sw_section_place sw_section_place_read(sw_cursor *in)
{
    sw_section_place place = {.size = sw_cursor_varint(in)};
    if (place.size == 0)
        return place;
    place.offset = sw_cursor_varint(in);
    place.checksum = sw_cursor_fixed64(in);
    return place;
}

/* The compressed content if that is smaller, and otherwise the content itself. */
static sw_slice compress(sw_section_writer *writer, sw_slice content, sw_effort effort)
{
    if (effort == SW_EFFORT_NONE || content.size < TOO_SMALL_TO_COMPRESS)
        return content;
    /* Past a few megabytes, what a thorough search costs would hold up sealing. */
    int level = effort == SW_EFFORT_THOROUGH && content.size < (size_t)2 << 20 ? 9 : 1;
    sw_buffer *frame = &writer->scratch;
    sw_buffer_clear(frame);
    sw_zstd_compress(&writer->compressor, content, level, frame);
    writer->bytes.failed |= frame->failed;
    return !frame->failed && frame->size < content.size ? sw_buffer_slice(frame) : content;
}

void sw_section_add(sw_section_writer *writer, size_t stream, const sw_buffer *content, sw_effort effort)
{
    writer->bytes.failed |= content->failed;
    if (content->size == 0)
        return;
    sw_buffer_put_varint(&writer->bytes, stream);
    sw_buffer_put_varint(&writer->bytes, content->size);
    sw_buffer_put_sized(&writer->bytes, compress(writer, sw_buffer_slice(content), effort));
}

void sw_section_writer_free(sw_section_writer *writer)
{
    sw_buffer_free(&writer->bytes);
    sw_buffer_free(&writer->scratch);
    ZSTD_freeCCtx(writer->compressor);
    writer->compressor = NULL;
}

sw_status sw_section_open(sw_section *section, const sw_section_place *place, sw_error *error)
{
    for (size_t stream = 0; stream < SW_SECTION_STREAMS_MAX; stream++) {
        section->streams[stream].stored = (sw_slice){0};
        section->streams[stream].size = 0;
        section->streams[stream].inflated = false;
    }
    sw_cursor in = sw_cursor_over(sw_buffer_slice(&section->bytes));
    if (place->size && sw_checksum(sw_buffer_slice(&section->bytes)) != place->checksum)
        return SW_FAIL(error, SW_ERR_CORRUPT, "the checksum of the section at byte %" PRIu64 " does not match",
                       place->offset);
    while (sw_cursor_left(&in) > 0) {
        size_t stream = sw_cursor_below(&in, SW_SECTION_STREAMS_MAX);
        section->streams[stream].size = sw_cursor_below(&in, STREAM_BYTES_MAX);
        section->streams[stream].stored = sw_cursor_sized(&in);
    }
    if (in.failed)
        return SW_FAIL(error, SW_ERR_CORRUPT, "the section at byte %" PRIu64 " does not decode", place->offset);
    return SW_OK;
}

sw_status sw_section_stream(sw_section *section, size_t stream, sw_slice *content, sw_error *error)
{
    sw_slice stored = section->streams[stream].stored;
    size_t size = section->streams[stream].size;
    sw_buffer *inflated = &section->streams[stream].content;
    *content = stored;
    if (stored.size == size)
        return SW_OK;

    if (!section->streams[stream].inflated) {
        sw_status status = sw_zstd_decompress(stored, size, inflated, error);
        if (status == SW_ERR_CORRUPT)
            return SW_FAIL(error, status, "stream %zu of a section does not decompress", stream);
        SW_TRY(status);
        section->streams[stream].inflated = true;
    }
    *content = sw_slice_of(inflated->data, size);
    return SW_OK;
}

void sw_section_free(sw_section *section)
{
    sw_buffer_free(&section->bytes);
    for (size_t stream = 0; stream < SW_SECTION_STREAMS_MAX; stream++)
        sw_buffer_free(&section->streams[stream].content);
}
