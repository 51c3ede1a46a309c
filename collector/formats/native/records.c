/* The native batch's records, into the model's tables. References are copied as they are: the batch numbers its tables
 * as the model does, and sw_recording_finish checks them all. */
#include <inttypes.h>
#include <math.h>

#include "base/key_set.h"
#include "formats/native/reader.h"
#include "model/validate.h"
#include "recording.pb-c.h"

/* The cell for an optional field of a message: a signed number, or an id of the sender's. */
#define NUMBER(message, field) ((message)->has_##field ? number_cell(in, #field, (message)->field) : SW_ABSENT)
#define SENDER_ID(message, field) ((message)->has_##field ? id_cell(in, #field, (message)->field) : SW_ABSENT)
#define BITS(message, field) ((message)->has_##field ? bits_cell(in, #field, (message)->field) : SW_ABSENT)

static int64_t number_cell(sw_native_reader *in, const char *name, int64_t value)
{
    if (value == SW_ABSENT) {
        sw_error_set(in->error, "its %s of %" PRId64 " is out of range", name, value);
        in->out_of_range = true;
    }
    return value;
}

static int64_t id_cell(sw_native_reader *in, const char *name, uint64_t value)
{
    if ((int64_t)value == SW_ABSENT) {
        sw_error_set(in->error, "its %s is 2^63, the one number that an id may not be", name);
        in->out_of_range = true;
    }
    return (int64_t)value;
}

/* A crash is worth more than the one address that a cell cannot hold. */
static int64_t bits_cell(sw_native_reader *in, const char *name, uint64_t value)
{
    if ((int64_t)value == SW_ABSENT)
        SW_RECORDING_REPAIRED(in->recording, "a crash's %s of 0x%" PRIx64 " was stored as unknown", name, value);
    return (int64_t)value;
}

static sw_row new_row(sw_native_reader *in, sw_table_id table)
{
    if (in->blank.table != table)
        in->blank = sw_row_blank(table);
    return in->blank;
}

static sw_status add(sw_native_reader *in, const sw_row *row)
{
    if (!sw_recording_add(in->recording, row))
        return SW_FAIL_MEMORY(in->error);
    return sw_table_check_blank_rows(&in->recording->tables[row->table], row->table, in->error);
}

sw_status sw_native_read_track(sw_native_reader *in, const void *message)
{
    const Stackwell__V1__Track *track = message;
    sw_row row = new_row(in, SW_TABLE_TRACKS);
    row.cells[SW_TIME] = NUMBER(track, time_ns);
    row.cells[SW_DURATION] = NUMBER(track, duration_ns);
    row.cells[SW_TRACK] = track->parent;
    row.cells[SW_ATTRIBUTES] = track->attributes;
    row.cells[SW_NAME] = track->name;
    row.cells[SW_TRACK_KIND] = (int)track->kind;
    row.cells[SW_TRACK_PROCESS_ID] = NUMBER(track, process_id);
    row.cells[SW_TRACK_THREAD_ID] = NUMBER(track, thread_id);
    row.cells[SW_TRACK_FLAGS] = track->main ? SW_TRACK_MAIN : 0;
    return add(in, &row);
}

/* Finds where the `given` values of one of a group's columns go. `*cells` is NULL if there are none. */
static sw_status open_column(sw_native_reader *in, size_t column, const char *name, size_t given, size_t count,
                             int64_t **cells)
{
    *cells = NULL;
    if (given == 0)
        return SW_OK;
    if (given != count)
        return SW_FAIL(in->error, SW_ERR_MALFORMED, "it has %zu %s for %zu stacks", given, name, count);
    sw_table *table = &in->recording->tables[SW_TABLE_SAMPLES];
    if (!sw_table_column(table, SW_TABLE_SAMPLES, column))
        return SW_FAIL_MEMORY(in->error);
    *cells = table->columns[column] + table->rows - count;
    return SW_OK;
}

static sw_status append_blank_samples(sw_native_reader *in, size_t count)
{
    sw_table *table = &in->recording->tables[SW_TABLE_SAMPLES];
    if (count > INT32_MAX - table->rows || !sw_table_reserve(table, table->rows + count))
        return SW_FAIL_MEMORY(in->error);
    sw_row blank = new_row(in, SW_TABLE_SAMPLES);
    for (size_t column = 0; column < SW_COLUMNS_MAX; column++) {
        for (size_t i = 0; table->columns[column] && i < count; i++)
            table->columns[column][table->rows + i] = blank.cells[column];
    }
    table->rows += count;
    return SW_OK;
}

static sw_status read_sample_values(sw_native_reader *in, const Stackwell__V1__Samples *group)
{
    uint32_t seen = 0;
    for (size_t each = 0; each < group->n_values; each++) {
        const Stackwell__V1__Samples__Values *from = group->values[each];
        if (from->type == 0 || from->type > in->recording->layout.type_count)
            return SW_FAIL(in->error, SW_ERR_MALFORMED,
                           "its values refer to sample type %" PRIu32 ", but there are %zu, numbered from 1",
                           from->type, in->recording->layout.type_count);
        if (seen & SW_BIT(from->type))
            return SW_FAIL(in->error, SW_ERR_MALFORMED, "it has values of sample type %" PRIu32 " twice", from->type);
        seen |= SW_BIT(from->type);

        int64_t *cells = NULL;
        SW_TRY(open_column(in, SW_SAMPLE_VALUES + from->type - 1, "values", from->n_values, group->n_stacks, &cells));
        for (size_t i = 0; i < from->n_values; i++)
            cells[i] = number_cell(in, "value", from->values[i]);
    }
    if (group->n_values == 0 && group->n_stacks > 0)
        SW_RECORDING_SKIPPED(in->recording, group->n_stacks,
                             "a group of samples has stacks but no values, so it counts for nothing");
    return SW_OK;
}

static sw_status read_sample_times(sw_native_reader *in, const Stackwell__V1__Samples *group)
{
    int64_t *cells = NULL;
    SW_TRY(open_column(in, SW_TIME, "time_deltas", group->n_time_deltas, group->n_stacks, &cells));
    if (cells && group->time_unit_ns <= 0)
        return SW_FAIL(in->error, SW_ERR_MALFORMED, "its time_unit_ns of %" PRId64 " is not positive",
                       group->time_unit_ns);
    int64_t units = 0;
    for (size_t i = 0; cells && i < group->n_time_deltas; i++) {
        if (__builtin_add_overflow(units, group->time_deltas[i], &units) ||
            __builtin_mul_overflow(units, group->time_unit_ns, &cells[i]) || cells[i] == SW_ABSENT)
            return SW_FAIL(in->error, SW_ERR_MALFORMED, "the time of its sample %zu does not fit in 64 bits", i + 1);
    }
    return SW_OK;
}

sw_status sw_native_read_samples(sw_native_reader *in, const void *message)
{
    const Stackwell__V1__Samples *group = message;
    size_t count = group->n_stacks;
    SW_TRY(append_blank_samples(in, count));

    int64_t *cells = NULL;
    SW_TRY(open_column(in, SW_SAMPLE_STACK, "stacks", count, count, &cells));
    for (size_t i = 0; i < count; i++)
        cells[i] = group->stacks[i];
    SW_TRY(open_column(in, SW_TRACK, "tracks", group->track ? count : 0, count, &cells));
    for (size_t i = 0; cells && i < count; i++)
        cells[i] = group->track;
    SW_TRY(open_column(in, SW_ATTRIBUTES, "attributes", group->n_attributes, count, &cells));
    for (size_t i = 0; i < group->n_attributes; i++)
        cells[i] = group->attributes[i];
    SW_TRY(open_column(in, SW_SAMPLE_SPAN_ID, "span_ids", group->n_span_ids, count, &cells));
    for (size_t i = 0; i < group->n_span_ids; i++)
        cells[i] = group->span_ids[i] ? id_cell(in, "span id", group->span_ids[i]) : SW_ABSENT;
    SW_TRY(read_sample_times(in, group));
    return read_sample_values(in, group);
}

sw_status sw_native_read_span(sw_native_reader *in, const void *message)
{
    const Stackwell__V1__Span *span = message;
    sw_row row = new_row(in, SW_TABLE_SPANS);
    row.cells[SW_TIME] = NUMBER(span, time_ns);
    row.cells[SW_DURATION] = NUMBER(span, wall_ns);
    row.cells[SW_TRACK] = span->track;
    row.cells[SW_ATTRIBUTES] = span->attributes;
    row.cells[SW_NAME] = span->name;
    row.cells[SW_SPAN_LANE] = span->lane;
    row.cells[SW_SPAN_ID] = SENDER_ID(span, id);
    row.cells[SW_SPAN_PARENT_ID] = SENDER_ID(span, parent_id);
    row.cells[SW_SPAN_DEPTH] = NUMBER(span, depth);
    row.cells[SW_SPAN_CPU] = NUMBER(span, cpu_ns);
    row.cells[SW_SPAN_ALLOCATED] = NUMBER(span, allocated_bytes);
    row.cells[SW_SPAN_SELF_WALL] = NUMBER(span, self_wall_ns);
    row.cells[SW_SPAN_SELF_CPU] = NUMBER(span, self_cpu_ns);
    row.cells[SW_SPAN_SELF_ALLOCATED] = NUMBER(span, self_allocated_bytes);
    row.cells[SW_SPAN_CATEGORY] = span->category;
    row.cells[SW_SPAN_FLAGS] = span->cut ? SW_SPAN_CUT : 0;
    return add(in, &row);
}

sw_status sw_native_read_render_frame(sw_native_reader *in, const void *message)
{
    const Stackwell__V1__RenderFrame *from = message;
    sw_row row = new_row(in, SW_TABLE_RENDER_FRAMES);
    row.cells[SW_TIME] = NUMBER(from, time_ns);
    row.cells[SW_DURATION] = NUMBER(from, duration_ns);
    row.cells[SW_TRACK] = from->track;
    row.cells[SW_ATTRIBUTES] = from->attributes;
    row.cells[SW_NAME] = from->name;
    row.cells[SW_RENDER_FRAME_LANE] = from->lane;
    row.cells[SW_RENDER_FRAME_ID] = SENDER_ID(from, id);
    row.cells[SW_RENDER_FRAME_WORK] = NUMBER(from, work_ns);
    row.cells[SW_RENDER_FRAME_BUDGET] = NUMBER(from, budget_ns);
    row.cells[SW_RENDER_FRAME_GAP] = NUMBER(from, gap_ns);
    row.cells[SW_RENDER_FRAME_CPU] = NUMBER(from, cpu_ns);
    row.cells[SW_RENDER_FRAME_ALLOCATED] = NUMBER(from, allocated_bytes);
    row.cells[SW_RENDER_FRAME_ALLOCATION_BUDGET] = NUMBER(from, allocation_budget_bytes);
    row.cells[SW_RENDER_FRAME_RENDER] = NUMBER(from, render_ns);
    row.cells[SW_RENDER_FRAME_VSYNC_WAIT] = NUMBER(from, vsync_wait_ns);
    row.cells[SW_RENDER_FRAME_CAUSES] = from->causes;
    row.cells[SW_RENDER_FRAME_HOLDERS] = from->holders;
    row.cells[SW_RENDER_FRAME_FLAGS] = from->unchanged ? SW_RENDER_FRAME_UNCHANGED : 0;
    return add(in, &row);
}

static sw_status read_interval(sw_native_reader *in, sw_table_id table, const Stackwell__V1__Pause *pause)
{
    sw_row row = new_row(in, table);
    row.cells[SW_TIME] = NUMBER(pause, time_ns);
    row.cells[SW_DURATION] = NUMBER(pause, duration_ns);
    row.cells[SW_TRACK] = pause->track;
    row.cells[SW_ATTRIBUTES] = pause->attributes;
    row.cells[SW_NAME] = pause->name;
    return add(in, &row);
}

sw_status sw_native_read_pause(sw_native_reader *in, const void *message)
{
    return read_interval(in, SW_TABLE_PAUSES, message);
}

sw_status sw_native_read_blind_spot(sw_native_reader *in, const void *message)
{
    return read_interval(in, SW_TABLE_BLIND_SPOTS, message);
}

static sw_status read_holder_state(sw_native_reader *in, sw_id wait, const Stackwell__V1__Wait__HolderState *state)
{
    sw_row row = new_row(in, SW_TABLE_HOLDER_STATES);
    row.cells[SW_DURATION] = NUMBER(state, duration_ns);
    row.cells[SW_NAME] = state->name;
    row.cells[SW_HOLDER_STATE_WAIT] = wait;
    row.cells[SW_HOLDER_STATE_KIND] =
        state->kernel_function ? SW_HOLDER_STATE_IS_KERNEL_FUNCTION : SW_HOLDER_STATE_IS_SCHEDULER_STATE;
    row.cells[SW_HOLDER_STATE_COUNT] = NUMBER(state, count);
    return add(in, &row);
}

sw_status sw_native_read_wait(sw_native_reader *in, const void *message)
{
    const Stackwell__V1__Wait *wait = message;
    sw_row row = new_row(in, SW_TABLE_WAITS);
    row.cells[SW_TIME] = NUMBER(wait, time_ns);
    row.cells[SW_DURATION] = NUMBER(wait, duration_ns);
    row.cells[SW_ATTRIBUTES] = wait->attributes;
    row.cells[SW_NAME] = wait->lock;
    row.cells[SW_WAIT_ID] = SENDER_ID(wait, id);
    row.cells[SW_WAIT_EARLIER_WAITERS] = NUMBER(wait, earlier_waiters);
    row.cells[SW_WAIT_AWAKE] = NUMBER(wait, awake_ns);
    if (wait->waiter) {
        row.cells[SW_TRACK] = wait->waiter->track;
        row.cells[SW_WAIT_WAITER_METHOD] = wait->waiter->method;
        row.cells[SW_WAIT_WAITER_SIGNATURE] = wait->waiter->signature;
        row.cells[SW_WAIT_WAITER_SOURCE] = wait->waiter->source;
        row.cells[SW_WAIT_WAITER_STACK] = wait->waiter->stack;
    }
    if (wait->holder) {
        row.cells[SW_WAIT_HOLDER_TRACK] = wait->holder->track;
        row.cells[SW_WAIT_HOLDER_METHOD] = wait->holder->method;
        row.cells[SW_WAIT_HOLDER_SIGNATURE] = wait->holder->signature;
        row.cells[SW_WAIT_HOLDER_SOURCE] = wait->holder->source;
        row.cells[SW_WAIT_HOLDER_STACK] = wait->holder->stack;
    }
    SW_TRY(add(in, &row));

    sw_id added = (sw_id)in->recording->tables[SW_TABLE_WAITS].rows;
    for (size_t i = 0; i < wait->n_holder_states; i++)
        SW_TRY(read_holder_state(in, added, wait->holder_states[i]));
    for (size_t i = 0; i < wait->n_held_up_by; i++) {
        if (!SW_VEC_PUSH(&in->edges, (sw_native_edge){added, wait->held_up_by[i]}))
            return SW_FAIL_MEMORY(in->error);
    }
    return SW_OK;
}

/* The waits' ids, each with its row; or with 0 if two waits share it. */
typedef struct {
    sw_key_set ids;
    SW_VEC(sw_id) rows;
} wait_index;

static sw_status index_waits(sw_native_reader *in, wait_index *index)
{
    const sw_table *waits = &in->recording->tables[SW_TABLE_WAITS];
    for (size_t row = 0; row < waits->rows; row++) {
        int64_t id = sw_table_number(waits, SW_WAIT_ID, row);
        if (id == SW_ABSENT)
            continue;
        size_t number = sw_key_set_add(&index->ids, sw_slice_of(&id, sizeof id));
        if (number < index->rows.count)
            index->rows.items[number] = 0;
        else if (number == SW_NO_KEY || !SW_VEC_PUSH(&index->rows, (sw_id)row + 1))
            return SW_FAIL_MEMORY(in->error);
    }
    return SW_OK;
}

static sw_status add_edge(sw_native_reader *in, const wait_index *index, sw_native_edge edge)
{
    size_t number = sw_key_set_find(&index->ids, sw_slice_of(&edge.held_up_by, sizeof edge.held_up_by));
    if (number >= index->rows.count || index->rows.items[number] == 0)
        return SW_FAIL(in->error, SW_ERR_MALFORMED,
                       "wait %" PRIu32 ": it is held up by the id %" PRIu64 ", which %s of this batch has", edge.wait,
                       edge.held_up_by, number == SW_NO_KEY ? "no wait" : "more than one wait");
    sw_row row = new_row(in, SW_TABLE_WAIT_EDGES);
    row.cells[SW_WAIT_EDGE_WAIT] = edge.wait;
    row.cells[SW_WAIT_EDGE_HELD_UP_BY] = index->rows.items[number];
    return add(in, &row);
}

sw_status sw_native_link_waits(sw_native_reader *in)
{
    wait_index index = {0};
    sw_status status = in->edges.count ? index_waits(in, &index) : SW_OK;
    for (size_t i = 0; status == SW_OK && i < in->edges.count; i++)
        status = add_edge(in, &index, in->edges.items[i]);
    sw_key_set_free(&index.ids);
    SW_VEC_FREE(&index.rows);
    return status;
}

sw_status sw_native_read_point(sw_native_reader *in, const void *message)
{
    const Stackwell__V1__Point *point = message;
    sw_row row = new_row(in, SW_TABLE_POINTS);
    row.cells[SW_TIME] = NUMBER(point, time_ns);
    row.cells[SW_DURATION] = NUMBER(point, duration_ns);
    row.cells[SW_TRACK] = point->track;
    row.cells[SW_ATTRIBUTES] = point->attributes;
    row.cells[SW_NAME] = point->name;
    row.cells[SW_POINT_KIND] = (int)point->kind;
    row.cells[SW_POINT_AMOUNT] = NUMBER(point, amount);
    row.cells[SW_POINT_CATEGORY] = point->category;
    row.cells[SW_POINT_STACK] = point->stack;
    if (point->has_level && isfinite(point->level))
        row.cells[SW_POINT_LEVEL] = sw_real_to_cell(point->level);
    else if (point->has_level)
        SW_RECORDING_REPAIRED(in->recording, "levels that are not finite were left out, first in point %zu",
                              in->recording->tables[SW_TABLE_POINTS].rows + 1);
    return add(in, &row);
}

static sw_status read_crash_parts(sw_native_reader *in, const Stackwell__V1__Crash *crash, sw_id crash_row)
{
    for (size_t i = 0; i < crash->n_other_threads; i++) {
        sw_row row = new_row(in, SW_TABLE_CRASH_THREADS);
        row.cells[SW_TRACK] = crash->other_threads[i]->track;
        row.cells[SW_CRASH_THREAD_CRASH] = crash_row;
        row.cells[SW_CRASH_THREAD_STACK] = crash->other_threads[i]->stack;
        SW_TRY(add(in, &row));
    }
    for (size_t i = 0; i < crash->n_modules; i++) {
        sw_row row = new_row(in, SW_TABLE_CRASH_MODULES);
        row.cells[SW_CRASH_MODULE_CRASH] = crash_row;
        row.cells[SW_CRASH_MODULE_MODULE] = crash->modules[i]->module;
        row.cells[SW_CRASH_MODULE_ADDRESS] = BITS(crash->modules[i], load_address);
        row.cells[SW_CRASH_MODULE_SIZE] = BITS(crash->modules[i], size);
        SW_TRY(add(in, &row));
    }
    return SW_OK;
}

sw_status sw_native_read_crash(sw_native_reader *in, const void *message)
{
    const Stackwell__V1__Crash *crash = message;
    sw_row row = new_row(in, SW_TABLE_CRASHES);
    row.cells[SW_TIME] = NUMBER(crash, time_ns);
    row.cells[SW_ATTRIBUTES] = crash->attributes;
    row.cells[SW_NAME] = crash->name;
    row.cells[SW_CRASH_ID] = SENDER_ID(crash, id);
    row.cells[SW_CRASH_MESSAGE] = crash->message;
    row.cells[SW_CRASH_CODE] = NUMBER(crash, code);
    row.cells[SW_CRASH_ADDRESS] = BITS(crash, address);
    row.cells[SW_CRASH_FLAGS] = crash->handled ? SW_CRASH_HANDLED : 0;
    if (crash->crashed) {
        row.cells[SW_TRACK] = crash->crashed->track;
        row.cells[SW_CRASH_STACK] = crash->crashed->stack;
    }
    SW_TRY(add(in, &row));
    return read_crash_parts(in, crash, (sw_id)in->recording->tables[SW_TABLE_CRASHES].rows);
}

sw_status sw_native_read_source(sw_native_reader *in, const void *message)
{
    const Stackwell__V1__Source *source = message;
    sw_recording *recording = in->recording;
    sw_symbols *symbols = &recording->interner.symbols;
    /* Each earlier source added one string. */
    size_t own_strings = symbols->strings.count - 1 - recording->tables[SW_TABLE_SOURCES].rows;
    if (source->file > own_strings)
        return SW_FAIL(in->error, SW_ERR_MALFORMED, "its file refers to string %" PRIu32 ", but there are only %zu",
                       source->file, own_strings);

    sw_slice text = sw_recording_clean(recording, sw_native_bytes(source->text), SIZE_MAX);
    text = sw_arena_copy(&recording->arena, text);
    if (!text.data || !SW_VEC_PUSH(&symbols->strings, text))
        return SW_FAIL_MEMORY(in->error);
    sw_row row = new_row(in, SW_TABLE_SOURCES);
    row.cells[SW_ATTRIBUTES] = source->attributes;
    row.cells[SW_NAME] = source->file;
    row.cells[SW_SOURCE_TEXT] = (int64_t)symbols->strings.count - 1;
    return add(in, &row);
}
