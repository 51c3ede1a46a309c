#include "unit.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/options.h"
#include "upload/http.h"

static int clear_environment(void **state)
{
    (void)state;
    return clearenv();
}

static void assert_invalid(sw_result result, const char *words)
{
    assert_int_equal(result, SW_RESULT_INVALID);
    if (!strstr(sw_result_detail(), words))
        fail_msg("\"%s\" does not say \"%s\"", sw_result_detail(), words);
}

static void nothing_needs_setting(void **state)
{
    (void)state;
    sw_options *settled;
    setenv("STACKWELL_RATE", "", 1);
    assert_int_equal(sw_options_settle(NULL, &settled), SW_RESULT_OK);
    assert_string_equal(settled->texts[SW_OPTION_SERVER], "http://127.0.0.1:4040");
    assert_string_equal(settled->texts[SW_OPTION_SERVICE], "test_options");
    assert_null(settled->texts[SW_OPTION_TOKEN]);
    assert_int_equal(settled->numbers[SW_OPTION_RATE], 100);
    assert_int_equal(settled->numbers[SW_OPTION_UPLOAD_INTERVAL], 10000000000);
    sw_options_destroy(settled);
}

static void the_program_overrides_the_environment(void **state)
{
    (void)state;
    setenv("STACKWELL_RATE", "not read", 1);
    setenv("STACKWELL_UPLOAD_INTERVAL", "2m", 1);
    setenv("STACKWELL_LABELS", " zone = eu , query=a=b,version=1,", 1);
    sw_options *options = sw_options_create();
    assert_int_equal(sw_options_set(options, "rate", "250"), SW_RESULT_OK);
    assert_int_equal(sw_options_set_label(options, "version", "2,3"), SW_RESULT_OK);

    sw_options *settled;
    assert_int_equal(sw_options_settle(options, &settled), SW_RESULT_OK);
    sw_options_destroy(options);
    assert_int_equal(settled->numbers[SW_OPTION_RATE], 250);
    assert_int_equal(settled->numbers[SW_OPTION_UPLOAD_INTERVAL], 120000000000);
    assert_int_equal(settled->label_count, 3);
    assert_string_equal(settled->labels[0].name, "zone");
    assert_string_equal(settled->labels[0].value, "eu");
    assert_string_equal(settled->labels[1].value, "a=b");
    assert_string_equal(settled->labels[2].value, "2,3");
    sw_options_destroy(settled);
}

static void bad_values_are_refused_by_name(void **state)
{
    (void)state;
    static const char *const bad[][2] = {
        {"rate", "0"},
        {"rate", "1001"},
        {"rate", "-5"},
        {"rate", "99Hz"},
        {"rate", "99999999999999999999999"},
        {"upload_interval", "10"},
        {"upload_interval", "99ms"},
        {"upload_interval", "999999999m"},
        {"token", "secret\r\nHost: other"},
        {"service", ""},
        {"labels", "zone"},
        {"colour", "red"},
    };
    sw_options *options = sw_options_create();
    for (size_t at = 0; at < sizeof bad / sizeof *bad; at++) {
        assert_invalid(sw_options_set(options, bad[at][0], bad[at][1]), bad[at][0]);
        assert_null(strstr(sw_result_detail(), "secret"));
    }
    assert_invalid(sw_options_set(NULL, "rate", "1"), "NULL");
    assert_invalid(sw_options_set_label(options, "service_name", "api"), "option service");
    for (int number = 0; number < SW_OPTIONS_LABELS_MAX; number++) {
        char name[32];
        snprintf(name, sizeof name, "label%d", number);
        assert_int_equal(sw_options_set_label(options, name, "x"), SW_RESULT_OK);
    }
    assert_invalid(sw_options_set_label(options, "one_more", "x"), "more than 62");
    sw_options_destroy(options);

    sw_profiler *profiler;
    setenv("STACKWELL_RATE", "fast", 1);
    assert_invalid(sw_profiler_start(NULL, &profiler), "STACKWELL_RATE must be a whole number");
    assert_null(profiler);
    assert_int_equal(sw_profiler_flush(profiler, 0), SW_RESULT_OK);
    assert_int_equal(sw_profiler_stop(profiler, 0), SW_RESULT_OK);
}

/* Nothing is sent. */
static sw_result try_server(const char *server)
{
    setenv("STACKWELL_SERVER", server, 1);
    sw_options *settled;
    sw_carrier *transport;
    assert_int_equal(sw_options_settle(NULL, &settled), SW_RESULT_OK);
    sw_result result = sw_http_carrier_create(settled, false, &transport);
    if (result == SW_RESULT_OK)
        transport->destroy(transport);
    sw_options_destroy(settled);
    return result;
}

static void the_server_must_be_an_http_url(void **state)
{
    (void)state;
    assert_int_equal(try_server("https://localhost/stackwell/"), SW_RESULT_OK);
    assert_int_equal(try_server("localhost:9"), SW_RESULT_OK);
    assert_invalid(try_server("file:///tmp/profile"), "must be a URL");
    assert_invalid(try_server("http://localhost:99999"), "must be a URL");
    assert_invalid(try_server("http://localhost/?service=api"), "without a query");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(nothing_needs_setting, clear_environment),
        cmocka_unit_test_setup(the_program_overrides_the_environment, clear_environment),
        cmocka_unit_test_setup(bad_values_are_refused_by_name, clear_environment),
        cmocka_unit_test_setup(the_server_must_be_an_http_url, clear_environment),
    };
    return cmocka_run_group_tests_name("client options", tests, NULL, NULL);
}
