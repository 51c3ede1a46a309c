/* Two kinds of code need this. Python's trampolines all have the same few instructions. And musl is built without
 * tables, so there the stack is searched for the return address: the first word that points just after a call which can
 * have led here. Frames hold stale words of that kind too, so a guess may add a caller or skip one. */
#include "attach/guessed_rule.h"

#include <string.h>

#define WORD ((int32_t)sizeof(uintptr_t))
#define FRAME_BYTES_MAX 8192

/* Registers are saved just below the return address. */
#define SAVED_REGISTERS_MAX 6

static const sw_unwind_rule no_rule = {.cfa = SW_CFA_NO_RULE};

static sw_unwind_rule rule_by_stack_pointer(int32_t offset)
{
    return (sw_unwind_rule){.cfa = SW_CFA_REGISTER, .base = SW_REGISTER_SP, .offset = offset};
}

/* "[endbr64;] sub $8, %rsp; call *%rcx; add $8, %rsp; ret". Those of other sizes keep the frame pointer. */
static sw_unwind_rule guess_for_compiled(sw_address_space *space, uint64_t address)
{
    const sw_symbol *symbol = sw_perf_map_find(&space->perf_map, space->process_id, address);
    uint64_t size = symbol ? symbol->end - symbol->start : 0;
    if ((size != 11 && size != 15) || strncmp(sw_symbol_list_name(&space->perf_map.symbols, symbol), "py::", 4) != 0)
        return no_rule;
    uint64_t left = symbol->end - address;
    return rule_by_stack_pointer(left > 1 && left <= 7 ? 2 * WORD : WORD);
}

/* A static program, or a C library that is its own loader. */
static bool may_hold_musl(const sw_code_file *file)
{
    return file->segments && !file->has_loader && file->sections.header.e_entry && !file->go.function_count;
}

/* A new thread does "xor %ebp, %ebp; pop %rdi; call *%r9". */
static bool begins_thread(const sw_code_file *file, uint64_t address)
{
    static const uint8_t wanted[] = {0x31, 0xed, 0x5f, 0x41, 0xff, 0xd1};
    uint8_t code[sizeof wanted];
    return sw_code_file_read(file, address + 1 - sizeof code, code, sizeof code) &&
           memcmp(code, wanted, sizeof code) == 0;
}

static bool is_stub(const sw_code_file *file, uint64_t address)
{
    uint8_t code[8];
    return sw_code_file_read(file, address, code, sizeof code) && memmem(code, sizeof code, "\xff\x25", 2);
}

/* Of a call through a register or through memory, from its opcode on; or 0. */
static size_t indirect_call_size(const uint8_t *code, size_t room)
{
    if (code[0] != 0xff || (code[1] & 0x38) != 0x10)
        return 0;
    unsigned mode = code[1] >> 6;
    bool has_index = mode != 3 && (code[1] & 7) == 4;
    unsigned base = has_index && room > 2 ? code[2] & 7 : code[1] & 7;
    return 2 + has_index + (mode == 1 ? 1 : mode == 2 || (mode == 0 && base == 5) ? 4 : 0);
}

static bool can_return_to(const sw_address_space *space, sw_code_file *callee, uint64_t word)
{
    const sw_mapping *mapping = sw_address_space_find(space, word);
    uint64_t address = mapping ? sw_mapping_address_in_file(mapping, word) : 0;
    uint8_t code[7];
    if (!address || !sw_code_file_read(mapping->file, address - sizeof code, code, sizeof code))
        return false;
    int32_t distance;
    memcpy(&distance, code + 3, sizeof distance);
    uint64_t target = address + (uint64_t)distance;
    if (code[2] == 0xe8 && sw_address_space_find(space, word + (uint64_t)distance) == mapping) {
        if (sw_code_file_rule(mapping->file, target).cfa == SW_CFA_NO_RULE)
            return true;
        /* A function with rules may have ended in a jump to here, but then its caller has rules too. */
        return mapping->file == callee ? sw_code_file_rule(callee, address - 1).cfa != SW_CFA_NO_RULE
                                       : is_stub(mapping->file, target);
    }
    for (size_t size = 2; size <= sizeof code; size++) {
        if (indirect_call_size(code + sizeof code - size, size) == size)
            return true;
    }
    return false;
}

static bool is_frame_pointer(const sw_address_space *space, const sw_walk *walk, uintptr_t fp, uintptr_t cfa)
{
    uintptr_t return_address;
    return fp >= cfa && sw_stack_copy_read(walk->copy, fp + WORD, &return_address) &&
           sw_address_space_find(space, return_address);
}

/* The caller's rule may need the frame pointer, which this function may have saved and used for something else. */
static sw_unwind_rule with_frame_pointer(const sw_address_space *space, const sw_walk *walk, sw_unwind_rule rule)
{
    uintptr_t cfa = walk->sp + (uintptr_t)rule.offset;
    if (is_frame_pointer(space, walk, walk->fp, cfa))
        return rule;
    for (int32_t below = 2 * WORD; below <= rule.offset && below <= (1 + SAVED_REGISTERS_MAX) * WORD; below += WORD) {
        uintptr_t saved;
        if (sw_stack_copy_read(walk->copy, cfa - (uintptr_t)below, &saved) &&
            is_frame_pointer(space, walk, saved, cfa)) {
            rule.fp = SW_FP_AT_CFA;
            rule.fp_offset = -below;
            break;
        }
    }
    return rule;
}

sw_unwind_rule sw_guess_rule(sw_address_space *space, const sw_mapping *mapping, const sw_walk *walk)
{
#ifndef __x86_64__
    return no_rule;
#endif
    if (!mapping->file)
        return guess_for_compiled(space, walk->address);
    if (!may_hold_musl(mapping->file))
        return no_rule;
    if (begins_thread(mapping->file, sw_mapping_address_in_file(mapping, walk->address)))
        return (sw_unwind_rule){.cfa = SW_CFA_ROOT};
    uintptr_t word;
    for (int32_t at = 0; at < FRAME_BYTES_MAX && sw_stack_copy_read(walk->copy, walk->sp + (uintptr_t)at, &word);
         at += WORD) {
        /* Calls are made with the stack aligned to two words. */
        bool is_aligned = (walk->sp + (uintptr_t)at) / WORD % 2 || !at;
        if (is_aligned && can_return_to(space, mapping->file, word))
            return with_frame_pointer(space, walk, rule_by_stack_pointer(at + WORD));
    }
    return no_rule;
}
