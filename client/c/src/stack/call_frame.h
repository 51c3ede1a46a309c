/* Runs DWARF call frame instructions, keeping only what a stack walk needs: the CFA, the frame pointer and the return
 * address. */
#pragma once

#include "stack/dwarf_reader.h"
#include "stack/unwind_table.h"

/* What a common information entry (CIE) says of the functions that refer to it. */
typedef struct {
    uint64_t code_alignment;
    uint64_t data_alignment;
    uint64_t return_register;
    uint8_t address_encoding;
    bool has_augmentation;
    bool is_signal_return;
    sw_dwarf_reader instructions;
} sw_call_frame_common;

#define SW_CALL_FRAME_REMEMBERED_MAX 8

typedef struct {
    const sw_call_frame_common *common;
    sw_dwarf_reader instructions;
    uint64_t address; /* where the next rule begins */
    sw_unwind_rule rule;
    sw_unwind_rule initial;
    sw_unwind_rule remembered[SW_CALL_FRAME_REMEMBERED_MAX];
    size_t remembered_count;
    bool done;
} sw_call_frame_machine;

/* Starts on the instructions of the function at `address`. */
void sw_call_frame_begin(sw_call_frame_machine *machine, const sw_call_frame_common *common,
                         sw_dwarf_reader instructions, uint64_t address);

/* Gives the next rule and the address from which it holds. False after the last. From an instruction that cannot be
 * read, the rest of the function has no rule. */
bool sw_call_frame_next(sw_call_frame_machine *machine, uint64_t *address, sw_unwind_rule *rule);
