#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>

#include <cmocka.h>

#include "base/clock.h"
#include "symbols/servers/wanted.h"

static bool note(sw_wanted_list *list, const char *tenant, size_t build, int64_t now_ns)
{
    char id[SW_UUID_TEXT_SIZE];
    snprintf(id, sizeof id, "%040zx", build);
    return sw_wanted_note(list, &(sw_wanted){SW_WANTED_SYMBOLS, sw_text(tenant), sw_text(id), sw_text("app")}, now_ns);
}

static void misses_back_off_and_end_after_a_day(void **state)
{
    (void)state;
    static const int64_t expected[] = {0, 30, 90, 210, 450, 930, 1890, 3810, 7650, 15330, 30690, 52290, 73890};
    sw_wanted_list list = {0};
    assert_true(note(&list, "a", 1, 0));
    size_t tries = 0;
    for (int64_t now_ns = 0; now_ns < 3 * SW_DAY; now_ns += 10 * SW_SECOND) {
        sw_wanted_turn turn;
        if (!sw_wanted_take(&list, now_ns, &turn))
            continue;
        assert_true(tries < SW_COUNT(expected));
        assert_int_equal(now_ns / SW_SECOND, expected[tries++]);
        sw_wanted_settle(&list, &turn, SW_FETCH_MISSING, now_ns);
    }
    assert_int_equal(tries, SW_COUNT(expected));
    assert_true(note(&list, "a", 1, 3 * SW_DAY));
    assert_true(sw_wanted_take(&list, 3 * SW_DAY, &(sw_wanted_turn){0}));
    sw_wanted_list_free(&list);
}

static void a_flood_fills_only_its_own_tenants_room(void **state)
{
    (void)state;
    sw_wanted_list list = {0};
    for (size_t build = 0; build < SW_WANTED_PER_TENANT_MAX + 10; build++)
        assert_int_equal(note(&list, "flood", build, 0), build < SW_WANTED_PER_TENANT_MAX);
    assert_true(note(&list, "quiet", 1, 1));
    sw_wanted_turn turns[2];
    assert_true(sw_wanted_take(&list, 1, &turns[0]) && sw_wanted_take(&list, 1, &turns[1]));
    assert_true(sw_slice_is(turns[1].wanted.tenant, "quiet"));

    assert_true(note(&list, "flood", SIZE_MAX, 2 * SW_HOUR));
    assert_int_equal(list.count, 3);
    sw_wanted_settle(&list, &turns[0], SW_FETCH_FOUND, 2 * SW_HOUR);
    sw_wanted_list_free(&list);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(misses_back_off_and_end_after_a_day),
                                       cmocka_unit_test(a_flood_fills_only_its_own_tenants_room)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
