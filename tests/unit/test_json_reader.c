#include "json_fixture.h"

#include "encoding/json/outline.h"
#include "formats/common/json_attributes.h"

static void assert_text(sw_slice found, const char *expected)
{
    if (!sw_slice_is(found, expected))
        fail_msg("\"%.*s\", expected \"%s\"", SW_QUOTE(found), expected);
}

static void assert_opens(sw_slice input, unsigned flags, sw_status status, const char *detail_part)
{
    sw_json_document document;
    sw_error error = {0};
    sw_json_open(&document, input, flags, &error);
    assert_int_equal(sw_json_close(&document), status);
    if (!strstr(error.detail, detail_part))
        fail_msg("\"%s\", expected \"%s\"", error.detail, detail_part);
}

static void values_are_read_in_any_order(void **state)
{
    (void)state;
    sw_json_document document;
    sw_error error;
    sw_json root =
        sw_json_open(&document,
                     json_fixture("\xEF\xBB\xBF \r\n{ 'z' : [ 1 , [ ] , { } , ']\\\\' , null ] ,\r\n"
                                  "'\\u0061': 'caf\\u00e9 \\'\\ud83d\\ude00', 'on': true, 'n': 1, 'n': 2e3}"),
                     0, &error);
    assert_int_equal(sw_json_integer(sw_json_get(root, "n"), 0), 2000);
    assert_text(sw_json_text(sw_json_get(root, "a")), "caf\xC3\xA9 \"\xF0\x9F\x98\x80");
    assert_true(sw_json_flag(sw_json_get(root, "on")));
    assert_int_equal(sw_json_integer(sw_json_get(sw_json_get(root, "none"), "deeper"), 7), 7);

    sw_json row[6];
    sw_json_unpack(sw_json_get(root, "z"), row, SW_COUNT(row));
    const sw_json_kind kinds[] = {SW_JSON_NUMBER, SW_JSON_ARRAY, SW_JSON_OBJECT,
                                  SW_JSON_STRING, SW_JSON_NULL,  SW_JSON_ABSENT};
    for (size_t i = 0; i < SW_COUNT(row); i++)
        assert_int_equal(sw_json_kind_of(row[i]), kinds[i]);
    assert_text(sw_json_text(row[3]), "]\\");
    assert_int_equal(sw_json_count(row[1]), 0);
    assert_int_equal(sw_json_close(&document), SW_OK);
}

static void containers_of_every_size_are_stepped_over(void **state)
{
    (void)state;
    for (int size = 230; size < 280; size++) {
        sw_json_document document;
        sw_error error;
        sw_json root =
            sw_json_open(&document, json_fixture("[['%*s\\']'],{'k':[[%*s]]},5]", size, "", size, ""), 0, &error);
        assert_int_equal(sw_json_count(root), 3);
        assert_int_equal(sw_json_integer(sw_json_next(sw_json_next(sw_json_first(root))), 0), 5);
        assert_int_equal(sw_json_close(&document), SW_OK);
    }
}

static void decimals_are_exact(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        int scale;
        int64_t number;
    } cases[] = {{"9007199254740993", 0, INT64_C(9007199254740993)},
                 {"9223372036854775807", 0, INT64_MAX},
                 {"1798199275662.955601", 6, INT64_C(1798199275662955601)},
                 {"0.0000005", 6, 1},
                 {"-0.0000005", 6, -1},
                 {"0.00000049999", 6, 0},
                 {"1.5e-3", 9, 1500000},
                 {"25E+2", 0, 2500},
                 {"5e-2", 0, 0},
                 {"0e99999999999999999999", 0, 0},
                 {"1e-99999999999999999999", 9, 0}};
    int64_t number = 0;
    for (size_t i = 0; i < SW_COUNT(cases); i++) {
        assert_true(sw_json_parse_decimal(sw_text(cases[i].text), cases[i].scale, &number, NULL));
        assert_int_equal(number, cases[i].number);
    }
    const char *const refused[] = {"9223372036854775808", "9223372036854775807.5", "1e19", "", "-", "1e", "0x1", "1 "};
    for (size_t i = 0; i < SW_COUNT(refused); i++)
        assert_false(sw_json_parse_decimal(sw_text(refused[i]), 0, &number, NULL));
}

static void a_wrong_value_is_located_and_ends_loops(void **state)
{
    (void)state;
    sw_json_document document;
    sw_error error;
    sw_json root = sw_json_open(&document, json_fixture("{'a':0,\n'rows':[{'t':1},\n{'t':'x'},{'t':3}]}"), 0, &error);
    size_t seen = 0;
    SW_JSON_EACH (row, sw_json_get(root, "rows")) {
        sw_json_time(sw_json_get(row, "t"), SW_SECOND);
        seen++;
    }
    assert_int_equal(seen, 2);
    assert_int_equal(sw_json_close(&document), SW_ERR_MALFORMED);
    assert_string_equal(error.detail, "rows[1].t (line 3, byte 30): expected a number, found a string");
}

static void bad_syntax_is_refused(void **state)
{
    (void)state;
    assert_opens(json_fixture("{'a':\n[1,,2]}"), 0, SW_ERR_MALFORMED, "line 2");
    assert_opens(json_fixture("{'a':1} x"), 0, SW_ERR_MALFORMED, "trailing garbage");
    assert_opens(json_fixture("{'a':1}{'a':1}"), 0, SW_ERR_MALFORMED, "trailing garbage");
    assert_opens(json_fixture("{'a':[1"), 0, SW_ERR_MALFORMED, "cut short");
    assert_opens(json_fixture(" \n"), 0, SW_ERR_MALFORMED, "no value");
}

static void an_unclosed_array_is_tolerated_on_request(void **state)
{
    (void)state;
    const char *const tolerated[] = {"[{'a':1}", "[{'a':1},\r\n", "[{'a':1} , ]", "["};
    for (size_t i = 0; i < SW_COUNT(tolerated); i++) {
        assert_opens(json_fixture("%s", tolerated[i]), SW_JSON_UNCLOSED_ARRAY, SW_OK, "");
        assert_opens(json_fixture("%s", tolerated[i]), 0, SW_ERR_MALFORMED, "JSON at line");
    }
    const char *const cut[] = {"[{'a':1},{'a'", "[{'a':{}", "[{'a':1},'}", "{'a':[{},"};
    for (size_t i = 0; i < SW_COUNT(cut); i++)
        assert_opens(json_fixture("%s", cut[i]), SW_JSON_UNCLOSED_ARRAY, SW_ERR_MALFORMED, "cut short");
}

static void depth_is_bounded(void **state)
{
    (void)state;
    for (size_t extra = 0; extra < 2; extra++) {
        sw_buffer text = json_fixture_nested("", "[", "", "]", "", SW_JSON_DEPTH_MAX + extra);
        assert_opens(sw_buffer_slice(&text), 0, extra ? SW_ERR_LIMIT : SW_OK, extra ? "deeper than the limit" : "");
        sw_buffer_free(&text);
    }
}

static void assert_described(const char *input, const char *expected)
{
    sw_json_outline outline;
    sw_buffer description = {0};
    if (sw_json_outline_find(json_fixture("%s", input), &outline))
        sw_json_outline_describe(&outline, &description);
    assert_string_equal(sw_buffer_text(&description), expected);
    sw_buffer_free(&description);
    sw_json_outline_free(&outline);
}

static void the_outline_gives_the_shape(void **state)
{
    (void)state;
    assert_described("{'name':'x','version':{'cut", "a JSON object with the keys \"name\", \"version\"");
    assert_described("[{'id':1}]", "a JSON array that starts with an object with the keys \"id\"");
    assert_described("[1, 2]\n", "a JSON array that starts with a number");
    assert_described("[]", "an empty JSON array");
    assert_described("[unknown];main 3\n", "");
    assert_described("{lambda};main 3\n", "");

    sw_json_outline outline;
    sw_buffer text =
        json_fixture_nested("{", "'other':0,", "'result':{'profile':[]}}", "", "", SW_JSON_OUTLINE_MEMBERS);
    assert_true(sw_json_outline_find(sw_buffer_slice(&text), &outline));
    assert_true(sw_json_outline_has(&outline, "result.profile", SW_JSON_ARRAY));
    assert_true(sw_json_outline_has(&outline, "other.profile", SW_JSON_ABSENT));
    sw_json_outline_free(&outline);
    sw_buffer_free(&text);
}

static const char *attributes_of(sw_slice input, size_t warnings)
{
    sw_json_document document;
    sw_error error;
    sw_payload_reader reader = {.recording = sw_recording_create()};
    sw_id list = sw_payload_read(&reader, 0, "", sw_json_open(&document, input, 0, &error));
    const char *shown = reading_attributes(reader.recording, list);
    assert_int_equal(reader.recording->warnings.count, warnings);
    assert_int_equal(sw_json_close(&document), SW_OK);
    sw_payload_reader_free(&reader);
    sw_recording_destroy(reader.recording);
    return shown;
}

static void payloads_become_sorted_attributes(void **state)
{
    (void)state;
    assert_string_equal(attributes_of(json_fixture("{'z':1.5,'a':{'y':[true,null,'s'],'b':2.0},'n':null,'e':{}}"), 0),
                        "a.b=2 a.y.0=true a.y.2=s z=1.5");
    assert_string_equal(attributes_of(json_fixture("{'image':'%5000s','%200s':1,'kept':1}", "", ""), 1), "kept=1");
    assert_string_equal(attributes_of(json_fixture("{'bad':'\xFF'}"), 1), "bad=\xEF\xBF\xBD");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_are_read_in_any_order),
        cmocka_unit_test(containers_of_every_size_are_stepped_over),
        cmocka_unit_test(decimals_are_exact),
        cmocka_unit_test(a_wrong_value_is_located_and_ends_loops),
        cmocka_unit_test(bad_syntax_is_refused),
        cmocka_unit_test(an_unclosed_array_is_tolerated_on_request),
        cmocka_unit_test(depth_is_bounded),
        cmocka_unit_test(the_outline_gives_the_shape),
        cmocka_unit_test(payloads_become_sorted_attributes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
