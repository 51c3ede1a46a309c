/* What is kept about one tenant's crash groups, in memory and as the document of schema/triage.proto.
 *
 * A record stands for at most one signature. A merge makes one record the child of another, so a group is a tree. Its
 * root gives the group its id and its state, and the ids of the others go on leading there.
 *
 * Of a crash, a record holds only times, releases and hashes: never a message, a function or a user. */
#pragma once

#include "base/hash.h"
#include "store/blobs/document.h"

typedef enum {
    SW_GROUP_OPEN,
    SW_GROUP_RESOLVED,
    SW_GROUP_IGNORED,
    SW_GROUP_STATES,
} sw_group_state;

/* It ends with NULL. */
extern const char *const sw_group_state_names[SW_GROUP_STATES + 1];

/* What people have said of a group. All text here is followed by a NUL, unless it is empty. */
typedef struct {
    sw_group_state state;
    sw_slice resolved_in; /* a release; or empty */
    sw_slice note;
    int64_t decided_ns;  /* when the state was set; or 0 */
    int64_t returned_ns; /* if not 0, it was resolved, and a crash of this time has opened it again */
    int64_t return_noted_ns;
} sw_group_decision;

static inline sw_group_state sw_group_state_of(const sw_group_decision *decision)
{
    return decision->returned_ns ? SW_GROUP_OPEN : decision->state;
}

typedef struct {
    sw_identity id;
    sw_identity signature;   /* unset once its crashes have joined another record's, or were deleted */
    sw_identity merged_into; /* its parent's id; unset for a root */
    bool is_merged_by_hand;  /* and so can be unmerged */
    sw_slice former_ids;     /* those that earlier grouping rules gave its crashes, one after another */

    /* The oldest stored crash, as a hash of its id; 0 if none is stored. When its signature changes, so does the
     * record's. */
    uint64_t anchor;
    int64_t anchor_ns;
    int64_t noted_ns; /* when that crash became the anchor: any snapshot from after this had it */
    int64_t gone_ns;  /* since when no crash has been stored; or 0 */

    int64_t first_ns;
    sw_slice first_release;
    bool has_expired_crashes; /* so the first sighting cannot be worked out again */

    sw_group_decision decision;

    /* These are not saved. */
    bool is_kept;               /* false past the limit of records: it is then in memory only */
    sw_identity return_lineage; /* of the last snapshot that was seen to have the crash of `returned_ns` */
    size_t root;                /* positions, set by sw_service_records_link */
    size_t unit;                /* of itself or the nearest ancestor that is a root or merged by hand */
} sw_group_record;

/* A release's first sighting, with the times of a group's. */
typedef struct {
    sw_slice version;
    int64_t first_seen_ns;
    int64_t noted_ns;
    int64_t gone_ns;
} sw_release_record;

typedef struct {
    sw_slice name;
    SW_VEC(sw_group_record) groups;
    SW_VEC(sw_release_record) releases;
} sw_service_records;

/* Set the document's `blobs` and `tenant`; everything else starts zeroed. */
typedef struct {
    sw_document document;
    sw_key_set names;
    SW_VEC(sw_service_records) services; /* numbered like `names` */
    sw_arena text;
    size_t loaded_bytes;
    bool is_loaded;
    bool is_changed; /* since it was loaded or saved */
} sw_tenant_records;

/* Reads the document if memory does not have its newest revision, which drops any unsaved change. A failure to read it
 * leaves what memory has. */
sw_status sw_tenant_records_load(sw_tenant_records *records, sw_error *error);
/* As sw_document_write. */
sw_status sw_tenant_records_save(sw_tenant_records *records, sw_error *error);
/* They can be loaded again afterwards. */
void sw_tenant_records_free(sw_tenant_records *records);

/* Adds the service if it is new. Valid until the next call; NULL when memory runs out. */
sw_service_records *sw_tenant_records_service(sw_tenant_records *records, sw_slice name);

/* Sets a record's text to a copy, unless it is that already. False when memory runs out. */
bool sw_tenant_records_set_text(sw_tenant_records *records, sw_slice *field, sw_slice text);

size_t sw_service_records_kept(const sw_service_records *service);
size_t sw_tenant_records_kept(const sw_tenant_records *records);

/* The record that has this as its id, or else as a former id, or else as its signature; or NULL. */
sw_group_record *sw_tenant_records_find(sw_tenant_records *records, sw_identity id, sw_service_records **service);

/* Call it after a change to any `merged_into`, or to positions. False when memory runs out. */
bool sw_service_records_link(sw_service_records *service);

/* Takes a stored message. For sw_tenant_records_load, and for fuzzing. */
sw_status sw_tenant_records_decode(sw_tenant_records *records, const void *message, sw_error *error);
