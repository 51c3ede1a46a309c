/* Finds passwords, tokens, cookies and card numbers in text, in one pass and in linear time:
 *
 *     by name   password=..., "api_key": "...", Cookie: ..., --token ..., <secret>...</secret>, a form's field
 *     by look   Bearer ..., a URL's password, a JWT, a private key, well-known prefixes, a card number
 *
 * Messages decide how crashes are grouped, so "invalid token: expired" and "password=%s" hold no secret. */
#pragma once

#include "base/buffer.h"

#define SW_FILTERED "[Filtered]"
#define SW_KNOWN_SECRETS_MAX 16
#define SW_KNOWN_SECRET_BYTES_MAX 128

/* Secrets that were found in one place of a report, to be known where they stand alone. Only `count` must start at 0.
 */
typedef struct {
    size_t count;
    size_t sizes[SW_KNOWN_SECRETS_MAX];
    uint8_t bytes[SW_KNOWN_SECRETS_MAX][SW_KNOWN_SECRET_BYTES_MAX];
} sw_known_secrets;

/* Leaves out one that could be an ordinary word or number. */
void sw_known_secrets_add(sw_known_secrets *known, sw_slice secret);
bool sw_known_secrets_occur(const sw_known_secrets *known, sw_slice text);

/* Set the first four members, and zero the rest. */
typedef struct {
    sw_slice text;
    bool is_code;                  /* a line of source, in which only a literal is a value */
    bool is_id;                    /* its digits are no card number */
    const sw_known_secrets *known; /* or NULL */

    uint64_t secret_placeholders; /* a bit for each of the text's %s and {} so far that stands for a secret */
    size_t placeholder_count;
    size_t at;
    size_t floor;  /* where the last secret ended */
    uint8_t quote; /* in code, that of the literal that `at` is in; or 0 */
} sw_secret_finder;

/* The next secret, as a part of the text. They come in order, and do not overlap. */
bool sw_secret_next(sw_secret_finder *finder, sw_slice *secret);

/* If the text has secrets, appends it with SW_FILTERED in their place and returns true. They are added to `learned`,
 * unless that is NULL. */
bool sw_scrub_text(sw_secret_finder *finder, sw_known_secrets *learned, sw_buffer *out);

/* The same for the value of a name, all of which is a secret if the name says so. */
bool sw_scrub_value(sw_slice name, sw_slice value, sw_buffer *out);

/* Whether a value under a secret's name says only that there is none: empty, "null", "false" or already filtered. */
bool sw_secret_is_blank(sw_slice value);

/* Whether it has what ordinary words and small numbers lack. */
bool sw_looks_secret(sw_slice value);
