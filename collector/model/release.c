#include "model/release.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/memory.h"

#define DIGITS "0123456789"

/* "1.4.2-rc1+7" of "shop@v1.4.2-rc1+7", or NULL if the release is not numbered. */
static const char *number_in(sw_slice version)
{
    const char *at = strrchr((const char *)version.data, '@');
    at = at ? at + 1 : (const char *)version.data;
    at += *at == 'v' || *at == 'V';
    size_t digits = strspn(at, DIGITS);
    return digits > 0 && at[digits] == '.' ? at : NULL;
}

static bool is_digit(const char *text)
{
    return isdigit((unsigned char)*text);
}

/* Compares the numbers at which both texts stand, and moves past them. Where there is none it counts as 0. */
static int take_numbers(const char **a, const char **b)
{
    *a += strspn(*a, "0");
    *b += strspn(*b, "0");
    size_t a_digits = strspn(*a, DIGITS);
    size_t b_digits = strspn(*b, DIGITS);
    int order = a_digits != b_digits ? SW_ORDER(a_digits, b_digits) : memcmp(*a, *b, a_digits);
    *a += a_digits;
    *b += b_digits;
    return order;
}

/* What follows the numbers makes a version earlier than the plain one (-1), the same (0), or later (1). */
static int stage_of(const char *suffix)
{
    if (!*suffix || *suffix == '+')
        return 0;
    size_t commits = strspn(suffix + 1, DIGITS);
    bool is_described = *suffix == '-' && commits && strncmp(suffix + 1 + commits, "-g", 2) == 0;
    return is_described || strncmp(suffix, ".post", strlen(".post")) == 0 ? 1 : -1;
}

/* The end sorts first, then the dot between identifiers, then numbers, then the rest. */
static int weight_of(const char *text)
{
    if (!*text || *text == '+')
        return 0;
    return *text == '.' ? 1 : is_digit(text) ? 2 : 2 + tolower((unsigned char)*text);
}

/* Up to a build or the end. Runs of digits count as numbers, so rc10 follows rc9. */
static int compare_identifiers(const char *a, const char *b)
{
    int order = 0;
    while (!order && (weight_of(a) || weight_of(b))) {
        if (is_digit(a) && is_digit(b)) {
            order = take_numbers(&a, &b);
        } else {
            order = SW_ORDER(weight_of(a), weight_of(b));
            a++;
            b++;
        }
    }
    return order;
}

static int compare_numbered(const char *a, const char *b)
{
    while (is_digit(a) || is_digit(b)) {
        int order = take_numbers(&a, &b);
        if (order)
            return order;
        a += *a == '.' && is_digit(a + 1);
        b += *b == '.' && is_digit(b + 1);
    }
    int order = SW_ORDER(stage_of(a), stage_of(b));
    order = order ? order : compare_identifiers(a, b);
    a = strchrnul(a, '+');
    b = strchrnul(b, '+');
    return order ? order : compare_identifiers(a + (*a == '+'), b + (*b == '+'));
}

static int compare_sightings(sw_release a, sw_release b)
{
    int order = SW_ORDER(a.first_seen_ns, b.first_seen_ns);
    return order ? order : sw_slice_compare(a.version, b.version);
}

int sw_release_compare(sw_release a, sw_release b)
{
    if (sw_slice_equal(a.version, b.version))
        return 0;
    const char *left = number_in(a.version);
    const char *right = number_in(b.version);
    return left && right ? compare_numbered(left, right) : compare_sightings(a, b);
}

static int by_sighting(const void *left, const void *right, void *context)
{
    const sw_release *releases = context;
    return compare_sightings(releases[*(const uint32_t *)left], releases[*(const uint32_t *)right]);
}

static int by_number(const void *left, const void *right, void *context)
{
    const sw_release *releases = context;
    int order = sw_release_compare(releases[*(const uint32_t *)left], releases[*(const uint32_t *)right]);
    return order ? order : by_sighting(left, right, context);
}

bool sw_releases_rank(const sw_release *releases, size_t count, uint32_t *ranks)
{
    uint32_t *seen = sw_alloc(2 * count, sizeof *seen);
    if (!seen)
        return false;
    uint32_t *numbered = seen + count;
    size_t numbered_count = 0;
    for (uint32_t i = 0; i < count; i++) {
        seen[i] = i;
        if (number_in(releases[i].version))
            numbered[numbered_count++] = i;
    }
    qsort_r(seen, count, sizeof *seen, by_sighting, (void *)releases);
    qsort_r(numbered, numbered_count, sizeof *numbered, by_number, (void *)releases);
    for (uint32_t place = 0; place < count; place++)
        ranks[number_in(releases[seen[place]].version) ? *numbered++ : seen[place]] = place;
    sw_free(seen);
    return true;
}
