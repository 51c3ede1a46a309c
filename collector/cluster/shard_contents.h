/* Turns what a shard's store holds into a manifest's lists. */
#pragma once

#include "cluster/shard_files.h"
#include "store/store.h"

/* The store's data directory on the shard's disk. */
#define SW_SHARD_DIRECTORY "data"

/* The store has no heads, and may be compacting. The manifest has its progress, and gets its files and partitions. */
sw_status sw_shard_describe(sw_store *store, sw_shard_files *disk, int64_t retention_ns, sw_manifest *manifest,
                            sw_error *error);
