#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "store/chunk/table_codec.h"
#include "stored_recordings.h"

static int64_t some_cell(uint64_t *random, unsigned pattern, int64_t previous, int64_t other)
{
    static const int64_t edges[] = {0,         1, -1, 63, 64, INT64_MAX, INT64_MIN + 1, SW_ABSENT, INT64_C(1) << 32,
                                    UINT32_MAX};
    uint64_t noise = next_random(random);
    switch (pattern) {
    case 0:
        return edges[noise % SW_COUNT(edges)];
    case 1:
        return (int64_t)(noise >> next_random(random) % 64);
    case 2:
        return (int64_t)((uint64_t)sw_or_zero(previous) + noise % 500 * 1000);
    case 3:
        return other == SW_ABSENT ? SW_ABSENT : (int64_t)((uint64_t)other * 10000000);
    case 4:
        return noise % 5 ? (int64_t)((uint64_t)other - noise % 100) : SW_ABSENT;
    case 5:
        return (int64_t)(noise % 7);
    default:
        return previous;
    }
}

static void any_table_comes_back_the_same(void **state)
{
    (void)state;
    uint64_t random = 1;
    sw_decoded_table decoded = {0};
    for (size_t round = 0; round < 1500; round++) {
        sw_table_id id = round % 2 ? SW_TABLE_SPANS : SW_TABLE_SAMPLES;
        sw_table table = {0};
        sw_row row = {.table = id};
        uint64_t patterns = next_random(&random);
        for (size_t rows = round % 500 ? next_random(&random) % 80 : 9000; rows > 0; rows--) {
            for (size_t column = 1; column < 16; column++) {
                size_t near = sw_column_describe(id, column)->near;
                row.cells[column] = some_cell(&random, patterns >> column * 3 & 7, row.cells[column],
                                              row.cells[near ? near : column - 1]);
            }
            assert_true(sw_table_append(&table, &row));
        }
        sw_buffer packed = {0};
        sw_table_pack(&table, id, &packed);
        uint32_t wanted = (uint32_t)next_random(&random);
        sw_cursor in = sw_cursor_over(sw_buffer_slice(&packed));
        assert_int_equal(sw_table_unpack(&in, wanted, &decoded, &(sw_error){0}), SW_OK);
        assert_int_equal(sw_cursor_left(&in), 0);
        assert_int_equal(decoded.table.rows, table.rows);
        for (uint32_t left = wanted; left;) {
            size_t column = sw_take_bit(&left);
            assert_int_equal(!decoded.table.columns[column], !table.columns[column]);
            if (table.columns[column])
                assert_memory_equal(decoded.table.columns[column], table.columns[column], table.rows * sizeof(int64_t));
        }
        in = sw_cursor_over(sw_slice_of(packed.data, next_random(&random) % packed.size));
        assert_int_equal(sw_table_unpack(&in, SW_ALL_BITS, &decoded, &(sw_error){0}), SW_ERR_CORRUPT);
        sw_buffer_free(&packed);
        sw_table_free(&table);
    }
    sw_decoded_table_free(&decoded);
}

static void a_time_that_is_count_times_period_costs_nothing(void **state)
{
    (void)state;
    int64_t counts[1000];
    int64_t times[1000];
    uint64_t random = 2;
    for (size_t i = 0; i < SW_COUNT(counts); i++) {
        counts[i] = (int64_t)(next_random(&random) % 40);
        times[i] = counts[i] * 10000000;
    }
    sw_table table = {.rows = SW_COUNT(counts), .columns = {[SW_SAMPLE_VALUES] = counts, times}};
    sw_buffer packed = {0};
    sw_table_pack(&table, SW_TABLE_SAMPLES, &packed);
    assert_in_range(packed.size, SW_COUNT(counts), SW_COUNT(counts) + 32);
    sw_buffer_free(&packed);
}

static void the_greatest_common_factor_is_found(void **state)
{
    (void)state;
    const int64_t factors[] = {1, 2, 3, 1000, 4096, 10000000, INT64_C(999999999989), INT64_C(3) << 57};
    for (size_t i = 0; i < SW_COUNT(factors); i++) {
        int64_t cells[] = {0, 12, SW_ABSENT, -12, 18, -6, 4, -9, 12};
        for (size_t row = 0; row < SW_COUNT(cells); row++)
            cells[row] *= cells[row] == SW_ABSENT ? 1 : factors[i];
        sw_buffer tokens = {0};
        sw_buffer bits = {0};
        sw_column_plan plan = sw_column_encode((int64_t *[]){cells}, 0, 0, SW_COUNT(cells), &tokens, &bits);
        assert_int_equal(plan.factor, factors[i]);
        int64_t decoded[SW_COUNT(cells)];
        assert_true(sw_column_decode(&plan, tokens.data, sw_buffer_slice(&bits), NULL, SW_COUNT(cells), decoded));
        assert_memory_equal(decoded, cells, sizeof cells);
        sw_buffer_free(&tokens);
        sw_buffer_free(&bits);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_table_comes_back_the_same),
        cmocka_unit_test(the_greatest_common_factor_is_found),
        cmocka_unit_test(a_time_that_is_count_times_period_costs_nothing),
    };
    return cmocka_run_group_tests_name("columns", tests, NULL, NULL);
}
