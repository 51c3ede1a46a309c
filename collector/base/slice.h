/* Borrowed bytes. A slice never owns what it points at, and need not end in a NUL. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <strings.h>

typedef struct {
    const uint8_t *data;
    size_t size;
} sw_slice;

#define SW_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define SW_MIN(a, b) ((a) < (b) ? (a) : (b))
#define SW_MAX(a, b) ((a) > (b) ? (a) : (b))
/* -1, 0 or 1, for comparison functions. */
#define SW_ORDER(a, b) (((a) > (b)) - ((a) < (b)))

/* The arguments for "%.*s", cut to a length that suits a message. */
#define SW_QUOTE(slice) (int)SW_MIN((slice).size, 120), ((slice).size ? (const char *)(slice).data : "")

static inline sw_slice sw_slice_of(const void *data, size_t size)
{
    return (sw_slice){.data = data, .size = size};
}

static inline sw_slice sw_text(const char *text)
{
    return sw_slice_of(text, strlen(text));
}

static inline bool sw_slice_equal(sw_slice a, sw_slice b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

static inline bool sw_slice_is(sw_slice slice, const char *text)
{
    return sw_slice_equal(slice, sw_text(text));
}

/* Without regard to the case of ASCII letters. */
static inline bool sw_slice_is_word(sw_slice slice, const char *word)
{
    return slice.size == strlen(word) &&
           (slice.size == 0 || strncasecmp((const char *)slice.data, word, slice.size) == 0);
}

static inline bool sw_slice_starts_with(sw_slice slice, const char *prefix)
{
    size_t size = strlen(prefix);
    return slice.size >= size && sw_slice_equal(sw_slice_of(slice.data, size), sw_text(prefix));
}

static inline bool sw_slice_ends_with(sw_slice slice, const char *suffix)
{
    size_t size = strlen(suffix);
    return slice.size >= size && (size == 0 || memcmp(slice.data + slice.size - size, suffix, size) == 0);
}

static inline bool sw_slice_contains(sw_slice slice, const char *part)
{
    return slice.size && memmem(slice.data, slice.size, part, strlen(part));
}

/* Byte order, which for UTF-8 is code point order. */
static inline int sw_slice_compare(sw_slice a, sw_slice b)
{
    size_t shared = SW_MIN(a.size, b.size);
    int order = shared ? memcmp(a.data, b.data, shared) : 0;
    return order ? order : SW_ORDER(a.size, b.size);
}

/* What follows the first `count` bytes, of which there must be that many. */
static inline sw_slice sw_slice_after(sw_slice slice, size_t count)
{
    return count ? sw_slice_of(slice.data + count, slice.size - count) : slice;
}
