#include "crash/grouping/messages.h"

#include <ctype.h>

#include "model/names.h"

#define LINES_MAX 2
#define HASH_DIGITS_MIN 8
#define TOKEN_WORDS_MAX 16

sw_identity sw_message_add_words(sw_identity id, sw_slice text)
{
    for (size_t start = 0, end = 0; start < text.size; start = end + 1) {
        end = start;
        while (end < text.size && (isalnum(text.data[end]) || text.data[end] >= 0x80))
            end++;
        sw_slice word = sw_slice_of(text.data + start, end - start);
        if (word.size && !sw_name_has_digit(word))
            id = sw_identity_add(id, word);
    }
    return id;
}

/* A part of a UUID, or a whole short hash, may happen to have only letters. */
static bool is_hexadecimal(sw_slice token)
{
    size_t digits = 0;
    for (size_t i = 0; i < token.size; i++) {
        if (isxdigit(token.data[i]))
            digits++;
        else if (token.data[i] != '-')
            return false;
    }
    return digits >= HASH_DIGITS_MIN;
}

static bool is_date_word(sw_slice token)
{
    return sw_name_is_any(token, SW_WORDS("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun", "Jan", "Feb", "Mar", "Apr",
                                          "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec", "AM", "PM"));
}

/* Such as "order-12ab-cdef": its words count up to the first that is a value. */
static sw_identity add_token(sw_identity id, sw_slice token)
{
    for (size_t words = 0; token.size && words < TOKEN_WORDS_MAX && !is_hexadecimal(token); words++) {
        const uint8_t *dash = memchr(token.data, '-', token.size);
        sw_slice word = dash ? sw_slice_of(token.data, (size_t)(dash - token.data)) : token;
        id = is_date_word(word) ? id : sw_message_add_words(id, word);
        if (!dash || sw_name_has_digit(word))
            break;
        token = sw_slice_after(token, word.size + 1);
    }
    return id;
}

static sw_identity add_field(sw_identity id, sw_slice field, bool drops_names)
{
    field = sw_name_before(field, "=");
    const uint8_t *at = memchr(field.data, '@', field.size);
    bool is_address = at && at > field.data && memchr(at, '.', field.size - (size_t)(at - field.data));
    if (is_address || sw_slice_contains(field, "://") || (drops_names && sw_slice_contains(field, "/")))
        return id;
    for (size_t start = 0, end = 0; start < field.size; start = end + 1) {
        end = start;
        while (end < field.size && (isalnum(field.data[end]) || field.data[end] >= 0x80 || field.data[end] == '-'))
            end++;
        id = add_token(id, sw_slice_of(field.data + start, end - start));
    }
    return id;
}

sw_identity sw_message_add(sw_identity id, sw_slice message, bool drops_names)
{
    size_t lines = 0;
    bool has_text = false;
    for (size_t start = 0, end = 0; start < message.size && lines < LINES_MAX; start = end + 1) {
        for (end = start; end < message.size && !isspace(message.data[end]); end++) {
            bool is_value = end > start && message.data[end - 1] == '=';
            uint8_t quote = message.data[end];
            if ((quote == '"' && (is_value || (drops_names && end == start))) || (quote == '\'' && is_value)) {
                const uint8_t *close = memchr(message.data + end + 1, quote, message.size - end - 1);
                end = close ? (size_t)(close - message.data) : end;
            }
        }
        if (end > start && !(drops_names && message.data[start] == '"'))
            id = add_field(id, sw_slice_of(message.data + start, end - start), drops_names);
        has_text |= end > start;
        if (end < message.size && message.data[end] == '\n') {
            lines += has_text;
            has_text = false;
        }
    }
    return id;
}
