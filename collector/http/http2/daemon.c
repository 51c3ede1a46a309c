#include "http/http2/daemon.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/queue.h>
#include <unistd.h>

#include "base/memory.h"
#include "http/http2/connection.h"

#define EVENTS_MAX 64
#define SWEEP_INTERVAL_MS 250

typedef struct loop loop;

typedef struct member {
    sw_http2_connection connection;
    loop *owner;
    LIST_ENTRY(member) link;
    TAILQ_ENTRY(member) woken_link;
    bool is_woken;   /* under the lock */
    bool is_listed;  /* among its loop's members */
    uint32_t events; /* that the poller looks for */
} member;

struct loop {
    pthread_t thread;
    bool has_thread;
    int poller;
    int bell;
    LIST_HEAD(, member) members;
    atomic_bool must_stop;

    pthread_mutex_t lock;
    TAILQ_HEAD(, member) woken; /* new ones, and those with a stream that was resumed */
    size_t woken_count;
};

struct sw_http2 {
    const sw_transport_options *options;
    sw_http2_tls tls;
    size_t added;
    size_t loop_count;
    loop loops[];
};

/* A new member comes with no flag. */
static void wake(void *context, atomic_bool *flag)
{
    member *woken = context;
    loop *owner = woken->owner;
    pthread_mutex_lock(&owner->lock);
    if (flag)
        *flag = true;
    if (!woken->is_woken) {
        woken->is_woken = true;
        TAILQ_INSERT_TAIL(&owner->woken, woken, woken_link);
        if (owner->woken_count++ == 0)
            eventfd_write(owner->bell, 1);
    }
    pthread_mutex_unlock(&owner->lock);
}

/* Under the lock. */
static void unwake(member *self)
{
    if (!self->is_woken)
        return;
    self->is_woken = false;
    TAILQ_REMOVE(&self->owner->woken, self, woken_link);
    self->owner->woken_count--;
}

static void destroy(member *self)
{
    sw_http2_connection *connection = &self->connection;
    pthread_mutex_lock(&self->owner->lock);
    unwake(self);
    pthread_mutex_unlock(&self->owner->lock);
    if (self->is_listed)
        LIST_REMOVE(self, link);
    sw_http2_socket_close(&connection->socket);
    sw_http2_session_destroy(connection->session);
    sw_buffer_free(&connection->output);
    sw_occupancy *occupancy = connection->options->occupancy;
    sw_memory_count_foreign(-(ptrdiff_t)occupancy->bytes_each);
    occupancy->connections--;
    sw_free(self);
}

/* The member stays, without its socket, until the last of its requests is resumed. */
static void hang_up(member *self)
{
    /* Closing alone would leave it in the poller while a child that is being started has a copy. */
    if (self->events)
        epoll_ctl(self->owner->poller, EPOLL_CTL_DEL, self->connection.socket.file, NULL);
    self->events = 0;
    sw_http2_socket_close(&self->connection.socket);
    if (sw_http2_session_close(self->connection.session))
        destroy(self);
}

static bool watch(member *self, uint32_t events)
{
    if (events != self->events &&
        epoll_ctl(self->owner->poller, self->events ? EPOLL_CTL_MOD : EPOLL_CTL_ADD, self->connection.socket.file,
                  &(struct epoll_event){.events = events, .data.ptr = self}) != 0)
        return false;
    self->events = events;
    return true;
}

/* This may free the member. */
static void serve(member *self, bool may_read)
{
    int state = self->connection.socket.file < 0
                    ? SW_SOCKET_ENDED
                    : sw_http2_connection_move(&self->connection, may_read, sw_clock_monotonic());
    if (state == SW_SOCKET_ENDED || !watch(self, state == SW_SOCKET_WAITS_TO_READ ? EPOLLIN : EPOLLOUT))
        hang_up(self);
}

/* Only those that are there at first, so that the sockets get their turn. Returns whether any are left. */
static bool serve_woken(loop *self)
{
    pthread_mutex_lock(&self->lock);
    for (size_t left = self->woken_count; left && self->woken_count; left--) {
        member *woken = TAILQ_FIRST(&self->woken);
        unwake(woken);
        pthread_mutex_unlock(&self->lock);
        if (!woken->is_listed)
            LIST_INSERT_HEAD(&self->members, woken, link);
        woken->is_listed = true;
        sw_http2_session_resume(woken->connection.session);
        serve(woken, false);
        pthread_mutex_lock(&self->lock);
    }
    bool has_more = self->woken_count;
    pthread_mutex_unlock(&self->lock);
    return has_more;
}

typedef enum {
    RUNNING,
    SAYING_GOODBYE,
    HANGING_UP,
} loop_stage;

static void sweep(loop *self, loop_stage stage, int64_t now_ns)
{
    for (member *each = LIST_FIRST(&self->members), *next; each; each = next) {
        next = LIST_NEXT(each, link);
        if (stage == HANGING_UP) {
            hang_up(each);
            continue;
        }
        sw_http2_session_sweep(each->connection.session, now_ns);
        if (stage == SAYING_GOODBYE)
            sw_http2_session_go_away(each->connection.session);
        serve(each, false);
    }
}

static void *run(void *context)
{
    loop *self = context;
    loop_stage stage = RUNNING;
    int64_t sweep_due_ns = 0;
    bool has_woken = false;
    while (stage == RUNNING || has_woken || !LIST_EMPTY(&self->members)) {
        /* What is allocated here is bounded for each connection and stream. Exchanges have budgets of their own. */
        SW_BUDGET_FOR_BLOCK(budget, .class = SW_BUDGET_ESSENTIAL);
        struct epoll_event events[EVENTS_MAX];
        int patience_ms = LIST_EMPTY(&self->members) ? -1 : SWEEP_INTERVAL_MS;
        int count = epoll_wait(self->poller, events, EVENTS_MAX, has_woken ? 0 : patience_ms);
        for (int i = 0; i < count; i++) {
            if (events[i].data.ptr)
                serve(events[i].data.ptr, true);
            else
                eventfd_read(self->bell, &(eventfd_t){0});
        }
        bool must_stop = self->must_stop;
        has_woken = serve_woken(self);
        int64_t now_ns = sw_clock_monotonic();
        if (now_ns < sweep_due_ns && (!must_stop || stage != RUNNING))
            continue;
        if (must_stop)
            stage = stage == RUNNING ? SAYING_GOODBYE : HANGING_UP;
        sweep(self, stage, now_ns);
        sweep_due_ns = now_ns + SWEEP_INTERVAL_MS * SW_MILLISECOND;
    }
    return NULL;
}

sw_status sw_http2_start(const sw_transport_options *options, sw_http2 **http2, sw_error *error)
{
    sw_http2 *self = *http2 = sw_alloc(1, sizeof *self + options->thread_count * sizeof(loop));
    if (!self)
        return SW_FAIL_MEMORY(error);
    self->options = options;
    SW_TRY(sw_http2_tls_load(&self->tls, options, error));
    while (self->loop_count < options->thread_count) {
        loop *added = &self->loops[self->loop_count++];
        *added = (loop){.poller = epoll_create1(EPOLL_CLOEXEC),
                        .bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                        .lock = PTHREAD_MUTEX_INITIALIZER};
        TAILQ_INIT(&added->woken);
        added->has_thread =
            epoll_ctl(added->poller, EPOLL_CTL_ADD, added->bell, &(struct epoll_event){.events = EPOLLIN}) == 0 &&
            pthread_create(&added->thread, NULL, run, added) == 0;
        if (!added->has_thread)
            return SW_FAIL(error, SW_ERR_IO, "cannot start the threads for HTTP/2");
    }
    return SW_OK;
}

void sw_http2_add(sw_http2 *http2, int socket)
{
    const sw_transport_options *options = http2->options;
    member *added = sw_alloc(1, sizeof *added);
    if (!added) {
        close(socket);
        options->occupancy->connections--;
        return;
    }
    sw_memory_count_foreign((ptrdiff_t)options->occupancy->bytes_each);
    added->owner = &http2->loops[http2->added++ % http2->loop_count];
    added->connection =
        (sw_http2_connection){options, .session = sw_http2_session_create(options, socket, wake, added)};
    if (sw_http2_socket_open(&added->connection.socket, socket, &http2->tls) && added->connection.session)
        wake(added, NULL);
    else
        destroy(added);
}

void sw_http2_stop(sw_http2 *http2)
{
    if (!http2)
        return;
    for (size_t i = 0; i < http2->loop_count; i++) {
        http2->loops[i].must_stop = true;
        eventfd_write(http2->loops[i].bell, 1);
    }
    for (size_t i = 0; i < http2->loop_count; i++) {
        if (http2->loops[i].has_thread)
            pthread_join(http2->loops[i].thread, NULL);
        close(http2->loops[i].poller);
        close(http2->loops[i].bell);
    }
    sw_http2_tls_free(&http2->tls);
    sw_free(http2);
}
