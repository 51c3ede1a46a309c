#include "formats/chrome/events.h"

#include <stdlib.h>

enum {
    PHASE,
    TIME,
    PID,
    TID,
    NAME,
    CATEGORY,
    SCOPE,
    ID,
    SCOPED_ID
};
static const char *const names[] = {"ph", "ts", "pid", "tid", "name", "cat", "scope", "id", "id2"};

int64_t sw_chrome_time(sw_json value)
{
    int64_t time_ns = 0;
    if (sw_json_kind_of(value) == SW_JSON_STRING && sw_json_parse_decimal(sw_json_text(value), 3, &time_ns, NULL) &&
        llabs(time_ns) < SW_START_MAX)
        return time_ns;
    return sw_json_time(value, SW_MICROSECOND);
}

/* Counted from 1; 0 on failure. */
static uint32_t number_key(sw_trace *trace, sw_key_set *keys)
{
    size_t number = trace->key.failed ? SW_NO_KEY : sw_key_set_add(keys, sw_buffer_slice(&trace->key));
    return sw_trace_allocated(trace, number != SW_NO_KEY) ? (uint32_t)number + 1 : 0;
}

/* An E closes the latest B of its thread, whatever their names. An asynchronous end needs the same category, id and
 * name, and may come from another thread. */
static void set_pairing(sw_trace *trace, sw_key_set *keys, sw_chrome_event *event, const sw_json *members,
                        sw_id process)
{
    sw_buffer *key = &trace->key;
    bool synchronous = event->phase == 'B' || event->phase == 'E';
    sw_buffer_clear(key);
    sw_buffer_put_byte(key, synchronous);
    if (synchronous) {
        sw_buffer_put_varint(key, event->thread);
    } else {
        sw_json global = sw_json_get(members[SCOPED_ID], "global");
        sw_json local = members[SCOPED_ID].at ? sw_json_get(members[SCOPED_ID], "local") : members[ID];
        sw_buffer_put_varint(key, global.at ? 0 : process);
        sw_buffer_put_sized(key, sw_trace_id_text(global.at ? global : local));
        sw_buffer_put_sized(key, sw_trace_id_text(members[CATEGORY]));
        sw_buffer_put_sized(key, sw_trace_id_text(members[SCOPE]));
        event->operation = number_key(trace, keys);
        sw_buffer_put_sized(key, sw_trace_id_text(members[NAME]));
    }
    event->pairing = number_key(trace, keys);
}

static void add_event(sw_trace *trace, sw_key_set *keys, sw_json source, sw_chrome_events *events)
{
    sw_json members[SW_COUNT(names)];
    sw_json_pick(source, names, members, SW_COUNT(names));
    sw_slice phase = sw_json_text(members[PHASE]);
    sw_chrome_event event = {.source = source, .phase = (char)(phase.size == 1 ? phase.data[0] : 0)};
    event.time_ns = event.phase == 'M' ? SW_ABSENT : sw_chrome_time(members[TIME]);
    if (!event.phase || (event.phase != 'M' && event.time_ns == SW_ABSENT)) {
        /* Some writers end the list with an empty object, to follow their last comma. */
        if (!sw_json_first_member(source).value.at)
            return;
        sw_slice name = sw_trace_id_text(members[NAME]);
        SW_RECORDING_SKIPPED(trace->recording, 1, "events without a \"ph\" or a \"ts\" were left out, first \"%.*s\"",
                             SW_QUOTE(name));
        return;
    }

    sw_id process = sw_trace_process(trace, members[PID]);
    bool about_process = event.phase == 'M' && !sw_slice_starts_with(sw_trace_id_text(members[NAME]), "thread_");
    event.thread = about_process ? process : sw_trace_thread(trace, process, members[TID]);
    if (sw_chrome_event_begins(&event) || sw_chrome_event_ends(&event))
        set_pairing(trace, keys, &event, members, process);
    sw_trace_allocated(trace, SW_VEC_PUSH(events, event));
}

static int compare_times(const void *left, const void *right)
{
    const sw_chrome_event *a = left;
    const sw_chrome_event *b = right;
    return a->time_ns != b->time_ns ? SW_ORDER(a->time_ns, b->time_ns) : SW_ORDER(a->source.at, b->source.at);
}

/* Some writers give 0 to an event that has no time, as they do to metadata. On a clock that counts from boot or from
 * 1970, it would stretch the recording back to then. A slice that begins at 0 shows that the clock really does. */
static void move_timeless_events(sw_trace *trace, sw_chrome_events *events)
{
    size_t timed = 0;
    for (; timed < events->count && (events->items[timed].time_ns == SW_ABSENT || events->items[timed].time_ns == 0);
         timed++) {
        if (events->items[timed].phase == 'X' || sw_chrome_event_begins(&events->items[timed]))
            return;
    }
    if (timed == events->count || events->items[timed].time_ns < SW_MINUTE)
        return;
    for (size_t i = 0; i < timed; i++) {
        if (events->items[i].time_ns == SW_ABSENT)
            continue;
        events->items[i].time_ns = events->items[timed].time_ns;
        SW_RECORDING_REPAIRED(trace->recording,
                              "events with a ts of 0, long before all others, were moved to the start");
    }
}

/* While a begin is open, its `partner` holds the begin that was open before it. */
static void pair(sw_chrome_events *events, uint32_t *latest, size_t key_count)
{
    for (uint32_t number = 1; number <= events->count; number++) {
        sw_chrome_event *event = &events->items[number - 1];
        uint32_t *open = &latest[event->pairing];
        if (sw_chrome_event_begins(event)) {
            event->partner = *open;
            *open = number;
        } else if (sw_chrome_event_ends(event) && *open) {
            sw_chrome_event *begin = &events->items[*open - 1];
            event->partner = *open;
            *open = begin->partner;
            begin->partner = number;
        }
    }
    for (size_t key = 0; key < key_count; key++) {
        while (latest[key]) {
            sw_chrome_event *unclosed = &events->items[latest[key] - 1];
            latest[key] = unclosed->partner;
            unclosed->partner = 0;
        }
    }
}

void sw_chrome_events_load(sw_trace *trace, sw_json list, sw_chrome_events *events)
{
    sw_key_set keys = {0};
    SW_JSON_EACH (source, list)
        add_event(trace, &keys, source, events);
    size_t key_count = keys.keys.count + 1;
    sw_key_set_free(&keys);

    SW_VEC_SORT(events, compare_times);
    move_timeless_events(trace, events);
    uint32_t *latest = sw_alloc(key_count, sizeof *latest);
    if (sw_trace_allocated(trace, latest != NULL))
        pair(events, latest, key_count);
    sw_free(latest);
}
