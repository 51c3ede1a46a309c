/* Lets the last batch out before a signal's default action ends the process.
 *
 * The handler is C's, so Python still reports SIG_DFL. It wakes the recording thread, which uploads and then takes the
 * default action. The main thread is held still meanwhile, as a dead program's would be. Whatever goes wrong, a
 * deadlock included, the sampling thread takes the action after a deadline. */
#include "native.h"

#include <signal.h>

atomic_int sw_ending_signal;
static atomic_bool is_stop_expected;
static _Atomic pid_t guarded_process;

static void on_signal(int number);

static void restore_default(int number)
{
    struct sigaction present;
    if (sigaction(number, NULL, &present) == 0 && present.sa_handler == on_signal)
        (void)signal(number, SIG_DFL);
}

static void take_default_action(int number)
{
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    (void)signal(number, SIG_DFL);
    pthread_sigmask(SIG_UNBLOCK, &only, NULL);
    (void)raise(number);
}

static int hold_still(void *unused)
{
    (void)unused;
    if (sw_ending_signal && !is_stop_expected) {
        PyEval_SaveThread();
        for (;;)
            pause();
    }
    return 0;
}

static void on_signal(int number)
{
    int earlier_errno = errno;
    int none = 0;
    if (getpid() != guarded_process) {
        take_default_action(number);
    } else if (atomic_compare_exchange_strong(&sw_ending_signal, &none, number)) {
        sw_bell_ring(&sw_sampler_bell);
        sw_bell_ring(&sw_recorder_bell);
        Py_AddPendingCall(hold_still, NULL);
    }
    errno = earlier_errno;
}

void sw_ending_guard(int number)
{
    struct sigaction action;
    /* The kernel takes no default action on the first process of a container. */
    if (getpid() == 1 || sigaction(number, NULL, &action) != 0 ||
        (action.sa_handler != SIG_DFL && action.sa_handler != on_signal))
        return;
    if (guarded_process != getpid())
        is_stop_expected = false;
    guarded_process = getpid();
    action = (struct sigaction){.sa_handler = on_signal, .sa_flags = SA_RESTART | SA_ONSTACK};
    sigaction(number, &action, NULL);
}

void sw_ending_expect_stop(void)
{
    is_stop_expected = true;
}

void sw_ending_release(void)
{
    guarded_process = 0;
    for (int number = 1; number <= SIGTERM; number++)
        restore_default(number);
    if (sw_ending_signal)
        take_default_action(sw_ending_signal);
}
