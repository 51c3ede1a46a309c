#include "store/blobs/source.h"

#include "base/hash.h"

const char *const sw_blob_kind_names[SW_BLOB_KINDS] = {"inbox", "reports", "symbols", "settings", "clients", "pieces"};

bool sw_blob_name_is_valid(sw_slice name)
{
    static const char allowed[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.";
    for (size_t i = 0; i < name.size; i++) {
        if (!memchr(allowed, name.data[i], sizeof allowed - 1))
            return false;
    }
    return name.size > 0 && name.size < SW_BLOB_NAME_SIZE && name.data[0] != '.' &&
           !sw_slice_ends_with(name, SW_UNFINISHED_SUFFIX);
}

static bool is_valid(sw_blob_key key)
{
    return sw_blob_name_is_valid(key.tenant) && sw_blob_name_is_valid(sw_text(key.name));
}

sw_status sw_blob_refuse_missing(sw_blob_key key, sw_error *error)
{
    return SW_FAIL(error, SW_ERR_NOT_FOUND, "there is no stored file %.160s", key.name);
}

uint32_t sw_blob_owner(sw_slice service)
{
    return service.size ? (uint32_t)sw_checksum(service) : 0;
}

sw_status sw_blobs_add_for(sw_blobs *blobs, sw_blob_key key, sw_slice service, sw_slice content, bool *existed,
                           sw_error *error)
{
    return is_valid(key) ? blobs->put(blobs, key, sw_blob_owner(service), content, existed, error)
                         : SW_FAIL(error, SW_ERR_MALFORMED, "\"%.160s\" cannot name a stored file", key.name);
}

sw_status sw_blobs_add(sw_blobs *blobs, sw_blob_key key, sw_slice content, bool *existed, sw_error *error)
{
    return sw_blobs_add_for(blobs, key, (sw_slice){0}, content, existed, error);
}

sw_status sw_blobs_put(sw_blobs *blobs, sw_blob_key key, sw_slice content, sw_error *error)
{
    return sw_blobs_add(blobs, key, content, NULL, error);
}

sw_status sw_blobs_get(sw_blobs *blobs, sw_blob_key key, sw_buffer *content, sw_error *error)
{
    return is_valid(key) ? blobs->get(blobs, key, content, error) : sw_blob_refuse_missing(key, error);
}

sw_status sw_blobs_look_up(sw_blobs *blobs, sw_blob_key key, sw_blob_info *info, sw_error *error)
{
    sw_status status =
        is_valid(key) ? blobs->look_up(blobs, key, info ? info : &(sw_blob_info){0}, error) : SW_ERR_NOT_FOUND;
    return status == SW_ERR_NOT_FOUND ? sw_blob_refuse_missing(key, error) : status;
}

bool sw_blobs_find(sw_blobs *blobs, sw_blob_key key, sw_blob_info *info)
{
    return is_valid(key) && blobs->look_up(blobs, key, info ? info : &(sw_blob_info){0}, &(sw_error){0}) == SW_OK;
}

sw_status sw_blobs_move(sw_blobs *blobs, sw_blob_key key, sw_blob_kind to, sw_error *error)
{
    return is_valid(key) ? blobs->move(blobs, key, to, error) : sw_blob_refuse_missing(key, error);
}

sw_status sw_blobs_remove(sw_blobs *blobs, sw_blob_key key, sw_error *error)
{
    return is_valid(key) ? blobs->remove(blobs, key, error) : sw_blob_refuse_missing(key, error);
}

sw_status sw_blobs_remove_all(sw_blobs *blobs, sw_blob_key prefix, sw_error *error)
{
    sw_blob_list list = {0};
    sw_status status = blobs->list(blobs, prefix, &list, error);
    for (size_t i = 0; status == SW_OK && i < list.count; i++) {
        status = sw_blobs_remove(blobs, (sw_blob_key){prefix.tenant, prefix.kind, list.items[i].name}, error);
        status = status == SW_ERR_NOT_FOUND ? SW_OK : status;
    }
    SW_VEC_FREE(&list);
    return status;
}

sw_status sw_blobs_list(sw_blobs *blobs, sw_slice tenant, sw_blob_kind kind, const char *prefix, sw_blob_list *list,
                        sw_error *error)
{
    return blobs->list(blobs, (sw_blob_key){tenant, kind, prefix}, list, error);
}

sw_status sw_blobs_list_tenants(sw_blobs *blobs, sw_blob_kind kind, sw_key_set *tenants, sw_error *error)
{
    return blobs->list_tenants(blobs, kind, tenants, error);
}

uint64_t sw_blobs_generation(sw_blobs *blobs, sw_slice tenant, sw_blob_kind kind)
{
    return blobs->generation(blobs, tenant, kind);
}

sw_status sw_blob_check_room(sw_blob_kind kind, uint64_t disk_bytes_max, uint64_t all_bytes, uint64_t own_bytes,
                             uint64_t size, sw_error *error)
{
    uint64_t held = all_bytes + size;
    uint64_t limit = disk_bytes_max / (kind == SW_BLOBS_SYMBOLS ? 2 : 4);
    bool is_modest = own_bytes + size <= limit / 8;
    if (limit == 0 || held <= limit + (is_modest ? limit / 4 : 0) ||
        (kind != SW_BLOBS_INBOX && kind != SW_BLOBS_SYMBOLS && kind != SW_BLOBS_PIECES))
        return SW_OK;
    if (kind == SW_BLOBS_PIECES)
        return SW_FAIL(error, SW_ERR_LIMIT, "chunks that wait would take more than a quarter of --max-disk");
    if (kind == SW_BLOBS_SYMBOLS)
        return SW_FAIL(error, SW_ERR_LIMIT, "symbols would take more than half of --max-disk; delete some");
    return SW_FAIL(error, size > limit ? SW_ERR_LIMIT : SW_ERR_BUSY,
                   "reports that wait to be processed would take more than a quarter of --max-disk");
}
