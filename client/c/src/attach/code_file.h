/* The files that other processes run. Each is kept open, so that it can still be read once it has been deleted or its
 * container has gone. Processes share them, and their tables and names are read when they are first needed. */
#pragma once

#include <sys/types.h>

#include "stack/elf_names.h"
#include "stack/unwind_table.h"

typedef struct {
    int descriptor; /* -1 if it could not be opened */
    char *path;     /* as the process knows it */
    char readable_path[32];
    char build_id[SW_BUILD_ID_TEXT_SIZE];
    struct stat status;
    size_t user_count;

    sw_elf_sections sections;
    Elf64_Phdr *segments; /* NULL unless it is a 64-bit ELF file */
    bool has_loader;      /* it names one, so it is a dynamically linked program */

    bool tables_loaded;
    sw_unwind_table unwind;
    sw_go_table go;
    uint8_t *go_bytes;

    bool names_loaded;
    sw_elf_names names;
} sw_code_file;

/* A zeroed one is empty. */
typedef struct {
    sw_bytes files; /* pointers, the oldest first */
} sw_code_files;

/* An executable mapping, as the kernel tells of it. */
typedef struct {
    uint64_t start;
    uint64_t end;
    uint64_t file_offset;
    uint64_t inode;
    const char *path;
    pid_t process_id; /* through which to look for the file */
    pid_t parent_id;  /* the same, for when that one has ended */
} sw_mapping_facts;

/* NULL for memory that no file backs, or if memory runs out. Give each one back with sw_code_file_release. */
sw_code_file *sw_code_files_open(sw_code_files *files, const sw_mapping_facts *mapping);

/* Takes NULL too. */
void sw_code_file_release(sw_code_file *file);

/* A path at which this process can read the file with that build id, or NULL. Valid until another is opened. */
const char *sw_code_files_path_of(const sw_code_files *files, const char *build_id);

void sw_code_files_free(sw_code_files *files);

/* The file's own address for an offset in it, or 0. The calls below take such addresses. */
uint64_t sw_code_file_address(const sw_code_file *file, uint64_t offset);

/* False unless all of it was read. */
bool sw_code_file_read(const sw_code_file *file, uint64_t address, void *out, size_t size);

sw_unwind_rule sw_code_file_rule(sw_code_file *file, uint64_t address);

/* NULL if it has none. Valid until the next call. */
const char *sw_code_file_name(sw_code_file *file, uint64_t address);
