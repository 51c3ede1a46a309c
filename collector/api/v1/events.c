#include "api/v1/events.h"

#include <inttypes.h>

#include "api/collector.h"
#include "api/v1/query_json.h"
#include "base/clock.h"
#include "query/scan/selector.h"

#define LISTENERS_MAX 256
#define QUEUE_BYTES_MAX ((size_t)256 << 10)

typedef struct sw_event_listener {
    LIST_ENTRY(sw_event_listener) link;
    sw_events *owner;
    sw_channel *channel;
    sw_slice tenant; /* a copy, just behind this struct */
    sw_selector *selector;
    sw_buffer queue;
    size_t sent; /* of the queue */
    uint64_t dropped;
    bool suspended;
} listener;

static void wake(listener *each)
{
    if (each->suspended)
        each->channel->resume(each->channel);
    each->suspended = false;
}

static ssize_t read_stream(void *context, char *out, size_t capacity)
{
    SW_BUDGET_FOR_BLOCK(budget, .class = SW_BUDGET_ESSENTIAL); /* a listener must learn what it lost, under any load */
    listener *self = context;
    pthread_mutex_lock(&self->owner->lock);
    if (self->sent == self->queue.size) {
        sw_buffer_free(&self->queue);
        self->sent = 0;
        if (self->dropped)
            sw_buffer_printf(&self->queue, "event: dropped\ndata: {\"count\":%" PRIu64 "}\n\n", self->dropped);
        if (!self->queue.failed)
            self->dropped = 0;
    }
    ssize_t result = (ssize_t)SW_MIN(self->queue.size - self->sent, capacity);
    if (result > 0) {
        memcpy(out, self->queue.data + self->sent, (size_t)result);
        self->sent += (size_t)result;
    } else if (self->owner->closed) {
        result = SW_STREAM_END;
    } else {
        self->channel->suspend(self->channel);
        self->suspended = true;
    }
    pthread_mutex_unlock(&self->owner->lock);
    return result;
}

static void free_listener(listener *self)
{
    sw_selector_free(self->selector);
    sw_buffer_free(&self->queue);
    sw_free(self);
}

static void leave(void *context)
{
    listener *self = context;
    pthread_mutex_lock(&self->owner->lock);
    LIST_REMOVE(self, link);
    self->owner->count--;
    pthread_mutex_unlock(&self->owner->lock);
    free_listener(self);
}

static sw_status open_stream(const sw_request *request, sw_response *response, sw_error *error)
{
    sw_events *events = &request->collector->events;
    listener *self = sw_alloc(1, sizeof *self + request->tenant.size);
    if (!self)
        return SW_FAIL_MEMORY(error);
    self->owner = events;
    self->channel = request->channel;
    self->tenant = sw_slice_of(memcpy(self + 1, request->tenant.data, request->tenant.size), request->tenant.size);
    /* Once a client has read this, it misses nothing that is stored later. */
    sw_buffer_printf(&self->queue, ": listening\n\n");
    sw_status status = sw_selector_parse(sw_request_parameter(request, "selector"), &self->selector, error);
    if (status == SW_OK && self->queue.failed)
        status = SW_FAIL_MEMORY(error);

    pthread_mutex_lock(&events->lock);
    if (status == SW_OK && events->closed)
        status = SW_FAIL(error, SW_ERR_BUSY, "the collector is stopping");
    if (status == SW_OK && events->count == LISTENERS_MAX)
        status = SW_FAIL(error, SW_ERR_BUSY, "%d streams are open, which is the limit", LISTENERS_MAX);
    if (status == SW_OK) {
        LIST_INSERT_HEAD(&events->listeners, self, link);
        events->count++;
    }
    pthread_mutex_unlock(&events->lock);
    if (status != SW_OK) {
        free_listener(self);
        return status;
    }

    response->content_type = "text/event-stream";
    response->headers[0] = (sw_header){"Cache-Control", "no-store"};
    response->headers[1] = (sw_header){"X-Accel-Buffering", "no"}; /* or nginx holds events back */
    response->stream = (sw_stream){read_stream, leave, self};
    return SW_OK;
}

/* JSON escapes every line break, so users' text cannot start an event of its own. */
static void write_event(const sw_recording *recording, sw_buffer *out)
{
    char id[SW_IDENTITY_TEXT_SIZE];
    char start[SW_TIME_TEXT_SIZE];
    sw_buffer_printf(out, "event: recording\ndata: ");
    sw_json_writer json;
    sw_json_begin(&json, out);
    sw_json_open_object(&json, NULL);
    sw_json_put_text(&json, "id", sw_identity_format(sw_recording_id(recording), id));
    sw_labels_write(recording->series, "labels", &json);
    sw_json_put_string(&json, "format", recording->layout.format);
    sw_json_put_text(&json, "start", sw_time_format(recording->start_ns, start));
    sw_json_put_integer(&json, "duration_ns", recording->duration_ns);
    sw_json_close_object(&json);
    sw_json_end(&json);
    if (out->size && out->data[out->size - 1] == '\n')
        out->size--;
    sw_buffer_printf(out, "\n\n");
}

static void enqueue(listener *each, const sw_buffer *event)
{
    bool fits = !event->failed && !each->dropped && each->queue.size < QUEUE_BYTES_MAX;
    if (fits)
        sw_buffer_put(&each->queue, sw_buffer_slice(event));
    if (!fits || each->queue.failed)
        each->dropped++;
    wake(each);
}

void sw_events_announce(void *context, const sw_recording *recording)
{
    sw_events *events = context;
    if (events->count == 0)
        return;
    sw_buffer event = {0};
    write_event(recording, &event);
    pthread_mutex_lock(&events->lock);
    for (listener *each = LIST_FIRST(&events->listeners); each; each = LIST_NEXT(each, link)) {
        if (sw_slice_equal(each->tenant, recording->tenant) &&
            sw_selector_selects_series(each->selector, recording->series))
            enqueue(each, &event);
    }
    pthread_mutex_unlock(&events->lock);
    sw_buffer_free(&event);
}

void sw_events_keep_alive(sw_events *events)
{
    pthread_mutex_lock(&events->lock);
    for (listener *each = LIST_FIRST(&events->listeners); each; each = LIST_NEXT(each, link)) {
        if (each->suspended)
            sw_buffer_put(&each->queue, sw_text(":\n\n"));
        wake(each);
    }
    pthread_mutex_unlock(&events->lock);
}

void sw_events_close(sw_events *events)
{
    pthread_mutex_lock(&events->lock);
    events->closed = true;
    for (listener *each = LIST_FIRST(&events->listeners); each; each = LIST_NEXT(each, link))
        wake(each);
    pthread_mutex_unlock(&events->lock);
}

static const sw_route routes[] = {
    {.method = "GET",
     .path = "/v1/recordings/stream",
     .parameters = "selector",
     .handle = open_stream,
     .kind = SW_ROUTE_EVENTS},
};

const sw_route_group sw_event_routes = {routes, SW_COUNT(routes)};
