#include "encoding/protobuf/text.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <unistr.h>

void sw_text_proto_init(sw_text_proto *reader, sw_slice text)
{
    *reader = (sw_text_proto){.text = text};
}

size_t sw_text_proto_line(const sw_text_proto *reader)
{
    size_t line = 1;
    for (size_t i = 0; i < reader->offset; i++)
        line += reader->text.data[i] == '\n';
    return line;
}

/* Moves past spaces and comments, and returns the byte there; or -1 at the end. */
static int peek_from(sw_slice text, size_t *offset)
{
    for (bool in_comment = false; *offset < text.size; ++*offset) {
        uint8_t byte = text.data[*offset];
        in_comment = byte == '#' || (in_comment && byte != '\n' && byte != '\r');
        if (!in_comment && byte != ' ' && (byte < '\t' || byte > '\r'))
            return byte;
    }
    return -1;
}

static int peek(sw_text_proto *reader)
{
    return peek_from(reader->text, &reader->offset);
}

static bool take(sw_text_proto *reader, int byte)
{
    bool found = peek(reader) == byte;
    reader->offset += found;
    return found;
}

static sw_status expected(sw_text_proto *reader, const char *what, sw_error *error)
{
    if (peek(reader) < 0)
        return SW_FAIL(error, SW_ERR_MALFORMED, "line %zu: the text ends where %s should follow",
                       sw_text_proto_line(reader), what);
    sw_slice found = sw_slice_after(reader->text, reader->offset);
    size_t size = 0;
    while (size < SW_MIN(found.size, 40) && found.data[size] != '\n' && found.data[size] != '\r')
        size++;
    return SW_FAIL(error, SW_ERR_MALFORMED, "line %zu: expected %s, and found \"%.*s\"", sw_text_proto_line(reader),
                   what, (int)size, (const char *)found.data);
}

static sw_slice since(const sw_text_proto *reader, size_t start)
{
    return sw_slice_of(reader->text.data + start, reader->offset - start);
}

static sw_slice take_word(sw_text_proto *reader, const char *punctuation)
{
    if (peek(reader) < 0)
        return (sw_slice){0};
    size_t start = reader->offset;
    for (; reader->offset < reader->text.size; reader->offset++) {
        uint8_t byte = reader->text.data[reader->offset];
        if (!isalnum(byte) && byte != '_' && (!byte || !strchr(punctuation, byte)))
            break;
    }
    return since(reader, start);
}

static bool is_quote(int byte)
{
    return byte == '"' || byte == '\'';
}

static sw_status take_string(sw_text_proto *reader, sw_slice *value, sw_error *error)
{
    size_t start = reader->offset;
    const uint8_t *text = reader->text.data;
    while (is_quote(peek(reader))) {
        uint8_t quote = text[reader->offset++];
        size_t end = reader->offset;
        while (end < reader->text.size && text[end] != quote && text[end] != '\n')
            end += text[end] == '\\' ? 2 : 1;
        if (end >= reader->text.size || text[end] != quote)
            return SW_FAIL(error, SW_ERR_MALFORMED, "line %zu: a string has no closing quote",
                           sw_text_proto_line(reader));
        reader->offset = end + 1;
        *value = since(reader, start);
    }
    return SW_OK;
}

static sw_status take_value(sw_text_proto *reader, bool may_be_scalar, sw_text_proto_field *field, sw_error *error)
{
    int next = peek(reader);
    if (next == '{' || next == '<') {
        if (reader->depth == SW_TEXT_PROTO_DEPTH_MAX)
            return SW_FAIL(error, SW_ERR_LIMIT, "line %zu: messages are nested deeper than the limit of %d",
                           sw_text_proto_line(reader), SW_TEXT_PROTO_DEPTH_MAX);
        reader->offset++;
        reader->levels[++reader->depth].closer = next == '{' ? '}' : '>';
        field->kind = SW_TEXT_PROTO_OPEN;
        return SW_OK;
    }
    if (!may_be_scalar)
        return expected(reader, "a colon or an opening brace", error);
    if (is_quote(next)) {
        field->kind = SW_TEXT_PROTO_STRING;
        return take_string(reader, &field->value, error);
    }
    field->kind = SW_TEXT_PROTO_WORD;
    field->value = take_word(reader, "+-.");
    return field->value.size ? SW_OK : expected(reader, "a value", error);
}

/* An extension's name stands in brackets. */
static sw_status take_name(sw_text_proto *reader, sw_slice *name, sw_error *error)
{
    bool is_extension = take(reader, '[');
    *name = take_word(reader, is_extension ? "./" : "");
    if (name->size == 0 || (is_extension && !take(reader, ']')))
        return expected(reader, reader->depth ? "a field's name or a closing brace" : "a field's name", error);
    return SW_OK;
}

sw_status sw_text_proto_next(sw_text_proto *reader, sw_text_proto_field *field, sw_error *error)
{
    sw_slice *list_name = &reader->levels[reader->depth].list_name;
    *field = (sw_text_proto_field){.name = *list_name};
    if (list_name->size) {
        if (take(reader, ','))
            return take_value(reader, true, field, error);
        if (!take(reader, ']'))
            return expected(reader, "a comma or a closing bracket", error);
        field->name = *list_name = (sw_slice){0};
    }
    for (;;) {
        if (!take(reader, ','))
            take(reader, ';');
        if (reader->depth ? take(reader, reader->levels[reader->depth].closer) : peek(reader) < 0) {
            field->kind = reader->depth ? SW_TEXT_PROTO_CLOSE : SW_TEXT_PROTO_END;
            reader->depth -= reader->depth > 0;
            return SW_OK;
        }
        SW_TRY(take_name(reader, &field->name, error));
        bool has_colon = take(reader, ':');
        if (!take(reader, '['))
            return take_value(reader, has_colon, field, error);
        if (!take(reader, ']')) {
            *list_name = field->name;
            return take_value(reader, has_colon, field, error);
        }
    }
}

sw_status sw_text_proto_skip_message(sw_text_proto *reader, sw_error *error)
{
    for (size_t depth = reader->depth; reader->depth >= depth;) {
        sw_text_proto_field field;
        SW_TRY(sw_text_proto_next(reader, &field, error));
    }
    return SW_OK;
}

/* Reads up to `digits_max` digits, and returns how many there were. */
static size_t take_digits(sw_slice text, size_t *offset, unsigned base, size_t digits_max, uint32_t *value)
{
    size_t count = 0;
    for (*value = 0; count < digits_max && *offset < text.size && isxdigit(text.data[*offset]); count++, ++*offset) {
        int byte = text.data[*offset];
        unsigned digit = (unsigned)(isdigit(byte) ? byte - '0' : tolower(byte) - 'a' + 10);
        if (digit >= base)
            break;
        *value = *value * base + digit;
    }
    return count;
}

static bool put_code_point(sw_slice text, size_t *offset, size_t digits, sw_buffer *out)
{
    uint32_t point = 0;
    if (take_digits(text, offset, 16, digits, &point) != digits)
        return false;
    if (point >= 0xD800 && point < 0xDC00 && sw_slice_starts_with(sw_slice_after(text, *offset), "\\u")) {
        uint32_t low = 0;
        *offset += 2;
        if (take_digits(text, offset, 16, 4, &low) != 4 || low < 0xDC00 || low > 0xDFFF)
            return false;
        point = 0x10000 + ((point - 0xD800) << 10) + (low - 0xDC00);
    }
    uint8_t bytes[4];
    int size = u8_uctomb(bytes, point, sizeof bytes);
    if (size > 0)
        sw_buffer_put(out, sw_slice_of(bytes, (size_t)size));
    return size > 0;
}

/* `offset` is just past a backslash, which is never a string's last byte. */
static bool put_escape(sw_slice text, size_t *offset, sw_buffer *out)
{
    static const char letters[] = "abfnrtv\\'\"?";
    static const char meanings[] = "\a\b\f\n\r\t\v\\'\"?";
    uint32_t byte = 0;
    if (!take_digits(text, offset, 8, 3, &byte)) {
        uint8_t letter = text.data[(*offset)++];
        const char *simple = letter ? strchr(letters, letter) : NULL;
        if (letter == 'u' || letter == 'U')
            return put_code_point(text, offset, letter == 'u' ? 4 : 8, out);
        if (simple)
            byte = (uint8_t)meanings[simple - letters];
        else if (letter != 'x' || !take_digits(text, offset, 16, 2, &byte))
            return false;
    }
    sw_buffer_put_byte(out, (uint8_t)byte);
    return byte <= UINT8_MAX;
}

bool sw_text_proto_unquote(sw_slice value, sw_buffer *out)
{
    for (size_t offset = 0; is_quote(peek_from(value, &offset));) {
        for (uint8_t quote = value.data[offset++], stop = '\\'; stop != quote;) {
            size_t start = offset;
            while (value.data[offset] != quote && value.data[offset] != '\\')
                offset++;
            sw_buffer_put(out, sw_slice_of(value.data + start, offset - start));
            stop = value.data[offset++];
            if (stop != quote && !put_escape(value, &offset, out))
                return false;
        }
    }
    return true;
}

bool sw_text_proto_integer(sw_slice word, int64_t *value)
{
    char digits[32] = {0};
    if (word.size == 0 || word.size >= sizeof digits)
        return false;
    memcpy(digits, word.data, word.size);
    char *end = NULL;
    errno = 0;
    *value = strtoll(digits, &end, 0);
    return errno == 0 && end == digits + word.size;
}

bool sw_text_proto_flag(sw_slice word, bool *value)
{
    static const char *const spellings[] = {"false", "true", "False", "True", "f", "t", "0", "1"};
    for (size_t i = 0; i < SW_COUNT(spellings); i++) {
        *value = i % 2;
        if (sw_slice_is(word, spellings[i]))
            return true;
    }
    return false;
}
