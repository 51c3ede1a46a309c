/* Lets a program that knows nothing of this library go on handling SIGPROF, as sort(1) and many shells do for every
 * signal. Its action is kept here in place of being installed, and gets the signals that are not the sampler's. */
#pragma once

#include <signal.h>

/* Like sigaction. All of these are safe in a signal handler. */
void sw_shared_signal_exchange(const struct sigaction *action, struct sigaction *replaced);

/* Calls the program's handler, if it has given one. */
void sw_shared_signal_forward(siginfo_t *signal, void *context);

/* From one handler, calls another with the signal mask that the kernel would have given it. */
void sw_signal_call_handler(const struct sigaction *action, siginfo_t *signal, void *context);
