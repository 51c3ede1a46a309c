#include "base/hash.h"

#include <ctype.h>
#include <endian.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include <xxhash.h>
#ifdef __x86_64__
#include <xxh_x86dispatch.h> /* makes the calls below use the widest vectors that the processor has */
#endif

uint64_t sw_hash_seeds[3];

__attribute__((constructor)) static void choose_seed(void)
{
    arc4random_buf(sw_hash_seeds, sizeof sw_hash_seeds);
}

uint64_t sw_checksum(sw_slice bytes)
{
    return XXH3_64bits(bytes.data, bytes.size);
}

uint32_t sw_hash_bytes(sw_slice bytes)
{
    return (uint32_t)XXH3_64bits_withSeed(bytes.data, bytes.size, sw_hash_seeds[2]);
}

sw_identity sw_identity_add(sw_identity identity, sw_slice part)
{
    XXH128_hash_t hashed = XXH3_128bits(part.data, part.size);
    uint64_t words[] = {htole64(identity.high), htole64(identity.low), htole64(hashed.high64), htole64(hashed.low64)};
    hashed = XXH3_128bits(words, sizeof words);
    return (sw_identity){.high = hashed.high64, .low = hashed.low64};
}

sw_identity sw_identity_add_number(sw_identity identity, int64_t part)
{
    uint64_t ordered = htole64((uint64_t)part);
    return sw_identity_add(identity, sw_slice_of(&ordered, sizeof ordered));
}

sw_identity sw_identity_random(void)
{
    sw_identity identity;
    arc4random_buf(&identity, sizeof identity);
    return identity;
}

const char *sw_identity_format(sw_identity identity, char out[SW_IDENTITY_TEXT_SIZE])
{
    (void)snprintf(out, SW_IDENTITY_TEXT_SIZE, "%016" PRIx64 "%016" PRIx64, identity.high, identity.low);
    return out;
}

bool sw_identity_parse(sw_slice text, sw_identity *identity)
{
    char halves[2][17] = {{0}};
    if (text.size != SW_IDENTITY_TEXT_SIZE - 1)
        return false;
    for (size_t i = 0; i < text.size; i++) {
        if (!isxdigit(text.data[i]))
            return false;
        halves[i / 16][i % 16] = (char)text.data[i];
    }
    *identity = (sw_identity){.high = strtoull(halves[0], NULL, 16), .low = strtoull(halves[1], NULL, 16)};
    return true;
}
