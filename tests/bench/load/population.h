/* The real profiles, pooled by service: the stacks that loads are drawn from, and the sums that answers must equal.
 * It reads pprof by itself, so that a fault in the collector's reader cannot hide in the expected sums too. */
#pragma once

#include <stdatomic.h>

#include "base/key_set.h"
#include "formats/pprof/fields.h"
#include "tool.h"

/* Every table's keys are arrays of uint64_t, and its entry 0 means none. A mapping or a function is its pprof fields,
 * indexed by field number, with strings as numbers in `strings`. A stack is its locations, leaf first. */
enum {
    MAPPING_WORDS = SW_PPROF_MAPPING_HAS_INLINING + 1,
    FUNCTION_WORDS = SW_PPROF_FUNCTION_START_LINE + 1,
};

/* A location is these, then for each line, innermost first, LINE_WORDS indexed by field number. */
enum {
    LOCATION_MAPPING,
    LOCATION_ADDRESS,
    LOCATION_LINES,
    LINE_WORDS = SW_PPROF_LINE_COLUMN + 1,
};

typedef struct {
    const char *path;
    sw_buffer gzipped;
    uint64_t sample_count;
} real_file;

typedef struct {
    size_t stack;
    uint64_t samples_so_far; /* this row's included */
    int64_t cpu_ns;
} sample_row;

typedef struct {
    sw_slice name;
    int64_t period_ns;
    sw_key_set strings;
    sw_key_set mappings;
    sw_key_set functions;
    sw_key_set locations;
    sw_key_set stacks;
    SW_VEC(real_file) files;
    SW_VEC(sample_row) rows;
    _Atomic int64_t (*sent_ns)[2]; /* for each stack, the CPU time sent by even and by odd instances */
} service;

typedef SW_VEC(service) population;

/* Each argument is SERVICE=PATH, with a service's files together. Files that are not pprof CPU profiles are passed
 * over, and it is an error if none is left. */
void population_read(population *services, char **arguments, size_t count);
void population_free(population *services);

/* Adds "services" to the reply: each one's name, files, function names, and the stacks sent with their sums. */
void population_write_sums(const population *services, sw_json_writer *reply);

/* One sample's stack, as likely as in the service's files together. */
size_t service_draw_stack(const service *source, generator *random);

static inline size_t word_count(const sw_key_set *table, size_t entry)
{
    return table->keys.items[entry].size / sizeof(uint64_t);
}

static inline uint64_t word_at(const sw_key_set *table, size_t entry, size_t position)
{
    uint64_t word;
    memcpy(&word, table->keys.items[entry].data + position * sizeof word, sizeof word);
    return word;
}

static inline bool is_string_of_mapping(size_t field)
{
    return field == SW_PPROF_MAPPING_FILE || field == SW_PPROF_MAPPING_BUILD_ID;
}

static inline bool is_string_of_function(size_t field)
{
    return field >= SW_PPROF_FUNCTION_NAME && field <= SW_PPROF_FUNCTION_FILE;
}

/* Numbers, from 1 and in order of first use, the entries of a pooled table that one upload uses. */
typedef struct {
    uint32_t *numbers;
    size_t *entries; /* entries[N - 1] has number N */
    size_t count;
} numbering;

numbering numbering_create(const sw_key_set *table);
void numbering_clear(numbering *used);
void numbering_free(numbering *used);

/* Entry 0 keeps the number 0. */
static inline uint32_t numbering_get(numbering *used, size_t entry)
{
    if (entry && !used->numbers[entry]) {
        used->entries[used->count++] = entry;
        used->numbers[entry] = (uint32_t)used->count;
    }
    return used->numbers[entry];
}
