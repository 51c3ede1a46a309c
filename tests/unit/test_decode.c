/* Decoding under damage and under lack of memory. The system tests check what good uploads mean. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <libdeflate.h>
#include <zstd.h>

#include "base/clock.h"
#include "base/utf8.h"
#include "formats/decode.h"
#include "recording.pb-c.h"

#define TEXT(literal) ((ProtobufCBinaryData){sizeof(literal) - 1, (uint8_t *)(literal)})
#define EXAMPLE_COUNT 4
#define EXAMPLE_TOTAL 12

static sw_buffer examples[EXAMPLE_COUNT];

static void write_native(sw_buffer *out)
{
    Stackwell__V1__Function function = STACKWELL__V1__FUNCTION__INIT;
    function.has_name = true;
    function.name = 1;
    Stackwell__V1__CodeFrame code_frame = STACKWELL__V1__CODE_FRAME__INIT;
    code_frame.has_function = true;
    code_frame.function = 1;
    uint32_t ones[] = {1, 1};
    Stackwell__V1__Stacks stacks = STACKWELL__V1__STACKS__INIT;
    stacks.n_parent_distances = stacks.n_code_frames = 2;
    stacks.parent_distances = stacks.code_frames = ones;
    Stackwell__V1__SampleType type = STACKWELL__V1__SAMPLE_TYPE__INIT;
    Stackwell__V1__Samples__Values values = STACKWELL__V1__SAMPLES__VALUES__INIT;
    values.has_type = true;
    values.type = 1;
    values.n_values = 2;
    values.values = (int64_t[]){5, 7};
    Stackwell__V1__Samples samples = STACKWELL__V1__SAMPLES__INIT;
    samples.n_stacks = samples.n_time_deltas = 2;
    samples.stacks = (uint32_t[]){1, 2};
    samples.time_deltas = values.values;
    samples.n_values = 1;
    samples.values = (Stackwell__V1__Samples__Values *[]){&values};
    Stackwell__V1__Wait wait = STACKWELL__V1__WAIT__INIT;
    wait.has_id = true;
    wait.id = wait.n_held_up_by = 1;
    wait.held_up_by = &wait.id;
    Stackwell__V1__Source source = STACKWELL__V1__SOURCE__INIT;
    source.has_text = source.has_file = true;
    source.file = 1;
    source.text = TEXT("int x;");

    Stackwell__V1__Recording batch = STACKWELL__V1__RECORDING__INIT;
    batch.n_strings = batch.n_functions = batch.n_code_frames = batch.n_sample_types = 1;
    batch.n_samples = batch.n_waits = batch.n_sources = 1;
    batch.strings = (ProtobufCBinaryData[]){TEXT("main")};
    batch.functions = (Stackwell__V1__Function *[]){&function};
    batch.code_frames = (Stackwell__V1__CodeFrame *[]){&code_frame};
    batch.stacks = &stacks;
    batch.sample_types = (Stackwell__V1__SampleType *[]){&type};
    batch.samples = (Stackwell__V1__Samples *[]){&samples};
    batch.waits = (Stackwell__V1__Wait *[]){&wait};
    batch.sources = (Stackwell__V1__Source *[]){&source};
    assert_true(sw_buffer_reserve(out, stackwell__v1__recording__get_packed_size(&batch)));
    out->size = stackwell__v1__recording__pack(&batch, out->data);
}

static int write_examples(void **state)
{
    (void)state;
    write_native(&examples[0]);
    sw_buffer_printf(&examples[1], "main;a b;c_[k] 5\r\n 3\n# note\nmain;a b;c_[k] 4");

    /* Blank lines make it inflate to far more than the first guess. */
    sw_buffer padded = {0};
    sw_buffer_printf(&padded, "main %d%20000s\n", EXAMPLE_TOTAL, "");
    assert_true(sw_buffer_reserve(&examples[2], 1024) && sw_buffer_reserve(&examples[3], 1024));
    struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(6);
    examples[2].size = libdeflate_gzip_compress(compressor, padded.data, padded.size, examples[2].data, 1024);
    libdeflate_free_compressor(compressor);
    examples[3].size = ZSTD_compress(examples[3].data, 1024, padded.data, padded.size, 1);
    sw_buffer_free(&padded);
    return 0;
}

static int free_examples(void **state)
{
    (void)state;
    for (size_t i = 0; i < EXAMPLE_COUNT; i++)
        sw_buffer_free(&examples[i]);
    return 0;
}

/* In a block of its exact size, so that ASan sees a read past its end. */
static sw_buffer copy_of(const sw_buffer *example, size_t size)
{
    sw_buffer body = {.data = sw_alloc(size, 1), .size = size, .capacity = size};
    memcpy(body.data, example->data, size);
    return body;
}

static sw_status decode(sw_buffer body, int64_t *total)
{
    sw_upload_options options = sw_upload_options_default(sw_text("tenant"), 1700000000 * SW_SECOND);
    options.service = sw_text("service");
    options.sources = true;
    options.rate_hz = 100;
    sw_decoded decoded;
    sw_error error = {0};
    sw_status status = sw_decode_upload(&body, &options, 1 << 20, &decoded, &error);
    if (status != SW_OK)
        assert_true(error.detail[0] && sw_utf8_is_clean(sw_text(error.detail)));
    if (status == SW_OK && total) {
        const sw_table *samples = &decoded.recording->tables[SW_TABLE_SAMPLES];
        for (size_t row = 0; row < samples->rows; row++)
            *total += sw_table_number(samples, SW_SAMPLE_VALUES, row);
    }
    sw_decoded_free(&decoded);
    return status;
}

static void test_any_allocation_may_fail(void **state)
{
    (void)state;
    size_t in_use = sw_memory_in_use();
    for (size_t i = 0; i < EXAMPLE_COUNT; i++) {
        bool failed = true;
        for (long successes = 0; failed; successes++) {
            sw_buffer body = copy_of(&examples[i], examples[i].size);
            int64_t total = 0;
            sw_memory_fail_after(successes);
            sw_status status = decode(body, &total);
            failed = sw_memory_fail_after(-1);
            assert_true(status == SW_OK ? total == EXAMPLE_TOTAL : failed && status == SW_ERR_MEMORY);
            assert_int_equal(sw_memory_in_use(), in_use);
        }
    }
}

static void test_damage_is_survived_and_explained(void **state)
{
    (void)state;
    size_t in_use = sw_memory_in_use();
    for (size_t i = 0; i < EXAMPLE_COUNT; i++) {
        for (size_t at = 0; at < examples[i].size; at++) {
            sw_status cut = decode(copy_of(&examples[i], at), NULL);
            assert_true(cut != SW_ERR_MEMORY && (i < 2 || cut != SW_OK));
            for (unsigned bit = 0; bit < 8; bit++) {
                sw_buffer body = copy_of(&examples[i], examples[i].size);
                body.data[at] ^= 1U << bit;
                assert_int_not_equal(decode(body, NULL), SW_ERR_MEMORY);
            }
        }
    }
    assert_int_equal(sw_memory_in_use(), in_use);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_any_allocation_may_fail),
        cmocka_unit_test(test_damage_is_survived_and_explained),
    };
    return cmocka_run_group_tests(tests, write_examples, free_examples);
}
