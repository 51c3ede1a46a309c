/* Turns the STACK WIN records of a Breakpad file for 32-bit x86 into unwind programs. */
#pragma once

#include "symbols/index_builder.h"

typedef struct {
    uint64_t address;
    uint64_t size;
    uint64_t parameter_bytes;
    uint64_t saved_register_bytes;
    uint64_t local_bytes;
    bool is_frame_data; /* and not the older FPO data */
    sw_slice program;   /* assignments in postfix */
    size_t line;
} sw_windows_record;

/* Reads what follows "STACK WIN". False if it is malformed, or of a type that says nothing about callers. The record
 * borrows the text. */
bool sw_windows_record_read(sw_slice fields, size_t line, sw_windows_record *record);

/* Sorts the records first. One whose program makes no sense is left out. */
void sw_breakpad_add_windows_rules(sw_index_builder *builder, sw_windows_record *records, size_t count);
