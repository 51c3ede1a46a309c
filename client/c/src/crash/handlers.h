/* Keeps the crash handler's place, and the sampler's, without the program noticing. It sets and reads its actions as
 * ever, through hooks on sigaction and signal, while the kernel is given others:
 *
 *     the program's action   the kernel's
 *     SIG_DFL                a stand-in, which reports the crash and then takes the default action
 *     a handler              a wrapper, with the same mask and flags, which remembers the signal while the handler runs
 *     SIG_IGN                the same
 *
 * Each handler has a wrapper of its own for good, so code that gets past the hooks, and chains to what it found there,
 * reaches the handler that it meant to. */
#pragma once

#include <signal.h>
#include <stdbool.h>

/* Once the process is watched. Only the first call takes over the actions that are there. */
void sw_handlers_install(void);

/* While `applies` holds, the program's action for SIGPROF is kept aside (base/shared_signal.h), and its handlers of
 * other signals are sampled. */
void sw_handlers_share_sigprof(bool (*applies)(void));

/* Whether it is one of the signals that the handler is for. */
bool sw_crash_is_signal(int number);

/* Whether `action` is the stand-in for the default action. */
bool sw_crash_is_stand_in(const struct sigaction *action);
