#include "instrument/render_frames.h"

#include "instrument/gate.h"

static void write_render_frame(sw_thread_context *context, bool finished)
{
    sw_render_frame_event *event = &context->render_frame;
    sw_costs now = sw_costs_read(true);
    finished = finished && sw_gate_open_since(event->head.time_ns);
    event->costs =
        finished ? sw_costs_between(event->costs, now) : (sw_costs){SW_UNMEASURED, SW_UNMEASURED, SW_UNMEASURED};
    sw_event_write(&event->head, SW_WORDS_OF(*event), sw_thread_labels());
    context->render_frame_end_ns = finished ? now.wall_ns : 0;
    *event = (sw_render_frame_event){0};
}

void sw_render_frame_abandon(sw_thread_context *context)
{
    if (context->render_frame.id)
        write_render_frame(context, false);
}

sw_scope sw_record_render_frame_begin(int64_t budget_ns)
{
    sw_thread_context *context = sw_context_get();
    if (!context)
        return 0;
    sw_render_frame_abandon(context);
    sw_render_frame_event *event = &context->render_frame;
    event->costs = sw_costs_read(true);
    event->head = (sw_event_head){event->costs.wall_ns, sw_thread_id(), 0, SW_EVENT_RENDER_FRAME, 0};
    event->budget_ns = budget_ns > 0 ? budget_ns : SW_UNMEASURED;
    int64_t previous_end_ns = context->render_frame_end_ns;
    event->gap_ns = sw_gate_open_since(previous_end_ns) ? event->head.time_ns - previous_end_ns : SW_UNMEASURED;
    return event->id = sw_scope_next();
}

void sw_record_render_frame_cause(const char *name)
{
    sw_thread_context *context = sw_context_get();
    if (!context)
        return;
    sw_render_frame_event *event = &context->render_frame;
    sw_name cause = sw_name_of(name);
    for (size_t at = 0; at < event->cause_count; at++) {
        if (event->causes[at] == cause)
            return;
    }
    if (event->cause_count < SW_CAUSES_MAX)
        event->causes[event->cause_count++] = cause;
    else
        sw_dropped_other++;
}

void sw_record_render_frame_end(sw_scope render_frame)
{
    sw_thread_context *context = sw_thread.context;
    if (context && render_frame && context->render_frame.id == render_frame)
        write_render_frame(context, true);
}

sw_scope sw_record_pause_begin(const char *name)
{
    sw_thread_context *context = sw_context_get();
    if (!context || context->pause)
        return 0;
    context->pause_head = (sw_event_head){sw_now(), sw_thread_id(), sw_name_of(name), SW_EVENT_PAUSE, 0};
    return context->pause = sw_scope_next();
}

void sw_record_pause_end(sw_scope pause)
{
    sw_thread_context *context = sw_thread.context;
    if (!context || !pause || context->pause != pause)
        return;
    context->pause = 0;
    sw_plain_event event = {.head = context->pause_head};
    event.duration_ns = sw_gate_open_since(event.head.time_ns) ? sw_now() - event.head.time_ns : SW_UNMEASURED;
    sw_event_write(&event.head, SW_WORDS_OF(event), sw_thread_labels());
}
