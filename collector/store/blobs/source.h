/* What keeps blobs: a directory, or a cluster's bucket. The calls are those of blobs.h, given only valid names. */
#pragma once

#include "store/blobs/blobs.h"

extern const char *const sw_blob_kind_names[SW_BLOB_KINDS];

bool sw_blob_name_is_valid(sw_slice name);

/* As in file.h. */
uint32_t sw_blob_owner(sw_slice service);

sw_status sw_blob_refuse_missing(sw_blob_key key, sw_error *error);

/* The inbox, symbols and their pieces cannot be removed to make room, so each has a limit. One tenant may use it up,
 * and the others then still have an eighth as much each, until it is passed by a quarter. */
sw_status sw_blob_check_room(sw_blob_kind kind, uint64_t disk_bytes_max, uint64_t all_bytes, uint64_t own_bytes,
                             uint64_t size, sw_error *error);

struct sw_blobs {
    /* `existed` is NULL to replace. `owner` is as in file.h. */
    sw_status (*put)(sw_blobs *blobs, sw_blob_key key, uint32_t owner, sw_slice content, bool *existed,
                     sw_error *error);
    sw_status (*get)(sw_blobs *blobs, sw_blob_key key, sw_buffer *content, sw_error *error);
    sw_status (*look_up)(sw_blobs *blobs, sw_blob_key key, sw_blob_info *info, sw_error *error);
    sw_status (*move)(sw_blobs *blobs, sw_blob_key key, sw_blob_kind to, sw_error *error);
    sw_status (*remove)(sw_blobs *blobs, sw_blob_key key, sw_error *error);
    sw_status (*list)(sw_blobs *blobs, sw_blob_key prefix, sw_blob_list *list, sw_error *error);
    sw_status (*list_tenants)(sw_blobs *blobs, sw_blob_kind kind, sw_key_set *tenants, sw_error *error);
    uint64_t (*generation)(sw_blobs *blobs, sw_slice tenant, sw_blob_kind kind);
    struct sw_packs *packs; /* or NULL */
};
