#include "query/scan/selector.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <unistr.h>

#include "base/arena.h"
#include "base/buffer.h"
#include "base/memory.h"
#include "base/utf8.h"

/* What one regular expression may spend on one value. */
#define MATCH_STEPS_MAX 1000000
#define MATCH_HEAP_KIB_MAX 8192

typedef struct {
    sw_slice name;
    sw_slice value;
    pcre2_code *pattern; /* NULL for = and != */
    bool negated;
} matcher_rule;

struct sw_selector {
    size_t count;
    matcher_rule matchers[SW_MATCHERS_MAX];
    sw_arena text;
    pcre2_general_context *allocator;
    pcre2_compile_context *compiling;
    pcre2_match_context *matching;
    pcre2_match_data *match;
};

typedef struct {
    sw_slice text;
    size_t offset;
    sw_buffer scratch;
    sw_selector *selector;
    sw_error *error;
} parser;

static sw_status refuse(const parser *in, size_t offset, const char *problem)
{
    size_t character = 1;
    for (size_t i = 0; i < offset; i++)
        character += (in->text.data[i] & 0xC0) != 0x80;
    if (offset == in->text.size)
        return SW_FAIL(in->error, SW_ERR_MALFORMED, "at character %zu, its end: %s", character, problem);
    return SW_FAIL(in->error, SW_ERR_MALFORMED, "at character %zu: %s", character, problem);
}

/* 0 at the end. */
static uint8_t peek(const parser *in)
{
    return in->offset < in->text.size ? in->text.data[in->offset] : 0;
}

static bool is_one_of(uint8_t byte, const char *bytes)
{
    return byte != 0 && strchr(bytes, byte) != NULL;
}

static void skip_blanks(parser *in)
{
    while (is_one_of(peek(in), " \t\r\n"))
        in->offset++;
}

static bool take(parser *in, const char *token)
{
    skip_blanks(in);
    bool found = sw_slice_starts_with(sw_slice_after(in->text, in->offset), token);
    in->offset += found ? strlen(token) : 0;
    return found;
}

static bool take_hex(parser *in, size_t digit_count, uint32_t *number)
{
    static const char digits[] = "0123456789abcdefABCDEF";
    for (*number = 0; digit_count > 0; digit_count--, in->offset++) {
        if (!is_one_of(peek(in), digits))
            return false;
        uint32_t position = (uint32_t)(strchr(digits, peek(in)) - digits);
        *number = *number << 4 | (position < 16 ? position : position - 6);
    }
    return true;
}

/* Starts at the backslash. */
static sw_status read_escape(parser *in)
{
    static const char letters[] = "abfnrtv\\\"'";
    static const char meanings[] = "\a\b\f\n\r\t\v\\\"'";
    size_t start = in->offset++;
    uint8_t letter = peek(in);
    if (!is_one_of(letter, letters) && !is_one_of(letter, "xuU"))
        return refuse(in, start, "this is no escape; write a backslash as \\\\, or put the text in `backquotes`");
    in->offset++;
    if (is_one_of(letter, letters)) {
        sw_buffer_put_byte(&in->scratch, (uint8_t)meanings[strchr(letters, letter) - letters]);
        return SW_OK;
    }

    size_t digit_count = letter == 'u' ? 4 : 8;
    uint32_t number = 0;
    if (!take_hex(in, letter == 'x' ? 2 : digit_count, &number))
        return refuse(in, start, "\\x takes 2 hexadecimal digits, \\u 4 and \\U 8");
    uint8_t bytes[6] = {(uint8_t)number};
    int size = letter == 'x' ? 1 : u8_uctomb(bytes, number, sizeof bytes);
    if (size < 0)
        return refuse(in, start, "this escape is not a Unicode character");
    sw_buffer_put(&in->scratch, sw_slice_of(bytes, (size_t)size));
    return SW_OK;
}

static sw_status keep(parser *in, sw_slice text, sw_slice *kept)
{
    *kept = sw_arena_copy(&in->selector->text, text);
    return kept->data && !in->scratch.failed ? SW_OK : SW_FAIL_MEMORY(in->error);
}

static sw_status read_quoted(parser *in, sw_slice *text)
{
    size_t start = in->offset;
    uint8_t quote = in->text.data[in->offset++];
    in->scratch.size = 0;
    while (peek(in) != quote) {
        if (in->offset == in->text.size)
            return refuse(in, start, "this quote is never closed");
        if (peek(in) == '\\' && quote != '`')
            SW_TRY(read_escape(in));
        else
            sw_buffer_put_byte(&in->scratch, in->text.data[in->offset++]);
    }
    in->offset++;
    SW_TRY(keep(in, sw_buffer_slice(&in->scratch), text));
    return sw_utf8_is_clean(*text) ? SW_OK : refuse(in, start, "this text holds a NUL, or is not UTF-8");
}

static bool is_name_byte(uint8_t byte)
{
    return byte >= 0x80 || (byte >= '0' && byte <= '9') || ((byte | 0x20) >= 'a' && (byte | 0x20) <= 'z') ||
           is_one_of(byte, "_.-:/");
}

static sw_status read_name(parser *in, sw_slice *name)
{
    skip_blanks(in);
    size_t start = in->offset;
    if (is_one_of(peek(in), "\"'`")) {
        SW_TRY(read_quoted(in, name));
    } else {
        while (is_name_byte(peek(in)))
            in->offset++;
        SW_TRY(keep(in, sw_slice_of(in->text.data + start, in->offset - start), name));
    }
    return name->size ? SW_OK : refuse(in, start, "expected a label's name, as in {service_name=\"api\"}");
}

static void *allocate(size_t size, void *unused)
{
    (void)unused;
    return sw_resize(NULL, size, 1);
}

static void release(void *block, void *unused)
{
    (void)unused;
    sw_free(block);
}

static bool prepare_patterns(sw_selector *selector)
{
    if (selector->allocator)
        return true;
    selector->allocator = pcre2_general_context_create(allocate, release, NULL);
    if (!selector->allocator)
        return false;
    selector->compiling = pcre2_compile_context_create(selector->allocator);
    selector->matching = pcre2_match_context_create(selector->allocator);
    if (!selector->compiling || !selector->matching)
        return false;
    pcre2_set_match_limit(selector->matching, MATCH_STEPS_MAX);
    pcre2_set_heap_limit(selector->matching, MATCH_HEAP_KIB_MAX);
    return true;
}

static sw_status compile(parser *in, size_t start, matcher_rule *rule)
{
    if (!prepare_patterns(in->selector))
        return SW_FAIL_MEMORY(in->error);
    int code = 0;
    PCRE2_SIZE offset = 0;
    uint32_t options = PCRE2_ANCHORED | PCRE2_ENDANCHORED | PCRE2_UTF | PCRE2_DOTALL | PCRE2_NEVER_BACKSLASH_C;
    rule->pattern = pcre2_compile(rule->value.data, rule->value.size, options, &code, &offset, in->selector->compiling);
    if (rule->pattern)
        return SW_OK;
    if (code == PCRE2_ERROR_HEAP_FAILED)
        return SW_FAIL_MEMORY(in->error);

    PCRE2_UCHAR reason[160];
    pcre2_get_error_message(code, reason, sizeof reason);
    sw_error problem;
    sw_error_set(&problem, "the regular expression \"%.*s\" is not valid: %s", SW_QUOTE(rule->value),
                 (const char *)reason);
    return refuse(in, start, problem.detail);
}

static sw_status read_matcher(parser *in)
{
    if (in->selector->count == SW_MATCHERS_MAX)
        return SW_FAIL(in->error, SW_ERR_LIMIT, "it has more than the limit of %d matchers", SW_MATCHERS_MAX);
    matcher_rule *rule = &in->selector->matchers[in->selector->count++];
    SW_TRY(read_name(in, &rule->name));

    skip_blanks(in);
    rule->negated = peek(in) == '!';
    bool is_pattern = take(in, "=~") || take(in, "!~");
    if (!is_pattern && !take(in, "=") && !take(in, "!="))
        return refuse(in, in->offset, "expected =, !=, =~ or !~; a name with other characters goes in quotes");

    skip_blanks(in);
    size_t start = in->offset;
    if (!is_one_of(peek(in), "\"'`"))
        return refuse(in, start, "expected a value in quotes");
    SW_TRY(read_quoted(in, &rule->value));
    return is_pattern ? compile(in, start, rule) : SW_OK;
}

static sw_status read_selector(parser *in)
{
    if (!sw_utf8_is_clean(in->text))
        return SW_FAIL(in->error, SW_ERR_MALFORMED, "it holds a NUL, or is not UTF-8");
    bool braced = take(in, "{");
    do {
        skip_blanks(in);
        if (peek(in) == 0 || peek(in) == '}')
            break;
        SW_TRY(read_matcher(in));
    } while (take(in, ","));
    if (braced && !take(in, "}"))
        return refuse(in, in->offset, "expected a comma or }");
    skip_blanks(in);
    if (in->offset < in->text.size)
        return refuse(in, in->offset, braced ? "nothing may follow the }" : "expected a comma");
    return SW_OK;
}

sw_status sw_selector_parse(sw_slice text, sw_selector **selector, sw_error *error)
{
    return sw_selector_parse_all(&text, 1, selector, error);
}

sw_status sw_selector_parse_all(const sw_slice *texts, size_t count, sw_selector **selector, sw_error *error)
{
    *selector = NULL;
    parser in = {.selector = sw_alloc(1, sizeof *in.selector), .error = error};
    if (!in.selector)
        return SW_FAIL_MEMORY(error);
    sw_status status = SW_OK;
    for (size_t i = 0; status == SW_OK && i < count; i++) {
        in.text = texts[i];
        in.offset = 0;
        status = read_selector(&in);
    }
    sw_buffer_free(&in.scratch);
    if (status == SW_OK)
        *selector = in.selector;
    else
        sw_selector_free(in.selector);
    return status;
}

void sw_selector_free(sw_selector *selector)
{
    if (!selector)
        return;
    for (size_t i = 0; i < selector->count; i++)
        pcre2_code_free(selector->matchers[i].pattern);
    pcre2_match_data_free(selector->match);
    pcre2_match_context_free(selector->matching);
    pcre2_compile_context_free(selector->compiling);
    pcre2_general_context_free(selector->allocator);
    sw_arena_free(&selector->text);
    sw_free(selector);
}

size_t sw_selector_count(const sw_selector *selector)
{
    return selector ? selector->count : 0;
}

sw_slice sw_selector_name(const sw_selector *selector, size_t matcher)
{
    return selector->matchers[matcher].name;
}

sw_identity sw_selector_identify(const sw_selector *selector, size_t matcher, sw_identity identity)
{
    const matcher_rule *rule = &selector->matchers[matcher];
    identity = sw_identity_add_number(identity, 2 * (rule->pattern != NULL) + rule->negated);
    return sw_identity_add(sw_identity_add(identity, rule->name), rule->value);
}

void sw_selector_remove(sw_selector *selector, size_t matcher)
{
    matcher_rule *rule = &selector->matchers[matcher];
    pcre2_code_free(rule->pattern);
    memmove(rule, rule + 1, (--selector->count - matcher) * sizeof *rule);
}

sw_status sw_selector_test_with(const sw_selector *selector, sw_match_data **data, size_t matcher, sw_slice value,
                                bool *matches, sw_error *error)
{
    const matcher_rule *rule = &selector->matchers[matcher];
    if (!rule->pattern) {
        *matches = sw_slice_equal(rule->value, value) != rule->negated;
        return SW_OK;
    }
    if (!*data)
        *data = pcre2_match_data_create(1, selector->allocator);
    if (!*data)
        return SW_FAIL_MEMORY(error);
    int result = pcre2_match(rule->pattern, value.size ? value.data : (const uint8_t *)"", value.size, 0, 0, *data,
                             selector->matching);
    if (result == PCRE2_ERROR_NOMEMORY)
        return SW_FAIL_MEMORY(error);
    if (result < PCRE2_ERROR_NOMATCH)
        return SW_FAIL(
            error, SW_ERR_LIMIT,
            "selector: the regular expression \"%.*s\" passes the limit of %d steps or %d KiB on the value \"%.*s\"",
            SW_QUOTE(rule->value), MATCH_STEPS_MAX, MATCH_HEAP_KIB_MAX, SW_QUOTE(value));
    *matches = (result >= 0) != rule->negated;
    return SW_OK;
}

void sw_match_data_free(sw_match_data *data)
{
    pcre2_match_data_free(data);
}

sw_status sw_selector_test(sw_selector *selector, size_t matcher, sw_slice value, bool *matches, sw_error *error)
{
    return sw_selector_test_with(selector, &selector->match, matcher, value, matches, error);
}
