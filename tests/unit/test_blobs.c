/* Blobs on the simulated disk: what is acknowledged survives any failure and power cut, and limits remove the oldest.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/clock.h"
#include "base/log.h"
#include "simulated_disk.h"
#include "store/blobs/packs.h"
#include "store/store.h"
#include "store/verify.h"

static sw_store *open_store(simulated_disk *disk, uint64_t disk_bytes_max)
{
    sw_store_options options = sw_store_options_default("/data", (size_t)64 << 20);
    options.files = disk_files(disk);
    options.background = false;
    options.retention_ns = SW_DAY;
    options.disk_bytes_max = disk_bytes_max;
    sw_store *store = NULL;
    assert_int_equal(sw_store_open(&options, &store, &(sw_error){0}), SW_OK);
    return store;
}

static sw_blob_key key_of(sw_blob_kind kind, const char *name)
{
    return (sw_blob_key){sw_text("shop"), kind, name};
}

static bool holds(sw_store *store, sw_blob_kind kind, const char *name, const char *wanted)
{
    sw_buffer content = {0};
    bool found =
        sw_blobs_get(sw_source_blobs(sw_store_source(store)), key_of(kind, name), &content, &(sw_error){0}) == SW_OK &&
        sw_slice_is(sw_buffer_slice(&content), wanted);
    sw_buffer_free(&content);
    return found;
}

static void test_what_is_acknowledged_survives_each_failure_and_a_power_cut(void **state)
{
    (void)state;
    long successes = 0;
    for (bool failed = true; failed; successes++) {
        simulated_disk *disk = disk_create();
        sw_store *store = open_store(disk, 0);
        sw_blobs *blobs = sw_source_blobs(sw_store_source(store));
        sw_error error;
        bool existed = false;
        disk_fail_after(disk, successes, 1);
        bool added = sw_blobs_add(blobs, key_of(SW_BLOBS_INBOX, "a"), sw_text("dump"), &existed, &error) == SW_OK;
        bool moved = sw_blobs_move(blobs, key_of(SW_BLOBS_INBOX, "a"), SW_BLOBS_REPORTS, &error) == SW_OK;
        bool first = sw_blobs_put(blobs, key_of(SW_BLOBS_SYMBOLS, "b"), sw_text("old"), &error) == SW_OK;
        bool second = sw_blobs_put(blobs, key_of(SW_BLOBS_SYMBOLS, "b"), sw_text("new"), &error) == SW_OK;
        failed = disk_fail_after(disk, 0, 1000000);
        assert_int_equal(failed, !(added && moved && first && second));
        sw_store_close(store, &error);
        disk_fail_after(disk, 0, 0);
        disk_lose_power(disk);

        store = open_store(disk, 0);
        assert_true(!moved || holds(store, SW_BLOBS_REPORTS, "a", "dump"));
        assert_true(!added || holds(store, SW_BLOBS_REPORTS, "a", "dump") || holds(store, SW_BLOBS_INBOX, "a", "dump"));
        assert_true(holds(store, SW_BLOBS_SYMBOLS, "b", "new") ||
                    (!second && holds(store, SW_BLOBS_SYMBOLS, "b", "old")));
        assert_int_equal(disk_count_files(disk, SW_UNFINISHED_SUFFIX), 0);
        assert_int_equal(sw_store_close(store, &error), SW_OK);
        disk_destroy(disk);
    }
    assert_true(successes > 20);
}

static sw_packs *packs_of(sw_store *store)
{
    return sw_blobs_packs(sw_source_blobs(sw_store_source(store)));
}

static bool add_report(sw_store *store, uint64_t number)
{
    return sw_packs_add(packs_of(store), sw_text("shop"), sw_text("api"), (sw_identity){number, 1},
                        sw_slice_of(&number, sizeof number), &(sw_error){0}) == SW_OK;
}

static bool has_report(sw_store *store, uint64_t number)
{
    sw_buffer report = {0};
    bool found =
        sw_packs_get(packs_of(store), sw_text("shop"), (sw_identity){number, 1}, &report, &(sw_error){0}) == SW_OK;
    assert_true(!found || sw_slice_equal(sw_buffer_slice(&report), sw_slice_of(&number, sizeof number)));
    sw_buffer_free(&report);
    return found;
}

static void empty_inbox(sw_store *store)
{
    sw_blob_list files = {0};
    sw_error error;
    assert_int_equal(
        sw_blobs_list(sw_source_blobs(sw_store_source(store)), sw_text("shop"), SW_BLOBS_INBOX, "", &files, &error),
        SW_OK);
    if (files.count)
        (void)sw_packs_move_to_reports(packs_of(store), sw_text("shop"), files.items, files.count, &error);
    SW_VEC_FREE(&files);
}

static void test_packed_reports_and_their_removal_survive_each_failure_and_a_power_cut(void **state)
{
    (void)state;
    long successes = 0;
    for (bool failed = true; failed; successes++) {
        simulated_disk *disk = disk_create();
        sw_store *store = open_store(disk, 0);
        sw_error error;
        assert_true(add_report(store, 0));
        disk_fail_after(disk, successes, 1);
        bool added[4] = {true};
        for (uint64_t number = 1; number < SW_COUNT(added); number++) {
            added[number] = add_report(store, number);
            empty_inbox(store);
        }
        bool removed = sw_packs_remove(packs_of(store), sw_text("shop"), &(sw_identity){0, 1}, 1, &error) == SW_OK;
        failed = disk_fail_after(disk, 0, 1000000);
        sw_store_close(store, &error);
        disk_fail_after(disk, 0, 0);
        disk_lose_power(disk);

        store = open_store(disk, 0);
        assert_true(failed || removed);
        assert_true(!removed || !has_report(store, 0));
        for (uint64_t number = 1; number < SW_COUNT(added); number++)
            assert_true(!added[number] || has_report(store, number));
        assert_int_equal(sw_store_close(store, &error), SW_OK);
        disk_destroy(disk);
    }
    assert_true(successes > 40);
}

static void test_every_report_is_found_as_packs_fill_and_the_index_grows(void **state)
{
    (void)state;
    simulated_disk *disk = disk_create();
    sw_store *store = open_store(disk, 0);
    const uint64_t count = 1600;
    for (uint64_t number = 0; number < count;) {
        sw_pack pack = {0};
        sw_buffer bytes = {0};
        for (; pack.ids.count < 100; number++)
            assert_true(sw_pack_add(&pack, (sw_identity){number, 1}, sw_slice_of(&number, sizeof number)));
        assert_int_equal(sw_pack_encode(&pack, &bytes, &(sw_error){0}), SW_OK);
        assert_int_equal(sw_blobs_put(sw_source_blobs(sw_store_source(store)), key_of(SW_BLOBS_INBOX, "pack"),
                                      sw_buffer_slice(&bytes), &(sw_error){0}),
                         SW_OK);
        empty_inbox(store);
        sw_pack_free(&pack);
        sw_buffer_free(&bytes);
    }
    for (int round = 0; round < 2; round++) {
        assert_int_equal(disk_count_files(disk, "/reports/pack-"), 4);
        for (uint64_t number = 0; number <= count; number++)
            assert_int_equal(has_report(store, number), number < count);
        assert_int_equal(sw_store_close(store, &(sw_error){0}), SW_OK);
        store = round ? NULL : open_store(disk, 0);
    }
    disk_destroy(disk);
}

static void count_problem(void *count, const char *path, const char *problem)
{
    (void)problem;
    assert_string_equal(path, "files/shop/reports/a");
    ++*(size_t *)count;
}

static void test_any_flipped_bit_is_reported(void **state)
{
    (void)state;
    simulated_disk *disk = disk_create();
    sw_store *store = open_store(disk, 0);
    sw_error error;
    assert_int_equal(
        sw_blobs_put(sw_source_blobs(sw_store_source(store)), key_of(SW_BLOBS_REPORTS, "a"), sw_text("dump"), &error),
        SW_OK);
    assert_int_equal(sw_store_close(store, &error), SW_OK);
    size_t size = 0;
    uint8_t *bytes = disk_file(disk, "reports/a", 0, &size);
    for (size_t bit = 0; bit < size * 8; bit++) {
        size_t problems = 0;
        bytes[bit / 8] ^= (uint8_t)(1 << bit % 8);
        assert_int_equal(
            sw_store_verify("/data", disk_files(disk), count_problem, &problems, &(sw_verify_report){0}, &error),
            SW_OK);
        assert_int_equal(problems, 1);
        bytes[bit / 8] ^= (uint8_t)(1 << bit % 8);
    }
    disk_destroy(disk);
}

static void test_limits_remove_the_oldest_reports_and_nothing_else(void **state)
{
    (void)state;
    static const uint8_t filler[50000];
    static const char *const names[] = {"c", "a", "b"};
    const sw_slice large = sw_slice_of(filler, sizeof filler);
    simulated_disk *disk = disk_create();
    sw_store *store = open_store(disk, 170000);
    sw_error error;
    assert_int_equal(
        sw_blobs_put(sw_source_blobs(sw_store_source(store)), key_of(SW_BLOBS_SYMBOLS, "s"), large, &error), SW_OK);
    assert_int_equal(
        sw_blobs_put(sw_source_blobs(sw_store_source(store)), key_of(SW_BLOBS_SYMBOLS, "t"), large, &error),
        SW_ERR_LIMIT);
    assert_int_equal(
        sw_blobs_put(sw_source_blobs(sw_store_source(store)), key_of(SW_BLOBS_INBOX, "../x"), sw_text(""), &error),
        SW_ERR_MALFORMED);
    assert_int_equal(
        sw_blobs_put(sw_source_blobs(sw_store_source(store)), key_of(SW_BLOBS_INBOX, "i"), sw_text("waits"), &error),
        SW_OK);
    for (size_t i = 0; i < SW_COUNT(names); i++) {
        assert_int_equal(
            sw_blobs_put(sw_source_blobs(sw_store_source(store)), key_of(SW_BLOBS_REPORTS, names[i]), large, &error),
            SW_OK);
        sw_clock_skip(SW_HOUR);
    }
    assert_int_equal(sw_store_close(store, &error), SW_OK);

    store = open_store(disk, 170000);
    sw_blobs *blobs = sw_source_blobs(sw_store_source(store));
    assert_int_equal(sw_store_maintain(store, &error), SW_OK);
    assert_false(sw_blobs_find(blobs, key_of(SW_BLOBS_REPORTS, "c"), NULL));
    assert_int_equal(disk_count_files(disk, "/reports/"), 2);
    sw_clock_skip(22 * SW_HOUR + 30 * SW_MINUTE);
    assert_int_equal(sw_store_maintain(store, &error), SW_OK);
    assert_true(sw_blobs_find(blobs, key_of(SW_BLOBS_REPORTS, "b"), NULL));
    assert_int_equal(disk_count_files(disk, "/reports/"), 1);
    assert_true(holds(store, SW_BLOBS_INBOX, "i", "waits") &&
                sw_blobs_find(blobs, key_of(SW_BLOBS_SYMBOLS, "s"), NULL));
    assert_int_equal(sw_store_close(store, &error), SW_OK);
    disk_destroy(disk);
}

int main(void)
{
    sw_log_set_level(SW_LOG_OFF);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_what_is_acknowledged_survives_each_failure_and_a_power_cut),
        cmocka_unit_test(test_packed_reports_and_their_removal_survive_each_failure_and_a_power_cut),
        cmocka_unit_test(test_every_report_is_found_as_packs_fill_and_the_index_grows),
        cmocka_unit_test(test_any_flipped_bit_is_reported),
        cmocka_unit_test(test_limits_remove_the_oldest_reports_and_nothing_else),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
