/* The readers of crash reports, on good input, on damaged input and without memory. */
#include "crash/report/form.h"
#include "crash/report/sentry_envelope.h"
#include "crash/report/sentry_event.h"
#include "crash/report/to_recording.h"
#include "encoding/message_pack.h"
#include "encoding/multipart.h"
#include "formats/sentry/profile.h"
#include "reading.h"

#define BYTES(literal) sw_slice_of((literal), sizeof(literal) - 1)
#define PART(names) "Content-Disposition: form-data; " names "\r\n\r\n"

/* "name[file name]=content;" for each part, or the reason for a refusal. */
static void assert_split(const char *content_type, sw_slice body, const char *expected)
{
    sw_multipart form = {0};
    sw_error error;
    sw_buffer found = {0};
    sw_status status = sw_multipart_parse(sw_text(content_type), body, &form, &error);
    for (size_t i = 0; status == SW_OK && i < form.parts.count; i++) {
        const sw_part *part = &form.parts.items[i];
        sw_buffer_printf(&found, "%.*s", SW_QUOTE(part->name));
        if (part->is_file)
            sw_buffer_printf(&found, "[%.*s]", SW_QUOTE(part->file_name));
        sw_buffer_printf(&found, "=%.*s;", SW_QUOTE(part->content));
    }
    assert_string_equal(status == SW_OK ? sw_buffer_text(&found) : error.detail, expected);
    sw_buffer_free(&found);
    sw_multipart_free(&form);
}

static void a_form_is_split_however_it_is_spelled(void **state)
{
    (void)state;
    static const char *const types[] = {"multipart/form-data; boundary=BB", "multipart/form-data",
                                        "Multipart/Mixed;BOUNDARY=\"BB\"; charset=utf-8"};
    static const char *const bodies[] = {
        "--BB\r\n" PART("name=\"a\"") "1\r\n--BB\r\n" PART("name=\"b\"; filename=\"x;y\"") "\r\n--BB--\r\n",
        "--BB \r\ncontent-disposition:form-data;name=a\r\n\r\n1\r\n--BB\r\nContent-Type: text/plain\r\n"
        "Content-Disposition: form-data;\r\n filename=\"x;y\"; name=b\r\n\r\n--BB--",
        "\n--BB\nContent-Disposition: form-data; name=a\n\n1\n--BB\nContent-Disposition: form-data; name=b; "
        "filename=\"x;y\"\n\n\n--BB--\nan epilogue"};
    for (size_t i = 0; i < SW_COUNT(types) * SW_COUNT(bodies); i++)
        assert_split(types[i % SW_COUNT(types)], sw_text(bodies[i / SW_COUNT(types)]), "a=1;b[x;y]=;");
    assert_split(types[0], BYTES("--BB\r\n" PART("name=a") "--BBC\r\n --BB\r\n\r\n--BB--"), "a=--BBC\r\n --BB\r\n;");
}

static void a_bad_form_is_refused_with_the_place(void **state)
{
    (void)state;
    const char *type = "multipart/form-data; boundary=BB";
    assert_split("multipart/form-data", BYTES("text"), "the multipart body's Content-Type states no boundary");
    assert_split(type, BYTES("--CC\r\n"), "the multipart body never has its boundary \"BB\"");
    assert_split(type, BYTES("--BB\r\n" PART("name=a") "1\r\n--BB"),
                 "multipart part 1, at byte 6: no boundary follows it, so the body was cut short");
    assert_split(type, BYTES("--BB\r\n\r\n1\r\n--BB--"),
                 "multipart part 1, at byte 6: it has no Content-Disposition header with a name");
    assert_split(type, BYTES("--BB\r\nvalue\r\n--BB--"), "multipart part 1, at byte 6: \"value\" is not a header");

    sw_buffer many = {0};
    for (int i = 0; i <= SW_MULTIPART_PARTS_MAX; i++)
        sw_buffer_printf(&many, "--BB\r\n" PART("name=a") "\r\n");
    assert_split(type, sw_buffer_slice(&many), "the multipart body has more than 1024 parts");
    sw_buffer_free(&many);
}

#define PACKED                                                                                                    \
    "\x84\xA7release\xD9\x03\x31.0\xA4tags\xDE\x00\x01\xA1k\xC3\xA1n\x97\x05\xFF\xCD\x01\x00\xD1\xFF\x00\xCA\x3F" \
    "\xC0\x00\x00\xC4\x01x\xD4\x01x\xA9timestamp\xCB\x41\xD0\x00\x00\x00\x20\x00\x00"

static void message_pack_becomes_json(void **state)
{
    (void)state;
    sw_buffer json = {0};
    sw_error error;
    assert_int_equal(sw_message_pack_to_json(BYTES(PACKED), &json, &error), SW_OK);
    assert_string_equal(sw_buffer_text(&json), "{\"release\":\"1.0\",\"tags\":{\"k\":true},\"n\":[5,-1,256,-256,1.5,"
                                               "null,null],\"timestamp\":1073741824.5}");
    uint8_t nested[2 * SW_MESSAGE_PACK_DEPTH_MAX];
    memset(nested, 0x91, sizeof nested);
    const sw_slice bad[] = {BYTES("\x81\x01\x02"), BYTES("\xDD\xFF\xFF\xFF\xFF"), {nested, sizeof nested}};
    for (size_t i = 0; i < SW_COUNT(bad); i++)
        assert_int_equal(sw_message_pack_to_json(bad[i], &json, &error), SW_ERR_MALFORMED);
    sw_buffer_free(&json);
}

/* The whole way of a report: read, packed, unpacked, and made a recording. */
static sw_status carry(sw_crash_report *report, sw_error *error)
{
    sw_buffer packed = {0};
    sw_crash_report kept = {0};
    sw_resolver resolver = {.tenant = sw_text("default")};
    sw_recording *recording = sw_recording_create();
    report->service = sw_text("test");
    report->arrival_ns = READING_ARRIVAL;
    sw_status status = recording ? sw_sentry_event_check(report, error) : SW_FAIL_MEMORY(error);
    if (status == SW_OK)
        status = sw_crash_report_pack(report, &packed, error);
    if (status == SW_OK)
        status = sw_crash_report_unpack(sw_buffer_slice(&packed), &kept, error);
    if (status == SW_OK) {
        assert_true(sw_identity_equal(sw_crash_report_digest(&kept), sw_crash_report_digest(report)));
        status = sw_report_to_recording(&kept, SW_REPORT_ALL_THREADS, &resolver, recording, error);
        /* By now it would have been acknowledged. */
        assert_true(status == SW_ERR_MEMORY || (status == SW_OK && recording->tables[SW_TABLE_CRASHES].rows == 1));
    }
    sw_recording_destroy(recording);
    sw_resolver_free(&resolver);
    sw_crash_report_free(&kept);
    sw_buffer_free(&packed);
    return status;
}

static sw_status read_form(sw_slice input, const sw_upload_options *options, sw_recording *recording, sw_error *error)
{
    (void)options;
    (void)recording;
    sw_crash_report report = {0};
    sw_status status = sw_crash_form_read(sw_text(""), input, &report, error);
    if (status == SW_OK)
        status = carry(&report, error);
    sw_crash_report_free(&report);
    return status;
}

static sw_status read_envelope(sw_slice input, const sw_upload_options *options, sw_recording *recording,
                               sw_error *error)
{
    (void)options;
    sw_envelope envelope = {0};
    sw_status status = sw_envelope_read(input, &envelope, error);
    if (status == SW_OK && envelope.profiles.count)
        status = sw_sentry_profile_read(envelope.profiles.items[0], envelope.transaction, recording, error);
    if (status == SW_OK)
        status = carry(&envelope.report, error);
    sw_envelope_free(&envelope);
    return status;
}

static bool recognise_all(sw_slice input)
{
    (void)input;
    return true;
}

static void assert_robust(sw_format_reader *read, sw_slice input)
{
    const sw_format format = {.name = "report", .recognises = recognise_all, .read = read};
    sw_upload_options options = reading_options();
    sw_recording_destroy(reading_accept(&format, input));
    reading_survives_damage(&format, input);
    reading_survives_lack_of_memory(&format, input, &options, (sw_slice){0});
}

static void a_form_survives_damage_and_lack_of_memory(void **state)
{
    (void)state;
    assert_robust(read_form,
                  BYTES("--B\r\n" PART("name=\"sentry[tags][a]\"") "1\r\n--B\r\n" PART("name=__sentry-event") PACKED
                        "\r\n--B\r\n" PART("name=upload_file_minidump; filename=d") "MDMP\r\n--B--\r\n"));
}

static void an_envelope_survives_damage_and_lack_of_memory(void **state)
{
    (void)state;
    assert_robust(
        read_envelope,
        BYTES("{\"event_id\":\"0123456789abcdef0123456789abcdef\"}\n{\"type\":\"event\"}\n"
              "{\"timestamp\":1780000000.5,\"release\":\"1\",\"tags\":{\"instance\":\"a\"},\"fingerprint\":[\"x\"],"
              "\"debug_meta\":{\"images\":[{\"image_addr\":\"0x10\",\"code_file\":\"m\",\"debug_id\":\"ab\"}]},"
              "\"threads\":[{\"id\":1,\"crashed\":true},{\"id\":2}],\"exception\":[{\"type\":\"A\"},{\"type\":\"B\","
              "\"stacktrace\":{\"frames\":[{\"function\":\"f\",\"lineno\":3},{\"instruction_addr\":\"0x18\"}]}}]}\n"
              "{\"type\":\"attachment\",\"filename\":\"a\",\"length\":2}\n\n\n\n{\"type\":\"transaction\"}\n{}\n"
              "{\"type\":\"profile_chunk\"}\n{\"chunk_id\":\"c\",\"profile\":{\"frames\":[{\"function\":\"f\"}],"
              "\"stacks\":[[0,0]],\"thread_metadata\":{\"1\":{\"name\":\"t\"}},\"samples\":[{\"stack_id\":0,"
              "\"thread_id\":1,\"timestamp\":1780000000},{\"thread_id\":1,\"timestamp\":1780000000.01}]}}"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_form_is_split_however_it_is_spelled),
        cmocka_unit_test(a_bad_form_is_refused_with_the_place),
        cmocka_unit_test(message_pack_becomes_json),
        cmocka_unit_test(a_form_survives_damage_and_lack_of_memory),
        cmocka_unit_test(an_envelope_survives_damage_and_lack_of_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
