/* A module's .eh_frame, worked out ahead of time into sorted rows, so that a signal handler needs only a search.
 *
 * Each row gives the rule for finding the caller from the instructions that it covers. The CFA (canonical frame
 * address) is the stack pointer before the call; on x86-64 the return address lies just below it. On arm64 a call
 * leaves it in the link register, and a function that needs that register stores it anywhere in its frame. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* DWARF's numbers for the registers, and what a call puts on the stack. */
#ifdef __aarch64__
#define SW_HAS_LINK_REGISTER true
enum {
    SW_REGISTER_FP = 29,
    SW_REGISTER_SP = 31,
    SW_REGISTER_COUNT = 32,
    SW_CALL_BYTES = 0
};
#else
#define SW_HAS_LINK_REGISTER false
enum {
    SW_REGISTER_FP = 6,
    SW_REGISTER_SP = 7,
    SW_REGISTER_COUNT = 16,
    SW_CALL_BYTES = 8
};
#endif
#define SW_REGISTER_LINK 30

typedef enum {
    SW_CFA_NO_RULE,     /* no entry covers the address, or it says what we cannot follow: try the frame pointer */
    SW_CFA_ROOT,        /* a thread's first function */
    SW_CFA_REGISTER,    /* base + offset */
    SW_CFA_STORED,      /* the word at base + offset, plus addend: the function has realigned its stack */
    SW_CFA_PLT,         /* sp + 8, and 8 more from byte `offset` of each 16-byte entry */
    SW_CFA_SIGNAL,      /* the return path of a signal handler: sp points at the kernel's signal frame */
    SW_CFA_INJECTED,    /* base + offset, in a call that a signal handler made up: it returns to what was interrupted */
    SW_CFA_OTHER_STACK, /* the frame pointer leads to the caller, on whichever stack that is */
} sw_cfa_kind;

/* Where the caller's frame pointer is. */
typedef enum {
    SW_FP_UNCHANGED,
    SW_FP_AT_CFA, /* stored at the CFA + fp_offset */
    SW_FP_AT_FP,  /* stored at the frame pointer + fp_offset */
    SW_FP_LOST,
} sw_fp_kind;

/* Where the return address is. */
typedef enum {
    SW_RETURN_BELOW_CFA,
    SW_RETURN_AT_CFA,      /* stored at the CFA + return_place */
    SW_RETURN_IN_REGISTER, /* the one whose number is return_place */
    SW_RETURN_NONE,        /* these two are in no table: they become SW_CFA_ROOT and SW_CFA_NO_RULE */
    SW_RETURN_LOST,
} sw_return_kind;

/* It has no padding, so rules are compared as bytes. */
typedef struct {
    int32_t offset;
    int32_t fp_offset;
    int32_t return_place;
    uint8_t cfa; /* sw_cfa_kind */
    uint8_t base;
    uint8_t addend;
    unsigned fp : 4;          /* sw_fp_kind */
    unsigned return_kind : 4; /* sw_return_kind */
} sw_unwind_rule;

typedef struct {
    uint32_t start; /* bytes after the table's origin. The row reaches to the next one */
    uint32_t rule;
} sw_unwind_row;

typedef struct {
    uintptr_t origin;
    sw_unwind_row *rows;
    size_t row_count;
    sw_unwind_rule *rules;
    size_t rule_count;
    bool is_borrowed; /* its rows and rules are not to be freed */
} sw_unwind_table;

/* `header` is the module's .eh_frame_hdr, inside the readable `segment`; nothing outside that is read. `origin` is the
 * module's lowest code address. Damaged entries are left out. The table is empty if memory runs out. */
sw_unwind_table sw_unwind_table_build(const uint8_t *header, const uint8_t *segment, size_t segment_size,
                                      uintptr_t origin);

/* The same from the section .eh_frame alone, which needs no index. Static programs have none. */
sw_unwind_table sw_unwind_table_build_unindexed(const uint8_t *section, size_t size, uintptr_t origin);

/* Safe in a signal handler. */
sw_unwind_rule sw_unwind_table_find(const sw_unwind_table *table, uintptr_t address);

size_t sw_unwind_table_size(const sw_unwind_table *table);

/* Moves its contents to that many bytes at `room`, which stay for good. Nobody may be reading it. */
void sw_unwind_table_move(sw_unwind_table *table, char *room);

void sw_unwind_table_free(sw_unwind_table *table);
