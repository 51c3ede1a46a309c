/* The state is a version, then these parts, in varints. Each is read and written anew by one function here.
 *
 *     the capture's start
 *     for spans, then render frames: a count of runs of ids; for each, its distance from the last run and its length
 *     how many pauses, and how many sources, were passed on
 *     the three totals of what was dropped
 *     a count of counters; for each, a hash of its name (8 bytes) and its total
 *     the samples
 */
#include "model/paging.h"

#include "base/clock.h"

#define STATE_VERSION 1
#define STATE_LIFETIME (7 * SW_DAY)
#define RUNS_MAX 65536
#define COUNTERS_MAX 16

typedef struct {
    uint64_t first;
    uint64_t end; /* one past the last */
} id_run;

typedef SW_VEC(id_run) id_runs;

typedef struct {
    uint64_t id;
    size_t row;
} numbered_row;

typedef struct {
    sw_recording *recording;
    sw_cursor *previous;
    sw_buffer *next;
    bool is_first;
    bool *keep; /* a flag for each row of any one table */
    sw_error *error;
} joiner;

void sw_paging_plan(sw_recording *recording, sw_slice capture_id, sw_slice input, const sw_upload_options *options)
{
    recording->capture = sw_identity_add(sw_identity_add((sw_identity){0}, sw_text("paged capture")), capture_id);
    recording->step = (sw_step){.key = recording->capture, .lifetime_ns = STATE_LIFETIME};

    /* A page has no id of its own. Its key covers all that was sent, so that one key never stands for two contents. */
    sw_identity key = sw_identity_add(recording->capture, input);
    for (size_t i = 0; i < options->label_count; i++)
        key = sw_identity_add(sw_identity_add(key, options->labels[i].name), options->labels[i].value);
    key = sw_identity_add(sw_identity_add(key, options->profile), options->type);
    const int64_t numbers[] = {options->start_ns, options->duration_ns, options->sources, options->stack_after,
                               sw_real_to_cell(options->rate_hz)};
    for (size_t i = 0; i < SW_COUNT(numbers); i++)
        key = sw_identity_add_number(key, numbers[i]);
    recording->key = key;
}

sw_status sw_paging_refuse_state(sw_error *error)
{
    return SW_FAIL(error, SW_ERR_CORRUPT,
                   "what was noted of this capture's earlier pages is damaged or from a later version; "
                   "delete the recording and send its pages again");
}

/* A number of the previous state, all of which are 0 before the first page. */
static uint64_t take(joiner *join, uint64_t bound)
{
    return join->is_first ? 0 : sw_cursor_below(join->previous, bound);
}

/* Without a stated time, a capture that is still recording is placed so that even its last page, however soon that
 * follows, ends in the past. Queries end at the present by default, and would otherwise miss its later records. */
static void join_clock(joiner *join, const sw_page *page)
{
    sw_recording *recording = join->recording;
    if (!join->is_first) {
        int64_t start_ns = (int64_t)take(join, SW_START_MAX + 1);
        char times[2][SW_TIME_TEXT_SIZE];
        if (recording->states_time && recording->start_ns != start_ns)
            sw_recording_warn(recording, "the time %s was not used: the capture's first page placed its start at %s",
                              sw_time_format(recording->start_ns, times[0]), sw_time_format(start_ns, times[1]));
        recording->start_ns = start_ns;
    } else if (!recording->states_time) {
        recording->start_ns = SW_MIN(recording->start_ns, SW_MAX(recording->arrival_ns - page->longest_ns, 0));
    }
    sw_buffer_put_varint(join->next, (uint64_t)recording->start_ns);
}

static int by_id(const void *a, const void *b)
{
    const numbered_row *left = a;
    const numbered_row *right = b;
    return left->id != right->id ? SW_ORDER(left->id, right->id) : SW_ORDER(left->row, right->row);
}

/* Runs are added in order, into room that was reserved. */
static void add_run(id_runs *runs, id_run run)
{
    if (runs->count && runs->items[runs->count - 1].end == run.first)
        runs->items[runs->count - 1].end = run.end;
    else
        runs->items[runs->count++] = run;
}

/* Merges the runs seen before with the page's ids, which are sorted, and marks the rows whose ids are new. */
static void merge_runs(joiner *join, size_t run_count, const numbered_row *rows, size_t row_count, id_runs *merged)
{
    size_t next_row = 0;
    id_run seen = {0};
    for (size_t run = 0; run <= run_count; run++) {
        if (run < run_count) {
            seen.first = seen.end + take(join, INT64_MAX);
            seen.end = seen.first + take(join, INT64_MAX) + 1;
        }
        for (; next_row < row_count && (run == run_count || rows[next_row].id < seen.end); next_row++) {
            uint64_t id = rows[next_row].id;
            bool is_new = (run == run_count || id < seen.first) && (next_row == 0 || id != rows[next_row - 1].id);
            join->keep[rows[next_row].row] = is_new;
            if (is_new)
                add_run(merged, (id_run){.first = id, .end = id + 1});
        }
        if (run < run_count)
            add_run(merged, seen);
    }
}

static void write_runs(const id_runs *runs, sw_buffer *out)
{
    sw_buffer_put_varint(out, runs->count);
    for (size_t i = 0; i < runs->count; i++) {
        sw_buffer_put_varint(out, runs->items[i].first - (i ? runs->items[i - 1].end : 0));
        sw_buffer_put_varint(out, runs->items[i].end - runs->items[i].first - 1);
    }
}

/* Returns how many rows went. */
static size_t leave_out_repeats(joiner *join, sw_table_id id)
{
    sw_table *table = &join->recording->tables[id];
    size_t rows = table->rows;
    sw_table_filter(table, join->keep);
    return rows - table->rows;
}

/* The ids in `column` must be from 0 to below INT64_MAX. */
static sw_status join_numbered(joiner *join, sw_table_id id, size_t column, size_t *repeats)
{
    const sw_table *table = &join->recording->tables[id];
    size_t run_count = take(join, RUNS_MAX + 1);
    numbered_row *rows = sw_alloc(table->rows, sizeof *rows);
    id_runs merged = {0};
    sw_status status = SW_OK;
    if (rows && SW_VEC_RESERVE(&merged, run_count + table->rows + 1)) {
        for (size_t row = 0; row < table->rows; row++)
            rows[row] = (numbered_row){.id = (uint64_t)sw_table_number(table, column, row), .row = row};
        sw_sort(rows, table->rows, sizeof *rows, by_id);
        merge_runs(join, run_count, rows, table->rows, &merged);
        write_runs(&merged, join->next);
        *repeats = leave_out_repeats(join, id);
    } else {
        status = SW_FAIL_MEMORY(join->error);
    }
    if (merged.count > RUNS_MAX)
        status = SW_FAIL(join->error, SW_ERR_LIMIT, "the numbers of the capture's %ss have over %d gaps, the limit",
                         sw_table_name(id), RUNS_MAX);
    sw_free(rows);
    SW_VEC_FREE(&merged);
    return status;
}

static void join_growing_list(joiner *join, sw_table_id id)
{
    size_t rows = join->recording->tables[id].rows;
    size_t seen = take(join, INT32_MAX);
    for (size_t row = 0; row < rows; row++)
        join->keep[row] = row >= seen;
    leave_out_repeats(join, id);
    sw_buffer_put_varint(join->next, SW_MAX(seen, rows));
}

/* Turns `value` from a running total into its increase over `seen`, and returns the highest total so far. */
static uint64_t take_increase(int64_t *value, uint64_t seen)
{
    int64_t highest = SW_MAX(*value, (int64_t)seen);
    *value = highest - (int64_t)seen;
    return (uint64_t)highest;
}

static void join_losses(joiner *join)
{
    sw_losses *losses = &join->recording->losses;
    int64_t *totals[] = {&losses->dropped_samples, &losses->dropped_spans, &losses->dropped_other};
    for (size_t i = 0; i < SW_COUNT(totals); i++)
        sw_buffer_put_varint(join->next, take_increase(totals[i], take(join, (uint64_t)INT64_MAX + 1)));
}

static sw_status join_counters(joiner *join)
{
    uint64_t names[COUNTERS_MAX];
    uint64_t totals[COUNTERS_MAX];
    size_t count = take(join, COUNTERS_MAX + 1);
    for (size_t i = 0; i < count; i++) {
        names[i] = sw_cursor_fixed64(join->previous);
        totals[i] = take(join, (uint64_t)INT64_MAX + 1);
    }
    sw_table *points = &join->recording->tables[SW_TABLE_POINTS];
    for (size_t row = 0; row < points->rows; row++) {
        join->keep[row] = true;
        if (sw_table_ref(points, SW_POINT_KIND, row) != SW_POINT_IS_COUNTER || !points->columns[SW_POINT_AMOUNT])
            continue;
        uint64_t name =
            sw_checksum(sw_symbols_string(&join->recording->interner.symbols, sw_table_ref(points, SW_NAME, row)));
        size_t i = 0;
        while (i < count && names[i] != name)
            i++;
        if (i == COUNTERS_MAX)
            return SW_FAIL(join->error, SW_ERR_LIMIT, "the capture has over %d counters, the limit", COUNTERS_MAX);
        names[i] = name;
        totals[i] = take_increase(&points->columns[SW_POINT_AMOUNT][row], i < count ? totals[i] : 0);
        count = SW_MAX(count, i + 1);
        join->keep[row] = points->columns[SW_POINT_AMOUNT][row] > 0;
    }
    leave_out_repeats(join, SW_TABLE_POINTS);
    sw_buffer_put_varint(join->next, count);
    for (size_t i = 0; i < count; i++) {
        sw_buffer_put_fixed64(join->next, names[i]);
        sw_buffer_put_varint(join->next, totals[i]);
    }
    return SW_OK;
}

static sw_status join_parts(joiner *join, const sw_page *page, bool *has_all_samples)
{
    size_t spans = 0;
    size_t render_frames = 0;
    sw_buffer_put_byte(join->next, STATE_VERSION);
    join_clock(join, page);
    SW_TRY(join_numbered(join, SW_TABLE_SPANS, SW_SPAN_ID, &spans));
    SW_TRY(join_numbered(join, SW_TABLE_RENDER_FRAMES, SW_RENDER_FRAME_ID, &render_frames));
    join_growing_list(join, SW_TABLE_PAUSES);
    join_growing_list(join, SW_TABLE_SOURCES);
    join_losses(join);
    SW_TRY(join_counters(join));
    SW_TRY(sw_paged_samples_join(&join->recording->tables[SW_TABLE_SAMPLES], &page->samples,
                                 join->is_first ? NULL : join->previous, join->next, join->keep, has_all_samples,
                                 join->error));
    size_t samples = leave_out_repeats(join, SW_TABLE_SAMPLES);
    if (spans || render_frames || samples)
        sw_recording_warn(join->recording,
                          "%zu spans, %zu render frames and %zu samples had come before, and count once", spans,
                          render_frames, samples);
    return SW_OK;
}

sw_status sw_paging_join(sw_recording *recording, const sw_page *page, sw_cursor *previous, sw_buffer *next,
                         bool *has_all_samples, sw_error *error)
{
    joiner join = {.recording = recording,
                   .previous = previous,
                   .next = next,
                   .is_first = sw_cursor_left(previous) == 0,
                   .error = error};
    if (!join.is_first && sw_cursor_byte(previous) != STATE_VERSION)
        return sw_paging_refuse_state(error);
    if (recording->step.may_lack_state)
        SW_RECORDING_REPAIRED(recording, "what was noted of any earlier pages of this capture may have been lost; "
                                         "records that they also held would count again");

    size_t rows_max = 0;
    for (sw_table_id id = 0; id < SW_TABLES; id++)
        rows_max = SW_MAX(rows_max, recording->tables[id].rows);
    join.keep = sw_alloc(rows_max, sizeof *join.keep);
    sw_status status = join.keep ? join_parts(&join, page, has_all_samples) : SW_FAIL_MEMORY(error);
    sw_free(join.keep);
    if (previous->failed)
        return sw_paging_refuse_state(error);
    return status == SW_OK && (next->failed || sw_recording_failed(recording)) ? SW_FAIL_MEMORY(error) : status;
}
