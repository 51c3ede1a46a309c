/* The identities of a partition's recent uploads, by which repeats are recognised. A zeroed table is empty. */
#pragma once

#include "base/hash_index.h"
#include "store/upload.h"

typedef struct {
    sw_identity identity;
    uint64_t content_hash;
    int64_t number; /* 0 once forgotten */
    int64_t arrival_ms;
} sw_known_upload;

typedef struct {
    SW_VEC(sw_known_upload) known; /* roughly in order of arrival */
    sw_hash_index index;
} sw_identities;

/* NULL if it is unknown, or arrived before `since_ms`. */
const sw_known_upload *sw_identities_find(const sw_identities *identities, sw_identity identity, int64_t since_ms);

/* Does nothing for an upload that is not repeatable. False when memory runs out. */
bool sw_identities_add(sw_identities *identities, const sw_upload *upload);

void sw_identities_forget(sw_identities *identities, const sw_upload *upload);

/* Gives back the memory of those that arrived before `since_ms`, once they are a good part of the table. */
void sw_identities_expire(sw_identities *identities, int64_t since_ms);

void sw_identities_free(sw_identities *identities);
