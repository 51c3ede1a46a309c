#include "cluster/folder_usage.h"

#include "base/files.h"

uint64_t sw_counted_bytes(uint64_t size)
{
    return SW_MAX(size, SW_BLOCK_BYTES);
}

bool sw_folder_usage_add(sw_folder_usage *usage, sw_slice tenant, uint64_t size)
{
    if (!SW_VEC_RESERVE(&usage->bytes, 1))
        return false;
    size_t number = sw_key_set_add(&usage->tenants, tenant);
    if (number == SW_NO_KEY)
        return false;
    if (number == usage->bytes.count)
        usage->bytes.items[usage->bytes.count++] = 0;
    usage->bytes.items[number] += sw_counted_bytes(size);
    usage->total_bytes += sw_counted_bytes(size);
    return true;
}

uint64_t sw_folder_usage_of(const sw_folder_usage *usage, sw_slice tenant)
{
    size_t number = sw_key_set_find(&usage->tenants, tenant);
    return number == SW_NO_KEY ? 0 : usage->bytes.items[number];
}

void sw_folder_usage_free(sw_folder_usage *usage)
{
    sw_key_set_free(&usage->tenants);
    SW_VEC_FREE(&usage->bytes);
    *usage = (sw_folder_usage){0};
}

typedef struct {
    const char *folder;
    sw_folder_usage *usage;
} counting;

static sw_status count_object(void *context, const sw_listed_object *object, sw_error *error)
{
    const counting *self = context;
    const char *tenant = object->key + strnlen(object->key, strlen(self->folder));
    return sw_folder_usage_add(self->usage, sw_slice_of(tenant, strcspn(tenant, "/")), object->size)
               ? SW_OK
               : SW_FAIL_MEMORY(error);
}

sw_status sw_folder_usage_count(sw_bucket *bucket, const char *folder, const atomic_bool *stopping,
                                sw_folder_usage *usage, sw_error *error)
{
    return sw_bucket_walk(bucket, folder, count_object, &(counting){folder, usage}, stopping, error);
}

uint64_t sw_folder_usage_level(const sw_folder_usage *usage, uint64_t bytes_max)
{
    uint64_t fits = 0;
    for (uint64_t too_much = usage->total_bytes; too_much - fits > 1;) {
        uint64_t level = fits + (too_much - fits) / 2;
        uint64_t kept = 0;
        for (size_t i = 0; i < usage->bytes.count; i++)
            kept += SW_MIN(usage->bytes.items[i], level);
        *(kept <= bytes_max ? &fits : &too_much) = level;
    }
    return fits;
}
