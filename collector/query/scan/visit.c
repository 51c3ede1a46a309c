/* Reads the records of the upload that a scan has reached, and filters them by time and by residual matchers. */
#include "query/scan/edges.h"
#include "query/scan/state.h"

static const sw_table no_rows;

sw_status sw_visit_read(sw_visit *visit, sw_table_id id, uint32_t columns, const sw_table **table, sw_error *error)
{
    sw_scan *scan = visit->scan;
    *table = &no_rows;
    if (!(visit->upload->tables & SW_BIT(id)))
        return SW_OK;
    bool was_read = scan->tables_read & SW_BIT(id);
    if (!was_read || (columns & ~scan->columns_read[id])) {
        columns |= was_read ? scan->columns_read[id] : 0;
        scan->columns_read[id] = id == SW_TABLE_TRACKS ? SW_ALL_BITS : columns;
        scan->tables_read &= ~SW_BIT(id);
        SW_TRY(sw_segment_read(visit->segment, visit->position, id, scan->columns_read[id], &scan->tables[id], error));
        SW_TRY(sw_visit_name_rows(visit, id, scan->columns_read[id], &scan->tables[id], error));
        scan->tables_read |= SW_BIT(id);
    }
    *table = scan->tables[id];
    return SW_OK;
}

static bool all_in_range(const sw_visit *visit)
{
    const sw_upload *upload = visit->upload;
    return visit->scan->pass->whole_uploads || (sw_range_holds(visit->range, upload->start_ns - upload->lead_ns) &&
                                                sw_range_holds(visit->range, sw_upload_last_ns(upload)));
}

bool sw_visit_selects_all(const sw_visit *visit)
{
    return !visit->residual && all_in_range(visit);
}

/* Where the verdict on values from this origin is remembered; NULL when memory runs out. */
static uint8_t *memo_of(sw_matcher_state *state, sw_origin origin)
{
    if (origin.kind == SW_FROM_SPAN_ID) {
        if (state->last_span_id != origin.number)
            state->last_span_verdict = SW_UNTESTED;
        state->last_span_id = origin.number;
        return &state->last_span_verdict;
    }
    sw_verdicts *verdicts = origin.kind == SW_FROM_ATTRIBUTE ? &state->by_attribute : &state->by_track;
    return SW_VEC_EXTEND(verdicts, (size_t)origin.number + 1) ? &verdicts->items[origin.number] : NULL;
}

static sw_status test_record(sw_visit *visit, size_t matcher, const sw_rows *rows, size_t row, bool *matches,
                             sw_error *error)
{
    sw_scan *scan = visit->scan;
    sw_matcher_state *state = &scan->matchers[matcher];
    sw_origin origin;
    SW_TRY(sw_record_key_locate(&state->key, visit, rows->id, rows->table, row, &origin, error));
    if (origin.kind == SW_FROM_NOWHERE) {
        *matches = !(scan->plan->refuse_empty & sw_matcher_bit(matcher));
        return SW_OK;
    }

    uint8_t *verdict = memo_of(state, origin);
    if (!verdict)
        return SW_FAIL_MEMORY(error);
    if (*verdict == SW_UNTESTED) {
        char digits[SW_ATTRIBUTE_TEXT_SIZE];
        sw_slice value;
        /* One upload may hold a great many values, and a regular expression may be slow on each. */
        SW_TRY(sw_scan_check(scan, error));
        SW_TRY(sw_record_key_value(&state->key, visit, origin, digits, &value, error));
        SW_TRY(sw_scan_test(scan, matcher, value, matches, error));
        *verdict = *matches ? SW_ACCEPTED : SW_REFUSED;
    }
    *matches = *verdict == SW_ACCEPTED;
    return SW_OK;
}

static bool holds_untimed(const sw_visit *visit, sw_table_id id)
{
    if (id == SW_TABLE_SAMPLES && visit->scan->plan->selection.spread)
        return sw_upload_spread_weight(visit->upload, visit->range) > 0;
    return sw_range_holds(visit->range, visit->upload->start_ns);
}

static sw_status pick_rows(sw_visit *visit, bool by_time, sw_rows *rows, sw_error *error)
{
    sw_scan *scan = visit->scan;
    if (!SW_VEC_RESERVE(&scan->picked[rows->id], rows->table->rows))
        return SW_FAIL_MEMORY(error);
    uint32_t *picked = scan->picked[rows->id].items;
    rows->picked = picked;
    bool keeps_untimed = holds_untimed(visit, rows->id);
    for (size_t row = 0; row < rows->table->rows; row++) {
        int64_t time_ns = by_time ? sw_table_number(rows->table, SW_TIME, row) : SW_ABSENT;
        bool keep = time_ns == SW_ABSENT ? !by_time || keeps_untimed
                                         : sw_range_holds(visit->range, visit->upload->start_ns + time_ns);
        for (uint64_t left = visit->residual; keep && left; left &= left - 1)
            SW_TRY(test_record(visit, (size_t)__builtin_ctzll(left), rows, row, &keep, error));
        picked[rows->count] = (uint32_t)row;
        rows->count += keep;
    }
    return SW_OK;
}

sw_status sw_visit_select(sw_visit *visit, sw_table_id id, uint32_t columns, sw_rows *rows, sw_error *error)
{
    *rows = (sw_rows){.id = id, .table = &no_rows};
    bool by_time = !all_in_range(visit);
    if (by_time && id == SW_TABLE_SAMPLES && !(visit->upload->flags & SW_UPLOAD_TIMED_SAMPLES)) {
        if (!holds_untimed(visit, id))
            return SW_OK;
        by_time = false;
    }

    for (uint64_t left = visit->residual; left; left &= left - 1)
        columns |= sw_record_key_columns(&visit->scan->matchers[__builtin_ctzll(left)].key, id);
    SW_TRY(sw_visit_read(visit, id, columns | SW_BIT(SW_TIME), &rows->table, error));
    if (by_time || visit->residual)
        SW_TRY(pick_rows(visit, by_time, rows, error));
    else
        rows->count = rows->table->rows;
    visit->counts |= rows->count > 0;
    return SW_OK;
}
