/* The identities of a partition's recent uploads, by which repeats are recognised at once. A zeroed table is empty. */
#pragma once

#include "base/hash_index.h"
#include "store/upload.h"

typedef struct {
    sw_identity identity;
    uint64_t content_hash;
    int64_t number; /* 0 once forgotten */
    int64_t arrival_ms;
    int64_t latest_ms; /* of its arrival and its start */
} sw_known_upload;

typedef struct {
    SW_VEC(sw_known_upload) known; /* roughly in order of arrival */
    sw_hash_index index;
    /* Every upload that the table lacks both arrived and started before this, and is in a chunk. */
    int64_t horizon_ms;
    int64_t arrival_horizon_ms; /* the same, for their arrivals alone */
    size_t shared_bytes;        /* its part of SW_SHARE_IDENTITIES */
} sw_identities;

/* NULL if it is unknown. */
const sw_known_upload *sw_identities_find(const sw_identities *identities, sw_identity identity);

/* Does nothing for an upload that is not repeatable. False when memory runs out. */
bool sw_identities_add(sw_identities *identities, const sw_upload *upload);

void sw_identities_forget(sw_identities *identities, const sw_upload *upload);

/* Moves the horizons past sealed uploads that the table does not get. */
void sw_identities_pass_over(sw_identities *identities, int64_t last_arrival_ms, int64_t last_start_ms);

/* Lets go of sealed uploads: those that arrived and started before `since_ms`, once they are a good part of the table;
 * and the older half, while the tables of the whole process are too large. */
void sw_identities_expire(sw_identities *identities, int64_t since_ms, int64_t sealed_number);

void sw_identities_free(sw_identities *identities);
