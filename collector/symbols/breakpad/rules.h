/* Turns the STACK CFI records of a Breakpad file into unwind programs. */
#pragma once

#include "symbols/index_builder.h"

typedef struct {
    uint64_t address;
    uint64_t size; /* of an INIT record; 0 for one that changes the rules before it */
    sw_slice rules;
    size_t line;
} sw_cfi_record;

/* Appends the operation for an operator, a number or a register. A word that is none of these makes its rule fail. */
void sw_breakpad_compile_word(sw_cpu cpu, sw_slice word, sw_buffer *out);

/* Sorts the records first. An error names the line. */
sw_status sw_breakpad_add_rules(sw_index_builder *builder, sw_cfi_record *records, size_t count, sw_error *error);
