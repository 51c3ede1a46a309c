/* Puts sentry-cli's chunks together, and stores the file that they make.
 *
 * It asks for the same file again until it is told that all is well, and two builds may send one file at once. So a
 * file that has been stored leaves a receipt among the pieces, which answers for its chunks once they are gone. */
#pragma once

#include "symbols/upload.h"
#include "symbols/uploaders/pieces.h"

typedef SW_VEC(sw_piece_name) sw_piece_names;

typedef struct {
    sw_piece_name checksum;
    sw_piece_names chunks;
    bool is_bundle;
    sw_symbol_upload upload; /* without its body */

    /* The result. */
    sw_piece_names missing; /* if there are any, nothing was done */
    sw_debug_id debug_id;   /* of a file that is no bundle */
} sw_assembly;

sw_status sw_assembly_run(sw_symbol_store *symbols, sw_assembly *assembly, sw_error *error);

/* Removes the chunks of a file that has been stored. Files may share chunks, so this comes after all of a request's. */
void sw_assembly_drop_chunks(sw_symbol_store *symbols, const sw_assembly *assembly);

void sw_assembly_free(sw_assembly *assembly);

/* For when symbols are deleted: the next upload must send them again. */
sw_status sw_assembly_forget_receipts(sw_symbol_store *symbols, sw_slice tenant, sw_error *error);

sw_pieces sw_upload_pieces(sw_symbol_store *symbols, const sw_symbol_upload *upload);
