#include "formats/kui/records.h"

static inline __attribute__((always_inline)) uint64_t take_varint(sw_cursor *cursor)
{
    const uint8_t *next = cursor->next;
    if (__builtin_expect(next < cursor->end && *next < 0x80, 1)) {
        cursor->next = next + 1;
        return *next;
    }
    uint64_t value = 0;
    for (size_t shift = 0; next < cursor->end; shift += 7) {
        uint8_t byte = *next++;
        if (shift < 64)
            value |= (uint64_t)(byte & 0x7F) << shift;
        if (byte < 0x80) {
            cursor->next = next;
            return value;
        }
    }
    return sw_cursor_fail(cursor);
}

uint64_t sw_kui_varint(sw_cursor *cursor)
{
    return take_varint(cursor);
}

static inline uint64_t take_fixed32(sw_cursor *body)
{
    uint32_t value = 0;
    sw_slice bytes = sw_cursor_bytes(body, sizeof value);
    if (bytes.size == sizeof value)
        memcpy(&value, bytes.data, sizeof value);
    return le32toh(value);
}

static inline __attribute__((always_inline)) sw_slice take_varints(sw_cursor *body, uint64_t count)
{
    const uint8_t *start = body->next;
    for (; count > 0 && !body->failed; count--)
        take_varint(body);
    return sw_slice_of(start, (size_t)(body->next - start));
}

/* The chain moves on even if the rest of the record turns out to be missing. */
static inline __attribute__((always_inline)) int64_t take_time(sw_kui_records *records, sw_cursor *body)
{
    int64_t time_us = 0;
    if (__builtin_add_overflow(records->time_us, sw_unzigzag(take_varint(body)), &time_us))
        time_us = INT64_MAX;
    records->time_us = SW_MAX(time_us, 0);
    return records->time_us;
}

/* t: time; u: varint; n: varint cut to 32 bits; s: text; f: 4 bytes; d: 8 bytes; *: as many varints as the last said.
 * Inlined and unrolled, so that each layout becomes straight code. */
static inline __attribute__((always_inline)) void take_fields(sw_kui_records *records, sw_cursor *body,
                                                              sw_kui_record *record, const char *layout)
{
    size_t numbers = 0;
    size_t texts = 0;
    const size_t count = strlen(layout);
#pragma GCC unroll 10
    for (size_t field = 0; field < count; field++) {
        switch (layout[field]) {
        case 't':
            record->time_us = take_time(records, body);
            break;
        case 'u':
            record->numbers[numbers++] = take_varint(body);
            break;
        case 'n':
            record->numbers[numbers++] = (uint32_t)take_varint(body);
            break;
        case 'f':
            record->numbers[numbers++] = take_fixed32(body);
            break;
        case 'd':
            record->numbers[numbers++] = sw_cursor_fixed64(body);
            break;
        case 's':
            record->texts[texts++] = sw_cursor_bytes(body, take_varint(body));
            break;
        default:
            record->texts[texts++] = take_varints(body, record->numbers[1]);
        }
    }
}

static sw_kui_shape take_body(sw_kui_records *records, sw_cursor body, sw_kui_record *record)
{
    switch (record->tag) {
    case SW_KUI_SESSION:
        take_fields(records, &body, record, "sssfffu");
        break;
    case SW_KUI_NAME:
        take_fields(records, &body, record, "ns");
        break;
    case SW_KUI_TRACK:
        take_fields(records, &body, record, "nn");
        break;
    case SW_KUI_FRAME_BEGIN:
        take_fields(records, &body, record, "tuu*");
        break;
    case SW_KUI_HOLDER:
        take_fields(records, &body, record, "unnu");
        break;
    case SW_KUI_FRAME_END:
        take_fields(records, &body, record, "tuun");
        break;
    case SW_KUI_PRESENT:
        take_fields(records, &body, record, "tuuu");
        break;
    case SW_KUI_SPAN:
        take_fields(records, &body, record, "tnnnnuuuuu");
        break;
    case SW_KUI_INPUT:
        take_fields(records, &body, record, "tnunu");
        break;
    case SW_KUI_EVENT:
        take_fields(records, &body, record, "tnu");
        break;
    case SW_KUI_WAKE:
        take_fields(records, &body, record, "tn");
        break;
    case SW_KUI_REQUEST:
    case SW_KUI_MARK:
        take_fields(records, &body, record, "tnn");
        break;
    case SW_KUI_LOOP:
        take_fields(records, &body, record, "tuu");
        break;
    case SW_KUI_COUNTER:
        take_fields(records, &body, record, "tunu");
        break;
    case SW_KUI_GAUGE:
        take_fields(records, &body, record, "tnd");
        break;
    case SW_KUI_NOTE:
        take_fields(records, &body, record, "ts");
        break;
    case SW_KUI_PLACEMENT:
        take_fields(records, &body, record, "tunnn");
        break;
    default:
        return SW_KUI_UNKNOWN;
    }
    return body.failed ? SW_KUI_SHORT : SW_KUI_WHOLE;
}

bool sw_kui_next(sw_kui_records *records, uint8_t last_tag, sw_kui_record *record)
{
    sw_cursor rest = sw_cursor_over(sw_slice_after(records->file, records->offset));
    for (;;) {
        size_t offset = records->file.size - sw_cursor_left(&rest);
        uint8_t tag = sw_cursor_byte(&rest);
        sw_slice body = sw_cursor_bytes(&rest, take_varint(&rest));
        if (rest.failed) {
            records->offset = offset;
            return false;
        }
        if (tag > last_tag) {
            records->passed_spans += tag == SW_KUI_SPAN;
            continue;
        }

        records->offset = records->file.size - sw_cursor_left(&rest);
        record->offset = offset;
        record->tag = tag;
        record->time_us = -1;
        record->shape = take_body(records, sw_cursor_over(body), record);
        return true;
    }
}
