/* What each tenant is using, so that none takes another's share. Any thread may call these. */
#pragma once

#include <pthread.h>

#include "base/id_map.h"
#include "base/worker_pool.h"
#include "http/route.h"

/* An upload counts as this large at least, for the work that any one takes. */
#define SW_UPLOAD_BYTES_MIN 1024

typedef struct {
    uint64_t upload_bytes_per_second; /* both are 0 for no limit */
    size_t series_max;
} sw_tenant_limits;

/* Bytes that may be sent. A request is let in while this is not in debt, and then pays for all that it brings, so an
 * upload of any size gets its turn. */
typedef struct {
    double bytes;
    int64_t updated_ns;
} sw_allowance;

/* Lasts as long as the tenants do. */
typedef struct sw_tenant {
    sw_slice name;
    sw_job_lane lanes[SW_ROUTE_KINDS];
    atomic_size_t body_bytes; /* held by its requests */

    const sw_tenant_limits *limits;
    pthread_mutex_t lock;
    sw_allowance allowances[2]; /* for profiles, and apart from them for crash reports */
    sw_id_map series;           /* by hash: the minute in which each last had an upload, from 1 */
    uint32_t series_swept_minute;
} sw_tenant;

typedef struct sw_tenants sw_tenants;

/* NULL when memory runs out. */
sw_tenants *sw_tenants_create(sw_tenant_limits limits);
void sw_tenants_destroy(sw_tenants *tenants);

/* Adds the tenant if it is new. NULL when memory runs out. */
sw_tenant *sw_tenants_find(sw_tenants *tenants, sw_slice name);

/* 0 if the tenant may begin an upload now. Otherwise the seconds until it may, with `error` set. */
unsigned sw_tenant_admit_upload(sw_tenant *tenant, bool is_report, sw_error *error);
void sw_tenant_pay(sw_tenant *tenant, bool is_report, size_t bytes);

/* Counts the recording's series as active. SW_ERR_LIMIT if it is new, and one too many; never for a crash. */
sw_status sw_tenant_admit_series(sw_tenant *tenant, const sw_recording *recording, sw_error *error);
