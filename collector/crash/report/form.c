#include "crash/report/form.h"

#include "encoding/inflate.h"
#include "encoding/message_pack.h"
#include "encoding/multipart.h"

#define MINIDUMP_PART "upload_file_minidump"
#define SENTRY_TAG_PREFIX "sentry[tags]["

/* An event that cannot be read must not cost the crash its dump. */
static sw_status add_packed_event(sw_slice packed, sw_crash_report *report, sw_error *error)
{
    sw_buffer json = {0};
    sw_status status = sw_message_pack_to_json(packed, &json, error);
    sw_slice event = status == SW_OK ? sw_arena_copy(&report->arena, sw_buffer_slice(&json)) : (sw_slice){0};
    sw_buffer_free(&json);
    if (status == SW_ERR_MALFORMED)
        return SW_OK;
    if (!event.data)
        return SW_FAIL_MEMORY(error);
    return sw_crash_report_add_file(report, (sw_report_file){SW_REPORT_EVENT, sw_text("event.json"), event}, error);
}

static sw_status add_part(const sw_part *part, sw_crash_report *report, sw_error *error)
{
    sw_report_file file = {SW_REPORT_ATTACHMENT, part->file_name.size ? part->file_name : part->name, part->content};
    if (sw_slice_is(part->name, MINIDUMP_PART)) {
        file.kind = SW_REPORT_MINIDUMP;
    } else if (sw_slice_is(part->name, "sentry")) {
        file = (sw_report_file){SW_REPORT_EVENT, sw_text("event.json"), part->content};
    } else if (sw_slice_is(part->name, "__sentry-event")) {
        SW_TRY(add_packed_event(part->content, report, error));
    } else if (!part->is_file) {
        sw_label annotation = {part->name, part->content};
        size_t prefix_size = strlen(SENTRY_TAG_PREFIX);
        if (sw_slice_starts_with(part->name, SENTRY_TAG_PREFIX) && part->name.data[part->name.size - 1] == ']')
            annotation.name = sw_slice_of(part->name.data + prefix_size, part->name.size - prefix_size - 1);
        return SW_VEC_PUSH(&report->annotations, annotation) ? SW_OK : SW_FAIL_MEMORY(error);
    }
    return sw_crash_report_add_file(report, file, error);
}

static bool is_bare_dump(sw_slice body)
{
    return sw_slice_starts_with(body, "MDMP") || sw_slice_starts_with(body, "BZh") ||
           sw_slice_starts_with(body, "\3757zXZ") || sw_is_compressed(body);
}

sw_status sw_crash_form_read(sw_slice content_type, sw_slice body, sw_crash_report *report, sw_error *error)
{
    if (is_bare_dump(body))
        return sw_crash_report_add_file(report, (sw_report_file){SW_REPORT_MINIDUMP, sw_text("minidump.dmp"), body},
                                        error);
    if (!sw_multipart_is_named_by(content_type) && !sw_slice_starts_with(body, "--"))
        return SW_FAIL(error, SW_ERR_MALFORMED, "the body is neither a multipart form nor a minidump");

    sw_multipart form = {0};
    sw_status status = sw_multipart_parse(content_type, body, &form, error);
    if (status == SW_OK && !sw_multipart_find(&form, MINIDUMP_PART))
        status =
            SW_FAIL(error, SW_ERR_MALFORMED, "none of the form's %zu parts is named " MINIDUMP_PART, form.parts.count);
    for (size_t i = 0; status == SW_OK && i < form.parts.count; i++)
        status = add_part(&form.parts.items[i], report, error);
    sw_multipart_free(&form);
    return status;
}

sw_slice sw_crash_form_product(const sw_crash_report *report)
{
    /* In Electron, `prod` is Electron itself. */
    return sw_crash_report_annotation(report,
                                      (const char *const[]){"_productName", "prod", "product", "ProductName", NULL});
}
