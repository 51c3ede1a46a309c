#include "cli/local_code/unwind.h"

#include "base/cursor.h"
#include "symbols/unwind_rules.h"

/* A copy has at most 64 KiB, and a call takes 16 bytes. */
#define CALLERS_MAX 4096
/* The bits above these may hold a return address's signature on arm64. */
#define ADDRESS_MASK ((UINT64_C(1) << 48) - 1)

typedef struct {
    sw_slice bytes;
    uint64_t start;
    sw_cpu cpu;
    unsigned pc, sp, fp; /* register numbers */
    sw_registers registers;
    bool is_return;
} walker;

typedef enum {
    FOUND,
    NO_CALLER,
    NOT_FOUND,
} outcome;

static bool read_word(const void *context, uint64_t address, uint64_t *word)
{
    const walker *self = context;
    sw_cursor at = sw_cursor_over(self->bytes);
    sw_cursor_bytes(&at, address - self->start);
    *word = sw_cursor_fixed64(&at);
    return !at.failed;
}

static outcome arrive(walker *self, sw_registers caller, uint64_t pc, uint64_t sp, bool is_return)
{
    /* On arm64 a function that calls nothing needs no stack. */
    bool may_stay = self->cpu == SW_CPU_ARM64 && !self->is_return;
    if (pc == 0)
        return NO_CALLER;
    if (sp < self->registers.values[self->sp] + !may_stay)
        return NOT_FOUND;
    self->registers = caller;
    sw_register_set(&self->registers, self->pc, self->cpu == SW_CPU_ARM64 ? pc & ADDRESS_MASK : pc);
    sw_register_set(&self->registers, self->sp, sp);
    self->is_return = is_return;
    return FOUND;
}

static outcome follow_rules(walker *self, sw_slice program)
{
    sw_registers caller = self->registers;
    caller.known &= sw_cpu_preserved_registers(self->cpu);
    uint64_t blank = sw_unwind_run(program, &self->registers, (sw_unwind_memory){read_word, self}, &caller);
    if (blank >> SW_UNWIND_TO_RETURN & 1)
        return NO_CALLER;
    if (!sw_register_is_known(&caller, SW_UNWIND_TO_CFA) || !sw_register_is_known(&caller, SW_UNWIND_TO_RETURN))
        return NOT_FOUND;
    uint64_t sp = caller.values[sw_register_is_known(&caller, self->sp) ? self->sp : SW_UNWIND_TO_CFA];
    caller.known &= (UINT64_C(1) << SW_REGISTERS) - 1;
    return arrive(self, caller, caller.values[SW_UNWIND_TO_RETURN], sp, !(blank >> SW_UNWIND_TO_SIGNAL & 1));
}

static outcome follow_frame_pointer(walker *self)
{
    uint64_t fp = self->registers.values[self->fp];
    uint64_t caller_fp = 0;
    uint64_t pc = 0;
    if (!sw_register_is_known(&self->registers, self->fp) || !read_word(self, fp, &caller_fp) ||
        !read_word(self, fp + 8, &pc) || pc == 0)
        return NOT_FOUND;
    sw_registers caller = {0};
    sw_register_set(&caller, self->fp, caller_fp);
    return arrive(self, caller, pc, fp + 16, true);
}

static outcome step(walker *self, sw_native_stacks *stacks, sw_index_source indexes)
{
    uint64_t address = self->registers.values[self->pc] - self->is_return;
    sw_code_mapping mapping = sw_address_space_find(stacks->user, address);
    const sw_index *index = mapping.file ? indexes.find(indexes.context, stacks, mapping.file) : NULL;
    uint32_t program =
        index && index->facts.cpu == self->cpu
            ? sw_index_find(&index->unwinding.rows, sw_index_address_of_offset(index, address + mapping.bias))
            : 0;
    return program ? follow_rules(self, sw_index_string(&index->unwinding.programs, program))
                   : follow_frame_pointer(self);
}

bool sw_copied_stack_unwind(sw_native_stacks *stacks, const sw_copied_stack *copy, sw_index_source indexes)
{
    walker self = copy->is_arm64
                      ? (walker){.cpu = SW_CPU_ARM64, .pc = SW_ARM64_PC, .sp = SW_ARM64_SP, .fp = SW_ARM64_FP}
                      : (walker){.cpu = SW_CPU_X86_64, .pc = SW_X86_64_RIP, .sp = SW_X86_64_RSP, .fp = SW_X86_64_RBP};
    for (unsigned number = 0; number <= self.pc; number++)
        sw_register_set(&self.registers, number, copy->registers[number]);
    self.bytes = copy->bytes;
    self.start = copy->registers[self.sp];
    for (size_t depth = 0; depth < CALLERS_MAX; depth++) {
        outcome result = step(&self, stacks, indexes);
        uint64_t pc = self.registers.values[self.pc];
        if (result != FOUND || !sw_address_space_find(stacks->user, pc - self.is_return).file)
            return result == NO_CALLER;
        sw_native_stacks_push(stacks, (sw_native_frame){.address = pc, .is_return = self.is_return});
    }
    return false;
}
