#include "base/histogram.h"

#include "base/memory.h"

#define FIRST_SLOT_BITS 3

int64_t sw_bucket_value(int32_t index)
{
    int64_t magnitude = index < 0 ? -index : index;
    if (magnitude >= 128) {
        int64_t shift = magnitude / 64 - 1;
        magnitude = ((magnitude - 64 * shift) << shift) + (INT64_C(1) << (shift - 1));
    }
    return index < 0 ? -magnitude : magnitude;
}

static size_t slot_count(const sw_histogram *histogram)
{
    return histogram->slots ? (size_t)1 << histogram->slot_bits : 0;
}

/* The bucket's slot, or the free one where it belongs. There are few indexes, so the hash needs no seed. */
static inline sw_bucket *probe(sw_bucket *slots, uint32_t bits, int32_t index)
{
    uint32_t at = (uint32_t)index * UINT32_C(0x9E3779B9) >> (32 - bits);
    while (slots[at].index != index && slots[at].count)
        at = (at + 1) & ((UINT32_C(1) << bits) - 1);
    return &slots[at];
}

static bool grow(sw_histogram *histogram)
{
    uint32_t bits = histogram->slots ? histogram->slot_bits + 1 : FIRST_SLOT_BITS;
    sw_bucket *slots = sw_alloc((size_t)1 << bits, sizeof *slots);
    if (!slots)
        return false;
    if (!histogram->slots && histogram->count) {
        int32_t index = sw_bucket_index(histogram->min);
        *probe(slots, bits, index) = (sw_bucket){.count = histogram->count, .index = index};
        histogram->slots_used = 1;
    }
    for (size_t i = 0; i < slot_count(histogram); i++) {
        if (histogram->slots[i].count)
            *probe(slots, bits, histogram->slots[i].index) = histogram->slots[i];
    }
    sw_free(histogram->slots);
    histogram->slots = slots;
    histogram->slot_bits = bits;
    return true;
}

static inline bool count_in_bucket(sw_histogram *histogram, int32_t index, int64_t count)
{
    if (histogram->slots_used >= slot_count(histogram) / 2 && !grow(histogram))
        return false;
    sw_bucket *slot = probe(histogram->slots, histogram->slot_bits, index);
    histogram->slots_used += slot->count == 0;
    slot->index = index;
    slot->count += count;
    return true;
}

static inline void widen(sw_histogram *histogram, int64_t min, int64_t max)
{
    histogram->min = histogram->count ? SW_MIN(histogram->min, min) : min;
    histogram->max = histogram->count ? SW_MAX(histogram->max, max) : max;
}

static inline bool add_repeated(sw_histogram *histogram, int64_t value, int64_t count)
{
    bool all_equal = !histogram->slots && (histogram->count == 0 || histogram->min == value);
    if (!all_equal && !count_in_bucket(histogram, sw_bucket_index(value), count))
        return false;
    widen(histogram, value, value);
    histogram->count += count;
    histogram->sum += (sw_sum)value * count;
    return true;
}

bool sw_histogram_add(sw_histogram *histogram, int64_t value)
{
    return add_repeated(histogram, value, 1);
}

bool sw_histogram_merge(sw_histogram *into, const sw_histogram *from)
{
    if (!from->slots)
        return from->count == 0 || add_repeated(into, from->min, from->count);
    for (size_t i = 0; i < slot_count(from); i++) {
        if (from->slots[i].count && !count_in_bucket(into, from->slots[i].index, from->slots[i].count))
            return false;
    }
    widen(into, from->min, from->max);
    into->count += from->count;
    into->sum += from->sum;
    return true;
}

bool sw_histogram_next(const sw_histogram *histogram, sw_bucket *bucket)
{
    int32_t last = sw_bucket_index(histogram->max);
    for (int32_t index = bucket->count ? bucket->index + 1 : sw_bucket_index(histogram->min); index <= last; index++) {
        int64_t count =
            histogram->slots ? probe(histogram->slots, histogram->slot_bits, index)->count : histogram->count;
        if (count) {
            *bucket = (sw_bucket){.count = count, .index = index};
            return true;
        }
    }
    return false;
}

void sw_histogram_percentiles(const sw_histogram *histogram, const int *percents, size_t count, int64_t *values)
{
    sw_bucket bucket = {0};
    int64_t passed = 0;
    for (size_t i = 0; i < count; i++) {
        int64_t rank = (int64_t)sw_sum_divide((sw_sum)(histogram->count - 1) * percents[i], 100);
        while (passed <= rank && sw_histogram_next(histogram, &bucket))
            passed += bucket.count;
        int64_t middle = sw_bucket_value(bucket.index);
        if (rank == histogram->count - 1 || (rank > 0 && middle > histogram->max))
            values[i] = histogram->max;
        else
            values[i] = rank == 0 ? histogram->min : SW_MAX(middle, histogram->min);
    }
}

void sw_histogram_write(const sw_histogram *histogram, sw_json_writer *json, const char *name)
{
    sw_json_open_object(json, name);
    sw_json_put_integer(json, "count", histogram->count);
    sw_json_put_integer(json, "sum", histogram->sum);
    if (histogram->count) {
        sw_json_put_integer(json, "min", histogram->min);
        sw_json_put_integer(json, "max", histogram->max);
    } else {
        sw_json_put_null(json, "min");
        sw_json_put_null(json, "max");
    }
    sw_json_open_array(json, "buckets");
    for (sw_bucket at = {0}; sw_histogram_next(histogram, &at);)
        sw_json_put_integer(json, NULL, at.index);
    sw_json_close_array(json);
    sw_json_open_array(json, "counts");
    for (sw_bucket at = {0}; sw_histogram_next(histogram, &at);)
        sw_json_put_integer(json, NULL, at.count);
    sw_json_close_array(json);
    sw_json_close_object(json);
}

void sw_histogram_free(sw_histogram *histogram)
{
    sw_free(histogram->slots);
    *histogram = (sw_histogram){0};
}
