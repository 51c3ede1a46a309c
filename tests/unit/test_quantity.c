#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/clock.h"
#include "base/quantity.h"

#define REFUSED INT64_MIN
#define NOW (1700000000 * SW_SECOND)

typedef struct {
    const char *text;
    int64_t value;
} example;

static void check(const example *expected, sw_status status, int64_t value)
{
    if ((status == SW_OK ? value : REFUSED) != expected->value)
        fail_msg("\"%s\" gave status %d and %lld", expected->text, status, (long long)value);
}

static void test_durations(void **state)
{
    (void)state;
    static const example examples[] = {
        {"90", 90 * SW_SECOND}, {"0", 0},
        {".5s", SW_SECOND / 2}, {"1h30m", 90 * SW_MINUTE},
        {"16.7ms", 16700000},   {"7ns", 7},
        {"30d", 30 * SW_DAY},   {"", REFUSED},
        {"1h30", REFUSED},      {"-1s", REFUSED},
        {"1M", REFUSED},        {"s", REFUSED},
        {"101y", REFUSED},      {"99999999999999999999999999999999999999999y", REFUSED},
    };
    for (size_t i = 0; i < SW_COUNT(examples); i++) {
        sw_error error;
        int64_t value = 0;
        sw_status status = sw_parse_duration(sw_text(examples[i].text), &value, &error);
        check(&examples[i], status, value);
    }
}

static void test_sizes(void **state)
{
    (void)state;
    static const example examples[] = {
        {"512", 512},           {"512B", 512},           {"50GiB", INT64_C(50) << 30},
        {"1.5 GB", 1500000000}, {"2m", 2 << 20},         {"1Gi", 1 << 30},
        {"", REFUSED},          {"GiB", REFUSED},        {"1iB", REFUSED},
        {"1,5GB", REFUSED},     {"9999999TiB", REFUSED},
    };
    for (size_t i = 0; i < SW_COUNT(examples); i++) {
        sw_error error;
        uint64_t value = 0;
        sw_status status = sw_parse_size(sw_text(examples[i].text), &value, &error);
        check(&examples[i], status, (int64_t)value);
    }
}

static void test_integers(void **state)
{
    (void)state;
    static const example examples[] = {
        {"-1", -1},
        {"9223372036854775807", INT64_MAX},
        {"9223372036854775808", REFUSED},
        {"-2", REFUSED},
        {"-", REFUSED},
        {"1.0", REFUSED},
        {"1 ", REFUSED},
    };
    for (size_t i = 0; i < SW_COUNT(examples); i++) {
        sw_error error;
        int64_t value = 0;
        sw_status status = sw_parse_integer(sw_text(examples[i].text), -1, INT64_MAX, &value, &error);
        check(&examples[i], status, value);
    }
}

static void test_times(void **state)
{
    (void)state;
    static const example examples[] = {
        {"0", 0},
        {"1700000000.000000001", NOW + 1},
        {"1700000000001", NOW + SW_MILLISECOND},
        {"1700000000000001", NOW + SW_MICROSECOND},
        {"1700000000000000001", NOW + 1},
        {"9999999999", SW_TIME_MAX},
        {"now", NOW},
        {"now-1h30m", NOW - 90 * SW_MINUTE},
        {"now 5m", NOW + 5 * SW_MINUTE},
        {"2023-11-14T22:13:20.25Z", NOW + SW_SECOND / 4},
        {"2023-11-15T03:43:20+05:30", NOW},
        {"2023-11-14T23:13:20 01:00", NOW},
        {"2023-11-14 14:13:20-0800", NOW},
        {"2024-02-29", 1709164800 * SW_SECOND},
        {"0001-01-01T00:00:00Z", SW_TIME_MIN},
        {"2023-02-29", REFUSED},
        {"2023-00-10", REFUSED},
        {"2023-11-14T22:13:20", REFUSED},
        {"2023-11-14T24:00:00Z", REFUSED},
        {"now-", REFUSED},
        {"nowhere", REFUSED},
        {"", REFUSED},
    };
    for (size_t i = 0; i < SW_COUNT(examples); i++) {
        sw_error error;
        int64_t value = 0;
        sw_status status = sw_parse_time(sw_text(examples[i].text), NOW, &value, NULL, &error);
        check(&examples[i], status, value);
    }
}

static void test_reals_are_finite_and_decimal(void **state)
{
    (void)state;
    sw_error error;
    double value = 0;
    assert_int_equal(sw_parse_real(sw_text("2.5e2"), &value, &error), SW_OK);
    assert_true(value == 250);
    static const char *const refused[] = {"", "nan", "inf", "1e999", "0x10", "1,5", " 1", "1e"};
    for (size_t i = 0; i < SW_COUNT(refused); i++)
        assert_int_equal(sw_parse_real(sw_text(refused[i]), &value, &error), SW_ERR_MALFORMED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_durations),
        cmocka_unit_test(test_sizes),
        cmocka_unit_test(test_integers),
        cmocka_unit_test(test_times),
        cmocka_unit_test(test_reals_are_finite_and_decimal),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
