/* What an index (symbols/index.h) keeps of a source map or a ProGuard map. Every record is a row of 32-bit words, in
 * the order in which they are stored. Names and files are numbers among the index's strings. */
#pragma once

#include <stdint.h>

#include "base/vec.h"

/* R8 may give this, and its id for the map, as the file of every class. */
#define SW_R8_MARKER "r8-map-id-"

/* Both count from 0. A column counts UTF-16 units. */
typedef struct {
    uint32_t line;
    uint32_t column;
} sw_text_position;

static inline uint64_t sw_position_rank(sw_text_position position)
{
    return (uint64_t)position.line << 32 | position.column;
}

/* It holds until the next on its line. */
typedef struct {
    sw_text_position at;
    uint32_t source; /* from 1; 0 for code that has none */
    sw_text_position original;
    uint32_t name;
} sw_map_segment;

/* A function or class of the minified script. Those that enclose it come before it. */
typedef struct {
    sw_text_position start; /* where V8 says that it starts */
    sw_text_position end;
    uint32_t parent;    /* from 1 */
    uint32_t minified;  /* its name in the script */
    uint32_t name;      /* "total" */
    uint32_t full_name; /* "Cart.total", "new Cart" */
} sw_script_function;

typedef struct {
    uint32_t file;
    uint32_t text_size; /* 0 without text */
} sw_map_source;

typedef struct {
    uint32_t obfuscated;
    uint32_t name;
    uint32_t file; /* 0 unless the map states it */
    uint32_t first_method;
    uint32_t method_count;
} sw_java_class;

enum {
    SW_METHOD_HAS_RANGE = 1,
    SW_METHOD_HAS_LINE = 2,
    SW_METHOD_INLINED = 4, /* into the next */
    SW_METHOD_SYNTHESIZED = 8,
    SW_METHOD_OUTLINE = 16,
};

/* One line of a ProGuard map. */
typedef struct {
    uint32_t obfuscated;
    uint32_t number; /* in the order of the file */
    uint32_t first;  /* the lines of the shrunk method that it covers */
    uint32_t last;
    uint32_t class_name;
    uint32_t name;
    uint32_t file;
    uint32_t line; /* the original ones */
    uint32_t last_line;
    uint32_t flags;
} sw_java_method;

/* Where an outline is at its line `from`, the method that called it counts as being at `to`. */
typedef struct {
    uint32_t method; /* its `number` */
    uint32_t from;
    uint32_t to;
} sw_outline_call;

typedef struct {
    SW_VEC(sw_map_segment) segments;      /* in order of position */
    SW_VEC(sw_script_function) functions; /* in order of start */
    SW_VEC(sw_map_source) sources;
    SW_VEC(sw_java_class) classes;         /* in order of obfuscated name */
    SW_VEC(sw_java_method) methods;        /* each class's in order of obfuscated name, then of number */
    SW_VEC(sw_outline_call) outline_calls; /* in order of method, then of `from` */
    uint32_t marker_file;                  /* see SW_R8_MARKER */
} sw_map_tables;

/* Calls DO with each table. */
#define SW_EACH_MAP_TABLE(maps, DO) \
    DO(&(maps)->sources);           \
    DO(&(maps)->segments);          \
    DO(&(maps)->functions);         \
    DO(&(maps)->methods);           \
    DO(&(maps)->classes);           \
    DO(&(maps)->outline_calls)
