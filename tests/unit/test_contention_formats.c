#include "formats/android/contention.h"
#include "reading.h"

#define TEXT_FORMAT (&sw_format_contention_text)
#define JSON_FORMAT (&sw_format_contention_json)
#define BINARY_FORMAT (&sw_format_contention_binary)
#define METRIC(nodes) sw_text("android_monitor_contention {" nodes "}")

/* One node with every field that is no edge, after another metric. Its time is one that a double would round. */
static const char whole_text[] =
    "# saved by hand\r\n"
    "android_cpu { process_info { name: \"}\" [an.extension] < a: -1.5e3 > } }\r\n"
    "android_monitor_contention {\r\n"
    "  node {\r\n"
    "    node_id: 7 ts: 9007199254740993, dur: 0x1F4; monotonic_dur: 450\r\n"
    "    blocking_method: \"void a.Holder.hold(int)\" short_blocking_method: 'a.Holder' \".hold\"\r\n"
    "    blocked_method: \"int a.Waiter.wait(a.B, long)\"\r\n"
    "    blocking_src: \"Holder.java:-2\" blocked_src: \"Waiter.java:12\" waiter_count: 0\r\n"
    "    blocking_thread_name: \"\\303\\251\\x41\\u00e9\\\"\" blocking_thread_tid: 11 is_blocking_thread_main: "
    "false\r\n"
    "    blocked_thread_name: \"main\" blocked_thread_tid: 10 is_blocked_thread_main: true\r\n"
    "    process_name: \"app\" pid: 10 binder_reply_ts: 9007199254740990 binder_reply_tid: 99 later: [1, 2] none: "
    "[]\r\n"
    "    thread_states: [{thread_state: \"R+\" thread_state_dur: 100 thread_state_count: 2},\r\n"
    "                    {thread_state: \"D\" thread_state_dur: 300 thread_state_count: 1}]\r\n"
    "    blocked_functions { blocked_function: \"flush\" blocked_function_dur: 300 blocked_function_count: 1 }\r\n"
    "  }\r\n"
    "}\r\n";

static const char whole_json[] =
    "{\"__annotations\": {}, \"android_monitor_contention\": {\"node\": [{"
    "\"thread_states\": [{\"thread_state\": \"R+\", \"thread_state_dur\": 100, \"thread_state_count\": 2},"
    "{\"threadState\": \"D\", \"threadStateDur\": \"300\", \"threadStateCount\": 1}],"
    "\"blocked_functions\": [{\"blocked_function\": \"flush\", \"blocked_function_dur\": 300,"
    "\"blocked_function_count\": 1}], \"nodeId\": \"7\", \"ts\": 9007199254740993, \"dur\": 500,"
    "\"monotonic_dur\": 450, \"blocking_method\": \"void a.Holder.hold(int)\", \"node_parent_id\": null,"
    "\"short_blocking_method\": \"a.Holder.hold\", \"blocked_method\": \"int a.Waiter.wait(a.B, long)\","
    "\"blocking_src\": \"Holder.java:-2\", \"blocked_src\": \"Waiter.java:12\", \"waiter_count\": 0,"
    "\"blocking_thread_name\": \"\\u00e9A\\u00e9\\\"\", \"blocking_thread_tid\": 11, \"is_blocking_thread_main\": "
    "false,"
    "\"blocked_thread_name\": \"main\", \"blocked_thread_tid\": 10, \"isBlockedThreadMain\": true, \"later\": [1],"
    "\"process_name\": \"app\", \"pid\": 10, \"binder_reply_ts\": \"9007199254740990\", \"binder_reply_tid\": 99}]}}";

static void put_number(sw_buffer *out, uint64_t field, uint64_t value)
{
    sw_buffer_put_varint(out, field << 3);
    sw_buffer_put_varint(out, value);
}

static void put_text(sw_buffer *out, uint64_t field, sw_slice bytes)
{
    sw_buffer_put_varint(out, field << 3 | 2);
    sw_buffer_put_sized(out, bytes);
}

static void put_message(sw_buffer *out, uint64_t field, sw_buffer *message)
{
    put_text(out, field, sw_buffer_slice(message));
    sw_buffer_free(message);
}

static void put_state(sw_buffer *node, uint64_t field, const char *name, uint64_t duration_ns, uint64_t count)
{
    sw_buffer state = {0};
    put_text(&state, 1, sw_text(name));
    put_number(&state, 2, duration_ns);
    put_number(&state, 3, count);
    put_message(node, field, &state);
}

static sw_buffer whole_binary(bool wrapped)
{
    const uint64_t numbers[][2] = {{2, 7},   {3, 9007199254740993},  {4, 500}, {25, 450}, {11, 0},  {22, 11}, {16, 0},
                                   {21, 10}, {17, 9007199254740990}, {15, 1},  {23, 10},  {18, 99}, {90, 1}};
    const char *const texts[] = {[5] = "void a.Holder.hold(int)",
                                 [6] = "int a.Waiter.wait(a.B, long)",
                                 [7] = "a.Holder.hold",
                                 [9] = "Holder.java:-2",
                                 [10] = "Waiter.java:12",
                                 [12] = "main",
                                 [13] = "éAé\"",
                                 [14] = "app"};
    sw_buffer node = {0};
    for (size_t i = 0; i < SW_COUNT(numbers); i++)
        put_number(&node, numbers[i][0], numbers[i][1]);
    for (size_t field = 0; field < SW_COUNT(texts); field++) {
        if (texts[field])
            put_text(&node, field, sw_text(texts[field]));
    }
    put_state(&node, 19, "R+", 100, 2);
    put_state(&node, 19, "D", 300, 1);
    put_state(&node, 20, "flush", 300, 1);
    sw_buffer metric = {0};
    put_message(&metric, 1, &node);
    if (!wrapped)
        return metric;
    sw_buffer file = {0};
    put_text(&file, 6, sw_text("another metric"));
    put_message(&file, 50, &metric);
    return file;
}

static void assert_track(const sw_recording *recording, int64_t track, const char *name, int64_t id, int64_t flags)
{
    size_t row = (size_t)track - 1;
    assert_string_equal(reading_text(recording, SW_TABLE_TRACKS, row, SW_NAME), name);
    assert_int_equal(reading_cell(recording, SW_TABLE_TRACKS, row, SW_TRACK_THREAD_ID), id);
    assert_int_equal(reading_cell(recording, SW_TABLE_TRACKS, row, SW_TRACK_FLAGS), flags);
    size_t process = (size_t)reading_cell(recording, SW_TABLE_TRACKS, row, SW_TRACK) - 1;
    assert_string_equal(reading_text(recording, SW_TABLE_TRACKS, process, SW_NAME), "app");
    assert_int_equal(reading_cell(recording, SW_TABLE_TRACKS, process, SW_TRACK_PROCESS_ID), 10);
}

static void assert_whole(const sw_format *format, sw_slice input)
{
    sw_recording *recording = reading_accept(format, input);
    assert_int_equal(recording->warnings.count, 0);
    assert_false(recording->states_time);
    assert_string_equal(reading_attributes(recording, recording->attributes),
                        "rows=1 clock_origin_ns=9007199254740993");

    sw_row wait = sw_table_get(&recording->tables[SW_TABLE_WAITS], SW_TABLE_WAITS, 0);
    assert_int_equal(wait.cells[SW_WAIT_ID], 7);
    assert_int_equal(wait.cells[SW_TIME], 0);
    assert_int_equal(wait.cells[SW_DURATION], 500);
    assert_int_equal(wait.cells[SW_WAIT_AWAKE], 450);
    assert_int_equal(wait.cells[SW_WAIT_EARLIER_WAITERS], 0);
    assert_string_equal(reading_attributes(recording, wait.cells[SW_ATTRIBUTES]),
                        "binder_reply_ts=9007199254740990 binder_reply_tid=99");
    assert_track(recording, wait.cells[SW_TRACK], "main", 10, SW_TRACK_MAIN);
    assert_track(recording, wait.cells[SW_WAIT_HOLDER_TRACK], "éAé\"", 11, 0);
    const char *const texts[] = {
        [SW_WAIT_WAITER_METHOD] = "a.Waiter.wait",  [SW_WAIT_WAITER_SIGNATURE] = "int a.Waiter.wait(a.B, long)",
        [SW_WAIT_WAITER_SOURCE] = "Waiter.java:12", [SW_WAIT_HOLDER_SIGNATURE] = "void a.Holder.hold(int)",
        [SW_WAIT_HOLDER_METHOD] = "a.Holder.hold",  [SW_WAIT_HOLDER_SOURCE] = "Holder.java:-2"};
    for (size_t column = 0; column < SW_COUNT(texts); column++) {
        if (texts[column])
            assert_string_equal(reading_text(recording, SW_TABLE_WAITS, 0, column), texts[column]);
    }

    const char *const states[] = {"R+", "D", "flush"};
    assert_int_equal(recording->tables[SW_TABLE_HOLDER_STATES].rows, SW_COUNT(states));
    for (size_t row = 0; row < SW_COUNT(states); row++) {
        sw_row state = sw_table_get(&recording->tables[SW_TABLE_HOLDER_STATES], SW_TABLE_HOLDER_STATES, row);
        assert_string_equal(reading_text(recording, SW_TABLE_HOLDER_STATES, row, SW_NAME), states[row]);
        assert_int_equal(state.cells[SW_HOLDER_STATE_WAIT], 1);
        assert_int_equal(state.cells[SW_DURATION], row ? 300 : 100);
        assert_int_equal(state.cells[SW_HOLDER_STATE_COUNT], row ? 1 : 2);
        assert_int_equal(state.cells[SW_HOLDER_STATE_KIND] == SW_HOLDER_STATE_IS_KERNEL_FUNCTION, row == 2);
    }
    sw_recording_destroy(recording);
}

static void every_encoding_gives_every_field(void **state)
{
    (void)state;
    assert_whole(TEXT_FORMAT, sw_text(whole_text));
    assert_whole(JSON_FORMAT, sw_text(whole_json));
    for (int wrapped = 0; wrapped < 2; wrapped++) {
        sw_buffer binary = whole_binary(wrapped);
        assert_whole(BINARY_FORMAT, sw_buffer_slice(&binary));
        sw_buffer_free(&binary);
    }
}

/* Edges read "A>B" where the holder of A's lock was waiting in B. */
static void assert_edges(sw_slice text, size_t waits, const char *expected)
{
    sw_recording *recording = reading_accept(TEXT_FORMAT, text);
    sw_buffer edges = {0};
    for (size_t row = 0; row < recording->tables[SW_TABLE_WAIT_EDGES].rows; row++) {
        for (size_t column = SW_WAIT_EDGE_WAIT; column <= SW_WAIT_EDGE_HELD_UP_BY; column++) {
            size_t wait = (size_t)reading_cell(recording, SW_TABLE_WAIT_EDGES, row, column) - 1;
            sw_buffer_printf(&edges, "%d%c", (int)reading_cell(recording, SW_TABLE_WAITS, wait, SW_WAIT_ID),
                             column == SW_WAIT_EDGE_WAIT ? '>' : ' ');
        }
    }
    assert_string_equal(sw_buffer_text(&edges), expected);
    assert_int_equal(recording->tables[SW_TABLE_WAITS].rows, waits);
    sw_buffer_free(&edges);
    sw_recording_destroy(recording);
}

/* Threads 20 and 30 wait for thread 10, which waits for thread 5. */
#define NODE_1(rest) \
    "node { node_id: 1 ts: 50 dur: 7 blocked_thread_tid: 10 blocking_thread_tid: 5 thread_states {} " rest "}"
#define NODE_2(rest) "node { node_id: 2 ts: 40 dur: 18 blocked_thread_tid: 20 blocking_thread_tid: 10 " rest "}"
#define NODE_3(rest) "node { node_id: 3 ts: 52 dur: 9 blocked_thread_tid: 30 blocking_thread_tid: 10 " rest "}"
#define REPEATED_FOR_EACH_CHILD                                                               \
    METRIC(NODE_2("node_parent_id: 1") NODE_1("node_child_id: 2") NODE_3("node_parent_id: 1") \
               NODE_1("node_child_id: 3"))

static void edges_point_one_way_whatever_the_version(void **state)
{
    (void)state;
    assert_edges(METRIC(NODE_1("node_parent_id: 2") NODE_1("node_parent_id: 3") NODE_2("") NODE_3("")), 3, "2>1 3>1 ");
    assert_edges(REPEATED_FOR_EACH_CHILD, 3, "2>1 3>1 ");
    assert_edges(METRIC(NODE_1("node_child_id: 2") NODE_2("node_parent_id: 1") NODE_3("node_parent_id: 1")), 3,
                 "2>1 3>1 ");
    assert_edges(METRIC(NODE_1("") NODE_2("node_parent_id: 1")), 2, "2>1 ");
    assert_edges(METRIC("node { node_id: 1 node_parent_id: 2 } node { node_id: 2 }"), 2, "2>1 ");
    assert_edges(METRIC("node { node_id: 1 node_parent_id: 2 monotonic_dur: 1 } node { node_id: 2 }"), 2, "1>2 ");
    assert_edges(METRIC(NODE_1("node_parent_id: 1") NODE_2("node_parent_id: 9")), 2, "");
}

static void a_repeated_node_counts_once(void **state)
{
    (void)state;
    sw_recording *recording = reading_accept(TEXT_FORMAT, REPEATED_FOR_EACH_CHILD);
    assert_string_equal(reading_attributes(recording, recording->attributes), "rows=4 clock_origin_ns=40");
    assert_int_equal(recording->tables[SW_TABLE_HOLDER_STATES].rows, 1);
    assert_int_equal(reading_cell(recording, SW_TABLE_HOLDER_STATES, 0, SW_HOLDER_STATE_WAIT), 2);
    assert_int_equal(reading_cell(recording, SW_TABLE_WAITS, 1, SW_TIME), 10);
    assert_int_equal(reading_cell(recording, SW_TABLE_WAITS, 1, SW_WAIT_AWAKE), SW_ABSENT);
    assert_int_equal(recording->duration_ns, 21);
    sw_recording_destroy(recording);

    recording = reading_accept(TEXT_FORMAT, sw_text(NODE_1("") "node { node_id: 1 ts: 90 } node {} node {}"));
    assert_int_equal(recording->tables[SW_TABLE_WAITS].rows, 4);
    reading_assert_warned(recording, "share a node_id");
    sw_recording_destroy(recording);
}

static void minus_one_is_not_a_duration(void **state)
{
    (void)state;
    sw_recording *recording =
        reading_accept(TEXT_FORMAT, METRIC("node { ts: 1 dur: -1 thread_states { thread_state_dur: -1 } }"));
    assert_int_equal(reading_cell(recording, SW_TABLE_WAITS, 0, SW_DURATION), SW_ABSENT);
    assert_int_equal(reading_cell(recording, SW_TABLE_HOLDER_STATES, 0, SW_DURATION), SW_ABSENT);
    assert_int_equal(recording->losses.repairs, 0);
    sw_recording_destroy(recording);
}

static void a_trace_without_contention_is_accepted(void **state)
{
    (void)state;
    sw_recording *recordings[] = {reading_accept(TEXT_FORMAT, METRIC("\n")),
                                  reading_accept(JSON_FORMAT, sw_text("{\"android_monitor_contention\": {}}")),
                                  reading_accept(BINARY_FORMAT, sw_slice_of("\x92\x03\x00", 3))};
    for (size_t i = 0; i < SW_COUNT(recordings); i++) {
        reading_assert_warned(recordings[i], "no contention");
        sw_recording_destroy(recordings[i]);
    }
}

static void other_files_are_not_claimed(void **state)
{
    (void)state;
    const char *const others[] = {"android_monitor_contention 12\n",
                                  "node;main 3\n",
                                  "node { name: \"conv\" }",
                                  "a { android_monitor_contention {} }",
                                  "{\"node\": [{\"id\": 1}]}",
                                  "\x0a\x04\x08\x01\x10\x02",
                                  "\n\nmain;work 1\n",
                                  "{}"};
    for (size_t i = 0; i < SW_COUNT(others); i++) {
        assert_false(reading_recognises(TEXT_FORMAT, sw_text(others[i])));
        assert_false(reading_recognises(JSON_FORMAT, sw_text(others[i])));
        assert_false(reading_recognises(BINARY_FORMAT, sw_text(others[i])));
    }
}

static void refusals_name_the_cause_and_place(void **state)
{
    (void)state;
    const char *const texts[][2] = {
        {"node { ts: 1\n\ndur: 1.5 }", "line 3: dur must be a 64-bit integer"},
        {"node { ts: 99999999999999999999 }", "ts must be a 64-bit integer"},
        {"node { ts: 1 process_name: \"\\q\" }", "valid escapes"},
        {"node { ts: 1 process_name: \"a\n\" }", "line 1: a string has no closing quote"},
        {"node { ts: 1 is_blocked_thread_main: 2 }", "true or false"},
        {"node { ts: 1 thread_states: 2 }", "a message in braces"},
        {"android_monitor_contention {\nnode {\nts: 1\n", "line 4: the text ends"},
        {"node { ts: -9000000000000000000 } node { ts: 9000000000000000000 }", "wait 2"},
    };
    for (size_t i = 0; i < SW_COUNT(texts); i++)
        reading_assert_refused(TEXT_FORMAT, sw_text(texts[i][0]), SW_ERR_MALFORMED, texts[i][1]);

    sw_buffer deep = {0};
    for (int depth = 0; depth < 1000; depth++)
        sw_buffer_put(&deep, sw_text("a{"));
    reading_assert_refused(TEXT_FORMAT, sw_buffer_slice(&deep), SW_ERR_LIMIT, "nested deeper");
    sw_buffer_free(&deep);

    reading_assert_refused(TEXT_FORMAT, sw_text("android_monitor_contention_agg {}"), SW_ERR_UNSUPPORTED, "only sums");
    reading_assert_refused(JSON_FORMAT, sw_text("{\"android_monitor_contention_agg\": {}}"), SW_ERR_UNSUPPORTED,
                           "only sums");
    reading_assert_refused(JSON_FORMAT, sw_text("{\"node\": [{\"ts\": \"soon\"}]}"), SW_ERR_MALFORMED, "node[0].ts");
    reading_assert_refused(BINARY_FORMAT, sw_text("\x92\x03\x04\x0a\x02\x28\x01"), SW_ERR_MALFORMED,
                           "blocking_method at byte 5");

    sw_buffer binary = whole_binary(true);
    binary.size--;
    assert_true(reading_recognises(BINARY_FORMAT, sw_buffer_slice(&binary)));
    reading_assert_refused(BINARY_FORMAT, sw_buffer_slice(&binary), SW_ERR_MALFORMED, "byte 16 is cut short");
    sw_buffer_free(&binary);
}

static void damage_and_lack_of_memory_are_survived(void **state)
{
    (void)state;
    sw_buffer binary = whole_binary(true);
    const sw_format *formats[] = {TEXT_FORMAT, TEXT_FORMAT, JSON_FORMAT, BINARY_FORMAT};
    const sw_slice inputs[] = {sw_text(whole_text), REPEATED_FOR_EACH_CHILD, sw_text(whole_json),
                               sw_buffer_slice(&binary)};
    sw_upload_options options = reading_options();
    for (size_t i = 0; i < SW_COUNT(inputs); i++) {
        reading_survives_damage(formats[i], inputs[i]);
        reading_survives_lack_of_memory(formats[i], inputs[i], &options, (sw_slice){0});
    }
    sw_buffer_free(&binary);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_encoding_gives_every_field),
        cmocka_unit_test(edges_point_one_way_whatever_the_version),
        cmocka_unit_test(a_repeated_node_counts_once),
        cmocka_unit_test(minus_one_is_not_a_duration),
        cmocka_unit_test(a_trace_without_contention_is_accepted),
        cmocka_unit_test(other_files_are_not_claimed),
        cmocka_unit_test(refusals_name_the_cause_and_place),
        cmocka_unit_test(damage_and_lack_of_memory_are_survived),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
