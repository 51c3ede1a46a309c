#include "symbols/uploaders/assembly.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/hash.h"
#include "symbols/uploaders/bundle.h"

#define RECEIPT_PREFIX "done-"

typedef struct {
    char prefix[sizeof RECEIPT_PREFIX + 16]; /* the same for all of a service's release */
    char name[SW_BLOB_NAME_SIZE];
} receipt_name;

sw_pieces sw_upload_pieces(sw_symbol_store *symbols, const sw_symbol_upload *upload)
{
    return (sw_pieces){sw_symbol_store_blobs(symbols), upload->tenant, upload->inflated_bytes_max};
}

static receipt_name receipt_of(const sw_assembly *assembly)
{
    const sw_symbol_upload *upload = &assembly->upload;
    sw_identity key = sw_identity_add(sw_identity_add((sw_identity){0}, upload->service), upload->release);
    receipt_name receipt;
    (void)snprintf(receipt.prefix, sizeof receipt.prefix, RECEIPT_PREFIX "%016" PRIx64, key.low);
    (void)snprintf(receipt.name, sizeof receipt.name, "%s-%s-%016" PRIx64, receipt.prefix, assembly->checksum.text,
                   sw_identity_add(key, upload->name).low);
    return receipt;
}

static sw_status find_missing(const sw_pieces *pieces, sw_assembly *assembly, sw_error *error)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < assembly->chunks.count; i++) {
        sw_blob_info info = {0};
        sw_status status =
            sw_blobs_look_up(pieces->blobs, sw_piece_key(pieces, assembly->chunks.items[i].text), &info, error);
        if (status == SW_ERR_NOT_FOUND)
            status = SW_VEC_PUSH(&assembly->missing, assembly->chunks.items[i]) ? SW_OK : SW_FAIL_MEMORY(error);
        SW_TRY(status);
        bytes += info.size;
    }
    if (bytes > pieces->file_bytes_max)
        return SW_FAIL(error, SW_ERR_LIMIT, "the file has more than %zu bytes, the limit of --max-inflated",
                       pieces->file_bytes_max);
    return SW_OK;
}

/* A chunk that is damaged, or has just been used up, is missing too. */
static sw_status join(const sw_pieces *pieces, sw_assembly *assembly, sw_buffer *file, sw_error *error)
{
    sw_buffer chunk = {0};
    sw_status status = SW_OK;
    for (size_t i = 0; status == SW_OK && i < assembly->chunks.count; i++) {
        status = sw_blobs_get(pieces->blobs, sw_piece_key(pieces, assembly->chunks.items[i].text), &chunk, error);
        if (status == SW_OK)
            sw_buffer_put(file, sw_buffer_slice(&chunk));
        else if (status == SW_ERR_NOT_FOUND || status == SW_ERR_CORRUPT)
            status = SW_VEC_PUSH(&assembly->missing, assembly->chunks.items[i]) ? SW_OK : SW_FAIL_MEMORY(error);
    }
    sw_buffer_free(&chunk);
    return status == SW_OK && file->failed ? SW_FAIL_MEMORY(error) : status;
}

static sw_status store(sw_symbol_store *symbols, sw_assembly *assembly, sw_buffer *file, sw_error *error)
{
    if (strcmp(sw_piece_name_of(sw_buffer_slice(file)).text, assembly->checksum.text) != 0)
        return SW_FAIL(error, SW_ERR_MALFORMED, "the chunks do not make a file with the checksum %s",
                       assembly->checksum.text);
    sw_symbol_upload upload = assembly->upload;
    upload.body = file;
    if (assembly->is_bundle)
        return sw_bundle_store(symbols, &upload, error);
    sw_symbols_outcome outcome;
    sw_buffer warnings = {0};
    sw_status status = sw_symbol_store_upload(symbols, &upload, &outcome, &warnings, error);
    if (status == SW_OK)
        assembly->debug_id = outcome.file.facts.debug_id;
    sw_buffer_free(&warnings);
    return status;
}

static sw_status leave_receipt(const sw_pieces *pieces, const sw_assembly *assembly, sw_error *error)
{
    receipt_name receipt = receipt_of(assembly);
    /* The release's newest bundle counts, so an earlier one that is sent again must be stored again. */
    if (assembly->upload.release.size)
        SW_TRY(sw_blobs_remove_all(pieces->blobs, sw_piece_key(pieces, receipt.prefix), error));
    return sw_blobs_put(pieces->blobs, sw_piece_key(pieces, receipt.name), sw_text(assembly->debug_id.text), error);
}

sw_status sw_assembly_run(sw_symbol_store *symbols, sw_assembly *assembly, sw_error *error)
{
    sw_pieces pieces = sw_upload_pieces(symbols, &assembly->upload);
    sw_buffer file = {0};
    sw_status status = find_missing(&pieces, assembly, error);
    if (status == SW_OK && !assembly->missing.count)
        status = join(&pieces, assembly, &file, error);
    if (status == SW_OK && !assembly->missing.count) {
        status = store(symbols, assembly, &file, error);
        if (status == SW_OK)
            status = leave_receipt(&pieces, assembly, error);
    } else if (status == SW_OK &&
               sw_blobs_get(pieces.blobs, sw_piece_key(&pieces, receipt_of(assembly).name), &file, error) == SW_OK) {
        assembly->debug_id = sw_debug_id_parse(sw_buffer_slice(&file));
        assembly->missing.count = 0;
        assembly->chunks.count = 0; /* any that are there are another file's */
    }
    sw_buffer_free(&file);
    return status;
}

void sw_assembly_drop_chunks(sw_symbol_store *symbols, const sw_assembly *assembly)
{
    sw_pieces pieces = sw_upload_pieces(symbols, &assembly->upload);
    for (size_t i = 0; i < assembly->chunks.count; i++)
        sw_pieces_drop(&pieces, &assembly->chunks.items[i]);
}

void sw_assembly_free(sw_assembly *assembly)
{
    SW_VEC_FREE(&assembly->chunks);
    SW_VEC_FREE(&assembly->missing);
}

sw_status sw_assembly_forget_receipts(sw_symbol_store *symbols, sw_slice tenant, sw_error *error)
{
    return sw_blobs_remove_all(sw_symbol_store_blobs(symbols), (sw_blob_key){tenant, SW_BLOBS_PIECES, RECEIPT_PREFIX},
                               error);
}
