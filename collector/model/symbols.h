/* The tables that records refer to. The same structure serves one recording, the head, a chunk and a query.
 *
 * An id is a position in its table. Position 0 is a zeroed placeholder: the empty string, the empty stack, no
 * function. A stack's parent and an attribute's predecessor always have lower ids than it has. None of these structs
 * has padding, so they are hashed and compared as bytes. Flag and kind values are stored: never renumber them. */
#pragma once

#include "base/buffer.h"
#include "base/vec.h"

typedef uint32_t sw_id;

typedef enum {
    SW_SYMBOL_STRING,
    SW_SYMBOL_MODULE,
    SW_SYMBOL_FUNCTION,
    SW_SYMBOL_CODE_FRAME,
    SW_SYMBOL_STACK,
    SW_SYMBOL_ATTRIBUTE,
    SW_SYMBOL_KINDS,
} sw_symbol_kind;

typedef struct {
    sw_id name;
    sw_id build_id;
} sw_module;

enum {
    /* The name alone does not identify it, as in JavaScript: its file, line and column tell it apart. */
    SW_FUNCTION_LOCAL_NAME = 1,
    SW_FUNCTION_SCRIPT = 2, /* interpreted or JIT-compiled */
};

typedef struct {
    sw_id name;
    sw_id system_name; /* 0 where it equals the name */
    sw_id file;
    uint32_t start_line; /* lines and columns count from 1; 0 is unknown */
    uint32_t start_column;
    uint32_t flags;
} sw_function;

enum {
    SW_CODE_FRAME_INLINED = 1, /* into its caller */
    SW_CODE_FRAME_CUT = 2,     /* stands, at the root, for the callers that a stack cut short lacks */
    /* Three bits from here say how a stack walk found it, as CodeFrame.Trust in recording.proto does. */
    SW_CODE_FRAME_TRUST_SHIFT = 2,
    /* Its offset counts from the address at which the module was loaded, and not from the start of its file. */
    SW_CODE_FRAME_FROM_BASE = 32,
};

typedef enum {
    SW_TRUST_UNSTATED,
    SW_TRUST_CONTEXT,
    SW_TRUST_UNWIND_TABLE,
    SW_TRUST_FRAME_POINTER,
    SW_TRUST_SCAN,
} sw_trust;

static inline sw_trust sw_trust_of(uint32_t code_frame_flags)
{
    return (sw_trust)(code_frame_flags >> SW_CODE_FRAME_TRUST_SHIFT & 7);
}

typedef struct {
    uint64_t offset; /* in the module's file; the address itself without a module; 0 if unknown */
    sw_id function;
    sw_id module;
    sw_id category; /* a string */
    uint32_t line;
    uint32_t column;
    uint32_t flags;
} sw_code_frame;

typedef struct {
    sw_id parent;     /* the caller's stack */
    sw_id code_frame; /* the innermost one; never 0 */
} sw_stack;

typedef enum {
    SW_ATTRIBUTE_TEXT,    /* `value` is a string's id */
    SW_ATTRIBUTE_INTEGER, /* `value` is the number */
    SW_ATTRIBUTE_REAL,    /* `value` comes from sw_real_to_cell */
    SW_ATTRIBUTE_FLAG,    /* `value` is 0 or 1 */
    SW_ATTRIBUTE_KINDS,
} sw_attribute_kind;

/* A list of attributes is a chain, named by its last link. Keys may repeat. */
typedef struct {
    int64_t value;
    sw_id previous;
    sw_id key;
    sw_id unit;
    uint32_t kind;
} sw_attribute;

typedef struct {
    SW_VEC(sw_slice) strings; /* valid UTF-8, owned by whoever holds the symbols */
    SW_VEC(sw_module) modules;
    SW_VEC(sw_function) functions;
    SW_VEC(sw_code_frame) code_frames;
    SW_VEC(sw_stack) stacks;
    SW_VEC(sw_attribute) attributes;
} sw_symbols;

/* Adds the placeholders to zeroed tables. False when memory runs out. */
bool sw_symbols_init(sw_symbols *symbols);
void sw_symbols_free(sw_symbols *symbols);

/* One more than the highest id. */
size_t sw_symbols_count(const sw_symbols *symbols, sw_symbol_kind kind);

/* "code frame", for messages. */
const char *sw_symbol_kind_name(sw_symbol_kind kind);

static inline sw_slice sw_symbols_string(const sw_symbols *symbols, int64_t id)
{
    return symbols->strings.items[id];
}

/* The name to show, as pprof shows it: the function's, else "[file name of the module]", else "<unknown>"; and
 * "(truncated)" for the mark of a cut stack. The result may live in `scratch`, which is cleared first. */
sw_slice sw_code_frame_name(const sw_symbols *symbols, sw_id code_frame, sw_buffer *scratch);

/* The last link of the list that has this key, or NULL. */
const sw_attribute *sw_attribute_find(const sw_symbols *symbols, sw_id list, sw_slice key);

#define SW_ATTRIBUTE_TEXT_SIZE 32

/* The value as a selector sees it. Numbers are written into `digits`. */
sw_slice sw_attribute_text(const sw_symbols *symbols, const sw_attribute *attribute,
                           char digits[SW_ATTRIBUTE_TEXT_SIZE]);

/* Doubles are kept as their bits. Minus zero becomes zero, since its bits mean "absent". */
static inline int64_t sw_real_to_cell(double real)
{
    int64_t bits = 0;
    if (real != 0)
        memcpy(&bits, &real, sizeof bits);
    return bits;
}

static inline double sw_cell_to_real(int64_t bits)
{
    double real;
    memcpy(&real, &bits, sizeof real);
    return real;
}
