#include "formats/field/threads.h"

#include "base/search.h"

/* Something that happened in a box, or on a thread. */
typedef struct {
    int64_t owner;
    int64_t order;
    int64_t value;
} fact;

typedef struct {
    fact *items;
    size_t count;
} fact_list;

static int by_owner_and_order(const void *a, const void *b)
{
    const fact *left = a;
    const fact *right = b;
    return left->owner != right->owner ? SW_ORDER(left->owner, right->owner) : SW_ORDER(left->order, right->order);
}

static void set_cell(sw_recording *recording, sw_table_id id, size_t column, size_t row, int64_t value)
{
    if (!sw_table_set(&recording->tables[id], id, column, row, value))
        sw_recording_fail(recording);
}

static int64_t end_of(const sw_table *table, size_t row)
{
    return sw_table_number(table, SW_TIME, row) + sw_or_zero(sw_table_number(table, SW_DURATION, row));
}

sw_id sw_field_thread(sw_recording *recording, sw_id_map *threads, int64_t thread_id)
{
    sw_id thread = sw_id_map_get(threads, (uint64_t)thread_id);
    if (thread || thread_id < 0)
        return thread;
    sw_row row = sw_row_blank(SW_TABLE_TRACKS);
    row.cells[SW_TRACK_THREAD_ID] = thread_id;
    thread = sw_recording_add(recording, &row);
    if (!sw_id_map_set(threads, (uint64_t)thread_id, thread))
        sw_recording_fail(recording);
    return thread;
}

void sw_field_place_render_frame(sw_recording *recording, size_t row, sw_id thread)
{
    if (!thread)
        return;
    set_cell(recording, SW_TABLE_RENDER_FRAMES, SW_TRACK, row, thread);
    set_cell(recording, SW_TABLE_TRACKS, SW_TRACK_FLAGS, thread - 1, SW_TRACK_MAIN);
}

void sw_field_find_parents(sw_recording *recording)
{
    const sw_table *spans = &recording->tables[SW_TABLE_SPANS];
    fact *ended = sw_alloc(spans->rows, sizeof *ended);
    if (!ended) {
        sw_recording_fail(recording);
        return;
    }
    for (size_t row = 0; row < spans->rows; row++)
        ended[row] = (fact){.owner = sw_table_ref(spans, SW_TRACK, row),
                            .order = sw_table_number(spans, SW_SPAN_ID, row),
                            .value = (int64_t)row};
    sw_sort(ended, spans->rows, sizeof *ended, by_owner_and_order);

    sw_id_map next_to_end = {0}; /* from a thread and a depth to a row */
    for (size_t i = spans->rows; i-- > 0 && ended[i].owner;) {
        size_t row = (size_t)ended[i].value;
        uint32_t depth = (uint32_t)sw_table_number(spans, SW_SPAN_DEPTH, row);
        uint64_t level = (uint64_t)ended[i].owner << 32 | depth;
        sw_id parent = depth ? sw_id_map_get(&next_to_end, level - 1) : 0;
        /* One that began later is unrelated: the real parent was dropped. */
        if (parent && sw_table_number(spans, SW_TIME, parent - 1) <= sw_table_number(spans, SW_TIME, row))
            set_cell(recording, SW_TABLE_SPANS, SW_SPAN_PARENT_ID, row, sw_table_number(spans, SW_SPAN_ID, parent - 1));
        if (!sw_id_map_set(&next_to_end, level, (sw_id)row + 1))
            sw_recording_fail(recording);
    }
    sw_id_map_free(&next_to_end);
    sw_free(ended);
}

static void list_boundaries(const sw_table *frames, const sw_id *boxes, fact_list *boundaries)
{
    for (size_t row = 0; row < frames->rows; row++) {
        sw_id box = boxes[sw_table_ref(frames, SW_RENDER_FRAME_LANE, row) - 1];
        boundaries->items[boundaries->count++] = (fact){.owner = box, .order = sw_table_number(frames, SW_TIME, row)};
        boundaries->items[boundaries->count++] = (fact){.owner = box, .order = end_of(frames, row)};
    }
    SW_VEC_SORT(boundaries, by_owner_and_order);
}

/* A vote names a box and a thread, and is worth 1 if an outermost span there holds a boundary. */
static void list_votes(const sw_table *spans, const sw_id *boxes, const fact_list *boundaries, fact_list *votes)
{
    for (size_t row = 0; row < spans->rows; row++) {
        sw_id box = boxes[sw_table_ref(spans, SW_SPAN_LANE, row) - 1];
        fact start = (fact){.owner = box, .order = sw_table_number(spans, SW_TIME, row)};
        SW_SEARCH(next, 0, boundaries->count, by_owner_and_order(&boundaries->items[next], &start) < 0);
        bool holds_boundary = next < boundaries->count && boundaries->items[next].owner == box &&
                              boundaries->items[next].order <= end_of(spans, row);
        votes->items[votes->count++] = (fact){.owner = box,
                                              .order = sw_table_ref(spans, SW_TRACK, row),
                                              .value = holds_boundary && !sw_table_number(spans, SW_SPAN_DEPTH, row)};
    }
    SW_VEC_SORT(votes, by_owner_and_order);
}

/* Maps each box to the thread with the most votes, or to none if there is a tie. */
static bool count_votes(const fact_list *votes, sw_id_map *winners)
{
    int64_t best = -1;
    int64_t sum = 0;
    for (size_t i = 0; i < votes->count; i++) {
        const fact *vote = &votes->items[i];
        sum += vote->value;
        if (i + 1 < votes->count && by_owner_and_order(vote, vote + 1) == 0)
            continue;
        if (sum >= best && !sw_id_map_set(winners, (uint64_t)vote->owner, sum > best ? (sw_id)vote->order : 0))
            return false;
        best = i + 1 < votes->count && vote[1].owner == vote->owner ? SW_MAX(best, sum) : -1;
        sum = 0;
    }
    return true;
}

void sw_field_find_render_threads(sw_recording *recording, const sw_id *boxes)
{
    const sw_table *frames = &recording->tables[SW_TABLE_RENDER_FRAMES];
    const sw_table *spans = &recording->tables[SW_TABLE_SPANS];
    if (frames->rows == 0 || spans->rows == 0)
        return;
    fact_list boundaries = {.items = sw_alloc(2 * frames->rows, sizeof(fact))};
    fact_list votes = {.items = sw_alloc(spans->rows, sizeof(fact))};
    sw_id_map winners = {0};
    bool fits = boundaries.items && votes.items;
    if (fits) {
        list_boundaries(frames, boxes, &boundaries);
        list_votes(spans, boxes, &boundaries, &votes);
    }
    if (!fits || !count_votes(&votes, &winners))
        sw_recording_fail(recording);
    for (size_t row = 0; row < frames->rows; row++) {
        sw_id box = boxes[sw_table_ref(frames, SW_RENDER_FRAME_LANE, row) - 1];
        sw_field_place_render_frame(recording, row, sw_id_map_get(&winners, box));
    }
    sw_free(boundaries.items);
    sw_free(votes.items);
    sw_id_map_free(&winners);
}
