#include "encoding/protobuf/from_json.h"

#include <ctype.h>
#include <math.h>
#include <nettle/base16.h>
#include <nettle/base64.h>

#include "encoding/json/reader.h"
#include "encoding/protobuf/wire.h"

static bool is_spelling_of(sw_slice given, const char *name)
{
    for (size_t i = 0; i < given.size; i++) {
        if (given.data[i] != '_' && (!*name || tolower(given.data[i]) != tolower((unsigned char)*name++)))
            return false;
    }
    return *name == '\0';
}

static sw_slice number_text(sw_json value)
{
    if (sw_json_kind_of(value) == SW_JSON_STRING)
        return sw_json_text(value);
    return sw_json_expect(value, SW_JSON_NUMBER) ? sw_json_raw(value) : sw_text("");
}

/* Anything from INT64_MIN to UINT64_MAX, as its bits. */
static uint64_t whole_number(sw_json value)
{
    sw_slice text = number_text(value);
    bool negative = sw_slice_starts_with(text, "-");
    uint64_t size = 0;
    size_t at = negative;
    while (at < text.size && isdigit(text.data[at]) && !__builtin_mul_overflow(size, 10, &size) &&
           !__builtin_add_overflow(size, text.data[at] - '0', &size))
        at++;
    if (at == text.size && at > negative && (!negative || size <= (uint64_t)INT64_MAX + 1))
        return negative ? 0 - size : size;

    int64_t number = 0;
    bool exact = false;
    if (!sw_json_parse_decimal(text, 0, &number, &exact) || !exact)
        sw_json_fail(value, SW_ERR_MALFORMED, "\"%.*s\" is not a whole number of 64 bits", SW_QUOTE(text));
    return (uint64_t)number;
}

static uint64_t real_bits(sw_json value)
{
    sw_slice text = number_text(value);
    double real = 0;
    if (sw_slice_is(text, "NaN"))
        real = NAN;
    else if (sw_slice_is(text, "Infinity") || sw_slice_is(text, "-Infinity"))
        real = text.data[0] == '-' ? -INFINITY : INFINITY;
    else if (!sw_json_parse_real(text, &real))
        sw_json_fail(value, SW_ERR_MALFORMED, "\"%.*s\" is not a number", SW_QUOTE(text));
    uint64_t bits;
    memcpy(&bits, &real, sizeof bits);
    return bits;
}

static bool is_fixed(sw_proto_kind kind)
{
    return kind == SW_PROTO_FIXED64 || kind == SW_PROTO_DOUBLE;
}

static void put_number(sw_json value, sw_proto_kind kind, sw_buffer *out)
{
    if (kind == SW_PROTO_FLAG)
        sw_buffer_put_varint(out, sw_json_flag(value));
    else if (!is_fixed(kind))
        sw_buffer_put_varint(out, whole_number(value));
    else
        sw_buffer_put_fixed64(out, kind == SW_PROTO_DOUBLE ? real_bits(value) : whole_number(value));
}

/* Either alphabet of base64 will do, with or without its padding. */
static void put_decoded(sw_json value, sw_proto_kind kind, sw_buffer *out)
{
    sw_slice text = sw_json_text(value);
    if (text.size == 0 || !sw_buffer_reserve(out, text.size))
        return;
    size_t size = 0;
    bool valid = false;
    if (kind == SW_PROTO_TRACE_ID && (text.size == 16 || text.size == 32)) {
        struct base16_decode_ctx hex;
        base16_decode_init(&hex);
        valid = base16_decode_update(&hex, &size, out->data + out->size, text.size, (const char *)text.data);
    } else {
        struct base64_decode_ctx base64;
        if (memchr(text.data, '-', text.size) || memchr(text.data, '_', text.size))
            base64url_decode_init(&base64);
        else
            base64_decode_init(&base64);
        valid = base64_decode_update(&base64, &size, out->data + out->size, text.size, (const char *)text.data);
    }
    if (valid)
        out->size += size;
    else
        sw_json_fail(value, SW_ERR_MALFORMED, "it is not %s", kind == SW_PROTO_BASE64 ? "base64" : "an id in hex");
}

/* Puts the size of all that follows `start` in front of it. */
static void close_sized(sw_buffer *out, size_t start)
{
    uint8_t digits[SW_VARINT_BYTES_MAX];
    size_t size = out->size - start;
    size_t digit_count = (size_t)(sw_varint_write(digits, size) - digits);
    if (!sw_buffer_reserve(out, digit_count))
        return;
    memmove(out->data + start + digit_count, out->data + start, size);
    memcpy(out->data + start, digits, digit_count);
    out->size += digit_count;
}

static size_t open_sized(sw_buffer *out, const sw_proto_field *field)
{
    sw_buffer_put_varint(out, field->number << 3 | SW_WIRE_BYTES);
    return out->size;
}

/* NOLINTBEGIN(misc-no-recursion): the depth is that of the tables, not of the input. */
static void put_members(sw_json object, const sw_proto_field *fields, sw_buffer *out);

static void put_value(sw_json value, const sw_proto_field *field, sw_buffer *out)
{
    for (const sw_proto_field *choice = field->fields; field->kind == SW_PROTO_ENUM && choice->name; choice++) {
        if (sw_json_is(value, choice->name)) {
            sw_wire_put_number(out, field->number, choice->number);
            return;
        }
    }
    if (field->kind < SW_PROTO_TEXT) {
        sw_buffer_put_varint(out, field->number << 3 | (is_fixed(field->kind) ? SW_WIRE_FIXED64 : SW_WIRE_VARINT));
        put_number(value, field->kind, out);
        return;
    }
    size_t start = open_sized(out, field);
    if (field->kind == SW_PROTO_MESSAGE)
        put_members(value, field->fields, out);
    else if (field->kind == SW_PROTO_TEXT)
        sw_buffer_put(out, sw_json_text(value));
    else
        put_decoded(value, field->kind, out);
    close_sized(out, start);
}

static void put_members(sw_json object, const sw_proto_field *fields, sw_buffer *out)
{
    SW_JSON_EACH_MEMBER (member, object) {
        const sw_proto_field *field = fields;
        while (field->name && !is_spelling_of(member.name, field->name))
            field++;
        if (!field->name || !sw_json_is_set(member.value))
            continue;
        if (!field->repeated) {
            put_value(member.value, field, out);
        } else if (field->kind >= SW_PROTO_TEXT) {
            SW_JSON_EACH (element, member.value)
                put_value(element, field, out);
        } else {
            size_t start = open_sized(out, field);
            SW_JSON_EACH (element, member.value)
                put_number(element, field->kind, out);
            close_sized(out, start);
        }
    }
}
/* NOLINTEND(misc-no-recursion) */

sw_status sw_proto_from_json(sw_slice json, const sw_proto_field *fields, sw_buffer *wire, sw_error *error)
{
    sw_json_document document;
    put_members(sw_json_open(&document, json, 0, error), fields, wire);
    SW_TRY(sw_json_close(&document));
    return wire->failed ? SW_FAIL_MEMORY(error) : SW_OK;
}
