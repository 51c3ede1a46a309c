/* Only the rows up to the end of the page are kept. A capture's length and arrival are known once all its pages have
 * been seen, so captures wait until their service ends. */
#include "query/recording/list.h"

#include <stdlib.h>

#include "base/clock.h"
#include "query/recording/match.h"

#define NEARLY_IN_RANGE (2 * SW_MINUTE)

enum {
    BY_START,
    BY_LENGTH,
    BY_SERVICE,
    BY_FILE_NAME,
    BY_FORMAT,
    BY_ARRIVAL,
};

const char *const sw_recording_columns[] = {"start", "length", "service", "file_name", "format", "arrival", NULL};

typedef struct {
    sw_cell cell;
    sw_list_position position;
} rank;

typedef struct {
    rank rank; /* its text is the header's file name, or else in the job's `texts` */
    sw_recording_header header;
} row;

typedef struct {
    sw_listing listing;
    sw_list_position after;
    size_t kept_max;
    sw_list_search search;
    sw_key_set texts;

    sw_recording_list *list;
    sw_range starts;
    SW_VEC(row) rows; /* once the list has `more`, the first `kept_max` are in order */

    sw_slice service;
    sw_key_set capture_ids;
    SW_VEC(row) captures;
} list_job;

static int compare_positions(sw_list_position a, sw_list_position b)
{
    if (a.start_ns != b.start_ns)
        return SW_ORDER(b.start_ns, a.start_ns);
    return a.id.high != b.id.high ? SW_ORDER(a.id.high, b.id.high) : SW_ORDER(a.id.low, b.id.low);
}

static int compare_ranks(const list_job *job, const rank *a, const rank *b)
{
    int order = sw_cell_compare(a->cell, b->cell, job->listing.reverse);
    return order ? order : compare_positions(a->position, b->position);
}

static int compare_rows(const void *left, const void *right, void *job)
{
    const row *a = left;
    const row *b = right;
    int order = compare_ranks(job, &a->rank, &b->rank);
    return order ? order : SW_ORDER(a->header.arrival_ms, b->header.arrival_ms);
}

/* Sorts the rows, and drops those past the page. */
static void prune(list_job *job)
{
    if (job->rows.count)
        qsort_r(job->rows.items, job->rows.count, sizeof(row), compare_rows, job);
    for (; job->rows.count > job->kept_max; job->list->more = true)
        sw_recording_header_free(&job->rows.items[--job->rows.count].header);
}

/* Counts a whole recording, and says whether it may be on the page. */
static bool admit(list_job *job, const rank *ranked)
{
    int64_t start_ns = ranked->position.start_ns;
    job->list->total++;
    job->starts = (sw_range){SW_MIN(job->starts.from_ns, start_ns), SW_MAX(job->starts.until_ns, start_ns + 1)};
    return compare_positions(ranked->position, job->after) > 0 &&
           (!job->list->more || compare_ranks(job, ranked, &job->rows.items[job->kept_max - 1].rank) < 0);
}

/* Takes the header over. */
static bool keep(list_job *job, row *kept)
{
    if (job->listing.order == BY_FILE_NAME)
        kept->rank.cell = sw_cell_text(sw_buffer_slice(&kept->header.file_name));
    if (!SW_VEC_PUSH(&job->rows, *kept))
        return false;
    kept->header = (sw_recording_header){0};
    if (job->rows.count / 2 > job->kept_max)
        prune(job);
    return true;
}

static bool end_service(list_job *job)
{
    bool is_good = true;
    for (size_t i = 0; i < job->captures.count; i++) {
        row *capture = &job->captures.items[i];
        const sw_recording_header *header = &capture->header;
        size_t order = job->listing.order;
        if (order == BY_LENGTH || order == BY_ARRIVAL)
            capture->rank.cell = sw_cell_integer(order == BY_LENGTH ? header->duration_ns : header->arrival_ms);
        else if (order == BY_FILE_NAME)
            capture->rank.cell = sw_cell_text(sw_buffer_slice(&header->file_name));
        is_good = is_good && (!header->upload_count || !admit(job, &capture->rank) || keep(job, capture));
        sw_recording_header_free(&capture->header);
    }
    job->captures.count = 0;
    sw_key_set_free(&job->capture_ids);
    return is_good;
}

static sw_status rank_upload(list_job *job, sw_visit *visit, rank *ranked, sw_error *error)
{
    const sw_upload *upload = visit->upload;
    size_t order = job->listing.order;
    ranked->position = (sw_list_position){upload->start_ns, sw_upload_recording_id(upload)};
    sw_slice text = order == BY_SERVICE ? visit->partition->service : visit->layout->format;
    if (order == BY_FILE_NAME) {
        SW_TRY(sw_visit_file_name(visit, &text, error));
        ranked->cell = sw_cell_text(text);
    } else if (order == BY_SERVICE || order == BY_FORMAT) {
        size_t number = sw_key_set_add(&job->texts, text);
        if (number == SW_NO_KEY)
            return SW_FAIL_MEMORY(error);
        ranked->cell = sw_cell_text(job->texts.keys.items[number]);
    } else {
        int64_t time = order == BY_START ? upload->start_ns : upload->arrival_ms;
        ranked->cell = sw_cell_integer(order == BY_LENGTH ? upload->duration_ns : time);
    }
    return SW_OK;
}

static sw_status add_page(list_job *job, sw_visit *visit, rank ranked, sw_error *error)
{
    size_t number = sw_key_set_add(&job->capture_ids, sw_slice_of(&ranked.position, sizeof ranked.position));
    if (number == SW_NO_KEY || !SW_VEC_EXTEND(&job->captures, number + 1))
        return SW_FAIL_MEMORY(error);
    job->captures.items[number].rank = ranked;
    return sw_recording_header_add(&job->captures.items[number].header, visit, error);
}

static sw_status list_upload(void *context, sw_visit *visit, sw_error *error)
{
    list_job *job = context;
    sw_recording_match match;
    SW_TRY(sw_recording_test(visit, &job->search, &match, error));
    visit->counts = match != SW_RECORDING_UNSELECTED;
    if (!visit->counts)
        return SW_OK;
    if (job->captures.count && !sw_slice_equal(job->service, visit->partition->service) && !end_service(job))
        return SW_FAIL_MEMORY(error);
    job->service = visit->partition->service;

    row added = {0};
    SW_TRY(rank_upload(job, visit, &added.rank, error));
    if (sw_identity_is_set(visit->upload->capture))
        return add_page(job, visit, added.rank, error);
    if (!admit(job, &added.rank))
        return SW_OK;
    sw_status status = sw_recording_header_add(&added.header, visit, error);
    if (status == SW_OK && !keep(job, &added))
        status = SW_FAIL_MEMORY(error);
    sw_recording_header_free(&added.header);
    return status;
}

/* Runs the pass over each of the ranges, and hands the page to the list. */
static sw_status run(list_job *job, sw_scan *scan, sw_pass pass, const sw_range *ranges, size_t range_count,
                     sw_error *error)
{
    size_t offset = job->listing.offset;
    job->kept_max = job->listing.limit + SW_MIN(offset, SIZE_MAX - job->listing.limit);
    job->starts = (sw_range){INT64_MAX, INT64_MIN};
    sw_list_search_begin(&job->search, job->listing.search);
    pass.context = job;
    pass.whole_uploads = true;
    pass.upload = list_upload;
    sw_status status = SW_OK;
    for (pass.range = ranges; status == SW_OK && pass.range < ranges + range_count; pass.range++)
        status = sw_scan_run(scan, &pass, error);
    bool is_good = end_service(job);
    prune(job);
    for (size_t i = 0; i < job->rows.count; i++) {
        sw_recording_header *header = &job->rows.items[i].header;
        is_good = is_good && (i < offset || SW_VEC_PUSH(&job->list->headers, *header));
        if (i < offset || !is_good)
            sw_recording_header_free(header);
    }
    SW_VEC_FREE(&job->rows);
    SW_VEC_FREE(&job->captures);
    sw_key_set_free(&job->texts);
    SW_TRY(sw_list_search_end(&job->search, error));
    return status == SW_OK && !is_good ? SW_FAIL_MEMORY(error) : status;
}

sw_status sw_recordings_list(sw_scan *scan, const sw_listing *listing, sw_list_position after, sw_recording_list *list,
                             sw_error *error)
{
    list_job job = {.listing = *listing, .after = after, .list = list};
    return run(&job, scan, (sw_pass){0}, &sw_scan_selection(scan)->range, 1, error);
}

sw_status sw_recordings_find_hidden(sw_scan *scan, sw_slice search, sw_hidden_recordings *hidden, sw_error *error)
{
    sw_range range = sw_scan_selection(scan)->range;
    const sw_range outside[] = {{INT64_MIN, range.from_ns - NEARLY_IN_RANGE},
                                {range.until_ns + NEARLY_IN_RANGE, INT64_MAX}};
    list_job job = {.listing = {.search = search, .order = BY_ARRIVAL, .limit = 1},
                    .after = SW_LIST_START,
                    .list = &hidden->latest};
    sw_pass pass = {.uncounted = true, .arrivals = &range};
    sw_status status = run(&job, scan, pass, outside, SW_COUNT(outside), error);
    hidden->starts = job.starts;
    return status;
}

void sw_recording_list_free(sw_recording_list *list)
{
    for (size_t i = 0; i < list->headers.count; i++)
        sw_recording_header_free(&list->headers.items[i]);
    SW_VEC_FREE(&list->headers);
}
