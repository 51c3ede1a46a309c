#include "store/identities.h"

static uint32_t hash_of(sw_identity identity)
{
    return (uint32_t)sw_hash_pair(identity.high, identity.low);
}

/* The identity's slot, or the free one where it belongs. */
static sw_slot *probe(const sw_identities *identities, sw_identity identity)
{
    uint32_t hash = hash_of(identity);
    sw_slot *slot = sw_hash_index_first(&identities->index, hash);
    while (slot->id &&
           !(slot->hash == hash && sw_identity_equal(identities->known.items[slot->id - 1].identity, identity)))
        slot = sw_hash_index_next(&identities->index, slot);
    return slot;
}

static sw_known_upload *find(const sw_identities *identities, sw_identity identity)
{
    uint32_t id = identities->known.count ? probe(identities, identity)->id : 0;
    return id ? &identities->known.items[id - 1] : NULL;
}

const sw_known_upload *sw_identities_find(const sw_identities *identities, sw_identity identity, int64_t since_ms)
{
    const sw_known_upload *known = find(identities, identity);
    return known && known->number && known->arrival_ms >= since_ms ? known : NULL;
}

/* An identity that returns gets a new entry at the end, to keep the order of arrival. */
static bool add(sw_identities *identities, sw_known_upload known)
{
    if (!sw_hash_index_reserve(&identities->index) || !SW_VEC_RESERVE(&identities->known, 1))
        return false;
    sw_slot *slot = probe(identities, known.identity);
    if (slot->id) {
        identities->known.items[slot->id - 1].number = 0;
        identities->index.count--;
    }
    identities->known.items[identities->known.count++] = known;
    sw_hash_index_fill(&identities->index, slot, hash_of(known.identity), (uint32_t)identities->known.count);
    return true;
}

bool sw_identities_add(sw_identities *identities, const sw_upload *upload)
{
    if (!(upload->flags & SW_UPLOAD_REPEATABLE))
        return true;
    return add(identities, (sw_known_upload){.identity = upload->identity,
                                             .content_hash = upload->content_hash,
                                             .number = upload->number,
                                             .arrival_ms = upload->arrival_ms});
}

void sw_identities_forget(sw_identities *identities, const sw_upload *upload)
{
    sw_known_upload *known = find(identities, upload->identity);
    if (known && known->number == upload->number)
        known->number = 0;
}

void sw_identities_expire(sw_identities *identities, int64_t since_ms)
{
    size_t count = identities->known.count;
    if (count == 0 || identities->known.items[count / 4].arrival_ms >= since_ms)
        return;
    sw_identities kept = {0};
    for (size_t i = 0; i < count; i++) {
        sw_known_upload known = identities->known.items[i];
        if (known.number && known.arrival_ms >= since_ms && !add(&kept, known)) {
            sw_identities_free(&kept);
            return;
        }
    }
    sw_identities_free(identities);
    *identities = kept;
}

void sw_identities_free(sw_identities *identities)
{
    SW_VEC_FREE(&identities->known);
    sw_hash_index_free(&identities->index);
}
