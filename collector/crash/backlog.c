#include "crash/backlog.h"

#include <stdio.h>

#include "base/search.h"
#include "base/utf8.h"
#include "crash/report/files.h"

/* A mark holds the name of its report's service, or nothing if that is not known. */
#define FAILED_PREFIX "failed-"
/* What one answer reads to learn whose reports they are: one for each owner. The others count for every service of the
 * tenant. */
#define READ_FILES_MAX 64
#define READ_BYTES_MAX (UINT64_C(4) << 20)

static sw_status read_service(sw_source *source, sw_blob_key key, sw_buffer *service, sw_error *error)
{
    if (key.kind != SW_BLOBS_INBOX)
        return sw_blobs_get(sw_source_blobs(source), key, service, error);
    sw_crash_report report = {0};
    sw_identity id;
    sw_status status = sw_identity_parse(sw_text(key.name), &id)
                           ? sw_crash_files_read(source, key.tenant, id, &report, error)
                           : SW_FAIL(error, SW_ERR_CORRUPT, "its name is not an id");
    sw_buffer_clear(service);
    if (status == SW_OK && sw_utf8_is_clean(report.service) && report.service.size <= SW_LABEL_VALUE_BYTES_MAX)
        sw_buffer_put(service, report.service);
    sw_crash_report_free(&report);
    return status;
}

sw_status sw_crash_backlog_mark(sw_source *source, sw_slice tenant, const char *report, sw_slice service,
                                sw_error *error)
{
    char name[SW_BLOB_NAME_SIZE + sizeof FAILED_PREFIX];
    (void)snprintf(name, sizeof name, FAILED_PREFIX "%s", report);
    bool is_known = sw_utf8_is_clean(service) && service.size <= SW_LABEL_VALUE_BYTES_MAX;
    service = is_known ? service : sw_text("");
    return sw_blobs_add_for(sw_source_blobs(source), (sw_blob_key){tenant, SW_BLOBS_REPORTS, name}, service, service,
                            NULL, error);
}

sw_status sw_crash_backlog_add_failure(sw_source *source, sw_blob_key report, sw_error *error)
{
    sw_buffer service = {0};
    read_service(source, report, &service, &(sw_error){0});
    sw_status status = sw_crash_backlog_mark(source, report.tenant, report.name, sw_buffer_slice(&service), error);
    sw_buffer_free(&service);
    return status;
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(((const sw_blob_info *)left)->name, ((const sw_blob_info *)right)->name);
}

sw_status sw_crash_backlog_list(sw_crash_backlog *backlog, sw_source *source, sw_slice tenant, sw_error *error)
{
    backlog->reports_until_ns = sw_source_reports_until(source);
    SW_TRY(sw_crash_files_list_waiting(source, tenant, &backlog->pending, error));
    SW_VEC_SORT(&backlog->pending, compare_names);
    return sw_blobs_list(sw_source_blobs(source), tenant, SW_BLOBS_REPORTS, FAILED_PREFIX, &backlog->failed, error);
}

/* A report whose crash the scan has is struck off by an arrival before every range. */
#define STORED INT64_MIN

static sw_status strike_off(void *context, sw_visit *visit, sw_error *error)
{
    (void)error;
    sw_blob_list *pending = context;
    char name[SW_IDENTITY_TEXT_SIZE];
    sw_identity_format(visit->upload->identity, name);
    SW_SEARCH(at, 0, pending->count, strcmp(pending->items[at].name, name) < 0);
    for (; at < pending->count && strcmp(pending->items[at].name, name) == 0; at++)
        pending->items[at].arrival_ns = STORED;
    return SW_OK;
}

/* Counts the files that arrived after a time, and may be of a selected service. */
static sw_status count_selected(const sw_selection *selection, sw_blob_kind kind, const sw_blob_list *files,
                                int64_t after_ns, int64_t *count, sw_error *error)
{
    struct {
        uint32_t owner; /* 0 if it tells nothing about other files */
        bool selected;
    } read[READ_FILES_MAX];
    sw_buffer service = {0};
    uint64_t bytes = 0;
    sw_status status = SW_OK;
    for (size_t i = 0, read_count = 0; status == SW_OK && i < files->count; i++) {
        const sw_blob_info *file = &files->items[i];
        if (file->arrival_ns <= after_ns || (i > 0 && compare_names(file - 1, file) == 0))
            continue;
        size_t at = file->owner ? 0 : read_count;
        while (at < read_count && read[at].owner != file->owner)
            at++;
        if (at == read_count && at < READ_FILES_MAX && bytes + file->size <= READ_BYTES_MAX) {
            bytes += file->size;
            sw_blob_key key = {selection->tenant, kind, file->name};
            bool is_known = read_service(selection->source, key, &service, &(sw_error){0}) == SW_OK && service.size;
            read[read_count++].owner = is_known ? file->owner : 0;
            read[at].selected = true;
            if (is_known)
                status = sw_selection_has_service(selection, sw_buffer_slice(&service), &read[at].selected, error);
        }
        *count += at == read_count || read[at].selected;
    }
    sw_buffer_free(&service);
    return status;
}

sw_status sw_crash_backlog_cover(sw_crash_backlog *backlog, sw_scan *scan, sw_error *error)
{
    const sw_selection *selection = sw_scan_selection(scan);
    sw_coverage *coverage = sw_scan_coverage(scan);
    sw_pass pass = {.context = &backlog->pending,
                    .tables = SW_BIT(SW_TABLE_CRASHES),
                    .every_series = true,
                    .uncounted = true,
                    .upload = strike_off};
    if (coverage->lags)
        coverage->complete_until_ns = SW_MIN(coverage->complete_until_ns, backlog->reports_until_ns);
    if (backlog->pending.count)
        SW_TRY(sw_scan_run(scan, &pass, error));
    SW_TRY(count_selected(selection, SW_BLOBS_INBOX, &backlog->pending, STORED, &coverage->pending_crashes, error));
    /* A crash's time is not known, but it came before its failure. */
    return count_selected(selection, SW_BLOBS_REPORTS, &backlog->failed, selection->range.from_ns,
                          &coverage->failed_crashes, error);
}

void sw_crash_backlog_free(sw_crash_backlog *backlog)
{
    SW_VEC_FREE(&backlog->pending);
    SW_VEC_FREE(&backlog->failed);
}
