#include "formats/field/reader.h"

#include <inttypes.h>

#include "base/clock.h"

sw_json sw_field_member(const sw_field_reader *in, const char *name)
{
    return sw_json_get(in->snapshot, name);
}

void *sw_field_allocate_for(sw_field_reader *in, sw_json array, size_t item_size)
{
    void *items = sw_arena_alloc(&in->recording->arena, sw_json_count(array) + 1, item_size);
    if (!items)
        sw_json_fail_memory(in->snapshot.document);
    return items;
}

bool sw_field_pick(sw_json object, const char *const *names, sw_json *values, size_t count, size_t required)
{
    sw_json_pick(object, names, values, count);
    for (size_t i = 0; i < required; i++) {
        if (!sw_json_is_set(values[i]))
            sw_json_fail(object, SW_ERR_MALFORMED, "\"%s\" is missing", names[i]);
    }
    return !sw_json_failed(object);
}

int64_t sw_field_time(sw_json milliseconds)
{
    int64_t time_ns = sw_json_time(milliseconds, SW_MILLISECOND);
    if (time_ns == SW_ABSENT || (time_ns >= -SW_OFFSET_MAX && time_ns <= SW_OFFSET_MAX))
        return time_ns;
    sw_json_fail(milliseconds, SW_ERR_MALFORMED, "this is decades away, and should be milliseconds within a capture");
    return 0;
}

int64_t sw_field_count(sw_json value)
{
    int64_t count = sw_json_integer(value, 0);
    if (count >= 0 && count < INT64_MAX)
        return count;
    sw_json_fail(value, SW_ERR_MALFORMED, "%" PRId64 " cannot be a count or an id", count);
    return 0;
}

sw_id sw_field_text(sw_field_reader *in, sw_json value, const char *fallback)
{
    return sw_recording_string(in->recording, sw_json_is_set(value) ? sw_json_text(value) : sw_text(fallback));
}
