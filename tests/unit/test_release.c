/* The order of releases. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "model/release.h"

static sw_release seen(const char *version, int64_t time_ns)
{
    return (sw_release){sw_text(version), time_ns};
}

static void numbers_decide_whichever_came_first(void **state)
{
    (void)state;
    static const char *const rising[] = {"0.9",
                                         "1.0.0-1",
                                         "1.0.0-alpha",
                                         "1.0.0-alpha.1",
                                         "1.0.0-alpha.beta",
                                         "1.0.0-beta.2",
                                         "1.0.0-beta.11",
                                         "1.0.0-rc9",
                                         "1.0.0-rc10+3",
                                         "v1.0.0",
                                         "shop@1.0.0+9",
                                         "shop@1.0.0+10",
                                         "1.0.0-9-g1a2b3c4",
                                         "1.0.0-14-gf00dcaf",
                                         "1.0.0.1",
                                         "1.9.0",
                                         "@scope/shop@1.10",
                                         "99999999999999999999.0"};
    for (size_t a = 0; a < SW_COUNT(rising); a++) {
        for (size_t b = 0; b < SW_COUNT(rising); b++) {
            int order = sw_release_compare(seen(rising[a], -(int64_t)a), seen(rising[b], -(int64_t)b));
            if (SW_ORDER(order, 0) != SW_ORDER(a, b))
                fail_msg("%s against %s", rising[a], rising[b]);
        }
    }
    assert_int_equal(sw_release_compare(seen("1.1", 1), seen("shop@v1.01.0", 2)), 0);
}

static void a_stray_name_leaves_the_numbered_in_order(void **state)
{
    (void)state;
    const sw_release releases[] = {seen("2.0", 1), seen("f00d", 2), seen("1.9.1", 3), seen("1234567", 4),
                                   seen("beef", 0)};
    uint32_t ranks[SW_COUNT(releases)];
    assert_true(sw_releases_rank(releases, SW_COUNT(releases), ranks));
    assert_memory_equal(ranks, ((uint32_t[]){3, 2, 1, 4, 0}), sizeof ranks);
    assert_true(sw_release_compare(releases[4], releases[3]) < 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(numbers_decide_whichever_came_first),
                                       cmocka_unit_test(a_stray_name_leaves_the_numbered_in_order)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
