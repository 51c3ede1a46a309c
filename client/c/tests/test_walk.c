#include "unit.h"

#include <alloca.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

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

static ucontext_t context_at(uintptr_t pc, uintptr_t sp, uintptr_t fp)
{
    ucontext_t context = {0};
    context.uc_mcontext.gregs[REG_RIP] = (greg_t)pc;
    context.uc_mcontext.gregs[REG_RSP] = (greg_t)sp;
    context.uc_mcontext.gregs[REG_RBP] = (greg_t)fp;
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
    const size_t page = 4096;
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

#endif

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(functions_are_named_from_their_own_file),
        cmocka_unit_test(another_build_of_the_file_gives_no_names),
#ifdef __x86_64__
        cmocka_unit_test(every_instruction_has_a_whole_stack),
        cmocka_unit_test(frame_pointers_lead_through_code_without_tables),
        cmocka_unit_test(wrong_registers_never_cause_a_bad_read),
#endif
    };
    return cmocka_run_group_tests_name("client walk", tests, set_up, tear_down);
}
