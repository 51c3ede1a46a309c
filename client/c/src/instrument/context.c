#include "instrument/context.h"

#include <errno.h>
#include <stdlib.h>

#include "instrument/gate.h"
#include "instrument/render_frames.h"
#include "instrument/spans.h"

_Thread_local sw_thread_state sw_thread __attribute__((tls_model("initial-exec")));

atomic_bool sw_allocations_counted;

static pthread_key_t exit_key;
static bool has_exit_key;

_Atomic uint64_t sw_scope_blocks_taken;

void *sw_context_resize(void *block, size_t size)
{
    int host_errno = errno;
    bool was_inside = sw_inside_library;
    sw_inside_library = true;
    /* The compiler takes it that realloc reads no variable of ours, but the heap hooks do. */
    atomic_signal_fence(memory_order_seq_cst);
    block = realloc(block, size);
    atomic_signal_fence(memory_order_seq_cst);
    sw_inside_library = was_inside;
    errno = host_errno;
    return block;
}

void sw_context_cut_open(void)
{
    sw_thread_context *context = sw_thread.context;
    if (!context)
        return;
    for (sw_lane *lane = sw_thread.lane; lane; lane = lane->outer)
        sw_spans_end_stretch(lane, true);
    sw_render_frame_abandon(context);
    sw_pause_end(context->pause);
}

static void end_thread(void *argument)
{
    sw_thread_context *context = argument;
    while (sw_thread.lane != &context->own_lane)
        sw_lane_suspend(sw_thread.lane);
    sw_context_cut_open();
    sw_thread.lane = NULL;
    sw_thread.context = NULL;
    free(context->own_lane.spans);
    free(context);
}

static void create_exit_key(void)
{
    has_exit_key = pthread_key_create(&exit_key, end_thread) == 0;
}

sw_thread_context *sw_context_get(void)
{
    if (sw_thread.context)
        return sw_thread.context;
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_exit_key);
    sw_thread_context *context = has_exit_key ? sw_context_resize(NULL, sizeof *context) : NULL;
    if (!context || pthread_setspecific(exit_key, context) != 0) {
        free(context);
        sw_dropped_other++;
        return NULL;
    }
    *context = (sw_thread_context){0};
    sw_thread.context = context;
    sw_thread.lane = &context->own_lane;
    return context;
}

void sw_context_forget(void)
{
    sw_thread.id = 0;
    sw_allocations_counted = false;
    sw_gate_forget();
    sw_ring_clear(&sw_event_ring);
}
