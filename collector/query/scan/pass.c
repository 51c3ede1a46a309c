/* Runs one pass of a cursor: narrows each segment down by its summary, directory and blocks, and calls back for the
 * rollups and uploads that are left. */
#include "base/budget.h"
#include "base/clock.h"
#include "base/shares.h"
#include "query/scan/state.h"

#define VISITS_PER_CHECK 64 /* to level runs, and to rollups without their stacks */

sw_status sw_visit_tolerate(const sw_visit *visit, sw_status status, sw_error *error)
{
    sw_scan *scan = visit->scan;
    if (status != SW_ERR_CORRUPT && status != SW_ERR_IO)
        return status;
    if (scan->pass->unreadable)
        return scan->pass->unreadable(scan->pass->context, status, error);
    size_t noted = sw_key_set_add(&scan->coverage->unreadable, sw_text(sw_segment_name(visit->segment)));
    return noted == SW_NO_KEY ? SW_FAIL_MEMORY(error) : SW_OK;
}

bool sw_visit_may_hold(const sw_visit *visit, const sw_summary *bounds)
{
    const sw_scan_plan *plan = visit->scan->plan;
    uint32_t tables = visit->scan->pass->tables;
    const sw_range *arrivals = visit->scan->pass->arrivals;
    if (arrivals && (bounds->last_arrival_ms < arrivals->from_ns / SW_MILLISECOND ||
                     bounds->first_arrival_ms > arrivals->until_ns / SW_MILLISECOND))
        return false;
    return bounds->first_ns < visit->range.until_ns && bounds->last_ns >= visit->range.from_ns &&
           bounds->first_number <= plan->last_number && bounds->last_number >= plan->first_number &&
           (!tables || (bounds->tables & tables));
}

static uint64_t unlabelled_matchers(const sw_scan *scan, uint64_t labelled)
{
    uint64_t all =
        scan->plan->matcher_count == SW_MATCHERS_MAX ? UINT64_MAX : sw_matcher_bit(scan->plan->matcher_count) - 1;
    return all & ~labelled;
}

/* Those of the `matchers` for which a record may have a value. */
static uint64_t possible_matchers(const sw_visit *visit, uint64_t matchers, int64_t tables)
{
    uint64_t possible = 0;
    for (; matchers; matchers &= matchers - 1) {
        size_t i = (size_t)__builtin_ctzll(matchers);
        if (sw_record_key_is_possible(&visit->scan->matchers[i].key, visit, tables))
            possible |= sw_matcher_bit(i);
    }
    return possible;
}

static sw_status judge_series(const sw_visit *visit, sw_slice labels, sw_series_state *state, sw_error *error)
{
    sw_scan *scan = visit->scan;
    *state = (sw_series_state){.selected = true, .labelled = scan->plan->by_recording};
    for (size_t i = 0; state->selected && i < scan->plan->matcher_count; i++) {
        sw_slice value = sw_labels_find(labels, scan->matchers[i].key.name);
        if (value.size == 0 || (state->labelled & sw_matcher_bit(i)))
            continue;
        state->labelled |= sw_matcher_bit(i);
        SW_TRY(sw_scan_test(scan, i, value, &state->selected, error));
    }
    uint64_t wanting = scan->plan->refuse_empty & ~state->labelled;
    if (state->selected && !scan->pass->every_series)
        state->selected = possible_matchers(visit, wanting, sw_segment_summary(visit->segment)->tables) == wanting;
    if (state->selected && scan->pass->wants_series)
        state->selected = scan->pass->wants_series(scan->pass->context, labels);
    return SW_OK;
}

static sw_status judge_directory(const sw_visit *visit, bool *any, sw_error *error)
{
    sw_scan *scan = visit->scan;
    const sw_pass *pass = scan->pass;
    const sw_directory *directory = visit->directory;
    scan->series.count = scan->wanted_layouts.count = 0;
    if (!SW_VEC_EXTEND(&scan->series, directory->series_count) ||
        !SW_VEC_EXTEND(&scan->wanted_layouts, directory->layout_count))
        return SW_FAIL_MEMORY(error);

    bool any_layout = false;
    for (size_t i = 0; i < directory->layout_count; i++) {
        const sw_layout *layout = &directory->layouts[i];
        scan->wanted_layouts.items[i] = !(pass->uncounted && sw_layout_is_missed(layout)) &&
                                        (!pass->wants_layout || pass->wants_layout(pass->context, layout));
        any_layout |= scan->wanted_layouts.items[i];
    }
    for (size_t i = 0; any_layout && i < directory->series_count; i++) {
        if (i % 256 == 255)
            SW_TRY(sw_scan_check(scan, error));
        SW_TRY(judge_series(visit, directory->series[i], &scan->series.items[i], error));
        *any |= scan->series.items[i].selected;
    }
    return SW_OK;
}

sw_status sw_visit_enter(sw_visit *visit, size_t series, size_t layout, sw_error *error)
{
    sw_scan *scan = visit->scan;
    /* A check costs more than a visit that reads no rows, and each block has one. */
    if (visit->upload ? scan->tables_read : scan->pass->needs_stacks || ++scan->entered % VISITS_PER_CHECK == 0)
        SW_TRY(sw_scan_check(scan, error));
    if (!scan->begun && scan->pass->begin_segment)
        SW_TRY(scan->pass->begin_segment(scan->pass->context, visit, error));
    scan->begun = true;
    visit->layout = &visit->directory->layouts[layout];
    visit->labels = visit->directory->series[series];
    visit->labelled = scan->series.items[series].labelled;
    visit->wanting = scan->plan->refuse_empty & ~visit->labelled;
    return SW_OK;
}

bool sw_visit_selects_series_whole(const sw_visit *visit, uint64_t labelled)
{
    uint64_t unlabelled = unlabelled_matchers(visit->scan, labelled);
    return !(unlabelled & visit->scan->plan->refuse_empty) &&
           !possible_matchers(visit, unlabelled, sw_segment_summary(visit->segment)->tables);
}

bool sw_visit_cover_if_missed(const sw_visit *visit, size_t layout, const sw_losses *losses)
{
    bool is_missed = sw_layout_is_missed(&visit->directory->layouts[layout]);
    if (is_missed)
        sw_coverage_add(visit->scan->coverage, 0, losses);
    return is_missed;
}

static bool is_selected(sw_visit *visit, const sw_upload *upload)
{
    const sw_scan *scan = visit->scan;
    if (!scan->series.items[upload->series].selected || !scan->wanted_layouts.items[upload->layout])
        return false;
    sw_summary bounds = {.first_number = upload->number,
                         .last_number = upload->number,
                         .first_ns = sw_upload_first_ns(upload),
                         .last_ns = sw_upload_last_ns(upload),
                         .first_arrival_ms = upload->arrival_ms,
                         .last_arrival_ms = upload->arrival_ms,
                         .tables = upload->tables};
    return sw_visit_is_left(visit, upload) && (visit->rolled_up || sw_visit_may_hold(visit, &bounds)) &&
           (scan->plan->as_ingested || !sw_segment_is_deleted(visit->segment, upload->number));
}

static sw_status test_recording(sw_scan *scan, const sw_upload *upload, bool *matches, sw_error *error)
{
    char id[SW_IDENTITY_TEXT_SIZE];
    *matches = true;
    for (uint64_t left = scan->plan->by_recording; *matches && left; left &= left - 1)
        SW_TRY(sw_scan_test(scan, (size_t)__builtin_ctzll(left),
                            sw_text(sw_identity_format(sw_upload_recording_id(upload), id)), matches, error));
    return SW_OK;
}

static sw_status visit_upload(sw_visit *visit, size_t position, sw_error *error)
{
    sw_scan *scan = visit->scan;
    const sw_upload *upload = &visit->block->uploads[position];
    bool is_wanted = true;
    if (scan->plan->by_recording)
        SW_TRY(test_recording(scan, upload, &is_wanted, error));
    if (!is_wanted)
        return SW_OK;
    if (!scan->pass->missed_notes && sw_visit_cover_if_missed(visit, (size_t)upload->layout, &upload->losses))
        return SW_OK;
    uint64_t labelled = scan->series.items[upload->series].labelled;
    uint64_t wanting = scan->plan->refuse_empty & ~labelled;
    uint64_t possible = possible_matchers(visit, unlabelled_matchers(scan, labelled), upload->tables);
    if ((wanting & ~possible) && !scan->pass->every_series)
        return SW_OK;

    SW_TRY(sw_visit_enter(visit, (size_t)upload->series, (size_t)upload->layout, error));
    visit->upload = upload;
    visit->position = position;
    visit->residual = possible | wanting;
    visit->counts = !wanting && sw_range_holds(visit->range, upload->start_ns);
    scan->tables_read = 0;
    for (size_t i = 0; i < scan->plan->matcher_count; i++)
        scan->matchers[i].by_track.count = 0;

    if (scan->pass->upload)
        SW_TRY(scan->pass->upload(scan->pass->context, visit, error));
    if (visit->counts && !visit->rolled_up && !scan->pass->uncounted)
        sw_coverage_add(scan->coverage, 1, &upload->losses);
    if (visit->rolled_up && !sw_range_holds(visit->range, upload->start_ns) && !scan->pass->uncounted)
        sw_coverage_subtract(scan->coverage, &upload->losses);
    return SW_OK;
}

/* A long query keeps only its first blocks, so that it does not empty the cache; and none while memory is short. */
static sw_status open_block(sw_visit *visit, size_t index, sw_error *error)
{
    sw_scan *scan = visit->scan;
    if (scan->pass->anonymous && !scan->plan->by_recording) {
        if (scan->pass->keeps_headers && scan->kept_header_bytes < sw_share_bytes(SW_SHARE_KEPT_HEADERS) &&
            !sw_memory_is_short())
            return sw_segment_open_kept_block(visit->segment, index, &visit->block, &scan->kept_header_bytes, error);
        SW_TRY(sw_segment_omit_details(visit->segment, error));
    }
    return sw_segment_open_block(visit->segment, index, &visit->block, error);
}

static sw_status visit_block(sw_visit *visit, size_t index, sw_error *error)
{
    const sw_rollup_state *rollups = &visit->scan->rollups;
    sw_range starts = rollups->ladder ? rollups->wanted_blocks.items[index] : SW_ALL_TIME;
    if (rollups->ladder ? sw_range_length(starts) == 0 : !sw_visit_may_hold(visit, &visit->directory->blocks[index]))
        return SW_OK;
    SW_TRY(sw_scan_check(visit->scan, error));
    SW_TRY(open_block(visit, index, error));
    for (size_t i = 0; i < visit->block->count && !visit->scan->stopped; i++) {
        if (sw_range_holds(starts, visit->block->uploads[i].start_ns) && is_selected(visit, &visit->block->uploads[i]))
            SW_TRY(sw_visit_tolerate(visit, visit_upload(visit, i, error), error));
    }
    return SW_OK;
}

static sw_status visit_blocks(sw_visit *visit, sw_error *error)
{
    for (size_t i = 0; !visit->scan->stopped && sw_seat_take_block(visit->scan, &i);)
        SW_TRY(sw_visit_tolerate(visit, visit_block(visit, i, error), error));
    visit->upload = NULL;
    return SW_OK;
}

static sw_status visit_uploads(sw_visit *visit, sw_error *error)
{
    sw_scan *scan = visit->scan;
    if (!scan->seat.host) {
        SW_TRY(sw_visit_rollups(visit, error));
        sw_seat_offer_blocks(scan, visit->directory->block_count);
        return visit_blocks(visit, error);
    }
    sw_rollup_state own = scan->rollups;
    scan->rollups = scan->seat.host->rollups;
    sw_status status = visit_blocks(visit, error);
    scan->rollups = own;
    return status;
}

static bool takes_level_runs(const sw_visit *visit)
{
    const sw_summary *summary = sw_segment_summary(visit->segment);
    return visit->scan->pass->level_run && !visit->scan->plan->as_ingested && !visit->scan->plan->by_recording &&
           visit->directory->ladder_count > 0 &&
           !sw_segment_has_deleted(visit->segment, summary->first_number, summary->last_number);
}

static sw_status visit_level_runs(sw_visit *visit, sw_error *error)
{
    sw_scan *scan = visit->scan;
    for (size_t i = 0; i < visit->directory->level_run_count && !scan->stopped; i++) {
        const sw_level_run *run = &visit->directory->level_runs[i];
        if (!scan->series.items[run->series].selected || !scan->wanted_layouts.items[run->layout] ||
            run->starts_ns[0] >= visit->range.until_ns || run->starts_ns[run->count - 1] < visit->range.from_ns)
            continue;
        SW_TRY(sw_visit_enter(visit, run->series, run->layout, error));
        SW_TRY(scan->pass->level_run(scan->pass->context, visit, run, error));
    }
    return SW_OK;
}

static sw_status visit_segment(sw_visit *visit, sw_error *error)
{
    sw_scan *scan = visit->scan;
    scan->begun = false;
    scan->all_symbols = NULL;
    for (size_t i = 0; i < scan->plan->matcher_count; i++)
        scan->matchers[i].by_attribute.count = 0;

    bool any = false;
    SW_TRY(sw_scan_check(scan, error));
    SW_TRY(sw_segment_directory(visit->segment, &visit->directory, error));
    SW_TRY(judge_directory(visit, &any, error));
    if (!any)
        return SW_OK;
    SW_TRY(takes_level_runs(visit) ? visit_level_runs(visit, error) : visit_uploads(visit, error));
    return scan->begun && scan->pass->end_segment ? scan->pass->end_segment(scan->pass->context, visit, error) : SW_OK;
}

sw_status sw_scan_run(sw_scan *scan, const sw_pass *pass, sw_error *error)
{
    sw_range range = pass->range ? *pass->range : scan->plan->selection.range;
    scan->pass = pass;
    scan->stopped = range.from_ns >= range.until_ns;
    sw_seat_begin_pass(scan);
    while (!scan->stopped && sw_seat_take_segment(scan, range)) {
        const sw_snapshot *partition = scan->plan->partitions.items[scan->seat.place.partition];
        sw_visit visit = {.scan = scan,
                          .partition = partition,
                          .segment = sw_snapshot_open(partition, scan->seat.place.segment),
                          .segment_serial = ++scan->segments_opened,
                          .range = range};
        sw_status status = visit.segment ? SW_OK : SW_FAIL_MEMORY(error);
        if (visit.segment && sw_visit_may_hold(&visit, sw_segment_summary(visit.segment)))
            status = sw_visit_tolerate(&visit, visit_segment(&visit, error), error);
        sw_seat_leave_segment(scan);
        sw_scan_forget_names(scan);
        if (visit.segment)
            sw_segment_destroy(visit.segment);
        SW_TRY(status);
    }
    return SW_OK;
}
