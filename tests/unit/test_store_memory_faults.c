/* A store's life, with each allocation failing. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <stdlib.h>

#include "base/log.h"
#include "store_life.h"

static void each_allocation_fails_in_turn(void **state)
{
    (void)state;
    long step = 0;
    for (bool reached = true; reached; step++) {
        life run = life_begin();
        sw_memory_fail_after(step);
        life_live(&run);
        reached = sw_memory_fail_after(-1);
        life_check_survivors(&run, life_open(&run));
        life_end(&run);
    }
    print_message("%ld cases\n", step - 1);
    assert_true(step > 1000);
}

static void each_allocation_of_recovery_fails_in_turn(void **state)
{
    (void)state;
    life run = life_begin();
    life_kill(&run, life_work(&run));
    long step = 0;
    for (bool reached = true; reached; step++) {
        sw_store *store = NULL;
        sw_memory_fail_after(step);
        sw_status status = sw_store_open(&run.options, &store, &(sw_error){0});
        reached = sw_memory_fail_after(-1);
        if (status != SW_OK) {
            assert_int_equal(status, SW_ERR_MEMORY);
            continue;
        }
        stored_contents *contents = read_stored(store, ROWS);
        assert_int_equal(contents->altered + contents->damaged, 0);
        assert_int_equal(contents->total, UPLOADS - 1);
        free(contents);
        life_kill(&run, store);
    }
    life_check_survivors(&run, life_open(&run));
    life_end(&run);
    print_message("%ld cases\n", step - 1);
    assert_true(step > 100);
}

int main(void)
{
    sw_log_set_level(SW_LOG_OFF);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_allocation_fails_in_turn),
        cmocka_unit_test(each_allocation_of_recovery_fails_in_turn),
    };
    return cmocka_run_group_tests_name("store memory faults", tests, NULL, NULL);
}
