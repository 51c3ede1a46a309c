/* Field leaves out every member that equals its default, and writes -1 for what the JVM could not measure. Times are
 * milliseconds from the capture's start; there is no wall clock. */
#include "formats/field.h"

#include <inttypes.h>

#include "base/clock.h"
#include "formats/field_code_frames.h"
#include "formats/field_step.h"
#include "formats/field_threads.h"
#include "formats/json_outline.h"

#define SAVED_VERSION 3
#define CAPTURE_LENGTH_MAX (30 * SW_SECOND)
#define CPU_PERIOD (10 * SW_MILLISECOND)
#define STACK_DEPTH_CUT 64
#define SOURCE_BYTES_MAX ((size_t)4 << 20)

typedef struct {
    sw_recording *recording;
    const sw_upload_options *options;
    sw_json snapshot;
    bool is_saved_file;
    sw_field_page *page;
    sw_id_map lanes; /* both from Field's ids to tracks */
    sw_id_map threads;
    sw_id *lane_boxes; /* both by track, from 0 */
    sw_id *lane_kinds;
    sw_id tick_key;
    size_t sample_columns[4];
    SW_VEC(sw_id) path;
} reader;

/* The sample types, in the order of `sample_columns`. */
enum {
    CPU_SAMPLES,
    CPU_TIME,
    ALLOCATION_SAMPLES,
    ALLOCATED
};

static sw_id literal(reader *in, const char *text)
{
    return sw_intern_string(&in->recording->interner, sw_text(text));
}

static sw_json member(const reader *in, const char *name)
{
    return sw_json_get(in->snapshot, name);
}

/* Room for one item for each element of the array; or NULL, which ends the reading. */
static void *allocate_for(reader *in, sw_json array, size_t item_size)
{
    void *items = sw_arena_alloc(&in->recording->arena, sw_json_count(array) + 1, item_size);
    if (!items)
        sw_json_fail_memory(in->snapshot.document);
    return items;
}

/* Looks up the names, of which the first `required` must be there. */
static bool pick(sw_json object, const char *const *names, sw_json *values, size_t count, size_t required)
{
    sw_json_pick(object, names, values, count);
    for (size_t i = 0; i < required; i++) {
        if (!sw_json_is_set(values[i]))
            sw_json_fail(object, SW_ERR_MALFORMED, "\"%s\" is missing", names[i]);
    }
    return !sw_json_failed(object);
}

static int64_t time_of(sw_json milliseconds)
{
    int64_t time_ns = sw_json_time(milliseconds, SW_MILLISECOND);
    if (time_ns == SW_ABSENT || (time_ns >= -SW_OFFSET_MAX && time_ns <= SW_OFFSET_MAX))
        return time_ns;
    sw_json_fail(milliseconds, SW_ERR_MALFORMED, "this is decades away, and should be milliseconds within a capture");
    return 0;
}

static int64_t measured(int64_t value)
{
    return value < 0 ? SW_ABSENT : value;
}

static int64_t count_of(sw_json value)
{
    int64_t count = sw_json_integer(value, 0);
    if (count >= 0 && count < INT64_MAX)
        return count;
    sw_json_fail(value, SW_ERR_MALFORMED, "%" PRId64 " cannot be a count or an id", count);
    return 0;
}

static sw_id text_or(reader *in, sw_json value, const char *fallback)
{
    return sw_recording_string(in->recording, sw_json_is_set(value) ? sw_json_text(value) : sw_text(fallback));
}

static sw_id with_text(reader *in, sw_id list, const char *key, sw_id text)
{
    return text ? sw_recording_text_attribute(in->recording, list, literal(in, key), text) : list;
}

static sw_id with_integer(reader *in, sw_id list, const char *key, int64_t value)
{
    return sw_recording_integer_attribute(in->recording, list, literal(in, key), value);
}

/* "box:label", or whichever of the two is not empty. */
static sw_id joined_name(reader *in, sw_slice box, sw_slice label)
{
    sw_buffer name = {0};
    sw_buffer_put(&name, box);
    if (box.size && label.size)
        sw_buffer_put_byte(&name, ':');
    sw_buffer_put(&name, label);
    if (name.failed)
        sw_recording_fail(in->recording);
    sw_id joined = sw_recording_string(in->recording, sw_buffer_slice(&name));
    sw_buffer_free(&name);
    return joined;
}

static void read_lane(reader *in, sw_json lane, size_t position, int64_t *ids)
{
    static const struct {
        const char *member;
        const char *attribute;
        const char *fallback;
    } texts[] = {{"kind", "kind", "resume"},   {"property", "property", "code"},
                 {"strand", "strand", ""},     {"boxId", "box_id", ""},
                 {"boxName", "box", ""},       {"label", "label", ""},
                 {"revision", "revision", ""}, {"currentRevision", "current_revision", ""},
                 {"state", "state", ""}};
    ids[position] = count_of(sw_json_require(lane, "id"));
    if (sw_id_map_get(&in->lanes, (uint64_t)ids[position]))
        sw_json_fail(lane, SW_ERR_MALFORMED, "an earlier lane has the id %" PRId64 " too", ids[position]);
    sw_id attributes = 0;
    for (size_t i = 0; i < SW_COUNT(texts); i++)
        attributes = with_text(in, attributes, texts[i].attribute,
                               text_or(in, sw_json_get(lane, texts[i].member), texts[i].fallback));
    in->lane_boxes[position] = text_or(in, sw_json_get(lane, "boxId"), "");
    in->lane_kinds[position] = text_or(in, sw_json_get(lane, "kind"), "resume");

    sw_row row = sw_row_blank(SW_TABLE_TRACKS);
    int64_t last_ns = time_of(sw_json_get(lane, "lastMs"));
    row.cells[SW_TIME] = time_of(sw_json_get(lane, "firstMs"));
    if (row.cells[SW_TIME] != SW_ABSENT && last_ns != SW_ABSENT)
        row.cells[SW_DURATION] = SW_MAX(last_ns - row.cells[SW_TIME], 0);
    row.cells[SW_ATTRIBUTES] = with_integer(in, attributes, "lane_id", ids[position]);
    row.cells[SW_NAME] =
        joined_name(in, sw_json_text(sw_json_get(lane, "boxName")), sw_json_text(sw_json_get(lane, "label")));
    row.cells[SW_TRACK_KIND] = SW_TRACK_IS_LANE;
    sw_id track = sw_recording_add(in->recording, &row);
    if (!track || !sw_id_map_set(&in->lanes, (uint64_t)ids[position], track))
        sw_json_fail_memory(lane.document);
}

static void read_lanes(reader *in)
{
    sw_json lanes = member(in, "lanes");
    int64_t *ids = allocate_for(in, lanes, sizeof *ids);
    in->lane_boxes = allocate_for(in, lanes, sizeof *in->lane_boxes);
    in->lane_kinds = allocate_for(in, lanes, sizeof *in->lane_kinds);
    in->page->lane_ids = ids;
    if (!ids || !in->lane_boxes || !in->lane_kinds)
        return;
    size_t position = 0;
    SW_JSON_EACH (lane, lanes)
        read_lane(in, lane, position++, ids);
}

static sw_id lane_of(reader *in, sw_json id)
{
    sw_id lane = sw_id_map_get(&in->lanes, (uint64_t)sw_json_integer(id, -1));
    if (!lane)
        sw_json_fail(id, SW_ERR_MALFORMED, "no lane in \"lanes\" has the id %" PRId64, sw_json_integer(id, -1));
    return lane;
}

/* Sets an inclusive value and the self value, which equals it unless stated. Totals add up self values, so where only
 * the inclusive one was measured it moves to an attribute, lest it be taken for both. */
static void set_costs(reader *in, sw_row *row, size_t column, size_t self_column, int64_t inclusive, int64_t self)
{
    if (inclusive >= 0 && self < 0 && self != SW_ABSENT) {
        row->cells[SW_ATTRIBUTES] = with_integer(in, (sw_id)row->cells[SW_ATTRIBUTES],
                                                 sw_column_describe(SW_TABLE_SPANS, column)->name, inclusive);
        return;
    }
    row->cells[column] = measured(inclusive);
    row->cells[self_column] = measured(self == SW_ABSENT ? inclusive : self);
}

static void read_span(reader *in, sw_json span)
{
    /* clang-format off */
    enum { SEQUENCE, LANE, START, WALL, CPU, BYTES, TICK, THREAD, DEPTH, SELF_WALL, SELF_CPU, SELF_BYTES, MEMBERS };
    static const char *const names[MEMBERS] = {"sequence", "lane", "startMs", "wallMs", "cpuMs", "allocatedBytes",
        "frame", "threadId", "depth", "selfWallMs", "selfCpuMs", "selfAllocatedBytes"};
    /* clang-format on */
    sw_json values[MEMBERS];
    sw_id lane = pick(span, names, values, MEMBERS, CPU) ? lane_of(in, values[LANE]) : 0;
    if (!lane)
        return;
    sw_row row = sw_row_blank(SW_TABLE_SPANS);
    row.cells[SW_TIME] = time_of(values[START]);
    row.cells[SW_DURATION] = time_of(values[WALL]);
    row.cells[SW_TRACK] = sw_field_thread(in->recording, &in->threads, sw_json_integer(values[THREAD], -1));
    if (sw_json_is_set(values[TICK]))
        row.cells[SW_ATTRIBUTES] =
            sw_recording_integer_attribute(in->recording, 0, in->tick_key, sw_json_integer(values[TICK], 0));
    row.cells[SW_NAME] = sw_table_ref(&in->recording->tables[SW_TABLE_TRACKS], SW_NAME, lane - 1);
    row.cells[SW_SPAN_CATEGORY] = in->lane_kinds[lane - 1];
    row.cells[SW_SPAN_LANE] = lane;
    row.cells[SW_SPAN_ID] = count_of(values[SEQUENCE]);
    row.cells[SW_SPAN_DEPTH] = count_of(values[DEPTH]);
    row.cells[SW_SPAN_SELF_WALL] = time_of(values[SELF_WALL]);
    set_costs(in, &row, SW_SPAN_CPU, SW_SPAN_SELF_CPU, time_of(values[CPU]), time_of(values[SELF_CPU]));
    set_costs(in, &row, SW_SPAN_ALLOCATED, SW_SPAN_SELF_ALLOCATED, sw_json_rounded(values[BYTES], SW_ABSENT),
              sw_json_rounded(values[SELF_BYTES], SW_ABSENT));
    sw_recording_add(in->recording, &row);
}

/* The greatest whole number of units that does not exceed a limit, given the nearest. A whole number is then over it
 * exactly when it is over the limit: 16,666,667 ns is over a target of 16.666666666666668 ms. */
static int64_t whole_limit(sw_json limit, int64_t nearest, double units_in_one)
{
    if (nearest == SW_ABSENT)
        return SW_ABSENT;
    return measured(nearest - ((double)nearest / units_in_one > sw_json_real(limit, 0)));
}

static void read_render_frame(reader *in, sw_json frame)
{
    /* clang-format off */
    enum { SEQUENCE, LANE, START, WALL, CPU, BYTES, TARGET, GUIDE, MEMBERS };
    static const char *const names[MEMBERS] = {"sequence", "lane", "startMs", "wallMs", "cpuMs", "allocatedBytes",
        "targetMs", "allocationGuideBytes"};
    /* clang-format on */
    sw_json values[MEMBERS];
    sw_id lane = pick(frame, names, values, MEMBERS, CPU) ? lane_of(in, values[LANE]) : 0;
    if (!lane)
        return;
    sw_row row = sw_row_blank(SW_TABLE_RENDER_FRAMES);
    row.cells[SW_TIME] = time_of(values[START]);
    row.cells[SW_DURATION] = time_of(values[WALL]);
    row.cells[SW_NAME] = sw_table_ref(&in->recording->tables[SW_TABLE_TRACKS], SW_NAME, lane - 1);
    row.cells[SW_RENDER_FRAME_LANE] = lane;
    row.cells[SW_RENDER_FRAME_ID] = count_of(values[SEQUENCE]);
    row.cells[SW_RENDER_FRAME_CPU] = measured(time_of(values[CPU]));
    row.cells[SW_RENDER_FRAME_ALLOCATED] = measured(sw_json_rounded(values[BYTES], SW_ABSENT));
    row.cells[SW_RENDER_FRAME_BUDGET] = whole_limit(values[TARGET], time_of(values[TARGET]), (double)SW_MILLISECOND);
    row.cells[SW_RENDER_FRAME_ALLOCATION_BUDGET] =
        whole_limit(values[GUIDE], sw_json_rounded(values[GUIDE], SW_ABSENT), 1);
    sw_recording_add(in->recording, &row);
}

static void read_pause(reader *in, sw_json pause)
{
    sw_row row = sw_row_blank(SW_TABLE_PAUSES);
    row.cells[SW_TIME] = time_of(sw_json_require(pause, "startMs"));
    row.cells[SW_DURATION] = time_of(sw_json_require(pause, "durationMs"));
    row.cells[SW_NAME] = literal(in, "gc");
    sw_recording_add(in->recording, &row);
}

static void add_source(reader *in, sw_id name, sw_json code, sw_id attributes)
{
    sw_row row = sw_row_blank(SW_TABLE_SOURCES);
    row.cells[SW_NAME] = name;
    row.cells[SW_ATTRIBUTES] = attributes;
    row.cells[SW_SOURCE_TEXT] = sw_intern_string(
        &in->recording->interner, sw_recording_clean(in->recording, sw_json_text(code), SOURCE_BYTES_MAX));
    if (row.cells[SW_SOURCE_TEXT])
        sw_recording_add(in->recording, &row);
}

/* A script has two texts: the code that was compiled, which lines refer to, and what the box holds. */
static void read_source(reader *in, sw_json source)
{
    sw_json box = sw_json_get(source, "boxId");
    sw_json property = sw_json_get(source, "property");
    sw_id attributes = with_text(in, 0, "box_id", text_or(in, box, ""));
    if (attributes)
        attributes = with_text(in, attributes, "property", text_or(in, property, "code"));
    add_source(in, text_or(in, sw_json_get(source, "path"), ""), sw_json_get(source, "code"), attributes);
    sw_slice property_name = sw_json_is_set(property) ? sw_json_text(property) : sw_text("code");
    add_source(in, joined_name(in, sw_json_text(box), property_name), sw_json_get(source, "boxCode"), attributes);
}

/* Field lists the running method first, and keeps the innermost 64 without saying whether there were more. */
static sw_id read_stack(reader *in, sw_json stack, sw_identity *content)
{
    size_t depth = sw_json_count(stack);
    if (depth > SW_STACK_DEPTH_MAX) {
        sw_json_fail(stack, SW_ERR_LIMIT, "its depth of %zu is past the limit of %d", depth, SW_STACK_DEPTH_MAX);
        return 0;
    }
    if (!SW_VEC_EXTEND(&in->path, depth)) {
        sw_recording_fail(in->recording);
        return 0;
    }
    size_t position = depth;
    SW_JSON_EACH (entry, stack) {
        int64_t id = count_of(entry);
        *content = sw_identity_add_number(*content, id);
        in->path.items[--position] = sw_field_placeholder(in->recording, id);
    }
    if (sw_json_failed(stack) || sw_recording_failed(in->recording))
        return 0;
    sw_id root = depth == STACK_DEPTH_CUT ? sw_recording_cut_root(in->recording) : 0;
    return sw_intern_path(&in->recording->interner, root, in->path.items, depth);
}

/* Returns its fingerprint. */
static uint64_t read_sample(reader *in, sw_json sample)
{
    /* clang-format off */
    enum { TIME, KIND, WEIGHT, STACK, THREAD, THREAD_NAME, MEMBERS };
    /* clang-format on */
    static const char *const names[MEMBERS] = {"timeMs", "kind", "weight", "stack", "threadId", "threadName"};
    sw_json values[MEMBERS];
    if (!pick(sample, names, values, MEMBERS, THREAD))
        return 0;
    sw_row row = sw_row_blank(SW_TABLE_SAMPLES);
    int64_t weight = count_of(values[WEIGHT]);
    if (sw_json_is(values[KIND], "cpu")) {
        row.cells[in->sample_columns[CPU_SAMPLES]] = weight;
        if (__builtin_mul_overflow(weight, CPU_PERIOD, &row.cells[in->sample_columns[CPU_TIME]]))
            sw_json_fail(values[WEIGHT], SW_ERR_MALFORMED, "this many periods of CPU time do not fit in 64 bits");
    } else if (sw_json_is(values[KIND], "allocation")) {
        row.cells[in->sample_columns[ALLOCATION_SAMPLES]] = 1;
        row.cells[in->sample_columns[ALLOCATED]] = weight;
    } else {
        /* It keeps its row, and so its position among the capture's samples. */
        sw_slice kind = sw_json_text(values[KIND]);
        sw_recording_warn(in->recording, "samples of unknown kinds count in no total, first \"%.*s\"", SW_QUOTE(kind));
    }

    int64_t thread_id = sw_json_integer(values[THREAD], -1);
    sw_id thread = sw_field_thread(in->recording, &in->threads, thread_id);
    sw_table *tracks = &in->recording->tables[SW_TABLE_TRACKS];
    if (thread && !sw_table_ref(tracks, SW_NAME, thread - 1) &&
        !sw_table_set(tracks, SW_TABLE_TRACKS, SW_NAME, thread - 1, text_or(in, values[THREAD_NAME], "")))
        sw_recording_fail(in->recording);
    row.cells[SW_TIME] = time_of(values[TIME]);
    row.cells[SW_TRACK] = thread;

    sw_identity content = sw_identity_add((sw_identity){0}, sw_json_text(values[KIND]));
    const int64_t numbers[] = {row.cells[SW_TIME], thread_id, weight};
    for (size_t i = 0; i < SW_COUNT(numbers); i++)
        content = sw_identity_add_number(content, numbers[i]);
    row.cells[SW_SAMPLE_STACK] = read_stack(in, values[STACK], &content);
    sw_recording_add(in->recording, &row);
    return content.low;
}

static void declare_sample_types(reader *in)
{
    static const char *const types[][2] = {[CPU_SAMPLES] = {"samples", "count"},
                                           [CPU_TIME] = {"cpu", "nanoseconds"},
                                           [ALLOCATION_SAMPLES] = {"alloc_samples", "count"},
                                           [ALLOCATED] = {"alloc_space", "bytes"}};
    for (size_t i = 0; i < SW_COUNT(types); i++) {
        sw_sample_type type = {.name = sw_text(types[i][0]), .unit = sw_text(types[i][1]), .kind = SW_KIND_AMOUNT};
        sw_error past_the_limit; /* which four types are not */
        sw_recording_add_type(in->recording, type, &in->sample_columns[i], &past_the_limit);
    }
    in->recording->layout.period_type = sw_text("cpu");
    in->recording->layout.period_unit = sw_text("nanoseconds");
    in->recording->period = CPU_PERIOD;
}

static void read_samples(reader *in)
{
    sw_json samples = member(in, "stackSamples");
    sw_json state = member(in, "stackState");
    uint64_t *fingerprints = allocate_for(in, samples, sizeof *fingerprints);
    if (!fingerprints)
        return;
    if (sw_json_first(samples).at || (sw_json_is_set(state) && !sw_json_is(state, "off")))
        declare_sample_types(in);
    size_t count = 0;
    SW_JSON_EACH (sample, samples)
        fingerprints[count++] = read_sample(in, sample);

    int64_t after = in->is_saved_file ? SW_ABSENT : in->options->stack_after;
    int64_t total = count_of(member(in, "stackSampleCount"));
    if (count && after != SW_ABSENT && (after < -1 || after >= (total ? total : INT32_MAX) - (int64_t)count))
        sw_json_fail(samples, SW_ERR_MALFORMED,
                     "%zu samples cannot follow stack_after=%" PRId64
                     " in a capture whose stackSampleCount is %" PRId64,
                     count, after, total);
    in->page->page.samples = (sw_sample_page){
        .fingerprints = fingerprints,
        .first_position = after == SW_ABSENT || after == INT64_MAX ? SW_ABSENT : after + 1,
        .may_be_first = in->page->code_frames.size > 0,
        .total = total,
    };
}

static void read_code_frames(reader *in)
{
    in->page->code_frame_count = sw_json_count(member(in, "stackFrames"));
    if (in->page->code_frame_count == 0)
        return;
    sw_buffer packed = {0};
    sw_field_pack_code_frames(in->recording, member(in, "stackFrames"), member(in, "stackSources"), &packed);
    in->page->code_frames = sw_arena_copy(&in->recording->arena, sw_buffer_slice(&packed));
    if (packed.failed || !in->page->code_frames.data)
        sw_json_fail_memory(in->snapshot.document);
    sw_buffer_free(&packed);
}

static void add_counter(reader *in, const char *name, int64_t time_ns, int64_t total)
{
    sw_row row = sw_row_blank(SW_TABLE_POINTS);
    row.cells[SW_TIME] = time_ns;
    row.cells[SW_NAME] = literal(in, name);
    row.cells[SW_POINT_KIND] = SW_POINT_IS_COUNTER;
    row.cells[SW_POINT_AMOUNT] = total;
    if (total > 0)
        sw_recording_add(in->recording, &row);
}

static void read_progress(reader *in)
{
    sw_recording *recording = in->recording;
    int64_t elapsed_ns = measured(time_of(member(in, "elapsedMs")));
    int64_t planned_ns = sw_or_zero(time_of(member(in, "durationMs")));
    if (planned_ns <= 0)
        planned_ns = SW_MAX(CAPTURE_LENGTH_MAX, elapsed_ns);
    recording->duration_ns = elapsed_ns;
    if (sw_json_flag(member(in, "recording")))
        in->page->page.longest_ns = planned_ns;
    else if (sw_json_is(member(in, "stackState"), "processing"))
        in->page->stage = SW_FIELD_PROCESSING;
    else
        in->page->stage = in->is_saved_file ? SW_FIELD_SAVED : SW_FIELD_FINISHED;

    /* A capture stops a little after its planned end, which may already be the present. */
    int64_t counted_ns = SW_MIN(sw_or_zero(elapsed_ns), planned_ns);
    add_counter(in, "gc_collections", counted_ns, sw_json_integer(member(in, "gcCollections"), 0));
    add_counter(in, "gc_collection_ns", counted_ns, time_of(member(in, "gcCollectionMs")));
    recording->losses.dropped_spans = count_of(member(in, "droppedSpans"));
    recording->losses.dropped_samples = count_of(member(in, "stackDropped"));
    recording->losses.dropped_other = count_of(member(in, "oldestFrameSequence"));
}

static void describe(reader *in)
{
    sw_id list = with_text(in, 0, "capture_id", text_or(in, member(in, "captureId"), ""));
    list = with_text(in, list, "document", text_or(in, member(in, "document"), ""));
    list = sw_recording_flag_attribute(in->recording, list, literal(in, "recording"),
                                       sw_json_flag(member(in, "recording")));
    list = with_text(in, list, "stack_state", text_or(in, member(in, "stackState"), "off"));
    list = with_text(in, list, "stack_error", text_or(in, member(in, "stackError"), ""));
    list = with_integer(in, list, "spans_recorded", count_of(member(in, "nextSequence")));
    list = with_integer(in, list, "render_frames_recorded", count_of(member(in, "nextFrameSequence")));
    in->recording->attributes = with_integer(in, list, "samples_recorded", count_of(member(in, "stackSampleCount")));
    if (sw_json_is(member(in, "stackState"), "failed")) {
        sw_slice cause = sw_json_text(member(in, "stackError"));
        sw_recording_warn(in->recording, "Field failed to sample stacks: \"%.*s\"", SW_QUOTE(cause));
    }
}

static void read_capture(reader *in)
{
    in->tick_key = literal(in, "tick");
    read_progress(in);
    describe(in);
    read_lanes(in);
    SW_JSON_EACH (span, member(in, "spans"))
        read_span(in, span);
    SW_JSON_EACH (frame, member(in, "frameRecords"))
        read_render_frame(in, frame);
    SW_JSON_EACH (pause, member(in, "gcPauses"))
        read_pause(in, pause);
    read_code_frames(in);
    read_samples(in);
    if (in->options->sources) {
        SW_JSON_EACH (source, member(in, "stackSources"))
            read_source(in, source);
    }
    if (sw_json_failed(in->snapshot) || sw_recording_failed(in->recording))
        return;
    sw_field_find_parents(in->recording);
    sw_field_find_render_threads(in->recording, in->lane_boxes);
}

/* False, perhaps after failing the document, for the replies that hold no capture. */
static bool holds_capture(reader *in)
{
    if (sw_json_is_set(member(in, "ok")) && !sw_json_flag(member(in, "ok"))) {
        sw_slice cause = sw_json_text(member(in, "error"));
        sw_json_fail(member(in, "ok"), SW_ERR_MALFORMED, "this is not a capture, but Field's refusal: \"%.*s\"",
                     SW_QUOTE(cause));
        return false;
    }
    if (sw_json_text(member(in, "captureId")).size)
        return true;
    static const char *const lists[] = {"spans", "frameRecords", "stackSamples", "gcPauses"};
    for (size_t i = 0; i < SW_COUNT(lists); i++) {
        if (sw_json_first(member(in, lists[i])).at)
            sw_json_fail(in->snapshot, SW_ERR_MALFORMED, "it has %s, but no captureId", lists[i]);
    }
    in->recording->holds_nothing = true;
    sw_recording_warn(in->recording, "this is what Field replies when it has no capture; nothing was stored");
    return false;
}

static void read_snapshot(reader *in, sw_slice input)
{
    sw_json version = member(in, "formatVersion");
    in->is_saved_file = sw_json_is_set(version);
    if (sw_json_integer(version, SAVED_VERSION) != SAVED_VERSION)
        sw_recording_warn(in->recording, "formatVersion %" PRId64 " was read as version %d, the only one known",
                          sw_json_integer(version, 0), SAVED_VERSION);
    if (!holds_capture(in))
        return;
    in->page = sw_arena_alloc(&in->recording->arena, 1, sizeof *in->page);
    if (!in->page) {
        sw_json_fail_memory(in->snapshot.document);
        return;
    }
    sw_paging_plan(in->recording, sw_json_text(member(in, "captureId")), input, in->options);
    in->recording->step.run = sw_field_run_step;
    in->recording->step.input = in->page;
    read_capture(in);
}

static sw_status read_field(sw_slice input, const sw_upload_options *options, sw_recording *recording, sw_error *error)
{
    sw_json_document document;
    reader in = {.recording = recording, .options = options, .snapshot = sw_json_open(&document, input, 0, error)};
    if (sw_json_is_set(member(&in, "payload")))
        in.snapshot = member(&in, "payload");
    if (sw_json_expect(in.snapshot, SW_JSON_OBJECT))
        read_snapshot(&in, input);
    else if (in.snapshot.at)
        sw_json_fail(in.snapshot, SW_ERR_MALFORMED, "a Field snapshot is an object");
    sw_id_map_free(&in.lanes);
    sw_id_map_free(&in.threads);
    SW_VEC_FREE(&in.path);
    SW_TRY(sw_json_close(&document));
    if (sw_recording_failed(recording))
        return SW_FAIL_MEMORY(error);
    if (!in.page || in.page->code_frames.size == 0)
        return SW_OK;
    sw_status status = sw_field_fill_code_frames(recording, in.page->code_frames, error);
    return status == SW_ERR_NOT_FOUND ? SW_ERR_MALFORMED : status;
}

/* `{}`, or `ok` with perhaps an `error`. */
static bool is_reply_without_capture(sw_json object)
{
    if (sw_json_kind_of(object) != SW_JSON_OBJECT)
        return false;
    size_t count = 0;
    SW_JSON_EACH_MEMBER (found, object) {
        if (++count > 2 || (!sw_slice_is(found.name, "ok") && !sw_slice_is(found.name, "error")))
            return false;
    }
    return count == 0 || sw_json_kind_of(sw_json_get(object, "ok")) == SW_JSON_FLAG;
}

static bool recognises(const sw_json_outline *outline)
{
    if (sw_json_outline_has(outline, "captureId", SW_JSON_STRING) ||
        sw_json_outline_has(outline, "payload.captureId", SW_JSON_STRING))
        return true;
    bool is_message = sw_json_outline_has(outline, "name", SW_JSON_STRING) && sw_json_outline_get(outline, "uid").at;
    return is_reply_without_capture(is_message ? sw_json_outline_get(outline, "payload") : outline->root);
}

const sw_format sw_format_field = {.name = "field", .recognises_json = recognises, .read = read_field};
