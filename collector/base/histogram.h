/* A distribution of integers that can be merged with others. Its count, sum, least and greatest value are exact, and a
 * percentile is within 0.8% of the true one. It stays small while it holds few values.
 *
 * The bucket rule is fixed, since Kafka's consumers rely on it. A value v >= 0 goes in bucket
 *
 *     64 * shift + (v >> shift), where shift = max(0, bit_length(v) - 7)
 *
 * so each value below 128 has a bucket of its own, and every later power of two is cut into 64 equal buckets. A
 * negative value goes in the negative of its magnitude's bucket. */
#pragma once

#include "base/slice.h"
#include "base/sum.h"

typedef struct {
    int64_t count;
    int32_t index;
} sw_bucket;

/* A zeroed histogram is empty. */
typedef struct {
    sw_sum sum;
    int64_t count;
    int64_t min; /* both 0 while it is empty */
    int64_t max;
    /* While all values are equal it has neither of these. Up to a few values are listed, and more are counted. */
    int16_t *listed; /* each value's bucket, in rising order */
    int64_t *counts; /* of a window of buckets */
    int32_t window_first;
    uint32_t window_size;
} sw_histogram;

/* The value must not be INT64_MIN. */
static inline int32_t sw_bucket_index(int64_t value)
{
    uint64_t magnitude = (uint64_t)(value < 0 ? -value : value);
    int shift = 57 - __builtin_clzll(magnitude | 127);
    int32_t index = 64 * shift + (int32_t)(magnitude >> shift);
    return value < 0 ? -index : index;
}

/* The value that stands for a bucket: its middle. */
int64_t sw_bucket_value(int32_t index);

/* These return false when memory runs out, and the histogram is then fit only to be freed. */
bool sw_histogram_add_repeated(sw_histogram *histogram, int64_t value, int64_t count);
bool sw_histogram_merge(sw_histogram *into, const sw_histogram *from);

static inline bool sw_histogram_add(sw_histogram *histogram, int64_t value)
{
    uint32_t position = (uint32_t)(sw_bucket_index(value) - histogram->window_first);
    if (position >= histogram->window_size)
        return sw_histogram_add_repeated(histogram, value, 1);
    histogram->counts[position]++;
    histogram->count++;
    histogram->sum += value;
    histogram->min = SW_MIN(histogram->min, value);
    histogram->max = SW_MAX(histogram->max, value);
    return true;
}

/* Steps through the buckets in use, lowest first: `for (sw_bucket at = {0}; sw_histogram_next(histogram, &at);)`. */
bool sw_histogram_next(const sw_histogram *histogram, sw_bucket *bucket);

/* For each of `percents`, which must rise, the value at position round((count - 1) * percent / 100) of the sorted
 * values. The first and last positions are exact. The histogram must not be empty. */
void sw_histogram_percentiles(const sw_histogram *histogram, const int *percents, size_t count, int64_t *values);

void sw_histogram_free(sw_histogram *histogram);
