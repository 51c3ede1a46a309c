/* JSON for tests, written with single quotes, and a one-line view of a recording's rows. */
#pragma once

#include "reading.h"

/* Formats the text and turns each ' into ". It lasts until the next call. */
sw_slice json_fixture(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* `before`, then `open` and `close` each `depth` times around `middle`, then `after`. Free it with sw_buffer_free. */
sw_buffer json_fixture_nested(const char *before, const char *open, const char *middle, const char *close,
                              const char *after, size_t depth);

/* Each row's cells in these columns, with spaces between cells and "; " between rows. Strings are spelled out, tracks
 * give their names, stacks "root>leaf" and attributes "{key=value}". Times and durations are in microseconds, and
 * anything blank is "-". It lasts until the next call. */
const char *json_fixture_rows(const sw_recording *recording, sw_table_id table, const size_t *columns, size_t count);

#define ASSERT_ROWS(recording, table, expected, ...)                                                                   \
    assert_string_equal(                                                                                               \
        json_fixture_rows(recording, table, (const size_t[]){__VA_ARGS__}, SW_COUNT(((const size_t[]){__VA_ARGS__}))), \
        expected)

/* The samples' column for a type that must exist. */
size_t json_fixture_type(const sw_recording *recording, const char *name);

/* The innermost code frame of a sample, as "name file:line:column @line module#build+offset [category] flags". */
const char *json_fixture_leaf(const sw_recording *recording, size_t sample);

/* reading_survives_damage and reading_survives_lack_of_memory, and each number replaced by extreme values. */
void json_fixture_survives(const sw_format *format, sw_slice input);
