/* What the watcher keeps between passes: the ranges that are due, and in a cluster the lease. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "simulated_disk.h"
#include "store/blobs/document.h"
#include "stored_recordings.h"
#include "watch/judge/state.h"
#include "watch/watcher.h"

static void test_due_ranges_hold_every_time_that_was_added(void **state)
{
    (void)state;
    sw_watched service = SW__WATCH__SERVICE__INIT;
    sw_due due = SW_DUE(&service, due_steps);
    int64_t times_ns[200];
    uint64_t random = 1;
    for (size_t count = 0; count < SW_COUNT(times_ns); count++) {
        times_ns[count] = (int64_t)(next_random(&random) % 20000) * SW_MINUTE;
        assert_true(sw_due_add(due, (sw_range){times_ns[count], times_ns[count] + SW_MINUTE}));
        assert_in_range(service.n_due_steps, 2, 32);
        for (size_t i = 1; i < service.n_due_steps; i++)
            assert_true(service.due_steps[i - 1] < service.due_steps[i]);
        for (size_t i = 0; i <= count; i++) {
            size_t passed = 0;
            while (passed < service.n_due_steps && service.due_steps[passed] <= times_ns[i])
                passed++;
            assert_int_equal(passed % 2, 1);
        }
    }
    sw_range first;
    sw_due_settle(due, 10000 * SW_MINUTE);
    assert_true(sw_due_first(due, &first) && first.from_ns >= 10000 * SW_MINUTE);
    sw_due_settle(due, INT64_MAX);
    assert_false(sw_due_first(due, &first));
    sw_free(service.due_steps);
}

static sw_status ignore_reports(void *context, sw_slice tenant, const sw_finding_report *reports, size_t count,
                                sw_error *error)
{
    (void)context;
    (void)tenant;
    (void)reports;
    (void)count;
    (void)error;
    return SW_OK;
}

/* Who holds the lease after this watcher's pass. */
static uint64_t holder_after(sw_watcher *watcher, sw_store *store)
{
    sw_error error;
    assert_int_equal(sw_watcher_pass(watcher, &error), SW_OK);
    assert_int_equal(sw_watcher_get_stats(watcher).failures, 0);
    sw_document document = {.blobs = sw_source_blobs(sw_store_source(store)),
                            .tenant = sw_text(SW_DEFAULT_TENANT),
                            .name = "watch",
                            .type = &sw__watch__tenant__descriptor};
    sw_arena memory = {0};
    void *message = NULL;
    assert_int_equal(sw_document_read(&document, &memory, &message, &error), SW_OK);
    uint64_t holder = message ? ((const Sw__Watch__Tenant *)message)->holder : 0;
    sw_arena_free(&memory);
    assert_int_not_equal(holder, 0);
    return holder;
}

static void test_one_process_judges_until_it_dies_or_stops(void **state)
{
    (void)state;
    simulated_disk *disk = disk_create();
    sw_store_options stored = sw_store_options_default("/data", (size_t)1 << 30);
    stored.files = disk_files(disk);
    stored.background = false;
    sw_store *store = NULL;
    sw_error error;
    assert_int_equal(sw_store_open(&stored, &store, &error), SW_OK);
    for (size_t seed = 0; seed < 8; seed++)
        assert_int_equal(store_seeded(store, seed, 10).status, SW_OK);
    sw_watcher_options options = {
        .source = sw_store_source(store), .interval_ns = SW_HOUR, .is_shared = true, .report = ignore_reports};
    sw_watcher *first = sw_watcher_create(&options);
    sw_watcher *second = sw_watcher_create(&options);

    uint64_t holder = holder_after(first, store);
    for (int hour = 0; hour < 5; hour++) {
        sw_clock_skip(SW_HOUR);
        assert_int_equal(holder_after(second, store), holder);
        assert_int_equal(holder_after(first, store), holder);
    }
    sw_clock_skip(4 * SW_HOUR);
    uint64_t heir = holder_after(second, store);
    assert_int_not_equal(heir, holder);
    assert_int_equal(holder_after(first, store), heir);
    sw_watcher_destroy(second);
    assert_int_equal(holder_after(first, store), holder);

    sw_watcher_destroy(first);
    assert_int_equal(sw_store_close(store, &error), SW_OK);
    disk_destroy(disk);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_due_ranges_hold_every_time_that_was_added),
        cmocka_unit_test(test_one_process_judges_until_it_dies_or_stops),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
