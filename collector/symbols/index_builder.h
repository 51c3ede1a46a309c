/* Collects what a debug file says, in any order, and makes an index of it. Running out of memory is sticky. */
#pragma once

#include "base/key_set.h"
#include "base/status.h"
#include "symbols/index.h"

/* At an address, a function hides a symbol, and each level above that is a call inlined into the one below. */
enum {
    SW_LEVEL_SYMBOL,
    SW_LEVEL_FUNCTION,
    SW_LEVEL_INLINED,
    SW_LEVELS = SW_LEVEL_INLINED + SW_INLINE_DEPTH_MAX,
};

/* The size of a symbol that states none. It ends where the next symbol or function starts. */
#define SW_UNSIZED UINT64_MAX

typedef struct {
    uint32_t level;
    uint32_t name; /* strings of the builder; the name may be 0 */
    uint32_t call_file;
    uint32_t call_line;
} sw_scope_note;

typedef struct {
    uint32_t start;
    uint32_t end;
    uint32_t arrival;
    uint32_t values[2];
} sw_noted_range;

typedef struct {
    uint32_t start;
    uint32_t end;
    uint32_t arrival;
    bool unsized;
    sw_scope_note note;
} sw_noted_scope;

typedef SW_VEC(sw_noted_range) sw_noted_ranges;

/* Start with `index`, whose ids, name, processor and segments the reader sets. Everything else is zeroed. */
typedef struct {
    sw_index *index;
    bool has_all_symbols; /* and not only the exported ones */
    bool failed;

    sw_key_set strings;
    sw_key_set programs;
    SW_VEC(sw_noted_scope) scopes;
    sw_noted_ranges lines;
    sw_noted_ranges rules;
    sw_buffer scratch;
} sw_index_builder;

/* Repairs the text and cuts it to the length of a name. 0 for the empty one. */
uint32_t sw_index_builder_string(sw_index_builder *builder, sw_slice text);

/* What is empty, or lies 4 GiB or more past the base, is left out. Where two ranges of a kind and level overlap, the
 * one that starts later wins; of two that start together, the one added first. */
void sw_index_builder_scope(sw_index_builder *builder, uint64_t address, uint64_t size, sw_scope_note note);
void sw_index_builder_line(sw_index_builder *builder, uint64_t address, uint64_t size, uint32_t file, uint32_t line);
void sw_index_builder_rules(sw_index_builder *builder, uint64_t address, uint64_t size, const sw_buffer *program);

/* Fills in the rest of the index. Refuses one with neither names nor unwind rules. */
sw_status sw_index_builder_finish(sw_index_builder *builder, sw_error *error);
/* The same for a map, whose tables its reader has filled. */
sw_status sw_index_builder_finish_map(sw_index_builder *builder, sw_error *error);
void sw_index_builder_free(sw_index_builder *builder);
