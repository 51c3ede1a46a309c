/* The program and its loaded libraries. A map never changes once made, so a signal handler can read it without a lock;
 * when the loader's list changes, a new map takes its place, and shares the modules that stayed. The latest map
 * is kept for the next profiler, in this process or a forked child, so that each unwind table is built only once. */
#pragma once

#include <stdatomic.h>

#include "stack/elf_names.h"
#include "stack/go_table.h"
#include "stack/unwind_table.h"

/* One executable segment of a loaded file. */
typedef struct {
    uintptr_t start;
    uintptr_t end;
    uintptr_t load_bias;
    uint64_t file_offset; /* of `start` */
    sw_unwind_table unwind;
    sw_go_table go; /* in the loaded file */
    char *path;
    char build_id[SW_BUILD_ID_TEXT_SIZE];
    uint64_t serial; /* higher than that of any module made before it */
    bool is_program;
    bool lacks_table;         /* only this library is known to use the file */
    atomic_bool table_wanted; /* but a stack has led into it */

    /* Only the thread that makes maps uses the rest. */
    bool names_loaded;
    sw_elf_names names;
    atomic_uint map_count;
} sw_module;

typedef struct {
    sw_bytes entries; /* in order of address */
    uint64_t highest_serial;
    unsigned long long loader_changes;
    atomic_uint holder_count;
} sw_module_map;

/* A map of what is loaded now. NULL if that is what `previous`, which may be NULL, holds, or memory runs out. */
sw_module_map *sw_module_map_create(const sw_module_map *previous);

/* Makes the tables of what is loaded now, ahead of the first map, in memory whose pages a fork need not go through. */
void sw_modules_prepare_for_forks(void);

void sw_module_map_destroy(sw_module_map *map);

/* Between these two no map is freed: one that is given up meanwhile is left in memory. Safe in a signal handler. */
void sw_modules_pin(void);
void sw_modules_unpin(void);

/* From 0, in order of address, and NULL after the last. Safe in a signal handler. */
const sw_module *sw_module_map_at(const sw_module_map *map, size_t place);

/* NULL if the address is in no module. Safe in a signal handler. */
sw_module *sw_module_map_find(const sw_module_map *map, uintptr_t address);

/* The rule for an address in the module. If its table was put off, the next map has it. Safe in a signal handler. */
sw_unwind_rule sw_module_unwind_rule(sw_module *module, uintptr_t address);

/* Go's code is not in .eh_frame, and its frame pointers skip the callers of small functions. */
sw_unwind_rule sw_go_unwind_rule(const sw_go_table *table, const sw_go_function *function, uintptr_t address);

typedef struct {
    const char *name; /* NULL ends a list */
    void *pointer;    /* the variable that is to point at it */
} sw_wanted_function;

/* Loads a library for good, and finds its functions. After a failure dlerror has the reason. The files that this brings
 * in get no unwind tables unless the host turns out to run their code too. */
bool sw_modules_load_for_ourselves(const char *name, const sw_wanted_function *functions);

/* NULL if the file has no name for the address. Valid until the next call. */
const char *sw_module_function_name(sw_module *module, uintptr_t address);
