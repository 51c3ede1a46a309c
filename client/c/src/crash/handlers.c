#include "crash/handlers.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/imports.h"
#include "base/shared_signal.h"
#include "crash/events.h"

/* Any further handler is installed as it is. */
#define WRAPPER_COUNT 32

/* The flags that the kernel may be given otherwise than the program set them. */
#define OWN_FLAGS (SA_SIGINFO | SA_ONSTACK | (int)SA_RESETHAND)

typedef void signal_handler(int number, siginfo_t *signal, void *context);

static const int crash_signals[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP, SIGSYS};
#define SIGNAL_COUNT (sizeof crash_signals / sizeof *crash_signals)

static struct {
    _Atomic(signal_handler *) handler; /* set last */
    int flags;
} wrapped[WRAPPER_COUNT];
static atomic_uint wrapped_count;

static bool (*shares_sigprof)(void);

/* These stay NULL in a static program, which cannot be hooked. */
static __typeof__(sigaction) *original_sigaction;
static __typeof__(signal) *original_signal;
static __typeof__(signal) *original_sysv_signal;

static int exchange(int number, const struct sigaction *action, struct sigaction *replaced)
{
    return (original_sigaction ? original_sigaction : sigaction)(number, action, replaced);
}

bool sw_crash_is_signal(int number)
{
    for (size_t at = 0; at < SIGNAL_COUNT; at++) {
        if (crash_signals[at] == number)
            return true;
    }
    return false;
}

/* The signal arrives again, with the same details, as soon as this returns. */
static void stand_in(int number, siginfo_t *signal, void *context)
{
    int host_errno = errno;
    sw_crash_report_signal(signal, context);
    exchange(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    if (syscall(SYS_rt_tgsigqueueinfo, getpid(), gettid(), number, signal) != 0)
        tgkill(getpid(), gettid(), number);
    errno = host_errno;
}

bool sw_crash_is_stand_in(const struct sigaction *action)
{
    return action->sa_sigaction == stand_in;
}

static struct sigaction stand_in_action(void)
{
    struct sigaction action = {.sa_sigaction = stand_in, .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART};
    sigfillset(&action.sa_mask);
    return action;
}

/* For a default action that came back without a hook's seeing it. */
static void resume_standing_in(int number)
{
    struct sigaction action;
    if (!sw_crash_is_watching() || exchange(number, NULL, &action) != 0 || action.sa_handler != SIG_DFL)
        return;
    action = stand_in_action();
    exchange(number, &action, NULL);
    sw_crash_note_action(number, true);
}

static void run_handler(size_t place, int number, sw_handled_signal *entered)
{
    int host_errno = errno;
    bool is_outermost = sw_crash_enter_handler(entered, original_sigaction != NULL);
    if (wrapped[place].flags & (int)SA_RESETHAND)
        resume_standing_in(number);
    errno = host_errno;

    struct sigaction action = {.sa_sigaction = wrapped[place].handler};
    if (wrapped[place].flags & SA_SIGINFO)
        action.sa_sigaction(number, (siginfo_t *)entered->signal, (void *)entered->context);
    else
        action.sa_handler(number);

    host_errno = errno;
    resume_standing_in(number);
    if (is_outermost)
        sw_crash_leave_handler();
    errno = host_errno;
}

#define DEFINE_WRAPPER(row, column)                                                                  \
    static void wrap_handler_##row##column(int number, siginfo_t *signal, void *context)             \
    {                                                                                                \
        run_handler(8 * (row) + (column), number,                                                    \
                    &(sw_handled_signal){.signal = signal,                                           \
                                         .context = context,                                         \
                                         .frame = (uintptr_t)__builtin_dwarf_cfa(),                  \
                                         .return_address = (uintptr_t)__builtin_return_address(0)}); \
    }
#define NAME_WRAPPER(row, column) wrap_handler_##row##column,
#define EACH_IN_ROW(X, row) X(row, 0) X(row, 1) X(row, 2) X(row, 3) X(row, 4) X(row, 5) X(row, 6) X(row, 7)
#define EACH_WRAPPER(X) EACH_IN_ROW(X, 0) EACH_IN_ROW(X, 1) EACH_IN_ROW(X, 2) EACH_IN_ROW(X, 3)

EACH_WRAPPER(DEFINE_WRAPPER)
static signal_handler *const wrappers[WRAPPER_COUNT] = {EACH_WRAPPER(NAME_WRAPPER)};

/* What the program takes the kernel's action to be. */
static struct sigaction as_seen(struct sigaction action)
{
    if (sw_crash_is_stand_in(&action))
        return (struct sigaction){.sa_handler = SIG_DFL};
    for (size_t place = 0; place < WRAPPER_COUNT; place++) {
        bool is_wrapper = action.sa_sigaction == wrappers[place];
        if (is_wrapper) {
            action.sa_sigaction = wrapped[place].handler;
            action.sa_flags = (action.sa_flags & ~OWN_FLAGS) | wrapped[place].flags;
        }
    }
    return action;
}

/* What the kernel is to have for the program's action. */
static struct sigaction as_installed(struct sigaction action)
{
    action = as_seen(action);
    if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN)
        return action.sa_handler == SIG_DFL ? stand_in_action() : action;
    int flags = action.sa_flags & OWN_FLAGS;
    size_t place = 0;
    while (place < WRAPPER_COUNT && (wrapped[place].handler != action.sa_sigaction || wrapped[place].flags != flags))
        place++;
    if (place == WRAPPER_COUNT) {
        if (wrapped_count >= WRAPPER_COUNT || (place = wrapped_count++) >= WRAPPER_COUNT)
            return action;
        wrapped[place].flags = flags;
        wrapped[place].handler = action.sa_sigaction;
    }
    action.sa_sigaction = wrappers[place];
    action.sa_flags |= SA_SIGINFO;
    return action;
}

static int hooked_sigaction(int number, const struct sigaction *action, struct sigaction *replaced)
{
    if (number == SIGPROF && shares_sigprof && shares_sigprof()) {
        sw_shared_signal_exchange(action, replaced);
        return 0;
    }
    struct sigaction installed;
    if (!sw_crash_is_signal(number)) {
        /* Otherwise the time in the handler would be charged to whatever it had interrupted. An alternate stack may
         * have no room for a second signal. */
        if (action && !(action->sa_flags & SA_ONSTACK) && shares_sigprof && shares_sigprof()) {
            installed = *action;
            sigdelset(&installed.sa_mask, SIGPROF);
            action = &installed;
        }
        return original_sigaction(number, action, replaced);
    }
    if (action && sw_crash_is_watching()) {
        int host_errno = errno;
        installed = as_installed(*action);
        action = &installed;
        sw_crash_note_action(number, sw_crash_is_stand_in(action));
        errno = host_errno;
    }
    int result = original_sigaction(number, action, replaced);
    if (result == 0 && replaced)
        *replaced = as_seen(*replaced);
    return result;
}

static sighandler_t set_handler(__typeof__(signal) *original, int number, sighandler_t handler, int flags)
{
    if ((!sw_crash_is_signal(number) && (number != SIGPROF || !shares_sigprof)) || handler == SIG_ERR)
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

static void install_hooks(void)
{
    static const sw_import_hook hooks[] = {
        SW_IMPORT_HOOK(sigaction),
        SW_IMPORT_HOOK(signal),
        {"__sysv_signal", (sw_function)hooked_sysv_signal, (sw_function *)&original_sysv_signal},
    };
    sw_imports_hook(hooks, sizeof hooks / sizeof *hooks);
}

void sw_handlers_install(void)
{
    static bool has_installed;
    install_hooks();
    for (size_t at = 0; at < SIGNAL_COUNT; at++) {
        struct sigaction action;
        if (exchange(crash_signals[at], NULL, &action) != 0 || action.sa_handler == SIG_IGN ||
            (has_installed && action.sa_handler != SIG_DFL))
            continue;
        action = as_installed(action);
        /* So that an overflow of the stack is reported too. */
        action.sa_flags |= SA_ONSTACK;
        exchange(crash_signals[at], &action, NULL);
    }
    has_installed = true;
}

void sw_handlers_share_sigprof(bool (*applies)(void))
{
    shares_sigprof = applies;
    install_hooks();
}
