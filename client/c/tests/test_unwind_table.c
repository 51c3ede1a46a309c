#include "unit.h"

#include <stdlib.h>
#include <string.h>

#include "stack/unwind_table.h"

/* Where the code would be, after the start of the image. */
#define CODE 0x1000

#define FP SW_REGISTER_FP
#define SP SW_REGISTER_SP

/* clang-format off */
static const uint8_t image[] = {
    /* 0: .eh_frame_hdr, listing two functions */
    1, 0x1b, 0x03, 0x3b,  24, 0, 0, 0,  2, 0, 0, 0,
    0x00, 0x10, 0, 0,  52, 0, 0, 0,
    0x00, 0x11, 0, 0,  92, 0, 0, 0,
    /* 28: what they share: the CFA is sp + 8, with the return address below it */
    20, 0, 0, 0,  0, 0, 0, 0,  1, 'z', 'R', 0,  1, 0x78, 16, 1, 0x1b,
    0x0c, SP, 8,  0x90, 1,  0, 0,
    /* 52: 0x40 bytes at CODE, which set up a frame pointer and have an early return */
    36, 0, 0, 0,  28, 0, 0, 0,  0xc4, 0x0f, 0, 0,  0x40, 0, 0, 0,  0,
    0x41,  0x0e, 16,  0x80 + FP, 2,
    0x43,  0x0d, FP,
    0x50,  0x0a,  0x0c, SP, 8,  0xc0 + FP,
    0x41,  0x0b,  0, 0, 0, 0, 0, 0, 0,
    /* 92: 0x20 bytes at CODE + 0x100: a PLT, then a realigned stack, then a thread's root, then an unknown instruction */
    47, 0, 0, 0,  68, 0, 0, 0,  0x9c, 0x10, 0, 0,  0x20, 0, 0, 0,  0,
    0x0f, 11, 0x77, 8, 0x80, 0, 0x3f, 0x1a, 0x3b, 0x2a, 0x33, 0x24, 0x22,
    0x44,  0x0f, 3, 0x70 + FP, 0x78, 0x06,  0x10, FP, 2, 0x70 + FP, 0,
    0x44,  0x07, 16,
    0x44,  0x3f,  0, 0, 0, 0, 0,
};
/* clang-format on */

static void assert_rule(const sw_unwind_table *table, uintptr_t offset, sw_unwind_rule expected)
{
    sw_unwind_rule rule = sw_unwind_table_find(table, table->origin + offset);
    assert_memory_equal(&rule, &expected, sizeof rule);
}

static sw_unwind_table build(const uint8_t *bytes, size_t size)
{
    return sw_unwind_table_build(bytes, bytes, size, (uintptr_t)bytes + CODE);
}

static void each_instruction_gets_its_rule(void **state)
{
    (void)state;
    sw_unwind_table table = build(image, sizeof image);
    sw_unwind_rule at_entry = {.cfa = SW_CFA_REGISTER, .base = SW_REGISTER_SP, .offset = 8};
    sw_unwind_rule in_body = {
        .cfa = SW_CFA_REGISTER, .base = SW_REGISTER_FP, .offset = 16, .fp = SW_FP_AT_CFA, .fp_offset = -16};
    sw_unwind_rule after_push = in_body;
    after_push.base = SW_REGISTER_SP;
    sw_unwind_rule none = {.cfa = SW_CFA_NO_RULE};

    assert_rule(&table, 0x00, at_entry);
    assert_rule(&table, 0x01, after_push);
    assert_rule(&table, 0x03, after_push);
    assert_rule(&table, 0x04, in_body);
    assert_rule(&table, 0x14, at_entry);
    assert_rule(&table, 0x15, in_body);
    assert_rule(&table, 0x3f, in_body);
    assert_rule(&table, 0x40, none);

    assert_rule(&table, 0x100, (sw_unwind_rule){.cfa = SW_CFA_PLT, .base = SW_REGISTER_SP, .offset = 11});
    assert_rule(&table, 0x104,
                (sw_unwind_rule){.cfa = SW_CFA_STORED, .base = SW_REGISTER_FP, .offset = -8, .fp = SW_FP_AT_FP});
    assert_rule(&table, 0x108, (sw_unwind_rule){.cfa = SW_CFA_ROOT});
    assert_rule(&table, 0x10c, none);
    sw_unwind_table_free(&table);
}

/* The copy is exactly as long as the segment, so ASan reports any read outside it. */
static void damaged_tables_stay_sorted_and_in_bounds(void **state)
{
    (void)state;
    uint64_t seed = 1;
    size_t rows_seen = 0;
    for (int round = 0; round < 20000; round++) {
        size_t size = round % 4 ? sizeof image : 1 + next_random(&seed) % sizeof image;
        uint8_t *copy = malloc(size);
        assert_non_null(copy);
        memcpy(copy, image, size);
        for (int change = 0; change <= round % 3; change++) {
            size_t at = next_random(&seed) % size;
            copy[at] = (uint8_t)next_random(&seed);
        }
        sw_unwind_table table = build(copy, size);
        for (size_t row = 0; row < table.row_count; row++) {
            assert_true(row == 0 || table.rows[row - 1].start < table.rows[row].start);
            sw_unwind_rule rule = sw_unwind_table_find(&table, table.origin + table.rows[row].start);
            if (rule.cfa == SW_CFA_REGISTER || rule.cfa == SW_CFA_STORED)
                assert_in_range(rule.base, 0, SW_REGISTER_COUNT - 1);
            if (rule.return_kind == SW_RETURN_IN_REGISTER)
                assert_in_range(rule.return_place, 0, SW_REGISTER_COUNT - 1);
        }
        rows_seen += table.row_count;
        sw_unwind_table_free(&table);
        free(copy);
    }
    assert_true(rows_seen > 20000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_instruction_gets_its_rule),
        cmocka_unit_test(damaged_tables_stay_sorted_and_in_bounds),
    };
    return cmocka_run_group_tests_name("client unwind table", tests, NULL, NULL);
}
