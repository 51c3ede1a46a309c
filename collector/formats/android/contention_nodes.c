#include "formats/android/contention_nodes.h"

#include <ctype.h>
#include <inttypes.h>

#include "formats/common/words.h"

enum {
    PARENT_ID = 1,
    NODE_ID,
    START,
    DURATION,
    HOLDER_SIGNATURE,
    WAITER_SIGNATURE,
    HOLDER_METHOD,
    WAITER_METHOD,
    HOLDER_SOURCE,
    WAITER_SOURCE,
    EARLIER_WAITERS,
    WAITER_THREAD_NAME,
    HOLDER_THREAD_NAME,
    PROCESS_NAME,
    WAITER_IS_MAIN,
    HOLDER_IS_MAIN,
    BINDER_REPLY_START,
    BINDER_REPLY_THREAD_ID,
    THREAD_STATES,
    KERNEL_FUNCTIONS,
    WAITER_THREAD_ID,
    HOLDER_THREAD_ID,
    PROCESS_ID,
    CHILD_ID,
    AWAKE,
};
enum {
    STATE_NAME = 1,
    STATE_DURATION,
    STATE_COUNT
};

/* clang-format off */
#define FIELD(id, label, kind) [id] = {.name = (label), .number = (id), .type = SW_CONTENTION_##kind}
#define LIST(id, label, kind) \
    [id] = {.name = (label), .number = (id), .type = SW_CONTENTION_MESSAGES, .message = SW_CONTENTION_##kind}

static const sw_contention_field schema[][SW_CONTENTION_FIELDS] = {
    [SW_CONTENTION_METRIC] = {LIST(1, "node", NODE)},
    [SW_CONTENTION_NODE] = {
        FIELD(PARENT_ID, "node_parent_id", INTEGER),
        FIELD(NODE_ID, "node_id", INTEGER),
        FIELD(START, "ts", INTEGER),
        FIELD(DURATION, "dur", INTEGER),
        FIELD(HOLDER_SIGNATURE, "blocking_method", TEXT),
        FIELD(WAITER_SIGNATURE, "blocked_method", TEXT),
        FIELD(HOLDER_METHOD, "short_blocking_method", TEXT),
        FIELD(WAITER_METHOD, "short_blocked_method", TEXT),
        FIELD(HOLDER_SOURCE, "blocking_src", TEXT),
        FIELD(WAITER_SOURCE, "blocked_src", TEXT),
        FIELD(EARLIER_WAITERS, "waiter_count", INTEGER),
        FIELD(WAITER_THREAD_NAME, "blocked_thread_name", TEXT),
        FIELD(HOLDER_THREAD_NAME, "blocking_thread_name", TEXT),
        FIELD(PROCESS_NAME, "process_name", TEXT),
        FIELD(WAITER_IS_MAIN, "is_blocked_thread_main", FLAG),
        FIELD(HOLDER_IS_MAIN, "is_blocking_thread_main", FLAG),
        FIELD(BINDER_REPLY_START, "binder_reply_ts", INTEGER),
        FIELD(BINDER_REPLY_THREAD_ID, "binder_reply_tid", INTEGER),
        LIST(THREAD_STATES, "thread_states", THREAD_STATE),
        LIST(KERNEL_FUNCTIONS, "blocked_functions", KERNEL_FUNCTION),
        FIELD(WAITER_THREAD_ID, "blocked_thread_tid", INTEGER),
        FIELD(HOLDER_THREAD_ID, "blocking_thread_tid", INTEGER),
        FIELD(PROCESS_ID, "pid", INTEGER),
        FIELD(CHILD_ID, "node_child_id", INTEGER),
        FIELD(AWAKE, "monotonic_dur", INTEGER)},
    [SW_CONTENTION_THREAD_STATE] = {
        FIELD(STATE_NAME, "thread_state", TEXT),
        FIELD(STATE_DURATION, "thread_state_dur", INTEGER),
        FIELD(STATE_COUNT, "thread_state_count", INTEGER)},
    [SW_CONTENTION_KERNEL_FUNCTION] = {
        FIELD(STATE_NAME, "blocked_function", TEXT),
        FIELD(STATE_DURATION, "blocked_function_dur", INTEGER),
        FIELD(STATE_COUNT, "blocked_function_count", INTEGER)},
};
/* clang-format on */

const sw_contention_field *sw_contention_field_numbered(sw_contention_message message, uint64_t number)
{
    return number < SW_CONTENTION_FIELDS && schema[message][number].name ? &schema[message][number] : NULL;
}

static bool is_spelling_of(sw_slice text, const char *name)
{
    for (size_t i = 0; i < text.size; i++, name++) {
        if (*name == '_' && text.data[i] == toupper((unsigned char)name[1]))
            name++;
        else if (!*name || text.data[i] != (uint8_t)*name)
            return false;
    }
    return !*name;
}

const sw_contention_field *sw_contention_field_named(sw_contention_message message, sw_slice name)
{
    for (size_t number = 1; number < SW_CONTENTION_FIELDS && schema[message][number].name; number++) {
        if (is_spelling_of(name, schema[message][number].name))
            return &schema[message][number];
    }
    return NULL;
}

static int64_t *values_of(sw_contention_builder *builder, sw_contention_message message)
{
    return message == SW_CONTENTION_NODE ? builder->node : builder->state;
}

void sw_contention_open(sw_contention_builder *builder, sw_contention_message message)
{
    size_t count = message == SW_CONTENTION_NODE ? SW_COUNT(builder->node) : SW_COUNT(builder->state);
    for (size_t number = 0; number < count; number++)
        values_of(builder, message)[number] = SW_ABSENT;
    if (message == SW_CONTENTION_NODE)
        builder->states_before_node = builder->recording->tables[SW_TABLE_HOLDER_STATES].rows;
}

void sw_contention_set_number(sw_contention_builder *builder, sw_contention_message message,
                              const sw_contention_field *field, int64_t value)
{
    values_of(builder, message)[field->number] = value;
}

void sw_contention_set_text(sw_contention_builder *builder, sw_contention_message message,
                            const sw_contention_field *field, sw_slice text)
{
    values_of(builder, message)[field->number] = sw_recording_string(builder->recording, text);
}

/* Perfetto writes -1 for what had not ended when the trace did. */
static int64_t duration_of(int64_t printed)
{
    return printed == -1 ? SW_ABSENT : printed;
}

/* Early files have no thread or process ids, so names tell tracks apart too. */
static sw_id find_track(sw_contention_builder *builder, const sw_row *track)
{
    const int64_t *cells = track->cells;
    const int64_t parts[] = {cells[SW_TRACK_KIND],       cells[SW_TRACK],           cells[SW_NAME],
                             cells[SW_TRACK_PROCESS_ID], cells[SW_TRACK_THREAD_ID], cells[SW_TRACK_FLAGS]};
    size_t number = sw_key_set_add(&builder->track_keys, sw_slice_of(parts, sizeof parts));
    if (number == SW_NO_KEY) {
        sw_recording_fail(builder->recording);
        return 0;
    }
    bool known = number < builder->recording->tables[SW_TABLE_TRACKS].rows;
    return known ? (sw_id)number + 1 : sw_recording_add(builder->recording, track);
}

static sw_id process_track(sw_contention_builder *builder)
{
    sw_row track = sw_row_blank(SW_TABLE_TRACKS);
    track.cells[SW_TRACK_KIND] = SW_TRACK_IS_PROCESS;
    track.cells[SW_NAME] = sw_or_zero(builder->node[PROCESS_NAME]);
    track.cells[SW_TRACK_PROCESS_ID] = builder->node[PROCESS_ID];
    return track.cells[SW_NAME] || builder->node[PROCESS_ID] != SW_ABSENT ? find_track(builder, &track) : 0;
}

static sw_id thread_track(sw_contention_builder *builder, sw_id process, int name, int thread_id, int is_main)
{
    sw_row track = sw_row_blank(SW_TABLE_TRACKS);
    track.cells[SW_TRACK] = process;
    track.cells[SW_NAME] = sw_or_zero(builder->node[name]);
    track.cells[SW_TRACK_PROCESS_ID] = builder->node[PROCESS_ID];
    track.cells[SW_TRACK_THREAD_ID] = builder->node[thread_id];
    track.cells[SW_TRACK_FLAGS] = sw_or_zero(builder->node[is_main]) ? SW_TRACK_MAIN : 0;
    return find_track(builder, &track);
}

sw_slice sw_contention_short_method(sw_slice signature)
{
    const uint8_t *arguments = signature.size ? memchr(signature.data, '(', signature.size) : NULL;
    if (arguments)
        signature.size = (size_t)(arguments - signature.data);
    const uint8_t *space = signature.size ? memrchr(signature.data, ' ', signature.size) : NULL;
    return sw_slice_after(signature, space ? (size_t)(space - signature.data) + 1 : 0);
}

/* The short name, made from the signature where the node lacks it. */
static sw_id method_name(sw_contention_builder *builder, int method, int signature)
{
    if (sw_or_zero(builder->node[method]) || !sw_or_zero(builder->node[signature]))
        return (sw_id)sw_or_zero(builder->node[method]);
    sw_slice text = sw_symbols_string(&builder->recording->interner.symbols, builder->node[signature]);
    return sw_recording_string(builder->recording, sw_contention_short_method(text));
}

/* Its time stays on the trace's clock until the earliest is known. */
static sw_id add_wait(sw_contention_builder *builder)
{
    const int64_t *node = builder->node;
    sw_id attributes = 0;
    for (int number = BINDER_REPLY_START; number <= BINDER_REPLY_THREAD_ID; number++) {
        if (node[number] != SW_ABSENT)
            attributes =
                sw_with_integer(builder->recording, attributes, schema[SW_CONTENTION_NODE][number].name, node[number]);
    }
    sw_id process = process_track(builder);
    sw_row row = sw_row_blank(SW_TABLE_WAITS);
    row.cells[SW_TIME] = node[START];
    row.cells[SW_DURATION] = duration_of(node[DURATION]);
    row.cells[SW_ATTRIBUTES] = attributes;
    row.cells[SW_TRACK] = thread_track(builder, process, WAITER_THREAD_NAME, WAITER_THREAD_ID, WAITER_IS_MAIN);
    row.cells[SW_WAIT_HOLDER_TRACK] =
        thread_track(builder, process, HOLDER_THREAD_NAME, HOLDER_THREAD_ID, HOLDER_IS_MAIN);
    row.cells[SW_WAIT_ID] = node[NODE_ID];
    row.cells[SW_WAIT_WAITER_METHOD] = method_name(builder, WAITER_METHOD, WAITER_SIGNATURE);
    row.cells[SW_WAIT_WAITER_SIGNATURE] = sw_or_zero(node[WAITER_SIGNATURE]);
    row.cells[SW_WAIT_WAITER_SOURCE] = sw_or_zero(node[WAITER_SOURCE]);
    row.cells[SW_WAIT_HOLDER_METHOD] = method_name(builder, HOLDER_METHOD, HOLDER_SIGNATURE);
    row.cells[SW_WAIT_HOLDER_SIGNATURE] = sw_or_zero(node[HOLDER_SIGNATURE]);
    row.cells[SW_WAIT_HOLDER_SOURCE] = sw_or_zero(node[HOLDER_SOURCE]);
    row.cells[SW_WAIT_EARLIER_WAITERS] = node[EARLIER_WAITERS];
    row.cells[SW_WAIT_AWAKE] = duration_of(node[AWAKE]);
    return sw_recording_add(builder->recording, &row);
}

/* The wait that the open node repeats, or 0. A node is printed once for each of its edges. */
static sw_id find_repeated(sw_contention_builder *builder)
{
    const int64_t *node = builder->node;
    const sw_table *waits = &builder->recording->tables[SW_TABLE_WAITS];
    sw_id wait = node[NODE_ID] == SW_ABSENT ? 0 : sw_id_map_get(&builder->waits, (uint64_t)node[NODE_ID]);
    if (!wait || (sw_table_number(waits, SW_TIME, wait - 1) == node[START] &&
                  sw_table_number(waits, SW_DURATION, wait - 1) == duration_of(node[DURATION])))
        return wait;
    SW_RECORDING_REPAIRED(builder->recording,
                          "waits with different times share a node_id, first %" PRId64 ": all were kept, and edges "
                          "lead to the last; upload each trace's metric on its own",
                          node[NODE_ID]);
    return 0;
}

static void add_link(sw_contention_builder *builder, sw_id wait, int number)
{
    sw_contention_link link = {.wait = wait, .other_id = builder->node[number], .names_child = number == CHILD_ID};
    if (link.other_id != SW_ABSENT && !SW_VEC_PUSH(&builder->links, link))
        sw_recording_fail(builder->recording);
}

static void close_node(sw_contention_builder *builder)
{
    builder->nodes++;
    sw_id wait = find_repeated(builder);
    if (wait) {
        builder->recording->tables[SW_TABLE_HOLDER_STATES].rows = builder->states_before_node;
    } else {
        wait = add_wait(builder);
        if (builder->node[NODE_ID] != SW_ABSENT &&
            !sw_id_map_set(&builder->waits, (uint64_t)builder->node[NODE_ID], wait))
            sw_recording_fail(builder->recording);
    }
    add_link(builder, wait, PARENT_ID);
    add_link(builder, wait, CHILD_ID);
    builder->has_child_ids |= builder->node[CHILD_ID] != SW_ABSENT;
    builder->has_awake_times |= builder->node[AWAKE] != SW_ABSENT;
}

void sw_contention_close(sw_contention_builder *builder, sw_contention_message message)
{
    if (sw_recording_failed(builder->recording))
        return;
    if (message == SW_CONTENTION_NODE) {
        close_node(builder);
        return;
    }
    sw_row row = sw_row_blank(SW_TABLE_HOLDER_STATES);
    row.cells[SW_NAME] = sw_or_zero(builder->state[STATE_NAME]);
    row.cells[SW_DURATION] = duration_of(builder->state[STATE_DURATION]);
    row.cells[SW_HOLDER_STATE_COUNT] = builder->state[STATE_COUNT];
    row.cells[SW_HOLDER_STATE_WAIT] = (int64_t)builder->recording->tables[SW_TABLE_WAITS].rows + 1;
    row.cells[SW_HOLDER_STATE_KIND] =
        message == SW_CONTENTION_THREAD_STATE ? SW_HOLDER_STATE_IS_SCHEDULER_STATE : SW_HOLDER_STATE_IS_KERNEL_FUNCTION;
    sw_recording_add(builder->recording, &row);
}

static int64_t thread_id_in(const sw_recording *recording, sw_id wait, size_t column)
{
    sw_id track = sw_table_ref(&recording->tables[SW_TABLE_WAITS], column, wait - 1);
    return sw_table_number(&recording->tables[SW_TABLE_TRACKS], SW_TRACK_THREAD_ID, track - 1);
}

static bool holder_waits_in(const sw_recording *recording, sw_id wait, sw_id other)
{
    int64_t holder = thread_id_in(recording, wait, SW_WAIT_HOLDER_TRACK);
    return holder != SW_ABSENT && holder == thread_id_in(recording, other, SW_TRACK);
}

/* Since July 2023 a node's parent is the wait that its holder is stuck in; before, it was the other way round. Files
 * carry no version, but thread ids show the direction, and two fields came with or after the change. */
static bool parents_hold_up_children(const sw_contention_builder *builder)
{
    if (builder->has_child_ids)
        return true;
    int64_t lead = 0;
    for (size_t i = 0; i < builder->links.count; i++) {
        const sw_contention_link *link = &builder->links.items[i];
        sw_id parent = sw_id_map_get(&builder->waits, (uint64_t)link->other_id);
        if (parent)
            lead += (int)holder_waits_in(builder->recording, link->wait, parent) -
                    (int)holder_waits_in(builder->recording, parent, link->wait);
    }
    return lead ? lead > 0 : builder->has_awake_times;
}

static void add_edges(sw_contention_builder *builder)
{
    sw_recording *recording = builder->recording;
    bool parents_hold_up = parents_hold_up_children(builder);
    sw_id_map added = {0};
    for (size_t i = 0; i < builder->links.count; i++) {
        const sw_contention_link *link = &builder->links.items[i];
        sw_id other = sw_id_map_get(&builder->waits, (uint64_t)link->other_id);
        if (!other || other == link->wait) {
            SW_RECORDING_REPAIRED(recording, "edges that lead to no other node were left out, first to node %" PRId64,
                                  link->other_id);
            continue;
        }
        bool other_holds_up = parents_hold_up && !link->names_child;
        sw_id wait = other_holds_up ? link->wait : other;
        sw_id held_up_by = other_holds_up ? other : link->wait;
        uint64_t pair = (uint64_t)wait << 32 | held_up_by;
        if (sw_id_map_get(&added, pair))
            continue;
        sw_row row = sw_row_blank(SW_TABLE_WAIT_EDGES);
        row.cells[SW_WAIT_EDGE_WAIT] = wait;
        row.cells[SW_WAIT_EDGE_HELD_UP_BY] = held_up_by;
        if (!sw_id_map_set(&added, pair, sw_recording_add(recording, &row)))
            sw_recording_fail(recording);
    }
    sw_id_map_free(&added);
}

static sw_status move_to_origin(sw_contention_builder *builder, sw_error *error)
{
    sw_recording *recording = builder->recording;
    size_t rows = recording->tables[SW_TABLE_WAITS].rows;
    int64_t *times = recording->tables[SW_TABLE_WAITS].columns[SW_TIME];
    if (!times)
        return SW_OK;
    int64_t origin = INT64_MAX;
    for (size_t row = 0; row < rows; row++) {
        if (times[row] != SW_ABSENT)
            origin = SW_MIN(origin, times[row]);
    }
    for (size_t row = 0; row < rows; row++) {
        if (times[row] == SW_ABSENT)
            continue;
        if ((uint64_t)times[row] - (uint64_t)origin > SW_OFFSET_MAX)
            return SW_FAIL(error, SW_ERR_MALFORMED, "wait %zu: its ts of %" PRId64 " is decades after the earliest",
                           row + 1, times[row]);
        times[row] -= origin;
    }
    recording->attributes = sw_with_integer(recording, recording->attributes, "clock_origin_ns", origin);
    return SW_OK;
}

static sw_status complete(sw_contention_builder *builder, sw_error *error)
{
    sw_recording *recording = builder->recording;
    if (sw_recording_failed(recording))
        return SW_FAIL_MEMORY(error);
    add_edges(builder);
    if (builder->nodes == 0)
        sw_recording_warn(recording, "the metric lists no contention");
    recording->attributes = sw_with_integer(recording, 0, "rows", builder->nodes);
    return move_to_origin(builder, error);
}

sw_status sw_contention_finish(sw_contention_builder *builder, sw_status status, sw_error *error)
{
    if (status == SW_OK)
        status = complete(builder, error);
    sw_key_set_free(&builder->track_keys);
    sw_id_map_free(&builder->waits);
    SW_VEC_FREE(&builder->links);
    return status;
}

sw_status sw_contention_refuse_missing(bool has_summary, sw_error *error)
{
    return SW_FAIL(error, SW_ERR_UNSUPPORTED, "%s; run trace_processor with --run-metrics " SW_CONTENTION_METRIC_NAME,
                   has_summary ? "this is Perfetto's " SW_CONTENTION_SUMMARY_NAME ", which has only sums by process"
                               : "there is no monitor contention metric here");
}
