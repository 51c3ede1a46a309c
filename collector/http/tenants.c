#include "http/tenants.h"

#include <inttypes.h>
#include <math.h>

#include "base/clock.h"

#define BURST_SECONDS 10
#define WAIT_SECONDS_MAX 86400
#define SERIES_ACTIVE_MINUTES 30

struct sw_tenants {
    sw_tenant_limits limits;
    pthread_mutex_t lock;
    sw_key_set names;
    SW_VEC(sw_tenant *) all;
};

sw_tenants *sw_tenants_create(sw_tenant_limits limits)
{
    sw_tenants *tenants = sw_alloc(1, sizeof *tenants);
    if (tenants)
        *tenants = (sw_tenants){.limits = limits, .lock = PTHREAD_MUTEX_INITIALIZER};
    return tenants;
}

void sw_tenants_destroy(sw_tenants *tenants)
{
    if (!tenants)
        return;
    for (size_t i = 0; i < tenants->all.count; i++) {
        sw_id_map_free(&tenants->all.items[i]->series);
        sw_free(tenants->all.items[i]);
    }
    SW_VEC_FREE(&tenants->all);
    sw_key_set_free(&tenants->names);
    sw_free(tenants);
}

static sw_tenant *add_tenant(sw_tenants *tenants, sw_slice name)
{
    sw_tenant *tenant = SW_VEC_RESERVE(&tenants->all, 1) ? sw_alloc(1, sizeof *tenant) : NULL;
    size_t number = tenant ? sw_key_set_add(&tenants->names, name) : SW_NO_KEY;
    if (number == SW_NO_KEY) {
        sw_free(tenant);
        return NULL;
    }
    sw_allowance full = {(double)tenants->limits.upload_bytes_per_second * BURST_SECONDS, sw_clock_monotonic()};
    *tenant = (sw_tenant){.name = tenants->names.keys.items[number],
                          .limits = &tenants->limits,
                          .lock = PTHREAD_MUTEX_INITIALIZER,
                          .allowances = {full, full}};
    tenants->all.items[tenants->all.count++] = tenant;
    return tenant;
}

sw_tenant *sw_tenants_find(sw_tenants *tenants, sw_slice name)
{
    pthread_mutex_lock(&tenants->lock);
    size_t number = sw_key_set_find(&tenants->names, name);
    sw_tenant *tenant = number == SW_NO_KEY ? add_tenant(tenants, name) : tenants->all.items[number];
    pthread_mutex_unlock(&tenants->lock);
    return tenant;
}

unsigned sw_tenant_admit_upload(sw_tenant *tenant, bool is_report, sw_error *error)
{
    double rate = (double)tenant->limits->upload_bytes_per_second;
    if (rate == 0)
        return 0;
    pthread_mutex_lock(&tenant->lock);
    sw_allowance *allowance = &tenant->allowances[is_report];
    int64_t now_ns = sw_clock_monotonic();
    double earned = (double)(now_ns - allowance->updated_ns) / (double)SW_SECOND * rate;
    double bytes = fmin(allowance->bytes + earned, rate * BURST_SECONDS);
    *allowance = (sw_allowance){bytes < 0 ? bytes : bytes - SW_UPLOAD_BYTES_MIN, now_ns};
    pthread_mutex_unlock(&tenant->lock);
    if (bytes >= 0)
        return 0;
    sw_error_set(error, "the tenant is sending more than %" PRIu64 " bytes a second (--tenant-upload-rate)",
                 tenant->limits->upload_bytes_per_second);
    return (unsigned)fmin(ceil(-bytes / rate), WAIT_SECONDS_MAX);
}

void sw_tenant_pay(sw_tenant *tenant, bool is_report, size_t bytes)
{
    pthread_mutex_lock(&tenant->lock);
    tenant->allowances[is_report].bytes -= (double)bytes;
    pthread_mutex_unlock(&tenant->lock);
}

/* When memory is short the idle series stay, until the next time. */
static void forget_idle_series(sw_tenant *tenant, uint32_t minute)
{
    sw_id_map active = {0};
    bool copied = true;
    for (size_t i = 0; copied && i < tenant->series.entries.count; i++) {
        sw_id_map_entry entry = tenant->series.entries.items[i];
        copied = minute - entry.id > SERIES_ACTIVE_MINUTES || sw_id_map_set(&active, entry.key, entry.id);
    }
    sw_id_map_free(copied ? &tenant->series : &active);
    if (copied)
        tenant->series = active;
    tenant->series_swept_minute = minute;
}

sw_status sw_tenant_admit_series(sw_tenant *tenant, const sw_recording *recording, sw_error *error)
{
    size_t limit = tenant->limits->series_max;
    if (limit == 0 || recording->holds_nothing || recording->tables[SW_TABLE_CRASHES].rows)
        return SW_OK;
    uint64_t hash = sw_checksum(recording->series);
    sw_status status = SW_OK;
    pthread_mutex_lock(&tenant->lock);
    uint32_t minute = (uint32_t)(sw_clock_monotonic() / SW_MINUTE) + 1;
    if (minute != tenant->series_swept_minute)
        forget_idle_series(tenant, minute);
    if (tenant->series.entries.count >= limit && !sw_id_map_get(&tenant->series, hash))
        status = SW_FAIL(error, SW_ERR_LIMIT,
                         "the tenant has had %zu sets of labels in the last %d minutes, which is the limit "
                         "(--tenant-series); values that change with each request belong in attributes",
                         limit, SERIES_ACTIVE_MINUTES);
    else if (!sw_id_map_set(&tenant->series, hash, minute))
        status = SW_FAIL_MEMORY(error);
    pthread_mutex_unlock(&tenant->lock);
    return status;
}
