/* The pieces of files that sentry-cli and sym_upload send ahead of the request that puts them together. They are stored
 * files, so that any process of a cluster can take the next request, and are removed once used, or after an hour. */
#pragma once

#include "store/blobs/blobs.h"

#define SW_PIECES_MAX 8192
#define SW_CHECKSUM_DIGITS 40

/* One tenant's. */
typedef struct {
    sw_blobs *blobs;
    sw_slice tenant;
    size_t file_bytes_max; /* twice this may wait */
} sw_pieces;

typedef struct {
    char text[SW_CHECKSUM_DIGITS + 1];
} sw_piece_name;

/* The SHA-1 of the content, in hex digits. */
sw_piece_name sw_piece_name_of(sw_slice content);

/* Takes 40 hex digits. */
sw_status sw_piece_name_parse(sw_slice text, sw_piece_name *name, sw_error *error);

/* SW_ERR_LIMIT if too much would be waiting. */
sw_status sw_pieces_put(const sw_pieces *pieces, const sw_piece_name *name, sw_slice content, sw_error *error);

static inline sw_blob_key sw_piece_key(const sw_pieces *pieces, const char *name)
{
    return (sw_blob_key){pieces->tenant, SW_BLOBS_PIECES, name};
}

/* A piece that cannot be removed expires. */
void sw_pieces_drop(const sw_pieces *pieces, const sw_piece_name *name);
