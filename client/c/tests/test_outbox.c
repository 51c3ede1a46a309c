/* The outbox and its spool, against a collector and a clock that the test plays. */
#include "unit.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/system.h"
#include "upload/outbox.h"

#define HOUR_NS (3600 * SW_SECOND)
#define INTERVAL_NS (10 * SW_SECOND)
#define SAMPLES 1000
#define BATCHES_MAX 512
#define SPOOL_BYTES (1 << 20)

typedef enum {
    UP,
    DOWN,
    HANGING, /* it stores the batch, and never answers */
    BUSY
} condition;

typedef struct {
    sw_spool spool;
    sw_outbox outbox;
} process;

static char directory[64];
static int64_t now_ns;

static struct {
    int64_t stored_ns[BATCHES_MAX];
    int counted[BATCHES_MAX];
    int attempts;
    int64_t retry_after_until_ns;
} collector;

/* The bytes of all files, each of which is also deleted if `remove` is set. */
static size_t walk_directory(bool remove)
{
    size_t bytes = 0;
    DIR *listing = opendir(directory);
    for (const struct dirent *entry; (entry = readdir(listing));) {
        struct stat status;
        if (fstatat(dirfd(listing), entry->d_name, &status, 0) == 0 && strstr(entry->d_name, ".batch"))
            bytes += (size_t)status.st_size;
        if (remove)
            unlinkat(dirfd(listing), entry->d_name, 0);
    }
    closedir(listing);
    return bytes;
}

static int set_up(void **state)
{
    (void)state;
    memset(&collector, 0, sizeof collector);
    now_ns = sw_now();
    snprintf(directory, sizeof directory, "/tmp/stackwell-outbox-XXXXXX");
    return mkdtemp(directory) ? 0 : -1;
}

static int tear_down(void **state)
{
    (void)state;
    walk_directory(true);
    return rmdir(directory);
}

static void start(process *self, const char *token)
{
    sw_options *given = sw_options_create();
    sw_options *settled;
    sw_options_set(given, "spool_dir", directory);
    sw_options_set(given, "spool_size", "1MiB");
    sw_options_set(given, "token", token);
    assert_int_equal(sw_options_settle(given, &settled), SW_RESULT_OK);
    assert_int_equal(sw_spool_open(&self->spool, settled), SW_RESULT_OK);
    self->outbox = (sw_outbox){.spool = &self->spool};
    sw_outbox_adopt(&self->outbox, true);
    sw_options_destroy(given);
    sw_options_destroy(settled);
}

static void stop(process *self)
{
    sw_outbox_close(&self->outbox);
    sw_spool_close(&self->spool);
}

static sw_bytes make_body(int number, size_t size)
{
    sw_bytes body = {0};
    memset(sw_bytes_extend(&body, size), 0, size);
    memcpy(body.data, &number, sizeof number);
    return body;
}

static void add(sw_outbox *outbox, int number, size_t size)
{
    sw_bytes body = make_body(number, size);
    sw_outbox_add(outbox, &body, (sw_batch_tally){.samples = SAMPLES}, (sw_batch_origin){0});
}

static sw_reply answer(condition state, const sw_outbox_attempt *attempt)
{
    collector.attempts++;
    assert_true(now_ns >= collector.retry_after_until_ns);
    if (state == DOWN)
        return (sw_reply){.status = SW_STATUS_NOT_SENT};
    if (state == BUSY) {
        collector.retry_after_until_ns = now_ns + 45 * SW_SECOND;
        return (sw_reply){.status = 429, .retry_after_ms = 45000};
    }
    int number;
    memcpy(&number, attempt->body, sizeof number);
    /* It recognises a repeat for an hour. */
    if (!collector.counted[number] || now_ns > collector.stored_ns[number] + HOUR_NS) {
        collector.counted[number]++;
        collector.stored_ns[number] = now_ns;
    }
    return (sw_reply){.status = state == UP ? 200 : SW_STATUS_NO_ANSWER};
}

static void pass_time(sw_outbox *outbox, condition state, int64_t duration_ns)
{
    int64_t until_ns = now_ns + duration_ns;
    while (sw_outbox_due(outbox) < until_ns) {
        now_ns = sw_later(now_ns, sw_outbox_due(outbox));
        sw_outbox_attempt attempt;
        if (!sw_outbox_begin(outbox, now_ns, &attempt))
            continue;
        sw_reply reply = answer(state, &attempt);
        sw_outbox_end(outbox, &attempt, &reply, now_ns + (state == HANGING ? 30 * SW_SECOND : 0));
    }
    now_ns = until_ns;
}

static int count_arrivals(void)
{
    int count = 0;
    for (int number = 0; number < BATCHES_MAX; number++) {
        assert_in_range(collector.counted[number], 0, 1);
        count += collector.counted[number];
    }
    return count;
}

/* Returns how many batches were lost. */
static uint64_t live_through_outage(sw_outbox *outbox, condition state, size_t batch_size)
{
    memset(&collector, 0, sizeof collector);
    int count = (int)((HOUR_NS + 600 * SW_SECOND) / INTERVAL_NS);
    for (int number = 0; number < count; number++) {
        add(outbox, number, batch_size);
        assert_true(outbox->queued_bytes <= SW_UPLOAD_QUEUE_BYTES_MAX);
        if (number % 16 == 0)
            assert_true(walk_directory(false) <= SPOOL_BYTES);
        pass_time(outbox, state, INTERVAL_NS);
    }
    assert_in_range(collector.attempts, 60, 300);
    pass_time(outbox, UP, 120 * SW_SECOND);

    sw_outbox_report report = sw_outbox_describe(outbox);
    assert_int_equal(report.batches_settled, count);
    assert_int_equal(report.delivered_samples + report.lost_samples, count * SAMPLES);
    assert_int_equal(report.unreported.samples, report.lost_samples);
    assert_true((uint64_t)count_arrivals() * SAMPLES >= report.delivered_samples);
    if (state != HANGING)
        assert_int_equal(count_arrivals() * SAMPLES, report.delivered_samples);
    assert_int_equal(collector.counted[count - 1], 1);
    assert_int_equal(walk_directory(false), 0);
    return report.lost_batches;
}

static void an_hour_without_the_collector_stays_within_the_caps(void **state)
{
    (void)state;
    for (condition outage = DOWN; outage <= BUSY; outage++) {
        /* Only a batch that the collector may have had for too long is given up while there is room. */
        sw_outbox in_memory = {0};
        assert_int_equal(live_through_outage(&in_memory, outage, 2000), outage == HANGING);
        in_memory = (sw_outbox){0};
        assert_in_range(live_through_outage(&in_memory, outage, 20000), 315, 320);

        process spooling;
        start(&spooling, "a");
        assert_in_range(live_through_outage(&spooling.outbox, outage, 20000), 365, 370);
        stop(&spooling);
    }
}

static void the_next_start_sends_what_was_left_but_only_to_the_same_place(void **state)
{
    (void)state;
    process first;
    process second;
    start(&first, "a");
    add(&first.outbox, 0, 100);
    add(&first.outbox, 1, 100);
    start(&second, "a");
    assert_int_equal(sw_outbox_due(&second.outbox), SW_NEVER);
    stop(&second);
    stop(&first);
    assert_int_equal(sw_outbox_describe(&first.outbox).lost_batches, 0);

    start(&second, "another");
    assert_int_equal(sw_outbox_due(&second.outbox), SW_NEVER);
    stop(&second);
    start(&second, "a");
    pass_time(&second.outbox, UP, SW_SECOND);
    stop(&second);
    assert_int_equal(count_arrivals(), 2);
    assert_int_equal(walk_directory(false), 0);
}

static void doubt_outlives_a_restart(void **state)
{
    (void)state;
    process self;
    start(&self, "a");
    add(&self.outbox, 0, 100);
    add(&self.outbox, 1, 100);
    pass_time(&self.outbox, HANGING, SW_SECOND);
    stop(&self);
    now_ns += 2 * HOUR_NS;
    start(&self, "a");
    pass_time(&self.outbox, UP, SW_SECOND);
    stop(&self);
    assert_int_equal(count_arrivals(), 2);
    assert_int_equal(collector.attempts, 2);
}

static void a_damaged_batch_is_dropped_and_other_files_are_left_alone(void **state)
{
    (void)state;
    char unrelated[100];
    snprintf(unrelated, sizeof unrelated, "%s/notes.txt", directory);
    close(creat(unrelated, 0600));
    process self;
    start(&self, "a");
    add(&self.outbox, 0, 100);
    add(&self.outbox, 1, 100);
    stop(&self);
    sw_bytes listing = sw_spool_files_list(directory);
    assert_int_equal(truncate(sw_spool_file_path(directory, listing.data).text, 90), 0);
    sw_bytes_free(&listing);

    start(&self, "a");
    pass_time(&self.outbox, UP, SW_SECOND);
    stop(&self);
    assert_int_equal(count_arrivals(), 1);
    assert_int_equal(collector.counted[1], 1);
    assert_int_equal(sw_outbox_describe(&self.outbox).unreported.samples, SAMPLES);
    assert_int_equal(access(unrelated, F_OK), 0);
}

/* Each writer leaves a draft that a batch has replaced, and one that none has. */
static void write_and_die(int first_number, int count, size_t size)
{
    process self;
    start(&self, "a");
    for (int number = first_number; number < first_number + count; number++) {
        sw_bytes draft = make_body(number, size);
        sw_spool_save_draft(&self.spool, &draft, (sw_batch_tally){.samples = SAMPLES});
        if (number + 1 < first_number + count)
            add(&self.outbox, number, size);
    }
    raise(SIGKILL);
}

static void run_writers(size_t size)
{
    for (int writer = 0; writer < 8; writer++) {
        if (fork() == 0)
            write_and_die(writer * 20, 20, size);
    }
    for (int status; wait(&status) > 0;)
        assert_true(WIFSIGNALED(status));
}

static void killed_processes_leave_each_batch_once_and_share_one_cap(void **state)
{
    (void)state;
    run_writers(100);
    process first;
    process second;
    start(&first, "a");
    start(&second, "a");
    pass_time(&first.outbox, UP, SW_SECOND);
    pass_time(&second.outbox, UP, SW_SECOND);
    stop(&first);
    stop(&second);
    assert_int_equal(count_arrivals(), 160);
    assert_int_equal(collector.attempts, 160);

    /* A writer that a busy machine holds up for long loses its turn, so each may add one batch too many. */
    run_writers(30000);
    assert_in_range(walk_directory(false), SPOOL_BYTES / 2, SPOOL_BYTES + 8 * 30000);
}

#define SPOOL_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        SPOOL_TEST(an_hour_without_the_collector_stays_within_the_caps),
        SPOOL_TEST(the_next_start_sends_what_was_left_but_only_to_the_same_place),
        SPOOL_TEST(doubt_outlives_a_restart),
        SPOOL_TEST(a_damaged_batch_is_dropped_and_other_files_are_left_alone),
        SPOOL_TEST(killed_processes_leave_each_batch_once_and_share_one_cap),
    };
    return cmocka_run_group_tests_name("client outbox", tests, NULL, NULL);
}
