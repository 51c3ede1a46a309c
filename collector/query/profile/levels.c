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
    int64_t last_start_ns;  /* of its snapshots before the end of the range; INT64_MIN if it has none */
    bool has_several;       /* of those */
    int64_t first_start_ns; /* from when its samples can end its exclusion */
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

static sw_status visit_snapshot(void *context, sw_visit *visit, sw_error *error)
{
    collector *found = context;
    int64_t start_ns = visit->upload->start_ns;
    if (!sw_range_holds(visit->range, start_ns))
        return SW_OK;
    if (!make_series_key(visit->layout->profile, visit->labels, &found->key))
        return SW_FAIL_MEMORY(error);
    size_t index = sw_key_set_find(&found->levels->series, sw_buffer_slice(&found->key));
    if (!is_sought(found, index))
        return SW_OK;
    if (index == SW_NO_KEY) {
        level_series added = {
            .wanting = visit->wanting, .labelled = visit->labelled, .last_start_ns = INT64_MIN, .sought = true};
        index = sw_key_set_add(&found->levels->series, sw_buffer_slice(&found->key));
        if (index == SW_NO_KEY || !SW_VEC_PUSH(&found->series, added))
            return SW_FAIL_MEMORY(error);
    }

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
    if (found->kind >= SEEK_ONE) {
        series->sought = false;
        if (--found->sought_count == 0)
            sw_scan_stop(visit->scan);
    }
    return SW_OK;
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
                    .wants_series = has_sought_series,
                    .upload = visit_snapshot};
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

/* Lists the snapshots that the holds depend on as instants, by series and time. Those with equal starts become one. */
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
    sw_intervals_merge(&levels->holds);
    return fits ? SW_OK : SW_FAIL_MEMORY(error);
}

/* From the snapshot at a position to the next one, if both are of that series; otherwise 0. A position before the first
 * has wrapped around. */
static int64_t interval_at(const sw_intervals *snapshots, size_t at, size_t series)
{
    if (at >= snapshots->count - 1 || snapshots->items[at].owner != series || snapshots->items[at + 1].owner != series)
        return 0;
    return snapshots->items[at + 1].range.from_ns - snapshots->items[at].range.from_ns;
}

static bool meets_range(const sw_levels *levels, const sw_interval *hold)
{
    return sw_range_length(sw_range_clip(hold->range, levels->range)) > 0;
}

/* Turns the instants into holds. Returns the longest that meets the range. */
static int64_t extend_instants(collector *found)
{
    sw_levels *levels = found->levels;
    sw_intervals *holds = &levels->holds;
    for (size_t i = 0; i < found->series.count; i++)
        found->series.items[i].first_start_ns = levels->starts.from_ns;
    int64_t longest_ns = 0;
    for (size_t i = 0; i < holds->count; i++) {
        sw_interval *hold = &holds->items[i];
        hold->range.until_ns += sw_hold_ns(
            (sw_snapshot_intervals){interval_at(holds, i - 2, hold->owner), interval_at(holds, i - 1, hold->owner),
                                    interval_at(holds, i, hold->owner), interval_at(holds, i + 1, hold->owner)});
        if (!meets_range(levels, hold))
            continue;
        level_series *series = &found->series.items[hold->owner];
        series->first_start_ns = SW_MIN(series->first_start_ns, hold->range.from_ns);
        levels->starts.from_ns = SW_MIN(levels->starts.from_ns, hold->range.from_ns);
        found->labelled |= series->labelled;
        longest_ns = SW_MAX(longest_ns, sw_range_length(hold->range));
    }
    return longest_ns;
}

static sw_status measure_union(sw_levels *levels, sw_error *error)
{
    sw_intervals covered = {0};
    if (!SW_VEC_EXTEND(&covered, levels->holds.count))
        return SW_FAIL_MEMORY(error);
    for (size_t i = 0; i < covered.count; i++)
        covered.items[i].range = sw_range_clip(levels->holds.items[i].range, levels->range);
    sw_intervals_merge(&covered);
    for (size_t i = 0; i < covered.count; i++)
        levels->covered_ns += sw_range_length(covered.items[i].range);
    SW_VEC_FREE(&covered);
    return SW_OK;
}

static sw_status find_holds(collector *found, sw_error *error)
{
    sw_levels *levels = found->levels;
    SW_TRY(list_snapshots(found, error));
    int64_t longest_ns = extend_instants(found);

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

    size_t kept = 0;
    for (size_t i = 0; i < levels->holds.count; i++) {
        const sw_interval *hold = &levels->holds.items[i];
        if (!found->series.items[hold->owner].excluded && meets_range(levels, hold))
            levels->holds.items[kept++] = *hold;
    }
    levels->holds.count = kept;
    return measure_union(levels, error);
}

sw_status sw_levels_collect(sw_levels *levels, sw_scan *scan, const sw_type_search *search, sw_error *error)
{
    levels->range = sw_range_clip(sw_scan_selection(scan)->range, (sw_range){0, SW_START_MAX + SW_HOLD_MAX_NS});
    if (sw_range_length(levels->range) == 0)
        return SW_OK;
    levels->starts = (sw_range){levels->range.from_ns - SW_HOLD_USUAL_NS, levels->range.until_ns};
    collector found = {.levels = levels, .scan = scan, .search = search};
    sw_status status = find_holds(&found, error);
    SW_VEC_FREE(&found.series);
    sw_buffer_free(&found.key);
    sw_key_set_free(&found.profiles);
    return status;
}

sw_status sw_levels_hold(const sw_levels *levels, const sw_visit *visit, sw_buffer *key, sw_range *hold,
                         sw_error *error)
{
    if (!make_series_key(visit->layout->profile, visit->labels, key))
        return SW_FAIL_MEMORY(error);
    size_t series = sw_key_set_find(&levels->series, sw_buffer_slice(key));
    int64_t start_ns = visit->upload->start_ns;
    const sw_interval *holds = levels->holds.items;
    SW_SEARCH(at, 0, levels->holds.count,
              holds[at].owner != series ? holds[at].owner < series : holds[at].range.from_ns < start_ns);
    bool is_kept = at < levels->holds.count && holds[at].owner == series && holds[at].range.from_ns == start_ns;
    *hold = is_kept ? sw_range_clip(holds[at].range, levels->range) : (sw_range){0};
    return SW_OK;
}

static bool list_changed_in_run(const sw_levels *levels, size_t series, const sw_level_run *run, sw_intervals *changed)
{
    const sw_interval *holds = levels->holds.items;
    size_t count = levels->holds.count;
    SW_SEARCH(at, 0, count,
              holds[at].owner != series ? holds[at].owner < series : holds[at].range.from_ns < run->starts_ns[0]);
    for (size_t i = 0; i < run->count; i++) {
        int64_t start_ns = run->starts_ns[i];
        while (at < count && holds[at].owner == series && holds[at].range.from_ns < start_ns)
            at++;
        if (at == count || holds[at].owner != series || holds[at].range.from_ns != start_ns ||
            start_ns < levels->range.from_ns)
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
    SW_VEC_FREE(&levels->holds);
}
