#include "query/recording/list.h"

#include "query/recording/match.h"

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

static sw_status list_upload(void *context, sw_visit *visit, sw_error *error)
{
    listing *job = context;
    sw_recording_list *list = job->list;
    sw_list_position position = {.start_ns = visit->upload->start_ns, .id = sw_upload_recording_id(visit->upload)};
    sw_recording_match match;
    SW_TRY(sw_recording_test(visit, &match, error));
    bool listed = match != SW_RECORDING_UNSELECTED;
    visit->counts = listed;
    if (!listed || compare_positions(position, job->after) <= 0 ||
        (list->more && compare_positions(position, job->last) > 0))
        return SW_OK;
    sw_recording_header header = {0};
    sw_status status = sw_recording_header_add(&header, visit, error);
    if (status == SW_OK && !SW_VEC_PUSH(&list->headers, header))
        status = SW_FAIL_MEMORY(error);
    if (status != SW_OK) {
        sw_recording_header_free(&header);
        return status;
    }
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
