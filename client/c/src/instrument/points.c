/* The public calls for counters, gauges, marks and scoped labels. */
#include <math.h>

#include "instrument/context.h"

#define TRACE_ID_BYTES 16
#define SPAN_ID_BYTES 8

static sw_event_head head_of(sw_event_kind kind, sw_name name)
{
    return (sw_event_head){sw_now(), sw_thread_id(), name, (uint8_t)kind, 0};
}

/* Only labels need a record. Where the ring has no room to spare, they are lost and the amount is not. */
void sw_record_counter(const char *name, int64_t amount)
{
    sw_name counter = sw_name_of(name);
    sw_label_list labels = sw_thread_labels();
    if (labels.count && sw_ring_used(&sw_event_ring) > sw_event_ring.capacity / 2) {
        sw_dropped_other++;
    } else if (labels.count) {
        sw_plain_event event = {.head = head_of(SW_EVENT_COUNTER, counter), .amount = amount};
        if (sw_event_write(&event.head, SW_WORDS_OF(event), labels))
            return;
    }
    sw_name_add(counter, amount);
}

void sw_record_gauge(const char *name, double level)
{
    /* With no thread, since queries add up the gauges of different tracks. */
    sw_plain_event event = {.head = {sw_now(), 0, sw_name_of(name), SW_EVENT_GAUGE, 0}, .level = level};
    if (isfinite(level))
        sw_event_write(&event.head, SW_WORDS_OF(event), (sw_label_list){0});
}

void sw_record_mark(const char *name)
{
    sw_plain_event event = {.head = head_of(SW_EVENT_MARK, sw_name_of(name))};
    sw_event_write(&event.head, SW_WORDS_OF(event), sw_thread_labels());
}

static void push_label(sw_scope scope, const char *name, const char *value)
{
    if (sw_context_get() && !sw_labels_push(&sw_thread.lane->labels, scope, sw_name_of(name), value))
        sw_dropped_other++;
}

sw_scope sw_record_label_begin(const char *name, const char *value)
{
    sw_scope scope = sw_scope_next();
    push_label(scope, name, value ? value : "");
    return scope;
}

static void push_id(sw_scope scope, const char *name, const uint8_t *id, size_t size)
{
    if (!id)
        return;
    char hex[2 * TRACE_ID_BYTES + 1] = "";
    for (size_t at = 0; at < 2 * size; at++)
        hex[at] = "0123456789abcdef"[at % 2 ? id[at / 2] & 15 : id[at / 2] >> 4];
    push_label(scope, name, hex);
}

sw_scope sw_record_trace_begin(const uint8_t *trace_id, const uint8_t *span_id)
{
    sw_scope scope = sw_scope_next();
    push_id(scope, "trace_id", trace_id, TRACE_ID_BYTES);
    push_id(scope, "span_id", span_id, SPAN_ID_BYTES);
    return scope;
}

void sw_record_label_end(sw_scope label)
{
    if (label && sw_thread.lane)
        sw_labels_pop(&sw_thread.lane->labels, label);
}
