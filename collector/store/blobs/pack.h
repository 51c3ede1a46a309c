/* A pack: small reports that are compressed together, as the content of one blob.
 *
 *     fixed64 count  (fixed64 high half  fixed64 low half of an id)...  fixed64 checksum of the bytes before it
 *     one zstd frame of the reports, each sized, in the order of their ids
 *
 * The ids have a checksum of their own, so that they can be read without the rest. */
#pragma once

#include "base/buffer.h"
#include "base/hash.h"
#include "base/status.h"
#include "base/vec.h"

#define SW_PACK_REPORTS_MAX 512
#define SW_PACKED_REPORT_BYTES_MAX ((size_t)256 << 10)
/* The ids lie within so many bytes of the start. */
#define SW_PACK_HEAD_BYTES_MAX (((size_t)SW_PACK_REPORTS_MAX + 1) * 16)

typedef SW_VEC(sw_identity) sw_identity_list;

/* A zeroed pack is empty. */
typedef struct {
    sw_identity_list ids;
    sw_buffer reports; /* take each with sw_cursor_sized */
} sw_pack;

/* False when memory runs out. */
bool sw_pack_add(sw_pack *pack, sw_identity id, sw_slice report);

/* `report` may be NULL. It borrows from the pack. */
bool sw_pack_find(const sw_pack *pack, sw_identity id, sw_slice *report);

/* Appends to an empty buffer. */
sw_status sw_pack_encode(const sw_pack *pack, sw_buffer *out, sw_error *error);

/* Each fills an empty pack, to be freed whatever the result. SW_ERR_CORRUPT if the bytes are not one. */
sw_status sw_pack_decode(sw_slice bytes, sw_pack *pack, sw_error *error);
sw_status sw_pack_decode_ids(sw_slice head, sw_pack *pack, sw_error *error);

/* It is empty afterwards. */
void sw_pack_free(sw_pack *pack);
