#include "unit.h"

#include "base/system.h"
#include "upload/steering.h"

#define CAPTURE                                                                                                    \
    "{\"id\": \"x\", \"steering\": {\"enabled\": true, \"later\": [1], \"capture\": {\"id\": \"9f3c\", \"rate\": " \
    "1000, "                                                                                                       \
    "\"remaining_ms\": 29000, \"upload_interval_ms\": 1000}}}"

static sw_steering begin(const char *name, const char *value)
{
    sw_options *given = sw_options_create();
    sw_options *settled;
    assert_int_equal(sw_options_set(given, name, value), SW_RESULT_OK);
    assert_int_equal(sw_options_settle(given, &settled), SW_RESULT_OK);
    sw_steering steering = sw_steering_begin(settled);
    sw_options_destroy(given);
    sw_options_destroy(settled);
    return steering;
}

static void assert_state(const sw_steering *steering, int64_t second, const char *expected)
{
    char text[SW_CLIENT_STATE_SIZE];
    sw_steering_describe(steering, false, second * SW_SECOND, text);
    assert_string_equal(text + sizeof("library=c/" SW_VERSION ";"), expected);
}

static void a_capture_stays_under_the_ceiling_and_ends_by_itself(void **state)
{
    (void)state;
    sw_steering steering = begin("max_rate", "400");
    sw_steering_hear(&steering, CAPTURE, SW_SECOND);
    assert_state(&steering, 29, "state=recording; rate=400; max_rate=400; order=9f3c");
    assert_int_equal(sw_steering_orders(&steering, 29 * SW_SECOND).upload_interval_ns, SW_SECOND);
    assert_state(&steering, 30, "state=recording; rate=100; max_rate=400");
    assert_int_equal(sw_steering_orders(&steering, 30 * SW_SECOND).upload_interval_ns, 10 * SW_SECOND);
}

static void orders_stop_disable_and_enable(void **state)
{
    (void)state;
    sw_steering steering = begin("rate", "50");
    sw_steering_hear(&steering, CAPTURE, SW_SECOND);
    sw_steering_hear(&steering, "{\"steering\": {\"enabled\": true, \"capture\": null}}", SW_SECOND);
    assert_state(&steering, 2, "state=recording; rate=50; max_rate=1000");
    sw_steering_hear(&steering, CAPTURE, SW_SECOND);
    sw_steering_hear(&steering, "{\"steering\": {\"enabled\": false}}", SW_SECOND);
    assert_state(&steering, 2, "state=disabled; rate=50; max_rate=1000");
    sw_steering_hear(&steering, "{\"steering\": {\"enabled\": true}}", SW_SECOND);
    assert_state(&steering, 2, "state=recording; rate=50; max_rate=1000");
}

static void an_application_can_refuse(void **state)
{
    (void)state;
    sw_steering steering = begin("steering", "false");
    sw_steering_hear(&steering, CAPTURE, SW_SECOND);
    sw_steering_hear(&steering, "{\"steering\": {\"enabled\": false}}", SW_SECOND);
    assert_state(&steering, 2, "state=recording; rate=100; steering=off");
}

static void replies_without_sense_change_nothing(void **state)
{
    (void)state;
    static const char *const replies[] = {"",
                                          "{}",
                                          "[1]",
                                          "<html>",
                                          "{\"steering\": 3}",
                                          "{\"steering\": {\"enabled\": 0}}",
                                          "{\"steering\": {\"capture\": {\"rate\": -5}}}",
                                          "{\"steering\": {\"capture\": {\"rate\": \"9\"}}}"};
    sw_steering steering = begin("rate", "100");
    sw_steering_hear(&steering, CAPTURE, SW_SECOND);
    for (size_t at = 0; at < sizeof replies / sizeof *replies; at++) {
        sw_steering_hear(&steering, replies[at], SW_SECOND);
        assert_state(&steering, 2, "state=recording; rate=1000; max_rate=1000; order=9f3c");
    }
    sw_steering_hear(&steering,
                     "{\"steering\": {\"capture\": {\"id\": \"a\\r\\nb: c\", \"rate\": 7, \"upload_interval_ms\": 1, "
                     "\"remaining_ms\": 9223372036854775807}}}",
                     SW_SECOND);
    assert_state(&steering, 2, "state=recording; rate=7; max_rate=1000");
    assert_int_equal(sw_steering_orders(&steering, 2 * SW_SECOND).upload_interval_ns, 100 * SW_MILLISECOND);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_capture_stays_under_the_ceiling_and_ends_by_itself),
        cmocka_unit_test(orders_stop_disable_and_enable),
        cmocka_unit_test(an_application_can_refuse),
        cmocka_unit_test(replies_without_sense_change_nothing),
    };
    return cmocka_run_group_tests_name("client steering", tests, NULL, NULL);
}
