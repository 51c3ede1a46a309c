#include "unit.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/system.h"
#include "record/sampler.h"

/* Sends this thread what a CPU timer would. */
static void send_tick(int ticket, int overruns)
{
    siginfo_t signal = {.si_signo = SIGPROF, .si_code = SI_TIMER};
    signal.si_overrun = overruns;
    signal.si_value.sival_int = ticket;
    assert_int_equal(syscall(SYS_rt_tgsigqueueinfo, getpid(), gettid(), SIGPROF, &signal), 0);
}

static void a_tick_becomes_a_sample_weighted_by_its_overruns(void **state)
{
    (void)state;
    static sw_sampler sampler;
    static sw_sampler second;
    assert_int_equal(sw_sampler_start(&sampler, 100), SW_RESULT_OK);
    assert_int_equal(sw_sampler_start(&second, 100), SW_RESULT_RUNNING);
    int64_t before = sw_now();
    errno = EDOM;
    send_tick(sampler.ticket, 3);
    assert_int_equal(errno, EDOM);
    send_tick(sampler.ticket ^ 1, 0);
    raise(SIGPROF);
    assert_true(sw_sampler_stop(&sampler));
    send_tick(sampler.ticket, 0);

    sw_sample sample;
    assert_true(sw_sampler_take(&sampler, &sample));
    assert_int_equal(sample.weight, 4);
    assert_int_equal(sample.thread_id, gettid());
    assert_in_range(sample.time_ns, before, sw_now());
    assert_false(sample.cut);
    assert_false(sw_sampler_take(&sampler, &sample));
    sw_sampler_free(&sampler);
}

static void what_a_full_ring_cannot_hold_is_counted(void **state)
{
    (void)state;
    static sw_sampler sampler;
    assert_int_equal(sw_sampler_start(&sampler, 1), SW_RESULT_OK);
    for (int tick = 0; tick < 10000; tick++)
        send_tick(sampler.ticket, 1);
    assert_true(sw_sampler_stop(&sampler));

    uint64_t kept = 0;
    for (sw_sample sample; sw_sampler_take(&sampler, &sample);)
        kept += sample.weight;
    assert_true(kept > 0 && sampler.dropped_weight > 0);
    assert_int_equal(kept + sampler.dropped_weight, 20000);
    sw_sampler_free(&sampler);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_tick_becomes_a_sample_weighted_by_its_overruns),
        cmocka_unit_test(what_a_full_ring_cannot_hold_is_counted),
    };
    return cmocka_run_group_tests_name("client sampler", tests, NULL, NULL);
}
