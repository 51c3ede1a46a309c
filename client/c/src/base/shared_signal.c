#include "base/shared_signal.h"

#include <stdatomic.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

/* A new action goes in the next place, so a handler that is reading the current one is not disturbed. */
#define PLACES 4
static struct sigaction actions[PLACES];
static atomic_uint current;

void sw_shared_signal_exchange(const struct sigaction *action, struct sigaction *replaced)
{
    unsigned place = current;
    if (action) {
        actions[(place + 1) % PLACES] = *action;
        current = place + 1;
    }
    if (replaced)
        *replaced = actions[place % PLACES];
}

void sw_shared_signal_forward(siginfo_t *signal, void *context)
{
    const struct sigaction *action = &actions[current % PLACES];
    if (action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN)
        sw_signal_call_handler(action, signal, context);
}

void sw_signal_call_handler(const struct sigaction *action, siginfo_t *signal, void *context)
{
    sigset_t mask;
    sigorset(&mask, &((ucontext_t *)context)->uc_sigmask, &action->sa_mask);
    if (!(action->sa_flags & SA_NODEFER))
        sigaddset(&mask, signal->si_signo);
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask, NULL, (size_t)NSIG / 8);
    if (action->sa_flags & SA_SIGINFO)
        action->sa_sigaction(signal->si_signo, signal, context);
    else
        action->sa_handler(signal->si_signo);
}
