/* The C library calls these functions among themselves directly, so each needs its own hook. */
#include "base/exit_hooks.h"

#include <alloca.h>
#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/imports.h"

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

static _Atomic(sw_exit_listener *) listeners[3];

static void announce(sw_exit_event event)
{
    for (size_t at = 0; at < sizeof listeners / sizeof *listeners && listeners[at]; at++)
        listeners[at](event);
}

static void hooked__exit(int status)
{
    announce(SW_ABOUT_TO_EXIT);
    original__exit(status);
}

static void hooked__Exit(int status)
{
    hooked__exit(status);
}

static void hooked_quick_exit(int status)
{
    announce(SW_ABOUT_TO_EXIT);
    original_quick_exit(status);
}

static int carry_on(int result)
{
    int host_errno = errno;
    announce(SW_EXEC_HAS_FAILED);
    errno = host_errno;
    return result;
}

/* An exec returns only if it has failed. */
#define ANNOUNCED(call) (announce(SW_ABOUT_TO_EXEC), carry_on(call))

static int hooked_execv(const char *path, char *const arguments[])
{
    return ANNOUNCED(original_execv(path, arguments));
}

static int hooked_execve(const char *path, char *const arguments[], char *const environment[])
{
    return ANNOUNCED(original_execve(path, arguments, environment));
}

static int hooked_execvp(const char *file, char *const arguments[])
{
    return ANNOUNCED(original_execvp(file, arguments));
}

static int hooked_execvpe(const char *file, char *const arguments[], char *const environment[])
{
    return ANNOUNCED(original_execvpe(file, arguments, environment));
}

static int hooked_fexecve(int file, char *const arguments[], char *const environment[])
{
    return ANNOUNCED(original_fexecve(file, arguments, environment));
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

void sw_exit_hooks_add(sw_exit_listener *listener)
{
    static const sw_import_hook hooks[] = {
        SW_IMPORT_HOOK(_exit),  SW_IMPORT_HOOK(_Exit),  SW_IMPORT_HOOK(quick_exit), SW_IMPORT_HOOK(execv),
        SW_IMPORT_HOOK(execve), SW_IMPORT_HOOK(execvp), SW_IMPORT_HOOK(execvpe),    SW_IMPORT_HOOK(fexecve),
        SW_IMPORT_HOOK(execl),  SW_IMPORT_HOOK(execle), SW_IMPORT_HOOK(execlp),
    };
    size_t at = 0;
    while (listeners[at] && listeners[at] != listener)
        at++;
    listeners[at] = listener;
    sw_imports_hook(hooks, sizeof hooks / sizeof *hooks);
}
