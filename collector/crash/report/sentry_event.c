#include "crash/report/sentry_event.h"

#include "base/id_map.h"
#include "crash/report/log_template.h"
#include "formats/empty_records.h"
#include "formats/sentry/values.h"
#include "model/crash_words.h"

#define TAGS_MAX 256

static sw_json at_path(sw_json value, const char *const *path)
{
    for (; *path; path++)
        value = sw_sentry_get(value, *path);
    return value;
}

#define AT(value, ...) at_path((value), (const char *const[]){__VA_ARGS__, NULL})

static sw_id add_tag(sw_sentry_reader *reader, sw_id list, sw_slice name, sw_json value)
{
    sw_recording *recording = reader->trace.recording;
    if (sw_slice_is(name, SW_INSTANCE_LABEL))
        sw_sentry_set_label(reader, SW_INSTANCE_LABEL, value);
    sw_id text = sw_json_kind_of(value) == SW_JSON_FLAG ? sw_recording_string(recording, sw_json_raw(value))
                                                        : sw_sentry_string(reader, value);
    return text && name.size ? sw_recording_text_attribute(recording, list, sw_recording_string(recording, name), text)
                             : list;
}

/* Tags are an object, or an array of pairs. */
static sw_id read_tags(sw_sentry_reader *reader, sw_json tags)
{
    sw_id list = 0;
    size_t count = 0;
    SW_JSON_EACH_MEMBER (tag, sw_json_kind_of(tags) == SW_JSON_OBJECT ? tags : (sw_json){0}) {
        if (count++ < TAGS_MAX)
            list = add_tag(reader, list, tag.name, tag.value);
    }
    SW_JSON_EACH (tag, sw_json_kind_of(tags) == SW_JSON_ARRAY ? tags : (sw_json){0}) {
        sw_json pair[2];
        sw_json_unpack(sw_sentry_list(tag), pair, 2);
        if (count++ < TAGS_MAX)
            list = add_tag(reader, list, sw_sentry_text(pair[0]), pair[1]);
    }
    if (count > TAGS_MAX)
        SW_RECORDING_REPAIRED(reader->trace.recording, "only the first %d tags were kept", TAGS_MAX);
    return list;
}

static sw_id take_text(sw_sentry_reader *reader, sw_buffer *text)
{
    sw_id id = sw_trace_allocated(&reader->trace, !text->failed)
                   ? sw_recording_string(reader->trace.recording, sw_buffer_slice(text))
                   : 0;
    sw_buffer_free(text);
    return id;
}

/* Appends the event's own message, which is not its exception's. Returns the template, if it has one. */
static sw_slice put_log_message(sw_json root, sw_buffer *out)
{
    sw_json entry = AT(root, "logentry");
    if (!sw_sentry_text(AT(entry, "formatted")).size && !sw_sentry_text(AT(entry, "message")).size)
        entry = AT(root, "message");
    sw_slice template = sw_sentry_text(AT(entry, "message"));
    sw_slice formatted = sw_sentry_text(AT(entry, "formatted"));
    if (formatted.size)
        sw_buffer_put(out, formatted);
    else if (template.size)
        sw_log_template_fill(template, AT(entry, "params"), out);
    else
        sw_buffer_put(out, sw_sentry_text(entry));
    return template;
}

/* Its variables are left for grouping to fill in, except the event's own message, which an exception's displaces. */
static sw_id read_fingerprint(sw_sentry_reader *reader)
{
    sw_buffer joined = {0};
    bool has_message = false;
    SW_JSON_EACH (part, sw_sentry_list(AT(reader->root, "fingerprint"))) {
        sw_buffer_put(&joined, sw_text(joined.size ? ", " : ""));
        size_t size = joined.size;
        if (!has_message && (sw_json_is(part, "{{ message }}") || sw_json_is(part, "{{message}}"))) {
            put_log_message(reader->root, &joined);
            has_message = true;
        }
        if (joined.size == size)
            sw_buffer_put(&joined,
                          sw_json_is(part, "{{default}}") ? sw_text(SW_DEFAULT_FINGERPRINT) : sw_sentry_text(part));
    }
    if (sw_slice_is(sw_buffer_slice(&joined), SW_DEFAULT_FINGERPRINT))
        joined.size = 0;
    return take_text(reader, &joined);
}

sw_status sw_sentry_event_describe(sw_slice event, sw_recording *recording, sw_id *annotations, sw_error *error)
{
    static const struct {
        const char *key;
        const char *path[4];
    } facts[] = {
        {"level", {"level"}},
        {"platform", {"platform"}},
        {"logger", {"logger"}},
        {"transaction", {"transaction"}},
        {"dist", {"dist"}},
        {"user_id", {"user", "id"}},
        {"os", {"contexts", "os", "name"}},
        {"runtime", {"contexts", "runtime", "name"}},
        {"runtime_version", {"contexts", "runtime", "version"}},
        {"trace_id", {"contexts", "trace", "trace_id"}},
        {SW_PROFILER_KEY, {"contexts", "profile", "profiler_id"}},
    };
    sw_sentry_reader reader;
    sw_sentry_open(&reader, event, recording, error);
    recording->start_ns = sw_sentry_time(AT(reader.root, "timestamp"));
    sw_id list = read_tags(&reader, AT(reader.root, "tags"));
    for (size_t i = 0; i < SW_COUNT(facts); i++)
        list =
            sw_with_text(recording, list, facts[i].key, sw_sentry_string(&reader, at_path(reader.root, facts[i].path)));
    *annotations = sw_with_text(recording, list, SW_FINGERPRINT_KEY, read_fingerprint(&reader));
    return sw_sentry_close(&reader);
}

/* Sentry lists code frames outermost first. A stack that is too deep keeps its inner ones. */
static sw_id read_stack(sw_sentry_reader *reader, sw_json holder)
{
    sw_json frames = sw_sentry_list(AT(holder, "stacktrace", "frames"));
    size_t left = sw_json_count(frames);
    sw_id stack = left >= SW_STACK_DEPTH_MAX ? sw_recording_cut_root(reader->trace.recording) : 0;
    SW_JSON_EACH (frame, frames) {
        sw_id code_frame = left-- < SW_STACK_DEPTH_MAX ? sw_sentry_code_frame(reader, frame) : 0;
        if (code_frame)
            stack = sw_intern_stack(&reader->trace.recording->interner, stack, code_frame);
    }
    return stack;
}

static void add_other_thread(sw_sentry_reader *reader, sw_id track, sw_id stack)
{
    sw_recording *recording = reader->trace.recording;
    sw_row row = sw_row_blank(SW_TABLE_CRASH_THREADS);
    row.cells[SW_CRASH_THREAD_CRASH] = (int64_t)recording->tables[SW_TABLE_CRASHES].rows + 1;
    row.cells[SW_TRACK] = track;
    row.cells[SW_CRASH_THREAD_STACK] = stack;
    sw_recording_add(recording, &row);
}

/* `parent` is the exception that it led to, and `parent_number` that one's place in the chain. */
static void add_cause(sw_sentry_reader *reader, sw_json cause, sw_json parent, size_t parent_number)
{
    sw_recording *recording = reader->trace.recording;
    sw_slice type = sw_sentry_text(AT(cause, "type"));
    sw_slice value = sw_sentry_text(AT(cause, "value"));
    sw_buffer name = {0};
    sw_buffer_put(&name, type.size ? type : sw_text("Error"));
    sw_buffer_put(&name, sw_text(value.size ? ": " : ""));
    sw_buffer_put(&name, value);

    sw_id list = sw_with_integer(recording, 0, SW_EXCEPTION_PARENT_KEY, (int64_t)parent_number);
    list = sw_with_text(recording, list, SW_EXCEPTION_MODULE_KEY, sw_sentry_string(reader, AT(cause, "module")));
    if (sw_json_is(AT(cause, "mechanism", "type"), "suppressed"))
        list = sw_with_text(recording, list, SW_EXCEPTION_LINK_KEY, sw_word(recording, SW_LINK_SUPPRESSED));
    else if (sw_sentry_is_true(AT(parent, "mechanism", "is_exception_group")))
        list = sw_with_text(recording, list, SW_EXCEPTION_LINK_KEY, sw_word(recording, SW_LINK_MEMBER));
    sw_row lane = sw_row_blank(SW_TABLE_TRACKS);
    lane.cells[SW_TRACK_KIND] = SW_TRACK_IS_LANE;
    lane.cells[SW_NAME] = take_text(reader, &name);
    lane.cells[SW_ATTRIBUTES] = list;
    sw_id track = sw_recording_add(recording, &lane);
    add_other_thread(reader, track, read_stack(reader, cause));
}

/* Returns the exception that was thrown last, which the list has after its causes. An exception led to the one after
 * it, unless it names another that is later in the list: some releases of Go's SDK name an earlier one. */
static sw_json read_exceptions(sw_sentry_reader *reader)
{
    sw_json stated = AT(reader->root, "exception");
    SW_VEC(sw_json) chain = {0};
    SW_JSON_EACH (exception, sw_sentry_list(stated)) {
        if (sw_json_kind_of(exception) == SW_JSON_OBJECT)
            sw_trace_allocated(&reader->trace, SW_VEC_PUSH(&chain, exception));
    }
    sw_id_map numbers = {0}; /* by the exception's id: 1 + its place, counted from the thrown one */
    for (size_t number = 0; chain.count > 1 && number < chain.count; number++) {
        sw_json exception = chain.items[chain.count - 1 - number];
        size_t named = sw_id_map_get(&numbers, sw_checksum(sw_sentry_text(AT(exception, "mechanism", "parent_id"))));
        size_t parent = (named ? named : number) - 1;
        if (number)
            add_cause(reader, exception, chain.items[chain.count - 1 - parent], parent);
        sw_slice id = sw_sentry_text(AT(exception, "mechanism", "exception_id"));
        if (id.size)
            sw_trace_allocated(&reader->trace, sw_id_map_set(&numbers, sw_checksum(id), (uint32_t)number + 1));
    }
    sw_json thrown = chain.count ? chain.items[chain.count - 1] : stated;
    sw_id_map_free(&numbers);
    SW_VEC_FREE(&chain);
    return thrown;
}

static sw_json find_crashed_thread(sw_json threads, sw_json thrown)
{
    sw_slice id = sw_sentry_text(AT(thrown, "thread_id"));
    sw_json found = {0};
    int best = 0;
    SW_JSON_EACH (thread, threads) {
        bool is_named = id.size && sw_slice_equal(id, sw_sentry_text(AT(thread, "id")));
        int evidence =
            4 * is_named + 2 * sw_sentry_is_true(AT(thread, "crashed")) + sw_sentry_is_true(AT(thread, "current"));
        if (evidence > best) {
            best = evidence;
            found = thread;
        }
    }
    return found;
}

static void read_threads(sw_sentry_reader *reader, sw_json thrown, sw_row *crash)
{
    sw_json threads = sw_sentry_list(AT(reader->root, "threads"));
    sw_json crashed = find_crashed_thread(threads, thrown);
    SW_JSON_EACH (thread, threads) {
        sw_id track = sw_trace_add_thread(&reader->trace, 0, sw_sentry_string(reader, AT(thread, "name")),
                                          AT(thread, "id"), sw_sentry_is_true(AT(thread, "main")));
        if (thread.at == crashed.at)
            crash->cells[SW_TRACK] = track;
        else
            add_other_thread(reader, track, read_stack(reader, thread));
    }
    const sw_json holders[] = {thrown, crashed, reader->root};
    for (size_t i = 0; i < SW_COUNT(holders) && !crash->cells[SW_CRASH_STACK]; i++)
        crash->cells[SW_CRASH_STACK] = read_stack(reader, holders[i]);
}

static void note(sw_sentry_reader *reader, const char *key, sw_slice text)
{
    sw_recording *recording = reader->trace.recording;
    recording->attributes = sw_with_text(recording, recording->attributes, key, sw_recording_string(recording, text));
}

static sw_id read_message(sw_sentry_reader *reader, sw_json thrown)
{
    sw_id value = sw_sentry_string(reader, AT(thrown, "value"));
    if (value)
        return value;
    sw_buffer message = {0};
    sw_slice template = put_log_message(reader->root, &message);
    if (!sw_slice_equal(template, sw_buffer_slice(&message)))
        note(reader, SW_MESSAGE_TEMPLATE_KEY, template);
    return take_text(reader, &message);
}

static void add_modules(sw_sentry_reader *reader, sw_id crash)
{
    for (size_t i = 0; i < reader->images.count; i++) {
        const sw_sentry_image *image = &reader->images.items[i];
        sw_row row = sw_row_blank(SW_TABLE_CRASH_MODULES);
        row.cells[SW_CRASH_MODULE_CRASH] = crash;
        row.cells[SW_CRASH_MODULE_MODULE] = image->module;
        row.cells[SW_CRASH_MODULE_ADDRESS] = (int64_t)image->address;
        row.cells[SW_CRASH_MODULE_SIZE] = image->size ? (int64_t)image->size : SW_ABSENT;
        sw_recording_add(reader->trace.recording, &row);
    }
}

sw_status sw_sentry_event_add_crash(sw_slice event, sw_recording *recording, sw_error *error)
{
    sw_sentry_reader reader;
    sw_sentry_open(&reader, event, recording, error);
    reader.marks_application = true;
    sw_json thrown = read_exceptions(&reader);
    sw_slice platform = sw_sentry_text(AT(reader.root, "platform"));
    note(&reader, SW_EVENT_PLATFORM_KEY, platform.size ? platform : sw_text("other"));
    note(&reader, SW_EXCEPTION_MODULE_KEY, sw_sentry_text(AT(thrown, "module")));
    note(&reader, SW_ERROR_CODE_KEY, sw_sentry_text(AT(thrown, "mechanism", "meta", "ns_error", "code")));
    sw_row crash = sw_row_blank(SW_TABLE_CRASHES);
    crash.cells[SW_CRASH_MESSAGE] = read_message(&reader, thrown);
    crash.cells[SW_NAME] = sw_sentry_string(&reader, AT(thrown, "type"));
    if (!crash.cells[SW_NAME] && crash.cells[SW_CRASH_MESSAGE])
        crash.cells[SW_NAME] = sw_word(recording, SW_MESSAGE_CRASH);
    sw_json handled = AT(thrown, "mechanism", "handled");
    if (sw_sentry_is_true(handled) || (!sw_sentry_is_false(handled) && !sw_json_is(AT(reader.root, "level"), "fatal")))
        crash.cells[SW_CRASH_FLAGS] = SW_CRASH_HANDLED;
    read_threads(&reader, thrown, &crash);
    add_modules(&reader, sw_recording_add(recording, &crash));
    return sw_sentry_close(&reader);
}

sw_status sw_sentry_event_check(sw_crash_report *report, sw_error *error)
{
    const sw_report_file *event = sw_crash_report_file(report, SW_REPORT_EVENT);
    if (!event)
        return SW_OK;
    SW_TRY_AT(sw_empty_records_check(event->content, error), error, "the event");
    sw_json_document document;
    sw_json root = sw_json_open(&document, event->content, 0, error);
    bool is_object = sw_json_kind_of(root) == SW_JSON_OBJECT;
    if (!report->event_id.size && !sw_crash_report_set_event_id(report, sw_sentry_text(AT(root, "event_id"))))
        sw_json_fail_memory(&document);
    sw_status status = sw_json_close(&document);
    if (status == SW_OK && !is_object)
        status = SW_FAIL(error, SW_ERR_MALFORMED, "it is not a JSON object");
    if (status == SW_OK || status == SW_ERR_MEMORY)
        return status;
    sw_error_locate(error, "the event");
    report->files.items[event - report->files.items].kind = SW_REPORT_ATTACHMENT;
    return sw_crash_report_file(report, SW_REPORT_MINIDUMP) ? SW_OK : status;
}
