#include "store/blobs/index.h"

#include <stdatomic.h>
#include <stdio.h>

/* A file takes whole blocks, and a flood of tiny ones must not escape --max-disk. */
#define BLOCK_BYTES 4096

static _Atomic uint64_t last_generation;

static uint64_t disk_bytes_of(const sw_blob_entry *entry)
{
    return (entry->size / BLOCK_BYTES + 1) * BLOCK_BYTES;
}

void sw_blob_index_init(sw_blob_index *index)
{
    *index = (sw_blob_index){0};
    TAILQ_INIT(&index->reports);
}

void sw_blob_index_free(sw_blob_index *index)
{
    for (size_t i = 0; i < index->kinds.count; i++) {
        sw_blob_group *kind = &index->kinds.items[i];
        for (size_t at = 0; at < kind->entries.count; at++)
            sw_free(kind->entries.items[at]);
        SW_VEC_FREE(&kind->entries);
    }
    SW_VEC_FREE(&index->kinds);
    sw_key_set_free(&index->tenants);
}

sw_blob_group *sw_blob_index_group(sw_blob_index *index, sw_slice tenant, sw_blob_kind kind)
{
    size_t number = sw_key_set_find(&index->tenants, tenant);
    return number == SW_NO_KEY ? NULL : &index->kinds.items[number * SW_BLOB_KINDS + kind];
}

/* The position of the first entry whose name is not before this one. */
static size_t seek(const sw_blob_group *kind, const char *name)
{
    size_t low = 0;
    for (size_t high = kind->entries.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(kind->entries.items[middle]->name, name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const sw_blob_entry *sw_blob_index_find(sw_blob_index *index, sw_blob_key key)
{
    const sw_blob_group *kind = sw_blob_index_group(index, key.tenant, key.kind);
    size_t at = kind ? seek(kind, key.name) : 0;
    bool found = kind && at < kind->entries.count && strcmp(kind->entries.items[at]->name, key.name) == 0;
    return found ? kind->entries.items[at] : NULL;
}

void sw_blob_entry_describe(const sw_blob_entry *entry, sw_blob_info *info)
{
    *info = (sw_blob_info){.size = entry->size, .arrival_ns = entry->arrival_ns};
    snprintf(info->name, sizeof info->name, "%s", entry->name);
}

bool sw_blob_index_list(sw_blob_index *index, sw_blob_key prefix, size_t count_max, sw_blob_list *list)
{
    const sw_blob_group *kind = sw_blob_index_group(index, prefix.tenant, prefix.kind);
    for (size_t at = kind ? seek(kind, prefix.name) : 0; kind && at < kind->entries.count && count_max > 0;
         at++, count_max--) {
        const sw_blob_entry *entry = kind->entries.items[at];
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
        if (index->kinds.items[i * SW_BLOB_KINDS + kind].entries.count &&
            sw_key_set_add(tenants, index->tenants.keys.items[i]) == SW_NO_KEY)
            return false;
    }
    return true;
}

sw_blob_entry *sw_blob_index_prepare(sw_blob_index *index, sw_blob_key key, uint64_t size, int64_t arrival_ns)
{
    if (!SW_VEC_EXTEND(&index->kinds, (index->tenants.keys.count + 1) * SW_BLOB_KINDS))
        return NULL;
    size_t number = sw_key_set_add(&index->tenants, key.tenant);
    if (number == SW_NO_KEY)
        return NULL;
    sw_blob_group *kind = &index->kinds.items[number * SW_BLOB_KINDS + key.kind];
    size_t name_size = strlen(key.name) + 1;
    sw_blob_entry *entry =
        SW_VEC_RESERVE(&kind->entries, kind->promised + 1) ? sw_alloc(1, sizeof *entry + name_size) : NULL;
    if (!entry)
        return NULL;
    kind->promised++;
    entry->tenant = index->tenants.keys.items[number];
    entry->size = size;
    entry->arrival_ns = arrival_ns;
    memcpy(entry->name, key.name, name_size);
    return entry;
}

static void queue_report(sw_blob_index *index, sw_blob_entry *entry)
{
    sw_blob_entry *earlier = TAILQ_LAST(&index->reports, sw_report_queue);
    while (earlier && earlier->arrival_ns > entry->arrival_ns)
        earlier = TAILQ_PREV(earlier, sw_report_queue, by_arrival);
    if (earlier)
        TAILQ_INSERT_AFTER(&index->reports, earlier, entry, by_arrival);
    else
        TAILQ_INSERT_HEAD(&index->reports, entry, by_arrival);
}

void sw_blob_index_commit(sw_blob_index *index, sw_blob_kind kind_id, sw_blob_entry *entry)
{
    sw_blob_index_remove(index, (sw_blob_key){entry->tenant, kind_id, entry->name});
    sw_blob_group *kind = sw_blob_index_group(index, entry->tenant, kind_id);
    size_t at = seek(kind, entry->name);
    sw_blob_entry **entries = kind->entries.items;
    memmove((void *)(entries + at + 1), (void *)(entries + at), (kind->entries.count - at) * sizeof(void *));
    entries[at] = entry;
    kind->entries.count++;
    kind->promised--;
    kind->generation = ++last_generation;
    index->bytes[kind_id] += disk_bytes_of(entry);
    if (kind_id == SW_BLOBS_REPORTS)
        queue_report(index, entry);
}

void sw_blob_index_abandon(sw_blob_index *index, sw_blob_kind kind, sw_blob_entry *entry)
{
    sw_blob_index_group(index, entry->tenant, kind)->promised--;
    sw_free(entry);
}

void sw_blob_index_remove(sw_blob_index *index, sw_blob_key key)
{
    if (!sw_blob_index_find(index, key))
        return;
    sw_blob_group *kind = sw_blob_index_group(index, key.tenant, key.kind);
    size_t at = seek(kind, key.name);
    sw_blob_entry **entries = kind->entries.items;
    sw_blob_entry *entry = entries[at];
    kind->entries.count--;
    memmove((void *)(entries + at), (void *)(entries + at + 1), (kind->entries.count - at) * sizeof(void *));
    kind->generation = kind->entries.count ? ++last_generation : 0;
    index->bytes[key.kind] -= disk_bytes_of(entry);
    if (key.kind == SW_BLOBS_REPORTS)
        TAILQ_REMOVE(&index->reports, entry, by_arrival);
    sw_free(entry);
}
