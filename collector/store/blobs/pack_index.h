/* Which packs may hold a report, in 11 to 16 bytes of memory for each. The caller does the locking.
 *
 * It has 32 bits of each id, and forgets only whole packs, so what it finds must be checked in the pack itself. A
 * zeroed index is empty. */
#pragma once

#include "store/blobs/blobs.h"
#include "store/blobs/pack.h"

#define SW_PACK_PREFIX "pack-"

typedef struct {
    sw_slice tenant; /* the index's own copy, which lasts as long as it does */
    sw_blob_kind kind;
    uint32_t owner;
    uint32_t number; /* its place in the index, which a later pack may have once this one is forgotten */
    char name[sizeof SW_PACK_PREFIX + SW_IDENTITY_TEXT_SIZE];
} sw_pack_place;

typedef SW_VEC(sw_pack_place) sw_pack_places;

typedef struct {
    sw_pack_place place;
    bool is_live;
    int64_t arrival_ns;
    int64_t open_until_ns;    /* on the monotonic clock: until then it may be added to */
    sw_identity_list waiting; /* the ids of a pack in the inbox */
} sw_indexed_pack;

typedef struct {
    uint32_t tag;
    uint32_t pack; /* its number plus 1; 0 in a free slot */
} sw_pack_slot;

typedef struct {
    sw_key_set tenants;
    SW_VEC(sw_indexed_pack) packs;
    SW_VEC(uint32_t) free_numbers; /* those that no slot names */
    sw_pack_slot *slots;
    size_t slot_count;
    size_t used_slots;
} sw_pack_index;

static inline sw_blob_key sw_pack_key(const sw_pack_place *place)
{
    return (sw_blob_key){place->tenant, place->kind, place->name};
}

/* NULL if it is forgotten, or was never added. Valid until the next addition. */
sw_indexed_pack *sw_pack_index_at(sw_pack_index *index, const sw_pack_place *place);

/* Adds these reports to the pack, which is itself added unless the index has it. Packs that `blobs` no longer has are
 * forgotten whenever room is needed. NULL when memory runs out. */
sw_indexed_pack *sw_pack_index_add(sw_pack_index *index, sw_blobs *blobs, const sw_pack_place *place,
                                   const sw_identity *ids, size_t count);

void sw_pack_index_forget(sw_pack_index *index, const sw_pack_place *place);

/* Appends the tenant's packs that may have the report, unless they are listed already. False when memory runs out. */
bool sw_pack_index_find(const sw_pack_index *index, sw_slice tenant, sw_identity id, sw_pack_places *places);

void sw_pack_index_free(sw_pack_index *index);
