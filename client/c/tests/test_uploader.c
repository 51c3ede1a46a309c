#include "unit.h"

#include <stdio.h>
#include <string.h>

#include "base/system.h"
#include "upload/uploader.h"

#define PATIENCE_NS (100 * SW_SECOND)

/* Answers with the listed statuses, and with the last one from then on. */
typedef struct {
    int statuses[6];
    size_t status_count;
    uint32_t retry_after_ms;
    const char *text;
    atomic_bool hanging;

    _Atomic size_t attempts;
    atomic_int closings;
    char first_bytes[64];
    int64_t times_ns[64];
    char client_state[SW_CLIENT_STATE_SIZE];
} scripted_transport;

static void send_scripted(void *context, const sw_request *request, sw_reply *reply)
{
    scripted_transport *script = context;
    while (script->hanging)
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
    size_t attempt = script->attempts;
    script->first_bytes[attempt % 63] = *(const char *)request->body;
    script->times_ns[attempt % 63] = sw_now();
    snprintf(script->client_state, sizeof script->client_state, "%s", request->client_state);
    reply->status = script->statuses[attempt < script->status_count ? attempt : script->status_count - 1];
    reply->retry_after_ms = script->retry_after_ms;
    snprintf(reply->text, sizeof reply->text, "%s", script->text ? script->text : "its\nwords");
    script->attempts++;
}

static void close_scripted(void *context)
{
    ((scripted_transport *)context)->closings++;
}

static sw_uploader *start(scripted_transport *script)
{
    sw_options *options = sw_options_create();
    sw_options_set_transport(options, &(sw_transport){send_scripted, close_scripted, script});
    sw_options_set(options, "max_rate", "500");
    sw_uploader *uploader;
    assert_int_equal(sw_uploader_open(options, &uploader), SW_RESULT_OK);
    sw_options_destroy(options);
    return uploader;
}

/* Each batch has 10 samples, 2 spans and 3 other records, and reports 1 dropped sample. */
static void enqueue(sw_uploader *uploader, char letter, size_t size)
{
    sw_bytes body = {0};
    memset(sw_bytes_extend(&body, size), letter, size);
    sw_uploader_add(uploader, &body, (sw_batch_tally){.samples = 10, .besides = {1, 2, 3}}, (sw_batch_origin){0});
}

static sw_upload_totals finish(sw_uploader *uploader, sw_result expected)
{
    assert_int_equal(sw_uploader_stop(uploader, 0, sw_now() + PATIENCE_NS), expected);
    sw_upload_totals totals = sw_uploader_totals(uploader);
    sw_uploader_destroy(uploader);
    return totals;
}

static void passing_failures_are_retried_in_order(void **state)
{
    (void)state;
    static scripted_transport script = {.statuses = {0, 503, 200}, .status_count = 3};
    sw_uploader *uploader = start(&script);
    enqueue(uploader, 'a', 1);
    enqueue(uploader, 'b', 1);
    assert_int_equal(sw_uploader_flush(uploader, 0, sw_now() + PATIENCE_NS), SW_RESULT_OK);
    sw_upload_totals totals = finish(uploader, SW_RESULT_OK);
    assert_string_equal(script.first_bytes, "aaab");
    assert_int_equal(script.closings, 1);
    assert_int_equal(totals.delivered_samples, 20);
    assert_int_equal(totals.failed_attempts, 2);
    assert_int_equal(totals.unreported.samples, 0);
}

static void a_batch_that_cannot_succeed_does_not_hold_up_the_next(void **state)
{
    (void)state;
    static scripted_transport script = {.statuses = {400, 500, 500, 500, 200}, .status_count = 5};
    sw_uploader *uploader = start(&script);
    enqueue(uploader, 'a', 1);
    enqueue(uploader, 'b', 1);
    enqueue(uploader, 'c', 1);
    assert_int_equal(sw_uploader_flush(uploader, 0, sw_now() + PATIENCE_NS), SW_RESULT_UNDELIVERED);
    assert_string_equal(sw_result_detail(), "the collector answered 500 its words");
    sw_upload_totals totals = finish(uploader, SW_RESULT_UNDELIVERED);
    assert_string_equal(script.first_bytes, "abbbc");
    assert_int_equal(totals.delivered_samples, 10);
    assert_int_equal(totals.lost_samples, 20);
    assert_int_equal(totals.unreported.samples, 22);
    assert_int_equal(totals.unreported.spans, 4);
    assert_int_equal(totals.unreported.other, 6);
}

static void retry_after_is_obeyed_even_while_stopping(void **state)
{
    (void)state;
    static scripted_transport script = {.statuses = {429, 200}, .status_count = 2, .retry_after_ms = 600};
    sw_uploader *uploader = start(&script);
    enqueue(uploader, 'a', 1);
    assert_int_equal(finish(uploader, SW_RESULT_OK).delivered_samples, 10);
    assert_true(script.times_ns[1] - script.times_ns[0] >= script.retry_after_ms * SW_MILLISECOND);
}

static void stopping_gives_up_on_a_collector_that_is_down(void **state)
{
    (void)state;
    static scripted_transport script = {.statuses = {0}, .status_count = 1};
    sw_uploader *uploader = start(&script);
    enqueue(uploader, 'a', 1);
    enqueue(uploader, 'b', 1);
    assert_int_equal(finish(uploader, SW_RESULT_UNDELIVERED).lost_samples, 20);
    assert_in_range(script.attempts, 3, 10);
}

static void a_full_queue_drops_the_oldest_that_is_not_being_sent(void **state)
{
    (void)state;
    static scripted_transport script = {.statuses = {200}, .status_count = 1, .hanging = true};
    sw_uploader *uploader = start(&script);
    for (const char *letter = "abcdefgh"; *letter; letter++)
        enqueue(uploader, *letter, SW_UPLOAD_QUEUE_BYTES_MAX / 4);
    assert_int_equal(sw_uploader_totals(uploader).lost_samples, 50);
    assert_int_equal(sw_uploader_flush(uploader, 5, sw_now() + SW_MILLISECOND), SW_RESULT_UNDELIVERED);
    assert_non_null(strstr(sw_result_detail(), "in the time allowed"));

    script.hanging = false;
    assert_int_equal(sw_uploader_flush(uploader, 5, sw_now() + PATIENCE_NS), SW_RESULT_OK);
    assert_int_equal(finish(uploader, SW_RESULT_UNDELIVERED).delivered_samples, 30);
    assert_string_equal(script.first_bytes, "agh");
}

static void orders_are_heard_and_reported_back(void **state)
{
    (void)state;
    static scripted_transport script = {
        .statuses = {200},
        .status_count = 1,
        .text = "{\"steering\": {\"capture\": {\"id\": \"9f\", \"rate\": 1000, \"remaining_ms\": 900000}}}"};
    sw_uploader *uploader = start(&script);
    assert_int_equal(sw_uploader_orders(uploader, SW_OWN_SENDER, true).rate_hz, 100);
    enqueue(uploader, 'a', 1);
    enqueue(uploader, 'b', 1);
    assert_int_equal(sw_uploader_flush(uploader, 0, sw_now() + PATIENCE_NS), SW_RESULT_OK);
    assert_int_equal(sw_uploader_orders(uploader, SW_OWN_SENDER, true).rate_hz, 500);
    finish(uploader, SW_RESULT_OK);
    assert_string_equal(script.client_state,
                        "library=c/" SW_VERSION "; state=paused; rate=500; max_rate=500; order=9f");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(passing_failures_are_retried_in_order),
        cmocka_unit_test(a_batch_that_cannot_succeed_does_not_hold_up_the_next),
        cmocka_unit_test(retry_after_is_obeyed_even_while_stopping),
        cmocka_unit_test(stopping_gives_up_on_a_collector_that_is_down),
        cmocka_unit_test(a_full_queue_drops_the_oldest_that_is_not_being_sent),
        cmocka_unit_test(orders_are_heard_and_reported_back),
    };
    return cmocka_run_group_tests_name("client uploader", tests, NULL, NULL);
}
