/* Keeps the results of naming (symbols/naming.h) from one query to the next. Any thread may call it. */
#pragma once

#include "base/hash.h"
#include "symbols/naming.h"

typedef struct {
    sw_identity place;   /* a newer result for a place takes the older one's room */
    sw_identity content; /* all that the result depends on */
} sw_named_key;

/* It owns its text, and never changes. */
typedef struct {
    sw_cached cached;
    sw_named_key key;
    sw_named_symbols named;
    uint8_t *text;
} sw_kept_names;

/* The results count towards `room`, which must be emptied before this is freed with sw_free. NULL when memory runs
 * out. */
sw_named_cache *sw_named_cache_create(sw_cache *room);

/* NULL if there is none. Release it after use. */
sw_kept_names *sw_named_cache_find(sw_named_cache *cache, sw_named_key key);

/* Takes over `named`, which is then empty, and returns it as sw_named_cache_find would. Where it cannot, it returns
 * NULL and leaves `named` as it was. */
sw_kept_names *sw_named_cache_keep(sw_named_cache *cache, sw_named_key key, sw_named_symbols *named);

void sw_named_cache_release(sw_named_cache *cache, sw_kept_names *kept);
