#include "crash/detail.h"

#include "base/utf8.h"
#include "crash/report_recording.h"
#include "formats/export/row_writer.h"
#include "model/crash_words.h"
#include "query/scan/grouping.h"
#include "symbols/naming.h"

#define FILE_NAME_BYTES_MAX 1024

/* A crash's rows: those that are stored, or those of a new walk of its minidump. */
typedef struct {
    const sw_symbols *symbols;
    const sw_table *tables[SW_TABLES];
    size_t row;
} crash_view;

typedef struct {
    const sw_selection *selection;
    sw_crash_classifier classifier;
    sw_json_writer *json;
    sw_id_map modules; /* on the crashed thread's stack, or already written */
} writer;

enum {
    MODULE_IS_ON_STACK = 1,
    MODULE_IS_WRITTEN
};

static void put_number(sw_json_writer *json, const char *name, int64_t number)
{
    if (number == SW_ABSENT)
        sw_json_put_null(json, name);
    else
        sw_json_put_integer(json, name, number);
}

static void put_address(sw_json_writer *json, const char *name, int64_t address)
{
    if (address == SW_ABSENT)
        sw_json_put_null(json, name);
    else
        sw_address_write((uint64_t)address, name, json);
}

static void write_code_frame(const sw_symbols *symbols, sw_id id, sw_json_writer *json)
{
    static const char *const trusts[8] = {"", "context", "cfi", "frame_pointer", "scan", "", "", ""};
    const sw_code_frame *frame = &symbols->code_frames.items[id];
    sw_crash_place place = sw_crash_place_of(symbols, id);
    sw_json_open_object(json, NULL);
    sw_crash_place_write(&place, json);
    put_number(json, "column", frame->column ? frame->column : SW_ABSENT);
    put_address(json, "offset", frame->offset ? (int64_t)frame->offset : SW_ABSENT);
    sw_json_put_bool(json, "inlined", frame->flags & SW_CODE_FRAME_INLINED);
    sw_json_put_known(json, "trust", sw_text(trusts[sw_trust_of(frame->flags)]));
    sw_json_close_object(json);
}

static void write_thread(writer *job, const crash_view *view, sw_id track, sw_id stack, bool crashed)
{
    sw_json_writer *json = job->json;
    const sw_symbols *symbols = view->symbols;
    const sw_table *tracks = view->tables[SW_TABLE_TRACKS];
    sw_json_open_object(json, NULL);
    sw_json_put_known(json, "name", sw_symbols_string(symbols, track ? sw_table_ref(tracks, SW_NAME, track - 1) : 0));
    put_number(json, "thread_id", track ? sw_table_number(tracks, SW_TRACK_THREAD_ID, track - 1) : SW_ABSENT);
    sw_json_put_bool(json, "crashed", crashed);
    sw_json_put_bool(json, "cause",
                     !crashed && track && sw_table_ref(tracks, SW_TRACK_KIND, track - 1) == SW_TRACK_IS_LANE);
    bool truncated = false;
    sw_json_open_array(json, "code_frames");
    for (; stack; stack = symbols->stacks.items[stack].parent) {
        sw_id id = symbols->stacks.items[stack].code_frame;
        const sw_code_frame *frame = &symbols->code_frames.items[id];
        if (frame->flags & SW_CODE_FRAME_CUT)
            truncated = true;
        else
            write_code_frame(symbols, id, json);
        if (crashed && frame->module && !sw_id_map_set(&job->modules, frame->module, MODULE_IS_ON_STACK))
            json->out->failed = true;
    }
    sw_json_close_array(json);
    sw_json_put_bool(json, "truncated", truncated);
    sw_json_close_object(json);
}

static void write_threads(writer *job, const crash_view *view)
{
    const sw_table *crashes = view->tables[SW_TABLE_CRASHES];
    const sw_table *others = view->tables[SW_TABLE_CRASH_THREADS];
    sw_json_open_array(job->json, "threads");
    write_thread(job, view, sw_table_ref(crashes, SW_TRACK, view->row),
                 sw_table_ref(crashes, SW_CRASH_STACK, view->row), true);
    for (size_t row = 0; row < others->rows && !job->json->out->failed; row++) {
        if (sw_table_ref(others, SW_CRASH_THREAD_CRASH, row) == view->row + 1)
            write_thread(job, view, sw_table_ref(others, SW_TRACK, row),
                         sw_table_ref(others, SW_CRASH_THREAD_STACK, row), false);
    }
    sw_json_close_array(job->json);
}

static void write_module(writer *job, const sw_symbols *symbols, sw_id module, int64_t address, int64_t size)
{
    sw_json_writer *json = job->json;
    sw_slice build_id = sw_symbols_string(symbols, symbols->modules.items[module].build_id);
    uint32_t state = sw_id_map_get(&job->modules, module);
    sw_json_open_object(json, NULL);
    sw_json_put_known(json, "name", sw_symbols_string(symbols, symbols->modules.items[module].name));
    sw_json_put_known(json, "build_id", build_id);
    put_address(json, "load_address", address);
    put_number(json, "size", size);
    sw_json_put_bool(json, "has_symbols",
                     build_id.size &&
                         sw_symbol_store_build_version(job->selection->symbols, job->selection->tenant, build_id));
    sw_json_put_bool(json, "on_stack", state);
    sw_json_close_object(json);
    if (state && !sw_id_map_set(&job->modules, module, MODULE_IS_WRITTEN))
        json->out->failed = true;
}

/* Those that the report lists, and then any others that its stack passes through. */
static void write_modules(writer *job, const crash_view *view)
{
    const sw_table *listed = view->tables[SW_TABLE_CRASH_MODULES];
    sw_json_open_array(job->json, "modules");
    for (size_t row = 0; row < listed->rows; row++) {
        if (sw_table_ref(listed, SW_CRASH_MODULE_CRASH, row) == view->row + 1)
            write_module(job, view->symbols, sw_table_ref(listed, SW_CRASH_MODULE_MODULE, row),
                         sw_table_number(listed, SW_CRASH_MODULE_ADDRESS, row),
                         sw_table_number(listed, SW_CRASH_MODULE_SIZE, row));
    }
    for (size_t i = 0; i < job->modules.entries.count; i++) {
        if (job->modules.entries.items[i].id == MODULE_IS_ON_STACK)
            write_module(job, view->symbols, (sw_id)job->modules.entries.items[i].key, SW_ABSENT, SW_ABSENT);
    }
    sw_json_close_array(job->json);
}

/* Of a key that repeats, the last value counts. */
static void write_annotations(const sw_symbols *symbols, sw_id list, sw_json_writer *json)
{
    sw_key_set seen = {0};
    sw_json_open_object(json, "annotations");
    for (; list; list = symbols->attributes.items[list].previous) {
        const sw_attribute *link = &symbols->attributes.items[list];
        sw_slice key = sw_symbols_string(symbols, link->key);
        if (sw_key_set_find(&seen, key) != SW_NO_KEY)
            continue;
        json->out->failed |= sw_key_set_add(&seen, key) == SW_NO_KEY;
        char digits[SW_ATTRIBUTE_TEXT_SIZE];
        sw_json_put_name(json, key);
        sw_json_put_string(json, NULL, sw_attribute_text(symbols, link, digits));
    }
    sw_json_close_object(json);
    sw_key_set_free(&seen);
}

static void write_facts(const crash_view *view, const sw_crash_site *site, sw_slice format, sw_json_writer *json)
{
    const sw_symbols *symbols = view->symbols;
    sw_row crash = sw_table_get(view->tables[SW_TABLE_CRASHES], SW_TABLE_CRASHES, view->row);
    sw_identity_write(site->recording, "recording", json);
    sw_json_put_integer(json, "time_ns", site->time_ns);
    sw_labels_write(sw_buffer_slice(&site->labels), "labels", json);
    sw_json_put_string(json, "format", format);
    sw_json_put_known(json, "name", sw_symbols_string(symbols, crash.cells[SW_NAME]));
    sw_json_put_known(json, "message", sw_symbols_string(symbols, crash.cells[SW_CRASH_MESSAGE]));
    put_number(json, "code", crash.cells[SW_CRASH_CODE]);
    put_address(json, "address", crash.cells[SW_CRASH_ADDRESS]);
    sw_json_put_bool(json, "handled", crash.cells[SW_CRASH_FLAGS] & SW_CRASH_HANDLED);
    char digits[SW_ATTRIBUTE_TEXT_SIZE];
    sw_id annotations = (sw_id)crash.cells[SW_ATTRIBUTES];
    const sw_attribute *problem = sw_attribute_find(symbols, annotations, sw_text(SW_UNREADABLE_KEY));
    sw_json_put_known(json, "unreadable", problem ? sw_attribute_text(symbols, problem, digits) : sw_text(""));
    write_annotations(symbols, annotations, json);
}

static void write_attachments(const sw_crash_report *report, sw_json_writer *json)
{
    static const char *const kinds[SW_REPORT_FILE_KINDS] = {
        [SW_REPORT_ATTACHMENT] = "attachment", [SW_REPORT_MINIDUMP] = "minidump", [SW_REPORT_EVENT] = "event"};
    sw_json_open_array(json, "attachments");
    for (size_t i = 0; i < report->files.count; i++) {
        const sw_report_file *file = &report->files.items[i];
        uint8_t name[FILE_NAME_BYTES_MAX];
        sw_json_open_object(json, NULL);
        sw_json_put_integer(json, "number", i + 1);
        sw_json_put_string(json, "name", sw_slice_of(name, sw_utf8_repair(file->name, name, sizeof name)));
        sw_json_put_text(json, "kind", kinds[file->kind]);
        sw_json_put_integer(json, "size", file->content.size);
        sw_json_close_object(json);
    }
    sw_json_close_array(json);
}

/* Only its minidump has a crash's other threads, and the symbols may have changed too. */
static sw_status write_new_walk(writer *job, const sw_crash_report *report, sw_error *error)
{
    sw_resolver *resolver = &job->classifier.resolver;
    sw_recording *recording = sw_recording_create();
    sw_status status = recording ? sw_report_to_recording(report, SW_REPORT_ALL_THREADS, resolver, recording, error)
                                 : SW_FAIL_MEMORY(error);
    if (status == SW_OK)
        status = sw_recording_name(recording, resolver, error);
    if (status == SW_OK) {
        crash_view view = {.symbols = &recording->interner.symbols};
        for (sw_table_id id = 0; id < SW_TABLES; id++)
            view.tables[id] = &recording->tables[id];
        write_threads(job, &view);
        write_modules(job, &view);
    }
    sw_recording_destroy(recording);
    return status;
}

static sw_status write_stacks(writer *job, sw_visit *visit, crash_view *view, const sw_crash_site *site,
                              const sw_crash_report *report, sw_error *error)
{
    static const sw_table_id parts[] = {SW_TABLE_TRACKS, SW_TABLE_CRASH_THREADS, SW_TABLE_CRASH_MODULES};
    if (site->has_walk && sw_crash_report_file(report, SW_REPORT_MINIDUMP))
        return write_new_walk(job, report, error);
    for (size_t i = 0; i < SW_COUNT(parts); i++)
        SW_TRY(sw_visit_read(visit, parts[i], SW_ALL_BITS, &view->tables[parts[i]], error));
    write_threads(job, view);
    write_modules(job, view);
    return SW_OK;
}

static sw_status write_crash(void *context, sw_visit *visit, const sw_table *crashes, const sw_crash_site *site,
                             sw_error *error)
{
    writer *job = context;
    sw_json_writer *json = job->json;
    size_t variant = 0;
    SW_TRY(sw_crash_classify(&job->classifier, visit, crashes, site->id.row, &variant, error));
    sw_crash_id_write(site->id, "id", json);
    sw_json_open_object(json, "group");
    sw_identity_write(job->classifier.variants.items[variant].signature.id, "id", json);
    sw_json_put_string(json, "title", job->classifier.variants.items[variant].title);
    sw_json_close_object(json);
    crash_view view = {.symbols = job->classifier.symbols, .tables[SW_TABLE_CRASHES] = crashes, .row = site->id.row};
    write_facts(&view, site, visit->layout->format, json);

    sw_crash_report report = {0};
    sw_status status = sw_crash_read_files(job->selection, site, &report, error);
    if (status == SW_ERR_CORRUPT || status == SW_ERR_IO) {
        report.files.count = 0;
        sw_key_set *unreadable = &sw_scan_coverage(visit->scan)->unreadable;
        status = sw_key_set_add(unreadable, sw_text("the crash's files")) == SW_NO_KEY ? SW_FAIL_MEMORY(error) : SW_OK;
    }
    if (status == SW_OK)
        status = write_stacks(job, visit, &view, site, &report, error);
    if (status == SW_OK)
        write_attachments(&report, json);
    sw_crash_report_free(&report);
    return status;
}

sw_status sw_crash_write(sw_scan *scan, sw_crash_walks *walks, sw_crash_id id, sw_crash_site *site,
                         sw_json_writer *json, sw_error *error)
{
    const sw_selection *selection = sw_scan_selection(scan);
    writer job = {
        .selection = selection,
        .classifier = {.walks = walks, .resolver = {.symbols = selection->symbols, .tenant = selection->tenant}},
        .json = json};
    sw_status status = sw_crash_find(scan, id, write_crash, &job, site, error);
    sw_crash_classifier_free(&job.classifier);
    sw_id_map_free(&job.modules);
    return status;
}
