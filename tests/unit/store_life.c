#include "store_life.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <limits.h>
#include <stdlib.h>

#include "base/clock.h"
#include "model/finish.h"
#include "store/verify.h"

/* Thousands of short lives would spend most of their time on the sanitizer's fresh pages and stack traces. */
/* NOLINTBEGIN(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp, readability-identifier-naming) */
const char *__asan_default_options(void);
const char *__asan_default_options(void)
{
    return "quarantine_size_mb=4:malloc_context_size=4";
}
/* NOLINTEND(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp, readability-identifier-naming) */

sw_recording *counter_reading(size_t n)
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

int64_t counter_total(sw_store *store)
{
    sw_error error;
    sw_snapshot *snapshot = NULL;
    int64_t total = 0;
    assert_int_equal(
        sw_source_snapshot(sw_store_source(store), sw_text(SW_DEFAULT_TENANT), sw_text("counter"), &snapshot, &error),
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

life life_begin(void)
{
    life run = {.disk = disk_create(), .options = sw_store_options_default("/data", (size_t)1 << 30)};
    run.options.files = disk_files(run.disk);
    run.options.background = false;
    for (size_t i = 0; i < UPLOADS + READINGS; i++)
        run.recordings[i] = i < UPLOADS ? seeded_recording(i, ROWS) : counter_reading(i - UPLOADS);
    return run;
}

void life_end(life *run)
{
    for (size_t i = 0; i < UPLOADS + READINGS; i++)
        sw_recording_destroy(run->recordings[i]);
    disk_destroy(run->disk);
    sw_memory_set_limit(0);
    assert_int_equal(sw_memory_in_use(), 0);
}

static void delete_one(life *run, sw_store *store)
{
    /* The second upload of its service, unless the first was refused. */
    sw_upload upload = {.number = 2, .identity = run->recordings[DELETED]->identity};
    run->deletion_tried = run->acknowledged[0] && run->acknowledged[DELETED];
    run->deletion_acknowledged = run->deletion_tried && sw_store_sink(store)->delete_uploads(
                                                            sw_store_sink(store), sw_text(SW_DEFAULT_TENANT),
                                                            sw_text("even"), &upload, 1, &(sw_error){0}) == SW_OK;
}

sw_blob_key report_key(sw_blob_kind kind)
{
    return (sw_blob_key){sw_text(SW_DEFAULT_TENANT), kind, "crash"};
}

sw_store *life_work(life *run)
{
    sw_error error;
    sw_store *store = NULL;
    if (sw_store_open(&run->options, &store, &error) != SW_OK)
        return NULL;
    if (run->is_crowded)
        crowd_store(store);
    sw_blobs *blobs = sw_source_blobs(sw_store_source(store));
    run->report_acknowledged = sw_blobs_put(blobs, report_key(SW_BLOBS_INBOX), sw_text("dump"), &error) == SW_OK;
    sw_blobs_move(blobs, report_key(SW_BLOBS_INBOX), SW_BLOBS_REPORTS, &error);
    bool counter_in_order = true;
    for (size_t seed = 0; seed < UPLOADS; seed++) {
        run->acknowledged[seed] = sw_sink_apply_and_wait(sw_store_sink(store), run->recordings[seed]).status == SW_OK;
        if (seed % 2 == 0 && counter_in_order)
            counter_in_order =
                sw_sink_apply_and_wait(sw_store_sink(store), run->recordings[UPLOADS + seed / 2]).status == SW_OK;
        if (seed == 1 || seed == 3)
            sw_store_seal(store, &error);
        if (seed == DELETED)
            delete_one(run, store);
        if (seed == 4)
            sw_store_compact(store, &error);
    }
    return store;
}

void life_live(life *run)
{
    sw_store *store = life_work(run);
    if (store)
        sw_store_close(store, &(sw_error){0});
}

void life_kill(life *run, sw_store *store)
{
    disk_fail_after(run->disk, 0, LONG_MAX);
    sw_store_close(store, &(sw_error){0});
    disk_fail_after(run->disk, 0, 0);
}

sw_store *life_open(const life *run)
{
    sw_store *store = NULL;
    assert_int_equal(sw_store_open(&run->options, &store, &(sw_error){0}), SW_OK);
    return store;
}

static void count_problem(void *context, const char *path, const char *problem)
{
    (void)context;
    assert_true(path[0] && problem[0]);
}

uint64_t life_count_problems(const life *run)
{
    sw_verify_report report;
    assert_int_equal(
        sw_store_verify(run->options.directory, run->options.files, count_problem, NULL, &report, &(sw_error){0}),
        SW_OK);
    return report.problems;
}

void life_check_survivors(life *run, sw_store *store)
{
    sw_error error;
    assert_true(!run->report_acknowledged ||
                sw_blobs_find(sw_source_blobs(sw_store_source(store)), report_key(SW_BLOBS_INBOX), NULL) ||
                sw_blobs_find(sw_source_blobs(sw_store_source(store)), report_key(SW_BLOBS_REPORTS), NULL));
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
        assert_int_equal(sw_sink_apply_and_wait(sw_store_sink(store), reading).status, SW_OK);
        sw_recording_destroy(reading);
    }
    assert_int_equal(counter_total(store), 30);
    contents = read_stored(store, ROWS);
    assert_int_equal(contents->total, UPLOADS);
    free(contents);
    assert_int_equal(sw_store_close(store, &error), SW_OK);
    assert_int_equal(life_count_problems(run), 0);
}
