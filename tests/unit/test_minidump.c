/* Reading minidumps and walking their stacks: ones that are written here, and other programs' where those are at hand.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <glob.h>
#include <inttypes.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>

#include "cli/input.h"
#include "crash/minidump/to_recording.h"
#include "model/validate.h"
#include "symbol_fixture.h"
#include "symbols/naming.h"

#define CORPUS "../shared/corpus/crash/"
#define CODE(offset) (DUMP_MODULE + (offset))
#define SLOT(word) (DUMP_STACK + UINT64_C(8) * (word))
#define FUNCTIONS "FUNC 1000 100 0 leaf\nFUNC 2000 100 0 middle\nFUNC 3000 100 0 outer\nFUNC 4000 100 0 start\n"
#define X86_64 "MODULE Linux x86_64 " DUMP_DEBUG_ID " app\n" FUNCTIONS
#define ARM64 "MODULE Linux arm64 " DUMP_DEBUG_ID " app\n" FUNCTIONS

static const char *const ways[] = {"unstated", "context", "cfi", "fp", "scan"};
static sw_error error;

/* The named recording of a dump, which is left in `*recording` whatever the result. */
static sw_status process(sw_slice bytes, sw_recording **recording)
{
    sw_minidump dump;
    *recording = sw_recording_create();
    sw_status status = sw_minidump_read(bytes, &dump, &error);
    if (status == SW_OK)
        status = *recording ? sw_minidump_add_crash(&dump, &fixture.resolver, *recording, &error) : SW_ERR_MEMORY;
    if (status == SW_OK)
        status = sw_recording_name(*recording, &fixture.resolver, &error);
    if (status == SW_OK)
        assert_int_equal(sw_symbols_validate(&(*recording)->interner.symbols, NULL, &error), SW_OK);
    sw_minidump_free(&dump);
    return status;
}

static sw_id crash_ref(const sw_recording *recording, size_t column)
{
    return sw_table_ref(&recording->tables[SW_TABLE_CRASHES], column, 0);
}

/* "leaf/context middle/cfi", with an offset in place of a missing name. */
static const char *describe(const sw_recording *recording)
{
    static char text[1 << 16];
    const sw_symbols *symbols = &recording->interner.symbols;
    size_t size = 0;
    text[0] = text[1] = '\0';
    for (sw_id stack = crash_ref(recording, SW_CRASH_STACK); stack; stack = symbols->stacks.items[stack].parent) {
        const sw_code_frame *frame = &symbols->code_frames.items[symbols->stacks.items[stack].code_frame];
        sw_slice name = sw_symbols_string(symbols, symbols->functions.items[frame->function].name);
        const char *way = frame->flags & SW_CODE_FRAME_CUT ? "cut" : ways[sw_trust_of(frame->flags)];
        size += (size_t)(name.size ? snprintf(text + size, sizeof text - size, " %.*s/%s", SW_QUOTE(name), way)
                                   : snprintf(text + size, sizeof text - size, " %" PRIx64 "/%s", frame->offset, way));
    }
    return text + 1;
}

static const char *walk(const dump_plan *plan)
{
    sw_buffer file = write_dump(plan);
    sw_recording *recording = NULL;
    assert_int_equal(process(sw_buffer_slice(&file), &recording), SW_OK);
    const char *text = describe(recording);
    sw_recording_destroy(recording);
    sw_buffer_free(&file);
    return text;
}

/* `leaf` has saved rbp and reused it; `middle` finds its CFA from rbp, and ends in its call. Word 0 is a decoy. */
static const dump_plan ruled = {
    DUMP_X86_64,
    .pc = CODE(0x1010),
    .sp = SLOT(0),
    .fp = 42,
    .stack_words = 16,
    .stack = {CODE(0x4020), SLOT(6), CODE(0x2100), [7] = CODE(0x3040), [9] = CODE(0x4010), CODE(0x3050)}};
static const char rules[] = X86_64 "STACK CFI INIT 1000 100 .cfa: $rsp 8 + .ra: .cfa -8 + ^\n"
                                   "STACK CFI 1001 .cfa: $rsp 16 + $rbp: .cfa -16 + ^\n"
                                   "STACK CFI 1010 .cfa: $rsp 24 +\n"
                                   "STACK CFI 1011 .cfa: $rsp 800 +\n"
                                   "STACK CFI INIT 2000 100 .cfa: $rbp 16 + .ra: .cfa -8 + ^\n"
                                   "STACK CFI INIT 3000 100 .cfa: $rsp 23 + 16 @ .ra: .cfa 2 4 * - ^\n"
                                   "STACK CFI INIT 4000 100 .cfa: $rsp 8 + .ra: .undef\n";
static const char ruled_stack[] = "leaf/context middle/cfi outer/cfi start/cfi";

static void test_x86_64_by_rules(void **state)
{
    (void)state;
    assert_string_equal(walk(&ruled), "1010/context 4020/scan 2100/scan 3040/scan 4010/scan 3050/scan");
    add_sym(sw_text(rules));
    assert_string_equal(walk(&ruled), ruled_stack);
}

static void test_x86_64_by_frame_pointers(void **state)
{
    (void)state;
    /* The second caller is compiled script, in no module. */
    static const dump_plan plan = {
        DUMP_X86_64,
        .pc = CODE(0x1010),
        .sp = SLOT(0),
        .fp = SLOT(2),
        .stack_words = 14,
        .stack = {CODE(0x4020), 0, SLOT(6), CODE(0x2010), CODE(0x4020), 0, SLOT(8), 0xABC000, SLOT(12), CODE(0x3010)}};
    assert_string_equal(walk(&plan), "1010/context 2010/fp abc000/fp 3010/fp");
}

static void test_scanning_passes_over_what_is_no_function_and_rules_take_over_again(void **state)
{
    (void)state;
    static const dump_plan plan = {DUMP_X86_64, .pc = CODE(0x1010), .sp = SLOT(0), .stack_words = 6,
                                   .stack = {5, CODE(0x9000), CODE(0x2010), CODE(0x4020), CODE(0x3010)}};
    add_sym(sw_text(X86_64 "STACK CFI INIT 1000 100 .cfa: $rsp 0 / .ra: .cfa ^\n"
                           "STACK CFI INIT 2000 100 .cfa: $rsp 16 + .ra: .cfa -8 + ^\n"));
    assert_string_equal(walk(&plan), "leaf/context middle/scan outer/cfi");
}

static void test_a_call_through_a_null_pointer_keeps_its_caller(void **state)
{
    (void)state;
    static dump_plan plan = {DUMP_X86_64,        .sp = SLOT(0),    .fp = SLOT(2),
                             .lr = CODE(0x2010), .stack_words = 8, .stack = {CODE(0x2010), 0, SLOT(6), CODE(0x3010)}};
    assert_string_equal(walk(&plan), "0/context 2010/fp 3010/fp");
    plan.architecture = DUMP_ARM64;
    assert_string_equal(walk(&plan), "0/context 2010/fp 3010/fp");
}

static void test_an_overflow_is_cut_and_says_so(void **state)
{
    (void)state;
    static dump_plan plan = {DUMP_X86_64, .pc = CODE(0x2000), .sp = DUMP_STACK - 64, .stack_words = DUMP_STACK_WORDS};
    for (size_t i = 0; i < DUMP_STACK_WORDS; i++)
        plan.stack[i] = CODE(0x2010);
    add_sym(sw_text(X86_64 "STACK CFI INIT 2000 100 .cfa: $rsp 8 + .ra: .cfa -8 + ^\n"));
    const char *text = walk(&plan);
    assert_true(sw_slice_starts_with(sw_text(text), "middle/context middle/scan middle/cfi"));
    assert_int_equal(strlen(text), strlen("middle/context middle/scan 0/cut") + 1022 * strlen(" middle/cfi"));
    assert_string_equal(strrchr(text, ' '), " 0/cut");
}

#define SIGNED(address) ((address) | UINT64_C(0x3a5b) << 48)

static void test_arm64_by_rules(void **state)
{
    (void)state;
    /* `leaf` has no stack of its own, and `middle` has signed its return address. */
    static const dump_plan plan = {
        DUMP_ARM64,        .pc = CODE(0x1010),
        .sp = SLOT(0),     .lr = CODE(0x2010),
        .stack_words = 10, .stack = {SLOT(6), SIGNED(CODE(0x3010)), CODE(0x4020), [7] = CODE(0x4010)}};
    add_sym(sw_text(ARM64 "STACK CFI INIT 1000 100 .cfa: sp 0 + .ra: x30\n"
                          "STACK CFI INIT 2000 100 .cfa: sp 0 + .ra: x30\n"
                          "STACK CFI 2004 .cfa: sp 32 + .ra: .cfa -24 + ^ x29: .cfa -32 + ^\n"
                          "STACK CFI INIT 3000 100 .cfa: x29 16 + .ra: .cfa -8 + ^ x29: .cfa -16 + ^\n"));
    assert_string_equal(walk(&plan), ruled_stack);
}

static void test_arm64_by_frame_pointers(void **state)
{
    (void)state;
    static dump_plan plan = {DUMP_ARM64,
                             .pc = CODE(0x1010),
                             .sp = SLOT(0),
                             .fp = SLOT(2),
                             .lr = CODE(0x2010),
                             .stack_words = 10,
                             .stack = {CODE(0x4020), 0, SLOT(6), SIGNED(CODE(0x3010)), 0, 0, 0, CODE(0x4010)}};
    assert_string_equal(walk(&plan), "1010/context 2010/fp 3010/fp 4010/fp");
    /* The link register has been saved already, or is left from a call that has returned. */
    plan.lr = CODE(0x3010);
    assert_string_equal(walk(&plan), "1010/context 3010/fp 4010/fp");
    plan.lr = CODE(0x1008);
    add_sym(sw_text(ARM64));
    assert_string_equal(walk(&plan), "leaf/context outer/fp start/fp");
}

static void test_arm64_by_scanning(void **state)
{
    (void)state;
    static const dump_plan plan = {DUMP_ARM64,       .pc = CODE(0x1010),
                                   .sp = SLOT(0),    .fp = 3,
                                   .stack_words = 6, .stack = {CODE(0x4021), SIGNED(CODE(0x2010)), 9, CODE(0x3010)}};
    assert_string_equal(walk(&plan), "1010/context 2010/scan 3010/scan");
}

static void test_other_processors_give_one_code_frame_and_say_so(void **state)
{
    (void)state;
    static dump_plan plan = {0x8006, .pc = CODE(0x1010), .stack_words = 2, .stack = {CODE(0x2010)}};
    add_sym(sw_text(rules));
    sw_buffer file = write_dump(&plan);
    sw_recording *recording = NULL;
    assert_int_equal(process(sw_buffer_slice(&file), &recording), SW_OK);
    assert_string_equal(describe(recording), "leaf/context 0/cut");
    const sw_symbols *symbols = &recording->interner.symbols;
    const sw_attribute *note = sw_attribute_find(symbols, crash_ref(recording, SW_ATTRIBUTES), sw_text("stack_walk"));
    sw_slice text = sw_symbols_string(symbols, note ? note->value : 0);
    assert_non_null(memmem(text.data, text.size, "riscv64", strlen("riscv64")));
    sw_recording_destroy(recording);
    sw_buffer_free(&file);

    plan.architecture = 0x7777;
    plan.fault_address = CODE(0x3000);
    assert_string_equal(walk(&plan), "outer/context 0/cut");
}

static void test_what_a_dump_says(void **state)
{
    (void)state;
    sw_buffer file = write_dump(&ruled);
    sw_minidump dump;
    assert_int_equal(sw_minidump_read(sw_buffer_slice(&file), &dump, &error), SW_OK);
    assert_true(sw_slice_is(dump.signal, "SIGSEGV") && sw_slice_is(dump.reason, "SEGV_MAPERR"));
    assert_true(sw_slice_is(dump.modules.items[0].path, "/opt/app"));
    assert_true(sw_slice_is(dump.modules.items[0].build_id, DUMP_BUILD_ID));
    assert_int_equal(dump.time_ns, INT64_C(1700000000000000000));
    assert_int_equal(dump.threads.items[dump.crashed_thread].id, 7);
    sw_minidump_free(&dump);
    sw_buffer_free(&file);
}

/* Each is in a block of its own size, so that a read past its end is caught. Returns how many were read. */
static size_t read_every_cut(sw_slice file)
{
    size_t read = 0;
    for (size_t size = 0; size < file.size; size++) {
        uint8_t *cut = memcpy(malloc(size + !size), file.data, size);
        sw_minidump dump;
        error.detail[0] = '\0';
        sw_status status = sw_minidump_read(sw_slice_of(cut, size), &dump, &error);
        read += status == SW_OK;
        assert_true(status == SW_OK || (status == SW_ERR_MALFORMED && strstr(error.detail, "minidump")));
        sw_minidump_free(&dump);
        free(cut);
    }
    return read;
}

static void test_every_cut_gives_a_reason(void **state)
{
    (void)state;
    sw_buffer file = write_dump(&ruled);
    assert_int_equal(read_every_cut(sw_buffer_slice(&file)), 0);
    assert_non_null(strstr(error.detail, "a thread's stack takes 128 bytes from byte"));
    sw_buffer_free(&file);
}

static void test_a_changed_byte_gives_a_crash_or_a_reason(void **state)
{
    (void)state;
    add_sym(sw_text(rules));
    sw_buffer file = write_dump(&ruled);
    size_t refused = 0;
    for (size_t i = 0; i < 3 * file.size; i++) {
        static const uint8_t flips[] = {0x01, 0x80, 0xFF};
        file.data[i / 3] ^= flips[i % 3];
        sw_recording *recording = NULL;
        sw_status status = process(sw_buffer_slice(&file), &recording);
        assert_true(status == SW_OK || (status == SW_ERR_MALFORMED && strstr(error.detail, "minidump")));
        refused += status != SW_OK;
        sw_recording_destroy(recording);
        file.data[i / 3] ^= flips[i % 3];
    }
    assert_in_range(refused, 100, file.size);
    sw_buffer_free(&file);
}

static void test_any_allocation_may_fail(void **state)
{
    (void)state;
    add_sym(sw_text(rules));
    sw_buffer file = write_dump(&ruled);
    for (long successes = 0, failed = true; failed; successes++) {
        sw_recording *recording = NULL;
        sw_memory_fail_after(successes);
        sw_status status = process(sw_buffer_slice(&file), &recording);
        failed = sw_memory_fail_after(-1);
        if (status == SW_OK)
            assert_string_equal(describe(recording), ruled_stack);
        else
            assert_true(failed && status == SW_ERR_MEMORY);
        sw_recording_destroy(recording);
        sw_resolver_free(&fixture.resolver);
    }
    sw_buffer_free(&file);
}

static sw_buffer read_sample(const char *folder, const char *name)
{
    char path[512];
    snprintf(path, sizeof path, "%s%s", folder, name);
    sw_buffer file = {0};
    assert_int_equal(sw_input_read(path, SIZE_MAX / 2, &file, &error), SW_OK);
    return file;
}

static const char *text_in(const json_t *object, const char *name)
{
    const char *text = json_string_value(json_object_get(object, name));
    return text ? text : "";
}

static void assert_text(sw_slice found, const char *expected)
{
    if (!sw_slice_is(found, expected))
        fail_msg("\"%.*s\" is not \"%s\"", SW_QUOTE(found), expected);
}

static void check_code_frame(const sw_symbols *symbols, const sw_code_frame *frame, const json_t *expected)
{
    const sw_function *function = &symbols->functions.items[frame->function];
    sw_slice path = sw_symbols_string(symbols, symbols->modules.items[frame->module].name);
    assert_true(path.size >= strlen(text_in(expected, "module")));
    assert_text(sw_slice_after(path, path.size - strlen(text_in(expected, "module"))), text_in(expected, "module"));
    assert_text(sw_symbols_string(symbols, function->name), text_in(expected, "function"));
    assert_text(sw_symbols_string(symbols, function->file), text_in(expected, "file"));
    assert_int_equal(frame->line, json_integer_value(json_object_get(expected, "line")));
    assert_string_equal(frame->flags & SW_CODE_FRAME_INLINED ? "inline" : ways[sw_trust_of(frame->flags)],
                        text_in(expected, "found_by"));
    if (json_object_get(expected, "offset"))
        assert_int_equal(frame->offset, strtoull(text_in(expected, "offset"), NULL, 16));
}

static void check_sample(sw_slice file, const json_t *expected)
{
    sw_minidump dump;
    assert_int_equal(sw_minidump_read(file, &dump, &error), SW_OK);
    assert_text(dump.signal, text_in(expected, "signal"));
    assert_int_equal(dump.address, strtoull(text_in(expected, "address"), NULL, 16));
    assert_int_equal(dump.crashed_thread, json_integer_value(json_object_get(expected, "crashing_thread_index")));
    assert_int_not_equal(sw_symbol_store_build_version(fixture.symbols, sw_text(SYMBOL_TENANT),
                                                       dump.modules.items[dump.main_module].build_id),
                         0);
    const json_t *frames = json_object_get(expected, "frames");
    size_t count = dump.cpu == SW_CPU_OTHER ? 1 : json_array_size(frames);
    sw_minidump_free(&dump);

    sw_recording *recording = NULL;
    assert_int_equal(process(file, &recording), SW_OK);
    const sw_symbols *symbols = &recording->interner.symbols;
    sw_id stack = crash_ref(recording, SW_CRASH_STACK);
    /* One in no module lies past the program's entry point. */
    for (size_t i = 0; i < count && text_in(json_array_get(frames, i), "module")[0]; i++) {
        assert_int_not_equal(stack, 0);
        check_code_frame(symbols, &symbols->code_frames.items[symbols->stacks.items[stack].code_frame],
                         json_array_get(frames, i));
        stack = symbols->stacks.items[stack].parent;
    }
    if (stack)
        assert_int_equal(sw_trust_of(symbols->code_frames.items[symbols->stacks.items[stack].code_frame].flags),
                         SW_TRUST_SCAN);
    assert_true(!stack || json_integer_value(json_object_get(expected, "further_frames_by_scanning")) > 0);
    sw_recording_destroy(recording);
}

/* The dump is the last item of an envelope. */
static void check_envelope(const json_t *files)
{
    const json_t *item = json_array_get(json_object_get(json_object_get(files, "sentry-native-minidump"), "items"), 1);
    sw_buffer body = read_sample(CORPUS, "sentry-native-minidump.body");
    const uint8_t *start = memmem(body.data, body.size, "MDMP", 4);
    check_sample(sw_slice_of(start, (size_t)json_integer_value(json_object_get(item, "bytes"))),
                 json_object_get(item, "minidump"));
    sw_buffer_free(&body);
}

static void test_other_programs_dumps(void **state)
{
    (void)state;
    json_t *expected = json_load_file(CORPUS "expected.json", 0, NULL);
    glob_t found;
    if (!expected || glob(CORPUS "symbols/*/*/*.sym", 0, NULL, &found) != 0) {
        print_message("the sample files in ../shared/corpus are not here\n");
        skip();
        return;
    }
    for (size_t i = 0; i < found.gl_pathc; i++) {
        sw_buffer file = read_sample("", found.gl_pathv[i]);
        add_sym(sw_buffer_slice(&file));
        sw_buffer_free(&file);
    }
    globfree(&found);

    json_t *files = json_object_get(expected, "files");
    const char *name = NULL;
    json_t *facts = NULL;
    size_t checked = 0;
    json_object_foreach(files, name, facts)
    {
        if (!json_object_get(facts, "signal"))
            continue;
        print_message("%s\n", name);
        sw_buffer file = read_sample(CORPUS, name);
        check_sample(sw_buffer_slice(&file), facts);
        /* A dump may end in padding, or in text that is not read. */
        assert_in_range(read_every_cut(sw_buffer_slice(&file)), 0, 256);
        sw_buffer_free(&file);
        checked++;
    }
    assert_int_not_equal(checked, 0);
    check_envelope(files);
    json_decref(expected);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_FIXTURE(test_x86_64_by_rules),
        WITH_FIXTURE(test_x86_64_by_frame_pointers),
        WITH_FIXTURE(test_scanning_passes_over_what_is_no_function_and_rules_take_over_again),
        WITH_FIXTURE(test_a_call_through_a_null_pointer_keeps_its_caller),
        WITH_FIXTURE(test_an_overflow_is_cut_and_says_so),
        WITH_FIXTURE(test_arm64_by_rules),
        WITH_FIXTURE(test_arm64_by_frame_pointers),
        WITH_FIXTURE(test_arm64_by_scanning),
        WITH_FIXTURE(test_other_processors_give_one_code_frame_and_say_so),
        WITH_FIXTURE(test_what_a_dump_says),
        WITH_FIXTURE(test_every_cut_gives_a_reason),
        WITH_FIXTURE(test_a_changed_byte_gives_a_crash_or_a_reason),
        WITH_FIXTURE(test_any_allocation_may_fail),
        WITH_FIXTURE(test_other_programs_dumps),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
