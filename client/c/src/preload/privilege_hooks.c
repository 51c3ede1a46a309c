/* Some calls work only as long as a program has no threads that it does not know of. The profiler steps aside for them:
 * - The kernel refuses to move a process with several threads into a user or mount namespace.
 * - The C library repeats a change of user or group on every thread, and aborts if they do not all succeed alike. They
 *   may not, once the program has changed the capabilities of its own thread, as setpriv(1) does. */
#include "preload/preload.h"

#include <errno.h>
#include <grp.h>
#include <linux/capability.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/imports.h"

/* A thread that has been joined stays in its process for a moment longer. */
#define NAMESPACE_TRIES 100

static _Atomic uint32_t inherited_capabilities;

/* Those that concern users and groups are all in the first word. */
static uint32_t effective_capabilities(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    syscall(SYS_capget, &header, sets);
    return sets[0].effective;
}

static bool suspend_if_privileges_differ(void)
{
    return (prctl(PR_GET_SECUREBITS) > 0 || effective_capabilities() != inherited_capabilities) && sw_preload_suspend();
}

static int resume_if(bool suspended, int result)
{
    inherited_capabilities = effective_capabilities();
    if (suspended)
        sw_preload_resume();
    return result;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the last two are lists, with parentheses of their own. */
#define IDENTITY_HOOK(name, parameters, arguments)              \
    static __typeof__(name) *original_##name;                   \
    static int hooked_##name parameters                         \
    {                                                           \
        bool suspended = suspend_if_privileges_differ();        \
        return resume_if(suspended, original_##name arguments); \
    }

#define NAMESPACE_HOOK(name, parameters, arguments)                                                                  \
    static __typeof__(name) *original_##name;                                                                        \
    static int hooked_##name parameters                                                                              \
    {                                                                                                                \
        int result = original_##name arguments;                                                                      \
        if (result == 0 || errno != EINVAL || !sw_preload_suspend())                                                 \
            return result;                                                                                           \
        for (int tries = 0; (result = original_##name arguments) != 0 && errno == EINVAL && tries < NAMESPACE_TRIES; \
             tries++)                                                                                                \
            usleep(1000);                                                                                            \
        return resume_if(true, result);                                                                              \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

IDENTITY_HOOK(setuid, (uid_t user), (user))
IDENTITY_HOOK(seteuid, (uid_t user), (user))
IDENTITY_HOOK(setreuid, (uid_t real, uid_t effective), (real, effective))
IDENTITY_HOOK(setresuid, (uid_t real, uid_t effective, uid_t saved), (real, effective, saved))
IDENTITY_HOOK(setgid, (gid_t group), (group))
IDENTITY_HOOK(setegid, (gid_t group), (group))
IDENTITY_HOOK(setregid, (gid_t real, gid_t effective), (real, effective))
IDENTITY_HOOK(setresgid, (gid_t real, gid_t effective, gid_t saved), (real, effective, saved))
IDENTITY_HOOK(setgroups, (size_t count, const gid_t *groups), (count, groups))
IDENTITY_HOOK(initgroups, (const char *user, gid_t group), (user, group))
NAMESPACE_HOOK(unshare, (int flags), (flags))
NAMESPACE_HOOK(setns, (int file, int kind), (file, kind))

void sw_preload_hook_privileges(void)
{
    static const sw_import_hook hooks[] = {
        SW_IMPORT_HOOK(setuid),    SW_IMPORT_HOOK(seteuid),    SW_IMPORT_HOOK(setreuid), SW_IMPORT_HOOK(setresuid),
        SW_IMPORT_HOOK(setgid),    SW_IMPORT_HOOK(setegid),    SW_IMPORT_HOOK(setregid), SW_IMPORT_HOOK(setresgid),
        SW_IMPORT_HOOK(setgroups), SW_IMPORT_HOOK(initgroups), SW_IMPORT_HOOK(unshare),  SW_IMPORT_HOOK(setns),
    };
    inherited_capabilities = effective_capabilities();
    sw_imports_hook(hooks, sizeof hooks / sizeof *hooks);
}
