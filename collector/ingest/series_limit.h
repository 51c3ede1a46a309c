/* --tenant-series: how many sets of labels a tenant may have in use. Any thread may call this. */
#pragma once

#include "base/registry.h"
#include "model/recording.h"

typedef struct {
    size_t series_max; /* 0 for no limit */
    sw_registry tenants;
} sw_series_limit;

/* Counts the recording's series as active. SW_ERR_LIMIT if it is new, and one too many; never for a crash. */
sw_status sw_series_limit_admit(sw_series_limit *self, const sw_recording *recording, sw_error *error);

void sw_series_limit_free(sw_series_limit *self);
