#include "formats/export/view.h"

#include <inttypes.h>

static const sw_table_id event_tables[] = {SW_TABLE_SPANS,  SW_TABLE_RENDER_FRAMES, SW_TABLE_PAUSES,     SW_TABLE_WAITS,
                                           SW_TABLE_POINTS, SW_TABLE_CRASHES,       SW_TABLE_BLIND_SPOTS};

/* Each node's position in a walk of the tree that visits parents first; for sw_free. */
static uint32_t *walk_positions(const sw_function_tree *tree)
{
    size_t count = tree->nodes.count;
    uint32_t *positions = sw_alloc(2 * count, sizeof *positions);
    if (!positions)
        return NULL;
    uint32_t *below = positions + count; /* first the number of descendants, and then how many are placed */
    for (size_t node = count - 1; node > 0; node--)
        below[tree->nodes.items[node].parent] += below[node] + 1;
    below[0] = 0;
    for (size_t node = 1; node < count; node++) {
        uint32_t parent = tree->nodes.items[node].parent;
        positions[node] = positions[parent] + 1 + below[parent];
        below[parent] += below[node] + 1;
        below[node] = 0;
    }
    return positions;
}

static int compare_samples(const void *left, const void *right)
{
    const sw_view_sample *a = left;
    const sw_view_sample *b = right;
    if (a->track != b->track)
        return SW_ORDER(a->track, b->track);
    /* Times are never negative here, so this puts SW_ABSENT last. */
    if (a->time_ns != b->time_ns)
        return SW_ORDER((uint64_t)a->time_ns, (uint64_t)b->time_ns);
    if (a->order != b->order)
        return SW_ORDER(a->order, b->order);
    return a->stack != b->stack ? SW_ORDER(a->stack, b->stack) : SW_ORDER(a->value, b->value);
}

static int compare_threads(const void *left, const void *right)
{
    const sw_view_thread *a = left;
    const sw_view_thread *b = right;
    return a->total != b->total ? SW_ORDER(b->total, a->total) : SW_ORDER(a->track, b->track);
}

static bool gather_samples(sw_export_view *view, size_t type, int64_t first_ns)
{
    const sw_table *samples = &view->recording->tables[SW_TABLE_SAMPLES];
    uint32_t *positions = walk_positions(&view->tree);
    bool gathered = positions != NULL;
    for (size_t row = 0; gathered && row < samples->rows; row++) {
        sw_view_sample sample = {.time_ns = sw_table_number(samples, SW_TIME, row),
                                 .value = sw_table_number(samples, SW_SAMPLE_VALUES + type, row),
                                 .order = (uint32_t)row,
                                 .track = sw_table_ref(samples, SW_TRACK, row),
                                 .stack = sw_table_ref(samples, SW_SAMPLE_STACK, row)};
        if (sample.time_ns == SW_ABSENT)
            sample.order = positions[view->tree.stack_nodes.items[sample.stack]];
        else
            sample.time_ns -= first_ns;
        gathered = sample.value <= 0 || SW_VEC_PUSH(&view->samples, sample);
    }
    sw_free(positions);
    SW_VEC_SORT(&view->samples, compare_samples);

    for (size_t i = 0; gathered && i < view->samples.count;) {
        sw_view_thread thread = {.track = view->samples.items[i].track, .samples = &view->samples.items[i]};
        for (; i < view->samples.count && view->samples.items[i].track == thread.track; i++, thread.count++)
            thread.total += view->samples.items[i].value;
        gathered = SW_VEC_PUSH(&view->threads, thread);
    }
    SW_VEC_SORT(&view->threads, compare_threads);
    return gathered;
}

static int compare_events(const void *left, const void *right)
{
    const sw_view_event *a = left;
    const sw_view_event *b = right;
    if (a->track != b->track)
        return SW_ORDER(a->track, b->track);
    if (a->table != b->table)
        return SW_ORDER(a->table, b->table);
    if (a->time_ns != b->time_ns)
        return SW_ORDER(a->time_ns, b->time_ns);
    if (a->duration_ns != b->duration_ns)
        return SW_ORDER(b->duration_ns, a->duration_ns);
    /* Spans are mostly recorded as they end, so the later of two equal ones is the outer. */
    return a->table == SW_TABLE_SPANS ? SW_ORDER(b->row, a->row) : SW_ORDER(a->row, b->row);
}

static bool gather_events(sw_export_view *view, sw_table_id id, int64_t first_ns)
{
    const sw_table *table = &view->recording->tables[id];
    if (!SW_VEC_RESERVE(&view->events, table->rows))
        return false;
    for (size_t row = 0; row < table->rows; row++) {
        sw_id track = sw_table_ref(table, SW_TRACK, row);
        if (!track && (id == SW_TABLE_SPANS || id == SW_TABLE_RENDER_FRAMES))
            track = sw_table_ref(table, id == SW_TABLE_SPANS ? SW_SPAN_LANE : SW_RENDER_FRAME_LANE, row);
        view->events.items[view->events.count++] =
            (sw_view_event){.time_ns = sw_or_zero(sw_table_number(table, SW_TIME, row)) - first_ns,
                            .duration_ns = sw_table_number(table, SW_DURATION, row),
                            .track = track,
                            .table = id,
                            .row = (uint32_t)row};
    }
    return true;
}

static int compare_strips(const void *left, const void *right)
{
    const sw_view_strip *a = left;
    const sw_view_strip *b = right;
    if (a->events->table != b->events->table)
        return SW_ORDER(a->events->table, b->events->table);
    return a->total_ns != b->total_ns ? SW_ORDER(b->total_ns, a->total_ns)
                                      : SW_ORDER(a->events->track, b->events->track);
}

static bool gather_strips(sw_export_view *view)
{
    const sw_view_event *events = view->events.items;
    for (size_t i = 0; i < view->events.count;) {
        sw_view_strip strip = {.events = &events[i]};
        for (;
             i < view->events.count && events[i].track == strip.events->track && events[i].table == strip.events->table;
             i++, strip.count++)
            strip.total_ns += sw_or_zero(events[i].duration_ns);
        if (!SW_VEC_PUSH(&view->strips, strip))
            return false;
    }
    SW_VEC_SORT(&view->strips, compare_strips);
    return true;
}

static bool build(sw_export_view *view, const sw_recording *recording, size_t type)
{
    int64_t first_ns;
    int64_t last_ns;
    sw_recording_extent(recording, &first_ns, &last_ns);
    *view = (sw_export_view){.recording = recording,
                             .symbols = &recording->interner.symbols,
                             .origin_ns = sw_or_zero(recording->start_ns) + first_ns};
    if (type != SW_NO_TYPE)
        view->type = recording->layout.types[type];
    bool built = sw_function_tree_build(&view->tree, view->symbols) &&
                 (type == SW_NO_TYPE || gather_samples(view, type, first_ns));
    for (size_t i = 0; built && i < SW_COUNT(event_tables); i++)
        built = gather_events(view, event_tables[i], first_ns);
    SW_VEC_SORT(&view->events, compare_events);
    return built && gather_strips(view);
}

sw_status sw_export_view_write(const sw_recording *recording, size_t type, void (*write)(sw_export_view *, sw_buffer *),
                               sw_buffer *out, sw_error *error)
{
    sw_export_view view;
    bool built = build(&view, recording, type);
    if (built)
        write(&view, out);
    bool failed = !built || view.scratch.failed || out->failed;
    sw_function_tree_free(&view.tree);
    SW_VEC_FREE(&view.samples);
    SW_VEC_FREE(&view.threads);
    SW_VEC_FREE(&view.events);
    SW_VEC_FREE(&view.strips);
    sw_buffer_free(&view.scratch);
    return failed ? SW_FAIL_MEMORY(error) : SW_OK;
}

static sw_slice text_cell(const sw_export_view *view, sw_table_id id, size_t column, size_t row)
{
    return sw_symbols_string(view->symbols, sw_table_ref(&view->recording->tables[id], column, row));
}

static sw_slice service_name(const sw_export_view *view)
{
    return view->recording->service.size ? view->recording->service : sw_text("recording");
}

sw_slice sw_view_track_name(sw_export_view *view, sw_id track)
{
    if (!track)
        return service_name(view);
    sw_slice name = text_cell(view, SW_TABLE_TRACKS, SW_NAME, track - 1);
    if (name.size)
        return name;
    int64_t thread_id = sw_table_number(&view->recording->tables[SW_TABLE_TRACKS], SW_TRACK_THREAD_ID, track - 1);
    view->scratch.size = 0;
    if (thread_id == SW_ABSENT)
        sw_buffer_printf(&view->scratch, "track %" PRIu32, track);
    else
        sw_buffer_printf(&view->scratch, "thread %" PRId64, thread_id);
    return sw_buffer_slice(&view->scratch);
}

static sw_slice wait_name(sw_export_view *view, size_t row)
{
    const sw_table *waits = &view->recording->tables[SW_TABLE_WAITS];
    sw_slice holder = text_cell(view, SW_TABLE_WAITS, SW_WAIT_HOLDER_METHOD, row);
    sw_id stack = sw_table_ref(waits, SW_WAIT_HOLDER_STACK, row);
    if (!holder.size && stack)
        holder = view->tree.functions.items[view->tree.nodes.items[view->tree.stack_nodes.items[stack]].function].name;
    if (!holder.size)
        holder = text_cell(view, SW_TABLE_WAITS, SW_NAME, row);
    view->scratch.size = 0;
    sw_buffer_put(&view->scratch, sw_text(holder.size ? "wait for " : "wait"));
    sw_buffer_put(&view->scratch, holder);
    return sw_buffer_slice(&view->scratch);
}

sw_slice sw_view_event_name(sw_export_view *view, const sw_view_event *event)
{
    if (event->table == SW_TABLE_WAITS)
        return wait_name(view, event->row);
    if (event->table == SW_TABLE_RENDER_FRAMES) {
        if (event->duration_ns == SW_ABSENT)
            return sw_text("render frame (unfinished)");
        const sw_table *frames = &view->recording->tables[SW_TABLE_RENDER_FRAMES];
        int64_t budget_ns = sw_table_number(frames, SW_RENDER_FRAME_BUDGET, event->row);
        if (budget_ns != SW_ABSENT && sw_table_number(frames, SW_RENDER_FRAME_WORK, event->row) > budget_ns)
            return sw_text("render frame (over budget)");
    }
    sw_slice name = text_cell(view, event->table, SW_NAME, event->row);
    return name.size ? name : sw_text(sw_table_name(event->table));
}

int64_t sw_view_process_id(const sw_export_view *view, sw_id track)
{
    const sw_table *tracks = &view->recording->tables[SW_TABLE_TRACKS];
    int64_t id = track ? sw_table_number(tracks, SW_TRACK_PROCESS_ID, track - 1) : SW_ABSENT;
    sw_id parent = track ? sw_table_ref(tracks, SW_TRACK, track - 1) : 0;
    return id == SW_ABSENT && parent ? sw_table_number(tracks, SW_TRACK_PROCESS_ID, parent - 1) : id;
}

sw_slice sw_view_process_name(const sw_export_view *view, sw_id track)
{
    const sw_table *tracks = &view->recording->tables[SW_TABLE_TRACKS];
    /* A lane, its thread and their process. */
    for (int level = 0; track && level < 3; level++, track = sw_table_ref(tracks, SW_TRACK, track - 1)) {
        if (sw_table_ref(tracks, SW_TRACK_KIND, track - 1) == SW_TRACK_IS_PROCESS &&
            sw_table_ref(tracks, SW_NAME, track - 1))
            return text_cell(view, SW_TABLE_TRACKS, SW_NAME, track - 1);
    }
    return service_name(view);
}

bool sw_view_event_is_value(const sw_export_view *view, const sw_view_event *event)
{
    if (event->table != SW_TABLE_POINTS)
        return false;
    sw_id kind = sw_table_ref(&view->recording->tables[SW_TABLE_POINTS], SW_POINT_KIND, event->row);
    return kind == SW_POINT_IS_COUNTER || kind == SW_POINT_IS_GAUGE;
}
