/* Go's table of functions (.gopclntab), as Go 1.18 and later write it for 64-bit little-endian processors. Go's runtime
 * needs it for its own stack traces, so it survives stripping.
 *
 *     header | names | ... | stack depths | index: (start, record) for each function, then the end | records
 *
 * This reads the bytes where they lie, trusts none of them, and allocates nothing, so it is safe in a signal handler.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* All zero is a table with no functions. */
typedef struct {
    const uint8_t *bytes;
    size_t size;
    uint64_t text_start; /* from Go 1.26 on the header leaves it 0, and the caller sets it */
    size_t function_count;
    size_t names_at;
    size_t depths_at;
    size_t index_at;
    size_t flags_in_record;
    uint8_t instruction_size;
} sw_go_table;

/* Where Go's description of a module (.go.module) has the start of the text. */
#define SW_GO_MODULE_TEXT_START_AT 176

typedef struct {
    uint64_t start;
    uint64_t end;
    const char *name; /* in the table */
    uint32_t depths;
    bool is_outermost;
    bool switches_stacks;
} sw_go_function;

/* The first table in those bytes, which it borrows. Some linkers put it in a section with other data. */
sw_go_table sw_go_table_open(const uint8_t *bytes, size_t size);

/* By number, in order of address. False if there is none, or its record is damaged. */
bool sw_go_table_function(const sw_go_table *table, size_t number, sw_go_function *function);

bool sw_go_table_find(const sw_go_table *table, uint64_t address, sw_go_function *function);

/* How many bytes the function has put on the stack when it is at `address`, or -1 if the table does not say. */
int32_t sw_go_table_stack_depth(const sw_go_table *table, const sw_go_function *function, uint64_t address);
