#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/log.h"
#include "forward/outbox.h"

#define FIRST_BATCH "0000000000000001.batch"

static char directory[64];
static sw_error error;

/* Real files, of which the call that follows `calls_left` more fails; and all later ones too if `crashes`. */
static sw_files faulty;
static long calls_left;
static bool crashes;
static bool failed;

static bool fails(void)
{
    bool now = calls_left-- == 0 || (failed && crashes);
    failed |= now;
    return now;
}

static int faulty_open(const sw_files *files, const char *path, sw_open_mode mode, int *file)
{
    return fails() ? EIO : sw_real_files.open(files, path, mode, file);
}

static int faulty_write(const sw_files *files, int file, uint64_t offset, sw_slice bytes)
{
    if (!fails())
        return sw_real_files.write(files, file, offset, bytes);
    (void)sw_real_files.write(files, file, offset, sw_slice_of(bytes.data, bytes.size / 2));
    return ENOSPC;
}

static int faulty_sync(const sw_files *files, int file)
{
    (void)files;
    (void)file;
    return fails() ? EIO : 0;
}

static int faulty_sync_directory(const sw_files *files, const char *path)
{
    (void)files;
    (void)path;
    return fails() ? EIO : 0;
}

static int faulty_rename(const sw_files *files, const char *from, const char *to)
{
    return fails() ? EIO : sw_real_files.rename(files, from, to);
}

static int faulty_remove(const sw_files *files, const char *path)
{
    return fails() ? EIO : sw_real_files.remove(files, path);
}

/* Negative turns it off. Returns whether the previous fault happened. */
static bool fail_after(long calls, bool crash)
{
    bool happened = failed;
    calls_left = calls;
    crashes = crash;
    failed = false;
    return happened;
}

static sw_path path_of(const char *name)
{
    return sw_path_make("%s/%s", directory, name);
}

static size_t count_files(bool remove_them)
{
    sw_key_set names = {0};
    assert_int_equal(sw_real_files.list(&sw_real_files, directory, &names), 0);
    size_t count = names.keys.count;
    for (size_t i = 0; remove_them && i < count; i++)
        assert_int_equal(unlink(path_of((const char *)names.keys.items[i].data).text), 0);
    sw_key_set_free(&names);
    return count;
}

static int set_up(void **state)
{
    (void)state;
    faulty = sw_real_files;
    faulty.open = faulty_open;
    faulty.write = faulty_write;
    faulty.sync = faulty_sync;
    faulty.sync_directory = faulty_sync_directory;
    faulty.rename = faulty_rename;
    faulty.remove = faulty_remove;
    fail_after(-1, false);
    (void)snprintf(directory, sizeof directory, "/tmp/stackwell-outbox-XXXXXX");
    return mkdtemp(directory) ? 0 : -1;
}

static int tear_down(void **state)
{
    (void)state;
    count_files(true);
    return rmdir(directory);
}

static sw_outbox *reopen(sw_outbox *previous, uint64_t bytes_max)
{
    sw_outbox_close(previous);
    sw_outbox *outbox = NULL;
    assert_int_equal(sw_outbox_open(&faulty, directory, bytes_max, &outbox, &error), SW_OK);
    return outbox;
}

/* One message for each letter, of 4 bytes in all. */
static sw_slice messages_of(const char *letters)
{
    static uint8_t bytes[256];
    size_t size = 0;
    for (; *letters; letters++, size += 4)
        memcpy(bytes + size, (uint8_t[]){1, 'k', 1, (uint8_t)*letters}, 4);
    return sw_slice_of(bytes, size);
}

static sw_status add(sw_outbox *outbox, const char *service, int64_t number, const char *letters)
{
    return sw_outbox_add(outbox, sw_text("t"), sw_text(service), (sw_outbox_cursor){.number = number},
                         messages_of(letters), &error);
}

static void commit(sw_outbox *outbox, const char *service, int64_t number, const char *letters)
{
    assert_int_equal(add(outbox, service, number, letters), SW_OK);
    assert_int_equal(sw_outbox_commit(outbox, &error), SW_OK);
}

static int64_t cursor_of(sw_outbox *outbox, const char *service)
{
    return sw_outbox_get_cursor(outbox, sw_text("t"), sw_text(service)).number;
}

/* Takes and finishes every batch, and returns their letters. */
static const char *drain(sw_outbox *outbox)
{
    static char letters[64];
    size_t count = 0;
    sw_buffer batch = {0};
    while (sw_outbox_take(outbox, &batch, &error) == SW_OK) {
        sw_outbox_message message;
        for (sw_cursor at = sw_cursor_over(sw_buffer_slice(&batch)); sw_outbox_message_next(&at, &message);)
            letters[count++] = (char)message.value.data[0];
        assert_int_equal(sw_outbox_finish(outbox, sw_text(""), &error), SW_OK);
        sw_buffer_clear(&batch);
    }
    sw_buffer_free(&batch);
    assert_int_equal(sw_outbox_get_totals(outbox).messages + sw_outbox_get_totals(outbox).bytes, 0);
    letters[count] = '\0';
    return letters;
}

static void overwrite(const char *name, sw_slice content)
{
    int file = -1;
    assert_int_equal(sw_real_files.open(&sw_real_files, path_of(name).text, SW_OPEN_REPLACE, &file), 0);
    assert_int_equal(sw_real_files.write(&sw_real_files, file, 0, content), 0);
    sw_real_files.close(&sw_real_files, file);
}

static void only_what_was_committed_survives_a_restart(void **state)
{
    (void)state;
    sw_outbox *outbox = reopen(NULL, 1000);
    assert_int_equal(add(outbox, "api", 3, "ab"), SW_OK);
    assert_int_equal(cursor_of(outbox, "api"), 0);
    assert_string_equal(drain(outbox), "");
    commit(outbox, "web", 7, "c");
    sw_outbox_cursor partial = {.number = 4, .partial = true, .resume_ns = -5};
    assert_int_equal(sw_outbox_add(outbox, sw_text("t"), sw_text("api"), partial, messages_of("d"), &error), SW_OK);
    commit(outbox, "quiet", 2, "");
    assert_int_equal(add(outbox, "web", 8, "e"), SW_OK);

    outbox = reopen(outbox, 1000);
    assert_int_equal(sw_outbox_get_totals(outbox).messages, 4);
    assert_string_equal(drain(outbox), "abcd");
    outbox = reopen(outbox, 1000);
    assert_string_equal(drain(outbox), "");
    assert_int_equal(count_files(false), 1);
    sw_outbox_cursor loaded = sw_outbox_get_cursor(outbox, sw_text("t"), sw_text("api"));
    assert_true(loaded.number == 4 && loaded.partial && loaded.resume_ns == -5);
    assert_int_equal(cursor_of(outbox, "web"), 7);
    assert_int_equal(cursor_of(outbox, "quiet"), 2);
    assert_int_equal(sw_outbox_get_cursor(outbox, sw_text("other"), sw_text("web")).number, 0);
    sw_outbox_close(outbox);
}

static void room_counts_what_is_staged_and_what_is_undelivered(void **state)
{
    (void)state;
    sw_outbox *outbox = reopen(NULL, 20);
    assert_true(sw_outbox_has_room(outbox, 1000));
    commit(outbox, "api", 1, "ab");
    assert_int_equal(add(outbox, "api", 2, "c"), SW_OK);
    assert_true(sw_outbox_has_room(outbox, 8));
    assert_false(sw_outbox_has_room(outbox, 9));
    assert_string_equal(drain(outbox), "ab");
    assert_true(sw_outbox_has_room(outbox, 16));
    sw_outbox_close(outbox);
}

static void a_crash_during_a_commit_keeps_messages_and_cursor_together(void **state)
{
    (void)state;
    bool seen[2] = {false};
    for (long calls = 0, crashed = true; crashed; calls++) {
        sw_outbox *outbox = reopen(NULL, 1000);
        commit(outbox, "api", 1, "a");
        assert_int_equal(add(outbox, "api", 2, "bc"), SW_OK);
        fail_after(calls, true);
        sw_status status = sw_outbox_commit(outbox, &error);
        crashed = fail_after(-1, false);
        assert_int_equal(status, crashed ? SW_ERR_IO : SW_OK);
        assert_int_equal(cursor_of(outbox, "api"), crashed ? 1 : 2);
        assert_int_equal(sw_outbox_get_totals(outbox).messages, crashed ? 1 : 3);

        outbox = reopen(outbox, 1000);
        bool took_effect = cursor_of(outbox, "api") == 2;
        seen[took_effect] |= crashed;
        commit(outbox, "web", 1, "d");
        outbox = reopen(outbox, 1000);
        assert_string_equal(drain(outbox), took_effect ? "abcd" : "ad");
        sw_outbox_close(outbox);
        assert_int_equal(count_files(true), 1);
    }
    assert_true(seen[false] && seen[true]);
}

/* Each call is repeated if it fails, which only one may. */
static void use_with_one_fault(void)
{
    sw_outbox *outbox = NULL;
    sw_buffer batch = {0};
    if (sw_outbox_open(&faulty, directory, 1000, &outbox, &error) != SW_OK)
        outbox = reopen(NULL, 1000);
    if (add(outbox, "api", 2, "bc") != SW_OK)
        assert_int_equal(add(outbox, "api", 2, "bc"), SW_OK);
    if (sw_outbox_commit(outbox, &error) != SW_OK)
        assert_int_equal(sw_outbox_commit(outbox, &error), SW_OK);
    if (sw_outbox_take(outbox, &batch, &error) != SW_OK) {
        sw_buffer_free(&batch);
        assert_int_equal(sw_outbox_take(outbox, &batch, &error), SW_OK);
    }
    assert_true(sw_slice_equal(sw_buffer_slice(&batch), messages_of("ar")));
    if (sw_outbox_finish(outbox, messages_of("r"), &error) != SW_OK)
        assert_int_equal(sw_outbox_finish(outbox, messages_of("r"), &error), SW_OK);
    sw_buffer_free(&batch);
    sw_outbox_close(outbox);
}

static void any_failed_call_or_allocation_can_be_repeated(void **state)
{
    (void)state;
    for (int memory = 0; memory < 2; memory++) {
        for (long calls = 0, happened = true; happened; calls++) {
            sw_outbox *outbox = reopen(NULL, 1000);
            commit(outbox, "web", 1, "ar");
            sw_outbox_close(outbox);
            fail_after(memory ? -1 : calls, false);
            sw_memory_fail_after(memory ? calls : -1);
            use_with_one_fault();
            happened = sw_memory_fail_after(-1);
            happened |= fail_after(-1, false);
            assert_true(happened || calls > 5);

            outbox = reopen(NULL, 1000);
            assert_string_equal(drain(outbox), "rbc");
            assert_int_equal(cursor_of(outbox, "api"), 2);
            sw_outbox_close(outbox);
            count_files(true);
        }
    }
}

static void a_torn_or_damaged_batch_is_set_aside_and_moves_no_cursor_back(void **state)
{
    (void)state;
    for (size_t at = 0, size = 1; at < 2 * size; at++) {
        sw_outbox *outbox = reopen(NULL, 1000);
        commit(outbox, "api", 1, "ab");
        commit(outbox, "api", 2, "c");
        sw_buffer content = {0};
        assert_int_equal(sw_files_read_all(&faulty, path_of(FIRST_BATCH).text, &content, &error), SW_OK);
        size = content.size;
        if (at < size)
            content.data[at] ^= 1;
        else
            content.size = at - size;
        overwrite(FIRST_BATCH, sw_buffer_slice(&content));
        sw_buffer_free(&content);

        if (at % 2)
            outbox = reopen(outbox, 1000);
        assert_string_equal(drain(outbox), "c");
        assert_int_equal(cursor_of(outbox, "api"), 2);
        assert_int_equal(access(path_of("0000000000000001.damaged").text, F_OK), 0);
        sw_outbox_close(outbox);
        count_files(true);
    }
}

static void the_cursors_of_partitions_that_are_gone_are_freed(void **state)
{
    (void)state;
    sw_outbox *outbox = reopen(NULL, 1000);
    commit(outbox, "gone", 4, "a");
    commit(outbox, "api", 2, "b");
    sw_partition_info left[] = {{.tenant = sw_text("t"), .service = sw_text("api")},
                                {.tenant = sw_text("t"), .service = sw_text("new")}};
    assert_int_equal(sw_outbox_keep_cursors(outbox, &(sw_partition_list){.items = left, .count = 2}, &error), SW_OK);
    assert_int_equal(sw_outbox_commit(outbox, &error), SW_OK);
    outbox = reopen(outbox, 1000);
    assert_int_equal(cursor_of(outbox, "api"), 2);
    assert_false(sw_outbox_partition(outbox, 1, &(sw_slice){0}, &(sw_slice){0}));
    assert_string_equal(drain(outbox), "ab");
    sw_outbox_close(outbox);
}

static void damaged_or_newer_files_stop_the_start_and_stay(void **state)
{
    (void)state;
    sw_outbox *outbox = reopen(NULL, 1000);
    commit(outbox, "api", 1, "a");
    sw_outbox_close(outbox);
    assert_int_equal(sw_files_save(&faulty, path_of(FIRST_BATCH).text, "SWOUTBOX", 2, sw_text(""), &error), SW_OK);
    assert_int_equal(sw_outbox_open(&faulty, directory, 1000, &outbox, &error), SW_ERR_UNSUPPORTED);
    overwrite("cursors", sw_text("SWCURSOR"));
    assert_int_equal(sw_outbox_open(&faulty, directory, 1000, &outbox, &error), SW_ERR_CORRUPT);
    assert_non_null(strstr(error.detail, path_of("cursors").text));
    assert_int_equal(count_files(false), 2);
}

static void refused_messages_are_kept_within_the_bound_for_the_next_start(void **state)
{
    (void)state;
    sw_outbox *outbox = reopen(NULL, 8);
    const char *const batches[] = {"Aa", "Bb", "Cc"};
    for (size_t i = 0; i < SW_COUNT(batches); i++) {
        commit(outbox, "api", (int64_t)i + 1, batches[i]);
        assert_int_equal(sw_outbox_finish(outbox, messages_of(batches[i] + 1), &error), SW_OK);
    }
    assert_string_equal(drain(outbox), "");

    /* A crash between keeping the refused and removing the batch leaves both. */
    commit(outbox, "api", 4, "Dd");
    sw_path refused = path_of("0000000000000004.refused");
    assert_int_equal(sw_files_save(&faulty, refused.text, "SWOUTBOX", 1, messages_of("d"), &error), SW_OK);
    outbox = reopen(outbox, 8);
    assert_string_equal(drain(outbox), "abDd");
    assert_int_equal(count_files(false), 1);
    sw_outbox_close(outbox);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    sw_log_set_level(SW_LOG_OFF);
    const struct CMUnitTest tests[] = {
        TEST(only_what_was_committed_survives_a_restart),
        TEST(room_counts_what_is_staged_and_what_is_undelivered),
        TEST(a_crash_during_a_commit_keeps_messages_and_cursor_together),
        TEST(any_failed_call_or_allocation_can_be_repeated),
        TEST(a_torn_or_damaged_batch_is_set_aside_and_moves_no_cursor_back),
        TEST(damaged_or_newer_files_stop_the_start_and_stay),
        TEST(the_cursors_of_partitions_that_are_gone_are_freed),
        TEST(refused_messages_are_kept_within_the_bound_for_the_next_start),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
