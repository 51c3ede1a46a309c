#include "http/body.h"

/* Memory is taken as bytes arrive, since a sender may declare a body and never send it. This much is taken on trust,
 * so that a usual body needs one allocation. */
#define FIRST_ROOM_BYTES ((size_t)64 << 10)

sw_status sw_body_read_codings(const sw_request *request, sw_content_codings *codings, sw_error *error)
{
    for (size_t i = 0; i < request->header_count; i++) {
        if (sw_slice_is_word(request->headers[i].name, "Content-Encoding"))
            SW_TRY(sw_content_codings_add(codings, request->headers[i].value, error));
    }
    return SW_OK;
}

sw_status sw_body_check_size(uint64_t size, size_t limit, sw_error *error)
{
    if (size > limit)
        return SW_FAIL(error, SW_ERR_LIMIT, "the body is larger than the limit of %zu bytes (--max-body)", limit);
    if (size > sw_share_bytes(SW_SHARE_REQUESTS))
        return SW_FAIL(error, SW_ERR_LIMIT, "the body is larger than the %zu MiB that --max-memory leaves for requests",
                       sw_share_bytes(SW_SHARE_REQUESTS) >> 20);
    return SW_OK;
}

sw_status sw_body_receive(sw_buffer *body, sw_slice bytes, int64_t declared_size, size_t limit, sw_error *error)
{
    size_t needed = body->size + bytes.size;
    SW_TRY(sw_body_check_size(needed, limit, error));
    if (needed > body->capacity) {
        size_t most = declared_size >= 0 ? (size_t)declared_size : sw_share_bytes(SW_SHARE_UNSIZED_BODY);
        size_t capacity = SW_MAX(needed + needed / 2, FIRST_ROOM_BYTES);
        capacity = SW_MAX(SW_MIN(capacity, most), needed);
        uint8_t *data = sw_resize(body->data, capacity, 1);
        if (!data)
            return SW_FAIL_MEMORY(error);
        body->data = data;
        body->capacity = capacity;
    }
    sw_buffer_put(body, bytes);
    return SW_OK;
}
