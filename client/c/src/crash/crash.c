#include "crash/crash.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/shared_signal.h"
#include "base/system.h"
#include "crash/signal_stacks.h"
#include "instrument/context.h"
#include "stack/walk.h"

#define SAVE_PATIENCE_NS (2 * SW_SECOND)

/* A program whose own handler recovers from faults may cause thousands a second. */
#define SAVE_PAUSE_NS (10 * SW_SECOND)

/* Drafts take no more than this fraction of a core, up to the longest pause. */
#define DRAFT_COST_RATIO 500
#define DRAFT_PAUSE_MIN_NS SW_SECOND
#define DRAFT_PAUSE_MAX_NS (5 * SW_SECOND)

/* A fault this near the stack pointer is taken for an overflow. */
#define OVERFLOW_REACH ((uintptr_t)64 << 10)

#define LOST_CHILDREN_MAX 64

static const int crash_signals[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP, SIGSYS};
#define SIGNAL_COUNT (sizeof crash_signals / sizeof *crash_signals)

static struct sigaction earlier_actions[NSIG];
static atomic_bool is_default[NSIG]; /* overrides the earlier action */
static bool handlers_installed;

/* The next three are set while this is the process's id. */
static _Atomic pid_t watched_process;
static sw_crash_note *crash_note;
static const sw_spool *own_spool; /* NULL in a supervised process */
static _Atomic(sw_module_map *) *module_map;

/* The thread that has the note to itself. After a crash that nothing can recover from, it never lets go. */
static _Atomic pid_t note_holder;
static _Atomic int64_t noted_ns;
static _Atomic int64_t next_save_ns;
static atomic_bool save_wanted;
static atomic_bool exiting_from_handler;
static _Atomic uint64_t lost_children[LOST_CHILDREN_MAX]; /* process id << 32 | signal */

/* Only the recording thread uses these. */
static int64_t next_draft_ns;
static int64_t draft_began_cpu_ns;

static void pause_briefly(void)
{
    /* Not nanosleep, at which the thread could be cancelled. */
    syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = SW_MILLISECOND}, NULL);
}

static bool hold_note(int64_t deadline_ns)
{
    for (pid_t none = 0; !atomic_compare_exchange_strong(&note_holder, &none, gettid()); none = 0) {
        if (none == gettid() || sw_now() >= deadline_ns)
            return false;
        pause_briefly();
    }
    return true;
}

static void copy_text(char *to, size_t size, const char *from)
{
    size_t length = strnlen(from, size - 1);
    memcpy(to, from, length);
    to[length] = '\0';
}

static void note_module(sw_crash_note *note, const sw_module *module)
{
    for (size_t at = 0; at < note->module_count; at++) {
        if (note->modules[at].start == module->start)
            return;
    }
    if (note->module_count == SW_CRASH_MODULES_MAX)
        return;
    sw_crash_module *noted = &note->modules[note->module_count++];
    noted->start = module->start;
    noted->end = module->end;
    noted->load_bias = module->load_bias;
    noted->file_offset = module->file_offset;
    copy_text(noted->build_id, sizeof noted->build_id, module->build_id);
    copy_text(noted->path, sizeof noted->path, module->path);
}

static void write_note(sw_crash_note *note, const siginfo_t *signal, const ucontext_t *context)
{
    sw_modules_pin();
    const sw_module_map *modules = *module_map;
    sw_walk walk = sw_walk_begin(modules, context);
    uintptr_t fault = signal->si_code > 0 ? (uintptr_t)signal->si_addr : 0;
    bool is_bad_access = signal->si_signo == SIGSEGV && signal->si_code > 0;
    walk.is_stray = SW_UNWIND_TABLES_SUPPORTED && is_bad_access && fault == walk.address;

    note->signal = 0;
    note->time_unix_ns = sw_clock_read(CLOCK_REALTIME);
    note->thread_id = gettid();
    note->code = signal->si_code;
    note->fault_address = fault;
    note->overflowed = is_bad_access && !walk.is_stray && fault - walk.sp + OVERFLOW_REACH < 2 * OVERFLOW_REACH;
    prctl(PR_GET_NAME, note->thread_name);
    note->depth = note->module_count = 0;
    uint32_t known_depth = 1;
    do {
        note->addresses[note->depth++] = walk.address;
        const sw_module *module = sw_module_map_find(modules, walk.address);
        if (module) {
            note_module(note, module);
            known_depth = note->depth;
        }
    } while (sw_walk_step(&walk) && note->depth < SW_CRASH_DEPTH_MAX);
    /* A walk that lost its way ends in numbers that are not code. */
    note->depth = known_depth;
    note->cut = !walk.reached_root;
    note->signal = signal->si_signo;
    noted_ns = sw_now();
    sw_modules_unpin();
}

static void wait_until_saved(void)
{
    int64_t deadline_ns = sw_now() + SAVE_PATIENCE_NS;
    sw_context_cut_open();
    save_wanted = true;
    while (save_wanted && sw_now() < deadline_ns)
        pause_briefly();
    next_save_ns = sw_now() + SAVE_PAUSE_NS;
}

/* A handler that gives up often raises its signal again, or aborts. The first stack is then the one that matters. */
static bool follows_from_note(const sw_crash_note *note, const siginfo_t *signal)
{
    return note->signal && note->thread_id == gettid() && signal->si_code <= 0;
}

static void report(const siginfo_t *signal, const ucontext_t *context, bool is_fatal)
{
    if (watched_process != getpid() || !hold_note(is_fatal ? sw_now() + 2 * SAVE_PATIENCE_NS : 0))
        return;
    if (watched_process) {
        if (!follows_from_note(crash_note, signal))
            write_note(crash_note, signal, context);
        if (own_spool && (is_fatal || sw_now() >= next_save_ns))
            wait_until_saved();
    }
    if (!is_fatal)
        note_holder = 0;
}

/* The signal arrives again, with the same details, as soon as the handler returns. */
static void take_default_action(siginfo_t *signal)
{
    /* By system call: the program's sigaction may lead back to sw_crash_stand_in. */
    uint64_t default_action[4] = {0};
    syscall(SYS_rt_sigaction, signal->si_signo, default_action, NULL, sizeof(uint64_t));
    if (syscall(SYS_rt_tgsigqueueinfo, getpid(), gettid(), signal->si_signo, signal) != 0)
        tgkill(getpid(), gettid(), signal->si_signo);
}

static void handle_signal(int number, siginfo_t *signal, void *context)
{
    int host_errno = errno;
    const struct sigaction *earlier = &earlier_actions[number];
    bool is_fatal = is_default[number];
    bool was_inside = sw_inside_library;
    sw_inside_library = true;
    report(signal, context, is_fatal);
    sw_inside_library = was_inside;
    errno = host_errno;
    if (is_fatal) {
        take_default_action(signal);
    } else {
        is_default[number] = (earlier->sa_flags & (int)SA_RESETHAND) != 0;
        sw_signal_call_handler(earlier, signal, context);
    }
}

static bool install_handler(int number, struct sigaction *replaced)
{
    struct sigaction action = {.sa_sigaction = handle_signal, .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART};
    sigfillset(&action.sa_mask);
    return sigaction(number, &action, replaced) == 0;
}

/* A process that stops in good order has not crashed, unless it is a handler that calls exit(). */
static void check_exit(void)
{
    stack_t stack;
    exiting_from_handler = sigaltstack(NULL, &stack) == 0 && (stack.ss_flags & SS_ONSTACK);
}

/* Only once: a handler that the program has installed since may itself pass signals on to this one. */
static void install_handlers(void)
{
    for (size_t at = 0; at < SIGNAL_COUNT; at++) {
        int number = crash_signals[at];
        struct sigaction current;
        if (sigaction(number, NULL, &current) != 0 || current.sa_handler == SIG_IGN ||
            (handlers_installed && current.sa_handler != SIG_DFL))
            continue;
        earlier_actions[number] = current;
        is_default[number] = current.sa_handler == SIG_DFL;
        install_handler(number, NULL);
    }
    handlers_installed = true;
}

sw_result sw_crash_start(const sw_options *options, sw_crash_note *note, const sw_spool *spool,
                         _Atomic(sw_module_map *) *modules)
{
    if (!options->numbers[SW_OPTION_CRASHES] || !note)
        return SW_RESULT_OK;
    crash_note = note;
    own_spool = spool;
    module_map = modules;
    next_draft_ns = sw_now() + DRAFT_PAUSE_MIN_NS / 4;
    draft_began_cpu_ns = 0;
    sw_signal_stacks_enable(true);
    sw_signal_stack_provide();
    if (!handlers_installed) {
        if (atexit(check_exit) != 0)
            return SW_FAILURE_MEMORY();
        sw_signal_stacks_reach_waiting_threads();
    }
    watched_process = getpid();
    install_handlers();
    return SW_RESULT_OK;
}

static void report_lost_children(void)
{
    for (size_t at = 0; at < LOST_CHILDREN_MAX; at++) {
        uint64_t child = lost_children[at] ? atomic_exchange(&lost_children[at], 0) : 0;
        if (child)
            sw_spool_note_signal(own_spool, (int32_t)(child >> 32), (int)(uint32_t)child);
    }
}

void sw_crash_stop(void)
{
    if (!atomic_exchange(&watched_process, 0))
        return;
    sw_signal_stacks_enable(false);
    report_lost_children();
    save_wanted = false;
    if (!hold_note(sw_now() + SAVE_PATIENCE_NS))
        return;
    if (!exiting_from_handler)
        crash_note->signal = 0;
    note_holder = 0;
}

void sw_crash_forget(void)
{
    watched_process = 0;
    note_holder = 0;
    save_wanted = false;
    next_save_ns = 0;
    for (size_t at = 0; at < LOST_CHILDREN_MAX; at++)
        lost_children[at] = 0;
    sw_signal_stacks_in_child();
}

sw_crash_duty sw_crash_tick(void)
{
    if (!watched_process)
        return SW_CRASH_NOTHING;
    report_lost_children();
    if (save_wanted)
        return SW_CRASH_SAVE;
    int64_t now = sw_now();
    if (crash_note->signal && now > noted_ns + SW_CRASH_SURVIVAL_NS && hold_note(0)) {
        crash_note->signal = 0;
        note_holder = 0;
    }
    if (draft_began_cpu_ns) {
        int64_t cost_ns = sw_clock_read(CLOCK_THREAD_CPUTIME_ID) - draft_began_cpu_ns;
        next_draft_ns += sw_later(DRAFT_PAUSE_MIN_NS, sw_earlier(cost_ns * DRAFT_COST_RATIO, DRAFT_PAUSE_MAX_NS));
        draft_began_cpu_ns = 0;
    }
    if (now < next_draft_ns)
        return SW_CRASH_NOTHING;
    next_draft_ns = now;
    draft_began_cpu_ns = sw_clock_read(CLOCK_THREAD_CPUTIME_ID);
    return SW_CRASH_DRAFT;
}

void sw_crash_saved(void)
{
    save_wanted = false;
}

bool sw_crash_is_signal(int number)
{
    for (size_t at = 0; at < SIGNAL_COUNT; at++) {
        if (crash_signals[at] == number)
            return true;
    }
    return false;
}

bool sw_crash_stand_in(int signal_number, struct sigaction *replaced)
{
    if (!sw_crash_is_signal(signal_number) || !watched_process || watched_process != getpid())
        return false;
    is_default[signal_number] = true;
    return install_handler(signal_number, replaced);
}

bool sw_crash_is_stand_in(int signal_number, const struct sigaction *action)
{
    return action->sa_sigaction == handle_signal && is_default[signal_number];
}

void sw_crash_note_child(pid_t process_id, int signal_number)
{
    if (!own_spool || watched_process != getpid() || (signal_number != SIGKILL && !sw_crash_is_signal(signal_number)))
        return;
    for (size_t at = 0; at < LOST_CHILDREN_MAX; at++) {
        uint64_t none = 0;
        if (atomic_compare_exchange_strong(&lost_children[at], &none,
                                           (uint64_t)process_id << 32 | (uint32_t)signal_number))
            return;
    }
}
