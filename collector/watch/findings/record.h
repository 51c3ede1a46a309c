/* One kept finding, as the struct that is generated from schema/findings.proto. */
#pragma once

#include "base/arena.h"
#include "encoding/json/writer.h"
#include "findings.pb-c.h"
#include "query/scan/selector.h"
#include "watch/finding.h"

typedef Stackwell__Findings__Finding sw_finding_record;

typedef enum {
    SW_STATE_OPEN,
    SW_STATE_OVER,
    SW_STATE_MUTED,
    SW_FINDING_STATES,
} sw_finding_state;

/* Both end with NULL. */
extern const char *const sw_finding_kind_names[SW_FINDING_KINDS + 1];
extern const char *const sw_finding_state_names[SW_FINDING_STATES + 1];

static inline sw_finding_state sw_finding_get_state(const sw_finding_record *finding)
{
    return finding->is_muted ? SW_STATE_MUTED : finding->over_ns ? SW_STATE_OVER : SW_STATE_OPEN;
}

/* Negative if `a` costs more. Ties go by id. */
int sw_finding_compare_costs(const sw_finding_record *a, const sw_finding_record *b);
/* The same, but those that are open come first. */
int sw_finding_compare(const sw_finding_record *a, const sw_finding_record *b);

/* A label that the finding lacks is empty. */
sw_status sw_finding_matches(const sw_finding_record *finding, sw_selector *selector, bool *matches, sw_error *error);

/* The copy has no deliveries. False when memory runs out. */
bool sw_finding_copy(const sw_finding_record *finding, sw_arena *memory, sw_finding_record *copy);

/* Puts the dashboard's address, which has no last slash, before a copy's link. False when memory runs out. */
bool sw_finding_resolve_link(sw_finding_record *copy, const char *public_url, sw_arena *memory);

void sw_finding_write(const sw_finding_record *finding, const char *name, sw_json_writer *json);
