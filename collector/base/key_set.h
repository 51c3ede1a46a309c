/* Numbers distinct byte strings 0, 1, 2... in the order in which they are first added. With an array of values beside
 * it, it is a map. A key may be a struct that has no padding. A zeroed set is empty. */
#pragma once

#include "base/arena.h"
#include "base/hash_index.h"
#include "base/vec.h"

#define SW_NO_KEY SIZE_MAX

typedef struct {
    SW_VEC(sw_slice) keys; /* copies, each followed by a NUL, and not aligned; their bytes never move */
    sw_hash_index index;
    sw_arena bytes;
} sw_key_set;

/* The key's number, or SW_NO_KEY when memory runs out. */
size_t sw_key_set_add(sw_key_set *set, sw_slice key);

/* The key's number, or SW_NO_KEY when it was never added. */
size_t sw_key_set_find(const sw_key_set *set, sw_slice key);

void sw_key_set_free(sw_key_set *set);
