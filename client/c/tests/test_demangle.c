#include "unit.h"

#include <stdio.h>

#include "stack/demangle.h"

static void names_read_as_they_were_written(void **state)
{
    (void)state;
    static const char *const pairs[][2] = {
        {"_ZN4shop4Till4ringEPKci", "shop::Till::ring(char const*, int)"},
        {"_ZN4shop4till4ring17h0123456789abcdefE", "shop::till::ring"},
        {"_RNvNtCs1234_4shop4till4ring", "shop::till::ring"},
        {"main", "main"},
        {"f", "f"},
        {"_Zebra", "_Zebra"},
        {"_Read_all", "_Read_all"},
    };
    for (size_t at = 0; at < sizeof pairs / sizeof *pairs; at++) {
        char name[100];
        snprintf(name, sizeof name, "%s", pairs[at][0]);
        sw_demangle(name, sizeof name);
        assert_string_equal(name, pairs[at][1]);
    }
}

static void a_long_name_is_cut_to_fit(void **state)
{
    (void)state;
    char name[12] = "_Z1fPKcPKd";
    sw_demangle(name, sizeof name);
    assert_string_equal(name, "f(char cons");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_read_as_they_were_written),
        cmocka_unit_test(a_long_name_is_cut_to_fit),
    };
    return cmocka_run_group_tests_name("client demangling", tests, NULL, NULL);
}
