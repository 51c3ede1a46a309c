#include "ingest/scrub/looks.h"

#include <ctype.h>

#include "ingest/scrub/text.h"

#define CARD_DIGITS_MIN 13
#define CARD_DIGITS_MAX 19
#define BYTES_JUDGED 64

static bool has_check_digit(const uint8_t *digits, size_t count)
{
    unsigned sum = 0;
    for (size_t i = 0; i < count; i++) {
        unsigned digit = digits[count - 1 - i] * (i % 2 + 1);
        sum += digit > 9 ? digit - 9 : digit;
    }
    return sum % 10 == 0;
}

/* Rare lengths count only when the digits are in groups, since one id in ten has a right check digit. */
static bool is_card(const uint8_t *digits, size_t count, bool is_grouped)
{
    static const struct {
        unsigned from, until; /* the first four digits */
        size_t usual_count;
    } issuers[] = {{2200, 2204, 16}, {2221, 2720, 16}, {3000, 3059, 14}, {3400, 3499, 15},
                   {3528, 3589, 16}, {3600, 3699, 14}, {3700, 3799, 15}, {3800, 3999, 14},
                   {4000, 5899, 16}, {6011, 6011, 16}, {6200, 6799, 16}};
    if (count < CARD_DIGITS_MIN)
        return false;
    unsigned first = digits[0] * 1000U + digits[1] * 100U + digits[2] * 10U + digits[3];
    for (size_t i = 0; i < SW_COUNT(issuers); i++) {
        if (first >= issuers[i].from && first <= issuers[i].until)
            return (is_grouped || count == issuers[i].usual_count) && has_check_digit(digits, count);
    }
    return false;
}

static uint8_t byte_at(sw_slice text, size_t at)
{
    return at < text.size ? text.data[at] : 0;
}

size_t sw_card_number_size(sw_slice text)
{
    uint8_t digits[CARD_DIGITS_MAX];
    size_t count = 0;
    size_t found = 0;
    if (text.size < CARD_DIGITS_MIN || text.data[0] < '2' || text.data[0] > '6')
        return 0;
    for (size_t at = 0, groups = 1;; groups++) {
        size_t start = at;
        for (; isdigit(byte_at(text, at)) && count < CARD_DIGITS_MAX; at++)
            digits[count++] = text.data[at] - '0';
        uint8_t next = byte_at(text, at);
        size_t gap =
            sw_slice_starts_with(sw_slice_after(text, at), "%20") ? 3 : next == ' ' || next == '-' || next == '+';
        /* A UUID and a fraction go on. */
        bool goes_on = isalnum(next) || ((next == '-' || next == '.') && isxdigit(byte_at(text, at + 1)) &&
                                         (next == '-' || isdigit(byte_at(text, at + 1))));
        if (at > start && !goes_on && is_card(digits, count, groups > 1) && (!found || count == 16))
            found = at;
        if (!gap || at - start < 4 || at - start > 6)
            return found;
        at += gap;
    }
}

static size_t token_size(sw_slice text, const char *signs, size_t bytes_max)
{
    size_t size = 0;
    while (size < SW_MIN(text.size, bytes_max) &&
           (isalnum(text.data[size]) || (text.data[size] && strchr(signs, text.data[size]))))
        size++;
    while (size && text.data[size - 1] == '.')
        size--;
    return size;
}

/* By their first letter. */
static const char *const *const prefixes[128] = {
    ['A'] = (const char *const[]){"AKIA", "ASIA", "AIza", NULL},
    ['S'] = (const char *const[]){"SG.", NULL},
    ['e'] = (const char *const[]){"eyJ", NULL},
    ['g'] = (const char *const[]){"ghp_", "gho_", "ghs_", "ghu_", "ghr_", "github_pat_", "glpat-", NULL},
    ['h'] = (const char *const[]){"hvs.", NULL},
    ['p'] = (const char *const[]){"pypi-Ag", NULL},
    ['r'] = (const char *const[]){"rk_live_", "rk_test_", NULL},
    ['s'] = (const char *const[]){"sk_live_", "sk_test_", "sk-", "sntrys_", "sntryu_", "shpat_", NULL},
    ['w'] = (const char *const[]){"whsec_", NULL},
    ['x'] = (const char *const[]){"xoxb-", "xoxp-", "xoxa-", "xoxs-", "xapp-", NULL},
    ['y'] = (const char *const[]){"ya29.", NULL},
};

size_t sw_prefixed_token_size(sw_slice text)
{
    const size_t bytes_min = 16;
    if (text.size < bytes_min || text.data[0] >= SW_COUNT(prefixes))
        return 0;
    for (const char *const *prefix = prefixes[text.data[0]]; prefix && *prefix; prefix++) {
        if (text.data[1] != (uint8_t)(*prefix)[1] || !sw_slice_starts_with(text, *prefix))
            continue;
        size_t size = token_size(text, "_-.", BYTES_JUDGED);
        bool is_random = text.data[0] == 'A' ? size >= 20 : sw_looks_secret(sw_slice_of(text.data, size));
        return size >= bytes_min && is_random ? token_size(text, "_-.", SIZE_MAX) : 0;
    }
    return 0;
}

size_t sw_credentials_size(sw_slice text, bool is_basic)
{
    const char *signs = is_basic ? "+/=" : "+/=_-.~%";
    size_t size = token_size(text, signs, BYTES_JUDGED);
    bool is_padded = size && text.data[size - 1] == '=';
    if ((is_basic && (size < 8 || size % 4)) || !(is_padded || sw_looks_secret(sw_slice_of(text.data, size))))
        return 0;
    return token_size(text, signs, SIZE_MAX);
}

size_t sw_private_key_size(sw_slice text)
{
    static const char ending[] = "PRIVATE KEY-----";
    const uint8_t *opened =
        sw_slice_starts_with(text, "-----BEGIN ")
            ? memmem(text.data, SW_MIN(text.size, BYTES_JUDGED), "PRIVATE KEY", strlen("PRIVATE KEY"))
            : NULL;
    if (!opened)
        return 0;
    sw_slice rest = sw_slice_after(text, (size_t)(opened - text.data) + 1);
    const uint8_t *closed = memmem(rest.data, rest.size, ending, strlen(ending));
    return closed ? (size_t)(closed - text.data) + strlen(ending) : text.size;
}
