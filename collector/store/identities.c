#include "store/identities.h"

#include "base/clock.h"
#include "base/fair_share.h"

/* With its slots, in arrays that are three quarters full. */
#define ENTRY_BYTES (2 * sizeof(sw_known_upload))

static sw_fair_share tables;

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

const sw_known_upload *sw_identities_find(const sw_identities *identities, sw_identity identity)
{
    const sw_known_upload *known = find(identities, identity);
    return known && known->number ? known : NULL;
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
    sw_fair_share_hold(&tables, &identities->shared_bytes, identities->known.count * ENTRY_BYTES);
    return true;
}

bool sw_identities_add(sw_identities *identities, const sw_upload *upload)
{
    if (!(upload->flags & SW_UPLOAD_REPEATABLE))
        return true;
    return add(identities,
               (sw_known_upload){.identity = upload->identity,
                                 .content_hash = upload->content_hash,
                                 .number = upload->number,
                                 .arrival_ms = upload->arrival_ms,
                                 .latest_ms = SW_MAX(upload->arrival_ms, upload->start_ns / SW_MILLISECOND)});
}

void sw_identities_forget(sw_identities *identities, const sw_upload *upload)
{
    sw_known_upload *known = find(identities, upload->identity);
    if (known && known->number == upload->number)
        known->number = 0;
}

void sw_identities_pass_over(sw_identities *identities, int64_t last_arrival_ms, int64_t last_start_ms)
{
    identities->arrival_horizon_ms = SW_MAX(identities->arrival_horizon_ms, last_arrival_ms + 1);
    identities->horizon_ms = SW_MAX(identities->horizon_ms, SW_MAX(last_arrival_ms, last_start_ms) + 1);
}

void sw_identities_expire(sw_identities *identities, int64_t since_ms, int64_t sealed_number)
{
    size_t count = identities->known.count;
    bool too_large = sw_fair_share_is_exceeded(&tables, SW_SHARE_IDENTITIES, identities->shared_bytes);
    const sw_known_upload *sample = count ? &identities->known.items[count / 4] : NULL;
    if (!sample || sample->number > sealed_number || (!too_large && sample->arrival_ms >= since_ms))
        return;
    /* Uploads that are stamped ahead stay, and the table is copied only when that frees a good part of it. */
    size_t going = 0;
    for (size_t i = 0; i < count; i++)
        going += !identities->known.items[i].number || identities->known.items[i].latest_ms < since_ms;
    if (!too_large && going <= count / 8)
        return;
    sw_identities kept = {.horizon_ms = identities->horizon_ms, .arrival_horizon_ms = identities->arrival_horizon_ms};
    for (size_t i = 0; i < count; i++) {
        sw_known_upload known = identities->known.items[i];
        if (!known.number)
            continue;
        if (known.number <= sealed_number && (known.latest_ms < since_ms || (too_large && i <= count / 2))) {
            sw_identities_pass_over(&kept, known.arrival_ms, known.latest_ms);
        } else if (!add(&kept, known)) {
            sw_identities_free(&kept);
            return;
        }
    }
    sw_identities_free(identities);
    *identities = kept;
}

void sw_identities_free(sw_identities *identities)
{
    sw_fair_share_hold(&tables, &identities->shared_bytes, 0);
    SW_VEC_FREE(&identities->known);
    sw_hash_index_free(&identities->index);
}
