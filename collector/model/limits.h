/* What one recording may hold. docs/reference/limits.md lists these for users. */
#pragma once

#include <stdint.h>

/* Longer text is cut between characters, with a warning. */
#define SW_NAME_BYTES_MAX 16384
#define SW_LABEL_VALUE_BYTES_MAX 2048

/* Past these an upload is refused. */
#define SW_LABELS_MAX 64
#define SW_LABEL_NAME_BYTES_MAX 256
#define SW_KEY_BYTES_MAX 256
#define SW_STACK_DEPTH_MAX 16384
#define SW_ATTRIBUTES_MAX 1024 /* in one list */
#define SW_SAMPLE_TYPES_MAX 24
#define SW_EMPTY_RECORDS_MAX 1000000 /* or nearly empty, in all tables: see formats/empty_records.h */
#define SW_BLANK_ROWS_MAX 65536      /* in a table that holds nothing else */

/* A start (until 2116), plus an offset and a duration (36 years each), fits in int64. */
#define SW_START_MAX (INT64_C(1) << 62)
#define SW_OFFSET_MAX (INT64_C(1) << 60)
