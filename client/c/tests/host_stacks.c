/* Burns CPU at the end of stacks that are hard to walk. Usage: host_stacks PLUGIN */
#include "host.h"

#include <dlfcn.h>
#include <signal.h>

#define BURN_MS 100

NOT_INLINED static void burn_at_leaf(void)
{
    burn(BURN_MS);
}

static int compare_slowly(const void *left, const void *right)
{
    burn_at_leaf();
    return *(const int *)left - *(const int *)right;
}

NOT_INLINED static void through_libc(void)
{
    int numbers[] = {2, 1};
    qsort(numbers, 2, sizeof *numbers, compare_slowly);
    REQUIRE(numbers[0] == 1);
}

static void handle_slowly(int number)
{
    (void)number;
    burn_at_leaf();
    STAY_ON_STACK();
}

NOT_INLINED static void through_signal_stack(void)
{
    static char memory[1 << 17];
    stack_t previous;
    REQUIRE(sigaltstack(&(stack_t){.ss_sp = memory, .ss_size = sizeof memory}, &previous) == 0);
    REQUIRE(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handle_slowly, .sa_flags = SA_ONSTACK}, NULL) == 0);
    raise(SIGUSR1);
    REQUIRE(sigaltstack(&previous, NULL) == 0);
}

/* NOLINTNEXTLINE(misc-no-recursion): a deep stack is its purpose. */
NOT_INLINED static void recurse(int depth)
{
    if (depth > 1)
        recurse(depth - 1);
    else
        burn_at_leaf();
    STAY_ON_STACK();
}

NOT_INLINED static void through_recursion(void)
{
    recurse(900);
    STAY_ON_STACK();
}

NOT_INLINED static void through_plugin(sw_profiler *profiler, const char *path)
{
    void *plugin = dlopen(path, RTLD_NOW);
    REQUIRE(plugin);
    flush_profiler(profiler);
    ((void (*)(long))dlsym(plugin, "burn_in_plugin"))(BURN_MS);
    dlclose(plugin);
}

/* Neither has an unwind table. The first keeps a frame pointer, and the second leaves a number in its place. */
void with_frame_pointer(void (*call)(void));
void with_nothing(void (*call)(void));
#ifdef __x86_64__
__asm__(".pushsection .text\n"
        ".type with_frame_pointer, @function\n"
        "with_frame_pointer: push %rbp; mov %rsp, %rbp; call *%rdi; pop %rbp; ret\n"
        ".size with_frame_pointer, . - with_frame_pointer\n"
        ".type with_nothing, @function\n"
        "with_nothing: push %rbp; mov $12344, %rbp; call *%rdi; pop %rbp; ret\n"
        ".size with_nothing, . - with_nothing\n"
        ".popsection\n");
#else
__asm__(".pushsection .text\n"
        ".globl with_frame_pointer, with_nothing\n"
        ".type with_frame_pointer, %function\n"
        "with_frame_pointer: stp x29, x30, [sp, -16]!; mov x29, sp; blr x0; ldp x29, x30, [sp], 16; ret\n"
        ".size with_frame_pointer, . - with_frame_pointer\n"
        ".type with_nothing, %function\n"
        "with_nothing: stp x29, x30, [sp, -16]!; mov x29, 12344; blr x0; ldp x29, x30, [sp], 16; ret\n"
        ".size with_nothing, . - with_nothing\n"
        ".popsection\n");
#endif

NOT_INLINED static void through_assembly(void)
{
    with_frame_pointer(burn_at_leaf);
    with_nothing(burn_at_leaf);
    STAY_ON_STACK();
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 2);
    sw_profiler *profiler = start_profiler();
    through_libc();
    through_signal_stack();
    flush_profiler(profiler);
    through_recursion();
    flush_profiler(profiler);
    recurse(3000);
    through_plugin(profiler, argv[1]);
    through_assembly();
    stop_profiler(profiler);
    return 0;
}
