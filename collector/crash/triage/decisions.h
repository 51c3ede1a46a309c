/* What people do to groups: set a state, merge, unmerge, and leave a note. */
#pragma once

#include "crash/triage/records.h"

#define SW_GROUP_NOTE_BYTES_MAX 1024
#define SW_GROUP_RELEASE_BYTES_MAX 256

typedef enum {
    SW_TRIAGE_NOTE, /* and nothing else */
    SW_TRIAGE_SET_STATE,
    SW_TRIAGE_MERGE,
    SW_TRIAGE_UNMERGE,
} sw_triage_action;

typedef struct {
    sw_triage_action action;
    sw_identity group;
    sw_group_state state;
    sw_slice release;          /* with SW_GROUP_RESOLVED; or empty */
    const sw_identity *others; /* to merge into the group, or to take out of it; none takes out all */
    size_t other_count;
    bool has_note; /* which replaces the last, even if it is empty */
    sw_slice note;
    int64_t now_ns;
} sw_triage_change;

/* Changes the records in memory, and gives the group's root. After a failure they may be half changed. With `is_repeat`
 * it may have been made already. */
sw_status sw_triage_apply(sw_tenant_records *records, const sw_triage_change *change, bool is_repeat,
                          const sw_group_record **root, sw_error *error);

/* As sw_tenant_records_find, with SW_ERR_NOT_FOUND. */
sw_status sw_triage_require(sw_tenant_records *records, sw_identity id, sw_service_records **service,
                            sw_group_record **record, sw_error *error);
