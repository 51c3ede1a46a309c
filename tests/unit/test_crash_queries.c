/* Groups and single crashes without memory, over minidumps whose symbols came after them. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "api/v1/crash_json.h"
#include "base/clock.h"
#include "crash/report/to_recording.h"
#include "symbol_fixture.h"

static sw_error error;

static sw_identity store_dump(uint64_t caller, const char *version)
{
    static dump_plan plan = {DUMP_X86_64, .pc = DUMP_MODULE + 0x1010, .sp = DUMP_STACK, .stack_words = 4};
    plan.stack[1] = DUMP_MODULE + caller;
    sw_buffer file = write_dump(&plan);
    sw_crash_report report = {.arrival_ns = sw_clock_now(), .service = sw_text("app")};
    assert_true(SW_VEC_PUSH(&report.annotations, (sw_label){sw_text("ver"), sw_text(version)}));
    assert_true(SW_VEC_PUSH(&report.annotations, (sw_label){sw_text("guid"), sw_text("a")}));
    assert_true(
        SW_VEC_PUSH(&report.files, (sw_report_file){SW_REPORT_MINIDUMP, sw_text("a.dmp"), sw_buffer_slice(&file)}));
    sw_recording *recording = sw_recording_create();
    assert_int_equal(sw_report_to_recording(&report, SW_REPORT_CRASHED_THREAD, &fixture.resolver, recording, &error),
                     SW_OK);
    assert_int_equal(sw_sink_apply_and_wait(sw_store_sink(fixture.store), recording).status, SW_OK);

    sw_identity id = recording->identity;
    char name[SW_IDENTITY_TEXT_SIZE];
    sw_blob_key key = {sw_text(SYMBOL_TENANT), SW_BLOBS_REPORTS, sw_identity_format(id, name)};
    sw_buffer packed = {0};
    assert_int_equal(sw_crash_report_pack(&report, &packed, &error), SW_OK);
    assert_int_equal(
        sw_blobs_put(sw_source_blobs(sw_store_source(fixture.store)), key, sw_buffer_slice(&packed), &error), SW_OK);
    sw_buffer_free(&packed);
    sw_recording_destroy(recording);
    sw_crash_report_free(&report);
    sw_buffer_free(&file);
    return id;
}

static sw_status write_answers(sw_scan *scan, sw_crash_walks *walks, sw_identity crash, sw_json_writer *json)
{
    sw_triage *triage = sw_triage_create(sw_store_source(fixture.store), fixture.symbols, walks, SIZE_MAX);
    if (!triage)
        return SW_ERR_MEMORY;
    sw_crash_groups groups;
    sw_status status = sw_crash_groups_query(
        scan, &(sw_crash_groups_spec){.triage = triage, .walks = walks, .step_ns = SW_HOUR}, &groups, &error);
    if (status == SW_OK) {
        sw_crash_groups_write(&groups, 0, SIZE_MAX, json);
        sw_crash_groups_spec one = {
            .triage = triage, .walks = walks, .only = groups.groups.items[0].id, .listed_max = 1};
        sw_crash_groups_free(&groups);
        status = sw_crash_groups_query(scan, &one, &groups, &error);
    }
    if (status == SW_OK)
        sw_crash_group_write(&groups, 0, json);
    sw_crash_groups_free(&groups);
    sw_triage_destroy(triage);
    sw_crash_detail detail = {0};
    if (status == SW_OK)
        status = sw_crash_detail_query(scan, walks, (sw_crash_id){.upload = crash}, &detail, &error);
    if (status == SW_OK)
        sw_crash_detail_write(&detail, json);
    sw_crash_detail_free(&detail);
    return status;
}

static sw_status ask(size_t walk_bytes_max, sw_identity crash, sw_buffer *body)
{
    sw_selection selection = {.source = sw_store_source(fixture.store),
                              .symbols = fixture.symbols,
                              .tenant = sw_text(SYMBOL_TENANT),
                              .range = SW_ALL_TIME};
    sw_coverage coverage = {0};
    sw_scan *scan = NULL;
    sw_crash_walks *walks = sw_crash_walks_create(sw_store_source(fixture.store), walk_bytes_max);
    sw_json_writer json;
    sw_json_begin(&json, body);
    sw_json_open_object(&json, NULL);
    sw_status status = walks ? sw_scan_open(&selection, &coverage, &scan, &error) : SW_ERR_MEMORY;
    if (status == SW_OK)
        status = write_answers(scan, walks, crash, &json);
    sw_json_end(&json);
    sw_scan_close(scan);
    sw_coverage_free(&coverage);
    sw_crash_walks_destroy(walks);
    return status == SW_OK && body->failed ? SW_ERR_MEMORY : status;
}

static void lack_of_memory_never_gives_a_wrong_answer(void **state)
{
    (void)state;
    sw_identity crash = store_dump(0x2010, "1.0");
    store_dump(0x2020, "1.1");
    store_dump(0x3010, "1.1");
    add_sym(sw_text("MODULE Linux x86_64 " DUMP_DEBUG_ID " app\n"
                    "FUNC 1000 100 0 leaf\nFUNC 2000 100 0 middle\nFUNC 3000 100 0 outer\n"
                    "STACK CFI INIT 1000 100 .cfa: $rsp 16 + .ra: .cfa -8 + ^\n"));
    sw_buffer expected = {0};
    assert_int_equal(ask(0, crash, &expected), SW_OK);
    assert_non_null(strstr(sw_buffer_text(&expected), "\"signature\":[\"leaf\",\"outer\"]"));

    /* With room for next to no walks, and then for all. */
    static const size_t rooms[] = {0, SIZE_MAX};
    for (size_t room = 0; room < SW_COUNT(rooms); room++) {
        bool failed = true;
        for (long successes = 0; failed; successes++) {
            sw_buffer body = {0};
            sw_memory_fail_after(successes);
            sw_status status = ask(rooms[room], crash, &body);
            failed = sw_memory_fail_after(-1);
            if (status == SW_OK)
                assert_string_equal(sw_buffer_text(&body), sw_buffer_text(&expected));
            else
                assert_true(failed && status == SW_ERR_MEMORY);
            sw_buffer_free(&body);
        }
    }
    sw_buffer_free(&expected);
}

int main(void)
{
    const struct CMUnitTest tests[] = {WITH_FIXTURE(lack_of_memory_never_gives_a_wrong_answer)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
