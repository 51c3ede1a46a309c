#include "formats/jfr/chunk.h"

#include <inttypes.h>
#include <unistr.h>

#define HEADER_SIZE 68
#define COMPRESSED_INTEGERS 1
#define METADATA_EVENT 0
#define CONSTANTS_EVENT 1

enum {
    STRING_NULL,
    STRING_EMPTY,
    STRING_CONSTANT,
    STRING_UTF8,
    STRING_UTF16,
    STRING_LATIN1
};

static uint64_t take_integer_slowly(sw_cursor *at)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 56; shift += 7) {
        uint8_t byte = sw_cursor_byte(at);
        value |= (uint64_t)(byte & 0x7F) << shift;
        if (byte < 0x80)
            return value;
    }
    return value | (uint64_t)sw_cursor_byte(at) << 56;
}

/* Most take one byte. Of the others, eight bytes are read at once and their groups of seven bits closed up. */
static inline __attribute__((always_inline)) uint64_t take_integer(sw_cursor *at)
{
    if (at->next < at->end && *at->next < 0x80)
        return *at->next++;
    uint64_t word = UINT64_MAX;
    if (sw_cursor_left(at) >= sizeof word)
        memcpy(&word, at->next, sizeof word);
    word = le64toh(word);
    uint64_t ends = ~word & 0x8080808080808080;
    if (!ends)
        return take_integer_slowly(at);
    at->next += __builtin_ctzll(ends) / 8 + 1;
    word &= ends ^ (ends - 1);
    word = (word & 0x007F007F007F007F) | (word & 0x7F007F007F007F00) >> 1;
    word = (word & 0x00003FFF00003FFF) | (word & 0x3FFF00003FFF0000) >> 2;
    return (word & 0x0FFFFFFF) | (word & 0x0FFFFFFF00000000) >> 4;
}

uint64_t sw_jfr_integer(sw_cursor *at)
{
    return take_integer(at);
}

static void put_character(sw_buffer *out, uint32_t character)
{
    uint8_t bytes[4];
    int size = u8_uctomb(bytes, character, sizeof bytes);
    sw_buffer_put(out, size > 0 ? sw_slice_of(bytes, (size_t)size) : sw_text("\xEF\xBF\xBD"));
}

static void read_utf16(sw_cursor *at, sw_buffer *out)
{
    for (uint64_t left = sw_jfr_integer(at); left > 0 && !at->failed; left--) {
        uint32_t character = (uint16_t)sw_jfr_integer(at);
        sw_cursor ahead = *at;
        uint32_t low = character >> 10 == 0xD800 >> 10 && left > 1 ? (uint16_t)sw_jfr_integer(&ahead) : 0;
        if (low >> 10 == 0xDC00 >> 10) {
            character = 0x10000 + ((character & 0x3FF) << 10 | (low & 0x3FF));
            *at = ahead;
            left--;
        }
        if (out)
            put_character(out, character);
    }
}

uint64_t sw_jfr_string(sw_cursor *at, sw_buffer *out)
{
    uint8_t tag = sw_cursor_byte(at);
    if (tag == STRING_CONSTANT)
        return sw_jfr_integer(at);
    if (tag == STRING_UTF16) {
        read_utf16(at, out);
    } else if (tag == STRING_UTF8 || tag == STRING_LATIN1) {
        sw_slice bytes = sw_cursor_bytes(at, sw_jfr_integer(at));
        if (out && tag == STRING_UTF8)
            sw_buffer_put(out, bytes);
        for (size_t i = 0; out && tag == STRING_LATIN1 && i < bytes.size; i++)
            put_character(out, bytes.data[i]);
    } else if (tag > STRING_EMPTY) {
        sw_cursor_fail(at);
    }
    return 0;
}

static inline void skip_primitive(sw_jfr_shape shape, sw_cursor *at)
{
    if (shape == SW_JFR_IS_INTEGER)
        take_integer(at);
    else if (shape == SW_JFR_IS_STRING)
        sw_jfr_string(at, NULL);
    else
        sw_cursor_bytes(at, shape == SW_JFR_IS_BYTE ? 1 : shape == SW_JFR_IS_FLOAT ? 4 : 8);
}

void sw_jfr_read(const sw_jfr_chunk *chunk, const sw_jfr_type *type, sw_cursor *at, sw_jfr_record *record)
{
    if (record)
        *record = (sw_jfr_record){0};
    if (type->shape != SW_JFR_IS_RECORD) {
        skip_primitive(type->shape, at);
        return;
    }

    struct open_record {
        size_t next_field;
        size_t end_field;
        uint64_t values_left; /* of the field before the next */
    } open[SW_JFR_NESTING_MAX];
    open[0] = (struct open_record){type->first_field, type->first_field + type->field_count, 0};
    for (size_t depth = 1; depth > 0 && !at->failed;) {
        struct open_record *inner = &open[depth - 1];
        if (inner->values_left == 0 && inner->next_field == inner->end_field) {
            depth--;
        } else if (inner->values_left == 0) {
            const sw_jfr_field *field = &chunk->fields.items[inner->next_field++];
            if (record && depth == 1)
                record->values[field->role] = (sw_jfr_value){field, at->next};
            if (!field->array && (field->pooled || field->type->shape == SW_JFR_IS_INTEGER))
                take_integer(at);
            else
                inner->values_left = field->array ? sw_jfr_integer(at) : 1;
        } else {
            const sw_jfr_field *field = &chunk->fields.items[inner->next_field - 1];
            const sw_jfr_type *held = field->type;
            inner->values_left--;
            if (field->pooled || held->shape != SW_JFR_IS_RECORD)
                skip_primitive(field->pooled ? SW_JFR_IS_INTEGER : held->shape, at);
            else if (depth == SW_JFR_NESTING_MAX || held->field_count == 0)
                sw_cursor_fail(at);
            else
                open[depth++] = (struct open_record){held->first_field, held->first_field + held->field_count, 0};
        }
    }
}

uint64_t sw_jfr_number(const sw_jfr_chunk *chunk, sw_jfr_value value)
{
    if (!value.field || value.field->array)
        return 0;
    sw_cursor at = sw_jfr_cursor_at(chunk, value.at);
    if (value.field->pooled || value.field->type->shape == SW_JFR_IS_INTEGER)
        return take_integer(&at);
    return value.field->type->shape == SW_JFR_IS_BYTE ? sw_cursor_byte(&at) : 0;
}

sw_jfr_constant *sw_jfr_find_constant(const sw_jfr_chunk *chunk, const sw_jfr_type *type, uint64_t key)
{
    uint32_t number = sw_id_map_get(&type->constants, key);
    return number ? &chunk->constants.items[number - 1] : NULL;
}

sw_jfr_constant *sw_jfr_follow(const sw_jfr_chunk *chunk, sw_jfr_value value)
{
    if (!value.field || !value.field->pooled || value.field->array)
        return NULL;
    return sw_jfr_find_constant(chunk, value.field->type, sw_jfr_number(chunk, value));
}

sw_jfr_type *sw_jfr_find_type(const sw_jfr_chunk *chunk, uint64_t id)
{
    uint32_t number = sw_id_map_get(&chunk->type_positions, id);
    return number ? &chunk->types.items[number - 1] : NULL;
}

static inline bool find_event(const sw_jfr_chunk *chunk, uint64_t offset, sw_jfr_event *event)
{
    if (offset < HEADER_SIZE || offset >= chunk->bytes.size)
        return false;
    sw_cursor at = sw_jfr_cursor_at(chunk, chunk->bytes.data + offset);
    uint64_t size = take_integer(&at);
    uint64_t type_id = take_integer(&at);
    if (at.failed || size > chunk->bytes.size - offset || chunk->bytes.data + offset + size < at.next)
        return false;
    at.end = chunk->bytes.data + offset + size;
    *event = (sw_jfr_event){.offset = offset, .type_id = type_id, .fields = at};
    return true;
}

static size_t end_of_event(const sw_jfr_chunk *chunk, const sw_jfr_event *event)
{
    return event->offset ? (size_t)(event->fields.end - chunk->bytes.data) : HEADER_SIZE;
}

bool sw_jfr_next_event(const sw_jfr_chunk *chunk, sw_jfr_event *event)
{
    return find_event(chunk, end_of_event(chunk, event), event);
}

static sw_status read_constants(sw_jfr_chunk *chunk, sw_cursor at, sw_error *error)
{
    /* Its time, its duration, the distance to the one before, and why it was written. */
    for (int skipped = 0; skipped < 3; skipped++)
        sw_jfr_integer(&at);
    sw_cursor_byte(&at);
    for (uint64_t pools = sw_jfr_integer(&at); pools > 0 && !at.failed; pools--) {
        uint64_t type_id = sw_jfr_integer(&at);
        uint64_t count = sw_jfr_integer(&at);
        sw_jfr_type *type = sw_jfr_find_type(chunk, type_id);
        if (!type && count > 0 && !at.failed)
            return SW_FAIL(error, SW_ERR_MALFORMED, "some are of type %" PRIu64 ", which the chunk does not describe",
                           type_id);
        for (; count > 0 && !at.failed; count--) {
            uint64_t key = sw_jfr_integer(&at);
            if (!sw_id_map_get(&type->constants, key) &&
                (!SW_VEC_PUSH(&chunk->constants, (sw_jfr_constant){.type = type, .at = at.next}) ||
                 !sw_id_map_set(&type->constants, key, (uint32_t)chunk->constants.count)))
                return SW_FAIL_MEMORY(error);
            sw_jfr_read(chunk, type, &at, NULL);
        }
    }
    return at.failed ? SW_FAIL(error, SW_ERR_MALFORMED, "they are cut short, or do not match their types") : SW_OK;
}

/* The events that hold constants also form a chain, but one pass over all events cannot be led in circles. */
static sw_status find_constants(sw_jfr_chunk *chunk, sw_error *error)
{
    sw_jfr_event event = {0};
    while (sw_jfr_next_event(chunk, &event)) {
        SW_TRY_AT(event.type_id == CONSTANTS_EVENT ? read_constants(chunk, event.fields, error) : SW_OK, error,
                  "the constants at byte %zu", event.offset);
    }
    if (end_of_event(chunk, &event) != chunk->bytes.size)
        return SW_FAIL(error, SW_ERR_MALFORMED, "the event at byte %zu has an impossible size",
                       end_of_event(chunk, &event));
    return SW_OK;
}

static uint64_t big_endian(sw_cursor *at, size_t size)
{
    uint64_t value = 0;
    while (size--)
        value = value << 8 | sw_cursor_byte(at);
    return value;
}

bool sw_jfr_starts_chunk(sw_slice bytes)
{
    return bytes.size >= SW_JFR_MAGIC_SIZE && memcmp(bytes.data, "FLR", SW_JFR_MAGIC_SIZE) == 0;
}

static sw_status read_header(sw_jfr_chunk *chunk, sw_slice bytes, uint64_t *metadata_offset, sw_error *error)
{
    if (!sw_jfr_starts_chunk(bytes))
        return SW_FAIL(error, SW_ERR_MALFORMED, "it does not start with \"FLR\"");
    sw_cursor at = sw_cursor_over(sw_slice_after(bytes, SW_JFR_MAGIC_SIZE));
    uint64_t major = big_endian(&at, 2);
    uint64_t minor = big_endian(&at, 2);
    uint64_t size = big_endian(&at, 8);
    big_endian(&at, 8); /* where the last constants lie */
    *metadata_offset = big_endian(&at, 8);
    chunk->start_ns = (int64_t)big_endian(&at, 8);
    chunk->duration_ns = (int64_t)big_endian(&at, 8);
    chunk->start_ticks = big_endian(&at, 8);
    chunk->ticks_per_second = (int64_t)big_endian(&at, 8);
    uint64_t flags = big_endian(&at, 4);

    if (at.failed)
        return SW_FAIL(error, SW_ERR_MALFORMED, "it is cut short within its header");
    if (major != 1 && major != 2)
        return SW_FAIL(error, SW_ERR_UNSUPPORTED,
                       "its version is %" PRIu64 ".%" PRIu64 "; only 1 and 2 are read, as OpenJDK writes them", major,
                       minor);
    if (size < HEADER_SIZE || *metadata_offset == 0)
        return SW_FAIL(error, SW_ERR_MALFORMED, "it was never finished: stop or dump the recording first");
    if (size > bytes.size)
        return SW_FAIL(error, SW_ERR_MALFORMED,
                       "it is cut short, or still being written: it has %zu of its %" PRIu64 " bytes", bytes.size,
                       size);
    if (size > UINT32_MAX)
        return SW_FAIL(error, SW_ERR_LIMIT, "it is larger than the limit of 4 GiB");
    if (!(flags & COMPRESSED_INTEGERS))
        return SW_FAIL(error, SW_ERR_UNSUPPORTED, "its integers are not compressed, as OpenJDK's are");
    if (chunk->ticks_per_second <= 0 || chunk->start_ns < 0)
        return SW_FAIL(error, SW_ERR_MALFORMED, "its start or the rate of its clock is not positive");
    chunk->bytes = sw_slice_of(bytes.data, size);
    return SW_OK;
}

sw_status sw_jfr_chunk_open(sw_jfr_chunk *chunk, sw_slice bytes, sw_error *error)
{
    *chunk = (sw_jfr_chunk){0};
    uint64_t offset = 0;
    SW_TRY(read_header(chunk, bytes, &offset, error));
    sw_jfr_event event;
    sw_status status = find_event(chunk, offset, &event) && event.type_id == METADATA_EVENT
                           ? sw_jfr_read_metadata(chunk, event.fields, error)
                           : SW_FAIL(error, SW_ERR_MALFORMED, "the header points there, but it is not there");
    SW_TRY_AT(status, error, "the metadata at byte %" PRIu64, offset);
    return find_constants(chunk, error);
}

void sw_jfr_chunk_free(sw_jfr_chunk *chunk)
{
    for (size_t i = 0; i < chunk->types.count; i++)
        sw_id_map_free(&chunk->types.items[i].constants);
    SW_VEC_FREE(&chunk->types);
    SW_VEC_FREE(&chunk->fields);
    sw_id_map_free(&chunk->type_positions);
    SW_VEC_FREE(&chunk->constants);
    sw_arena_free(&chunk->text);
}
