/* A store's life, with the disk failing at each step. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <limits.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "store_life.h"

/* `cut`, unless it is NULL, is what becomes of the disk afterwards. */
static void fail_each_disk_call(long failures, void (*cut)(simulated_disk *disk))
{
    long step = 0;
    for (bool reached = true; reached; step++) {
        life run = life_begin();
        disk_fail_after(run.disk, step, failures);
        life_live(&run);
        reached = disk_fail_after(run.disk, 0, 0);
        if (cut)
            cut(run.disk);
        life_check_survivors(&run, life_open(&run));
        life_end(&run);
    }
    print_message("%ld cases\n", step - 1);
    assert_true(step > 100);
}

static void power_is_lost_at_each_step(void **state)
{
    (void)state;
    fail_each_disk_call(LONG_MAX, disk_lose_power);
}

static void power_is_lost_at_each_step_after_names_were_written_and_content_was_not(void **state)
{
    (void)state;
    fail_each_disk_call(LONG_MAX, disk_lose_content);
}

static void the_process_dies_at_each_step(void **state)
{
    (void)state;
    fail_each_disk_call(LONG_MAX, NULL);
}

static void each_call_fails_alone_and_power_is_lost_later(void **state)
{
    (void)state;
    fail_each_disk_call(1, disk_lose_power);
}

static void four_calls_fail_from_each_step(void **state)
{
    (void)state;
    fail_each_disk_call(4, NULL);
}

static void power_is_lost_again_at_each_step_of_recovery(void **state)
{
    (void)state;
    long step = 0;
    for (bool reached = true; reached; step++) {
        life run = life_begin();
        life_kill(&run, life_work(&run));
        disk_fail_after(run.disk, step, LONG_MAX);
        sw_store *store = NULL;
        if (sw_store_open(&run.options, &store, &(sw_error){0}) == SW_OK)
            sw_store_close(store, &(sw_error){0});
        reached = disk_fail_after(run.disk, 0, 0);
        disk_lose_power(run.disk);
        life_check_survivors(&run, life_open(&run));
        life_end(&run);
    }
    print_message("%ld cases\n", step - 1);
    assert_true(step > 15);
}

/* The same store goes on, with no restart. */
static void the_disk_fills_at_each_size_and_is_freed(void **state)
{
    (void)state;
    long cases = 0;
    long refusals = 0;
    for (bool filled = true; filled; cases++) {
        life run = life_begin();
        disk_set_capacity(run.disk, 32 + 199 * (size_t)cases);
        sw_store *store = life_work(&run);
        assert_non_null(store);
        filled = disk_fail_after(run.disk, 0, 0);
        stored_contents *contents = read_stored(store, ROWS);
        for (size_t seed = 0; seed < UPLOADS; seed++) {
            refusals += !run.acknowledged[seed];
            assert_int_equal(contents->copies[seed],
                             run.acknowledged[seed] && !(seed == DELETED && run.deletion_acknowledged));
        }
        free(contents);
        disk_set_capacity(run.disk, 0);
        for (int waits = 0; !sw_store_get_stats(store).writable; waits++) {
            assert_in_range(waits, 0, 60000);
            sw_store_maintain(store, &(sw_error){0});
            nanosleep(&(struct timespec){.tv_nsec = SW_MILLISECOND}, NULL);
        }
        life_check_survivors(&run, store);
        life_end(&run);
    }
    print_message("%ld cases\n", cases - 1);
    assert_true(cases > 20 && refusals > 20);
}

int main(void)
{
    sw_log_set_level(SW_LOG_OFF);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(power_is_lost_at_each_step),
        cmocka_unit_test(power_is_lost_at_each_step_after_names_were_written_and_content_was_not),
        cmocka_unit_test(the_process_dies_at_each_step),
        cmocka_unit_test(each_call_fails_alone_and_power_is_lost_later),
        cmocka_unit_test(four_calls_fail_from_each_step),
        cmocka_unit_test(power_is_lost_again_at_each_step_of_recovery),
        cmocka_unit_test(the_disk_fills_at_each_size_and_is_freed),
    };
    return cmocka_run_group_tests_name("store faults", tests, NULL, NULL);
}
