/* The timeline load: native batches of an app that draws at 60 Hz, with the distributions of
 * docs/internals/performance.md. Clocks count nanoseconds, and every time and duration is random down to the last one.
 */
#include <stdio.h>
#include <zstd.h>

#include "base/clock.h"
#include "commands.h"
#include "pack.h"
#include "recording.pb-c.h"

#define BUDGET_NS INT64_C(16666667)
#define PERIOD_NS (10 * SW_MILLISECOND)
#define THREAD_COUNT 4 /* the first draws, and the others run tasks */
#define TICK_COUNT ((size_t)(UPLOAD_INTERVAL_NS / PERIOD_NS))
#define TASKS_PER_WORKER 150
#define PHASE_COUNT 4
#define ROOT_NAME_COUNT 8 /* a render frame's phases, then the kinds of task */
#define SPAN_NAME_COUNT 200
#define DEPTH_MAX 5

typedef struct {
    uint64_t spans;
    uint64_t render_frames;
    uint64_t samples;
    uint64_t over_budget;
    int64_t self_wall_ns;
} timeline_sums;

/* What goes on from one of an instance's batches to the next. */
typedef struct {
    uint64_t last_span_id;
    uint64_t last_render_frame_id;
} instance_state;

typedef struct {
    const service *source;
    instance_state *instance;
    timeline_sums *sums;
    generator random;
    sw_arena arena;
    numbering strings; /* after the spans' names */
    numbering modules;
    numbering functions;
    sw_key_set code_frame_keys;
    sw_key_set stack_keys;
    SW_VEC(uint32_t) parent_distances;
    SW_VEC(uint32_t) stack_code_frames;
    SW_VEC(Stackwell__V1__CodeFrame *) code_frames;
    SW_VEC(Stackwell__V1__Span *) spans;
    SW_VEC(Stackwell__V1__RenderFrame *) render_frames;
} batch;

/* NOLINTBEGIN(bugprone-macro-parentheses, bugprone-sizeof-expression): they take a field's name, and pointer types. */
#define SET(message, field, value) ((message)->has_##field = true, (message)->field = (value))
#define NEW_ARRAY(out, pointer, count) ((pointer) = new_items((out), (count), sizeof *(pointer)))
/* NOLINTEND(bugprone-macro-parentheses, bugprone-sizeof-expression) */

static void *new_items(batch *out, size_t count, size_t item_size)
{
    void *items = sw_arena_alloc(&out->arena, count + 1, item_size);
    NEED(items);
    return items;
}

static void *new_message(batch *out, const ProtobufCMessageDescriptor *descriptor)
{
    void *message = sw_arena_alloc(&out->arena, 1, descriptor->sizeof_message);
    NEED(message);
    protobuf_c_message_init(descriptor, message);
    return message;
}

static ProtobufCBinaryData bytes_of(sw_slice bytes)
{
    return (ProtobufCBinaryData){bytes.size, (uint8_t *)bytes.data};
}

static ProtobufCBinaryData numbered_text(batch *out, const char *prefix, size_t number)
{
    char *text = new_items(out, 64, 1);
    snprintf(text, 64, "%s%zu", prefix, number);
    return bytes_of(sw_text(text));
}

/* Adds a span and its descendants, and returns its end. Each name has its own usual duration and eight usual children,
 * of which the first are the likeliest. NOLINTNEXTLINE(misc-no-recursion): DEPTH_MAX bounds it. */
static int64_t add_span(batch *out, uint32_t track, const Stackwell__V1__Span *parent, uint32_t name, int64_t time_ns)
{
    Stackwell__V1__Span *span = new_message(out, &stackwell__v1__span__descriptor);
    SET(span, time_ns, time_ns);
    SET(span, name, name + 1);
    SET(span, track, track);
    SET(span, id, ++out->instance->last_span_id);
    if (parent) {
        SET(span, parent_id, parent->id);
        SET(span, depth, parent->depth + 1);
    }
    generator of_name = random_seeded(0, name);
    double usual_ns = (double)random_log_normal(&of_name, parent ? 100e3 : 1000e3, parent ? 1.2 : 0.3);

    int64_t children_ns = 0;
    while (span->depth < DEPTH_MAX && random_unit(&out->random) < 0.5 / (span->depth + 1)) {
        time_ns += random_log_normal(&out->random, 5e3, 1);
        uint64_t choice = random_below(&out->random, 1 + random_below(&out->random, 8));
        uint32_t child = ROOT_NAME_COUNT + (name * 8 + (uint32_t)choice) % (SPAN_NAME_COUNT - ROOT_NAME_COUNT);
        int64_t end_ns = add_span(out, track, span, child, time_ns);
        children_ns += end_ns - time_ns;
        time_ns = end_ns;
    }
    time_ns += random_log_normal(&out->random, usual_ns, 0.9);
    SET(span, wall_ns, time_ns - span->time_ns);
    if (children_ns)
        SET(span, self_wall_ns, span->wall_ns - children_ns);
    NEED(SW_VEC_PUSH(&out->spans, span));
    out->sums->spans++;
    out->sums->self_wall_ns += span->wall_ns - children_ns;
    return time_ns;
}

/* Each starts a little after a vertical sync. One that overruns misses the next. */
static void add_render_frames(batch *out)
{
    int64_t end_ns = 0;
    for (int64_t sync_ns = 0; sync_ns < UPLOAD_INTERVAL_NS; sync_ns = (end_ns / BUDGET_NS + 1) * BUDGET_NS) {
        Stackwell__V1__RenderFrame *drawn = new_message(out, &stackwell__v1__render_frame__descriptor);
        SET(drawn, time_ns, sync_ns + random_log_normal(&out->random, 100e3, 0.7));
        SET(drawn, track, 1);
        SET(drawn, id, ++out->instance->last_render_frame_id);
        SET(drawn, budget_ns, BUDGET_NS);
        if (end_ns)
            SET(drawn, gap_ns, drawn->time_ns - end_ns);
        end_ns = drawn->time_ns;
        for (uint32_t phase = 0; phase < PHASE_COUNT; phase++)
            end_ns = add_span(out, 1, NULL, phase, end_ns + random_log_normal(&out->random, 5e3, 1));
        end_ns += random_log_normal(&out->random, 5e3, 1);
        SET(drawn, duration_ns, end_ns - drawn->time_ns);
        NEED(SW_VEC_PUSH(&out->render_frames, drawn));
        out->sums->render_frames++;
        out->sums->over_budget += drawn->duration_ns > BUDGET_NS;
    }
}

static void add_tasks(batch *out, uint32_t track)
{
    const uint64_t gap_max_ns = 2 * UPLOAD_INTERVAL_NS / TASKS_PER_WORKER;
    for (int64_t time_ns = 0; (time_ns += (int64_t)random_below(&out->random, gap_max_ns)) < UPLOAD_INTERVAL_NS;) {
        uint32_t name = PHASE_COUNT + (uint32_t)random_below(&out->random, ROOT_NAME_COUNT - PHASE_COUNT);
        time_ns = add_span(out, track, NULL, name, time_ns);
    }
}

/* The number of a pair of words in `keys`, from 1. */
static uint32_t number_pair(sw_key_set *keys, uint64_t first, uint64_t second)
{
    uint64_t key[] = {first, second};
    size_t number = sw_key_set_add(keys, sw_slice_of(key, sizeof key));
    NEED(number != SW_NO_KEY);
    return (uint32_t)number + 1;
}

/* `line` is the position of one of the location's lines, or its end if it has none. */
static uint32_t add_code_frame(batch *out, size_t location, size_t line)
{
    uint32_t number = number_pair(&out->code_frame_keys, location, line);
    if (number <= out->code_frames.count)
        return number;
    const service *source = out->source;
    const sw_key_set *table = &source->locations;
    Stackwell__V1__CodeFrame *code = new_message(out, &stackwell__v1__code_frame__descriptor);
    size_t mapping = word_at(table, location, LOCATION_MAPPING);
    SET(code, module, numbering_get(&out->modules, mapping));
    SET(code, offset,
        word_at(table, location, LOCATION_ADDRESS) - word_at(&source->mappings, mapping, SW_PPROF_MAPPING_START) +
            word_at(&source->mappings, mapping, SW_PPROF_MAPPING_OFFSET));
    if (line < word_count(table, location)) {
        SET(code, function, numbering_get(&out->functions, word_at(table, location, line + SW_PPROF_LINE_FUNCTION)));
        SET(code, line, (uint32_t)word_at(table, location, line + SW_PPROF_LINE_NUMBER));
        code->has_inlined = code->inlined = line + LINE_WORDS < word_count(table, location);
    }
    NEED(SW_VEC_PUSH(&out->code_frames, code));
    return number;
}

static uint32_t add_call(batch *out, uint32_t caller, uint32_t code_frame)
{
    uint32_t stack = number_pair(&out->stack_keys, caller, code_frame);
    if (stack > out->parent_distances.count)
        NEED(SW_VEC_PUSH(&out->parent_distances, stack - caller) && SW_VEC_PUSH(&out->stack_code_frames, code_frame));
    return stack;
}

static uint32_t add_stack(batch *out, size_t pooled)
{
    uint32_t stack = 0;
    for (size_t depth = word_count(&out->source->stacks, pooled); depth-- > 0;) {
        size_t location = word_at(&out->source->stacks, pooled, depth);
        size_t line = word_count(&out->source->locations, location);
        if (line == LOCATION_LINES)
            stack = add_call(out, stack, add_code_frame(out, location, line));
        for (; line > LOCATION_LINES; line -= LINE_WORDS)
            stack = add_call(out, stack, add_code_frame(out, location, line - LINE_WORDS));
    }
    return stack;
}

/* One thread's samples: a timer that fires late by a random delay, and stacks that are drawn one by one. */
static Stackwell__V1__Samples *make_samples(batch *out, uint32_t track)
{
    Stackwell__V1__Samples *samples = new_message(out, &stackwell__v1__samples__descriptor);
    Stackwell__V1__Samples__Values *values = new_message(out, &stackwell__v1__samples__values__descriptor);
    SET(samples, track, track);
    SET(values, type, 1);
    samples->n_stacks = samples->n_time_deltas = values->n_values = TICK_COUNT;
    NEW_ARRAY(out, samples->stacks, TICK_COUNT);
    NEW_ARRAY(out, samples->time_deltas, TICK_COUNT);
    NEW_ARRAY(out, values->values, TICK_COUNT);
    NEW_ARRAY(out, samples->values, samples->n_values = 1)[0] = values;

    int64_t tick_ns = (int64_t)random_below(&out->random, PERIOD_NS);
    int64_t previous_ns = 0;
    for (size_t i = 0; i < TICK_COUNT; i++, tick_ns += PERIOD_NS) {
        size_t pooled = service_draw_stack(out->source, &out->random);
        samples->stacks[i] = add_stack(out, pooled);
        samples->time_deltas[i] = tick_ns + random_log_normal(&out->random, 50e3, 0.7) - previous_ns;
        previous_ns += samples->time_deltas[i];
        values->values[i] = 1;
        out->source->sent_ns[pooled][0] += PERIOD_NS;
    }
    out->sums->samples += TICK_COUNT;
    return samples;
}

static uint32_t add_string(batch *out, const sw_key_set *table, size_t entry, size_t field)
{
    uint32_t number = numbering_get(&out->strings, word_at(table, entry, field));
    return number ? SPAN_NAME_COUNT + number : 0;
}

/* Adds the modules, functions and strings that the code frames use. */
static void add_symbols(batch *out, Stackwell__V1__Recording *recording)
{
    const service *source = out->source;
    NEW_ARRAY(out, recording->modules, recording->n_modules = out->modules.count);
    for (size_t i = 0; i < out->modules.count; i++) {
        Stackwell__V1__Module *module = recording->modules[i] = new_message(out, &stackwell__v1__module__descriptor);
        SET(module, name, add_string(out, &source->mappings, out->modules.entries[i], SW_PPROF_MAPPING_FILE));
        SET(module, build_id, add_string(out, &source->mappings, out->modules.entries[i], SW_PPROF_MAPPING_BUILD_ID));
    }
    NEW_ARRAY(out, recording->functions, recording->n_functions = out->functions.count);
    for (size_t i = 0; i < out->functions.count; i++) {
        Stackwell__V1__Function *function = new_message(out, &stackwell__v1__function__descriptor);
        SET(function, name, add_string(out, &source->functions, out->functions.entries[i], SW_PPROF_FUNCTION_NAME));
        SET(function, file, add_string(out, &source->functions, out->functions.entries[i], SW_PPROF_FUNCTION_FILE));
        recording->functions[i] = function;
    }
    NEW_ARRAY(out, recording->strings, recording->n_strings = SPAN_NAME_COUNT + out->strings.count);
    for (size_t i = 0; i < SPAN_NAME_COUNT; i++)
        recording->strings[i] = numbered_text(out, "scene.step_", i);
    for (size_t i = 0; i < out->strings.count; i++)
        recording->strings[SPAN_NAME_COUNT + i] = bytes_of(source->strings.keys.items[out->strings.entries[i]]);
}

static void add_threads(batch *out, Stackwell__V1__Recording *recording, size_t instance)
{
    NEW_ARRAY(out, recording->tracks, recording->n_tracks = THREAD_COUNT);
    NEW_ARRAY(out, recording->samples, recording->n_samples = THREAD_COUNT);
    for (uint32_t i = 0; i < THREAD_COUNT; i++) {
        Stackwell__V1__Track *track = recording->tracks[i] = new_message(out, &stackwell__v1__track__descriptor);
        SET(track, process_id, 1000 + 37 * (int64_t)instance);
        SET(track, thread_id, track->process_id + i);
        SET(track, main, i == 0);
        recording->samples[i] = make_samples(out, i + 1);
        if (i == 0)
            add_render_frames(out);
        else
            add_tasks(out, i + 1);
    }
}

static Stackwell__V1__Recording *make_recording(batch *out, size_t instance, int64_t start_ns)
{
    Stackwell__V1__Recording *recording = new_message(out, &stackwell__v1__recording__descriptor);
    SET(recording, batch_id, numbered_text(out, "batch-", random_below(&out->random, SIZE_MAX)));
    SET(recording, service, bytes_of(out->source->name));
    SET(recording, instance, numbered_text(out, "device-", instance));
    SET(recording, start_unix_ns, start_ns + (int64_t)random_below(&out->random, SW_MILLISECOND));
    SET(recording, duration_ns, UPLOAD_INTERVAL_NS);

    Stackwell__V1__SampleType *type = new_message(out, &stackwell__v1__sample_type__descriptor);
    SET(type, name, bytes_of(sw_text("samples")));
    SET(type, unit, bytes_of(sw_text("count")));
    NEW_ARRAY(out, recording->sample_types, recording->n_sample_types = 1)[0] = type;
    recording->period = new_message(out, &stackwell__v1__period__descriptor);
    SET(recording->period, type, bytes_of(sw_text("cpu")));
    SET(recording->period, unit, bytes_of(sw_text("nanoseconds")));
    SET(recording->period, value, PERIOD_NS);

    add_threads(out, recording, instance);
    add_symbols(out, recording);
    recording->stacks = new_message(out, &stackwell__v1__stacks__descriptor);
    recording->stacks->n_parent_distances = recording->stacks->n_code_frames = out->parent_distances.count;
    recording->stacks->parent_distances = out->parent_distances.items;
    recording->stacks->code_frames = out->stack_code_frames.items;
    recording->n_code_frames = out->code_frames.count;
    recording->code_frames = out->code_frames.items;
    recording->n_spans = out->spans.count;
    recording->spans = out->spans.items;
    recording->n_render_frames = out->render_frames.count;
    recording->render_frames = out->render_frames.items;
    return recording;
}

static sw_slice compress_recording(batch *out, const Stackwell__V1__Recording *recording, sw_arena *bodies)
{
    size_t size = stackwell__v1__recording__get_packed_size(recording);
    uint8_t *plain = new_items(out, size, 1);
    uint8_t *compressed = new_items(out, ZSTD_compressBound(size), 1);
    stackwell__v1__recording__pack(recording, plain);
    size = ZSTD_compress(compressed, ZSTD_compressBound(size), plain, size, 1);
    NEED(!ZSTD_isError(size));
    sw_slice body = sw_arena_copy(bodies, sw_slice_of(compressed, size));
    NEED(body.data);
    return body;
}

static void batch_free(batch *out)
{
    sw_arena_free(&out->arena);
    numbering_free(&out->strings);
    numbering_free(&out->modules);
    numbering_free(&out->functions);
    sw_key_set_free(&out->code_frame_keys);
    sw_key_set_free(&out->stack_keys);
    SW_VEC_FREE(&out->parent_distances);
    SW_VEC_FREE(&out->stack_code_frames);
    SW_VEC_FREE(&out->code_frames);
    SW_VEC_FREE(&out->spans);
    SW_VEC_FREE(&out->render_frames);
}

void make_timeline_load(const load_plan *plan, sw_json_writer *reply)
{
    instance_state *instances = allocate(plan->instance_count, sizeof *instances);
    timeline_sums sums = {0};
    sw_arena body_bytes = {0};
    SW_VEC(sw_slice) bodies = {0};
    while (sums.spans + sums.render_frames + sums.samples < plan->count) {
        size_t instance = bodies.count % plan->instance_count;
        const service *source = &plan->services->items[instance % plan->services->count];
        batch out = {.source = source,
                     .instance = &instances[instance],
                     .sums = &sums,
                     .random = random_seeded((uint64_t)plan->start_ns, bodies.count),
                     .strings = numbering_create(&source->strings),
                     .modules = numbering_create(&source->mappings),
                     .functions = numbering_create(&source->functions)};
        int64_t start_ns = plan->start_ns + (int64_t)bodies.count * UPLOAD_INTERVAL_NS / (int64_t)plan->instance_count;
        sw_slice body = compress_recording(&out, make_recording(&out, instance, start_ns), &body_bytes);
        NEED(SW_VEC_PUSH(&bodies, body));
        batch_free(&out);
    }

    pack uploads;
    pack_create(&uploads, plan->pack_path, bodies.count);
    for (size_t i = 0; i < bodies.count; i++)
        pack_put(&uploads, i, (packed_upload){sw_text("/v1/ingest"), bodies.items[i]});
    pack_finish(&uploads, reply);
    sw_json_put_integer(reply, "spans", sums.spans);
    sw_json_put_integer(reply, "render_frames", sums.render_frames);
    sw_json_put_integer(reply, "samples", sums.samples);
    sw_json_put_integer(reply, "over_budget", sums.over_budget);
    sw_json_put_integer(reply, "self_wall_ns", sums.self_wall_ns);
    SW_VEC_FREE(&bodies);
    sw_arena_free(&body_bytes);
    sw_free(instances);
}
