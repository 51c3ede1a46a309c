#include "store/source.h"

#include "store/catalog.h"

static int by_names(const void *a, const void *b)
{
    const sw_partition_info *left = a;
    const sw_partition_info *right = b;
    int order = sw_slice_compare(left->tenant, right->tenant);
    return order ? order : sw_slice_compare(left->service, right->service);
}

static sw_slice move_name(sw_slice name, uint8_t **next)
{
    memcpy(*next, name.data, name.size + 1);
    name.data = *next;
    *next += name.size + 1;
    return name;
}

/* Copies the names, each with its NUL, to spare room after the items, so that freeing the list frees them. */
static bool own_names(sw_partition_list *list)
{
    size_t bytes = 0;
    for (size_t i = 0; i < list->count; i++)
        bytes += list->items[i].tenant.size + list->items[i].service.size + 2;
    if (!SW_VEC_RESERVE(list, bytes / sizeof *list->items + 1))
        return false;
    uint8_t *next = (uint8_t *)(list->items + list->count);
    for (size_t i = 0; i < list->count; i++) {
        list->items[i].tenant = move_name(list->items[i].tenant, &next);
        list->items[i].service = move_name(list->items[i].service, &next);
    }
    return true;
}

sw_status sw_source_list(sw_source *source, sw_slice tenant, sw_partition_list *list, sw_error *error)
{
    if (source->check_readable)
        SW_TRY(source->check_readable(source, error));
    SW_CATALOG_WALK(&source->catalog);
    const sw_partition *partition = NULL;
    for (size_t i = 0; (partition = sw_catalog_at(&source->catalog, i)); i++) {
        sw_partition_info info = {partition->tenant, partition->service, partition->number_base,
                                  partition->durable_number};
        if ((tenant.size == 0 || sw_slice_equal(tenant, partition->tenant)) && !SW_VEC_PUSH(list, info))
            return SW_FAIL_MEMORY(error);
    }
    SW_VEC_SORT(list, by_names);
    return own_names(list) ? SW_OK : SW_FAIL_MEMORY(error);
}

static sw_status take_snapshot(sw_source *source, sw_slice tenant, sw_slice service,
                               sw_snapshot *(*take)(sw_catalog *, sw_partition *), sw_snapshot **snapshot,
                               sw_error *error)
{
    if (source->check_readable)
        SW_TRY(source->check_readable(source, error));
    SW_CATALOG_WALK(&source->catalog);
    sw_partition *partition = sw_catalog_find(&source->catalog, tenant, service);
    *snapshot = partition ? take(&source->catalog, partition)
                          : sw_partition_snapshot(&(sw_partition){.tenant = tenant}, 0, 0, 0, &source->catalog.damaged);
    return *snapshot ? SW_OK : SW_FAIL_MEMORY(error);
}

sw_status sw_source_snapshot(sw_source *source, sw_slice tenant, sw_slice service, sw_snapshot **snapshot,
                             sw_error *error)
{
    return take_snapshot(source, tenant, service, sw_catalog_snapshot, snapshot, error);
}

sw_status sw_source_snapshot_lazily(sw_source *source, sw_slice tenant, sw_slice service, sw_snapshot **snapshot,
                                    sw_error *error)
{
    return take_snapshot(source, tenant, service, sw_catalog_snapshot_lazily, snapshot, error);
}

bool sw_source_find_removed(sw_source *source, sw_slice tenant, int64_t from_ns, int64_t until_ns,
                            sw_removed_table *found)
{
    return sw_removals_find(&source->catalog.removals, tenant, from_ns, until_ns, found);
}

int64_t sw_source_complete_until(const sw_source *source)
{
    return source->complete_until_ns;
}

int64_t sw_source_reports_until(const sw_source *source)
{
    return source->reports_until_ns;
}

sw_blobs *sw_source_blobs(sw_source *source)
{
    return source->blobs;
}

void sw_source_empty_cache(sw_source *source)
{
    sw_cache_empty(&source->catalog.shared.cache);
}

sw_store_stats sw_source_get_stats(sw_source *source)
{
    sw_store_stats stats = {.cache_bytes = sw_cache_bytes(&source->catalog.shared.cache), .writable = true};
    SW_CATALOG_WALK(&source->catalog);
    for (const sw_partition *partition; (partition = sw_catalog_at(&source->catalog, stats.partitions));) {
        stats.partitions++;
        stats.chunks += partition->chunk_count;
        stats.chunk_bytes += partition->chunk_bytes;
    }
    return stats;
}
