/* Whether a store takes an upload at all: --tenant-services, and keys that were used for other content. */
#pragma once

#include "store/catalog.h"

/* Whether a tenant that has data of `services` may add others, under a --tenant-services that is not 0. */
sw_status sw_check_service_count(size_t services, size_t added, size_t limit, sw_error *error);

/* As the sink's `admits`. Uploads that race may together pass the limit. */
sw_status sw_catalog_admits(sw_catalog *catalog, sw_recording *const *recordings, size_t count, sw_error *error);
