/* Call frame information in one form, whether it came from DWARF or from Breakpad: a program that works out a caller's
 * registers from its callee's.
 *
 * A program is a run of rules, the one for the CFA first. A rule is its target in one byte, and then a postfix
 * expression that ends in SW_UNWIND_END. All these values are stored. */
#pragma once

#include "base/buffer.h"
#include "symbols/cpu.h"

#define SW_UNWIND_PROGRAM_BYTES_MAX 1024

/* A target is a register's number, or one of these. */
enum {
    SW_UNWIND_TO_CFA = SW_REGISTERS, /* the caller's stack pointer */
    SW_UNWIND_TO_RETURN,             /* with no expression: there is no caller */
    SW_UNWIND_TO_SIGNAL,             /* has no expression. The caller was interrupted, and made no call */
    SW_UNWIND_TARGETS,
};

typedef enum {
    SW_UNWIND_END,
    SW_UNWIND_NUMBER,   /* a signed varint follows */
    SW_UNWIND_REGISTER, /* its number follows, in one byte */
    SW_UNWIND_CFA,
    SW_UNWIND_LOAD,
    SW_UNWIND_UNKNOWN, /* fails */
    /* These take two values. */
    SW_UNWIND_ADD,
    SW_UNWIND_SUBTRACT,
    SW_UNWIND_MULTIPLY,
    SW_UNWIND_DIVIDE,
    SW_UNWIND_REMAINDER,
    SW_UNWIND_ROUND_DOWN,
    SW_UNWIND_AND,
    SW_UNWIND_SHIFT_LEFT,
    SW_UNWIND_AT_LEAST,
} sw_unwind_operation;

static inline void sw_unwind_put_number(sw_buffer *expression, uint64_t number)
{
    sw_buffer_put_byte(expression, SW_UNWIND_NUMBER);
    sw_buffer_put_signed(expression, (int64_t)number);
}

typedef struct {
    uint64_t values[SW_UNWIND_TARGETS];
    uint64_t known; /* a bit for each */
} sw_registers;

static inline bool sw_register_is_known(const sw_registers *registers, unsigned number)
{
    return registers->known >> number & 1;
}

static inline void sw_register_set(sw_registers *registers, unsigned number, uint64_t value)
{
    registers->values[number] = value;
    registers->known |= UINT64_C(1) << number;
}

typedef struct {
    bool (*read)(const void *context, uint64_t address, uint64_t *word);
    const void *context;
} sw_unwind_memory;

/* Runs a program, which may be any bytes. Each rule sets its target in `caller`, or makes it unknown if it needs what
 * is not known. Returns a bit for each target whose rule has no expression. */
uint64_t sw_unwind_run(sw_slice program, const sw_registers *callee, sw_unwind_memory memory, sw_registers *caller);
