/* What a name says about the value under it, whether it names a header, a parameter, a variable or a tag.
 *
 * A name is read as words, so X-Api-Key, apiKey and API_KEY are alike, and `author` is not `auth`. */
#pragma once

#include "base/slice.h"

typedef enum {
    SW_KEY_PLAIN,
    SW_KEY_ID,        /* an id, time or address: its digits are no card number */
    SW_KEY_PARAMETER, /* `key` or `sig`: a secret only in a query string, and if it looks like one */
    SW_KEY_TOKENS,    /* secret unless it is a number, which counts them */
    SW_KEY_TOKEN,     /* a secret that a machine made */
    SW_KEY_PASSWORD,  /* one that may look like any word */
    SW_KEY_COOKIE,
} sw_key_kind;

/* With `by_last_word`, as in a sentence, the name must end in the word that tells. */
sw_key_kind sw_key_kind_of(sw_slice name, bool by_last_word);

static inline bool sw_key_is_secret(sw_key_kind kind)
{
    return kind >= SW_KEY_TOKENS;
}

/* Whether a word is in a list such as " one two ", without regard to case. */
bool sw_word_is_among(sw_slice word, const char *list);
