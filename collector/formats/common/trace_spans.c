#include "formats/common/trace_spans.h"

void sw_intervals_add(sw_trace *trace, sw_intervals *intervals, sw_row *span, sw_interval interval)
{
    /* After a failure its times may be absent. */
    if (sw_trace_failed(trace))
        return;
    /* A negative duration is left for sw_recording_finish to repair and report. */
    span->cells[SW_TIME] = interval.start_ns;
    span->cells[SW_DURATION] = interval.end_ns - interval.start_ns;
    interval.end_ns = SW_MAX(interval.end_ns, interval.start_ns);

    span->cells[SW_SPAN_ID] = (int64_t)trace->recording->tables[SW_TABLE_SPANS].rows + 1;
    span->cells[SW_SPAN_DEPTH] = 0;
    span->cells[SW_SPAN_SELF_WALL] = interval.end_ns - interval.start_ns;
    span->cells[SW_SPAN_SELF_CPU] = span->cells[SW_SPAN_CPU];
    interval.row = sw_recording_add(trace->recording, span);
    if (interval.group)
        sw_trace_allocated(trace, SW_VEC_PUSH(intervals, interval));
}

static int compare_outermost_first(const void *left, const void *right)
{
    const sw_interval *a = left;
    const sw_interval *b = right;
    if (a->group != b->group)
        return SW_ORDER(a->group, b->group);
    if (a->start_ns != b->start_ns)
        return SW_ORDER(a->start_ns, b->start_ns);
    if (a->level != b->level)
        return SW_ORDER(a->level, b->level);
    if (a->end_ns != b->end_ns)
        return SW_ORDER(b->end_ns, a->end_ns);
    return a->order != b->order ? SW_ORDER(a->order, b->order) : SW_ORDER(a->row, b->row);
}

static int64_t cell_of(const sw_trace *trace, const sw_interval *interval, size_t column)
{
    return sw_trace_get(trace, SW_TABLE_SPANS, interval->row, column);
}

static void reduce(sw_trace *trace, const sw_interval *parent, size_t column, int64_t amount)
{
    int64_t self = cell_of(trace, parent, column);
    if (self != SW_ABSENT && amount > 0)
        sw_trace_set(trace, SW_TABLE_SPANS, parent->row, column, self > amount ? self - amount : 0);
}

static void adopt(sw_trace *trace, const sw_interval *parent, const sw_interval *child, size_t depth)
{
    sw_trace_set(trace, SW_TABLE_SPANS, child->row, SW_SPAN_PARENT_ID, parent->row);
    sw_trace_set(trace, SW_TABLE_SPANS, child->row, SW_SPAN_DEPTH, (int64_t)depth);
    reduce(trace, parent, SW_SPAN_SELF_WALL, child->end_ns - child->start_ns);
    reduce(trace, parent, SW_SPAN_SELF_CPU, cell_of(trace, child, SW_SPAN_CPU));
}

static void move_to_lane(sw_trace *trace, const sw_interval *interval)
{
    if (cell_of(trace, interval, SW_SPAN_LANE))
        return;
    sw_id lane = sw_trace_lane(trace, (sw_id)cell_of(trace, interval, SW_TRACK), sw_trace_word(trace, "overlapping"));
    sw_trace_set(trace, SW_TABLE_SPANS, interval->row, SW_SPAN_LANE, lane);
}

static void add_pause(sw_trace *trace, const sw_interval *interval, int64_t start_ns)
{
    sw_row pause = sw_row_blank(SW_TABLE_PAUSES);
    for (size_t column = SW_TRACK; column < SW_OWN_COLUMNS; column++)
        pause.cells[column] = cell_of(trace, interval, column);
    pause.cells[SW_TIME] = start_ns;
    pause.cells[SW_DURATION] = interval->end_ns - start_ns;
    sw_recording_add(trace->recording, &pause);
}

static bool has_ended(const sw_interval *open, const sw_interval *next, int64_t tolerance_ns)
{
    if (open->end_ns <= next->start_ns)
        return true;
    return open->end_ns <= next->start_ns + tolerance_ns && next->end_ns > open->end_ns + tolerance_ns;
}

void sw_intervals_finish(sw_trace *trace, sw_intervals *intervals, int64_t tolerance_ns)
{
    SW_VEC_SORT(intervals, compare_outermost_first);

    /* The front of the list, which has been read, is reused as the stack of open intervals. */
    sw_interval *open = intervals->items;
    size_t depth = 0;
    uint32_t group = 0;
    int64_t paused_until_ns = SW_ABSENT;
    for (size_t i = 0; i < intervals->count; i++) {
        sw_interval next = intervals->items[i];
        if (next.group != group) {
            group = next.group;
            depth = 0;
            paused_until_ns = SW_ABSENT;
        }
        if (next.pause && next.end_ns > paused_until_ns) {
            add_pause(trace, &next, SW_MAX(next.start_ns, paused_until_ns));
            paused_until_ns = next.end_ns;
        }

        while (depth > 0 && has_ended(&open[depth - 1], &next, tolerance_ns))
            depth--;
        if (depth > 0 && next.end_ns > open[depth - 1].end_ns + tolerance_ns) {
            move_to_lane(trace, &next);
            continue;
        }
        if (depth > 0)
            adopt(trace, &open[depth - 1], &next, depth);
        open[depth++] = next;
    }
    SW_VEC_FREE(intervals);
}
