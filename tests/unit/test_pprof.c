/* The pprof reader and writer, on profiles that are put together here field by field. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <libdeflate.h>
#include <stdlib.h>

#include "base/clock.h"
#include "encoding/protobuf/wire.h"
#include "formats/export/folded.h"
#include "formats/export/pprof.h"
#include "formats/pprof/fields.h"
#include "formats/pprof/pprof.h"
#include "model/finish.h"
#include "model/validate.h"
#include "stored_recordings.h"

#define ARRIVAL_NS (1700000000 * SW_SECOND)

enum {
    EMPTY,
    SAMPLES,
    COUNT,
    MAIN,
    STEP,
    MIX,
    LIBRARY,
    BUILD_ID,
    SOURCE,
    CPU_IN_CAPITALS,
    MICROSECONDS,
    NANOSECONDS,
    BYTES,
    STRING_COUNT
};
static const char *const strings[] = {"",       "samples", "count", "main",         "step",        "mix",  "/lib/a.so",
                                      "abc123", "a.c",     "CPU",   "microseconds", "nanoseconds", "bytes"};

static sw_buffer profile;
static sw_buffer message;
static sw_buffer text;
static sw_recording *recording;
static sw_error error;

static void put_number(sw_buffer *out, uint64_t field, uint64_t value)
{
    sw_buffer_put_varint(out, field << 3 | SW_WIRE_VARINT);
    sw_buffer_put_varint(out, value);
}

static void put_bytes(sw_buffer *out, uint64_t field, sw_slice bytes)
{
    sw_buffer_put_varint(out, field << 3 | SW_WIRE_BYTES);
    sw_buffer_put_sized(out, bytes);
}

/* Puts the numbers in one field: packed, or as a message whose fields they are, counting from 1. */
static void put_list(sw_buffer *out, uint64_t field, bool packed, const uint64_t *numbers, size_t count)
{
    sw_buffer inner = {0};
    for (size_t i = 0; i < count; i++) {
        if (packed)
            sw_buffer_put_varint(&inner, numbers[i]);
        else
            put_number(&inner, i + 1, numbers[i]);
    }
    put_bytes(out, field, sw_buffer_slice(&inner));
    sw_buffer_free(&inner);
}

#define LIST(...) (const uint64_t[]){__VA_ARGS__}, SW_COUNT(((const uint64_t[]){__VA_ARGS__}))
#define PUT_MESSAGE(out, field, ...) put_list((out), (field), false, LIST(__VA_ARGS__))
#define PUT_PACKED(out, field, ...) put_list((out), (field), true, LIST(__VA_ARGS__))

static void end_message(uint64_t field)
{
    put_bytes(&profile, field, sw_buffer_slice(&message));
    sw_buffer_clear(&message);
}

/* Lines that were put in `message` before belong to it. */
static void put_location(uint64_t id, uint64_t mapping, uint64_t address)
{
    put_number(&message, SW_PPROF_LOCATION_ID, id);
    put_number(&message, SW_PPROF_LOCATION_MAPPING, mapping);
    put_number(&message, SW_PPROF_LOCATION_ADDRESS, address);
    end_message(SW_PPROF_LOCATION);
}

/* A function, and a location with the same id. */
static void put_function(uint64_t id, uint64_t name)
{
    PUT_MESSAGE(&profile, SW_PPROF_FUNCTION, id, name, name, SOURCE);
    PUT_MESSAGE(&message, SW_PPROF_LOCATION_LINE, id, 10);
    put_location(id, 0, 0);
}

/* The locations go innermost first. */
#define PUT_SAMPLE(value, ...)                                    \
    (PUT_PACKED(&message, SW_PPROF_SAMPLE_LOCATION, __VA_ARGS__), \
     PUT_PACKED(&message, SW_PPROF_SAMPLE_VALUE, (uint64_t)(value)), end_message(SW_PPROF_SAMPLE))

static void begin_profile(uint64_t type, uint64_t unit)
{
    sw_buffer_clear(&profile);
    PUT_MESSAGE(&profile, SW_PPROF_SAMPLE_TYPE, type, unit);
    for (size_t i = 0; i < STRING_COUNT; i++)
        put_bytes(&profile, SW_PPROF_STRING, sw_text(strings[i]));
}

static sw_status read_bytes(sw_slice bytes)
{
    sw_upload_options options = sw_upload_options_default(sw_text("tenant"), ARRIVAL_NS);
    options.service = sw_text("service");
    sw_recording_destroy(recording);
    recording = sw_recording_create();
    if (!recording)
        return SW_ERR_MEMORY;
    SW_TRY(sw_format_pprof.read(bytes, &options, recording, &error));
    /* The reader says that it checks every reference, and nothing after it looks again. */
    assert_int_equal(sw_symbols_validate(&recording->interner.symbols, NULL, &error), SW_OK);
    return sw_recording_finish(recording, &options, (sw_identity){0}, &error);
}

static void expect_folded(size_t type, const char *expected)
{
    sw_buffer_clear(&text);
    assert_int_equal(sw_folded_write(recording, type, &text, &error), SW_OK);
    assert_string_equal(sw_buffer_text(&text), expected);
}

static void expect_stacks(const char *expected)
{
    assert_true(sw_format_pprof.recognises(sw_buffer_slice(&profile)));
    if (read_bytes(sw_buffer_slice(&profile)) != SW_OK)
        fail_msg("%s", error.detail);
    expect_folded(0, expected);
}

static void expect_refusal(sw_status status, const char *detail)
{
    assert_int_equal(read_bytes(sw_buffer_slice(&profile)), status);
    if (!strstr(error.detail, detail))
        fail_msg("%s", error.detail);
}

static const sw_symbols *symbols(void)
{
    return &recording->interner.symbols;
}

/* The code frame that lies `callers` steps out from a sample's innermost one. */
static const sw_code_frame *code_frame_of(size_t row, size_t callers)
{
    sw_id stack = sw_table_ref(&recording->tables[SW_TABLE_SAMPLES], SW_SAMPLE_STACK, row);
    while (callers-- > 0)
        stack = symbols()->stacks.items[stack].parent;
    return &symbols()->code_frames.items[symbols()->stacks.items[stack].code_frame];
}

static int begin_test(void **state)
{
    (void)state;
    begin_profile(SAMPLES, COUNT);
    return 0;
}

static int end_test(void **state)
{
    (void)state;
    sw_recording_destroy(recording);
    recording = NULL;
    sw_buffer_free(&profile);
    sw_buffer_free(&message);
    sw_buffer_free(&text);
    return sw_memory_in_use() != 0;
}

static void packed_and_unpacked_repeats_mix(void **state)
{
    (void)state;
    put_function(1, MAIN);
    put_function(2, STEP);
    put_number(&message, SW_PPROF_SAMPLE_LOCATION, 2);
    PUT_PACKED(&message, SW_PPROF_SAMPLE_LOCATION, 2, 1);
    put_number(&message, SW_PPROF_SAMPLE_VALUE, 300);
    put_number(&message, SW_PPROF_SAMPLE_LOCATION, 1);
    end_message(SW_PPROF_SAMPLE);
    expect_stacks("main;main;step;step 300\n");
}

static void ids_are_any_numbers_and_messages_come_in_any_order(void **state)
{
    (void)state;
    PUT_SAMPLE(1, UINT64_MAX, 2, 1);
    put_function(1, MAIN);
    put_function(UINT64_MAX, MIX);
    put_function(2, STEP);
    put_number(&profile, 99, 1);
    expect_stacks("main;step;mix 1\n");
}

static void put_rich_profile(void)
{
    PUT_MESSAGE(&profile, SW_PPROF_MAPPING, 7, 0x400000, 0x500000, 0x1000, LIBRARY, BUILD_ID);
    put_function(1, MAIN);
    put_function(2, STEP);
    put_function(3, MIX);
    PUT_MESSAGE(&message, SW_PPROF_LOCATION_LINE, 3, 33, 4);
    PUT_MESSAGE(&message, SW_PPROF_LOCATION_LINE, 2, 22);
    put_location(40, 7, 0x400010);
    put_location(50, 7, 0x400020);
    put_location(60, 0, 0x1234);
    put_location(70, 0, 0);
    PUT_MESSAGE(&message, SW_PPROF_SAMPLE_LABEL, STEP, MIX);
    PUT_MESSAGE(&message, SW_PPROF_SAMPLE_LABEL, BYTES, 0, 4096, BYTES);
    PUT_SAMPLE(5, 40, 1);
    PUT_SAMPLE(-6, 50, 60, 70);
    PUT_PACKED(&message, SW_PPROF_SAMPLE_VALUE, 7);
    end_message(SW_PPROF_SAMPLE);
    PUT_MESSAGE(&profile, SW_PPROF_PERIOD_TYPE, SAMPLES, COUNT);
    PUT_PACKED(&profile, SW_PPROF_COMMENT, MAIN, MIX);
    put_number(&profile, SW_PPROF_TIME, ARRIVAL_NS - SW_MINUTE);
    put_number(&profile, SW_PPROF_DURATION, SW_SECOND);
}

static void expect_rich_profile(void)
{
    expect_stacks("main;step;mix 5\n<unknown>;<unknown>;[a.so] -6\n 7\n");
    const sw_code_frame *inlined = code_frame_of(0, 0);
    const sw_code_frame *physical = code_frame_of(0, 1);
    assert_int_equal(inlined->flags, SW_CODE_FRAME_INLINED);
    assert_int_equal(inlined->line, 33);
    assert_int_equal(inlined->column, 4);
    assert_int_equal(physical->flags, 0);
    assert_int_equal(physical->line, 22);
    assert_int_equal(physical->offset, 0x1010);
    assert_true(
        sw_slice_is(sw_symbols_string(symbols(), symbols()->modules.items[physical->module].build_id), "abc123"));
    assert_true(sw_slice_is(sw_symbols_string(symbols(), symbols()->functions.items[physical->function].file), "a.c"));
    assert_int_equal(code_frame_of(1, 0)->offset, 0x1020);
    assert_int_equal(code_frame_of(1, 1)->offset, 0x1234);
    assert_int_equal(code_frame_of(1, 1)->module, 0);

    sw_id list = sw_table_ref(&recording->tables[SW_TABLE_SAMPLES], SW_ATTRIBUTES, 0);
    const sw_attribute *size = sw_attribute_find(symbols(), list, sw_text("bytes"));
    assert_int_equal(size->kind, SW_ATTRIBUTE_INTEGER);
    assert_int_equal(size->value, 4096);
    const sw_attribute *step = sw_attribute_find(symbols(), list, sw_text("step"));
    assert_true(sw_slice_is(sw_symbols_string(symbols(), step->value), "mix"));
    assert_int_equal(sw_table_ref(&recording->tables[SW_TABLE_SAMPLES], SW_ATTRIBUTES, 1), 0);
    assert_int_equal(recording->start_ns, ARRIVAL_NS - SW_MINUTE);
    assert_int_equal(recording->duration_ns, SW_SECOND);
    assert_int_equal(recording->warnings.count, 0);
}

static void inlining_addresses_labels_and_negative_values_are_kept(void **state)
{
    (void)state;
    put_rich_profile();
    expect_rich_profile();
}

static void a_function_without_a_name_has_its_system_name_or_none(void **state)
{
    (void)state;
    put_function(1, EMPTY);
    PUT_MESSAGE(&profile, SW_PPROF_FUNCTION, 2, EMPTY, MIX);
    PUT_MESSAGE(&message, SW_PPROF_LOCATION_LINE, 2, (uint64_t)-1);
    put_location(2, 0, 0);
    PUT_SAMPLE(1, 2, 1);
    expect_stacks("<unknown>;mix 1\n");
    assert_int_equal(code_frame_of(0, 0)->line, 0);
}

static void functions_whose_ids_are_all_0_pair_with_locations(void **state)
{
    (void)state;
    for (uint64_t i = 0; i < 2; i++) {
        PUT_MESSAGE(&profile, SW_PPROF_FUNCTION, 0, MAIN + i);
        PUT_MESSAGE(&message, SW_PPROF_LOCATION_LINE, 0);
        put_location(i + 1, 0, 0);
    }
    PUT_SAMPLE(1, 2, 1);
    expect_stacks("main;step 1\n");
    assert_int_equal(recording->losses.repairs, 1);
    put_location(3, 0, 0);
    expect_refusal(SW_ERR_MALFORMED, "function 1: its id is 0");
}

static void a_missing_or_misscaled_time_is_not_1970(void **state)
{
    (void)state;
    put_number(&profile, SW_PPROF_DURATION, 10 * SW_SECOND);
    expect_stacks("");
    assert_int_equal(recording->start_ns, ARRIVAL_NS - 10 * SW_SECOND);
    put_number(&profile, SW_PPROF_TIME, (ARRIVAL_NS - SW_HOUR) / SW_MICROSECOND);
    expect_stacks("");
    assert_int_equal(recording->start_ns, ARRIVAL_NS - SW_HOUR);
    assert_non_null(strstr(recording->warnings.items[0], "microseconds"));
}

static void types_get_one_spelling_and_times_become_nanoseconds(void **state)
{
    (void)state;
    begin_profile(CPU_IN_CAPITALS, MICROSECONDS);
    put_function(1, MAIN);
    PUT_SAMPLE(3, 1);
    expect_stacks("main 3000\n");
    assert_true(sw_slice_is(recording->layout.types[0].name, "cpu"));
    assert_true(sw_slice_is(recording->layout.types[0].unit, "nanoseconds"));

    begin_profile(EMPTY, EMPTY);
    expect_stacks("");
    assert_true(sw_slice_is(recording->layout.types[0].name, "samples"));
}

static void counts_give_time_only_with_a_period(void **state)
{
    (void)state;
    put_function(1, MAIN);
    PUT_SAMPLE(3, 1);
    PUT_MESSAGE(&profile, SW_PPROF_PERIOD_TYPE, CPU_IN_CAPITALS, NANOSECONDS);
    expect_stacks("main 3\n");
    assert_int_equal(recording->layout.type_count, 1);
    put_number(&profile, SW_PPROF_PERIOD, 1000);
    expect_stacks("main 3\n");
    assert_true(sw_slice_is(recording->layout.types[1].name, "cpu"));
    expect_folded(1, "main 3000\n");
}

static void text_that_is_not_utf8_is_repaired(void **state)
{
    (void)state;
    put_bytes(&profile, SW_PPROF_STRING, sw_text("bad\xFF"));
    put_function(1, STRING_COUNT);
    PUT_SAMPLE(1, 1);
    expect_stacks("bad\xEF\xBF\xBD 1\n");
    assert_int_equal(recording->losses.repairs, 1);
}

static void a_bad_reference_is_refused_with_its_place(void **state)
{
    PUT_SAMPLE(1, 9);
    expect_refusal(SW_ERR_MALFORMED, "sample 1: it refers to location id 9");

    begin_test(state);
    PUT_MESSAGE(&message, SW_PPROF_LOCATION_LINE, 8);
    put_location(1, 0, 0);
    expect_refusal(SW_ERR_MALFORMED, "location 1: it refers to function id 8");

    begin_test(state);
    put_location(1, 7, 0);
    expect_refusal(SW_ERR_MALFORMED, "location 1: it refers to mapping id 7");

    begin_test(state);
    put_function(1, STRING_COUNT);
    expect_refusal(SW_ERR_MALFORMED, "function 1: it refers to string 13");

    begin_test(state);
    put_function(1, MAIN);
    put_function(1, STEP);
    expect_refusal(SW_ERR_MALFORMED, "function 2: its id 1 was already used");

    begin_test(state);
    PUT_PACKED(&message, SW_PPROF_SAMPLE_VALUE, 1, 2);
    end_message(SW_PPROF_SAMPLE);
    expect_refusal(SW_ERR_MALFORMED, "sample 1: it has 2 values");
}

static void depth_is_limited(void **state)
{
    for (size_t depth = SW_STACK_DEPTH_MAX; depth <= SW_STACK_DEPTH_MAX + 1; depth++) {
        begin_test(state);
        put_function(1, MAIN);
        for (size_t i = 1; i < depth; i++)
            put_number(&message, SW_PPROF_SAMPLE_LOCATION, 1);
        PUT_SAMPLE(1, 1);
        assert_int_equal(read_bytes(sw_buffer_slice(&profile)), depth > SW_STACK_DEPTH_MAX ? SW_ERR_LIMIT : SW_OK);
    }
}

/* The copy has no slack, so that the sanitizer sees any read past its end. What is accepted must be usable. */
static sw_status read_copy(size_t size, size_t mutations, unsigned *seed)
{
    uint8_t *copy = malloc(SW_MAX(size, 1));
    assert_non_null(copy);
    memcpy(copy, profile.data, size);
    for (size_t i = 0; i < mutations; i++)
        copy[(size_t)rand_r(seed) % size] = (uint8_t)(rand_r(seed) % 2 ? rand_r(seed) : rand_r(seed) % 16);
    sw_format_pprof.recognises(sw_slice_of(copy, size));
    error.detail[0] = '\0';
    sw_status status = read_bytes(sw_slice_of(copy, size));
    sw_buffer_clear(&text);
    if (status == SW_OK)
        assert_int_equal(sw_folded_write(recording, 0, &text, &error), SW_OK);
    else
        assert_true((status == SW_ERR_MALFORMED || status == SW_ERR_LIMIT) && error.detail[0]);
    free(copy);
    return status;
}

static void a_cut_inside_a_field_is_refused(void **state)
{
    (void)state;
    put_rich_profile();
    sw_cursor fields = sw_cursor_over(sw_buffer_slice(&profile));
    size_t size = 1;
    for (sw_wire_field field; sw_wire_next(&fields, &field); size++) {
        for (; size < profile.size - sw_cursor_left(&fields); size++)
            assert_int_equal(read_copy(size, 0, NULL), SW_ERR_MALFORMED);
        read_copy(size, 0, NULL);
    }
    assert_int_equal(size, profile.size + 1);
    assert_int_equal(read_copy(0, 0, NULL), SW_ERR_MALFORMED);
}

static void mutated_profiles_are_read_or_refused(void **state)
{
    (void)state;
    put_rich_profile();
    unsigned seed = 1;
    size_t rounds = 10000;
    size_t accepted = 0;
    for (size_t i = 0; i < rounds; i++)
        accepted += read_copy(profile.size, 1 + i % 3, &seed) == SW_OK;
    assert_in_range(accepted, rounds / 20, rounds - rounds / 20);
}

/* Replaces the profile by what the writer makes of the recording. */
static void rewrite(void)
{
    sw_buffer_clear(&text);
    assert_int_equal(sw_pprof_write(recording, &text, &error), SW_OK);
    sw_buffer_clear(&profile);
    assert_true(sw_buffer_reserve(&profile, 4096));
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    assert_int_equal(
        libdeflate_gzip_decompress(inflater, text.data, text.size, profile.data, profile.capacity, &profile.size),
        LIBDEFLATE_SUCCESS);
    libdeflate_free_decompressor(inflater);
}

static void the_writer_keeps_all_that_the_reader_found(void **state)
{
    (void)state;
    put_rich_profile();
    expect_rich_profile();
    rewrite();
    expect_rich_profile();
}

static void the_writer_coarsens_a_unit_that_would_wrap(void **state)
{
    (void)state;
    begin_profile(BYTES, BYTES);
    put_function(1, MAIN);
    PUT_SAMPLE(INT64_MAX, 1);
    expect_stacks("main 9223372036854775807\n");
    rewrite();
    expect_stacks("main 9223372036854775807\n");

    begin_profile(BYTES, BYTES);
    put_function(1, MAIN);
    PUT_SAMPLE(INT64_C(1) << 62, 1);
    PUT_SAMPLE(INT64_C(1) << 62, 1);
    assert_int_equal(read_bytes(sw_buffer_slice(&profile)), SW_OK);
    rewrite();
    expect_stacks("main 4503599627370496\nmain 4503599627370496\n");
    assert_true(sw_slice_is(recording->layout.types[0].unit, "kilobytes"));
}

static void any_allocation_may_fail(void **state)
{
    (void)state;
    put_rich_profile();
    bool failed = true;
    for (long successes = 0; failed; successes++) {
        sw_buffer_free(&text);
        sw_memory_fail_after(successes);
        sw_status status = read_bytes(sw_buffer_slice(&profile));
        if (status == SW_OK)
            status = sw_pprof_write(recording, &text, &error);
        failed = sw_memory_fail_after(-1);
        assert_int_equal(status, failed ? SW_ERR_MEMORY : SW_OK);
    }
}

/* The quick readers of functions and locations run only where more bytes follow, so padding chooses which one reads. */
static void the_quick_and_the_general_readers_agree(void **state)
{
    (void)state;
    uint64_t random = 5;
    size_t accepted = 0;
    for (size_t round = 0; round < 4000; round++) {
        begin_profile(SAMPLES, COUNT);
        PUT_MESSAGE(&profile, SW_PPROF_MAPPING, 1, 0x1000, 0x9000, 0x40, LIBRARY);
        PUT_SAMPLE(1, 1);
        PUT_MESSAGE(&profile, SW_PPROF_FUNCTION, 1, MAIN, STEP, SOURCE, 300);
        put_number(&message, SW_PPROF_LOCATION_ID, 1);
        put_number(&message, SW_PPROF_LOCATION_ADDRESS, 0x2345);
        PUT_MESSAGE(&message, SW_PPROF_LOCATION_LINE, 1, 200, 3);
        put_number(&message, SW_PPROF_LOCATION_MAPPING, 1);
        end_message(SW_PPROF_LOCATION);
        uint64_t noise = next_random(&random);
        profile.data[profile.size - 1 - noise % 31] ^= (uint8_t)(1U << (noise >> 8) % 8);

        sw_status general = read_bytes(sw_buffer_slice(&profile));
        sw_code_frame frame = general == SW_OK ? recording->interner.symbols.code_frames.items[1] : (sw_code_frame){0};
        sw_function function = recording->interner.symbols.functions.items[frame.function];
        put_bytes(&profile, 99, sw_text("a field of another version, long enough to be read past"));
        sw_status quick = read_bytes(sw_buffer_slice(&profile));
        if (general != SW_OK)
            continue; /* padding may complete a field that was cut short; read_bytes has checked the references */
        assert_int_equal(quick, SW_OK);
        assert_memory_equal(&recording->interner.symbols.code_frames.items[1], &frame, sizeof frame);
        assert_memory_equal(&recording->interner.symbols.functions.items[frame.function], &function, sizeof function);
        accepted++;
    }
    assert_true(accepted > 500);
}

static void an_empty_first_field_does_not_make_another_message_a_pprof(void **state)
{
    (void)state;
    sw_buffer_clear(&profile);
    put_bytes(&profile, SW_PPROF_SAMPLE_TYPE, sw_text(""));
    size_t after_type = profile.size;
    put_bytes(&profile, 50, sw_text("a metric"));
    assert_false(sw_format_pprof.recognises(sw_buffer_slice(&profile)));
    profile.size = after_type;
    put_bytes(&profile, SW_PPROF_STRING, sw_text(""));
    assert_true(sw_format_pprof.recognises(sw_buffer_slice(&profile)));
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, begin_test, end_test)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(packed_and_unpacked_repeats_mix),
        TEST(ids_are_any_numbers_and_messages_come_in_any_order),
        TEST(inlining_addresses_labels_and_negative_values_are_kept),
        TEST(a_function_without_a_name_has_its_system_name_or_none),
        TEST(functions_whose_ids_are_all_0_pair_with_locations),
        TEST(a_missing_or_misscaled_time_is_not_1970),
        TEST(types_get_one_spelling_and_times_become_nanoseconds),
        TEST(counts_give_time_only_with_a_period),
        TEST(text_that_is_not_utf8_is_repaired),
        TEST(a_bad_reference_is_refused_with_its_place),
        TEST(depth_is_limited),
        TEST(a_cut_inside_a_field_is_refused),
        TEST(mutated_profiles_are_read_or_refused),
        TEST(the_quick_and_the_general_readers_agree),
        TEST(an_empty_first_field_does_not_make_another_message_a_pprof),
        TEST(the_writer_keeps_all_that_the_reader_found),
        TEST(the_writer_coarsens_a_unit_that_would_wrap),
        TEST(any_allocation_may_fail),
    };
    return cmocka_run_group_tests_name("pprof", tests, NULL, NULL);
}
