/* Functions, lines and inlined calls from the table that Go's runtime keeps for its own stack traces (.gopclntab), and
 * which therefore survives stripping. It is read as Go 1.18 and later write it for little-endian processors. */
#pragma once

#include "symbols/index_builder.h"

/* Where the loader puts a section. */
typedef struct {
    uint64_t address;
    sw_slice bytes;
    bool is_writable;
    bool may_hold_table;
} sw_go_section;

/* Adds to the builder, whose addresses count from `base`. No byte is trusted, and what is damaged is left out. False
 * if the sections hold no such table. */
bool sw_go_table_read(const sw_go_section *sections, size_t count, uint64_t base, sw_index_builder *builder);
