#include "symbols/named_cache.h"

/* Chunks come and go, so they share a fixed number of slots. */
#define SLOTS 16384
/* One result may take this part of the room, which it shares with the indexes that it was made from. */
#define ROOM_SHARE 2

struct sw_named_cache {
    sw_cache *room;
    pthread_mutex_t lock; /* held whenever a result gains or loses a user */
    sw_cached *slots[SLOTS];
};

sw_named_cache *sw_named_cache_create(sw_cache *room)
{
    sw_named_cache *cache = sw_alloc(1, sizeof *cache);
    if (cache) {
        cache->room = room;
        cache->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    }
    return cache;
}

static sw_cached **slot_of(sw_named_cache *cache, sw_named_key key)
{
    return &cache->slots[key.place.low % SLOTS];
}

sw_kept_names *sw_named_cache_find(sw_named_cache *cache, sw_named_key key)
{
    pthread_mutex_lock(&cache->lock);
    sw_kept_names *kept = (sw_kept_names *)sw_cache_find(cache->room, slot_of(cache, key));
    if (kept && !(sw_identity_equal(kept->key.place, key.place) && sw_identity_equal(kept->key.content, key.content))) {
        sw_cache_release(cache->room, &kept->cached);
        kept = NULL;
    }
    pthread_mutex_unlock(&cache->lock);
    return kept;
}

void sw_named_cache_release(sw_named_cache *cache, sw_kept_names *kept)
{
    pthread_mutex_lock(&cache->lock);
    sw_cache_release(cache->room, &kept->cached);
    pthread_mutex_unlock(&cache->lock);
}

static void destroy(sw_cached *cached)
{
    sw_kept_names *kept = (sw_kept_names *)cached;
    sw_named_symbols_free(&kept->named);
    sw_free(kept->text);
    sw_free(kept);
}

/* False if a query is using what it holds. */
static bool vacate(sw_named_cache *cache, sw_cached **slot)
{
    sw_cached *held = sw_cache_find(cache->room, slot);
    bool is_free = !held || held->users == 1;
    sw_cache_release(cache->room, held);
    if (is_free)
        sw_cache_forget(cache->room, slot);
    return is_free;
}

#define TABLE_BYTES(table) ((table).capacity * sizeof *(table).items)

/* The source had no more stacks than the result has. */
static size_t bytes_of_tables(const sw_symbols *symbols)
{
    return TABLE_BYTES(symbols->strings) + TABLE_BYTES(symbols->modules) + TABLE_BYTES(symbols->functions) +
           TABLE_BYTES(symbols->code_frames) + TABLE_BYTES(symbols->stacks) + TABLE_BYTES(symbols->attributes) +
           symbols->stacks.count * sizeof(sw_id);
}

/* `text` has room for each string and a 0 after it. */
static void move_strings(sw_symbols *symbols, uint8_t *text)
{
    for (size_t id = 0; id < symbols->strings.count; id++) {
        sw_slice *string = &symbols->strings.items[id];
        if (string->size)
            memcpy(text, string->data, string->size);
        text[string->size] = 0;
        string->data = text;
        text += string->size + 1;
    }
}

sw_kept_names *sw_named_cache_keep(sw_named_cache *cache, sw_named_key key, sw_named_symbols *named)
{
    size_t text_bytes = 0;
    for (size_t id = 0; id < named->symbols.strings.count; id++)
        text_bytes += named->symbols.strings.items[id].size + 1;
    size_t bytes = sizeof(sw_kept_names) + text_bytes + bytes_of_tables(&named->symbols);
    sw_kept_names *kept = bytes <= cache->room->bytes_max / ROOM_SHARE ? sw_alloc(1, sizeof *kept) : NULL;
    if (!kept)
        return NULL;
    *kept = (sw_kept_names){
        .cached = {.bytes = bytes, .destroy = destroy}, .key = key, .text = sw_resize(NULL, text_bytes, 1)};

    pthread_mutex_lock(&cache->lock);
    bool fits = kept->text && vacate(cache, slot_of(cache, key));
    if (fits) {
        move_strings(&named->symbols, kept->text);
        kept->named = *named;
        *named = (sw_named_symbols){0};
        sw_cache_keep(cache->room, slot_of(cache, key), &kept->cached);
    }
    pthread_mutex_unlock(&cache->lock);
    if (fits)
        return kept;
    destroy(&kept->cached);
    return NULL;
}
