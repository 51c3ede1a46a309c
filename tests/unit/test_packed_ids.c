#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "formats/pprof/packed_ids.h"
#include "stored_recordings.h"

static void it_takes_a_prefix_of_the_valid_ids_and_nothing_else(void **state)
{
    (void)state;
    uint64_t random = 3;
    size_t taken_in_all = 0;
    for (size_t round = 0; round < 5000; round++) {
        uint64_t id_max = 1 + next_random(&random) % (1U << round % 17);
        uint64_t ids[40];
        sw_buffer packed = {0};
        for (size_t i = 0; i < SW_COUNT(ids); i++) {
            uint64_t noise = next_random(&random);
            ids[i] = noise % 50 ? 1 + (noise >> 8) % id_max : (noise >> 8) % 2 * (id_max + 1);
            sw_buffer_put_varint(&packed, ids[i]);
        }
        uint32_t positions[SW_COUNT(ids) + SW_PACKED_IDS_SLACK];
        sw_cursor in = sw_cursor_over(sw_buffer_slice(&packed));
        size_t taken = sw_packed_ids_take(&in, id_max, positions);
        for (size_t i = 0; i < SW_COUNT(ids); i++)
            assert_int_equal(i < taken ? positions[i] + 1 : sw_cursor_varint(&in), ids[i]);
        for (size_t i = 0; i < taken; i++)
            assert_in_range(ids[i], 1, id_max);
        assert_int_equal(sw_cursor_left(&in), 0);
        taken_in_all += taken;
        sw_buffer_free(&packed);
    }
    if (taken_in_all == 0)
        skip(); /* this processor reads them one at a time */
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(it_takes_a_prefix_of_the_valid_ids_and_nothing_else)};
    return cmocka_run_group_tests_name("packed ids", tests, NULL, NULL);
}
