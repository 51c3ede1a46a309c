/* Light jobs never wait behind heavy ones, and heavy ones take turns. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <semaphore.h>
#include <time.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/slice.h"
#include "base/worker_pool.h"

#define LIMIT_BYTES ((size_t)32 << 20)

typedef struct {
    sw_job job;
    size_t bytes;
    int starts;
    sw_budget_class budget; /* in which it got through */
    sem_t may_end;
} task;

static sw_workers *workers;
static sw_job_lane light_lane;
static sw_job_lane heavy_lane;
static sem_t settled; /* a task has got through, or has begun to wait for its turn */

static void run(void *context)
{
    task *self = context;
    self->starts++;
    void *block = sw_alloc(self->bytes, 1);
    bool goes_on = sw_job_may_go_on(&self->job, &heavy_lane);
    sw_free(block);
    if (!goes_on) {
        self->job.weight = SW_JOB_HEAVY;
        sw_workers_submit(workers, &heavy_lane, &self->job);
        sem_post(&settled);
        return;
    }
    self->budget = sw_budget_entered()->class;
    sem_post(&settled);
    sem_wait(&self->may_end);
}

static void await_settling(void)
{
    assert_int_equal(sem_timedwait(&settled, &(struct timespec){.tv_sec = time(NULL) + 60}), 0);
}

static void begin(task *self, size_t bytes)
{
    *self = (task){.job = {.run = run, .context = self}, .bytes = bytes};
    sem_init(&self->may_end, 0, 0);
    assert_true(sw_workers_submit(workers, &light_lane, &self->job));
    await_settling();
}

static void test_heavy_jobs_take_turns_and_delay_no_light_one(void **state)
{
    (void)state;
    sw_memory_set_limit(LIMIT_BYTES);
    sem_init(&settled, 0, 0);
    workers = sw_workers_start((sw_workers_options){"test", .thread_count = 3, .running_max = 1, .heavy_max = 2,
                                                    .heavy_lane_max = 2, .queued_max = 8});
    task heavy[4];
    for (size_t i = 0; i < SW_COUNT(heavy); i++)
        begin(&heavy[i], sw_share_bytes(SW_SHARE_LARGE_JOB) + 1);
    task light;
    begin(&light, 1);
    sem_post(&light.may_end);
    assert_int_equal(sw_workers_queued(workers), 2);

    /* With memory short, the next waits until no other runs, and then keeps the last one waiting. */
    ptrdiff_t ballast = (ptrdiff_t)(sw_share_bytes(SW_SHARE_REQUESTS) - sw_share_bytes(SW_SHARE_HEADROOM));
    sw_memory_count_foreign(ballast);
    sem_post(&heavy[0].may_end);
    sem_post(&heavy[1].may_end);
    await_settling();
    assert_int_equal(heavy[2].budget, SW_BUDGET_LONE);
    assert_int_equal(sw_workers_queued(workers), 1);
    sw_memory_count_foreign(-ballast);
    sem_post(&heavy[2].may_end);
    sem_post(&heavy[3].may_end);
    sw_workers_stop(workers);

    assert_int_equal(heavy[3].budget, SW_BUDGET_REQUEST);
    for (size_t i = 0; i < SW_COUNT(heavy); i++)
        assert_int_equal(heavy[i].starts, i < 2 ? 1 : 2);
    assert_int_equal(light.starts, 1);
    sw_memory_set_limit(0);
}

static sw_budget *_Atomic helpers_budget;

static void help_until_told(void *may_end)
{
    helpers_budget = sw_budget_entered();
    sem_post(&settled);
    sem_wait(may_end);
}

static void test_helpers_take_only_idle_cores_and_give_them_back(void **state)
{
    (void)state;
    sw_memory_set_limit(LIMIT_BYTES);
    sem_init(&settled, 0, 0);
    workers = sw_workers_start((sw_workers_options){"test", .thread_count = 5, .core_count = 3, .running_max = 4,
                                                    .heavy_max = 1, .heavy_lane_max = 1, .queued_max = 8});
    task jobs[2];
    begin(&jobs[0], 1);

    SW_BUDGET_FOR_BLOCK(budget, SW_BUDGET_REQUEST);
    sem_t may_end;
    sem_init(&may_end, 0, 0);
    sw_help help = {.run = help_until_told, .context = &may_end};
    ptrdiff_t ballast = (ptrdiff_t)sw_share_bytes(SW_SHARE_REQUESTS);
    sw_memory_count_foreign(ballast);
    assert_false(sw_workers_lend(workers, &help, 8));
    sw_memory_count_foreign(-ballast);

    assert_true(sw_workers_lend(workers, &help, 8));
    await_settling();
    await_settling();
    assert_ptr_equal(helpers_budget, &budget);
    assert_false(sw_workers_lend(workers, &(sw_help){0}, 1));
    assert_false(sw_workers_want_helper_back(workers));

    begin(&jobs[1], 1);
    assert_true(sw_workers_want_helper_back(workers));
    sem_post(&may_end);
    sem_post(&may_end);
    sw_workers_recall(workers, &help);
    assert_false(sw_workers_want_helper_back(workers));
    assert_int_equal(sem_trywait(&settled), -1);

    sem_post(&jobs[0].may_end);
    sem_post(&jobs[1].may_end);
    sw_workers_stop(workers);
    sw_memory_set_limit(0);
}

static void test_a_stalled_line_takes_only_patient_jobs(void **state)
{
    (void)state;
    sem_init(&settled, 0, 0);
    workers = sw_workers_start((sw_workers_options){"test", .thread_count = 1, .running_max = 1,
                                                    .queued_max = SW_LONG_LINE + 2, .wait_max_ns = SW_HOUR});
    task blocker = {.job = {.run = help_until_told, .context = &blocker.may_end}};
    sem_init(&blocker.may_end, 0, 0);
    assert_true(sw_workers_submit(workers, &light_lane, &blocker.job));
    await_settling();
    static sw_job line[SW_LONG_LINE + 3];
    for (size_t i = 0; i < SW_COUNT(line); i++)
        line[i] = blocker.job;
    for (size_t i = 0; i <= SW_LONG_LINE; i++)
        assert_true(sw_workers_submit(workers, &light_lane, &line[i]));

    sw_clock_skip(2 * SW_HOUR);
    sw_job *late = &line[SW_LONG_LINE + 1];
    assert_false(sw_workers_submit(workers, &light_lane, &late[0]));
    late[0].is_patient = late[1].is_patient = true;
    assert_true(sw_workers_submit(workers, &light_lane, &late[0]));
    assert_false(sw_workers_submit(workers, &light_lane, &late[1]));

    for (size_t i = 0; i <= SW_COUNT(line); i++)
        sem_post(&blocker.may_end);
    sw_workers_stop(workers);
}

static _Atomic int64_t lone_began_ns;
static int64_t lone_cpu_ns;

static int64_t thread_cpu_ns(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * SW_SECOND + time.tv_nsec;
}

static void work_alone(void *context)
{
    (void)context;
    lone_began_ns = sw_clock_monotonic();
    for (int64_t end_ns = thread_cpu_ns() + lone_cpu_ns; thread_cpu_ns() < end_ns;) {
    }
    lone_cpu_ns = 0;
    sem_post(&settled);
}

static void test_heavy_jobs_rest_while_uploads_are_turned_away(void **state)
{
    (void)state;
    sem_init(&settled, 0, 0);
    sw_workers *uploads = sw_workers_start((sw_workers_options){.name = "test"});
    /* Noted in the future, so that it lasts however slow the machine is. */
    sw_clock_skip(SW_HOUR);
    sw_workers_note_overload(uploads);
    sw_clock_skip(-SW_HOUR);
    workers =
        sw_workers_start((sw_workers_options){"test", .yields_to = uploads, .thread_count = 2, .core_count = 2,
                                              .running_max = 1, .heavy_max = 1, .heavy_lane_max = 1, .queued_max = 8});
    const int64_t cpu_ns = lone_cpu_ns = 10 * SW_MILLISECOND;
    sw_job jobs[] = {{.run = work_alone, .weight = SW_JOB_LONE}, {.run = work_alone, .weight = SW_JOB_LONE}};
    int64_t began_ns = sw_clock_monotonic();
    for (size_t i = 0; i < SW_COUNT(jobs); i++)
        assert_true(sw_workers_submit(workers, &heavy_lane, &jobs[i]));
    await_settling();
    await_settling();
    assert_true(lone_began_ns - began_ns >= cpu_ns * 24 / 2);
    sw_workers_stop(workers);
    sw_workers_stop(uploads);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_heavy_jobs_take_turns_and_delay_no_light_one),
                                       cmocka_unit_test(test_helpers_take_only_idle_cores_and_give_them_back),
                                       cmocka_unit_test(test_a_stalled_line_takes_only_patient_jobs),
                                       cmocka_unit_test(test_heavy_jobs_rest_while_uploads_are_turned_away)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
