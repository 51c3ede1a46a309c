/* Splits JavaScript into tokens, as far as finding its functions needs. Any bytes will do. */
#pragma once

#include "base/slice.h"
#include "symbols/map_tables.h"

typedef enum {
    SW_TOKEN_END,
    SW_TOKEN_WORD,
    SW_TOKEN_STRING,       /* its text is without the quotes */
    SW_TOKEN_VALUE,        /* a number, a regular expression, or the last piece of a template */
    SW_TOKEN_SUBSTITUTION, /* a piece of a template, up to and with "${" */
    SW_TOKEN_MARK,
} sw_token_kind;

typedef struct {
    sw_token_kind kind;
    sw_slice text;
    sw_text_position at;
    bool is_property; /* a word after a dot */
} sw_script_token;

typedef struct {
    const uint8_t *next;
    const uint8_t *end;
    sw_text_position at;
} sw_script_lexer;

/* Skips a byte order mark and a first line that starts with "#!". */
sw_script_lexer sw_script_lexer_over(sw_slice script);

/* Only the grammar tells whether a slash starts a regular expression. */
sw_script_token sw_script_next_token(sw_script_lexer *lexer, bool expects_value);

/* Goes on with a template, after its opening quote or the brace that ends a substitution. */
sw_token_kind sw_script_resume_template(sw_script_lexer *lexer);

/* Steps over one character, which there must be. */
void sw_script_step(sw_script_lexer *lexer);

/* `words` has a space before and after each. */
bool sw_script_word_is_one_of(sw_slice word, const char *words);
