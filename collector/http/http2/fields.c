/* Each field is a byte for its kind, and then its name and its value, both with a NUL. */
#include "http/http2/fields.h"

#define FIELD_OVERHEAD_BYTES 32
#define PSEUDO_HEADER 0xff

static void put(sw_http2_fields *fields, uint8_t kind, sw_slice name, sw_slice value)
{
    fields->counted_bytes += name.size + value.size + FIELD_OVERHEAD_BYTES;
    if (fields->counted_bytes > SW_HTTP2_HEAD_BYTES_MAX)
        return;
    sw_buffer *text = &fields->text;
    size_t start = text->size;
    sw_buffer_put_byte(text, kind);
    sw_buffer_put(text, name);
    sw_buffer_put_byte(text, 0);
    sw_buffer_put(text, value);
    sw_buffer_put_byte(text, 0);
    for (size_t at = start; kind == SW_FIELDS_QUERY && at < text->size; at++)
        text->data[at] = text->data[at] == '+' ? ' ' : text->data[at];
}

/* Removes what it returns from the front of the text, and the separator too. */
static sw_slice take_until(sw_slice *text, char separator)
{
    const uint8_t *found = text->size ? memchr(text->data, separator, text->size) : NULL;
    sw_slice taken = sw_slice_of(text->data, found ? (size_t)(found - text->data) : text->size);
    *text = sw_slice_after(*text, taken.size + (found != NULL));
    return taken;
}

void sw_http2_fields_add(sw_http2_fields *fields, sw_slice name, sw_slice value)
{
    if (sw_slice_is(name, ":authority")) {
        put(fields, SW_FIELDS_HEADERS, sw_text("host"), value);
    } else if (sw_slice_is(name, ":path")) {
        put(fields, PSEUDO_HEADER, name, take_until(&value, '?'));
        while (value.size) {
            sw_slice rest = take_until(&value, '&');
            sw_slice parameter = take_until(&rest, '=');
            if (parameter.size || rest.size)
                put(fields, SW_FIELDS_QUERY, parameter, rest);
        }
    } else {
        put(fields, sw_slice_starts_with(name, ":") ? PSEUDO_HEADER : SW_FIELDS_HEADERS, name, value);
    }
}

static bool take_field(sw_slice *text, uint8_t kind, sw_parameter *field)
{
    while (text->size) {
        uint8_t found = text->data[0];
        *text = sw_slice_after(*text, 1);
        field->name = take_until(text, '\0');
        field->value = take_until(text, '\0');
        if (found == kind)
            return true;
    }
    return false;
}

const char *sw_http2_fields_pseudo(const sw_http2_fields *fields, const char *name)
{
    sw_slice text = sw_buffer_slice(&fields->text);
    for (sw_parameter field; take_field(&text, PSEUDO_HEADER, &field);) {
        if (sw_slice_is(field.name, name))
            return (const char *)field.value.data;
    }
    return "";
}

size_t sw_http2_fields_list(const sw_http2_fields *fields, sw_field_kind kind, sw_parameter *out)
{
    sw_slice text = sw_buffer_slice(&fields->text);
    size_t count = 0;
    for (sw_parameter field; take_field(&text, (uint8_t)kind, &field); count++) {
        if (out)
            out[count] = field;
    }
    return count;
}
