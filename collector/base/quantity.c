#include "base/quantity.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/cursor.h"
#include "base/sum.h"

/* Beyond any value that is accepted, and small enough that a product with a unit fits in 128 bits. */
#define WHOLE_MAX ((sw_sum)1 << 66)
#define DENOMINATOR_MAX INT64_C(1000000000000000000)

typedef struct {
    sw_sum whole; /* stops growing past WHOLE_MAX */
    int64_t numerator;
    int64_t denominator;
} decimal;

typedef struct {
    const char *name;
    int64_t scale;
} named_scale;

static bool at_digit(const sw_cursor *at)
{
    return at->next < at->end && *at->next >= '0' && *at->next <= '9';
}

/* Takes the next byte if it is one of `choices`. */
static bool take(sw_cursor *at, const char *choices)
{
    bool found = at->next < at->end && *at->next && strchr(choices, *at->next);
    at->next += found;
    return found;
}

static bool take_whole(sw_cursor *at, sw_sum *whole)
{
    bool found = at_digit(at);
    for (*whole = 0; at_digit(at); at->next++)
        *whole = SW_MIN(*whole * 10 + (*at->next - '0'), WHOLE_MAX);
    return found;
}

static bool take_fraction(sw_cursor *at, decimal *number)
{
    number->numerator = 0;
    number->denominator = 1;
    if (!take(at, "."))
        return false;
    bool found = at_digit(at);
    for (; at_digit(at); at->next++) {
        if (number->denominator < DENOMINATOR_MAX) {
            number->numerator = number->numerator * 10 + (*at->next - '0');
            number->denominator *= 10;
        }
    }
    return found;
}

static bool take_decimal(sw_cursor *at, decimal *number)
{
    bool has_whole = take_whole(at, &number->whole);
    return take_fraction(at, number) || has_whole;
}

static sw_sum scaled(decimal number, int64_t scale)
{
    return number.whole * scale + (sw_sum)number.numerator * scale / number.denominator;
}

sw_status sw_parse_integer(sw_slice text, int64_t least, int64_t most, int64_t *value, sw_error *error)
{
    sw_cursor at = sw_cursor_over(text);
    bool negative = take(&at, "-");
    sw_sum number = 0;
    if (!take_whole(&at, &number) || sw_cursor_left(&at))
        return SW_FAIL(error, SW_ERR_MALFORMED, "\"%.*s\" is not a whole number", SW_QUOTE(text));
    number = negative ? -number : number;
    if (number < least)
        return SW_FAIL(error, SW_ERR_MALFORMED, "%.*s is too small; the least is %" PRId64, SW_QUOTE(text), least);
    if (number > most)
        return SW_FAIL(error, SW_ERR_MALFORMED, "%.*s is too large; the most is %" PRId64, SW_QUOTE(text), most);
    *value = (int64_t)number;
    return SW_OK;
}

sw_status sw_parse_real(sw_slice text, double *value, sw_error *error)
{
    char copy[64] = "";
    char *end = copy;
    if (text.size > 0 && text.size < sizeof copy)
        memcpy(copy, text.data, text.size);
    double real = strspn(copy, "0123456789+-.eE") == text.size ? strtod(copy, &end) : 0;
    if (end == copy || *end || !isfinite(real))
        return SW_FAIL(error, SW_ERR_MALFORMED, "\"%.*s\" is not a number", SW_QUOTE(text));
    *value = real;
    return SW_OK;
}

sw_status sw_parse_flag(sw_slice text, bool *value, sw_error *error)
{
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on", "0", "1"};
    for (size_t i = 0; i < SW_COUNT(words); i++) {
        if (sw_slice_is_word(text, words[i])) {
            *value = i % 2;
            return SW_OK;
        }
    }
    return SW_FAIL(error, SW_ERR_MALFORMED, "\"%.*s\" is neither true nor false", SW_QUOTE(text));
}

/* 0 if the letters that come next are no unit of time. Case matters: "M" could mean months. */
static int64_t take_time_unit(sw_cursor *at)
{
    static const named_scale units[] = {{"ns", 1},
                                        {"us", SW_MICROSECOND},
                                        {"\xC2\xB5s", SW_MICROSECOND},
                                        {"ms", SW_MILLISECOND},
                                        {"s", SW_SECOND},
                                        {"m", SW_MINUTE},
                                        {"h", SW_HOUR},
                                        {"d", SW_DAY},
                                        {"w", 7 * SW_DAY},
                                        {"y", 365 * SW_DAY}};
    const uint8_t *start = at->next;
    while (sw_cursor_left(at) && !at_digit(at))
        at->next++;
    for (size_t i = 0; i < SW_COUNT(units); i++) {
        if (sw_slice_is(sw_slice_of(start, (size_t)(at->next - start)), units[i].name))
            return units[i].scale;
    }
    return 0;
}

sw_status sw_parse_duration(sw_slice text, int64_t *duration_ns, sw_error *error)
{
    sw_cursor at = sw_cursor_over(text);
    sw_sum total = 0;
    for (bool first = true; first || sw_cursor_left(&at); first = false) {
        decimal number;
        int64_t scale = 0;
        if (take_decimal(&at, &number))
            scale = first && !sw_cursor_left(&at) ? SW_SECOND : take_time_unit(&at);
        if (scale == 0)
            return SW_FAIL(error, SW_ERR_MALFORMED, "\"%.*s\" is not a duration such as 250ms, 90s, 1h30m or 30d",
                           SW_QUOTE(text));
        total += scaled(number, scale);
        if (total > (sw_sum)SW_DAY * 365 * 100)
            return SW_FAIL(error, SW_ERR_MALFORMED, "\"%.*s\" is more than 100 years; a bare number counts seconds",
                           SW_QUOTE(text));
    }
    *duration_ns = (int64_t)total;
    return SW_OK;
}

sw_status sw_parse_size(sw_slice text, uint64_t *bytes, sw_error *error)
{
    sw_cursor at = sw_cursor_over(text);
    decimal number;
    bool found = take_decimal(&at, &number);
    take(&at, " ");
    static const char *const prefixes[] = {"kK", "mM", "gG", "tT"};
    size_t power = 0;
    for (size_t i = 0; i < SW_COUNT(prefixes) && power == 0; i++)
        power = take(&at, prefixes[i]) ? i + 1 : 0;
    bool binary = power > 0 && take(&at, "iI");
    binary = !take(&at, "bB") || binary;
    if (!found || sw_cursor_left(&at))
        return SW_FAIL(error, SW_ERR_MALFORMED, "\"%.*s\" is not a size such as 512KiB, 256MiB or 50GiB",
                       SW_QUOTE(text));

    int64_t scale = 1;
    for (size_t i = 0; i < power; i++)
        scale *= binary ? 1024 : 1000;
    if (scaled(number, scale) > INT64_MAX)
        return SW_FAIL(error, SW_ERR_MALFORMED, "\"%.*s\" is too large a size", SW_QUOTE(text));
    *bytes = (uint64_t)scaled(number, scale);
    return SW_OK;
}

/* Exactly `count` digits that make at most `most`. */
static bool take_digits(sw_cursor *at, int count, int most, int *value)
{
    for (*value = 0; count > 0 && at_digit(at); count--)
        *value = *value * 10 + (*at->next++ - '0');
    return count == 0 && *value <= most;
}

static bool take_date(sw_cursor *at, sw_sum *time_ns)
{
    int year = 0;
    int month = 0;
    int day = 0;
    if (!take_digits(at, 4, 9999, &year) || !take(at, "-") || !take_digits(at, 2, 12, &month) || !take(at, "-") ||
        !take_digits(at, 2, 31, &day))
        return false;
    struct tm date = {.tm_year = year - 1900, .tm_mon = month - 1, .tm_mday = day};
    *time_ns = (sw_sum)timegm(&date) * SW_SECOND;
    /* timegm moves a day that does not exist into another month. */
    return date.tm_mon == month - 1;
}

static bool take_hours_and_minutes(sw_cursor *at, int64_t *duration_ns)
{
    int hours = 0;
    int minutes = 0;
    if (!take_digits(at, 2, 23, &hours))
        return false;
    take(at, ":");
    bool found = take_digits(at, 2, 59, &minutes);
    *duration_ns = hours * SW_HOUR + minutes * SW_MINUTE;
    return found;
}

static bool read_calendar_time(sw_cursor at, sw_sum *time_ns)
{
    if (!take_date(&at, time_ns))
        return false;
    if (!sw_cursor_left(&at))
        return true;

    int64_t of_day_ns = 0;
    int seconds = 0;
    if (!take(&at, "Tt ") || !take_hours_and_minutes(&at, &of_day_ns) || !take(&at, ":") ||
        !take_digits(&at, 2, 60, &seconds))
        return false;
    decimal second = {.whole = seconds};
    take_fraction(&at, &second);
    int64_t zone_ns = 0;
    bool west = take(&at, "-");
    bool has_zone = west || take(&at, "+ ") ? take_hours_and_minutes(&at, &zone_ns) : take(&at, "Zz");
    *time_ns += of_day_ns + scaled(second, SW_SECOND) + (west ? zone_ns : -zone_ns);
    return has_zone && !sw_cursor_left(&at);
}

static bool read_unix_time(sw_cursor at, sw_sum *time_ns, const char **unit)
{
    static const named_scale units[] = {
        {NULL, SW_SECOND}, {"milliseconds", SW_MILLISECOND}, {"microseconds", SW_MICROSECOND}, {"nanoseconds", 1}};
    decimal number;
    if (!take_decimal(&at, &number) || sw_cursor_left(&at))
        return false;
    /* 10^11 is the year 5138 in seconds, and 1973 in milliseconds. */
    size_t chosen = 0;
    for (sw_sum bound = INT64_C(100000000000); number.whole >= bound && chosen + 1 < SW_COUNT(units); bound *= 1000)
        chosen++;
    *time_ns = scaled(number, units[chosen].scale);
    *unit = units[chosen].name;
    return true;
}

static bool read_relative_time(sw_slice text, int64_t now_ns, sw_sum *time_ns)
{
    if (!sw_slice_starts_with(text, "now"))
        return false;
    sw_cursor at = sw_cursor_over(sw_slice_after(text, strlen("now")));
    int64_t offset_ns = 0;
    bool past = take(&at, "-");
    sw_error ignored;
    bool valid = past || take(&at, "+ ")
                     ? sw_parse_duration(sw_slice_of(at.next, sw_cursor_left(&at)), &offset_ns, &ignored) == SW_OK
                     : !sw_cursor_left(&at);
    *time_ns = (sw_sum)now_ns + (past ? -offset_ns : offset_ns);
    return valid;
}

sw_status sw_parse_time(sw_slice text, int64_t now_ns, int64_t *time_ns, const char **unit, sw_error *error)
{
    sw_sum time = 0;
    const char *read_as = NULL;
    if (!read_relative_time(text, now_ns, &time) && !read_unix_time(sw_cursor_over(text), &time, &read_as) &&
        !read_calendar_time(sw_cursor_over(text), &time))
        return SW_FAIL(error, SW_ERR_MALFORMED,
                       "\"%.*s\" is not a time such as 2026-01-31T09:30:00Z (with its zone), Unix seconds or now-1h",
                       SW_QUOTE(text));
    *time_ns = (int64_t)SW_MAX(SW_MIN(time, SW_TIME_MAX), SW_TIME_MIN);
    if (unit)
        *unit = read_as;
    return SW_OK;
}
