#include "store/blobs/pack_index.h"

#define SLOTS_MIN 1024

static uint32_t tag_of(sw_identity id)
{
    return (uint32_t)sw_hash_pair(id.high, id.low);
}

static size_t first_slot(const sw_pack_index *index, uint32_t tag)
{
    return (size_t)((uint64_t)tag * index->slot_count >> 32);
}

static size_t next_slot(const sw_pack_index *index, size_t at)
{
    return at + 1 < index->slot_count ? at + 1 : 0;
}

static void put_slot(sw_pack_index *index, sw_pack_slot slot)
{
    size_t at = first_slot(index, slot.tag);
    while (index->slots[at].pack)
        at = next_slot(index, at);
    index->slots[at] = slot;
    index->used_slots++;
}

static void forget(sw_indexed_pack *pack)
{
    pack->is_live = false;
    SW_VEC_FREE(&pack->waiting);
}

static bool is_live(const sw_pack_index *index, sw_pack_slot slot)
{
    return slot.pack && index->packs.items[slot.pack - 1].is_live;
}

/* Once the table is three quarters full, it is made again from the live packs alone, and half full. */
static bool make_room(sw_pack_index *index, sw_blobs *blobs, size_t extra)
{
    if (index->slots && index->used_slots + extra <= index->slot_count / 4 * 3)
        return true;
    for (size_t i = 0; i < index->packs.count; i++) {
        sw_indexed_pack *pack = &index->packs.items[i];
        if (pack->is_live && !sw_blobs_find(blobs, sw_pack_key(&pack->place), NULL))
            forget(pack);
    }
    sw_pack_slot *old = index->slots;
    size_t old_count = old ? index->slot_count : 0;
    size_t live = 0;
    for (size_t i = 0; i < old_count; i++)
        live += is_live(index, old[i]);
    size_t count = SW_MAX(2 * (live + extra), SLOTS_MIN);
    sw_pack_slot *slots =
        SW_VEC_RESERVE(&index->free_numbers, index->packs.count + 1) ? sw_alloc(count, sizeof *slots) : NULL;
    if (!slots)
        return false;
    index->slots = slots;
    index->slot_count = count;
    index->used_slots = 0;
    for (size_t i = 0; i < old_count; i++) {
        if (is_live(index, old[i]))
            put_slot(index, old[i]);
    }
    sw_free(old);
    index->free_numbers.count = 0;
    for (uint32_t number = 0; number < index->packs.count; number++) {
        if (!index->packs.items[number].is_live)
            index->free_numbers.items[index->free_numbers.count++] = number;
    }
    return true;
}

sw_indexed_pack *sw_pack_index_at(sw_pack_index *index, const sw_pack_place *place)
{
    sw_indexed_pack *pack = place->number < index->packs.count ? &index->packs.items[place->number] : NULL;
    return pack && pack->is_live && pack->place.kind == place->kind && strcmp(pack->place.name, place->name) == 0 &&
                   sw_slice_equal(pack->place.tenant, place->tenant)
               ? pack
               : NULL;
}

static sw_indexed_pack *add_pack(sw_pack_index *index, const sw_pack_place *place)
{
    size_t tenant = sw_key_set_add(&index->tenants, place->tenant);
    if (tenant == SW_NO_KEY || !SW_VEC_RESERVE(&index->packs, 1))
        return NULL;
    size_t number =
        index->free_numbers.count ? index->free_numbers.items[--index->free_numbers.count] : index->packs.count++;
    sw_indexed_pack *pack = &index->packs.items[number];
    *pack = (sw_indexed_pack){.place = *place, .is_live = true};
    pack->place.tenant = index->tenants.keys.items[tenant];
    pack->place.number = (uint32_t)number;
    return pack;
}

sw_indexed_pack *sw_pack_index_add(sw_pack_index *index, sw_blobs *blobs, const sw_pack_place *place,
                                   const sw_identity *ids, size_t count)
{
    if (!make_room(index, blobs, count))
        return NULL;
    sw_indexed_pack *pack = sw_pack_index_at(index, place);
    if (!pack && !(pack = add_pack(index, place)))
        return NULL;
    for (size_t i = 0; i < count; i++) {
        put_slot(index, (sw_pack_slot){tag_of(ids[i]), pack->place.number + 1});
        if (place->kind == SW_BLOBS_INBOX && !SW_VEC_PUSH(&pack->waiting, ids[i]))
            return NULL;
    }
    return pack;
}

void sw_pack_index_forget(sw_pack_index *index, const sw_pack_place *place)
{
    sw_indexed_pack *pack = sw_pack_index_at(index, place);
    if (pack)
        forget(pack);
}

bool sw_pack_index_find(const sw_pack_index *index, sw_slice tenant, sw_identity id, sw_pack_places *places)
{
    uint32_t tag = tag_of(id);
    for (size_t at = first_slot(index, tag); index->slots && index->slots[at].pack; at = next_slot(index, at)) {
        if (index->slots[at].tag != tag || !is_live(index, index->slots[at]))
            continue;
        const sw_pack_place *place = &index->packs.items[index->slots[at].pack - 1].place;
        bool is_wanted = sw_slice_equal(place->tenant, tenant);
        for (size_t i = 0; is_wanted && i < places->count; i++)
            is_wanted = strcmp(places->items[i].name, place->name) != 0;
        if (is_wanted && !SW_VEC_PUSH(places, *place))
            return false;
    }
    return true;
}

void sw_pack_index_free(sw_pack_index *index)
{
    for (size_t i = 0; i < index->packs.count; i++)
        forget(&index->packs.items[i]);
    SW_VEC_FREE(&index->packs);
    SW_VEC_FREE(&index->free_numbers);
    sw_free(index->slots);
    sw_key_set_free(&index->tenants);
}
