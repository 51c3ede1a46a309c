#include "json_fixture.h"

#include "formats/chrome/trace.h"
#include "formats/chrome/v8.h"
#include "formats/webkit/safari.h"
#include "formats/webkit/webkit.h"

#define TYPE(name) json_fixture_type(recording, name)

/* f calls itself under one id, and its second call's callee overruns it by rounding. */
static const char call_tree[] =
    "{'id':3,'result':{'profile':{'idleTime':0.5,'rootNodes':[{'children':[{'id':1,'functionName':'f','url':'a.js',"
    "'lineNumber':2,'columnNumber':4,'calls':[{'startTime':1700000000.001,'totalTime':0.002},"
    "{'startTime':1700000001,'totalTime':0.0010002}]}],'id':1,'functionName':'f','url':'a.js','lineNumber':2,"
    "'columnNumber':4,'calls':[{'startTime':1700000000,'totalTime':0.01},{'startTime':1700000001,'totalTime':0.001}]},"
    "{'id':2,'calls':[{'startTime':1700000002,'totalTime':0.001}]}]}}}";

static void webkit_trees_give_self_time_calls_and_spans(void **state)
{
    (void)state;
    sw_recording *recording = reading_accept(&sw_format_webkit, json_fixture("%s", call_tree));
    assert_int_equal(recording->start_ns, 1700000000 * SW_SECOND);
    ASSERT_ROWS(recording, SW_TABLE_SAMPLES, "f 7999.8 2 -; f>f 3000.2 2 -; (anonymous) 1000 1 -; (idle) - - 500000",
                SW_SAMPLE_STACK, TYPE("wall"), TYPE("calls"), TYPE("idle"));
    assert_string_equal(json_fixture_leaf(recording, 1), "f a.js:2:4 script");
    ASSERT_ROWS(
        recording, SW_TABLE_SPANS,
        "0 10000 8000 - -; 1000000 1000 0 - -; 1000 2000 2000 1 -; 1000000 1000.2 1000.2 2 -; 2000000 1000 1000 - -",
        SW_TIME, SW_DURATION, SW_SPAN_SELF_WALL, SW_SPAN_PARENT_ID, SW_SPAN_LANE);
    assert_int_equal(recording->warnings.count, 0);
    sw_recording_destroy(recording);
}

static void webkit_summaries_have_a_relative_clock(void **state)
{
    (void)state;
    sw_recording *recording = reading_accept(
        &sw_format_webkit,
        json_fixture(
            "{'rootNodes':[{'functionName':'f','callInfo':{'callCount':1,'startTime':1,'endTime':3,"
            "'totalTime':0.001},'children':[{'functionName':'g','callInfo':{'callCount':7,'totalTime':0.002}}]}]}"));
    assert_int_equal(recording->start_ns, READING_ARRIVAL - 2 * SW_SECOND);
    ASSERT_ROWS(recording, SW_TABLE_SAMPLES, "f 0 1; f>g 2000 7", SW_SAMPLE_STACK, TYPE("wall"), TYPE("calls"));
    reading_assert_warned(recording, "callees took longer");
    sw_recording_destroy(recording);
    reading_assert_refused(&sw_format_webkit, json_fixture("{'rootNodes':[{'id':1}]}"), SW_ERR_MALFORMED,
                           "rootNodes[0] (line 1, byte 14): this node has neither");
}

static void trees_may_be_as_deep_as_a_stack(void **state)
{
    (void)state;
    const char *node = "{'calls':[{'startTime':1,'totalTime':1}],'functionName':'f','hitCount':1,'children':[";
    const sw_format *const formats[] = {&sw_format_webkit, &sw_format_v8};
    for (size_t i = 0; i < SW_COUNT(formats); i++) {
        const char *before = i ? "{'head':" : "{'rootNodes':[";
        const char *after = i ? "}" : "]}";
        sw_buffer text = json_fixture_nested(before, node, "", "]}", after, SW_STACK_DEPTH_MAX);
        sw_recording *recording = reading_accept(formats[i], sw_buffer_slice(&text));
        assert_int_equal(recording->tables[SW_TABLE_SAMPLES].rows, SW_STACK_DEPTH_MAX);
        sw_recording_destroy(recording);
        sw_buffer_free(&text);

        text = json_fixture_nested(before, node, "", "]}", after, SW_STACK_DEPTH_MAX + 1);
        reading_assert_refused(formats[i], sw_buffer_slice(&text), SW_ERR_LIMIT, "limit");
        sw_buffer_free(&text);
    }
}

static const char timeline[] =
    "{'version':1,'overview':{},'recording':{'startTime':4,'endTime':6,'sampleDurations':[0.002,0.001],"
    "'sampleStackTraces':[{'timestamp':4.01,'stackFrames':[{'name':'g','url':'a.js','line':2,'column':3,"
    "'expressionLocation':{'line':5,'column':1}},{'name':'','url':'a.js','line':1,'column':1}]},"
    "{'timestamp':4.02,'stackFrames':[{'name':'log','url':'','line':-1,'column':-1}]}],"
    "'discontinuities':[{'startTime':5,'endTime':5.5}],'markers':[{'time':4.5,'type':'load-event'}],"
    "'records':[{'type':'timeline-record-type-rendering-frame','startTime':4,'endTime':4.03},"
    "{'type':'timeline-record-type-script','eventType':'garbage-collected','startTime':4.01,'endTime':4.012,"
    "'details':{'type':'full'}},"
    "{'type':'timeline-record-type-script','eventType':'timer-fired','startTime':4,'endTime':4.02,'details':''},"
    "{'type':'timeline-record-type-cpu','timestamp':4.1,'usage':12.5},"
    "{'type':'timeline-record-type-memory','timestamp':4.2,'categories':[{'type':'images','size':9}]},"
    "{'type':'timeline-record-type-network','entry':{}}]}}";

static void safari_timelines_are_read(void **state)
{
    (void)state;
    sw_recording *recording = reading_accept(&sw_format_safari, json_fixture("%s", timeline));
    assert_int_equal(recording->start_ns, READING_ARRIVAL - 2 * SW_SECOND);
    ASSERT_ROWS(recording, SW_TABLE_SAMPLES, "8000 (anonymous)>g 1 2000; 19000 log 1 1000", SW_TIME, SW_SAMPLE_STACK,
                TYPE("samples"), TYPE("wall"));
    assert_string_equal(json_fixture_leaf(recording, 0), "g a.js:2:3 @5 script");
    assert_string_equal(json_fixture_leaf(recording, 1), "log script");
    ASSERT_ROWS(recording, SW_TABLE_SPANS,
                "garbage-collected script 2000 {details.type=full}; timer-fired script 18000 -", SW_NAME,
                SW_SPAN_CATEGORY, SW_SPAN_SELF_WALL, SW_ATTRIBUTES);
    ASSERT_ROWS(recording, SW_TABLE_PAUSES, "10000 2000", SW_TIME, SW_DURATION);
    ASSERT_ROWS(recording, SW_TABLE_RENDER_FRAMES, "0 30000 16666.667", SW_TIME, SW_RENDER_FRAME_WORK,
                SW_RENDER_FRAME_BUDGET);
    ASSERT_ROWS(recording, SW_TABLE_POINTS, "cpu_usage_percent 12.5; memory.images_bytes 9; load-event -", SW_NAME,
                SW_POINT_LEVEL);
    assert_int_equal(recording->losses.paused_ns, SW_SECOND / 2);
    reading_assert_warned(recording, "\"network\"");
    sw_recording_destroy(recording);

    reading_assert_refused(&sw_format_safari, json_fixture("{'version':2,'recording':{}}"), SW_ERR_UNSUPPORTED,
                           "version 2;");
    reading_assert_refused(&sw_format_safari, json_fixture("{'version':1,'recording':{'sampleStackTraces':[{}]}}"),
                           SW_ERR_MALFORMED, "sampleDurations has no entry");
}

static const char cpu_profile[] =
    "{'samples':[7,9,8,30,7],'timeDeltas':[500,300,-100,400,50],'startTime':1000,'endTime':3000,'nodes':["
    "{'id':5,'callFrame':{'functionName':'(root)'},'children':[30,7,9]},"
    "{'id':30,'callFrame':{'functionName':'(idle)','url':'','lineNumber':-1,'columnNumber':-1},'hitCount':99},"
    "{'id':8,'callFrame':{'functionName':'','url':'a.js','lineNumber':0,'columnNumber':0}},"
    "{'id':9,'callFrame':{'functionName':'(program)'}},"
    "{'id':7,'callFrame':{'functionName':'','url':'a.js','lineNumber':4,'columnNumber':9},'children':[8],"
    "'positionTicks':[{'line':6,'ticks':1},{'line':8,'ticks':1}]}]}";

static void v8_samples_are_sorted_and_last_until_the_next(void **state)
{
    (void)state;
    sw_recording *recording = reading_accept(&sw_format_v8, json_fixture("%s", cpu_profile));
    assert_int_equal(recording->start_ns, READING_ARRIVAL - 2 * SW_MILLISECOND);
    ASSERT_ROWS(recording, SW_TABLE_SAMPLES,
                "500 (anonymous) 1 200 200; 700 (anonymous)>(anonymous) 1 100 100; 800 (program) 1 300 300; "
                "1100 (idle) 1 50 0; 1150 (anonymous) 1 0 0",
                SW_TIME, SW_SAMPLE_STACK, TYPE("samples"), TYPE("wall"), TYPE("cpu"));
    assert_string_equal(json_fixture_leaf(recording, 0), "(anonymous) a.js:5:10 @6 script");
    assert_string_equal(json_fixture_leaf(recording, 1), "(anonymous) a.js:1:1 script");
    assert_string_equal(json_fixture_leaf(recording, 2), "(program)");
    assert_string_equal(json_fixture_leaf(recording, 4), "(anonymous) a.js:5:10 @8 script");
    sw_recording_destroy(recording);

    recording = reading_accept(&sw_format_v8, json_fixture("{'id':1,'result':{'profile':%s}}", cpu_profile));
    assert_int_equal(recording->tables[SW_TABLE_SAMPLES].rows, 5);
    sw_recording_destroy(recording);
}

#define OLD_TREE                                                                                                       \
    "{'startTime':10,'endTime':12,'head':{'functionName':'(root)','id':1,'children':[{'functionName':'f','url':'a.js'" \
    ","                                                                                                                \
    "'lineNumber':3,'id':2,'hitCount':3,'children':[{'functionName':'g','id':3,'hitCount':1}]}]}"

static void old_v8_profiles_are_read(void **state)
{
    (void)state;
    sw_recording *recording = reading_accept(
        &sw_format_v8, json_fixture(OLD_TREE ",'samples':[2,3],'timestamps':[10000100,10000400,10000900]}"));
    ASSERT_ROWS(recording, SW_TABLE_SAMPLES, "100 f 300; 400 f>g 0", SW_TIME, SW_SAMPLE_STACK, TYPE("wall"));
    assert_string_equal(json_fixture_leaf(recording, 0), "f a.js:3:0 script");
    sw_recording_destroy(recording);

    recording = reading_accept(&sw_format_v8, json_fixture(OLD_TREE "}"));
    ASSERT_ROWS(recording, SW_TABLE_SAMPLES, "- f 3 1500000; - f>g 1 500000", SW_TIME, SW_SAMPLE_STACK, TYPE("samples"),
                TYPE("wall"));
    sw_recording_destroy(recording);
}

static void assert_nodes_refused(const char *nodes, const char *rest, const char *detail_part)
{
    reading_assert_refused(&sw_format_v8, json_fixture("{'startTime':0,'nodes':[%s]%s}", nodes, rest), SW_ERR_MALFORMED,
                           detail_part);
}

static void bad_v8_profiles_are_refused(void **state)
{
    (void)state;
    assert_nodes_refused("{'id':1}", ",'samples':[1,2],'timeDeltas':[1,1]",
                         "samples[1] (line 1, byte 47): no node has");
    assert_nodes_refused("{'id':1}", ",'samples':[1,1],'timeDeltas':[1]", "2 samples, but times for only 1");
    assert_nodes_refused("{'id':1,'children':[2]},{'id':2,'children':[1]}", "", "its own ancestor");
    assert_nodes_refused("{'id':1,'children':[3]},{'id':2,'children':[3]},{'id':3}", "", "two parents");
    assert_nodes_refused("{'id':1},{'id':1}", "", "the id 1 too");
    assert_false(reading_recognises(&sw_format_v8, json_fixture("{'snapshot':{},'nodes':[1,2],'samples':[]}")));
    assert_false(reading_recognises(&sw_format_v8, json_fixture("{'nodes':[{'id':1}],'links':[]}")));
}

static const char slices[] =
    "[{'ph':'E','pid':1,'tid':2,'ts':1100,'tts':90,'args':{'b':2}},"
    "{'ph':'X','pid':1,'tid':2,'ts':1010,'dur':30,'tdur':20,'name':'MinorGC','cat':'v8'},"
    "{'ph':'X','pid':1,'tid':2,'ts':1015,'dur':5.5,'name':'V8.GCScavenger'},"
    "{'ph':'B','pid':1,'tid':2,'ts':1000,'tts':10,'name':'task','args':{'a':1}},"
    "{'ph':'b','pid':1,'tid':2,'ts':1020,'name':'load','cat':'net','id':'0x1'},"
    "{'ph':'b','pid':1,'tid':2,'ts':1030,'name':'dns','cat':'net','id':'0x1'},"
    "{'ph':'b','pid':1,'tid':2,'ts':1031,'name':'load','cat':'net','id2':{'local':'0x2'}},"
    "{'ph':'e','pid':1,'tid':2,'ts':1040,'name':'dns','cat':'net','id':'0x1'},"
    "{'ph':'e','pid':1,'tid':2,'ts':1050,'name':'load','cat':'net','id2':{'local':'0x2'}},"
    "{'ph':'e','pid':1,'tid':3,'ts':1070,'name':'load','cat':'net','id':'0x1'},"
    "{'ph':'E','pid':1,'tid':3,'ts':1080,'name':'stray'},{'ph':'B','pid':1,'tid':2,'ts':1200,'name':'open'},"
    "{'ph':'i','pid':'gpu','tid':'stream','ts':'1300','name':'tick'},"
    "{'ph':'C','pid':1,'tid':2,'ts':1400,'name':'heap','args':{'value':3,'free':1.5}},"
    "{'ph':'M','pid':1,'tid':2,'ts':0,'name':'thread_name','args':{'name':'CrRendererMain'}},"
    "{'ph':'M','pid':1,'tid':0,'ts':0,'name':'process_name','args':{'name':'Renderer'}},\n";

static void trace_events_become_spans_and_points(void **state)
{
    (void)state;
    sw_recording *recording = reading_accept(&sw_format_chrome_trace, json_fixture("%s", slices));
    assert_int_equal(recording->duration_ns, 400 * SW_MICROSECOND);
    ASSERT_ROWS(recording, SW_TABLE_TRACKS,
                "Renderer 1 - -; CrRendererMain 1 2 1; - 1 3 -; gpu - - -; stream - - -; net 1 - -", SW_NAME,
                SW_TRACK_PROCESS_ID, SW_TRACK_THREAD_ID, SW_TRACK_FLAGS);
    ASSERT_ROWS(
        recording, SW_TABLE_SPANS,
        "task 0 100 70 80 60 - - {a=1 b=2}; MinorGC 10 30 24.5 20 20 1 - -; V8.GCScavenger 15 5.5 5.5 - - 2 - -; "
        "load 20 50 40 - - - net -; dns 30 10 10 - - 4 net -; load 31 19 19 - - - net -",
        SW_NAME, SW_TIME, SW_DURATION, SW_SPAN_SELF_WALL, SW_SPAN_CPU, SW_SPAN_SELF_CPU, SW_SPAN_PARENT_ID,
        SW_SPAN_LANE, SW_ATTRIBUTES);
    ASSERT_ROWS(recording, SW_TABLE_PAUSES, "MinorGC 10 30", SW_NAME, SW_TIME, SW_DURATION);
    ASSERT_ROWS(recording, SW_TABLE_POINTS,
                "stray 80 - {ph=E}; open 200 - {ph=B}; tick 300 - -; heap 400 3 -; heap.free 400 1.5 -", SW_NAME,
                SW_TIME, SW_POINT_LEVEL, SW_ATTRIBUTES);
    reading_assert_warned(recording, "\"stray\"");
    sw_recording_destroy(recording);
}

static const char chunks[] =
    "{'metadata':{'startTime':'2023-11-14T22:13:20.000Z'},'traceEvents':["
    "{'ph':'P','name':'ProfileChunk','pid':1,'tid':9,'id':'0x1','ts':400,'args':{'data':{'timeDeltas':[30,5],"
    "'lines':[12,0],'cpuProfile':{'samples':[3,4],'nodes':[{'id':3,'parent':2,'callFrame':{'functionName':'g'}}]}}}},"
    "{'ph':'P','name':'Profile','pid':1,'tid':2,'id':'0x1','ts':101,'args':{'data':{'startTime':100}}},"
    "{'ph':'P','name':'Profile','pid':1,'tid':3,'id':'0x2','ts':101,'args':{'data':{'startTime':200}}},"
    "{'ph':'P','name':'ProfileChunk','pid':1,'tid':9,'id':'0x1','ts':300,'args':{'data':{'timeDeltas':[10],"
    "'cpuProfile':{'samples':[2],'nodes':[{'id':1,'callFrame':{'functionName':'(root)'}},"
    "{'id':2,'parent':1,'callFrame':{'functionName':'f'}}]}}}},"
    "{'ph':'P','name':'ProfileChunk','pid':1,'tid':9,'id':'0x2','ts':300,'args':{'data':{'timeDeltas':[1],"
    "'cpuProfile':{'samples':[2],'nodes':[{'id':2,'callFrame':{'functionName':'worker'}}]}}}},"
    "{'ph':'P','name':'ProfileChunk','pid':7,'tid':9,'id':'0x1','ts':300,'args':{'data':{'timeDeltas':[1],"
    "'cpuProfile':{'samples':[2]}}}},"
    "{'ph':'I','name':'CpuProfile','pid':1,'tid':3,'ts':900,'args':{'data':{'cpuProfile':{'startTime':800,"
    "'nodes':[{'id':1,'callFrame':{'functionName':'whole'}}],'samples':[1],'timeDeltas':[5]}}}},"
    "{'ph':'M','pid':1,'tid':2,'name':'thread_name','args':{'name':'page'}},"
    "{'ph':'M','pid':1,'tid':3,'name':'thread_name','args':{'name':'worker'}}]}";

static void chunks_join_their_profile(void **state)
{
    (void)state;
    sw_recording *recording = reading_accept(&sw_format_chrome_trace, json_fixture("%s", chunks));
    assert_int_equal(recording->start_ns, 1700000000 * SW_SECOND);
    ASSERT_ROWS(recording, SW_TABLE_SAMPLES,
                "695 worker whole 0; 0 page f 30; 30 page f>g 5; 35 page (truncated) 0; 91 worker worker 0", SW_TIME,
                SW_TRACK, SW_SAMPLE_STACK, TYPE("wall"));
    assert_string_equal(json_fixture_leaf(recording, 2), "g @12 script");
    assert_int_equal(recording->losses.skipped_records, 1);
    assert_int_equal(recording->tables[SW_TABLE_SPANS].rows, 0);
    sw_recording_destroy(recording);
}

static void damage_is_survived(void **state)
{
    (void)state;
    json_fixture_survives(&sw_format_webkit, json_fixture("%s", call_tree));
    json_fixture_survives(&sw_format_safari, json_fixture("%s", timeline));
    json_fixture_survives(&sw_format_v8, json_fixture("%s", cpu_profile));
    json_fixture_survives(&sw_format_v8, json_fixture(OLD_TREE "}"));
    json_fixture_survives(&sw_format_chrome_trace, json_fixture("%s", slices));
    json_fixture_survives(&sw_format_chrome_trace, json_fixture("%s", chunks));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(webkit_trees_give_self_time_calls_and_spans),
        cmocka_unit_test(webkit_summaries_have_a_relative_clock),
        cmocka_unit_test(trees_may_be_as_deep_as_a_stack),
        cmocka_unit_test(safari_timelines_are_read),
        cmocka_unit_test(v8_samples_are_sorted_and_last_until_the_next),
        cmocka_unit_test(old_v8_profiles_are_read),
        cmocka_unit_test(bad_v8_profiles_are_refused),
        cmocka_unit_test(trace_events_become_spans_and_points),
        cmocka_unit_test(chunks_join_their_profile),
        cmocka_unit_test(damage_is_survived),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
