/* --tenant-series: how many sets of labels a tenant may have in use. Any thread may call this. */
#pragma once

#include "base/registry.h"
#include "model/recording.h"

typedef struct {
    size_t series_max; /* 0 for no limit */
    sw_registry tenants;
} sw_series_limit;

/* Counts the series of one upload's recordings as active, all or none. SW_ERR_LIMIT if the new ones are too many; a
 * crash's never are. */
sw_status sw_series_limit_admit(sw_series_limit *self, sw_recording *const *recordings, size_t count, sw_error *error);

void sw_series_limit_free(sw_series_limit *self);
