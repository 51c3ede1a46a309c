/* Names of code that is in no ELF file, from text with a symbol on each line. Numbers are in hex.
 *
 *     a runtime's perf map:   START SIZE NAME
 *     the kernel's kallsyms:  START KIND NAME [MODULE]      each reaches to the next
 *
 * A runtime appends to its map, and uses memory again: where lines overlap, the later one holds. Nothing in the text is
 * trusted, and a line that makes no sense is skipped. A zeroed list is empty. */
#pragma once

#include <stdint.h>

#include "base/bytes.h"

typedef enum {
    SW_PERF_MAP,
    SW_KALLSYMS,
} sw_symbol_syntax;

typedef struct {
    uint64_t start;
    uint64_t end;
    uint64_t reach; /* the highest end of this one and those before it */
    uint32_t name;  /* where it is in `names`, which is in the order of the lines */
} sw_symbol;

typedef struct {
    sw_bytes symbols; /* in order of address */
    sw_bytes names;
    uint64_t text_size; /* how much of the text has been taken */
} sw_symbol_list;

/* Takes the whole lines that the file has from `text_size` on. */
void sw_symbol_list_read(sw_symbol_list *list, int file, sw_symbol_syntax syntax);

/* NULL if none holds the address. Valid until the next read. */
const sw_symbol *sw_symbol_list_find(const sw_symbol_list *list, uint64_t address);
const char *sw_symbol_list_name(const sw_symbol_list *list, const sw_symbol *symbol);

void sw_symbol_list_free(sw_symbol_list *list);
