/* A processed profile has one list of threads, on one clock. From version to version its tables move from each thread
 * to `shared`, so each is read from wherever it is found. */
#include "formats/firefox/processed.h"

#include "base/clock.h"
#include "encoding/json/outline.h"
#include "formats/firefox/profile.h"
#include "formats/firefox/table.h"

#define OLDEST_VERSION 41
#define NEWEST_VERSION 75
#define VERSION_WITH_SHARED_STRINGS 56
#define VERSION_WITH_SHARED_TABLES 60
#define VERSION_WITH_FRAME_FLAGS 71
#define VERSION_WITH_FUNCTION_FLAGS 75

/* The bits of `flags` that are no column's. */
#define FRAME_IS_INLINED 1
#define FUNCTION_IS_SCRIPT 1

typedef struct {
    sw_firefox_profile profile;
    int64_t version;
    sw_firefox_ids libraries;
    sw_firefox_ids sources;          /* their file names */
    sw_firefox_ids resources;        /* their modules */
    SW_VEC(sw_code_frame) functions; /* what each gives to its code frames */
    SW_VEC(bool) paused;             /* by track: whether that process's paused ranges have been read */
} processed_reader;

/* Some columns say "none" with -1. */
static sw_id optional_id_at(const sw_firefox_ids *ids, sw_json position, const char *table)
{
    return sw_json_integer(position, -1) == -1 ? 0 : sw_firefox_id_at(ids, position, table);
}

/* In newer tables a cell that is not set holds any number, and a bit of the row's last column says whether it is.
 * `bits` has that bit for each column, or 0. Clears the cells that are not set, and returns the flags. */
static int64_t apply_flags(sw_firefox_table *rows, const int *bits)
{
    size_t last = rows->column_count - 1;
    sw_firefox_table_require(rows, last, "flags");
    int64_t flags = sw_json_integer(rows->cells[last], 0);
    for (size_t column = 0; column < last; column++) {
        if (bits[column] && !(flags & bits[column]))
            rows->cells[column] = (sw_json){0};
    }
    return flags;
}

static void load_sources(processed_reader *reader, sw_json table, bool keep_text)
{
    static const char *const names[] = {"filename", "content"};
    sw_trace *trace = &reader->profile.trace;
    sw_firefox_table rows;
    sw_firefox_table_open(&rows, table, names, SW_COUNT(names));
    while (sw_firefox_table_next(&rows)) {
        sw_id file = sw_firefox_string_at(&reader->profile, rows.cells[0]);
        sw_trace_allocated(trace, SW_VEC_PUSH(&reader->sources, file));
        if (!keep_text || !sw_json_is_set(rows.cells[1]))
            continue;
        sw_slice text = sw_recording_clean(trace->recording, sw_json_text(rows.cells[1]), SIZE_MAX);
        sw_row source = sw_row_blank(SW_TABLE_SOURCES);
        source.cells[SW_NAME] = file;
        source.cells[SW_SOURCE_TEXT] = sw_intern_string(&trace->recording->interner, text);
        sw_recording_add(trace->recording, &source);
    }
}

static void load_resources(processed_reader *reader, sw_json table)
{
    static const char *const names[] = {"name", "lib"};
    reader->resources.count = 0;
    sw_firefox_table rows;
    sw_firefox_table_open(&rows, table, names, SW_COUNT(names));
    while (sw_firefox_table_next(&rows)) {
        sw_id module = optional_id_at(&reader->libraries, rows.cells[1], "libs");
        sw_trace_allocated(&reader->profile.trace, SW_VEC_PUSH(&reader->resources, module));
    }
}

static void load_functions(processed_reader *reader, sw_json table)
{
    enum {
        NAME,
        IS_SCRIPT,
        RESOURCE,
        FILE_NAME,
        SOURCE,
        LINE,
        COLUMN,
        FLAGS
    };
    static const char *const names[] = {"name",   "isJS",       "resource",     "fileName",
                                        "source", "lineNumber", "columnNumber", "flags"};
    static const int bits[FLAGS] = {[RESOURCE] = 4, [SOURCE] = 8, [LINE] = 16, [COLUMN] = 32};
    sw_firefox_profile *profile = &reader->profile;
    sw_interner *interner = &profile->trace.recording->interner;
    reader->functions.count = 0;

    sw_firefox_table rows;
    sw_firefox_table_open(&rows, table, names, SW_COUNT(names));
    while (sw_firefox_table_next(&rows) && sw_firefox_table_require(&rows, NAME, names[NAME])) {
        bool is_script = reader->version >= VERSION_WITH_FUNCTION_FLAGS ? apply_flags(&rows, bits) & FUNCTION_IS_SCRIPT
                                                                        : sw_json_flag(rows.cells[IS_SCRIPT]);
        sw_function function = {.name = sw_firefox_string_at(profile, rows.cells[NAME]),
                                .file = sw_json_is_set(rows.cells[SOURCE])
                                            ? optional_id_at(&reader->sources, rows.cells[SOURCE], "sources")
                                            : sw_firefox_string_at(profile, rows.cells[FILE_NAME]),
                                .start_line = sw_trace_position(rows.cells[LINE], 1),
                                .start_column = sw_trace_position(rows.cells[COLUMN], 1)};
        sw_code_frame part = {.module = optional_id_at(&reader->resources, rows.cells[RESOURCE], "resourceTable")};
        sw_slice name = sw_symbols_string(&interner->symbols, function.name);
        if (is_script) {
            if (sw_slice_starts_with(name, "(root scope) "))
                function.name = 0;
            part.function = sw_trace_script_function(&profile->trace, function);
        } else if (!sw_firefox_parse_address(name, &part.offset)) {
            part.function = sw_intern_function(interner, function);
        }
        sw_trace_allocated(&profile->trace, SW_VEC_PUSH(&reader->functions, part));
    }
}

static void load_code_frames(processed_reader *reader, sw_json table)
{
    enum {
        FUNCTION,
        ADDRESS,
        LIBRARY,
        INLINE_DEPTH,
        CATEGORY,
        LINE,
        COLUMN,
        FLAGS
    };
    static const char *const names[] = {"func", "address", "lib", "inlineDepth", "category", "line", "column", "flags"};
    static const int bits[FLAGS] = {[ADDRESS] = 2, [LIBRARY] = 2, [CATEGORY] = 4, [LINE] = 16, [COLUMN] = 32};
    sw_firefox_profile *profile = &reader->profile;
    profile->code_frames.count = 0;

    sw_firefox_table rows;
    sw_firefox_table_open(&rows, table, names, SW_COUNT(names));
    while (sw_firefox_table_next(&rows) && sw_firefox_table_require(&rows, FUNCTION, names[FUNCTION])) {
        int64_t function = sw_json_index(rows.cells[FUNCTION], reader->functions.count, "funcTable");
        if (function < 0)
            return;
        bool is_inlined = reader->version >= VERSION_WITH_FRAME_FLAGS
                              ? apply_flags(&rows, bits) & FRAME_IS_INLINED
                              : sw_json_integer(rows.cells[INLINE_DEPTH], 0) > 0;
        sw_code_frame code_frame = reader->functions.items[function];
        if (rows.cells[LIBRARY].at)
            code_frame.module = optional_id_at(&reader->libraries, rows.cells[LIBRARY], "libs");
        int64_t address = code_frame.module ? sw_json_integer(rows.cells[ADDRESS], -1) : -1;
        if (address >= 0)
            code_frame.offset = (uint64_t)address;
        code_frame.flags = is_inlined ? SW_CODE_FRAME_INLINED : 0;
        if (code_frame.module && code_frame.offset)
            code_frame.flags |= SW_CODE_FRAME_FROM_BASE;
        code_frame.category = sw_firefox_category_at(profile, rows.cells[CATEGORY]);
        code_frame.line = sw_trace_position(rows.cells[LINE], 1);
        code_frame.column = sw_trace_position(rows.cells[COLUMN], 1);
        sw_id id = sw_intern_code_frame(&profile->trace.recording->interner, code_frame);
        sw_trace_allocated(&profile->trace, SW_VEC_PUSH(&profile->code_frames, id));
    }
}

static void load_tables(processed_reader *reader, sw_json owner)
{
    load_resources(reader, sw_json_get(owner, "resourceTable"));
    load_functions(reader, sw_json_require(owner, "funcTable"));
    load_code_frames(reader, sw_json_require(owner, "frameTable"));
    sw_firefox_load_stacks(&reader->profile, sw_json_require(owner, "stackTable"));
}

static sw_id process_of(processed_reader *reader, sw_json holder)
{
    return sw_trace_process(&reader->profile.trace, sw_json_get(holder, "pid"));
}

static void read_thread(processed_reader *reader, sw_json thread)
{
    sw_firefox_profile *profile = &reader->profile;
    sw_id track = sw_firefox_add_thread(profile, process_of(reader, thread), thread);
    if (reader->version < VERSION_WITH_SHARED_STRINGS)
        sw_firefox_load_strings(profile, sw_json_require(thread, "stringArray"));
    if (reader->version < VERSION_WITH_SHARED_TABLES)
        load_tables(reader, thread);
    sw_firefox_read_samples(profile, track, sw_json_get(thread, "samples"));
    sw_firefox_read_allocations(profile, track, sw_json_get(thread, "jsAllocations"));
    sw_firefox_read_allocations(profile, track, sw_json_get(thread, "nativeAllocations"));
    sw_firefox_read_markers(profile, track, sw_json_get(thread, "markers"));
}

/* Every thread repeats its process's ranges, and they alone are still on that process's clock. */
static void read_paused_ranges(processed_reader *reader, sw_json thread)
{
    sw_id process = process_of(reader, thread);
    sw_json ranges = sw_json_get(thread, "pausedRanges");
    if (!sw_json_first(ranges).at ||
        !sw_trace_allocated(&reader->profile.trace, SW_VEC_EXTEND(&reader->paused, process + 1)) ||
        reader->paused.items[process])
        return;
    reader->paused.items[process] = true;
    int64_t shift_ns = sw_or_zero(sw_json_time(sw_json_get(thread, "processStartupTime"), SW_MILLISECOND));
    sw_firefox_read_paused_ranges(&reader->profile, process, ranges, shift_ns);
}

/* `samply import` writes the date of the import as the start, and the source machine's uptime as the times. Where the
 * product's name does not give it away, the two together lie in the future. */
static void forget_import_date(sw_firefox_profile *profile, sw_json meta, int64_t arrival_ns)
{
    static const char mark[] = "(perf version ";
    sw_slice product = sw_json_text(sw_json_get(meta, "product"));
    bool in_future = profile->start_ns <= arrival_ns &&
                     sw_trace_time_add(profile->start_ns, profile->first_sample_ns) > arrival_ns + SW_HOUR;
    if (!in_future && !sw_slice_contains(product, mark))
        return;
    profile->start_ns = SW_ABSENT;
    sw_recording_warn(profile->trace.recording,
                      "this profile was imported from another tool, so its meta.startTime is not when it was recorded; "
                      "without time=, it is taken to end at its arrival");
}

static sw_status read_processed(sw_slice input, const sw_upload_options *options, sw_recording *recording,
                                sw_error *error)
{
    processed_reader reader = {0};
    sw_firefox_profile *profile = &reader.profile;
    sw_json root = sw_firefox_open(profile, input, recording, error);
    sw_json meta = sw_json_require(root, "meta");
    reader.version = sw_firefox_check_version(sw_json_require(meta, "preprocessedProfileVersion"),
                                              "processed Firefox profile", OLDEST_VERSION, NEWEST_VERSION);
    sw_firefox_read_meta(profile, meta);
    sw_firefox_load_marker_schemas(profile, sw_json_get(meta, "markerSchema"));
    SW_JSON_EACH (library, sw_json_get(root, "libs"))
        sw_trace_allocated(&profile->trace, SW_VEC_PUSH(&reader.libraries, sw_firefox_module(profile, library)));
    if (reader.version >= VERSION_WITH_SHARED_STRINGS) {
        sw_json shared = sw_json_require(root, "shared");
        sw_firefox_load_strings(profile, sw_json_require(shared, "stringArray"));
        load_sources(&reader, sw_json_get(shared, "sources"), options->sources);
        if (reader.version >= VERSION_WITH_SHARED_TABLES)
            load_tables(&reader, shared);
    }

    sw_json threads = sw_json_require(root, "threads");
    SW_JSON_EACH (thread, threads)
        read_thread(&reader, thread);
    SW_JSON_EACH (thread, threads)
        read_paused_ranges(&reader, thread);
    SW_JSON_EACH (counter, sw_json_get(root, "counters"))
        sw_firefox_read_counter(profile, process_of(&reader, counter), counter);
    SW_JSON_EACH (overhead, sw_json_get(root, "profilerOverhead"))
        sw_firefox_read_overhead(profile, process_of(&reader, overhead), overhead);
    forget_import_date(profile, meta, options->arrival_ns);

    SW_VEC_FREE(&reader.libraries);
    SW_VEC_FREE(&reader.sources);
    SW_VEC_FREE(&reader.resources);
    SW_VEC_FREE(&reader.functions);
    SW_VEC_FREE(&reader.paused);
    return sw_firefox_close(profile);
}

static bool recognises(const sw_json_outline *outline)
{
    return sw_json_outline_get(outline, "meta.preprocessedProfileVersion").at != NULL;
}

const sw_format sw_format_firefox_processed = {
    .name = "firefox-processed", .recognises_json = recognises, .read = read_processed};
