#include "unit.h"

#include <alloca.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/system.h"
#include "stack/walk.h"

static sw_module_map *modules;

static int set_up(void **state)
{
    (void)state;
    modules = sw_module_map_create(NULL);
    return modules && sw_walk_prepare() ? 0 : -1;
}

static int tear_down(void **state)
{
    (void)state;
    sw_module_map_destroy(modules);
    return 0;
}

static const char *name_of(uintptr_t address)
{
    sw_module *module = sw_module_map_find(modules, address);
    return module ? sw_module_function_name(module, address) : NULL;
}

static void functions_are_named_from_their_own_file(void **state)
{
    (void)state;
    assert_string_equal(name_of((uintptr_t)tear_down), "tear_down");
    assert_string_equal(name_of((uintptr_t)sw_walk_step + 1), "sw_walk_step");
    assert_string_equal(name_of((uintptr_t)qsort), "qsort");
    assert_null(name_of((uintptr_t)&modules));
    assert_null(sw_module_map_create(modules));
}

static void another_build_of_the_file_gives_no_names(void **state)
{
    (void)state;
    const sw_module *program = sw_module_map_find(modules, (uintptr_t)tear_down);
    uint64_t address = (uintptr_t)tear_down - program->load_bias;
    assert_int_equal(strlen(program->build_id), 40);

    sw_elf_names names = sw_elf_names_load(program->path, "00ff");
    assert_null(sw_elf_names_find(&names, program->path, address));
    sw_elf_names_free(&names);

    names = sw_elf_names_load(program->path, program->build_id);
    assert_null(sw_elf_names_find(&names, "/bin/sh", address));
    assert_string_equal(sw_elf_names_find(&names, program->path, address), "tear_down");
    sw_elf_names_free(&names);
}

#ifdef __x86_64__

#define TRAP_FLAG 0x100

static volatile sig_atomic_t stepping;
static volatile uintptr_t expected_caller;
static volatile long steps;
static volatile long whole_stacks;

/* The processor traps after every instruction for as long as the flag is set. */
static void walk_at_trap(int number, siginfo_t *signal, void *context)
{
    (void)number;
    (void)signal;
    greg_t *flags = &((ucontext_t *)context)->uc_mcontext.gregs[REG_EFL];
    *flags = stepping ? *flags | TRAP_FLAG : *flags & ~TRAP_FLAG;
    int saved_errno = errno;
    bool passed_caller = false;
    sw_walk walk = sw_walk_begin(modules, context);
    for (int depth = 0; depth < 100 && sw_walk_step(&walk); depth++)
        passed_caller |= walk.address == expected_caller;
    steps++;
    whole_stacks += walk.reached_root && passed_caller;
    errno = saved_errno;
}

static int compare_texts(const void *left, const void *right)
{
    return strcmp(left, right);
}

/* Over-aligned, and of a size that is not constant: the compiler has to realign the stack and describe that. */
__attribute__((noinline)) static int sort_and_format(size_t size)
{
    _Alignas(64) char texts[5][8] = {"pear", "fig", "lime", "date", "plum"};
    char *out = alloca(size);
    qsort(texts, 5, sizeof *texts, compare_texts);
    return snprintf(out, size, "%s %.3f %d", texts[0], (double)size / 7, sw_now() > 0);
}

__attribute__((noinline)) static int step_through_work(bool step)
{
    static volatile size_t size = 100;
    expected_caller = (uintptr_t)__builtin_return_address(0) - 1;
    stepping = step;
    raise(SIGTRAP);
    int length = sort_and_format(size);
    stepping = false;
    return length;
}

static void every_instruction_has_a_whole_stack(void **state)
{
    (void)state;
    struct sigaction action = {.sa_sigaction = walk_at_trap, .sa_flags = SA_SIGINFO};
    assert_int_equal(sigaction(SIGTRAP, &action, NULL), 0);
    /* The first calls go through the dynamic linker, whose rules need a register that walks do not follow. */
    assert_int_equal(step_through_work(false), strlen("date 14.286 1"));
    assert_int_equal(step_through_work(true), strlen("date 14.286 1"));
    assert_true(steps > 1000);
    assert_int_equal(whole_stacks, steps);
}

#else

/* Each calls `inner`, if it calls at all, and has a breakpoint wherever its rule changes. */
typedef void stepped_function(void (*inner)(void));
stepped_function signed_without_frame_pointer, record_under_locals, moved_link, stub_without_table,
    record_without_table;
__asm__(
    ".pushsection .text\n"
    ".globl signed_without_frame_pointer, record_under_locals, moved_link, stub_without_table, record_without_table\n"
    "signed_without_frame_pointer: .cfi_startproc; .cfi_b_key_frame; hint 34; brk 0\n"
    "    hint 27; .cfi_negate_ra_state; brk 0\n"
    "    sub sp, sp, 4096; .cfi_def_cfa_offset 4096; brk 0\n"
    "    str x30, [sp, 24]; .cfi_offset 30, -4072; brk 0\n"
    "    str x29, [sp, 48]; .cfi_offset 29, -4048; mov x29, 77; brk 0\n"
    "    blr x0; brk 0\n"
    "    ldr x29, [sp, 48]; .cfi_restore 29; ldr x30, [sp, 24]; .cfi_restore 30; brk 0\n"
    "    add sp, sp, 4096; .cfi_def_cfa_offset 0; brk 0\n"
    "    hint 31; .cfi_negate_ra_state; brk 0\n"
    "    ret; .cfi_endproc\n"
    "record_under_locals: .cfi_startproc; hint 34\n"
    "    stp x29, x30, [sp, -96]!; .cfi_def_cfa_offset 96; .cfi_offset 29, -96; .cfi_offset 30, -88; brk 0\n"
    "    mov x29, sp; mov x1, x0; adr x0, 1f; blr x1; brk 0\n"
    "    ldp x29, x30, [sp], 96; .cfi_restore 29; .cfi_restore 30; .cfi_def_cfa_offset 0\n"
    "1:  hint 34; brk 0; ret; .cfi_endproc\n"
    "moved_link: .cfi_startproc; hint 34\n"
    "    mov x15, x30; .cfi_register 30, 15; mov x30, 0; brk 0\n"
    "    ret x15; .cfi_endproc\n"
    "stub_without_table: hint 34; brk 0; ret\n"
    "record_without_table: hint 34; brk 0\n"
    "    stp x29, x30, [sp, -64]!; mov x29, sp; brk 0\n"
    "    blr x0; brk 0\n"
    "    ldp x29, x30, [sp], 64; brk 0; ret\n"
    ".popsection\n");

static volatile uintptr_t expected_caller;
static volatile long steps;
static volatile long whole_stacks;
static volatile long depths;

static void count_walk(const ucontext_t *context, uintptr_t expected)
{
    bool passed = false;
    sw_walk walk = sw_walk_begin(modules, context);
    for (int depth = 0; depth < 100 && !passed && sw_walk_step(&walk); depth++) {
        passed = walk.address == expected;
        depths++;
    }
    for (int depth = 0; depth < 100 && sw_walk_step(&walk);)
        depth++;
    steps++;
    whole_stacks += walk.reached_root && passed;
}

static void walk_at_breakpoint(int number, siginfo_t *signal, void *context)
{
    (void)number;
    (void)signal;
    count_walk(context, expected_caller);
    ((ucontext_t *)context)->uc_mcontext.pc += 4;
}

static void walk_from_handler(int number, siginfo_t *signal, void *context)
{
    (void)number;
    (void)signal;
    ucontext_t own;
    getcontext(&own);
    count_walk(&own, ((ucontext_t *)context)->uc_mcontext.pc);
    ((ucontext_t *)context)->uc_mcontext.pc += 4;
}

/* Returns the sum, over the breakpoints, of the steps that it took to reach the expected address. */
__attribute__((noinline)) static long step_through(stepped_function *outer, stepped_function *inner, long breakpoints)
{
    expected_caller = (uintptr_t)__builtin_return_address(0) - 1;
    steps = whole_stacks = depths = 0;
    outer((void (*)(void))inner);
    assert_int_equal(steps, breakpoints);
    assert_int_equal(whole_stacks, breakpoints);
    return depths;
}

static void every_instruction_has_a_whole_stack(void **state)
{
    (void)state;
    struct sigaction action = {.sa_sigaction = walk_at_breakpoint, .sa_flags = SA_SIGINFO};
    assert_int_equal(sigaction(SIGTRAP, &action, NULL), 0);
    assert_int_equal(step_through(signed_without_frame_pointer, moved_link, 10), 9 * 2 + 3);
    assert_int_equal(step_through(signed_without_frame_pointer, stub_without_table, 10), 9 * 2 + 3);
    assert_int_equal(step_through(record_under_locals, record_without_table, 8), 3 * 2 + 4 * 3 + 4);

    /* Through the handler, its return path, and on from a link register that only the signal frame has. */
    action.sa_sigaction = walk_from_handler;
    assert_int_equal(sigaction(SIGTRAP, &action, NULL), 0);
    assert_int_equal(step_through(signed_without_frame_pointer, stub_without_table, 10), 10 * 2);
}

#endif

static ucontext_t context_at(uintptr_t pc, uintptr_t sp, uintptr_t fp)
{
    ucontext_t context = {0};
#ifdef __x86_64__
    context.uc_mcontext.gregs[REG_RIP] = (greg_t)pc;
    context.uc_mcontext.gregs[REG_RSP] = (greg_t)sp;
    context.uc_mcontext.gregs[REG_RBP] = (greg_t)fp;
#else
    context.uc_mcontext.pc = pc;
    context.uc_mcontext.sp = sp;
    context.uc_mcontext.regs[SW_REGISTER_FP] = fp;
#endif
    return context;
}

static void frame_pointers_lead_through_code_without_tables(void **state)
{
    (void)state;
    uintptr_t stack[6] = {0, (uintptr_t)&stack[4], 0x20001, 0, (uintptr_t)&stack[1], 0x30001};
    ucontext_t context = context_at(0x10000, (uintptr_t)stack, (uintptr_t)&stack[1]);
    sw_walk walk = sw_walk_begin(modules, &context);
    assert_true(sw_walk_step(&walk));
    assert_int_equal(walk.address, 0x20000);
    assert_true(sw_walk_step(&walk));
    assert_int_equal(walk.address, 0x30000);
    /* The chain now loops back. */
    assert_false(sw_walk_step(&walk));
    assert_false(walk.reached_root);
}

/* A page of pointers to code and to its neighbours, between two pages that must not be read. */
static void wrong_registers_never_cause_a_bad_read(void **state)
{
    (void)state;
    const size_t page = (size_t)getpagesize();
    char *pages = mmap(NULL, 3 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_int_equal(mprotect(pages + page, page, PROT_READ | PROT_WRITE), 0);
    const sw_module *libc = sw_module_map_find(modules, (uintptr_t)qsort);
    uintptr_t *words = (uintptr_t *)(pages + page);
    uint64_t seed = 2;
    for (size_t at = 0; at < page / sizeof *words; at++) {
        uint64_t random = next_random(&seed);
        words[at] = random % 3 ? libc->start + random % (libc->end - libc->start)
                               : (uintptr_t)pages + random % (3 * page) / 8 * 8;
    }
    size_t total_depth = 0;
    for (int round = 0; round < 5000; round++) {
        uintptr_t sp = (uintptr_t)pages + next_random(&seed) % (3 * page) / 4 * 4;
        ucontext_t context = context_at(words[round % 512], sp, sp + next_random(&seed) % page / 8 * 8);
        sw_walk walk = sw_walk_begin(modules, &context);
        for (int depth = 0; depth < 1024 && sw_walk_step(&walk); depth++)
            total_depth++;
    }
    assert_true(total_depth > 500);
    munmap(pages, 3 * page);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(functions_are_named_from_their_own_file),
        cmocka_unit_test(another_build_of_the_file_gives_no_names),
        cmocka_unit_test(every_instruction_has_a_whole_stack),
        cmocka_unit_test(frame_pointers_lead_through_code_without_tables),
        cmocka_unit_test(wrong_registers_never_cause_a_bad_read),
    };
    return cmocka_run_group_tests_name("client walk", tests, set_up, tear_down);
}
