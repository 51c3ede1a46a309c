#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "base/buffer.h"
#include "base/histogram.h"
#include "base/vec.h"

#define VALUES_MAX 2000

static uint64_t next_bits(uint64_t *state)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return *state ^ *state >> 29;
}

/* Spread over as many as 63 powers of two, with either sign in every third round. */
static int64_t random_value(uint64_t *state, unsigned round)
{
    int64_t magnitude = (int64_t)(next_bits(state) >> 1 >> (62 - next_bits(state) % (round % 63 + 1)));
    return round % 3 == 0 && next_bits(state) % 2 ? -magnitude : magnitude;
}

/* Histograms change how they keep their values as they grow. */
static size_t most_values(unsigned round)
{
    static const size_t sizes[] = {8, 150, 600, VALUES_MAX};
    return sizes[round % SW_COUNT(sizes)];
}

static int compare_values(const void *a, const void *b)
{
    return SW_ORDER(*(const int64_t *)a, *(const int64_t *)b);
}

static void assert_close(int64_t estimate, int64_t truth)
{
    sw_sum error = (sw_sum)estimate - truth;
    assert_true((error < 0 ? -error : error) * 128 <= llabs(truth));
}

/* Its count, sum, least and greatest value, and then each bucket with its count. */
static const char *describe(const sw_histogram *histogram, sw_buffer *out)
{
    char sum[SW_SUM_TEXT_SIZE];
    sw_buffer_printf(out, "%lld %s %lld %lld", (long long)histogram->count, sw_sum_format(histogram->sum, sum),
                     (long long)histogram->min, (long long)histogram->max);
    for (sw_bucket at = {0}; sw_histogram_next(histogram, &at);)
        sw_buffer_printf(out, " %d:%lld", at.index, (long long)at.count);
    return sw_buffer_text(out);
}

static void assert_holds(const sw_histogram *histogram, const char *expected)
{
    sw_buffer out = {0};
    assert_string_equal(describe(histogram, &out), expected);
    sw_buffer_free(&out);
}

static void buckets_follow_the_documented_rule(void **state)
{
    (void)state;
    const int64_t cases[][3] = {{0, 0, 0},
                                {127, 127, 127},
                                {128, 128, 129},
                                {129, 128, 129},
                                {255, 191, 255},
                                {256, 192, 258},
                                {16666667, 1215, 16711680},
                                {-256, -192, -258}};
    for (size_t i = 0; i < SW_COUNT(cases); i++) {
        assert_int_equal(sw_bucket_index(cases[i][0]), cases[i][1]);
        assert_int_equal(sw_bucket_value((int32_t)cases[i][1]), cases[i][2]);
    }
    for (int32_t index = sw_bucket_index(-INT64_MAX); index <= sw_bucket_index(INT64_MAX); index++)
        assert_int_equal(sw_bucket_index(sw_bucket_value(index)), index);
}

static void percentiles_are_within_one_part_in_128(void **state)
{
    (void)state;
    static const int percents[] = {0, 1, 25, 50, 90, 95, 99, 100};
    static int64_t values[VALUES_MAX];
    uint64_t random = 1;
    for (unsigned round = 0; round < 300; round++) {
        size_t count = next_bits(&random) % most_values(round) + 1;
        sw_histogram histogram = {0};
        sw_sum sum = 0;
        for (size_t i = 0; i < count; i++) {
            values[i] = random_value(&random, round);
            sum += values[i];
            assert_true(sw_histogram_add(&histogram, values[i]));
        }
        sw_sort(values, count, sizeof *values, compare_values);
        assert_true(histogram.sum == sum);
        assert_int_equal(histogram.count, count);

        int64_t found[SW_COUNT(percents)];
        sw_histogram_percentiles(&histogram, percents, SW_COUNT(percents), found);
        assert_int_equal(found[0], values[0]);
        assert_int_equal(found[SW_COUNT(percents) - 1], values[count - 1]);
        for (size_t i = 0; i < SW_COUNT(percents); i++)
            assert_close(found[i], values[((count - 1) * (size_t)percents[i] + 50) / 100]);
        sw_histogram_free(&histogram);
    }
}

static void merged_parts_equal_the_whole(void **state)
{
    (void)state;
    uint64_t random = 2;
    for (unsigned round = 0; round < 300; round++) {
        sw_histogram whole = {0};
        sw_histogram parts[5] = {0};
        for (size_t left = next_bits(&random) % most_values(round); left > 0; left--) {
            int64_t value = random_value(&random, round);
            assert_true(sw_histogram_add(&whole, value));
            assert_true(sw_histogram_add(&parts[next_bits(&random) % SW_COUNT(parts)], value));
        }
        for (size_t i = 1; i < SW_COUNT(parts); i++) {
            assert_true(sw_histogram_merge(&parts[0], &parts[i]));
            sw_histogram_free(&parts[i]);
        }

        sw_buffer expected = {0};
        assert_holds(&parts[0], describe(&whole, &expected));
        sw_buffer_free(&expected);
        sw_histogram_free(&parts[0]);
        sw_histogram_free(&whole);
    }
}

static void buckets_come_in_order(void **state)
{
    (void)state;
    sw_histogram histogram = {0};
    assert_holds(&histogram, "0 0 0 0");
    assert_true(sw_histogram_add(&histogram, 256) && sw_histogram_add(&histogram, 256));
    assert_holds(&histogram, "2 512 256 256 192:2");
    assert_true(sw_histogram_add(&histogram, 0) && sw_histogram_add(&histogram, 259));
    assert_holds(&histogram, "4 771 0 259 0:1 192:3");
    sw_histogram_free(&histogram);
}

static void a_failed_allocation_is_reported(void **state)
{
    (void)state;
    bool failed = true;
    for (long successes = 0; failed; successes++) {
        sw_histogram histogram = {0};
        bool added = true;
        sw_memory_fail_after(successes);
        for (int64_t value = 0; added && value < 1000; value++)
            added = sw_histogram_add(&histogram, value);
        failed = sw_memory_fail_after(-1);
        assert_int_equal(added, !failed);
        sw_histogram_free(&histogram);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(buckets_follow_the_documented_rule), cmocka_unit_test(percentiles_are_within_one_part_in_128),
        cmocka_unit_test(merged_parts_equal_the_whole),       cmocka_unit_test(buckets_come_in_order),
        cmocka_unit_test(a_failed_allocation_is_reported),
    };
    return cmocka_run_group_tests_name("histogram", tests, NULL, NULL);
}
