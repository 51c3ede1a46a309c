#include "unit.h"

#include <errno.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/system.h"
#include "instrument/gate.h"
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
    assert_int_equal(sample.facts.weight, 4);
    assert_int_equal(sample.facts.thread_id, gettid());
    assert_in_range(sample.facts.time_ns, before, sw_now());
    assert_false(sample.stack.cut);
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
        kept += sample.facts.weight;
    assert_true(kept > 0 && sampler.shared->dropped_weight > 0);
    assert_int_equal(kept + sampler.shared->dropped_weight, 20000);
    sw_sampler_free(&sampler);
}

static void a_repeated_stack_takes_no_room_and_reads_the_same(void **state)
{
    (void)state;
    static sw_sampler sampler;
    assert_int_equal(sw_sampler_start(&sampler, 100), SW_RESULT_OK);
    uint64_t first[SW_SAMPLE_DEPTH_MAX];
    size_t depth = 0;
    for (volatile int tick = 0; tick < 3; tick++) {
        send_tick(sampler.ticket, 0);
        size_t words = sw_ring_used(&sampler.ring);
        sw_sample sample;
        assert_true(sw_sampler_take(&sampler, &sample));
        if (!tick) {
            depth = sample.stack.depth;
            memcpy(first, sample.stack.addresses, depth * sizeof *first);
        }
        assert_int_equal(words, 1 + SW_WORDS_OF(sw_sample_facts) + (tick ? 0 : depth));
        assert_true(depth > 3 && sample.stack.depth == depth);
        assert_memory_equal(sample.stack.addresses, first, depth * sizeof *first);
    }
    assert_true(sw_sampler_stop(&sampler));
    sw_sampler_free(&sampler);
}

static void unknown_code_wakes_the_reader_once_each_time_that_it_asks(void **state)
{
    (void)state;
    static sw_sampler sampler;
    assert_int_equal(sw_sampler_start(&sampler, 100), SW_RESULT_OK);
    sampler.wants_unknown_code = true;
    send_tick(sampler.ticket, 0);
    assert_false(sampler.bell.rung);

    sw_module_map *modules = atomic_exchange(&sampler.modules, NULL);
    send_tick(sampler.ticket, 0);
    assert_true(sampler.bell.rung);
    sw_bell_wait(&sampler.bell, SW_NEVER);
    send_tick(sampler.ticket, 0);
    assert_false(sampler.bell.rung);

    sampler.modules = modules;
    assert_true(sw_sampler_stop(&sampler));
    sw_sampler_free(&sampler);
}

int main(void)
{
    sw_gate_start();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_tick_becomes_a_sample_weighted_by_its_overruns),
        cmocka_unit_test(what_a_full_ring_cannot_hold_is_counted),
        cmocka_unit_test(a_repeated_stack_takes_no_room_and_reads_the_same),
        cmocka_unit_test(unknown_code_wakes_the_reader_once_each_time_that_it_asks),
    };
    return cmocka_run_group_tests_name("client sampler", tests, NULL, NULL);
}
