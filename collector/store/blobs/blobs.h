/* Whole files that a tenant keeps beside its recordings, such as crash dumps and symbols. Any thread may call these.
 *
 * Each is checksummed, appears whole or not at all, and is durable once its call returns SW_OK. All count towards
 * --max-disk. A name is 1 to 160 letters, digits, '-', '_' and '.', neither starting with '.' nor ending in ".tmp".
 * One that does not exist gives SW_ERR_NOT_FOUND. Finding and listing touch no disk; in a cluster they ask the bucket,
 * except for symbols and settings. */
#pragma once

#include "base/files.h"

#define SW_BLOB_NAME_SIZE 161

typedef struct sw_blobs sw_blobs;

typedef enum {
    SW_BLOBS_INBOX,    /* acknowledged and not yet processed. Never removed; SW_ERR_BUSY past a quarter of --max-disk */
    SW_BLOBS_REPORTS,  /* removed by --retention and --max-disk */
    SW_BLOBS_SYMBOLS,  /* never removed; SW_ERR_LIMIT past half of --max-disk */
    SW_BLOBS_SETTINGS, /* small, and never removed */
    SW_BLOBS_CLIENTS,  /* what the processes of a cluster tell one another; removed after an hour */
    SW_BLOBS_PIECES,   /* of symbol files that are being uploaded; removed after an hour, and limited like the inbox */
    SW_BLOB_KINDS,
} sw_blob_kind;

typedef struct {
    sw_slice tenant;
    sw_blob_kind kind;
    const char *name;
} sw_blob_key;

typedef struct {
    char name[SW_BLOB_NAME_SIZE];
    uint64_t size;
    int64_t arrival_ns;
    uint32_t owner; /* as in file.h */
} sw_blob_info;

typedef SW_VEC(sw_blob_info) sw_blob_list;

/* Replaces any file of that key. */
sw_status sw_blobs_put(sw_blobs *blobs, sw_blob_key key, sw_slice content, sw_error *error);

/* Stores the file unless there is one of that key, which then stays as it is. */
sw_status sw_blobs_add(sw_blobs *blobs, sw_blob_key key, sw_slice content, bool *existed, sw_error *error);

/* The same, for a file whose room is to be shared out as that service's. */
sw_status sw_blobs_add_for(sw_blobs *blobs, sw_blob_key key, sw_slice service, sw_slice content, bool *existed,
                           sw_error *error);

/* Replaces what `content` holds. SW_ERR_CORRUPT if the file is damaged. */
sw_status sw_blobs_get(sw_blobs *blobs, sw_blob_key key, sw_buffer *content, sw_error *error);

/* `info` may be NULL. */
sw_status sw_blobs_look_up(sw_blobs *blobs, sw_blob_key key, sw_blob_info *info, sw_error *error);

/* The same where it cannot fail: for symbols and settings, and for any file of a directory. */
bool sw_blobs_find(sw_blobs *blobs, sw_blob_key key, sw_blob_info *info);

/* Gives a file another kind. It keeps its name and arrival, and replaces any file of its new key. After a crash during
 * the call it is found under one of the two kinds, or under both. */
sw_status sw_blobs_move(sw_blobs *blobs, sw_blob_key key, sw_blob_kind to, sw_error *error);

sw_status sw_blobs_remove(sw_blobs *blobs, sw_blob_key key, sw_error *error);

/* Removes the files whose names start with that of the key. */
sw_status sw_blobs_remove_all(sw_blobs *blobs, sw_blob_key prefix, sw_error *error);

/* Appends the tenant's files of that kind whose names start with `prefix`, in order of name. */
sw_status sw_blobs_list(sw_blobs *blobs, sw_slice tenant, sw_blob_kind kind, const char *prefix, sw_blob_list *list,
                        sw_error *error);

/* Adds the tenants that have a file of that kind. */
sw_status sw_blobs_list_tenants(sw_blobs *blobs, sw_blob_kind kind, sw_key_set *tenants, sw_error *error);

/* 0 while the tenant has no file of that kind. Otherwise it changes whenever those files do, and always to a number
 * that is new in this process, so it can key a cache. */
uint64_t sw_blobs_generation(sw_blobs *blobs, sw_slice tenant, sw_blob_kind kind);
