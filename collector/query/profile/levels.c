/* Computes the hold of each snapshot of a level (a heap in use, a count of goroutines): the interval of time for which
 * its values stand. A query weighs each snapshot by its hold, and divides by the time for which any holds.
 *
 * A hold depends on the two snapshots on each side (model/holds.h). So besides the snapshots in the range, a
 * series needs at most its last three before the range and its first two after. They are looked for in rings, and a
 * series takes part in the next ring only while its holds still depend on what that may have. Those that report often
 * are settled by the first.
 *
 *     ... 5 ...|<--- 3: 2 max --->|<- 2: max ->|<- 1: the range, and minutes around it ->|<- 4: 2 max ->|... 5 ...
 *
 * New series are found in rings 1 and 2. A snapshot in ring 5 is too far off for its time to matter, so any will do.
 *
 * A chunk lists the starts of each series as a run. Only the snapshots near a run's ends are kept, since the holds of
 * the others follow from the run alone. That is not so if a snapshot from elsewhere, such as a late one, falls among
 * them. The search is then made again, keeping all of that series' snapshots.
 *
 * Invariants:
 * - A hold depends on the snapshot's series alone, never on the range that was asked for or on where segments end.
 * - The holds of one series do not overlap.
 */
#include "query/profile/levels.h"

#include "base/search.h"

#define BEFORE_MAX 3
#define AFTER_MAX 2

/* The snapshots that are nearest to the range on one side of it, nearest first. */
typedef struct {
    size_t count;
    int64_t distances_ns[BEFORE_MAX];
} neighbours;

typedef struct {
    uint64_t wanting; /* these two as in sw_visit */
    uint64_t labelled;
    neighbours before;
    neighbours after;
    int64_t last_start_ns;    /* of its snapshots before the end of the range; INT64_MIN if it has none */
    bool has_several;         /* of those */
    int64_t first_start_ns;   /* from when its samples can end its exclusion */
    int64_t longest_inner_ns; /* of the holds of its inner snapshots */
    bool excluded;
    bool sought; /* by the next call of `seek` */
} level_series;

typedef enum {
    SEEK_ALL,   /* the snapshots of the sought series, and of those that are not yet known */
    SEEK_KNOWN, /* those of the sought series */
    SEEK_ONE,   /* any one snapshot of each */
    SEEK_MATCH, /* one with a selected sample, which ends the series' exclusion */
} seek_kind;

typedef struct {
    sw_levels *levels;
    sw_scan *scan;
    const sw_type_search *search;
    SW_VEC(level_series) series; /* beside `levels->series` */
    uint64_t labelled;           /* the matchers that name a label of some series in or near the range */
    sw_buffer key;
    sw_intervals runs;       /* from the first start to the last of each that has inner snapshots, in the range */
    sw_key_set *interleaved; /* the series that can have no inner snapshots */

    /* For `seek`. */
    seek_kind kind;
    sw_key_set profiles; /* the names of those that have the level */
    size_t sought_count;
    bool failed;
} collector;

static bool make_series_key(sw_slice profile, sw_slice labels, sw_buffer *key)
{
    sw_buffer_clear(key);
    sw_buffer_put_sized(key, profile);
    sw_buffer_put(key, labels);
    return !key->failed;
}

static bool has_level(void *context, const sw_layout *layout)
{
    collector *found = context;
    if (sw_type_search_find(found->search, layout, SW_KIND_LEVEL) < 0)
        return false;
    found->failed |= sw_key_set_add(&found->profiles, layout->profile) == SW_NO_KEY;
    return true;
}

static bool is_sought(const collector *found, size_t series)
{
    return series == SW_NO_KEY ? found->kind == SEEK_ALL : found->series.items[series].sought;
}

static bool has_sought_series(void *context, sw_slice labels)
{
    collector *found = context;
    for (size_t i = 0; i < found->profiles.keys.count; i++) {
        found->failed |= !make_series_key(found->profiles.keys.items[i], labels, &found->key);
        if (!found->failed && is_sought(found, sw_key_set_find(&found->levels->series, sw_buffer_slice(&found->key))))
            return true;
    }
    return false;
}

static void add_neighbour(neighbours *side, size_t count_max, int64_t distance_ns)
{
    size_t at = 0;
    while (at < side->count && side->distances_ns[at] < distance_ns)
        at++;
    if (at == count_max || (at < side->count && side->distances_ns[at] == distance_ns))
        return;
    side->count = SW_MIN(side->count + 1, count_max);
    for (size_t i = side->count - 1; i > at; i--)
        side->distances_ns[i] = side->distances_ns[i - 1];
    side->distances_ns[at] = distance_ns;
}

static bool add_instant(sw_levels *levels, size_t series, int64_t start_ns)
{
    return SW_VEC_PUSH(&levels->holds, (sw_interval){.owner = series, .range = {start_ns, start_ns}});
}

static bool add_snapshot(collector *found, size_t index, int64_t start_ns)
{
    sw_range range = found->levels->range;
    level_series *series = &found->series.items[index];
    if (start_ns >= range.until_ns) {
        add_neighbour(&series->after, AFTER_MAX, start_ns - range.until_ns);
        return true;
    }
    series->has_several |= series->last_start_ns != INT64_MIN && series->last_start_ns != start_ns;
    series->last_start_ns = SW_MAX(series->last_start_ns, start_ns);
    if (start_ns >= range.from_ns)
        return add_instant(found->levels, index, start_ns);
    add_neighbour(&series->before, BEFORE_MAX, range.from_ns - start_ns);
    return true;
}

/* Gives SW_NO_KEY unless the visit's series is sought. */
static sw_status find_sought(collector *found, const sw_visit *visit, size_t *index, sw_error *error)
{
    if (!make_series_key(visit->layout->profile, visit->labels, &found->key))
        return SW_FAIL_MEMORY(error);
    *index = sw_key_set_find(&found->levels->series, sw_buffer_slice(&found->key));
    if (!is_sought(found, *index)) {
        *index = SW_NO_KEY;
    } else if (*index == SW_NO_KEY) {
        level_series added = {
            .wanting = visit->wanting, .labelled = visit->labelled, .last_start_ns = INT64_MIN, .sought = true};
        *index = sw_key_set_add(&found->levels->series, sw_buffer_slice(&found->key));
        if (*index == SW_NO_KEY || !SW_VEC_PUSH(&found->series, added))
            return SW_FAIL_MEMORY(error);
    }
    return SW_OK;
}

static void note_found(collector *found, size_t index)
{
    if (found->kind < SEEK_ONE)
        return;
    found->series.items[index].sought = false;
    if (--found->sought_count == 0)
        sw_scan_stop(found->scan);
}

static sw_status visit_snapshot(void *context, sw_visit *visit, sw_error *error)
{
    collector *found = context;
    int64_t start_ns = visit->upload->start_ns;
    size_t index = SW_NO_KEY;
    if (sw_range_holds(visit->range, start_ns))
        SW_TRY(find_sought(found, visit, &index, error));
    if (index == SW_NO_KEY)
        return SW_OK;

    level_series *series = &found->series.items[index];
    if (found->kind == SEEK_MATCH) {
        sw_rows rows = {0};
        if (start_ns >= series->first_start_ns)
            SW_TRY(sw_visit_select(visit, SW_TABLE_SAMPLES, 0, &rows, error));
        if (rows.count == 0)
            return SW_OK;
        series->excluded = false;
    } else if (!add_snapshot(found, index, start_ns)) {
        return SW_FAIL_MEMORY(error);
    }
    note_found(found, index);
    return SW_OK;
}

/* For a run's snapshots from `first` up to `end`, which start in the range. As many as the edges have are kept again,
 * as their neighbours. */
static bool add_inner(collector *found, size_t index, const sw_level_run *run, size_t first, size_t end)
{
    const int64_t *starts_ns = run->starts_ns;
    level_series *series = &found->series.items[index];
    sw_interval covered = {index, {starts_ns[first + SW_RUN_EDGE], starts_ns[first + SW_RUN_EDGE]}};
    bool is_known = run->gapless_hold_ns && end - first == run->count;
    if (is_known) {
        covered.range.until_ns = starts_ns[end - SW_RUN_EDGE];
        series->longest_inner_ns = SW_MAX(series->longest_inner_ns, run->gapless_hold_ns);
    }
    for (size_t i = first + SW_RUN_EDGE; !is_known && i < end - SW_RUN_EDGE; i++) {
        if (covered.range.until_ns < starts_ns[i]) {
            if (!SW_VEC_PUSH(&found->levels->covered, covered))
                return false;
            covered.range.from_ns = starts_ns[i];
        }
        int64_t hold_ns = sw_level_run_hold(run, i);
        covered.range.until_ns = starts_ns[i] + hold_ns;
        series->longest_inner_ns = SW_MAX(series->longest_inner_ns, hold_ns);
    }
    return SW_VEC_PUSH(&found->levels->covered, covered) &&
           SW_VEC_PUSH(&found->levels->inner,
                       (sw_interval){index, {starts_ns[first + SW_RUN_EDGE], starts_ns[end - SW_RUN_EDGE - 1] + 1}}) &&
           SW_VEC_PUSH(&found->runs, (sw_interval){index, {starts_ns[first], starts_ns[end - 1] + 1}});
}

static sw_status visit_run(void *context, sw_visit *visit, const sw_level_run *run, sw_error *error)
{
    collector *found = context;
    size_t first = sw_level_run_seek(run, visit->range.from_ns);
    size_t end = sw_level_run_seek(run, visit->range.until_ns);
    size_t index = SW_NO_KEY;
    if (first < end)
        SW_TRY(find_sought(found, visit, &index, error));
    if (index == SW_NO_KEY)
        return SW_OK;

    size_t first_within = SW_MAX(first, sw_level_run_seek(run, found->levels->range.from_ns));
    size_t end_within = SW_MIN(end, sw_level_run_seek(run, found->levels->range.until_ns));
    bool has_inner = first_within + 4 * SW_RUN_EDGE < end_within &&
                     sw_key_set_find(found->interleaved, sw_buffer_slice(&found->key)) == SW_NO_KEY;
    bool fits = !has_inner || add_inner(found, index, run, first_within, end_within);
    for (size_t i = first; fits && i < (found->kind == SEEK_ONE ? first + 1 : end); i++) {
        if (has_inner && i == first_within + 2 * SW_RUN_EDGE)
            i = end_within - 2 * SW_RUN_EDGE;
        fits = add_snapshot(found, index, run->starts_ns[i]);
    }
    note_found(found, index);
    return fits ? SW_OK : SW_FAIL_MEMORY(error);
}

/* Goes through the snapshots that start in the range, for the series that `wants` chooses. */
static sw_status seek(collector *found, sw_range range, seek_kind kind,
                      bool (*wants)(const level_series *series, sw_range asked), sw_error *error)
{
    found->kind = kind;
    found->sought_count = 0;
    for (size_t i = 0; i < found->series.count; i++) {
        found->series.items[i].sought = wants(&found->series.items[i], found->levels->range);
        found->sought_count += found->series.items[i].sought;
    }
    if (kind != SEEK_ALL && found->sought_count == 0)
        return SW_OK;
    sw_pass pass = {.context = found,
                    .range = &range,
                    .whole_uploads = true,
                    .every_series = kind != SEEK_MATCH,
                    .uncounted = true,
                    .wants_layout = has_level,
                    .wants_series = found->series.count ? has_sought_series : NULL,
                    .upload = visit_snapshot,
                    .level_run = kind == SEEK_MATCH ? NULL : visit_run};
    SW_TRY(sw_scan_run(found->scan, &pass, error));
    return found->failed ? SW_FAIL_MEMORY(error) : SW_OK;
}

/* What lies beyond a short interval changes no hold on this side of it. */

static bool wants_earlier(const level_series *series, sw_range asked)
{
    (void)asked;
    const neighbours *before = &series->before;
    return before->count < 2 ||
           (before->count < BEFORE_MAX && before->distances_ns[1] - before->distances_ns[0] > SW_HOLD_USUAL_NS);
}

static bool wants_later(const level_series *series, sw_range asked)
{
    const neighbours *after = &series->after;
    if (series->last_start_ns == INT64_MIN || after->count == AFTER_MAX)
        return false;
    return after->count == 0 || asked.until_ns + after->distances_ns[0] - series->last_start_ns > SW_HOLD_USUAL_NS;
}

/* A snapshot far away makes the last one hold for the usual longest time. */
static bool wants_any_later(const level_series *series, sw_range asked)
{
    return series->after.count == 0 && series->last_start_ns + SW_HOLD_USUAL_NS > asked.from_ns;
}

/* So it does for one that would otherwise be alone. */
static bool wants_any_earlier(const level_series *series, sw_range asked)
{
    return wants_any_later(series, asked) && !series->has_several;
}

static bool wants_match(const level_series *series, sw_range asked)
{
    (void)asked;
    return series->excluded;
}

/* Lists the snapshots that the holds depend on as instants, by series and time. */
static sw_status list_snapshots(collector *found, sw_error *error)
{
    sw_levels *levels = found->levels;
    int64_t from_ns = levels->range.from_ns;
    int64_t until_ns = levels->range.until_ns;
    sw_range near = {from_ns - 2 * SW_HOLD_USUAL_NS, until_ns + SW_HOLD_USUAL_NS};
    sw_range far = {from_ns - BEFORE_MAX * SW_HOLD_MAX_NS, until_ns + AFTER_MAX * SW_HOLD_MAX_NS};
    SW_TRY(seek(found, near, SEEK_ALL, wants_earlier, error));
    for (size_t i = 0; i < found->series.count; i++)
        found->labelled |= found->series.items[i].labelled;
    SW_TRY(seek(found, (sw_range){from_ns - SW_HOLD_MAX_NS, near.from_ns}, SEEK_ALL, wants_earlier, error));
    SW_TRY(seek(found, (sw_range){far.from_ns, from_ns - SW_HOLD_MAX_NS}, SEEK_KNOWN, wants_earlier, error));
    SW_TRY(seek(found, (sw_range){near.until_ns, far.until_ns}, SEEK_KNOWN, wants_later, error));
    SW_TRY(seek(found, (sw_range){far.until_ns, INT64_MAX}, SEEK_ONE, wants_any_later, error));
    SW_TRY(seek(found, (sw_range){INT64_MIN, far.from_ns}, SEEK_ONE, wants_any_earlier, error));

    bool fits = true;
    for (size_t i = 0; i < found->series.count; i++) {
        const level_series *series = &found->series.items[i];
        for (size_t j = 0; j < series->before.count; j++)
            fits &= add_instant(levels, i, from_ns - series->before.distances_ns[j]);
        for (size_t j = 0; j < series->after.count; j++)
            fits &= add_instant(levels, i, until_ns + series->after.distances_ns[j]);
    }
    sw_intervals_sort(&levels->holds);
    return fits ? SW_OK : SW_FAIL_MEMORY(error);
}

/* Notes the series in which a run's time has more instants than the run's own. */
static sw_status find_interleaved(collector *found, sw_error *error)
{
    const sw_levels *levels = found->levels;
    const sw_intervals *instants = &levels->holds;
    sw_intervals_sort(&found->runs);
    for (size_t i = 0, first = 0; i < found->runs.count; i++) {
        sw_interval run = found->runs.items[i];
        while (first < instants->count &&
               sw_interval_lies_before(&instants->items[first], run.owner, run.range.from_ns - 1))
            first++;
        size_t extra = first + 4 * SW_RUN_EDGE;
        if (extra < instants->count &&
            sw_interval_lies_before(&instants->items[extra], run.owner, run.range.until_ns - 1) &&
            sw_key_set_add(found->interleaved, levels->series.keys.items[run.owner]) == SW_NO_KEY)
            return SW_FAIL_MEMORY(error);
    }
    return SW_OK;
}

/* From the snapshot at a position to the next one, if both are of that series; otherwise 0. A position before the first
 * has wrapped around. */
static int64_t interval_at(const sw_intervals *snapshots, size_t at, size_t series)
{
    if (at >= snapshots->count - 1 || snapshots->items[at].owner != series || snapshots->items[at + 1].owner != series)
        return 0;
    return snapshots->items[at + 1].range.from_ns - snapshots->items[at].range.from_ns;
}

/* Turns the instants into holds, and empties those that are inner or miss the range. Returns the longest of the rest.
 */
static int64_t extend_instants(collector *found)
{
    sw_levels *levels = found->levels;
    sw_intervals *holds = &levels->holds;
    int64_t longest_ns = 0;
    for (size_t i = 0; i < found->series.count; i++) {
        found->series.items[i].first_start_ns = levels->starts.from_ns;
        longest_ns = SW_MAX(longest_ns, found->series.items[i].longest_inner_ns);
    }
    const sw_intervals *inner = &levels->inner;
    size_t next_inner = 0;
    for (size_t i = 0; i < holds->count; i++) {
        sw_interval *hold = &holds->items[i];
        while (next_inner < inner->count &&
               sw_interval_lies_before(&inner->items[next_inner], hold->owner, hold->range.from_ns))
            next_inner++;
        if (next_inner < inner->count && inner->items[next_inner].owner == hold->owner &&
            inner->items[next_inner].range.from_ns <= hold->range.from_ns)
            continue;
        hold->range.until_ns += sw_hold_ns(
            (sw_snapshot_intervals){interval_at(holds, i - 2, hold->owner), interval_at(holds, i - 1, hold->owner),
                                    interval_at(holds, i, hold->owner), interval_at(holds, i + 1, hold->owner)});
        if (sw_range_length(sw_range_clip(hold->range, levels->range)) == 0) {
            hold->range.until_ns = hold->range.from_ns;
            continue;
        }
        level_series *series = &found->series.items[hold->owner];
        series->first_start_ns = SW_MIN(series->first_start_ns, hold->range.from_ns);
        levels->starts.from_ns = SW_MIN(levels->starts.from_ns, hold->range.from_ns);
        found->labelled |= series->labelled;
        longest_ns = SW_MAX(longest_ns, sw_range_length(hold->range));
    }
    return longest_ns;
}

/* Drops what does not count, and completes `covered`. */
static sw_status keep_holds(collector *found, sw_error *error)
{
    sw_levels *levels = found->levels;
    sw_intervals *lists[] = {&levels->holds, &levels->inner, &levels->covered};
    for (size_t i = 0; i < SW_COUNT(lists); i++) {
        size_t kept = 0;
        for (size_t at = 0; at < lists[i]->count; at++) {
            const sw_interval *next = &lists[i]->items[at];
            if (!found->series.items[next->owner].excluded && sw_range_length(next->range))
                lists[i]->items[kept++] = *next;
        }
        lists[i]->count = kept;
    }
    for (size_t i = 0; i < levels->holds.count; i++) {
        sw_interval hold = levels->holds.items[i];
        if (!SW_VEC_PUSH(&levels->covered, (sw_interval){hold.owner, sw_range_clip(hold.range, levels->range)}))
            return SW_FAIL_MEMORY(error);
    }
    sw_intervals_merge(&levels->covered);

    if (!SW_VEC_EXTEND(&levels->first_holds, found->series.count + 1))
        return SW_FAIL_MEMORY(error);
    for (size_t series = 0, at = 0; series <= found->series.count; series++) {
        while (at < levels->holds.count && levels->holds.items[at].owner < series)
            at++;
        levels->first_holds.items[series] = at;
    }
    return SW_OK;
}

static sw_status measure_union(sw_levels *levels, sw_error *error)
{
    sw_intervals covered = {0};
    if (!SW_VEC_EXTEND(&covered, levels->covered.count))
        return SW_FAIL_MEMORY(error);
    for (size_t i = 0; i < covered.count; i++)
        covered.items[i].range = levels->covered.items[i].range;
    sw_intervals_merge(&covered);
    for (size_t i = 0; i < covered.count; i++)
        levels->covered_ns += sw_range_length(covered.items[i].range);
    SW_VEC_FREE(&covered);
    return SW_OK;
}

static sw_status find_holds(collector *found, sw_error *error)
{
    sw_levels *levels = found->levels;
    /* Snapshots with equal starts become one. */
    sw_intervals_merge(&levels->holds);
    sw_intervals_sort(&levels->inner);
    int64_t longest_ns = levels->longest_ns = extend_instants(found);

    /* A snapshot that was removed from before the range may have held in it, or shown that a series is steady. */
    int64_t reach_ns = longest_ns > SW_HOLD_USUAL_NS ? BEFORE_MAX * longest_ns : SW_HOLD_USUAL_NS;
    if (found->series.count)
        SW_TRY(sw_scan_cover_removals(found->scan, (sw_range){levels->range.from_ns - reach_ns, levels->range.until_ns},
                                      error));

    /* A matcher on attributes leaves every snapshot in place. But one that names a label of some series is meant for
     * that label, and a series that lacks it must not stretch the time that has data, unless its samples do match. */
    for (size_t i = 0; i < found->series.count; i++)
        found->series.items[i].excluded = found->series.items[i].wanting & found->labelled;
    SW_TRY(seek(found, levels->starts, SEEK_MATCH, wants_match, error));

    SW_TRY(keep_holds(found, error));
    return measure_union(levels, error);
}

/* Finds the holds, unless it adds to `interleaved`. */
static sw_status try_collect(sw_levels *levels, sw_scan *scan, const sw_type_search *search, sw_key_set *interleaved,
                             sw_error *error)
{
    size_t known = interleaved->keys.count;
    collector found = {.levels = levels, .scan = scan, .search = search, .interleaved = interleaved};
    sw_status status = list_snapshots(&found, error);
    if (status == SW_OK)
        status = find_interleaved(&found, error);
    if (status == SW_OK && interleaved->keys.count == known)
        status = find_holds(&found, error);
    SW_VEC_FREE(&found.series);
    SW_VEC_FREE(&found.runs);
    sw_buffer_free(&found.key);
    sw_key_set_free(&found.profiles);
    return status;
}

sw_status sw_levels_collect(sw_levels *levels, sw_scan *scan, const sw_type_search *search, sw_error *error)
{
    sw_range range = sw_range_clip(sw_scan_selection(scan)->range, (sw_range){0, SW_START_MAX + SW_HOLD_MAX_NS});
    if (sw_range_length(range) == 0)
        return SW_OK;
    sw_key_set interleaved = {0};
    sw_status status = SW_OK;
    for (size_t known = SIZE_MAX; status == SW_OK && known != interleaved.keys.count;) {
        known = interleaved.keys.count;
        sw_levels_free(levels);
        *levels = (sw_levels){.range = range, .starts = {range.from_ns - SW_HOLD_USUAL_NS, range.until_ns}};
        status = try_collect(levels, scan, search, &interleaved, error);
    }
    sw_key_set_free(&interleaved);
    return status;
}

sw_slice sw_levels_labels(const sw_levels *levels, size_t series)
{
    sw_cursor key = sw_cursor_over(levels->series.keys.items[series]);
    sw_cursor_sized(&key);
    return sw_cursor_bytes(&key, sw_cursor_left(&key));
}

/* The position of a series' first hold that begins at this time or later, or else of the end of its holds. */
static size_t find_hold(const sw_levels *levels, size_t series, int64_t time_ns)
{
    const size_t *firsts = levels->first_holds.items;
    SW_SEARCH(at, firsts[series], firsts[series + 1], levels->holds.items[at].range.from_ns < time_ns);
    return at;
}

/* The starts of the series' inner snapshots that do not all lie before that time. */
static sw_range find_inner(const sw_levels *levels, size_t series, int64_t time_ns)
{
    const sw_interval *inner = levels->inner.items;
    SW_SEARCH(at, 0, levels->inner.count, sw_interval_lies_before(&inner[at], series, time_ns));
    return at < levels->inner.count && inner[at].owner == series ? inner[at].range : (sw_range){0};
}

static sw_status find_cursor(const sw_levels *levels, const sw_visit *visit, sw_hold_finder *finder,
                             sw_hold_cursor **found, sw_error *error)
{
    const sw_directory *directory = visit->directory;
    if (finder->segment_serial != visit->segment_serial) {
        finder->cursors.count = 0;
        if (!SW_VEC_EXTEND(&finder->cursors, directory->series_count))
            return SW_FAIL_MEMORY(error);
        finder->segment_serial = visit->segment_serial;
    }
    *found = &finder->cursors.items[visit->upload->series];
    if ((*found)->layout == visit->layout)
        return SW_OK;
    if (!make_series_key(visit->layout->profile, visit->labels, &finder->key))
        return SW_FAIL_MEMORY(error);
    **found =
        (sw_hold_cursor){.layout = visit->layout,
                         .series = sw_key_set_find(&levels->series, sw_buffer_slice(&finder->key)),
                         .run = sw_level_runs_find(directory->level_runs, directory->level_run_count, visit->upload)};
    return SW_OK;
}

static int64_t own_hold(sw_hold_cursor *cursor, int64_t start_ns)
{
    const sw_level_run *run = cursor->run;
    if (!run)
        return 0;
    size_t at = cursor->next;
    if (at >= run->count || run->starts_ns[at] != start_ns)
        at = sw_level_run_seek(run, start_ns);
    cursor->next = at + 1;
    if (run->gapless_hold_ns && at >= SW_RUN_EDGE && at + SW_RUN_EDGE < run->count)
        return run->starts_ns[at + 1] - run->starts_ns[at];
    return at < run->count ? sw_level_run_hold(run, at) : 0;
}

sw_status sw_levels_hold(const sw_levels *levels, const sw_visit *visit, sw_hold_finder *finder, sw_range *hold,
                         int64_t *own_hold_ns, sw_error *error)
{
    sw_hold_cursor *cursor = NULL;
    SW_TRY(find_cursor(levels, visit, finder, &cursor, error));
    size_t series = cursor->series;
    int64_t start_ns = visit->upload->start_ns;
    *own_hold_ns = own_hold(cursor, start_ns);
    *hold = (sw_range){0};
    if (series == SW_NO_KEY)
        return SW_OK;
    if (!sw_range_holds(cursor->inner, start_ns))
        cursor->inner = find_inner(levels, series, start_ns);
    if (sw_range_holds(cursor->inner, start_ns)) {
        *hold = (sw_range){start_ns, start_ns + *own_hold_ns};
        return SW_OK;
    }
    const sw_interval *holds = levels->holds.items;
    size_t at = find_hold(levels, series, start_ns);
    if (at < levels->first_holds.items[series + 1] && holds[at].range.from_ns == start_ns)
        *hold = sw_range_clip(holds[at].range, levels->range);
    return SW_OK;
}

void sw_hold_finder_free(sw_hold_finder *finder)
{
    SW_VEC_FREE(&finder->cursors);
    sw_buffer_free(&finder->key);
}

static bool list_changed_in_run(const sw_levels *levels, size_t series, const sw_level_run *run, sw_intervals *changed)
{
    const sw_interval *holds = levels->holds.items;
    size_t last = run->count - 1;
    size_t i = 0;
    for (size_t at = find_hold(levels, series, SW_MAX(run->starts_ns[0], levels->range.from_ns));
         at < levels->first_holds.items[series + 1] && holds[at].range.from_ns <= run->starts_ns[last]; at++) {
        int64_t start_ns = holds[at].range.from_ns;
        /* Most are at the run's edges, and a search of its middle would miss the cache. */
        if (run->count > SW_RUN_EDGE && run->starts_ns[run->count - SW_RUN_EDGE] <= start_ns)
            i = run->count - SW_RUN_EDGE;
        i += run->starts_ns[i] < start_ns;
        if (run->starts_ns[i] != start_ns)
            i = sw_level_run_seek(run, start_ns);
        if (run->starts_ns[i] != start_ns)
            continue;
        if (sw_range_length(sw_range_clip(holds[at].range, levels->range)) != sw_level_run_hold(run, i) &&
            !SW_VEC_PUSH(changed, (sw_interval){.owner = run->layout, .range = {start_ns, start_ns + 1}}))
            return false;
    }
    return true;
}

sw_status sw_levels_list_changed(const sw_levels *levels, const sw_directory *directory, sw_buffer *key,
                                 sw_intervals *changed, sw_error *error)
{
    changed->count = 0;
    for (size_t i = 0; i < directory->level_run_count; i++) {
        const sw_level_run *run = &directory->level_runs[i];
        if (!make_series_key(directory->layouts[run->layout].profile, directory->series[run->series], key))
            return SW_FAIL_MEMORY(error);
        size_t series = sw_key_set_find(&levels->series, sw_buffer_slice(key));
        if (series != SW_NO_KEY && !list_changed_in_run(levels, series, run, changed))
            return SW_FAIL_MEMORY(error);
    }
    sw_intervals_merge(changed);
    return SW_OK;
}

void sw_levels_free(sw_levels *levels)
{
    sw_key_set_free(&levels->series);
    SW_VEC_FREE(&levels->inner);
    SW_VEC_FREE(&levels->holds);
    SW_VEC_FREE(&levels->first_holds);
    SW_VEC_FREE(&levels->covered);
}
