/* A message gives its recording back as it was, whatever part of its symbols a dictionary has. */
#include "reading.h"

#include <inttypes.h>
#include <stdio.h>

#include "cluster/message.h"
#include "model/importer.h"
#include "stored_recordings.h"

/* "main;work 7" and "main;rest 5" of the service "shop", as a gateway of release 0.1.0 wrote them. */
static const char released_message[] =
    "\x53\x57\x50\x41\x52\x43\x45\x4c\x01\x00\x00\x00\x00\x00\x00\x00\x28\xb5\x2f\xfd\x20\xca\x25\x05\x00\x22\x89"
    "\x22\x2b\x80\xc5\xe9\xbc\x53\x50\x73\x59\x08\x61\x30\x63\x63\x58\xc3\xc3\x40\xf0\x51\x03\xb3\xd6\xe9\xd0\x52"
    "\x7f\xd0\x93\xb4\xdb\x28\x8a\x14\xc6\x51\xb1\x85\x16\xb5\x2d\xa5\x4c\x01\xdf\xfd\xee\x56\xd6\x81\xbc\x7f\x57"
    "\xde\x55\xd5\xfd\x59\x79\x59\xaf\xd8\xec\xeb\x21\x2e\xa9\x78\x95\x14\xa9\xc7\xfa\xf7\xff\x05\x80\x0b\xc7\xc8"
    "\x4c\x34\xed\xff\xaf\x8f\xad\x5b\x38\x1a\x11\xcd\xa6\x18\x49\x67\xa1\x70\x90\x4d\x80\x62\x55\x26\x1f\x67\xf6"
    "\x64\x51\x71\x42\xfd\x0f\x35\x34\xc9\x28\x40\xb0\xe4\x61\xbe\xa6\x62\x65\xe8\x47\x4a\x5c\x3d\x05\x03\x6c\xca"
    "\x62\xd4\x10\x7c\x09\x00\x60\x9c\xce\x05\xc0\x62\x9c\x33\xe0\x2e\xa5\xb1\xb7\x42\xd4\xd9\x56\x46\xad\x44\x01"
    "\x04\x74\x21\x19\x59\x5b\xbc\x36";

static sw_status give(void *dictionary, const sw_dictionary_name *name, sw_dictionary **found, sw_error *error)
{
    if (!dictionary)
        return SW_FAIL(error, SW_ERR_IO, "the bucket is down");
    assert_memory_equal(name, &((sw_dictionary *)dictionary)->name, offsetof(sw_dictionary_name, service));
    *found = sw_dictionary_retain(dictionary);
    return SW_OK;
}

/* Releases `earlier`. The new one has every `stride`th code frame, last first, so that no id is the recording's. */
static sw_dictionary *extend(sw_dictionary *earlier, const sw_recording *recording, size_t stride)
{
    const sw_symbols *symbols = &recording->interner.symbols;
    sw_interner draft;
    sw_importer importer;
    assert_true(sw_interner_init(&draft) && sw_importer_init(&importer, symbols, &draft));
    for (size_t id = symbols->code_frames.count; id > stride;)
        sw_import(&importer, SW_SYMBOL_CODE_FRAME, (sw_id)(id -= stride));
    sw_buffer object = {0};
    sw_dictionary_write(earlier, &draft.symbols, &object);
    sw_dictionary *made = NULL;
    assert_int_equal(sw_dictionary_read(sw_buffer_slice(&object), (sw_dictionary_name){.generation = 1, .expires_s = 2},
                                        &made, &(sw_error){0}),
                     SW_OK);
    sw_buffer_free(&object);
    sw_importer_free(&importer);
    sw_interner_free(&draft);
    sw_dictionary_release(earlier);
    return made;
}

static sw_buffer write_message(const sw_recording *recording, sw_dictionary *dictionary)
{
    sw_symbol_match match;
    sw_buffer bytes = {0};
    sw_dictionary_index *index = dictionary ? sw_dictionary_index_create(dictionary) : NULL;
    bytes.failed = !sw_symbol_match_init(&match, &recording->interner.symbols, index) || (dictionary && !index);
    if (!bytes.failed)
        sw_message_write_recording(recording, &match, &bytes);
    sw_symbol_match_free(&match);
    sw_dictionary_index_release(index);
    return bytes;
}

/* Interned together, equal symbols have equal ids, even where a recording has one twice. */
static void assert_same_symbols(const sw_symbols *sent, const sw_symbols *read)
{
    sw_interner both;
    sw_importer first;
    sw_importer second;
    assert_true(sw_interner_init(&both) && sw_importer_init(&first, sent, &both) &&
                sw_importer_init(&second, read, &both));
    for (sw_symbol_kind kind = 0; kind < SW_SYMBOL_KINDS; kind++) {
        assert_int_equal(sw_symbols_count(sent, kind), sw_symbols_count(read, kind));
        for (sw_id id = 1; id < sw_symbols_count(sent, kind); id++)
            assert_int_equal(sw_import(&first, kind, id), sw_import(&second, kind, id));
    }
    sw_importer_free(&first);
    sw_importer_free(&second);
    sw_interner_free(&both);
}

/* Returns the message's size. */
static size_t assert_round_trip(const sw_recording *recording, sw_dictionary *dictionary)
{
    sw_buffer bytes = write_message(recording, dictionary);
    sw_message message;
    assert_int_equal(
        sw_message_read(sw_buffer_slice(&bytes), &(sw_dictionary_source){give, dictionary}, &message, &(sw_error){0}),
        SW_OK);
    assert_same_symbols(&recording->interner.symbols, &message.recording->interner.symbols);
    for (sw_table_id id = 0; id < SW_TABLES; id++) {
        assert_int_equal(message.recording->tables[id].rows, recording->tables[id].rows);
        for (size_t row = 0; row < recording->tables[id].rows; row++)
            assert_memory_equal(sw_table_get(&message.recording->tables[id], id, row).cells,
                                sw_table_get(&recording->tables[id], id, row).cells, sizeof(int64_t) * SW_COLUMNS_MAX);
    }
    size_t size = bytes.size;
    sw_message_free(&message);
    sw_buffer_free(&bytes);
    return size;
}

static sw_recording *make_recording(size_t seed)
{
    sw_recording *recording = seeded_recording(seed, 40);
    recording->arrival_ns = READING_ARRIVAL;
    return recording;
}

/* Calls among 500 functions, as a reader may leave them: with some symbols twice, and some that are blank. */
static sw_recording *make_untidy_recording(uint64_t random)
{
    sw_recording *recording = make_recording(1);
    sw_symbols *symbols = &recording->interner.symbols;
    for (size_t i = 0; i < 1000; i++) {
        uint64_t number = next_random(&random) % 500;
        char text[32];
        snprintf(text, sizeof text, "%" PRIx64, number * UINT64_C(0x9E3779B97F4A7C15));
        sw_id name = (sw_id)symbols->strings.count;
        sw_slice copy = sw_arena_copy(&recording->arena, sw_text(number ? text : ""));
        sw_function function = {.name = name, .system_name = number % 2 ? name : 0, .file = number % 3 ? 0 : name};
        sw_code_frame frame = {.offset = next_random(&random) % 2 << 63,
                               .function = (sw_id)symbols->functions.count,
                               .module = (sw_id)symbols->modules.count,
                               .category = number % 5 ? 0 : name};
        sw_stack stack = {(sw_id)(next_random(&random) % symbols->stacks.count), (sw_id)symbols->code_frames.count};
        assert_true(SW_VEC_PUSH(&symbols->strings, copy) && SW_VEC_PUSH(&symbols->functions, function) &&
                    SW_VEC_PUSH(&symbols->modules, (sw_module){.build_id = number % 7 ? 0 : name}) &&
                    SW_VEC_PUSH(&symbols->code_frames, frame) && SW_VEC_PUSH(&symbols->stacks, stack));
    }
    return recording;
}

static void test_a_recording_comes_back_with_any_dictionary(void **state)
{
    (void)state;
    sw_dictionary *dictionary = NULL;
    for (size_t seed = 0; seed < 24; seed++) {
        sw_recording *recording = seed % 4 ? make_recording(seed) : make_untidy_recording(seed + 1);
        assert_round_trip(recording, NULL);
        assert_round_trip(recording, dictionary);
        dictionary = extend(dictionary, recording, 1 + seed % 5);
        assert_round_trip(recording, dictionary);
        sw_recording_destroy(recording);
    }
    sw_dictionary_release(dictionary);
}

static void test_what_the_dictionary_has_is_not_sent(void **state)
{
    (void)state;
    sw_recording *recording = make_untidy_recording(1);
    sw_dictionary *dictionary = extend(NULL, recording, 1);
    sw_buffer bytes = write_message(recording, dictionary);
    sw_message message;
    assert_int_equal(
        sw_message_read(sw_buffer_slice(&bytes), &(sw_dictionary_source){give, dictionary}, &message, &(sw_error){0}),
        SW_OK);
    const char *name = "9e3779b97f4a7c15";
    assert_null(memmem(message.content.data, message.content.size, name, strlen(name)));
    sw_message_free(&message);
    sw_buffer_free(&bytes);

    bytes = write_message(recording, NULL);
    assert_int_equal(sw_message_read(sw_buffer_slice(&bytes), NULL, &message, &(sw_error){0}), SW_OK);
    assert_non_null(memmem(message.content.data, message.content.size, name, strlen(name)));
    sw_message_free(&message);
    sw_buffer_free(&bytes);
    sw_dictionary_release(dictionary);
    sw_recording_destroy(recording);
}

/* A builder passes over a message that is damaged, so no trouble of its own may look like that. */
static void test_a_failure_that_may_pass_is_not_called_damage(void **state)
{
    (void)state;
    sw_recording *recording = make_recording(3);
    sw_dictionary *dictionary = extend(NULL, recording, 2);
    sw_buffer bytes = {.failed = true};
    for (long successes = 0; bytes.failed; successes++) {
        sw_buffer_free(&bytes);
        sw_memory_fail_after(successes);
        bytes = write_message(recording, dictionary);
        assert_int_equal(sw_memory_fail_after(-1), bytes.failed);
    }
    sw_message message;
    sw_error error;
    assert_int_equal(sw_message_read(sw_buffer_slice(&bytes), &(sw_dictionary_source){give, NULL}, &message, &error),
                     SW_ERR_IO);
    sw_message_free(&message);
    sw_status status = SW_ERR_MEMORY;
    for (long successes = 0; status != SW_OK; successes++) {
        sw_memory_fail_after(successes);
        status = sw_message_read(sw_buffer_slice(&bytes), &(sw_dictionary_source){give, dictionary}, &message, &error);
        assert_int_equal(status, sw_memory_fail_after(-1) ? SW_ERR_MEMORY : SW_OK);
        sw_message_free(&message);
    }

    sw_buffer_free(&bytes);
    sw_dictionary_write(dictionary, &dictionary->interner.symbols, &bytes);
    sw_dictionary *again = NULL;
    for (long successes = 0; !again; successes++) {
        sw_memory_fail_after(successes);
        status = sw_dictionary_read(sw_buffer_slice(&bytes), dictionary->name, &again, &error);
        assert_int_equal(status, sw_memory_fail_after(-1) ? SW_ERR_MEMORY : SW_OK);
    }
    assert_memory_equal(&again->name, &dictionary->name, sizeof again->name);
    sw_buffer_free(&bytes);
    sw_dictionary_release(again);
    sw_dictionary_release(dictionary);
    sw_recording_destroy(recording);
}

static void test_a_message_of_the_release_is_read_and_the_release_stops_at_ours(void **state)
{
    (void)state;
    sw_message message;
    assert_int_equal(
        sw_message_read(sw_slice_of(released_message, sizeof released_message - 1), NULL, &message, &(sw_error){0}),
        SW_OK);
    assert_true(sw_slice_is(message.recording->service, "shop"));
    assert_string_equal(reading_stack(message.recording, 0), "main;work");
    assert_string_equal(reading_stack(message.recording, 1), "main;rest");
    assert_int_equal(reading_cell(message.recording, SW_TABLE_SAMPLES, 0, SW_SAMPLE_VALUES), 7);
    assert_int_equal(reading_cell(message.recording, SW_TABLE_SAMPLES, 1, SW_SAMPLE_VALUES), 5);

    sw_buffer ours = write_message(message.recording, NULL);
    assert_int_equal(sw_envelope_unwrap(sw_buffer_slice(&ours), "SWPARCEL", 1, &(sw_slice){0}, &(sw_error){0}),
                     SW_ERR_UNSUPPORTED);
    sw_buffer_free(&ours);
    sw_message_free(&message);
}

static void test_a_dictionary_is_needed_until_its_shard_is_complete_past_its_hour(void **state)
{
    (void)state;
    sw_path key =
        sw_dictionary_key(3, &(sw_dictionary_name){.generation = 1, .expires_s = READING_ARRIVAL / SW_SECOND});
    assert_false(sw_dictionary_is_spent(key.text, 0));
    assert_false(sw_dictionary_is_spent(key.text, READING_ARRIVAL + 2 * SW_HOUR));
    assert_true(sw_dictionary_is_spent(key.text, READING_ARRIVAL + 2 * SW_HOUR + SW_SECOND));
    assert_false(sw_dictionary_is_spent("dictionaries/3/notes", READING_ARRIVAL));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_recording_comes_back_with_any_dictionary),
        cmocka_unit_test(test_what_the_dictionary_has_is_not_sent),
        cmocka_unit_test(test_a_failure_that_may_pass_is_not_called_damage),
        cmocka_unit_test(test_a_message_of_the_release_is_read_and_the_release_stops_at_ours),
        cmocka_unit_test(test_a_dictionary_is_needed_until_its_shard_is_complete_past_its_hour),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
