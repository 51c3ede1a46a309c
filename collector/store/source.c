#include "store/source.h"

#include "store/catalog.h"

static int by_names(const void *a, const void *b)
{
    const sw_partition_info *left = a;
    const sw_partition_info *right = b;
    int order = sw_slice_compare(left->tenant, right->tenant);
    return order ? order : sw_slice_compare(left->service, right->service);
}

sw_status sw_source_list(sw_source *source, sw_slice tenant, sw_partition_list *list, sw_error *error)
{
    if (source->check_readable)
        SW_TRY(source->check_readable(source, error));
    const sw_partition *partition = NULL;
    for (size_t i = 0; (partition = sw_catalog_at(&source->catalog, i)); i++) {
        sw_partition_info info = {partition->tenant, partition->service, partition->durable_number};
        if ((tenant.size == 0 || sw_slice_equal(tenant, partition->tenant)) && !SW_VEC_PUSH(list, info))
            return SW_FAIL_MEMORY(error);
    }
    SW_VEC_SORT(list, by_names);
    return SW_OK;
}

sw_status sw_source_snapshot(sw_source *source, sw_slice tenant, sw_slice service, sw_snapshot **snapshot,
                             sw_error *error)
{
    if (source->check_readable)
        SW_TRY(source->check_readable(source, error));
    sw_partition *partition = sw_catalog_find(&source->catalog, tenant, service);
    *snapshot = partition ? sw_catalog_snapshot(&source->catalog, partition)
                          : sw_partition_snapshot(&(sw_partition){.tenant = tenant}, 0, 0, 0, &source->catalog.damaged);
    return *snapshot ? SW_OK : SW_FAIL_MEMORY(error);
}

int64_t sw_source_complete_until(const sw_source *source)
{
    return source->complete_until_ns;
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
    for (const sw_partition *partition; (partition = sw_catalog_at(&source->catalog, stats.partitions));) {
        stats.partitions++;
        stats.chunks += partition->chunk_count;
        stats.chunk_bytes += partition->chunk_bytes;
    }
    return stats;
}
