#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/buffer.h"
#include "base/memory.h"
#include "query/scan/selector.h"

static sw_error error;

static sw_selector *parse(const char *text)
{
    sw_selector *selector = NULL;
    if (sw_selector_parse(sw_text(text), &selector, &error) != SW_OK)
        fail_msg("%s: %s", text, error.detail);
    return selector;
}

static void empty_selectors_have_no_matchers(void **state)
{
    (void)state;
    const char *const texts[] = {"", "{}", " { }\n"};
    for (size_t i = 0; i < SW_COUNT(texts); i++) {
        sw_selector *selector = parse(texts[i]);
        assert_int_equal(sw_selector_count(selector), 0);
        sw_selector_free(selector);
    }
}

static void names_are_bare_or_quoted(void **state)
{
    (void)state;
    const char *const names[] = {"a-b", "a.b", "a_b", "a b", "q\"\n\xC3\xA9", "\\", "\xC3\xBC"};
    sw_selector *selector =
        parse("{a-b=\"\", a.b = '' ,a_b=``,\"a b\"=\"\", \"q\\\"\\n\\u00e9\"=\"\", `\\`=\"\", \xC3\xBC=\"\",}");
    assert_int_equal(sw_selector_count(selector), SW_COUNT(names));
    for (size_t i = 0; i < SW_COUNT(names); i++)
        assert_true(sw_slice_is(sw_selector_name(selector, i), names[i]));
    sw_selector_free(selector);
}

static void each_operator_tests_the_whole_value(void **state)
{
    (void)state;
    static const struct {
        const char *selector;
        const char *value;
        bool matches;
    } cases[] = {
        {"{a=\"x\"}", "x", true},
        {"{a=\"x\"}", "xy", false},
        {"a=\"x\"", "x", true},
        {"{a=\"\"}", "", true},
        {"{a!=\"x\"}", "x", false},
        {"{a!=\"x\"}", "", true},
        {"{a=~\"eu.*\"}", "eu-1", true},
        {"{a=~\"eu\"}", "eu-1", false},
        {"{a=~\"u\"}", "eu", false},
        {"{a=~\"a|ab\"}", "ab", true},
        {"{a=~\"a|b\"}", "ax", false},
        {"{a=~\"a\"}", "a\n", false},
        {"{a=~\".*\"}", "a\nb", true},
        {"{a=~\".\"}", "\xE2\x82\xAC", true},
        {"{a!~\"eu.*\"}", "us", true},
        {"{a!~\".*\"}", "", false},
        {"{a=~\"(x)(y)\"}", "xy", true},
        {"{a=~`a\\.b`}", "axb", false},
        {"{a=~\"a\\\\.b\"}", "a.b", true},
        {"{a=\"\\xe2\\x82\\xAC\\U0001F600\"}", "\xE2\x82\xAC\xF0\x9F\x98\x80", true},
        {"{a=\"},\"}", "},", true},
    };
    for (size_t i = 0; i < SW_COUNT(cases); i++) {
        sw_selector *selector = parse(cases[i].selector);
        bool matches = !cases[i].matches;
        assert_int_equal(sw_selector_test(selector, 0, sw_text(cases[i].value), &matches, &error), SW_OK);
        if (matches != cases[i].matches)
            fail_msg("%s on %s", cases[i].selector, cases[i].value);
        sw_selector_free(selector);
    }
}

static void a_fault_is_named_with_its_position(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"{a=b}", "character 4: expected a value in quotes"},
        {"{a=\"b\"", "character 7, its end: expected a comma or }"},
        {"{a=\"b}", "character 4: this quote is never closed"},
        {"{a b=\"c\"}", "character 4: expected =, !=, =~ or !~"},
        {"{\xC3\xA9=\"b\" c=\"d\"}", "character 8: expected a comma or }"},
        {"{,}", "character 2: expected a label's name"},
        {"{\"\"=\"a\"}", "character 2: expected a label's name"},
        {"{} x", "character 4: nothing may follow"},
        {"a=\"b\"}", "character 6: expected a comma"},
        {"{a=\"\\.\"}", "character 5: this is no escape"},
        {"{a=\"\\", "character 5: this is no escape"},
        {"{a=\"\\u12\"}", "hexadecimal digits"},
        {"{a=\"\\ud800\"}", "not a Unicode character"},
        {"{a=\"\\xff\"}", "not UTF-8"},
        {"{a=\"\\x00\"}", "NUL"},
        {"{a=\"\xFF\"}", "not UTF-8"},
        {"{a=~\"(\"}", "character 5: the regular expression \"(\" is not valid: missing closing parenthesis"},
    };
    for (size_t i = 0; i < SW_COUNT(cases); i++) {
        sw_selector *selector = NULL;
        assert_int_equal(sw_selector_parse(sw_text(cases[i][0]), &selector, &error), SW_ERR_MALFORMED);
        assert_null(selector);
        if (!strstr(error.detail, cases[i][1]))
            fail_msg("%s: %s", cases[i][0], error.detail);
    }
}

static void limits_hold(void **state)
{
    (void)state;
    sw_buffer text = {0};
    for (size_t i = 0; i < SW_MATCHERS_MAX; i++)
        sw_buffer_printf(&text, "a=\"\",");
    sw_selector_free(parse(sw_buffer_text(&text)));
    sw_buffer_printf(&text, "a=\"\"");
    sw_selector *selector = NULL;
    assert_int_equal(sw_selector_parse(sw_buffer_slice(&text), &selector, &error), SW_ERR_LIMIT);
    sw_buffer_free(&text);

    selector = parse("{a=~\"(a+)+[bc]\"}");
    bool matches = false;
    assert_int_equal(
        sw_selector_test(selector, 0, sw_text("aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"), &matches, &error),
        SW_ERR_LIMIT);
    sw_selector_free(selector);
}

static void any_allocation_may_fail(void **state)
{
    (void)state;
    size_t in_use = sw_memory_in_use();
    bool failed = true;
    for (long successes = 0; failed; successes++) {
        sw_selector *selector = NULL;
        bool matches = false;
        sw_memory_fail_after(successes);
        sw_status status = sw_selector_parse(sw_text("{\"a b\"=\"c\", d=~\"(e|f)+\"}"), &selector, &error);
        if (status == SW_OK)
            status = sw_selector_test(selector, 1, sw_text("efe"), &matches, &error);
        failed = sw_memory_fail_after(-1);
        assert_true(status == SW_OK ? matches : failed && status == SW_ERR_MEMORY);
        sw_selector_free(selector);
        assert_int_equal(sw_memory_in_use(), in_use);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(empty_selectors_have_no_matchers),
        cmocka_unit_test(names_are_bare_or_quoted),
        cmocka_unit_test(each_operator_tests_the_whole_value),
        cmocka_unit_test(a_fault_is_named_with_its_position),
        cmocka_unit_test(limits_hold),
        cmocka_unit_test(any_allocation_may_fail),
    };
    return cmocka_run_group_tests_name("selector", tests, NULL, NULL);
}
