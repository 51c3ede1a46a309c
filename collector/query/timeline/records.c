#include "query/timeline/records.h"

#include <stdlib.h>

#include "query/timeline/contention_stats.h"
#include "query/timeline/frame_stats.h"
#include "query/timeline/pause_stats.h"
#include "query/timeline/point_stats.h"
#include "query/timeline/timeline.h"

#define DETAIL_PARTS_MAX 32
#define RECORDS_BETWEEN_PRUNINGS_MIN 256

enum {
    BY_DURATION,
    BY_START,
    BY_TEXT, /* and the first few texts, in their order */
};

const char *const sw_record_kind_names[] = {"span", "mark", "pause", "wait", "render_frame", NULL};
const char *const sw_record_columns[] = {"duration", "start", "name", "holder", "waiter", "thread", NULL};

static const struct {
    const sw_aggregator *aggregator;
    size_t category; /* a column, or 0 */
} kinds[SW_RECORD_KINDS] = {
    [SW_RECORD_SPAN] = {&sw_span_aggregator, SW_SPAN_CATEGORY},
    [SW_RECORD_MARK] = {&sw_mark_aggregator, SW_POINT_CATEGORY},
    [SW_RECORD_PAUSE] = {&sw_pause_aggregator, 0},
    [SW_RECORD_WAIT] = {&sw_contention_aggregator, 0},
    [SW_RECORD_RENDER_FRAME] = {&sw_frame_aggregator, 0},
};

typedef struct {
    const sw_records_spec *spec;
    sw_record_list *list;
    size_t wanted; /* the records up to the end of the page */
    bool is_full;  /* the list begins with that many in order, so what follows the last of them is only counted */
    sw_list_search search;
    sw_row_source sources[SW_RECORD_KINDS];
    const sw_table *tracks;
    sw_buffer detail;
    sw_buffer packed_states;
    SW_VEC(sw_holder_state) states;
} lister;

/* Order. */

static sw_cell cell_of(const sw_record *record, size_t column)
{
    if (column >= BY_TEXT)
        return sw_cell_text(record->texts[column - BY_TEXT]);
    return sw_cell_integer(column == BY_START ? -record->time_ns : record->duration_ns);
}

/* By what is known before a record is described. */
static int compare_roughly(const sw_record *a, const sw_record *b, const sw_listing *listing)
{
    int order = sw_cell_compare(cell_of(a, listing->order), cell_of(b, listing->order), listing->reverse);
    if (order)
        return order;
    return a->time_ns != b->time_ns ? SW_ORDER(a->time_ns, b->time_ns) : SW_ORDER(b->duration_ns, a->duration_ns);
}

static int compare_records(const void *left, const void *right, void *context)
{
    const sw_record *a = left;
    const sw_record *b = right;
    int order = compare_roughly(a, b, &((const lister *)context)->spec->listing);
    for (size_t i = 0; order == 0 && i < SW_RECORD_TEXTS; i++)
        order = sw_slice_compare(a->texts[i], b->texts[i]);
    if (order == 0)
        order = a->kind != b->kind ? SW_ORDER(a->kind, b->kind) : SW_ORDER(a->budget_ns, b->budget_ns);
    return order ? order : SW_ORDER(a->recording.low, b->recording.low);
}

static void prune(lister *job)
{
    sw_record_list *list = job->list;
    if (list->records.count)
        qsort_r(list->records.items, list->records.count, sizeof(sw_record), compare_records, job);
    while (list->records.count > job->wanted)
        sw_buffer_free(&list->records.items[--list->records.count].storage);
    job->is_full = list->records.count == job->wanted;
}

/* Choosing. */

static sw_slice text_at(const sw_row_source *source, const sw_table *table, size_t column, size_t row)
{
    return sw_symbols_string(source->symbols, sw_table_ref(table, column, row));
}

static sw_slice track_name(const lister *job, const sw_row_source *source, sw_id track)
{
    return track ? text_at(source, job->tracks, SW_NAME, track - 1) : sw_text("");
}

static bool allows(sw_slice wanted, sw_slice text)
{
    return wanted.size == 0 || sw_slice_equal(wanted, text);
}

static bool choose_wait(const sw_records_spec *spec, sw_row_source *source, size_t row, sw_record *record)
{
    const sw_wait_links *links = &source->waits.waits.items[row];
    record->texts[SW_RECORD_WAITER] = sw_row_source_text(source, sw_wait_waiter(source, row));
    record->texts[SW_RECORD_HOLDER] = sw_row_source_text(source, sw_wait_holder(source, row));
    return allows(spec->waiter, record->texts[SW_RECORD_WAITER]) &&
           allows(spec->holder, record->texts[SW_RECORD_HOLDER]) &&
           allows(spec->root_holder, sw_row_source_text(source, sw_wait_holder(source, links->root - 1))) &&
           (spec->chain.size == 0 ||
            (links->held_up_by && sw_slice_equal(spec->chain, sw_row_source_text(source, sw_wait_chain(source, row)))));
}

static bool choose_render_frame(const sw_records_spec *spec, const sw_row_source *source, size_t row, sw_record *record)
{
    const sw_table *frames = source->tables[SW_TABLE_RENDER_FRAMES];
    sw_id causes = sw_table_ref(frames, SW_RENDER_FRAME_CAUSES, row);
    bool is_finished = record->duration_ns != SW_ABSENT;
    record->duration_ns = sw_table_number(frames, SW_RENDER_FRAME_WORK, row);
    record->budget_ns = sw_table_number(frames, SW_RENDER_FRAME_BUDGET, row);
    return is_finished && !(spec->uncaused && causes) &&
           (spec->cause.size == 0 || sw_attribute_find(source->symbols, causes, spec->cause));
}

/* Fills in what the row is chosen and sorted by. */
static bool choose(lister *job, const sw_visit *visit, const sw_table *table, size_t row, sw_record *record)
{
    sw_row_source *source = &job->sources[record->kind];
    record->time_ns = sw_visit_time(visit, table, row);
    record->duration_ns = sw_table_number(table, SW_DURATION, row);
    record->texts[SW_RECORD_NAME] = text_at(source, table, SW_NAME, row);
    record->texts[SW_RECORD_THREAD] = track_name(job, source, sw_table_ref(table, SW_TRACK, row));
    bool is_in_range = record->time_ns < visit->range.until_ns &&
                       (record->time_ns >= visit->range.from_ns ||
                        record->time_ns + sw_or_zero(record->duration_ns) > visit->range.from_ns);
    if (!is_in_range || !allows(job->spec->name, record->texts[SW_RECORD_NAME]))
        return false;
    switch (record->kind) {
    case SW_RECORD_MARK:
        return sw_mark_aggregator.point_kinds & SW_BIT(sw_table_ref(table, SW_POINT_KIND, row));
    case SW_RECORD_WAIT:
        return choose_wait(job->spec, source, row, record);
    case SW_RECORD_RENDER_FRAME:
        return choose_render_frame(job->spec, source, row, record);
    default:
        return true;
    }
}

/* Describing. */

static void put_part(sw_buffer *line, sw_slice part)
{
    sw_buffer_put(line, sw_text(line->size && part.size ? ", " : ""));
    sw_buffer_put(line, part);
}

static void put_list(sw_buffer *line, const sw_symbols *symbols, sw_id list, bool with_values)
{
    const sw_attribute *links[DETAIL_PARTS_MAX];
    size_t count = 0;
    for (; list && count < DETAIL_PARTS_MAX; list = symbols->attributes.items[list].previous)
        links[count++] = &symbols->attributes.items[list];
    while (count--) {
        char digits[SW_ATTRIBUTE_TEXT_SIZE];
        put_part(line, sw_symbols_string(symbols, links[count]->key));
        if (with_values) {
            sw_buffer_put_byte(line, '=');
            sw_buffer_put(line, sw_attribute_text(symbols, links[count], digits));
        }
    }
}

static int compare_states(const void *left, const void *right)
{
    const sw_holder_state *a = left;
    const sw_holder_state *b = right;
    if (a->in_kernel != b->in_kernel)
        return SW_ORDER(a->in_kernel, b->in_kernel);
    return a->duration_ns != b->duration_ns ? SW_ORDER(b->duration_ns, a->duration_ns)
                                            : sw_slice_compare(a->name, b->name);
}

static void pack_states(lister *job, const sw_row_source *source, size_t wait)
{
    const sw_table *table = source->tables[SW_TABLE_HOLDER_STATES];
    sw_buffer *out = &job->packed_states;
    job->states.count = 0;
    for (sw_id at = source->waits.waits.items[wait].first_state; at; at = source->waits.next_states.items[at - 1]) {
        sw_holder_state state = {
            .name = text_at(source, table, SW_NAME, at - 1),
            .in_kernel = sw_table_ref(table, SW_HOLDER_STATE_KIND, at - 1) == SW_HOLDER_STATE_IS_KERNEL_FUNCTION,
            .duration_ns = sw_table_number(table, SW_DURATION, at - 1),
            .count = sw_table_number(table, SW_HOLDER_STATE_COUNT, at - 1),
        };
        out->failed |= !SW_VEC_PUSH(&job->states, state);
    }
    SW_VEC_SORT(&job->states, compare_states);
    for (size_t i = 0; i < job->states.count; i++) {
        sw_buffer_put_sized(out, job->states.items[i].name);
        sw_buffer_put_byte(out, job->states.items[i].in_kernel);
        sw_buffer_put_signed(out, job->states.items[i].duration_ns);
        sw_buffer_put_signed(out, job->states.items[i].count);
    }
}

bool sw_holder_state_next(sw_cursor *states, sw_holder_state *state)
{
    if (!sw_cursor_left(states))
        return false;
    state->name = sw_cursor_sized(states);
    state->in_kernel = sw_cursor_byte(states);
    state->duration_ns = sw_cursor_signed(states);
    state->count = sw_cursor_signed(states);
    return true;
}

/* The texts are borrowed until the next record. False when memory runs out. */
static bool describe(lister *job, const sw_table *table, size_t row, sw_record *record)
{
    const sw_row_source *source = &job->sources[record->kind];
    sw_buffer_clear(&job->detail);
    sw_buffer_clear(&job->packed_states);
    if (kinds[record->kind].category)
        put_part(&job->detail, text_at(source, table, kinds[record->kind].category, row));
    if (record->kind == SW_RECORD_RENDER_FRAME)
        put_list(&job->detail, source->symbols, sw_table_ref(table, SW_RENDER_FRAME_CAUSES, row), false);
    put_list(&job->detail, source->symbols, sw_table_ref(table, SW_ATTRIBUTES, row), true);
    if (record->kind == SW_RECORD_WAIT) {
        record->texts[SW_RECORD_HOLDER_THREAD] =
            track_name(job, source, sw_table_ref(table, SW_WAIT_HOLDER_TRACK, row));
        pack_states(job, source, row);
    }
    record->recording = sw_upload_recording_id(source->upload);
    record->texts[SW_RECORD_DETAIL] = sw_buffer_slice(&job->detail);
    record->texts[SW_RECORD_LABELS] = source->series;
    record->texts[SW_RECORD_STATES] = sw_buffer_slice(&job->packed_states);
    return !job->detail.failed && !job->packed_states.failed;
}

static bool is_found(sw_list_search *search, const sw_record *record)
{
    for (size_t i = 0; i < SW_RECORD_LABELS; i++) {
        if (sw_list_search_finds(search, sw_cell_text(record->texts[i])))
            return true;
    }
    return sw_list_search_finds(search, sw_cell_labels(record->texts[SW_RECORD_LABELS]));
}

static bool keep(lister *job, sw_record record)
{
    for (size_t i = 0; i < SW_RECORD_TEXTS; i++)
        sw_buffer_put_sized(&record.storage, record.texts[i]);
    sw_cursor stored = sw_cursor_over(sw_buffer_slice(&record.storage));
    for (size_t i = 0; i < SW_RECORD_TEXTS; i++)
        record.texts[i] = sw_cursor_sized(&stored);
    if (record.storage.failed || !SW_VEC_PUSH(&job->list->records, record)) {
        sw_buffer_free(&record.storage);
        return false;
    }
    if (job->list->records.count / 2 > SW_MAX(job->wanted, RECORDS_BETWEEN_PRUNINGS_MIN))
        prune(job);
    return true;
}

static bool add_row(lister *job, const sw_visit *visit, sw_record_kind kind, const sw_table *table, size_t row)
{
    const sw_listing *listing = &job->spec->listing;
    sw_record record = {.kind = kind, .budget_ns = SW_ABSENT};
    if (!choose(job, visit, table, row, &record))
        return true;
    bool is_past = job->is_full && compare_roughly(&record, &job->list->records.items[job->wanted - 1], listing) > 0;
    if ((listing->search.size || !is_past) && !describe(job, table, row, &record))
        return false;
    if (listing->search.size && !is_found(&job->search, &record))
        return true;
    job->list->total++;
    return is_past || keep(job, record);
}

static sw_status add_kind(lister *job, sw_visit *visit, sw_record_kind kind, sw_error *error)
{
    uint32_t columns = SW_BIT(SW_DURATION) | SW_BIT(SW_TRACK) | SW_BIT(SW_ATTRIBUTES) | SW_BIT(kinds[kind].category) |
                       (kind == SW_RECORD_WAIT ? SW_BIT(SW_WAIT_HOLDER_TRACK) : 0);
    sw_rows rows;
    sw_timeline_cover(visit, kinds[kind].aggregator->table);
    SW_TRY(sw_row_source_visit(&job->sources[kind], kinds[kind].aggregator, visit, columns, &rows, error));
    if (rows.count)
        SW_TRY(sw_visit_read(visit, SW_TABLE_TRACKS, SW_ALL_BITS, &job->tracks, error));
    for (size_t i = 0; i < rows.count; i++) {
        if (!add_row(job, visit, kind, rows.table, sw_rows_at(&rows, i)) || job->sources[kind].failed)
            return SW_FAIL_MEMORY(error);
    }
    return SW_OK;
}

static sw_status add_upload(void *context, sw_visit *visit, sw_error *error)
{
    lister *job = context;
    bool may_count = visit->counts;
    bool counts = false;
    for (sw_record_kind kind = 0; kind < SW_RECORD_KINDS; kind++) {
        if (!(job->spec->kinds & SW_BIT(kind)))
            continue;
        visit->counts = may_count;
        SW_TRY(add_kind(job, visit, kind, error));
        counts |= visit->counts;
    }
    visit->counts = counts;
    return SW_OK;
}

sw_status sw_records_list(sw_scan *scan, const sw_records_spec *spec, sw_record_list *list, sw_error *error)
{
    const sw_listing *listing = &spec->listing;
    lister job = {
        .spec = spec, .list = list, .wanted = listing->offset + SW_MIN(listing->limit, SIZE_MAX - listing->offset)};
    sw_list_search_begin(&job.search, listing->search);
    sw_status status =
        sw_scan_run(scan, &(sw_pass){.context = &job, .whole_uploads = spec->overlapping, .upload = add_upload}, error);
    prune(&job);
    for (size_t kind = 0; kind < SW_RECORD_KINDS; kind++)
        sw_row_source_free(&job.sources[kind]);
    sw_buffer_free(&job.detail);
    sw_buffer_free(&job.packed_states);
    SW_VEC_FREE(&job.states);
    sw_status searched = sw_list_search_end(&job.search, status == SW_OK ? error : &(sw_error){0});
    return status == SW_OK ? searched : status;
}

void sw_record_list_free(sw_record_list *list)
{
    for (size_t i = 0; i < list->records.count; i++)
        sw_buffer_free(&list->records.items[i].storage);
    SW_VEC_FREE(&list->records);
}
