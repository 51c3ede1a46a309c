#include "base/histogram.h"

#include "base/memory.h"
#include "base/search.h"

#define LISTED_MAX 128
/* Buckets to spare at each end of a new window: one power of two. */
#define WINDOW_MARGIN 64

int64_t sw_bucket_value(int32_t index)
{
    int64_t magnitude = index < 0 ? -index : index;
    if (magnitude >= 128) {
        int64_t shift = magnitude / 64 - 1;
        magnitude = ((magnitude - 64 * shift) << shift) + (INT64_C(1) << (shift - 1));
    }
    return index < 0 ? -magnitude : magnitude;
}

static bool next_listed(const sw_histogram *histogram, int32_t least, sw_bucket *bucket)
{
    size_t count = (size_t)histogram->count;
    SW_SEARCH(at, 0, count, histogram->listed[at] < least);
    if (at == count)
        return false;
    *bucket = (sw_bucket){.index = histogram->listed[at]};
    for (; at < count && histogram->listed[at] == bucket->index; at++)
        bucket->count++;
    return true;
}

bool sw_histogram_next(const sw_histogram *histogram, sw_bucket *bucket)
{
    int32_t index = bucket->count ? bucket->index + 1 : sw_bucket_index(histogram->min);
    if (histogram->listed)
        return next_listed(histogram, index, bucket);
    for (int32_t last = sw_bucket_index(histogram->max); index <= last; index++) {
        int64_t count = histogram->counts ? histogram->counts[index - histogram->window_first] : histogram->count;
        if (count) {
            *bucket = (sw_bucket){.count = count, .index = index};
            return true;
        }
    }
    return false;
}

static bool start_list(sw_histogram *histogram)
{
    histogram->listed = sw_alloc(LISTED_MAX, sizeof *histogram->listed);
    for (int64_t i = 0; histogram->listed && i < histogram->count; i++)
        histogram->listed[i] = (int16_t)sw_bucket_index(histogram->min);
    return histogram->listed != NULL;
}

static bool move_to_window(sw_histogram *histogram, int32_t first, int32_t last)
{
    uint32_t size = (uint32_t)(last - first + 1);
    int64_t *counts = sw_alloc(size, sizeof *counts);
    if (!counts)
        return false;
    for (sw_bucket at = {0}; sw_histogram_next(histogram, &at);)
        counts[at.index - first] = at.count;
    sw_free(histogram->listed);
    sw_free(histogram->counts);
    histogram->listed = NULL;
    histogram->counts = counts;
    histogram->window_first = first;
    histogram->window_size = size;
    return true;
}

/* Makes room for `count` more values from `min` to `max`, and takes those as bounds. */
static bool make_room(sw_histogram *histogram, int64_t min, int64_t max, int64_t count)
{
    min = histogram->count ? SW_MIN(histogram->min, min) : min;
    max = histogram->count ? SW_MAX(histogram->max, max) : max;
    int32_t first = sw_bucket_index(min);
    int32_t last = sw_bucket_index(max);
    bool ready = min == max;
    if (!ready && histogram->count + count <= LISTED_MAX)
        ready = histogram->listed || start_list(histogram);
    else if (!ready)
        ready = (histogram->counts && first >= histogram->window_first &&
                 last < histogram->window_first + (int32_t)histogram->window_size) ||
                move_to_window(histogram, first - WINDOW_MARGIN, last + WINDOW_MARGIN);
    histogram->min = min;
    histogram->max = max;
    return ready;
}

static void put_bucket(sw_histogram *histogram, sw_bucket bucket)
{
    if (histogram->counts) {
        histogram->counts[bucket.index - histogram->window_first] += bucket.count;
    } else if (histogram->listed) {
        int64_t at = histogram->count;
        for (; at > 0 && histogram->listed[at - 1] > bucket.index; at--)
            histogram->listed[at - 1 + bucket.count] = histogram->listed[at - 1];
        for (int64_t i = 0; i < bucket.count; i++)
            histogram->listed[at + i] = (int16_t)bucket.index;
    }
    histogram->count += bucket.count;
}

bool sw_histogram_add_repeated(sw_histogram *histogram, int64_t value, int64_t count)
{
    if (!make_room(histogram, value, value, count))
        return false;
    put_bucket(histogram, (sw_bucket){.count = count, .index = sw_bucket_index(value)});
    histogram->sum += (sw_sum)value * count;
    return true;
}

bool sw_histogram_merge(sw_histogram *into, const sw_histogram *from)
{
    if (from->count && !make_room(into, from->min, from->max, from->count))
        return false;
    for (sw_bucket at = {0}; sw_histogram_next(from, &at);)
        put_bucket(into, at);
    into->sum += from->sum;
    return true;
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

void sw_histogram_free(sw_histogram *histogram)
{
    sw_free(histogram->listed);
    sw_free(histogram->counts);
    *histogram = (sw_histogram){0};
}
