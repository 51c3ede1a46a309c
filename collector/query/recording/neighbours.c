#include "query/recording/neighbours.h"

#include "base/clock.h"

/* A longer render frame would bring in uploads without bound. */
#define OVERHANG_MAX_NS SW_MINUTE

typedef struct {
    const sw_recording_header *header;
    sw_range own;
    sw_neighbours *found;
} search;

static bool is_of_same_producer(const sw_recording_header *header, const sw_visit *visit)
{
    sw_layout layout;
    return sw_slice_equal(visit->labels, sw_buffer_slice(&header->labels)) &&
           sw_layout_unpack(sw_buffer_slice(&header->layout), &layout) &&
           sw_slice_equal(layout.format, visit->layout->format) &&
           sw_slice_equal(layout.profile, visit->layout->profile);
}

static bool holds_middle(int64_t start_ns, int64_t duration_ns, int64_t other_start_ns, int64_t other_duration_ns)
{
    return sw_range_holds((sw_range){start_ns, start_ns + duration_ns}, other_start_ns + other_duration_ns / 2);
}

bool sw_upload_continues(const sw_recording_header *header, const sw_visit *visit)
{
    const sw_upload *upload = visit->upload;
    return !sw_identity_equal(sw_upload_recording_id(upload), header->id) && is_of_same_producer(header, visit) &&
           !holds_middle(header->start_ns, header->duration_ns, upload->start_ns, upload->duration_ns) &&
           !holds_middle(upload->start_ns, upload->duration_ns, header->start_ns, header->duration_ns);
}

static int compare(sw_neighbour a, sw_neighbour b)
{
    if (a.start_ns != b.start_ns)
        return SW_ORDER(a.start_ns, b.start_ns);
    return a.id.high != b.id.high ? SW_ORDER(a.id.high, b.id.high) : SW_ORDER(a.id.low, b.id.low);
}

static sw_status widen_reach(search *job, sw_visit *visit, sw_error *error)
{
    const sw_table *frames = NULL;
    SW_TRY(sw_visit_read(visit, SW_TABLE_RENDER_FRAMES, SW_BIT(SW_TIME) | SW_BIT(SW_DURATION), &frames, error));
    sw_range *reach = &job->found->reach;
    for (size_t row = 0; row < frames->rows; row++) {
        int64_t start_ns = sw_visit_time(visit, frames, row);
        int64_t end_ns = start_ns + sw_or_zero(sw_table_number(frames, SW_DURATION, row));
        if (start_ns >= job->own.until_ns || end_ns < job->own.from_ns)
            continue;
        reach->from_ns = SW_MIN(reach->from_ns, SW_MAX(start_ns, job->own.from_ns - OVERHANG_MAX_NS));
        reach->until_ns = SW_MAX(reach->until_ns, SW_MIN(end_ns, job->own.until_ns + OVERHANG_MAX_NS));
    }
    return SW_OK;
}

static sw_status consider(void *context, sw_visit *visit, sw_error *error)
{
    search *job = context;
    const sw_upload *upload = visit->upload;
    sw_neighbour other = {sw_upload_recording_id(upload), upload->start_ns};
    if (sw_identity_equal(other.id, job->header->id))
        return widen_reach(job, visit, error);
    if (!is_of_same_producer(job->header, visit))
        return SW_OK;

    int side = compare(other, (sw_neighbour){job->header->id, job->header->start_ns});
    sw_neighbour *nearest = side < 0 ? &job->found->previous : &job->found->next;
    if (!sw_identity_is_set(nearest->id) || compare(*nearest, other) == side)
        *nearest = other;
    bool touches = sw_upload_first_ns(upload) < job->own.until_ns && sw_upload_last_ns(upload) >= job->own.from_ns;
    return touches && sw_upload_continues(job->header, visit) ? widen_reach(job, visit, error) : SW_OK;
}

static bool has_same_labels(void *context, sw_slice labels)
{
    return sw_slice_equal(labels, sw_buffer_slice(&((const search *)context)->header->labels));
}

sw_status sw_neighbours_find(sw_scan *scan, const sw_recording_header *header, sw_neighbours *found, sw_error *error)
{
    search job = {.header = header, .own = {header->start_ns, header->start_ns + header->duration_ns}, .found = found};
    *found = (sw_neighbours){.reach = job.own};
    sw_pass pass = {.context = &job, .uncounted = true, .wants_series = has_same_labels, .upload = consider};
    return sw_scan_run(scan, &pass, error);
}
