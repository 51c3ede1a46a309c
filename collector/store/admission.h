/* Whether a store takes an upload at all: --tenant-services, and keys that were used for other content. */
#pragma once

#include "store/catalog.h"

/* As the sink's `admits`. Uploads that race may together pass the limit. */
sw_status sw_catalog_admits(sw_catalog *catalog, sw_recording *const *recordings, size_t count, sw_error *error);
