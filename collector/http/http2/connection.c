#include "http/http2/connection.h"

#include <errno.h>
#include <sys/socket.h>

#define READ_BYTES ((size_t)64 << 10)
#define WRITE_BYTES ((size_t)16 << 10)
#define READS_A_TURN 8
#define WRITES_A_TURN 32
#define LINGER_TIME (250 * SW_MILLISECOND)

static int64_t idle_deadline(const sw_http2_connection *self, int64_t now_ns)
{
    return now_ns + self->options->server->options.limits.idle_timeout_ns;
}

static int write_all(sw_http2_connection *self, int64_t now_ns)
{
    for (size_t i = 0; i < WRITES_A_TURN; i++) {
        if (self->written == self->output.size) {
            sw_buffer_clear(&self->output);
            self->written = 0;
            sw_http2_session_produce(self->session, &self->output, WRITE_BYTES);
        }
        if (self->output.failed)
            return SW_SOCKET_ENDED;
        if (self->output.size == 0) {
            sw_buffer_free(&self->output);
            return SW_SOCKET_WAITS_TO_READ;
        }
        ssize_t size =
            sw_http2_socket_write(&self->socket, sw_slice_after(sw_buffer_slice(&self->output), self->written));
        if (size < 0) {
            self->deadline_ns = self->deadline_ns ? self->deadline_ns : idle_deadline(self, now_ns);
            return (int)size;
        }
        self->written += (size_t)size;
        self->deadline_ns = 0;
    }
    self->deadline_ns = idle_deadline(self, now_ns);
    return SW_SOCKET_WAITS_TO_WRITE;
}

static int converse(sw_http2_connection *self, bool may_read, int64_t now_ns)
{
    uint8_t bytes[READ_BYTES];
    int state = write_all(self, now_ns);
    for (size_t i = 0; may_read && state == SW_SOCKET_WAITS_TO_READ && i < READS_A_TURN; i++) {
        ssize_t size = sw_http2_socket_read(&self->socket, bytes, sizeof bytes);
        if (size < 0)
            return (int)size;
        sw_http2_session_receive(self->session, sw_slice_of(bytes, (size_t)size));
        state = write_all(self, now_ns);
    }
    return state;
}

int sw_http2_connection_move(sw_http2_connection *connection, bool may_read, int64_t now_ns)
{
    sw_http2_socket *socket = &connection->socket;
    if (connection->lingers) {
        uint8_t unwanted[READ_BYTES];
        ssize_t size = recv(socket->file, unwanted, sizeof unwanted, 0);
        bool is_open = size > 0 || (size < 0 && errno == EAGAIN);
        return is_open && now_ns < connection->deadline_ns ? SW_SOCKET_WAITS_TO_READ : SW_SOCKET_ENDED;
    }
    if (!socket->is_ready && !connection->deadline_ns)
        connection->deadline_ns = idle_deadline(connection, now_ns);
    int state = socket->is_ready ? 0 : (int)sw_http2_socket_shake_hands(socket);
    if (state == 0)
        state = converse(connection, may_read, now_ns);
    if (state == SW_SOCKET_WAITS_TO_READ && socket->is_ready) {
        connection->lingers = sw_http2_session_is_over(connection->session);
        connection->deadline_ns = connection->lingers ? now_ns + LINGER_TIME : 0;
        if (connection->lingers)
            sw_http2_socket_end(socket);
    } else if (state != SW_SOCKET_ENDED && now_ns > connection->deadline_ns) {
        connection->options->occupancy->timed_out++;
        return SW_SOCKET_ENDED;
    }
    return state;
}
