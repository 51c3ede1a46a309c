/* Removes from the bucket what nothing needs any more. */
#pragma once

#include <stdatomic.h>

#include "cluster/settings.h"

typedef struct {
    size_t shard;
    uint64_t manifest_number;    /* the last that the sweeper published */
    int64_t complete_until_ns;   /* as that manifest has it */
    sw_key_set objects;          /* that this manifest has, or that the sweeper's next ones may */
    const atomic_bool *stopping; /* ends a sweep early */
} sw_shard_needs;

/* Removes the shard's keys that are of no use now and were in `doomed`, which then holds the others that are of none.
 *
 * It is safe for a builder that has been superseded without knowing. It touches only what is older than its own last
 * manifest and not in that, and every later manifest, whoever writes it, descends from that one. */
sw_status sw_sweep_shard(sw_bucket *bucket, const sw_shard_needs *needs, sw_key_set *doomed, sw_error *error);

/* Removes by their age the objects that belong to no shard, and the crash reports that pass --max-disk. */
sw_status sw_sweep_shared(const sw_cluster_site *site, const atomic_bool *stopping, sw_error *error);
