/* One life of a store (upload, seal, delete, compact, stop) is run again and again, with a fault at each step in turn.
 * Afterwards all that was acknowledged is there once and whole, and sending everything again doubles nothing. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <limits.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "model/finish.h"
#include "simulated_disk.h"
#include "store/partition.h"
#include "store/verify.h"
#include "stored_recordings.h"

#define ROWS 2
#define UPLOADS 6
#define DELETED 2
#define READINGS 3

typedef struct {
    simulated_disk *disk;
    sw_store_options options;
    sw_recording *recordings[UPLOADS + READINGS]; /* made beforehand, so that no fault hits their making */
    bool acknowledged[UPLOADS];
    bool deletion_tried;
    bool deletion_acknowledged;
} life;

/* The nth reading of a cumulative counter: 100, 110, 130. */
static sw_recording *counter_reading(size_t n)
{
    sw_recording *recording = sw_recording_create();
    sw_error error;
    size_t column = 0;
    sw_sample_type type = {.name = sw_text("alloc_space"), .kind = SW_KIND_CUMULATIVE};
    assert_int_equal(sw_recording_add_type(recording, type, &column, &error), SW_OK);
    sw_row row = sw_row_blank(SW_TABLE_SAMPLES);
    row.cells[column] = (int64_t)(100 + 5 * n * (n + 1));
    sw_recording_add(recording, &row);
    recording->start_ns = (1700000000 + (int64_t)n) * SW_SECOND;
    sw_upload_options options = sw_upload_options_default(sw_text(SW_DEFAULT_TENANT), sw_clock_now());
    options.service = sw_text("counter");
    assert_int_equal(
        sw_recording_finish(recording, &options, sw_identity_add_number((sw_identity){0}, (int64_t)n), &error), SW_OK);
    return recording;
}

static int64_t counter_total(sw_store *store)
{
    sw_error error;
    sw_snapshot *snapshot = NULL;
    int64_t total = 0;
    assert_int_equal(sw_store_snapshot(store, sw_text(SW_DEFAULT_TENANT), sw_text("counter"), &snapshot, &error),
                     SW_OK);
    for (size_t i = 0; i < snapshot->segment_count; i++) {
        const sw_block *block = NULL;
        assert_int_equal(sw_segment_open_block(snapshot->segments[i], 0, &block, &error), SW_OK);
        for (size_t position = 0; position < block->count; position++)
            total += block->totals[0][position];
    }
    sw_snapshot_release(snapshot);
    return total;
}

static life begin_life(void)
{
    life run = {.disk = disk_create(), .options = sw_store_options_default("/data", (size_t)1 << 30)};
    run.options.files = disk_files(run.disk);
    run.options.background = false;
    for (size_t i = 0; i < UPLOADS + READINGS; i++)
        run.recordings[i] = i < UPLOADS ? seeded_recording(i, ROWS) : counter_reading(i - UPLOADS);
    return run;
}

static void end_life(life *run)
{
    for (size_t i = 0; i < UPLOADS + READINGS; i++)
        sw_recording_destroy(run->recordings[i]);
    disk_destroy(run->disk);
    assert_int_equal(sw_memory_in_use(), 0);
}

static void delete_one(life *run, sw_store *store)
{
    /* The second upload of its service, unless the first was refused. */
    sw_upload upload = {.number = 2, .identity = run->recordings[DELETED]->identity};
    run->deletion_tried = run->acknowledged[0] && run->acknowledged[DELETED];
    run->deletion_acknowledged =
        run->deletion_tried &&
        sw_store_delete(store, sw_text(SW_DEFAULT_TENANT), sw_text("even"), &upload, 1, &(sw_error){0}) == SW_OK;
}

static void live(life *run)
{
    sw_error error;
    sw_store *store = NULL;
    if (sw_store_open(&run->options, &store, &error) != SW_OK)
        return;
    bool counter_in_order = true;
    for (size_t seed = 0; seed < UPLOADS; seed++) {
        run->acknowledged[seed] = sw_store_apply_and_wait(store, run->recordings[seed]).status == SW_OK;
        if (seed % 2 == 0 && counter_in_order)
            counter_in_order = sw_store_apply_and_wait(store, run->recordings[UPLOADS + seed / 2]).status == SW_OK;
        if (seed == 1 || seed == 3)
            sw_store_seal(store, &error);
        if (seed == DELETED)
            delete_one(run, store);
        if (seed == 4)
            sw_store_compact(store, &error);
    }
    sw_store_close(store, &error);
}

static void count_problem(void *context, const char *path, const char *problem)
{
    (void)context;
    assert_true(path[0] && problem[0]);
}

static uint64_t problems_found(const life *run)
{
    sw_verify_report report;
    assert_int_equal(sw_store_verify("/data", run->options.files, count_problem, NULL, &report, &(sw_error){0}), SW_OK);
    return report.problems;
}

static void check_survivors(life *run)
{
    sw_error error;
    sw_store *store = NULL;
    assert_int_equal(sw_store_open(&run->options, &store, &error), SW_OK);
    stored_contents *contents = read_stored(store, ROWS);
    assert_int_equal(contents->altered + contents->damaged, 0);
    for (size_t seed = 0; seed < UPLOADS; seed++) {
        bool may_be_gone = !run->acknowledged[seed] || (seed == DELETED && run->deletion_tried);
        assert_in_range(contents->copies[seed], !may_be_gone, !(seed == DELETED && run->deletion_acknowledged));
        sw_upload_outcome outcome = store_seeded(store, seed, ROWS);
        assert_int_equal(outcome.status, SW_OK);
        assert_int_equal(outcome.duplicate, contents->copies[seed]);
    }
    free(contents);
    for (size_t n = 0; n < READINGS; n++) {
        sw_recording *reading = counter_reading(n);
        assert_int_equal(sw_store_apply_and_wait(store, reading).status, SW_OK);
        sw_recording_destroy(reading);
    }
    assert_int_equal(counter_total(store), 30);
    contents = read_stored(store, ROWS);
    assert_int_equal(contents->total, UPLOADS);
    free(contents);
    assert_int_equal(sw_store_close(store, &error), SW_OK);
    assert_int_equal(problems_found(run), 0);
}

static void fail_each_disk_call(long failures, bool lose_power)
{
    long step = 0;
    for (bool reached = true; reached; step++) {
        life run = begin_life();
        disk_fail_after(run.disk, step, failures);
        live(&run);
        reached = disk_fail_after(run.disk, 0, 0);
        if (lose_power)
            disk_lose_power(run.disk);
        check_survivors(&run);
        end_life(&run);
    }
    print_message("%ld calls failed in turn\n", step - 1);
    assert_true(step > 100);
}

static void power_is_lost_at_each_step(void **state)
{
    (void)state;
    fail_each_disk_call(LONG_MAX, true);
}

static void the_process_dies_at_each_step(void **state)
{
    (void)state;
    fail_each_disk_call(LONG_MAX, false);
}

static void the_disk_fails_for_a_while_at_each_step(void **state)
{
    (void)state;
    fail_each_disk_call(1, true);
    fail_each_disk_call(4, false);
}

static void allocations_fail_in_turn(void **state)
{
    (void)state;
    long step = 0;
    /* A stride, since the steps are many and neighbours are alike. */
    for (bool reached = true; reached; step += 13) {
        life run = begin_life();
        sw_memory_fail_after(step);
        live(&run);
        reached = sw_memory_fail_after(-1);
        check_survivors(&run);
        end_life(&run);
    }
    assert_true(step > 1000);
}

/* Damage never gives a wrong answer that claims to be whole, and never takes the other service's data. */
static void a_flipped_bit_in_a_chunk_is_reported(void **state)
{
    (void)state;
    life run = begin_life();
    live(&run);
    size_t size = 0;
    sw_path folder = sw_partition_folder(sw_text(SW_DEFAULT_TENANT), sw_text("odd"));
    uint8_t *bytes = disk_file(run.disk, sw_path_make("%s/0", folder.text).text, 0, &size);
    assert_memory_equal(bytes, "SWCHUNK", 7);
    for (size_t offset = 0; offset < size; offset += 11) {
        bytes[offset] ^= 1 << offset % 8;
        assert_true(problems_found(&run) > 0);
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
    assert_int_equal(problems_found(&run), 0);
    end_life(&run);
}

static void a_damaged_journal_record_is_reported_and_later_ones_keep_their_totals(void **state)
{
    (void)state;
    life run = begin_life();
    sw_error error;
    sw_store *store = NULL;
    size_t sizes[UPLOADS];
    assert_int_equal(sw_store_open(&run.options, &store, &error), SW_OK);
    for (size_t seed = 0; seed < UPLOADS; seed++) {
        assert_int_equal(store_seeded(store, seed, ROWS).status, SW_OK);
        disk_file(run.disk, "/journal/", 0, &sizes[seed]);
    }
    disk_fail_after(run.disk, 0, LONG_MAX);
    sw_store_close(store, &error);
    disk_fail_after(run.disk, 0, 0);
    disk_file(run.disk, "/journal/", 0, &(size_t){0})[sizes[2] - 5] ^= 4;

    assert_int_equal(problems_found(&run), 1);
    assert_int_equal(sw_store_open(&run.options, &store, &error), SW_OK);
    assert_int_equal(sw_store_seal(store, &error), SW_OK);
    stored_contents *contents = read_stored(store, ROWS);
    assert_true(contents->damaged > 0);
    assert_int_equal(contents->copies[2], 0);
    assert_int_equal(contents->total, UPLOADS - 1);
    assert_in_range(contents->altered, 0, 1); /* the later upload of that service may have lost names */
    free(contents);
    assert_int_equal(sw_store_close(store, &error), SW_OK);
    end_life(&run);
}

int main(void)
{
    sw_log_set_level(SW_LOG_OFF);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(power_is_lost_at_each_step),
        cmocka_unit_test(the_process_dies_at_each_step),
        cmocka_unit_test(the_disk_fails_for_a_while_at_each_step),
        cmocka_unit_test(allocations_fail_in_turn),
        cmocka_unit_test(a_flipped_bit_in_a_chunk_is_reported),
        cmocka_unit_test(a_damaged_journal_record_is_reported_and_later_ones_keep_their_totals),
    };
    return cmocka_run_group_tests_name("store faults", tests, NULL, NULL);
}
