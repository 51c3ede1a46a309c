#include "crash/detail.h"

#include "base/id_map.h"
#include "crash/exception_class.h"
#include "crash/grouping/classifier.h"
#include "crash/report/files.h"
#include "crash/report/to_recording.h"
#include "model/crash_words.h"
#include "model/names.h"
#include "symbols/map_finder.h"
#include "symbols/naming.h"

typedef struct {
    sw_crash_detail *detail;
    sw_crash_classifier classifier;
    sw_id_map stack_modules; /* those on the crashed thread's stack */
    sw_id_map sources;       /* by module and file: one more than the number of its text */
    bool failed;             /* memory ran out */

    /* The crash's rows: those that are stored, or those of a new walk of its minidump. */
    const sw_symbols *symbols;
    const sw_table *tables[SW_TABLES];
    size_t row;
} builder;

enum {
    MODULE_IS_MISSING = 1,
    MODULE_IS_ADDED
};

static sw_slice keep(builder *job, sw_slice text)
{
    size_t number = sw_key_set_add(&job->detail->text, text);
    job->failed |= number == SW_NO_KEY;
    return job->failed ? sw_text("") : job->detail->text.keys.items[number];
}

static sw_slice keep_string(builder *job, sw_id string)
{
    return keep(job, sw_symbols_string(job->symbols, string));
}

/* The lines around a code frame, if its file's text is known. */
static void add_source(builder *job, const sw_code_frame *frame, sw_frame_context *context)
{
    sw_id file = job->symbols->functions.items[frame->function].file;
    if (!frame->module || !frame->line)
        return;
    uint64_t key = (uint64_t)frame->module << 32 | file;
    size_t number = sw_id_map_get(&job->sources, key);
    if (!number) {
        sw_buffer text = {0};
        sw_slice build_id = sw_symbols_string(job->symbols, job->symbols->modules.items[frame->module].build_id);
        job->failed |= sw_resolver_source(&job->classifier.resolver, build_id, sw_symbols_string(job->symbols, file),
                                          &text, &(bool){false}, &(sw_error){0}) != SW_OK;
        number = sw_key_set_add(&job->detail->text, sw_buffer_slice(&text)) + 1;
        job->failed |= !number || !sw_id_map_set(&job->sources, key, (uint32_t)number);
        sw_buffer_free(&text);
    }
    if (!job->failed && job->detail->text.keys.items[number - 1].size)
        job->failed = !sw_frame_context_cut(context, job->detail->text.keys.items[number - 1], frame->line);
}

/* An exception's title, "CLASS" or "CLASS: MESSAGE", with the class that a map gives. `attributes` have its package. */
static sw_slice keep_title(builder *job, sw_id title, sw_id attributes, sw_id stack)
{
    sw_slice text = sw_symbols_string(job->symbols, title);
    sw_slice name = sw_name_before(text, ": ");
    sw_slice rest = sw_slice_after(text, name.size);
    const sw_attribute *stated = sw_attribute_find(job->symbols, attributes, sw_text(SW_EXCEPTION_MODULE_KEY));
    sw_slice package = sw_symbols_string(job->symbols, stated && stated->kind == SW_ATTRIBUTE_TEXT ? stated->value : 0);
    job->failed |= sw_exception_class_restore(&job->classifier.resolver, job->symbols, stack, &package, &name,
                                              &(sw_error){0}) != SW_OK;
    sw_buffer joined = {0};
    sw_buffer_put(&joined, name);
    sw_buffer_put(&joined, rest);
    job->failed |= joined.failed;
    text = keep(job, sw_buffer_slice(&joined));
    sw_buffer_free(&joined);
    return text;
}

static void add_thread(builder *job, sw_id track, sw_id stack, bool crashed)
{
    const sw_symbols *symbols = job->symbols;
    const sw_table *tracks = job->tables[SW_TABLE_TRACKS];
    sw_crash_thread thread = {.id = SW_ABSENT};
    if (track) {
        thread.name = keep_string(job, sw_table_ref(tracks, SW_NAME, track - 1));
        thread.id = sw_table_number(tracks, SW_TRACK_THREAD_ID, track - 1);
        thread.is_cause = !crashed && sw_table_ref(tracks, SW_TRACK_KIND, track - 1) == SW_TRACK_IS_LANE;
    }
    if (thread.is_cause)
        thread.name = keep_title(job, sw_table_ref(tracks, SW_NAME, track - 1),
                                 sw_table_ref(tracks, SW_ATTRIBUTES, track - 1), stack);
    for (; stack && !job->failed; stack = symbols->stacks.items[stack].parent) {
        sw_id id = symbols->stacks.items[stack].code_frame;
        sw_crash_frame frame = sw_crash_frame_of(symbols, id);
        frame.function = keep(job, frame.function);
        frame.scope = keep(job, frame.scope);
        frame.file = keep(job, frame.file);
        frame.module = keep(job, frame.module);
        if (frame.flags & SW_CODE_FRAME_CUT)
            thread.is_truncated = true;
        else
            job->failed |= !SW_VEC_PUSH(&thread.frames, frame) || !SW_VEC_EXTEND(&thread.contexts, thread.frames.count);
        if (!job->failed && !(frame.flags & SW_CODE_FRAME_CUT))
            add_source(job, &symbols->code_frames.items[id], &thread.contexts.items[thread.frames.count - 1]);
        sw_id module = symbols->code_frames.items[id].module;
        sw_module shown = sw_module_shown(symbols, module);
        job->failed |=
            crashed && (shown.name || shown.build_id) && !sw_id_map_set(&job->stack_modules, module, MODULE_IS_MISSING);
    }
    if (!SW_VEC_PUSH(&job->detail->threads, thread)) {
        SW_VEC_FREE(&thread.frames);
        sw_frame_contexts_free(&thread.contexts);
        job->failed = true;
    }
}

static void add_module(builder *job, sw_id id, int64_t load_address, int64_t size)
{
    const sw_resolver *resolver = &job->classifier.resolver;
    sw_crash_module module = {.name = keep_string(job, job->symbols->modules.items[id].name),
                              .build_id = keep_string(job, job->symbols->modules.items[id].build_id),
                              .load_address = load_address,
                              .size = size,
                              .is_on_stack = sw_id_map_get(&job->stack_modules, id)};
    module.has_symbols =
        module.build_id.size && sw_symbol_store_build_version(resolver->symbols, resolver->tenant, module.build_id);
    job->failed |= !SW_VEC_PUSH(&job->detail->modules, module) ||
                   (module.is_on_stack && !sw_id_map_set(&job->stack_modules, id, MODULE_IS_ADDED));
}

static void add_threads_and_modules(builder *job)
{
    const sw_table *crashes = job->tables[SW_TABLE_CRASHES];
    const sw_table *others = job->tables[SW_TABLE_CRASH_THREADS];
    add_thread(job, sw_table_ref(crashes, SW_TRACK, job->row), sw_table_ref(crashes, SW_CRASH_STACK, job->row), true);
    for (size_t row = 0; row < others->rows && !job->failed; row++) {
        if (sw_table_ref(others, SW_CRASH_THREAD_CRASH, row) == job->row + 1)
            add_thread(job, sw_table_ref(others, SW_TRACK, row), sw_table_ref(others, SW_CRASH_THREAD_STACK, row),
                       false);
    }

    /* The modules that the report lists, and then any others that its stack passes through. */
    const sw_table *listed = job->tables[SW_TABLE_CRASH_MODULES];
    for (size_t row = 0; row < listed->rows; row++) {
        if (sw_table_ref(listed, SW_CRASH_MODULE_CRASH, row) == job->row + 1)
            add_module(job, sw_table_ref(listed, SW_CRASH_MODULE_MODULE, row),
                       sw_table_number(listed, SW_CRASH_MODULE_ADDRESS, row),
                       sw_table_number(listed, SW_CRASH_MODULE_SIZE, row));
    }
    for (size_t i = 0; i < sw_id_map_count(&job->stack_modules); i++) {
        if (sw_id_map_at(&job->stack_modules, i).id == MODULE_IS_MISSING)
            add_module(job, (sw_id)sw_id_map_at(&job->stack_modules, i).key, SW_ABSENT, SW_ABSENT);
    }
}

/* Of a key that repeats, the last value counts. */
static void add_annotations(builder *job, sw_id list)
{
    sw_id_map seen = {0};
    for (; list; list = job->symbols->attributes.items[list].previous) {
        const sw_attribute *link = &job->symbols->attributes.items[list];
        if (sw_id_map_get(&seen, link->key))
            continue;
        char digits[SW_ATTRIBUTE_TEXT_SIZE];
        sw_label pair = {keep_string(job, link->key), keep(job, sw_attribute_text(job->symbols, link, digits))};
        job->failed |= !sw_id_map_set(&seen, link->key, 1) || !SW_VEC_PUSH(&job->detail->annotations, pair);
        if (sw_slice_is(pair.name, SW_UNREADABLE_KEY))
            job->detail->unreadable = pair.value;
    }
    sw_id_map_free(&seen);
}

/* Only its minidump has a crash's other threads, and the symbols may have changed too. */
static sw_status add_new_walk(builder *job, sw_error *error)
{
    sw_resolver *resolver = &job->classifier.resolver;
    sw_recording *recording = sw_recording_create();
    if (!recording)
        return SW_FAIL_MEMORY(error);
    sw_status status = sw_report_to_recording(&job->detail->report, SW_REPORT_ALL_THREADS, resolver, recording, error);
    if (status == SW_OK)
        status = sw_recording_name(recording, resolver, error);
    if (status == SW_OK) {
        job->symbols = &recording->interner.symbols;
        for (sw_table_id id = 0; id < SW_TABLES; id++)
            job->tables[id] = &recording->tables[id];
        job->row = 0;
        add_threads_and_modules(job);
    }
    sw_recording_destroy(recording);
    return status;
}

static bool add_event_details(sw_crash_detail *detail)
{
    const sw_report_file *event = sw_crash_report_file(&detail->report, SW_REPORT_EVENT);
    SW_VEC(uint32_t) lines = {0};
    bool has_memory = !event || sw_event_details_open(&detail->event, event->content);
    for (int by_depth = 0; event && by_depth <= !detail->header.has_walk; by_depth++) {
        for (size_t i = 0; has_memory && i < detail->threads.count; i++) {
            sw_crash_thread *thread = &detail->threads.items[i];
            has_memory = SW_VEC_EXTEND(&lines, thread->frames.count);
            for (size_t depth = 0; has_memory && depth < thread->frames.count; depth++)
                lines.items[depth] = thread->frames.items[depth].line;
            has_memory =
                has_memory && sw_event_details_describe(&detail->event, lines.items, &thread->contexts, by_depth);
        }
    }
    SW_VEC_FREE(&lines);
    return has_memory;
}

static sw_status describe(void *context, sw_visit *visit, const sw_table *crashes, sw_error *error)
{
    builder *job = context;
    sw_crash_detail *detail = job->detail;
    size_t variant = 0;
    SW_TRY(sw_crash_classify(&job->classifier, visit, crashes, job->row, &variant, error));
    job->symbols = job->classifier.symbols;
    sw_row crash = sw_table_get(crashes, SW_TABLE_CRASHES, job->row);
    detail->group = job->classifier.variants.items[variant].signature.id;
    detail->title = keep(job, job->classifier.variants.items[variant].title);
    detail->format = keep(job, visit->layout->format);
    detail->name = keep_title(job, (sw_id)crash.cells[SW_NAME], (sw_id)visit->upload->attributes,
                              (sw_id)crash.cells[SW_CRASH_STACK]);
    detail->message = keep_string(job, (sw_id)crash.cells[SW_CRASH_MESSAGE]);
    detail->code = crash.cells[SW_CRASH_CODE];
    detail->address = crash.cells[SW_CRASH_ADDRESS];
    detail->handled = crash.cells[SW_CRASH_FLAGS] & SW_CRASH_HANDLED;
    add_annotations(job, (sw_id)crash.cells[SW_ATTRIBUTES]);

    const sw_selection *selection = sw_scan_selection(visit->scan);
    sw_status status =
        sw_crash_files_read_all(selection->source, selection->tenant, visit->upload->identity, &detail->report, error);
    if (status == SW_ERR_CORRUPT || status == SW_ERR_IO) {
        detail->report.files.count = 0;
        job->failed |=
            sw_key_set_add(&sw_scan_coverage(visit->scan)->unreadable, sw_text("the crash's files")) == SW_NO_KEY;
    } else if (status != SW_OK) {
        return status;
    }
    if (detail->header.has_walk && sw_crash_report_file(&detail->report, SW_REPORT_MINIDUMP))
        return add_new_walk(job, error);

    static const sw_table_id parts[] = {SW_TABLE_TRACKS, SW_TABLE_CRASH_THREADS, SW_TABLE_CRASH_MODULES};
    job->tables[SW_TABLE_CRASHES] = crashes;
    for (size_t i = 0; i < SW_COUNT(parts); i++)
        SW_TRY(sw_visit_read(visit, parts[i], SW_ALL_BITS, &job->tables[parts[i]], error));
    add_threads_and_modules(job);
    return SW_OK;
}

sw_status sw_crash_detail_query(sw_scan *scan, sw_crash_walks *walks, sw_crash_id id, sw_crash_detail *detail,
                                sw_error *error)
{
    const sw_selection *selection = sw_scan_selection(scan);
    builder job = {
        .detail = detail,
        .classifier = {.walks = walks, .resolver = {.symbols = selection->symbols, .tenant = selection->tenant}},
        .row = id.row};
    sw_status status = sw_crash_find(scan, id, describe, &job, &detail->header, error);
    job.failed = job.failed || (status == SW_OK && !add_event_details(detail));
    sw_crash_classifier_free(&job.classifier);
    sw_id_map_free(&job.stack_modules);
    sw_id_map_free(&job.sources);
    return status == SW_OK && job.failed ? SW_FAIL_MEMORY(error) : status;
}

void sw_crash_detail_free(sw_crash_detail *detail)
{
    sw_crash_header_free(&detail->header);
    for (size_t i = 0; i < detail->threads.count; i++) {
        SW_VEC_FREE(&detail->threads.items[i].frames);
        sw_frame_contexts_free(&detail->threads.items[i].contexts);
    }
    sw_event_details_close(&detail->event);
    SW_VEC_FREE(&detail->annotations);
    SW_VEC_FREE(&detail->threads);
    SW_VEC_FREE(&detail->modules);
    sw_crash_report_free(&detail->report);
    sw_key_set_free(&detail->text);
}
