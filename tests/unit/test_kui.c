#include <stdio.h>

#include "formats/kui/kui.h"
#include "formats/kui/records.h"
#include "reading.h"

#define US SW_MICROSECOND
#define NO_TIME (-1)

/* Name ids that every trace here defines. */
enum {
    BUILD = 1,
    ROWS,
    KIT,
    CLICK,
    WORKER
};

static sw_buffer file;
static int64_t clock_us;
static sw_recording *recording;

static void put_body(int tag, sw_buffer *body)
{
    sw_buffer_put_byte(&file, (uint8_t)tag);
    sw_buffer_put_sized(&file, sw_buffer_slice(body));
    sw_buffer_free(body);
}

static void put_record(int tag, int64_t time_us, const uint64_t *numbers, size_t count, sw_slice tail)
{
    sw_buffer body = {0};
    if (time_us != NO_TIME) {
        sw_buffer_put_signed(&body, time_us - clock_us);
        clock_us = time_us;
    }
    for (size_t i = 0; i < count; i++)
        sw_buffer_put_varint(&body, numbers[i]);
    sw_buffer_put(&body, tail);
    put_body(tag, &body);
}

#define PUT_WITH(tail, tag, time_us, ...) \
    put_record((tag), (time_us), (const uint64_t[]){__VA_ARGS__}, SW_COUNT(((const uint64_t[]){__VA_ARGS__})), (tail))
#define PUT(...) PUT_WITH((sw_slice){0}, __VA_ARGS__)

static void put_name(uint64_t id, const char *text)
{
    PUT_WITH(sw_text(text), SW_KUI_NAME, NO_TIME, id, strlen(text));
}

static void put_session(const char *app, float budget_ms, uint64_t wall_ms)
{
    sw_buffer body = {0};
    sw_buffer_put_sized(&body, sw_text("0.1"));
    sw_buffer_put_sized(&body, sw_text(app));
    sw_buffer_put_sized(&body, sw_text("linux"));
    const float reals[] = {60, budget_ms, 2};
    sw_buffer_put(&body, sw_slice_of(reals, sizeof reals));
    sw_buffer_put_varint(&body, wall_ms);
    put_body(SW_KUI_SESSION, &body);
}

static void put_span(int64_t start_us, uint64_t duration_us, uint64_t id, uint64_t parent, uint64_t cpu_on_wire)
{
    PUT(SW_KUI_SPAN, start_us, 0, id, parent, ROWS, 1, duration_us, cpu_on_wire, 0, 0);
}

static int begin_trace(void **state)
{
    (void)state;
    clock_us = 0;
    sw_buffer_put(&file, sw_slice_of("KUITRACE\1\0", SW_KUI_HEADER_BYTES));
    const char *const names[] = {"build", "rows", "kit", "click", "worker"};
    for (size_t i = 0; i < SW_COUNT(names); i++)
        put_name(i + 1, names[i]);
    return 0;
}

static int end_trace(void **state)
{
    (void)state;
    sw_buffer_free(&file);
    sw_recording_destroy(recording);
    recording = NULL;
    return 0;
}

static void read_trace(void)
{
    sw_recording_destroy(recording);
    recording = reading_accept(&sw_format_kui, sw_buffer_slice(&file));
}

static int64_t frame(size_t row, size_t column)
{
    return reading_cell(recording, SW_TABLE_RENDER_FRAMES, row, column);
}

static int64_t span(size_t row, size_t column)
{
    return reading_cell(recording, SW_TABLE_SPANS, row, column);
}

static void assert_point(size_t row, int kind, const char *category, const char *name, const char *attributes)
{
    assert_int_equal(reading_cell(recording, SW_TABLE_POINTS, row, SW_POINT_KIND), kind);
    assert_string_equal(reading_text(recording, SW_TABLE_POINTS, row, SW_POINT_CATEGORY), category);
    assert_string_equal(reading_text(recording, SW_TABLE_POINTS, row, SW_NAME), name);
    assert_string_equal(reading_attributes(recording, reading_cell(recording, SW_TABLE_POINTS, row, SW_ATTRIBUTES)),
                        attributes);
}

static void put_every_kind(void)
{
    const double level = 2.5;
    put_session("editor", 16, 1761000000123);
    PUT(SW_KUI_TRACK, NO_TIME, 2, WORKER);
    PUT(SW_KUI_LOOP, 10, 0, 501);
    PUT(SW_KUI_LOOP, 20, 1, CLICK);
    PUT(SW_KUI_LOOP, 30, 7, KIT);
    PUT(SW_KUI_INPUT, 40, CLICK, 36, 3, 9);
    PUT(SW_KUI_EVENT, 50, CLICK, UINT64_MAX - 1);
    PUT(SW_KUI_WAKE, 60, WORKER);
    PUT(SW_KUI_REQUEST, 70, ROWS, KIT);
    PUT(SW_KUI_FRAME_BEGIN, 100, 7, 2, CLICK, WORKER);
    PUT(SW_KUI_HOLDER, NO_TIME, 7, ROWS, KIT, 0xAB);
    PUT(SW_KUI_COUNTER, 110, 7, ROWS, sw_zigzag(-4));
    PUT_WITH(sw_slice_of(&level, sizeof level), SW_KUI_GAUGE, 120, ROWS);
    PUT(SW_KUI_MARK, 130, 2, BUILD);
    PUT_WITH(sw_text("hello"), SW_KUI_NOTE, 140, 5);
    PUT(SW_KUI_PLACEMENT, 150, 1, KIT, BUILD, ROWS);
    PUT(SW_KUI_SPAN, 105, 2, 1, 0, BUILD, KIT + 2, 80, 61, 0xC, 1);
    PUT(SW_KUI_FRAME_END, 200, 7, 2, 480);
    PUT(SW_KUI_PRESENT, 705, 7, 100, 400);
}

static void every_kind_of_record_is_kept(void **state)
{
    (void)state;
    put_every_kind();
    read_trace();
    assert_int_equal(recording->warnings.count, 0);
    assert_int_equal(recording->start_ns, 1761000000123 * SW_MILLISECOND);
    assert_int_equal(recording->duration_ns, 705 * US);
    assert_string_equal(reading_attributes(recording, recording->attributes),
                        "kui_version=0.1 app=editor platform=linux refresh_hz=60 scale=2 budget_ns=16000000 "
                        "records=24 unknown_records=0 cut_tail_bytes=0");

    assert_int_equal(recording->tables[SW_TABLE_POINTS].rows, 12);
    assert_point(0, SW_POINT_IS_MARK, "loop", "sleep", "timeout_ns=490000");
    assert_point(1, SW_POINT_IS_MARK, "loop", "woke", "by=click");
    assert_point(2, SW_POINT_IS_MARK, "loop", "os event", "event=kit");
    assert_point(3, SW_POINT_IS_INPUT, "", "click", "os_delay_ns=5000");
    assert_point(4, SW_POINT_IS_MARK, "event", "click", "node=fffffffffffffffe");
    assert_point(5, SW_POINT_IS_MARK, "wake", "worker", "");
    assert_point(6, SW_POINT_IS_MARK, "request", "rows", "source=kit");
    assert_point(7, SW_POINT_IS_COUNTER, "", "rows", "render_frame=7");
    assert_point(8, SW_POINT_IS_GAUGE, "", "rows", "");
    assert_point(9, SW_POINT_IS_MARK, "mark", "build", "");
    assert_point(10, SW_POINT_IS_NOTE, "", "hello", "");
    assert_point(11, SW_POINT_IS_MARK, "placement", "kit", "answer=build why=rows node=0000000000000001");
    assert_int_equal(reading_cell(recording, SW_TABLE_POINTS, 3, SW_POINT_AMOUNT), 3);
    assert_int_equal(reading_cell(recording, SW_TABLE_POINTS, 3, SW_DURATION), 9 * US);
    assert_int_equal(reading_cell(recording, SW_TABLE_POINTS, 7, SW_POINT_AMOUNT), -4);
    assert_int_equal(reading_cell(recording, SW_TABLE_POINTS, 8, SW_POINT_LEVEL), sw_real_to_cell(2.5));

    assert_int_equal(span(0, SW_TIME), 105 * US);
    assert_int_equal(span(0, SW_SPAN_CPU), 60 * US);
    assert_int_equal(span(0, SW_SPAN_FLAGS), SW_SPAN_CUT);
    assert_string_equal(reading_text(recording, SW_TABLE_SPANS, 0, SW_SPAN_CATEGORY), "kit");
    assert_string_equal(reading_text(recording, SW_TABLE_TRACKS, (size_t)span(0, SW_TRACK) - 1, SW_NAME), "worker");

    assert_int_equal(frame(0, SW_RENDER_FRAME_ID), 7);
    assert_int_equal(frame(0, SW_RENDER_FRAME_FLAGS), SW_RENDER_FRAME_UNCHANGED);
    assert_string_equal(reading_attributes(recording, frame(0, SW_RENDER_FRAME_CAUSES)), "click=true worker=true");
    assert_string_equal(reading_attributes(recording, frame(0, SW_RENDER_FRAME_HOLDERS)), "rows=kit");
    assert_string_equal(reading_attributes(recording, frame(0, SW_ATTRIBUTES)),
                        "holder_node=00000000000000ab nodes=480 present_delay_ns=5000");
    assert_int_equal(reading_cell(recording, SW_TABLE_TRACKS, (size_t)frame(0, SW_TRACK) - 1, SW_TRACK_FLAGS),
                     SW_TRACK_MAIN);
}

static void work_and_gap_follow_kui(void **state)
{
    (void)state;
    put_session("editor", 8.33F, 0);
    PUT(SW_KUI_FRAME_BEGIN, 1000, 1, 0);
    PUT(SW_KUI_FRAME_END, 3000, 1, 1, 0);
    PUT(SW_KUI_FRAME_BEGIN, 10000, 2, 0);
    PUT(SW_KUI_PRESENT, 10001, 1, 500, 4000);
    PUT(SW_KUI_FRAME_BEGIN, 25000, 3, 0);
    PUT(SW_KUI_FRAME_END, 26000, 3, 0, 0);
    read_trace();
    assert_false(recording->states_time);
    assert_int_equal(frame(0, SW_RENDER_FRAME_BUDGET), 8329 * US);
    assert_int_equal(frame(0, SW_RENDER_FRAME_WORK), 2500 * US);
    assert_int_equal(frame(0, SW_RENDER_FRAME_VSYNC_WAIT), 4000 * US);
    assert_int_equal(frame(0, SW_RENDER_FRAME_GAP), SW_ABSENT);
    assert_int_equal(frame(1, SW_DURATION), SW_ABSENT);
    assert_int_equal(frame(1, SW_RENDER_FRAME_WORK), SW_ABSENT);
    assert_int_equal(frame(1, SW_RENDER_FRAME_GAP), 7000 * US);
    assert_int_equal(frame(2, SW_RENDER_FRAME_GAP), 15000 * US);
    assert_int_equal(frame(2, SW_RENDER_FRAME_WORK), 1000 * US);
    assert_int_equal(frame(2, SW_RENDER_FRAME_RENDER), SW_ABSENT);

    const float no_budgets[] = {0, -1, __builtin_inff(), __builtin_nanf("")};
    for (size_t i = 0; i < SW_COUNT(no_budgets); i++) {
        put_session("editor", no_budgets[i], 0);
        read_trace();
        assert_int_equal(frame(0, SW_RENDER_FRAME_BUDGET), SW_ABSENT);
    }
}

static void self_time_takes_only_what_lies_inside(void **state)
{
    (void)state;
    put_span(120, 10, 3, 2, 1);
    put_span(110, 30, 2, 1, 21);
    PUT(SW_KUI_SPAN, 150, 2, 4, 1, ROWS, 1, 20, 0, 0, 0);
    put_span(100, 100, 1, 0, 91);
    PUT(SW_KUI_SPAN, 190, 0, 5, 1, ROWS, 1, 50, 41, 0, 1);
    put_span(300, 5, 7, 6, 0);
    read_trace();
    const int64_t expected[][3] = {{10, 0, 2}, {20, 20, 1}, {20, -1, 0}, {60, 60, 0}, {50, 40, 1}, {5, -1, 0}};
    for (size_t row = 0; row < SW_COUNT(expected); row++) {
        assert_int_equal(span(row, SW_SPAN_SELF_WALL), expected[row][0] * US);
        assert_int_equal(span(row, SW_SPAN_SELF_CPU), expected[row][1] < 0 ? SW_ABSENT : expected[row][1] * US);
        assert_int_equal(span(row, SW_SPAN_DEPTH), expected[row][2]);
    }
    assert_int_equal(span(5, SW_SPAN_PARENT_ID), 6);
}

static void parents_may_be_cyclic_reused_or_very_deep(void **state)
{
    (void)state;
    put_span(0, 10, 1, 2, 0);
    put_span(0, 10, 2, 1, 0);
    for (int64_t start_us = 100; start_us <= 200; start_us += 100) {
        put_span(start_us, 4, 4, 3, 0);
        put_span(start_us, 10, 3, 0, 0);
    }
    const uint64_t depth = 50000;
    for (uint64_t level = 0; level < depth; level++)
        put_span(1000, 1, 10 + level, 11 + level, 0);
    read_trace();
    reading_assert_warned(recording, "their own ancestors");
    assert_int_equal(span(3, SW_SPAN_SELF_WALL), 6 * US);
    assert_int_equal(span(5, SW_SPAN_SELF_WALL), 6 * US);
    assert_int_equal(span(6, SW_SPAN_DEPTH), depth - 1);
}

static void ids_far_apart_and_many_nodes_are_told_apart(void **state)
{
    (void)state;
    enum {
        NODES = 3000,
        HIGH_NAME = 60000
    };
    put_name(HIGH_NAME, "high");
    put_span(10, 5, 7, 4000000000, 0);
    put_span(5, 20, 4000000000, 6, 0);
    put_span(0, 100, 6, 0, 0);
    const uint64_t names[] = {0, BUILD, ROWS, HIGH_NAME};
    const char *const answers[] = {"", "answer=build ", "answer=rows ", "answer=high "};
    for (uint64_t i = 0; i < 2 * (uint64_t)NODES; i++) {
        PUT(SW_KUI_PLACEMENT, 100, 1 + i % NODES, KIT, names[i % 7 % 4], 0);
        PUT(SW_KUI_EVENT, 100, CLICK, 1 + i % NODES);
    }
    read_trace();
    for (size_t row = 0; row < 3; row++)
        assert_int_equal(span(row, SW_SPAN_DEPTH), 2 - row);
    for (size_t i = 0; i < 2 * (size_t)NODES; i++) {
        char expected[64];
        (void)snprintf(expected, sizeof expected, "%snode=%016zx", answers[i % 7 % 4], 1 + i % NODES);
        assert_point(2 * i, SW_POINT_IS_MARK, "placement", "kit", expected);
        assert_point(2 * i + 1, SW_POINT_IS_MARK, "event", "click", strstr(expected, "node="));
    }
}

static void skipped_records_move_the_clock_only_if_known(void **state)
{
    (void)state;
    PUT(77, NO_TIME, 999);
    PUT(SW_KUI_MARK, 100, 0);
    PUT(SW_KUI_FRAME_END, 200, 9, 0, 0);
    PUT(SW_KUI_WAKE, 250, WORKER, 1, 2, 3);
    PUT(SW_KUI_WAKE, NO_TIME, sw_zigzag(-1000), WORKER);
    clock_us = 0;
    PUT(SW_KUI_WAKE, INT64_C(1) << 33, WORKER);
    read_trace();
    reading_assert_warned(recording, "unknown kinds were skipped, first tag 77");
    reading_assert_warned(recording, "too short");
    reading_assert_warned(recording, "had not begun");
    assert_int_equal(recording->tables[SW_TABLE_POINTS].rows, 3);
    assert_int_equal(reading_cell(recording, SW_TABLE_POINTS, 0, SW_TIME), 250 * US);
    assert_int_equal(reading_cell(recording, SW_TABLE_POINTS, 1, SW_TIME), 0);
    assert_int_equal(reading_cell(recording, SW_TABLE_POINTS, 2, SW_TIME), (INT64_C(1) << 33) * US);
}

static void later_names_and_sessions_win_but_not_later_tracks(void **state)
{
    (void)state;
    put_session("first", 8, 0);
    PUT(SW_KUI_TRACK, NO_TIME, 2, WORKER);
    PUT(SW_KUI_TRACK, NO_TIME, 2, KIT);
    PUT(SW_KUI_MARK, 1, 2, BUILD);
    PUT(SW_KUI_MARK, 2, 2, 4000000000);
    PUT(SW_KUI_MARK, 3, 2, 6 + 65536);
    PUT_WITH(sw_slice_of("\x82\x80\x80\x80\x80\x80\x80\x80\x80\x80\x80\x7F", 12), SW_KUI_MARK, 4, 2);
    put_name(BUILD, "re\xFF");
    put_name(4000000000, "too far");
    put_name(6 + 65536, "far");
    put_session("second", 8, 0);

    sw_upload_options options = reading_options();
    options.service = (sw_slice){0};
    sw_error error;
    assert_int_equal(reading_try(&sw_format_kui, sw_buffer_slice(&file), &options, NULL, &recording, &error), SW_OK);
    assert_true(sw_slice_is(recording->service, "second"));
    const char *const names[] = {"re\xEF\xBF\xBD", "", "far", "rows"};
    for (size_t row = 0; row < SW_COUNT(names); row++)
        assert_string_equal(reading_text(recording, SW_TABLE_POINTS, row, SW_NAME), names[row]);
    assert_string_equal(reading_text(recording, SW_TABLE_TRACKS, 1, SW_NAME), "worker");
    read_trace();
    assert_true(sw_slice_is(recording->service, "test"));
}

static void a_trace_may_end_anywhere_after_its_header(void **state)
{
    (void)state;
    put_every_kind();
    size_t points = 0;
    for (size_t size = SW_KUI_HEADER_BYTES; size < file.size; size++) {
        sw_recording_destroy(recording);
        recording = reading_accept(&sw_format_kui, sw_slice_of(file.data, size));
        assert_in_range(recording->tables[SW_TABLE_POINTS].rows, points, points + 1);
        assert_int_equal(recording->losses.repairs, 0);
        points = recording->tables[SW_TABLE_POINTS].rows;
    }
    assert_int_equal(points, 12);
    reading_assert_warned(recording, "still being written");
}

static void counts_from_the_file_are_not_trusted(void **state)
{
    (void)state;
    PUT(SW_KUI_FRAME_BEGIN, 1, 1, UINT64_MAX, CLICK);
    PUT(SW_KUI_NOTE, 2, UINT64_MAX);
    PUT(SW_KUI_FRAME_BEGIN, 3, 2, 0);
    for (uint64_t node = 1; node < 2000; node++)
        PUT(SW_KUI_HOLDER, NO_TIME, 2, ROWS, KIT, node);
    PUT(SW_KUI_FRAME_END, 4, 2, 0, 0);
    PUT(SW_KUI_PRESENT, 9, 2, 0, 0);
    PUT_WITH(sw_slice_of(&(double){__builtin_nan("")}, 8), SW_KUI_GAUGE, 10, ROWS);
    read_trace();
    assert_int_equal(recording->tables[SW_TABLE_RENDER_FRAMES].rows, 1);
    assert_int_equal(recording->tables[SW_TABLE_POINTS].rows, 0);
    reading_assert_warned(recording, "holders");
    reading_assert_warned(recording, "not finite");
}

static void refusals_name_the_cause(void **state)
{
    (void)state;
    reading_assert_refused(&sw_format_kui, sw_slice_of("KUITRACE\1", 9), SW_ERR_MALFORMED, "inside its header");
    reading_assert_refused(&sw_format_kui, sw_slice_of("KUITRACE\1\1", 10), SW_ERR_UNSUPPORTED, "version 257");
    reading_assert_refused(&sw_format_kui, sw_text("main;work 10\n"), SW_ERR_MALFORMED, "starts with KUITRACE");
    put_span(0, UINT64_MAX, 1, 0, 0);
    reading_assert_refused(&sw_format_kui, sw_buffer_slice(&file), SW_ERR_MALFORMED, "record at byte 53");
}

static void damage_and_lack_of_memory_are_survived(void **state)
{
    (void)state;
    put_every_kind();
    put_span(110, 30, 3, 2, 21);
    put_span(100, 100, 2, 0, 91);
    sw_upload_options options = reading_options();
    reading_survives_damage(&sw_format_kui, sw_buffer_slice(&file));
    reading_survives_lack_of_memory(&sw_format_kui, sw_buffer_slice(&file), &options, (sw_slice){0});
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, begin_trace, end_trace)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(every_kind_of_record_is_kept),
        TEST(work_and_gap_follow_kui),
        TEST(self_time_takes_only_what_lies_inside),
        TEST(parents_may_be_cyclic_reused_or_very_deep),
        TEST(ids_far_apart_and_many_nodes_are_told_apart),
        TEST(skipped_records_move_the_clock_only_if_known),
        TEST(later_names_and_sessions_win_but_not_later_tracks),
        TEST(a_trace_may_end_anywhere_after_its_header),
        TEST(counts_from_the_file_are_not_trusted),
        TEST(refusals_name_the_cause),
        TEST(damage_and_lack_of_memory_are_survived),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
