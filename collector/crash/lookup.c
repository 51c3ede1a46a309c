#include "crash/lookup.h"

#include <ctype.h>

#include "base/clock.h"
#include "crash/report/files.h"
#include "crash/report/to_recording.h"
#include "model/crash_words.h"

typedef struct {
    sw_crash_header *header;
    sw_crash_visitor *found;
    void *context;
    /* Kept apart from the pass's, which would take a failure for an unreadable chunk and go on. */
    bool is_met;
    sw_status status;
    sw_error error;
} search;

/* Inside a selector's quotes; and with `as_pattern`, inside a regular expression there. */
static void put_quoted(sw_buffer *out, sw_slice text, bool as_pattern)
{
    for (size_t i = 0; i < text.size; i++) {
        uint8_t byte = text.data[i];
        if (as_pattern && byte < 0x80 && ispunct(byte))
            sw_buffer_put(out, sw_text("\\\\"));
        if (byte == '"' || byte == '\\' || byte < ' ')
            sw_buffer_printf(out, "\\x%02x", byte);
        else
            sw_buffer_put_byte(out, byte);
    }
}

static sw_status describe(const search *job, sw_visit *visit, sw_error *error)
{
    sw_crash_header *header = job->header;
    const sw_symbols *symbols = NULL;
    const sw_table *crashes = NULL;
    SW_TRY(sw_visit_symbols(visit, SW_SYMBOLS_ALL, &symbols, error));
    SW_TRY(sw_visit_read(visit, SW_TABLE_CRASHES, SW_ALL_BITS, &crashes, error));
    if (header->id.row >= crashes->rows)
        return SW_FAIL(error, SW_ERR_NOT_FOUND, "the recording has only %zu crashes", crashes->rows);

    header->recording = sw_upload_recording_id(visit->upload);
    header->service = visit->partition->service;
    header->time_ns = sw_visit_time(visit, crashes, header->id.row);
    /* A minidump states whole seconds, and Sentry's SDKs often milliseconds. */
    header->until_ns = header->time_ns + 1;
    if (header->time_ns % SW_MILLISECOND == 0 && !sw_slice_is(visit->layout->format, "native"))
        header->until_ns = header->time_ns + (header->time_ns % SW_SECOND ? SW_MILLISECOND : SW_SECOND);
    header->has_walk = sw_attribute_find(symbols, (sw_id)visit->upload->attributes, sw_text(SW_WALK_STAMP_KEY));
    sw_buffer_put(&header->labels, visit->labels);

    char digits[SW_ATTRIBUTE_TEXT_SIZE];
    const sw_attribute *link =
        sw_attribute_find(symbols, sw_table_ref(crashes, SW_ATTRIBUTES, header->id.row), sw_text(SW_PROFILER_KEY));
    sw_slice profiler = link ? sw_attribute_text(symbols, link, digits) : sw_text("");
    sw_buffer *out = &header->selector;
    sw_slice instance = sw_labels_find(visit->labels, sw_text(SW_INSTANCE_LABEL));
    sw_buffer_printf(out, "{" SW_SERVICE_LABEL "=\"");
    put_quoted(out, header->service, false);
    sw_buffer_printf(out, "\"," SW_INSTANCE_LABEL "=%s\"", profiler.size ? "~" : "");
    put_quoted(out, instance, profiler.size);
    sw_buffer_put(out, sw_text(profiler.size && instance.size ? "|" : ""));
    put_quoted(out, profiler, true);
    /* With neither, this matches nothing: what others sent without an instance would pass for the crash's own. */
    sw_buffer_printf(out, "\"%s}", instance.size || profiler.size ? "" : "," SW_INSTANCE_LABEL "!=\"\"");
    if (header->labels.failed || header->selector.failed)
        return SW_FAIL_MEMORY(error);
    return job->found ? job->found(job->context, visit, crashes, error) : SW_OK;
}

static sw_status search_upload(void *context, sw_visit *visit, sw_error *error)
{
    (void)error;
    search *job = context;
    visit->counts = sw_identity_equal(visit->upload->identity, job->header->id.upload);
    if (visit->counts) {
        job->is_met = true;
        job->status = describe(job, visit, &job->error);
        sw_scan_stop(visit->scan);
    }
    return SW_OK;
}

sw_status sw_crash_find(sw_scan *scan, sw_crash_id id, sw_crash_visitor *found, void *context, sw_crash_header *header,
                        sw_error *error)
{
    char name[SW_IDENTITY_TEXT_SIZE];
    const sw_selection *selection = sw_scan_selection(scan);
    *header = (sw_crash_header){.id = id};
    search job = {.header = header, .found = found, .context = context};
    SW_TRY(sw_scan_run(scan, &(sw_pass){.context = &job, .tables = SW_BIT(SW_TABLE_CRASHES), .upload = search_upload},
                       error));
    if (job.is_met) {
        *error = job.error;
        return job.status;
    }
    sw_status waiting = sw_crash_files_find_waiting(selection->source, selection->tenant, id.upload, error);
    if (waiting != SW_OK && waiting != SW_ERR_NOT_FOUND)
        return waiting;
    return SW_FAIL(error, SW_ERR_NOT_FOUND, "no crash has the id %s%s", sw_identity_format(id.upload, name),
                   waiting == SW_OK ? " yet: its report is stored, and is waiting to be processed" : "");
}

void sw_crash_header_free(sw_crash_header *header)
{
    sw_buffer_free(&header->labels);
    sw_buffer_free(&header->selector);
}

sw_status sw_crash_look_up(const sw_selection *selection, sw_crash_id id, sw_crash_header *header, sw_error *error)
{
    sw_coverage coverage = {0};
    sw_scan *scan = NULL;
    sw_status status = sw_scan_open(selection, &coverage, &scan, error);
    if (status == SW_OK)
        status = sw_crash_find(scan, id, NULL, NULL, header, error);
    sw_scan_close(scan);
    sw_coverage_free(&coverage);
    return status;
}

sw_status sw_crash_find_attachments(const sw_selection *selection, sw_crash_id id, sw_crash_report *report,
                                    sw_error *error)
{
    sw_crash_header header = {0};
    sw_status status = sw_crash_look_up(selection, id, &header, error);
    sw_crash_header_free(&header);
    SW_TRY(status);
    return sw_crash_files_read_all(selection->source, selection->tenant, id.upload, report, error);
}

sw_status sw_crash_pick_attachment(const sw_crash_report *report, size_t number, const sw_report_file **file,
                                   sw_error *error)
{
    if (SW_MAX(number, 1) > report->files.count)
        return SW_FAIL(error, SW_ERR_NOT_FOUND, "the crash has %zu attachments", report->files.count);
    const sw_report_file *dump = number ? NULL : sw_crash_report_file(report, SW_REPORT_MINIDUMP);
    *file = dump ? dump : &report->files.items[SW_MAX(number, 1) - 1];
    return SW_OK;
}
