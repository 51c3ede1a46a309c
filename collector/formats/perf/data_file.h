/* The container that `perf record` writes, to a file or to a pipe: its events, its build ids, and its records in order
 * of time. */
#pragma once

#include "base/cursor.h"
#include "base/id_map.h"
#include "base/key_set.h"
#include "model/recording.h"

/* The kernel's records that are read. */
enum {
    SW_PERF_MMAP = 1,
    SW_PERF_COMM = 3,
    SW_PERF_FORK = 7,
    SW_PERF_SAMPLE = 9,
    SW_PERF_MMAP2 = 10,
};

/* What a sample holds. */
enum {
    SW_PERF_HAS_IP = 1 << 0,
    SW_PERF_HAS_THREAD = 1 << 1,
    SW_PERF_HAS_TIME = 1 << 2,
    SW_PERF_HAS_DATA_ADDRESS = 1 << 3,
    SW_PERF_HAS_COUNTERS = 1 << 4,
    SW_PERF_HAS_CALL_CHAIN = 1 << 5,
    SW_PERF_HAS_ID = 1 << 6,
    SW_PERF_HAS_CPU = 1 << 7,
    SW_PERF_HAS_PERIOD = 1 << 8,
    SW_PERF_HAS_STREAM_ID = 1 << 9,
    SW_PERF_HAS_RAW = 1 << 10,
    SW_PERF_HAS_BRANCHES = 1 << 11,
    SW_PERF_HAS_USER_REGISTERS = 1 << 12,
    SW_PERF_HAS_USER_STACK = 1 << 13,
    SW_PERF_HAS_FIRST_ID = 1 << 16,
};

/* What is needed of a perf_event_attr. */
typedef struct {
    sw_slice name;
    uint64_t fields;       /* SW_PERF_HAS_* */
    uint64_t fixed_period; /* 0 if it was sampled at a frequency */
    uint64_t counter_format;
    uint64_t branch_format;
    uint64_t register_mask;
    uint64_t depth_max;
    bool marks_all_records; /* each ends in the thread, time and ids of a sample */
    bool lacks_user_chain;
} sw_perf_attribute;

typedef struct {
    uint64_t time_ns;
    const uint8_t *body;
    uint32_t position;
    uint32_t attribute;
    uint16_t size; /* of the body */
    uint16_t flags;
    uint16_t type;
} sw_perf_record;

/* Start with the first two members. It borrows the input. */
typedef struct {
    sw_recording *recording;
    sw_error *error;
    SW_VEC(sw_perf_attribute) attributes;
    sw_id_map attributes_by_id; /* from 1 */
    SW_VEC(sw_perf_record) records;
    sw_key_set paths;
    SW_VEC(sw_id) build_ids; /* beside `paths` */
    sw_buffer inflated;
    int64_t clock_offset_ns; /* Unix time less that of the records; absent unless it was recorded with --clockid */
} sw_perf_file;

/* Counts what was lost or is missing in the recording's losses. The file must be freed whatever the result. */
sw_status sw_perf_file_read(sw_perf_file *file, sw_slice input, size_t inflated_bytes_max);
void sw_perf_file_free(sw_perf_file *file);

/* The string of a build id of at most 20 bytes. */
sw_id sw_perf_build_id(sw_recording *recording, sw_slice bytes);

/* A little-endian number of at most 8 bytes. */
static inline uint64_t sw_perf_number(sw_cursor *at, size_t size)
{
    uint64_t value = 0;
    sw_slice bytes = sw_cursor_bytes(at, size);
    if (bytes.size == size)
        memcpy(&value, bytes.data, size);
    return le64toh(value);
}

static inline sw_slice sw_perf_words(sw_cursor *at, uint64_t count)
{
    return sw_cursor_bytes(at, count > sw_cursor_left(at) ? UINT64_MAX : count * 8);
}

/* Up to its NUL. */
static inline sw_slice sw_perf_text(sw_slice bytes)
{
    return sw_slice_of(bytes.data, bytes.size ? strnlen((const char *)bytes.data, bytes.size) : 0);
}
