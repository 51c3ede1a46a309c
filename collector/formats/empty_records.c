#include "formats/empty_records.h"

#include "encoding/protobuf/wire.h"
#include "encoding/text_fields.h"
#include "formats/kui/records.h"
#include "model/validate.h"

#define EMPTY_BYTES_MAX 3
#define EMPTY_OBJECT_BYTES_MAX 16
/* A record's own fields may well be short, so a message counts as a list only once it has many. */
#define SHORT_FIELDS_MAX 32
#define LIST_BYTES_MIN 256
#define LIST_DEPTH_MAX 8
#define TEXT_BYTES_EXAMINED 1024

static bool is_within_limit(size_t count)
{
    return count <= SW_EMPTY_RECORDS_MAX;
}

static bool is_empty_message(sw_slice message)
{
    if (message.size <= EMPTY_BYTES_MAX)
        return true;
    sw_cursor at = sw_cursor_over(message);
    sw_wire_field only;
    return message.size <= EMPTY_OBJECT_BYTES_MAX && sw_wire_next(&at, &only) && only.type != SW_WIRE_BYTES &&
           sw_cursor_left(&at) == 0;
}

/* Bytes that are no message fail within a few fields. */
/* NOLINTNEXTLINE(misc-no-recursion): LIST_DEPTH_MAX bounds it. */
static void count_in_message(sw_slice message, size_t depth, size_t *count)
{
    sw_cursor at = sw_cursor_over(message);
    size_t short_fields = 0;
    for (sw_wire_field field; is_within_limit(*count) && sw_wire_next(&at, &field);) {
        if (field.type != SW_WIRE_BYTES)
            continue;
        if (field.bytes.size >= LIST_BYTES_MIN && depth < LIST_DEPTH_MAX)
            count_in_message(field.bytes, depth + 1, count);
        else if (is_empty_message(field.bytes))
            *count += ++short_fields > SHORT_FIELDS_MAX;
    }
}

/* Whether the array or object that opens at `start` is an element, and closes within `bytes_max`. */
static bool is_short_element(sw_slice json, const uint8_t *start, size_t bytes_max)
{
    const uint8_t *before = start - 1;
    while (before > json.data && *before <= ' ')
        before--;
    if (*before != ',' && *before != '[')
        return false;
    size_t depth = 0;
    for (const uint8_t *at = start; bytes_max && at < json.data + json.size; at++) {
        bytes_max -= *at > ' ';
        depth += *at == '{' || *at == '[';
        if ((*at == '}' || *at == ']') && --depth == 0)
            return true;
    }
    return false;
}

/* It looks only around brackets, which is many times faster than parsing. One inside a string may count too. */
static void count_in_json(sw_slice json, uint8_t bracket, size_t bytes_max, size_t *count)
{
    const uint8_t *end = json.data + json.size;
    for (const uint8_t *at = json.data + 1; is_within_limit(*count) && (at = memchr(at, bracket, (size_t)(end - at)));
         at++)
        *count += is_short_element(json, at, bytes_max);
}

static void count_lines(sw_slice text, size_t *count)
{
    while (is_within_limit(*count) && text.size) {
        if (text.data[0] <= ' ')
            text = sw_slice_after(text, 1);
        else
            *count += sw_take_line(&text).size <= EMPTY_BYTES_MAX;
    }
}

static void count_in_kui(sw_slice trace, size_t *count)
{
    sw_cursor at = sw_cursor_over(sw_slice_after(trace, SW_KUI_HEADER_BYTES));
    while (is_within_limit(*count) && sw_cursor_left(&at)) {
        sw_cursor_byte(&at);
        *count += sw_cursor_bytes(&at, sw_kui_varint(&at)).size <= 1;
    }
}

static bool is_text(sw_slice input)
{
    for (size_t i = 0; i < TEXT_BYTES_EXAMINED; i++) {
        if (input.data[i] < ' ' && input.data[i] != '\n' && input.data[i] != '\r' && input.data[i] != '\t')
            return false;
    }
    return true;
}

/* Folded stacks may start with a bracket too, but they end in a count. */
static bool is_json(sw_slice text)
{
    size_t first = 0;
    size_t last = text.size - 1;
    while (first < last && text.data[first] <= ' ')
        first++;
    while (last > first && text.data[last] <= ' ')
        last--;
    return (text.data[first] == '{' || text.data[first] == '[') && (text.data[last] < '0' || text.data[last] > '9');
}

sw_status sw_empty_records_check(sw_slice input, sw_error *error)
{
    if (is_within_limit(input.size))
        return SW_OK;
    size_t count = 0;
    if (sw_slice_starts_with(input, SW_KUI_MAGIC)) {
        count_in_kui(input, &count);
    } else if (is_text(input) && is_json(input)) {
        count_in_json(input, '{', EMPTY_OBJECT_BYTES_MAX, &count);
        count_in_json(input, '[', strlen("[]"), &count);
    } else if (is_text(input)) {
        count_lines(input, &count);
    }
    count_in_message(input, 0, &count);
    return sw_empty_records_check_count(count, error);
}
