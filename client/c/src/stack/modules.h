/* The program and its loaded libraries. A map never changes once made, so a signal handler can read it without a lock;
 * when the loader's list changes, a new map takes its place, and shares the modules that stayed. */
#pragma once

#include "stack/elf_names.h"
#include "stack/unwind_table.h"

/* One executable segment of a loaded file. */
typedef struct {
    uintptr_t start;
    uintptr_t end;
    uintptr_t load_bias;
    uint64_t file_offset; /* of `start` */
    sw_unwind_table unwind;
    char *path;
    char build_id[SW_BUILD_ID_TEXT_SIZE];
    bool is_program;

    /* Only the thread that makes maps uses the rest. */
    bool names_loaded;
    sw_elf_names names;
    unsigned map_count;
} sw_module;

typedef struct {
    sw_bytes entries; /* in order of address */
    unsigned long long loader_changes;
} sw_module_map;

/* A map of what is loaded now. NULL if that is what `previous`, which may be NULL, holds, or memory runs out. */
sw_module_map *sw_module_map_create(const sw_module_map *previous);

void sw_module_map_destroy(sw_module_map *map);

/* NULL if the address is in no module. Safe in a signal handler. */
sw_module *sw_module_map_find(const sw_module_map *map, uintptr_t address);

/* NULL if the file has no name for the address. Valid until the next call. */
const char *sw_module_function_name(sw_module *module, uintptr_t address);
