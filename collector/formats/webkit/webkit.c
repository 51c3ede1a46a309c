/* Each node of the tree becomes one untimed sample, with its self time and its number of calls, and each call a span.
 * A node's id is a hash of its function and repeats, so it is not used. Times are in seconds. */
#include "formats/webkit/webkit.h"

#include "base/sum.h"
#include "encoding/json/outline.h"
#include "formats/common/trace_spans.h"

/* Seconds since 1970 in a double are good to a quarter of this. */
#define ROUNDING_NS SW_MICROSECOND

enum {
    WALL = SW_SAMPLE_VALUES,
    CALLS
};

/* A list of siblings that is being read. */
typedef struct {
    sw_json next;
    sw_id caller;     /* a stack */
    sw_id caller_row; /* its sample */
    int64_t calls;    /* its own and its children's, each of which may add rounding */
    sw_sum self_ns;
} level;

typedef struct {
    sw_trace trace;
    sw_id thread;
    sw_intervals intervals;
    SW_VEC(level) levels;
    int64_t first_ns;
    int64_t last_ns;
} webkit_reader;

static void extend(webkit_reader *reader, int64_t start_ns, int64_t end_ns)
{
    reader->first_ns = sw_trace_earlier(reader->first_ns, start_ns);
    reader->last_ns = SW_MAX(reader->last_ns, end_ns);
}

static int64_t total_time(webkit_reader *reader, sw_json holder)
{
    int64_t total_ns = sw_or_zero(sw_json_time(sw_json_require(holder, "totalTime"), SW_SECOND));
    if (total_ns < 0)
        SW_RECORDING_REPAIRED(reader->trace.recording, "calls that end before they start were given no time");
    return SW_MAX(total_ns, 0);
}

static void read_calls(webkit_reader *reader, sw_json calls, sw_id name, level *node)
{
    sw_row span = sw_row_blank(SW_TABLE_SPANS);
    span.cells[SW_TRACK] = reader->thread;
    span.cells[SW_NAME] = name;
    SW_JSON_EACH (call, calls) {
        int64_t start_ns = sw_or_zero(sw_json_time(sw_json_require(call, "startTime"), SW_SECOND));
        int64_t total_ns = total_time(reader, call);
        sw_interval interval = {.start_ns = start_ns,
                                .end_ns = sw_trace_time_add(start_ns, total_ns),
                                .group = 1,
                                .level = (uint16_t)reader->levels.count};
        sw_intervals_add(&reader->trace, &reader->intervals, &span, interval);
        extend(reader, interval.start_ns, interval.end_ns);
        node->self_ns += total_ns;
        node->calls++;
    }
}

static void read_summary(webkit_reader *reader, sw_json summary, level *node)
{
    node->self_ns = total_time(reader, summary);
    node->calls = SW_MAX(sw_json_integer(sw_json_get(summary, "callCount"), 0), 0);
    extend(reader, sw_json_time(sw_json_get(summary, "startTime"), SW_SECOND),
           sw_json_time(sw_json_get(summary, "endTime"), SW_SECOND));
}

/* Returns the level of its children. */
static level enter(webkit_reader *reader, sw_json source, level *siblings)
{
    enum {
        NAME,
        URL,
        LINE,
        COLUMN,
        CALL_LIST,
        CALL_INFO,
        CHILDREN
    };
    static const char *const names[] = {"functionName", "url",      "lineNumber", "columnNumber",
                                        "calls",        "callInfo", "children"};
    sw_json members[SW_COUNT(names)];
    sw_json_pick(source, names, members, SW_COUNT(names));

    sw_trace *trace = &reader->trace;
    sw_interner *interner = &trace->recording->interner;
    sw_id function =
        sw_trace_script_function(trace, (sw_function){.name = sw_trace_string(trace, members[NAME]),
                                                      .file = sw_trace_string(trace, members[URL]),
                                                      .start_line = sw_trace_position(members[LINE], 1),
                                                      .start_column = sw_trace_position(members[COLUMN], 1)});
    sw_id code_frame = sw_intern_code_frame(interner, (sw_code_frame){.function = function});
    level node = {.next = sw_json_first(members[CHILDREN]),
                  .caller = code_frame ? sw_intern_stack(interner, siblings->caller, code_frame) : 0};
    if (sw_json_is_set(members[CALL_INFO]))
        read_summary(reader, members[CALL_INFO], &node);
    else if (sw_json_is_set(members[CALL_LIST]))
        read_calls(reader, members[CALL_LIST], interner->symbols.functions.items[function].name, &node);
    else
        sw_json_fail(source, SW_ERR_MALFORMED, "this node has neither \"calls\" nor \"callInfo\"");
    siblings->self_ns -= node.self_ns;
    siblings->calls = sw_sum_clamp((sw_sum)siblings->calls + node.calls);

    sw_row sample = sw_row_blank(SW_TABLE_SAMPLES);
    sample.cells[SW_TRACK] = reader->thread;
    sample.cells[SW_SAMPLE_STACK] = node.caller;
    sample.cells[CALLS] = node.calls;
    node.caller_row = sw_recording_add(trace->recording, &sample);
    return node;
}

static void leave(webkit_reader *reader, const level *node)
{
    if (node->caller_row && node->self_ns < -(sw_sum)node->calls * ROUNDING_NS)
        SW_RECORDING_REPAIRED(reader->trace.recording,
                              "functions whose callees took longer than they did were given no self time");
    sw_trace_set(&reader->trace, SW_TABLE_SAMPLES, node->caller_row, WALL, sw_sum_clamp(SW_MAX(node->self_ns, 0)));
}

static void read_tree(webkit_reader *reader, sw_json roots)
{
    sw_trace_allocated(&reader->trace, SW_VEC_PUSH(&reader->levels, (level){.next = sw_json_first(roots)}));
    while (reader->levels.count > 0 && !sw_trace_failed(&reader->trace)) {
        level *siblings = &reader->levels.items[reader->levels.count - 1];
        sw_json source = siblings->next;
        if (!source.at) {
            leave(reader, siblings);
            reader->levels.count--;
            continue;
        }
        siblings->next = sw_json_next(source);
        level children = enter(reader, source, siblings);
        sw_trace_allocated(&reader->trace, SW_VEC_PUSH(&reader->levels, children));
    }
    SW_VEC_FREE(&reader->levels);
}

/* Idle time lies outside every call, so it has a type of its own. */
static void add_idle_time(webkit_reader *reader, int64_t idle_ns)
{
    sw_trace *trace = &reader->trace;
    sw_id label = sw_trace_label(trace, sw_trace_word(trace, "(idle)"));
    sw_row sample = sw_row_blank(SW_TABLE_SAMPLES);
    sample.cells[SW_TRACK] = reader->thread;
    sample.cells[SW_SAMPLE_STACK] = label ? sw_intern_stack(&trace->recording->interner, 0, label) : 0;
    sample.cells[sw_trace_sample_column(trace, "idle", "nanoseconds")] = idle_ns;
    sw_recording_add(trace->recording, &sample);
}

static sw_status read_webkit(sw_slice input, const sw_upload_options *options, sw_recording *recording, sw_error *error)
{
    (void)options;
    webkit_reader reader = {.first_ns = SW_ABSENT, .last_ns = SW_ABSENT};
    sw_trace *trace = &reader.trace;
    sw_json profile = sw_trace_unwrap(sw_trace_open(trace, input, 0, recording, error));
    sw_trace_sample_column(trace, "wall", "nanoseconds");
    sw_trace_sample_column(trace, "calls", "count");
    reader.thread = sw_trace_add_thread(trace, 0, sw_trace_word(trace, "main"), (sw_json){0}, true);

    read_tree(&reader, sw_json_require(profile, "rootNodes"));
    sw_intervals_finish(trace, &reader.intervals, ROUNDING_NS);
    int64_t idle_ns = sw_json_time(sw_json_get(profile, "idleTime"), SW_SECOND);
    if (idle_ns > 0)
        add_idle_time(&reader, idle_ns);

    int64_t origin_ns = sw_trace_set_origin(trace, reader.first_ns);
    sw_trace_keep_clock(trace, origin_ns);
    if (reader.last_ns > origin_ns)
        recording->duration_ns = reader.last_ns - origin_ns;
    return sw_trace_close(trace);
}

static bool recognises(const sw_json_outline *outline)
{
    return sw_json_outline_has(outline, "rootNodes", SW_JSON_ARRAY) ||
           sw_json_outline_has(outline, "profile.rootNodes", SW_JSON_ARRAY) ||
           sw_json_outline_has(outline, "result.profile.rootNodes", SW_JSON_ARRAY);
}

const sw_format sw_format_webkit = {.name = "webkit", .recognises_json = recognises, .read = read_webkit};
