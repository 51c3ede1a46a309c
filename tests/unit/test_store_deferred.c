/* Deferred heads, whose symbols and rows stay in the journal, keep every promise that the others do. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <limits.h>
#include <stdlib.h>

#include "base/log.h"
#include "store/catalog.h"
#include "store_life.h"

#define MANY_ROWS 40

static size_t body_bytes(sw_store *store)
{
    return sw_store_source(store)->catalog.shared.body_bytes;
}

static void send_seeds(sw_store *store, size_t first, size_t end, size_t rows)
{
    for (size_t seed = first; seed < end; seed++)
        assert_int_equal(store_seeded(store, seed, rows).status, SW_OK);
}

static void check_whole(sw_store *store, size_t count, size_t rows)
{
    stored_contents *contents = read_stored(store, rows);
    assert_int_equal(contents->altered + contents->damaged, 0);
    assert_int_equal(contents->total, count);
    free(contents);
}

static sw_store *open_crowded(const life *run)
{
    sw_store *store = life_open(run);
    crowd_store(store);
    return store;
}

static void finish(life *run, sw_store *store)
{
    assert_int_equal(sw_store_close(store, &(sw_error){0}), SW_OK);
    assert_int_equal(life_count_problems(run), 0);
    life_end(run);
}

static void every_table_reads_the_same_deferred_replayed_and_sealed(void **state)
{
    (void)state;
    life run = life_begin();
    sw_store *store = open_crowded(&run);
    send_seeds(store, 0, 30, MANY_ROWS);
    assert_true(body_bytes(store) > 0);
    check_whole(store, 30, MANY_ROWS);
    assert_true(store_seeded(store, 7, MANY_ROWS).duplicate);
    life_kill(&run, store);
    disk_lose_power(run.disk);
    store = life_open(&run);
    check_whole(store, 30, MANY_ROWS);
    assert_int_equal(sw_store_seal(store, &(sw_error){0}), SW_OK);
    assert_int_equal(body_bytes(store), 0);
    check_whole(store, 30, MANY_ROWS);
    finish(&run, store);
}

static sw_snapshot *snapshot_of_even(sw_store *store)
{
    sw_snapshot *snapshot = NULL;
    assert_int_equal(sw_source_snapshot(sw_store_source(store), sw_text(SW_DEFAULT_TENANT), sw_text("even"), &snapshot,
                                        &(sw_error){0}),
                     SW_OK);
    return snapshot;
}

static void the_journal_stays_while_a_query_may_read_a_sealed_head(void **state)
{
    (void)state;
    life run = life_begin();
    sw_store *store = open_crowded(&run);
    send_seeds(store, 0, 4, ROWS);
    sw_snapshot *snapshot = snapshot_of_even(store);
    sw_journal *journal = sw_store_source(store)->catalog.shared.journal;
    journal->advance(journal);
    send_seeds(store, 4, 6, ROWS);
    assert_int_equal(sw_store_seal(store, &(sw_error){0}), SW_OK);
    const sw_symbols *symbols = NULL;
    assert_int_equal(sw_segment_symbols(snapshot->segments[0], SW_SYMBOLS_ALL, &symbols, &(sw_error){0}), SW_OK);
    assert_int_equal(journal->stats(journal).start, 1);
    sw_snapshot_release(snapshot);
    assert_int_equal(sw_store_seal(store, &(sw_error){0}), SW_OK);
    assert_true(journal->stats(journal).start > 1);
    finish(&run, store);
}

static void a_head_that_queries_keep_reading_is_sealed(void **state)
{
    (void)state;
    life run = life_begin();
    sw_store *store = open_crowded(&run);
    send_seeds(store, 0, 8, ROWS);
    for (int reads = 1; reads <= 4; reads++) {
        check_whole(store, 8, ROWS);
        assert_int_equal(sw_store_maintain(store, &(sw_error){0}), SW_OK);
        assert_int_equal(sw_store_get_stats(store).seals, reads < 4 ? 0 : 2);
    }
    finish(&run, store);
}

static void a_busy_service_gets_its_symbols_into_memory(void **state)
{
    (void)state;
    life run = life_begin();
    sw_store *store = open_crowded(&run);
    send_seeds(store, 0, 20, ROWS);
    assert_int_equal(sw_store_seal(store, &(sw_error){0}), SW_OK);
    send_seeds(store, 20, 24, ROWS);
    assert_int_equal(body_bytes(store), 0);
    check_whole(store, 24, ROWS);
    finish(&run, store);
}

static void a_damaged_body_is_reported_and_costs_one_upload(void **state)
{
    (void)state;
    life run = life_begin();
    sw_store *store = open_crowded(&run);
    send_seeds(store, 0, 5, ROWS);
    size_t size = 0;
    uint8_t *bytes = disk_file(run.disk, "/journal/", 0, &size);
    bytes[size - 1] ^= 1;
    stored_contents *contents = read_stored(store, ROWS);
    assert_true(contents->damaged > 0 && contents->altered == 0);
    free(contents);

    assert_int_equal(sw_store_seal(store, &(sw_error){0}), SW_OK);
    contents = read_stored(store, ROWS);
    assert_int_equal(contents->total, 5);
    assert_int_equal(contents->altered, 1);
    assert_int_equal(contents->headers[4].losses.left_out_uploads, 1);
    free(contents);
    assert_int_equal(sw_store_close(store, &(sw_error){0}), SW_OK);
    life_end(&run);
}

static void fail_each_disk_call(long failures)
{
    long step = 0;
    for (bool reached = true; reached; step++) {
        life run = life_begin();
        run.is_crowded = true;
        disk_fail_after(run.disk, step, failures);
        life_live(&run);
        reached = disk_fail_after(run.disk, 0, 0);
        disk_lose_power(run.disk);
        life_check_survivors(&run, life_open(&run));
        life_end(&run);
    }
    assert_true(step > 100);
}

static void power_is_lost_at_each_step(void **state)
{
    (void)state;
    fail_each_disk_call(LONG_MAX);
}

static void each_call_fails_alone(void **state)
{
    (void)state;
    fail_each_disk_call(1);
}

static void each_allocation_of_storing_and_sealing_fails_in_turn(void **state)
{
    (void)state;
    long step = 0;
    for (bool reached = true; reached; step++) {
        life run = life_begin();
        sw_store *store = open_crowded(&run);
        sw_memory_fail_after(step);
        size_t stored = 0;
        for (size_t seed = 0; seed < 4; seed += 2)
            stored += sw_sink_apply_and_wait(sw_store_sink(store), run.recordings[seed]).status == SW_OK;
        sw_store_seal(store, &(sw_error){0});
        reached = sw_memory_fail_after(-1);
        check_whole(store, stored, ROWS);
        finish(&run, store);
    }
    assert_true(step > 100);
}

int main(void)
{
    sw_log_set_level(SW_LOG_OFF);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_table_reads_the_same_deferred_replayed_and_sealed),
        cmocka_unit_test(the_journal_stays_while_a_query_may_read_a_sealed_head),
        cmocka_unit_test(a_head_that_queries_keep_reading_is_sealed),
        cmocka_unit_test(a_busy_service_gets_its_symbols_into_memory),
        cmocka_unit_test(a_damaged_body_is_reported_and_costs_one_upload),
        cmocka_unit_test(power_is_lost_at_each_step),
        cmocka_unit_test(each_call_fails_alone),
        cmocka_unit_test(each_allocation_of_storing_and_sealing_fails_in_turn),
    };
    return cmocka_run_group_tests_name("deferred heads", tests, NULL, NULL);
}
