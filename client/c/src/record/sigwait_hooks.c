#include "record/sigwait_hooks.h"

#include <signal.h>
#include <sys/signalfd.h>

#include "base/imports.h"
#include "base/seccomp.h"
#include "record/sampler.h"

static __typeof__(sigwait) *original_sigwait;
static __typeof__(sigwaitinfo) *original_sigwaitinfo;
static __typeof__(sigtimedwait) *original_sigtimedwait;
static __typeof__(signalfd) *original_signalfd;

/* `wanted`, or a copy of it in `room`. A program that waits for SIGPROF alone means just that. */
static const sigset_t *without_sigprof(const sigset_t *wanted, sigset_t *room)
{
    if (!wanted || sigismember(wanted, SIGPROF) != 1 || sw_seccomp_forbids() || !sw_sampler_owns_signal())
        return wanted;
    *room = *wanted;
    sigdelset(room, SIGPROF);
    return sigisemptyset(room) ? wanted : room;
}

static int hooked_sigwait(const sigset_t *wanted, int *number)
{
    sigset_t room;
    return original_sigwait(without_sigprof(wanted, &room), number);
}

static int hooked_sigwaitinfo(const sigset_t *wanted, siginfo_t *signal)
{
    sigset_t room;
    return original_sigwaitinfo(without_sigprof(wanted, &room), signal);
}

static int hooked_sigtimedwait(const sigset_t *wanted, siginfo_t *signal, const struct timespec *timeout)
{
    sigset_t room;
    return original_sigtimedwait(without_sigprof(wanted, &room), signal, timeout);
}

static int hooked_signalfd(int descriptor, const sigset_t *wanted, int flags)
{
    sigset_t room;
    return original_signalfd(descriptor, without_sigprof(wanted, &room), flags);
}

void sw_sigwait_hooks_install(void)
{
    static const sw_import_hook hooks[] = {SW_IMPORT_HOOK(sigwait), SW_IMPORT_HOOK(sigwaitinfo),
                                           SW_IMPORT_HOOK(sigtimedwait), SW_IMPORT_HOOK(signalfd)};
    sw_imports_hook(hooks, sizeof hooks / sizeof *hooks);
}
