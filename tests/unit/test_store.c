#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "simulated_disk.h"
#include "store/catalog.h"
#include "store/verify.h"
#include "stored_recordings.h"

#define ROWS 12

typedef struct {
    simulated_disk *disk;
    sw_store_options options;
    sw_store *store;
    sw_error error;
} fixture;

static void open_store(fixture *f)
{
    assert_int_equal(sw_store_open(&f->options, &f->store, &f->error), SW_OK);
}

static int set_up(void **state)
{
    static fixture f;
    f = (fixture){.disk = disk_create(), .options = sw_store_options_default("/data", (size_t)1 << 30)};
    f.options.files = disk_files(f.disk);
    f.options.background = false;
    open_store(&f);
    *state = &f;
    return 0;
}

static void fail_on_problem(void *context, const char *path, const char *problem)
{
    (void)context;
    fail_msg("%s: %s", path, problem);
}

static int tear_down(void **state)
{
    fixture *f = *state;
    assert_int_equal(sw_store_close(f->store, &f->error), SW_OK);
    sw_verify_report report;
    assert_int_equal(sw_store_verify("/data", f->options.files, fail_on_problem, NULL, &report, &f->error), SW_OK);
    assert_int_equal(disk_count_files(f->disk, "/journal/"), 0);
    disk_destroy(f->disk);
    assert_int_equal(sw_memory_in_use(), 0);
    return 0;
}

static void restart(fixture *f)
{
    assert_int_equal(sw_store_close(f->store, &f->error), SW_OK);
    open_store(f);
}

static void crash(fixture *f)
{
    disk_fail_after(f->disk, 0, LONG_MAX);
    sw_store_close(f->store, &f->error);
    disk_fail_after(f->disk, 0, 0);
    disk_lose_power(f->disk);
    open_store(f);
}

static void send(fixture *f, size_t first, size_t end, bool duplicate)
{
    for (size_t seed = first; seed < end; seed++) {
        sw_upload_outcome outcome = store_seeded(f->store, seed, ROWS);
        assert_int_equal(outcome.status, SW_OK);
        assert_int_equal(outcome.duplicate, duplicate);
    }
}

static void assert_holds(fixture *f, size_t first, size_t end)
{
    stored_contents *contents = read_stored(f->store, ROWS);
    assert_int_equal(contents->damaged, 0);
    assert_int_equal(contents->altered, 0);
    assert_int_equal(contents->total, end - first);
    for (size_t seed = first; seed < end; seed++)
        assert_int_equal(contents->copies[seed], 1);
    free(contents);
}

static void seal(fixture *f)
{
    assert_int_equal(sw_store_seal(f->store, &f->error), SW_OK);
}

static void compact(fixture *f)
{
    assert_int_equal(sw_store_compact(f->store, &f->error), SW_OK);
}

static void delete_seeds(fixture *f, size_t first, size_t end)
{
    stored_contents *contents = read_stored(f->store, ROWS);
    for (size_t seed = first; seed < end; seed++)
        assert_int_equal(sw_store_sink(f->store)->delete_uploads(sw_store_sink(f->store), sw_text(SW_DEFAULT_TENANT),
                                                                 sw_text(seed % 2 ? "odd" : "even"),
                                                                 &contents->headers[seed], 1, &f->error),
                         SW_OK);
    free(contents);
}

static void every_record_kind_is_the_same_wherever_it_is_kept(void **state)
{
    fixture *f = *state;
    send(f, 0, 560, false);
    assert_holds(f, 0, 560);
    crash(f);
    assert_holds(f, 0, 560);
    seal(f);
    assert_holds(f, 0, 560);
    send(f, 560, 600, false);
    restart(f);
    assert_int_equal(sw_store_get_stats(f->store).chunks, 4);
    compact(f);
    assert_int_equal(disk_count_files(f->disk, ".chunk"), 2);
    assert_holds(f, 0, 600);
}

static void a_retry_counts_once_and_its_key_is_free_after_the_window(void **state)
{
    fixture *f = *state;
    send(f, 0, 4, false);
    send(f, 0, 4, true);
    crash(f);
    send(f, 0, 4, true);
    restart(f);
    compact(f);
    sw_clock_skip(59 * SW_MINUTE);
    assert_int_equal(sw_store_maintain(f->store, &f->error), SW_OK);
    send(f, 0, 4, true);

    sw_recording *other = seeded_recording(0, ROWS);
    other->content_hash++;
    assert_int_equal(sw_sink_apply_and_wait(sw_store_sink(f->store), other).status, SW_ERR_CONFLICT);
    sw_recording_destroy(other);
    assert_holds(f, 0, 4);

    sw_clock_skip(2 * SW_MINUTE);
    send(f, 0, 1, true);
    assert_int_equal(sw_store_maintain(f->store, &f->error), SW_OK);
    send(f, 0, 4, true);
    other = seeded_recording(0, ROWS);
    other->content_hash++;
    sw_upload_outcome outcome = sw_sink_apply_and_wait(sw_store_sink(f->store), other);
    assert_true(outcome.status == SW_OK && !outcome.duplicate);
    sw_recording_destroy(other);
}

static void deletion_applies_at_once_and_compaction_frees_the_bytes(void **state)
{
    fixture *f = *state;
    send(f, 0, 20, false);
    seal(f);
    uint64_t bytes_before = sw_store_get_stats(f->store).chunk_bytes;
    send(f, 20, 24, false);
    delete_seeds(f, 0, 22);
    assert_holds(f, 22, 24);
    crash(f);
    assert_holds(f, 22, 24);
    seal(f);
    compact(f);
    assert_true(sw_store_get_stats(f->store).chunk_bytes < bytes_before / 3);
    crash(f);
    assert_holds(f, 22, 24);
    send(f, 20, 22, false);
    assert_holds(f, 20, 24);
}

static void deleted_uploads_stay_until_they_are_forwarded(void **state)
{
    fixture *f = *state;
    f->options.forwarding = true;
    restart(f);
    send(f, 0, 1, false);
    seal(f);
    delete_seeds(f, 0, 1);
    for (int64_t forwarded = 0; forwarded <= 1; forwarded++) {
        sw_store_forwarded(f->store, sw_text(SW_DEFAULT_TENANT), sw_text("even"), forwarded);
        compact(f);
        sw_snapshot *snapshot = NULL;
        assert_int_equal(sw_source_snapshot(sw_store_source(f->store), sw_text(SW_DEFAULT_TENANT), sw_text("even"),
                                            &snapshot, &f->error),
                         SW_OK);
        assert_int_equal(sw_segment_summary(snapshot->segments[0])->upload_count, 1 - forwarded);
        sw_snapshot_release(snapshot);
    }
}

static void retention_waits_for_kafka_service_by_service(void **state)
{
    fixture *f = *state;
    f->options.forwarding = true;
    f->options.retention_ns = SW_DAY;
    restart(f);
    send(f, 0, 2, false);
    seal(f);
    sw_clock_skip(2 * SW_DAY);
    compact(f);
    assert_holds(f, 0, 2);
    sw_store_forwarded(f->store, sw_text(SW_DEFAULT_TENANT), sw_text("even"), 1);
    compact(f);
    assert_holds(f, 1, 2);
}

static void retention_counts_from_arrival_and_numbers_go_on(void **state)
{
    fixture *f = *state;
    f->options.retention_ns = 10 * SW_DAY;
    restart(f);
    send(f, 0, 4, false);
    seal(f);
    sw_clock_skip(6 * SW_DAY);
    send(f, 4, 8, false);
    seal(f);
    compact(f);
    assert_holds(f, 0, 8);
    sw_clock_skip(6 * SW_DAY);
    compact(f);
    assert_holds(f, 4, 8);
    sw_clock_skip(6 * SW_DAY);
    compact(f);
    restart(f);
    assert_int_equal(disk_count_files(f->disk, ".chunk"), 0);
    send(f, 8, 9, false);
    stored_contents *contents = read_stored(f->store, ROWS);
    assert_int_equal(contents->headers[8].number, 5);
    free(contents);
}

static void the_disk_cap_removes_the_oldest(void **state)
{
    fixture *f = *state;
    send(f, 0, 20, false);
    restart(f);
    sw_clock_skip(SW_SECOND);
    uint64_t older_bytes = sw_store_get_stats(f->store).chunk_bytes;
    send(f, 20, 40, false);
    seal(f);
    /* Each of the two services is also charged a block for its chunk, its ledger and its folder. */
    f->options.disk_bytes_max =
        sw_store_get_stats(f->store).chunk_bytes - older_bytes + (uint64_t)2 * 3 * SW_BLOCK_BYTES + 1000;
    restart(f);
    compact(f);
    assert_holds(f, 20, 40);
}

static void a_newer_format_is_refused_and_left_alone(void **state)
{
    fixture *f = *state;
    send(f, 0, 2, false);
    assert_int_equal(sw_store_close(f->store, &f->error), SW_OK);
    assert_int_equal(sw_files_save(f->options.files, "/data/format", "STACKWEL", 3, (sw_slice){0}, &f->error), SW_OK);
    assert_int_equal(sw_store_open(&f->options, &f->store, &f->error), SW_ERR_UNSUPPORTED);
    assert_non_null(strstr(f->error.detail, "format version 3"));
    assert_int_equal(sw_files_save(f->options.files, "/data/format", "STACKWEL", 1, (sw_slice){0}, &f->error), SW_OK);
    open_store(f);
    assert_holds(f, 0, 2);
}

#define SENDERS 3
#define CONTESTED 120

typedef struct {
    sw_store *store;
    atomic_int stored;
    atomic_int refused;
    atomic_int finished;
} contest;

static void *send_all(void *context)
{
    contest *shared = context;
    for (size_t seed = 0; seed < CONTESTED; seed++) {
        sw_upload_outcome outcome = store_seeded(shared->store, seed, ROWS);
        shared->refused += outcome.status != SW_OK;
        shared->stored += !outcome.duplicate;
    }
    shared->finished++;
    return NULL;
}

static void readers_see_whole_uploads_while_racing_senders_seal_and_compact(void **state)
{
    fixture *f = *state;
    f->options.background = true;
    f->options.head_bytes_max = 200 << 10;
    restart(f);
    contest shared = {.store = f->store};
    pthread_t senders[SENDERS];
    for (size_t i = 0; i < SENDERS; i++)
        assert_int_equal(pthread_create(&senders[i], NULL, send_all, &shared), 0);
    while (shared.finished < SENDERS) {
        int acknowledged = shared.stored;
        stored_contents *contents = read_stored(f->store, ROWS);
        assert_int_equal(contents->altered + contents->damaged, 0);
        assert_in_range(contents->total, acknowledged, CONTESTED);
        free(contents);
    }
    for (size_t i = 0; i < SENDERS; i++)
        pthread_join(senders[i], NULL);
    assert_int_equal(shared.refused, 0);
    assert_int_equal(shared.stored, CONTESTED);
    assert_holds(f, 0, CONTESTED);
}

/* Requests have that many sixteenths of the limit left. */
static bool is_behind_when_short(const fixture *f, size_t limit, size_t sixteenths_left)
{
    ptrdiff_t taken = (ptrdiff_t)(limit / 16 * (12 - sixteenths_left)) - (ptrdiff_t)sw_memory_in_use();
    sw_memory_set_limit(limit);
    sw_memory_count_foreign(taken);
    bool is_behind = sw_store_sink(f->store)->is_behind(sw_store_sink(f->store));
    sw_memory_count_foreign(-taken);
    sw_memory_set_limit(0);
    return is_behind;
}

static void sealing_is_behind_while_heads_are_well_past_their_share(void **state)
{
    fixture *f = *state;
    send(f, 0, 20, false);
    size_t head_bytes = sw_store_get_stats(f->store).head_bytes;
    assert_false(sw_store_sink(f->store)->is_behind(sw_store_sink(f->store)));
    assert_false(is_behind_when_short(f, head_bytes * 5, 1));
    assert_true(is_behind_when_short(f, head_bytes * 4, 1));
    assert_false(is_behind_when_short(f, head_bytes * 56, 0));
    assert_true(is_behind_when_short(f, head_bytes * 53, 0));
    assert_int_equal(sw_store_seal(f->store, &f->error), SW_OK);
    assert_int_equal(sw_store_get_stats(f->store).head_bytes, 0);
    assert_false(is_behind_when_short(f, head_bytes * 4, 1));
}

static bool is_short_one_byte_into_the_headroom(void)
{
    sw_memory_set_limit((size_t)64 << 20);
    ptrdiff_t taken = (ptrdiff_t)(sw_share_bytes(SW_SHARE_REQUESTS) - sw_share_bytes(SW_SHARE_HEADROOM) + 1) -
                      (ptrdiff_t)sw_memory_in_use();
    sw_memory_count_foreign(taken);
    bool is_short = sw_memory_is_short();
    sw_memory_count_foreign(-taken);
    sw_memory_set_limit(0);
    return is_short;
}

static void a_sealed_head_that_a_query_keeps_is_smaller_and_takes_no_room_from_requests(void **state)
{
    fixture *f = *state;
    send(f, 0, 20, false);
    sw_snapshot *snapshot = NULL;
    assert_int_equal(sw_source_snapshot(sw_store_source(f->store), sw_text(SW_DEFAULT_TENANT), sw_text("even"),
                                        &snapshot, &f->error),
                     SW_OK);
    const sw_head *head =
        sw_catalog_find(&sw_store_source(f->store)->catalog, sw_text(SW_DEFAULT_TENANT), sw_text("even"))->open_head;
    size_t open_bytes = sw_head_bytes(head);
    assert_true(is_short_one_byte_into_the_headroom());
    seal(f);
    assert_true(sw_head_bytes(head) < open_bytes);
    assert_false(is_short_one_byte_into_the_headroom());
    sw_snapshot_release(snapshot);
    assert_true(is_short_one_byte_into_the_headroom());
    assert_holds(f, 0, 20);
}

#define STORE_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    sw_log_set_level(SW_LOG_OFF);
    const struct CMUnitTest tests[] = {
        STORE_TEST(every_record_kind_is_the_same_wherever_it_is_kept),
        STORE_TEST(a_retry_counts_once_and_its_key_is_free_after_the_window),
        STORE_TEST(deletion_applies_at_once_and_compaction_frees_the_bytes),
        STORE_TEST(deleted_uploads_stay_until_they_are_forwarded),
        STORE_TEST(retention_waits_for_kafka_service_by_service),
        STORE_TEST(retention_counts_from_arrival_and_numbers_go_on),
        STORE_TEST(the_disk_cap_removes_the_oldest),
        STORE_TEST(sealing_is_behind_while_heads_are_well_past_their_share),
        STORE_TEST(a_sealed_head_that_a_query_keeps_is_smaller_and_takes_no_room_from_requests),
        STORE_TEST(a_newer_format_is_refused_and_left_alone),
        STORE_TEST(readers_see_whole_uploads_while_racing_senders_seal_and_compact),
    };
    return cmocka_run_group_tests_name("store", tests, NULL, NULL);
}
