#include "query/fleet/function_sums.h"

#include "base/keyed_table.h"
#include "base/sum_varint.h"

#define ROW_BYTES_MAX (sizeof(uint64_t) + (size_t)7 * SW_VARINT_BYTES_MAX)

void sw_function_sums_init(sw_function_sums *sums, size_t room_bytes)
{
    *sums = (sw_function_sums){.room_bytes = room_bytes, .end = SW_SUM_BUCKETS};
}

static bool put_row(void *context, const sw_function_sum *row)
{
    sw_function_sums *sums = context;
    sw_buffer *bucket = &sums->buckets[row->hash % SW_SUM_BUCKETS];
    size_t capacity = bucket->capacity;
    if (!sw_buffer_reserve(bucket, ROW_BYTES_MAX))
        return false;
    sums->bytes += bucket->capacity - capacity;
    sw_buffer_put_fixed64(bucket, row->hash);
    sw_buffer_put_varint(bucket, row->services);
    sw_buffer_put_varint(bucket, row->service);
    sw_buffer_put_varint(bucket, row->library);
    uint8_t *end = sw_sum_write(sw_sum_write(bucket->data + bucket->size, row->cost.self), row->cost.total);
    bucket->size = (size_t)(end - bucket->data);
    return true;
}

static void drop_bucket(sw_function_sums *sums, size_t bucket)
{
    sums->bytes -= sums->buckets[bucket].capacity;
    sw_buffer_free(&sums->buckets[bucket]);
}

static bool drain_bucket(sw_function_sums *sums, size_t bucket, bool (*take)(void *, const sw_function_sum *),
                         void *context)
{
    SW_KEYED_TABLE(sw_function_sum) merged = {0};
    bool fits = true;
    for (sw_cursor rows = sw_cursor_over(sw_buffer_slice(&sums->buckets[bucket])); sw_cursor_left(&rows);) {
        uint64_t hash = sw_cursor_fixed64(&rows);
        sw_function_sum *sum = SW_KEYED_TABLE_AT(&merged, hash);
        if (!(fits = sum != NULL))
            break;
        sum->hash = hash;
        sum->services += (uint32_t)sw_cursor_varint(&rows);
        sum->service = (uint32_t)sw_cursor_varint(&rows);
        sum->library = sw_libraries_join(sum->library, (uint32_t)sw_cursor_varint(&rows));
        sum->cost.self += sw_sum_take(&rows);
        sum->cost.total += sw_sum_take(&rows);
    }
    drop_bucket(sums, bucket);
    for (size_t i = 0; fits && i < merged.count; i++)
        fits = take(context, &merged.items[i]);
    SW_KEYED_TABLE_FREE(&merged);
    return fits;
}

/* Leaves a quarter of the room free, so that it is not needed again soon. */
static bool make_room(sw_function_sums *sums)
{
    for (size_t bucket = sums->first; bucket < sums->end; bucket++) {
        if (!drain_bucket(sums, bucket, put_row, sums))
            return false;
    }
    if (sums->bytes <= sums->room_bytes / 4 * 3)
        return true;
    /* One bucket cannot be halved, and takes what the query's budget allows. */
    if (sums->end - sums->first == 1)
        sums->room_bytes = 2 * sums->bytes;
    for (size_t middle = (sums->first + sums->end + 1) / 2; sums->end > middle;)
        drop_bucket(sums, --sums->end);
    return true;
}

bool sw_function_sums_add(sw_function_sums *sums, const sw_function_sum *row)
{
    size_t bucket = row->hash % SW_SUM_BUCKETS;
    if (bucket < sums->first || bucket >= sums->end)
        return true;
    return put_row(sums, row) && (sums->bytes <= sums->room_bytes || make_room(sums));
}

bool sw_function_sums_drain(sw_function_sums *sums, bool (*take)(void *context, const sw_function_sum *sum),
                            void *context)
{
    size_t width = sums->end - sums->first;
    for (; sums->first < sums->end; sums->first++) {
        if (!drain_bucket(sums, sums->first, take, context))
            return false;
    }
    sums->end = SW_MIN(sums->first + width, SW_SUM_BUCKETS);
    return true;
}

void sw_function_sums_free(sw_function_sums *sums)
{
    for (size_t bucket = 0; bucket < SW_SUM_BUCKETS; bucket++)
        drop_bucket(sums, bucket);
}
