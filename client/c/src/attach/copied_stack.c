#include "attach/copied_stack.h"

#include <string.h>

#include "attach/guessed_rule.h"

static void set_register(ucontext_t *context, unsigned number, uint64_t value)
{
#if defined(__x86_64__)
    static const uint8_t places[] = {REG_RAX, REG_RBX, REG_RCX, REG_RDX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_RIP};
    if (number < sizeof places)
        context->uc_mcontext.gregs[places[number]] = (greg_t)value;
    else if (number >= 16 && number < 24)
        context->uc_mcontext.gregs[REG_R8 + number - 16] = (greg_t)value;
#elif defined(__aarch64__)
    if (number < 31)
        context->uc_mcontext.regs[number] = value;
    else if (number == 31)
        context->uc_mcontext.sp = value;
    else if (number == 32)
        context->uc_mcontext.pc = value;
#else
    (void)context;
    (void)number;
    (void)value;
#endif
}

static sw_unwind_rule listed_rule(const sw_mapping *mapping, uint64_t address)
{
    uint64_t in_file = mapping ? sw_mapping_address_in_file(mapping, address) : 0;
    return in_file ? sw_code_file_rule(mapping->file, in_file) : (sw_unwind_rule){.cfa = SW_CFA_NO_RULE};
}

static sw_unwind_rule find_rule(void *context, const sw_walk *walk)
{
    const sw_mapping *mapping = sw_address_space_find(context, walk->address);
    sw_unwind_rule rule = listed_rule(mapping, walk->address);
    return mapping && rule.cfa == SW_CFA_NO_RULE ? sw_guess_rule(context, mapping, walk) : rule;
}

/* Where in the chain the return address of the frame at `wanted` is, or 0 if the chain did not pass through it. */
static size_t place_in_chain(const sw_copied_stack *stack, const sw_stack_copy *copy, uintptr_t fp, uintptr_t wanted)
{
    for (size_t place = 1; place < stack->chain_length; place++) {
        if (fp == wanted)
            return place;
        if (!sw_stack_copy_read(copy, fp, &fp))
            break;
    }
    return 0;
}

size_t sw_copied_stack_unwind(const sw_copied_stack *stack, sw_address_space *space, uint64_t *addresses,
                              size_t capacity, bool *is_whole)
{
    ucontext_t context;
    memset(&context.uc_mcontext, 0, sizeof context.uc_mcontext);
    const uint64_t *value = stack->registers;
    for (uint64_t left = stack->register_mask; left; left &= left - 1)
        set_register(&context, (unsigned)__builtin_ctzll(left), *value++);
    sw_stack_copy copy = {.bytes = stack->bytes, .size = stack->size, .find_rule = find_rule, .context = space};
    sw_walk walk = sw_walk_begin_copy(&copy, &context);
    uintptr_t first_fp = walk.fp;

    size_t depth = 0;
    uintptr_t last_fp = 0;
    for (bool moved = true; moved && depth < capacity; moved = sw_walk_step(&walk)) {
        if (depth && !sw_address_space_find(space, walk.address))
            break;
        addresses[depth++] = walk.address;
        last_fp = walk.fp;
    }
    *is_whole = walk.reached_root;

    size_t place = *is_whole ? 0 : place_in_chain(stack, &copy, first_fp, last_fp);
    for (; place && place < stack->chain_length && depth < capacity && !*is_whole; place++) {
        uint64_t address = stack->chain[place] - 1;
        const sw_mapping *mapping = sw_address_space_find(space, address);
        if (!mapping)
            break;
        addresses[depth++] = address;
        *is_whole = listed_rule(mapping, address).cfa == SW_CFA_ROOT;
    }
    return depth;
}
