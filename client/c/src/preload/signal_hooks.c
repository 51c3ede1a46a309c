/* Keeps the sampler's and the crash handler's places without the program noticing. SIGPROF stays the sampler's. For a
 * crash signal the program's own handler comes first, and the crash handler stands in for the default action. */
#include "preload/preload.h"

#include "base/imports.h"
#include "base/shared_signal.h"
#include "crash/crash.h"

static __typeof__(sigaction) *original_sigaction;
static __typeof__(signal) *original_signal;
static __typeof__(signal) *original_sysv_signal;

static int hooked_sigaction(int number, const struct sigaction *action, struct sigaction *replaced)
{
    if (number == SIGPROF && sw_preload_is_profiling()) {
        sw_shared_signal_exchange(action, replaced);
        return 0;
    }
    /* Otherwise the time in the handler would be charged to whatever it had interrupted. An alternate stack may have no
     * room for a second signal. */
    struct sigaction sampled;
    if (action && !(action->sa_flags & SA_ONSTACK) && !sw_crash_is_signal(number) && sw_preload_is_profiling()) {
        sampled = *action;
        sigdelset(&sampled.sa_mask, SIGPROF);
        action = &sampled;
    }
    struct sigaction previous;
    bool is_stood_in = action && action->sa_handler == SIG_DFL && sw_crash_stand_in(number, &previous);
    int result = is_stood_in ? 0 : original_sigaction(number, action, &previous);
    if (result == 0 && replaced)
        *replaced = sw_crash_is_stand_in(number, &previous) ? (struct sigaction){.sa_handler = SIG_DFL} : previous;
    return result;
}

static sighandler_t set_handler(__typeof__(signal) *original, int number, sighandler_t handler, int flags)
{
    if (number != SIGPROF && !sw_crash_is_signal(number))
        return original(number, handler);
    struct sigaction previous;
    int result = hooked_sigaction(number, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, &previous);
    return result == 0 ? previous.sa_handler : SIG_ERR;
}

static sighandler_t hooked_signal(int number, sighandler_t handler)
{
    return set_handler(original_signal, number, handler, SA_RESTART);
}

/* What signal() means in a program that was built as strict ISO C. */
static sighandler_t hooked_sysv_signal(int number, sighandler_t handler)
{
    return set_handler(original_sysv_signal, number, handler, (int)SA_RESETHAND | SA_NODEFER);
}

void sw_preload_hook_signals(void)
{
    static const sw_import_hook hooks[] = {
        SW_IMPORT_HOOK(sigaction),
        SW_IMPORT_HOOK(signal),
        {"__sysv_signal", (sw_function)hooked_sysv_signal, (sw_function *)&original_sysv_signal},
    };
    sw_imports_hook(hooks, sizeof hooks / sizeof *hooks);
}
