/* Computes the hold of each snapshot of a level (a heap in use, a count of goroutines): the interval of time for which
 * its values stand. A query weighs each snapshot by its hold, and divides by the time for which any holds.
 *
 * A snapshot holds until the next one of its series. The last holds as long as the interval before it, and an only one
 * for SW_HOLD_ALONE_NS. None holds longer than SW_HOLD_MAX_NS.
 *
 * Invariants:
 * - A hold depends on the snapshot's series alone, never on the range that was asked for or on where segments end.
 * - The holds of one series do not overlap.
 * - Snapshots are listed from a window that reaches SW_HOLD_MAX_NS beyond the starts that can matter, on both sides.
 *   A neighbour outside it is thus further away than the longest hold, so only its existence matters, and it is looked
 *   for only where a hold depends on it.
 *
 *         |<- max ->|<- max ->|<------ range ------>|<- max ->|
 *                   |<----------- starts ---------->|
 *         |<-------------------- window --------------------->|
 */
#include "query/profile/levels.h"

#include "base/search.h"

typedef struct {
    uint64_t wanting; /* as in sw_visit */
    bool excluded;
    bool sought;    /* by the next call of `seek`, which clears this if it finds a snapshot */
    bool continues; /* it has a snapshot beyond the window, on the side that its last hold depends on */
    int64_t last_start_ns;
    int64_t last_interval_ns; /* before its last snapshot in the window; 0 if that is its only one there */
} level_series;

typedef struct {
    sw_levels *levels;
    sw_scan *scan;
    const sw_type_search *search;
    SW_VEC(level_series) series; /* beside `levels->series` */
    uint64_t labelled;           /* the matchers that name a label of some series */
    sw_buffer key;

    /* For `seek`. */
    bool needs_match;
    sw_key_set sought_labels;
    size_t sought_count;
} collector;

static sw_status make_series_key(const sw_visit *visit, sw_buffer *key, sw_error *error)
{
    sw_buffer_clear(key);
    sw_buffer_put_sized(key, visit->layout->profile);
    sw_buffer_put(key, visit->labels);
    return key->failed ? SW_FAIL_MEMORY(error) : SW_OK;
}

static bool has_level(void *context, const sw_layout *layout)
{
    return sw_type_search_find(((const collector *)context)->search, layout, SW_KIND_LEVEL) >= 0;
}

static sw_pass pass_over(collector *found, const sw_range *range, sw_status (*upload)(void *, sw_visit *, sw_error *))
{
    return (sw_pass){.context = found,
                     .range = range,
                     .whole_uploads = true,
                     .every_series = !found->needs_match,
                     .uncounted = true,
                     .wants_layout = has_level,
                     .upload = upload};
}

static sw_status list_snapshot(void *context, sw_visit *visit, sw_error *error)
{
    collector *found = context;
    int64_t start_ns = visit->upload->start_ns;
    if (!sw_range_holds(visit->range, start_ns))
        return SW_OK;
    SW_TRY(make_series_key(visit, &found->key, error));
    size_t series = sw_key_set_add(&found->levels->series, sw_buffer_slice(&found->key));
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

static sw_status note_if_sought(void *context, sw_visit *visit, sw_error *error)
{
    collector *found = context;
    SW_TRY(make_series_key(visit, &found->key, error));
    size_t index = sw_key_set_find(&found->levels->series, sw_buffer_slice(&found->key));
    if (index == SW_NO_KEY || !found->series.items[index].sought ||
        !sw_range_holds(visit->range, visit->upload->start_ns))
        return SW_OK;

    level_series *series = &found->series.items[index];
    if (found->needs_match) {
        sw_rows rows;
        SW_TRY(sw_visit_select(visit, SW_TABLE_SAMPLES, 0, &rows, error));
        if (rows.count == 0)
            return SW_OK;
        series->excluded = false;
    } else {
        series->continues = true;
    }
    series->sought = false;
    if (--found->sought_count == 0)
        sw_scan_stop(visit->scan);
    return SW_OK;
}

/* Looks for one snapshot of each sought series that starts in the range. With `needs_match` it must have a selected
 * sample, and ends the series' exclusion; without, it shows that the series continues. */
static sw_status seek(collector *found, sw_range range, bool needs_match, sw_error *error)
{
    sw_key_set_free(&found->sought_labels);
    found->sought_count = 0;
    found->needs_match = needs_match;
    for (size_t i = 0; i < found->series.count; i++) {
        if (!found->series.items[i].sought)
            continue;
        sw_cursor key = sw_cursor_over(found->levels->series.keys.items[i]);
        sw_cursor_sized(&key); /* the profile's name, which the labels follow */
        if (sw_key_set_add(&found->sought_labels, sw_slice_of(key.next, sw_cursor_left(&key))) == SW_NO_KEY)
            return SW_FAIL_MEMORY(error);
        found->sought_count++;
    }
    sw_pass pass = pass_over(found, &range, note_if_sought);
    pass.wants_series = is_sought;
    return found->sought_count ? sw_scan_run(found->scan, &pass, error) : SW_OK;
}

/* The length of a series' last hold, if it has no snapshot outside the window. */
static int64_t last_hold_ns(const level_series *series)
{
    return series->last_interval_ns ? series->last_interval_ns : SW_HOLD_ALONE_NS;
}

static sw_status find_holds(collector *found, sw_error *error)
{
    sw_levels *levels = found->levels;
    sw_intervals *holds = &levels->holds;

    /* 1. List the snapshots in the window as instants, by series and time. Uploads with equal starts become one. */
    sw_range window = {levels->starts.from_ns - SW_HOLD_MAX_NS, levels->starts.until_ns + SW_HOLD_MAX_NS};
    sw_pass pass = pass_over(found, &window, list_snapshot);
    SW_TRY(sw_scan_run(found->scan, &pass, error));
    sw_intervals_merge(holds);
    level_series *all = found->series.items;
    for (size_t i = 0; i < holds->count; i++) {
        const sw_interval *snapshot = &holds->items[i];
        level_series *series = &all[snapshot->owner];
        bool follows = i > 0 && snapshot[-1].owner == snapshot->owner;
        series->last_interval_ns = follows ? snapshot->range.from_ns - series->last_start_ns : 0;
        series->last_start_ns = snapshot->range.from_ns;
    }

    /* 2. A matcher on attributes leaves every snapshot in place. But one that names a label of some series is meant for
     * that label, and a series that lacks it must not stretch the time that has data, unless its samples do match. */
    for (size_t i = 0; i < found->series.count; i++)
        all[i].sought = all[i].excluded = all[i].wanting & found->labelled;
    SW_TRY(seek(found, levels->starts, true, error));

    /* 3. Where it would lengthen a series' last hold within the range, look for a snapshot after the window. Failing
     * that, a snapshot that is alone in the window may have one before it. */
    for (size_t i = 0; i < found->series.count; i++) {
        int64_t least_ns = last_hold_ns(&all[i]);
        all[i].sought = !all[i].excluded && sw_range_holds(levels->starts, all[i].last_start_ns) &&
                        least_ns < SW_HOLD_MAX_NS && all[i].last_start_ns + least_ns < levels->range.until_ns;
    }
    SW_TRY(seek(found, (sw_range){window.until_ns, INT64_MAX}, false, error));
    for (size_t i = 0; i < found->series.count; i++)
        all[i].sought &= all[i].last_interval_ns == 0;
    SW_TRY(seek(found, (sw_range){INT64_MIN, window.from_ns}, false, error));

    /* 4. Turn the instants into holds, and keep those that meet the range. */
    size_t kept = 0;
    for (size_t i = 0; i < holds->count; i++) {
        sw_interval hold = holds->items[i];
        const level_series *series = &all[hold.owner];
        int64_t length_ns = series->continues ? SW_HOLD_MAX_NS : last_hold_ns(series);
        if (hold.range.from_ns != series->last_start_ns)
            length_ns = holds->items[i + 1].range.from_ns - hold.range.from_ns;
        hold.range.until_ns = hold.range.from_ns + SW_MIN(length_ns, SW_HOLD_MAX_NS);
        if (!series->excluded && sw_range_length(sw_range_clip(hold.range, levels->range)))
            holds->items[kept++] = hold;
    }
    holds->count = kept;

    /* 5. Measure their union within the range. */
    sw_intervals covered = {0};
    if (!SW_VEC_EXTEND(&covered, holds->count))
        return SW_FAIL_MEMORY(error);
    for (size_t i = 0; i < covered.count; i++)
        covered.items[i].range = sw_range_clip(holds->items[i].range, levels->range);
    sw_intervals_merge(&covered);
    for (size_t i = 0; i < covered.count; i++)
        levels->covered_ns += sw_range_length(covered.items[i].range);
    SW_VEC_FREE(&covered);
    return SW_OK;
}

sw_status sw_levels_collect(sw_levels *levels, sw_scan *scan, const sw_type_search *search, sw_error *error)
{
    levels->range = sw_range_clip(sw_scan_selection(scan)->range, (sw_range){0, SW_START_MAX + SW_HOLD_MAX_NS});
    if (sw_range_length(levels->range) == 0)
        return SW_OK;
    levels->starts = (sw_range){levels->range.from_ns - SW_HOLD_MAX_NS, levels->range.until_ns};
    collector found = {.levels = levels, .scan = scan, .search = search};
    sw_status status = find_holds(&found, error);
    SW_VEC_FREE(&found.series);
    sw_buffer_free(&found.key);
    sw_key_set_free(&found.sought_labels);
    return status;
}

sw_status sw_levels_hold(const sw_levels *levels, const sw_visit *visit, sw_buffer *key, sw_range *hold,
                         sw_error *error)
{
    SW_TRY(make_series_key(visit, key, error));
    size_t series = sw_key_set_find(&levels->series, sw_buffer_slice(key));
    int64_t start_ns = visit->upload->start_ns;
    const sw_interval *holds = levels->holds.items;
    SW_SEARCH(at, 0, levels->holds.count,
              holds[at].owner != series ? holds[at].owner < series : holds[at].range.from_ns < start_ns);
    bool is_kept = at < levels->holds.count && holds[at].owner == series && holds[at].range.from_ns == start_ns;
    *hold = is_kept ? sw_range_clip(holds[at].range, levels->range) : (sw_range){0};
    return SW_OK;
}

void sw_levels_free(sw_levels *levels)
{
    sw_key_set_free(&levels->series);
    SW_VEC_FREE(&levels->holds);
}
