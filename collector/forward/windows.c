#include "forward/windows.h"

#include "base/clock.h"
#include "query/scan/intervals.h"

/* Rows of timelines mostly repeat their names, and so add less memory than a new stack does. */
#define ROWS_PER_WEIGHT 4
/* A kind of crash keeps its code frames' names. */
#define VARIANT_WEIGHT 64
/* An upload's time is spread over at most this many windows more than it has samples, so that a small one with a
 * wrong duration cannot make endless messages. */
#define IDLE_WINDOWS_MAX 1024

static size_t number_scratch(sw_windows *windows, sw_key_set *set)
{
    return windows->scratch.failed ? SW_NO_KEY : sw_key_set_add(set, sw_buffer_slice(&windows->scratch));
}

/* The upload's window at this time, for the kind of timeline, or the profile and sample type, that `wanted` has. It is
 * valid until the next call. */
static sw_status find_window(sw_windows *windows, int64_t time_ns, sw_window wanted, sw_window **window,
                             sw_error *error)
{
    wanted.start_ns = sw_time_floor(time_ns, windows->rules->window_ns);
    wanted.labels = windows->label_sets.keys.items[windows->label_set];
    const int64_t numbers[] = {wanted.start_ns, (int64_t)windows->label_set,
                               wanted.kind ? wanted.kind - sw_timeline_kinds : -1, wanted.type.kind, wanted.missed};
    sw_buffer_clear(&windows->scratch);
    sw_buffer_put(&windows->scratch, sw_slice_of(numbers, sizeof numbers));
    sw_buffer_put_sized(&windows->scratch, wanted.profile);
    sw_buffer_put_sized(&windows->scratch, wanted.type.name);
    sw_buffer_put(&windows->scratch, wanted.type.unit);
    size_t number = number_scratch(windows, &windows->keys);
    if (number == SW_NO_KEY)
        return SW_FAIL_MEMORY(error);
    if (number >= windows->count_max)
        return SW_FAIL(error, SW_ERR_LIMIT, "more than %zu windows at once", windows->count_max);
    if (number == windows->all.count && !SW_VEC_PUSH(&windows->all, wanted))
        return SW_FAIL_MEMORY(error);
    *window = &windows->all.items[number];
    return SW_OK;
}

static bool holds(const sw_windows *windows, const sw_window *window, int64_t time_ns)
{
    return window && time_ns >= window->start_ns && time_ns - window->start_ns < windows->rules->window_ns;
}

/* Counts the upload in the window of its start, and its time where its samples count, even if it has none there. */
static sw_status add_coverage(sw_windows *windows, const sw_upload *upload, size_t rows, sw_window wanted,
                              sw_error *error)
{
    int64_t window_ns = windows->rules->window_ns;
    bool level = wanted.type.kind == SW_KIND_LEVEL;
    bool spread = !level && (upload->flags & SW_UPLOAD_TIMED_SAMPLES) && !upload->accrued_ns &&
                  upload->duration_ns / window_ns <= (int64_t)rows + IDLE_WINDOWS_MAX;
    sw_window *window = NULL;
    if (sw_range_holds(windows->range, upload->start_ns)) {
        SW_TRY(find_window(windows, upload->start_ns, wanted, &window, error));
        sw_coverage_add(&window->coverage, 1, &upload->losses);
        window->undated_uploads += !upload->duration_ns && !upload->accrued_ns;
        if (!spread)
            window->instance_seconds += sw_upload_recorded_seconds(upload, SW_ALL_TIME);
        if (level && !sw_keyed_table_find(&window->series, (uint64_t)upload->series))
            return SW_FAIL_MEMORY(error);
    }
    sw_range left = sw_range_clip((sw_range){upload->start_ns, upload->start_ns + upload->duration_ns}, windows->range);
    while (spread && left.from_ns < left.until_ns) {
        SW_TRY(find_window(windows, left.from_ns, wanted, &window, error));
        int64_t until_ns = (int64_t)SW_MIN((sw_sum)window->start_ns + window_ns, left.until_ns);
        window->instance_seconds += sw_upload_recorded_seconds(upload, (sw_range){left.from_ns, until_ns});
        left.from_ns = until_ns;
    }
    return SW_OK;
}

/* An upload is one snapshot of a level, even if it has no samples, and all of it counts at its start. */
static sw_status add_sample_type(sw_windows *windows, const sw_visit *visit, const sw_table *samples, size_t type,
                                 sw_error *error)
{
    const sw_window wanted = {.type = visit->layout->types[type], .profile = visit->layout->profile};
    SW_TRY(add_coverage(windows, visit->upload, samples->rows, wanted, error));
    sw_window *window = NULL;
    bool level = wanted.type.kind == SW_KIND_LEVEL;
    const int64_t *values = samples->columns[SW_SAMPLE_VALUES + type];
    for (size_t row = 0; values && row < samples->rows; row++) {
        int64_t time_ns = level ? visit->upload->start_ns : sw_visit_time(visit, samples, row);
        if (sw_or_zero(values[row]) == 0 || !sw_range_holds(windows->range, time_ns))
            continue;
        if (!holds(windows, window, time_ns))
            SW_TRY(find_window(windows, time_ns, wanted, &window, error));
        size_t known = window->stacks.count;
        sw_sum *sum = SW_KEYED_TABLE_AT(&window->stacks, sw_table_ref(samples, SW_SAMPLE_STACK, row));
        if (!sum)
            return SW_FAIL_MEMORY(error);
        *sum += values[row];
        windows->weight += window->stacks.count - known;
    }
    return SW_OK;
}

static sw_status add_missed_note(sw_windows *windows, const sw_visit *visit, sw_error *error)
{
    const sw_layout *layout = visit->layout;
    for (size_t i = 0; i < layout->type_count && sw_range_holds(windows->range, visit->upload->start_ns); i++) {
        const sw_window wanted = {.missed = true, .type = layout->types[i], .profile = layout->profile};
        sw_window *window = NULL;
        SW_TRY(find_window(windows, visit->upload->start_ns, wanted, &window, error));
        sw_coverage_add(&window->coverage, 0, &visit->upload->losses);
    }
    return SW_OK;
}

/* Hands the rows gathered in `run` to the window's aggregator. */
static sw_status end_run(sw_windows *windows, sw_window *window, sw_error *error)
{
    if (!window)
        return SW_OK;
    const sw_aggregator *aggregator = window->kind->aggregator;
    if (!window->stats)
        window->stats = sw_alloc(1, aggregator->stats_size);
    size_t count = windows->run.count;
    windows->run.count = 0;
    windows->weight += count / ROWS_PER_WEIGHT + 1;
    bool added = window->stats && aggregator->add(window->stats, &windows->source, windows->run.items, count);
    return added ? SW_OK : SW_FAIL_MEMORY(error);
}

static sw_status add_groups(sw_windows *windows, sw_visit *visit, const sw_timeline_kind *kind, sw_error *error)
{
    const sw_table *crashes = NULL;
    SW_TRY(sw_visit_read(visit, SW_TABLE_CRASHES, SW_GROUP_COUNT_COLUMNS | SW_BIT(SW_TIME), &crashes, error));
    for (size_t row = 0; row < crashes->rows; row++) {
        int64_t time_ns = sw_visit_time(visit, crashes, row);
        sw_window *window = NULL;
        if (!sw_range_holds(windows->range, time_ns))
            continue;
        SW_TRY(find_window(windows, time_ns, (sw_window){.kind = kind}, &window, error));
        size_t known = windows->finder->classifier.variants.count;
        SW_TRY(sw_group_counts_add(&window->groups, windows->finder, visit, crashes, row, error));
        windows->weight += (windows->finder->classifier.variants.count - known) * VARIANT_WEIGHT;
    }
    return SW_OK;
}

static sw_status add_timeline(sw_windows *windows, sw_visit *visit, const sw_timeline_kind *kind, sw_error *error)
{
    sw_rows rows;
    SW_TRY(sw_row_source_visit(&windows->source, kind->aggregator, visit, 0, &rows, error));
    if (!SW_VEC_RESERVE(&windows->run, rows.count))
        return SW_FAIL_MEMORY(error);
    sw_window *window = NULL;
    for (size_t i = 0; i < rows.count; i++) {
        size_t row = sw_rows_at(&rows, i);
        int64_t time_ns = sw_visit_time(visit, rows.table, row);
        if (!sw_range_holds(windows->range, time_ns) || sw_row_source_is_asynchronous(&windows->source, row))
            continue;
        if (!holds(windows, window, time_ns)) {
            SW_TRY(end_run(windows, window, error));
            SW_TRY(find_window(windows, time_ns, (sw_window){.kind = kind}, &window, error));
        }
        windows->run.items[windows->run.count++] = (uint32_t)row;
    }
    SW_TRY(end_run(windows, window, error));
    return window && kind->aggregator->table == SW_TABLE_CRASHES ? add_groups(windows, visit, kind, error) : SW_OK;
}

sw_status sw_windows_add(sw_windows *windows, sw_visit *visit, sw_error *error)
{
    const sw_window_rules *rules = windows->rules;
    sw_buffer_clear(&windows->scratch);
    sw_label label;
    for (sw_cursor at = sw_cursor_over(visit->labels); sw_labels_next(&at, &label);) {
        if (!sw_slice_is(label.name, SW_SERVICE_LABEL) &&
            (rules->all_labels || sw_key_set_find(&rules->labels, label.name) != SW_NO_KEY))
            sw_labels_pack(&label, 1, &windows->scratch);
    }
    windows->label_set = number_scratch(windows, &windows->label_sets);
    if (windows->label_set == SW_NO_KEY)
        return SW_FAIL_MEMORY(error);
    if (sw_layout_is_missed(visit->layout))
        return add_missed_note(windows, visit, error);

    const sw_table *samples = NULL;
    uint32_t values = (SW_BIT(visit->layout->type_count) - 1) << SW_SAMPLE_VALUES;
    sw_status outcome =
        sw_visit_read(visit, SW_TABLE_SAMPLES, SW_BIT(SW_TIME) | SW_BIT(SW_SAMPLE_STACK) | values, &samples, error);
    for (size_t type = 0; outcome == SW_OK && type < visit->layout->type_count; type++)
        outcome = add_sample_type(windows, visit, samples, type, error);

    for (size_t kind = 0; kind < SW_TIMELINE_KINDS && (outcome == SW_OK || outcome == SW_ERR_CORRUPT); kind++) {
        sw_status status = add_timeline(windows, visit, &sw_timeline_kinds[kind], error);
        outcome = status == SW_OK ? outcome : status;
    }
    return outcome;
}

void sw_windows_free(sw_windows *windows)
{
    for (size_t i = 0; i < windows->all.count; i++) {
        sw_window *window = &windows->all.items[i];
        if (window->stats)
            window->kind->aggregator->release(window->stats);
        sw_free(window->stats);
        SW_KEYED_TABLE_FREE(&window->groups);
        SW_KEYED_TABLE_FREE(&window->stacks);
        sw_keyed_table_index_free(&window->series);
    }
    SW_VEC_FREE(&windows->all);
    SW_VEC_FREE(&windows->run);
    sw_key_set_free(&windows->keys);
    sw_key_set_free(&windows->label_sets);
    sw_row_source_free(&windows->source);
    sw_buffer_free(&windows->scratch);
}
