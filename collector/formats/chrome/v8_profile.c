/* Samples are sorted by time, since deltas can be negative. Each lasts until the next, and the last has no length. */
#include "formats/chrome/v8_profile.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/sum.h"

/* A node exists from when it is first referred to, which may be before it is defined. */
struct sw_v8_node {
    sw_json mention;    /* its definition, once there is one */
    sw_json ticks;      /* the next entry of positionTicks */
    int64_t ticks_left; /* of the entry before it, whose line is `line` */
    uint32_t line;
    int64_t hits;
    uint32_t parent; /* counted from 1 */
    sw_id code_frame;
    sw_id stack;
    bool is_root;
    bool is_idle;
    bool visited;
};

typedef struct {
    int64_t time_ns;
    size_t sample;
} timed_sample;

enum {
    ID,
    CALL_FRAME,
    PARENT,
    CHILDREN,
    HIT_COUNT,
    POSITION_TICKS
};
static const char *const node_members[] = {"id", "callFrame", "parent", "children", "hitCount", "positionTicks"};

/* Counted from 1; 0 on failure. */
static uint32_t node_with_id(sw_trace *trace, sw_v8_profile *profile, int64_t id, sw_json mention)
{
    size_t number = sw_key_set_add(&profile->ids, sw_slice_of(&id, sizeof id));
    if (!sw_trace_allocated(trace, number != SW_NO_KEY && SW_VEC_EXTEND(&profile->nodes, number + 1)))
        return 0;
    if (!profile->nodes.items[number].mention.at)
        profile->nodes.items[number].mention = mention;
    return (uint32_t)number + 1;
}

static uint32_t node_named_by(sw_trace *trace, sw_v8_profile *profile, sw_json id)
{
    if (!sw_json_is_set(id))
        sw_json_fail(id, SW_ERR_MALFORMED, "expected a node's id, found null");
    return node_with_id(trace, profile, sw_json_integer(id, 0), id);
}

static void set_parent(sw_v8_profile *profile, uint32_t child, uint32_t parent, sw_json place)
{
    if (!child)
        return;
    sw_v8_node *node = &profile->nodes.items[child - 1];
    if (node->parent && node->parent != parent)
        sw_json_fail(place, SW_ERR_MALFORMED, "this node has two parents");
    node->parent = parent;
}

static void describe(sw_trace *trace, sw_v8_node *node, sw_json call_frame, int first_line)
{
    static const char *const names[] = {"functionName", "url", "lineNumber", "columnNumber"};
    sw_json members[SW_COUNT(names)];
    sw_json_pick(call_frame, names, members, SW_COUNT(names));
    sw_slice name = sw_json_text(members[0]);
    sw_function function = {.name = sw_recording_string(trace->recording, name),
                            .file = sw_trace_string(trace, members[1]),
                            .start_line = sw_trace_position(members[2], first_line),
                            .start_column = sw_trace_position(members[3], first_line)};
    node->is_root = !function.file && sw_slice_is(name, "(root)");
    node->is_idle = !function.file && sw_slice_is(name, "(idle)");
    if (node->is_root || node->is_idle ||
        (!function.file && (sw_slice_is(name, "(program)") || sw_slice_is(name, "(garbage collector)")))) {
        node->code_frame = sw_trace_label(trace, function.name);
        return;
    }
    if (sw_slice_is(name, "(anonymous function)"))
        function.name = 0;
    sw_code_frame code_frame = {.function = sw_trace_script_function(trace, function)};
    node->code_frame = sw_intern_code_frame(&trace->recording->interner, code_frame);
}

sw_id sw_v8_code_frame(sw_trace *trace, sw_json node, sw_json call_frame)
{
    sw_v8_node described = {0};
    describe(trace, &described, call_frame.at ? call_frame : node, !call_frame.at);
    return described.code_frame;
}

/* In the old form a node is its own call frame, and counts lines from 1. */
static uint32_t define(sw_trace *trace, sw_v8_profile *profile, sw_json source, const sw_json *members, int64_t id)
{
    uint32_t number = node_with_id(trace, profile, id, source);
    if (!number)
        return 0;
    sw_v8_node *node = &profile->nodes.items[number - 1];
    if (node->code_frame && !profile->may_have_gaps)
        sw_json_fail(source, SW_ERR_MALFORMED, "an earlier node has the id %" PRId64 " too", id);
    node->mention = source;
    node->hits = SW_MAX(sw_json_integer(members[HIT_COUNT], 0), 0);
    node->ticks = sw_json_first(members[POSITION_TICKS]);
    bool old = !members[CALL_FRAME].at;
    describe(trace, node, old ? source : members[CALL_FRAME], old);
    return number;
}

static void read_nodes(sw_trace *trace, sw_v8_profile *profile, sw_json nodes)
{
    SW_JSON_EACH (source, nodes) {
        sw_json members[SW_COUNT(node_members)];
        sw_json_pick(source, node_members, members, SW_COUNT(node_members));
        if (!sw_json_is_set(members[ID]))
            sw_json_require(source, node_members[ID]);
        uint32_t node = define(trace, profile, source, members, sw_json_integer(members[ID], 0));
        if (sw_json_is_set(members[PARENT]))
            set_parent(profile, node, node_named_by(trace, profile, members[PARENT]), source);
        SW_JSON_EACH (child, members[CHILDREN])
            set_parent(profile, node_named_by(trace, profile, child), node, child);
    }
}

static void read_tree(sw_trace *trace, sw_v8_profile *profile, sw_json head)
{
    typedef struct {
        sw_json source;
        uint32_t parent;
    } pending_node;
    SW_VEC(pending_node) pending = {0};
    sw_trace_allocated(trace, SW_VEC_PUSH(&pending, (pending_node){.source = head}));
    while (pending.count > 0) {
        pending_node next = pending.items[--pending.count];
        sw_json members[SW_COUNT(node_members)];
        sw_json_pick(next.source, node_members, members, SW_COUNT(node_members));
        /* Profiles without samples may have no ids either. */
        int64_t id = sw_json_integer(members[ID], INT64_MIN + (int64_t)profile->nodes.count);
        uint32_t node = define(trace, profile, next.source, members, id);
        set_parent(profile, node, next.parent, next.source);
        SW_JSON_EACH (child, members[CHILDREN])
            sw_trace_allocated(trace, SW_VEC_PUSH(&pending, (pending_node){.source = child, .parent = node}));
    }
    SW_VEC_FREE(&pending);
}

static void read_samples(sw_trace *trace, sw_v8_profile *profile, sw_json samples)
{
    SW_JSON_EACH (id, samples)
        sw_trace_allocated(trace, SW_VEC_PUSH(&profile->samples, node_named_by(trace, profile, id)));
}

static void read_deltas(sw_trace *trace, sw_v8_profile *profile, sw_json deltas)
{
    int64_t time_ns = profile->times_ns.count ? profile->times_ns.items[profile->times_ns.count - 1] : 0;
    SW_JSON_EACH (delta, deltas) {
        time_ns = sw_trace_time_add(time_ns, sw_or_zero(sw_json_time(delta, SW_MICROSECOND)));
        sw_trace_allocated(trace, SW_VEC_PUSH(&profile->times_ns, time_ns));
    }
}

/* Its start and end are in seconds, which some writers round to whole ones. */
static void read_old_times(sw_trace *trace, sw_v8_profile *profile, sw_json source)
{
    sw_json timestamps = sw_json_get(source, "timestamps");
    profile->start_ns = sw_json_time(sw_json_get(source, "startTime"), SW_SECOND);
    profile->end_ns = sw_json_time(sw_json_get(source, "endTime"), SW_SECOND);
    int64_t first_ns = sw_json_time(sw_json_first(timestamps), SW_MICROSECOND);
    if (first_ns != SW_ABSENT && (profile->start_ns == SW_ABSENT || first_ns > profile->end_ns ||
                                  first_ns < profile->start_ns || profile->start_ns == profile->end_ns)) {
        profile->start_ns = first_ns;
        profile->end_ns = SW_ABSENT;
    }
    SW_JSON_EACH (timestamp, timestamps) {
        int64_t time_ns = sw_or_zero(sw_json_time(timestamp, SW_MICROSECOND));
        time_ns = sw_trace_time_add(time_ns, -sw_or_zero(profile->start_ns));
        sw_trace_allocated(trace, SW_VEC_PUSH(&profile->times_ns, time_ns));
    }
}

void sw_v8_read_whole(sw_trace *trace, sw_v8_profile *profile, sw_json source)
{
    profile->place = source;
    sw_json head = sw_json_get(source, "head");
    if (sw_json_is_set(head)) {
        read_tree(trace, profile, head);
        read_old_times(trace, profile, source);
    } else {
        read_nodes(trace, profile, sw_json_require(source, "nodes"));
        profile->start_ns = sw_json_time(sw_json_get(source, "startTime"), SW_MICROSECOND);
        profile->end_ns = sw_json_time(sw_json_get(source, "endTime"), SW_MICROSECOND);
        read_deltas(trace, profile, sw_json_get(source, "timeDeltas"));
    }
    profile->start_ns = sw_or_zero(profile->start_ns);
    read_samples(trace, profile, sw_json_get(source, "samples"));
}

void sw_v8_read_chunk(sw_trace *trace, sw_v8_profile *profile, sw_json data)
{
    profile->place = data;
    sw_json part = sw_json_get(data, "cpuProfile");
    read_nodes(trace, profile, sw_json_get(part, "nodes"));
    size_t sample = profile->samples.count;
    read_samples(trace, profile, sw_json_get(part, "samples"));
    read_deltas(trace, profile, sw_json_get(data, "timeDeltas"));
    SW_JSON_EACH (line, sw_json_get(data, "lines")) {
        if (sample < profile->samples.count && sw_trace_allocated(trace, SW_VEC_EXTEND(&profile->lines, sample + 1)))
            profile->lines.items[sample++] = sw_trace_position(line, 1);
    }
}

/* The root is in every stack, so it is left out of all but its own. */
static void make_stack(sw_trace *trace, sw_v8_profile *profile, sw_v8_node *node)
{
    const sw_v8_node *parent = node->parent ? &profile->nodes.items[node->parent - 1] : NULL;
    if (parent && !parent->stack) {
        sw_json_fail(node->mention, SW_ERR_MALFORMED, "this node is its own ancestor");
    } else if (node->code_frame) {
        sw_id caller = parent && !parent->is_root ? parent->stack : 0;
        node->stack = sw_intern_stack(&trace->recording->interner, caller, node->code_frame);
    } else if (profile->may_have_gaps) {
        SW_RECORDING_REPAIRED(trace->recording, "a CPU profile refers to nodes that the trace lacks, so some of its "
                                                "stacks are cut short");
        node->stack = sw_recording_cut_root(trace->recording);
    } else {
        sw_json_fail(node->mention, SW_ERR_MALFORMED, "no node has this id");
    }
}

static void make_stacks(sw_trace *trace, sw_v8_profile *profile)
{
    SW_VEC(uint32_t) path = {0};
    sw_v8_node *nodes = profile->nodes.items;
    for (uint32_t first = 1; first <= profile->nodes.count && !sw_trace_failed(trace); first++) {
        for (uint32_t node = first; node && !nodes[node - 1].visited; node = nodes[node - 1].parent) {
            nodes[node - 1].visited = true;
            sw_trace_allocated(trace, SW_VEC_PUSH(&path, node));
        }
        while (path.count > 0)
            make_stack(trace, profile, &nodes[path.items[--path.count] - 1]);
    }
    SW_VEC_FREE(&path);
}

/* positionTicks says how many of a node's samples fell on each line, but not which, so they are dealt out in turn. */
static uint32_t deal_line(sw_v8_node *node)
{
    for (; node->ticks_left <= 0 && node->ticks.at; node->ticks = sw_json_next(node->ticks)) {
        node->ticks_left = sw_json_integer(sw_json_get(node->ticks, "ticks"), 0);
        node->line = sw_trace_position(sw_json_get(node->ticks, "line"), 1);
    }
    if (node->ticks_left <= 0)
        return 0;
    node->ticks_left--;
    return node->line;
}

static sw_id stack_at_line(sw_interner *interner, const sw_v8_node *node, uint32_t line)
{
    if (!line || !node->code_frame)
        return node->stack;
    sw_code_frame code_frame = interner->symbols.code_frames.items[node->code_frame];
    code_frame.line = line;
    sw_id leaf = sw_intern_code_frame(interner, code_frame);
    return leaf ? sw_intern_stack(interner, interner->symbols.stacks.items[node->stack].parent, leaf) : 0;
}

static void add_sample(sw_trace *trace, const sw_v8_profile *profile, sw_row sample, const sw_v8_node *node,
                       int64_t count, int64_t wall_ns)
{
    sample.cells[profile->samples_column] = count;
    sample.cells[profile->wall_column] = wall_ns;
    sample.cells[profile->cpu_column] = node->is_idle && wall_ns != SW_ABSENT ? 0 : wall_ns;
    sw_recording_add(trace->recording, &sample);
}

static int compare_times(const void *left, const void *right)
{
    const timed_sample *a = left;
    const timed_sample *b = right;
    return a->time_ns != b->time_ns ? SW_ORDER(a->time_ns, b->time_ns) : SW_ORDER(a->sample, b->sample);
}

static void add_timed_samples(sw_trace *trace, sw_v8_profile *profile, sw_row row)
{
    size_t count = SW_MIN(profile->samples.count, profile->times_ns.count);
    timed_sample *order = sw_alloc(count, sizeof *order);
    if (!sw_trace_allocated(trace, order != NULL))
        return;
    size_t backward_steps = 0;
    for (size_t i = 0; i < count; i++) {
        order[i] = (timed_sample){.time_ns = profile->times_ns.items[i], .sample = i};
        backward_steps += i > 0 && order[i].time_ns < order[i - 1].time_ns;
    }
    if (backward_steps) {
        sw_sort(order, count, sizeof *order, compare_times);
        SW_RECORDING_REPAIRED(trace->recording, "a CPU profile's clock steps back %zu times; its samples were sorted",
                              backward_steps);
    }

    for (size_t i = 0; i < count; i++) {
        size_t sample = order[i].sample;
        sw_v8_node *node = &profile->nodes.items[profile->samples.items[sample] - 1];
        uint32_t line = sample < profile->lines.count ? profile->lines.items[sample] : deal_line(node);
        row.cells[SW_TIME] = sw_trace_time_add(profile->start_ns, order[i].time_ns);
        row.cells[SW_SAMPLE_STACK] = stack_at_line(&trace->recording->interner, node, line);
        add_sample(trace, profile, row, node, 1, i + 1 < count ? order[i + 1].time_ns - order[i].time_ns : 0);
    }
    sw_free(order);
}

/* Without times there are only counts, among which the profile's length is shared. */
static void add_counts(sw_trace *trace, sw_v8_profile *profile, sw_row row)
{
    sw_v8_node *nodes = profile->nodes.items;
    for (size_t i = 0; profile->samples.count > 0 && i < profile->nodes.count; i++)
        nodes[i].hits = 0;
    for (size_t i = 0; i < profile->samples.count; i++)
        nodes[profile->samples.items[i] - 1].hits++;
    sw_sum total = 0;
    for (size_t i = 0; i < profile->nodes.count; i++)
        total += nodes[i].hits;

    for (size_t i = 0; total > 0 && i < profile->nodes.count; i++) {
        int64_t wall_ns = SW_ABSENT;
        if (profile->end_ns > profile->start_ns)
            wall_ns = (int64_t)sw_sum_divide((sw_sum)(profile->end_ns - profile->start_ns) * nodes[i].hits, total);
        row.cells[SW_SAMPLE_STACK] = nodes[i].stack;
        if (nodes[i].hits)
            add_sample(trace, profile, row, &nodes[i], nodes[i].hits, wall_ns);
    }
    if (total > 0)
        SW_RECORDING_REPAIRED(trace->recording,
                              "a CPU profile has no times for its samples; its length was shared out by "
                              "their counts");
}

static void add_samples(sw_trace *trace, sw_v8_profile *profile)
{
    profile->samples_column = sw_trace_sample_column(trace, "samples", "count");
    profile->wall_column = sw_trace_sample_column(trace, "wall", "nanoseconds");
    profile->cpu_column = sw_trace_sample_column(trace, "cpu", "nanoseconds");
    sw_row row = sw_row_blank(SW_TABLE_SAMPLES);
    row.cells[SW_TRACK] = profile->track;

    size_t count = profile->samples.count;
    size_t timed = profile->start_ns == SW_ABSENT ? 0 : SW_MIN(count, profile->times_ns.count);
    if (timed == 0 && !profile->may_have_gaps) {
        add_counts(trace, profile, row);
        return;
    }
    if (timed < count && !profile->may_have_gaps) {
        sw_json_fail(profile->place, SW_ERR_MALFORMED, "there are %zu samples, but times for only %zu", count, timed);
    } else if (timed < count) {
        SW_RECORDING_SKIPPED(
            trace->recording, count - timed,
            "%zu samples were left out because the trace lacks their Profile event or their timeDeltas", count - timed);
    }
    if (timed > 0)
        add_timed_samples(trace, profile, row);
}

void sw_v8_finish(sw_trace *trace, sw_v8_profile *profile)
{
    make_stacks(trace, profile);
    if (!sw_trace_failed(trace))
        add_samples(trace, profile);
    sw_key_set_free(&profile->ids);
    SW_VEC_FREE(&profile->nodes);
    SW_VEC_FREE(&profile->samples);
    SW_VEC_FREE(&profile->lines);
    SW_VEC_FREE(&profile->times_ns);
}
