/* Numbers, converted from their digits. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "encoding/json/reader.h"

#define EXPONENT_MAX INT64_C(100000000000)
#define REAL_TEXT_BYTES_MAX 1100 /* a double written out in full */

static const uint8_t *skip_digits(const uint8_t *at, const uint8_t *end)
{
    while (at < end && *at >= '0' && *at <= '9')
        at++;
    return at;
}

/* What follows the digits: nothing, or an exponent. */
static bool parse_exponent(const uint8_t *at, const uint8_t *end, int64_t *exponent)
{
    *exponent = 0;
    if (at == end)
        return true;
    if ((*at++ | 0x20) != 'e' || at == end)
        return false;
    bool negative = *at == '-';
    at += negative || *at == '+';
    if (at == end || skip_digits(at, end) != end)
        return false;
    for (; at < end && *exponent < EXPONENT_MAX; at++)
        *exponent = *exponent * 10 + (*at - '0');
    if (negative)
        *exponent = -*exponent;
    return true;
}

static bool append_digit(int64_t *number, int digit)
{
    return !__builtin_mul_overflow(*number, 10, number) && !__builtin_add_overflow(*number, digit, number);
}

bool sw_json_parse_decimal(sw_slice text, int scale, int64_t *number, bool *exact)
{
    if (text.size == 0)
        return false;
    bool negative = text.data[0] == '-';
    const uint8_t *end = text.data + text.size;
    const uint8_t *first = text.data + negative;
    const uint8_t *point = skip_digits(first, end);
    const uint8_t *last = point < end && *point == '.' ? skip_digits(point + 1, end) : point;
    int64_t exponent = 0;
    if (point == first || !parse_exponent(last, end, &exponent))
        return false;

    int64_t wanted = (point - first) + exponent + scale; /* how many more digits the whole part has */
    int64_t size = 0;
    bool round_up = false;
    bool lost = false;
    for (const uint8_t *at = first; at < last; at++) {
        if (at == point)
            continue;
        if (wanted > 0 && !append_digit(&size, *at - '0'))
            return false;
        round_up |= wanted == 0 && *at >= '5';
        lost |= wanted <= 0 && *at != '0';
        wanted--;
    }
    for (; wanted > 0 && size != 0; wanted--) {
        if (!append_digit(&size, 0))
            return false;
    }
    if (__builtin_add_overflow(size, round_up, &size))
        return false;
    *number = negative ? -size : size;
    if (exact)
        *exact = !lost;
    return true;
}

bool sw_json_parse_real(sw_slice text, double *number)
{
    char digits[REAL_TEXT_BYTES_MAX];
    if (text.size == 0 || text.size >= sizeof digits)
        return false;
    memcpy(digits, text.data, text.size);
    digits[text.size] = 0;
    char *end = NULL;
    *number = strtod(digits, &end);
    return end == digits + text.size && isfinite(*number);
}

static void fail_range(sw_json value)
{
    sw_slice text = sw_json_raw(value);
    sw_json_fail(value, SW_ERR_MALFORMED, "the number %.*s is out of range", SW_QUOTE(text));
}

/* Leaves `number` alone unless it succeeds. */
static bool read_decimal(sw_json value, int scale, int64_t *number, bool *exact)
{
    if (!sw_json_expect(value, SW_JSON_NUMBER))
        return false;
    if (sw_json_parse_decimal(sw_json_raw(value), scale, number, exact))
        return true;
    fail_range(value);
    return false;
}

int64_t sw_json_integer(sw_json value, int64_t fallback)
{
    int64_t number = fallback;
    bool exact = true;
    if (!read_decimal(value, 0, &number, &exact) || exact)
        return number;
    sw_slice text = sw_json_raw(value);
    sw_json_fail(value, SW_ERR_MALFORMED, "expected a whole number, found %.*s", SW_QUOTE(text));
    return fallback;
}

int64_t sw_json_rounded(sw_json value, int64_t fallback)
{
    read_decimal(value, 0, &fallback, NULL);
    return fallback;
}

int64_t sw_json_index(sw_json value, size_t count, const char *table)
{
    int64_t index = sw_json_integer(value, SW_ABSENT);
    if (index >= 0 && (uint64_t)index < count)
        return index;
    if (index != SW_ABSENT)
        sw_json_fail(value, SW_ERR_MALFORMED, "%" PRId64 " is not a position in %s, whose length is %zu", index, table,
                     count);
    return -1;
}

int64_t sw_json_time(sw_json value, int64_t unit_ns)
{
    int scale = 0;
    for (; unit_ns > 1; unit_ns /= 10)
        scale++;
    int64_t time_ns = SW_ABSENT;
    if (!read_decimal(value, scale, &time_ns, NULL) || llabs(time_ns) < SW_JSON_TIME_MAX)
        return time_ns;
    fail_range(value);
    return SW_ABSENT;
}

double sw_json_real(sw_json value, double fallback)
{
    double number = 0;
    if (!sw_json_expect(value, SW_JSON_NUMBER))
        return fallback;
    if (sw_json_parse_real(sw_json_raw(value), &number))
        return number;
    fail_range(value);
    return fallback;
}
