/* Each tenant's document of findings, for the files of this folder. Any thread may use them, one at a time for each. */
#pragma once

#include "base/periodic_job.h"
#include "base/registry.h"
#include "watch/findings/findings.h"

struct sw_findings {
    sw_blobs *blobs;
    sw_registry tenants;
    sw_periodic_job expiry;
    _Atomic uint64_t found_count;
    _Atomic uint64_t dropped_count;
};

typedef struct {
    Stackwell__Findings__Tenant *tenant;
    sw_arena *memory; /* for what is added to it */
    uint64_t revision;
    int64_t now_ns;
    bool is_changed; /* to be set before any change */
} sw_findings_draft;

/* It runs again if another process wrote first, perhaps on a document that already has its change. */
typedef sw_status sw_findings_user(void *context, sw_findings_draft *draft, sw_error *error);

/* Has `use` read or change the document. A change is durable on SW_OK, and is otherwise forgotten. */
sw_status sw_findings_use(sw_findings *findings, sw_slice tenant, sw_findings_user *use, void *context,
                          sw_error *error);

/* Appends an empty message to a repeated field, and gives it; or NULL when memory runs out. */
#define SW_FINDINGS_APPEND(draft, message, field, type)                           \
    sw_findings_append((draft), (void *)&(message)->field, &(message)->n_##field, \
                       &stackwell__findings__##type##__descriptor)
void *sw_findings_append(sw_findings_draft *draft, void *list, size_t *count, const ProtobufCMessageDescriptor *type);

/* NULL if there is none. */
sw_finding_record *sw_findings_find(const sw_findings_draft *draft, const char *id);

void sw_findings_free_documents(sw_findings *findings);
