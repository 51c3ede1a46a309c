/* Symbols that are listed in text: the kernel's in /proc/kallsyms, and a JIT compiler's in /tmp/perf-PID.map. */
#pragma once

#include "base/buffer.h"
#include "base/vec.h"

typedef struct {
    uint64_t address;
    uint64_t size;
    sw_slice name;
    uint64_t reach; /* the furthest end of this one and those that start before it */
} sw_listed_symbol;

/* A zeroed one is empty, and so is one whose file cannot be read. */
typedef struct {
    sw_buffer text;
    SW_VEC(sw_listed_symbol) symbols;
    uint64_t text_address; /* of the kernel's `_text`; 0 if addresses are hidden from this user */
    bool is_untrusted;     /* there is a file, but anybody could have put it there */
} sw_symbol_list;

/* Each is false when memory runs out. */
bool sw_symbol_list_read_kernel(sw_symbol_list *listing);
bool sw_symbol_list_read_perf_map(sw_symbol_list *listing, uint32_t process_id);

/* Empty if nothing is listed there. Where a compiler has used the memory again, the later line counts. */
sw_slice sw_symbol_list_find(const sw_symbol_list *listing, uint64_t address);

void sw_symbol_list_free(sw_symbol_list *listing);

/* Whether the running kernel has this build id. */
bool sw_kernel_has_build_id(sw_slice build_id);
