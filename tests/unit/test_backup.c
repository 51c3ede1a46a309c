/* Backups of a store that goes on working, and backups that fail. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <stdlib.h>

#include "base/log.h"
#include "store/backup.h"
#include "store_life.h"

static void keep_working(void *store)
{
    sw_error error;
    sw_recording *reading = counter_reading(READINGS);
    assert_int_equal(sw_sink_apply_and_wait(sw_store_sink(store), reading).status, SW_OK);
    sw_recording_destroy(reading);
    assert_int_equal(store_seeded(store, UPLOADS, ROWS).status, SW_OK);
    assert_int_equal(
        sw_blobs_move(sw_source_blobs(sw_store_source(store)), report_key(SW_BLOBS_INBOX), SW_BLOBS_REPORTS, &error),
        SW_OK);
    assert_int_equal(sw_store_seal(store, &error), SW_OK);
    assert_int_equal(sw_store_compact(store, &error), SW_OK);
    assert_int_equal(store_seeded(store, UPLOADS + 1, ROWS).status, SW_OK);
    assert_int_equal(sw_store_seal(store, &error), SW_OK);
}

static void a_backup_is_whole_at_whichever_step_the_store_seals_and_compacts(void **state)
{
    (void)state;
    long step = 0;
    for (bool reached = true; reached; step++) {
        life run = life_begin();
        sw_error error;
        sw_store *store = life_work(&run);
        sw_upload fifth = {.number = 3, .identity = run.recordings[4]->identity};
        assert_int_equal(sw_store_sink(store)->delete_uploads(sw_store_sink(store), sw_text(SW_DEFAULT_TENANT),
                                                              sw_text("even"), &fifth, 1, &error),
                         SW_OK);
        assert_int_equal(sw_blobs_move(sw_source_blobs(sw_store_source(store)), report_key(SW_BLOBS_REPORTS),
                                       SW_BLOBS_INBOX, &error),
                         SW_OK);
        disk_interrupt_after(run.disk, step, keep_working, store);
        assert_int_equal(sw_store_back_up(run.options.files, "/data", "/copy", &(sw_backup_report){0}, &error), SW_OK);
        reached = disk_interrupt_after(run.disk, 0, NULL, NULL);
        life_kill(&run, store);
        disk_lose_power(run.disk);

        run.options.directory = "/copy";
        store = life_open(&run);
        stored_contents *contents = read_stored(store, ROWS);
        assert_int_equal(contents->altered + contents->damaged, 0);
        for (size_t seed = 0; seed < UPLOADS + 2; seed++) {
            bool kept = seed != DELETED && seed != 4;
            assert_in_range(contents->copies[seed], kept && seed < UPLOADS, kept);
        }
        free(contents);
        assert_true(sw_blobs_find(sw_source_blobs(sw_store_source(store)), report_key(SW_BLOBS_INBOX), NULL) ||
                    sw_blobs_find(sw_source_blobs(sw_store_source(store)), report_key(SW_BLOBS_REPORTS), NULL));
        /* The baseline is that of the last reading in the copy, whichever that is. */
        sw_recording *reading = counter_reading(READINGS + 1);
        assert_int_equal(sw_sink_apply_and_wait(sw_store_sink(store), reading).status, SW_OK);
        sw_recording_destroy(reading);
        assert_int_equal(counter_total(store), 100);
        assert_int_equal(sw_store_close(store, &error), SW_OK);
        life_end(&run);
    }
    print_message("%ld cases\n", step - 1);
    assert_true(step > 50);
}

static void a_backup_that_fails_at_any_step_cannot_pass_for_a_whole_one(void **state)
{
    (void)state;
    long step = 0;
    for (bool reached = true; reached; step++) {
        life run = life_begin();
        life_kill(&run, life_work(&run));
        disk_fail_after(run.disk, step, 1);
        sw_status status =
            sw_store_back_up(run.options.files, "/data", "/copy", &(sw_backup_report){0}, &(sw_error){0});
        reached = disk_fail_after(run.disk, 0, 0);
        assert_int_equal(status == SW_OK, !reached);
        disk_lose_power(run.disk);
        run.options.directory = "/copy";
        sw_store *store = NULL;
        if (!reached || disk_count_files(run.disk, "/copy/") > 0)
            assert_int_equal(sw_store_open(&run.options, &store, &(sw_error){0}), reached ? SW_ERR_CORRUPT : SW_OK);
        if (store)
            life_check_survivors(&run, store);
        life_end(&run);
    }
    print_message("%ld cases\n", step - 1);
}

int main(void)
{
    sw_log_set_level(SW_LOG_OFF);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_backup_is_whole_at_whichever_step_the_store_seals_and_compacts),
        cmocka_unit_test(a_backup_that_fails_at_any_step_cannot_pass_for_a_whole_one),
    };
    return cmocka_run_group_tests_name("backup", tests, NULL, NULL);
}
