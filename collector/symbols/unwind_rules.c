#include "symbols/unwind_rules.h"

#include "base/cursor.h"

#define OPERANDS_MAX 16

typedef struct {
    uint64_t values[OPERANDS_MAX];
    size_t count;
} operands;

static bool push(operands *stack, uint64_t value)
{
    if (stack->count == OPERANDS_MAX)
        return false;
    stack->values[stack->count++] = value;
    return true;
}

static bool combine(operands *stack, unsigned operation)
{
    if (stack->count < 2)
        return false;
    uint64_t b = stack->values[--stack->count];
    uint64_t a = stack->values[--stack->count];
    switch (operation) {
    case SW_UNWIND_ADD:
        return push(stack, a + b);
    case SW_UNWIND_SUBTRACT:
        return push(stack, a - b);
    case SW_UNWIND_MULTIPLY:
        return push(stack, a * b);
    case SW_UNWIND_DIVIDE:
        return b && push(stack, a / b);
    case SW_UNWIND_REMAINDER:
        return b && push(stack, a % b);
    case SW_UNWIND_ROUND_DOWN:
        return b && push(stack, a - a % b);
    case SW_UNWIND_AND:
        return push(stack, a & b);
    case SW_UNWIND_SHIFT_LEFT:
        return b < 64 && push(stack, a << b);
    case SW_UNWIND_AT_LEAST:
        return push(stack, (int64_t)a >= (int64_t)b);
    default:
        return false;
    }
}

static bool push_register(operands *stack, const sw_registers *registers, unsigned number)
{
    return number < SW_UNWIND_TARGETS && sw_register_is_known(registers, number) &&
           push(stack, registers->values[number]);
}

static bool load(operands *stack, sw_unwind_memory memory)
{
    uint64_t *top = stack->count ? &stack->values[stack->count - 1] : NULL;
    return top && memory.read(memory.context, *top, top);
}

uint64_t sw_unwind_run(sw_slice program, const sw_registers *callee, sw_unwind_memory memory, sw_registers *caller)
{
    uint64_t blank = 0;
    for (sw_cursor at = sw_cursor_over(program); sw_cursor_left(&at);) {
        unsigned target = sw_cursor_byte(&at);
        if (target >= SW_UNWIND_TARGETS)
            break;
        operands stack = {0};
        bool good = true;
        for (unsigned operation; (operation = sw_cursor_byte(&at)) != SW_UNWIND_END;) {
            if (operation == SW_UNWIND_NUMBER)
                good &= push(&stack, (uint64_t)sw_cursor_signed(&at));
            else if (operation == SW_UNWIND_REGISTER)
                good &= push_register(&stack, callee, sw_cursor_byte(&at));
            else if (operation == SW_UNWIND_CFA)
                good &= push_register(&stack, caller, SW_UNWIND_TO_CFA);
            else
                good = good && (operation == SW_UNWIND_LOAD ? load(&stack, memory) : combine(&stack, operation));
        }
        caller->known &= ~(UINT64_C(1) << target);
        if (good && stack.count)
            sw_register_set(caller, target, stack.values[stack.count - 1]);
        else if (good)
            blank |= UINT64_C(1) << target;
    }
    return blank;
}
