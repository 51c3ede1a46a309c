#include "crash/minidump/stack_walk.h"

#include "crash/minidump/reader.h"
#include "symbols/index.h"
#include "symbols/unwind_rules.h"

#define FIRST_PAGE 4096
/* How many words a scan looks at. The innermost function may have anything on its stack. */
#define SCAN_WORDS 64
#define FIRST_SCAN_WORDS 1024
/* And how many more are looked at, only to tell whether the walk ends early. */
#define FAR_WORDS 4096
#define SYSTEM_ADDRESSES_MAX 2
/* Alignment may put a return address so many words past where a STACK WIN record has it. Any further is a guess. */
#define ALIGNMENT_WORDS 3
/* An address this close past the saved stack is taken for a part of it that was not saved. */
#define STACK_BYTES_MAX (UINT64_C(8) << 20)

typedef struct {
    const sw_minidump *dump;
    const sw_minidump_thread *thread;
    sw_resolver *resolver;
    unsigned pc, sp, fp;   /* register numbers */
    uint64_t address_mask; /* takes off the signature of a return address on arm64 */
    uint64_t word_size;
    sw_registers registers;
    sw_trust trust;  /* of the code frame that `registers` are of */
    bool is_chained; /* it was found by the chain of frame pointers */
    sw_status status;
    sw_error *error;
} walker;

/* What one way of finding the caller came to. */
typedef enum {
    NOT_FOUND,
    FOUND,
    NO_CALLER,
    CHAIN_ENDS,   /* but functions that keep no frame pointer may lie before its end */
    OUT_OF_REACH, /* there is one, or may well be */
} outcome;

static bool is_on_stack(const walker *self, uint64_t address)
{
    return address - self->thread->stack.address < self->thread->stack.bytes.size;
}

static bool is_past_stack(const walker *self, uint64_t address)
{
    return address - self->thread->stack.address - self->thread->stack.bytes.size < STACK_BYTES_MAX;
}

static bool read_word(const void *context, uint64_t address, uint64_t *word)
{
    const walker *self = context;
    const sw_memory_region *stack = &self->thread->stack;
    address &= self->word_size == 4 ? UINT32_MAX : UINT64_MAX;
    sw_slice bytes = is_on_stack(self, address) ? sw_slice_after(stack->bytes, address - stack->address)
                                                : sw_minidump_memory_at(self->dump, address);
    *word = sw_number_at(bytes, 0, self->word_size);
    return bytes.size >= self->word_size;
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
    sw_register_set(&caller, self->sp, self->word_size == 4 ? (uint32_t)sp : sp);
    self->registers = caller;
    self->trust = trust;
    self->is_chained = false;
    return FOUND;
}

/* Ends the walk early if there seem to be callers in the rest of the stack. Except on Windows, the system keeps a
 * few addresses of code above the outermost frame. */
static outcome end_walk(walker *self, uint64_t at, uint64_t end)
{
    size_t needed = strcmp(self->dump->os_name, "Windows") == 0 ? 1 : SYSTEM_ADDRESSES_MAX + 1;
    uint64_t word = 0;
    for (size_t words = FAR_WORDS; needed && words > 0 && at < end && is_on_stack(self, at); words--) {
        /* A thread's control block, which may be saved with its stack, starts with its own address. */
        if (!read_word(self, at, &word) || word == at)
            break;
        needed -= could_be_return_address(self, word & self->address_mask);
        at += self->word_size;
    }
    return needed ? NO_CALLER : OUT_OF_REACH;
}

/* On x86 the rules say only about where the return address is, so they are run for each place until one has it. */
static sw_trust search_return_address(walker *self, sw_slice program, sw_registers *caller)
{
    sw_registers callee = self->registers;
    for (uint64_t words = 0; words < SCAN_WORDS; words++) {
        sw_register_set(&callee, SW_X86_SEARCHED_BYTES, words * self->word_size);
        sw_registers found = preserved(self);
        sw_unwind_run(program, &callee, (sw_unwind_memory){read_word, self}, &found);
        uint64_t pc = found.values[SW_UNWIND_TO_RETURN];
        /* A system call leaves the address that it returns to, which is where the thread stands. */
        bool is_own = was_interrupted(self) && pc == callee.values[self->pc];
        if (sw_register_is_known(&found, SW_UNWIND_TO_RETURN) && !is_own && could_be_return_address(self, pc)) {
            *caller = found;
            return words <= ALIGNMENT_WORDS ? SW_TRUST_UNWIND_TABLE : SW_TRUST_SCAN;
        }
    }
    return SW_TRUST_UNWIND_TABLE;
}

static outcome follow_rules(walker *self)
{
    sw_registers *callee = &self->registers;
    uint64_t address = callee->values[self->pc] - !was_interrupted(self);
    const sw_index *index = index_at(self, &address);
    if (!index || index->facts.cpu != self->dump->cpu)
        return NOT_FOUND;
    sw_slice program = sw_index_string(&index->unwinding.programs, sw_index_find(&index->unwinding.rows, address));
    sw_registers caller = preserved(self);
    bool is_x86 = self->dump->cpu == SW_CPU_X86;
    if (is_x86 && !sw_register_is_known(callee, SW_X86_CALLEE_PARAMETER_BYTES))
        sw_register_set(callee, SW_X86_CALLEE_PARAMETER_BYTES, 0);
    if (is_x86)
        sw_register_set(callee, SW_X86_SEARCHED_BYTES, 0);
    uint64_t blank = sw_unwind_run(program, callee, (sw_unwind_memory){read_word, self}, &caller);
    if (blank >> SW_UNWIND_TO_RETURN & 1)
        return NO_CALLER;
    sw_trust trust = is_x86 && program.size ? search_return_address(self, program, &caller) : SW_TRUST_UNWIND_TABLE;
    if (!sw_register_is_known(&caller, SW_UNWIND_TO_CFA))
        return NOT_FOUND;
    if (!sw_register_is_known(&caller, SW_UNWIND_TO_RETURN))
        return is_past_stack(self, caller.values[SW_UNWIND_TO_CFA] - 1) && self->trust != SW_TRUST_SCAN ? OUT_OF_REACH
                                                                                                        : NOT_FOUND;

    uint64_t pc = caller.values[SW_UNWIND_TO_RETURN];
    uint64_t sp = caller.values[sw_register_is_known(&caller, self->sp) ? self->sp : SW_UNWIND_TO_CFA];
    caller.known &= (UINT64_C(1) << SW_REGISTERS) - 1;
    /* A signal's handler may have run on a stack of its own, which can be anywhere. */
    if (blank >> SW_UNWIND_TO_SIGNAL & 1)
        return arrive(self, caller, pc, sp, SW_TRUST_CONTEXT);
    /* On arm64 a function that calls nothing needs no stack. */
    bool may_stay = self->dump->cpu == SW_CPU_ARM64 && was_interrupted(self);
    pc &= self->address_mask;
    /* The rules of an entry point may not say that it is one, and then lead to a zero or a count of arguments. */
    if (pc < FIRST_PAGE)
        return NO_CALLER;
    if (is_on_stack(self, pc) || sp < callee->values[self->sp] + !may_stay)
        return self->dump->cpu == SW_CPU_X86_64 ? end_walk(self, callee->values[self->sp], UINT64_MAX) : NOT_FOUND;
    return arrive(self, caller, pc, sp, trust);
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
    if (self->dump->cpu != SW_CPU_ARM64) {
        /* Nothing tells that, unless the call itself went astray. */
        bool went_astray =
            values[self->pc] == self->dump->address && !sw_minidump_is_code(self->dump, values[self->pc]);
        if (!went_astray || !read_word(self, sp, &pc))
            return NOT_FOUND;
        sp += self->word_size;
    } else {
        uint64_t saved = 0;
        pc = values[SW_ARM64_LR] & self->address_mask;
        if (!sw_register_is_known(&self->registers, SW_ARM64_LR) || in_same_function(self, values[self->pc], pc - 1) ||
            (read_word(self, values[self->fp] + self->word_size, &saved) && (saved & self->address_mask) == pc))
            return NOT_FOUND;
    }
    return could_be_return_address(self, pc) ? arrive(self, preserved(self), pc, sp, SW_TRUST_FRAME_POINTER)
                                             : NOT_FOUND;
}

static bool is_in_main(walker *self)
{
    uint64_t address = self->registers.values[self->pc] - !was_interrupted(self);
    const sw_index *index = index_at(self, &address);
    uint32_t function = index ? sw_index_function_at(index, address) : 0;
    return function &&
           sw_slice_is(sw_index_string(&index->names.strings, index->names.scopes.items[function - 1].name), "main");
}

/* On each processor the frame pointer points at the caller's, and the return address follows. */
static outcome follow_frame_pointer(walker *self)
{
    uint64_t fp = self->registers.values[self->fp];
    uint64_t caller_fp = 0;
    uint64_t pc = 0;
    uint64_t ignored = 0;
    if (!sw_register_is_known(&self->registers, self->fp) || fp % self->word_size != 0 ||
        fp < self->registers.values[self->sp] || fp > UINT64_MAX - 2 * self->word_size ||
        !read_word(self, fp, &caller_fp) || !read_word(self, fp + self->word_size, &pc))
        return NOT_FOUND;
    pc &= self->address_mask;
    bool chain_goes_on = caller_fp >= fp + 2 * self->word_size && read_word(self, caller_fp, &ignored);
    bool keeps_chain = self->dump->cpu != SW_CPU_X86_64;
    if (keeps_chain && caller_fp == 0 && pc == 0)
        return self->dump->cpu == SW_CPU_ARM64 && !self->is_chained && !is_in_main(self) ? CHAIN_ENDS : NO_CALLER;
    /* x86-64 code often keeps other things in that register, so one link alone proves too little there. */
    if (!chain_goes_on && !(keeps_chain && could_be_return_address(self, pc)))
        return NOT_FOUND;
    /* Compiled scripts lie in no module. */
    if (pc < FIRST_PAGE || pc >> 56 || is_on_stack(self, pc) ||
        (sw_minidump_module_at(self->dump, pc) && !could_be_return_address(self, pc)))
        return NOT_FOUND;
    sw_registers caller = {0};
    sw_register_set(&caller, self->fp, caller_fp);
    arrive(self, caller, pc, fp + 2 * self->word_size, SW_TRUST_FRAME_POINTER);
    self->is_chained = true;
    return FOUND;
}

/* Looks below `end`. */
static outcome scan(walker *self, uint64_t end)
{
    const sw_registers *callee = &self->registers;
    /* After an overflow, the stack pointer is below all that could be saved. */
    uint64_t at = callee->values[self->sp];
    uint64_t word = 0;
    if (!read_word(self, at, &word))
        at = SW_MAX(at, self->thread->stack.address);
    uint64_t first = at;
    size_t words = was_interrupted(self) ? FIRST_SCAN_WORDS : SCAN_WORDS;
    for (; words > 0 && at < end && read_word(self, at, &word); words--, at += self->word_size) {
        if (!could_be_return_address(self, word & self->address_mask))
            continue;
        sw_registers caller = {0};
        uint64_t fp = callee->values[self->fp];
        if (sw_register_is_known(callee, self->fp) &&
            (fp > at || (fp == at - self->word_size && read_word(self, fp, &fp))))
            sw_register_set(&caller, self->fp, fp);
        return arrive(self, caller, word, at + self->word_size, SW_TRUST_SCAN);
    }
    /* None of the stack was saved, or a chain of frame pointers leads out of what was. */
    if ((was_interrupted(self) && !read_word(self, first, &word)) ||
        (self->is_chained && is_past_stack(self, callee->values[self->fp])))
        return OUT_OF_REACH;
    return end_walk(self, at, end);
}

static outcome step(walker *self)
{
    outcome result = follow_rules(self);
    if (result == NOT_FOUND)
        result = follow_call(self);
    if (result == NOT_FOUND)
        result = follow_frame_pointer(self);
    if (result == CHAIN_ENDS)
        return scan(self, self->registers.values[self->fp]);
    return result == NOT_FOUND ? scan(self, UINT64_MAX - self->word_size) : result;
}

static void load_x86(walker *self)
{
    /* Where the context has eax, ecx, edx, ebx, esp, ebp, esi, edi and eip. */
    static const uint8_t offsets[] = {176, 172, 168, 164, 196, 180, 160, 156, 184};
    for (unsigned i = 0; i < SW_COUNT(offsets); i++)
        sw_register_set(&self->registers, i, sw_number_at(self->thread->context, offsets[i], 4));
    self->pc = SW_X86_EIP;
    self->sp = SW_X86_ESP;
    self->fp = SW_X86_EBP;
    self->word_size = 4;
    self->address_mask = UINT32_MAX;
}

static void load_x86_64(walker *self)
{
    /* The context's order, from byte 120: rax rcx rdx rbx rsp rbp rsi rdi, r8 to r15, rip. */
    static const uint8_t numbers[] = {0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15, 16};
    for (size_t i = 0; i < SW_COUNT(numbers); i++)
        sw_register_set(&self->registers, numbers[i], sw_number_at(self->thread->context, 120 + i * 8, 8));
    self->pc = SW_X86_64_RIP;
    self->sp = SW_X86_64_RSP;
    self->fp = SW_X86_64_RBP;
    self->address_mask = UINT64_MAX;
}

static void load_arm64(walker *self)
{
    for (unsigned i = 0; i <= SW_ARM64_PC; i++)
        sw_register_set(&self->registers, i, sw_number_at(self->thread->context, 8 + i * 8, 8));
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
    if ((walk->cut = dump->cpu == SW_CPU_OTHER))
        return SW_OK;

    walker self = {.dump = dump,
                   .thread = thread,
                   .resolver = resolver,
                   .word_size = 8,
                   .trust = SW_TRUST_CONTEXT,
                   .error = error};
    (dump->cpu == SW_CPU_X86_64 ? load_x86_64 : dump->cpu == SW_CPU_X86 ? load_x86 : load_arm64)(&self);
    for (outcome result; !walk->cut && (result = step(&self)) != NO_CALLER && self.status == SW_OK;) {
        walk->cut = result == OUT_OF_REACH || walk->code_frames.count >= depth_max;
        sw_walked_frame caller = {self.registers.values[self.pc], self.trust};
        if (!walk->cut && !SW_VEC_PUSH(&walk->code_frames, caller))
            return SW_FAIL_MEMORY(error);
    }
    return self.status;
}
