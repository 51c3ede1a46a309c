/* Breakpad files, the index that is made of them, and naming with it. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <endian.h>
#include <stdio.h>
#include <stdlib.h>
#include <zstd.h>

#include "base/clock.h"
#include "forward/advance.h"
#include "model/finish.h"
#include "symbol_fixture.h"
#include "symbols/breakpad/breakpad.h"
#include "symbols/index_codec.h"
#include "symbols/naming.h"

#define HEADER "MODULE Linux x86_64 " DUMP_DEBUG_ID " app\n"

static const char *const records[] = {
    "INFO CODE_ID 000102030405060708090A0B0C0D0E0F10111213",
    "FILE 0 /src/my shop.c",
    "FILE 7 /src/list.h",
    "INLINE_ORIGIN 0 push(int, char const*)",
    "INLINE_ORIGIN 1 grow",
    "FUNC m 1000 40 0 order",
    "INLINE 0 12 0 0 1010 10 1030 8",
    "INLINE 1 30 7 1 1018 8 1038 0",
    "1000 10 11 0",
    "1010 8 29 7",
    "1018 8 5 7",
    "1020 10 13 0",
    "1030 8 31 7",
    "FUNC 1040 10 0 caf\xC3\xA9",
    "PUBLIC 800 0 _init",
    "PUBLIC 1000 0 order_alias",
    "PUBLIC m 2000 0 _fini",
    "STACK CFI INIT 1000 40 .cfa: $rsp 8 + .ra: .cfa -8 + ^",
    "STACK CFI 1001 .cfa: $rsp 16 +",
    "STACK WIN 4 1000 40 0 0 0 0 0 0 1 $eip 4 + ^ =",
    "SOMETHING new",
};

static const struct {
    uint64_t address;
    const char *places;
} answers[] = {
    {0x7FF, ""},
    {0x800, "_init :0"},
    {0xFFF, "_init :0"},
    {0x1000, "order /src/my shop.c:11"},
    {0x1010, "order /src/my shop.c:12 > push(int, char const*) /src/list.h:29"},
    {0x101F, "order /src/my shop.c:12 > push(int, char const*) /src/list.h:30 > grow /src/list.h:5"},
    {0x1020, "order /src/my shop.c:13"},
    {0x1037, "order /src/my shop.c:12 > push(int, char const*) /src/list.h:31"},
    {0x1038, "order :0"},
    {0x1040, "caf\xC3\xA9 :0"},
    {0x1050, ""},
    {0x2345, "_fini :0"},
    {UINT64_C(0x100002345), ""},
};

static sw_error error;

static sw_buffer write_sym(const char *start, const char *line_end, unsigned seed)
{
    const char *order[SW_COUNT(records)];
    for (size_t i = 0; i < SW_COUNT(order); i++) {
        size_t other = seed ? (size_t)rand_r(&seed) % (i + 1) : i;
        order[i] = records[i];
        order[i] = order[other];
        order[other] = records[i];
    }
    sw_buffer text = {0};
    sw_buffer_printf(&text, "%sMODULE Linux x86_64 " DUMP_DEBUG_ID " app", start);
    for (size_t i = 0; i < SW_COUNT(order); i++)
        sw_buffer_printf(&text, "%s%s", line_end, order[i]);
    return text;
}

static const char *places_at(const sw_index *index, uint64_t address)
{
    static char text[512];
    sw_source_places places = {0};
    assert_true(sw_index_name(index, address, SW_CODE_FRAME_FROM_BASE, false, &places));
    size_t size = 0;
    text[0] = '\0';
    for (size_t i = 0; i < places.count && size < sizeof text; i++)
        size +=
            (size_t)snprintf(text + size, sizeof text - size, "%s%.*s %.*s:%u", i ? " > " : "",
                             SW_QUOTE(places.items[i].function), SW_QUOTE(places.items[i].file), places.items[i].line);
    SW_VEC_FREE(&places);
    return text;
}

static void check_index(sw_index *index)
{
    for (size_t i = 0; i < SW_COUNT(answers); i++)
        assert_string_equal(places_at(index, answers[i].address), answers[i].places);
    assert_string_equal(index->facts.build_id.text, DUMP_BUILD_ID);
    assert_string_equal(index->facts.name, "app");
    assert_int_equal(index->facts.detail, SW_NAMES_INLINED);
    assert_int_equal(index->facts.unwind_rules, 2);
    sw_index_free(index);
}

static void check_sym(sw_buffer text)
{
    sw_index index;
    assert_true(sw_breakpad_detect(sw_buffer_slice(&text)));
    assert_int_equal(sw_breakpad_read(sw_buffer_slice(&text), &index, &error), SW_OK);
    check_index(&index);
    sw_buffer_free(&text);
}

static void test_a_file_reads_the_same_however_it_was_saved(void **state)
{
    (void)state;
    check_sym(write_sym("", "\n", 0));
    check_sym(write_sym("\xEF\xBB\xBF", "\r\n", 0));
    check_sym(write_sym("\n  ", " \r\r\t", 0));
    for (unsigned seed = 1; seed < 50; seed++)
        check_sym(write_sym("", "\n", seed));

    /* As PowerShell's ">" saves it. */
    sw_buffer narrow = write_sym("", "\r\n", 0);
    sw_buffer wide = {0};
    sw_buffer_put(&wide, sw_text("\xFF\xFE"));
    for (size_t i = 0; i < narrow.size; i++) {
        bool is_accent = narrow.data[i] == 0xC3;
        sw_buffer_put(&wide, sw_slice_of((uint8_t[]){is_accent ? 0xE9 : narrow.data[i], 0}, 2));
        i += is_accent;
    }
    check_sym(wide);
    sw_buffer_free(&narrow);
}

static void test_the_older_form_of_inlined_calls(void **state)
{
    (void)state;
    sw_index index;
    sw_slice text =
        sw_text(HEADER "FILE 1 a.c\nINLINE_ORIGIN 0 -1 inner\nFUNC 10 10 0 f\xFF\nINLINE 0 9 0 14 4\n10 10 3 1");
    assert_int_equal(sw_breakpad_read(text, &index, &error), SW_OK);
    assert_string_equal(places_at(&index, 0x14), "f\xEF\xBF\xBD :9 > inner a.c:3");
    sw_index_free(&index);
}

static void test_a_wrong_record_is_refused_by_its_line(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {HEADER "FUNC 10 10 0 f\r\n\r\n10 10 3", "line 4: \"10 10 3\" is not ADDRESS SIZE LINE FILE"},
        {HEADER "FUNC 10 zz 0 f", "line 2: \"FUNC 10 zz 0 f\" is not FUNC"},
        {HEADER "PUBLIC 10000000000000000 0 f", "line 2"},
        {HEADER "INLINE 0 1 0 0", "line 2"},
        {HEADER "PUBLIC\u00A010 0 f", "line 2: the first word"},
        {HEADER "STACK CFI\u00A0INIT 10 10 .cfa: 5", "line 2"},
        {HEADER "STACK CFI INIT 10 10 .cfa: $rsp\u00A08 +", "line 2"},
        {HEADER "STACK CFI INIT 10 10 .cfa: .ra: 5", "line 2: \".cfa: .ra: 5\" is not a list"},
        {HEADER "FUNC 10 10 0 f\n" HEADER, "line 3"},
        {"MODULE Linux x86_64 12 app", "line 1"},
        {HEADER, "neither function names nor unwind rules"},
    };
    for (size_t i = 0; i < SW_COUNT(cases); i++) {
        sw_index index;
        assert_int_equal(sw_breakpad_read(sw_text(cases[i][0]), &index, &error), SW_ERR_MALFORMED);
        if (!strstr(error.detail, cases[i][1]))
            fail_msg("%s", error.detail);
        sw_index_free(&index);
    }
}

static void test_ids(void **state)
{
    (void)state;
    sw_build_id id = sw_build_id_parse(sw_text("A1B2C3D4E5F60708"));
    assert_string_equal(sw_debug_id_of_build(&id).text, "D4C3B2A1F6E5080700000000000000000");
    assert_string_equal(sw_debug_id_parse(sw_text("03020100-0504-0706-0809-0a0b0c0d0e0f")).text, DUMP_DEBUG_ID);
    assert_string_equal(sw_debug_id_parse(sw_text("03020100-0504-0706-0809-0a0b0c0d0e0f-0010")).text,
                        "030201000504070608090A0B0C0D0E0F10");
    assert_string_equal(sw_debug_id_parse(sw_text("../030201000504070608090A0B0C0D0E0F")).text, "");
}

static sw_status decode_and_use(sw_slice bytes)
{
    sw_index index;
    sw_status status = sw_index_decode(bytes, &index, &error);
    for (size_t i = 0; status == SW_OK && i < SW_COUNT(answers); i++)
        places_at(&index, answers[i].address);
    sw_index_free(&index);
    return status;
}

static sw_buffer encode_sample(void)
{
    sw_buffer text = write_sym("", "\n", 0);
    sw_buffer bytes = {0};
    sw_index index;
    assert_int_equal(sw_breakpad_read(sw_buffer_slice(&text), &index, &error), SW_OK);
    assert_int_equal(sw_index_encode(&index, &bytes, &error), SW_OK);
    sw_index_free(&index);
    sw_buffer_free(&text);
    return bytes;
}

static void test_an_index_survives_storage_and_shows_damage(void **state)
{
    (void)state;
    sw_buffer bytes = encode_sample();
    sw_index index;
    assert_int_equal(sw_index_decode(sw_buffer_slice(&bytes), &index, &error), SW_OK);
    check_index(&index);
    for (size_t i = 0; i < bytes.size; i++) {
        assert_int_equal(decode_and_use(sw_slice_of(bytes.data, i)), SW_ERR_MALFORMED);
        bytes.data[i] ^= 4;
        assert_int_equal(decode_and_use(sw_buffer_slice(&bytes)), i == 7 ? SW_ERR_UNSUPPORTED : SW_ERR_MALFORMED);
        bytes.data[i] ^= 4;
    }
    sw_buffer_free(&bytes);
}

static void test_version_1_stays_readable(void **state)
{
    (void)state;
    static const char stored[] =
        "\x89\x53\x57\x53\x59\x4d\x53\x01\x76\x49\x22\x0e\xa6\x2d\x57\xc6\x21\x30\x33\x30\x32\x30\x31\x30\x30\x30\x35"
        "\x30\x34\x30\x37\x30\x36\x30\x38\x30\x39\x30\x41\x30\x42\x30\x43\x30\x44\x30\x45\x30\x46\x30\x28\x30\x30\x30"
        "\x31\x30\x32\x30\x33\x30\x34\x30\x35\x30\x36\x30\x37\x30\x38\x30\x39\x30\x61\x30\x62\x30\x63\x30\x64\x30\x65"
        "\x30\x66\x31\x30\x31\x31\x31\x32\x31\x33\x03\x61\x70\x70\x01\x04\x04\x05\x02\x02\xd0\x01\x28\xb5\x2f\xfd\x20"
        "\xd0\xb5\x05\x00\x12\x8b\x28\x2a\x70\x69\x9a\x03\xfc\xd9\x09\xa8\xaa\xf4\x8a\xaa\x9d\xd4\xb8\x0b\x93\xc2\x90"
        "\x92\xa8\xaa\x84\xe0\x5c\x83\x55\xfe\xa1\x72\x84\x8b\xb2\xd3\x3e\x36\x19\xd9\xb6\xa5\x4c\x01\x3f\x62\x5e\x58"
        "\x56\x11\xbb\xa2\x02\x16\x15\x5c\xf5\x2e\x98\x80\x61\x58\xe1\xd1\xcd\xc3\xb1\x58\x55\x88\x97\x79\x75\x37\xab"
        "\xa9\xb1\xa8\x65\xc4\xcc\x3c\x40\xb1\x56\x77\xed\x0a\xf0\x2f\xff\xd5\x05\x58\xd9\xc6\xa2\xfd\xd3\xff\xc5\x15"
        "\x8c\x30\xe2\xd0\x06\x25\xcd\x79\x60\x84\xce\x44\x45\xa4\xb9\xd9\xc0\x30\x65\x84\x9c\x0e\x07\x08\x0f\x8d\xd2"
        "\xb1\xd9\x9e\x63\x09\x4f\x84\x06\x8f\x42\x4c\x1e\xe4\xa1\x50\xe2\x20\x13\xf9\x28\x93\x78\x68\xdc\xa4\x4d\x62"
        "\xa4\x94\x14\x07\x83\x59\x02\x06\x00\xa0\x04\x31\x63\x2c\x54\x60\xea\x42\x5f\xe6\x69\xa2\x9d\x78";
    sw_index index;
    assert_int_equal(sw_index_decode(sw_slice_of(stored, sizeof stored - 1), &index, &error), SW_OK);
    check_index(&index);
}

/* An index can be uploaded, so its checksum proves nothing about its tables. */
static void test_wrong_tables_under_a_right_checksum(void **state)
{
    (void)state;
    sw_buffer bytes = encode_sample();
    size_t start = (size_t)((uint8_t *)memmem(bytes.data + 16, bytes.size - 16, "\x28\xB5\x2F\xFD", 4) - bytes.data);
    uint8_t body[1024];
    size_t size = ZSTD_decompress(body, sizeof body, bytes.data + start, bytes.size - start);
    assert_true(size < sizeof body && sw_buffer_reserve(&bytes, sizeof body));
    size_t refused = 0;
    for (size_t bit = 0; bit < 8 * size; bit++) {
        body[bit / 8] ^= 1 << bit % 8;
        bytes.size = start + ZSTD_compress(bytes.data + start, bytes.capacity - start, body, size, 1);
        uint64_t checksum = htole64(sw_checksum(sw_slice_after(sw_buffer_slice(&bytes), 16)));
        memcpy(bytes.data + 8, &checksum, sizeof checksum);
        refused += decode_and_use(sw_buffer_slice(&bytes)) == SW_ERR_MALFORMED;
        body[bit / 8] ^= 1 << bit % 8;
    }
    assert_in_range(refused, size, 7 * size);
    sw_buffer_free(&bytes);
}

static uint64_t version_of(const char *tenant, const char *id)
{
    return sw_symbol_store_build_version(fixture.symbols, sw_text(tenant), sw_text(id));
}

static void test_each_part_comes_from_the_richest_file(void **state)
{
    (void)state;
    sw_slice names = sw_text(HEADER "FILE 0 a.c\nFUNC 10 10 0 f\n10 10 3 0\nFUNC 20 10 0 g\n");
    sw_slice stripped = sw_text(HEADER "PUBLIC 10 0 exported\nSTACK CFI INIT 10 10 .cfa: $rsp 8 + .ra: .cfa -8 + ^\n");
    assert_int_equal(version_of(SYMBOL_TENANT, DUMP_BUILD_ID), 0);
    assert_int_equal(add_sym(names).result, SW_SYMBOLS_STORED);
    uint64_t first = version_of(SYMBOL_TENANT, DUMP_BUILD_ID);

    sw_symbols_outcome outcome = add_sym(stripped);
    assert_true(outcome.result == SW_SYMBOLS_MERGED && outcome.kept_richer_names);
    assert_true(outcome.file.facts.lines == 1 && outcome.file.facts.unwind_rules == 1);
    uint64_t second = version_of(SYMBOL_TENANT, DUMP_DEBUG_ID);
    assert_true(first && second && first != second);

    assert_int_equal(add_sym(names).result, SW_SYMBOLS_UNCHANGED);
    names.size -= strlen("FUNC 20 10 0 g\n");
    outcome = add_sym(names);
    assert_true(outcome.result == SW_SYMBOLS_UNCHANGED && outcome.kept_richer_names);
    assert_int_equal(version_of(SYMBOL_TENANT, DUMP_BUILD_ID), second);
    assert_int_equal(version_of("another", DUMP_BUILD_ID), 0);
}

static void test_a_build_that_only_starts_alike_gets_no_names(void **state)
{
    (void)state;
    sw_buffer text = write_sym("", "\n", 0);
    add_sym(sw_buffer_slice(&text));
    const sw_index *index = NULL;
    assert_int_equal(sw_resolver_index(&fixture.resolver, sw_text(DUMP_BUILD_ID), &index, &error), SW_OK);
    assert_non_null(index);
    sw_slice other = sw_text("000102030405060708090a0b0c0d0e0fffffffff");
    assert_int_equal(sw_resolver_index(&fixture.resolver, other, &index, &error), SW_OK);
    assert_null(index);
    sw_buffer_free(&text);
}

static void test_any_allocation_may_fail_while_adding(void **state)
{
    (void)state;
    add_sym(sw_text(HEADER "PUBLIC 10 0 exported\n"));
    sw_buffer text = write_sym("", "\n", 0);
    for (long successes = 0, failed = true; failed; successes++) {
        sw_index index;
        sw_symbols_outcome outcome;
        sw_memory_fail_after(successes);
        sw_status status = sw_breakpad_read(sw_buffer_slice(&text), &index, &error);
        if (status == SW_OK)
            status = sw_symbol_store_add(fixture.symbols, sw_text(SYMBOL_TENANT), &index, &outcome, &error);
        failed = sw_memory_fail_after(-1);
        if (status == SW_OK)
            check_index(&index);
        else
            assert_true(failed && status == SW_ERR_MEMORY);
        sw_index_free(&index);
    }
    sw_buffer_free(&text);
}

static const char *names_of(const sw_named_symbols *named, sw_id stack)
{
    static char text[256];
    const sw_symbols *symbols = &named->symbols;
    size_t size = 0;
    for (stack = named->stacks[stack]; stack; stack = symbols->stacks.items[stack].parent) {
        const sw_code_frame *frame = &symbols->code_frames.items[symbols->stacks.items[stack].code_frame];
        sw_slice name = sw_symbols_string(symbols, symbols->functions.items[frame->function].name);
        size += (size_t)snprintf(text + size, sizeof text - size, " %.4s%s:%u",
                                 name.size ? (const char *)name.data : "????",
                                 frame->flags & SW_CODE_FRAME_INLINED ? "*" : "", frame->line);
    }
    return text + 1;
}

static void test_what_naming_changes_and_what_it_leaves(void **state)
{
    (void)state;
    sw_buffer text = write_sym("", "\n", 0);
    add_sym(sw_buffer_slice(&text));
    sw_interner in;
    assert_true(sw_interner_init(&in));
    sw_id module = sw_intern_module(&in, (sw_module){.build_id = sw_intern_string(&in, sw_text(DUMP_BUILD_ID))});
    sw_id mine = sw_intern_function(&in, (sw_function){.name = sw_intern_string(&in, sw_text("mine"))});
#define CALL(parent, ...) \
    sw_intern_stack(&in, parent, sw_intern_code_frame(&in, (sw_code_frame){.module = module, __VA_ARGS__}))
    sw_id returning = CALL(0, .offset = 0x1020);
    sw_id called = CALL(returning, .offset = 0x1000, .function = mine);
    sw_id unknown = CALL(CALL(0, .offset = 0x1041, .function = mine), .offset = 0x1050);
    sw_id with_line = CALL(0, .offset = 0x1010, .function = mine, .line = 77);
    sw_id inlined = CALL(CALL(0, .offset = 0x1011, .function = mine), .offset = 0x1011, .function = mine,
                         .flags = SW_CODE_FRAME_INLINED);

    sw_named_symbols named;
    assert_int_equal(sw_naming_run(&fixture.resolver, &in.symbols, &named, &error), SW_OK);
    assert_string_equal(names_of(&named, returning), "orde:13");
    assert_string_equal(names_of(&named, called), "orde:11 grow*:5 push*:30 orde:12");
    assert_string_equal(names_of(&named, unknown), "????:0 mine:0");
    assert_string_equal(names_of(&named, with_line), "mine:77");
    assert_string_equal(names_of(&named, inlined), "mine*:0 mine:0");
    sw_named_symbols_free(&named);
    sw_interner_free(&in);
    sw_buffer_free(&text);
}

static void store_sample_at(uint64_t offset)
{
    sw_recording *recording = sw_recording_create();
    sw_interner *in = &recording->interner;
    size_t column = 0;
    assert_int_equal(sw_recording_add_type(recording, (sw_sample_type){.name = sw_text("samples")}, &column, &error),
                     SW_OK);
    sw_id module = sw_intern_module(in, (sw_module){.build_id = sw_intern_string(in, sw_text(DUMP_BUILD_ID))});
    sw_row sample = sw_row_blank(SW_TABLE_SAMPLES);
    sample.cells[SW_SAMPLE_STACK] =
        sw_intern_stack(in, 0, sw_intern_code_frame(in, (sw_code_frame){.module = module, .offset = offset}));
    sample.cells[column] = 7;
    sw_recording_add(recording, &sample);
    sw_upload_options options = sw_upload_options_default(sw_text(SYMBOL_TENANT), sw_clock_now());
    options.service = sw_text("till");
    assert_int_equal(sw_recording_finish(recording, &options, sw_identity_random(), &error), SW_OK);
    assert_int_equal(sw_sink_apply_and_wait(sw_store_sink(fixture.store), recording).status, SW_OK);
    sw_recording_destroy(recording);
}

static void test_messages_for_kafka_have_the_names(void **state)
{
    (void)state;
    sw_buffer text = write_sym("", "\n", 0);
    add_sym(sw_buffer_slice(&text));
    store_sample_at(0x1018);
    sw_advance_rules rules = {.windows = {.window_ns = SW_SECOND},
                              .messages = {.top_functions = 10, .bytes_max = 100000},
                              .symbols = fixture.symbols,
                              .bytes_max = 100000};
    sw_snapshot *snapshot = NULL;
    sw_advance advance;
    assert_int_equal(
        sw_source_snapshot(sw_store_source(fixture.store), sw_text(SYMBOL_TENANT), sw_text("till"), &snapshot, &error),
        SW_OK);
    assert_int_equal(sw_advance_cursor(&rules, snapshot, (sw_outbox_cursor){0}, &(sw_reach){0}, &advance, &error),
                     SW_OK);
    const char *hottest = "\"functions\":[{\"name\":\"grow\"";
    assert_non_null(memmem(advance.messages.data, advance.messages.size, hottest, strlen(hottest)));
    sw_snapshot_release(snapshot);
    sw_buffer_free(&advance.messages);
    sw_buffer_free(&text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_file_reads_the_same_however_it_was_saved),
        cmocka_unit_test(test_the_older_form_of_inlined_calls),
        cmocka_unit_test(test_a_wrong_record_is_refused_by_its_line),
        cmocka_unit_test(test_ids),
        cmocka_unit_test(test_an_index_survives_storage_and_shows_damage),
        cmocka_unit_test(test_version_1_stays_readable),
        cmocka_unit_test(test_wrong_tables_under_a_right_checksum),
        WITH_FIXTURE(test_each_part_comes_from_the_richest_file),
        WITH_FIXTURE(test_a_build_that_only_starts_alike_gets_no_names),
        WITH_FIXTURE(test_any_allocation_may_fail_while_adding),
        WITH_FIXTURE(test_what_naming_changes_and_what_it_leaves),
        WITH_FIXTURE(test_messages_for_kafka_have_the_names),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
