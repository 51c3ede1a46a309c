/* Keeps what the judges report. Any thread, and any process of a cluster, may call these. */
#pragma once

#include "query/list/listing.h"
#include "query/scan/plan.h"
#include "watch/findings/record.h"

#define SW_TENANT_FINDINGS_MAX 5000

typedef struct sw_findings sw_findings;

sw_status sw_findings_start(sw_source *source, sw_findings **findings, sw_error *error);
void sw_findings_stop(sw_findings *findings);

/* Their context is the sw_findings. */
sw_finding_reporter sw_findings_report;
sw_erased_lister sw_findings_list_erased;

typedef struct {
    sw_selector *selector;
    sw_range range;  /* a finding is in it if it lasted during any of it */
    unsigned states; /* SW_BIT of those that are wanted */
    sw_listing listing;
} sw_findings_spec;

/* The orders, as in sw_list_rows. The first puts open findings before the others, and the costliest first. */
extern const char *const sw_finding_columns[];

/* A zeroed one is empty. */
typedef struct {
    SW_VEC(sw_finding_record) findings; /* the page */
    size_t total;                       /* of all pages */
    size_t counts[SW_FINDING_STATES];   /* whatever the states that are wanted, the search and the page */
    sw_arena memory;
} sw_finding_list;

/* The list must be freed whatever the result. */
sw_status sw_findings_list(sw_findings *findings, sw_slice tenant, const sw_findings_spec *spec, sw_finding_list *list,
                           sw_error *error);
void sw_finding_list_free(sw_finding_list *list);

/* Adds the finding to an empty list, as it then is. */
sw_status sw_findings_mute(sw_findings *findings, sw_slice tenant, sw_slice id, bool is_muted, sw_finding_list *list,
                           sw_error *error);

/* For after a deletion of the selection, or of one recording if it has no selector. Erases the findings that began in
 * it, and those of services that have no recordings left of the sort that they came from. */
sw_status sw_findings_erase(sw_findings *findings, const sw_selection *deleted, sw_error *error);

/* Adds the tenants that may have findings. */
sw_status sw_findings_list_tenants(sw_findings *findings, sw_key_set *tenants, sw_error *error);

/* Since the start of this process. */
typedef struct {
    uint64_t found;
    uint64_t dropped; /* for the limit */
} sw_findings_stats;

sw_findings_stats sw_findings_get_stats(const sw_findings *findings);
