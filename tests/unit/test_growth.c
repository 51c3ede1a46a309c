/* What the store remembers of a fleet that outgrows its memory, and an upload that a fault cuts in two. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <stdio.h>

#include "base/clock.h"
#include "base/log.h"
#include "ingest/ingest.h"
#include "simulated_disk.h"
#include "store/store.h"
#include "store/waiter.h"

#define MEMORY_BYTES ((size_t)4 << 20)
#define PODS 4000
#define START_NS (1700000000 * SW_SECOND)

static simulated_disk *disk;
static sw_store *store;
static sw_error error;

static int set_up(void **state)
{
    (void)state;
    disk = disk_create();
    sw_store_options options = sw_store_options_default("/data", 0);
    options.files = disk_files(disk);
    options.background = false;
    return sw_store_open(&options, &store, &error) != SW_OK;
}

static int tear_down(void **state)
{
    (void)state;
    sw_memory_set_limit(0);
    sw_status status = sw_store_close(store, &error);
    disk_destroy(disk);
    return status != SW_OK;
}

static sw_decoded decode(const char *service, sw_upload_options options)
{
    sw_decoded decoded = {0};
    sw_buffer body = {0};
    sw_buffer_printf(&body, "main 5\n");
    options.service = sw_text(service);
    assert_int_equal(sw_decode_upload(&body, &options, 1000, &decoded, &error), SW_OK);
    return decoded;
}

static sw_upload_options default_options(void)
{
    return sw_upload_options_default(sw_text(SW_DEFAULT_TENANT), sw_clock_now());
}

typedef struct {
    bool duplicate;
    sw_losses losses;
} receipt;

/* Without a time, it has a key. */
static receipt send_reading(const char *service, int pod, int64_t start_ns)
{
    char name[16];
    snprintf(name, sizeof name, "%d", pod);
    sw_upload_options options = default_options();
    sw_label label = {sw_text("instance"), sw_text(name)};
    options.labels = &label;
    options.label_count = 1;
    options.start_ns = start_ns;
    options.cumulative = true;
    options.idempotency_key = sw_text(start_ns == SW_ABSENT ? name : "");
    sw_decoded decoded = decode(service, options);
    sw_upload_outcome outcome = sw_sink_apply_and_wait(sw_store_sink(store), decoded.recording);
    assert_int_equal(outcome.status, SW_OK);
    receipt got = {outcome.duplicate, decoded.recording->losses};
    sw_decoded_free(&decoded);
    return got;
}

static void the_largest_service_pays_for_a_full_share_and_still_counts_retries_once(void **state)
{
    (void)state;
    send_reading("quiet", 0, START_NS);
    size_t before = sw_memory_in_use();
    for (int pod = 0; pod < PODS; pod++) {
        send_reading("fleet", pod, pod % 2 ? SW_ABSENT : START_NS + pod);
        if (pod % 500 < 499)
            continue;
        assert_int_equal(sw_store_seal(store, &error), SW_OK);
        sw_memory_set_limit(MEMORY_BYTES);
        assert_int_equal(sw_store_seal(store, &error), SW_OK);
        sw_memory_set_limit(0);
    }
    assert_in_range(sw_memory_in_use() - before, 0, 2 * sw_share_of(SW_SHARE_IDENTITIES, MEMORY_BYTES));

    for (int pod = 0; pod < PODS; pod += 97)
        assert_true(send_reading("fleet", pod, pod % 2 ? SW_ABSENT : START_NS + pod).duplicate);
    assert_int_equal(send_reading("fleet", 0, START_NS + SW_MINUTE).losses.left_out_uploads, 1);
    receipt kept[] = {send_reading("fleet", PODS - 2, START_NS + SW_MINUTE),
                      send_reading("quiet", 0, START_NS + SW_MINUTE)};
    for (size_t i = 0; i < SW_COUNT(kept); i++)
        assert_int_equal(kept[i].losses.left_out_uploads + kept[i].losses.baseline_uploads, 0);
}

static int applies_before_fault;

static void apply_until_fault(sw_sink *sink, sw_recording *recording, bool more_coming, sw_upload_done *done,
                              void *context)
{
    (void)sink;
    if (applies_before_fault-- == 0)
        done(context, &(sw_upload_outcome){.status = SW_ERR_IO});
    else
        sw_store_sink(store)->apply(sw_store_sink(store), recording, more_coming, done, context);
}

static sw_status decode_two(const void *context, sw_incoming *upload, sw_error *cause)
{
    (void)context;
    upload->decoded = decode("one", default_options());
    sw_decoded second = decode("other", default_options());
    return sw_decoded_append(&upload->decoded, &second, cause);
}

static sw_status send_two(sw_ingest *ingest)
{
    sw_incoming upload = {.decode = decode_two};
    sw_waiter waiter;
    sw_waiter_init(&waiter);
    sw_ingest_upload(ingest, &upload, false, sw_waiter_wake, &waiter);
    sw_status status = sw_waiter_wait(&waiter).status;
    sw_incoming_free(&upload);
    return status;
}

static void assert_each_has(int64_t uploads)
{
    sw_partition_list list = {0};
    assert_int_equal(sw_source_list(sw_store_source(store), sw_text(""), &list, &error), SW_OK);
    assert_int_equal(list.count, 2);
    for (size_t i = 0; i < list.count; i++)
        assert_int_equal(list.items[i].last_number, uploads);
    SW_VEC_FREE(&list);
}

static void a_retry_completes_what_a_fault_left_half_stored(void **state)
{
    (void)state;
    static sw_sink faulty = {.apply = apply_until_fault};
    static sw_ingest ingest = {.sink = &faulty};
    applies_before_fault = 1;
    assert_int_equal(send_two(&ingest), SW_ERR_IO);
    assert_int_equal(send_two(&ingest), SW_OK);
    assert_each_has(1);
    /* An equal upload after a success is a new one. */
    assert_int_equal(send_two(&ingest), SW_OK);
    assert_each_has(2);
}

int main(void)
{
    sw_log_set_level(SW_LOG_OFF);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(the_largest_service_pays_for_a_full_share_and_still_counts_retries_once, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_retry_completes_what_a_fault_left_half_stored, set_up, tear_down),
    };
    return cmocka_run_group_tests_name("growth", tests, NULL, NULL);
}
