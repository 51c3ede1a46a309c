#include "store/stored_text.h"

#include "base/utf8.h"
#include "model/layout.h"

bool sw_series_is_clean(sw_slice packed)
{
    sw_cursor in = sw_cursor_over(packed);
    while (sw_cursor_left(&in) > 0) {
        sw_read_text(&in); /* the name */
        sw_read_text(&in);
    }
    return !in.failed;
}

bool sw_layout_is_clean(sw_slice packed)
{
    sw_layout layout;
    bool clean = sw_layout_unpack(packed, &layout) && sw_utf8_is_clean(layout.format) &&
                 sw_utf8_is_clean(layout.profile) && sw_utf8_is_clean(layout.period_type) &&
                 sw_utf8_is_clean(layout.period_unit);
    for (size_t i = 0; clean && i < layout.type_count; i++)
        clean = sw_utf8_is_clean(layout.types[i].name) && sw_utf8_is_clean(layout.types[i].unit) &&
                sw_utf8_is_clean(layout.type_ids[i]);
    return clean;
}

sw_slice sw_read_checked(sw_cursor *in, bool (*is_clean)(sw_slice bytes))
{
    sw_slice bytes = sw_cursor_sized(in);
    if (!is_clean(bytes))
        bytes.size = sw_cursor_fail(in);
    return bytes;
}

sw_slice sw_read_text(sw_cursor *in)
{
    return sw_read_checked(in, sw_utf8_is_clean);
}
