/* Records with no field set take no memory, so a limit of their own bounds them on each way into a store. */
#include "reading.h"

#include "cluster/message.h"
#include "formats/native/native.h"
#include "model/finish.h"

/* Fields of a native batch, each holding an empty message. */
static const struct {
    const char *bytes;
    sw_table_id table;
} blanks[] = {{"\xC2\x0D", SW_TABLE_TRACKS}, {"\xB2\x0E", SW_TABLE_SPANS},  {"\xBA\x0E", SW_TABLE_RENDER_FRAMES},
              {"\xC2\x0E", SW_TABLE_PAUSES}, {"\xD2\x0E", SW_TABLE_POINTS}, {"\xDA\x0E", SW_TABLE_CRASHES}};

static void put_blanks(const char *field, size_t count, sw_buffer *batch)
{
    while (count--)
        sw_buffer_put(batch, sw_slice_of(field, 3));
}

static void test_a_batch_is_refused_at_the_first_past_the_limit(void **state)
{
    (void)state;
    for (size_t i = 0; i < SW_COUNT(blanks); i++) {
        sw_buffer batch = {0};
        put_blanks(blanks[i].bytes, SW_BLANK_ROWS_MAX, &batch);
        sw_recording *recording = reading_accept(&sw_format_native, sw_buffer_slice(&batch));
        assert_int_equal(recording->tables[blanks[i].table].rows, SW_BLANK_ROWS_MAX);
        sw_recording_destroy(recording);
        put_blanks(blanks[i].bytes, 10, &batch);
        reading_assert_refused(&sw_format_native, sw_buffer_slice(&batch), SW_ERR_LIMIT, " 65537: its ");
        sw_buffer_free(&batch);
    }
}

static void test_one_field_puts_the_rest_under_the_limit_on_memory(void **state)
{
    (void)state;
    sw_buffer batch = {0};
    sw_buffer_put(&batch, sw_text("\xC2\x0E\x02\x08\x01"));
    put_blanks("\xC2\x0E", SW_BLANK_ROWS_MAX + 1, &batch);
    size_t in_use = sw_memory_in_use();
    sw_recording *recording = reading_accept(&sw_format_native, sw_buffer_slice(&batch));
    assert_int_equal(recording->tables[SW_TABLE_PAUSES].rows, SW_BLANK_ROWS_MAX + 2);
    assert_true(sw_memory_in_use() - in_use > SW_BLANK_ROWS_MAX * sizeof(int64_t));
    sw_recording_destroy(recording);
    sw_buffer_free(&batch);
}

static void test_any_reader_is_held_to_it(void **state)
{
    (void)state;
    sw_recording *recording = sw_recording_create();
    recording->tables[SW_TABLE_SPANS].rows = SW_BLANK_ROWS_MAX + 1;
    sw_upload_options options = reading_options();
    sw_error error;
    assert_int_equal(sw_recording_finish(recording, &options, (sw_identity){1, 2}, &error), SW_ERR_LIMIT);
    assert_string_equal(error.detail, "its span records are past the limit of 65536 with no field set");
    sw_recording_destroy(recording);
}

static sw_status send_as_message(const sw_recording *recording)
{
    sw_buffer bytes = {0};
    sw_message message;
    sw_message_write_recording(recording, NULL, &bytes);
    sw_status status = sw_message_read(sw_buffer_slice(&bytes), NULL, &message, &(sw_error){0});
    sw_message_free(&message);
    sw_buffer_free(&bytes);
    return status;
}

static void test_a_builder_takes_as_many_as_a_gateway_and_no_more(void **state)
{
    (void)state;
    sw_buffer batch = {0};
    put_blanks("\xC2\x0E", SW_BLANK_ROWS_MAX, &batch);
    sw_recording *recording = reading_accept(&sw_format_native, sw_buffer_slice(&batch));
    assert_int_equal(send_as_message(recording), SW_OK);
    recording->tables[SW_TABLE_PAUSES].rows++;
    assert_int_equal(send_as_message(recording), SW_ERR_CORRUPT);
    sw_recording_destroy(recording);
    sw_buffer_free(&batch);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_batch_is_refused_at_the_first_past_the_limit),
        cmocka_unit_test(test_one_field_puts_the_rest_under_the_limit_on_memory),
        cmocka_unit_test(test_any_reader_is_held_to_it),
        cmocka_unit_test(test_a_builder_takes_as_many_as_a_gateway_and_no_more),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
