#include "store/admission.h"

#include "store/repeats.h"

sw_status sw_check_service_count(size_t services, size_t added, size_t limit, sw_error *error)
{
    if (services + added <= limit)
        return SW_OK;
    if (services >= limit)
        return SW_FAIL(error, SW_ERR_LIMIT,
                       "the tenant has data of %zu services, which is the limit (--tenant-services)", limit);
    return SW_FAIL(error, SW_ERR_LIMIT,
                   "the upload would add %zu services to the tenant's %zu, and the limit is %zu (--tenant-services)",
                   added, services, limit);
}

static sw_status check_services(sw_catalog *catalog, sw_slice tenant, size_t added, sw_error *error)
{
    size_t limit = catalog->shared.options.tenant_services_max;
    /* They need counting only when all tenants together would have too many. */
    if (limit == 0 || added == 0 || (added <= limit && !sw_catalog_at(catalog, limit - added)))
        return SW_OK;
    size_t services = 0;
    const sw_partition *partition = NULL;
    for (size_t i = 0; (partition = sw_catalog_at(catalog, i)); i++)
        services += (partition->head_bytes || partition->chunk_count) && sw_slice_equal(partition->tenant, tenant);
    return sw_check_service_count(services, added, limit, error);
}

static sw_status check_key(sw_partition *partition, const sw_recording *recording, sw_error *error)
{
    sw_partition_lock(partition);
    sw_status status = sw_repeats_find(partition, recording, &(int64_t){0}, error);
    sw_partition_unlock(partition);
    return status;
}

sw_status sw_catalog_admits(sw_catalog *catalog, sw_recording *const *recordings, size_t count, sw_error *error)
{
    SW_CATALOG_WALK(catalog);
    sw_key_set added = {0};
    sw_status status = SW_OK;
    for (size_t i = 0; status == SW_OK && i < count; i++) {
        const sw_recording *recording = recordings[i];
        sw_partition *partition = sw_catalog_find(catalog, recording->tenant, recording->service);
        if (!partition && sw_key_set_add(&added, recording->service) == SW_NO_KEY)
            status = SW_FAIL_MEMORY(error);
        /* A recording that comes alone is refused whole when it is applied. */
        if (partition && count > 1 && recording->content_hash)
            status = check_key(partition, recording, error);
    }
    if (status == SW_OK)
        status = check_services(catalog, recordings[0]->tenant, added.keys.count, error);
    sw_key_set_free(&added);
    return status;
}
