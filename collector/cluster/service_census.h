/* Which services hold data, so that a gateway can apply --tenant-services before it acknowledges an upload.
 *
 * It knows those of the manifests, and those that this process admitted and no manifest has had time to show. Gateways
 * that admit new services at the same time may together pass the limit. Manifests are read only while new services
 * come, and every few minutes. */
#pragma once

#include "cluster/settings.h"
#include "store/sink.h"

typedef struct sw_service_census sw_service_census;

/* NULL when memory runs out. */
sw_service_census *sw_service_census_create(const sw_cluster_site *site);
/* Accepts NULL. */
void sw_service_census_destroy(sw_service_census *census);

/* As the sink's `admits`. Any thread may call it, and it never waits for the bucket. */
sw_status sw_service_census_admits(sw_service_census *census, sw_recording *const *recordings, size_t count,
                                   sw_error *error);

/* One thread calls it, at each refresh. */
sw_status sw_service_census_refresh(sw_service_census *census, sw_error *error);
