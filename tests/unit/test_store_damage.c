/* Flipped bits in chunks, the journal and a ledger are reported, and the rest is served. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <limits.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "store/partition.h"
#include "store_life.h"

/* Damage never gives a wrong answer that claims to be whole, and never takes the other service's data. */
static void a_flipped_bit_in_a_chunk_is_reported(void **state)
{
    (void)state;
    life run = life_begin();
    life_live(&run);
    size_t size = 0;
    sw_path folder = sw_partition_folder(sw_text(SW_DEFAULT_TENANT), sw_text("odd"));
    uint8_t *bytes = disk_file(run.disk, sw_path_make("%s/0", folder.text).text, 0, &size);
    assert_memory_equal(bytes, "SWCHUNK", 7);
    for (size_t offset = 0; offset < size; offset++) {
        bytes[offset] ^= 1 << offset % 8;
        assert_true(life_count_problems(&run) > 0);
        sw_store *store = NULL;
        assert_int_equal(sw_store_open(&run.options, &store, &(sw_error){0}), SW_OK);
        stored_contents *contents = read_stored(store, ROWS);
        assert_int_equal(contents->altered, 0);
        assert_true(contents->damaged > 0 || contents->total == UPLOADS - 1);
        assert_int_equal(contents->copies[0] + contents->copies[4], 2);
        free(contents);
        assert_int_equal(sw_store_close(store, &(sw_error){0}), SW_OK);
        bytes[offset] ^= 1 << offset % 8;
    }
    assert_int_equal(life_count_problems(&run), 0);
    life_end(&run);
    print_message("%zu cases\n", size);
}

static size_t damage_reported(sw_store *store)
{
    stored_contents *contents = read_stored(store, ROWS);
    size_t damaged = contents->damaged;
    free(contents);
    return damaged;
}

/* Leaves the uploads in the journal. `ends` gets the offset at which each one's batch ends. */
static uint8_t *fill_journal(life *run, size_t ends[UPLOADS])
{
    sw_store *store = life_open(run);
    for (size_t seed = 0; seed < UPLOADS; seed++) {
        assert_int_equal(store_seeded(store, seed, ROWS).status, SW_OK);
        disk_file(run->disk, "/journal/", 0, &ends[seed]);
    }
    life_kill(run, store);
    return disk_file(run->disk, "/journal/", 0, &(size_t){0});
}

/* In the last batch too, which must not pass for a torn write. */
static void a_flipped_bit_in_the_journal_is_reported_and_costs_one_upload(void **state)
{
    (void)state;
    life run = life_begin();
    size_t ends[UPLOADS];
    uint8_t *bytes = fill_journal(&run, ends);
    for (size_t offset = 0, hit = 0; offset < ends[UPLOADS - 1]; offset++) {
        hit += offset == ends[hit];
        bytes[offset] ^= 1 << offset % 8;
        assert_int_equal(life_count_problems(&run), 1);
        sw_store *store = life_open(&run);
        stored_contents *contents = read_stored(store, ROWS);
        assert_true(contents->damaged > 0);
        for (size_t seed = 0; seed < UPLOADS; seed++)
            assert_in_range(contents->copies[seed], seed != hit, 1);
        free(contents);
        life_kill(&run, store);
        bytes[offset] ^= 1 << offset % 8;
    }
    assert_int_equal(life_count_problems(&run), 0);
    life_end(&run);
    print_message("%zu cases\n", ends[UPLOADS - 1]);
}

static void a_last_batch_that_lacks_its_last_sector_is_torn_and_not_damaged(void **state)
{
    (void)state;
    life run = life_begin();
    size_t ends[UPLOADS];
    uint8_t *bytes = fill_journal(&run, ends);
    size_t end = ends[UPLOADS - 1];
    size_t from = SW_MAX((end - 8) / 512 * 512, ends[UPLOADS - 2]);
    memset(bytes + from, 0, end - from);
    assert_int_equal(life_count_problems(&run), 0);
    life_end(&run);
}

static void journal_damage_is_reported_until_retention_whenever_power_is_lost(void **state)
{
    (void)state;
    long step = 0;
    for (bool reached = true; reached; step++) {
        life run = life_begin();
        run.options.retention_ns = SW_DAY;
        size_t ends[UPLOADS];
        fill_journal(&run, ends)[ends[2] - 5] ^= 4;
        sw_store *store = life_open(&run); /* which syncs the damage too */
        disk_fail_after(run.disk, step, step % 2 ? 1 : LONG_MAX);
        sw_store_close(store, &(sw_error){0});
        reached = disk_fail_after(run.disk, 0, 0);
        disk_lose_power(run.disk);

        assert_int_equal(sw_store_close(life_open(&run), &(sw_error){0}), SW_OK);
        assert_int_equal(disk_count_files(run.disk, "/journal/"), 0);
        assert_int_equal(life_count_problems(&run), 1);
        store = life_open(&run);
        assert_int_equal(sw_store_maintain(store, &(sw_error){0}), SW_OK);
        stored_contents *contents = read_stored(store, ROWS);
        assert_true(contents->damaged > 0 && contents->copies[2] == 0 && contents->total == UPLOADS - 1);
        assert_in_range(contents->altered, 0, 1); /* the later upload of that service may have lost names */
        free(contents);

        sw_clock_skip(25 * SW_HOUR);
        assert_int_equal(sw_store_maintain(store, &(sw_error){0}), SW_OK);
        assert_int_equal(damage_reported(store), 0);
        assert_int_equal(sw_store_close(store, &(sw_error){0}), SW_OK);
        assert_int_equal(life_count_problems(&run), 0);
        life_end(&run);
    }
    print_message("%ld cases\n", step - 1);
}

/* Its tombstones are lost, which must be told even after a seal has replaced it. */
static void a_damaged_ledger_stays_reported_for_its_service_alone(void **state)
{
    (void)state;
    life run = life_begin();
    life_live(&run);
    sw_path folder = sw_partition_folder(sw_text(SW_DEFAULT_TENANT), sw_text("counter"));
    disk_file(run.disk, sw_path_make("%s/ledger", folder.text).text, 0, &(size_t){0})[20] ^= 1;
    for (int start = 0; start < 2; start++) {
        sw_store *store = life_open(&run);
        assert_int_equal(sw_store_get_stats(store).damaged, 1);
        assert_int_equal(damage_reported(store), 0);
        assert_int_equal(sw_store_close(store, &(sw_error){0}), SW_OK);
        assert_int_equal(life_count_problems(&run), 1);
    }
    life_end(&run);
}

int main(void)
{
    sw_log_set_level(SW_LOG_OFF);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_flipped_bit_in_a_chunk_is_reported),
        cmocka_unit_test(a_flipped_bit_in_the_journal_is_reported_and_costs_one_upload),
        cmocka_unit_test(a_last_batch_that_lacks_its_last_sector_is_torn_and_not_damaged),
        cmocka_unit_test(journal_damage_is_reported_until_retention_whenever_power_is_lost),
        cmocka_unit_test(a_damaged_ledger_stays_reported_for_its_service_alone),
    };
    return cmocka_run_group_tests_name("store damage", tests, NULL, NULL);
}
