/* The headers of an ELF file on disk. It is read, never mapped, so replacing or truncating it harms nothing. */
#pragma once

#include <elf.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/stat.h>

#include "stack/go_table.h"

/* Up to 64 bytes in hex. */
#define SW_BUILD_ID_TEXT_SIZE 129

/* Looks through one run of ELF notes. Leaves `build_id` alone if none is there. */
void sw_elf_find_build_id(const uint8_t *notes, size_t size, size_t alignment, char build_id[SW_BUILD_ID_TEXT_SIZE]);

/* A descriptor, or -1 unless the path is a regular file. */
int sw_elf_open(const char *path, struct stat *status);

/* And unchanged. */
bool sw_is_same_file(const struct stat *left, const struct stat *right);

/* False unless all of it was read. */
bool sw_elf_read_at(int file, uint64_t offset, void *out, size_t size);

/* The sections that the program headers do not lead to. One that the file lacks is all zero. */
typedef struct {
    Elf64_Ehdr header;
    Elf64_Shdr symbols; /* .symtab, or else .dynsym */
    Elf64_Shdr symbol_names;
    Elf64_Shdr build_id; /* Go's linker leaves it out of PT_NOTE */
    Elf64_Shdr go_build_id;
    Elf64_Shdr go_table; /* or the section that it was merged into */
    Elf64_Shdr go_module;
    Elf64_Shdr call_frames; /* .eh_frame */
} sw_elf_sections;

/* False unless it is a 64-bit ELF file. */
bool sw_elf_read_sections(int file, sw_elf_sections *sections);

/* Makes a build id of Go's own note, as the collector does: its text, folded by XOR into 20 bytes. It leaves `build_id`
 * alone if the text is not Go's hashes, since a build system may have put the same word into every program. */
void sw_elf_fold_go_build_id(const uint8_t *note, size_t size, char build_id[SW_BUILD_ID_TEXT_SIZE]);

/* "" if it has none. False if its program headers cannot be read. */
bool sw_elf_read_build_id(int file, const sw_elf_sections *sections, char build_id[SW_BUILD_ID_TEXT_SIZE]);

/* For the caller to free. NULL if that part is empty, is not all in the file, or is mostly holes. */
uint8_t *sw_elf_read_part(int file, uint64_t offset, uint64_t size);

/* It lies in `*bytes`, which the caller frees, and has the file's own addresses. */
sw_go_table sw_elf_read_go_table(int file, const sw_elf_sections *sections, uint8_t **bytes);
