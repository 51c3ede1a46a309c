#include "query/timeline/cohort.h"

#include "base/clock.h"
#include "base/search.h"
#include "query/scan/track_key.h"
#include "query/timeline/frame_stats.h"

/* A render frame's work can outlast its upload, by the time that it took to present. */
#define OVERHANG_MAX_NS SW_MINUTE

enum {
    FRAME_INTERVALS,
    SPAN_INTERVALS,
    INTERVAL_KINDS
};

/* A place is what intervals and samples lie on: a thread, a lane or a whole recording. Places count from 1. */
typedef struct {
    int64_t start_ns;
    int64_t end_ns;
    uint32_t place;
    uint32_t kind;
} interval;

/* Positions among the sorted intervals. */
typedef struct {
    size_t first;
    size_t end;
} interval_run;

typedef struct {
    interval_run runs[INTERVAL_KINDS];
    uint32_t recording;  /* for a lane that has intervals */
    uint32_t first_link; /* for a thread: the lanes with intervals that ran on it */
    bool has_threads;
} place_facts;

typedef struct {
    uint32_t lane;
    uint32_t next;
} lane_link;

struct sw_cohort {
    sw_cohort_spec spec;
    sw_range range;
    sw_sample_filter filter;
    sw_key_set place_keys;
    SW_VEC(place_facts) places;
    SW_VEC(interval) intervals; /* in the end sorted, and joined where they overlap */
    SW_KEYED_TABLE(lane_link) links;
    bool has_lanes;

    /* The upload being visited: the place of each track, with its recording's in position 0. */
    SW_VEC(uint32_t) track_places;
    sw_buffer key;

    sw_cohort_counts counts;
};

static void put_identity(sw_buffer *key, sw_identity identity)
{
    sw_buffer_put_fixed64(key, identity.high);
    sw_buffer_put_fixed64(key, identity.low);
}

static void make_key(sw_buffer *key, const sw_visit *visit, const sw_symbols *symbols, const sw_table *tracks,
                     size_t track)
{
    sw_buffer_clear(key);
    sw_id kind = track ? sw_table_ref(tracks, SW_TRACK_KIND, track - 1) : SW_TRACK_IS_PROCESS;
    int64_t thread_id = track ? sw_table_number(tracks, SW_TRACK_THREAD_ID, track - 1) : SW_ABSENT;
    if (kind == SW_TRACK_IS_PROCESS) {
        sw_buffer_put_byte(key, 'r');
        put_identity(key, sw_upload_recording_id(visit->upload));
    } else if (kind == SW_TRACK_IS_THREAD && thread_id != SW_ABSENT) {
        sw_buffer_put_byte(key, 't');
        put_identity(key, visit->upload->capture);
        sw_buffer_put_signed(key, sw_table_number(tracks, SW_TRACK_PROCESS_ID, track - 1));
        sw_buffer_put_signed(key, thread_id);
        sw_buffer_put(key, visit->labels);
    } else if (kind == SW_TRACK_IS_LANE && sw_identity_is_set(visit->upload->capture)) {
        sw_buffer_put_byte(key, 'l');
        put_identity(key, visit->upload->capture);
        sw_track_key_put(key, symbols, tracks, track - 1);
    } else {
        sw_buffer_put_byte(key, 'u');
        put_identity(key, visit->upload->identity);
        sw_buffer_put_varint(key, track);
    }
}

/* Fills `track_places`. Unless `adding`, a place that is not known yet is 0, which has no intervals. */
static sw_status place_tracks(sw_cohort *cohort, sw_visit *visit, bool adding, const sw_table **tracks, sw_error *error)
{
    const sw_symbols *symbols = NULL;
    SW_TRY(sw_visit_read(visit, SW_TABLE_TRACKS, SW_ALL_BITS, tracks, error));
    if (sw_identity_is_set(visit->upload->capture))
        SW_TRY(sw_visit_strings(visit, &symbols, error));
    cohort->track_places.count = 0;
    for (size_t track = 0; track <= (*tracks)->rows; track++) {
        make_key(&cohort->key, visit, symbols, *tracks, track);
        sw_slice key = sw_buffer_slice(&cohort->key);
        size_t number = adding ? sw_key_set_add(&cohort->place_keys, key) : sw_key_set_find(&cohort->place_keys, key);
        if (cohort->key.failed || (adding && number == SW_NO_KEY) ||
            !SW_VEC_PUSH(&cohort->track_places, number == SW_NO_KEY ? 0 : (uint32_t)number + 1))
            return SW_FAIL_MEMORY(error);
    }
    return SW_VEC_EXTEND(&cohort->places, cohort->place_keys.keys.count + 1) ? SW_OK : SW_FAIL_MEMORY(error);
}

static bool track_is(const sw_table *tracks, sw_id track, sw_id kind)
{
    return track && sw_table_ref(tracks, SW_TRACK_KIND, track - 1) == kind;
}

/* Spans and render frames keep their lane in the same column. */
_Static_assert((int)SW_SPAN_LANE == (int)SW_RENDER_FRAME_LANE, "one column holds the lane");

static bool add_interval(sw_cohort *cohort, const sw_visit *visit, const sw_table *tracks, const sw_table *table,
                         size_t row, uint32_t kind, int64_t length_ns)
{
    if (sw_table_number(table, SW_TIME, row) == SW_ABSENT)
        return true;
    int64_t start_ns = sw_visit_time(visit, table, row);
    if (start_ns >= cohort->range.until_ns ||
        (start_ns < cohort->range.from_ns && start_ns + length_ns <= cohort->range.from_ns))
        return true;

    sw_id track = sw_table_ref(table, SW_TRACK, row);
    sw_id lane = sw_table_ref(table, SW_SPAN_LANE, row);
    if (lane && !track_is(tracks, track, SW_TRACK_IS_THREAD))
        track = lane;
    uint32_t place = cohort->track_places.items[track];
    if (track_is(tracks, track, SW_TRACK_IS_LANE)) {
        cohort->places.items[place].recording = cohort->track_places.items[0];
        cohort->has_lanes = true;
    }
    cohort->counts.render_frames += kind == FRAME_INTERVALS;
    cohort->counts.spans += kind == SPAN_INTERVALS;
    return SW_VEC_PUSH(&cohort->intervals,
                       (interval){.start_ns = start_ns, .end_ns = start_ns + length_ns, .place = place, .kind = kind});
}

#define INTERVAL_COLUMNS (SW_BIT(SW_TIME) | SW_BIT(SW_DURATION) | SW_BIT(SW_TRACK) | SW_BIT(SW_SPAN_LANE))

static sw_status add_frames(sw_cohort *cohort, sw_visit *visit, const sw_table *tracks, sw_error *error)
{
    const sw_table *frames = NULL;
    SW_TRY(sw_visit_read(visit, SW_TABLE_RENDER_FRAMES,
                         INTERVAL_COLUMNS | SW_BIT(SW_RENDER_FRAME_WORK) | SW_BIT(SW_RENDER_FRAME_BUDGET), &frames,
                         error));
    for (size_t row = 0; row < frames->rows; row++) {
        int64_t duration_ns = sw_table_number(frames, SW_DURATION, row);
        if (duration_ns == SW_ABSENT || sw_table_number(frames, SW_RENDER_FRAME_BUDGET, row) == SW_ABSENT ||
            sw_frame_is_over_budget(frames, row) != (cohort->spec.frames == SW_COHORT_OVER_BUDGET))
            continue;
        int64_t length_ns = SW_MAX(duration_ns, sw_table_number(frames, SW_RENDER_FRAME_WORK, row));
        if (!add_interval(cohort, visit, tracks, frames, row, FRAME_INTERVALS, length_ns))
            return SW_FAIL_MEMORY(error);
    }
    return SW_OK;
}

static sw_status add_spans(sw_cohort *cohort, sw_visit *visit, const sw_table *tracks, sw_error *error)
{
    const sw_cohort_spec *spec = &cohort->spec;
    const sw_symbols *symbols = NULL;
    const sw_table *spans = NULL;
    SW_TRY(sw_visit_strings(visit, &symbols, error));
    SW_TRY(sw_visit_read(visit, SW_TABLE_SPANS, INTERVAL_COLUMNS | SW_BIT(SW_NAME), &spans, error));
    for (size_t row = 0; row < spans->rows; row++) {
        int64_t duration_ns = sw_table_number(spans, SW_DURATION, row);
        if (duration_ns < spec->span_min_ns || duration_ns > spec->span_max_ns ||
            (spec->span_name.size &&
             !sw_slice_equal(sw_symbols_string(symbols, sw_table_ref(spans, SW_NAME, row)), spec->span_name)))
            continue;
        if (!add_interval(cohort, visit, tracks, spans, row, SPAN_INTERVALS, duration_ns))
            return SW_FAIL_MEMORY(error);
    }
    return SW_OK;
}

static sw_status find_intervals(void *context, sw_visit *visit, sw_error *error)
{
    sw_cohort *cohort = context;
    const sw_table *tracks = NULL;
    SW_TRY(place_tracks(cohort, visit, true, &tracks, error));
    if (cohort->spec.frames)
        SW_TRY(add_frames(cohort, visit, tracks, error));
    return cohort->spec.by_spans ? add_spans(cohort, visit, tracks, error) : SW_OK;
}

static sw_status link_lanes(void *context, sw_visit *visit, sw_error *error)
{
    sw_cohort *cohort = context;
    const sw_table *tracks = NULL;
    const sw_table *spans = NULL;
    SW_TRY(place_tracks(cohort, visit, true, &tracks, error));
    SW_TRY(sw_visit_read(visit, SW_TABLE_SPANS, SW_BIT(SW_TRACK) | SW_BIT(SW_SPAN_LANE), &spans, error));
    place_facts *places = cohort->places.items;
    for (size_t row = 0; row < spans->rows; row++) {
        sw_id track = sw_table_ref(spans, SW_TRACK, row);
        uint32_t lane = cohort->track_places.items[sw_table_ref(spans, SW_SPAN_LANE, row)];
        if (!places[lane].recording || !track_is(tracks, track, SW_TRACK_IS_THREAD))
            continue;
        uint32_t thread = cohort->track_places.items[track];
        lane_link *link = SW_KEYED_TABLE_AT(&cohort->links, sw_keyed_table_pair(thread, lane));
        if (!link)
            return SW_FAIL_MEMORY(error);
        if (!link->lane) {
            *link = (lane_link){.lane = lane, .next = places[thread].first_link};
            places[thread].first_link = (uint32_t)cohort->links.count;
            places[lane].has_threads = true;
        }
    }
    return SW_OK;
}

static int compare_intervals(const void *left, const void *right)
{
    const interval *a = left;
    const interval *b = right;
    if (a->place != b->place)
        return SW_ORDER(a->place, b->place);
    return a->kind != b->kind ? SW_ORDER(a->kind, b->kind) : SW_ORDER(a->start_ns, b->start_ns);
}

static void index_intervals(sw_cohort *cohort)
{
    interval *intervals = cohort->intervals.items;
    for (size_t i = 0; i < cohort->intervals.count; i++) {
        const place_facts *place = &cohort->places.items[intervals[i].place];
        if (place->recording && !place->has_threads)
            intervals[i].place = place->recording;
    }
    SW_VEC_SORT(&cohort->intervals, compare_intervals);

    size_t kept = 0;
    for (size_t i = 0; i < cohort->intervals.count; i++) {
        interval_run *run = &cohort->places.items[intervals[i].place].runs[intervals[i].kind];
        if (run->end && intervals[i].start_ns <= intervals[kept - 1].end_ns) {
            intervals[kept - 1].end_ns = SW_MAX(intervals[kept - 1].end_ns, intervals[i].end_ns);
            continue;
        }
        if (!run->end)
            run->first = kept;
        intervals[kept++] = intervals[i];
        run->end = kept;
    }
    cohort->intervals.count = kept;
}

static bool place_covers(const sw_cohort *cohort, uint32_t place, uint32_t kind, int64_t time_ns)
{
    interval_run run = cohort->places.items[place].runs[kind];
    SW_SEARCH(at, run.first, run.end, cohort->intervals.items[at].end_ns <= time_ns);
    return at < run.end && cohort->intervals.items[at].start_ns <= time_ns;
}

static bool is_inside(const sw_cohort *cohort, sw_id track, uint32_t kind, int64_t time_ns)
{
    uint32_t place = cohort->track_places.items[track];
    if (place_covers(cohort, place, kind, time_ns) ||
        place_covers(cohort, cohort->track_places.items[0], kind, time_ns))
        return true;
    for (uint32_t link = cohort->places.items[place].first_link; link; link = cohort->links.items[link - 1].next) {
        if (place_covers(cohort, cohort->links.items[link - 1].lane, kind, time_ns))
            return true;
    }
    return false;
}

/* No upload is passed over, since the reply says how large the whole selection is. */
static sw_status begin_samples(void *context, sw_visit *visit, bool *any, sw_error *error)
{
    const sw_table *tracks = NULL;
    *any = true;
    return place_tracks(context, visit, false, &tracks, error);
}

static bool keep_sample(void *context, const sw_visit *visit, const sw_table *samples, size_t row, int64_t value)
{
    sw_cohort *cohort = context;
    cohort->counts.selected_value += sw_or_zero(value);
    if (sw_table_number(samples, SW_TIME, row) == SW_ABSENT) {
        cohort->counts.untimed_value += sw_or_zero(value);
        return false;
    }
    sw_id track = sw_table_ref(samples, SW_TRACK, row);
    int64_t time_ns = sw_visit_time(visit, samples, row);
    bool inside = (!cohort->spec.frames || is_inside(cohort, track, FRAME_INTERVALS, time_ns)) &&
                  (!cohort->spec.by_spans || is_inside(cohort, track, SPAN_INTERVALS, time_ns));
    return inside != cohort->spec.outside;
}

static sw_status build(sw_cohort *cohort, sw_scan *scan, sw_error *error)
{
    sw_range reach = cohort->range;
    reach.from_ns = SW_MAX(reach.from_ns, INT64_MIN + OVERHANG_MAX_NS) - OVERHANG_MAX_NS;
    sw_pass pass = {.context = cohort, .range = &reach, .every_series = true, .uncounted = true};
    pass.tables = (cohort->spec.frames ? SW_BIT(SW_TABLE_RENDER_FRAMES) : 0) |
                  (cohort->spec.by_spans ? SW_BIT(SW_TABLE_SPANS) : 0);
    pass.upload = find_intervals;
    SW_TRY(sw_scan_run(scan, &pass, error));
    if (cohort->has_lanes) {
        pass.tables = SW_BIT(SW_TABLE_SPANS);
        pass.upload = link_lanes;
        SW_TRY(sw_scan_run(scan, &pass, error));
    }
    index_intervals(cohort);
    return SW_OK;
}

sw_status sw_cohort_build(sw_scan *scan, const sw_cohort_spec *spec, sw_cohort **cohort, sw_error *error)
{
    *cohort = NULL;
    if (!sw_cohort_is_chosen(spec))
        return SW_OK;
    sw_cohort *made = *cohort = sw_alloc(1, sizeof *made);
    if (!made)
        return SW_FAIL_MEMORY(error);
    made->spec = *spec;
    made->range = sw_scan_selection(scan)->range;
    made->filter = (sw_sample_filter){
        .context = made, .columns = SW_BIT(SW_TRACK), .begin_upload = begin_samples, .keep = keep_sample};
    sw_status status = build(made, scan, error);
    if (status != SW_OK) {
        sw_cohort_close(made);
        *cohort = NULL;
    }
    return status;
}

void sw_cohort_close(sw_cohort *cohort)
{
    if (!cohort)
        return;
    sw_key_set_free(&cohort->place_keys);
    SW_VEC_FREE(&cohort->places);
    SW_VEC_FREE(&cohort->intervals);
    SW_KEYED_TABLE_FREE(&cohort->links);
    SW_VEC_FREE(&cohort->track_places);
    sw_buffer_free(&cohort->key);
    sw_free(cohort);
}

const sw_sample_filter *sw_cohort_filter(sw_cohort *cohort)
{
    return cohort ? &cohort->filter : NULL;
}

void sw_cohort_rewind(sw_cohort *cohort)
{
    if (cohort)
        cohort->counts.selected_value = cohort->counts.untimed_value = 0;
}

const sw_cohort_counts *sw_cohort_count(const sw_cohort *cohort)
{
    return cohort ? &cohort->counts : NULL;
}
