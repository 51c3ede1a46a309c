#include "symbols/sources.h"

#include "base/hash.h"
#include "base/utf8.h"

static sw_path name_of(const sw_wanted *file)
{
    char hash[SW_IDENTITY_TEXT_SIZE];
    return sw_path_make(SW_SOURCE_PREFIX "%s-%s", sw_debug_id_of_text(file->build_id).text,
                        sw_identity_format(sw_identity_add((sw_identity){0}, file->name), hash));
}

static sw_blob_key key_of(sw_slice tenant, const char *name)
{
    return (sw_blob_key){tenant, SW_BLOBS_SYMBOLS, name};
}

sw_status sw_sources_put(sw_symbol_store *symbols, const sw_wanted *file, sw_slice text, sw_error *error)
{
    sw_buffer repaired = {0};
    if (!sw_utf8_is_clean(text)) {
        if (!sw_buffer_reserve(&repaired, 3 * text.size))
            return SW_FAIL_MEMORY(error);
        text = sw_slice_of(repaired.data, sw_utf8_repair(text, repaired.data, 3 * text.size));
    }
    sw_status status =
        sw_blobs_put(sw_symbol_store_blobs(symbols), key_of(file->tenant, name_of(file).text), text, error);
    sw_buffer_free(&repaired);
    return status;
}

bool sw_sources_has(sw_symbol_store *symbols, const sw_wanted *file)
{
    return sw_blobs_find(sw_symbol_store_blobs(symbols), key_of(file->tenant, name_of(file).text), NULL);
}

sw_status sw_sources_get(sw_symbol_store *symbols, const sw_wanted *file, sw_buffer *text, sw_error *error)
{
    sw_status status =
        sw_sources_has(symbols, file)
            ? sw_blobs_get(sw_symbol_store_blobs(symbols), key_of(file->tenant, name_of(file).text), text, error)
            : SW_ERR_NOT_FOUND;
    if (status != SW_OK)
        text->size = 0;
    return status == SW_ERR_MEMORY ? status : SW_OK;
}

sw_status sw_sources_remove(sw_blobs *blobs, sw_slice tenant, const sw_debug_id *id, sw_error *error)
{
    return sw_blobs_remove_all(blobs, key_of(tenant, sw_path_make(SW_SOURCE_PREFIX "%s-", id->text).text), error);
}
