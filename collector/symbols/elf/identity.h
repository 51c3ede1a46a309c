/* What an ELF file's headers and notes say of it. None of this reads DWARF, so it needs no process of its own. */
#pragma once

#include <gelf.h>

#include "symbols/index.h"

/* The GNU build id, or else what stands for Go's (sw_build_id_of_go). Empty if it has neither. */
sw_build_id sw_elf_build_id(Elf *elf);

static inline bool sw_elf_is_go_table(const char *section_name)
{
    return sw_slice_ends_with(sw_text(section_name), ".gopclntab");
}

typedef struct {
    sw_build_id build_id;
    sw_names_detail detail; /* the most that it can give, where SW_NAMES_LINES stands for inlined calls too */
    bool has_unwind_rules;
    char debug_link[SW_INDEX_NAME_SIZE]; /* the name of its debug file, or empty */
} sw_elf_summary;

/* False if it is no ELF file. */
bool sw_elf_summarize(int file, sw_elf_summary *summary);
