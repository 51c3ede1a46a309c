#include "api/v1/crash_json.h"

#include <inttypes.h>
#include <stdio.h>

#include "api/v1/crash_event_json.h"
#include "api/v1/grouping_json.h"
#include "api/v1/query_json.h"
#include "base/clock.h"
#include "base/utf8.h"
#include "formats/export/row_writer.h"
#include "model/crash_words.h"
#include "query/scan/grouping.h"

#define FILE_NAME_BYTES_MAX 1024

/* These three write null for what is not known. */
static void put_known(sw_json_writer *json, const char *name, sw_slice text)
{
    if (text.size)
        sw_json_put_string(json, name, text);
    else
        sw_json_put_null(json, name);
}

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

static void put_id(sw_json_writer *json, const char *name, sw_identity id, uint64_t row)
{
    char text[SW_IDENTITY_TEXT_SIZE + SW_SUM_TEXT_SIZE];
    sw_identity_format(id, text);
    if (row)
        (void)snprintf(text + SW_IDENTITY_TEXT_SIZE - 1, SW_SUM_TEXT_SIZE, "-%" PRIu64, row);
    sw_json_put_text(json, name, text);
}

static void write_place(const sw_crash_frame *frame, sw_json_writer *json)
{
    put_known(json, "function", frame->function);
    put_known(json, "file", frame->file);
    put_number(json, "line", frame->line ? frame->line : SW_ABSENT);
    put_known(json, "module", frame->module);
}

static void put_time(sw_json_writer *json, const char *name, int64_t time_ns)
{
    put_number(json, name, time_ns ? time_ns : SW_ABSENT);
}

void sw_group_decision_write(sw_identity id, const sw_group_decision *decision, sw_json_writer *json)
{
    put_id(json, "id", id, 0);
    sw_json_put_text(json, "state", sw_group_state_names[sw_group_state_of(decision)]);
    put_known(json, "resolved_in", decision->resolved_in);
    put_known(json, "note", decision->note);
    put_time(json, "decided_ns", decision->decided_ns);
    put_time(json, "returned_ns", decision->returned_ns);
}

static void write_points(sw_crash_tally_run points, sw_json_writer *json)
{
    sw_json_open_array(json, "points");
    for (size_t i = 0; i < points.count; i++) {
        sw_json_open_object(json, NULL);
        sw_json_put_real(json, "time", (double)((long double)points.items[i].key / SW_SECOND));
        sw_json_put_integer(json, "count", points.items[i].count);
        sw_json_close_object(json);
    }
    sw_json_close_array(json);
}

static void put_title(sw_json_writer *json, sw_slice title)
{
    sw_json_put_string(json, "title", title.size ? title : sw_text("(its crashes have expired)"));
}

static void write_group(const sw_crash_groups *groups, const sw_crash_group *group, sw_json_writer *json)
{
    const sw_crash_variant *variant = group->variant;
    sw_group_decision_write(group->id, &group->decision, json);
    put_title(json, variant->title);
    sw_json_put_integer(json, "count", group->count);
    sw_json_put_integer(json, "unhandled", group->unhandled);
    put_number(json, "instances", group->instances ? group->instances : SW_ABSENT);
    sw_json_put_integer(json, "users", group->users);
    sw_json_put_string(json, SW_SERVICE_LABEL, groups->services.items[group->service].name);
    put_known(json, "name", variant->name);
    put_known(json, "message", group->message);
    write_place(&variant->signature.top, json);
    sw_json_open_array(json, "signature");
    for (size_t i = 0; i < variant->signature.part_count; i++)
        sw_json_put_string(json, NULL, variant->signature.parts[i]);
    sw_json_close_array(json);
    sw_json_put_bool(json, "needs_symbols", variant->signature.needs_symbols);
    sw_json_put_bool(json, "unreadable", sw_slice_is(variant->name, SW_UNREADABLE_CRASH));
    sw_json_put_integer(json, "first_seen_ns", group->first_ns);
    put_number(json, "last_seen_ns", group->count ? group->latest.time_ns : SW_ABSENT);
    if (group->count)
        put_id(json, "latest_crash", group->latest.id.upload, group->latest.id.row);
    else
        sw_json_put_null(json, "latest_crash");

    const sw_release *releases = groups->services.items[group->service].releases.all.items;
    sw_json_open_array(json, "releases");
    for (size_t i = 0; i < group->releases.count; i++) {
        sw_json_open_object(json, NULL);
        sw_json_put_string(json, "version", releases[group->releases.items[i].key - 1].version);
        sw_json_put_integer(json, "count", group->releases.items[i].count);
        sw_json_close_object(json);
    }
    sw_json_close_array(json);
    put_known(json, "first_release", group->first_release ? releases[group->first_release - 1].version : sw_text(""));
    sw_json_put_bool(json, "new_in_release", group->is_new);
    sw_json_open_array(json, "merged");
    for (const sw_merged_group *merged = group->merged; merged; merged = merged->next) {
        sw_json_open_object(json, NULL);
        put_id(json, "id", merged->id, 0);
        put_title(json, merged->title);
        sw_json_close_object(json);
    }
    sw_json_close_array(json);
    if (groups->spec.step_ns)
        write_points(group->points, json);
}

static void write_line(sw_slice service, sw_crash_tally_run points, sw_json_writer *json)
{
    if (points.count == 0)
        return;
    sw_json_open_object(json, NULL);
    sw_json_open_object(json, "labels");
    if (service.size)
        sw_json_put_string(json, SW_SERVICE_LABEL, service);
    sw_json_close_object(json);
    write_points(points, json);
    sw_json_close_object(json);
}

static void write_series(const sw_crash_groups *groups, sw_json_writer *json)
{
    sw_json_put_integer(json, "step_ns", groups->spec.step_ns);
    sw_json_open_array(json, "series");
    for (size_t i = 0; i < groups->services.count; i++)
        write_line(groups->services.items[i].name, groups->services.items[i].points, json);
    write_line(sw_text(""), groups->other_points, json);
    sw_json_close_array(json);
}

void sw_crash_groups_write(const sw_crash_groups *groups, size_t offset, size_t limit, sw_json_writer *json)
{
    sw_json_put_integer(json, "count", groups->count);
    sw_json_put_integer(json, "unhandled", groups->unhandled);
    sw_json_put_integer(json, "group_count", groups->groups.count);
    sw_json_open_object(json, "states");
    for (size_t state = 0; state < SW_GROUP_STATES; state++)
        sw_json_put_integer(json, sw_group_state_names[state], groups->in_state[state]);
    sw_json_close_object(json);
    sw_json_open_array(json, "groups");
    for (size_t i = offset; i < groups->groups.count && i - offset < limit; i++) {
        sw_json_open_object(json, NULL);
        write_group(groups, &groups->groups.items[i], json);
        sw_json_close_object(json);
    }
    sw_json_close_array(json);
    if (groups->spec.step_ns)
        write_series(groups, json);
}

void sw_crash_group_write(const sw_crash_groups *groups, size_t offset, sw_json_writer *json)
{
    write_group(groups, &groups->groups.items[0], json);
    sw_crash_explanation_write(&groups->groups.items[0].variant->signature.explanation, json);
    sw_json_open_array(json, "crashes");
    for (size_t i = offset; i < groups->listed.count; i++) {
        const sw_listed_crash *crash = &groups->listed.items[i];
        sw_json_open_object(json, NULL);
        put_id(json, "id", crash->at.id.upload, crash->at.id.row);
        sw_json_put_integer(json, "time_ns", crash->at.time_ns);
        sw_labels_write(sw_buffer_slice(&crash->labels), "labels", json);
        put_known(json, "message", sw_buffer_slice(&crash->message));
        sw_json_put_bool(json, "handled", crash->handled);
        sw_json_close_object(json);
    }
    sw_json_close_array(json);
}

static void write_thread(const sw_crash_thread *thread, bool crashed, sw_json_writer *json)
{
    static const char *const trusts[8] = {"", "context", "cfi", "frame_pointer", "scan", "", "", ""};
    sw_json_open_object(json, NULL);
    put_known(json, "name", thread->name);
    put_number(json, "thread_id", thread->id);
    sw_json_put_bool(json, "crashed", crashed);
    sw_json_put_bool(json, "cause", thread->is_cause);
    sw_json_open_array(json, "code_frames");
    for (size_t i = 0; i < thread->frames.count; i++) {
        const sw_crash_frame *frame = &thread->frames.items[i];
        sw_json_open_object(json, NULL);
        write_place(frame, json);
        put_known(json, "scope", frame->scope);
        put_number(json, "column", frame->column ? frame->column : SW_ABSENT);
        put_address(json, "offset", frame->offset ? (int64_t)frame->offset : SW_ABSENT);
        sw_json_put_bool(json, "inlined", frame->flags & SW_CODE_FRAME_INLINED);
        put_known(json, "trust", sw_text(trusts[sw_trust_of(frame->flags)]));
        sw_frame_context_write(&thread->contexts.items[i], json);
        sw_json_close_object(json);
    }
    sw_json_close_array(json);
    sw_json_put_bool(json, "truncated", thread->is_truncated);
    sw_json_close_object(json);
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

void sw_crash_detail_write(const sw_crash_detail *detail, sw_json_writer *json)
{
    put_id(json, "id", detail->header.id.upload, detail->header.id.row);
    sw_json_open_object(json, "group");
    put_id(json, "id", detail->group, 0);
    sw_json_put_string(json, "title", detail->title);
    sw_json_close_object(json);
    put_id(json, "recording", detail->header.recording, 0);
    sw_json_put_integer(json, "time_ns", detail->header.time_ns);
    sw_labels_write(sw_buffer_slice(&detail->header.labels), "labels", json);
    sw_json_put_string(json, "format", detail->format);
    put_known(json, "name", detail->name);
    put_known(json, "message", detail->message);
    put_number(json, "code", detail->code);
    put_address(json, "address", detail->address);
    sw_json_put_bool(json, "handled", detail->handled);
    put_known(json, "unreadable", detail->unreadable);

    sw_json_open_object(json, "annotations");
    for (size_t i = 0; i < detail->annotations.count; i++) {
        sw_json_put_name(json, detail->annotations.items[i].name);
        sw_json_put_string(json, NULL, detail->annotations.items[i].value);
    }
    sw_json_close_object(json);

    sw_json_open_array(json, "threads");
    for (size_t i = 0; i < detail->threads.count; i++)
        write_thread(&detail->threads.items[i], i == 0, json);
    sw_json_close_array(json);

    sw_json_open_array(json, "modules");
    for (size_t i = 0; i < detail->modules.count; i++) {
        const sw_crash_module *module = &detail->modules.items[i];
        sw_json_open_object(json, NULL);
        put_known(json, "name", module->name);
        put_known(json, "build_id", module->build_id);
        put_address(json, "load_address", module->load_address);
        put_number(json, "size", module->size);
        sw_json_put_bool(json, "has_symbols", module->has_symbols);
        sw_json_put_bool(json, "on_stack", module->is_on_stack);
        sw_json_close_object(json);
    }
    sw_json_close_array(json);
    write_attachments(&detail->report, json);
    sw_event_details_write(&detail->event, json);
}
