/* The hooks that feed the sampler, as a set. */
#pragma once

#include "base/options.h"
#include "record/heap_hooks.h"

/* Starts those that the options ask for. */
sw_result sw_hooks_start(const sw_options *options, sw_live_table *live_table);

/* Ends sampling: deletes the timers, and from now on the hooks only pass calls on. */
void sw_hooks_stop(void);

/* For the child of a fork, which has neither its parent's timers nor its threads. */
void sw_hooks_forget(void);
