/* The C library calls these functions among themselves directly, so each needs its own hook. */
#include "preload/preload.h"

#include <alloca.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/imports.h"
#include "crash/crash.h"

static void (*original__exit)(int);
static void (*original__Exit)(int);
static void (*original_quick_exit)(int);
static __typeof__(execv) *original_execv;
static __typeof__(execve) *original_execve;
static __typeof__(execvp) *original_execvp;
static __typeof__(execvpe) *original_execvpe;
static __typeof__(fexecve) *original_fexecve;
static __typeof__(execl) *original_execl;
static __typeof__(execle) *original_execle;
static __typeof__(execlp) *original_execlp;
static __typeof__(wait) *original_wait;
static __typeof__(waitpid) *original_waitpid;
static __typeof__(wait3) *original_wait3;
static __typeof__(wait4) *original_wait4;
static __typeof__(waitid) *original_waitid;

static void hooked__exit(int status)
{
    sw_preload_flush();
    original__exit(status);
}

static void hooked__Exit(int status)
{
    hooked__exit(status);
}

static void hooked_quick_exit(int status)
{
    sw_preload_flush();
    original_quick_exit(status);
}

static int carry_on(int result)
{
    if (sw_preload_is_profiling())
        sw_uploader_expect_end(false);
    return result;
}

/* An exec returns only if it has failed. */
#define FLUSHED(call) (sw_preload_flush(), carry_on(call))

static int hooked_execv(const char *path, char *const arguments[])
{
    return FLUSHED(original_execv(path, arguments));
}

static int hooked_execve(const char *path, char *const arguments[], char *const environment[])
{
    return FLUSHED(original_execve(path, arguments, environment));
}

static int hooked_execvp(const char *file, char *const arguments[])
{
    return FLUSHED(original_execvp(file, arguments));
}

static int hooked_execvpe(const char *file, char *const arguments[], char *const environment[])
{
    return FLUSHED(original_execvpe(file, arguments, environment));
}

static int hooked_fexecve(int file, char *const arguments[], char *const environment[])
{
    return FLUSHED(original_fexecve(file, arguments, environment));
}

/* On the stack, because a child of vfork must not allocate. */
static int exec_list(__typeof__(execve) *exec, const char *file, const char *first, va_list rest, bool has_environment)
{
    va_list counting;
    va_copy(counting, rest);
    size_t count = 1;
    for (const char *argument = first; argument; argument = va_arg(counting, const char *))
        count++;
    va_end(counting);
    char **arguments = alloca(count * sizeof *arguments);
    arguments[0] = (char *)first;
    for (size_t at = 1; at < count; at++)
        arguments[at] = va_arg(rest, char *);
    return exec(file, arguments, has_environment ? va_arg(rest, char **) : environ);
}

#define LIST_HOOK(name, exec, has_environment)                            \
    static int hooked_##name(const char *file, const char *first, ...)    \
    {                                                                     \
        va_list rest;                                                     \
        va_start(rest, first);                                            \
        int result = exec_list(exec, file, first, rest, has_environment); \
        va_end(rest);                                                     \
        return result;                                                    \
    }

LIST_HOOK(execl, hooked_execve, false)
LIST_HOOK(execle, hooked_execve, true)
LIST_HOOK(execlp, hooked_execvpe, false)

/* Only a parent learns what ended a process, so it speaks for a child that could not. */
static pid_t hooked_wait4(pid_t which, int *status, int flags, struct rusage *usage)
{
    int own_status;
    status = status ? status : &own_status;
    pid_t child = original_wait4(which, status, flags, usage);
    if (child > 0 && WIFSIGNALED(*status))
        sw_crash_note_child(child, WTERMSIG(*status));
    return child;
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
    int result = original_waitid(kind, which, ending, flags);
    if (result == 0 && ending && ending->si_pid && (ending->si_code == CLD_KILLED || ending->si_code == CLD_DUMPED))
        sw_crash_note_child(ending->si_pid, ending->si_status);
    return result;
}

void sw_preload_hook_processes(void)
{
    static const sw_import_hook hooks[] = {
        SW_IMPORT_HOOK(_exit),   SW_IMPORT_HOOK(_Exit),  SW_IMPORT_HOOK(quick_exit), SW_IMPORT_HOOK(execv),
        SW_IMPORT_HOOK(execve),  SW_IMPORT_HOOK(execvp), SW_IMPORT_HOOK(execvpe),    SW_IMPORT_HOOK(fexecve),
        SW_IMPORT_HOOK(execl),   SW_IMPORT_HOOK(execle), SW_IMPORT_HOOK(execlp),     SW_IMPORT_HOOK(wait),
        SW_IMPORT_HOOK(waitpid), SW_IMPORT_HOOK(wait3),  SW_IMPORT_HOOK(wait4),      SW_IMPORT_HOOK(waitid),
    };
    sw_imports_hook(hooks, sizeof hooks / sizeof *hooks);
}
