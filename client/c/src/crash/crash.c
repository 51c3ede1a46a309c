#include "crash/crash.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/exit_hooks.h"
#include "base/system.h"
#include "crash/events.h"
#include "crash/panic_text.h"
#include "crash/rust_panics.h"
#include "crash/signal_stacks.h"
#include "crash/stacks.h"
#include "instrument/context.h"
#include "stack/walk.h"

#define SAVE_PATIENCE_NS (2 * SW_SECOND)

/* A program whose own handler recovers from faults may cause thousands a second. */
#define SAVE_PAUSE_NS (10 * SW_SECOND)

/* Drafts take no more than this fraction of a core, up to the longest pause. */
#define DRAFT_COST_RATIO 500
#define DRAFT_PAUSE_MIN_NS SW_SECOND
#define DRAFT_PAUSE_MAX_NS (5 * SW_SECOND)

#define LOST_CHILDREN_MAX 64

/* How far below a handler a walk may lose its way, and still be taken to have been inside it. */
#define HANDLER_REACH ((uintptr_t)256 << 10)

static bool has_started_before;

/* This is the child of a process that was watched: its handlers are in place, and its note is a new one. */
static bool is_heir;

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
static atomic_bool is_final;                              /* the process is ending, and the note says why */
static _Atomic uint64_t lost_children[LOST_CHILDREN_MAX]; /* process id << 32 | signal */

/* The note may hold a stack that is not a crash yet. These say which event would make it one. */
static _Atomic int given_up_signal;
static atomic_bool holds_panic;

/* The outermost of the program's handlers that this thread has entered and not returned from. It may have jumped out.
 */
static _Thread_local sw_handled_signal handled __attribute__((tls_model("initial-exec")));

/* Only the recording thread uses these. */
static int64_t next_draft_ns;
static int64_t draft_began_cpu_ns;

static bool hold_note(int64_t deadline_ns)
{
    for (pid_t none = 0; !atomic_compare_exchange_strong(&note_holder, &none, gettid()); none = 0) {
        if (none == gettid() || sw_now() >= deadline_ns)
            return false;
        sw_pause_briefly();
    }
    return true;
}

static void wait_until_saved(void)
{
    int64_t deadline_ns = sw_now() + SAVE_PATIENCE_NS;
    sw_context_cut_open();
    save_wanted = true;
    while (save_wanted && sw_now() < deadline_ns)
        sw_pause_briefly();
    next_save_ns = sw_now() + SAVE_PAUSE_NS;
}

/* Whether the code at `context` was called by the handler in `handled`. */
static bool is_in_handler(const ucontext_t *context)
{
    if (!handled.context || !watched_process || !sw_walk_can_read((uintptr_t)handled.context) ||
        !sw_walk_can_read((uintptr_t)(handled.context + 1)))
        return false;
    sw_walk interrupted = sw_walk_begin(NULL, handled.context);
    if (interrupted.address != handled.address || interrupted.sp != handled.sp)
        return false;
    sw_modules_pin();
    sw_walk walk = sw_walk_begin(watched_process ? *module_map : NULL, context);
    bool found = false;
    for (int depth = 0; depth < SW_CRASH_DEPTH_MAX && !found && sw_walk_step(&walk); depth++)
        found = walk.sp == handled.frame && walk.address == handled.return_address - 1;
    sw_modules_unpin();
    return found || (!walk.reached_root && handled.frame - walk.sp < HANDLER_REACH);
}

/* The note is held. It is no crash until it has a signal. */
static void write_note(const siginfo_t *signal, const ucontext_t *context)
{
    given_up_signal = 0;
    holds_panic = false;
    sw_modules_pin();
    sw_crash_stacks_write_own(crash_note, *module_map, signal, context);
    sw_modules_unpin();
    noted_ns = sw_now();
}

/* False if another thread keeps it, or there is none any more. */
static bool take_note(int64_t patience_ns)
{
    if (is_final && !patience_ns)
        return false;
    if (!sw_crash_is_watching() || !hold_note(sw_now() + patience_ns))
        return false;
    if (!watched_process)
        note_holder = 0;
    return watched_process != 0;
}

/* The note is held for good. Other threads are disturbed only if none of the program's code is going to wait for them.
 */
static void confirm(int signal_number, bool ends_at_once)
{
    is_final = true;
    crash_note->time_unix_ns = sw_clock_read(CLOCK_REALTIME);
    crash_note->signal = signal_number;
    if (!ends_at_once) {
        note_holder = 0;
        return;
    }
    sw_modules_pin();
    sw_crash_stacks_write_others(crash_note, *module_map, own_spool != NULL);
    if (own_spool)
        wait_until_saved();
}

void sw_crash_report_signal(const siginfo_t *signal, const ucontext_t *context)
{
    if (!take_note(2 * SAVE_PATIENCE_NS))
        return;
    bool was_inside = sw_inside_library;
    sw_inside_library = true;
    int number = signal->si_signo;
    bool is_own_doing = signal->si_code <= 0 && signal->si_pid == getpid();
    bool ends_panic = number == SIGABRT && holds_panic && crash_note->thread_id == gettid() && sw_panic_text_is_new();
    if (is_in_handler(context)) {
        number = handled.signal->si_signo;
        write_note(handled.signal, handled.context);
    } else if (!ends_panic && (!is_own_doing || given_up_signal != number)) {
        write_note(signal, context);
    }
    if (number == SIGABRT)
        sw_panic_text_take(crash_note);
    confirm(number, true);
    sw_inside_library = was_inside;
}

bool sw_crash_enter_handler(const sw_handled_signal *entered, bool sees_actions)
{
    /* A handler that chains to another may have no details to pass on. */
    if (!watched_process || !sw_walk_can_read((uintptr_t)entered->signal) ||
        !sw_walk_can_read((uintptr_t)entered->context) || is_in_handler(entered->context))
        return false;
    sw_walk interrupted = sw_walk_begin(NULL, entered->context);
    handled = *entered;
    handled.address = interrupted.address;
    handled.sp = interrupted.sp;
    /* When a handler returns to abort(), that brings back the default action by itself. */
    bool may_be_abort = handled.signal->si_signo == SIGABRT && handled.signal->si_code == SI_TKILL;
    if ((may_be_abort || !sees_actions) && take_note(0)) {
        write_note(handled.signal, handled.context);
        given_up_signal = crash_note->signal = handled.signal->si_signo;
        if (own_spool && sw_now() >= next_save_ns)
            wait_until_saved();
        note_holder = 0;
    }
    return true;
}

void sw_crash_leave_handler(void)
{
    handled.context = NULL;
}

static bool is_called_by_handler(void)
{
    ucontext_t context;
    return handled.context && sw_crash_is_watching() && getcontext(&context) == 0 && is_in_handler(&context);
}

void sw_crash_note_action(int signal_number, bool is_default)
{
    if (!is_default) {
        atomic_compare_exchange_strong(&given_up_signal, &signal_number, 0);
    } else if (is_called_by_handler() && handled.signal->si_signo == signal_number && take_note(0)) {
        bool was_crash = crash_note->signal == signal_number;
        write_note(handled.signal, handled.context);
        given_up_signal = signal_number;
        crash_note->signal = was_crash ? signal_number : 0;
        note_holder = 0;
    }
}

bool sw_crash_check_exit(const ucontext_t *context, bool ends_at_once)
{
    if (is_final || !(context ? is_in_handler(context) : is_called_by_handler()) || !take_note(2 * SAVE_PATIENCE_NS))
        return false;
    write_note(handled.signal, handled.context);
    confirm(handled.signal->si_signo, ends_at_once);
    return true;
}

static void check_orderly_exit(void)
{
    sw_crash_check_exit(NULL, false);
}

static void check_sudden_exit(sw_exit_event event)
{
    if (event == SW_ABOUT_TO_EXIT)
        sw_crash_check_exit(NULL, true);
}

static void drop_callees(uintptr_t return_address)
{
    for (uint32_t at = 0; at < crash_note->depth && at < SW_CRASH_DEPTH_MAX; at++) {
        if (crash_note->addresses[at] == return_address - 1) {
            memmove(crash_note->addresses, crash_note->addresses + at, (SW_CRASH_DEPTH_MAX - at) * sizeof(uint64_t));
            crash_note->depth -= at;
            return;
        }
    }
}

void sw_crash_note_panic(const ucontext_t *context, uintptr_t return_address, bool is_printed)
{
    if (!take_note(0))
        return;
    /* A panic with no text of its own passes on the one before. */
    if (!holds_panic || !*crash_note->panic_name || sw_panic_text_is_new()) {
        write_note(&(siginfo_t){.si_signo = SIGABRT}, context);
        drop_callees(return_address);
        if (is_printed)
            sw_panic_text_take(crash_note);
        holds_panic = true;
    }
    note_holder = 0;
}

void sw_crash_confirm_panic(bool ends_at_once)
{
    if (!holds_panic || is_final || !take_note(2 * SAVE_PATIENCE_NS))
        return;
    sw_panic_text_take(crash_note);
    if (!*crash_note->panic_name)
        memcpy(crash_note->panic_name, "panic", sizeof "panic");
    confirm(SIGABRT, ends_at_once);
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
    if (!has_started_before) {
        if (atexit(check_orderly_exit) != 0)
            return SW_FAILURE_MEMORY();
        sw_exit_hooks_add(check_sudden_exit);
        sw_signal_stacks_reach_waiting_threads();
        sw_rust_panics_watch();
        has_started_before = true;
    }
    watched_process = getpid();
    if (!is_heir || spool)
        sw_handlers_install();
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
    check_orderly_exit();
    if (!atomic_exchange(&watched_process, 0))
        return;
    sw_signal_stacks_enable(false);
    report_lost_children();
    save_wanted = false;
    if (!hold_note(sw_now() + SAVE_PATIENCE_NS))
        return;
    given_up_signal = 0;
    holds_panic = false;
    /* Most children never touch their note's page. */
    if (!is_final && (noted_ns || !is_heir))
        crash_note->signal = 0;
    is_heir = false;
    note_holder = 0;
}

void sw_crash_forget(void)
{
    is_heir = watched_process != 0;
    noted_ns = 0;
    watched_process = 0;
    note_holder = 0;
    save_wanted = false;
    next_save_ns = 0;
    given_up_signal = 0;
    is_final = holds_panic = false;
    handled.context = NULL;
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
    if (crash_note->signal && !is_final && now > noted_ns + SW_CRASH_SURVIVAL_NS && hold_note(0)) {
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

bool sw_crash_is_watching(void)
{
    return watched_process && watched_process == getpid();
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
