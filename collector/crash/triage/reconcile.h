/* Brings a service's records into line with the crashes that are stored. */
#pragma once

#include "base/clock.h"
#include "crash/grouping/views.h"
#include "crash/triage/records.h"

/* Past these, a new group's record is saved only once someone triages it; and past twice the tenant's, not then. */
#define SW_TENANT_GROUPS_MAX 20000
#define SW_SERVICE_GROUPS_MAX 5000
#define SW_SERVICE_RELEASES_MAX 1000
/* A group is kept this long after its last crash has expired. */
#define SW_GROUP_LIFETIME (90 * SW_DAY)

typedef struct {
    const sw_crash_source *source;
    sw_crash_view *history; /* locked: all the service's crashes */
    int64_t complete_ns;    /* the source has every upload that was stored before this */
    sw_tenant_records *records;
    sw_service_records *service;
    sw_releases releases; /* it starts zeroed, and gets all that are known, with their first sightings */
} sw_reconciliation;

/* After a failure the records may be half changed. Free `releases` whatever the result. */
sw_status sw_records_reconcile(sw_reconciliation *job, sw_error *error);
