#include "formats/perfetto/slices.h"

#include "formats/chrome/conventions.h"

/* Threads nest by their track's number, and other timelines above this. */
#define FIRST_LANE_GROUP (UINT32_C(1) << 31)
#define NAMED_END_DEPTH_MAX 64

static uint32_t add_timeline(sw_slices *slices, sw_id track, sw_id lane)
{
    bool added = SW_VEC_PUSH(&slices->timelines, (sw_slice_timeline){.track = track, .lane = lane});
    return sw_trace_allocated(slices->trace, added) ? (uint32_t)slices->timelines.count : 0;
}

/* Threads are under their track and source, and the keys of other timelines under their number. */
static uint32_t find_timeline(sw_slices *slices, uint64_t key, sw_id track, sw_id lane)
{
    uint32_t timeline = sw_id_map_get(&slices->numbers, key);
    if (!timeline) {
        timeline = add_timeline(slices, track, lane);
        sw_trace_allocated(slices->trace, sw_id_map_set(&slices->numbers, key, timeline));
    }
    return timeline;
}

uint32_t sw_slices_thread(sw_slices *slices, sw_id thread, bool is_atrace)
{
    return find_timeline(slices, sw_keyed_table_pair(is_atrace, thread), thread, 0);
}

uint32_t sw_slices_lane(sw_slices *slices, sw_id track, sw_id lane, const uint64_t key[3])
{
    const uint64_t whole[] = {lane, key[0], key[1], key[2]};
    size_t number = sw_key_set_add(&slices->keys, sw_slice_of(whole, sizeof whole));
    if (!sw_trace_allocated(slices->trace, number != SW_NO_KEY))
        return 0;
    return find_timeline(slices, sw_keyed_table_pair(2, (uint32_t)number), track, lane);
}

void sw_slices_add(sw_slices *slices, sw_slice_event event)
{
    event.link = (uint32_t)slices->events.count;
    if (event.timeline)
        sw_trace_allocated(slices->trace, SW_VEC_PUSH(&slices->events, event));
}

typedef struct {
    sw_slices *slices;
    sw_intervals intervals;
} joiner;

/* The end's attributes follow the begin's. */
static sw_id join_attributes(sw_recording *recording, sw_id list, sw_id added)
{
    if (!list || !added)
        return list ? list : added;
    sw_id links[SW_ATTRIBUTES_MAX / 2];
    size_t count = 0;
    for (; added && count < SW_COUNT(links); added = recording->interner.symbols.attributes.items[added].previous)
        links[count++] = added;
    while (count > 0) {
        sw_attribute attribute = recording->interner.symbols.attributes.items[links[--count]];
        attribute.previous = list;
        list = sw_intern_attribute(&recording->interner, attribute);
    }
    return list;
}

/* `end` is NULL for a whole slice, and for one that is cut. */
static void add_span(joiner *join, const sw_slice_event *begin, const sw_slice_event *end, int64_t end_ns)
{
    sw_trace *trace = join->slices->trace;
    const sw_slice_timeline *timeline = &join->slices->timelines.items[begin->timeline - 1];
    sw_row span = sw_row_blank(SW_TABLE_SPANS);
    span.cells[SW_TRACK] = timeline->track;
    span.cells[SW_SPAN_LANE] = timeline->lane;
    span.cells[SW_NAME] = begin->name;
    span.cells[SW_SPAN_CATEGORY] = begin->category;
    span.cells[SW_ATTRIBUTES] = join_attributes(trace->recording, begin->attributes, end ? end->attributes : 0);
    if (begin->edge == SW_SLICE_WHOLE) {
        span.cells[SW_SPAN_CPU] = begin->cpu_ns;
    } else if (!end) {
        span.cells[SW_SPAN_FLAGS] = SW_SPAN_CUT;
        sw_slice name = sw_symbols_string(&trace->recording->interner.symbols, begin->name);
        SW_RECORDING_REPAIRED(trace->recording, "slices whose end the trace lacks were cut, first \"%.*s\"",
                              SW_QUOTE(name));
    } else if (!timeline->lane && begin->cpu_ns != SW_ABSENT && end->cpu_ns >= begin->cpu_ns) {
        span.cells[SW_SPAN_CPU] = sw_trace_time_add(end->cpu_ns, -begin->cpu_ns);
    }
    sw_interval interval = {
        .start_ns = begin->time_ns,
        .end_ns = end_ns,
        .group = timeline->lane ? FIRST_LANE_GROUP + begin->timeline : timeline->track,
        .order = (uint32_t)(begin - join->slices->events.items),
        .pause = !timeline->lane && begin->category &&
                 sw_chrome_is_pause(sw_symbols_string(&trace->recording->interner.symbols, begin->name))};
    sw_intervals_add(trace, &join->intervals, &span, interval);
}

/* When the packets that may have held its end were lost, or SW_ABSENT. */
static int64_t lost_at(const sw_sequences *sequences, const sw_slice_timeline *timeline, const sw_slice_event *begin)
{
    if (timeline->lane || !begin->stretch)
        return SW_ABSENT;
    const sw_stretch *stretch = &sequences->stretches.items[begin->stretch - 1];
    return stretch->ends_in_loss ? stretch->last_ns : SW_ABSENT;
}

static void close_slice(joiner *join, sw_slice_timeline *timeline, const sw_slice_event *end)
{
    sw_slice_event *events = join->slices->events.items;
    uint32_t *open = &timeline->open;
    uint32_t *named = open;
    for (int depth = 0; end->edge == SW_SLICE_NAMED_END && *named && depth < NAMED_END_DEPTH_MAX; depth++) {
        if (events[*named - 1].name == end->name) {
            open = named;
            break;
        }
        named = &events[*named - 1].link;
    }
    if (!*open) {
        SW_RECORDING_REPAIRED(join->slices->trace->recording,
                              "ends of slices whose begin the trace lacks were left out");
        return;
    }
    const sw_slice_event *begin = &events[*open - 1];
    *open = begin->link;
    add_span(join, begin, end, end->time_ns);
}

static int compare_events(const void *left, const void *right)
{
    const sw_slice_event *a = left;
    const sw_slice_event *b = right;
    return a->time_ns != b->time_ns ? SW_ORDER(a->time_ns, b->time_ns) : SW_ORDER(a->link, b->link);
}

/* Only the order within each timeline matters, and most traces have that already. */
static void sort_events(sw_slices *slices)
{
    int64_t *latest_ns = sw_alloc(slices->timelines.count + 1, sizeof *latest_ns);
    bool is_sorted = sw_trace_allocated(slices->trace, latest_ns != NULL);
    for (size_t i = 0; latest_ns && is_sorted && i < slices->events.count; i++) {
        const sw_slice_event *event = &slices->events.items[i];
        is_sorted = event->time_ns >= latest_ns[event->timeline];
        latest_ns[event->timeline] = event->time_ns;
    }
    sw_free(latest_ns);
    if (!is_sorted)
        SW_VEC_SORT(&slices->events, compare_events);
}

/* Until now an event's `link` was its place in the file. While it is open, that is the event open before it. */
static void join_events(joiner *join, const sw_sequences *sequences)
{
    sw_slices *slices = join->slices;
    for (size_t i = 0; i < slices->events.count && !sw_trace_failed(slices->trace); i++) {
        sw_slice_event *event = &slices->events.items[i];
        sw_slice_timeline *timeline = &slices->timelines.items[event->timeline - 1];
        while (timeline->open) {
            const sw_slice_event *open = &slices->events.items[timeline->open - 1];
            int64_t lost_ns = lost_at(sequences, timeline, open);
            if (lost_ns == SW_ABSENT || event->time_ns <= lost_ns)
                break;
            timeline->open = open->link;
            add_span(join, open, NULL, lost_ns);
        }
        if (event->edge == SW_SLICE_BEGIN) {
            event->link = timeline->open;
            timeline->open = (uint32_t)i + 1;
        } else if (event->edge == SW_SLICE_WHOLE) {
            add_span(join, event, NULL, sw_trace_time_add(event->time_ns, event->duration_ns));
        } else {
            close_slice(join, timeline, event);
        }
    }
}

void sw_slices_finish(sw_slices *slices, const sw_sequences *sequences, int64_t end_ns)
{
    joiner join = {.slices = slices};
    sort_events(slices);
    join_events(&join, sequences);
    for (size_t i = 0; i < slices->timelines.count; i++) {
        const sw_slice_timeline *timeline = &slices->timelines.items[i];
        for (uint32_t open = timeline->open; open; open = slices->events.items[open - 1].link) {
            const sw_slice_event *begin = &slices->events.items[open - 1];
            int64_t lost_ns = lost_at(sequences, timeline, begin);
            add_span(&join, begin, NULL, lost_ns == SW_ABSENT ? end_ns : lost_ns);
        }
    }
    SW_VEC_FREE(&slices->events);
    sw_intervals_finish(slices->trace, &join.intervals, 0);
    SW_VEC_FREE(&slices->timelines);
    sw_key_set_free(&slices->keys);
    sw_id_map_free(&slices->numbers);
}
