#include "http/tenants.h"

#include <inttypes.h>
#include <math.h>

#include "base/clock.h"

#define BURST_SECONDS 10
#define WAIT_SECONDS_MAX 86400

sw_tenant *sw_tenant_find(sw_registry *tenants, sw_slice name, uint64_t bytes_per_second)
{
    sw_allowance full = {(double)bytes_per_second * BURST_SECONDS, sw_clock_monotonic()};
    sw_tenant initial = {
        .bytes_per_second = bytes_per_second, .lock = PTHREAD_MUTEX_INITIALIZER, .allowances = {full, full}};
    return sw_registry_find(tenants, name, &initial, sizeof initial);
}

unsigned sw_tenant_admit_upload(sw_tenant *tenant, bool is_report, sw_error *error)
{
    double rate = (double)tenant->bytes_per_second;
    if (rate == 0)
        return 0;
    pthread_mutex_lock(&tenant->lock);
    sw_allowance *allowance = &tenant->allowances[is_report];
    int64_t now_ns = sw_clock_monotonic();
    double earned = (double)SW_MAX(now_ns - allowance->updated_ns, 0) / (double)SW_SECOND * rate;
    double bytes = fmin(allowance->bytes + earned, rate * BURST_SECONDS);
    *allowance = (sw_allowance){bytes < 0 ? bytes : bytes - SW_UPLOAD_BYTES_MIN, now_ns};
    pthread_mutex_unlock(&tenant->lock);
    if (bytes >= 0)
        return 0;
    sw_error_set(error, "the tenant is sending more than %" PRIu64 " bytes a second (--tenant-upload-rate)",
                 tenant->bytes_per_second);
    return (unsigned)fmin(ceil(-bytes / rate), WAIT_SECONDS_MAX);
}

void sw_tenant_pay(sw_tenant *tenant, bool is_report, size_t bytes)
{
    pthread_mutex_lock(&tenant->lock);
    tenant->allowances[is_report].bytes -= (double)bytes;
    pthread_mutex_unlock(&tenant->lock);
}
