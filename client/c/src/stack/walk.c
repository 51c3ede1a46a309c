#include "stack/walk.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

#define WORD sizeof(uintptr_t)
#define SMALLEST_PAGE ((uintptr_t)4096)

/* Functions may keep data this far below the stack pointer. Their epilogues leave popped registers there, which the
 * tables go on pointing at. */
#define RED_ZONE 128

/* Where the frame pointer may be any number at all, a longer step than this is taken for a wrong one. */
#define FRAME_POINTER_STEP_MAX ((uintptr_t)1 << 20)

static _Atomic uintptr_t main_stack_high;

/* rt_sigprocmask copies the new mask in before it checks the operation, so with an invalid one it only tests memory. */
bool sw_walk_can_read(uintptr_t address)
{
    return syscall(SYS_rt_sigprocmask, -1, address, NULL, sizeof(uint64_t)) < 0 && errno == EINVAL;
}

static void enter_stack(sw_walk *walk, uintptr_t sp)
{
    /* The C library puts a thread's descriptor at the top of its stack. Only the main thread's lies below. */
    uintptr_t descriptor = (uintptr_t)pthread_self();
    walk->sp = sp;
    walk->stack_low = sp > SMALLEST_PAGE + RED_ZONE ? sp - RED_ZONE : SMALLEST_PAGE;
    walk->stack_high = sp < descriptor ? descriptor : atomic_load_explicit(&main_stack_high, memory_order_relaxed);
    /* qemu-user maps memory above the main stack, and a coroutine or a handler may run there. */
    if (sp >= walk->stack_high)
        walk->stack_high = UINTPTR_MAX;
}

bool sw_stack_copy_read(const sw_stack_copy *copy, uintptr_t address, uintptr_t *word)
{
    if (address % WORD || copy->size < WORD || address - copy->start > copy->size - WORD)
        return false;
    __builtin_memcpy(word, copy->bytes + (address - copy->start), WORD);
    return true;
}

/* Other functions' variables lie between the words of interest, and a wrong rule may land on their guards. */
__attribute__((no_sanitize("address", "thread"))) static bool read_word(sw_walk *walk, uintptr_t address,
                                                                        uintptr_t *word)
{
    if (walk->copy)
        return sw_stack_copy_read(walk->copy, address, word);
    if (address % WORD || address < walk->stack_low || address >= walk->stack_high)
        return false;
    uintptr_t page = address & ~(SMALLEST_PAGE - 1);
    if (page != walk->readable_page && !sw_walk_can_read(address))
        return false;
    walk->readable_page = page;
    *word = *(const uintptr_t *)address; /* NOLINT(performance-no-int-to-ptr): registers hold integers. */
    return true;
}

#if defined(__x86_64__)

#define HAS_REGISTERS true
#define SAVED_PC offsetof(ucontext_t, uc_mcontext.gregs[REG_RIP])
#define SAVED_SP offsetof(ucontext_t, uc_mcontext.gregs[REG_RSP])
#define SAVED_FP offsetof(ucontext_t, uc_mcontext.gregs[REG_RBP])
#define SAVED_LINK 0
#define CONTEXT_IN_SIGNAL_FRAME 0

static uintptr_t numbered_register(const ucontext_t *context, uint8_t number)
{
    static const uint8_t places[SW_REGISTER_COUNT] = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                                                      REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                                      REG_R12, REG_R13, REG_R14, REG_R15};
    return (uintptr_t)context->uc_mcontext.gregs[places[number]];
}

#elif defined(__aarch64__)

#define HAS_REGISTERS true
#define SAVED_PC offsetof(ucontext_t, uc_mcontext.pc)
#define SAVED_SP offsetof(ucontext_t, uc_mcontext.sp)
#define SAVED_FP offsetof(ucontext_t, uc_mcontext.regs[SW_REGISTER_FP])
#define SAVED_LINK offsetof(ucontext_t, uc_mcontext.regs[SW_REGISTER_LINK])
#define CONTEXT_IN_SIGNAL_FRAME sizeof(siginfo_t)

static uintptr_t numbered_register(const ucontext_t *context, uint8_t number)
{
    return number == SW_REGISTER_SP ? context->uc_mcontext.sp : context->uc_mcontext.regs[number];
}

#else

#define HAS_REGISTERS false
#define SAVED_PC 0
#define SAVED_SP 0
#define SAVED_FP 0
#define SAVED_LINK 0
#define CONTEXT_IN_SIGNAL_FRAME 0

static uintptr_t numbered_register(const ucontext_t *context, uint8_t number)
{
    (void)context;
    (void)number;
    return 0;
}

#endif

/* Which bits hold a signature depends on the kernel's address size, so the processor is asked. */
static uintptr_t without_signature(uintptr_t return_address)
{
#ifdef __aarch64__
    register uintptr_t link __asm__("x30") = return_address;
    __asm__("hint 7" : "+r"(link)); /* xpaclri, which does nothing on a processor that cannot sign */
    return link;
#else
    return return_address;
#endif
}

static uintptr_t saved_register(const ucontext_t *context, size_t offset)
{
    uintptr_t value;
    __builtin_memcpy(&value, (const char *)context + offset, sizeof value);
    return value;
}

bool sw_walk_prepare(void)
{
    /* The kernel puts the program's file name above everything else on the main stack. */
    uintptr_t high = getauxval(AT_EXECFN);
    main_stack_high = high;
    return HAS_REGISTERS && high && sw_walk_can_read((uintptr_t)&high) && !sw_walk_can_read(WORD);
}

static sw_walk begin_at(const ucontext_t *context)
{
    sw_walk walk = {
        .context = context, .address = saved_register(context, SAVED_PC), .fp = saved_register(context, SAVED_FP)};
    walk.link = SW_HAS_LINK_REGISTER ? saved_register(context, SAVED_LINK) : 0;
    enter_stack(&walk, saved_register(context, SAVED_SP));
    return walk;
}

sw_walk sw_walk_begin_copy(sw_stack_copy *copy, const ucontext_t *context)
{
    sw_walk walk = begin_at(context);
    walk.copy = copy;
    copy->start = walk.sp;
    return walk;
}

sw_walk sw_walk_begin(const sw_module_map *modules, const ucontext_t *context)
{
    sw_walk walk = begin_at(context);
    walk.modules = modules;
    /* When Go preempts a goroutine, a signal that is waiting meets the call that was made up before that has run. */
    sw_module *module = sw_module_map_find(modules, walk.address);
    if (module && module->go.function_count) {
        sw_unwind_rule rule = sw_module_unwind_rule(module, walk.address);
        if (rule.cfa == SW_CFA_INJECTED && rule.offset == SW_CALL_BYTES)
            sw_walk_step(&walk);
    }
    return walk;
}

static bool return_to(sw_walk *walk, uintptr_t return_address, uintptr_t cfa, uintptr_t caller_fp)
{
    return_address = without_signature(return_address);
    if (cfa < walk->sp || return_address < SMALLEST_PAGE)
        return false;
    walk->address = return_address - 1;
    walk->sp = cfa;
    walk->fp = caller_fp;
    walk->link = 0;
    walk->sp_may_be_higher = false;
    return true;
}

static bool return_by_stack(sw_walk *walk, uintptr_t place, uintptr_t cfa, uintptr_t caller_fp)
{
    uintptr_t return_address;
    return cfa > walk->sp && read_word(walk, place, &return_address) && return_to(walk, return_address, cfa, caller_fp);
}

/* From code that has done nothing since it was called. */
static bool step_from_entry(sw_walk *walk)
{
    return SW_HAS_LINK_REGISTER ? return_to(walk, walk->link, walk->sp, walk->fp)
                                : return_by_stack(walk, walk->sp, walk->sp + WORD, walk->fp);
}

/* On both processors it points at a frame record: the caller's frame pointer, and then the return address. */
static bool step_by_frame_pointer(sw_walk *walk)
{
    uintptr_t caller_fp;
    /* Go for arm64 keeps its record one word below the stack pointer. */
    uintptr_t lowest = walk->sp - (SW_HAS_LINK_REGISTER ? WORD : 0);
    if (walk->fp - lowest > FRAME_POINTER_STEP_MAX || !read_word(walk, walk->fp, &caller_fp) ||
        !return_by_stack(walk, walk->fp + WORD, walk->fp + 2 * WORD, caller_fp))
        return false;
    walk->sp_may_be_higher = SW_HAS_LINK_REGISTER;
    return true;
}

static bool step_to_other_stack(sw_walk *walk)
{
    enter_stack(walk, walk->fp);
    return step_by_frame_pointer(walk);
}

/* The interrupted code may be on another stack than its handler. */
static bool step_out_of_signal(sw_walk *walk)
{
    uintptr_t context = walk->sp + CONTEXT_IN_SIGNAL_FRAME;
    uintptr_t pc;
    uintptr_t sp;
    if (!read_word(walk, context + SAVED_PC, &pc) || !read_word(walk, context + SAVED_SP, &sp) ||
        !read_word(walk, context + SAVED_FP, &walk->fp) ||
        (SW_HAS_LINK_REGISTER && !read_word(walk, context + SAVED_LINK, &walk->link)))
        return false;
    walk->address = pc;
    enter_stack(walk, sp);
    return true;
}

/* On arm64 no table describes the return path of a handler, so the signal frame is known by its shape: the context has
 * the vector registers' header, and the frame pointer leads past it to a record that repeats its x29 and x30. */
static bool is_at_signal_frame(sw_walk *walk)
{
#ifdef __aarch64__
    const uintptr_t vectors_header = (uintptr_t)sizeof(struct fpsimd_context) << 32 | FPSIMD_MAGIC;
    uintptr_t context = walk->sp + CONTEXT_IN_SIGNAL_FRAME;
    uintptr_t header;
    uintptr_t saved[2];
    uintptr_t record[2];
    return walk->fp >= context + sizeof(ucontext_t) &&
           read_word(walk, context + offsetof(ucontext_t, uc_mcontext.__reserved), &header) &&
           header == vectors_header && read_word(walk, context + SAVED_FP, &saved[0]) &&
           read_word(walk, context + SAVED_LINK, &saved[1]) && read_word(walk, walk->fp, &record[0]) &&
           read_word(walk, walk->fp + WORD, &record[1]) && saved[0] == record[0] && saved[1] == record[1];
#else
    (void)walk;
    return false;
#endif
}

static int64_t return_offset(sw_unwind_rule rule)
{
    return rule.return_kind == SW_RETURN_AT_CFA ? rule.return_place : -(int64_t)WORD;
}

static bool keeps_frame_record(sw_unwind_rule rule)
{
    return rule.fp == SW_FP_AT_CFA && rule.return_kind != SW_RETURN_IN_REGISTER &&
           return_offset(rule) == rule.fp_offset + (int64_t)WORD;
}

static bool find_cfa(sw_walk *walk, sw_unwind_rule rule, uintptr_t *cfa)
{
    if (walk->sp_may_be_higher && keeps_frame_record(rule)) {
        *cfa = walk->fp - (uintptr_t)rule.fp_offset;
        return true;
    }
    if (rule.cfa == SW_CFA_PLT) {
        *cfa = walk->sp + ((int32_t)(walk->address % 16) >= rule.offset ? 2 * WORD : WORD);
        return true;
    }
    if (rule.base == SW_REGISTER_SP)
        *cfa = walk->sp;
    else if (rule.base == SW_REGISTER_FP)
        *cfa = walk->fp;
    else if (walk->context)
        *cfa = numbered_register(walk->context, rule.base);
    else
        return false;
    *cfa += (uintptr_t)rule.offset;
    if (rule.cfa != SW_CFA_STORED)
        return true;
    if (!read_word(walk, *cfa, cfa))
        return false;
    *cfa += rule.addend;
    return true;
}

static bool return_by_rule(sw_walk *walk, sw_unwind_rule rule, uintptr_t cfa, uintptr_t caller_fp)
{
    if (rule.return_kind != SW_RETURN_IN_REGISTER)
        return return_by_stack(walk, cfa + (uintptr_t)return_offset(rule), cfa, caller_fp);
    if (rule.return_place == SW_REGISTER_LINK)
        return return_to(walk, walk->link, cfa, caller_fp);
    return walk->context &&
           return_to(walk, numbered_register(walk->context, (uint8_t)rule.return_place), cfa, caller_fp);
}

static bool step_by_rule(sw_walk *walk, sw_unwind_rule rule)
{
    uintptr_t cfa;
    if (!find_cfa(walk, rule, &cfa))
        return false;
    /* GCC's rules go on saying "at the frame pointer" after an epilogue has put the caller's back. */
    if (rule.fp == SW_FP_AT_FP && (walk->fp < walk->stack_low || walk->fp >= cfa))
        rule.fp = SW_FP_UNCHANGED;
    /* A copy lacks the red zone. What a rule still points at there has been put back in its register. */
    if (walk->copy && rule.fp == SW_FP_AT_CFA && cfa + (uintptr_t)rule.fp_offset < walk->copy->start)
        rule.fp = SW_FP_UNCHANGED;
    /* Losing the frame pointer matters only if a caller's rule needs it, and then that step fails. */
    uintptr_t caller_fp = rule.fp == SW_FP_UNCHANGED ? walk->fp : 0;
    if (rule.fp == SW_FP_AT_CFA || rule.fp == SW_FP_AT_FP)
        read_word(walk, (rule.fp == SW_FP_AT_CFA ? cfa : walk->fp) + (uintptr_t)rule.fp_offset, &caller_fp);
    if (!return_by_rule(walk, rule, cfa, caller_fp))
        return false;
    if (rule.cfa != SW_CFA_INJECTED)
        return true;
    walk->address++;
    /* To make up the call, Go has pushed the link register of the code that it interrupted. */
    if (SW_HAS_LINK_REGISTER) {
        read_word(walk, walk->sp, &walk->link);
        walk->sp += 2 * WORD;
    }
    return true;
}

static sw_unwind_rule find_rule(const sw_walk *walk, sw_module *module)
{
    if (module)
        return sw_module_unwind_rule(module, walk->address);
    return walk->copy ? walk->copy->find_rule(walk->copy->context, walk) : (sw_unwind_rule){.cfa = SW_CFA_NO_RULE};
}

/* arm64's PLT and vDSO have no tables. Any call that such code made would have left the link register pointing into it.
 * So one that points into code with a rule is the return address, and unless a frame record has it, there is no frame.
 */
static bool is_frameless_leaf(sw_walk *walk)
{
    if (!SW_HAS_LINK_REGISTER || !walk->link)
        return false;
    sw_walk caller = *walk;
    uintptr_t recorded;
    return step_from_entry(&caller) &&
           find_rule(&caller, sw_module_map_find(walk->modules, caller.address)).cfa != SW_CFA_NO_RULE &&
           !(read_word(walk, walk->fp + WORD, &recorded) && without_signature(recorded) == caller.address + 1);
}

static bool step_without_rule(sw_walk *walk)
{
    if (is_at_signal_frame(walk))
        return step_out_of_signal(walk);
    return is_frameless_leaf(walk) ? step_from_entry(walk) : step_by_frame_pointer(walk);
}

bool sw_walk_step(sw_walk *walk)
{
    sw_module *module = sw_module_map_find(walk->modules, walk->address);
    sw_unwind_rule rule = find_rule(walk, module);
    walk->met_unknown_code |= !module || module->lacks_table;

    bool moved = false;
    if (rule.cfa == SW_CFA_ROOT)
        walk->reached_root = true;
    else if (!module && walk->is_stray)
        moved = step_from_entry(walk);
    else if (rule.cfa == SW_CFA_NO_RULE)
        moved = step_without_rule(walk);
    else if (rule.cfa == SW_CFA_OTHER_STACK)
        moved = step_to_other_stack(walk);
    else if (rule.cfa == SW_CFA_SIGNAL)
        moved = step_out_of_signal(walk);
    else
        moved = step_by_rule(walk, rule);
    walk->context = NULL;
    walk->is_stray = false;
    return moved;
}
