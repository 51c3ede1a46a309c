#include "formats/perfetto/atrace.h"

#include "encoding/text_fields.h"

/* Takes what comes before the next bar. */
static sw_slice take_part(sw_slice *line)
{
    size_t size = 0;
    while (size < line->size && line->data[size] != '|')
        size++;
    sw_slice part = sw_slice_of(line->data, size);
    *line = sw_slice_after(*line, SW_MIN(size + 1, line->size));
    return part;
}

/* Takes what comes after the last bar, since a name before it may have bars of its own. */
static sw_slice take_last_part(sw_slice *line)
{
    const uint8_t *bar = line->size ? memrchr(line->data, '|', line->size) : NULL;
    size_t before = bar ? (size_t)(bar - line->data) : 0;
    sw_slice part = sw_slice_after(*line, before + (bar != NULL));
    line->size = before;
    return part;
}

/* 'S' and 'F' are "name|cookie". 'G' is "track|name|cookie", and 'H' is that with or without the name. */
static bool add_asynchronous(sw_perfetto *in, uint8_t phase, sw_id process, sw_slice rest, sw_slice_event event)
{
    int64_t cookie = 0;
    if (!sw_json_parse_decimal(take_last_part(&rest), 0, &cookie, NULL))
        return false;
    bool has_track = phase == 'G' || phase == 'H';
    sw_id track_name = has_track ? sw_perfetto_string(in, take_part(&rest)) : 0;
    event.name = sw_perfetto_string(in, rest);
    event.edge = phase == 'S' || phase == 'G' ? SW_SLICE_BEGIN : SW_SLICE_END;
    sw_id lane = sw_trace_asynchronous_lane(&in->trace, process, has_track ? track_name : event.name);
    event.timeline = sw_slices_lane(&in->slices, process, lane, (const uint64_t[]){(uint64_t)cookie, 0, 1});
    sw_slices_add(&in->slices, event);
    return true;
}

static bool add_reading(sw_perfetto *in, sw_id process, sw_slice rest, int64_t time_ns)
{
    sw_slice name = take_part(&rest);
    sw_slice value = take_part(&rest);
    uint64_t whole = 0;
    double level = 0;
    if (sw_word_to_number(value, 10, &whole))
        level = (double)whole;
    else if (!sw_json_parse_real(value, &level))
        return false;
    sw_trace_add_gauge(&in->trace, process, sw_perfetto_string(in, name), time_ns, level);
    return true;
}

/* False if it is not a line of atrace's. */
static bool read_line(sw_perfetto *in, const sw_atrace_line *line)
{
    sw_slice rest = sw_slice_of(line->text, line->size);
    while (rest.size && (rest.data[rest.size - 1] == '\n' || rest.data[rest.size - 1] == '\0'))
        rest.size--;
    if (sw_slice_starts_with(rest, "trace_event_clock_sync:"))
        return true;
    sw_slice head = take_part(&rest);
    uint8_t phase = head.size == 1 ? head.data[0] : 0;
    uint64_t pid = 0;
    if (!phase || ((!sw_word_to_number(take_part(&rest), 10, &pid) || pid > UINT32_MAX) && phase != 'E'))
        return false;
    sw_slice_event event = {.time_ns = line->time_ns, .cpu_ns = SW_ABSENT};
    if (phase == 'C')
        return add_reading(in, sw_tasks_process(&in->tasks, (uint32_t)pid), rest, line->time_ns);
    if (phase == 'S' || phase == 'F' || phase == 'G' || phase == 'H')
        return add_asynchronous(in, phase, sw_tasks_process(&in->tasks, (uint32_t)pid), rest, event);
    if (phase != 'B' && phase != 'E' && phase != 'I' && phase != 'N')
        return false;

    sw_task *task = sw_tasks_kernel(&in->tasks, line->tid);
    if (!task)
        return true;
    if (pid && (phase == 'B' || !task->pid))
        task->pid = (uint32_t)pid;
    sw_id thread = sw_tasks_thread(&in->tasks, task->pid, line->tid);
    if (phase == 'N')
        event.category = sw_perfetto_string(in, take_part(&rest));
    event.name = phase == 'E' ? 0 : sw_perfetto_string(in, rest);
    if (phase == 'I' || phase == 'N') {
        sw_perfetto_add_mark(in, thread, &event);
    } else {
        event.edge = phase == 'B' ? SW_SLICE_BEGIN : SW_SLICE_END;
        event.timeline = sw_slices_thread(&in->slices, thread, true);
        sw_slices_add(&in->slices, event);
    }
    return true;
}

static size_t end_of_run(const sw_atrace_line *lines, size_t start, size_t count)
{
    size_t end = SW_MIN(start + 1, count);
    while (end < count && lines[end].time_ns >= lines[end - 1].time_ns)
        end++;
    return end;
}

/* The lines come in long sorted runs, which are merged in pairs. Lines of one instant keep their order. */
static void sort_lines(sw_perfetto *in, sw_atrace_lines *lines)
{
    size_t count = lines->count;
    sw_atrace_lines merged = {0};
    while (end_of_run(lines->items, 0, count) < count && sw_perfetto_allocated(in, SW_VEC_EXTEND(&merged, count))) {
        const sw_atrace_line *from = lines->items;
        for (size_t out = 0; out < count;) {
            size_t middle = end_of_run(from, out, count);
            size_t end = end_of_run(from, middle, count);
            for (size_t a = out, b = middle; out < end; out++)
                merged.items[out] = from[b == end || (a < middle && from[a].time_ns <= from[b].time_ns) ? a++ : b++];
        }
        sw_atrace_lines spare = *lines;
        *lines = merged;
        merged = spare;
    }
    SW_VEC_FREE(&merged);
}

void sw_atrace_finish(sw_perfetto *in, sw_atrace_lines *lines, int64_t from_ns)
{
    sort_lines(in, lines);
    for (size_t i = 0; i < lines->count && !sw_trace_failed(&in->trace); i++) {
        const sw_atrace_line *line = &lines->items[i];
        if (line->time_ns < from_ns)
            SW_RECORDING_SKIPPED(in->trace.recording, 1,
                                 "atrace lines from before every CPU was being traced were left out");
        else if (!read_line(in, line))
            SW_RECORDING_SKIPPED(in->trace.recording, 1, "lines that are not atrace's were left out, first \"%.*s\"",
                                 SW_QUOTE(sw_slice_of(line->text, line->size)));
    }
    SW_VEC_FREE(lines);
}
