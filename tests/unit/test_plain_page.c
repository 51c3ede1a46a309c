/* The page of a collector that was built with UI=0. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "api/ui_routes.h"
#include "ui/assets.h"

#define ID "00112233445566778899aabbccddeeff"

/* The linker takes this in place of the dashboard's files. */
const sw_ui_asset sw_ui_assets[] = {{0}};

static bool page_holds(const char *recording, const char *piece)
{
    sw_parameter parameter = {sw_text("recording"), sw_text(recording)};
    sw_request request = {.method = "GET", .parameters = &parameter, .parameter_count = 1};
    sw_response response = {0};
    sw_error error;
    const sw_route *page = &sw_ui_routes.routes[0];
    assert_string_equal(page->path, "/");
    assert_int_equal(page->handle(&request, &response, &error), SW_OK);
    assert_string_equal(response.headers[0].name, "Content-Security-Policy");
    bool found = strstr(sw_buffer_text(&response.body), piece) != NULL;
    sw_buffer_free(&response.body);
    return found;
}

static void it_explains_itself_and_links_to_a_recording(void **state)
{
    (void)state;
    assert_true(page_holds("", "built without its dashboard"));
    assert_true(page_holds(ID, "href='v1/recordings/" ID "'"));
}

static void it_repeats_nothing_but_an_id(void **state)
{
    (void)state;
    assert_false(page_holds("<script>alert(1)</script>", "alert"));
    assert_false(page_holds(ID "'><script>alert(1)</script>", "alert"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_explains_itself_and_links_to_a_recording),
        cmocka_unit_test(it_repeats_nothing_but_an_id),
    };
    return cmocka_run_group_tests_name("plain page", tests, NULL, NULL);
}
