/* Keeps a querier's mirror up with the shards' manifests. For one thread at a time. */
#pragma once

#include "cluster/settings.h"
#include "store/mirror.h"

typedef struct sw_follower sw_follower;

/* NULL when memory runs out. */
sw_follower *sw_follower_create(const sw_cluster_site *site);
void sw_follower_destroy(sw_follower *follower);

/* For the mirror to read chunks with, on any thread. */
sw_chunk_store *sw_follower_chunks(sw_follower *follower);

/* A shard that fails stays as it was, and holds up no other. */
sw_status sw_follower_refresh(sw_follower *follower, sw_mirror *mirror, sw_error *error);
