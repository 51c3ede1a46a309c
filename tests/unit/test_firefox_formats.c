#include "json_fixture.h"

#include "formats/firefox/gecko.h"
#include "formats/firefox/gecko_location.h"
#include "formats/firefox/processed.h"

#define START_NS INT64_C(1700000000000000000)
#define TYPE(name) json_fixture_type(recording, name)

#define TABLES                                                                                                  \
    "'stackTable':{'data':[[0],[1,0],[2,1],[3,0],[4,0]],'schema':{'frame':0,'prefix':1}},"                      \
    "'frameTable':{'schema':{'location':0,'line':2,'category':1},'data':[[0],[1,1,7],[2],[1,1,9],[3,0]]},"      \
    "'stringTable':['(root)','draw (https://a.test/a.js:3:5)[2]','0x1010','0x9999','Task','GCSlice','GCMinor'," \
    "'Load','hello']"

#define MARKER_SCHEMA "'schema':{'name':0,'startTime':1,'endTime':2,'phase':3,'category':4,'data':5}"

/* `meta` comes last, and the child has its library at another address. */
static const char two_processes[] =
    "{'libs':[{'start':4096,'end':8192,'offset':256,'name':'libc.so','codeId':'00112233445566778899AABBCCDDEEFF00'}],"
    "'threads':[{'name':'GeckoMain','processName':'Parent','pid':10,'tid':11," TABLES ","
    "'samples':{'data':[[100,2,999,1.5],[102,3,2000],[400,null,0,0],[402,4]],"
    "'schema':{'time':0,'stack':1,'threadCPUDelta':2,'eventDelay':3}},"
    "'markers':{" MARKER_SCHEMA ",'data':[[4,100,0,2,0,{'type':'Text','name':8}],[6,102,103,1,0],[5,101,105,1,0],"
    "[4,0,110,3,0,{'ok':true}],[7,104,106,1,0,{'type':'Network'}],[7,108,120,1,1],[4,null,130,3,0],[4,140,0,2,0],"
    "[8,150,0,0,1,{'stack':{'samples':{'schema':{'stack':0},'data':[[1]]}}}],"
    "[7,160,0,0,0,{'type':'JS allocation','size':64}]]}}],"
    "'pausedRanges':[{'startTime':103,'endTime':399,'reason':'profiler-paused'},{'startTime':1000,'endTime':null}],"
    "'counters':[{'name':'malloc','category':'Memory','samples':{'schema':{'time':0,'count':1,'number':2},"
    "'data':[[100,5000,900],[102,-1000,3]]}},"
    "{'name':'processCPU','category':'CPU','samples':{'schema':{'time':0,'count':1},'data':[[102,70]]}}],"
    "'profilerOverhead':{'samples':{'schema':{'time':0,'locking':1,'threads':2},'data':[[100,1.5,20]]},"
    "'statistics':{'samplingCount':1}},"
    "'processes':[{'meta':{'version':34,'startTime':1700000001500.25},"
    "'libs':[{'start':4000,'end':5000,'offset':160,'name':'libc.so','codeId':'00112233445566778899aabbccddeeff00'}],"
    "'threads':[{'name':'Worker','processType':'tab','pid':20,'tid':21," TABLES ","
    "'samples':{'schema':{'stack':0,'time':1},'data':[[2,1]]}}],"
    "'processes':[{'meta':{'startTime':1700000002000},'threads':[]}]}],"
    "'meta':{'version':34,'startTime':1700000000000,'interval':2,'sampleUnits':{'threadCPUDelta':'ns'},"
    "'categories':[{'name':'Other'},{'name':'JavaScript'}],"
    "'markerSchema':[{'name':'Text','data':[{'key':'name','format':'unique-string'}]}]}}";

static sw_slice one_thread(const char *meta, const char *thread, const char *process)
{
    return json_fixture("{'meta':{'startTime':1700000000000,'interval':1,%s},'threads':[{'name':'T'," TABLES ",%s}]%s}",
                        meta, thread, process);
}

static void gecko_samples_cover_every_process(void **state)
{
    (void)state;
    sw_recording *recording = reading_accept(&sw_format_gecko, json_fixture("%s", two_processes));
    assert_int_equal(recording->start_ns, START_NS + 100 * SW_MILLISECOND);
    ASSERT_ROWS(recording, SW_TABLE_TRACKS,
                "Parent - 1 10 - -; GeckoMain Parent - 10 11 1; Network GeckoMain 2 10 - -; "
                "overlapping GeckoMain 2 10 - -; tab - 1 20 - -; Worker tab - 20 21 -; - - 1 - - -",
                SW_NAME, SW_TRACK, SW_TRACK_KIND, SW_TRACK_PROCESS_ID, SW_TRACK_THREAD_ID, SW_TRACK_FLAGS);
    /* The pause after the second sample is charged to no stack, and a thread's first CPU delta is not used. */
    ASSERT_ROWS(recording, SW_TABLE_SAMPLES,
                "0 (root)>draw>[libc.so] 1 2000 - -; 2000 (root)>draw 1 2000 2 -; 300000 - 1 2000 0 -; "
                "302000 (root)><unknown> 1 2000 - -; 60000 - - - - 64; 1401250 (root)>draw>[libc.so] 1 2000 - -",
                SW_TIME, SW_SAMPLE_STACK, TYPE("samples"), TYPE("wall"), TYPE("cpu"), TYPE("alloc_space"));
    assert_string_equal(json_fixture_leaf(recording, 0), "libc.so#00112233445566778899aabbccddeeff00+110 [JavaScript]");
    assert_string_equal(json_fixture_leaf(recording, 1), "draw https://a.test/a.js:3:5 @9 [JavaScript] script");
    assert_string_equal(json_fixture_leaf(recording, 3), "+9999 [Other]");
    assert_int_equal(reading_cell(recording, SW_TABLE_SAMPLES, 0, SW_SAMPLE_STACK),
                     reading_cell(recording, SW_TABLE_SAMPLES, 5, SW_SAMPLE_STACK));
    sw_recording_destroy(recording);
}

static void gecko_markers_become_spans_pauses_and_marks(void **state)
{
    (void)state;
    sw_recording *recording = reading_accept(&sw_format_gecko, json_fixture("%s", two_processes));
    ASSERT_ROWS(recording, SW_TABLE_SPANS,
                "GCMinor 2000 1000 1000 2 2 - -; GCSlice 1000 4000 3000 1 3 - -; "
                "Task 0 10000 6000 0 - - {type=Text name=hello ok=true}; "
                "Load 4000 2000 2000 0 - Network {type=Network}; Load 8000 12000 12000 0 - overlapping -",
                SW_NAME, SW_TIME, SW_DURATION, SW_SPAN_SELF_WALL, SW_SPAN_DEPTH, SW_SPAN_PARENT_ID, SW_SPAN_LANE,
                SW_ATTRIBUTES);
    ASSERT_ROWS(recording, SW_TABLE_PAUSES, "GCSlice 1000 4000 GeckoMain", SW_NAME, SW_TIME, SW_DURATION, SW_TRACK);
    ASSERT_ROWS(recording, SW_TABLE_POINTS,
                "event_delay_ns 0 - 1500000 - -; event_delay_ns 300000 - 0 - -; Task 30000 - - - {unpaired=end}; "
                "hello 50000 - - (root)>draw -; Task 40000 - - - {unpaired=start}; malloc 0 - 5000 - -; "
                "malloc 2000 - 4000 - -; malloc.operations 2000 3 - - -; processCPU 2000 70 - - -; "
                "profiler_overhead.locking_ns 0 1500 - - -; profiler_overhead.threads_ns 0 20000 - - -",
                SW_NAME, SW_TIME, SW_POINT_AMOUNT, SW_POINT_LEVEL, SW_POINT_STACK, SW_ATTRIBUTES);
    ASSERT_ROWS(recording, SW_TABLE_BLIND_SPOTS, "profiler-paused 3000 296000; - 900000 501250", SW_NAME, SW_TIME,
                SW_DURATION);
    assert_int_equal(recording->losses.overhead_ns, 21500);
    reading_assert_warned(recording, "lack their start or end");
    sw_recording_destroy(recording);
}

static void schemas_say_which_markers_nest(void **state)
{
    (void)state;
    sw_recording *recording =
        reading_accept(&sw_format_gecko,
                       one_thread("'version':31,'markerSchema':[{'name':'Text'},{'name':'Scope','isStackBased':true}]",
                                  "'markers':{" MARKER_SCHEMA
                                  ",'data':[[7,0,5,1,null,{'type':'Text'}],[4,2,9,1,null,{'type':'Scope'}],"
                                  "[5,3,4,1,null,{'type':'Text'}]]}",
                                  ""));
    ASSERT_ROWS(recording, SW_TABLE_SPANS, "Load Text 5000; Task - 6000; GCSlice - 1000", SW_NAME, SW_SPAN_LANE,
                SW_SPAN_SELF_WALL);
    sw_recording_destroy(recording);
}

static void open_paused_ranges_stay_within_the_samples(void **state)
{
    (void)state;
    sw_recording *recording = reading_accept(
        &sw_format_gecko,
        one_thread("'version':34", "'samples':{'schema':{'stack':0,'time':1},'data':[[1,10],[1,20]]}",
                   ",'pausedRanges':[{'startTime':null,'endTime':12},{'startTime':900,'endTime':null}]"));
    ASSERT_ROWS(recording, SW_TABLE_BLIND_SPOTS, "0 2000; 10000 0", SW_TIME, SW_DURATION);
    sw_recording_destroy(recording);
}

static void cpu_deltas_keep_their_unit(void **state)
{
    (void)state;
    const char *samples = "'samples':{'schema':{'stack':0,'time':1,'threadCPUDelta':2},'data':[[1,0,5],[1,1,7]]}";
    sw_recording *recording = reading_accept(
        &sw_format_gecko, one_thread("'version':23,'sampleUnits':{'threadCPUDelta':'\\u00b5s'}", samples, ""));
    ASSERT_ROWS(recording, SW_TABLE_SAMPLES, "-; 7", TYPE("cpu"));
    sw_recording_destroy(recording);

    recording =
        reading_accept(&sw_format_gecko,
                       one_thread("'version':23,'sampleUnits':{'threadCPUDelta':'variable CPU cycles'}", samples, ""));
    ASSERT_ROWS(recording, SW_TABLE_SAMPLES, "-; 7", TYPE("cpu_cycles"));
    assert_int_equal(sw_layout_find(&recording->layout, sw_text("cpu")), -1);
    sw_recording_destroy(recording);
}

static void traced_rows_last_until_the_next(void **state)
{
    (void)state;
    sw_recording *recording = reading_accept(
        &sw_format_gecko,
        one_thread("'version':32,'configuration':{'features':['js','tracing']}",
                   "'samples':{'schema':{'stack':0,'time':1},'data':[[1,0],[0,0.25],[1,9],[0,12]]}", ""));
    ASSERT_ROWS(recording, SW_TABLE_SAMPLES, "250; -; 3000; -", TYPE("wall"));
    reading_assert_warned(recording, "entries and exits");
    sw_recording_destroy(recording);
}

static const char old_export[] =
    "{'label':'','duration':50,'profile':{'meta':{'version':9,'startTime':1700000000000,'interval':1},"
    "'counters':[{'name':'n','sample_groups':[{'samples':{'schema':{'time':0,'count':1},'data':[[9001,4]]}}]},"
    "{'name':'m','sample_groups':{'samples':{'schema':{'time':0,'count':1},'data':[[9002,5]]}}}],"
    "'threads':[{'stringTable':['f (a.js:3:0)','Paint','GCMinor'],"
    "'frameTable':{'schema':{'location':0,'category':1},'data':[[0,64]]},"
    "'stackTable':{'schema':{'prefix':0,'frame':1},'data':[[null,0]]},"
    "'samples':{'schema':{'stack':0,'time':1,'responsiveness':2},'data':[[0,5,2]]},"
    "'markers':{'schema':{'name':0,'time':1,'data':2},'data':[[1,9000,{'interval':'start'}],"
    "[2,9003,{'startTime':9001,'endTime':9003}],[1,9004,{'interval':'end'}],[1,9005]]}}]}}";

static void old_exports_are_read(void **state)
{
    (void)state;
    sw_recording *recording = reading_accept(&sw_format_gecko, json_fixture("%s", old_export));
    assert_string_equal(json_fixture_leaf(recording, 0), "f a.js:3:1 [JavaScript] script");
    ASSERT_ROWS(recording, SW_TABLE_SPANS, "GCMinor 1000 2000 2000; Paint 0 4000 2000", SW_NAME, SW_TIME, SW_DURATION,
                SW_SPAN_SELF_WALL);
    ASSERT_ROWS(recording, SW_TABLE_POINTS, "event_delay_ns 0 -; Paint 5000 -; n 1000 4; m 2000 5", SW_NAME, SW_TIME,
                SW_POINT_AMOUNT);
    reading_assert_warned(recording, "different clocks");
    sw_recording_destroy(recording);
}

static void locations_are_taken_apart(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        sw_gecko_location_kind kind;
        uint32_t line;
        const char *name;
        const char *file;
    } cases[] = {
        {"get url (http://h:80/a.js:12:3)[7]", SW_GECKO_SCRIPT, 12, "get url", "http://h:80/a.js"},
        {"f (file:///a (1).js:2:3)", SW_GECKO_SCRIPT, 2, "f", "file:///a (1).js"},
        {"g (loader.js -> real.js:107)", SW_GECKO_SCRIPT, 107, "g", "real.js"},
        {"http://h/a.js:30:11[4]", SW_GECKO_SCRIPT, 30, "", "http://h/a.js"},
        {"run(int) const (in libxul.so) + 12", SW_GECKO_SYMBOL, 0, "run(int) const", "libxul.so"},
        {"PresShell::Paint http://localhost:1234", SW_GECKO_LABEL, 0, "PresShell::Paint http://localhost:1234", ""},
        {"XRE_main (around the profiler)", SW_GECKO_LABEL, 0, "XRE_main (around the profiler)", ""},
        {"(root)", SW_GECKO_LABEL, 0, "(root)", ""},
    };
    for (size_t i = 0; i < SW_COUNT(cases); i++) {
        sw_gecko_location found = sw_gecko_location_parse(sw_text(cases[i].text));
        if (found.kind != cases[i].kind || !sw_slice_is(found.name, cases[i].name) ||
            !sw_slice_is(found.file, cases[i].file) || found.line != cases[i].line)
            fail_msg("%s", cases[i].text);
    }
}

static void bad_gecko_profiles_are_refused(void **state)
{
    (void)state;
    const sw_format *gecko = &sw_format_gecko;
    reading_assert_refused(gecko, one_thread("'version':4", "'a':0", ""), SW_ERR_UNSUPPORTED, "of version 4;");
    reading_assert_refused(gecko, one_thread("'version':37", "'a':0", ""), SW_ERR_UNSUPPORTED, "of version 37;");
    reading_assert_refused(gecko,
                           one_thread("'version':34", "'samples':{'schema':{'stack':0,'time':1},'data':[[5,0]]}", ""),
                           SW_ERR_MALFORMED, "threads[0].samples.data[0][0]");
    reading_assert_refused(gecko,
                           one_thread("'version':34", "'samples':{'schema':{'stack':0,'time':1},'data':[[1]]}", ""),
                           SW_ERR_MALFORMED, "row 0 has no time");
    reading_assert_refused(gecko, one_thread("'version':34", "'samples':{'data':[[1,0]]}", ""), SW_ERR_MALFORMED,
                           "\"schema\" is missing");
    reading_assert_refused(
        gecko, one_thread("'version':34", "'stackTable':{'schema':{'prefix':0,'frame':1},'data':[[0,0]]}", ""),
        SW_ERR_MALFORMED, "stackTable before this row");
    reading_assert_refused(gecko, one_thread("'version':34,'sampleUnits':{'threadCPUDelta':'ticks'}", "'a':0", ""),
                           SW_ERR_UNSUPPORTED, "\"ticks\"");
}

#define STRINGS "'stringArray':['0x10','draw','a.js','inner','Task']"
#define LIBS "'libs':[{'name':'liba','breakpadId':'AB0'},{'name':'libb','breakpadId':'000'}]"
#define FUNCTIONS \
    "'name':[1,0,0,3],'isJS':[true,false,false,false],'resource':[-1,0,1,0],'lineNumber':[3],'columnNumber':[5]"
#define FRAMES "'func':[0,1,2,3],'address':[-1,16,16,32],'inlineDepth':[0,0,0,1]"
#define OWN_TABLES(files)                                                                            \
    "'funcTable':{" FUNCTIONS "," files "},'frameTable':{" FRAMES "},'resourceTable':{'lib':[0,1]}," \
    "'stackTable':{'frame':[0,1,2,3],'prefix':[null,0,0,1],'length':4}"
#define SHARED_SOURCES "'sources':{'filename':[2],'content':['draw()']}"
#define THREAD "'name':'main','isMainThread':true,'pid':'7','tid':'7.1'"
#define SAMPLES "'stack':[1,2,3,0],'weight':[1,5,1,1],'threadCPUDelta':[9,4,null,0],'length':4"
/* Each 9 is a cell whose bit is not set. */
#define FLAGGED(version, functions)                                                                                    \
    "{'meta':{'version':36,'preprocessedProfileVersion':" version ",'startTime':1700000000000,'interval':1}," LIBS "," \
    "'threads':[{" THREAD ",'samples':{" SAMPLES ",'timeDeltas':[5,1,2,1]}}],"                                         \
    "'shared':{" STRINGS "," SHARED_SOURCES ",'funcTable':{" functions "},'resourceTable':{'name':[0,0]},"             \
    "'frameTable':{'func':[0,1,2,3],'flags':[0,2,2,3],'address':[9,16,16,32],'lib':[9,0,1,0],'category':[9,9,9,9],"    \
    "'line':[9,9,9,9],'column':[9,9,9,9]},'stackTable':{'frame':[0,1,2,3],'prefixOffset':[0,1,2,2]}}}"

static const char *const layouts[] = {
    "{'meta':{'version':24,'preprocessedProfileVersion':41,'startTime':1700000000000,'interval':1}," LIBS ","
    "'threads':[{" THREAD "," STRINGS "," OWN_TABLES("'fileName':[2]") ",'samples':{" SAMPLES ",'time':[5,6,8,9]}}]}",

    "{'meta':{'version':32,'preprocessedProfileVersion':58,'startTime':1700000000000,'interval':1}," LIBS ","
    "'threads':[{" THREAD "," OWN_TABLES("'source':[0]") ",'samples':{" SAMPLES ",'timeDeltas':[5,1,2,1]}}],"
                                                         "'shared':{" STRINGS "," SHARED_SOURCES "}}",

    "{'meta':{'version':32,'preprocessedProfileVersion':60,'startTime':1700000000000,'interval':1}," LIBS ","
    "'threads':[{" THREAD ",'samples':{" SAMPLES ",'timeDeltas':[5,1,2,1]}}],"
    "'shared':{" STRINGS "," SHARED_SOURCES "," OWN_TABLES("'source':[0]") "}}",

    "{'threads':[{" THREAD ",'samples':{" SAMPLES ",'timeDeltas':[5,1,2,1]},'processStartupTime':4,"
    "'pausedRanges':[{'startTime':2,'endTime':3}],"
    "'markers':{'name':[4,4],'startTime':[5,77],'endTime':[77,8],'phase':[2,3],'data':[{'cause':{'stack':1}},null]}},"
    "{'name':'other','pid':'7','tid':8,'processStartupTime':4,'pausedRanges':[{'startTime':2,'endTime':3}]}],"
    "'counters':[{'name':'heap','pid':'7','display':{'graphType':'line-accumulated'},"
    "'samples':{'timeDeltas':[5,1],'count':[10,5]}}],"
    "'shared':{" STRINGS "," SHARED_SOURCES ",'funcTable':{" FUNCTIONS ",'source':[0]},'resourceTable':{'name':[0,0]},"
    "'frameTable':{" FRAMES ",'lib':[-1,0,1,0]},'stackTable':{'frame':[0,1,2,3],'prefixOffset':[0,1,2,2]}}," LIBS ","
    "'meta':{'version':36,'preprocessedProfileVersion':70,'startTime':1700000000000,'interval':1}}",

    FLAGGED("71", FUNCTIONS ",'source':[0]"),
    FLAGGED("75", "'name':[1,0,0,3],'flags':[57,4,4,4],'resource':[9,0,1,0],'source':[0,9,9,9],"
                  "'lineNumber':[3,9,9,9],'columnNumber':[5,9,9,9]"),
};

static void every_processed_layout_gives_the_same(void **state)
{
    (void)state;
    for (size_t i = 0; i < SW_COUNT(layouts); i++) {
        assert_false(reading_recognises(&sw_format_gecko, json_fixture("%s", layouts[i])));
        sw_recording *recording = reading_accept(&sw_format_firefox_processed, json_fixture("%s", layouts[i]));
        assert_int_equal(recording->start_ns, START_NS + 5 * SW_MILLISECOND);
        ASSERT_ROWS(
            recording, SW_TABLE_SAMPLES,
            "0 draw>[liba] 1 1000 -; 1000 draw>[libb] 5 5000 4; 3000 draw>[liba]>inner 1 1000 -; 4000 draw 1 1000 0",
            SW_TIME, SW_SAMPLE_STACK, TYPE("samples"), TYPE("wall"), TYPE("cpu"));
        assert_string_equal(json_fixture_leaf(recording, 0), "liba#ab0+10");
        assert_string_equal(json_fixture_leaf(recording, 1), "libb+10");
        assert_string_equal(json_fixture_leaf(recording, 2), "inner liba#ab0+20 inlined");
        assert_string_equal(json_fixture_leaf(recording, 3), "draw a.js:3:5 script");
        assert_int_equal(reading_cell(recording, SW_TABLE_TRACKS, 1, SW_TRACK_THREAD_ID), 7);
        assert_int_equal(recording->tables[SW_TABLE_SOURCES].rows, 0);
        sw_recording_destroy(recording);
    }
}

static void processed_profiles_keep_their_timeline(void **state)
{
    (void)state;
    sw_upload_options options = reading_options();
    options.sources = true;
    sw_recording *recording = NULL;
    sw_error error;
    assert_int_equal(
        reading_try(&sw_format_firefox_processed, json_fixture("%s", layouts[3]), &options, NULL, &recording, &error),
        SW_OK);
    ASSERT_ROWS(recording, SW_TABLE_SPANS, "Task 0 3000 {cause=draw}", SW_NAME, SW_TIME, SW_DURATION, SW_ATTRIBUTES);
    ASSERT_ROWS(recording, SW_TABLE_BLIND_SPOTS, "1000 1000", SW_TIME, SW_DURATION);
    ASSERT_ROWS(recording, SW_TABLE_POINTS, "heap 0 10; heap 1000 15", SW_NAME, SW_TIME, SW_POINT_LEVEL);
    ASSERT_ROWS(recording, SW_TABLE_SOURCES, "a.js draw()", SW_NAME, SW_SOURCE_TEXT);
    sw_recording_destroy(recording);
}

static sw_slice processed(const char *meta, const char *samples)
{
    return json_fixture("{'meta':{'preprocessedProfileVersion':49,'interval':1,%s}," LIBS ",'threads':[{" STRINGS
                        "," OWN_TABLES("'fileName':[2]") ",'samples':{%s}}]}",
                        meta, samples);
}

static void weights_say_what_they_count(void **state)
{
    (void)state;
    sw_recording *recording =
        reading_accept(&sw_format_firefox_processed,
                       processed("'a':0", "'stack':[0],'time':[1],'weight':[2.5],'weightType':'tracing-ms'"));
    ASSERT_ROWS(recording, SW_TABLE_SAMPLES, "1 2500", TYPE("samples"), TYPE("wall"));
    sw_recording_destroy(recording);

    recording = reading_accept(
        &sw_format_firefox_processed,
        processed("'sampleUnits':{'time':'bytes'}", "'stack':[0],'time':[9],'weight':[64],'weightType':'bytes'"));
    ASSERT_ROWS(recording, SW_TABLE_SAMPLES, "- 64", SW_TIME, TYPE("bytes"));
    assert_int_equal(sw_layout_find(&recording->layout, sw_text("wall")), -1);
    sw_recording_destroy(recording);
}

static void an_import_date_is_not_believed(void **state)
{
    (void)state;
    const char *const metas[] = {"'startTime':1700000000000,'product':'ls on host (perf version 6.1)'",
                                 "'startTime':1789999999000"};
    for (size_t i = 0; i < SW_COUNT(metas); i++) {
        sw_recording *recording = reading_accept(&sw_format_firefox_processed,
                                                 processed(metas[i], "'stack':[0,0],'time':[36000000,36000002]"));
        assert_int_equal(recording->start_ns, READING_ARRIVAL - 2 * SW_MILLISECOND);
        reading_assert_warned(recording, "imported");
        sw_recording_destroy(recording);
    }
}

static void bad_processed_profiles_are_refused(void **state)
{
    (void)state;
    const sw_format *format = &sw_format_firefox_processed;
    reading_assert_refused(format, processed("'preprocessedProfileVersion':40", ""), SW_ERR_UNSUPPORTED, "version 40;");
    reading_assert_refused(format, processed("'preprocessedProfileVersion':76", ""), SW_ERR_UNSUPPORTED, "version 76;");
    reading_assert_refused(format, processed("'a':0", "'stack':[0],'time':[1],'length':2"), SW_ERR_MALFORMED,
                           "its length is 2");
    reading_assert_refused(format, processed("'a':0", "'stack':[0,0],'time':[1]"), SW_ERR_MALFORMED,
                           "row 1 has no time");
    reading_assert_refused(format, processed("'a':0", "'stack':[0],'time':[1,2]"), SW_ERR_MALFORMED,
                           "row 1 has no stack");
    reading_assert_refused(format, processed("'a':0", "'weightType':'joules'"), SW_ERR_UNSUPPORTED, "\"joules\"");
    reading_assert_refused(&sw_format_gecko, processed("'version':24", ""), SW_ERR_UNSUPPORTED, "processed");
}

static void damage_is_survived(void **state)
{
    (void)state;
    json_fixture_survives(&sw_format_gecko, json_fixture("%s", two_processes));
    json_fixture_survives(&sw_format_gecko, json_fixture("%s", old_export));
    json_fixture_survives(&sw_format_firefox_processed, json_fixture("%s", layouts[0]));
    json_fixture_survives(&sw_format_firefox_processed, json_fixture("%s", layouts[3]));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gecko_samples_cover_every_process),
        cmocka_unit_test(gecko_markers_become_spans_pauses_and_marks),
        cmocka_unit_test(schemas_say_which_markers_nest),
        cmocka_unit_test(open_paused_ranges_stay_within_the_samples),
        cmocka_unit_test(cpu_deltas_keep_their_unit),
        cmocka_unit_test(traced_rows_last_until_the_next),
        cmocka_unit_test(old_exports_are_read),
        cmocka_unit_test(locations_are_taken_apart),
        cmocka_unit_test(bad_gecko_profiles_are_refused),
        cmocka_unit_test(every_processed_layout_gives_the_same),
        cmocka_unit_test(processed_profiles_keep_their_timeline),
        cmocka_unit_test(weights_say_what_they_count),
        cmocka_unit_test(an_import_date_is_not_believed),
        cmocka_unit_test(bad_processed_profiles_are_refused),
        cmocka_unit_test(damage_is_survived),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
