/* Which shard an upload goes to. Every gateway comes to the same answer, so all that one instance sends, retries
 * included, meets in one place. Any thread may call these.
 *
 * A service has a home shard, by a hash. One that is spread also uses the shards after that. Each of its instances is
 * then placed once, by whichever gateway first writes that down in the bucket, and stays there. For `spread_after_ns`
 * from when a gateway first knew of the spread, instances are placed at home: that pins those that were already
 * sending. */
#pragma once

#include "cluster/settings.h"

#define SW_PLACEMENT_FOLDER "placements/"
/* A placement that is in use is written again more often than this. */
#define SW_PLACEMENT_LIFETIME (7 * SW_DAY)

typedef struct sw_placement sw_placement;

sw_status sw_placement_create(const sw_cluster_site *site, sw_placement **created, sw_error *error);
void sw_placement_destroy(sw_placement *placement);

/* Waits for the bucket when it meets an instance of a spread service for the first time. */
sw_status sw_placement_find(sw_placement *placement, const sw_recording *recording, size_t *shard, sw_error *error);
