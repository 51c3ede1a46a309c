#include "ingest/scrub/keys.h"

#include <ctype.h>

#define WORD_BYTES_MAX 32
#define NAME_BYTES_MAX 256

typedef enum {
    WHOLE,     /* the word itself */
    ENDING,    /* also the end of a word, as in "csrftoken"; or two words, as in "api key" */
    LAST_WORD, /* the word itself, at the end of the name */
} match;

typedef struct {
    const char *text;
    size_t size;
    match match;
    sw_key_kind kind;
} telling_word;

/* clang-format off */
#define WORD(text, match, kind) {text, sizeof(text) - 1, match, SW_KEY_##kind}
/* By their last letter, which rules out most words at once. The first that matches counts. */
#define ENDS_IN(letter, ...) [(letter) - 'a'] = (const telling_word[]){__VA_ARGS__, {0}}
static const telling_word *const telling_words['z' - 'a' + 1] = {
    ENDS_IN('c', WORD("cvc", WHOLE, PASSWORD)),
    ENDS_IN('d', WORD("password", ENDING, PASSWORD), WORD("passwd", ENDING, PASSWORD), WORD("pwd", WHOLE, PASSWORD),
            WORD("creditcard", ENDING, TOKEN), WORD("sessionid", WHOLE, TOKEN), WORD("jsessionid", WHOLE, TOKEN),
            WORD("phpsessid", WHOLE, TOKEN), WORD("sid", LAST_WORD, PARAMETER), WORD("id", LAST_WORD, ID),
            WORD("uuid", LAST_WORD, ID), WORD("guid", LAST_WORD, ID)),
    ENDS_IN('e', WORD("cookie", ENDING, COOKIE), WORD("passphrase", ENDING, PASSWORD),
            WORD("passcode", ENDING, PASSWORD), WORD("securitycode", ENDING, PASSWORD),
            WORD("signature", LAST_WORD, PARAMETER), WORD("code", LAST_WORD, PARAMETER), WORD("time", LAST_WORD, ID),
            WORD("size", LAST_WORD, ID)),
    ENDS_IN('f', WORD("csrf", WHOLE, TOKEN), WORD("xsrf", WHOLE, TOKEN)),
    ENDS_IN('g', WORD("sig", LAST_WORD, PARAMETER)),
    ENDS_IN('h', WORD("auth", LAST_WORD, TOKEN)),
    ENDS_IN('l', WORD("credential", ENDING, TOKEN)),
    ENDS_IN('n', WORD("token", ENDING, TOKEN), WORD("authorization", ENDING, TOKEN), WORD("ssn", WHOLE, TOKEN),
            WORD("authentication", LAST_WORD, TOKEN), WORD("pin", LAST_WORD, PASSWORD),
            WORD("session", LAST_WORD, PARAMETER)),
    ENDS_IN('p', WORD("otp", LAST_WORD, PASSWORD), WORD("totp", LAST_WORD, PASSWORD), WORD("timestamp", LAST_WORD, ID)),
    ENDS_IN('r', WORD("cardnumber", ENDING, TOKEN), WORD("ccnumber", ENDING, TOKEN), WORD("authheader", ENDING, TOKEN),
            WORD("bearer", LAST_WORD, TOKEN), WORD("addr", LAST_WORD, ID)),
    ENDS_IN('s', WORD("cookies", ENDING, COOKIE), WORD("passwords", ENDING, PASSWORD), WORD("secrets", ENDING, TOKEN),
            WORD("credentials", ENDING, TOKEN), WORD("apikeys", ENDING, TOKEN), WORD("tokens", LAST_WORD, TOKENS),
            WORD("pass", LAST_WORD, PASSWORD), WORD("creds", WHOLE, TOKEN), WORD("ids", LAST_WORD, ID),
            WORD("address", LAST_WORD, ID), WORD("ns", LAST_WORD, ID)),
    ENDS_IN('t', WORD("secret", ENDING, TOKEN), WORD("jwt", WHOLE, TOKEN)),
    ENDS_IN('v', WORD("cvv", WHOLE, PASSWORD)),
    ENDS_IN('w', WORD("pw", LAST_WORD, PASSWORD)),
    ENDS_IN('y', WORD("apikey", ENDING, TOKEN), WORD("privatekey", ENDING, TOKEN), WORD("secretkey", ENDING, TOKEN),
            WORD("accesskey", ENDING, TOKEN), WORD("authkey", ENDING, TOKEN), WORD("sessionkey", ENDING, TOKEN),
            WORD("signingkey", ENDING, TOKEN), WORD("encryptionkey", ENDING, TOKEN), WORD("masterkey", ENDING, TOKEN),
            WORD("accountkey", ENDING, TOKEN), WORD("licensekey", ENDING, TOKEN), WORD("sentrykey", ENDING, TOKEN),
            WORD("subscriptionkey", ENDING, TOKEN), WORD("key", LAST_WORD, PARAMETER)),
};
/* clang-format on */

/* A name that ends in one of these tells about a secret, and does not hold it. */
static const char about_secrets[] =
    " at class count dir enabled endpoint error exception expires expiry field file id ids in index kind len length"
    " limit method mode name path policy present provider required scope size source state status time timeout ttl"
    " type uri url usage used valid version ";

bool sw_word_is_among(sw_slice word, const char *list)
{
    char spaced[WORD_BYTES_MAX + 3] = " ";
    if (word.size == 0 || word.size > WORD_BYTES_MAX)
        return false;
    for (size_t i = 0; i < word.size; i++)
        spaced[i + 1] = (char)tolower(word.data[i]);
    spaced[word.size + 1] = ' ';
    return memmem(list, strlen(list), spaced, word.size + 2) != NULL;
}

/* The name's letters in lower case, and where its words start. */
typedef struct {
    uint8_t letters[NAME_BYTES_MAX];
    bool starts_word[NAME_BYTES_MAX + 1];
    size_t size;
} words;

static bool is_lower(uint8_t byte)
{
    return byte >= 'a' && byte <= 'z';
}

static bool is_upper(uint8_t byte)
{
    return byte >= 'A' && byte <= 'Z';
}

static void split(sw_slice name, words *out)
{
    bool is_apart = true;
    out->size = 0;
    for (size_t i = name.size - SW_MIN(name.size, NAME_BYTES_MAX); i < name.size; i++) {
        uint8_t byte = name.data[i];
        if (!is_lower(byte) && !is_upper(byte)) {
            is_apart = true;
            i += byte == '%' ? 2 : 0;
            continue;
        }
        bool is_before_lower = i + 1 < name.size && is_lower(name.data[i + 1]);
        out->starts_word[out->size] = is_apart || (is_upper(byte) && (is_lower(name.data[i - 1]) || is_before_lower));
        out->letters[out->size++] = byte | 0x20;
        is_apart = false;
    }
    out->starts_word[out->size] = true;
}

static sw_key_kind kind_of_word(const words *name, size_t start, size_t end)
{
    const telling_word *word = telling_words[name->letters[end - 1] - 'a'];
    for (; word && word->text; word++) {
        bool fits = word->match == ENDING ? word->size <= end
                                          : word->size == end - start && (word->match == WHOLE || end == name->size);
        if (fits && name->letters[end - word->size] == (uint8_t)word->text[0] &&
            memcmp(name->letters + end - word->size, word->text, word->size) == 0)
            return word->kind;
    }
    return SW_KEY_PLAIN;
}

sw_key_kind sw_key_kind_of(sw_slice name, bool by_last_word)
{
    words parts;
    split(name, &parts);
    sw_key_kind of_last = SW_KEY_PLAIN;
    sw_slice last = {0};
    for (size_t end = parts.size, start = end; end > 0; end = start) {
        while (!parts.starts_word[--start]) {
        }
        sw_key_kind kind = kind_of_word(&parts, start, end);
        if (end < parts.size && sw_key_is_secret(kind))
            return sw_word_is_among(last, about_secrets) ? of_last : kind;
        if (end < parts.size)
            continue;
        if (by_last_word || sw_key_is_secret(kind))
            return kind;
        of_last = kind;
        last = sw_slice_of(parts.letters + start, end - start);
    }
    return of_last;
}
