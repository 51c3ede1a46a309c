/* Which blobs there are, in memory. The caller does the locking. A zeroed index is empty. */
#pragma once

#include <sys/queue.h>

#include "store/blobs/blobs.h"
#include "store/blobs/file.h"

typedef struct sw_blob_entry {
    TAILQ_ENTRY(sw_blob_entry) by_arrival; /* reports only */
    sw_slice tenant;                       /* the index's own copy */
    uint64_t size;
    int64_t arrival_ns;
    uint32_t owner;
    char name[];
} sw_blob_entry;

/* One owner's reports. It lasts while it has any, or a write of one is in progress. */
typedef struct {
    TAILQ_HEAD(sw_report_list, sw_blob_entry) entries; /* oldest first */
    uint32_t owner;
    size_t users;
    uint64_t bytes;
} sw_report_queue;

/* One tenant's blobs of one kind. */
typedef struct {
    SW_VEC(sw_blob_entry *) entries; /* in order of name */
    size_t promised;                 /* places in `entries` kept for writes in progress */
    uint64_t generation;
    uint64_t bytes;
    SW_VEC(sw_report_queue *) queues; /* reports only; in order of owner */
} sw_blob_group;

typedef struct {
    sw_key_set tenants;
    SW_VEC(sw_blob_group) groups; /* SW_BLOB_KINDS for each tenant */
    uint64_t bytes[SW_BLOB_KINDS];
} sw_blob_index;

void sw_blob_index_free(sw_blob_index *index);

/* NULL for a tenant that never had a blob. Valid until the next sw_blob_index_prepare. */
sw_blob_group *sw_blob_index_group(sw_blob_index *index, sw_slice tenant, sw_blob_kind kind);

/* NULL if the owner has no report. */
sw_report_queue *sw_blob_group_queue(const sw_blob_group *group, uint32_t owner);

const sw_blob_entry *sw_blob_index_find(sw_blob_index *index, sw_blob_key key);

/* Each appends, and is false when memory runs out. */
bool sw_blob_index_list(sw_blob_index *index, sw_blob_key prefix, size_t count_max, sw_blob_list *list);
bool sw_blob_index_list_tenants(sw_blob_index *index, sw_blob_kind kind, sw_key_set *tenants);

uint64_t sw_blob_entry_disk_bytes(const sw_blob_entry *entry);
void sw_blob_entry_describe(const sw_blob_entry *entry, sw_blob_info *info);

/* Takes all the memory that adding a blob needs, so that nothing can fail once its file is written. NULL when memory
 * runs out. The entry then goes to exactly one of the next two. */
sw_blob_entry *sw_blob_index_prepare(sw_blob_index *index, sw_blob_key key, const sw_blob_header *header);
void sw_blob_index_commit(sw_blob_index *index, sw_blob_kind kind, sw_blob_entry *entry);
void sw_blob_index_abandon(sw_blob_index *index, sw_blob_kind kind, sw_blob_entry *entry);

void sw_blob_index_remove(sw_blob_index *index, sw_blob_key key);
