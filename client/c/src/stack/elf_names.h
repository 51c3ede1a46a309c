/* Function names from an ELF file's .symtab, or its .dynsym when it is stripped, and from Go's table.
 *
 * Only an index stays in memory; a name is read when it is first asked for. The file is read, never mapped, and no
 * descriptor is kept, so replacing or truncating the file costs names and nothing else. */
#pragma once

#include "base/bytes.h"
#include "stack/elf_file.h"

typedef struct {
    sw_bytes symbols;
    sw_bytes known_names;
    uint64_t strings_offset;
    uint64_t go_names_offset;
    uint64_t go_start; /* the addresses that Go's table covers */
    uint64_t go_end;
    struct stat file;
} sw_elf_names;

/* The index is empty if the file cannot be read, or has another build id than the given one, which may be "". */
sw_elf_names sw_elf_names_load(const char *path, const char *build_id);

/* The function that holds `address`, as the file numbers addresses, or NULL. Valid until the next call. */
const char *sw_elf_names_find(sw_elf_names *names, const char *path, uint64_t address);

void sw_elf_names_free(sw_elf_names *names);
