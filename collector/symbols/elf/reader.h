/* What the parts of the ELF reader share. Addresses here are the file's own, until they go to the builder. */
#pragma once

#include <elfutils/libdw.h>

#include "base/id_map.h"
#include "symbols/by_address.h"
#include "symbols/index_builder.h"

typedef struct {
    uint64_t start;
    uint64_t end;
} sw_elf_range;

typedef SW_VEC(sw_elf_range) sw_elf_ranges;

typedef struct {
    Elf *elf;
    GElf_Ehdr header;
    uint64_t base;
    sw_elf_ranges code; /* the executable sections, in order */
    Elf_Scn *eh_frame;
    Elf_Scn *debug_frame;
    sw_id_map mangled_at; /* by address: the readable name of a symbol that was mangled */
    sw_index_builder builder;
    sw_buffer *warnings;
} sw_elf_reader;

/* The end of the one of the sorted ranges that holds the address, or 0. */
uint64_t sw_elf_ranges_end(const sw_elf_ranges *ranges, uint64_t address);

static inline bool sw_is_mangled(const char *name)
{
    return name[0] == '_' && (name[1] == 'Z' || name[1] == 'R');
}

/* The builder's string for a symbol's name: demangled, and without the suffixes of a compiler's copies. */
uint32_t sw_elf_symbol_name(sw_elf_reader *in, const char *name);

void sw_elf_read_symbols(sw_elf_reader *in, Elf_Scn *table);

/* Functions, inlined calls and lines. */
sw_status sw_elf_read_dwarf(sw_elf_reader *in, Dwarf *dwarf, sw_error *error);

/* `dwarf` may be NULL. */
void sw_elf_read_unwind_rules(sw_elf_reader *in, Dwarf *dwarf);
