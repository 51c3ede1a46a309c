#include "store/blobs/pack.h"

#include <zstd.h>

#include "base/cursor.h"
#include "encoding/inflate.h"

#define COMPRESSION_LEVEL 3
#define PLAIN_BYTES_MAX (SW_PACK_REPORTS_MAX * (SW_PACKED_REPORT_BYTES_MAX + SW_VARINT_BYTES_MAX))

bool sw_pack_add(sw_pack *pack, sw_identity id, sw_slice report)
{
    sw_buffer_put_sized(&pack->reports, report);
    return !pack->reports.failed && SW_VEC_PUSH(&pack->ids, id);
}

bool sw_pack_find(const sw_pack *pack, sw_identity id, sw_slice *report)
{
    size_t position = 0;
    while (position < pack->ids.count && !sw_identity_equal(pack->ids.items[position], id))
        position++;
    if (position == pack->ids.count)
        return false;
    sw_cursor in = sw_cursor_over(sw_buffer_slice(&pack->reports));
    for (size_t i = 0; report && i <= position; i++)
        *report = sw_cursor_sized(&in);
    return true;
}

sw_status sw_pack_encode(const sw_pack *pack, sw_buffer *out, sw_error *error)
{
    sw_buffer_put_fixed64(out, pack->ids.count);
    for (size_t i = 0; i < pack->ids.count; i++) {
        sw_buffer_put_fixed64(out, pack->ids.items[i].high);
        sw_buffer_put_fixed64(out, pack->ids.items[i].low);
    }
    sw_buffer_put_fixed64(out, sw_checksum(sw_buffer_slice(out)));
    size_t room = ZSTD_compressBound(pack->reports.size);
    if (out->failed || !sw_buffer_reserve(out, room))
        return SW_FAIL_MEMORY(error);
    size_t size = ZSTD_compress(out->data + out->size, room, pack->reports.data, pack->reports.size, COMPRESSION_LEVEL);
    if (ZSTD_isError(size))
        return SW_FAIL_MEMORY(error);
    out->size += size;
    return SW_OK;
}

static sw_status take_ids(sw_cursor *in, sw_identity_list *ids, sw_error *error)
{
    const uint8_t *start = in->next;
    uint64_t count = sw_cursor_fixed64(in);
    if (count > SW_PACK_REPORTS_MAX)
        count = sw_cursor_fail(in);
    sw_cursor listed = sw_cursor_over(sw_cursor_bytes(in, count * sizeof(sw_identity)));
    uint64_t checksum = sw_checksum(sw_slice_of(start, (size_t)(in->next - start)));
    if (sw_cursor_fixed64(in) != checksum || in->failed)
        return SW_FAIL(error, SW_ERR_CORRUPT, "the pack's list of reports is damaged");
    if (!SW_VEC_EXTEND(ids, count))
        return SW_FAIL_MEMORY(error);
    for (size_t i = 0; i < count; i++) {
        ids->items[i].high = sw_cursor_fixed64(&listed);
        ids->items[i].low = sw_cursor_fixed64(&listed);
    }
    return SW_OK;
}

sw_status sw_pack_decode_ids(sw_slice head, sw_pack *pack, sw_error *error)
{
    sw_cursor in = sw_cursor_over(head);
    return take_ids(&in, &pack->ids, error);
}

sw_status sw_pack_decode(sw_slice bytes, sw_pack *pack, sw_error *error)
{
    sw_cursor in = sw_cursor_over(bytes);
    SW_TRY(take_ids(&in, &pack->ids, error));
    sw_status status = sw_inflate(sw_cursor_bytes(&in, sw_cursor_left(&in)), PLAIN_BYTES_MAX, &pack->reports, error);
    if (status != SW_OK)
        return status == SW_ERR_MEMORY ? status : SW_ERR_CORRUPT;
    in = sw_cursor_over(sw_buffer_slice(&pack->reports));
    for (size_t i = 0; i < pack->ids.count; i++)
        sw_cursor_sized(&in);
    return in.failed || sw_cursor_left(&in) ? SW_FAIL(error, SW_ERR_CORRUPT, "the pack is damaged") : SW_OK;
}

void sw_pack_free(sw_pack *pack)
{
    SW_VEC_FREE(&pack->ids);
    sw_buffer_free(&pack->reports);
    *pack = (sw_pack){0};
}
