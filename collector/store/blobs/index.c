#include "store/blobs/index.h"

#include <stdatomic.h>
#include <stdio.h>

#include "base/search.h"

/* On average: the block that its header may begin, and its entry in the folder. */
#define HEADER_AND_NAME_BYTES 128

static _Atomic uint64_t last_generation;

/* A file takes whole blocks, and a flood of tiny ones must not escape --max-disk. */
uint64_t sw_blob_entry_disk_bytes(const sw_blob_entry *entry)
{
    return (entry->size / SW_BLOCK_BYTES + 1) * SW_BLOCK_BYTES + HEADER_AND_NAME_BYTES;
}

void sw_blob_index_free(sw_blob_index *index)
{
    for (size_t i = 0; i < index->groups.count; i++) {
        sw_blob_group *group = &index->groups.items[i];
        for (size_t at = 0; at < group->entries.count; at++)
            sw_free(group->entries.items[at]);
        for (size_t at = 0; at < group->queues.count; at++)
            sw_free(group->queues.items[at]);
        SW_VEC_FREE(&group->entries);
        SW_VEC_FREE(&group->queues);
    }
    SW_VEC_FREE(&index->groups);
    sw_key_set_free(&index->tenants);
}

sw_blob_group *sw_blob_index_group(sw_blob_index *index, sw_slice tenant, sw_blob_kind kind)
{
    size_t number = sw_key_set_find(&index->tenants, tenant);
    return number == SW_NO_KEY ? NULL : &index->groups.items[number * SW_BLOB_KINDS + kind];
}

/* The position of the first entry whose name is not before this one. */
static size_t seek(const sw_blob_group *group, const char *name)
{
    SW_SEARCH(at, 0, group->entries.count, strcmp(group->entries.items[at]->name, name) < 0);
    return at;
}

const sw_blob_entry *sw_blob_index_find(sw_blob_index *index, sw_blob_key key)
{
    const sw_blob_group *group = sw_blob_index_group(index, key.tenant, key.kind);
    size_t at = group ? seek(group, key.name) : 0;
    bool found = group && at < group->entries.count && strcmp(group->entries.items[at]->name, key.name) == 0;
    return found ? group->entries.items[at] : NULL;
}

void sw_blob_entry_describe(const sw_blob_entry *entry, sw_blob_info *info)
{
    *info = (sw_blob_info){.size = entry->size, .arrival_ns = entry->arrival_ns, .owner = entry->owner};
    snprintf(info->name, sizeof info->name, "%s", entry->name);
}

bool sw_blob_index_list(sw_blob_index *index, sw_blob_key prefix, size_t count_max, sw_blob_list *list)
{
    const sw_blob_group *group = sw_blob_index_group(index, prefix.tenant, prefix.kind);
    for (size_t at = group ? seek(group, prefix.name) : 0; group && at < group->entries.count && count_max > 0;
         at++, count_max--) {
        const sw_blob_entry *entry = group->entries.items[at];
        if (!sw_slice_starts_with(sw_text(entry->name), prefix.name))
            break;
        if (!SW_VEC_RESERVE(list, 1))
            return false;
        sw_blob_entry_describe(entry, &list->items[list->count++]);
    }
    return true;
}

bool sw_blob_index_list_tenants(sw_blob_index *index, sw_blob_kind kind, sw_key_set *tenants)
{
    for (size_t i = 0; i < index->tenants.keys.count; i++) {
        if (index->groups.items[i * SW_BLOB_KINDS + kind].entries.count &&
            sw_key_set_add(tenants, index->tenants.keys.items[i]) == SW_NO_KEY)
            return false;
    }
    return true;
}

static size_t seek_queue(const sw_blob_group *group, uint32_t owner)
{
    SW_SEARCH(at, 0, group->queues.count, group->queues.items[at]->owner < owner);
    return at;
}

sw_report_queue *sw_blob_group_queue(const sw_blob_group *group, uint32_t owner)
{
    size_t at = seek_queue(group, owner);
    return at < group->queues.count && group->queues.items[at]->owner == owner ? group->queues.items[at] : NULL;
}

static bool use_queue(sw_blob_group *group, uint32_t owner)
{
    sw_report_queue *queue = sw_blob_group_queue(group, owner);
    if (!queue) {
        if (!SW_VEC_RESERVE(&group->queues, 1) || !(queue = sw_alloc(1, sizeof *queue)))
            return false;
        TAILQ_INIT(&queue->entries);
        queue->owner = owner;
        size_t at = seek_queue(group, owner);
        sw_report_queue **queues = group->queues.items;
        memmove((void *)(queues + at + 1), (void *)(queues + at), (group->queues.count++ - at) * sizeof(void *));
        queues[at] = queue;
    }
    queue->users++;
    return true;
}

static void leave_queue(sw_blob_group *group, uint32_t owner)
{
    size_t at = seek_queue(group, owner);
    sw_report_queue **queues = group->queues.items;
    if (--queues[at]->users > 0)
        return;
    sw_free(queues[at]);
    memmove((void *)(queues + at), (void *)(queues + at + 1), (--group->queues.count - at) * sizeof(void *));
}

sw_blob_entry *sw_blob_index_prepare(sw_blob_index *index, sw_blob_key key, const sw_blob_header *header)
{
    if (!SW_VEC_EXTEND(&index->groups, (index->tenants.keys.count + 1) * SW_BLOB_KINDS))
        return NULL;
    size_t number = sw_key_set_add(&index->tenants, key.tenant);
    if (number == SW_NO_KEY)
        return NULL;
    sw_blob_group *group = &index->groups.items[number * SW_BLOB_KINDS + key.kind];
    size_t name_size = strlen(key.name) + 1;
    sw_blob_entry *entry =
        SW_VEC_RESERVE(&group->entries, group->promised + 1) ? sw_alloc(1, sizeof *entry + name_size) : NULL;
    if (!entry || (key.kind == SW_BLOBS_REPORTS && !use_queue(group, header->owner))) {
        sw_free(entry);
        return NULL;
    }
    group->promised++;
    entry->tenant = index->tenants.keys.items[number];
    entry->size = header->size;
    entry->arrival_ns = header->arrival_ns;
    entry->owner = header->owner;
    memcpy(entry->name, key.name, name_size);
    return entry;
}

static void queue_report(sw_report_queue *queue, sw_blob_entry *entry)
{
    queue->bytes += sw_blob_entry_disk_bytes(entry);
    sw_blob_entry *earlier = TAILQ_LAST(&queue->entries, sw_report_list);
    while (earlier && earlier->arrival_ns > entry->arrival_ns)
        earlier = TAILQ_PREV(earlier, sw_report_list, by_arrival);
    if (earlier)
        TAILQ_INSERT_AFTER(&queue->entries, earlier, entry, by_arrival);
    else
        TAILQ_INSERT_HEAD(&queue->entries, entry, by_arrival);
}

void sw_blob_index_commit(sw_blob_index *index, sw_blob_kind kind, sw_blob_entry *entry)
{
    sw_blob_index_remove(index, (sw_blob_key){entry->tenant, kind, entry->name});
    sw_blob_group *group = sw_blob_index_group(index, entry->tenant, kind);
    size_t at = seek(group, entry->name);
    sw_blob_entry **entries = group->entries.items;
    memmove((void *)(entries + at + 1), (void *)(entries + at), (group->entries.count - at) * sizeof(void *));
    entries[at] = entry;
    group->entries.count++;
    group->promised--;
    group->generation = ++last_generation;
    group->bytes += sw_blob_entry_disk_bytes(entry);
    index->bytes[kind] += sw_blob_entry_disk_bytes(entry);
    if (kind == SW_BLOBS_REPORTS)
        queue_report(sw_blob_group_queue(group, entry->owner), entry);
}

void sw_blob_index_abandon(sw_blob_index *index, sw_blob_kind kind, sw_blob_entry *entry)
{
    sw_blob_group *group = sw_blob_index_group(index, entry->tenant, kind);
    group->promised--;
    if (kind == SW_BLOBS_REPORTS)
        leave_queue(group, entry->owner);
    sw_free(entry);
}

void sw_blob_index_remove(sw_blob_index *index, sw_blob_key key)
{
    if (!sw_blob_index_find(index, key))
        return;
    sw_blob_group *group = sw_blob_index_group(index, key.tenant, key.kind);
    size_t at = seek(group, key.name);
    sw_blob_entry **entries = group->entries.items;
    sw_blob_entry *entry = entries[at];
    group->entries.count--;
    memmove((void *)(entries + at), (void *)(entries + at + 1), (group->entries.count - at) * sizeof(void *));
    group->generation = group->entries.count ? ++last_generation : 0;
    index->bytes[key.kind] -= sw_blob_entry_disk_bytes(entry);
    group->bytes -= sw_blob_entry_disk_bytes(entry);
    if (key.kind == SW_BLOBS_REPORTS) {
        sw_report_queue *queue = sw_blob_group_queue(group, entry->owner);
        TAILQ_REMOVE(&queue->entries, entry, by_arrival);
        queue->bytes -= sw_blob_entry_disk_bytes(entry);
        leave_queue(group, entry->owner);
    }
    sw_free(entry);
}
