/* The timeline, recording and comparison routes, over seeded recordings that fill every table and column. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <jansson.h>

#include "api/v1/diff_routes.h"
#include "api/v1/profile_routes.h"
#include "api/v1/recording_routes.h"
#include "api/v1/timeline_routes.h"
#include "simulated_disk.h"
#include "stored_recordings.h"

#define RECORDING_COUNT 20
#define ROWS_MAX 12

typedef struct {
    const char *path;
    const char *parameters[8]; /* names and values, in turn */
} question;

static const question questions[] = {
    {"/v1/frames", {"group_by", "thread_name", "step", "1s"}},
    {"/v1/spans", {"group_by", "lane", "step", "1s", "sort", "count"}},
    {"/v1/pauses", {"group_by", "service_name"}},
    {"/v1/contention", {"group_by", "service_name"}},
    {"/v1/contention/flame", {0}},
    {"/v1/counters", {0}},
    {"/v1/gauges", {"group_by", "service_name"}},
    {"/v1/marks", {0}},
    {"/v1/top", {"type", "samples", "cohort", "over_budget", "span_min", "0"}},
    {"/v1/diff", {"type", "samples", "base_selector", "{zone=\"eu\"}"}},
    {"/v1/diff", {"type", "samples", "span_min", "0"}},
    {"/v1/diff", {"type", "samples", "counter", "requests"}},
    {"/v1/diff", {"type", "inuse_space", "per", "instance_second"}},
    {"/v1/diff/flame", {"type", "samples", "base_selector", "{service_name=\"odd\"}"}},
    {"/v1/recordings", {"limit", "2"}},
    {"/v1/recordings/{}", {0}},
    {"/v1/recordings/{}/export", {"format", "chrome"}},
    {"/v1/recordings/{}/export", {"format", "speedscope"}},
    {"/v1/recordings/{}/export", {"format", "firefox"}},
};

typedef struct {
    simulated_disk *disk;
    sw_store *store;
    char ids[RECORDING_COUNT][SW_IDENTITY_TEXT_SIZE];
} fixture;

static const sw_route *find_route(const char *path)
{
    const sw_route_group *groups[] = {&sw_timeline_routes, &sw_recording_routes, &sw_profile_routes, &sw_diff_routes};
    for (size_t group = 0; group < SW_COUNT(groups); group++) {
        for (size_t i = 0; i < groups[group]->count; i++) {
            const sw_route *route = &groups[group]->routes[i];
            if (strcmp(route->path, path) == 0 && strcmp(route->method, "GET") == 0)
                return route;
        }
    }
    fail_msg("no route %s", path);
    return NULL;
}

static sw_status ask(const fixture *test, const question *asked, size_t recording, sw_buffer *body)
{
    sw_parameter parameters[5] = {{sw_text("from"), sw_text("0")}};
    sw_request request = {.method = "GET",
                          .path_part = sw_text(test->ids[recording]),
                          .parameters = parameters,
                          .parameter_count = 1,
                          .tenant = sw_text(SW_DEFAULT_TENANT),
                          .source = sw_store_source(test->store),
                          .now_ns = SW_START_MAX};
    for (const char *const *pair = asked->parameters; *pair; pair += 2)
        parameters[request.parameter_count++] = (sw_parameter){sw_text(pair[0]), sw_text(pair[1])};
    sw_response response = {0};
    sw_error error;
    sw_status status = find_route(asked->path)->handle(&request, &response, &error);
    *body = response.body;
    return status == SW_OK && body->failed ? SW_ERR_MEMORY : status;
}

static int fill_store(void **state)
{
    static fixture test;
    sw_error error;
    test.disk = disk_create();
    sw_store_options options = sw_store_options_default("data", (size_t)1 << 28);
    options.files = disk_files(test.disk);
    options.background = false;
    assert_int_equal(sw_store_open(&options, &test.store, &error), SW_OK);
    for (size_t i = 0; i < RECORDING_COUNT; i++) {
        sw_recording *recording = seeded_recording(i + 1, ROWS_MAX);
        sw_identity_format(recording->identity, test.ids[i]);
        assert_int_equal(sw_sink_apply_and_wait(sw_store_sink(test.store), recording).status, SW_OK);
        sw_recording_destroy(recording);
        if (i == RECORDING_COUNT / 2)
            assert_int_equal(sw_store_seal(test.store, &error), SW_OK);
    }
    *state = &test;
    return 0;
}

static int close_store(void **state)
{
    fixture *test = *state;
    sw_error error;
    assert_int_equal(sw_store_close(test->store, &error), SW_OK);
    disk_destroy(test->disk);
    return 0;
}

static void answers_are_json_and_survive_sealing_and_compaction(void **state)
{
    fixture *test = *state;
    static sw_buffer before[SW_COUNT(questions)][RECORDING_COUNT];
    for (size_t i = 0; i < SW_COUNT(questions); i++) {
        for (size_t recording = 0; recording < RECORDING_COUNT; recording++) {
            sw_buffer *body = &before[i][recording];
            assert_int_equal(ask(test, &questions[i], recording, body), SW_OK);
            json_t *parsed = json_loadb((const char *)body->data, body->size, JSON_DECODE_INT_AS_REAL, NULL);
            assert_non_null(parsed);
            json_decref(parsed);
        }
    }
    sw_error error;
    assert_int_equal(sw_store_seal(test->store, &error), SW_OK);
    assert_int_equal(sw_store_compact(test->store, &error), SW_OK);
    for (size_t i = 0; i < SW_COUNT(questions); i++) {
        for (size_t recording = 0; recording < RECORDING_COUNT; recording++) {
            sw_buffer after;
            assert_int_equal(ask(test, &questions[i], recording, &after), SW_OK);
            assert_string_equal(sw_buffer_text(&after), sw_buffer_text(&before[i][recording]));
            sw_buffer_free(&after);
            sw_buffer_free(&before[i][recording]);
        }
    }
}

static void lack_of_memory_never_gives_a_wrong_answer(void **state)
{
    fixture *test = *state;
    for (size_t i = 0; i < SW_COUNT(questions); i++) {
        sw_buffer expected;
        assert_int_equal(ask(test, &questions[i], 1, &expected), SW_OK);
        bool failed = true;
        for (long successes = 0; failed; successes++) {
            sw_buffer body;
            sw_memory_fail_after(successes);
            sw_status status = ask(test, &questions[i], 1, &body);
            failed = sw_memory_fail_after(-1);
            if (status == SW_OK)
                assert_string_equal(sw_buffer_text(&body), sw_buffer_text(&expected));
            else
                assert_true(failed && status == SW_ERR_MEMORY);
            sw_buffer_free(&body);
        }
        sw_buffer_free(&expected);
    }
}

/* Otherwise the test above would leave most of a comparison out. */
static void the_recordings_suffice_for_intervals(void **state)
{
    sw_buffer body;
    assert_int_equal(
        ask(*state, &(question){"/v1/diff", {"type", "samples", "base_selector", "{zone=\"eu\"}"}}, 0, &body), SW_OK);
    assert_null(strstr(sw_buffer_text(&body), "\"resolution\":null"));
    sw_buffer_free(&body);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(answers_are_json_and_survive_sealing_and_compaction, fill_store, close_store),
        cmocka_unit_test_setup_teardown(lack_of_memory_never_gives_a_wrong_answer, fill_store, close_store),
        cmocka_unit_test_setup_teardown(the_recordings_suffice_for_intervals, fill_store, close_store),
    };
    return cmocka_run_group_tests_name("timeline routes", tests, NULL, NULL);
}
