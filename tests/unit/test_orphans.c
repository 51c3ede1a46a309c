/* What retention and the disk cap do about files that nothing reads. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <limits.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "simulated_disk.h"
#include "store/catalog.h"
#include "stored_recordings.h"

#define ROWS 2

static sw_error error;
static simulated_disk *disk;
static sw_store_options options;
static sw_store *store;

static void restart(void)
{
    if (store)
        assert_int_equal(sw_store_close(store, &error), SW_OK);
    assert_int_equal(sw_store_open(&options, &store, &error), SW_OK);
}

static int set_up(void **state)
{
    (void)state;
    disk = disk_create();
    options = sw_store_options_default("/data", (size_t)1 << 30);
    options.files = disk_files(disk);
    options.background = false;
    options.retention_ns = SW_DAY;
    store = NULL;
    restart();
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    assert_int_equal(sw_store_close(store, &error), SW_OK);
    disk_destroy(disk);
    return 0;
}

static void seal_upload(size_t seed)
{
    assert_int_equal(store_seeded(store, seed, ROWS).status, SW_OK);
    assert_int_equal(sw_store_seal(store, &error), SW_OK);
}

static void maintain_after(int64_t duration_ns)
{
    sw_clock_skip(duration_ns);
    assert_int_equal(sw_store_maintain(store, &error), SW_OK);
}

static void assert_stored(size_t total, bool damaged)
{
    stored_contents *contents = read_stored(store, ROWS);
    assert_int_equal(contents->total, total);
    assert_int_equal(contents->altered, 0);
    assert_int_equal(contents->damaged > 0, damaged);
    free(contents);
}

static sw_path folder_of(const char *service)
{
    return sw_path_make("/data/chunks/%s", sw_partition_folder(sw_text(SW_DEFAULT_TENANT), sw_text(service)).text);
}

static void plant(const char *folder, const char *name, size_t size)
{
    static const uint8_t filler[100000];
    assert_int_equal(sw_files_make_directories(options.files, folder, &error), SW_OK);
    assert_int_equal(sw_files_save(options.files, sw_path_make("%s/%s", folder, name).text, "SWOUTBOX", 1,
                                   sw_slice_of(filler, size), &error),
                     SW_OK);
}

static void whatever_a_failure_leaves_behind_goes_without_a_restart(void **state)
{
    long step = 0;
    for (bool reached = true; reached; step++) {
        seal_upload(0);
        seal_upload(2);
        assert_int_equal(store_seeded(store, 4, ROWS).status, SW_OK);
        disk_fail_after(disk, step, LONG_MAX);
        sw_store_seal(store, &error);
        sw_store_compact(store, &error);
        sw_clock_skip(25 * SW_HOUR);
        sw_store_maintain(store, &error);
        reached = disk_fail_after(disk, 0, 0);

        maintain_after(0);
        maintain_after(25 * SW_HOUR);
        seal_upload(6);
        maintain_after(2 * SW_HOUR);
        assert_int_equal(disk_count_files(disk, "/chunks/"), 2);
        restart();
        assert_stored(1, false);
        tear_down(state);
        set_up(state);
    }
    print_message("%ld cases\n", step - 1);
    assert_true(step > 20);
}

static void a_replaced_chunk_stays_while_a_query_reads_it(void **state)
{
    (void)state;
    seal_upload(0);
    seal_upload(2);
    sw_snapshot *snapshot = NULL;
    assert_int_equal(
        sw_source_snapshot(sw_store_source(store), sw_text(SW_DEFAULT_TENANT), sw_text("even"), &snapshot, &error),
        SW_OK);
    assert_int_equal(sw_store_compact(store, &error), SW_OK);
    maintain_after(2 * SW_HOUR);
    assert_int_equal(disk_count_files(disk, ".chunk"), 3);

    disk_fail_after(disk, 0, LONG_MAX);
    sw_snapshot_release(snapshot);
    disk_fail_after(disk, 0, 0);
    assert_int_equal(disk_count_files(disk, ".chunk"), 3);
    maintain_after(SW_HOUR);
    assert_int_equal(disk_count_files(disk, ".chunk"), 1);
    assert_stored(2, false);
}

static void a_damaged_chunk_is_reported_until_retention_removes_it(void **state)
{
    (void)state;
    seal_upload(0);
    size_t size = 0;
    uint8_t *bytes = disk_file(disk, ".chunk", 0, &size);
    bytes[size - 20] ^= 1;
    sw_clock_skip(12 * SW_HOUR);
    seal_upload(2);
    restart();
    maintain_after(11 * SW_HOUR);
    assert_stored(1, true);
    maintain_after(2 * SW_HOUR);
    assert_stored(1, false);
    assert_int_equal(disk_count_files(disk, ".chunk"), 1);

    restart();
    sw_removed_table removed = {0};
    assert_true(sw_removals_find(&sw_store_source(store)->catalog.removals, sw_text(SW_DEFAULT_TENANT), 0, INT64_MAX,
                                 &removed));
    assert_int_equal(sw_key_set_find(&removed.names, sw_text("even")), 0);
    sw_removed_table_free(&removed);
}

static void the_cap_counts_orphans_and_removes_them_before_any_data(void **state)
{
    (void)state;
    options.disk_bytes_max = 150000;
    seal_upload(0);
    const char *const folders[] = {"/data/chunks", "/data/journal", "/data/files/t/reports", "/data/forward"};
    for (size_t i = 0; i < SW_COUNT(folders); i++) {
        plant(folders[i], "a stray", 100000);
        sw_clock_skip(SW_SECOND);
    }
    plant(folder_of("even").text, "the newest stray", 100000);
    plant("/data", "tokens", 100000);
    restart();
    maintain_after(0);
    assert_int_equal(disk_count_files(disk, "a stray"), 0);
    assert_int_equal(disk_count_files(disk, "the newest stray"), 1);
    assert_stored(1, false);
    maintain_after(25 * SW_HOUR);
    assert_int_equal(disk_count_files(disk, "stray"), 0);
    assert_int_equal(disk_count_files(disk, "tokens"), 1);
}

static void the_cap_counts_the_outbox_and_removes_it_only_if_nothing_sends_it(void **state)
{
    (void)state;
    options.disk_bytes_max = 100000;
    options.forwarding = true;
    restart();
    seal_upload(0);
    maintain_after(0);
    assert_stored(1, false);
    plant("/data/forward", "cursors", 1);
    plant("/data/forward", "0000000000000001.batch", 100000);
    maintain_after(SW_SECOND);
    assert_stored(0, false);
    assert_int_equal(disk_count_files(disk, "/forward/"), 2);

    options.forwarding = false;
    restart();
    seal_upload(2);
    maintain_after(0);
    assert_stored(1, false);
    assert_int_equal(disk_count_files(disk, "/forward/"), 1);
}

static sw_partition_info only_partition(void)
{
    sw_partition_list list = {0};
    assert_int_equal(sw_source_list(sw_store_source(store), sw_text(""), &list, &error), SW_OK);
    assert_int_equal(list.count, 1);
    sw_partition_info found = {.number_base = list.items[0].number_base, .last_number = list.items[0].last_number};
    SW_VEC_FREE(&list);
    return found;
}

/* The journal moves on to its next file on a thread of its own. */
static void maintain_until_no_service_is_left(void)
{
    for (int tries = 0; tries < 10000 && sw_store_get_stats(store).partitions; tries++) {
        maintain_after(SW_HOUR);
        nanosleep(&(struct timespec){.tv_nsec = SW_MILLISECOND}, NULL);
    }
    assert_int_equal(sw_store_get_stats(store).partitions, 0);
}

static void a_service_that_is_gone_is_freed_and_returns_with_new_numbers(void **state)
{
    (void)state;
    sw_file_facts facts;
    seal_upload(0);
    maintain_until_no_service_is_left();
    assert_int_not_equal(options.files->describe(options.files, folder_of("even").text, &facts), 0);

    restart();
    seal_upload(2);
    for (int round = 0; round < 2; round++) {
        assert_stored(1, false);
        assert_int_equal(only_partition().number_base, 1);
        assert_int_equal(only_partition().last_number, 2);
        restart();
    }
}

static void a_service_stays_while_a_query_has_its_snapshot(void **state)
{
    (void)state;
    seal_upload(0);
    sw_snapshot *snapshot = NULL;
    assert_int_equal(
        sw_source_snapshot(sw_store_source(store), sw_text(SW_DEFAULT_TENANT), sw_text("even"), &snapshot, &error),
        SW_OK);
    for (int round = 0; round < 5; round++)
        maintain_after(25 * SW_HOUR);
    assert_true(sw_slice_is(snapshot->service, "even"));
    sw_snapshot_release(snapshot);
    maintain_until_no_service_is_left();
}

static void a_service_stays_while_it_remembers_lost_baselines(void **state)
{
    (void)state;
    seal_upload(0);
    sw_partition *partition = sw_catalog_at(&sw_store_source(store)->catalog, 0);
    partition->states.lost_until_ns = sw_shared_now(partition->shared) + 10 * SW_DAY;
    for (int round = 0; round < 9; round++) {
        maintain_after(25 * SW_HOUR);
        nanosleep(&(struct timespec){.tv_nsec = SW_MILLISECOND}, NULL);
    }
    assert_int_equal(sw_store_get_stats(store).partitions, 1);
    maintain_until_no_service_is_left();
}

static void closing_saves_the_record_of_removals(void **state)
{
    (void)state;
    sw_removed_spans spans = {.count = 1, .items = {{5, 7}}};
    assert_true(sw_removals_note(&sw_store_source(store)->catalog.removals, sw_text("t"), sw_text("even"), &spans));
    restart();
    sw_removed_table removed = {0};
    assert_true(sw_removals_find(&sw_store_source(store)->catalog.removals, sw_text("t"), 6, 7, &removed));
    assert_int_equal(removed.names.keys.count, 1);
    sw_removed_table_free(&removed);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    sw_log_set_level(SW_LOG_OFF);
    const struct CMUnitTest tests[] = {
        TEST(whatever_a_failure_leaves_behind_goes_without_a_restart),
        TEST(a_replaced_chunk_stays_while_a_query_reads_it),
        TEST(a_damaged_chunk_is_reported_until_retention_removes_it),
        TEST(the_cap_counts_orphans_and_removes_them_before_any_data),
        TEST(the_cap_counts_the_outbox_and_removes_it_only_if_nothing_sends_it),
        TEST(a_service_that_is_gone_is_freed_and_returns_with_new_numbers),
        TEST(a_service_stays_while_a_query_has_its_snapshot),
        TEST(a_service_stays_while_it_remembers_lost_baselines),
        TEST(closing_saves_the_record_of_removals),
    };
    return cmocka_run_group_tests_name("orphans", tests, NULL, NULL);
}
