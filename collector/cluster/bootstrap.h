/* What must exist before any role can work: the bucket's record of the cluster, and the topic. Whoever starts first
 * makes them. */
#pragma once

#include "cluster/settings.h"

/* Sets the site's number of shards. Fails if the bucket belongs to another topic, or ignores If-None-Match. */
sw_status sw_bootstrap_bucket(sw_cluster_site *site, sw_error *error);

/* Fails unless the topic then has a partition for each shard. */
sw_status sw_bootstrap_topic(const sw_cluster_site *site, sw_error *error);
