#include "symbols/uploaders/pieces.h"

#include <nettle/sha1.h>

#include "symbols/debug_id.h"

static sw_piece_name name_of(const sw_build_id *digits)
{
    sw_piece_name name = {0};
    memcpy(name.text, digits->text, SW_CHECKSUM_DIGITS);
    return name;
}

sw_piece_name sw_piece_name_of(sw_slice content)
{
    uint8_t digest[SHA1_DIGEST_SIZE];
    struct sha1_ctx hash;
    sha1_init(&hash);
    if (content.size)
        sha1_update(&hash, content.size, content.data);
    sha1_digest(&hash, sizeof digest, digest);
    sw_build_id digits = sw_build_id_of_bytes(sw_slice_of(digest, sizeof digest));
    return name_of(&digits);
}

sw_status sw_piece_name_parse(sw_slice text, sw_piece_name *name, sw_error *error)
{
    sw_build_id digits = sw_build_id_parse(text);
    *name = name_of(&digits);
    if (text.size != SW_CHECKSUM_DIGITS || strlen(digits.text) != SW_CHECKSUM_DIGITS)
        return SW_FAIL(error, SW_ERR_MALFORMED, "\"%.*s\" is not %d hex digits", SW_QUOTE(text), SW_CHECKSUM_DIGITS);
    return SW_OK;
}

sw_status sw_pieces_put(const sw_pieces *pieces, const sw_piece_name *name, sw_slice content, sw_error *error)
{
    sw_blob_list waiting = {0};
    sw_status status = sw_blobs_list(pieces->blobs, pieces->tenant, SW_BLOBS_PIECES, "", &waiting, error);
    uint64_t bytes = content.size;
    size_t count = 1;
    for (size_t i = 0; i < waiting.count; i++) {
        bool is_other = strcmp(waiting.items[i].name, name->text) != 0;
        bytes += is_other ? waiting.items[i].size : 0;
        count += is_other;
    }
    SW_VEC_FREE(&waiting);
    SW_TRY(status);
    if (count > SW_PIECES_MAX || bytes / 2 > pieces->file_bytes_max)
        return SW_FAIL(error, SW_ERR_LIMIT,
                       "the chunks that wait to be put together would pass %d, or twice --max-inflated; upload fewer "
                       "files at a time. Chunks that are left over expire after an hour",
                       SW_PIECES_MAX);
    return sw_blobs_put(pieces->blobs, sw_piece_key(pieces, name->text), content, error);
}

void sw_pieces_drop(const sw_pieces *pieces, const sw_piece_name *name)
{
    (void)sw_blobs_remove(pieces->blobs, sw_piece_key(pieces, name->text), &(sw_error){0});
}
