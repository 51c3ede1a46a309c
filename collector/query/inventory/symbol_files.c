#include "query/inventory/symbol_files.h"

sw_status sw_symbol_files_query(const sw_selection *selection, size_t limit, sw_symbol_files *found, sw_error *error)
{
    sw_blob_list *listed = &found->unreadable; /* those are moved to its front */
    SW_TRY(sw_symbol_store_list(selection->symbols, selection->tenant, listed, error));
    found->count = listed->count;
    for (size_t i = 0; i < found->count; i++)
        found->bytes += listed->items[i].size;

    listed->count = 0;
    for (size_t i = 0; i < found->count && i < limit; i++) {
        if (selection->check)
            SW_TRY(selection->check(selection->check_context, error));
        sw_symbol_file file;
        sw_status status =
            sw_symbol_store_describe(selection->symbols, selection->tenant, &listed->items[i], &file, error);
        if (status == SW_OK && !SW_VEC_PUSH(&found->files, file))
            return SW_FAIL_MEMORY(error);
        if (status == SW_ERR_CORRUPT)
            listed->items[listed->count++] = listed->items[i];
        else if (status != SW_OK && status != SW_ERR_NOT_FOUND)
            return status;
    }
    return SW_OK;
}
