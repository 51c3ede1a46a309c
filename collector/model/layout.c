#include "model/layout.h"

#include "base/clock.h"
#include "base/cursor.h"

void sw_layout_pack(const sw_layout *layout, sw_buffer *out)
{
    sw_buffer_put_sized(out, layout->format);
    sw_buffer_put_sized(out, layout->profile);
    sw_buffer_put_sized(out, layout->period_type);
    sw_buffer_put_sized(out, layout->period_unit);
    sw_buffer_put_varint(out, layout->type_count);
    for (size_t i = 0; i < layout->type_count; i++) {
        sw_buffer_put_sized(out, layout->types[i].name);
        sw_buffer_put_sized(out, layout->types[i].unit);
        sw_buffer_put_varint(out, layout->types[i].kind);
    }
    if (!sw_layout_has_type_ids(layout))
        return;
    for (size_t i = 0; i < layout->type_count; i++)
        sw_buffer_put_sized(out, layout->type_ids[i]);
}

bool sw_layout_unpack(sw_slice packed, sw_layout *layout)
{
    sw_cursor in = sw_cursor_over(packed);
    layout->format = sw_cursor_sized(&in);
    layout->profile = sw_cursor_sized(&in);
    layout->period_type = sw_cursor_sized(&in);
    layout->period_unit = sw_cursor_sized(&in);
    layout->type_count = sw_cursor_below(&in, SW_SAMPLE_TYPES_MAX + 1);
    for (size_t i = 0; i < layout->type_count; i++) {
        layout->types[i].name = sw_cursor_sized(&in);
        layout->types[i].unit = sw_cursor_sized(&in);
        layout->types[i].kind = (sw_type_kind)sw_cursor_below(&in, SW_KIND_CUMULATIVE + 1);
    }
    bool has_ids = sw_cursor_left(&in) > 0;
    for (size_t i = 0; i < layout->type_count; i++)
        layout->type_ids[i] = has_ids ? sw_cursor_sized(&in) : (sw_slice){0};
    return !in.failed;
}

bool sw_layout_has_type_ids(const sw_layout *layout)
{
    for (size_t i = 0; i < layout->type_count; i++) {
        if (layout->type_ids[i].size)
            return true;
    }
    return false;
}

int sw_layout_find(const sw_layout *layout, sw_slice name)
{
    for (size_t i = 0; i < layout->type_count; i++) {
        if (sw_slice_equal(layout->types[i].name, name))
            return (int)i;
    }
    return -1;
}

static bool is_one_of(sw_slice name, const char *const *names)
{
    while (*names && !sw_slice_is(name, *names))
        names++;
    return *names != NULL;
}

#define IS_ONE_OF(name, ...) is_one_of((name), (const char *const[]){__VA_ARGS__, NULL})

sw_slice sw_type_name_canonical(sw_slice name)
{
    if (IS_ONE_OF(name, "", "sample", "Samples"))
        return sw_text("samples");
    if (IS_ONE_OF(name, "CPU"))
        return sw_text("cpu");
    if (IS_ONE_OF(name, "wallclock", "Wall"))
        return sw_text("wall");
    return name;
}

sw_type_kind sw_type_kind_by_name(sw_slice name)
{
    bool level =
        sw_slice_starts_with(name, "inuse_") || sw_slice_starts_with(name, "inuse-") ||
        sw_slice_starts_with(name, "live_") ||
        IS_ONE_OF(name, "goroutine", "goroutines", "goroutineleak", "threadcreate", "live", "objects", "space");
    return level ? SW_KIND_LEVEL : SW_KIND_AMOUNT;
}

sw_slice sw_type_usual_unit(sw_slice name)
{
    if (IS_ONE_OF(name, "cpu", "wall", "off_cpu", "delay") || sw_slice_ends_with(name, "_time") ||
        sw_slice_ends_with(name, "_duration"))
        return sw_text("nanoseconds");
    if (sw_slice_ends_with(name, "space") || sw_slice_ends_with(name, "bytes") || sw_slice_ends_with(name, "size"))
        return sw_text("bytes");
    return sw_text("count");
}

int64_t sw_unit_nanoseconds(sw_slice unit)
{
    if (IS_ONE_OF(unit, "nanoseconds", "nanosecond", "ns"))
        return 1;
    if (IS_ONE_OF(unit, "microseconds", "microsecond", "us"))
        return SW_MICROSECOND;
    if (IS_ONE_OF(unit, "milliseconds", "millisecond", "ms"))
        return SW_MILLISECOND;
    return IS_ONE_OF(unit, "seconds", "second", "s") ? SW_SECOND : 0;
}
