#include "forward/sender.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/log.h"
#include "forward/producer.h"

#define POLL_MS 100
#define RETRY_DELAY_NS (500 * SW_MILLISECOND)

/* A broker refuses together all the messages that travelled together. So each of those is sent again alone, and only a
 * refusal then is its own. */
typedef enum {
    UNSENT,
    SUSPECT,
    DELIVERED,
    REFUSED,
} message_state;

typedef struct {
    sw_outbox_message message;
    message_state state;
} tracked_message;

struct sw_sender {
    sw_outbox *outbox;
    sw_producer *producer;
    pthread_t thread;
    _Atomic int64_t deadline_ns; /* 0 until it is told to stop */
    _Atomic uint64_t delivered;
    _Atomic uint64_t failures;
    _Atomic uint64_t refused;

    /* The thread's own. */
    sw_buffer batch;
    SW_VEC(tracked_message) messages;
    size_t in_flight;
    bool failing; /* no delivery since the last failure */
    sw_log_limit failure_log;
    sw_log_limit refusal_log;
};

static void on_report(void *context, void *handle, sw_delivery delivery, const char *reason)
{
    sw_sender *sender = context;
    tracked_message *reported = handle;
    char line[512];
    sender->in_flight--;
    if (delivery == SW_DELIVERY_DONE) {
        reported->state = DELIVERED;
        sender->delivered++;
        if (sender->failing)
            sw_log_limited(&sender->failure_log, SW_LOG_INFO, "kafka: messages are being delivered again");
        sender->failing = false;
        return;
    }
    sender->failures++;
    if (delivery == SW_DELIVERY_FAILED) {
        (void)snprintf(line, sizeof line, "messages stay in the outbox until they can be delivered: %s", reason);
        if (!sender->failing && !sender->deadline_ns)
            sw_log_limited(&sender->failure_log, SW_LOG_WARN, "kafka: %s", line);
        sender->failing = true;
    } else if (reported->state == UNSENT) {
        reported->state = SUSPECT;
    } else {
        reported->state = REFUSED;
        sender->refused++;
        (void)snprintf(line, sizeof line, "a message of %zu bytes for %.*s was refused: %s",
                       reported->message.value.size, SW_QUOTE(reported->message.key), reason);
        sw_log_limited(&sender->refusal_log, SW_LOG_ERROR, "kafka: %s", line);
    }
}

static bool is_out_of_time(const sw_sender *sender)
{
    int64_t deadline_ns = sender->deadline_ns;
    return deadline_ns && sw_clock_monotonic() >= deadline_ns;
}

/* These return false when it is time to stop. */
static bool poll_once(sw_sender *sender)
{
    sw_producer_poll(sender->producer, POLL_MS);
    return !is_out_of_time(sender);
}

static bool await_reports(sw_sender *sender)
{
    while (sender->in_flight && poll_once(sender)) {
    }
    return !sender->in_flight;
}

static bool pause_before_retry(sw_sender *sender)
{
    int64_t until_ns = sw_clock_monotonic() + RETRY_DELAY_NS;
    while (sw_clock_monotonic() < until_ns) {
        if (!poll_once(sender))
            return false;
    }
    return true;
}

static bool send_message(sw_sender *sender, tracked_message *sent)
{
    for (;;) {
        sender->in_flight++;
        if (sw_producer_send(sender->producer, sent->message, sent))
            return true;
        sender->in_flight--;
        if (!poll_once(sender))
            return false;
    }
}

/* Sends each message that is in `state` once, and waits for the reports. */
static bool send_all(sw_sender *sender, message_state state)
{
    for (size_t i = 0; i < sender->messages.count; i++) {
        tracked_message *next = &sender->messages.items[i];
        if (next->state == state && !(send_message(sender, next) && (state != SUSPECT || await_reports(sender))))
            return false;
    }
    return await_reports(sender);
}

static bool is_settled(const sw_sender *sender)
{
    for (size_t i = 0; i < sender->messages.count; i++) {
        if (sender->messages.items[i].state == UNSENT || sender->messages.items[i].state == SUSPECT)
            return false;
    }
    return true;
}

static bool deliver_batch(sw_sender *sender)
{
    while (send_all(sender, UNSENT) && send_all(sender, SUSPECT)) {
        if (is_settled(sender))
            return true;
        if (!pause_before_retry(sender))
            break;
    }
    return false;
}

static sw_status take_batch(sw_sender *sender, sw_error *error)
{
    sw_buffer_free(&sender->batch);
    SW_VEC_FREE(&sender->messages);
    SW_TRY(sw_outbox_take(sender->outbox, &sender->batch, error));
    sw_outbox_message message;
    for (sw_cursor at = sw_cursor_over(sw_buffer_slice(&sender->batch)); sw_outbox_message_next(&at, &message);) {
        if (!SW_VEC_PUSH(&sender->messages, (tracked_message){.message = message}))
            return SW_FAIL_MEMORY(error);
    }
    return SW_OK;
}

static sw_status finish_batch(sw_sender *sender, sw_error *error)
{
    sw_buffer refused = {0};
    for (size_t i = 0; i < sender->messages.count; i++) {
        if (sender->messages.items[i].state == REFUSED)
            sw_outbox_message_put(&refused, sender->messages.items[i].message);
    }
    sw_status status =
        refused.failed ? SW_FAIL_MEMORY(error) : sw_outbox_finish(sender->outbox, sw_buffer_slice(&refused), error);
    sw_buffer_free(&refused);
    return status;
}

static bool report_and_pause(sw_sender *sender, sw_error *error)
{
    sw_error_locate(error, "delivery is delayed");
    sw_log_limited(&sender->failure_log, SW_LOG_ERROR, "kafka: %s", error->detail);
    return pause_before_retry(sender);
}

static bool send_next_batch(sw_sender *sender)
{
    sw_error error;
    /* Read first: whatever was committed before the call to stop is then seen below. */
    bool stopping = sender->deadline_ns != 0;
    sw_status status = take_batch(sender, &error);
    if (status == SW_ERR_NOT_FOUND) {
        if (!stopping)
            sw_producer_poll(sender->producer, POLL_MS);
        return !stopping;
    }
    if (status != SW_OK)
        return report_and_pause(sender, &error);
    if (!deliver_batch(sender))
        return false;
    while (finish_batch(sender, &error) != SW_OK) {
        if (!report_and_pause(sender, &error))
            return false;
    }
    return !is_out_of_time(sender);
}

static void *run(void *sender)
{
    SW_BUDGET_FOR_BLOCK(budget, .class = SW_BUDGET_RESERVE);
    while (send_next_batch(sender)) {
    }
    return NULL;
}

static void destroy(sw_sender *sender)
{
    sw_producer_destroy(sender->producer); /* first, since it reports on the messages */
    SW_VEC_FREE(&sender->messages);
    sw_buffer_free(&sender->batch);
    sw_free(sender);
}

sw_status sw_sender_start(const sw_forwarder_options *options, sw_outbox *outbox, sw_sender **sender, sw_error *error)
{
    sw_sender *started = sw_alloc(1, sizeof *started);
    if (!started)
        return SW_FAIL_MEMORY(error);
    started->outbox = outbox;
    sw_status status = sw_producer_create(options, on_report, started, &started->producer, error);
    if (status == SW_OK && pthread_create(&started->thread, NULL, run, started) != 0)
        status = SW_FAIL(error, SW_ERR_BUSY, "cannot start the thread that sends to Kafka");
    if (status == SW_OK)
        *sender = started;
    else
        destroy(started);
    return status;
}

void sw_sender_stop(sw_sender *sender, int64_t grace_ns)
{
    if (!sender)
        return;
    sender->deadline_ns = sw_clock_monotonic() + grace_ns;
    pthread_join(sender->thread, NULL);
    destroy(sender);
}

size_t sw_sender_message_bytes_max(const sw_sender *sender)
{
    return sw_producer_message_bytes_max(sender->producer);
}

void sw_sender_get_stats(sw_sender *sender, sw_forwarder_stats *stats)
{
    stats->messages_delivered = sender->delivered;
    stats->delivery_failures = sender->failures;
    stats->messages_refused = sender->refused;
}
