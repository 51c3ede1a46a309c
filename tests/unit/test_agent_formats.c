/* The readers behind agents' protocols, under damaged input and lack of memory. The system tests check their values. */
#include "encoding/protobuf/wire.h"
#include "formats/jfr/jfr.h"
#include "formats/otlp/json.h"
#include "formats/pyroscope/ingest.h"
#include "formats/pyroscope/push.h"
#include "reading.h"

#define INFLATED_BYTES_MAX ((size_t)1 << 20)
#define BYTES(literal) sw_slice_of((literal), sizeof(literal) - 1)

/* One sample of main;work with 5 of `delay`. */
#define PPROF                                                                                              \
    "\x0a\x04\x08\x01\x10\x02\x12\x07\x0a\x02\x02\x01\x12\x01\x05\x22\x06\x08\x01\x22\x02\x08\x01\x22\x06" \
    "\x08\x02\x22\x02\x08\x02\x2a\x04\x08\x01\x10\x03\x2a\x06\x08\x02\x10\x04\x20\x03\x32\x00\x32\x05"     \
    "delay\x32\x02ns\x32\x04main\x32\x04work"
#define PART(name, content) "--b\r\nContent-Disposition: form-data; name=\"" name "\"\r\n\r\n" content "\r\n"

static const char otlp_json[] =
    "{\"resourceProfiles\":[{\"resource\":{\"attributes\":[{\"key\":\"process.pid\",\"value\":{\"intValue\":\"7\"}},"
    "{\"key\":\"load\",\"value\":{\"arrayValue\":{\"values\":[{\"doubleValue\":0.5}]}}}]},"
    "\"scopeProfiles\":[{\"profiles\":[{\"sampleType\":{\"typeStrindex\":1,\"unitStrindex\":2},"
    "\"periodType\":{\"typeStrindex\":3,\"unitStrindex\":4},\"period\":10,\"timeUnixNano\":\"1700000000000000000\","
    "\"samples\":[{\"stackIndex\":1,\"attributeIndices\":[1],\"linkIndex\":1,\"values\":[2],"
    "\"timestampsUnixNano\":[\"1700000001000000000\"]},{\"attributeIndices\":[2],\"values\":[3]}]}]}]}],"
    "\"dictionary\":{\"stringTable\":[\"\",\"samples\",\"count\",\"cpu\",\"ns\",\"thread.name\",\"service.name\"],"
    "\"mappingTable\":[{},{\"filenameStrindex\":3}],\"functionTable\":[{},{\"nameStrindex\":2}],"
    "\"locationTable\":[{},{\"mappingIndex\":1,\"address\":9,\"lines\":[{\"functionIndex\":1},{}]}],"
    "\"stackTable\":[{},{\"locationIndices\":[1,1]}],\"linkTable\":[{},{\"spanId\":\"00000000000000ff\"}],"
    "\"attributeTable\":[{},{\"keyStrindex\":5,\"value\":{\"stringValue\":\"t\"}},"
    "{\"keyStrindex\":6,\"value\":{\"stringValueStrindex\":3}}]}}";

static const char speedscope[] =
    "{\"shared\":{\"frames\":[{\"name\":\"a\",\"file\":\"f\"},{\"name\":\"b\"}]},\"profiles\":["
    "{\"type\":\"sampled\",\"name\":\"s\",\"unit\":\"seconds\",\"samples\":[[0,1]],\"weights\":[1]},"
    "{\"type\":\"evented\",\"unit\":\"seconds\",\"endValue\":9,\"events\":[{\"type\":\"O\",\"frame\":0,\"at\":1},"
    "{\"type\":\"O\",\"frame\":1,\"at\":2},{\"type\":\"C\",\"frame\":1,\"at\":4}]}]}";

/* JFR's integers are protobuf's while they are small. */
static void put_jfr_event(sw_buffer *chunk, sw_slice type_and_fields)
{
    size_t size = type_and_fields.size + 2;
    sw_buffer_put(chunk, sw_slice_of((uint8_t[]){(uint8_t)(size | 0x80), (uint8_t)(size >> 7)}, 2));
    sw_buffer_put(chunk, type_and_fields);
}

static void put_jfr_metadata(sw_buffer *chunk)
{
    /* clang-format off */
    enum { CLASS, FIELD, NAME, ID, POOLED, DIMENSION, YES, TWO, THREE, FOUR, FIVE, SIX, SEVEN, EIGHT, LONG, STRING,
           THREAD, METHOD, CODE_FRAME, TRACE, ENTER, JAVA_NAME, TYPE, A_METHOD, FRAMES, START, DURATION, OWNER, STACK,
           CONTEXT };
    static const char *const strings[] = {
        "class", "field", "name", "id", "constantPool", "dimension", "true", "2", "3", "4", "5", "6", "7", "8", "long",
        "java.lang.String", "java.lang.Thread", "jdk.types.Method", "jdk.types.StackFrame", "jdk.types.StackTrace",
        "jdk.JavaMonitorEnter", "javaName", "type", "method", "frames", "startTime", "duration", "previousOwner",
        "stackTrace", "contextId"};
#define A_CLASS(name, id, fields) CLASS, 2, NAME, name, ID, id, fields
#define A_FIELD(name, type) FIELD, 2, NAME, name, CLASS, type, 0
#define MARKED_FIELD(name, type, mark) FIELD, 3, NAME, name, CLASS, type, mark, YES, 0
    static const uint8_t tree[] = {
        TYPE, 0, 7,
        A_CLASS(LONG, TWO, 0), A_CLASS(STRING, THREE, 0),
        A_CLASS(THREAD, FOUR, 1), A_FIELD(JAVA_NAME, THREE),
        A_CLASS(METHOD, FIVE, 2), A_FIELD(TYPE, THREE), A_FIELD(NAME, THREE),
        A_CLASS(CODE_FRAME, SIX, 1), MARKED_FIELD(A_METHOD, FIVE, POOLED),
        A_CLASS(TRACE, SEVEN, 1), MARKED_FIELD(FRAMES, SIX, DIMENSION),
        A_CLASS(ENTER, EIGHT, 5), A_FIELD(START, TWO), A_FIELD(DURATION, TWO), MARKED_FIELD(OWNER, FOUR, POOLED),
            MARKED_FIELD(STACK, SEVEN, POOLED), A_FIELD(CONTEXT, TWO)};
    /* clang-format on */
    sw_buffer event = {0};
    sw_buffer_put(&event, BYTES("\0\0\0\0"));
    sw_buffer_put_varint(&event, SW_COUNT(strings));
    for (size_t i = 0; i < SW_COUNT(strings); i++) {
        sw_buffer_put_byte(&event, 3);
        sw_buffer_put_sized(&event, sw_text(strings[i]));
    }
    sw_buffer_put(&event, sw_slice_of(tree, sizeof tree));
    put_jfr_event(chunk, sw_buffer_slice(&event));
    sw_buffer_free(&event);
}

/* One wait of 5 ms in A.é, whose class is a pooled string and whose name is Latin-1, for a thread named in UTF-16. */
static sw_buffer make_jfr(void)
{
    sw_buffer events = {0};
    put_jfr_metadata(&events);
    put_jfr_event(&events, BYTES("\x08\x02\x05\x01\x01\x01"));
    put_jfr_event(&events, BYTES("\x01\0\0\0\0\x04"
                                 "\x03\x01\x09\x03\x01\x41"
                                 "\x04\x01\x01\x04\x01\x74"
                                 "\x05\x01\x01\x02\x09\x05\x01\xE9"
                                 "\x07\x01\x01\x02\x01\x01"));
    const uint64_t header[] = {68 + events.size, 0, 68, READING_ARRIVAL, SW_SECOND, 0, 1000};
    sw_buffer chunk = {0};
    sw_buffer_put(&chunk, BYTES("FLR\0\0\2\0\1"));
    for (size_t i = 0; i < SW_COUNT(header); i++)
        sw_buffer_put_fixed64(&chunk, __builtin_bswap64(header[i]));
    sw_buffer_put(&chunk, BYTES("\0\0\0\1"));
    sw_buffer_put(&chunk, sw_buffer_slice(&events));
    sw_buffer_free(&events);
    return chunk;
}

typedef sw_status decoder(sw_buffer *body, const sw_upload_options *options, sw_decoded *decoded, sw_error *error);

static sw_status decode_file(sw_buffer *body, const sw_upload_options *options, sw_decoded *decoded, sw_error *error)
{
    return sw_decode_upload(body, options, INFLATED_BYTES_MAX, decoded, error);
}

static sw_status decode_form(sw_buffer *body, const sw_upload_options *options, sw_decoded *decoded, sw_error *error)
{
    sw_pyroscope_sender sender = {.application = sw_text("app"),
                                  .content_type = sw_text("multipart/form-data; boundary=b"),
                                  .spy = sw_text("rbspy"),
                                  .from_ns = READING_ARRIVAL,
                                  .until_ns = SW_ABSENT};
    return sw_pyroscope_decode(body, &sender, options, INFLATED_BYTES_MAX, decoded, error);
}

static sw_status decode_push(sw_buffer *body, const sw_upload_options *options, sw_decoded *decoded, sw_error *error)
{
    return sw_pyroscope_push_decode(sw_buffer_slice(body), false, options, INFLATED_BYTES_MAX, decoded, error);
}

/* The decoder sees a copy of exactly the input's size. `*total` adds up the first type of every recording. */
static sw_status attempt(decoder *decode, sw_slice input, int64_t *total)
{
    sw_buffer body = {.data = sw_alloc(input.size, 1), .size = input.size, .capacity = input.size};
    if (!body.data)
        return SW_ERR_MEMORY;
    memcpy(body.data, input.data, input.size);
    sw_upload_options options = reading_options();
    sw_decoded decoded = {0};
    sw_error error = {""};
    sw_status status = decode(&body, &options, &decoded, &error);
    assert_true(status == SW_OK || error.detail[0]);
    *total = 0;
    for (const sw_decoded *each = &decoded; status == SW_OK && each; each = each->next) {
        const sw_table *samples = &each->recording->tables[SW_TABLE_SAMPLES];
        for (size_t row = 0; row < samples->rows; row++)
            *total += sw_or_zero(sw_table_number(samples, SW_SAMPLE_VALUES, row)) % INT32_MAX;
    }
    sw_decoded_free(&decoded);
    sw_buffer_free(&body);
    return status;
}

static void survives(decoder *decode, sw_slice input, int64_t expected_total)
{
    int64_t total = 0;
    for (long successes = 0;; successes++) {
        sw_memory_fail_after(successes);
        sw_status status = attempt(decode, input, &total);
        bool failed = sw_memory_fail_after(-1);
        if (!failed || status != SW_ERR_MEMORY) {
            assert_int_equal(status, SW_OK);
            assert_int_equal(total, expected_total);
        }
        if (!failed)
            break;
    }

    static const uint8_t flips[] = {0x01, 0x08, 0x80};
    sw_buffer changed = {0};
    sw_buffer_put(&changed, input);
    for (size_t at = 0; at < input.size; at++) {
        assert_int_not_equal(attempt(decode, sw_slice_of(input.data, at), &total), SW_ERR_MEMORY);
        for (size_t i = 0; i < SW_COUNT(flips); i++) {
            changed.data[at] ^= flips[i];
            assert_int_not_equal(attempt(decode, sw_buffer_slice(&changed), &total), SW_ERR_MEMORY);
            changed.data[at] ^= flips[i];
        }
    }
    sw_buffer_free(&changed);
}

static void test_jfr(void **state)
{
    (void)state;
    sw_buffer file = make_jfr();
    sw_recording *recording = reading_accept(&sw_format_jfr, sw_buffer_slice(&file));
    assert_string_equal(reading_stack(recording, 0), "A.é;A.é");
    assert_string_equal(reading_text(recording, SW_TABLE_WAITS, 0, SW_WAIT_HOLDER_METHOD), "(thread t)");
    assert_int_equal(reading_cell(recording, SW_TABLE_WAITS, 0, SW_DURATION), 5 * SW_MILLISECOND);
    sw_recording_destroy(recording);
    reading_survives_damage(&sw_format_jfr, sw_buffer_slice(&file));

    sw_buffer form = {0};
    sw_buffer_put(&form,
                  BYTES(PART("labels", "\x0a\x0a\x08\x01\x12\x06\x0a\x04\x08\x01\x10\x01\x12\x05\x08\x01\x12\x01k")));
    sw_buffer_put(&form, BYTES("--b\r\nContent-Disposition: form-data; name=\"jfr\"\r\n\r\n"));
    sw_buffer_put(&form, sw_buffer_slice(&file));
    sw_buffer_put(&form, BYTES("\r\n--b--\r\n"));
    survives(decode_form, sw_buffer_slice(&form), 1);
    sw_buffer_free(&form);
    sw_buffer_free(&file);
}

static void test_otlp(void **state)
{
    (void)state;
    survives(decode_file, sw_text(otlp_json), 5);
    sw_buffer wire = {0};
    assert_int_equal(sw_otlp_json_to_wire(sw_text(otlp_json), &wire, &(sw_error){""}), SW_OK);
    survives(decode_file, sw_buffer_slice(&wire), 5);
    sw_buffer_free(&wire);
}

static void test_speedscope(void **state)
{
    (void)state;
    survives(decode_file, sw_text(speedscope), (SW_SECOND + SW_SECOND + 2 * SW_SECOND) + 5 * SW_SECOND % INT32_MAX);
}

static void test_form_with_a_previous_profile(void **state)
{
    (void)state;
    survives(decode_form,
             BYTES(PART("profile", PPROF "\x12\x03\x12\x01\x07") PART("prev_profile", PPROF) PART(
                 "sample_type_config", "{\"delay\":{\"cumulative\":true,\"display-name\":\"block_x\"}}") "--b--\r\n"),
             7);
}

static void test_push(void **state)
{
    (void)state;
    sw_buffer sample = {0};
    sw_buffer series = {0};
    sw_buffer request = {0};
    sw_wire_put_bytes(&series, 1, BYTES("\x0a\x08__name__\x12\x05mutex"));
    for (int i = 0; i < 2; i++) {
        sw_wire_put_bytes(&sample, 1, BYTES(PPROF));
        sw_wire_put_bytes(&sample, 2, sw_text(i ? "one" : "two"));
        sw_wire_put_message(&series, 2, &sample);
    }
    sw_wire_put_message(&request, 1, &series);
    survives(decode_push, sw_buffer_slice(&request), 10);
    sw_buffer_free(&sample);
    sw_buffer_free(&series);
    sw_buffer_free(&request);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_jfr),        cmocka_unit_test(test_otlp),
        cmocka_unit_test(test_speedscope), cmocka_unit_test(test_form_with_a_previous_profile),
        cmocka_unit_test(test_push),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
