#include "crash/minidump/stack_walk.h"

#include "crash/minidump/reader.h"
#include "symbols/index.h"
#include "symbols/unwind_rules.h"

#define WORD UINT64_C(8)
#define FIRST_PAGE 4096
/* How many words a scan looks at. The innermost function may have anything on its stack. */
#define SCAN_WORDS 64
#define FIRST_SCAN_WORDS 1024

typedef struct {
    const sw_minidump *dump;
    const sw_minidump_thread *thread;
    sw_resolver *resolver;
    unsigned pc, sp, fp;   /* register numbers */
    uint64_t address_mask; /* takes off the signature of a return address on arm64 */
    sw_registers registers;
    sw_trust trust; /* of the code frame that `registers` are of */
    sw_status status;
    sw_error *error;
} walker;

/* What one way of finding the caller came to. */
typedef enum {
    NOT_FOUND,
    FOUND,
    NO_CALLER,
} outcome;

static bool is_on_stack(const walker *self, uint64_t address)
{
    return address - self->thread->stack.address < self->thread->stack.bytes.size;
}

static bool read_word(const void *context, uint64_t address, uint64_t *word)
{
    const walker *self = context;
    const sw_memory_region *stack = &self->thread->stack;
    sw_slice bytes = is_on_stack(self, address) ? sw_slice_after(stack->bytes, address - stack->address)
                                                : sw_minidump_memory_at(self->dump, address);
    *word = sw_number_at(bytes, 0, WORD);
    return bytes.size >= WORD;
}

/* The index of the module at an address, which is changed to count from that module's base; or NULL. */
static const sw_index *index_at(walker *self, uint64_t *address)
{
    const sw_minidump_module *module = sw_minidump_module_at(self->dump, *address);
    const sw_index *index = NULL;
    if (module && self->status == SW_OK) {
        self->status = sw_resolver_index(self->resolver, module->build_id, &index, self->error);
        *address -= module->address;
    }
    return index;
}

static bool could_be_return_address(walker *self, uint64_t address)
{
    uint64_t call = address - 1;
    if (!sw_minidump_is_code(self->dump, call) || (self->dump->cpu == SW_CPU_ARM64 && address % 4 != 0))
        return false;
    const sw_index *index = index_at(self, &call);
    if (!index || sw_index_find(&index->unwinding.rows, call))
        return true;
    /* Only a file that names every function can tell that there is none. */
    return index->facts.detail < SW_NAMES_FUNCTIONS || sw_index_function_at(index, call);
}

static sw_registers preserved(const walker *self)
{
    sw_registers caller = self->registers;
    caller.known &= sw_cpu_preserved_registers(self->dump->cpu);
    return caller;
}

/* Whether the code frame was stopped at an instruction, and not left by a call. All its registers are known then. */
static bool was_interrupted(const walker *self)
{
    return self->trust == SW_TRUST_CONTEXT;
}

static outcome arrive(walker *self, sw_registers caller, uint64_t pc, uint64_t sp, sw_trust trust)
{
    sw_register_set(&caller, self->pc, pc & self->address_mask);
    sw_register_set(&caller, self->sp, sp);
    self->registers = caller;
    self->trust = trust;
    return FOUND;
}

static outcome follow_rules(walker *self)
{
    const sw_registers *callee = &self->registers;
    uint64_t address = callee->values[self->pc] - !was_interrupted(self);
    const sw_index *index = index_at(self, &address);
    if (!index || index->facts.cpu != self->dump->cpu)
        return NOT_FOUND;
    sw_slice program = sw_index_string(&index->unwinding.programs, sw_index_find(&index->unwinding.rows, address));
    sw_registers caller = preserved(self);
    uint64_t blank = sw_unwind_run(program, callee, (sw_unwind_memory){read_word, self}, &caller);
    if (blank >> SW_UNWIND_TO_RETURN & 1)
        return NO_CALLER;
    if (!sw_register_is_known(&caller, SW_UNWIND_TO_CFA) || !sw_register_is_known(&caller, SW_UNWIND_TO_RETURN))
        return NOT_FOUND;

    uint64_t pc = caller.values[SW_UNWIND_TO_RETURN];
    uint64_t sp = caller.values[sw_register_is_known(&caller, self->sp) ? self->sp : SW_UNWIND_TO_CFA];
    caller.known &= (UINT64_C(1) << SW_REGISTERS) - 1;
    /* A signal's handler may have run on a stack of its own, which can be anywhere. */
    if (blank >> SW_UNWIND_TO_SIGNAL & 1)
        return arrive(self, caller, pc, sp, SW_TRUST_CONTEXT);
    /* On arm64 a function that calls nothing needs no stack. */
    bool may_stay = self->dump->cpu == SW_CPU_ARM64 && was_interrupted(self);
    if (pc < FIRST_PAGE || is_on_stack(self, pc) || sp < callee->values[self->sp] + !may_stay)
        return NO_CALLER;
    return arrive(self, caller, pc, sp, SW_TRUST_UNWIND_TABLE);
}

static bool in_same_function(walker *self, uint64_t a, uint64_t b)
{
    const sw_index *index = index_at(self, &a);
    uint32_t function = index && index == index_at(self, &b) ? sw_index_function_at(index, a) : 0;
    return function && function == sw_index_function_at(index, b);
}

/* A function that has not saved its frame pointer still has its return address where the call left it. */
static outcome follow_call(walker *self)
{
    const uint64_t *values = self->registers.values;
    uint64_t pc = 0;
    uint64_t sp = values[self->sp];
    if (!was_interrupted(self))
        return NOT_FOUND;
    if (self->dump->cpu == SW_CPU_X86_64) {
        /* Nothing tells that, unless the call itself went astray. */
        bool went_astray =
            values[self->pc] == self->dump->address && !sw_minidump_is_code(self->dump, values[self->pc]);
        if (!went_astray || !read_word(self, sp, &pc))
            return NOT_FOUND;
        sp += WORD;
    } else {
        uint64_t saved = 0;
        pc = values[SW_ARM64_LR] & self->address_mask;
        if (!sw_register_is_known(&self->registers, SW_ARM64_LR) || in_same_function(self, values[self->pc], pc - 1) ||
            (read_word(self, values[self->fp] + WORD, &saved) && (saved & self->address_mask) == pc))
            return NOT_FOUND;
    }
    return could_be_return_address(self, pc) ? arrive(self, preserved(self), pc, sp, SW_TRUST_FRAME_POINTER)
                                             : NOT_FOUND;
}

/* On both processors the frame pointer points at the caller's, and the return address follows. */
static outcome follow_frame_pointer(walker *self)
{
    uint64_t fp = self->registers.values[self->fp];
    uint64_t caller_fp = 0;
    uint64_t pc = 0;
    uint64_t ignored = 0;
    if (!sw_register_is_known(&self->registers, self->fp) || fp % WORD != 0 || fp < self->registers.values[self->sp] ||
        fp > UINT64_MAX - 2 * WORD || !read_word(self, fp, &caller_fp) || !read_word(self, fp + WORD, &pc))
        return NOT_FOUND;
    pc &= self->address_mask;
    bool chain_goes_on = caller_fp >= fp + 2 * WORD && read_word(self, caller_fp, &ignored);
    if (self->dump->cpu == SW_CPU_ARM64 && caller_fp == 0 && pc == 0)
        return NO_CALLER;
    /* x86-64 code often keeps other things in that register, so one link alone proves too little there. */
    if (!chain_goes_on && !(self->dump->cpu == SW_CPU_ARM64 && could_be_return_address(self, pc)))
        return NOT_FOUND;
    /* Compiled scripts lie in no module. */
    if (pc < FIRST_PAGE || pc >> 56 || is_on_stack(self, pc) ||
        (sw_minidump_module_at(self->dump, pc) && !could_be_return_address(self, pc)))
        return NOT_FOUND;
    sw_registers caller = {0};
    sw_register_set(&caller, self->fp, caller_fp);
    return arrive(self, caller, pc, fp + 2 * WORD, SW_TRUST_FRAME_POINTER);
}

static outcome scan(walker *self)
{
    const sw_registers *callee = &self->registers;
    /* After an overflow, the stack pointer is below all that could be saved. */
    uint64_t at = callee->values[self->sp];
    uint64_t word = 0;
    if (!read_word(self, at, &word))
        at = SW_MAX(at, self->thread->stack.address);
    size_t words = was_interrupted(self) ? FIRST_SCAN_WORDS : SCAN_WORDS;
    for (; words > 0 && at <= UINT64_MAX - WORD && read_word(self, at, &word); words--, at += WORD) {
        if (!could_be_return_address(self, word & self->address_mask))
            continue;
        sw_registers caller = {0};
        uint64_t fp = callee->values[self->fp];
        if (sw_register_is_known(callee, self->fp) && (fp > at || (fp == at - WORD && read_word(self, fp, &fp))))
            sw_register_set(&caller, self->fp, fp);
        return arrive(self, caller, word, at + WORD, SW_TRUST_SCAN);
    }
    return NO_CALLER;
}

static bool step(walker *self)
{
    outcome result = follow_rules(self);
    if (result == NOT_FOUND)
        result = follow_call(self);
    if (result == NOT_FOUND)
        result = follow_frame_pointer(self);
    if (result == NOT_FOUND)
        result = scan(self);
    return result == FOUND && self->status == SW_OK;
}

static void load_x86_64(walker *self)
{
    /* The context's order, from byte 120: rax rcx rdx rbx rsp rbp rsi rdi, r8 to r15, rip. */
    static const uint8_t numbers[] = {0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15, 16};
    for (size_t i = 0; i < SW_COUNT(numbers); i++)
        sw_register_set(&self->registers, numbers[i], sw_number_at(self->thread->context, 120 + i * WORD, WORD));
    self->pc = SW_X86_64_RIP;
    self->sp = SW_X86_64_RSP;
    self->fp = SW_X86_64_RBP;
    self->address_mask = UINT64_MAX;
}

static void load_arm64(walker *self)
{
    for (unsigned i = 0; i <= SW_ARM64_PC; i++)
        sw_register_set(&self->registers, i, sw_number_at(self->thread->context, WORD + i * WORD, WORD));
    self->pc = SW_ARM64_PC;
    self->sp = SW_ARM64_SP;
    self->fp = SW_ARM64_FP;
    /* A signature takes the bits that no address uses, and the dump does not say how many those are. */
    const sw_minidump *dump = self->dump;
    const sw_minidump_module *last = dump->modules.count ? &dump->modules.items[dump->modules.count - 1] : NULL;
    uint64_t used = (last ? last->address + last->size : 0) | self->thread->stack.address | UINT32_MAX;
    self->address_mask = UINT64_MAX >> __builtin_clzll(used);
}

sw_status sw_stack_walk_run(const sw_minidump *dump, const sw_minidump_thread *thread, sw_resolver *resolver,
                            size_t depth_max, sw_stack_walk *walk, sw_error *error)
{
    walk->code_frames.count = 0;
    walk->cut = false;
    if (!thread->has_pc)
        return SW_OK;
    if (!SW_VEC_PUSH(&walk->code_frames, (sw_walked_frame){thread->pc, SW_TRUST_CONTEXT}))
        return SW_FAIL_MEMORY(error);
    if (dump->cpu == SW_CPU_OTHER)
        return SW_OK;

    walker self = {.dump = dump, .thread = thread, .resolver = resolver, .trust = SW_TRUST_CONTEXT, .error = error};
    (dump->cpu == SW_CPU_X86_64 ? load_x86_64 : load_arm64)(&self);
    while (!walk->cut && step(&self)) {
        walk->cut = walk->code_frames.count >= depth_max;
        sw_walked_frame caller = {self.registers.values[self.pc], self.trust};
        if (!walk->cut && !SW_VEC_PUSH(&walk->code_frames, caller))
            return SW_FAIL_MEMORY(error);
    }
    return self.status;
}
