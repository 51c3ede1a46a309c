/* A thread's markers. Intervals, and starts and ends that pair up by name, become spans; the rest become marks. */
#include "base/clock.h"
#include "formats/common/trace_spans.h"
#include "formats/firefox/profile.h"
#include "formats/firefox/table.h"

#define FIELD_KEY_BYTES_MAX 256

enum {
    NAME,
    START_TIME,
    END_TIME,
    PHASE,
    CATEGORY,
    DATA,
    ONLY_TIME
};
static const char *const columns[] = {"name", "startTime", "endTime", "phase", "category", "data", "time"};

enum {
    PHASE_INSTANT,
    PHASE_INTERVAL,
    PHASE_START,
    PHASE_END,
    PHASES
};

typedef struct {
    int64_t start_ns;
    int64_t end_ns;
    sw_json data;
    sw_slice type;
    sw_id name;
    sw_id category;
    sw_id stack;
    int phase;
    uint32_t below; /* for a start that waits for its end: the previous such start of this name, counted from 1 */
} marker;

typedef struct {
    sw_firefox_profile *profile;
    sw_id thread;
    bool times_in_payload;
    sw_slice type; /* of the payload being read */
    sw_intervals intervals;
    SW_VEC(marker) starts;
    uint32_t free_start; /* a list through `below` */
    sw_key_set names;
    SW_VEC(uint32_t) latest_start; /* by name */
} marker_reader;

static sw_slice field_key(sw_slice type, sw_slice field, uint8_t key[FIELD_KEY_BYTES_MAX])
{
    if (type.size + 1 + field.size > FIELD_KEY_BYTES_MAX)
        return sw_text("");
    memcpy(key, type.data, type.size);
    key[type.size] = 0;
    memcpy(key + type.size + 1, field.data, field.size);
    return sw_slice_of(key, type.size + 1 + field.size);
}

void sw_firefox_load_marker_schemas(sw_firefox_profile *profile, sw_json schemas)
{
    SW_JSON_EACH (schema, schemas) {
        sw_slice type = sw_json_text(sw_json_get(schema, "name"));
        if (sw_json_flag(sw_json_get(schema, "isStackBased")))
            profile->has_stacked_types = true;
        else if (type.size)
            sw_trace_allocated(&profile->trace, sw_key_set_add(&profile->unstacked_types, type) != SW_NO_KEY);

        sw_json fields = sw_json_get(schema, "fields");
        SW_JSON_EACH (field, fields.at ? fields : sw_json_get(schema, "data")) {
            sw_json format = sw_json_get(field, "format");
            if (!sw_json_is(format, "unique-string") && !sw_json_is(format, "flow-id") &&
                !sw_json_is(format, "terminating-flow-id"))
                continue;
            uint8_t bytes[FIELD_KEY_BYTES_MAX];
            sw_slice key = field_key(type, sw_json_text(sw_json_get(field, "key")), bytes);
            if (key.size)
                sw_trace_allocated(&profile->trace, sw_key_set_add(&profile->string_fields, key) != SW_NO_KEY);
        }
    }
}

static bool filter_field(void *context, sw_json_member field, sw_id *text)
{
    marker_reader *reader = context;
    sw_json_kind kind = sw_json_kind_of(field.value);
    if (kind == SW_JSON_OBJECT)
        return !sw_slice_is(field.name, "stack") && !sw_slice_is(field.name, "cause");
    if (kind != SW_JSON_NUMBER)
        return !reader->type.size || !sw_slice_is(field.name, "type");
    if (reader->times_in_payload && (sw_slice_is(field.name, "startTime") || sw_slice_is(field.name, "endTime")))
        return false;
    uint8_t bytes[FIELD_KEY_BYTES_MAX];
    if (sw_key_set_find(&reader->profile->string_fields, field_key(reader->type, field.name, bytes)) == SW_NO_KEY)
        return true;
    *text = sw_firefox_string_at(reader->profile, field.value);
    return *text != 0;
}

static sw_id add_payload(marker_reader *reader, sw_id list, const marker *from)
{
    sw_payload_reader *payloads = &reader->profile->payloads;
    sw_trace *trace = &reader->profile->trace;
    reader->type = from->type;
    /* Lists share their beginnings, so the one member that is sure to repeat goes first. */
    if (from->type.size)
        list = sw_recording_text_attribute(trace->recording, list, sw_trace_word(trace, "type"),
                                           sw_recording_string(trace->recording, from->type));
    payloads->filter = filter_field;
    payloads->context = reader;
    list = sw_payload_read(payloads, list, "", from->data);
    payloads->filter = NULL;
    return list;
}

/* Gecko writes a marker's stack as a thread with one sample, and the processed format as a cause. */
static sw_id stack_of(sw_firefox_profile *profile, sw_json thread, sw_json cause)
{
    if (sw_json_kind_of(cause) == SW_JSON_OBJECT)
        return sw_firefox_id_at(&profile->stacks, sw_json_get(cause, "stack"), "stackTable");
    if (sw_json_kind_of(thread) != SW_JSON_OBJECT)
        return 0;
    static const char *const names[] = {"stack"};
    sw_firefox_table rows;
    sw_firefox_table_open(&rows, sw_json_get(thread, "samples"), names, 1);
    return sw_firefox_table_next(&rows) ? sw_firefox_id_at(&profile->stacks, rows.cells[0], "stackTable") : 0;
}

/* Before version 20 a row has one time, and its payload says what that means. */
static void read_old_times(marker *found, sw_json time)
{
    static const char *const names[] = {"interval", "startTime", "endTime"};
    sw_json members[SW_COUNT(names)];
    sw_json_pick(found->data, names, members, SW_COUNT(names));
    found->start_ns = found->end_ns = sw_json_time(time, SW_MILLISECOND);
    if (sw_json_is(members[0], "start")) {
        found->phase = PHASE_START;
    } else if (sw_json_is(members[0], "end")) {
        found->phase = PHASE_END;
    } else if (sw_json_is_set(members[1]) && sw_json_is_set(members[2])) {
        found->start_ns = sw_json_time(members[1], SW_MILLISECOND);
        found->end_ns = sw_json_time(members[2], SW_MILLISECOND);
        found->phase = found->start_ns == found->end_ns ? PHASE_INSTANT : PHASE_INTERVAL;
    }
}

/* The time that a phase does not use may hold anything. */
static void read_times(marker *found, const sw_firefox_table *rows)
{
    found->phase = (int)sw_json_index(rows->cells[PHASE], PHASES, "the list of marker phases");
    if (found->phase < 0)
        found->phase = sw_json_is_set(rows->cells[END_TIME]) ? PHASE_INTERVAL : PHASE_INSTANT;
    size_t first = found->phase == PHASE_END ? END_TIME : START_TIME;
    size_t last = found->phase == PHASE_INTERVAL ? END_TIME : first;
    sw_firefox_table_require(rows, first, columns[first]);
    sw_firefox_table_require(rows, last, columns[last]);
    found->start_ns = sw_json_time(rows->cells[first], SW_MILLISECOND);
    found->end_ns = sw_json_time(rows->cells[last], SW_MILLISECOND);
}

static marker read_marker(marker_reader *reader, const sw_firefox_table *rows)
{
    sw_firefox_profile *profile = reader->profile;
    marker found = {.name = sw_firefox_string_at(profile, rows->cells[NAME]),
                    .category = sw_firefox_category_at(profile, rows->cells[CATEGORY]),
                    .data = rows->cells[DATA]};
    static const char *const names[] = {"type", "stack", "cause"};
    sw_json members[SW_COUNT(names)];
    sw_json_pick(found.data, names, members, SW_COUNT(names));
    found.type = sw_json_kind_of(members[0]) == SW_JSON_STRING ? sw_json_text(members[0]) : sw_text("");
    found.stack = stack_of(profile, members[1], members[2]);

    reader->times_in_payload = sw_json_is_set(rows->cells[ONLY_TIME]);
    if (reader->times_in_payload)
        read_old_times(&found, rows->cells[ONLY_TIME]);
    else
        read_times(&found, rows);
    found.start_ns = sw_trace_time_add(found.start_ns, profile->marker_shift_ns);
    found.end_ns = sw_trace_time_add(found.end_ns, profile->marker_shift_ns);
    return found;
}

static void add_mark(marker_reader *reader, const marker *mark)
{
    sw_trace *trace = &reader->profile->trace;
    sw_id attributes = add_payload(reader, 0, mark);
    if (mark->phase != PHASE_INSTANT) {
        sw_id which = sw_trace_word(trace, mark->phase == PHASE_START ? "start" : "end");
        attributes = sw_recording_text_attribute(trace->recording, attributes, sw_trace_word(trace, "unpaired"), which);
        sw_slice name = sw_symbols_string(&trace->recording->interner.symbols, mark->name);
        SW_RECORDING_REPAIRED(trace->recording,
                              "markers that lack their start or end were stored as marks, first \"%.*s\"",
                              SW_QUOTE(name));
    }
    sw_row point = sw_row_blank(SW_TABLE_POINTS);
    point.cells[SW_TIME] = mark->start_ns;
    point.cells[SW_TRACK] = reader->thread;
    point.cells[SW_NAME] = mark->name;
    point.cells[SW_ATTRIBUTES] = attributes;
    point.cells[SW_POINT_CATEGORY] = mark->category;
    point.cells[SW_POINT_STACK] = mark->stack;
    sw_recording_add(trace->recording, &point);
}

/* A span has no stack, so it keeps the innermost function that has a name. Unnamed addresses are seldom deep. */
static sw_id add_cause(sw_trace *trace, sw_id list, sw_id stack)
{
    const sw_symbols *symbols = &trace->recording->interner.symbols;
    for (int steps = 0; stack && steps < 256; steps++, stack = symbols->stacks.items[stack].parent) {
        sw_id function = symbols->code_frames.items[symbols->stacks.items[stack].code_frame].function;
        sw_id name = symbols->functions.items[function].name;
        if (name)
            return sw_recording_text_attribute(trace->recording, list, sw_trace_word(trace, "cause"), name);
    }
    return list;
}

/* The lane of a marker that goes on while its thread does other work; 0 for one that nests like a call. */
static sw_id lane_of(marker_reader *reader, sw_slice name, sw_slice type)
{
    /* A major collection is made of slices, with gaps between. */
    static const char *const asynchronous[] = {"Awake",   "CC",  "CSSAnimation", "CSSTransition", "DocumentLoad",
                                               "GCMajor", "IPC", "Network",      "UserTiming"};
    sw_firefox_profile *profile = reader->profile;
    sw_slice kind = sw_is_one_of(name, asynchronous, SW_COUNT(asynchronous)) ? name : type;
    if (sw_is_one_of(kind, asynchronous, SW_COUNT(asynchronous)) ||
        (profile->has_stacked_types && sw_key_set_find(&profile->unstacked_types, type) != SW_NO_KEY))
        return sw_trace_asynchronous_lane(&profile->trace, reader->thread,
                                          sw_recording_string(profile->trace.recording, kind));
    return 0;
}

static void add_span(marker_reader *reader, const marker *start, const marker *end)
{
    static const char *const pauses[] = {"CCSlice", "GCMinor", "GCSlice"};
    sw_trace *trace = &reader->profile->trace;
    sw_slice name = sw_symbols_string(&trace->recording->interner.symbols, start->name);
    bool pause = sw_is_one_of(name, pauses, SW_COUNT(pauses));
    sw_id lane = pause ? 0 : lane_of(reader, name, start->type);

    sw_id attributes = add_payload(reader, 0, start);
    sw_id closing = end == start ? attributes : add_payload(reader, 0, end);
    if (closing != attributes)
        attributes = add_payload(reader, attributes, end);

    sw_row span = sw_row_blank(SW_TABLE_SPANS);
    span.cells[SW_TRACK] = reader->thread;
    span.cells[SW_NAME] = start->name;
    span.cells[SW_ATTRIBUTES] = add_cause(trace, attributes, start->stack ? start->stack : end->stack);
    span.cells[SW_SPAN_CATEGORY] = start->category;
    span.cells[SW_SPAN_LANE] = lane;
    /* A marker is written when it ends, so of two equal ones the later is the outer. */
    sw_intervals_add(trace, &reader->intervals, &span,
                     (sw_interval){.start_ns = start->start_ns,
                                   .end_ns = end->end_ns,
                                   .group = !lane,
                                   .order = UINT32_MAX - (uint32_t)reader->intervals.count,
                                   .pause = pause});
}

static void pair(marker_reader *reader, marker *found)
{
    sw_trace *trace = &reader->profile->trace;
    size_t name = sw_key_set_add(&reader->names, sw_slice_of(&found->name, sizeof found->name));
    if (!sw_trace_allocated(trace, name != SW_NO_KEY && SW_VEC_EXTEND(&reader->latest_start, name + 1) &&
                                       SW_VEC_RESERVE(&reader->starts, 1)))
        return;
    uint32_t *latest = &reader->latest_start.items[name];
    if (found->phase == PHASE_START) {
        uint32_t slot = reader->free_start;
        if (slot)
            reader->free_start = reader->starts.items[slot - 1].below;
        else
            slot = (uint32_t)++reader->starts.count;
        found->below = *latest;
        reader->starts.items[slot - 1] = *found;
        *latest = slot;
    } else if (*latest) {
        uint32_t slot = *latest;
        marker *start = &reader->starts.items[slot - 1];
        add_span(reader, start, found);
        *latest = start->below;
        *start = (marker){.phase = PHASE_END, .below = reader->free_start};
        reader->free_start = slot;
    } else {
        add_mark(reader, found);
    }
}

void sw_firefox_read_markers(sw_firefox_profile *profile, sw_id thread, sw_json table)
{
    marker_reader reader = {.profile = profile, .thread = thread};
    sw_firefox_table rows;
    sw_firefox_table_open(&rows, table, columns, SW_COUNT(columns));
    while (sw_firefox_table_next(&rows)) {
        marker found = read_marker(&reader, &rows);
        if (sw_trace_failed(&profile->trace))
            break;
        if (sw_slice_is(found.type, "JS allocation") || sw_slice_is(found.type, "Native allocation"))
            sw_firefox_add_allocation(profile, thread, found.start_ns, found.stack, sw_json_get(found.data, "size"));
        else if (found.phase == PHASE_INSTANT)
            add_mark(&reader, &found);
        else if (found.phase == PHASE_INTERVAL)
            add_span(&reader, &found, &found);
        else
            pair(&reader, &found);
    }
    for (size_t i = 0; i < reader.starts.count; i++) {
        if (reader.starts.items[i].phase == PHASE_START)
            add_mark(&reader, &reader.starts.items[i]);
    }
    sw_intervals_finish(&profile->trace, &reader.intervals, SW_MICROSECOND);
    SW_VEC_FREE(&reader.starts);
    SW_VEC_FREE(&reader.latest_start);
    sw_key_set_free(&reader.names);
}
