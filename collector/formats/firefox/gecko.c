/* A Gecko profile is a tree of processes, each with its own clock and libraries. Every table is a thread's own. */
#include "formats/firefox/gecko.h"

#include "base/clock.h"
#include "base/search.h"
#include "encoding/json/outline.h"
#include "formats/firefox/gecko_location.h"
#include "formats/firefox/profile.h"
#include "formats/firefox/table.h"

#define OLDEST_VERSION 5
#define NEWEST_VERSION 36
#define VERSION_WITH_CATEGORY_LIST 11
#define VERSION_WITH_COLUMNS_FROM_1 27

typedef struct {
    uint64_t start;
    uint64_t end;
    uint64_t offset;
    sw_json source; /* until it is needed, and has become `module` */
    sw_id module;
} library;

typedef struct {
    sw_json source;
    sw_id track;
    int64_t shift_ns;
} process;

typedef struct {
    sw_firefox_profile profile;
    int64_t version;
    int64_t export_shift_ns; /* from the markers' clock to the samples', in a DevTools export */
    SW_VEC(process) processes;
    SW_VEC(library) libraries;
    sw_firefox_ids locations; /* by string: its code frame, without line or category */
} gecko_reader;

static int compare_libraries(const void *left, const void *right)
{
    const library *a = left;
    const library *b = right;
    return a->start != b->start ? SW_ORDER(a->start, b->start) : SW_ORDER(a->source.at, b->source.at);
}

/* Firefox writes -1 for an address that a JavaScript number cannot hold. */
static uint64_t address_of(sw_json number)
{
    int64_t address = 0;
    if (sw_json_expect(number, SW_JSON_NUMBER) && sw_json_parse_decimal(sw_json_raw(number), 0, &address, NULL))
        return (uint64_t)SW_MAX(address, 0);
    return 0;
}

static void load_libraries(gecko_reader *reader, sw_json libraries)
{
    static const char *const names[] = {"start", "end", "offset"};
    reader->libraries.count = 0;
    SW_JSON_EACH (source, libraries) {
        sw_json members[SW_COUNT(names)];
        sw_json_pick(source, names, members, SW_COUNT(names));
        library found = {.start = address_of(members[0]),
                         .end = address_of(members[1]),
                         .offset = address_of(members[2]),
                         .source = source};
        sw_trace_allocated(&reader->profile.trace, SW_VEC_PUSH(&reader->libraries, found));
    }
    SW_VEC_SORT(&reader->libraries, compare_libraries);
}

static sw_code_frame native_code_frame(gecko_reader *reader, uint64_t address)
{
    SW_SEARCH(after, 0, reader->libraries.count, reader->libraries.items[after].start <= address);
    library *holder = after ? &reader->libraries.items[after - 1] : NULL;
    if (!holder || address >= holder->end)
        return (sw_code_frame){.offset = address};
    if (holder->source.at)
        holder->module = sw_firefox_module(&reader->profile, holder->source);
    holder->source.at = NULL;
    if (!holder->module)
        return (sw_code_frame){.offset = address};
    return (sw_code_frame){
        .module = holder->module, .offset = address - holder->start + holder->offset, .flags = SW_CODE_FRAME_FROM_BASE};
}

static int first_column(const gecko_reader *reader)
{
    return reader->version >= VERSION_WITH_COLUMNS_FROM_1;
}

static sw_code_frame locate(gecko_reader *reader, sw_slice text)
{
    uint64_t address = 0;
    if (sw_firefox_parse_address(text, &address))
        return native_code_frame(reader, address);

    sw_recording *recording = reader->profile.trace.recording;
    sw_gecko_location location = sw_gecko_location_parse(text);
    sw_function function = {.name = sw_recording_string(recording, location.name)};
    sw_id file = sw_recording_string(recording, location.file);
    if (location.kind != SW_GECKO_SCRIPT)
        return (sw_code_frame){.function = sw_intern_function(&recording->interner, function),
                               .module = sw_intern_module(&recording->interner, (sw_module){.name = file})};
    function.file = file;
    function.start_line = location.line;
    function.start_column = location.column < 0 ? 0 : (uint32_t)(location.column + 1 - first_column(reader));
    return (sw_code_frame){.function = sw_trace_script_function(&reader->profile.trace, function)};
}

/* Before there was a list, a category was one of these bits. */
static sw_id old_category(sw_trace *trace, sw_json bit)
{
    static const char *const names[] = {"Other",   "Layout",   "JavaScript", "GC / CC", "GC / CC",
                                        "Network", "Graphics", "Other",      "Other"};
    int64_t value = sw_json_integer(bit, 0);
    for (size_t i = 0; i < SW_COUNT(names); i++) {
        if (value == INT64_C(16) << i)
            return sw_trace_word(trace, names[i]);
    }
    return 0;
}

static void load_code_frames(gecko_reader *reader, sw_json table)
{
    enum {
        LOCATION,
        LINE,
        COLUMN,
        CATEGORY
    };
    static const char *const names[] = {"location", "line", "column", "category"};
    sw_firefox_profile *profile = &reader->profile;
    sw_interner *interner = &profile->trace.recording->interner;
    profile->code_frames.count = reader->locations.count = 0;
    sw_trace_allocated(&profile->trace, SW_VEC_EXTEND(&reader->locations, profile->strings.count));

    sw_firefox_table rows;
    sw_firefox_table_open(&rows, table, names, SW_COUNT(names));
    while (sw_firefox_table_next(&rows) && sw_firefox_table_require(&rows, LOCATION, names[LOCATION])) {
        int64_t string = sw_json_index(rows.cells[LOCATION], reader->locations.count, "the string table");
        if (string < 0)
            return;
        sw_id *known = &reader->locations.items[string];
        if (!*known)
            *known = sw_intern_code_frame(interner, locate(reader, sw_json_text(profile->strings.items[string].text)));

        sw_code_frame code_frame = interner->symbols.code_frames.items[*known];
        code_frame.line = sw_trace_position(rows.cells[LINE], 1);
        code_frame.column = sw_trace_position(rows.cells[COLUMN], first_column(reader));
        code_frame.category = reader->version < VERSION_WITH_CATEGORY_LIST
                                  ? old_category(&profile->trace, rows.cells[CATEGORY])
                                  : sw_firefox_category_at(profile, rows.cells[CATEGORY]);
        sw_trace_allocated(&profile->trace,
                           SW_VEC_PUSH(&profile->code_frames, sw_intern_code_frame(interner, code_frame)));
    }
}

static void use_clock(gecko_reader *reader, const process *current)
{
    reader->profile.shift_ns = current->shift_ns;
    reader->profile.marker_shift_ns = sw_trace_time_add(current->shift_ns, reader->export_shift_ns);
}

static void read_threads(gecko_reader *reader, process *current)
{
    sw_firefox_profile *profile = &reader->profile;
    sw_json threads = sw_json_get(current->source, "threads");
    current->track = sw_trace_add_process(&profile->trace, 0, sw_json_get(sw_json_first(threads), "pid"));
    use_clock(reader, current);
    load_libraries(reader, sw_json_get(current->source, "libs"));
    SW_JSON_EACH (thread, threads) {
        sw_id track = sw_firefox_add_thread(profile, current->track, thread);
        sw_firefox_load_strings(profile, sw_json_get(thread, "stringTable"));
        load_code_frames(reader, sw_json_get(thread, "frameTable"));
        sw_firefox_load_stacks(profile, sw_json_get(thread, "stackTable"));
        sw_firefox_read_samples(profile, track, sw_json_get(thread, "samples"));
        sw_firefox_read_markers(profile, track, sw_json_get(thread, "markers"));
    }
}

static void read_process_tables(gecko_reader *reader, const process *current)
{
    sw_firefox_profile *profile = &reader->profile;
    use_clock(reader, current);
    SW_JSON_EACH (counter, sw_json_get(current->source, "counters"))
        sw_firefox_read_counter(profile, current->track, counter);
    sw_firefox_read_paused_ranges(profile, current->track, sw_json_get(current->source, "pausedRanges"),
                                  profile->marker_shift_ns);
    sw_firefox_read_overhead(profile, current->track, sw_json_get(current->source, "profilerOverhead"));
}

/* A marker's schema may come with any process, so all are listed before one is read. */
static void list_processes(gecko_reader *reader, sw_json top)
{
    sw_firefox_profile *profile = &reader->profile;
    sw_trace_allocated(&profile->trace, SW_VEC_PUSH(&reader->processes, (process){.source = top}));
    for (size_t i = 0; i < reader->processes.count; i++) {
        sw_json source = reader->processes.items[i].source;
        sw_json meta = sw_json_require(source, "meta");
        sw_firefox_load_marker_schemas(profile, sw_json_get(meta, "markerSchema"));
        int64_t start_ns = sw_json_time(sw_json_get(meta, "startTime"), SW_MILLISECOND);
        if (start_ns != SW_ABSENT)
            reader->processes.items[i].shift_ns = sw_trace_time_add(start_ns, -sw_or_zero(profile->start_ns));
        SW_JSON_EACH (child, sw_json_get(source, "processes"))
            sw_trace_allocated(&profile->trace, SW_VEC_PUSH(&reader->processes, (process){.source = child}));
    }
}

static int64_t first_time(sw_json thread, const char *table)
{
    static const char *const names[] = {"time", "startTime"};
    sw_firefox_table rows;
    sw_firefox_table_open(&rows, sw_json_get(thread, table), names, SW_COUNT(names));
    return sw_firefox_table_next(&rows) ? sw_json_time(rows.cells[!rows.cells[0].at], SW_MILLISECOND) : SW_ABSENT;
}

/* DevTools made the samples' times count from the recording's start, left all others on the process's clock, and
 * kept no record of the difference. */
static void align_export(gecko_reader *reader, sw_json export, sw_json top)
{
    sw_recording *recording = reader->profile.trace.recording;
    sw_json thread = sw_json_first(sw_json_get(top, "threads"));
    int64_t duration_ns = sw_json_time(sw_json_get(export, "duration"), SW_MILLISECOND);
    int64_t sample_ns = first_time(thread, "samples");
    int64_t marker_ns = first_time(thread, "markers");
    if (sample_ns != SW_ABSENT && sample_ns <= duration_ns && marker_ns > duration_ns) {
        reader->export_shift_ns = sample_ns - marker_ns;
        SW_RECORDING_REPAIRED(recording, "this DevTools export has its samples and markers on different clocks; the "
                                         "first marker was lined up with the first sample");
    }
    if (sw_json_first(sw_json_get(export, "markers")).at)
        SW_RECORDING_SKIPPED(recording, 1,
                             "only the profile in this DevTools export was read, not the panel's own markers, "
                             "ticks and allocations");
}

static sw_status read_gecko(sw_slice input, const sw_upload_options *options, sw_recording *recording, sw_error *error)
{
    (void)options;
    gecko_reader reader = {0};
    sw_json root = sw_firefox_open(&reader.profile, input, recording, error);
    sw_json wrapped = sw_json_get(root, "profile");
    sw_json top = sw_json_is_set(wrapped) ? wrapped : root;
    sw_json meta = sw_json_require(top, "meta");
    if (sw_json_get(meta, "preprocessedProfileVersion").at)
        sw_json_fail(meta, SW_ERR_UNSUPPORTED, "this is a processed Firefox profile, not a Gecko one");
    reader.version =
        sw_firefox_check_version(sw_json_require(meta, "version"), "Gecko profile", OLDEST_VERSION, NEWEST_VERSION);
    sw_json_require(top, "threads");
    sw_firefox_read_meta(&reader.profile, meta);
    if (top.at != root.at)
        align_export(&reader, root, top);

    list_processes(&reader, top);
    for (size_t i = 0; i < reader.processes.count; i++)
        read_threads(&reader, &reader.processes.items[i]);
    for (size_t i = 0; i < reader.processes.count; i++)
        read_process_tables(&reader, &reader.processes.items[i]);

    SW_VEC_FREE(&reader.processes);
    SW_VEC_FREE(&reader.libraries);
    SW_VEC_FREE(&reader.locations);
    return sw_firefox_close(&reader.profile);
}

static bool recognises(const sw_json_outline *outline)
{
    if (sw_json_outline_has(outline, "profile.meta.version", SW_JSON_NUMBER))
        return true;
    return sw_json_outline_has(outline, "meta.version", SW_JSON_NUMBER) &&
           !sw_json_outline_get(outline, "meta.preprocessedProfileVersion").at &&
           (sw_json_outline_get(outline, "threads").at || sw_json_outline_get(outline, "libs").at);
}

const sw_format sw_format_gecko = {.name = "gecko", .recognises_json = recognises, .read = read_gecko};
