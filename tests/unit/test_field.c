#include <stdlib.h>

#include "formats/field/field.h"
#include "reading.h"

#define MS SW_MILLISECOND

/* JSON is written here with single quotes. */
#define LANES                                                                                                       \
    "'captureId':'c1','lanes':[{'id':5,'boxId':'g','boxName':'Game','strand':'s','revision':'ab','state':'active'," \
    "'firstMs':1,'lastMs':9},{'id':6,'boxId':'g','boxName':'Game','label':'Step','kind':'scope'},"                  \
    "{'id':7,'boxId':'g','boxName':'Game','label':'Loop','kind':'frame'},{'id':8,'boxId':'h','boxName':'Idle'}]"
#define CODE_FRAMES                                                                             \
    "'stackFrames':[{'id':0,'className':'a.Main','method':'run','line':3,'sourceId':4},"        \
    "{'id':1,'className':'a.Main$$Lambda.0x000000001c05ad58','method':'invoke','line':-1},"     \
    "{'id':9,'className':'a.Main$$Lambda$17/0x0000000800c01234','method':'invoke','line':-1}]," \
    "'stackSources':[{'id':4,'path':'Main.kt','code':'fun run()','boxId':'g','boxCode':'run()'}]"
#define SAMPLE(time, stack) \
    "{'timeMs':" #time ",'threadId':21,'threadName':'loop','kind':'cpu','weight':1,'stack':" stack "}"
#define FRAME(sequence, start, wall)                                                                            \
    "{'sequence':" #sequence ",'lane':7,'startMs':" #start ",'wallMs':" #wall ",'cpuMs':-1,'allocatedBytes':9," \
    "'targetMs':16.666666666666668,'allocationGuideBytes':1048576.5}"

/* clang-format off */
static const char whole_page[] = "{" LANES ",'elapsedMs':50.0,'durationMs':50,'stackState':'ready','droppedSpans':4,"
    "'stackDropped':2,'stackSampleCount':3,'gcCollections':1,'gcCollectionMs':6,"
    "'gcPauses':[{'startMs':9.0E-4,'durationMs':5.5}],'spans':["
    "{'sequence':0,'lane':6,'frame':3,'startMs':2,'wallMs':3,'cpuMs':2,'allocatedBytes':64,'threadId':21,'depth':1},"
    "{'sequence':1,'lane':5,'frame':3,'startMs':0,'wallMs':40,'cpuMs':-1,'allocatedBytes':-1,'threadId':22},"
    "{'sequence':2,'lane':5,'frame':3,'startMs':1,'wallMs':5,'cpuMs':4,'allocatedBytes':100,'threadId':21,"
    "'selfWallMs':2,'selfCpuMs':2,'selfAllocatedBytes':-1},"
    "{'sequence':3,'lane':5,'frame':4,'startMs':18,'wallMs':1,'cpuMs':0,'allocatedBytes':0,'threadId':21},"
    "{'sequence':4,'lane':8,'frame':4,'startMs':18,'wallMs':1,'cpuMs':0,'allocatedBytes':0}],"
    "'frameRecords':[" FRAME(0, 1.5, 16.666667) "," FRAME(1, 18.166667, 16.666666) "],"
    "'stackSamples':[" SAMPLE(3, "[1,0]") ","
    "{'timeMs':4,'threadId':22,'threadName':'worker','kind':'allocation','weight':4096,'stack':[9,0]}]," CODE_FRAMES "}";
/* clang-format on */

static sw_buffer text;
static sw_buffer capture_state;
static sw_upload_options options;
static sw_recording *recording;
static sw_error error;

static int begin(void **state)
{
    (void)state;
    options = reading_options();
    return 0;
}

static int end(void **state)
{
    (void)state;
    sw_buffer_free(&text);
    sw_buffer_free(&capture_state);
    sw_recording_destroy(recording);
    recording = NULL;
    return 0;
}

static sw_slice json(const char *single_quoted)
{
    sw_buffer_clear(&text);
    for (; *single_quoted; single_quoted++)
        sw_buffer_put_byte(&text, (uint8_t)(*single_quoted == '\'' ? '"' : *single_quoted));
    return sw_buffer_slice(&text);
}

static sw_status try_page(const char *page)
{
    sw_recording_destroy(recording);
    assert_true(reading_recognises(&sw_format_field, json(page)));
    return reading_try(&sw_format_field, json(page), &options, &capture_state, &recording, &error);
}

static void send_page(const char *page)
{
    if (try_page(page) != SW_OK)
        fail_msg("%s", error.detail);
}

static size_t rows(sw_table_id table)
{
    return recording->tables[table].rows;
}

static int64_t span(size_t row, size_t column)
{
    return reading_cell(recording, SW_TABLE_SPANS, row, column);
}

static int64_t value(size_t sample, const char *type)
{
    int position = sw_layout_find(&recording->layout, sw_text(type));
    assert_true(position >= 0);
    return reading_cell(recording, SW_TABLE_SAMPLES, sample, SW_SAMPLE_VALUES + (size_t)position);
}

static int64_t thread_of(sw_table_id table, size_t row)
{
    size_t track = (size_t)reading_cell(recording, table, row, SW_TRACK);
    return track ? reading_cell(recording, SW_TABLE_TRACKS, track - 1, SW_TRACK_THREAD_ID) : -1;
}

static void absent_means_default_and_minus_one_unmeasured(void **state)
{
    (void)state;
    send_page(whole_page);
    assert_int_equal(recording->warnings.count, 0);
    const int64_t expected[][6] = {{3 * MS, 2 * MS, 64, 64, 2, 21},
                                   {40 * MS, SW_ABSENT, SW_ABSENT, SW_ABSENT, SW_ABSENT, 22},
                                   {2 * MS, 2 * MS, SW_ABSENT, SW_ABSENT, SW_ABSENT, 21},
                                   {1 * MS, 0, 0, 0, SW_ABSENT, 21},
                                   {1 * MS, 0, 0, 0, SW_ABSENT, -1}};
    const size_t columns[] = {SW_SPAN_SELF_WALL, SW_SPAN_SELF_CPU, SW_SPAN_ALLOCATED, SW_SPAN_SELF_ALLOCATED,
                              SW_SPAN_PARENT_ID};
    for (size_t row = 0; row < SW_COUNT(expected); row++) {
        for (size_t i = 0; i < SW_COUNT(columns); i++)
            assert_int_equal(span(row, columns[i]), expected[row][i]);
        assert_int_equal(thread_of(SW_TABLE_SPANS, row), expected[row][5]);
    }
    assert_string_equal(reading_text(recording, SW_TABLE_SPANS, 0, SW_NAME), "Game:Step");
    assert_string_equal(reading_text(recording, SW_TABLE_SPANS, 1, SW_NAME), "Game");
    assert_string_equal(reading_text(recording, SW_TABLE_SPANS, 1, SW_SPAN_CATEGORY), "resume");
    assert_string_equal(reading_attributes(recording, span(2, SW_ATTRIBUTES)), "tick=3 allocated_bytes=100");
    size_t lane = (size_t)span(1, SW_SPAN_LANE) - 1;
    assert_string_equal(reading_attributes(recording, reading_cell(recording, SW_TABLE_TRACKS, lane, SW_ATTRIBUTES)),
                        "kind=resume property=code strand=s box_id=g box=Game revision=ab state=active lane_id=5");
    assert_int_equal(reading_cell(recording, SW_TABLE_PAUSES, 0, SW_TIME), 900);
    assert_int_equal(recording->losses.dropped_spans, 4);
    assert_int_equal(recording->losses.dropped_samples, 2);
}

static void render_frames_keep_their_verdict_and_find_their_thread(void **state)
{
    (void)state;
    send_page(whole_page);
    for (size_t row = 0; row < 2; row++) {
        sw_row frame = sw_table_get(&recording->tables[SW_TABLE_RENDER_FRAMES], SW_TABLE_RENDER_FRAMES, row);
        assert_int_equal(frame.cells[SW_RENDER_FRAME_WORK] > frame.cells[SW_RENDER_FRAME_BUDGET], row == 0);
        assert_int_equal(frame.cells[SW_RENDER_FRAME_ALLOCATION_BUDGET], 1048576);
        assert_int_equal(frame.cells[SW_RENDER_FRAME_CPU], SW_ABSENT);
        assert_int_equal(thread_of(SW_TABLE_RENDER_FRAMES, row), 21);
    }
    send_page("{" LANES ",'frameRecords':[{'sequence':2,'lane':7,'startMs':35,'wallMs':16.7,'targetMs':16.7}]}");
    assert_int_equal(reading_cell(recording, SW_TABLE_RENDER_FRAMES, 0, SW_RENDER_FRAME_BUDGET), 16700000);
    assert_int_equal(thread_of(SW_TABLE_RENDER_FRAMES, 0), 21);
}

static void samples_keep_their_measures_apart(void **state)
{
    (void)state;
    send_page(whole_page);
    assert_int_equal(value(0, "samples"), 1);
    assert_int_equal(value(0, "cpu"), 10 * MS);
    assert_int_equal(value(0, "alloc_space"), SW_ABSENT);
    assert_int_equal(value(1, "samples"), SW_ABSENT);
    assert_int_equal(value(1, "alloc_samples"), 1);
    assert_int_equal(value(1, "alloc_space"), 4096);
    assert_string_equal(reading_stack(recording, 0), "a.Main.run;a.Main$$Lambda.invoke");
    assert_string_equal(reading_stack(recording, 1), "a.Main.run;a.Main$$Lambda.invoke");
}

#define EIGHT "0,0,0,0,0,0,0,0,"
#define SIXTY_THREE EIGHT EIGHT EIGHT EIGHT EIGHT EIGHT EIGHT "0,0,0,0,0,0,0"

static void a_stack_of_64_is_marked_as_cut(void **state)
{
    (void)state;
    send_page("{'captureId':'c1'," CODE_FRAMES
              ",'stackSamples':[" SAMPLE(1, "[" SIXTY_THREE "]") "," SAMPLE(2, "[1," SIXTY_THREE "]") "]}");
    assert_true(sw_slice_starts_with(sw_text(reading_stack(recording, 0)), "a.Main.run;"));
    assert_true(sw_slice_starts_with(sw_text(reading_stack(recording, 1)), "(truncated);a.Main.run;"));
}

static void sources_are_kept_once_and_only_on_request(void **state)
{
    (void)state;
    send_page(whole_page);
    assert_int_equal(rows(SW_TABLE_SOURCES), 0);
    assert_null(memmem(capture_state.data, capture_state.size, "run()", 5));
    options.sources = true;
    send_page(whole_page);
    assert_string_equal(reading_text(recording, SW_TABLE_SOURCES, 0, SW_NAME), "Main.kt");
    assert_string_equal(reading_text(recording, SW_TABLE_SOURCES, 0, SW_SOURCE_TEXT), "fun run()");
    assert_string_equal(reading_text(recording, SW_TABLE_SOURCES, 1, SW_SOURCE_TEXT), "run()");
    send_page(whole_page);
    assert_int_equal(rows(SW_TABLE_SOURCES), 0);
}

static void replies_without_a_capture_store_nothing(void **state)
{
    (void)state;
    const char *const empty[] = {"{}", "{'ok':true}", "{'name':'n','uid':'u','payload':{}}", "{'captureId':''}"};
    for (size_t i = 0; i < SW_COUNT(empty); i++) {
        send_page(empty[i]);
        assert_true(recording->holds_nothing);
        reading_assert_warned(recording, "no capture");
    }
    assert_int_equal(try_page("{'error':'Too long','ok':false}"), SW_ERR_MALFORMED);
    assert_non_null(strstr(error.detail, "Field's refusal: \"Too long\""));

    const char *const others[] = {"[]", "{'error':'x'}", "{'ok':true,'rows':[]}", "{'name':'n','payload':{}}"};
    for (size_t i = 0; i < SW_COUNT(others); i++)
        assert_false(reading_recognises(&sw_format_field, json(others[i])));
}

static void refusals_name_the_cause_and_place(void **state)
{
    (void)state;
    const char *const cases[][2] = {
        {"{" LANES ",'spans':[{'sequence':0,'lane':1,'startMs':0,'wallMs':1}]}", "spans[0].lane"},
        {"{" LANES ",'spans':[{'lane':5,'startMs':0,'wallMs':1}]}", "\"sequence\" is missing"},
        {"{" LANES ",'spans':[{'sequence':-1,'lane':5,'startMs':0,'wallMs':1}]}", "spans[0].sequence"},
        {"{" LANES ",'spans':[{'sequence':0,'lane':5,'startMs':1.79e12,'wallMs':1}]}", "decades"},
        {"{" LANES ",'spans':[null]}", "spans[0]"},
        {"{'captureId':'c','lanes':[{'id':1},{'id':1}]}", "lanes[1]"},
        {"{'captureId':'c'," CODE_FRAMES ",'stackSamples':[" SAMPLE(1, "[2]") "]}", "code frame 2"},
        {"{'gcPauses':[{'startMs':1,'durationMs':1}]}", "no captureId"},
        {"null", "an object"},
    };
    for (size_t i = 0; i < SW_COUNT(cases); i++)
        reading_assert_refused(&sw_format_field, json(cases[i][0]), SW_ERR_MALFORMED, cases[i][1]);
}

static void one_key_never_stands_for_two_contents(void **state)
{
    (void)state;
    send_page(whole_page);
    sw_recording first = *recording;
    options.arrival_ns += SW_MINUTE;
    send_page(whole_page);
    assert_true(sw_identity_equal(recording->identity, first.identity));
    assert_int_equal(recording->content_hash, first.content_hash);

    const sw_label label = {sw_text("zone"), sw_text("a")};
    for (int change = 0; change < 5; change++) {
        options = reading_options();
        options.labels = &label;
        options.label_count = change == 0;
        options.sources = change == 1;
        options.start_ns = change == 2 ? READING_ARRIVAL : SW_ABSENT;
        options.stack_after = change == 3 ? -1 : SW_ABSENT;
        send_page(change == 4 ? "{'captureId':'c1'}" : whole_page);
        assert_false(sw_identity_equal(recording->identity, first.identity));
        assert_true(sw_identity_equal(recording->capture, first.capture));
    }
}

static void the_first_page_sets_the_clock(void **state)
{
    (void)state;
    send_page("{'captureId':'c1','recording':true,'elapsedMs':1,'durationMs':10000}");
    assert_int_equal(recording->start_ns, READING_ARRIVAL - 10 * SW_SECOND);
    options.arrival_ns += SW_MINUTE;
    send_page("{'captureId':'c1','elapsedMs':10000}");
    assert_int_equal(recording->start_ns, READING_ARRIVAL - 10 * SW_SECOND);
    options.start_ns = READING_ARRIVAL - SW_HOUR;
    send_page("{'captureId':'c1','elapsedMs':10000}");
    assert_int_equal(recording->start_ns, READING_ARRIVAL - 10 * SW_SECOND);
    reading_assert_warned(recording, "was not used");

    sw_buffer_clear(&capture_state);
    send_page("{'captureId':'c2','recording':true,'elapsedMs':1,'durationMs':10000}");
    assert_int_equal(recording->start_ns, READING_ARRIVAL - SW_HOUR);
    sw_buffer_clear(&capture_state);
    options = reading_options();
    send_page("{'captureId':'c3','elapsedMs':2000,'durationMs':10000}");
    assert_int_equal(recording->start_ns, READING_ARRIVAL - 2 * SW_SECOND);
}

static void running_totals_pass_on_their_increase(void **state)
{
    (void)state;
    const char *later = "{'captureId':'c1','droppedSpans':9,'oldestFrameSequence':2,'gcCollections':5,"
                        "'gcPauses':[{'startMs':1,'durationMs':1},{'startMs':3,'durationMs':2}]}";
    const char *earlier = "{'captureId':'c1','droppedSpans':4,'gcCollections':2,"
                          "'gcPauses':[{'startMs':1,'durationMs':1}]}";
    send_page(earlier);
    send_page(later);
    assert_int_equal(recording->losses.dropped_spans, 5);
    assert_int_equal(recording->losses.dropped_other, 2);
    assert_int_equal(reading_cell(recording, SW_TABLE_POINTS, 0, SW_POINT_AMOUNT), 3);
    assert_int_equal(rows(SW_TABLE_PAUSES), 1);
    assert_int_equal(reading_cell(recording, SW_TABLE_PAUSES, 0, SW_DURATION), 2 * MS);
    for (int again = 0; again < 2; again++) {
        send_page(again ? later : earlier);
        assert_int_equal(recording->losses.dropped_spans, 0);
        assert_int_equal(rows(SW_TABLE_POINTS) + rows(SW_TABLE_PAUSES), 0);
    }
}

#define SAMPLES_PAGE(total, samples) "{'captureId':'c1','stackSampleCount':" #total ",'stackSamples':[" samples "]"

static void samples_wait_for_their_code_frames(void **state)
{
    (void)state;
    const char *second = SAMPLES_PAGE(3, SAMPLE(5, "[9]")) "}";
    assert_int_equal(try_page(second), SW_ERR_CONFLICT);
    assert_non_null(strstr(error.detail, "stackFrames"));
    assert_int_equal(capture_state.size, 0);
    send_page(whole_page);
    assert_int_equal(try_page(SAMPLES_PAGE(3, SAMPLE(5, "[2]")) "}"), SW_ERR_CONFLICT);
    assert_non_null(strstr(error.detail, "code frame 2"));
    send_page(second);
    assert_string_equal(reading_stack(recording, 0), "a.Main$$Lambda.invoke");

    assert_in_range(capture_state.size, 1, 80);
    send_page(second);
    assert_int_equal(rows(SW_TABLE_SAMPLES), 0);
    assert_int_equal(try_page(SAMPLES_PAGE(3, SAMPLE(6, "[9]")) "}"), SW_ERR_CONFLICT);
}

static void positions_tell_equal_samples_apart(void **state)
{
    (void)state;
    const char *twin = SAMPLES_PAGE(4, SAMPLE(1, "[0]")) "}";
    send_page(SAMPLES_PAGE(4, SAMPLE(1, "[0]") "," SAMPLE(1, "[0]")) "," CODE_FRAMES "}");
    assert_int_equal(rows(SW_TABLE_SAMPLES), 2);
    const int64_t steps[][2] = {{SW_ABSENT, 0}, {0, 0}, {1, 1}, {1, 0}};
    for (size_t i = 0; i < SW_COUNT(steps); i++) {
        options.stack_after = steps[i][0];
        send_page(twin);
        assert_int_equal(rows(SW_TABLE_SAMPLES), steps[i][1]);
    }
    assert_int_equal(try_page(SAMPLES_PAGE(4, SAMPLE(2, "[0]")) "}"), SW_ERR_CONFLICT);
    assert_non_null(strstr(error.detail, "position 2"));
    options.stack_after = 3;
    assert_int_equal(try_page(twin), SW_ERR_MALFORMED);
    assert_non_null(strstr(error.detail, "stack_after=3"));
}

#define RECORDS 40

/* Record N of each kind happens at N ms. Samples come in pairs that share a time, on two threads. */
static void send_stretch(long first, long count, bool with_code_frames)
{
    sw_buffer page = {0};
    sw_buffer_printf(&page, "{" LANES ",'stackSampleCount':%d,%s", RECORDS, with_code_frames ? CODE_FRAMES "," : "");
    const char *const lists[] = {"'spans':[", "],'frameRecords':["};
    for (size_t list = 0; list < SW_COUNT(lists); list++) {
        sw_buffer_put(&page, sw_text(lists[list]));
        for (long n = first; n < first + count; n++)
            sw_buffer_printf(&page, "%s{'sequence':%ld,'lane':5,'startMs':%ld,'wallMs':1}", n > first ? "," : "", n, n);
    }
    sw_buffer_put(&page, sw_text("],'stackSamples':["));
    for (long n = first; n < first + count; n++)
        sw_buffer_printf(&page, "%s{'timeMs':%ld,'threadId':%ld,'kind':'cpu','weight':1,'stack':[0]}",
                         n > first ? "," : "", n - n % 2, n % 2);
    sw_buffer_put(&page, sw_text("]}"));
    send_page(sw_buffer_text(&page));
    sw_buffer_free(&page);
}

static void any_pages_in_any_order_count_once(void **state)
{
    (void)state;
    const sw_table_id tables[] = {SW_TABLE_SPANS, SW_TABLE_RENDER_FRAMES, SW_TABLE_SAMPLES};
    unsigned short seed[3] = {4, 5, 6};
    for (int round = 0; round < 100; round++) {
        int sent[RECORDS] = {0};
        int stored[SW_COUNT(tables)][RECORDS] = {0};
        sw_buffer_clear(&capture_state);
        for (int page = 0; page <= 12; page++) {
            long first = page % 12 ? nrand48(seed) % RECORDS : 0;
            long count = page == 12 ? RECORDS : nrand48(seed) % 9;
            count = SW_MIN(count, RECORDS - first);
            options.stack_after = nrand48(seed) % 2 ? first - 1 : SW_ABSENT;
            send_stretch(first, count, first == 0);
            for (long n = first; n < first + count; n++)
                sent[n] = 1;
            for (size_t i = 0; i < SW_COUNT(tables); i++) {
                for (size_t row = 0; row < rows(tables[i]); row++)
                    stored[i]
                          [reading_cell(recording, tables[i], row, SW_TIME) / MS + (thread_of(tables[i], row) == 1)]++;
                assert_memory_equal(stored[i], sent, sizeof sent);
            }
        }
    }
}

static void damaged_state_is_refused(void **state)
{
    (void)state;
    send_page(whole_page);
    for (size_t size = capture_state.size - 1; size > 0; size--) {
        capture_state.size = size;
        assert_int_equal(try_page("{'captureId':'c1'}"), SW_ERR_CORRUPT);
    }
}

static void damage_and_lack_of_memory_are_survived(void **state)
{
    (void)state;
    options.sources = true;
    reading_survives_damage(&sw_format_field, json(whole_page));
    reading_survives_lack_of_memory(&sw_format_field, json(whole_page), &options, (sw_slice){0});
    send_page(whole_page);
    sw_slice later = json(SAMPLES_PAGE(3, SAMPLE(5, "[9]")) "," LANES ",'frameRecords':[" FRAME(2, 35, 1) "]}");
    reading_survives_lack_of_memory(&sw_format_field, later, &options, sw_buffer_slice(&capture_state));
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, begin, end)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(absent_means_default_and_minus_one_unmeasured),
        TEST(render_frames_keep_their_verdict_and_find_their_thread),
        TEST(samples_keep_their_measures_apart),
        TEST(a_stack_of_64_is_marked_as_cut),
        TEST(sources_are_kept_once_and_only_on_request),
        TEST(replies_without_a_capture_store_nothing),
        TEST(refusals_name_the_cause_and_place),
        TEST(one_key_never_stands_for_two_contents),
        TEST(the_first_page_sets_the_clock),
        TEST(running_totals_pass_on_their_increase),
        TEST(samples_wait_for_their_code_frames),
        TEST(positions_tell_equal_samples_apart),
        TEST(any_pages_in_any_order_count_once),
        TEST(damaged_state_is_refused),
        TEST(damage_and_lack_of_memory_are_survived),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
