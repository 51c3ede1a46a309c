/* What each tenant is using, so that none takes another's share. Any thread may call these. */
#pragma once

#include "base/registry.h"
#include "base/worker_pool.h"
#include "http/route.h"

/* An upload counts as this large at least, for the work that any one takes. */
#define SW_UPLOAD_BYTES_MIN 1024

/* Bytes that may be sent. A request is let in while this is not in debt, and then pays for all that it brings, so an
 * upload of any size gets its turn. */
typedef struct {
    double bytes;
    int64_t updated_ns;
} sw_allowance;

typedef struct {
    sw_job_lane lanes[SW_ROUTE_KINDS];
    sw_job_lane heavy_queries;
    atomic_size_t body_bytes; /* held by its requests */

    uint64_t bytes_per_second; /* 0 for no limit */
    pthread_mutex_t lock;
    sw_allowance allowances[2]; /* for profiles, and apart from them for crash reports */
} sw_tenant;

/* Adds the tenant, with this rate, if it is new. NULL when memory runs out. */
sw_tenant *sw_tenant_find(sw_registry *tenants, sw_slice name, uint64_t bytes_per_second);

/* 0 if the tenant may begin an upload now. Otherwise the seconds until it may, with `error` set. */
unsigned sw_tenant_admit_upload(sw_tenant *tenant, bool is_report, sw_error *error);
void sw_tenant_pay(sw_tenant *tenant, bool is_report, size_t bytes);
