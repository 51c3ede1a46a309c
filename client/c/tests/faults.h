/* Ways to crash, for the programs that the crash tests run. */
#pragma once

#include <signal.h>
#include <string.h>

#include "host.h"

/* Safe in a signal handler. */
static inline void say(const char *line)
{
    if (write(STDOUT_FILENO, line, strlen(line)) < 0)
        _exit(1);
}

/* Only the programs that crash use these. */
#define FAULT __attribute__((noinline, unused))

FAULT static void hot_before_the_end(long duration_ms)
{
    burn(duration_ms);
}

FAULT static void write_to_nowhere(void)
{
    static int *volatile nowhere;
    *nowhere = 1; /* NOLINT(clang-analyzer-core.NullDereference): this is the crash */
}

FAULT static void recurse_for_ever(void) /* NOLINT(misc-no-recursion) */
{
    static volatile bool deeper = true;
    volatile char ballast[256];
    ballast[0] = 1;
    if (deeper && ballast[0])
        recurse_for_ever();
    STAY_ON_STACK();
}

FAULT static void *overflow_stack(void *unused)
{
    recurse_for_ever();
    return unused;
}
