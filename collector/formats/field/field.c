/* Field leaves out every member that equals its default, and writes -1 for what the JVM could not measure. Times are
 * milliseconds from the capture's start; there is no wall clock. */
#include "formats/field/field.h"

#include <inttypes.h>

#include "base/clock.h"
#include "encoding/json/outline.h"
#include "formats/common/words.h"
#include "formats/field/code_frames.h"
#include "formats/field/reader.h"
#include "formats/field/threads.h"

#define SAVED_VERSION 3
#define CAPTURE_LENGTH_MAX (30 * SW_SECOND)
#define SOURCE_BYTES_MAX ((size_t)4 << 20)

static int64_t measured(int64_t value)
{
    return value < 0 ? SW_ABSENT : value;
}

/* "box:label", or whichever of the two is not empty. */
static sw_id joined_name(sw_field_reader *in, sw_slice box, sw_slice label)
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

static void read_lane(sw_field_reader *in, sw_json lane, size_t position, int64_t *ids)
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
    ids[position] = sw_field_count(sw_json_require(lane, "id"));
    if (sw_id_map_get(&in->lanes, (uint64_t)ids[position]))
        sw_json_fail(lane, SW_ERR_MALFORMED, "an earlier lane has the id %" PRId64 " too", ids[position]);
    sw_id attributes = 0;
    for (size_t i = 0; i < SW_COUNT(texts); i++)
        attributes = sw_with_text(in->recording, attributes, texts[i].attribute,
                                  sw_field_text(in, sw_json_get(lane, texts[i].member), texts[i].fallback));
    in->lane_boxes[position] = sw_field_text(in, sw_json_get(lane, "boxId"), "");
    in->lane_kinds[position] = sw_field_text(in, sw_json_get(lane, "kind"), "resume");

    sw_row row = sw_row_blank(SW_TABLE_TRACKS);
    int64_t last_ns = sw_field_time(sw_json_get(lane, "lastMs"));
    row.cells[SW_TIME] = sw_field_time(sw_json_get(lane, "firstMs"));
    if (row.cells[SW_TIME] != SW_ABSENT && last_ns != SW_ABSENT)
        row.cells[SW_DURATION] = SW_MAX(last_ns - row.cells[SW_TIME], 0);
    row.cells[SW_ATTRIBUTES] = sw_with_integer(in->recording, attributes, "lane_id", ids[position]);
    row.cells[SW_NAME] =
        joined_name(in, sw_json_text(sw_json_get(lane, "boxName")), sw_json_text(sw_json_get(lane, "label")));
    row.cells[SW_TRACK_KIND] = SW_TRACK_IS_LANE;
    sw_id track = sw_recording_add(in->recording, &row);
    if (!track || !sw_id_map_set(&in->lanes, (uint64_t)ids[position], track))
        sw_json_fail_memory(lane.document);
}

static void read_lanes(sw_field_reader *in)
{
    sw_json lanes = sw_field_member(in, "lanes");
    int64_t *ids = sw_field_allocate_for(in, lanes, sizeof *ids);
    in->lane_boxes = sw_field_allocate_for(in, lanes, sizeof *in->lane_boxes);
    in->lane_kinds = sw_field_allocate_for(in, lanes, sizeof *in->lane_kinds);
    in->page->lane_ids = ids;
    if (!ids || !in->lane_boxes || !in->lane_kinds)
        return;
    size_t position = 0;
    SW_JSON_EACH (lane, lanes)
        read_lane(in, lane, position++, ids);
}

static sw_id lane_of(sw_field_reader *in, sw_json id)
{
    sw_id lane = sw_id_map_get(&in->lanes, (uint64_t)sw_json_integer(id, -1));
    if (!lane)
        sw_json_fail(id, SW_ERR_MALFORMED, "no lane in \"lanes\" has the id %" PRId64, sw_json_integer(id, -1));
    return lane;
}

/* Sets an inclusive value and the self value, which equals it unless stated. Totals add up self values, so where only
 * the inclusive one was measured it moves to an attribute, lest it be taken for both. */
static void set_costs(sw_field_reader *in, sw_row *row, size_t column, size_t self_column, int64_t inclusive,
                      int64_t self)
{
    if (inclusive >= 0 && self < 0 && self != SW_ABSENT) {
        row->cells[SW_ATTRIBUTES] = sw_with_integer(in->recording, (sw_id)row->cells[SW_ATTRIBUTES],
                                                    sw_column_describe(SW_TABLE_SPANS, column)->name, inclusive);
        return;
    }
    row->cells[column] = measured(inclusive);
    row->cells[self_column] = measured(self == SW_ABSENT ? inclusive : self);
}

static void read_span(sw_field_reader *in, sw_json span)
{
    /* clang-format off */
    enum { SEQUENCE, LANE, START, WALL, CPU, BYTES, TICK, THREAD, DEPTH, SELF_WALL, SELF_CPU, SELF_BYTES, MEMBERS };
    static const char *const names[MEMBERS] = {"sequence", "lane", "startMs", "wallMs", "cpuMs", "allocatedBytes",
        "frame", "threadId", "depth", "selfWallMs", "selfCpuMs", "selfAllocatedBytes"};
    /* clang-format on */
    sw_json values[MEMBERS];
    sw_id lane = sw_field_pick(span, names, values, MEMBERS, CPU) ? lane_of(in, values[LANE]) : 0;
    if (!lane)
        return;
    sw_row row = sw_row_blank(SW_TABLE_SPANS);
    row.cells[SW_TIME] = sw_field_time(values[START]);
    row.cells[SW_DURATION] = sw_field_time(values[WALL]);
    row.cells[SW_TRACK] = sw_field_thread(in->recording, &in->threads, sw_json_integer(values[THREAD], -1));
    if (sw_json_is_set(values[TICK]))
        row.cells[SW_ATTRIBUTES] =
            sw_recording_integer_attribute(in->recording, 0, in->tick_key, sw_json_integer(values[TICK], 0));
    row.cells[SW_NAME] = sw_table_ref(&in->recording->tables[SW_TABLE_TRACKS], SW_NAME, lane - 1);
    row.cells[SW_SPAN_CATEGORY] = in->lane_kinds[lane - 1];
    row.cells[SW_SPAN_LANE] = lane;
    row.cells[SW_SPAN_ID] = sw_field_count(values[SEQUENCE]);
    row.cells[SW_SPAN_DEPTH] = sw_field_count(values[DEPTH]);
    row.cells[SW_SPAN_SELF_WALL] = sw_field_time(values[SELF_WALL]);
    set_costs(in, &row, SW_SPAN_CPU, SW_SPAN_SELF_CPU, sw_field_time(values[CPU]), sw_field_time(values[SELF_CPU]));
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

static void read_render_frame(sw_field_reader *in, sw_json frame)
{
    /* clang-format off */
    enum { SEQUENCE, LANE, START, WALL, CPU, BYTES, TARGET, GUIDE, MEMBERS };
    static const char *const names[MEMBERS] = {"sequence", "lane", "startMs", "wallMs", "cpuMs", "allocatedBytes",
        "targetMs", "allocationGuideBytes"};
    /* clang-format on */
    sw_json values[MEMBERS];
    sw_id lane = sw_field_pick(frame, names, values, MEMBERS, CPU) ? lane_of(in, values[LANE]) : 0;
    if (!lane)
        return;
    sw_row row = sw_row_blank(SW_TABLE_RENDER_FRAMES);
    row.cells[SW_TIME] = sw_field_time(values[START]);
    row.cells[SW_DURATION] = sw_field_time(values[WALL]);
    row.cells[SW_NAME] = sw_table_ref(&in->recording->tables[SW_TABLE_TRACKS], SW_NAME, lane - 1);
    row.cells[SW_RENDER_FRAME_LANE] = lane;
    row.cells[SW_RENDER_FRAME_ID] = sw_field_count(values[SEQUENCE]);
    row.cells[SW_RENDER_FRAME_CPU] = measured(sw_field_time(values[CPU]));
    row.cells[SW_RENDER_FRAME_ALLOCATED] = measured(sw_json_rounded(values[BYTES], SW_ABSENT));
    row.cells[SW_RENDER_FRAME_BUDGET] =
        whole_limit(values[TARGET], sw_field_time(values[TARGET]), (double)SW_MILLISECOND);
    row.cells[SW_RENDER_FRAME_ALLOCATION_BUDGET] =
        whole_limit(values[GUIDE], sw_json_rounded(values[GUIDE], SW_ABSENT), 1);
    sw_recording_add(in->recording, &row);
}

static void read_pause(sw_field_reader *in, sw_json pause)
{
    sw_row row = sw_row_blank(SW_TABLE_PAUSES);
    row.cells[SW_TIME] = sw_field_time(sw_json_require(pause, "startMs"));
    row.cells[SW_DURATION] = sw_field_time(sw_json_require(pause, "durationMs"));
    row.cells[SW_NAME] = sw_word(in->recording, "gc");
    sw_recording_add(in->recording, &row);
}

static void add_source(sw_field_reader *in, sw_id name, sw_json code, sw_id attributes)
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
static void read_source(sw_field_reader *in, sw_json source)
{
    sw_json box = sw_json_get(source, "boxId");
    sw_json property = sw_json_get(source, "property");
    sw_id attributes = sw_with_text(in->recording, 0, "box_id", sw_field_text(in, box, ""));
    if (attributes)
        attributes = sw_with_text(in->recording, attributes, "property", sw_field_text(in, property, "code"));
    add_source(in, sw_field_text(in, sw_json_get(source, "path"), ""), sw_json_get(source, "code"), attributes);
    sw_slice property_name = sw_json_is_set(property) ? sw_json_text(property) : sw_text("code");
    add_source(in, joined_name(in, sw_json_text(box), property_name), sw_json_get(source, "boxCode"), attributes);
}

static void add_counter(sw_field_reader *in, const char *name, int64_t time_ns, int64_t total)
{
    sw_row row = sw_row_blank(SW_TABLE_POINTS);
    row.cells[SW_TIME] = time_ns;
    row.cells[SW_NAME] = sw_word(in->recording, name);
    row.cells[SW_POINT_KIND] = SW_POINT_IS_COUNTER;
    row.cells[SW_POINT_AMOUNT] = total;
    if (total > 0)
        sw_recording_add(in->recording, &row);
}

static void read_progress(sw_field_reader *in)
{
    sw_recording *recording = in->recording;
    int64_t elapsed_ns = measured(sw_field_time(sw_field_member(in, "elapsedMs")));
    int64_t planned_ns = sw_or_zero(sw_field_time(sw_field_member(in, "durationMs")));
    if (planned_ns <= 0)
        planned_ns = SW_MAX(CAPTURE_LENGTH_MAX, elapsed_ns);
    recording->duration_ns = elapsed_ns;
    if (sw_json_flag(sw_field_member(in, "recording")))
        in->page->page.longest_ns = planned_ns;
    else if (sw_json_is(sw_field_member(in, "stackState"), "processing"))
        in->page->stage = SW_FIELD_PROCESSING;
    else
        in->page->stage = in->is_saved_file ? SW_FIELD_SAVED : SW_FIELD_FINISHED;

    /* A capture stops a little after its planned end, which may already be the present. */
    int64_t counted_ns = SW_MIN(sw_or_zero(elapsed_ns), planned_ns);
    add_counter(in, "gc_collections", counted_ns, sw_json_integer(sw_field_member(in, "gcCollections"), 0));
    add_counter(in, "gc_collection_ns", counted_ns, sw_field_time(sw_field_member(in, "gcCollectionMs")));
    recording->losses.dropped_spans = sw_field_count(sw_field_member(in, "droppedSpans"));
    recording->losses.dropped_samples = sw_field_count(sw_field_member(in, "stackDropped"));
    recording->losses.dropped_other = sw_field_count(sw_field_member(in, "oldestFrameSequence"));
}

static void describe(sw_field_reader *in)
{
    sw_id list = sw_with_text(in->recording, 0, "capture_id", sw_field_text(in, sw_field_member(in, "captureId"), ""));
    list = sw_with_text(in->recording, list, "document", sw_field_text(in, sw_field_member(in, "document"), ""));
    list = sw_recording_flag_attribute(in->recording, list, sw_word(in->recording, "recording"),
                                       sw_json_flag(sw_field_member(in, "recording")));
    list =
        sw_with_text(in->recording, list, "stack_state", sw_field_text(in, sw_field_member(in, "stackState"), "off"));
    list = sw_with_text(in->recording, list, "stack_error", sw_field_text(in, sw_field_member(in, "stackError"), ""));
    list = sw_with_integer(in->recording, list, "spans_recorded", sw_field_count(sw_field_member(in, "nextSequence")));
    list = sw_with_integer(in->recording, list, "render_frames_recorded",
                           sw_field_count(sw_field_member(in, "nextFrameSequence")));
    in->recording->attributes = sw_with_integer(in->recording, list, "samples_recorded",
                                                sw_field_count(sw_field_member(in, "stackSampleCount")));
    if (sw_json_is(sw_field_member(in, "stackState"), "failed")) {
        sw_slice cause = sw_json_text(sw_field_member(in, "stackError"));
        SW_RECORDING_SKIPPED(in->recording, 1, "Field failed to sample stacks: \"%.*s\"", SW_QUOTE(cause));
    }
}

static void read_capture(sw_field_reader *in)
{
    in->tick_key = sw_word(in->recording, "tick");
    read_progress(in);
    describe(in);
    read_lanes(in);
    SW_JSON_EACH (span, sw_field_member(in, "spans"))
        read_span(in, span);
    SW_JSON_EACH (frame, sw_field_member(in, "frameRecords"))
        read_render_frame(in, frame);
    SW_JSON_EACH (pause, sw_field_member(in, "gcPauses"))
        read_pause(in, pause);
    sw_field_read_samples(in);
    if (in->options->sources) {
        SW_JSON_EACH (source, sw_field_member(in, "stackSources"))
            read_source(in, source);
    }
    if (sw_json_failed(in->snapshot) || sw_recording_failed(in->recording))
        return;
    sw_field_find_parents(in->recording);
    sw_field_find_render_threads(in->recording, in->lane_boxes);
}

/* False, perhaps after failing the document, for the replies that hold no capture. */
static bool holds_capture(sw_field_reader *in)
{
    if (sw_json_is_set(sw_field_member(in, "ok")) && !sw_json_flag(sw_field_member(in, "ok"))) {
        sw_slice cause = sw_json_text(sw_field_member(in, "error"));
        sw_json_fail(sw_field_member(in, "ok"), SW_ERR_MALFORMED,
                     "this is not a capture, but Field's refusal: \"%.*s\"", SW_QUOTE(cause));
        return false;
    }
    if (sw_json_text(sw_field_member(in, "captureId")).size)
        return true;
    static const char *const lists[] = {"spans", "frameRecords", "stackSamples", "gcPauses"};
    for (size_t i = 0; i < SW_COUNT(lists); i++) {
        if (sw_json_first(sw_field_member(in, lists[i])).at)
            sw_json_fail(in->snapshot, SW_ERR_MALFORMED, "it has %s, but no captureId", lists[i]);
    }
    in->recording->holds_nothing = true;
    sw_recording_warn(in->recording, "this is what Field replies when it has no capture; nothing was stored");
    return false;
}

static void read_snapshot(sw_field_reader *in, sw_slice input)
{
    sw_json version = sw_field_member(in, "formatVersion");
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
    sw_paging_plan(in->recording, sw_json_text(sw_field_member(in, "captureId")), input, in->options);
    in->recording->step.kind = SW_STEP_FIELD_PAGE;
    in->recording->step.run = sw_field_run_step;
    in->recording->step.input = in->page;
    read_capture(in);
}

static sw_status read_field(sw_slice input, const sw_upload_options *options, sw_recording *recording, sw_error *error)
{
    sw_json_document document;
    sw_field_reader in = {
        .recording = recording, .options = options, .snapshot = sw_json_open(&document, input, 0, error)};
    if (sw_json_is_set(sw_field_member(&in, "payload")))
        in.snapshot = sw_field_member(&in, "payload");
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
