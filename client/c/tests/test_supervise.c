#include "unit.h"

#include <linux/seccomp.h>
#include <string.h>
#include <sys/syscall.h>

#include "base/seccomp.h"
#include "record/cpu_balance.h"

#define PERIOD_NS (10 * SW_MILLISECOND)

static void a_role_holds_only_listed_words(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"nginx: worker process", "worker process"},
        {"nginx: worker process is shutting down", "worker process"},
        {"nginx: master process /usr/sbin/nginx -c worker", "master process"},
        {"postgres: checkpointer ", "checkpointer"},
        {"postgres: 15/main: background writer ", "background writer"},
        {"postgres: autovacuum worker payroll", "autovacuum worker"},
        {"postgres: worker shop [local] idle", "backend"},
        {"postgres: 15/main: alice shop ::1(40112) SELECT", "backend"},
        {"postgres: walsender alice 10.0.0.1(5) streaming 0/1", "walsender"},
        {"gunicorn: worker [shop]", "worker"},
        {"redis-rdb-bgsave *:6379", "rdb bgsave"},
        {"sshd: alice@pts/0", ""},
        {"sshd: worker@pts/0", ""},
        {"/usr/bin/tool-worker --token secret", ""},
        {"tool worker --type=renderer", ""},
        {"x:", ""},
        {"x:  ", ""},
        {"", ""},
        {"x: process process process process process process process",
         "process process process process process process"},
    };
    for (size_t at = 0; at < sizeof cases / sizeof *cases; at++) {
        sw_role role = sw_role_of_title(cases[at][0]);
        assert_string_equal(role.text, cases[at][1]);
    }
}

static bool is_harmless(uint32_t field, uint32_t number, uint32_t action)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, field),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, action),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    return sw_seccomp_filter_is_harmless(&(struct sock_fprog){4, steps});
}

static void a_filter_is_harmless_only_if_it_surely_is(void **state)
{
    (void)state;
    assert_true(is_harmless(0, SYS_execve, SECCOMP_RET_KILL_PROCESS));
    assert_true(is_harmless(0, SYS_timer_create, SECCOMP_RET_ERRNO | 1));
    assert_false(is_harmless(0, SYS_timer_create, SECCOMP_RET_TRAP));
    assert_false(is_harmless(0, SYS_rt_sigreturn, SECCOMP_RET_ERRNO | 1));
    assert_false(is_harmless(offsetof(struct seccomp_data, args), 12345, SECCOMP_RET_KILL_PROCESS));
}

static int64_t weight_of(const sw_batch *batch, uint32_t stack)
{
    int64_t weight = 0;
    const sw_batch_sample *rows = batch->samples.data;
    for (size_t at = 0; at < batch->samples.size / sizeof *rows; at++)
        weight += rows[at].stack == stack ? rows[at].values[0] : 0;
    return weight;
}

static void what_samples_leave_unexplained_is_added(void **state)
{
    (void)state;
    sw_batch batch = {0};
    sw_cpu_balance balance = {.unexplained_ns = PERIOD_NS};
    assert_int_equal(sw_cpu_balance_settle(&balance, &batch, PERIOD_NS, false), 0);
    balance = (sw_cpu_balance){103 * PERIOD_NS, 3 * PERIOD_NS, 0};
    assert_int_equal(sw_cpu_balance_settle(&balance, &batch, PERIOD_NS, false), 103);
    assert_int_equal(weight_of(&batch, sw_batch_unsampled_stack(&batch, NULL)), 100);
    assert_int_equal(weight_of(&batch, sw_batch_unsampled_stack(&batch, "(profiler)")), 3);
    assert_int_equal(balance.unexplained_ns, 0);
    sw_batch_free(&batch);
}

static void samples_that_claim_too_much_are_thinned_evenly(void **state)
{
    (void)state;
    sw_batch batch = {0};
    for (uint32_t at = 0; at < 400; at++)
        sw_batch_add_sample(&batch, &(sw_batch_sample){.stack = 1 + (at >= 300), .values = {1}});
    sw_cpu_balance balance = {.unexplained_ns = -40 * PERIOD_NS};
    assert_int_equal(sw_cpu_balance_settle(&balance, &batch, PERIOD_NS, true), -40);
    assert_int_equal(weight_of(&batch, 1), 270);
    assert_int_equal(weight_of(&batch, 2), 90);
    assert_int_equal(batch.weight, 360);
    sw_batch_free(&batch);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_role_holds_only_listed_words),
        cmocka_unit_test(a_filter_is_harmless_only_if_it_surely_is),
        cmocka_unit_test(what_samples_leave_unexplained_is_added),
        cmocka_unit_test(samples_that_claim_too_much_are_thinned_evenly),
    };
    return cmocka_run_group_tests_name("client supervision", tests, NULL, NULL);
}
