#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <pthread.h>

#include "base/memory.h"

#define MIB ((size_t)1 << 20)
/* Requests may fill 48 MiB, memory is short above 40, and a job is large above 2. */
#define LIMIT (64 * MIB)

static atomic_bool turn;
static bool was_told_never;

static void *take(size_t mebibytes)
{
    return sw_resize(NULL, mebibytes, MIB);
}

static void *run_job(void *mebibytes)
{
    SW_BUDGET_FOR_BLOCK(budget, .turn = &turn);
    void *block = take(*(size_t *)mebibytes);
    void *outcome = block ? mebibytes : NULL;
    was_told_never = budget.can_never_fit;
    sw_free(block);
    return outcome;
}

static bool another_job_gets(size_t mebibytes)
{
    pthread_t thread;
    void *outcome = NULL;
    assert_int_equal(pthread_create(&thread, NULL, run_job, &mebibytes), 0);
    pthread_join(thread, &outcome);
    return outcome != NULL;
}

static void test_large_jobs_take_turns_only_while_memory_is_short(void **state)
{
    (void)state;
    SW_BUDGET_FOR_BLOCK(budget, .turn = &turn);
    void *first = take(30);
    assert_false(sw_memory_is_short());
    assert_true(another_job_gets(17));

    void *second = take(11);
    assert_non_null(second);
    assert_true(sw_memory_is_short());
    assert_false(another_job_gets(3));
    assert_true(another_job_gets(2));
    sw_budget_close(&budget);
    assert_true(another_job_gets(3));
    sw_free(first);
    sw_free(second);
}

static void test_a_turn_ends_with_the_need_and_missing_it_is_no_reason_to_give_up(void **state)
{
    (void)state;
    sw_memory_count_foreign(38 * (ptrdiff_t)MIB);
    SW_BUDGET_FOR_BLOCK(budget, .turn = &turn);
    void *own = take(4);
    sw_memory_count_foreign(-38 * (ptrdiff_t)MIB);
    assert_false(another_job_gets(41));
    assert_false(was_told_never);
    sw_free(own);
    assert_true(another_job_gets(41));
}

static void test_a_light_job_gets_a_little_when_requests_have_no_room(void **state)
{
    (void)state;
    sw_memory_count_foreign(50 * (ptrdiff_t)MIB);
    assert_null(sw_alloc(1, MIB / 4));
    SW_BUDGET_FOR_BLOCK(budget, .is_light = true);
    void *little = sw_alloc(1, MIB / 4);
    assert_non_null(little);
    assert_null(sw_alloc(1, MIB / 2));
    sw_free(little);
    sw_memory_count_foreign(-50 * (ptrdiff_t)MIB);
}

static void test_memory_is_short_sooner_in_a_squeeze(void **state)
{
    (void)state;
    void *block = take(20);
    assert_false(sw_memory_is_short());
    sw_memory_squeeze_requests(true);
    assert_true(sw_memory_is_short());
    sw_memory_squeeze_requests(false);
    sw_free(block);
}

static void test_maintenance_leaves_requests_their_room_up_to_an_eighth(void **state)
{
    (void)state;
    void *head = take(30);
    sw_budget budget = {.class = SW_BUDGET_MAINTENANCE};
    sw_budget_enter(&budget);
    void *working = take(6);
    assert_true(another_job_gets(17));
    assert_false(another_job_gets(19));

    void *more = take(6);
    assert_true(another_job_gets(13));
    assert_false(another_job_gets(15));

    /* Freeing more than it took earns requests nothing beyond their own share, nor does what outlasts it. */
    sw_free(head);
    assert_true(another_job_gets(35));
    assert_false(another_job_gets(37));
    void *kept = take(6);
    sw_budget_close(sw_budget_enter(NULL));
    assert_false(another_job_gets(31));
    sw_free(kept);
    sw_free(more);
    sw_free(working);
}

static void test_only_a_large_need_that_a_retry_could_meet_asks_for_room(void **state)
{
    (void)state;
    sw_memory_take_unmet_need();
    void *heads = take(20);
    assert_false(another_job_gets(40));
    assert_true(was_told_never);
    assert_false(sw_memory_take_unmet_need());

    assert_false(another_job_gets(30));
    assert_true(sw_memory_take_unmet_need());
    assert_false(sw_memory_take_unmet_need());

    void *passing = take(27);
    assert_false(another_job_gets(2));
    assert_false(sw_memory_take_unmet_need());
    assert_false(another_job_gets(10));
    sw_free(passing);
    assert_false(sw_memory_take_unmet_need());
    sw_free(heads);
}

static void *help(void *budget)
{
    sw_budget_enter(budget);
    return take(20);
}

static void *helper_takes_20(sw_budget *budget)
{
    pthread_t thread;
    void *block = NULL;
    assert_int_equal(pthread_create(&thread, NULL, help, budget), 0);
    pthread_join(thread, &block);
    return block;
}

static void test_a_jobs_helpers_share_its_budget_and_its_terms(void **state)
{
    (void)state;
    SW_BUDGET_FOR_BLOCK(request, .class = SW_BUDGET_REQUEST);
    void *own = take(20);
    void *helped = helper_takes_20(&request);
    assert_in_range(request.held_bytes, 40 * MIB, 41 * MIB);
    assert_null(helper_takes_20(&request));
    assert_true(request.can_never_fit);

    sw_budget reserve = {.class = SW_BUDGET_RESERVE};
    void *reserved = helper_takes_20(&reserve);
    assert_non_null(reserved);
    assert_null(helper_takes_20(&reserve));
    void *essential = helper_takes_20(&(sw_budget){.class = SW_BUDGET_ESSENTIAL});
    assert_non_null(essential);
    void *blocks[] = {own, helped, reserved, essential};
    for (size_t i = 0; i < 4; i++)
        sw_free(blocks[i]);
}

static void test_a_request_that_the_process_itself_leaves_no_room_for_is_not_told_to_retry(void **state)
{
    (void)state;
    void *heads = take(20);
    assert_false(another_job_gets(34));
    assert_false(was_told_never);
    sw_memory_set_standing(16 * MIB);
    assert_false(another_job_gets(34));
    assert_true(was_told_never);
    assert_false(another_job_gets(29));
    assert_false(was_told_never);
    sw_free(heads);
    assert_true(another_job_gets(29));
    sw_memory_set_standing(0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_large_jobs_take_turns_only_while_memory_is_short),
        cmocka_unit_test(test_a_turn_ends_with_the_need_and_missing_it_is_no_reason_to_give_up),
        cmocka_unit_test(test_memory_is_short_sooner_in_a_squeeze),
        cmocka_unit_test(test_maintenance_leaves_requests_their_room_up_to_an_eighth),
        cmocka_unit_test(test_only_a_large_need_that_a_retry_could_meet_asks_for_room),
        cmocka_unit_test(test_a_light_job_gets_a_little_when_requests_have_no_room),
        cmocka_unit_test(test_a_jobs_helpers_share_its_budget_and_its_terms),
        cmocka_unit_test(test_a_request_that_the_process_itself_leaves_no_room_for_is_not_told_to_retry),
    };
    sw_memory_set_limit(LIMIT);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
