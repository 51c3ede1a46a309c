#include "stack/walk.h"

#include <errno.h>
#include <pthread.h>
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
#define RETURN_ADDRESS_BITS UINTPTR_MAX

static uintptr_t numbered_register(const ucontext_t *context, uint8_t number)
{
    static const uint8_t places[SW_REGISTER_COUNT] = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                                                      REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                                      REG_R12, REG_R13, REG_R14, REG_R15};
    return (uintptr_t)context->uc_mcontext.gregs[places[number]];
}

#else

#if defined(__aarch64__)
#define HAS_REGISTERS true
#define SAVED_PC offsetof(ucontext_t, uc_mcontext.pc)
#define SAVED_SP offsetof(ucontext_t, uc_mcontext.sp)
#define SAVED_FP offsetof(ucontext_t, uc_mcontext.regs[29])
#define RETURN_ADDRESS_BITS (UINTPTR_MAX >> 16) /* the rest may be a signature */
#else
#define HAS_REGISTERS false
#define SAVED_PC 0
#define SAVED_SP 0
#define SAVED_FP 0
#define RETURN_ADDRESS_BITS UINTPTR_MAX
#endif

/* Only unwind tables name registers. */
static uintptr_t numbered_register(const ucontext_t *context, uint8_t number)
{
    (void)context;
    (void)number;
    return 0;
}

#endif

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
        if (rule.cfa == SW_CFA_INJECTED && rule.offset == WORD)
            sw_walk_step(&walk);
    }
    return walk;
}

/* On both processors the return address is the word below `cfa`. */
static bool return_to_caller(sw_walk *walk, uintptr_t cfa, uintptr_t caller_fp)
{
    uintptr_t return_address;
    if (cfa <= walk->sp || !read_word(walk, cfa - WORD, &return_address) || return_address < SMALLEST_PAGE)
        return false;
    walk->address = (return_address & RETURN_ADDRESS_BITS) - 1;
    walk->sp = cfa;
    walk->fp = caller_fp;
    return true;
}

static bool step_by_frame_pointer(sw_walk *walk)
{
    /* Where all code keeps frame pointers, a null one ends the chain. Where it does not, that proves nothing. */
    walk->reached_root = !SW_UNWIND_TABLES_SUPPORTED && !walk->fp;
    uintptr_t caller_fp;
    return walk->fp - walk->sp <= FRAME_POINTER_STEP_MAX && read_word(walk, walk->fp, &caller_fp) &&
           return_to_caller(walk, walk->fp + 2 * WORD, caller_fp);
}

static bool step_to_other_stack(sw_walk *walk)
{
    enter_stack(walk, walk->fp);
    return step_by_frame_pointer(walk);
}

/* The interrupted code may be on another stack than its handler. */
static bool step_out_of_signal(sw_walk *walk)
{
    uintptr_t pc;
    uintptr_t sp;
    if (!read_word(walk, walk->sp + SAVED_PC, &pc) || !read_word(walk, walk->sp + SAVED_SP, &sp) ||
        !read_word(walk, walk->sp + SAVED_FP, &walk->fp))
        return false;
    walk->address = pc;
    enter_stack(walk, sp);
    return true;
}

static bool find_cfa(sw_walk *walk, sw_unwind_rule rule, uintptr_t *cfa)
{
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
    if (!return_to_caller(walk, cfa, caller_fp))
        return false;
    walk->address += rule.cfa == SW_CFA_INJECTED;
    return true;
}

bool sw_walk_step(sw_walk *walk)
{
    sw_module *module = sw_module_map_find(walk->modules, walk->address);
    sw_unwind_rule rule = {.cfa = SW_CFA_NO_RULE};
    if (module)
        rule = sw_module_unwind_rule(module, walk->address);
    else if (walk->copy)
        rule = walk->copy->find_rule(walk->copy->context, walk);
    walk->met_unknown_code |= !module || module->lacks_table;

    bool moved = false;
    if (rule.cfa == SW_CFA_ROOT)
        walk->reached_root = true;
    else if (!module && walk->is_stray)
        moved = return_to_caller(walk, walk->sp + WORD, walk->fp);
    else if (rule.cfa == SW_CFA_NO_RULE)
        moved = step_by_frame_pointer(walk);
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
