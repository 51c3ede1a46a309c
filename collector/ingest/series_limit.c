#include "ingest/series_limit.h"

#include "base/clock.h"
#include "base/id_map.h"

#define SERIES_ACTIVE_MINUTES 30

typedef struct {
    pthread_mutex_t lock;
    sw_id_map series; /* by hash: the minute in which each last had an upload, from 1 */
    uint32_t swept_minute;
} tenant_series;

/* When memory is short the idle series stay, until the next time. */
static void forget_idle_series(tenant_series *tenant, uint32_t minute)
{
    sw_id_map active = {0};
    bool copied = true;
    for (size_t i = 0; copied && i < sw_id_map_count(&tenant->series); i++) {
        sw_id_map_entry entry = sw_id_map_at(&tenant->series, i);
        copied = minute - entry.id > SERIES_ACTIVE_MINUTES || sw_id_map_set(&active, entry.key, entry.id);
    }
    sw_id_map_free(copied ? &tenant->series : &active);
    if (copied)
        tenant->series = active;
    tenant->swept_minute = minute;
}

static bool counts(const sw_recording *recording)
{
    return !recording->holds_nothing && recording->tables[SW_TABLE_CRASHES].rows == 0;
}

/* With the tenant's lock. */
static sw_status check_room(const tenant_series *tenant, size_t limit, sw_recording *const *recordings, size_t count,
                            sw_error *error)
{
    sw_id_map added = {0};
    bool fits = true;
    for (size_t i = 0; fits && sw_id_map_count(&tenant->series) + count > limit && i < count; i++) {
        uint64_t hash = sw_checksum(recordings[i]->series);
        fits = !counts(recordings[i]) || sw_keyed_table_probe(&tenant->series.index, hash) ||
               sw_id_map_set(&added, hash, 1);
    }
    size_t total = sw_id_map_count(&tenant->series) + sw_id_map_count(&added);
    sw_id_map_free(&added);
    if (total > limit)
        return SW_FAIL(error, SW_ERR_LIMIT,
                       "the tenant would have had over %zu sets of labels in the last %d minutes, which is the limit "
                       "(--tenant-series); values that change with each request belong in attributes",
                       limit, SERIES_ACTIVE_MINUTES);
    return fits ? SW_OK : SW_FAIL_MEMORY(error);
}

sw_status sw_series_limit_admit(sw_series_limit *self, sw_recording *const *recordings, size_t count, sw_error *error)
{
    if (self->series_max == 0 || (count == 1 && !counts(recordings[0])))
        return SW_OK;
    static const tenant_series initial = {.lock = PTHREAD_MUTEX_INITIALIZER};
    tenant_series *tenant = sw_registry_find(&self->tenants, recordings[0]->tenant, &initial, sizeof initial);
    if (!tenant)
        return SW_FAIL_MEMORY(error);
    pthread_mutex_lock(&tenant->lock);
    uint32_t minute = (uint32_t)(sw_clock_monotonic() / SW_MINUTE) + 1;
    if (minute != tenant->swept_minute)
        forget_idle_series(tenant, minute);
    sw_status status = check_room(tenant, self->series_max, recordings, count, error);
    for (size_t i = 0; status == SW_OK && i < count; i++) {
        if (counts(recordings[i]) && !sw_id_map_set(&tenant->series, sw_checksum(recordings[i]->series), minute))
            status = SW_FAIL_MEMORY(error);
    }
    pthread_mutex_unlock(&tenant->lock);
    return status;
}

static void release(void *tenant)
{
    sw_id_map_free(&((tenant_series *)tenant)->series);
}

void sw_series_limit_free(sw_series_limit *self)
{
    sw_registry_free(&self->tenants, release);
}
