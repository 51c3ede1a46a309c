#include "query/scan/track_key.h"

void sw_track_key_put(sw_buffer *key, const sw_symbols *symbols, const sw_table *tracks, size_t row)
{
    int64_t thread_id = sw_table_number(tracks, SW_TRACK_THREAD_ID, row);
    sw_buffer_put_varint(key, sw_table_ref(tracks, SW_TRACK_KIND, row));
    sw_buffer_put_signed(key, sw_table_number(tracks, SW_TRACK_PROCESS_ID, row));
    sw_buffer_put_signed(key, thread_id);
    if (thread_id != SW_ABSENT && sw_table_ref(tracks, SW_TRACK_KIND, row) == SW_TRACK_IS_THREAD)
        return;
    char digits[SW_ATTRIBUTE_TEXT_SIZE];
    const sw_attribute *id = sw_attribute_find(symbols, sw_table_ref(tracks, SW_ATTRIBUTES, row), sw_text("lane_id"));
    sw_buffer_put_byte(key, id != NULL);
    sw_buffer_put(key, id ? sw_attribute_text(symbols, id, digits)
                          : sw_symbols_string(symbols, sw_table_ref(tracks, SW_NAME, row)));
}
