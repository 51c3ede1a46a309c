#include "base/hash_index.h"

#include "base/memory.h"

bool sw_hash_index_grow(sw_hash_index *index)
{
    size_t factor = index->capacity >= 512 && index->capacity <= 8192 ? 4 : 2; /* fewer rehashes, where room is cheap */
    sw_hash_index grown = {.capacity = index->capacity ? index->capacity * factor : 32};
    /* The bound also keeps every id within 31 bits. */
    grown.slots = grown.capacity <= (size_t)1 << 31 ? sw_alloc(grown.capacity, sizeof *grown.slots) : NULL;
    if (!grown.slots)
        return false;

    for (size_t i = 0; i < index->capacity; i++) {
        sw_slot old = index->slots[i];
        if (!old.id)
            continue;
        sw_slot *slot = sw_hash_index_first(&grown, old.hash);
        while (slot->id)
            slot = sw_hash_index_next(&grown, slot);
        sw_hash_index_fill(&grown, slot, old.hash, old.id);
    }
    sw_free(index->slots);
    *index = grown;
    return true;
}

void sw_hash_index_free(sw_hash_index *index)
{
    sw_free(index->slots);
    *index = (sw_hash_index){0};
}
