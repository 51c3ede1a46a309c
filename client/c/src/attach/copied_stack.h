/* Unwinds what the kernel has copied of a thread's stack for a perf event. */
#pragma once

#include "attach/address_space.h"

/* The registers that a walk can use, as perf numbers them. */
#if defined(__x86_64__)
#define SW_USER_REGISTERS UINT64_C(0xff01ff)
#else
#define SW_USER_REGISTERS (UINT64_C(0xf) << 29) /* x29, lr, sp and pc */
#endif

typedef struct {
    uint64_t register_mask;
    const uint64_t *registers; /* one for each bit */
    const uint8_t *bytes;
    size_t size;
    /* Where the kernel came by following frame pointers, from the current instruction on. It goes on past the copy, and
     * on to other stacks. May be empty. */
    const uint64_t *chain;
    size_t chain_length;
} sw_copied_stack;

/* Writes the addresses, innermost first, and returns how many. */
size_t sw_copied_stack_unwind(const sw_copied_stack *stack, sw_address_space *space, uint64_t *addresses,
                              size_t capacity, bool *is_whole);
