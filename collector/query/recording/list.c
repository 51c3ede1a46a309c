#include "query/recording/list.h"

#include "crash/report/files.h"

/* The most uploads in one tombstone. */
#define DELETION_BATCH 16384

typedef struct {
    sw_recording_list *list;
    sw_list_position after;
    sw_list_position last; /* of those kept, once there are more */
    size_t limit;
} listing;

static int compare_positions(sw_list_position a, sw_list_position b)
{
    if (a.start_ns != b.start_ns)
        return SW_ORDER(b.start_ns, a.start_ns);
    return a.id.high != b.id.high ? SW_ORDER(a.id.high, b.id.high) : SW_ORDER(a.id.low, b.id.low);
}

static sw_list_position position_of(const sw_recording_header *header)
{
    return (sw_list_position){.start_ns = header->start_ns, .id = header->id};
}

static int compare_headers(const void *left, const void *right)
{
    const sw_recording_header *a = left;
    const sw_recording_header *b = right;
    int order = compare_positions(position_of(a), position_of(b));
    return order ? order : SW_ORDER(a->arrival_ms, b->arrival_ms);
}

/* Sorts the headers, joins the pages among them, and drops those past the limit. */
static void prune(listing *job)
{
    sw_recording_list *list = job->list;
    sw_recording_header *headers = list->headers.items;
    SW_VEC_SORT(&list->headers, compare_headers);
    size_t kept = 0;
    for (size_t i = 0; i < list->headers.count; i++) {
        if (kept && compare_positions(position_of(&headers[kept - 1]), position_of(&headers[i])) == 0) {
            sw_recording_header_merge(&headers[kept - 1], &headers[i]);
        } else if (kept < job->limit) {
            headers[kept++] = headers[i];
            job->last = position_of(&headers[i]);
        } else {
            sw_recording_header_free(&headers[i]);
            list->more = true;
        }
    }
    list->headers.count = kept;
}

static sw_status has_matching_record(sw_visit *visit, bool *found, sw_error *error)
{
    *found = !visit->wanting;
    for (sw_table_id id = SW_TABLE_SAMPLES; !*found && id < SW_TABLES; id++) {
        sw_rows rows = {0};
        if (visit->upload->tables & SW_BIT(id))
            SW_TRY(sw_visit_select(visit, id, 0, &rows, error));
        *found = rows.count > 0;
    }
    return SW_OK;
}

static sw_status list_upload(void *context, sw_visit *visit, sw_error *error)
{
    listing *job = context;
    sw_recording_list *list = job->list;
    sw_list_position position = {.start_ns = visit->upload->start_ns, .id = sw_upload_recording_id(visit->upload)};
    bool listed = sw_range_holds(visit->range, position.start_ns);
    if (listed)
        SW_TRY(has_matching_record(visit, &listed, error));
    visit->counts = listed;
    if (!listed || compare_positions(position, job->after) <= 0 ||
        (list->more && compare_positions(position, job->last) > 0))
        return SW_OK;
    if (!SW_VEC_EXTEND(&list->headers, list->headers.count + 1) ||
        !sw_recording_header_add(&list->headers.items[list->headers.count - 1], visit))
        return SW_FAIL_MEMORY(error);
    if (list->headers.count / 2 > job->limit)
        prune(job);
    return SW_OK;
}

sw_status sw_recordings_list(sw_scan *scan, sw_list_position after, size_t limit, sw_recording_list *list,
                             sw_error *error)
{
    listing job = {.list = list, .after = after, .limit = limit};
    SW_TRY(sw_scan_run(scan, &(sw_pass){.context = &job, .whole_uploads = true, .upload = list_upload}, error));
    prune(&job);
    return SW_OK;
}

void sw_recording_list_free(sw_recording_list *list)
{
    for (size_t i = 0; i < list->headers.count; i++)
        sw_recording_header_free(&list->headers.items[i]);
    SW_VEC_FREE(&list->headers);
}

typedef struct {
    const sw_selection *selection;
    sw_sink *sink;
    const sw_identity *id;
    sw_deletion *deleted;
    sw_slice service;
    SW_VEC(sw_upload) uploads;
    sw_key_set captures;
    /* Kept apart from the pass's, which takes a failed write for an unreadable chunk and goes on. */
    sw_status status;
    sw_error error;
} deletion;

static bool is_chosen(const deletion *job, sw_visit *visit)
{
    visit->counts = !visit->wanting && sw_range_holds(visit->range, visit->upload->start_ns) &&
                    (!job->id || sw_identity_equal(*job->id, sw_upload_recording_id(visit->upload)));
    return visit->counts;
}

static sw_status check_labels_decide(void *context, sw_visit *visit, sw_error *error)
{
    const deletion *job = context;
    if (!is_chosen(job, visit) || !visit->residual)
        return SW_OK;
    sw_slice name = sw_selector_name(job->selection->selector, (size_t)__builtin_ctzll(visit->residual));
    return SW_FAIL(error, SW_ERR_MALFORMED,
                   "parameter selector: \"%.*s\" is not a label of every recording that is selected, and only whole "
                   "recordings can be deleted",
                   SW_QUOTE(name));
}

static void write_tombstone(deletion *job)
{
    if (job->status == SW_OK && job->uploads.count)
        job->status = job->sink->delete_uploads(job->sink, job->selection->tenant, job->service, job->uploads.items,
                                                job->uploads.count, &job->error);
    job->uploads.count = 0;
}

static sw_status delete_upload(void *context, sw_visit *visit, sw_error *error)
{
    deletion *job = context;
    if (!is_chosen(job, visit))
        return SW_OK;
    if (job->uploads.count == DELETION_BATCH || !sw_slice_equal(job->service, visit->partition->service))
        write_tombstone(job);
    /* Files go first: a failure then leaves the recording, by which they can still be found. */
    if (job->status == SW_OK && (visit->upload->tables & SW_BIT(SW_TABLE_CRASHES)) &&
        !sw_slice_is(visit->layout->format, "native"))
        job->status =
            sw_crash_files_remove(job->selection->source, job->selection->tenant, visit->upload->identity, &job->error);
    if (job->status != SW_OK)
        sw_scan_stop(visit->scan);
    job->service = visit->partition->service;

    const sw_identity *capture = &visit->upload->capture;
    if (!SW_VEC_PUSH(&job->uploads, *visit->upload) ||
        (sw_identity_is_set(*capture) &&
         sw_key_set_add(&job->captures, sw_slice_of(capture, sizeof *capture)) == SW_NO_KEY))
        return SW_FAIL_MEMORY(error);
    job->deleted->uploads++;
    job->deleted->recordings += !sw_identity_is_set(*capture);
    return SW_OK;
}

sw_status sw_recordings_delete(sw_scan *scan, sw_sink *sink, const sw_identity *id, sw_deletion *deleted,
                               sw_error *error)
{
    *deleted = (sw_deletion){0};
    deletion job = {.selection = sw_scan_selection(scan), .sink = sink, .id = id, .deleted = deleted};
    if (sw_selector_count(job.selection->selector))
        SW_TRY(sw_scan_run(scan, &(sw_pass){.context = &job, .uncounted = true, .upload = check_labels_decide}, error));

    sw_status status = sw_scan_run(scan, &(sw_pass){.context = &job, .upload = delete_upload}, error);
    if (status == SW_OK)
        write_tombstone(&job);
    deleted->recordings += (int64_t)job.captures.keys.count;
    SW_VEC_FREE(&job.uploads);
    sw_key_set_free(&job.captures);
    if (job.status == SW_OK)
        return status;
    *error = job.error;
    return job.status;
}
