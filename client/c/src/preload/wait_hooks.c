/* Only a parent learns what ended a process, and can read its clock once that is final, so it speaks for its children.
 * The C library calls these functions among themselves directly, so each needs its own hook. */
#include "preload/preload.h"

#include <errno.h>
#include <limits.h>
#include <sys/wait.h>

#include "base/imports.h"
#include "base/seccomp.h"
#include "crash/crash.h"
#include "supervise/writer.h"

static __typeof__(wait) *original_wait;
static __typeof__(waitpid) *original_waitpid;
static __typeof__(wait3) *original_wait3;
static __typeof__(wait4) *original_wait4;
static __typeof__(waitid) *original_waitid;

/* Waits as asked, but leaves the child to be waited for again. Returns it, 0 if there is none yet, or -1. */
static pid_t look_ahead(idtype_t kind, id_t which, int flags)
{
    siginfo_t ending = {0};
    if (original_waitid(kind, which, &ending, flags | WNOWAIT) != 0)
        return -1;
    bool was_killed = ending.si_code == CLD_KILLED || ending.si_code == CLD_DUMPED;
    if (ending.si_pid && (was_killed || ending.si_code == CLD_EXITED)) {
        sw_writer_note_child(ending.si_pid, was_killed ? ending.si_status : 0);
        sw_crash_note_child(ending.si_pid, was_killed ? ending.si_status : 0);
    }
    return ending.si_pid;
}

static pid_t hooked_wait4(pid_t which, int *status, int flags, struct rusage *usage)
{
    int host_errno = errno;
    if (sw_seccomp_forbids() || which == INT_MIN || (flags & (WEXITED | WNOWAIT)))
        return original_wait4(which, status, flags, usage);
    idtype_t kind = which > 0 ? P_PID : which == -1 ? P_ALL : P_PGID;
    pid_t child = look_ahead(kind, (id_t)(which < 0 ? -which : which), flags | WEXITED);
    if (child == 0 || (child < 0 && errno == EINTR))
        return child;
    /* Another thread may take that child first. */
    child = child > 0 ? original_wait4(child, status, flags | WNOHANG, usage) : 0;
    errno = host_errno;
    return child > 0 ? child : original_wait4(which, status, flags, usage);
}

static pid_t hooked_wait3(int *status, int flags, struct rusage *usage)
{
    return hooked_wait4(-1, status, flags, usage);
}

static pid_t hooked_waitpid(pid_t which, int *status, int flags)
{
    return hooked_wait4(which, status, flags, NULL);
}

static pid_t hooked_wait(int *status)
{
    return hooked_wait4(-1, status, 0, NULL);
}

static int hooked_waitid(idtype_t kind, id_t which, siginfo_t *ending, int flags)
{
    int host_errno = errno;
    if (!sw_seccomp_forbids() && look_ahead(kind, which, flags) < 0 && errno == EINTR)
        return -1;
    errno = host_errno;
    return original_waitid(kind, which, ending, flags);
}

void sw_preload_hook_waits(void)
{
    static const sw_import_hook hooks[] = {SW_IMPORT_HOOK(wait), SW_IMPORT_HOOK(waitpid), SW_IMPORT_HOOK(wait3),
                                           SW_IMPORT_HOOK(wait4), SW_IMPORT_HOOK(waitid)};
    sw_imports_hook(hooks, sizeof hooks / sizeof *hooks);
}
