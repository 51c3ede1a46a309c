#include "unit.h"

#include <stdlib.h>

#include "record/encode_stacks.h"

#define COLD_DEPTH 200

static uint32_t add_stack(sw_batch *batch, uint32_t parent, uint64_t offset, int samples)
{
    sw_batch_code_frame code_frame = {.offset = offset};
    sw_batch_stack stack = {parent, sw_intern(&batch->code_frames, &code_frame, sizeof code_frame)};
    uint32_t number = sw_intern(&batch->stacks, &stack, sizeof stack);
    for (int sample = 0; sample < samples; sample++)
        sw_batch_add_sample(batch, &(sw_batch_sample){.stack = number, .values = {1}});
    return number;
}

/* Beside a deep chain at a lower address, of which each stack has one sample. */
static uint32_t number_of_a_leaf_with(int samples)
{
    sw_batch batch = {0};
    uint32_t root = add_stack(&batch, 0, 1, 0);
    for (uint32_t depth = 0, cold = root; depth < COLD_DEPTH; depth++)
        cold = add_stack(&batch, cold, 2, 1);
    uint32_t leaf = add_stack(&batch, add_stack(&batch, root, 3, 0), 4, samples);

    sw_bytes out = {0};
    uint32_t *numbers = sw_encode_stacks(&out, &batch);
    assert_non_null(numbers);
    uint32_t number = numbers[leaf];
    free(numbers);
    sw_bytes_free(&out);
    sw_batch_free(&batch);
    return number;
}

static void a_hot_subtree_is_numbered_first_and_others_by_address(void **state)
{
    (void)state;
    assert_int_equal(number_of_a_leaf_with(100), 3);
    assert_int_equal(number_of_a_leaf_with(2), COLD_DEPTH + 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_hot_subtree_is_numbered_first_and_others_by_address)};
    return cmocka_run_group_tests_name("client stack encoding", tests, NULL, NULL);
}
