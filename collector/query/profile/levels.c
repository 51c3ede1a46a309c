/* Headers are collected from a window so wide that a neighbour outside it is more than the longest hold away. Then
 * only its existence matters, and it is looked for only where a hold depends on it. */
#include "query/profile/levels.h"

typedef struct {
    uint64_t wanting;
    bool excluded;
    bool sought;
    bool continues; /* it has a snapshot beyond the window, on the side that its last hold depends on */
    int64_t last_start_ns;
    int64_t last_interval_ns; /* before its last snapshot in the window; 0 if that is its only one there */
} level_series;

typedef struct {
    sw_levels *levels;
    sw_scan *scan;
    const sw_type_search *search;
    sw_range looking_at;
    uint64_t labelled; /* the matchers that name a label of some series */
    SW_VEC(level_series) series;
    sw_key_set sought_labels;
    size_t sought_count;
} collector;

static sw_status make_key(sw_levels *levels, const sw_visit *visit, sw_error *error)
{
    sw_buffer_clear(&levels->key);
    sw_buffer_put_sized(&levels->key, visit->layout->profile);
    sw_buffer_put(&levels->key, visit->labels);
    return levels->key.failed ? SW_FAIL_MEMORY(error) : SW_OK;
}

static bool has_level(void *context, const sw_layout *layout)
{
    return sw_type_search_find(((const collector *)context)->search, layout, SW_KIND_LEVEL) >= 0;
}

static sw_status collect_snapshot(void *context, sw_visit *visit, sw_error *error)
{
    collector *found = context;
    int64_t start_ns = visit->upload->start_ns;
    if (!sw_range_holds(found->looking_at, start_ns))
        return SW_OK;
    SW_TRY(make_key(found->levels, visit, error));
    size_t series = sw_key_set_add(&found->levels->series, sw_buffer_slice(&found->levels->key));
    if (series == SW_NO_KEY || !SW_VEC_EXTEND(&found->series, series + 1) ||
        !SW_VEC_PUSH(&found->levels->holds, (sw_interval){.owner = series, .range = {start_ns, start_ns}}))
        return SW_FAIL_MEMORY(error);
    found->series.items[series].wanting = visit->wanting;
    found->labelled |= visit->labelled;
    return SW_OK;
}

static bool is_sought(void *context, sw_slice labels)
{
    return sw_key_set_find(&((const collector *)context)->sought_labels, labels) != SW_NO_KEY;
}

/* Gives NULL unless the upload starts where we are looking, in a series that is still sought. */
static sw_status find_sought(collector *found, const sw_visit *visit, level_series **series, sw_error *error)
{
    *series = NULL;
    SW_TRY(make_key(found->levels, visit, error));
    size_t index = sw_key_set_find(&found->levels->series, sw_buffer_slice(&found->levels->key));
    if (index != SW_NO_KEY && found->series.items[index].sought &&
        sw_range_holds(found->looking_at, visit->upload->start_ns))
        *series = &found->series.items[index];
    return SW_OK;
}

static void stop_seeking(collector *found, level_series *series)
{
    series->sought = false;
    if (--found->sought_count == 0)
        sw_scan_stop(found->scan);
}

static sw_status admit_if_matching(void *context, sw_visit *visit, sw_error *error)
{
    level_series *series = NULL;
    sw_rows rows = {0};
    SW_TRY(find_sought(context, visit, &series, error));
    if (series)
        SW_TRY(sw_visit_select(visit, SW_TABLE_SAMPLES, 0, &rows, error));
    if (series && rows.count) {
        series->excluded = false;
        stop_seeking(context, series);
    }
    return SW_OK;
}

static sw_status note_neighbour(void *context, sw_visit *visit, sw_error *error)
{
    level_series *series = NULL;
    SW_TRY(find_sought(context, visit, &series, error));
    if (series) {
        series->continues = true;
        stop_seeking(context, series);
    }
    return SW_OK;
}

static sw_pass pass_over(collector *found, sw_range range, sw_status (*upload)(void *, sw_visit *, sw_error *))
{
    found->looking_at = range;
    return (sw_pass){.context = found,
                     .range = &found->looking_at,
                     .whole_uploads = true,
                     .every_series = true,
                     .uncounted = true,
                     .wants_layout = has_level,
                     .upload = upload};
}

/* Runs the pass for the series that are marked as sought, if there are any. */
static sw_status seek(collector *found, sw_pass pass, sw_error *error)
{
    sw_key_set_free(&found->sought_labels);
    found->sought_count = 0;
    for (size_t i = 0; i < found->series.count; i++) {
        if (!found->series.items[i].sought)
            continue;
        sw_cursor key = sw_cursor_over(found->levels->series.keys.items[i]);
        sw_cursor_sized(&key);
        if (sw_key_set_add(&found->sought_labels, sw_slice_of(key.next, sw_cursor_left(&key))) == SW_NO_KEY)
            return SW_FAIL_MEMORY(error);
        found->sought_count++;
    }
    pass.wants_series = is_sought;
    return found->sought_count ? sw_scan_run(found->scan, &pass, error) : SW_OK;
}

/* A matcher on attributes leaves every snapshot in place. But one that names a label of some series is meant for that
 * label, and a series that lacks it must not stretch the time that has data, unless its samples do match. */
static sw_status exclude_strangers(collector *found, sw_error *error)
{
    for (size_t i = 0; i < found->series.count; i++) {
        level_series *series = &found->series.items[i];
        series->sought = series->excluded = series->wanting & found->labelled;
    }
    sw_pass pass = pass_over(found, found->levels->starts, admit_if_matching);
    pass.every_series = false;
    return seek(found, pass, error);
}

static sw_status find_outer_neighbours(collector *found, sw_range window, sw_error *error)
{
    const sw_levels *levels = found->levels;
    for (size_t i = 0; i < levels->holds.count; i++) {
        const sw_interval *snapshot = &levels->holds.items[i];
        level_series *series = &found->series.items[snapshot->owner];
        bool follows = i > 0 && snapshot[-1].owner == snapshot->owner;
        series->last_interval_ns = follows ? snapshot->range.from_ns - series->last_start_ns : 0;
        series->last_start_ns = snapshot->range.from_ns;
    }

    for (size_t i = 0; i < found->series.count; i++) {
        level_series *series = &found->series.items[i];
        int64_t least_ns = series->last_interval_ns ? series->last_interval_ns : SW_HOLD_ALONE_NS;
        series->sought = !series->excluded && sw_range_holds(levels->starts, series->last_start_ns) &&
                         least_ns < SW_HOLD_MAX_NS && series->last_start_ns + least_ns < levels->range.until_ns;
    }
    SW_TRY(seek(found, pass_over(found, (sw_range){window.until_ns, INT64_MAX}, note_neighbour), error));

    for (size_t i = 0; i < found->series.count; i++)
        found->series.items[i].sought &= found->series.items[i].last_interval_ns == 0;
    return seek(found, pass_over(found, (sw_range){INT64_MIN, window.from_ns}, note_neighbour), error);
}

/* Turns the snapshots' instants into holds, and keeps those that meet the range. */
static void settle_holds(const collector *found)
{
    sw_intervals *holds = &found->levels->holds;
    size_t kept = 0;
    for (size_t i = 0; i < holds->count; i++) {
        sw_interval hold = holds->items[i];
        const level_series *series = &found->series.items[hold.owner];
        int64_t length_ns = series->last_interval_ns ? series->last_interval_ns : SW_HOLD_ALONE_NS;
        if (hold.range.from_ns != series->last_start_ns)
            length_ns = holds->items[i + 1].range.from_ns - hold.range.from_ns;
        else if (series->continues)
            length_ns = SW_HOLD_MAX_NS;
        hold.range.until_ns = hold.range.from_ns + SW_MIN(length_ns, SW_HOLD_MAX_NS);
        if (!series->excluded && sw_range_length(sw_range_clip(hold.range, found->levels->range)))
            holds->items[kept++] = hold;
    }
    holds->count = kept;
}

static sw_status measure_union(sw_levels *levels, sw_error *error)
{
    sw_intervals all = {0};
    if (!SW_VEC_EXTEND(&all, levels->holds.count))
        return SW_FAIL_MEMORY(error);
    for (size_t i = 0; i < all.count; i++)
        all.items[i].range = sw_range_clip(levels->holds.items[i].range, levels->range);
    sw_intervals_merge(&all);
    for (size_t i = 0; i < all.count; i++)
        levels->covered_ns += sw_range_length(all.items[i].range);
    SW_VEC_FREE(&all);
    return SW_OK;
}

static sw_status collect(collector *found, sw_error *error)
{
    sw_levels *levels = found->levels;
    levels->range = sw_range_clip(sw_scan_selection(found->scan)->range, (sw_range){0, SW_START_MAX + SW_HOLD_MAX_NS});
    if (sw_range_length(levels->range) == 0)
        return SW_OK;
    levels->starts = (sw_range){levels->range.from_ns - SW_HOLD_MAX_NS, levels->range.until_ns};
    sw_range window = {levels->starts.from_ns - SW_HOLD_MAX_NS, levels->starts.until_ns + SW_HOLD_MAX_NS};
    sw_pass pass = pass_over(found, window, collect_snapshot);
    SW_TRY(sw_scan_run(found->scan, &pass, error));

    sw_intervals_merge(&levels->holds);
    SW_TRY(exclude_strangers(found, error));
    SW_TRY(find_outer_neighbours(found, window, error));
    settle_holds(found);
    return measure_union(levels, error);
}

sw_status sw_levels_collect(sw_levels *levels, sw_scan *scan, const sw_type_search *search, sw_error *error)
{
    collector found = {.levels = levels, .scan = scan, .search = search};
    sw_status status = collect(&found, error);
    SW_VEC_FREE(&found.series);
    sw_key_set_free(&found.sought_labels);
    return status;
}

void sw_levels_direct(const sw_levels *levels, sw_pass *pass)
{
    pass->range = &levels->starts;
    pass->whole_uploads = true;
    pass->every_series = true;
    pass->rollup = NULL;
}

sw_status sw_levels_hold(sw_levels *levels, sw_visit *visit, sw_range *hold, sw_error *error)
{
    SW_TRY(make_key(levels, visit, error));
    size_t series = sw_key_set_find(&levels->series, sw_buffer_slice(&levels->key));
    int64_t start_ns = visit->upload->start_ns;
    *hold = (sw_range){0};
    for (size_t low = 0, high = levels->holds.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        const sw_interval *known = &levels->holds.items[middle];
        int order = known->owner != series ? SW_ORDER(known->owner, series) : SW_ORDER(known->range.from_ns, start_ns);
        if (order == 0)
            *hold = sw_range_clip(known->range, levels->range);
        if (order < 0)
            low = middle + 1;
        else
            high = middle;
    }
    visit->counts = sw_range_length(*hold) && !visit->wanting;
    return SW_OK;
}

void sw_levels_free(sw_levels *levels)
{
    sw_key_set_free(&levels->series);
    sw_buffer_free(&levels->key);
    SW_VEC_FREE(&levels->holds);
}
