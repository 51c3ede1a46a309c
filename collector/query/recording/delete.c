#include "query/recording/delete.h"

#include "query/recording/load.h"
#include "query/recording/match.h"

/* The most uploads in one tombstone. */
#define DELETION_BATCH 16384

typedef struct {
    const sw_selection *selection;
    const sw_deletion_spec *spec;
    sw_deletion *deleted;
    sw_slice service;
    SW_VEC(sw_upload) uploads;
    SW_VEC(sw_identity) reports; /* those of them that have files */
    sw_key_set captures;
    sw_list_search search;
    /* Kept apart from the pass's, which takes a failed write for an unreadable chunk and goes on. */
    sw_status status;
    sw_error error;
} deletion;

static sw_slice capture_of(const sw_visit *visit)
{
    return sw_slice_of(&visit->upload->capture, sizeof visit->upload->capture);
}

/* Sets `visit->counts` to whether the upload is to go. */
static sw_status choose(deletion *job, sw_visit *visit, sw_error *error)
{
    sw_recording_match match = SW_RECORDING_UNSELECTED;
    if (sw_key_set_find(&job->captures, capture_of(visit)) != SW_NO_KEY)
        match = SW_RECORDING_SELECTED;
    else if (!job->spec->id || sw_identity_equal(*job->spec->id, sw_upload_recording_id(visit->upload)))
        SW_TRY(sw_recording_test(visit, &job->search, &match, error));
    visit->counts = match != SW_RECORDING_UNSELECTED;
    return SW_OK;
}

/* A selector that a recording without any of its labels would pass is too easily a slip, such as a misspelt name. */
static sw_status require_a_label(sw_selector *selector, sw_error *error)
{
    for (size_t matcher = 0; matcher < sw_selector_count(selector); matcher++) {
        bool matches_nothing = false;
        SW_TRY(sw_selector_test(selector, matcher, sw_text(""), &matches_nothing, error));
        if (!matches_nothing)
            return SW_OK;
    }
    return SW_FAIL(
        error, SW_ERR_MALFORMED,
        "parameter selector: to delete, it must require some label, as {service_name=\"api\"} does; everything is "
        "{service_name=~\".+\"}");
}

/* Before anything goes. A capture goes with all its pages, whichever of them has the record that selects it. */
static sw_status survey_upload(void *context, sw_visit *visit, sw_error *error)
{
    deletion *job = context;
    sw_recording_match match;
    SW_TRY(sw_recording_test(visit, &job->search, &match, error));
    char id[SW_IDENTITY_TEXT_SIZE];
    if (match == SW_RECORDING_SELECTED_IN_PART)
        return SW_FAIL(error, SW_ERR_MALFORMED,
                       "parameter selector: it rules out some records of the recording %s, and only whole recordings "
                       "can be deleted",
                       sw_identity_format(sw_upload_recording_id(visit->upload), id));
    if (match == SW_RECORDING_SELECTED && sw_identity_is_set(visit->upload->capture) &&
        sw_key_set_add(&job->captures, capture_of(visit)) == SW_NO_KEY)
        return SW_FAIL_MEMORY(error);
    return SW_OK;
}

static void write_tombstone(deletion *job)
{
    /* Files go first: a failure then leaves the recording, by which they can still be found. */
    if (job->status == SW_OK && job->reports.count)
        job->status = job->spec->remove_files(job->selection->source, job->selection->tenant, job->reports.items,
                                              job->reports.count, &job->error);
    job->reports.count = 0;
    if (job->status == SW_OK && job->uploads.count)
        job->status = job->spec->sink->delete_uploads(job->spec->sink, job->selection->tenant, job->service,
                                                      job->uploads.items, job->uploads.count, &job->error);
    job->uploads.count = 0;
}

static sw_status delete_upload(void *context, sw_visit *visit, sw_error *error)
{
    deletion *job = context;
    SW_TRY(choose(job, visit, error));
    if (!visit->counts)
        return SW_OK;
    if (job->uploads.count == DELETION_BATCH || !sw_slice_equal(job->service, visit->partition->service))
        write_tombstone(job);
    if ((visit->upload->tables & SW_BIT(SW_TABLE_CRASHES)) && !sw_slice_is(visit->layout->format, "native") &&
        !SW_VEC_PUSH(&job->reports, visit->upload->identity))
        return SW_FAIL_MEMORY(error);
    if (job->status != SW_OK)
        sw_scan_stop(visit->scan);
    job->service = visit->partition->service;

    const sw_identity *capture = &visit->upload->capture;
    if (!SW_VEC_PUSH(&job->uploads, *visit->upload) ||
        (sw_identity_is_set(*capture) && sw_key_set_add(&job->captures, capture_of(visit)) == SW_NO_KEY))
        return SW_FAIL_MEMORY(error);
    job->deleted->uploads++;
    job->deleted->recordings += !sw_identity_is_set(*capture);
    return SW_OK;
}

static sw_status survey(sw_scan *scan, deletion *job, sw_error *error)
{
    SW_TRY(require_a_label(job->selection->selector, error));
    sw_pass pass = {.context = job, .whole_uploads = true, .uncounted = true, .upload = survey_upload};
    return sw_scan_run(scan, &pass, error);
}

sw_status sw_recordings_check_deletable(sw_scan *scan, sw_slice search, sw_error *error)
{
    deletion job = {.selection = sw_scan_selection(scan)};
    sw_list_search_begin(&job.search, search);
    sw_status status = survey(scan, &job, error);
    sw_key_set_free(&job.captures);
    SW_TRY(sw_list_search_end(&job.search, error));
    return status;
}

sw_status sw_recordings_delete(sw_scan *scan, const sw_deletion_spec *spec, sw_deletion *deleted, sw_error *error)
{
    *deleted = (sw_deletion){0};
    deletion job = {.selection = sw_scan_selection(scan), .spec = spec, .deleted = deleted};
    sw_list_search_begin(&job.search, spec->search);
    sw_status status = spec->id ? SW_OK : survey(scan, &job, error);

    sw_pass pass = {.context = &job, .whole_uploads = true, .every_series = true, .upload = delete_upload};
    if (status == SW_OK)
        status = sw_scan_run(scan, &pass, error);
    if (status == SW_OK)
        write_tombstone(&job);
    deleted->recordings += (int64_t)job.captures.keys.count;
    SW_VEC_FREE(&job.uploads);
    SW_VEC_FREE(&job.reports);
    sw_key_set_free(&job.captures);
    SW_TRY(sw_list_search_end(&job.search, error));
    if (job.status != SW_OK) {
        *error = job.error;
        return job.status;
    }
    return status == SW_OK && spec->id && !deleted->uploads ? sw_recording_not_found(scan, *spec->id, error) : status;
}
