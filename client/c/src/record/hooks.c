#include "record/hooks.h"

#include "base/result.h"
#include "instrument/context.h"
#include "instrument/gate.h"
#include "record/lock_hooks.h"
#include "record/sampler.h"
#include "record/sigwait_hooks.h"
#include "record/thread_hooks.h"
#include "record/threads.h"

sw_result sw_hooks_start(const sw_options *options, sw_live_table *live_table)
{
    const int64_t *numbers = options->numbers;
    sw_thread_hooks_install();
    sw_sigwait_hooks_install();
    if ((numbers[SW_OPTION_HEAP] && !sw_heap_hooks_start(numbers[SW_OPTION_HEAP_PERIOD], live_table)) ||
        (numbers[SW_OPTION_CONTENTION] && !sw_lock_hooks_start(numbers[SW_OPTION_CONTENTION_MIN])))
        return SW_FAILURE(SW_RESULT_UNSUPPORTED, "the options heap and contention need a dynamically linked C library");
    return SW_RESULT_OK;
}

void sw_hooks_stop(void)
{
    sw_threads_stop();
    sw_gate_set(SW_GATE_STOPPED, true);
    sw_heap_hooks_stop();
    sw_lock_hooks_stop();
}

void sw_hooks_forget(void)
{
    sw_context_forget();
    sw_sampler_forget();
    sw_threads_forget();
    sw_heap_hooks_forget();
    sw_lock_hooks_forget();
}
