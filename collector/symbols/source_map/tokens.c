#include "symbols/source_map/tokens.h"

#include <ctype.h>

static bool sees(const sw_script_lexer *lexer, const char *text)
{
    return lexer->next < lexer->end && *lexer->next == (uint8_t)text[0] &&
           sw_slice_starts_with(sw_slice_of(lexer->next, (size_t)(lexer->end - lexer->next)), text);
}

static bool at_line_end(const sw_script_lexer *lexer)
{
    uint8_t byte = lexer->next < lexer->end ? *lexer->next : '\n';
    return byte == '\n' || byte == '\r' || (byte == 0xE2 && (sees(lexer, "\u2028") || sees(lexer, "\u2029")));
}

void sw_script_step(sw_script_lexer *lexer)
{
    uint8_t byte = *lexer->next;
    if (at_line_end(lexer)) {
        lexer->next += sees(lexer, "\r\n");
        lexer->at = (sw_text_position){lexer->at.line + 1, 0};
    } else {
        lexer->at.column += byte >= 0xF0 ? 2 : 1;
    }
    lexer->next++;
    while (byte >= 0xC0 && lexer->next < lexer->end && (*lexer->next & 0xC0) == 0x80)
        lexer->next++;
}

static bool take(sw_script_lexer *lexer, const char *ascii)
{
    if (!sees(lexer, ascii))
        return false;
    lexer->next += strlen(ascii);
    lexer->at.column += (uint32_t)strlen(ascii);
    return true;
}

static void skip_line(sw_script_lexer *lexer)
{
    while (!at_line_end(lexer))
        sw_script_step(lexer);
}

/* Steps over a character, or over an escape as a whole. */
static void step_escaped(sw_script_lexer *lexer)
{
    if (!take(lexer, "\\") || lexer->next < lexer->end)
        sw_script_step(lexer);
}

sw_script_lexer sw_script_lexer_over(sw_slice script)
{
    const uint8_t *start = script.size ? script.data : (const uint8_t *)"";
    sw_script_lexer lexer = {.next = start, .end = start + script.size};
    lexer.next += sees(&lexer, "\uFEFF") ? 3 : 0;
    if (sees(&lexer, "#!"))
        skip_line(&lexer);
    return lexer;
}

static bool at_space(const sw_script_lexer *lexer)
{
    return *lexer->next <= ' ' ||
           (*lexer->next >= 0x80 && (at_line_end(lexer) || sees(lexer, "\u00A0") || sees(lexer, "\uFEFF")));
}

static void skip_spaces_and_comments(sw_script_lexer *lexer)
{
    while (lexer->next < lexer->end) {
        if (at_space(lexer)) {
            sw_script_step(lexer);
        } else if (take(lexer, "//")) {
            skip_line(lexer);
        } else if (take(lexer, "/*")) {
            while (lexer->next < lexer->end && !take(lexer, "*/"))
                sw_script_step(lexer);
        } else {
            return;
        }
    }
}

static bool at_word(const sw_script_lexer *lexer)
{
    uint8_t byte = lexer->next < lexer->end ? *lexer->next : 0;
    return byte >= 0x80 ? !at_space(lexer) : isalnum(byte) || byte == '_' || byte == '$' || byte == '#' || byte == '\\';
}

sw_token_kind sw_script_resume_template(sw_script_lexer *lexer)
{
    while (lexer->next < lexer->end && !take(lexer, "`")) {
        if (take(lexer, "${"))
            return SW_TOKEN_SUBSTITUTION;
        step_escaped(lexer);
    }
    return SW_TOKEN_VALUE;
}

/* One that is not closed ends with its line, so that a wrong guess at a slash spoils little. */
static sw_slice take_string(sw_script_lexer *lexer)
{
    const char quote[] = {(char)*lexer->next, '\0'};
    take(lexer, quote);
    const uint8_t *start = lexer->next;
    while (lexer->next < lexer->end && !sees(lexer, quote) && !sees(lexer, "\n"))
        step_escaped(lexer);
    sw_slice text = sw_slice_of(start, (size_t)(lexer->next - start));
    take(lexer, quote);
    return text;
}

static void skip_regular_expression(sw_script_lexer *lexer)
{
    for (bool in_class = false; !at_line_end(lexer) && (in_class || !take(lexer, "/")); step_escaped(lexer))
        in_class = in_class ? *lexer->next != ']' : *lexer->next == '[';
    while (at_word(lexer))
        sw_script_step(lexer);
}

/* Only the marks that could be mistaken for "=", "?" or "." need to be whole. */
static void skip_mark(sw_script_lexer *lexer)
{
    static const char *const marks[] = {"=>", "===", "==", "...", "++", "--", "?\?=", "??", "||=", "&&="};
    if (sees(lexer, "?.") && !(lexer->end - lexer->next > 2 && isdigit(lexer->next[2]))) {
        take(lexer, "?.");
        return;
    }
    for (size_t i = 0; i < SW_COUNT(marks); i++) {
        if (take(lexer, marks[i]))
            return;
    }
    sw_script_step(lexer);
}

sw_script_token sw_script_next_token(sw_script_lexer *lexer, bool expects_value)
{
    skip_spaces_and_comments(lexer);
    const uint8_t *start = lexer->next;
    sw_script_token token = {.at = lexer->at};
    if (start == lexer->end)
        return token;
    if (*start == '"' || *start == '\'') {
        token.kind = SW_TOKEN_STRING;
        token.text = take_string(lexer);
        return token;
    }
    if (at_word(lexer)) {
        token.kind = isdigit(*start) ? SW_TOKEN_VALUE : SW_TOKEN_WORD;
        while (at_word(lexer) || (token.kind == SW_TOKEN_VALUE && sees(lexer, ".")))
            sw_script_step(lexer);
    } else if (take(lexer, "`")) {
        token.kind = sw_script_resume_template(lexer);
    } else if (expects_value && take(lexer, "/")) {
        token.kind = SW_TOKEN_VALUE;
        skip_regular_expression(lexer);
    } else {
        token.kind = SW_TOKEN_MARK;
        skip_mark(lexer);
    }
    token.text = sw_slice_of(start, (size_t)(lexer->next - start));
    return token;
}

bool sw_script_word_is_one_of(sw_slice word, const char *words)
{
    char spaced[16] = " ";
    if (word.size < 2 || word.size + 3 > sizeof spaced)
        return false;
    memcpy(spaced + 1, word.data, word.size);
    spaced[word.size + 1] = ' ';
    return strstr(words, spaced) != NULL;
}
