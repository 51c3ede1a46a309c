/* One chunk of a JFR file, read by its own description of its types.
 *
 * A chunk is a header and then events, each led by its size and type. One event describes the types, and others hold
 * the constants that events refer to by key. Opening a chunk reads the description and notes where each constant lies.
 *
 * Writers differ in their ids and in the order of fields, so fields are found by name: reading a record only notes
 * where those with a known role begin. Every value takes a byte at least and nesting is bounded, so a read costs no
 * more than the bytes that it passes. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/cursor.h"
#include "base/id_map.h"
#include "base/status.h"

#define SW_JFR_MAGIC_SIZE 4
#define SW_JFR_NESTING_MAX 16

typedef enum {
    SW_JFR_NO_ROLE,
    SW_JFR_START_TIME,
    SW_JFR_DURATION,
    SW_JFR_THREAD,
    SW_JFR_STACK_TRACE,
    SW_JFR_STATE,
    SW_JFR_SAMPLES,
    SW_JFR_SAMPLING_PERIOD,
    SW_JFR_TLAB_SIZE,
    SW_JFR_SIZE,  /* of an allocation, or its weight */
    SW_JFR_CLASS, /* of an object, a lock or a method */
    SW_JFR_PREVIOUS_OWNER,
    SW_JFR_SUM_OF_PAUSES,
    SW_JFR_ID,
    SW_JFR_NAME,
    SW_JFR_VALUE,
    SW_JFR_CONTEXT_ID,
    SW_JFR_SPAN_ID,
    SW_JFR_SPAN_NAME,
    SW_JFR_TRACE_ID_HIGH,
    SW_JFR_TRACE_ID_LOW,
    SW_JFR_TRUNCATED,
    SW_JFR_CODE_FRAMES,
    SW_JFR_METHOD,
    SW_JFR_LINE,
    SW_JFR_OS_NAME,
    SW_JFR_OS_THREAD_ID,
    SW_JFR_JAVA_NAME,
    SW_JFR_JAVA_THREAD_ID,
    SW_JFR_ROLES,
} sw_jfr_role;

typedef enum {
    SW_JFR_IS_RECORD,
    SW_JFR_IS_BYTE,
    SW_JFR_IS_INTEGER,
    SW_JFR_IS_FLOAT,
    SW_JFR_IS_DOUBLE,
    SW_JFR_IS_STRING,
} sw_jfr_shape;

typedef struct {
    sw_slice name;
    sw_jfr_shape shape;
    size_t first_field;
    size_t field_count;
    sw_id_map constants; /* from a key to a position in the chunk's constants, plus 1 */
    unsigned meaning;    /* for the reader's own use */
} sw_jfr_type;

typedef struct {
    uint64_t type_id;
    const sw_jfr_type *type;
    sw_jfr_role role;
    bool pooled; /* it holds the key of a constant */
    bool array;
} sw_jfr_field;

typedef struct {
    const sw_jfr_type *type;
    const uint8_t *at;
    /* For the reader's own use, so that each is read once. */
    uint32_t text;
    uint32_t made;
    bool has_text;
    bool has_made;
} sw_jfr_constant;

typedef struct {
    sw_slice bytes;
    int64_t start_ns;
    int64_t duration_ns;
    uint64_t start_ticks;
    int64_t ticks_per_second;
    SW_VEC(sw_jfr_type) types;
    SW_VEC(sw_jfr_field) fields;
    sw_id_map type_positions; /* from an id, plus 1 */
    SW_VEC(sw_jfr_constant) constants;
    sw_arena text;
} sw_jfr_chunk;

/* A zeroed value is a field that the record lacks. */
typedef struct {
    const sw_jfr_field *field;
    const uint8_t *at;
} sw_jfr_value;

typedef struct {
    sw_jfr_value values[SW_JFR_ROLES];
} sw_jfr_record;

typedef struct {
    size_t offset; /* in the chunk */
    uint64_t type_id;
    sw_cursor fields;
} sw_jfr_event;

bool sw_jfr_starts_chunk(sw_slice bytes);

/* Opens the chunk with which `bytes` start. It borrows them, and must be freed whatever the result. */
sw_status sw_jfr_chunk_open(sw_jfr_chunk *chunk, sw_slice bytes, sw_error *error);
void sw_jfr_chunk_free(sw_jfr_chunk *chunk);

/* Steps through the events: `for (sw_jfr_event event = {0}; sw_jfr_next_event(chunk, &event);)`. */
bool sw_jfr_next_event(const sw_jfr_chunk *chunk, sw_jfr_event *event);

/* NULL if the chunk does not describe it. */
sw_jfr_type *sw_jfr_find_type(const sw_jfr_chunk *chunk, uint64_t id);

/* Moves past one value of the type, and fails the cursor if it is damaged. `record` may be NULL. */
void sw_jfr_read(const sw_jfr_chunk *chunk, const sw_jfr_type *type, sw_cursor *at, sw_jfr_record *record);

/* Seven bits to a byte, except that a ninth byte gives all eight. */
uint64_t sw_jfr_integer(sw_cursor *at);

/* Reads a string, and appends it as UTF-8 to `out` unless that is NULL. Returns the key of the constant that holds it
 * instead, or 0. */
uint64_t sw_jfr_string(sw_cursor *at, sw_buffer *out);

/* From a place in the chunk to its end. */
static inline sw_cursor sw_jfr_cursor_at(const sw_jfr_chunk *chunk, const uint8_t *at)
{
    return (sw_cursor){.next = at, .end = chunk->bytes.data + chunk->bytes.size};
}

/* A whole number, a flag or a constant's key; 0 for anything else. */
uint64_t sw_jfr_number(const sw_jfr_chunk *chunk, sw_jfr_value value);

/* NULL if the chunk has none with this key. */
sw_jfr_constant *sw_jfr_find_constant(const sw_jfr_chunk *chunk, const sw_jfr_type *type, uint64_t key);

/* The constant that the value refers to, or NULL. */
sw_jfr_constant *sw_jfr_follow(const sw_jfr_chunk *chunk, sw_jfr_value value);

/* In metadata.c: reads the description of the types from the fields of the event that holds it. */
sw_status sw_jfr_read_metadata(sw_jfr_chunk *chunk, sw_cursor at, sw_error *error);
