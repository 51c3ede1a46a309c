/* A store and its outbox live on one simulated disk, with a fault at each step in turn. After a restart, a consumer
 * that drops repeated ids has the exact total: no aggregate is lost, and none comes again under a new id. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <jansson.h>
#include <limits.h>

#include "base/clock.h"
#include "base/log.h"
#include "forward/advance.h"
#include "model/finish.h"
#include "simulated_disk.h"
#include "store/store.h"

#define UPLOADS 5
#define DELETED 1
#define TENANT sw_text("t")
#define SERVICE sw_text("s")

static sw_error error;

typedef struct {
    simulated_disk *disk;
    sw_store *store;
    sw_outbox *outbox;
    bool commit_due;
    bool acknowledged[UPLOADS];
    json_t *delivered; /* each message's total, by its id */
} life;

static bool start(life *run)
{
    sw_store_options options = sw_store_options_default("/data", (size_t)1 << 30);
    options.files = disk_files(run->disk);
    options.background = false;
    options.forwarding = true;
    options.retention_ns = SW_DAY;
    options.retry_window_ns = 7 * SW_DAY;
    run->commit_due = false;
    return sw_store_open(&options, &run->store, &error) == SW_OK &&
           sw_outbox_open(options.files, "/data/forward", 1 << 20, &run->outbox, &error) == SW_OK;
}

static void stop(life *run)
{
    sw_outbox_close(run->outbox);
    if (run->store)
        sw_store_close(run->store, &error);
    run->outbox = NULL;
    run->store = NULL;
}

/* Each has a decimal digit of the total to itself. */
static sw_recording *numbered_recording(size_t number)
{
    static const int64_t values[UPLOADS] = {1, 10, 100, 1000, 10000};
    sw_recording *recording = sw_recording_create();
    size_t column = 0;
    assert_int_equal(sw_recording_add_type(recording, (sw_sample_type){.name = sw_text("samples")}, &column, &error),
                     SW_OK);
    sw_row row = sw_row_blank(SW_TABLE_SAMPLES);
    row.cells[column] = values[number];
    sw_recording_add(recording, &row);
    sw_upload_options options = sw_upload_options_default(TENANT, sw_clock_now());
    options.service = SERVICE;
    options.start_ns = 1700000000 * SW_SECOND;
    recording->key = sw_identity_add_number((sw_identity){0}, (int64_t)number);
    assert_int_equal(sw_recording_finish(recording, &options, recording->key, &error), SW_OK);
    return recording;
}

static void upload(life *run, size_t number)
{
    sw_recording *recording = numbered_recording(number);
    run->acknowledged[number] = sw_sink_apply_and_wait(sw_store_sink(run->store), recording).status == SW_OK;
    sw_recording_destroy(recording);
}

static bool commit(life *run)
{
    if (run->commit_due && sw_outbox_commit(run->outbox, &error) != SW_OK)
        return false;
    run->commit_due = false;
    sw_store_forwarded(run->store, TENANT, SERVICE, sw_outbox_get_cursor(run->outbox, TENANT, SERVICE).number);
    return true;
}

/* As the forwarder's thread does. */
static void aggregate(life *run)
{
    const sw_advance_rules rules = {.windows = {.window_ns = SW_SECOND},
                                    .messages = {.top_functions = 10, .bytes_max = 100000},
                                    .bytes_max = 1 << 20};
    for (bool more = true; more && commit(run);) {
        sw_snapshot *snapshot = NULL;
        assert_int_equal(sw_source_snapshot(sw_store_source(run->store), TENANT, SERVICE, &snapshot, &error), SW_OK);
        sw_outbox_cursor cursor = sw_outbox_get_cursor(run->outbox, TENANT, SERVICE);
        assert_true(cursor.number <= snapshot->last_number);
        if ((more = cursor.number < snapshot->last_number)) {
            sw_advance advance;
            assert_int_equal(sw_advance_cursor(&rules, snapshot, cursor, &(sw_reach){0}, &advance, &error), SW_OK);
            assert_int_equal(advance.missed, 0);
            assert_int_equal(
                sw_outbox_add(run->outbox, TENANT, SERVICE, advance.cursor, sw_buffer_slice(&advance.messages), &error),
                SW_OK);
            sw_buffer_free(&advance.messages);
            run->commit_due = true;
        }
        sw_snapshot_release(snapshot);
    }
}

static void deliver(life *run)
{
    sw_buffer batch = {0};
    for (bool more = true; more && sw_outbox_take(run->outbox, &batch, &error) == SW_OK; sw_buffer_clear(&batch)) {
        sw_outbox_message message;
        for (sw_cursor at = sw_cursor_over(sw_buffer_slice(&batch)); sw_outbox_message_next(&at, &message);) {
            json_t *parsed = json_loadb((const char *)message.value.data, message.value.size, 0, NULL);
            assert_int_equal(json_object_set(run->delivered, json_string_value(json_object_get(parsed, "id")),
                                             json_object_get(parsed, "total")),
                             0);
            json_decref(parsed);
        }
        more = sw_outbox_finish(run->outbox, sw_text(""), &error) == SW_OK;
    }
    sw_buffer_free(&batch);
}

/* An upload is deleted, and later all expire, each before Kafka has had the last of them. */
static void live(life *run)
{
    upload(run, 0);
    aggregate(run);
    upload(run, DELETED);
    sw_store_seal(run->store, &error);
    if (run->acknowledged[0] && run->acknowledged[DELETED])
        sw_store_sink(run->store)
            ->delete_uploads(sw_store_sink(run->store), TENANT, SERVICE, &(sw_upload){.number = 2}, 1, &error);
    sw_store_compact(run->store, &error);
    deliver(run);
    upload(run, 2);
    aggregate(run);
    sw_store_seal(run->store, &error);
    sw_store_compact(run->store, &error);
    upload(run, 3);
    sw_store_seal(run->store, &error);
    sw_clock_skip(25 * SW_HOUR);
    sw_store_maintain(run->store, &error);
    aggregate(run);
    deliver(run);
    sw_store_maintain(run->store, &error);
    upload(run, 4);
}

static void check_total(life *run)
{
    assert_true(start(run));
    for (size_t number = 0; number < UPLOADS; number++) {
        if (!run->acknowledged[number])
            upload(run, number);
        assert_true(run->acknowledged[number]);
    }
    aggregate(run);
    deliver(run);
    stop(run);
    json_int_t total = 0;
    for (void *at = json_object_iter(run->delivered); at; at = json_object_iter_next(run->delivered, at))
        total += json_integer_value(json_object_iter_value(at));
    assert_int_equal(total, 11111);
}

static void fail_each_disk_call(long failures, void (*cut)(simulated_disk *disk))
{
    long step = 0;
    for (bool reached = true; reached; step++) {
        life run = {.disk = disk_create(), .delivered = json_object()};
        disk_fail_after(run.disk, step, failures);
        if (start(&run))
            live(&run);
        stop(&run);
        reached = disk_fail_after(run.disk, 0, 0);
        if (cut)
            cut(run.disk);
        check_total(&run);
        json_decref(run.delivered);
        disk_destroy(run.disk);
    }
    print_message("%ld cases\n", step - 1);
    assert_true(step > 100);
}

static void power_is_lost_at_each_step(void **state)
{
    (void)state;
    fail_each_disk_call(LONG_MAX, disk_lose_power);
}

static void power_is_lost_at_each_step_after_names_were_written_and_content_was_not(void **state)
{
    (void)state;
    fail_each_disk_call(LONG_MAX, disk_lose_content);
}

static void the_process_dies_at_each_step(void **state)
{
    (void)state;
    fail_each_disk_call(LONG_MAX, NULL);
}

static void each_call_fails_alone_and_power_is_lost_later(void **state)
{
    (void)state;
    fail_each_disk_call(1, disk_lose_power);
}

int main(void)
{
    sw_log_set_level(SW_LOG_OFF);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(power_is_lost_at_each_step),
        cmocka_unit_test(power_is_lost_at_each_step_after_names_were_written_and_content_was_not),
        cmocka_unit_test(the_process_dies_at_each_step),
        cmocka_unit_test(each_call_fails_alone_and_power_is_lost_later),
    };
    return cmocka_run_group_tests_name("forwarding faults", tests, NULL, NULL);
}
