/* Steps of the forwarder's cursor over a real store, when reads fail, memory runs out and uploads are gone. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <errno.h>
#include <ftw.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "forward/advance.h"
#include "model/finish.h"
#include "store/store.h"

#define START_NS (1700000000 * SW_SECOND)

static char directory[64];
static sw_error error;
static sw_store *store;
static sw_advance_rules rules;

/* The read that follows `reads_left` more fails, or gives wrong bytes. */
static sw_files faulty;
static long reads_left;
static bool garbles;

static int faulty_read(const sw_files *files, int file, uint64_t offset, void *out, size_t size)
{
    int code = sw_real_files.read(files, file, offset, out, size);
    if (reads_left-- != 0)
        return code;
    memset(out, 0x55, size);
    return garbles ? code : EIO;
}

/* Also seals the head, and empties the caches. */
static void reopen_store_within(uint64_t disk_bytes_max)
{
    if (store)
        assert_int_equal(sw_store_close(store, &error), SW_OK);
    sw_store_options options = sw_store_options_default(directory, (size_t)256 << 20);
    options.files = &faulty;
    options.forwarding = true;
    options.background = false;
    options.disk_bytes_max = disk_bytes_max;
    assert_int_equal(sw_store_open(&options, &store, &error), SW_OK);
}

static void reopen_store(void)
{
    reopen_store_within(0);
}

static int set_up(void **state)
{
    (void)state;
    faulty = sw_real_files;
    faulty.read = faulty_read;
    reads_left = -1;
    rules = (sw_advance_rules){.windows = {.window_ns = SW_SECOND},
                               .messages = {.top_functions = 10, .bytes_max = 100000},
                               .bytes_max = (size_t)8 << 20};
    (void)snprintf(directory, sizeof directory, "/tmp/stackwell-advance-XXXXXX");
    assert_non_null(mkdtemp(directory));
    store = NULL;
    reopen_store();
    return 0;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status;
    (void)type;
    (void)place;
    return remove(path);
}

static int tear_down(void **state)
{
    (void)state;
    assert_int_equal(sw_store_close(store, &error), SW_OK);
    return nftw(directory, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

/* `count` samples of `value`, `apart_ns` from each other, and a pause of `value` with each. */
static void upload(int64_t value, int64_t count, int64_t apart_ns)
{
    sw_recording *recording = sw_recording_create();
    size_t column = 0;
    assert_int_equal(sw_recording_add_type(recording, (sw_sample_type){.name = sw_text("samples")}, &column, &error),
                     SW_OK);
    sw_id name = sw_recording_string(recording, sw_text("work"));
    sw_code_frame code_frame = {.function = sw_intern_function(&recording->interner, (sw_function){.name = name})};
    sw_row sample = sw_row_blank(SW_TABLE_SAMPLES);
    sample.cells[SW_SAMPLE_STACK] =
        sw_intern_stack(&recording->interner, 0, sw_intern_code_frame(&recording->interner, code_frame));
    sw_row pause = sw_row_blank(SW_TABLE_PAUSES);
    pause.cells[SW_NAME] = name;
    sample.cells[column] = pause.cells[SW_DURATION] = value;
    for (int64_t i = 0; i < count; i++) {
        sample.cells[SW_TIME] = pause.cells[SW_TIME] = (i - 1) * apart_ns;
        sw_recording_add(recording, &sample);
        sw_recording_add(recording, &pause);
    }
    sw_upload_options options = sw_upload_options_default(sw_text("t"), sw_clock_now());
    options.service = sw_text("s");
    options.start_ns = START_NS;
    assert_int_equal(sw_recording_finish(recording, &options, sw_identity_random(), &error), SW_OK);
    assert_int_equal(sw_sink_apply_and_wait(sw_store_sink(store), recording).status, SW_OK);
    sw_recording_destroy(recording);
}

typedef struct {
    sw_outbox_cursor cursor;
    int64_t samples;
    int64_t paused_ns;
    int64_t missed;
    int64_t announced; /* as missed, in messages */
    sw_sum end;        /* of the last step that had messages, as they give it */
    int steps;
    int failures;
    size_t largest_step_bytes;
} outcome;

static sw_sum position_in(const json_t *message, const char *upload_name, const char *part_name)
{
    const json_t *step = json_object_get(message, "step");
    return ((sw_sum)json_integer_value(json_object_get(step, upload_name)) << 64) +
           json_integer_value(json_object_get(step, part_name));
}

static void add_messages(outcome *sums, sw_slice messages)
{
    sw_sum previous_end = sums->end;
    sw_outbox_message message;
    for (sw_cursor at = sw_cursor_over(messages); sw_outbox_message_next(&at, &message);) {
        json_t *parsed = json_loadb((const char *)message.value.data, message.value.size, 0, NULL);
        assert_non_null(parsed);
        sums->samples += json_integer_value(json_object_get(parsed, "total"));
        sums->paused_ns += json_integer_value(json_object_get(parsed, "total_ns"));
        sums->announced += json_integer_value(json_object_get(parsed, "uploads"));
        sw_sum start = position_in(parsed, "from_upload", "from_part");
        sums->end = position_in(parsed, "until_upload", "until_part");
        assert_true(previous_end <= start && start < sums->end);
        json_decref(parsed);
    }
    sums->largest_step_bytes = SW_MAX(sums->largest_step_bytes, messages.size);
}

/* Takes up to `steps_max` more steps, each repeated if it fails. */
static outcome forward(outcome sums, int steps_max)
{
    sw_reach reach = {0};
    for (bool more = true; more && steps_max--;) {
        assert_in_range(sums.failures, 0, 1);
        sw_snapshot *snapshot = NULL;
        sw_advance advance = {0};
        sw_status status = sw_source_snapshot(sw_store_source(store), sw_text("t"), sw_text("s"), &snapshot, &error);
        if (status == SW_OK) {
            status = sw_advance_cursor(&rules, snapshot, sums.cursor, &reach, &advance, &error);
            more = status != SW_OK || advance.cursor.number < snapshot->last_number;
            sw_snapshot_release(snapshot);
        }
        sums.failures += status != SW_OK;
        if (status != SW_OK)
            continue;
        add_messages(&sums, sw_buffer_slice(&advance.messages));
        sw_buffer_free(&advance.messages);
        sums.cursor = advance.cursor;
        sums.missed += advance.missed;
        sums.steps++;
    }
    return sums;
}

static outcome forward_all(void)
{
    return forward((outcome){0}, 100000);
}

static void assert_forwarded(outcome sums, int64_t expected, int64_t missed)
{
    assert_int_equal(sums.samples, expected);
    assert_int_equal(sums.paused_ns, expected);
    assert_int_equal(sums.missed, missed);
    assert_int_equal(sums.announced, missed);
    assert_false(sums.cursor.partial);
}

static void a_backlog_goes_in_steps_of_bounded_size(void **state)
{
    (void)state;
    for (int i = 1; i <= 12; i++) {
        upload(i, i, SW_SECOND);
        if (i == 5)
            reopen_store();
    }
    assert_int_equal(forward_all().steps, 2);
    rules.bytes_max = 3000;
    outcome sums = forward_all();
    assert_forwarded(sums, 650, 0);
    assert_in_range(sums.largest_step_bytes, 1000, 3000);
}

static void one_long_upload_goes_in_parts_even_if_the_window_changes_meanwhile(void **state)
{
    (void)state;
    upload(1, 6000, 700 * SW_SECOND / 100);
    upload(10000, 3, 3000 * SW_DAY);
    outcome sums = forward((outcome){0}, 1);
    assert_true(sums.cursor.partial && sums.cursor.number == 0);
    assert_in_range(sums.samples, 1000, 5999);
    rules.windows.window_ns = 977 * SW_SECOND;
    rules.bytes_max = 0;
    assert_forwarded(forward(sums, 1000), 36000, 0);
}

static void a_failed_allocation_loses_and_repeats_nothing(void **state)
{
    (void)state;
    upload(1, 3, SW_SECOND);
    upload(10, 1, 0);
    reopen_store();
    upload(100, 2, SW_SECOND);
    for (long successes = 0, happened = true; happened; successes++) {
        sw_memory_fail_after(successes);
        outcome sums = forward_all();
        happened = sw_memory_fail_after(-1);
        assert_forwarded(sums, 213, 0);
        assert_true(happened || successes > 50);
    }
}

static void a_failed_read_holds_the_cursor_back_and_damage_does_not(void **state)
{
    (void)state;
    upload(1, 1, 0);
    upload(10, 1, 0);
    reopen_store();
    upload(100, 1, 0);
    for (int damage = 0; damage < 2; damage++) {
        garbles = damage;
        for (long reads = 0;; reads++) {
            reopen_store();
            reads_left = reads;
            outcome sums = forward_all();
            bool happened = reads_left < 0;
            reads_left = -1;
            if (!happened) {
                assert_true(reads >= 4);
                break;
            }
            assert_int_equal(sums.cursor.number, 3);
            assert_int_equal(sums.failures, !damage);
            assert_int_equal(sums.announced, sums.missed);
            if (damage)
                assert_true(sums.missed > 0 || (sums.samples == 111 && sums.paused_ns == 111));
            else
                assert_forwarded(sums, 111, 0);
            assert_true(sums.samples > 0 && sums.samples <= 111);
        }
    }
}

static void uploads_that_the_disk_cap_removed_are_counted_as_missed(void **state)
{
    (void)state;
    upload(1, 1, 0);
    upload(10, 1, 0);
    reopen_store_within(1);
    assert_int_equal(sw_store_maintain(store, &error), SW_OK);
    assert_forwarded(forward_all(), 0, 2);
    upload(100, 1, 0);
    assert_forwarded(forward_all(), 100, 2);
}

static void compaction_keeps_a_deleted_upload_until_it_is_forwarded(void **state)
{
    (void)state;
    upload(1, 1, 0);
    upload(10, 1, 0);
    reopen_store();
    sw_snapshot *snapshot = NULL;
    const sw_block *block = NULL;
    assert_int_equal(sw_source_snapshot(sw_store_source(store), sw_text("t"), sw_text("s"), &snapshot, &error), SW_OK);
    assert_int_equal(sw_segment_open_block(snapshot->segments[0], 0, &block, &error), SW_OK);
    assert_int_equal(sw_store_sink(store)->delete_uploads(sw_store_sink(store), sw_text("t"), sw_text("s"),
                                                          block->uploads, 1, &error),
                     SW_OK);
    sw_snapshot_release(snapshot);
    assert_int_equal(sw_store_compact(store, &error), SW_OK);
    assert_forwarded(forward_all(), 11, 0);
}

/* Begins an epoch, as a start of the collector does. */
static uint64_t begin_epoch(sw_outbox *outbox, const char *folder)
{
    sw_epochs_free(&rules.epochs);
    assert_int_equal(sw_epochs_begin(&rules.epochs, &sw_real_files, folder, sw_store_source(store), outbox, &error),
                     SW_OK);
    assert_int_equal(sw_epochs_save(&rules.epochs, &error), SW_OK);
    return rules.epochs.current;
}

static void a_backlog_keeps_its_epochs_over_starts_and_no_step_spans_two(void **state)
{
    (void)state;
    sw_path folder = sw_path_make("%s/forward", directory);
    sw_outbox *outbox = NULL;
    assert_int_equal(sw_outbox_open(&sw_real_files, folder.text, 1000, &outbox, &error), SW_OK);
    uint64_t epochs[3];
    for (size_t i = 0; i < 3; i++) {
        epochs[i] = begin_epoch(outbox, folder.text);
        upload(1, 1, 0);
        upload(10, 1, 0);
    }
    assert_true(epochs[0] != epochs[1] && epochs[1] != epochs[2]);
    for (int64_t i = 0; i < 6; i++)
        assert_int_equal(sw_epochs_find(&rules.epochs, sw_text("t"), sw_text("s"), i + 1).epoch, epochs[i / 2]);
    assert_int_equal(sw_epochs_find(&rules.epochs, sw_text("t"), sw_text("new"), 1).epoch, epochs[2]);
    outcome sums = forward_all();
    assert_forwarded(sums, 33, 0);
    assert_int_equal(sums.steps, 3);

    assert_int_equal(sw_outbox_add(outbox, sw_text("t"), sw_text("s"), sums.cursor, sw_text(""), &error), SW_OK);
    assert_int_equal(sw_outbox_commit(outbox, &error), SW_OK);
    begin_epoch(outbox, folder.text);
    assert_int_equal(rules.epochs.ends.count, 0);
    sw_epochs_free(&rules.epochs);
    sw_outbox_close(outbox);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    sw_log_set_level(SW_LOG_OFF);
    const struct CMUnitTest tests[] = {
        TEST(a_backlog_goes_in_steps_of_bounded_size),
        TEST(one_long_upload_goes_in_parts_even_if_the_window_changes_meanwhile),
        TEST(a_failed_allocation_loses_and_repeats_nothing),
        TEST(a_failed_read_holds_the_cursor_back_and_damage_does_not),
        TEST(uploads_that_the_disk_cap_removed_are_counted_as_missed),
        TEST(a_backlog_keeps_its_epochs_over_starts_and_no_step_spans_two),
        TEST(compaction_keeps_a_deleted_upload_until_it_is_forwarded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
