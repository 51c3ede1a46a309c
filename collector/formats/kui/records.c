#include "formats/kui/records.h"

/* t: time; u: varint; n: varint cut to 32 bits; s: text; f: 4 bytes; d: 8 bytes; *: as many varints as the last said */
static const char *const layouts[SW_KUI_TAGS] = {
    [SW_KUI_SESSION] = "sssfffu",  [SW_KUI_NAME] = "ns",         [SW_KUI_TRACK] = "nn",
    [SW_KUI_FRAME_BEGIN] = "tuu*", [SW_KUI_HOLDER] = "unnu",     [SW_KUI_FRAME_END] = "tuun",
    [SW_KUI_PRESENT] = "tuuu",     [SW_KUI_SPAN] = "tnnnnuuuuu", [SW_KUI_INPUT] = "tnunu",
    [SW_KUI_EVENT] = "tnu",        [SW_KUI_WAKE] = "tn",         [SW_KUI_REQUEST] = "tnn",
    [SW_KUI_LOOP] = "tuu",         [SW_KUI_COUNTER] = "tunu",    [SW_KUI_GAUGE] = "tnd",
    [SW_KUI_MARK] = "tnn",         [SW_KUI_NOTE] = "ts",         [SW_KUI_PLACEMENT] = "tunnn",
};

uint64_t sw_kui_varint(sw_cursor *cursor)
{
    uint64_t value = 0;
    for (size_t shift = 0; cursor->next < cursor->end; shift += 7) {
        uint8_t byte = *cursor->next++;
        if (shift < 64)
            value |= (uint64_t)(byte & 0x7F) << shift;
        if (byte < 0x80)
            return value;
    }
    return sw_cursor_fail(cursor);
}

static uint64_t take_fixed32(sw_cursor *body)
{
    uint32_t value = 0;
    sw_slice bytes = sw_cursor_bytes(body, sizeof value);
    if (bytes.size == sizeof value)
        memcpy(&value, bytes.data, sizeof value);
    return le32toh(value);
}

static sw_slice take_varints(sw_cursor *body, uint64_t count)
{
    const uint8_t *start = body->next;
    for (; count > 0 && !body->failed; count--)
        sw_kui_varint(body);
    return sw_slice_of(start, (size_t)(body->next - start));
}

/* The chain moves on even if the rest of the record turns out to be missing. */
static int64_t take_time(sw_kui_records *records, sw_cursor *body)
{
    int64_t time_us = 0;
    if (__builtin_add_overflow(records->time_us, sw_unzigzag(sw_kui_varint(body)), &time_us))
        time_us = INT64_MAX;
    records->time_us = SW_MAX(time_us, 0);
    return records->time_us;
}

static void take_fields(sw_kui_records *records, sw_cursor *body, sw_kui_record *record)
{
    size_t numbers = 0;
    size_t texts = 0;
    for (const char *field = layouts[record->tag]; *field; field++) {
        switch (*field) {
        case 't':
            record->time_us = take_time(records, body);
            break;
        case 'u':
            record->numbers[numbers++] = sw_kui_varint(body);
            break;
        case 'n':
            record->numbers[numbers++] = (uint32_t)sw_kui_varint(body);
            break;
        case 'f':
            record->numbers[numbers++] = take_fixed32(body);
            break;
        case 'd':
            record->numbers[numbers++] = sw_cursor_fixed64(body);
            break;
        case 's':
            record->texts[texts++] = sw_cursor_bytes(body, sw_kui_varint(body));
            break;
        default:
            record->texts[texts++] = take_varints(body, record->numbers[1]);
        }
    }
}

bool sw_kui_next(sw_kui_records *records, uint8_t last_tag, sw_kui_record *record)
{
    for (;;) {
        size_t offset = records->offset;
        sw_cursor rest = sw_cursor_over(sw_slice_after(records->file, offset));
        uint8_t tag = sw_cursor_byte(&rest);
        sw_cursor body = sw_cursor_over(sw_cursor_bytes(&rest, sw_kui_varint(&rest)));
        if (rest.failed)
            return false;
        records->offset = records->file.size - sw_cursor_left(&rest);
        if (tag > last_tag)
            continue;

        *record = (sw_kui_record){.offset = offset, .tag = tag, .shape = SW_KUI_UNKNOWN, .time_us = -1};
        if (tag >= SW_KUI_SESSION && tag < SW_KUI_TAGS) {
            take_fields(records, &body, record);
            record->shape = body.failed ? SW_KUI_SHORT : SW_KUI_WHOLE;
        }
        return true;
    }
}
