/* What the handlers and the hooks for panics tell crash.c. All of it is safe in a signal handler, and may change errno.
 */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

/* False in a child of vfork too. While nothing is watched, none of these makes a system call. */
bool sw_crash_is_watching(void);

/* The process is about to die of this signal. */
void sw_crash_report_signal(const siginfo_t *signal, const ucontext_t *context);

typedef struct {
    const siginfo_t *signal;
    const ucontext_t *context;
    uintptr_t frame; /* the CFA of the function that the kernel called */
    uintptr_t return_address;
    uintptr_t address; /* of the interrupted code. The caller need not set these two */
    uintptr_t sp;
} sw_handled_signal;

/* A handler of the program's is about to run. True unless it is inside another: then call leave when it returns. If the
 * process may end unseen, as when changes of action are not, the signal counts as a crash until the process has
 * outlived it. */
bool sw_crash_enter_handler(const sw_handled_signal *entered, bool sees_actions);
void sw_crash_leave_handler(void);

/* The signal has been given a handler, or its default action. */
void sw_crash_note_action(int signal_number, bool is_default);

/* The calling thread is ending the process, at `context` or else here. True if that is a crash, since it is inside a
 * handler. */
bool sw_crash_check_exit(const ucontext_t *context, bool ends_at_once);

/* Keeps the calling thread's stack, from that caller outwards, and the panic's text once that is printed. It is a crash
 * when it is confirmed, or if the thread aborts before then. */
void sw_crash_note_panic(const ucontext_t *context, uintptr_t return_address, bool is_printed);
void sw_crash_confirm_panic(bool ends_at_once);
