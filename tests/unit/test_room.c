/* The limits that the machine sets: its disk, its control groups and its clock. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/cgroup.h"
#include "base/log.h"
#include "base/trusted_clock.h"
#include "simulated_disk.h"
#include "store/retention_rules.h"
#include "stored_recordings.h"

#define ROWS 200
#define CAPACITY 600000
#define MONTH (30 * SW_DAY)

static sw_error error;

static sw_store *open_on(simulated_disk *disk)
{
    sw_store_options options = sw_store_options_default("/data", (size_t)1 << 30);
    options.files = disk_files(disk);
    options.background = false;
    options.disk_bytes_max = (uint64_t)50 << 30;
    options.fits_disk = true;
    options.retention_ns = MONTH;
    sw_store *store = NULL;
    assert_int_equal(sw_store_open(&options, &store, &error), SW_OK);
    assert_int_equal(sw_store_maintain(store, &error), SW_OK);
    return store;
}

static size_t count_stored(sw_store *store)
{
    stored_contents *contents = read_stored(store, ROWS);
    size_t total = contents->total;
    free(contents);
    return total;
}

static void a_small_disk_never_fills_and_a_filled_one_costs_no_history(void **state)
{
    (void)state;
    static const uint8_t filler[CAPACITY];
    simulated_disk *disk = disk_create();
    disk_set_capacity(disk, CAPACITY);
    disk_tell_space(disk);
    sw_store *store = open_on(disk);
    size_t seed = 0;
    for (; sw_store_get_stats(store).expired_chunks < 20; seed++) {
        assert_int_equal(store_seeded(store, seed, ROWS).status, SW_OK);
        assert_int_equal(sw_store_maintain(store, &error), SW_OK);
    }
    assert_int_equal(sw_store_seal(store, &error), SW_OK);
    assert_int_equal(sw_store_maintain(store, &error), SW_OK);
    assert_true(sw_store_get_stats(store).chunk_bytes > CAPACITY / 2);
    size_t history = count_stored(store);

    const sw_files *files = disk_files(disk);
    int file = -1;
    assert_int_equal(files->open(files, "/filler", SW_OPEN_REPLACE, &file), 0);
    assert_int_not_equal(files->write(files, file, 0, sw_slice_of(filler, sizeof filler)), 0);
    files->close(files, file);
    assert_int_equal(store_seeded(store, seed, ROWS).status, SW_ERR_IO);
    assert_int_equal(sw_store_close(store, &error), SW_OK);
    store = open_on(disk);
    assert_int_equal(sw_store_check_ready(store, &error), SW_ERR_IO);
    assert_int_equal(count_stored(store), history);

    assert_int_equal(files->remove(files, "/filler"), 0);
    assert_int_equal(sw_store_check_ready(store, &error), SW_OK);
    assert_int_equal(store_seeded(store, seed, ROWS).status, SW_OK);
    assert_int_equal(sw_store_close(store, &error), SW_OK);
    disk_destroy(disk);
}

static void one_tenant_cannot_shut_others_out_of_the_inbox_or_the_symbols(void **state)
{
    (void)state;
    static const uint8_t content[4000];
    simulated_disk *disk = disk_create();
    disk_set_capacity(disk, CAPACITY);
    disk_tell_space(disk);
    sw_store *store = open_on(disk);
    sw_blobs *blobs = sw_source_blobs(sw_store_source(store));
    const sw_blob_kind kinds[] = {SW_BLOBS_INBOX, SW_BLOBS_SYMBOLS};
    for (size_t i = 0; i < SW_COUNT(kinds); i++) {
        sw_status status = SW_OK;
        for (size_t n = 0; status == SW_OK; n++)
            status = sw_blobs_put(blobs, (sw_blob_key){sw_text("noisy"), kinds[i], sw_path_make("%zu", n).text},
                                  sw_slice_of(content, sizeof content), &error);
        assert_int_equal(status, kinds[i] == SW_BLOBS_INBOX ? SW_ERR_BUSY : SW_ERR_LIMIT);
        assert_int_equal(sw_blobs_put(blobs, (sw_blob_key){sw_text("quiet"), kinds[i], "one"},
                                      sw_slice_of(content, sizeof content), &error),
                         SW_OK);
    }
    assert_int_equal(sw_store_close(store, &error), SW_OK);
    disk_destroy(disk);
}

static void run_for(sw_trusted_clock *clock, int64_t *system_ns, int64_t duration_ns)
{
    sw_trusted_clock_advance(clock, 0, *system_ns);
    for (; duration_ns > 0; duration_ns -= SW_SECOND)
        sw_trusted_clock_advance(clock, SW_SECOND, *system_ns += SW_SECOND);
}

static void a_jump_is_trusted_once_it_has_lasted(void **state)
{
    (void)state;
    const int64_t jumps_ns[] = {MONTH, -MONTH, SW_MINUTE, -SW_MINUTE};
    for (size_t i = 0; i < SW_COUNT(jumps_ns); i++) {
        int64_t wait_ns = SW_MIN(llabs(jumps_ns[i]), SW_HOUR);
        int64_t system_ns = 600 * MONTH;
        sw_trusted_clock clock = {.time_ns = system_ns};
        for (int moments = 0; moments < 3; moments++) {
            system_ns += jumps_ns[i];
            run_for(&clock, &system_ns, wait_ns - SW_SECOND);
            assert_int_equal(clock.time_ns, system_ns -= jumps_ns[i]);
            run_for(&clock, &system_ns, SW_SECOND);
        }
        system_ns += jumps_ns[i];
        run_for(&clock, &system_ns, wait_ns - SW_SECOND);
        /* A larger one does not ride on it. */
        system_ns += 12 * jumps_ns[i];
        run_for(&clock, &system_ns, SW_SECOND);
        assert_int_equal(clock.time_ns, system_ns - 12 * jumps_ns[i]);
    }
}

static void after_a_month_of_downtime_data_expires_even_across_restarts(void **state)
{
    (void)state;
    simulated_disk *disk = disk_create();
    sw_store *store = open_on(disk);
    assert_int_equal(store_seeded(store, 0, ROWS).status, SW_OK);
    assert_int_equal(sw_store_close(store, &error), SW_OK);
    sw_clock_skip(MONTH + SW_DAY);
    for (int runs = 0; runs < 4; runs++) {
        store = open_on(disk);
        assert_int_equal(count_stored(store), runs < 3);
        sw_trusted_clock clock = sw_trusted_clock_read();
        int64_t system_ns = sw_clock_now();
        run_for(&clock, &system_ns, 21 * SW_MINUTE);
        sw_clock_skip(21 * SW_MINUTE);
        sw_trusted_clock_resume(clock);
        assert_int_equal(sw_store_close(store, &error), SW_OK);
    }
    disk_destroy(disk);
}

static void the_narrowest_rule_of_retention_wins(void **state)
{
    (void)state;
    const char *const texts[] = {"shop/pay=4", "*/pay=3", "shop=2", "vault=0", "game/a=b/c=9"};
    sw_retention_rule rules[SW_COUNT(texts)];
    for (size_t i = 0; i < SW_COUNT(texts); i++)
        assert_int_equal(sw_retention_rule_parse(texts[i], &rules[i], &error), SW_OK);
    sw_store_options options = {
        .retention_ns = 5 * SW_SECOND, .retention_rules = rules, .retention_rule_count = SW_COUNT(rules)};
    const struct {
        const char *tenant, *service;
        int64_t seconds, longest;
    } cases[] = {{"shop", "pay", 4, 4},
                 {"shop", "web", 2, 4},
                 {"vault", "pay", 3, 0},
                 {"game", "a=b/c", 9, 9},
                 {"other", "web", 5, 5}};
    for (size_t i = 0; i < SW_COUNT(cases); i++) {
        assert_int_equal(sw_retention_of(&options, sw_text(cases[i].tenant), sw_text(cases[i].service)),
                         cases[i].seconds * SW_SECOND);
        assert_int_equal(sw_retention_longest(&options, sw_text(cases[i].tenant)), cases[i].longest * SW_SECOND);
    }
}

static void the_record_of_removals_is_bounded_and_forgets_no_time(void **state)
{
    (void)state;
    sw_removals removals = {.lock = PTHREAD_MUTEX_INITIALIZER};
    const int64_t count = 3 * (int64_t)SW_REMOVED_SERVICES_MAX;
    for (int64_t i = 0; i < count; i++) {
        sw_removed_spans spans = {1, {{10 * i, 10 * i}}};
        assert_true(sw_removals_note(&removals, sw_text("shop"), sw_text(sw_path_make("job-%d", (int)i).text), &spans));
    }
    assert_true(removals.table.names.keys.count <= SW_REMOVED_SERVICES_MAX);
    for (int64_t i = 0; i < count; i += 97) {
        sw_removed_table found = {0};
        assert_true(sw_removals_find(&removals, sw_text("sho"), 0, INT64_MAX, &found) && found.names.keys.count == 0);
        assert_true(sw_removals_find(&removals, sw_text("shop"), 10 * i, 10 * i + 1, &found));
        assert_int_equal(found.names.keys.count, 1);
        sw_slice name = found.names.keys.items[0];
        assert_true(sw_slice_is(name, sw_path_make("job-%d", (int)i).text) || (name.size == 0 && i < count - 2000));
        sw_removed_table_free(&found);
    }
    sw_removed_table_free(&removals.table);
}

static void write_text(const char *root, const char *folder, const char *name, const char *text)
{
    assert_int_equal(sw_files_make_directories(&sw_real_files, sw_path_make("%s/%s", root, folder).text, &error),
                     SW_OK);
    FILE *file = fopen(sw_path_make("%s/%s/%s", root, folder, name).text, "we");
    assert_true(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *place)
{
    (void)facts, (void)kind, (void)place;
    return remove(path);
}

static void the_lowest_limit_of_the_control_groups_counts(void **state)
{
    (void)state;
    char root[] = "/tmp/stackwell-cgroups-XXXXXX";
    assert_non_null(mkdtemp(root));
    assert_int_equal(sw_cgroup_memory_limit(root), UINT64_MAX);
    write_text(root, ".", "mountinfo",
               sw_path_make("1 1 0:1 / %s/v2 rw shared:4 - cgroup2 cgroup2 rw\n"
                            "2 1 0:2 /docker/one %s/v1 rw - cgroup cgroup rw,cpu,memory\n",
                            root, root)
                   .text);
    write_text(root, ".", "cgroup", "4:cpu,memory:/docker/one/job\n3:pids:/other\n0::/pods/one\n");
    write_text(root, "v2/pods/one", "memory.max", "max\n");
    write_text(root, "v2/pods/two", "memory.max", "1\n");
    assert_int_equal(sw_cgroup_memory_limit(root), UINT64_MAX);
    const char *const limits[][3] = {
        {"v2/pods/one", "memory.max", "900\n"},   {"v2/pods", "memory.max", "800\n"},
        {"v2", "memory.high", "700\n"},           {"v1/job", "memory.limit_in_bytes", "600\n"},
        {"v1", "memory.limit_in_bytes", "500\n"}, {"v1", "memory.stat", "cache 1\nhierarchical_memory_limit 400\n"}};
    for (size_t i = 0; i < SW_COUNT(limits); i++) {
        write_text(root, limits[i][0], limits[i][1], limits[i][2]);
        assert_int_equal(sw_cgroup_memory_limit(root), 900 - 100 * i);
    }
    assert_int_equal(nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS), 0);
}

static void a_burst_that_outruns_removal_is_refused_until_that_catches_up(void **state)
{
    (void)state;
    simulated_disk *disk = disk_create();
    sw_store_options options = sw_store_options_default("/data", (size_t)1 << 30);
    options.files = disk_files(disk);
    options.background = false;
    options.disk_bytes_max = 1 << 20;
    sw_store *store = NULL;
    assert_int_equal(sw_store_open(&options, &store, &error), SW_OK);
    assert_int_equal(sw_store_maintain(store, &error), SW_OK);

    size_t seed = 0;
    sw_status status = SW_OK;
    while ((status = store_seeded(store, seed, 5 * (size_t)ROWS).status) == SW_OK) {
        assert_in_range(sw_store_get_stats(store).journal_bytes, 0, 10 << 20);
        seed++;
    }
    assert_int_equal(status, SW_ERR_BUSY);
    assert_true(sw_store_get_stats(store).journal_bytes > 9 << 20);
    for (int round = 0; round < 2; round++)
        assert_int_equal(sw_store_maintain(store, &error), SW_OK);
    assert_int_equal(store_seeded(store, seed, ROWS).status, SW_OK);
    assert_int_equal(sw_store_close(store, &error), SW_OK);
    disk_destroy(disk);
}

int main(void)
{
    sw_log_set_level(SW_LOG_OFF);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_burst_that_outruns_removal_is_refused_until_that_catches_up),
        cmocka_unit_test(a_small_disk_never_fills_and_a_filled_one_costs_no_history),
        cmocka_unit_test(one_tenant_cannot_shut_others_out_of_the_inbox_or_the_symbols),
        cmocka_unit_test(a_jump_is_trusted_once_it_has_lasted),
        cmocka_unit_test(after_a_month_of_downtime_data_expires_even_across_restarts),
        cmocka_unit_test(the_narrowest_rule_of_retention_wins),
        cmocka_unit_test(the_record_of_removals_is_bounded_and_forgets_no_time),
        cmocka_unit_test(the_lowest_limit_of_the_control_groups_counts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
