/* The SIGPROF handler, which walks the interrupted stack into a ring. A process has at most one sampler.
 *
 * The handler stays installed for good, and does nothing while there is no sampler: a signal may still be on its way
 * when its timer is deleted, and by default it would kill the process. */
#pragma once

#include <signal.h>

#include "record/ring.h"
#include "stack/modules.h"
#include "stackwell.h"

/* A deeper stack keeps its innermost code frames, and is marked as cut. */
#define SW_SAMPLE_DEPTH_MAX 1024

typedef struct {
    int64_t time_ns; /* by sw_now() */
    pid_t thread_id;
    uint32_t weight; /* how many periods of CPU it stands for */
    bool cut;
    size_t depth;
    const uint64_t *addresses; /* innermost first */
} sw_sample;

#define SW_SAMPLE_HEADER_WORDS 3

typedef struct {
    sw_ring ring;
    _Atomic(sw_module_map *) modules;
    atomic_int ticket; /* a timer's signal counts only if it carries this value; 0 until all is ready */
    _Atomic uint64_t dropped_weight;
    _Atomic int64_t handler_ns;
    uint64_t taken[SW_SAMPLE_HEADER_WORDS + SW_SAMPLE_DEPTH_MAX];
} sw_sampler;

/* Installs the handler and makes a zeroed `sampler` the process's. After a failure it holds nothing. */
sw_result sw_sampler_start(sw_sampler *sampler, int64_t rate_hz);

/* False once the host has taken SIGPROF for itself. */
bool sw_sampler_owns_signal(void);

/* Picks up libraries that were loaded or unloaded. If there were any, returns the map that was replaced, which samples
 * in the ring may still need. Pass it to sw_sampler_retire_modules. */
sw_module_map *sw_sampler_refresh_modules(sw_sampler *sampler);
void sw_sampler_retire_modules(sw_module_map *replaced);

/* The oldest sample, valid until the next call. False if there is none. */
bool sw_sampler_take(sw_sampler *sampler, sw_sample *sample);

/* No more samples arrive, and another sampler may start. False if a handler is still inside this one, in a thread that
 * a debugger has stopped, say: then it must never be freed. */
bool sw_sampler_stop(sw_sampler *sampler);

void sw_sampler_free(sw_sampler *sampler);

/* For the child of a fork, which has neither the timers nor the threads. */
void sw_sampler_forget(void);
