#include "crash/report/to_recording.h"

#include "base/clock.h"
#include "base/trusted_clock.h"
#include "crash/minidump/to_recording.h"
#include "crash/report/sentry_event.h"
#include "formats/common/words.h"
#include "model/crash_words.h"
#include "model/finish.h"

/* With an event's tags and a dump's own annotations, these stay below SW_ATTRIBUTES_MAX. */
#define ANNOTATIONS_MAX 400
/* A device without a clock counts from 1970. Such a time must not be taken for a recent one in another unit. */
#define UNSET_CLOCK_UNTIL_NS (365 * SW_DAY)
/* No symbols have this stamp. */
#define STALE_STAMP 1

void sw_walk_stamp_add(sw_walk_stamp *stamp, const sw_resolver *resolver, sw_slice build_id)
{
    if (build_id.size == 0 || sw_slice_equal(build_id, stamp->last_build_id))
        return;
    stamp->last_build_id = build_id;
    uint64_t version = sw_symbol_store_build_version(resolver->symbols, resolver->tenant, build_id);
    stamp->failed |= version && !SW_VEC_PUSH(&stamp->versions, version);
}

static int compare_versions(const void *left, const void *right)
{
    return SW_ORDER(*(const uint64_t *)left, *(const uint64_t *)right);
}

sw_status sw_walk_stamp_finish(sw_walk_stamp *stamp, int64_t *value, sw_error *error)
{
    SW_VEC_SORT(&stamp->versions, compare_versions);
    sw_identity joined = {0};
    for (size_t i = 0; i < stamp->versions.count; i++) {
        if (i == 0 || stamp->versions.items[i] != stamp->versions.items[i - 1])
            joined = sw_identity_add_number(joined, (int64_t)stamp->versions.items[i]);
    }
    *value = (int64_t)(joined.low >> 2 << 1);
    SW_VEC_FREE(&stamp->versions);
    return stamp->failed ? SW_FAIL_MEMORY(error) : SW_OK;
}

sw_status sw_walk_stamp_of(const sw_resolver *resolver, const sw_symbols *symbols, sw_id stack, int64_t *value,
                           sw_error *error)
{
    sw_walk_stamp stamp = {0};
    for (; stack; stack = symbols->stacks.items[stack].parent) {
        sw_id module = symbols->code_frames.items[symbols->stacks.items[stack].code_frame].module;
        sw_walk_stamp_add(&stamp, resolver, sw_symbols_string(symbols, symbols->modules.items[module].build_id));
    }
    return sw_walk_stamp_finish(&stamp, value, error);
}

typedef struct {
    const sw_crash_report *report;
    const sw_report_file *event; /* either may be NULL */
    const sw_report_file *dump_file;
    sw_recording *recording;
    sw_resolver *resolver;
    sw_id annotations;
    sw_minidump dump;
    bool has_dump;
    sw_error problem; /* why it has none, though it has the file */
} builder;

static void annotate(builder *job, sw_slice name, sw_slice value)
{
    sw_recording *recording = job->recording;
    if (name.size && value.size)
        job->annotations = sw_recording_text_attribute(
            recording, job->annotations, sw_recording_string(recording, name), sw_recording_string(recording, value));
}

/* Sets a label that is not set yet from the first of these annotations that there is. */
static sw_status label_from(builder *job, const char *label, const char *const *names, sw_error *error)
{
    sw_recording *recording = job->recording;
    for (size_t i = 0; i < recording->labels.count; i++) {
        if (sw_slice_is(recording->labels.items[i].name, label))
            return SW_OK;
    }
    const sw_symbols *symbols = &recording->interner.symbols;
    const sw_attribute *found = NULL;
    for (; *names && !found && !sw_recording_failed(recording); names++)
        found = sw_attribute_find(symbols, job->annotations, sw_text(*names));
    return found ? sw_recording_set_label(recording, sw_text(label), sw_symbols_string(symbols, found->value), error)
                 : SW_OK;
}

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

static sw_status describe(builder *job, sw_error *error)
{
    const sw_crash_report *report = job->report;
    sw_recording *recording = job->recording;
    recording->layout.format = sw_text(job->dump_file ? "minidump" : "sentry");
    if (job->event)
        SW_TRY(sw_sentry_event_describe(job->event->content, recording, &job->annotations, error));
    if (job->has_dump && job->dump.time_ns && recording->start_ns == SW_ABSENT)
        recording->start_ns = job->dump.time_ns;
    if (recording->start_ns != SW_ABSENT && recording->start_ns < UNSET_CLOCK_UNTIL_NS) {
        SW_RECORDING_REPAIRED(recording, "the reporter's clock had not been set, so the report's arrival was used");
        recording->start_ns = SW_ABSENT;
    }
    for (size_t i = 0; job->has_dump && i < job->dump.annotations.count; i++)
        annotate(job, job->dump.annotations.items[i].name, job->dump.annotations.items[i].value);
    for (size_t i = 0; i < report->annotations.count && i < ANNOTATIONS_MAX; i++)
        annotate(job, report->annotations.items[i].name, report->annotations.items[i].value);
    if (report->annotations.count > ANNOTATIONS_MAX)
        SW_RECORDING_REPAIRED(recording, "only the first %d annotations were kept", ANNOTATIONS_MAX);
    annotate(job, sw_text("event_id"), report->event_id);
    annotate(job, sw_text(SW_UNREADABLE_KEY), sw_text(job->problem.detail));

    /* In Electron, `ver` is Electron's own version. */
    SW_TRY(label_from(job, SW_VERSION_LABEL, NAMES("sentry[release]", "_version", "ver", "version", "Version"), error));
    SW_TRY(label_from(job, "environment", NAMES("sentry[environment]", "environment"), error));
    return label_from(job, SW_INSTANCE_LABEL, NAMES(SW_INSTANCE_LABEL, "guid"), error);
}

static void set_cell(builder *job, size_t column, int64_t value)
{
    sw_table *crashes = &job->recording->tables[SW_TABLE_CRASHES];
    if (crashes->rows == 0 || !sw_table_set(crashes, SW_TABLE_CRASHES, column, 0, value))
        sw_recording_fail(job->recording);
}

static sw_id get_cell(const builder *job, size_t column)
{
    return sw_table_ref(&job->recording->tables[SW_TABLE_CRASHES], column, 0);
}

static sw_status walk_dump(builder *job, sw_report_depth depth, sw_error *error)
{
    sw_recording *recording = job->recording;
    sw_resolver *resolver = job->resolver;
    if (depth == SW_REPORT_CRASHED_THREAD) {
        job->dump.threads.items[0] = job->dump.threads.items[job->dump.crashed_thread];
        job->dump.threads.count = 1;
        job->dump.crashed_thread = 0;
    }
    uint64_t version = sw_symbol_store_version(resolver->symbols, resolver->tenant);
    SW_TRY(sw_minidump_add_crash(&job->dump, resolver, recording, error));
    if (sw_recording_failed(recording))
        return SW_FAIL_MEMORY(error);
    int64_t stamp = 0;
    SW_TRY(sw_walk_stamp_of(resolver, &recording->interner.symbols, get_cell(job, SW_CRASH_STACK), &stamp, error));
    /* A walk without symbols that could not be read just then is to be done again. */
    if (version != sw_symbol_store_version(resolver->symbols, resolver->tenant) || resolver->unreadable.keys.count)
        stamp = STALE_STAMP;
    recording->attributes = sw_with_integer(recording, recording->attributes, SW_WALK_STAMP_KEY, stamp);

    const sw_symbols *symbols = &recording->interner.symbols;
    for (sw_id link = get_cell(job, SW_ATTRIBUTES); link; link = symbols->attributes.items[link].previous) {
        sw_attribute copy = symbols->attributes.items[link];
        copy.previous = job->annotations;
        job->annotations = sw_intern_attribute(&recording->interner, copy);
    }
    return SW_OK;
}

/* An event that comes with a minidump may have been made on the spot, with the binaries at hand, and then knows more
 * than a walk of the dump does. Otherwise it only describes the process. */
static sw_status add_crash(builder *job, sw_report_depth depth, sw_error *error)
{
    sw_recording *recording = job->recording;
    if (job->event) {
        SW_TRY(sw_sentry_event_add_crash(job->event->content, recording, error));
        bool has_callers = recording->interner.symbols.stacks.items[get_cell(job, SW_CRASH_STACK)].parent;
        if (job->has_dump && has_callers && job->dump.has_exception) {
            set_cell(job, SW_CRASH_CODE, job->dump.code);
            set_cell(job, SW_CRASH_ADDRESS, (int64_t)job->dump.address);
        }
        if (!job->dump_file && !get_cell(job, SW_NAME))
            set_cell(job, SW_NAME, sw_word(recording, SW_MESSAGE_CRASH));
        if (!job->dump_file || (has_callers && get_cell(job, SW_NAME)))
            return SW_OK;
        for (sw_table_id id = 0; id < SW_TABLES; id++) {
            sw_table_free(&recording->tables[id]);
            recording->tables[id] = (sw_table){0};
        }
    }
    if (job->has_dump)
        return walk_dump(job, depth, error);
    sw_row crash = sw_row_blank(SW_TABLE_CRASHES);
    crash.cells[SW_NAME] = sw_word(recording, SW_UNREADABLE_CRASH);
    crash.cells[SW_CRASH_MESSAGE] = sw_recording_string(recording, sw_text(job->problem.detail));
    sw_recording_add(recording, &crash);
    return SW_OK;
}

static sw_status read_dump(builder *job, sw_error *error)
{
    sw_slice problem = job->report->problem;
    sw_status status =
        problem.size ? SW_FAIL(&job->problem, SW_ERR_MALFORMED, "%.*s", (int)problem.size, (const char *)problem.data)
                     : sw_minidump_read(job->dump_file->content, &job->dump, &job->problem);
    job->has_dump = status == SW_OK;
    if (job->has_dump)
        job->problem.detail[0] = '\0';
    return status == SW_ERR_MEMORY ? SW_FAIL_MEMORY(error) : SW_OK;
}

static sw_status build(builder *job, sw_report_depth depth, sw_error *error)
{
    if (job->dump_file && depth != SW_REPORT_HEAD)
        SW_TRY(read_dump(job, error));
    SW_TRY(describe(job, error));
    if (depth != SW_REPORT_HEAD) {
        SW_TRY(add_crash(job, depth, error));
        set_cell(job, SW_TIME, 0);
        set_cell(job, SW_ATTRIBUTES, job->annotations);
    }

    const sw_crash_report *report = job->report;
    sw_identity digest = sw_crash_report_digest(report);
    sw_slice id = report->event_id.size ? report->event_id : report->key;
    job->recording->key = id.size ? sw_identity_add(sw_identity_add((sw_identity){0}, sw_text("crash")), id) : digest;
    sw_upload_options options = sw_upload_options_default(job->resolver->tenant, report->arrival_ns);
    options.latest_ns = sw_clock_latest();
    options.service = report->service;
    options.labels = report->labels.items;
    options.label_count = report->labels.count;
    options.start_ns = report->time_ns ? report->time_ns : SW_ABSENT;
    return sw_recording_finish(job->recording, &options, digest, error);
}

sw_status sw_report_to_recording(const sw_crash_report *report, sw_report_depth depth, sw_resolver *resolver,
                                 sw_recording *recording, sw_error *error)
{
    builder job = {.report = report,
                   .event = sw_crash_report_file(report, SW_REPORT_EVENT),
                   .dump_file = sw_crash_report_file(report, SW_REPORT_MINIDUMP),
                   .recording = recording,
                   .resolver = resolver};
    sw_status status = build(&job, depth, error);
    sw_minidump_free(&job.dump);
    return status;
}
