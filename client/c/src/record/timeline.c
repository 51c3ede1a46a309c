#include "record/timeline.h"

#include "record/wire.h"

/* Sets what every kind of row has. */
#define SET_COMMON(row, batch, event)                                                            \
    do {                                                                                         \
        SW_SET(row, time_ns, (event)->head.time_ns - (batch)->start_ns);                         \
        SW_SET_UNLESS_ZERO(row, track, sw_batch_thread_track((batch), (event)->head.thread_id)); \
        SW_SET_UNLESS_ZERO(row, attributes, sw_batch_labels((batch), (event)->labels));          \
    } while (0)

static uint32_t string_of(sw_batch *batch, sw_name name)
{
    return sw_batch_string(batch, sw_name_text(name));
}

/* A self value that is absent equals the whole. */
static int64_t distinct_self(sw_span_measure measure)
{
    return measure.self == measure.total ? SW_UNMEASURED : measure.self;
}

static void add_span(sw_batch *batch, const sw_event *event)
{
    const sw_span_event *span = &event->span;
    Stackwell__V1__Span row = STACKWELL__V1__SPAN__INIT;
    SET_COMMON(row, batch, event);
    SW_SET(row, name, string_of(batch, event->head.name));
    SW_SET(row, id, span->id);
    SW_SET_UNLESS_ZERO(row, parent_id, span->parent_id);
    SW_SET_UNLESS_ZERO(row, lane, span->on_lane ? sw_batch_lane_track(batch, span->lane) : 0);
    SW_SET(row, depth, span->depth);
    SW_SET_UNLESS_ZERO(row, cut, span->cut);
    SW_SET_MEASURE(row, wall_ns, span->wall_ns.total);
    SW_SET_MEASURE(row, self_wall_ns, distinct_self(span->wall_ns));
    if (span->has_more) {
        SW_SET_MEASURE(row, cpu_ns, span->cpu_ns.total);
        SW_SET_MEASURE(row, self_cpu_ns, distinct_self(span->cpu_ns));
        SW_SET_MEASURE(row, allocated_bytes, span->allocated_bytes.total);
        SW_SET_MEASURE(row, self_allocated_bytes, distinct_self(span->allocated_bytes));
    }
    SW_WIRE_ROW(&batch->timeline, spans, row);
}

static void add_render_frame(sw_batch *batch, const sw_event *event)
{
    const sw_render_frame_event *render_frame = &event->render_frame;
    Stackwell__V1__RenderFrame row = STACKWELL__V1__RENDER_FRAME__INIT;
    SET_COMMON(row, batch, event);
    SW_SET(row, id, render_frame->id);
    SW_SET_MEASURE(row, duration_ns, render_frame->costs.wall_ns);
    SW_SET_MEASURE(row, cpu_ns, render_frame->costs.cpu_ns);
    SW_SET_MEASURE(row, allocated_bytes, render_frame->costs.allocated_bytes);
    SW_SET_MEASURE(row, budget_ns, render_frame->budget_ns);
    SW_SET_MEASURE(row, gap_ns, render_frame->gap_ns);
    for (size_t at = 0; at < render_frame->cause_count; at++) {
        sw_batch_attribute cause = {.previous = row.causes, .key = string_of(batch, render_frame->causes[at])};
        SW_SET(row, causes, sw_batch_attribute_of(batch, cause));
    }
    SW_WIRE_ROW(&batch->timeline, render_frames, row);
}

static void add_pause(sw_batch *batch, const sw_event *event)
{
    Stackwell__V1__Pause row = STACKWELL__V1__PAUSE__INIT;
    SET_COMMON(row, batch, event);
    SW_SET_MEASURE(row, duration_ns, event->plain.duration_ns);
    if (event->head.kind == SW_EVENT_BLIND_SPOT) {
        SW_WIRE_ROW(&batch->timeline, blind_spots, row);
    } else {
        SW_SET(row, name, string_of(batch, event->head.name));
        SW_WIRE_ROW(&batch->timeline, pauses, row);
    }
}

static void add_point(sw_batch *batch, const sw_event *event)
{
    Stackwell__V1__Point row = STACKWELL__V1__POINT__INIT;
    SET_COMMON(row, batch, event);
    SW_SET(row, name, string_of(batch, event->head.name));
    if (event->head.kind == SW_EVENT_GAUGE) {
        SW_SET(row, kind, STACKWELL__V1__POINT__KIND__KIND_GAUGE);
        SW_SET(row, level, event->plain.level);
    }
    SW_WIRE_ROW(&batch->timeline, points, row);
}

void sw_timeline_add(sw_batch *batch, const sw_event *event)
{
    switch ((sw_event_kind)event->head.kind) {
    case SW_EVENT_SPAN:
        add_span(batch, event);
        batch->span_count++;
        return;
    case SW_EVENT_COUNTER:
        sw_batch_add_to_counter(batch, event->head.name, event->labels, event->head.time_ns, event->plain.amount);
        return;
    case SW_EVENT_RENDER_FRAME:
        add_render_frame(batch, event);
        break;
    case SW_EVENT_PAUSE:
    case SW_EVENT_BLIND_SPOT:
        add_pause(batch, event);
        break;
    case SW_EVENT_GAUGE:
    case SW_EVENT_MARK:
        add_point(batch, event);
        break;
    }
    batch->other_count++;
}
