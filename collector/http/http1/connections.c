#include "http/http1/connections.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/memory.h"

#define LOOK_INTERVAL (250 * SW_MILLISECOND)
#define STREAM_BLOCK_BYTES 4096

/* The channel. */

typedef struct {
    sw_parameter *out;
    size_t count;
} field_list;

static enum MHD_Result collect(void *context, enum MHD_ValueKind kind, const char *name, size_t name_size,
                               const char *value, size_t value_size)
{
    (void)kind;
    field_list *list = context;
    /* "a=1&&b=2" has an empty parameter, which means nothing. */
    if (!name_size && !value_size)
        return MHD_YES;
    if (list->out)
        list->out[list->count] =
            (sw_parameter){sw_slice_of(name, name_size), value ? sw_slice_of(value, value_size) : sw_text("")};
    list->count++;
    return MHD_YES;
}

static size_t list_fields(sw_channel *channel, sw_field_kind kind, sw_parameter *out)
{
    field_list list = {out, 0};
    MHD_get_connection_values_n(((sw_connection *)channel)->handle,
                                kind == SW_FIELDS_HEADERS ? MHD_HEADER_KIND : MHD_GET_ARGUMENT_KIND, collect, &list);
    return list.count;
}

static void suspend(sw_channel *channel)
{
    MHD_suspend_connection(((sw_connection *)channel)->handle);
}

/* MHD_run can swallow the library's own signal after it has looked for resumed connections. The lock keeps this
 * connection from being closed, and so the bell too, until it has rung. */
static void resume(sw_channel *channel)
{
    const sw_connection *self = (sw_connection *)channel;
    sw_connections *owner = self->owner;
    pthread_mutex_lock(&owner->lock);
    MHD_resume_connection(self->handle);
    eventfd_write(owner->bell, 1);
    pthread_mutex_unlock(&owner->lock);
}

static ssize_t read_stream(void *context, uint64_t position, char *out, size_t capacity)
{
    (void)position;
    const sw_stream *stream = context;
    ssize_t size = stream->read(stream->context, out, capacity);
    return size == SW_STREAM_END ? MHD_CONTENT_READER_END_OF_STREAM : size;
}

static void close_stream(void *context)
{
    sw_stream *stream = context;
    stream->close(stream->context);
    sw_free(stream);
}

/* Frees the body, or closes the stream, if it fails. */
static struct MHD_Response *create_response(const sw_reply *reply)
{
    struct MHD_Response *response = NULL;
    if (!reply->stream.read) {
        void *data = (void *)reply->body.data;
        response = MHD_create_response_from_buffer_with_free_callback(reply->body.size, data, reply->free_body);
        if (!response && reply->free_body)
            reply->free_body(data);
        return response;
    }
    sw_stream *stream = sw_alloc(1, sizeof *stream);
    if (stream) {
        *stream = reply->stream;
        response =
            MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, STREAM_BLOCK_BYTES, read_stream, stream, close_stream);
    }
    if (!response) {
        reply->stream.close(reply->stream.context);
        sw_free(stream);
    }
    return response;
}

static bool send_reply(sw_channel *channel, const sw_reply *reply)
{
    sw_connection *self = (sw_connection *)channel;
    struct MHD_Response *response = create_response(reply);
    if (!response)
        return false;
    for (const sw_header *each = reply->headers; each->name; each++)
        MHD_add_response_header(response, each->name, each->value);
    if (!reply->stream.read && (reply->close || sw_occupancy_is_crowded(self->owner->occupancy)))
        MHD_add_response_header(response, MHD_HTTP_HEADER_CONNECTION, "close");
    /* Only a chunked body can have trailers. */
    if (reply->trailers->name)
        MHD_add_response_header(response, MHD_HTTP_HEADER_TRANSFER_ENCODING, "chunked");
    for (const sw_header *each = reply->trailers; each->name; each++)
        MHD_add_response_footer(response, each->name, each->value);
    enum MHD_Result queued = MHD_queue_response(self->handle, reply->status, response);
    MHD_destroy_response(response);
    return queued == MHD_YES;
}

static void set_deadline(sw_channel *channel, int64_t deadline_ns)
{
    sw_connection *self = (sw_connection *)channel;
    atomic_store_explicit(&self->awaits_request, false, memory_order_relaxed);
    atomic_store_explicit(&self->deadline_ns, deadline_ns, memory_order_release);
}

/* A client that only closed its own half of the connection looks the same. So that it still gets a quick answer, and
 * to spare system calls, this looks only now and then. */
static bool peer_has_left(sw_channel *channel)
{
    sw_connection *self = (sw_connection *)channel;
    int64_t now_ns = sw_clock_monotonic();
    if (now_ns < self->next_look_ns)
        return false;
    if (poll(&(struct pollfd){.fd = channel->socket, .events = POLLRDHUP}, 1, 0) > 0)
        return true;
    self->next_look_ns = now_ns + LOOK_INTERVAL;
    return false;
}

/* The connection's life. */

void sw_connection_begin_request(sw_connection *connection)
{
    connection->next_look_ns = sw_clock_monotonic() + LOOK_INTERVAL;
}

void sw_connection_await_request(sw_connection *connection)
{
    set_deadline(&connection->channel, sw_clock_monotonic() + connection->owner->head_timeout_ns);
    atomic_store_explicit(&connection->awaits_request, true, memory_order_release);
}

static sw_connection *add(sw_connections *connections, struct MHD_Connection *handle)
{
    SW_BUDGET_FOR_BLOCK(budget, .class = SW_BUDGET_ESSENTIAL);
    int socket = MHD_get_connection_info(handle, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    sw_connection *entry = sw_alloc(1, sizeof *entry);
    if (!entry) {
        shutdown(socket, SHUT_RDWR);
        return NULL;
    }
    *entry = (sw_connection){
        .channel = {list_fields, suspend, resume, send_reply, set_deadline, peer_has_left, .socket = socket},
        .handle = handle,
        .owner = connections};
    if (connections->certificate)
        entry->credentials = sw_certificate_give_to(
            connections->certificate, MHD_get_connection_info(handle, MHD_CONNECTION_INFO_GNUTLS_SESSION)->tls_session);
    sw_connection_await_request(entry);
    sw_memory_count_foreign((ptrdiff_t)connections->occupancy->bytes_each);
    pthread_mutex_lock(&connections->lock);
    LIST_INSERT_HEAD(&connections->all, entry, link);
    pthread_mutex_unlock(&connections->lock);
    return entry;
}

void sw_connections_notify(void *context, struct MHD_Connection *handle, void **socket_context,
                           enum MHD_ConnectionNotificationCode code)
{
    sw_connections *connections = context;
    if (code == MHD_CONNECTION_NOTIFY_STARTED) {
        *socket_context = add(connections, handle);
        return;
    }
    connections->occupancy->connections--;
    if (*socket_context) {
        sw_connection *entry = *socket_context;
        pthread_mutex_lock(&connections->lock);
        LIST_REMOVE(entry, link);
        pthread_mutex_unlock(&connections->lock);
        sw_memory_count_foreign(-(ptrdiff_t)connections->occupancy->bytes_each);
        sw_tls_credentials_release(entry->credentials);
        sw_free(entry);
        *socket_context = NULL;
    }
}

sw_connection *sw_connection_of(struct MHD_Connection *handle)
{
    return MHD_get_connection_info(handle, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

void sw_connections_sweep(sw_connections *connections)
{
    int64_t now_ns = sw_clock_monotonic();
    bool is_crowded = sw_occupancy_is_crowded(connections->occupancy);
    int64_t sooner_ns = is_crowded ? SW_MAX(connections->head_timeout_ns - SW_CROWDED_IDLE_TIMEOUT, 0) : 0;
    pthread_mutex_lock(&connections->lock);
    for (sw_connection *entry = LIST_FIRST(&connections->all); entry; entry = LIST_NEXT(entry, link)) {
        int64_t deadline_ns = entry->deadline_ns;
        if (deadline_ns && deadline_ns - (entry->awaits_request ? sooner_ns : 0) < now_ns &&
            atomic_compare_exchange_strong(&entry->deadline_ns, &deadline_ns, 0)) {
            shutdown(entry->channel.socket, SHUT_RDWR);
            connections->occupancy->timed_out++;
        }
    }
    pthread_mutex_unlock(&connections->lock);
}
