#include "forward/windows.h"

#include "base/clock.h"

/* Rows of timelines mostly repeat their names, and so add less memory than a new stack does. */
#define ROWS_PER_WEIGHT 4

typedef struct {
    int64_t start_ns;
    uint32_t labels; /* in `names` */
    uint32_t type;   /* in `names`, for samples */
    int64_t kind;    /* in sw_timeline_kinds; -1 for samples */
} window_key;

typedef struct {
    const sw_upload *upload;
    size_t position;
    sw_slice series;
    const sw_layout *layout;
    uint32_t labels;
} upload_view;

/* Numbers what `scratch` holds. */
static sw_status number_scratch(sw_windows *windows, uint32_t *number, sw_error *error)
{
    size_t found =
        windows->scratch.failed ? SW_NO_KEY : sw_key_set_add(&windows->names, sw_buffer_slice(&windows->scratch));
    *number = (uint32_t)found;
    return found == SW_NO_KEY ? SW_FAIL_MEMORY(error) : SW_OK;
}

static sw_status number_labels(sw_windows *windows, upload_view *view, sw_error *error)
{
    const sw_window_rules *rules = windows->rules;
    sw_buffer_clear(&windows->scratch);
    sw_label label;
    for (sw_cursor at = sw_cursor_over(view->series); sw_labels_next(&at, &label);) {
        if (!sw_slice_is(label.name, SW_SERVICE_LABEL) &&
            (rules->all_labels || sw_key_set_find(&rules->labels, label.name) != SW_NO_KEY))
            sw_labels_pack(&label, 1, &windows->scratch);
    }
    return number_scratch(windows, &view->labels, error);
}

static sw_status number_type(sw_windows *windows, const sw_layout *layout, size_t type, uint32_t *number,
                             sw_error *error)
{
    sw_buffer_clear(&windows->scratch);
    sw_buffer_put_sized(&windows->scratch, layout->profile);
    sw_buffer_put_sized(&windows->scratch, layout->types[type].name);
    sw_buffer_put_sized(&windows->scratch, layout->types[type].unit);
    sw_buffer_put_varint(&windows->scratch, layout->types[type].kind);
    return number_scratch(windows, number, error);
}

/* The window is valid until the next call. */
static sw_status find_window(sw_windows *windows, window_key key, sw_window **window, sw_error *error)
{
    size_t number = sw_key_set_add(&windows->keys, sw_slice_of(&key, sizeof key));
    if (number == SW_NO_KEY)
        return SW_FAIL_MEMORY(error);
    if (number >= windows->count_max)
        return SW_FAIL(error, SW_ERR_LIMIT, "more than %zu windows at once", windows->count_max);
    if (number == windows->all.count &&
        !SW_VEC_PUSH(&windows->all,
                     (sw_window){.start_ns = key.start_ns, .labels = windows->names.keys.items[key.labels]}))
        return SW_FAIL_MEMORY(error);
    *window = &windows->all.items[number];
    return SW_OK;
}

static bool is_wanted(const sw_windows *windows, int64_t time_ns)
{
    return time_ns >= windows->from_ns && time_ns < windows->until_ns;
}

static int64_t time_of(const upload_view *view, const sw_table *table, size_t row)
{
    return view->upload->start_ns + sw_or_zero(sw_table_number(table, SW_TIME, row));
}

static bool holds(const sw_windows *windows, const sw_window *window, int64_t time_ns)
{
    return window && time_ns >= window->start_ns && time_ns - window->start_ns < windows->rules->window_ns;
}

static sw_status find_sample_window(sw_windows *windows, const upload_view *view, size_t type, int64_t time_ns,
                                    sw_window **window, sw_error *error)
{
    window_key key = {
        .start_ns = sw_time_floor(time_ns, windows->rules->window_ns), .labels = view->labels, .kind = -1};
    SW_TRY(number_type(windows, view->layout, type, &key.type, error));
    SW_TRY(find_window(windows, key, window, error));
    (*window)->type = view->layout->types[type];
    (*window)->profile = view->layout->profile;
    return SW_OK;
}

/* An upload is one snapshot of a level, even if it has no samples, and all of it counts at its start. */
static sw_status add_sample_type(sw_windows *windows, const upload_view *view, const sw_table *samples, size_t type,
                                 sw_error *error)
{
    sw_window *window = NULL;
    bool level = view->layout->types[type].kind == SW_KIND_LEVEL;
    if (level) {
        if (!is_wanted(windows, view->upload->start_ns))
            return SW_OK;
        SW_TRY(find_sample_window(windows, view, type, view->upload->start_ns, &window, error));
        window->snapshots++;
        if (!sw_keyed_table_find(&window->series, (uint64_t)view->upload->series))
            return SW_FAIL_MEMORY(error);
    }
    const int64_t *values = samples->columns[SW_SAMPLE_VALUES + type];
    for (size_t row = 0; values && row < samples->rows; row++) {
        int64_t time_ns = level ? view->upload->start_ns : time_of(view, samples, row);
        if (sw_or_zero(values[row]) == 0 || !is_wanted(windows, time_ns))
            continue;
        if (!holds(windows, window, time_ns))
            SW_TRY(find_sample_window(windows, view, type, time_ns, &window, error));
        size_t known = window->stacks.count;
        sw_sum *sum = SW_KEYED_TABLE_AT(&window->stacks, sw_table_ref(samples, SW_SAMPLE_STACK, row));
        if (!sum)
            return SW_FAIL_MEMORY(error);
        *sum += values[row];
        windows->weight += window->stacks.count - known;
    }
    return SW_OK;
}

static sw_status add_samples(sw_windows *windows, const upload_view *view, sw_error *error)
{
    static const sw_table none;
    const sw_table *samples = &none;
    if (view->upload->tables & SW_BIT(SW_TABLE_SAMPLES)) {
        uint32_t values = (SW_BIT(view->layout->type_count) - 1) << SW_SAMPLE_VALUES;
        SW_TRY(sw_segment_read(windows->segment, view->position, SW_TABLE_SAMPLES,
                               SW_BIT(SW_TIME) | SW_BIT(SW_SAMPLE_STACK) | values, &samples, error));
    }
    for (size_t type = 0; type < view->layout->type_count; type++)
        SW_TRY(add_sample_type(windows, view, samples, type, error));
    return SW_OK;
}

/* Hands the rows gathered in `run` to the window's aggregator. */
static sw_status end_run(sw_windows *windows, sw_window *window, const sw_timeline_kind *kind, sw_error *error)
{
    if (!window)
        return SW_OK;
    if (!window->stats) {
        window->stats = sw_alloc(1, kind->aggregator->stats_size);
        window->kind = kind;
    }
    size_t count = windows->run.count;
    windows->run.count = 0;
    windows->weight += count / ROWS_PER_WEIGHT + 1;
    bool added = window->stats && kind->aggregator->add(window->stats, &windows->source, windows->run.items, count);
    return added ? SW_OK : SW_FAIL_MEMORY(error);
}

static sw_status load_rows(sw_windows *windows, const upload_view *view, const sw_aggregator *aggregator,
                           const sw_table **rows, sw_error *error)
{
    if (!windows->source.symbols) {
        const sw_symbols *symbols = NULL;
        SW_TRY(sw_segment_symbols(windows->segment, SW_SYMBOLS_ALL, &symbols, error));
        if (!sw_row_source_enter(&windows->source, symbols))
            return SW_FAIL_MEMORY(error);
    }
    SW_TRY(sw_segment_read(windows->segment, view->position, aggregator->table, aggregator->columns | SW_BIT(SW_TIME),
                           rows, error));
    return sw_row_source_load(&windows->source, aggregator, windows->segment, view->position, view->upload,
                              view->series, *rows, error);
}

static sw_status add_timeline(sw_windows *windows, const upload_view *view, size_t kind_number, sw_error *error)
{
    const sw_timeline_kind *kind = &sw_timeline_kinds[kind_number];
    if (!(view->upload->tables & SW_BIT(kind->aggregator->table)))
        return SW_OK;
    const sw_table *rows = NULL;
    SW_TRY(load_rows(windows, view, kind->aggregator, &rows, error));
    if (!SW_VEC_RESERVE(&windows->run, rows->rows))
        return SW_FAIL_MEMORY(error);

    window_key key = {.labels = view->labels, .kind = (int64_t)kind_number};
    sw_window *window = NULL;
    for (size_t row = 0; row < rows->rows; row++) {
        int64_t time_ns = time_of(view, rows, row);
        if (!is_wanted(windows, time_ns) || sw_row_source_is_asynchronous(&windows->source, row))
            continue;
        if (!holds(windows, window, time_ns)) {
            SW_TRY(end_run(windows, window, kind, error));
            key.start_ns = sw_time_floor(time_ns, windows->rules->window_ns);
            SW_TRY(find_window(windows, key, &window, error));
        }
        windows->run.items[windows->run.count++] = (uint32_t)row;
    }
    return end_run(windows, window, kind, error);
}

sw_status sw_windows_add(sw_windows *windows, const sw_upload *upload, size_t position, sw_error *error)
{
    const sw_directory *directory = NULL;
    SW_TRY(sw_segment_directory(windows->segment, &directory, error));
    upload_view view = {.upload = upload,
                        .position = position,
                        .series = directory->series[upload->series],
                        .layout = &directory->layouts[upload->layout]};
    SW_TRY(number_labels(windows, &view, error));

    sw_status outcome = add_samples(windows, &view, error);
    for (size_t kind = 0; kind < SW_TIMELINE_KINDS && (outcome == SW_OK || outcome == SW_ERR_CORRUPT); kind++) {
        sw_status status = add_timeline(windows, &view, kind, error);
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
        SW_KEYED_TABLE_FREE(&window->stacks);
        sw_keyed_table_index_free(&window->series);
    }
    SW_VEC_FREE(&windows->all);
    SW_VEC_FREE(&windows->run);
    sw_key_set_free(&windows->keys);
    sw_key_set_free(&windows->names);
    sw_row_source_free(&windows->source);
    sw_buffer_free(&windows->scratch);
}
