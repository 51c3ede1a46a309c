#include "ingest/scrub/text.h"

#include <ctype.h>

#include "ingest/scrub/keys.h"
#include "ingest/scrub/looks.h"

#define NAME_BYTES_MAX 64
#define SPACES_MAX 8
#define SECRET_BYTES_MIN 6
#define PLACEHOLDER_BYTES_MAX 40

/* What follows "password:" in a sentence. */
static const char ordinary_words[] =
    " a access already an at authentication bad can cannot connection could denied does empty error expected expired"
    " failed failure field has incorrect input invalid is it mismatch missing must no not ok permission please required"
    " should string the this timeout too unable unexpected unknown user value was wrong ";
static const char schemes[] = " apikey basic bearer digest negotiate ntlm oauth sentry token ";

typedef struct {
    size_t start;
    size_t end;
} range;

static const range nothing = {0};

/* 0 outside the text, also before it. */
static uint8_t byte_at(const sw_secret_finder *finder, size_t at)
{
    return at < finder->text.size ? finder->text.data[at] : 0;
}

static bool is_in(uint8_t byte, const char *set)
{
    return byte && strchr(set, byte);
}

static bool is_quote(uint8_t byte)
{
    return byte == '"' || byte == '\'' || byte == '`';
}

static sw_slice text_of(const sw_secret_finder *finder, range part)
{
    return sw_slice_of(finder->text.data + part.start, part.end - part.start);
}

static bool has_at(const sw_secret_finder *finder, size_t at, const char *text)
{
    return at <= finder->text.size && sw_slice_starts_with(sw_slice_after(finder->text, at), text);
}

static size_t past_spaces(const sw_secret_finder *finder, size_t at)
{
    for (size_t count = 0; count < SPACES_MAX && is_in(byte_at(finder, at), " \t"); count++)
        at++;
    return at;
}

/* The first of these bytes, control character or end. */
static size_t next_of(const sw_secret_finder *finder, size_t at, const char *stops)
{
    while (byte_at(finder, at) >= ' ' && !is_in(byte_at(finder, at), stops))
        at++;
    return at;
}

bool sw_secret_is_blank(sw_slice value)
{
    size_t stars = 0;
    while (stars < value.size && value.data[stars] == '*')
        stars++;
    return stars == value.size || sw_word_is_among(value, " [filtered] [redacted] false nil none null true undefined ");
}

bool sw_looks_secret(sw_slice value)
{
    size_t digits = 0;
    size_t humps = 0;
    for (size_t i = 0; i < value.size; i++) {
        digits += isdigit(value.data[i]) != 0;
        humps += i > 0 && isupper(value.data[i]) && !isupper(value.data[i - 1]);
    }
    return value.size >= SECRET_BYTES_MIN && (digits > 0 || 4 * humps >= value.size || value.size >= 32);
}

void sw_known_secrets_add(sw_known_secrets *known, sw_slice secret)
{
    if (known->count == SW_KNOWN_SECRETS_MAX || secret.size > SW_KNOWN_SECRET_BYTES_MAX || !sw_looks_secret(secret))
        return;
    for (size_t i = 0; i < known->count; i++) {
        if (sw_slice_equal(secret, sw_slice_of(known->bytes[i], known->sizes[i])))
            return;
    }
    memcpy(known->bytes[known->count], secret.data, secret.size);
    known->sizes[known->count++] = secret.size;
}

bool sw_known_secrets_occur(const sw_known_secrets *known, sw_slice text)
{
    for (size_t i = 0; i < known->count; i++) {
        if (memmem(text.data, text.size, known->bytes[i], known->sizes[i]))
            return true;
    }
    return false;
}

static range known_at(const sw_secret_finder *finder, size_t at)
{
    const sw_known_secrets *known = finder->known;
    for (size_t i = 0; i < known->count; i++) {
        size_t size = known->sizes[i];
        if (size <= finder->text.size - at && memcmp(finder->text.data + at, known->bytes[i], size) == 0 &&
            !isalnum(byte_at(finder, at + size)))
            return (range){at, at + size};
    }
    return nothing;
}

/* Values. */

/* %s, %(name)s, {}, {name}, ${name}, $1 or SQL's question mark. */
static bool is_placeholder(const sw_secret_finder *finder, size_t at)
{
    uint8_t first = byte_at(finder, at);
    uint8_t second = byte_at(finder, at + 1);
    if (first == '%')
        return second == '(' || (isalpha(second) && !isalnum(byte_at(finder, at + 2)));
    if (first == '?' || (first == '$' && isdigit(second)))
        return byte_at(finder, at + 1 + (first == '$')) <= ' ' ||
               is_in(byte_at(finder, at + 1 + (first == '$')), ",);");
    size_t end = at + (first == '$');
    if (byte_at(finder, end++) != '{')
        return false;
    while (end < at + PLACEHOLDER_BYTES_MAX && (isalnum(byte_at(finder, end)) || is_in(byte_at(finder, end), "_.!")))
        end++;
    return byte_at(finder, end) == '}';
}

static bool passes_placeholder(sw_secret_finder *finder, size_t at)
{
    bool found = is_placeholder(finder, at);
    if (found && finder->placeholder_count < 64)
        finder->secret_placeholders |= UINT64_C(1) << finder->placeholder_count;
    return found;
}

/* Where the text starts if a literal opens at `at`, perhaps with a prefix or inside another literal; or 0. */
static size_t inside_quotes(const sw_secret_finder *finder, size_t at)
{
    at += is_in(byte_at(finder, at), "bfru\\");
    return is_quote(byte_at(finder, at)) ? at + 1 : 0;
}

static range quoted_value(sw_secret_finder *finder, size_t start)
{
    uint8_t quote = byte_at(finder, start - 1);
    bool is_nested = byte_at(finder, start - 2) == '\\';
    if (quote == finder->quote && !is_nested) /* it closes the literal that the name is in */
        return nothing;
    if (passes_placeholder(finder, start))
        return nothing;
    size_t end = start;
    for (uint8_t byte; (byte = byte_at(finder, end)) >= ' ' && byte != quote; end++) {
        if (byte == '\\' && is_nested && byte_at(finder, end + 1) == quote)
            break;
        end += byte == '\\' && byte_at(finder, end + 1);
    }
    return (range){start, end};
}

static range bracketed_value(const sw_secret_finder *finder, size_t start)
{
    size_t end = start;
    for (size_t depth = 0; end < finder->text.size && (depth || end == start); end++) {
        depth += is_in(byte_at(finder, end), "[{");
        depth -= is_in(byte_at(finder, end), "]}");
    }
    return (range){start, end - start > 2 ? end : start};
}

/* Up to a space or the next parameter, less the punctuation around it. */
static range bare_value(const sw_secret_finder *finder, size_t start, const char *stops, size_t bytes_max)
{
    size_t end = start;
    while (end - start < bytes_max && byte_at(finder, end) > ' ' && !is_in(byte_at(finder, end), stops) &&
           !is_quote(byte_at(finder, end)) && !has_at(finder, end, "%26"))
        end++;
    while (end > start && is_in(byte_at(finder, end - 1), ".,:)]}>\\"))
        end--;
    return (range){start, end};
}

typedef enum {
    ASSIGNED,   /* name=value */
    SERIALIZED, /* "name": value */
    IN_PROSE,   /* name: value, which may also be a sentence going on */
} relation;

static bool is_plausible(const sw_secret_finder *finder, sw_key_kind kind, relation how, sw_slice value)
{
    if (value.size == 0 || sw_secret_is_blank(value) || (kind == SW_KEY_TOKENS && isdigit(value.data[0])))
        return false;
    if (finder->is_code && !finder->quote)
        return false;
    if (how == IN_PROSE && kind == SW_KEY_PASSWORD)
        return !sw_word_is_among(value, ordinary_words);
    if (how == IN_PROSE && kind == SW_KEY_COOKIE && sw_slice_contains(value, "="))
        return true;
    return (how != IN_PROSE && kind != SW_KEY_PARAMETER) || sw_looks_secret(value);
}

static range value_at(sw_secret_finder *finder, size_t at, sw_key_kind kind, relation how)
{
    size_t inside = inside_quotes(finder, at);
    if (inside) {
        range value = quoted_value(finder, inside);
        /* "Unexpected token: '}'" */
        bool is_sign = how == IN_PROSE && kind != SW_KEY_PASSWORD && value.end - value.start < SECRET_BYTES_MIN;
        return is_sign || sw_secret_is_blank(text_of(finder, value)) ? nothing : value;
    }
    if (passes_placeholder(finder, at) || has_at(finder, at, SW_FILTERED))
        return nothing;
    if (is_in(byte_at(finder, at), "[{"))
        return finder->is_code || how == IN_PROSE ? nothing : bracketed_value(finder, at);

    /* Only a secret is read to its end, so that no byte is read for each of many names before it. */
    const char *stops = how == SERIALIZED ? ",}]" : "&;";
    range value = bare_value(finder, at, stops, NAME_BYTES_MAX);
    if (byte_at(finder, value.end) == ' ' && sw_word_is_among(text_of(finder, value), schemes)) {
        at = value.end + 1;
        if (passes_placeholder(finder, at) || has_at(finder, at, SW_FILTERED))
            return nothing;
        value = bare_value(finder, at, stops, NAME_BYTES_MAX);
        kind = SW_KEY_PASSWORD;
    }
    if (!is_plausible(finder, kind, how, text_of(finder, value)))
        return nothing;
    if (kind == SW_KEY_COOKIE && how == IN_PROSE)
        return (range){at, next_of(finder, at, finder->is_code ? "\"'" : "")};
    range whole = bare_value(finder, at, stops, SIZE_MAX);
    return (range){at, SW_MAX(whole.end, value.end)};
}

/* Names. */

/* The name that ends before `at`, past any spaces, closing bracket and closing quote. */
static range name_before(const sw_secret_finder *finder, size_t at, bool *is_quoted)
{
    size_t end = at;
    while (end > finder->floor && at - end < SPACES_MAX && is_in(byte_at(finder, end - 1), " ]"))
        end--;
    *is_quoted = end > finder->floor && is_quote(byte_at(finder, end - 1));
    end -= *is_quoted;
    end -= *is_quoted && end > finder->floor && byte_at(finder, end - 1) == '\\';
    size_t start = end;
    for (uint8_t byte; start > finder->floor && end - start < NAME_BYTES_MAX; start--) {
        byte = byte_at(finder, start - 1);
        if (!isalnum(byte) && byte != '_' && byte != '-' && byte != '.' && byte != '%')
            break;
    }
    return (range){start, end};
}

/* "token" or "self.next_token", but not "api_token". */
static bool names_bare_token(sw_slice name)
{
    const uint8_t *dot = memrchr(name.data, '.', name.size);
    return sw_word_is_among(sw_slice_after(name, dot ? (size_t)(dot + 1 - name.data) : 0),
                            " token _token cur_token curtoken current_token currenttoken last_token lasttoken"
                            " next_token nexttoken prev_token prevtoken ");
}

/* The separator is ":", "=", or one of their longer forms, from `at` to `after`. */
static range assigned_value(sw_secret_finder *finder, size_t at, size_t after, bool is_colon)
{
    bool is_quoted = false;
    range name = name_before(finder, at, &is_quoted);
    if (name.end - name.start < 2)
        return nothing;
    relation how = !is_colon ? ASSIGNED : is_quoted ? SERIALIZED : IN_PROSE;
    sw_key_kind kind = sw_key_kind_of(text_of(finder, name), how == IN_PROSE);
    size_t start = past_spaces(finder, after);
    if (kind == SW_KEY_ID) {
        while (isdigit(byte_at(finder, start)) || is_quote(byte_at(finder, start)))
            finder->at = ++start;
        return nothing;
    }
    bool is_parameter =
        how == ASSIGNED && !finder->is_code &&
        ((name.start == 0 && !sw_slice_contains(finder->text, " ")) || is_in(byte_at(finder, name.start - 1), "?&#"));
    /* "password= user=ann" */
    bool is_empty = how == ASSIGNED && start > after && name.end == at && !inside_quotes(finder, start);
    bool is_folder = sw_slice_is(text_of(finder, name), "PWD") && byte_at(finder, start) == '/';
    /* "auth:8080/" */
    size_t digits = 0;
    while (digits < SECRET_BYTES_MIN && isdigit(byte_at(finder, after + digits)))
        digits++;
    bool is_port = how == IN_PROSE && digits && is_in(byte_at(finder, after + digits), "/:");
    if (is_empty || is_folder || is_port || !(sw_key_is_secret(kind) || (kind == SW_KEY_PARAMETER && is_parameter)))
        return nothing;
    range value = value_at(finder, start, kind, how);
    /* A lexer's: token == "is", token = "(" */
    bool is_lexeme = finder->is_code && !finder->quote && !is_quoted && names_bare_token(text_of(finder, name)) &&
                     !sw_looks_secret(text_of(finder, value)) &&
                     (byte_at(finder, at + 1) == '=' || value.end - value.start < SECRET_BYTES_MIN);
    return is_lexeme ? nothing : value;
}

static bool names_secret(const sw_secret_finder *finder, range name)
{
    return sw_key_is_secret(sw_key_kind_of(text_of(finder, name), true));
}

/* ("password", "value") */
static range paired_value(sw_secret_finder *finder, size_t comma)
{
    bool is_quoted = false;
    range name = name_before(finder, comma, &is_quoted);
    size_t inside = inside_quotes(finder, past_spaces(finder, comma + 1));
    size_t opening = name.start - 2 - (byte_at(finder, name.start - 2) == 'b');
    if (!inside || !is_in(byte_at(finder, opening), "([") || !names_secret(finder, name))
        return nothing;
    return value_at(finder, inside - 1, SW_KEY_PASSWORD, SERIALIZED);
}

/* <password>value</password> */
static range element_value(const sw_secret_finder *finder, size_t bracket)
{
    bool is_quoted = false;
    range name = name_before(finder, bracket, &is_quoted);
    if (is_quoted || !is_in(byte_at(finder, name.start - 1), "<:") || !names_secret(finder, name))
        return nothing;
    range value = {bracket + 1, next_of(finder, bracket + 1, "<>")};
    return has_at(finder, value.end, "</") && !sw_secret_is_blank(text_of(finder, value)) ? value : nothing;
}

/* A multipart form's field: name="password", an empty line, and the value. */
static range field_value(const sw_secret_finder *finder, size_t line_end)
{
    bool is_quoted = false;
    range name = name_before(finder, line_end, &is_quoted);
    if (!has_at(finder, name.start - strlen("name=\""), "name=\"") || !names_secret(finder, name))
        return nothing;
    range value = {line_end + 4, next_of(finder, line_end + 4, "")};
    return sw_secret_is_blank(text_of(finder, value)) ? nothing : value;
}

/* --password value */
static range option_value(sw_secret_finder *finder, size_t dashes)
{
    range name = {dashes + 2, dashes + 2};
    while (name.end - name.start < NAME_BYTES_MAX &&
           (isalpha(byte_at(finder, name.end)) || has_at(finder, name.end, "-")))
        name.end++;
    if (byte_at(finder, name.end) != ' ' || byte_at(finder, name.end + 1) == '-' || !names_secret(finder, name))
        return nothing;
    return value_at(finder, name.end + 1, SW_KEY_PASSWORD, IN_PROSE);
}

/* scheme://user:password@host, or scheme://token@host */
static range url_password(const sw_secret_finder *finder, size_t start)
{
    size_t end = next_of(finder, start, "/ \"'");
    const uint8_t *text = finder->text.data;
    const uint8_t *sign = memrchr(text + start, '@', end - start);
    if (!sign)
        return nothing;
    const uint8_t *colon = memchr(text + start, ':', (size_t)(sign - text) - start);
    range user = {start, (size_t)((colon ? colon : sign) - text)};
    range value = {colon ? user.end + 1 : start, (size_t)(sign - text)};
    bool is_token = value.end - value.start >= 16 && sw_looks_secret(text_of(finder, value));
    if (memchr(text + start, '?', user.end - start) || is_placeholder(finder, value.start) ||
        sw_secret_is_blank(text_of(finder, value)))
        return nothing;
    return colon || is_token ? value : nothing;
}

/* The pass. Each of these looks at what starts at `at`, with `finder->at` already past it. */

static range at_sign(sw_secret_finder *finder, size_t at)
{
    uint8_t byte = finder->text.data[at];
    uint8_t next = byte_at(finder, at + 1);
    switch (byte) {
    case ':':
        if (has_at(finder, at, "://"))
            return url_password(finder, at + 3);
        if (next == ':' || byte_at(finder, at - 1) == ':')
            return nothing;
        return assigned_value(finder, at, at + 1 + (next == '='), next != '=');
    case '=':
        if (next == '=' && !finder->is_code)
            return nothing;
        return assigned_value(finder, at, at + 1 + (next == '>' || next == '=') + has_at(finder, at, "==="), false);
    case '%':
        if (!isxdigit(next) || !isxdigit(byte_at(finder, at + 2))) {
            finder->placeholder_count += isalpha(next) || next == '(' || next == '.';
            return nothing;
        }
        finder->at = at + 3;
        return next == '3' && tolower(byte_at(finder, at + 2)) == 'd' ? assigned_value(finder, at, at + 3, false)
                                                                      : nothing;
    case '{':
        finder->placeholder_count++;
        return nothing;
    case ',':
        return is_quote(byte_at(finder, at - 1)) ? paired_value(finder, at) : nothing;
    case '>':
        return element_value(finder, at);
    case '\r':
        return has_at(finder, at - 1, "\"\r\n\r\n") ? field_value(finder, at) : nothing;
    case '-':
        if (next != '-' || byte_at(finder, at - 1) == '-')
            return nothing;
        size_t size = sw_private_key_size(sw_slice_after(finder->text, at));
        return size ? (range){at, at + size} : option_value(finder, at);
    case '"':
    case '\'':
    case '`':
        if (finder->is_code && byte_at(finder, at - 1) != '\\' && (!finder->quote || finder->quote == byte))
            finder->quote ^= byte;
        return nothing;
    default:
        return nothing;
    }
}

static range at_word(sw_secret_finder *finder, size_t at)
{
    sw_slice rest = sw_slice_after(finder->text, at);
    size_t size = finder->at - at;
    if (isdigit(rest.data[0])) {
        /* Not a fraction, nor the end of a longer number. */
        bool goes_on = is_in(byte_at(finder, at - 1), ".-") && isdigit(byte_at(finder, at - 2));
        return (range){at, at + (finder->is_id || goes_on ? 0 : sw_card_number_size(rest))};
    }
    if ((rest.data[0] | 0x20) == 'b' && sw_word_is_among(sw_slice_of(rest.data, size), " basic bearer ")) {
        size_t start = finder->at + (has_at(finder, finder->at, "%20") ? 3 : 1);
        if (start == finder->at + 1 && !is_in(byte_at(finder, finder->at), " +"))
            return nothing;
        return (range){start,
                       start + sw_credentials_size(sw_slice_after(finder->text, start), size == strlen("basic"))};
    }
    return (range){at, at + sw_prefixed_token_size(rest)};
}

static bool is_word_byte(uint8_t byte)
{
    return (uint8_t)((byte | 0x20) - 'a') < 26 || (uint8_t)(byte - '0') < 10;
}

bool sw_secret_next(sw_secret_finder *finder, sw_slice *secret)
{
    const uint8_t *text = finder->text.data;
    size_t size = finder->text.size;
    while (finder->at < size) {
        size_t at = finder->at;
        size_t after = at + 1;
        bool is_word = is_word_byte(text[at]);
        while (is_word && after < size && is_word_byte(text[after]))
            after++;
        finder->at = after;
        range found = finder->known ? known_at(finder, at) : nothing;
        if (found.start == found.end && text[at] != ' ')
            found = is_word ? at_word(finder, at) : at_sign(finder, at);
        if (found.start == found.end)
            continue;
        if (finder->is_code && !finder->quote && is_quote(byte_at(finder, found.start - 1)))
            finder->quote = text[found.start - 1];
        finder->at = finder->floor = found.end;
        *secret = text_of(finder, found);
        return true;
    }
    return false;
}

bool sw_scrub_text(sw_secret_finder *finder, sw_known_secrets *learned, sw_buffer *out)
{
    sw_slice rest = finder->text;
    for (sw_slice secret; sw_secret_next(finder, &secret);) {
        size_t before = (size_t)(secret.data - rest.data);
        sw_buffer_put(out, sw_slice_of(rest.data, before));
        sw_buffer_put(out, sw_text(SW_FILTERED));
        rest = sw_slice_after(rest, before + secret.size);
        if (learned)
            sw_known_secrets_add(learned, secret);
    }
    if (rest.size == finder->text.size)
        return false;
    sw_buffer_put(out, rest);
    return true;
}

bool sw_scrub_value(sw_slice name, sw_slice value, sw_buffer *out)
{
    sw_key_kind kind = sw_key_kind_of(name, false);
    bool is_count = kind == SW_KEY_TOKENS && value.size && isdigit(value.data[0]);
    if (!sw_key_is_secret(kind) || is_count || sw_secret_is_blank(value))
        return sw_scrub_text(&(sw_secret_finder){.text = value, .is_id = kind == SW_KEY_ID}, NULL, out);
    sw_buffer_put(out, sw_text(SW_FILTERED));
    return true;
}
