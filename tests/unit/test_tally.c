/* One tally feeds many profiles, some with a few of its stacks and some with most, which it merges in different ways.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdlib.h>

#include "model/tables.h"
#include "query/profile/top.h"

#define FUNCTION_COUNT 5
#define STACK_COUNT 2000

static sw_interner source;
static sw_tally tally;
static sw_error error;
static unsigned seed = 1;

static size_t below(size_t bound)
{
    return (size_t)rand_r(&seed) % bound;
}

/* Function N is called 'a' + N, and has the id N + 1. Each has many addresses. */
static int invent_stacks(void **state)
{
    (void)state;
    assert_true(sw_interner_init(&source));
    for (size_t i = 0; i < FUNCTION_COUNT; i++)
        sw_intern_function(&source, (sw_function){.name = sw_intern_string(&source, sw_slice_of(&"abcde"[i], 1))});
    while (source.symbols.stacks.count < STACK_COUNT) {
        sw_code_frame frame = {.function = 1 + (sw_id)below(FUNCTION_COUNT), .offset = below(20)};
        sw_intern_stack(&source, (sw_id)below(source.symbols.stacks.count), sw_intern_code_frame(&source, frame));
    }
    return source.failed;
}

static int free_stacks(void **state)
{
    (void)state;
    sw_interner_free(&source);
    sw_tally_free(&tally);
    return sw_memory_in_use() != 0;
}

static void add_plainly(sw_top_entry *expected, sw_id leaf, sw_sum value)
{
    bool seen[FUNCTION_COUNT] = {0};
    for (sw_id stack = leaf; stack; stack = source.symbols.stacks.items[stack].parent) {
        size_t function = source.symbols.code_frames.items[source.symbols.stacks.items[stack].code_frame].function - 1;
        expected[function].self += stack == leaf ? value : 0;
        expected[function].total += seen[function] ? 0 : value;
        seen[function] = true;
    }
}

static void check_profile(const sw_profile *profile, const sw_top_entry *expected, sw_sum total)
{
    sw_top top = {0};
    assert_int_equal(sw_top_build(profile, SW_TOP_BY_SELF, &top, &error), SW_OK);
    assert_true(profile->total == total);
    size_t count = 0;
    for (size_t i = 0; i < FUNCTION_COUNT; i++)
        count += expected[i].self || expected[i].total;
    assert_int_equal(top.count, count);
    for (size_t i = 0; i < top.count; i++) {
        const sw_top_entry *wanted = &expected[top.items[i].name.data[0] - 'a'];
        assert_true(top.items[i].self == wanted->self && top.items[i].total == wanted->total);
    }
    SW_VEC_FREE(&top);
}

static void sums_are_exact_also_after_a_flush_that_failed(void **state)
{
    (void)state;
    static const int64_t awkward[] = {INT64_MAX, -INT64_MAX, SW_ABSENT, 0, 1, -1};
    static int64_t stacks[STACK_COUNT];
    static int64_t values[STACK_COUNT];
    size_t failures = 0;
    for (size_t round = 0; round < 400; round++) {
        size_t count = 1 + below(round % 2 ? 20 : STACK_COUNT);
        int64_t weight = below(2) ? 1 : 300000000000;
        sw_top_entry expected[FUNCTION_COUNT] = {0};
        sw_sum total = 0;
        for (size_t row = 0; row < count; row++) {
            stacks[row] = row > 0 && below(2) ? stacks[row - 1] : (int64_t)below(STACK_COUNT);
            values[row] = awkward[below(SW_COUNT(awkward))];
            add_plainly(expected, (sw_id)stacks[row], (sw_sum)sw_or_zero(values[row]) * weight);
            total += (sw_sum)sw_or_zero(values[row]) * weight;
        }

        sw_profile profile;
        assert_true(sw_profile_init(&profile, SW_DETAIL_FUNCTIONS) && sw_tally_prepare(&tally, &source.symbols));
        sw_memory_fail_after(below(3) ? -1 : (long)below(20));
        sw_tally_add_rows(&tally, stacks, values, NULL, count, weight);
        sw_status status = sw_tally_flush(&tally, &source.symbols, &profile, &error);
        bool failed = sw_memory_fail_after(-1);
        assert_int_equal(status, failed ? SW_ERR_MEMORY : SW_OK);
        if (!failed)
            check_profile(&profile, expected, total);
        failures += failed;
        sw_profile_free(&profile);
    }
    assert_true(failures > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(sums_are_exact_also_after_a_flush_that_failed)};
    return cmocka_run_group_tests_name("tally", tests, invent_stacks, free_stacks);
}
