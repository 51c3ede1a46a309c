#include "formats/export/speedscope.h"

#include "formats/export/row_writer.h"

typedef struct {
    sw_sum weight;
    uint32_t node;
} weighted_node;

typedef struct {
    size_t name;
    int64_t end_ns;
} open_event;

typedef struct {
    sw_json_writer json;
    const sw_symbols *symbols;
    const sw_function_tree *tree;
    sw_slice unit;
    size_t profile_count;
    sw_key_set names; /* speedscope's frames that follow the functions */
    SW_VEC(weighted_node) samples;
    SW_VEC(uint32_t) path;
    SW_VEC(open_event) open;
    sw_buffer title;
} writer;

static void require(writer *out, bool allocated)
{
    out->json.out->failed |= !allocated;
}

static size_t name_number(writer *out, sw_slice name)
{
    size_t number = sw_key_set_add(&out->names, name);
    require(out, number != SW_NO_KEY);
    return out->tree->functions.count + number;
}

static void open_profile(writer *out, const char *type, sw_slice name, const char *unit, sw_sum end)
{
    out->profile_count++;
    sw_json_open_object(&out->json, NULL);
    sw_json_put_text(&out->json, "type", type);
    sw_json_put_string(&out->json, "name", name);
    sw_json_put_text(&out->json, "unit", unit);
    sw_json_put_integer(&out->json, "startValue", 0);
    sw_json_put_integer(&out->json, "endValue", end);
}

static void write_stack(writer *out, uint32_t node)
{
    const sw_function_node *nodes = out->tree->nodes.items;
    size_t depth = nodes[node].depth;
    if (!SW_VEC_EXTEND(&out->path, depth)) {
        require(out, false);
        return;
    }
    for (; node; node = nodes[node].parent)
        out->path.items[nodes[node].depth - 1] = nodes[node].function;
    sw_json_open_array(&out->json, NULL);
    /* An empty stack would be drawn as idle time, and drop out of the totals. */
    if (depth == 0)
        sw_json_put_integer(&out->json, NULL, name_number(out, sw_text("(no stack)")));
    for (size_t i = 0; i < depth; i++)
        sw_json_put_integer(&out->json, NULL, out->path.items[i]);
    sw_json_close_array(&out->json);
}

static void add_sample(writer *out, uint32_t node, sw_sum weight)
{
    if (out->samples.count && out->samples.items[out->samples.count - 1].node == node)
        out->samples.items[out->samples.count - 1].weight += weight;
    else if (weight > 0)
        require(out, SW_VEC_PUSH(&out->samples, (weighted_node){.weight = weight, .node = node}));
}

/* Writes the samples added since the last call. */
static void write_sampled(writer *out, sw_slice name)
{
    sw_sum total = 0;
    for (size_t i = 0; i < out->samples.count; i++)
        total += out->samples.items[i].weight;
    const char *unit = sw_slice_is(out->unit, "bytes") ? "bytes" : "none";
    open_profile(out, "sampled", name, sw_unit_nanoseconds(out->unit) == 1 ? "nanoseconds" : unit, total);
    sw_json_open_array(&out->json, "samples");
    for (size_t i = 0; i < out->samples.count && !out->json.out->failed; i++)
        write_stack(out, out->samples.items[i].node);
    sw_json_close_array(&out->json);
    sw_json_open_array(&out->json, "weights");
    for (size_t i = 0; i < out->samples.count; i++)
        sw_json_put_integer(&out->json, NULL, out->samples.items[i].weight);
    sw_json_close_array(&out->json);
    sw_json_close_object(&out->json);
    out->samples.count = 0;
}

/* Frees `sums`, which are by node, and NULL if memory ran out. */
static void write_sums(writer *out, sw_sum *sums, sw_slice name)
{
    require(out, sums != NULL);
    for (size_t node = 0; sums && node < out->tree->nodes.count; node++)
        add_sample(out, (uint32_t)node, sums[node]);
    sw_free(sums);
    write_sampled(out, name);
}

static void begin_file(writer *out, sw_slice name, sw_buffer *bytes)
{
    sw_json_begin(&out->json, bytes);
    sw_json_open_object(&out->json, NULL);
    sw_json_put_text(&out->json, "$schema", "https://www.speedscope.app/file-format-schema.json");
    sw_json_put_text(&out->json, "exporter", "Stackwell");
    sw_json_put_string(&out->json, "name", name);
    sw_json_put_integer(&out->json, "activeProfileIndex", 0);
    sw_json_open_array(&out->json, "profiles");
}

static void write_function(writer *out, const sw_shown_function *shown)
{
    const sw_function *function = sw_shown_function_source(shown, out->symbols);
    sw_json_open_object(&out->json, NULL);
    sw_json_put_string(&out->json, "name", shown->name);
    if (function->file)
        sw_json_put_string(&out->json, "file", sw_symbols_string(out->symbols, function->file));
    if (function->start_line)
        sw_json_put_integer(&out->json, "line", function->start_line);
    if (function->start_column)
        sw_json_put_integer(&out->json, "col", function->start_column);
    sw_json_close_object(&out->json);
}

static void end_file(writer *out)
{
    sw_json_close_array(&out->json);
    sw_json_open_object(&out->json, "shared");
    sw_json_open_array(&out->json, "frames");
    for (size_t i = 0; i < out->tree->functions.count; i++)
        write_function(out, &out->tree->functions.items[i]);
    for (size_t i = 0; i < out->names.keys.count; i++)
        write_function(out, &(sw_shown_function){.name = out->names.keys.items[i]});
    sw_json_close_array(&out->json);
    sw_json_close_object(&out->json);
    sw_json_close_object(&out->json);
    sw_json_end(&out->json);
    sw_key_set_free(&out->names);
    SW_VEC_FREE(&out->samples);
    SW_VEC_FREE(&out->path);
    SW_VEC_FREE(&out->open);
    sw_buffer_free(&out->title);
}

sw_status sw_speedscope_write_sums(const sw_recording *recording, sw_buffer *out, sw_error *error)
{
    const sw_symbols *symbols = &recording->interner.symbols;
    const sw_table *samples = &recording->tables[SW_TABLE_SAMPLES];
    const sw_sample_type *type = &recording->layout.types[0];
    sw_function_tree tree;
    bool built = sw_function_tree_build(&tree, symbols);
    if (built) {
        writer file = {.symbols = symbols, .tree = &tree, .unit = type->unit};
        sw_sum *sums = sw_alloc(tree.nodes.count, sizeof *sums);
        for (size_t row = 0; sums && row < samples->rows; row++) {
            uint32_t node = tree.stack_nodes.items[sw_table_ref(samples, SW_SAMPLE_STACK, row)];
            sums[node] += sw_table_number(samples, SW_SAMPLE_VALUES, row);
        }
        begin_file(&file, type->name, out);
        write_sums(&file, sums, type->name);
        end_file(&file);
    }
    sw_function_tree_free(&tree);
    return built && !out->failed ? SW_OK : SW_FAIL_MEMORY(error);
}

static sw_slice title(writer *out, sw_slice what, sw_slice where)
{
    sw_buffer_clear(&out->title);
    sw_buffer_put(&out->title, what);
    sw_buffer_put(&out->title, sw_text(": "));
    sw_buffer_put(&out->title, where);
    require(out, !out->title.failed);
    return sw_buffer_slice(&out->title);
}

static void write_threads(writer *out, sw_export_view *view)
{
    const uint32_t *nodes = view->tree.stack_nodes.items;
    if (view->threads.count > 1) {
        sw_sum *sums = sw_alloc(view->tree.nodes.count, sizeof *sums);
        for (size_t i = 0; sums && i < view->samples.count; i++)
            sums[nodes[view->samples.items[i].stack]] += view->samples.items[i].value;
        write_sums(out, sums, title(out, view->type.name, sw_text("all threads")));
    }
    for (size_t i = 0; i < view->threads.count; i++) {
        const sw_view_thread *thread = &view->threads.items[i];
        for (size_t at = 0; at < thread->count; at++)
            add_sample(out, nodes[thread->samples[at].stack], thread->samples[at].value);
        write_sampled(out, title(out, view->type.name, sw_view_track_name(view, thread->track)));
    }
}

static void write_event(writer *out, const char *type, size_t name, int64_t time_ns)
{
    sw_json_open_object(&out->json, NULL);
    sw_json_put_text(&out->json, "type", type);
    sw_json_put_integer(&out->json, "frame", name);
    sw_json_put_integer(&out->json, "at", time_ns);
    sw_json_close_object(&out->json);
}

static void close_events(writer *out, int64_t time_ns)
{
    for (; out->open.count && out->open.items[out->open.count - 1].end_ns <= time_ns; out->open.count--)
        write_event(out, "C", out->open.items[out->open.count - 1].name, out->open.items[out->open.count - 1].end_ns);
}

/* speedscope needs strict nesting, so an event that outlasts the one it began in is cut to fit. */
static void write_evented(writer *out, sw_export_view *view, const sw_view_event *events, size_t count)
{
    int64_t last_ns = 0;
    for (size_t i = 0; i < count; i++)
        last_ns = SW_MAX(last_ns, events[i].time_ns + sw_or_zero(events[i].duration_ns));
    sw_slice name = title(out, sw_text(sw_table_member(events->table)), sw_view_track_name(view, events->track));
    open_profile(out, "evented", name, "nanoseconds", last_ns);
    sw_json_open_array(&out->json, "events");
    for (size_t i = 0; i < count; i++) {
        if (events[i].duration_ns <= 0)
            continue;
        close_events(out, events[i].time_ns);
        open_event event = {.name = name_number(out, sw_view_event_name(view, &events[i])),
                            .end_ns = events[i].time_ns + events[i].duration_ns};
        if (out->open.count)
            event.end_ns = SW_MIN(event.end_ns, out->open.items[out->open.count - 1].end_ns);
        require(out, SW_VEC_PUSH(&out->open, event));
        write_event(out, "O", event.name, events[i].time_ns);
    }
    close_events(out, INT64_MAX);
    sw_json_close_array(&out->json);
    sw_json_close_object(&out->json);
}

static void write_view(sw_export_view *view, sw_buffer *out)
{
    writer file = {.symbols = view->symbols, .tree = &view->tree, .unit = view->type.unit};
    begin_file(&file, sw_view_track_name(view, 0), out);
    write_threads(&file, view);
    for (size_t i = 0; i < view->strips.count; i++) {
        const sw_view_strip *strip = &view->strips.items[i];
        if (strip->total_ns && strip->events->table != SW_TABLE_POINTS)
            write_evented(&file, view, strip->events, strip->count);
    }
    if (file.profile_count == 0)
        write_sampled(&file, sw_view_track_name(view, 0));
    end_file(&file);
}

sw_status sw_speedscope_write(const sw_recording *recording, size_t type, sw_buffer *out, sw_error *error)
{
    return sw_export_view_write(recording, type, write_view, out, error);
}
