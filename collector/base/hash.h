/* Hashes, all XXH3: stable ones for what is stored, and a seeded one for tables in memory. */
#pragma once

#include "base/slice.h"

/* Names an upload or a series. All zero means none. */
typedef struct {
    uint64_t high;
    uint64_t low;
} sw_identity;

#define SW_IDENTITY_TEXT_SIZE 33

/* The same in every process and release. */
uint64_t sw_checksum(sw_slice bytes);

/* Extends `identity` by one part; start from a zeroed one. Stable like a checksum. Where parts end matters. */
sw_identity sw_identity_add(sw_identity identity, sw_slice part);
sw_identity sw_identity_add_number(sw_identity identity, int64_t part);
sw_identity sw_identity_random(void);

static inline bool sw_identity_equal(sw_identity a, sw_identity b)
{
    return a.high == b.high && a.low == b.low;
}

static inline bool sw_identity_is_set(sw_identity identity)
{
    return identity.high || identity.low;
}

/* 32 hex digits. Returns `out`. */
const char *sw_identity_format(sw_identity identity, char out[SW_IDENTITY_TEXT_SIZE]);
bool sw_identity_parse(sw_slice text, sw_identity *identity);

/* Random for each process, so that a sender cannot choose keys that collide. */
extern uint64_t sw_hash_seeds[3];

uint32_t sw_hash_bytes(sw_slice bytes);

/* Hashes two words for a table. Chain calls for more. */
static inline uint64_t sw_hash_pair(uint64_t a, uint64_t b)
{
    unsigned __int128 product = (unsigned __int128)(a ^ sw_hash_seeds[0]) * (b ^ sw_hash_seeds[1]);
    uint64_t folded = (uint64_t)product ^ (uint64_t)(product >> 64);
    return folded ^ folded >> 32;
}
