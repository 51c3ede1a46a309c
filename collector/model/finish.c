#include "model/finish.h"

#include <inttypes.h>

#include "base/sum.h"
#include "model/anchor.h"
#include "model/cumulative.h"
#include "model/origin.h"
#include "model/sample_values.h"
#include "model/validate.h"

static void repair_durations(sw_recording *recording, sw_table_id id)
{
    sw_table *table = &recording->tables[id];
    for (size_t column = 0; column < SW_COLUMNS_MAX; column++) {
        int64_t *cells = table->columns[column];
        if (!cells || sw_column_describe(id, column)->kind != SW_COLUMN_DURATION)
            continue;
        for (size_t row = 0; row < table->rows; row++) {
            if (cells[row] >= 0 || cells[row] == SW_ABSENT)
                continue;
            SW_RECORDING_REPAIRED(recording,
                                  "negative durations were stored as 0, first %" PRId64 " as the %s of %s %zu",
                                  cells[row], sw_column_describe(id, column)->name, sw_table_name(id), row + 1);
            cells[row] = 0;
        }
    }
}

static sw_status validate(sw_recording *recording, sw_error *error)
{
    const sw_symbols *symbols = &recording->interner.symbols;
    if (!recording->symbols_checked)
        SW_TRY(sw_symbols_validate(symbols, NULL, error));
    SW_TRY(sw_symbols_check_depth(symbols, error));
    if (recording->attributes >= symbols->attributes.count)
        return SW_FAIL(error, SW_ERR_MALFORMED, "the recording refers to attribute %" PRIu32 ", but there are only %zu",
                       recording->attributes, symbols->attributes.count - 1);

    sw_bounds bounds;
    for (sw_symbol_kind kind = 0; kind < SW_SYMBOL_KINDS; kind++)
        bounds.symbols[kind] = sw_symbols_count(symbols, kind);
    for (sw_table_id id = 0; id < SW_TABLES; id++)
        bounds.rows[id] = recording->tables[id].rows;
    for (sw_table_id id = 0; id < SW_TABLES; id++) {
        if (recording->tables[id].rows == 0)
            continue;
        repair_durations(recording, id);
        SW_TRY(sw_table_validate(&recording->tables[id], id, &bounds, error));
    }

    const sw_losses *losses = &recording->losses;
    if (losses->dropped_samples < 0 || losses->dropped_spans < 0 || losses->dropped_other < 0 ||
        losses->paused_ns < 0 || losses->overhead_ns < 0)
        return SW_FAIL(error, SW_ERR_MALFORMED, "the recording's counts of what it dropped include a negative one");
    return SW_OK;
}

/* Gives each absent cell of `column` the value that `fallback` has in its row. */
static void fill_from(sw_recording *recording, sw_table_id id, size_t column, size_t fallback)
{
    sw_table *table = &recording->tables[id];
    if (!table->columns[fallback])
        return;
    int64_t *cells = sw_table_column(table, id, column);
    if (!cells)
        sw_recording_fail(recording);
    for (size_t row = 0; cells && row < table->rows; row++) {
        if (cells[row] == SW_ABSENT)
            cells[row] = table->columns[fallback][row];
    }
}

typedef struct {
    int64_t start_ns;
    int64_t duration_ns;
} blind_spot;

static int compare_starts(const void *left, const void *right)
{
    return SW_ORDER(((const blind_spot *)left)->start_ns, ((const blind_spot *)right)->start_ns);
}

/* Each process of a browser reports the same pause, so time that blind spots share counts once. */
static void add_paused_time(sw_recording *recording)
{
    const sw_table *table = &recording->tables[SW_TABLE_BLIND_SPOTS];
    sw_sum paused_ns = recording->losses.paused_ns;
    SW_VEC(blind_spot) spots = {0};
    for (size_t row = 0; row < table->rows; row++) {
        blind_spot spot = {sw_table_number(table, SW_TIME, row), sw_or_zero(sw_table_number(table, SW_DURATION, row))};
        if (spot.start_ns == SW_ABSENT)
            paused_ns += spot.duration_ns;
        else if (!SW_VEC_PUSH(&spots, spot))
            sw_recording_fail(recording);
    }
    SW_VEC_SORT(&spots, compare_starts);
    sw_sum counted_until_ns = INT64_MIN;
    for (size_t i = 0; i < spots.count; i++) {
        sw_sum end_ns = SW_MAX((sw_sum)spots.items[i].start_ns + spots.items[i].duration_ns, counted_until_ns);
        paused_ns += end_ns - SW_MAX(spots.items[i].start_ns, counted_until_ns);
        counted_until_ns = end_ns;
    }
    SW_VEC_FREE(&spots);
    recording->losses.paused_ns = sw_sum_clamp(paused_ns);
}

static void fill_defaults(sw_recording *recording)
{
    fill_from(recording, SW_TABLE_SPANS, SW_SPAN_SELF_WALL, SW_DURATION);
    fill_from(recording, SW_TABLE_SPANS, SW_SPAN_SELF_CPU, SW_SPAN_CPU);
    fill_from(recording, SW_TABLE_SPANS, SW_SPAN_SELF_ALLOCATED, SW_SPAN_ALLOCATED);
    fill_from(recording, SW_TABLE_RENDER_FRAMES, SW_RENDER_FRAME_WORK, SW_DURATION);
    add_paused_time(recording);
}

static void add_file_name(sw_recording *recording, sw_slice name)
{
    if (name.size == 0)
        return;
    sw_id key = sw_recording_string(recording, sw_text(SW_FILE_NAME_KEY));
    recording->attributes =
        sw_recording_text_attribute(recording, recording->attributes, key, sw_recording_string(recording, name));
}

static sw_status settle_labels(sw_recording *recording, const sw_upload_options *options, sw_error *error)
{
    for (size_t i = 0; i < options->label_count; i++)
        SW_TRY(sw_recording_set_label(recording, options->labels[i].name, options->labels[i].value, error));
    if (options->service.size)
        SW_TRY(sw_recording_set_label(recording, sw_text(SW_SERVICE_LABEL), options->service, error));

    sw_buffer packed = {0};
    sw_labels_pack(recording->labels.items, recording->labels.count, &packed);
    recording->series = sw_arena_copy(&recording->arena, sw_buffer_slice(&packed));
    bool failed = packed.failed || !recording->series.data;
    sw_buffer_free(&packed);
    recording->tenant = sw_recording_keep(recording, options->tenant);
    if (failed || sw_recording_failed(recording))
        return SW_FAIL_MEMORY(error);

    recording->service = sw_labels_find(recording->series, sw_text(SW_SERVICE_LABEL));
    if (recording->service.size == 0)
        return SW_FAIL(error, SW_ERR_MALFORMED, "the recording names no service: add service=NAME to the URL");
    return SW_OK;
}

static sw_identity join(sw_identity identity, sw_identity part)
{
    return sw_identity_add_number(sw_identity_add_number(identity, (int64_t)part.high), (int64_t)part.low);
}

/* The bytes, and every option that changes what is stored. */
static sw_identity whole_content(const sw_recording *recording, const sw_upload_options *options, sw_identity content)
{
    content = sw_identity_add(content, recording->series);
    content = sw_identity_add(content, options->profile);
    content = sw_identity_add(content, options->type);
    const int64_t numbers[] = {options->start_ns, options->duration_ns, options->cumulative, options->sources,
                               sw_real_to_cell(options->rate_hz)};
    for (size_t i = 0; i < SW_COUNT(numbers); i++)
        content = sw_identity_add_number(content, numbers[i]);
    return content;
}

static sw_status settle_identity(sw_recording *recording, const sw_upload_options *options, sw_identity content,
                                 sw_error *error)
{
    if (options->idempotency_key.size > SW_KEY_BYTES_MAX)
        return SW_FAIL(error, SW_ERR_LIMIT, "the Idempotency-Key has %zu bytes; the limit is %d",
                       options->idempotency_key.size, SW_KEY_BYTES_MAX);
    sw_identity scope = sw_identity_add(sw_identity_add((sw_identity){0}, recording->tenant), recording->service);
    content = whole_content(recording, options, content);
    if (sw_identity_is_set(recording->capture))
        recording->capture = join(sw_identity_add(scope, sw_text("capture")), recording->capture);

    bool has_key = sw_identity_is_set(recording->key) || options->idempotency_key.size;
    recording->repeatable = has_key || recording->states_time || options->once;
    recording->once = options->once;
    recording->content_hash = has_key ? content.low : 0;
    if (sw_identity_is_set(recording->key))
        recording->identity = join(sw_identity_add(scope, sw_text("own key")), recording->key);
    else if (has_key)
        recording->identity = sw_identity_add(sw_identity_add(scope, sw_text("header")), options->idempotency_key);
    else if (recording->repeatable)
        recording->identity = join(sw_identity_add(scope, sw_text("content")), content);
    else
        recording->identity = sw_identity_random();
    return SW_OK;
}

sw_status sw_recording_finish(sw_recording *recording, const sw_upload_options *options, sw_identity content,
                              sw_error *error)
{
    if (sw_recording_failed(recording))
        return SW_FAIL_MEMORY(error);
    sw_interner_drop_indexes(&recording->interner);
    SW_TRY(validate(recording, error));
    add_file_name(recording, options->file_name);
    fill_defaults(recording);
    if (options->profile.size)
        recording->layout.profile = sw_recording_keep(recording, options->profile);
    SW_TRY(sw_tables_check_empty_rows(recording->tables, error));
    SW_TRY(sw_sample_values_settle(recording, error));
    SW_TRY(sw_anchor_settle(recording, options, error));
    SW_TRY(settle_labels(recording, options, error));
    sw_origins_settle(recording);
    SW_TRY(settle_identity(recording, options, content, error));
    SW_TRY(sw_cumulative_plan(recording, options->cumulative, error));
    for (sw_table_id id = 0; id < SW_TABLES; id++)
        SW_TRY(sw_table_check_blank_rows(&recording->tables[id], id, error));
    return sw_recording_failed(recording) ? SW_FAIL_MEMORY(error) : SW_OK;
}
