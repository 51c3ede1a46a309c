/* How much each tenant holds in a folder of the bucket that has a folder for each tenant. */
#pragma once

#include "base/key_set.h"
#include "cluster/bucket.h"

/* A zeroed one is empty. */
typedef struct {
    sw_key_set tenants;
    SW_VEC(uint64_t) bytes; /* of each */
    uint64_t total_bytes;
} sw_folder_usage;

/* What an object of that size counts for. As on a disk, a flood of tiny ones must not escape --max-disk. */
uint64_t sw_counted_bytes(uint64_t size);

/* False when memory runs out. */
bool sw_folder_usage_add(sw_folder_usage *usage, sw_slice tenant, uint64_t size);
uint64_t sw_folder_usage_of(const sw_folder_usage *usage, sw_slice tenant);
void sw_folder_usage_free(sw_folder_usage *usage);

/* Adds what the folder lists. `stopping` is as for sw_bucket_walk. */
sw_status sw_folder_usage_count(sw_bucket *bucket, const char *folder, const atomic_bool *stopping,
                                sw_folder_usage *usage, sw_error *error);

/* The most that any tenant may keep if all together are to fit in `bytes_max`, which they now pass. */
uint64_t sw_folder_usage_level(const sw_folder_usage *usage, uint64_t bytes_max);
