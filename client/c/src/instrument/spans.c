#include "instrument/spans.h"

#include <stdlib.h>

#include "instrument/gate.h"

#define DEPTH_FIRST 4
#define DEPTH_MAX 256

__attribute__((noinline)) static bool make_room(sw_lane *lane)
{
    uint32_t capacity = lane->capacity ? 2 * lane->capacity : DEPTH_FIRST;
    sw_open_span *spans = capacity <= DEPTH_MAX ? sw_context_resize(lane->spans, capacity * sizeof *spans) : NULL;
    if (!spans)
        return false;
    lane->spans = spans;
    lane->capacity = capacity;
    return true;
}

sw_scope sw_record_span_begin(const char *name, int with_cpu)
{
    if (!sw_thread.context && !sw_context_get())
        return 0;
    sw_lane *lane = sw_thread.lane;
    if (lane->depth == lane->capacity && !make_room(lane)) {
        sw_dropped_spans++;
        return 0;
    }
    sw_open_span *span = &lane->spans[lane->depth];
    span->name = sw_name_of(name);
    span->id = sw_scope_next();
    span->children = (sw_costs){0};
    span->start = sw_costs_read(with_cpu);
    lane->depth++;
    atomic_store_explicit(&lane->span_id, span->id, memory_order_relaxed);
    return span->id;
}

/* The span that this one's time is part of, which for a lane's outermost is in whatever resumed the lane. */
static sw_open_span *find_enclosing(sw_lane *lane, uint32_t depth)
{
    while (!depth && lane->outer) {
        lane = lane->outer;
        depth = lane->depth;
    }
    return depth ? &lane->spans[depth - 1] : NULL;
}

/* A span that did not take a measure passes on what its children did. */
static sw_span_measure share_out(int64_t total, int64_t children, int64_t *enclosing_children)
{
    *enclosing_children += total == SW_UNMEASURED ? children : total;
    if (total == SW_UNMEASURED)
        return (sw_span_measure){SW_UNMEASURED, SW_UNMEASURED};
    return (sw_span_measure){total, total > children ? total - children : 0};
}

__attribute__((always_inline)) static inline void write_span(sw_lane *lane, uint32_t depth, sw_costs now, bool cut)
{
    const sw_open_span *span = &lane->spans[depth];
    if (!sw_gate_open_since(span->start.wall_ns)) {
        now = (sw_costs){sw_gate_closed_ns, SW_UNMEASURED, SW_UNMEASURED};
        cut = true;
        if (now.wall_ns < span->start.wall_ns)
            return;
    }
    sw_costs total = sw_costs_between(span->start, now);
    sw_open_span *enclosing = find_enclosing(lane, depth);
    sw_costs nobodys = {0};
    sw_costs *shared = enclosing ? &enclosing->children : &nobodys;
    sw_span_event event = {
        .head = {span->start.wall_ns, sw_thread_id(), span->name, SW_EVENT_SPAN, 0},
        .id = span->id,
        .parent_id = depth ? span[-1].id : 0,
        .depth = (uint16_t)depth,
        .lane = lane->name,
        .on_lane = lane->outer != NULL,
        .cut = cut,
        .has_more = total.cpu_ns != SW_UNMEASURED || total.allocated_bytes != SW_UNMEASURED,
        .wall_ns = share_out(total.wall_ns, span->children.wall_ns, &shared->wall_ns),
        .cpu_ns = share_out(total.cpu_ns, span->children.cpu_ns, &shared->cpu_ns),
        .allocated_bytes = share_out(total.allocated_bytes, span->children.allocated_bytes, &shared->allocated_bytes),
    };
    if (event.has_more)
        sw_event_write(&event.head, SW_WORDS_OF(event), sw_labels_in_force(&lane->labels));
    else
        sw_event_write(&event.head, offsetof(sw_span_event, cpu_ns) / sizeof(uint64_t),
                       sw_labels_in_force(&lane->labels));
}

/* The readings that the spans from `depth` inwards need. */
static inline sw_costs read_costs(const sw_lane *lane, uint32_t depth)
{
    while (depth < lane->depth && lane->spans[depth].start.cpu_ns == SW_UNMEASURED)
        depth++;
    return sw_costs_read(depth < lane->depth);
}

__attribute__((noinline)) static void end_spans_from(sw_lane *lane, sw_scope span)
{
    uint32_t depth = lane->depth;
    while (depth && lane->spans[depth - 1].id != span)
        depth--;
    if (!depth--)
        return;
    sw_costs now = read_costs(lane, depth);
    atomic_store_explicit(&lane->span_id, depth ? lane->spans[depth - 1].id : 0, memory_order_relaxed);
    while (lane->depth > depth) {
        lane->depth--;
        write_span(lane, lane->depth, now, lane->depth > depth);
    }
}

void sw_record_span_end(sw_scope span)
{
    sw_lane *lane = sw_thread.lane;
    if (!lane || !lane->depth)
        return;
    uint32_t depth = lane->depth - 1;
    const sw_open_span *innermost = &lane->spans[depth];
    if (innermost->id != span || innermost->start.cpu_ns != SW_UNMEASURED ||
        innermost->start.allocated_bytes != SW_UNMEASURED) {
        end_spans_from(lane, span);
        return;
    }
    /* The usual case, for which the compiler leaves out all but the wall time. */
    lane->depth = depth;
    atomic_store_explicit(&lane->span_id, depth ? innermost[-1].id : 0, memory_order_relaxed);
    write_span(lane, depth, (sw_costs){sw_now(), SW_UNMEASURED, SW_UNMEASURED}, false);
}

static void begin_stretch(sw_lane *lane, sw_costs now)
{
    for (sw_open_span *span = lane->spans; span < lane->spans + lane->depth; span++) {
        int64_t cpu_ns = span->start.cpu_ns == SW_UNMEASURED ? SW_UNMEASURED : now.cpu_ns;
        span->start = (sw_costs){now.wall_ns, cpu_ns, now.allocated_bytes};
        span->children = (sw_costs){0};
    }
}

void sw_spans_end_stretch(sw_lane *lane, bool cut)
{
    if (!lane->depth)
        return;
    sw_costs now = read_costs(lane, 0);
    for (uint32_t depth = lane->depth; depth--;)
        write_span(lane, depth, now, cut);
    begin_stretch(lane, now);
}

sw_lane *sw_lane_create(const char *name)
{
    sw_lane *lane = sw_context_resize(NULL, sizeof *lane);
    if (lane) {
        *lane = (sw_lane){.name = sw_name_of(name)};
        /* A sample lies on its thread's track, so it names its lane by an attribute. */
        sw_labels_push(&lane->labels, 0, sw_name_of("lane"), sw_name_text(lane->name));
    }
    return lane;
}

void sw_lane_resume(sw_lane *lane)
{
    if (!lane || !sw_context_get() || atomic_exchange(&lane->running, true))
        return;
    lane->outer = sw_thread.lane;
    if (lane->depth)
        begin_stretch(lane, read_costs(lane, 0));
    atomic_store_explicit(&sw_thread.lane, lane, memory_order_release);
}

void sw_lane_suspend(sw_lane *lane)
{
    sw_lane *found = sw_thread.lane;
    while (found && found != lane)
        found = found->outer;
    for (bool done = !found; !done;) {
        sw_lane *innermost = sw_thread.lane;
        done = innermost == lane;
        sw_spans_end_stretch(innermost, false);
        sw_thread.lane = innermost->outer;
        atomic_store_explicit(&innermost->running, false, memory_order_release);
    }
}

void sw_lane_destroy(sw_lane *lane)
{
    if (!lane)
        return;
    sw_lane_suspend(lane);
    free(lane->spans);
    free(lane);
}
