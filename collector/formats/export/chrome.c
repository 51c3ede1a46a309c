#include "formats/export/chrome.h"

#include <math.h>

#include "base/clock.h"
#include "formats/export/row_writer.h"

#define SAMPLES_PROCESS 1
/* Viewers want small, distinct ids. A process or thread without one gets the next from here. */
#define FIRST_MADE_UP_ID (INT64_C(1) << 30)
/* A flame chart is scaled down to this, within which a double holds every nanosecond. */
#define CHART_NS_MAX 1e15

typedef struct {
    int64_t process;
    int64_t thread;
} place;

typedef struct {
    sw_json_writer json;
    sw_export_view *view;
    int64_t next_id;
    sw_key_set process_keys;
    SW_VEC(int64_t) process_ids; /* by key */
    sw_key_set thread_ids;
    SW_VEC(const sw_view_event *) open;
    SW_VEC(uint32_t) path;
    sw_buffer text;
} writer;

static void require(writer *out, bool allocated)
{
    out->json.out->failed |= !allocated;
}

static void put_microseconds(writer *out, const char *name, int64_t time_ns)
{
    if (time_ns % SW_MICROSECOND == 0)
        sw_json_put_integer(&out->json, name, time_ns / SW_MICROSECOND);
    else
        sw_json_put_real(&out->json, name, (double)time_ns / SW_MICROSECOND);
}

static void open_event(writer *out, const char *phase, sw_slice name, const char *category, place at, int64_t time_ns)
{
    sw_json_open_object(&out->json, NULL);
    sw_json_put_text(&out->json, "ph", phase);
    sw_json_put_string(&out->json, "name", name);
    sw_json_put_text(&out->json, "cat", category);
    sw_json_put_integer(&out->json, "pid", at.process);
    sw_json_put_integer(&out->json, "tid", at.thread);
    put_microseconds(out, "ts", time_ns);
}

static void write_name(writer *out, const char *what, place at, sw_slice name, const char *suffix)
{
    sw_buffer_clear(&out->text);
    sw_buffer_put(&out->text, name);
    if (suffix)
        sw_buffer_printf(&out->text, " (%s)", suffix);
    require(out, !out->text.failed);
    open_event(out, "M", sw_text(what), "__metadata", at, 0);
    sw_json_open_object(&out->json, "args");
    sw_json_put_string(&out->json, "name", sw_buffer_slice(&out->text));
    sw_json_close_object(&out->json);
    sw_json_close_object(&out->json);
}

/* Samples. */

static void write_slice_edge(writer *out, const char *phase, uint32_t node, place at, int64_t time_ns)
{
    const sw_function_tree *tree = &out->view->tree;
    sw_slice name = tree->functions.items[tree->nodes.items[node].function].name;
    open_event(out, phase, name, "sample", at, time_ns);
    sw_json_close_object(&out->json);
}

/* Ends the slices of one stack, and begins those of the next, below the callers that they share. A slice ends a
 * nanosecond early, because speedscope pairs an end and a beginning of one name at one time the wrong way round. */
static void change_stack(writer *out, place at, uint32_t from, uint32_t to, int64_t time_ns)
{
    const sw_function_node *nodes = out->view->tree.nodes.items;
    out->path.count = 0;
    while (from != to) {
        if (nodes[from].depth >= nodes[to].depth) {
            write_slice_edge(out, "E", from, at, time_ns - 1);
            from = nodes[from].parent;
        } else {
            require(out, SW_VEC_PUSH(&out->path, to));
            to = nodes[to].parent;
        }
    }
    while (out->path.count)
        write_slice_edge(out, "B", out->path.items[--out->path.count], at, time_ns);
}

/* How many nanoseconds wide one unit of value is drawn. Values that are not times fill the time that they span. */
static double chart_scale(const sw_export_view *view)
{
    const sw_view_thread *largest = &view->threads.items[0];
    double total = (double)largest->total;
    int64_t last_ns = SW_ABSENT;
    for (size_t i = 0; i < largest->count; i++)
        last_ns = SW_MAX(last_ns, largest->samples[i].time_ns);

    double scale = SW_MICROSECOND;
    if (sw_view_counts_time(view))
        scale = 1;
    else if (sw_slice_is(view->type.name, "samples") && view->recording->period > 0 &&
             sw_unit_nanoseconds(view->recording->layout.period_unit))
        scale = (double)view->recording->period;
    else if (last_ns > largest->samples[0].time_ns)
        scale = (double)(last_ns - largest->samples[0].time_ns) / total;
    return SW_MIN(scale, CHART_NS_MAX / total);
}

/* Each sample is as wide as its value, and starts at its time or, if that is taken, when the one before it ends. */
static void write_chart(writer *out, const sw_view_thread *thread, place at, double scale)
{
    write_name(out, "thread_name", at, sw_view_track_name(out->view, thread->track), NULL);
    uint32_t open = 0;
    int64_t end_ns = 0;
    int64_t width_ns = 0;
    for (size_t i = 0; i < thread->count && !out->json.out->failed; i++) {
        const sw_view_sample *sample = &thread->samples[i];
        /* A gap shorter than a sample is the timer's jitter. Closing it keeps a long call in one piece. */
        if (sample->time_ns > end_ns + width_ns) {
            change_stack(out, at, open, 0, end_ns);
            open = 0;
            end_ns = sample->time_ns;
        }
        uint32_t node = out->view->tree.stack_nodes.items[sample->stack];
        change_stack(out, at, open, node, end_ns);
        open = node;
        width_ns = SW_MAX(llround((double)sample->value * scale), 2);
        end_ns += width_ns;
    }
    change_stack(out, at, open, 0, end_ns);
}

static void write_samples(writer *out)
{
    const sw_export_view *view = out->view;
    if (view->threads.count == 0)
        return;
    write_name(out, "process_name", (place){.process = SAMPLES_PROCESS}, view->type.name, "samples");
    double scale = chart_scale(view);
    for (size_t i = 0; i < view->threads.count; i++)
        write_chart(out, &view->threads.items[i], (place){SAMPLES_PROCESS, (int64_t)i + 1}, scale);
}

/* Everything else. */

static int64_t process_of(writer *out, sw_id track)
{
    int64_t id = sw_view_process_id(out->view, track);
    sw_slice name = sw_view_process_name(out->view, track);
    sw_buffer_clear(&out->text);
    sw_buffer_put_signed(&out->text, id);
    if (id == SW_ABSENT)
        sw_buffer_put(&out->text, name);
    size_t number = out->text.failed ? SW_NO_KEY : sw_key_set_add(&out->process_keys, sw_buffer_slice(&out->text));
    if (number < out->process_ids.count)
        return out->process_ids.items[number];
    if (id <= SAMPLES_PROCESS || id >= FIRST_MADE_UP_ID)
        id = out->next_id++;
    require(out, number != SW_NO_KEY && SW_VEC_PUSH(&out->process_ids, id));
    write_name(out, "process_name", (place){.process = id}, name, NULL);
    return id;
}

/* A thread for one table of a track; or with a NULL `suffix` the track's own, which keeps its id if it can. */
static place open_thread(writer *out, sw_id track, const char *suffix)
{
    const sw_table *tracks = &out->view->recording->tables[SW_TABLE_TRACKS];
    place at = {.process = process_of(out, track)};
    at.thread = track && !suffix ? sw_table_number(tracks, SW_TRACK_THREAD_ID, track - 1) : SW_ABSENT;
    size_t known = out->thread_ids.keys.count;
    size_t number = sw_key_set_add(&out->thread_ids, sw_slice_of(&at, sizeof at));
    require(out, number != SW_NO_KEY);
    if (number < known || at.thread <= 0 || at.thread >= FIRST_MADE_UP_ID)
        at.thread = out->next_id++;
    write_name(out, "thread_name", at, sw_view_track_name(out->view, track), suffix);
    return at;
}

static void close_with_details(writer *out, const sw_view_event *event)
{
    sw_json_open_object(&out->json, "args");
    sw_row_write(out->view->recording, event->table, event->row, sw_detail_columns(event->table), SW_LISTS_AS_OBJECTS,
                 &out->json);
    sw_json_close_object(&out->json);
    sw_json_close_object(&out->json);
}

static void write_value(writer *out, const sw_view_event *event, place at)
{
    const sw_table *points = &out->view->recording->tables[SW_TABLE_POINTS];
    bool is_gauge = sw_table_ref(points, SW_POINT_KIND, event->row) == SW_POINT_IS_GAUGE;
    int64_t cell = sw_table_number(points, is_gauge ? SW_POINT_LEVEL : SW_POINT_AMOUNT, event->row);
    if (cell == SW_ABSENT || (is_gauge && !isfinite(sw_cell_to_real(cell))))
        return;
    open_event(out, "C", sw_view_event_name(out->view, event), is_gauge ? "gauge" : "counter", at, event->time_ns);
    sw_json_open_object(&out->json, "args");
    if (is_gauge)
        sw_json_put_real(&out->json, "value", sw_cell_to_real(cell));
    else
        sw_json_put_integer(&out->json, "value", cell);
    sw_json_close_object(&out->json);
    sw_json_close_object(&out->json);
}

static int64_t end_of(const sw_view_event *event)
{
    return event->time_ns + event->duration_ns;
}

/* Details go on a slice's end, which Perfetto joins with its beginning. On the beginning, speedscope would make them
 * part of the name, and add up no two slices. */
static void end_slices(writer *out, place at, int64_t time_ns)
{
    for (; out->open.count && end_of(out->open.items[out->open.count - 1]) <= time_ns; out->open.count--) {
        const sw_view_event *event = out->open.items[out->open.count - 1];
        open_event(out, "E", sw_view_event_name(out->view, event), sw_table_member(event->table), at, end_of(event));
        close_with_details(out, event);
    }
}

static void write_interval(writer *out, const sw_view_event *event, place at)
{
    const char *category = sw_table_member(event->table);
    sw_slice name = sw_view_event_name(out->view, event);
    if (out->open.count == 0 || end_of(event) <= end_of(out->open.items[out->open.count - 1])) {
        require(out, SW_VEC_PUSH(&out->open, event));
        open_event(out, "B", name, category, at, event->time_ns);
        sw_json_close_object(&out->json);
        return;
    }
    uint64_t id = (uint64_t)(event - out->view->events.items) + 1;
    open_event(out, "b", name, category, at, event->time_ns);
    sw_address_write(id, "id", &out->json);
    close_with_details(out, event);
    open_event(out, "e", name, category, at, end_of(event));
    sw_address_write(id, "id", &out->json);
    sw_json_close_object(&out->json);
}

static void write_events(writer *out, const sw_view_event *events, size_t count)
{
    const char *category = sw_table_member(events->table);
    place at = open_thread(out, events->track, events->table == SW_TABLE_SPANS ? NULL : category);
    for (size_t i = 0; i < count && !out->json.out->failed; i++) {
        end_slices(out, at, events[i].time_ns);
        if (sw_view_event_is_value(out->view, &events[i])) {
            write_value(out, &events[i], at);
        } else if (events[i].duration_ns > 0) {
            write_interval(out, &events[i], at);
        } else {
            open_event(out, "i", sw_view_event_name(out->view, &events[i]), category, at, events[i].time_ns);
            sw_json_put_text(&out->json, "s", "t");
            close_with_details(out, &events[i]);
        }
    }
    end_slices(out, at, INT64_MAX);
}

static void write_view(sw_export_view *view, sw_buffer *out)
{
    writer trace = {.view = view, .next_id = FIRST_MADE_UP_ID};
    char origin[SW_TIME_TEXT_SIZE];
    sw_json_begin(&trace.json, out);
    sw_json_open_object(&trace.json, NULL);
    sw_json_open_array(&trace.json, "traceEvents");
    write_samples(&trace);
    for (size_t i = 0; i < view->strips.count; i++)
        write_events(&trace, view->strips.items[i].events, view->strips.items[i].count);
    /* Viewers refuse a trace with no event at all. */
    if (view->threads.count == 0 && view->events.count == 0)
        process_of(&trace, 0);
    sw_json_close_array(&trace.json);
    sw_json_open_object(&trace.json, "metadata");
    sw_json_put_string(&trace.json, "service_name", view->recording->service);
    sw_json_put_text(&trace.json, "startTime", sw_time_format(view->origin_ns, origin));
    sw_json_close_object(&trace.json);
    sw_json_close_object(&trace.json);
    sw_json_end(&trace.json);

    sw_key_set_free(&trace.process_keys);
    SW_VEC_FREE(&trace.process_ids);
    sw_key_set_free(&trace.thread_ids);
    SW_VEC_FREE(&trace.open);
    SW_VEC_FREE(&trace.path);
    sw_buffer_free(&trace.text);
}

sw_status sw_chrome_write(const sw_recording *recording, size_t type, sw_buffer *out, sw_error *error)
{
    return sw_export_view_write(recording, type, write_view, out, error);
}
