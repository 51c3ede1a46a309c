#include "formats/pprof/packed_ids.h"

#ifdef __x86_64__
#include <tmmintrin.h>

#define WINDOW 8

/* By the continuation bits of eight bytes: how to spread their whole varints of one or two bytes over 16-bit lanes. */
static struct {
    uint8_t shuffles[256][16];
    uint8_t counts[256]; /* 0 if there is a longer varint */
    bool usable;
} plans;

__attribute__((constructor)) static void make_plans(void)
{
    __builtin_cpu_init();
    plans.usable = __builtin_cpu_supports("ssse3");
    memset(plans.shuffles, 0x80, sizeof plans.shuffles); /* which selects a zero */
    for (unsigned continues = 0; continues < 256; continues++) {
        uint8_t *lane = plans.shuffles[continues];
        size_t whole_bytes = WINDOW - (continues >> (WINDOW - 1));
        for (uint8_t byte = 0; byte < whole_bytes && !(continues & continues >> 1); byte++, lane += 2) {
            lane[0] = byte;
            if (continues >> byte & 1)
                lane[1] = ++byte;
            plans.counts[continues]++;
        }
    }
}

__attribute__((target("ssse3"))) static size_t take_windows(sw_cursor *ids, size_t id_max, uint32_t *positions)
{
    const __m128i zero = _mm_setzero_si128();
    const __m128i highest = _mm_set1_epi16((short)SW_MIN(id_max, INT16_MAX));
    const uint8_t *next = ids->next;
    size_t taken = 0;
    while (ids->end - next >= WINDOW) {
        __m128i bytes = _mm_loadl_epi64((const __m128i *)next);
        unsigned continues = (unsigned)_mm_movemask_epi8(bytes);
        __m128i lanes = _mm_shuffle_epi8(bytes, _mm_loadu_si128((const __m128i *)plans.shuffles[continues]));
        __m128i values =
            _mm_or_si128(_mm_and_si128(lanes, _mm_set1_epi16(0x7F)), _mm_slli_epi16(_mm_srli_epi16(lanes, 8), 7));
        unsigned count = plans.counts[continues];
        __m128i in_range = _mm_andnot_si128(_mm_cmpgt_epi16(values, highest), _mm_cmpgt_epi16(values, zero));
        if (count == 0 || (unsigned)_mm_movemask_epi8(in_range) != (1U << 2 * count) - 1)
            break;
        values = _mm_sub_epi16(values, _mm_set1_epi16(1));
        _mm_storeu_si128((__m128i *)(positions + taken), _mm_unpacklo_epi16(values, zero));
        _mm_storeu_si128((__m128i *)(positions + taken + 4), _mm_unpackhi_epi16(values, zero));
        taken += count;
        next += WINDOW - (continues >> (WINDOW - 1));
    }
    ids->next = next;
    return taken;
}

size_t sw_packed_ids_take(sw_cursor *ids, size_t id_max, uint32_t *positions)
{
    return plans.usable ? take_windows(ids, id_max, positions) : 0;
}

#else

size_t sw_packed_ids_take(sw_cursor *ids, size_t id_max, uint32_t *positions)
{
    (void)ids;
    (void)id_max;
    (void)positions;
    return 0;
}

#endif
