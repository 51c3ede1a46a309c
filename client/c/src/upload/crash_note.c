#include "upload/crash_note.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zstd.h>

#include "base/intern.h"
#include "base/system.h"
#include "recording.pb-c.h"

#define CODE_FRAMES_MAX (SW_CRASH_DEPTH_MAX + SW_CRASH_THREAD_ADDRESSES_MAX + 1 + SW_CRASH_THREADS_MAX)
#define STRINGS_MAX (CODE_FRAMES_MAX + 2 * SW_CRASH_MODULES_MAX + SW_CRASH_THREADS_MAX + 3)

/* Sets an optional field. */
#define SET(message, field, value) ((message).has_##field = true, (message).field = (value))

/* NOLINTBEGIN(bugprone-macro-parentheses): `type` and `field` are names. */

/* Rows, and the pointers to them that protobuf-c wants. */
#define TABLE(type, capacity)     \
    struct {                      \
        type rows[capacity];      \
        type *pointers[capacity]; \
    }

#define ADD_ROW(report, message, field, row)                                                        \
    ((message).field = (report)->field.pointers, (report)->field.rows[(message).n_##field] = (row), \
     (message).field[(message).n_##field] = &(report)->field.rows[(message).n_##field],             \
     (uint32_t)++(message).n_##field)
/* NOLINTEND(bugprone-macro-parentheses) */

typedef struct {
    const sw_crash_note *note;
    Stackwell__V1__Recording recording;
    sw_intern_table texts;
    sw_elf_names names[SW_CRASH_MODULES_MAX];
    ProtobufCBinaryData strings[STRINGS_MAX];
    TABLE(Stackwell__V1__Label, SW_OPTIONS_LABELS_MAX) labels;
    TABLE(Stackwell__V1__Module, SW_CRASH_MODULES_MAX) modules;
    TABLE(Stackwell__V1__Function, CODE_FRAMES_MAX) functions;
    TABLE(Stackwell__V1__CodeFrame, CODE_FRAMES_MAX) code_frames;
    TABLE(Stackwell__V1__Track, 1 + SW_CRASH_THREADS_MAX) tracks;
    TABLE(Stackwell__V1__Crash__Thread, SW_CRASH_THREADS_MAX) other_threads;
    uint32_t stack_from[SW_CRASH_THREAD_ADDRESSES_MAX]; /* the stack that starts at each of the threads' addresses */
    TABLE(Stackwell__V1__Crash, 1) crashes;
    Stackwell__V1__Crash__Thread thread;
    Stackwell__V1__Stacks stacks;
    uint32_t parent_distances[CODE_FRAMES_MAX];
    uint32_t stack_code_frames[CODE_FRAMES_MAX];
} crash_report;

static void append_text(sw_bytes *bytes, const char *text)
{
    sw_bytes_append(bytes, text, strlen(text) + 1);
}

void sw_crash_note_begin(const sw_options *options, sw_bytes *note)
{
    sw_crash_note *fixed = sw_bytes_extend(note, offsetof(sw_crash_note, identity));
    if (!fixed)
        return;
    memset(fixed, 0, offsetof(sw_crash_note, identity));
    fixed->version = SW_CRASH_NOTE_VERSION;
    fixed->id[0] = sw_random();
    fixed->id[1] = sw_random();
    fixed->process_id = getpid();
    append_text(note, options->texts[SW_OPTION_SERVICE]);
    append_text(note, options->texts[SW_OPTION_INSTANCE]);
    for (size_t at = 0; at < options->label_count; at++) {
        append_text(note, options->labels[at].name);
        append_text(note, options->labels[at].value);
    }
}

void sw_crash_note_migrate(sw_bytes *note)
{
    size_t old_end = offsetof(sw_crash_note, modules[32]);
    size_t new_end = offsetof(sw_crash_note, identity);
    if (note->size <= old_end || ((sw_crash_note *)note->data)->version != UINT32_C(0x53574e01) ||
        !sw_bytes_extend(note, new_end - old_end))
        return;
    char *bytes = note->data;
    memmove(bytes + new_end, bytes + old_end, note->size - new_end);
    memset(bytes + old_end, 0, new_end - old_end);
    ((sw_crash_note *)note->data)->version = SW_CRASH_NOTE_VERSION;
}

#define ENDS(text) (memchr((text), 0, sizeof(text)) != NULL)

bool sw_crash_note_is_valid(const sw_crash_note *note, size_t size)
{
    if (size <= sizeof *note || note->version != SW_CRASH_NOTE_VERSION || ((const char *)note)[size - 1] ||
        note->depth > SW_CRASH_DEPTH_MAX || note->module_count > SW_CRASH_MODULES_MAX || !ENDS(note->thread_name) ||
        note->thread_count > SW_CRASH_THREADS_MAX || !ENDS(note->panic_name) || !ENDS(note->panic_message))
        return false;
    for (const sw_crash_thread *thread = note->threads; thread < note->threads + note->thread_count; thread++) {
        if (!ENDS(thread->name) || (uint64_t)thread->first + thread->depth > SW_CRASH_THREAD_ADDRESSES_MAX)
            return false;
    }
    for (size_t at = 0; at < note->module_count; at++) {
        if (!ENDS(note->modules[at].path) || !ENDS(note->modules[at].build_id))
            return false;
    }
    return true;
}

static uint32_t add_string(crash_report *report, const char *text)
{
    return text && *text ? sw_intern(&report->texts, text, strlen(text)) : 0;
}

static ProtobufCBinaryData take_text(const char **at, const char *end)
{
    ProtobufCBinaryData text = {*at < end ? strlen(*at) : 0, (uint8_t *)*at};
    *at += *at < end ? text.len + 1 : 0;
    return text;
}

static void add_identity(crash_report *report, const char *end)
{
    Stackwell__V1__Recording *recording = &report->recording;
    const char *at = report->note->identity;
    SET(*recording, batch_id, ((ProtobufCBinaryData){sizeof report->note->id, (uint8_t *)report->note->id}));
    SET(*recording, start_unix_ns, report->note->time_unix_ns);
    SET(*recording, duration_ns, 0);
    SET(*recording, service, take_text(&at, end));
    SET(*recording, instance, take_text(&at, end));
    while (at < end && recording->n_labels < SW_OPTIONS_LABELS_MAX) {
        Stackwell__V1__Label label = STACKWELL__V1__LABEL__INIT;
        SET(label, name, take_text(&at, end));
        SET(label, value, take_text(&at, end));
        (void)ADD_ROW(report, *recording, labels, label);
    }
}

/* A file that was replaced since has another build id, and gives no names. */
static void add_modules(crash_report *report)
{
    for (size_t at = 0; at < report->note->module_count; at++) {
        const sw_crash_module *loaded = &report->note->modules[at];
        Stackwell__V1__Module module = STACKWELL__V1__MODULE__INIT;
        SET(module, name, add_string(report, loaded->path));
        SET(module, build_id, add_string(report, loaded->build_id));
        (void)ADD_ROW(report, report->recording, modules, module);
        report->names[at] = sw_elf_names_load(loaded->path, loaded->build_id);
    }
}

static Stackwell__V1__CodeFrame describe_address(crash_report *report, uint64_t address)
{
    Stackwell__V1__CodeFrame code_frame = STACKWELL__V1__CODE_FRAME__INIT;
    SET(code_frame, offset, address);
    for (uint32_t at = 0; at < report->note->module_count && !code_frame.module; at++) {
        const sw_crash_module *module = &report->note->modules[at];
        if (address < module->start || address >= module->end)
            continue;
        SET(code_frame, module, at + 1);
        code_frame.offset = address - module->start + module->file_offset;
        Stackwell__V1__Function function = STACKWELL__V1__FUNCTION__INIT;
        const char *name = sw_elf_names_find(&report->names[at], module->path, address - module->load_bias);
        SET(function, name, add_string(report, name));
        if (function.name)
            SET(code_frame, function, ADD_ROW(report, report->recording, functions, function));
    }
    return code_frame;
}

/* Returns the longer stack. */
static uint32_t push_code_frame(crash_report *report, uint32_t stack, Stackwell__V1__CodeFrame code_frame)
{
    uint32_t number = ADD_ROW(report, report->recording, code_frames, code_frame);
    report->parent_distances[number - 1] = number - stack;
    report->stack_code_frames[number - 1] = number;
    report->stacks.n_parent_distances = report->stacks.n_code_frames = number;
    return number;
}

static uint32_t add_stack(crash_report *report, const uint64_t *addresses, size_t depth, bool cut)
{
    uint32_t stack = 0;
    if (report->recording.n_code_frames + depth >= CODE_FRAMES_MAX)
        return stack;
    if (cut) {
        Stackwell__V1__CodeFrame mark = STACKWELL__V1__CODE_FRAME__INIT;
        SET(mark, cut, true);
        stack = push_code_frame(report, stack, mark);
    }
    while (depth--) {
        Stackwell__V1__CodeFrame code_frame = describe_address(report, addresses[depth]);
        if (!depth)
            SET(code_frame, trust, STACKWELL__V1__CODE_FRAME__TRUST__TRUST_CONTEXT);
        stack = push_code_frame(report, stack, code_frame);
    }
    return stack;
}

static Stackwell__V1__Crash__Thread describe_thread(crash_report *report, int32_t id, const char *name, uint32_t stack)
{
    Stackwell__V1__Track track = STACKWELL__V1__TRACK__INIT;
    SET(track, name, add_string(report, name));
    SET(track, process_id, report->note->process_id);
    SET(track, thread_id, id);
    SET(track, main, id == report->note->process_id);
    Stackwell__V1__Crash__Thread thread = STACKWELL__V1__CRASH__THREAD__INIT;
    SET(thread, track, ADD_ROW(report, report->recording, tracks, track));
    SET(thread, stack, stack);
    return thread;
}

static uint32_t stack_of(crash_report *report, const sw_crash_thread *thread)
{
    if (thread->state != SW_CRASH_THREAD_WALKED || !thread->depth)
        return add_stack(report, NULL, 0, true);
    uint32_t *stack = &report->stack_from[thread->first];
    if (!*stack)
        *stack = add_stack(report, report->note->thread_addresses + thread->first, thread->depth, thread->cut);
    return *stack;
}

static void add_threads(crash_report *report, Stackwell__V1__Crash *crash)
{
    const sw_crash_note *note = report->note;
    stackwell__v1__stacks__init(&report->stacks);
    report->stacks.parent_distances = report->parent_distances;
    report->stacks.code_frames = report->stack_code_frames;
    report->recording.stacks = &report->stacks;
    report->thread = describe_thread(report, note->thread_id, note->thread_name,
                                     add_stack(report, note->addresses, note->depth, note->cut));
    crash->crashed = &report->thread;
    for (const sw_crash_thread *other = note->threads; other < note->threads + note->thread_count; other++) {
        if (other->state != SW_CRASH_THREAD_LEFT_OUT)
            (void)ADD_ROW(report, *crash, other_threads,
                          describe_thread(report, other->id, other->name, stack_of(report, other)));
    }
}

static const char *explain(const sw_crash_note *note)
{
    if (note->signal == SIGKILL)
        return "killed from outside, as by the kernel when memory runs out";
    if (!note->thread_id)
        return "the process saved no stack";
    if (note->overflowed)
        return "stack overflow";
    return note->code == SI_USER ? "sent with kill(), and not caused by a fault" : sigdescr_np(note->signal);
}

static void add_crash(crash_report *report)
{
    const sw_crash_note *note = report->note;
    const char *abbreviation = sigabbrev_np(note->signal);
    char name[32];
    snprintf(name, sizeof name, "SIG%s", abbreviation ? abbreviation : "UNKNOWN");

    Stackwell__V1__Crash crash = STACKWELL__V1__CRASH__INIT;
    SET(crash, time_ns, 0);
    SET(crash, id, note->id[0] >> 1);
    bool is_panic = note->thread_id && *note->panic_name;
    SET(crash, name, add_string(report, is_panic ? note->panic_name : name));
    SET(crash, message, add_string(report, is_panic ? note->panic_message : explain(note)));
    SET(crash, handled, false);
    if (note->thread_id) {
        if (!is_panic)
            SET(crash, code, note->code);
        if (note->code > 0)
            SET(crash, address, note->fault_address);
        add_modules(report);
        add_threads(report, &crash);
    }
    (void)ADD_ROW(report, report->recording, crashes, crash);
}

static bool pack(crash_report *report, sw_bytes *body)
{
    Stackwell__V1__Recording *recording = &report->recording;
    recording->strings = report->strings;
    recording->n_strings = report->texts.count;
    for (uint32_t at = 0; at < report->texts.count; at++)
        report->strings[at].data = (uint8_t *)sw_intern_key(&report->texts, at + 1, &report->strings[at].len);

    size_t size = stackwell__v1__recording__get_packed_size(recording);
    uint8_t *plain = malloc(size);
    void *room = sw_bytes_extend(body, ZSTD_compressBound(size));
    bool packed = plain && room && !report->texts.failed;
    if (packed) {
        stackwell__v1__recording__pack(recording, plain);
        body->size = ZSTD_compress(room, body->size, plain, size, 1);
    }
    free(plain);
    return packed && !ZSTD_isError(body->size);
}

bool sw_crash_note_encode(const sw_crash_note *note, size_t size, sw_bytes *body)
{
    *body = (sw_bytes){0};
    crash_report *report = calloc(1, sizeof *report);
    if (!report)
        return false;
    report->note = note;
    stackwell__v1__recording__init(&report->recording);
    add_identity(report, (const char *)note + size);
    add_crash(report);
    bool encoded = pack(report, body);
    if (!encoded)
        sw_bytes_free(body);
    for (size_t at = 0; at < note->module_count; at++)
        sw_elf_names_free(&report->names[at]);
    sw_intern_free(&report->texts);
    free(report);
    return encoded;
}
