/* Some programs go round the C library's own functions with syscall(2). Chromium does so to reset every signal between
 * fork and exec, where the sampler's next tick would then end the child. */
#include "preload/preload.h"

#include <signal.h>
#include <stdint.h>
#include <string.h>
#include <sys/syscall.h>

#include "base/imports.h"
#include "base/seccomp.h"
#include "base/shared_signal.h"

/* As rt_sigaction takes it on x86-64 and AArch64. */
typedef struct {
    sighandler_t handler;
    unsigned long flags;
    void (*restorer)(void);
    uint64_t mask;
} kernel_action;

/* It takes any number of words, which these processors pass as they would a fixed number. */
static long (*original_syscall)(long, long, long, long, long, long, long);

static void exchange_sigprof(const kernel_action *given, kernel_action *replaced)
{
    struct sigaction action = {0};
    struct sigaction previous;
    if (given) {
        action.sa_handler = given->handler;
        action.sa_flags = (int)given->flags;
        action.sa_restorer = given->restorer;
        memcpy(&action.sa_mask, &given->mask, sizeof given->mask);
    }
    sw_shared_signal_exchange(given ? &action : NULL, &previous);
    if (replaced) {
        *replaced = (kernel_action){previous.sa_handler, (unsigned)previous.sa_flags, previous.sa_restorer, 0};
        memcpy(&replaced->mask, &previous.sa_mask, sizeof replaced->mask);
    }
}

static long hooked_syscall(long number, long first, long second, long third, long fourth, long fifth, long sixth)
{
    if (number == SYS_rt_sigaction && (int)first == SIGPROF && fourth == sizeof(uint64_t) &&
        sw_preload_is_profiling()) {
        /* NOLINTNEXTLINE(performance-no-int-to-ptr): the arguments are words. */
        exchange_sigprof((const kernel_action *)second, (kernel_action *)third);
        return 0;
    }
    sw_seccomp_note_call(number, first, second, third);
    return original_syscall(number, first, second, third, fourth, fifth, sixth);
}

void sw_preload_hook_syscall(void)
{
    static const sw_import_hook hooks[] = {SW_IMPORT_HOOK(syscall)};
    sw_imports_hook(hooks, sizeof hooks / sizeof *hooks);
}
