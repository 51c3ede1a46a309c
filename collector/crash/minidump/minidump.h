/* Reads a minidump, as Breakpad, Crashpad, sentry-native and Windows write it. Nothing in the file is trusted. */
#pragma once

#include "base/arena.h"
#include "base/status.h"
#include "base/vec.h"
#include "model/labels.h"
#include "symbols/cpu.h"

/* Past these a dump is refused. */
#define SW_MINIDUMP_THREADS_MAX 16384
#define SW_MINIDUMP_MODULES_MAX 16384
#define SW_MINIDUMP_REGIONS_MAX 1048576
/* Further ones are left out. */
#define SW_MINIDUMP_ANNOTATIONS_MAX 256

typedef struct {
    uint64_t address;
    sw_slice bytes;
} sw_memory_region;

typedef struct {
    uint64_t address;
    uint64_t size;
} sw_address_range;

typedef struct {
    uint32_t id;
    sw_slice name;
    sw_slice context; /* its registers; for the crashed thread, the exception's */
    sw_memory_region stack;
    bool has_pc;
    uint64_t pc; /* known for more processors than can be walked */
} sw_minidump_thread;

typedef struct {
    uint64_t address;
    uint64_t size;
    sw_slice path;
    sw_slice build_id; /* lower-case hex: the ELF build id, else the debug id; or empty */
} sw_minidump_module;

/* It borrows the file's bytes. All text is valid UTF-8. */
typedef struct {
    int64_t time_ns;     /* Unix time, in whole seconds; 0 if it states none */
    uint32_t process_id; /* or 0 */
    sw_cpu cpu;
    const char *cpu_name; /* "x86-64", "arm64", "x86", "arm"... or "unknown" */
    const char *os_name;  /* "Linux", "Android", "macOS", "iOS", "Windows"... or "unknown" */

    bool has_exception;
    sw_slice signal; /* "SIGSEGV", "EXC_BAD_ACCESS", "EXCEPTION_ACCESS_VIOLATION_WRITE"; "DUMP_REQUESTED" if no crash */
    sw_slice reason; /* "SEGV_MAPERR", "KERN_INVALID_ADDRESS"; or empty */
    uint32_t code;   /* the number of the signal or exception */
    uint64_t address;

    SW_VEC(sw_minidump_thread) threads;  /* at least one, in the file's order */
    size_t crashed_thread;               /* a position in `threads` */
    SW_VEC(sw_minidump_module) modules;  /* in order of address */
    size_t main_module;                  /* a position in `modules`, if there are any */
    SW_VEC(sw_memory_region) memory;     /* in order of address */
    SW_VEC(sw_address_range) executable; /* in order of address; empty if the dump does not say */
    SW_VEC(sw_label) annotations;        /* Crashpad's */

    sw_arena arena;
} sw_minidump;

/* A cut or damaged file gives SW_ERR_MALFORMED or SW_ERR_LIMIT, with the reason. The dump must be freed either way. */
sw_status sw_minidump_read(sw_slice bytes, sw_minidump *dump, sw_error *error);
void sw_minidump_free(sw_minidump *dump);

/* The module that holds the address, or NULL. */
const sw_minidump_module *sw_minidump_module_at(const sw_minidump *dump, uint64_t address);

/* The saved memory from the address to the end of its region; empty if there is none. */
sw_slice sw_minidump_memory_at(const sw_minidump *dump, uint64_t address);

/* Whether the address lies in a module and, as far as the dump tells, in its code. */
bool sw_minidump_is_code(const sw_minidump *dump, uint64_t address);
