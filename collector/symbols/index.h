/* All that is kept of one build's debug files, in a form that answers "what is at this address" by binary search.
 *
 * Addresses count from the module's base. A table of rows is in rising order of address, and each row holds until the
 * next. An index has three parts that come from the same file or from different ones: names, unwind rules and
 * segments. That of a source map or a ProGuard map has only strings, and tables of its own. */
#pragma once

#include "base/buffer.h"
#include "base/vec.h"
#include "symbols/cpu.h"
#include "symbols/debug_id.h"
#include "symbols/map_tables.h"

/* Calls that are inlined deeper than this are left out. */
#define SW_INLINE_DEPTH_MAX 126
#define SW_INDEX_NAME_SIZE 256

/* The values are stored, and rise with what a file tells. */
typedef enum {
    SW_NAMES_NONE,
    SW_NAMES_EXPORTS,
    SW_NAMES_FUNCTIONS,
    SW_NAMES_LINES,
    SW_NAMES_INLINED,
    SW_NAMES_DETAILS,
} sw_names_detail;

/* As answers spell them. */
extern const char *const sw_names_details[SW_NAMES_DETAILS];

/* The values are stored. */
typedef enum {
    SW_INDEX_NATIVE,
    SW_INDEX_SOURCE_MAP,
    SW_INDEX_PROGUARD,
    SW_INDEX_KINDS,
} sw_index_kind;

typedef struct {
    sw_index_kind kind;
    sw_debug_id debug_id;
    sw_build_id build_id;
    char name[SW_INDEX_NAME_SIZE]; /* valid UTF-8 */
    sw_cpu cpu;
    sw_names_detail detail;
    uint64_t functions;
    uint64_t lines;
    uint64_t inlined_calls;
    uint64_t unwind_rules;
} sw_index_facts;

/* Byte strings by number. Number 0 is the empty one, and is not stored. */
typedef struct {
    sw_buffer bytes;
    SW_VEC(uint32_t) ends;
} sw_index_strings;

/* A function, or a call that was inlined into another scope. Scopes count from 1. */
typedef struct {
    uint32_t parent; /* an earlier scope, or 0 */
    uint32_t name;
    uint32_t call_file;
    uint32_t call_line;
} sw_index_scope;

typedef struct {
    uint32_t address;
    uint32_t value; /* 0 for nothing */
} sw_index_row;

typedef SW_VEC(sw_index_row) sw_index_rows;

/* Where a stretch of the file's code is loaded. */
typedef struct {
    uint64_t file_offset;
    uint64_t size;
    uint64_t address;
} sw_index_segment;

#define SW_INDEX_SEGMENTS_MAX 64

typedef struct {
    sw_index_strings strings; /* valid UTF-8 */
    SW_VEC(sw_index_scope) scopes;
    sw_index_rows scope_rows; /* the innermost scope */
    sw_index_rows file_rows;  /* a string */
    sw_index_rows line_rows;
} sw_index_names;

typedef struct {
    sw_index_strings programs; /* see unwind_rules.h */
    sw_index_rows rows;        /* a program */
} sw_index_unwinding;

typedef struct {
    bool inferred; /* from a debug file that had lost its file offsets */
    size_t count;
    sw_index_segment items[SW_INDEX_SEGMENTS_MAX];
} sw_index_segments;

/* Stands for code that is known to be loaded elsewhere than at its offset in the file, but not where. */
#define SW_SEGMENTS_UNKNOWN ((sw_index_segments){.inferred = true, .count = 1})

static inline bool sw_segments_are_unknown(const sw_index_segments *segments)
{
    return segments->count == 1 && segments->items[0].size == 0;
}

/* A zeroed index is empty. */
typedef struct sw_index {
    sw_index_facts facts;
    sw_index_names names;
    sw_index_unwinding unwinding;
    sw_index_segments segments;
    sw_map_tables maps;
    sw_index_strings texts; /* beside the sources of a source map: a zstd frame, or nothing */
} sw_index;

void sw_index_free(sw_index *index);
size_t sw_index_bytes(const sw_index *index);

/* Sets the counts among the facts. */
void sw_index_count(sw_index *index);

/* Takes the last part of a path, repaired and cut to fit. */
void sw_index_set_name(sw_index *index, sw_slice path);

static inline sw_slice sw_index_string(const sw_index_strings *strings, uint32_t number)
{
    uint32_t start = number > 1 ? strings->ends.items[number - 2] : 0;
    uint32_t end = number ? strings->ends.items[number - 1] : 0;
    return end > start ? sw_slice_of(strings->bytes.data + start, end - start) : sw_text("");
}

/* The value that holds at the address. */
uint32_t sw_index_find(const sw_index_rows *rows, uint64_t address);

/* The address of an offset in the file. Without segments the two are taken to be equal. UINT64_MAX if it is no code. */
uint64_t sw_index_address_of_offset(const sw_index *index, uint64_t file_offset);

/* The outermost scope at the address, or 0. */
uint32_t sw_index_function_at(const sw_index *index, uint64_t address);

typedef struct {
    bool kept_names; /* the new index had some, but poorer ones */
    bool kept_any;
} sw_index_merging;

/* Moves into `fresh` each part of `stored` that tells more than its own. */
sw_index_merging sw_index_merge(sw_index *fresh, sw_index *stored);

/* Adds another file of its build to an index, which may be empty. `part` must still be freed. */
void sw_index_absorb(sw_index *whole, sw_index *part);

/* Whether an index of native code is that of a module's build id. */
bool sw_index_is_of(const sw_index_facts *facts, sw_slice build_id);
