#include "formats/jfr/symbols.h"

#include <inttypes.h>

#include "formats/common/java_names.h"

/* From a class to its symbol to that one's string, with one to spare. */
#define HOPS_MAX 4

static sw_id intern_scratch(sw_jfr_symbols *symbols)
{
    if (symbols->scratch.failed)
        sw_recording_fail(symbols->recording);
    return sw_recording_string(symbols->recording, sw_buffer_slice(&symbols->scratch));
}

static void read_constant(const sw_jfr_symbols *symbols, const sw_jfr_constant *constant, sw_jfr_record *record)
{
    sw_cursor at = sw_jfr_cursor_at(symbols->chunk, constant->at);
    sw_jfr_read(symbols->chunk, constant->type, &at, record);
}

/* Sets the text if the string at `at` holds it, and otherwise returns the constant that does. */
static sw_jfr_constant *take_string(sw_jfr_symbols *symbols, const sw_jfr_type *type, const uint8_t *at, sw_id *text)
{
    sw_cursor cursor = sw_jfr_cursor_at(symbols->chunk, at);
    sw_buffer_clear(&symbols->scratch);
    uint64_t key = sw_jfr_string(&cursor, &symbols->scratch);
    *text = intern_scratch(symbols);
    return key ? sw_jfr_find_constant(symbols->chunk, type, key) : NULL;
}

static sw_jfr_constant *take_value(sw_jfr_symbols *symbols, sw_jfr_value value, sw_id *text)
{
    const sw_jfr_field *field = value.field;
    if (field && !field->pooled && !field->array && field->type->shape == SW_JFR_IS_STRING)
        return take_string(symbols, field->type, value.at, text);
    return sw_jfr_follow(symbols->chunk, value);
}

sw_id sw_jfr_text(sw_jfr_symbols *symbols, sw_jfr_value value)
{
    sw_jfr_constant *passed[HOPS_MAX];
    size_t hops = 0;
    sw_id text = 0;
    sw_jfr_constant *constant = take_value(symbols, value, &text);
    while (constant && !constant->has_text && hops < HOPS_MAX) {
        passed[hops++] = constant;
        if (constant->type->shape == SW_JFR_IS_STRING) {
            constant = take_string(symbols, constant->type, constant->at, &text);
        } else {
            sw_jfr_record record;
            read_constant(symbols, constant, &record);
            constant = take_value(symbols, record.values[SW_JFR_NAME], &text);
        }
    }
    if (constant)
        text = constant->text;
    while (hops--) {
        passed[hops]->text = text;
        passed[hops]->has_text = true;
    }
    return text;
}

/* The constant, if it is of the type that its use calls for. So what was made of it is always of one kind. */
static sw_jfr_constant *follow_to(const sw_jfr_symbols *symbols, sw_jfr_value value, const char *type_name)
{
    sw_jfr_constant *constant = symbols->status == SW_OK ? sw_jfr_follow(symbols->chunk, value) : NULL;
    return constant && sw_slice_is(constant->type->name, type_name) ? constant : NULL;
}

static sw_id remember(sw_jfr_constant *constant, sw_id made)
{
    constant->has_made = true;
    return constant->made = made;
}

/* async-profiler gives a library as the class of native code. Those that are unpacked get a new name on every run. */
static void put_lasting_name(sw_slice name, sw_buffer *out)
{
    static const char *const unpacked[] = {"libzstd-jni-", "libasyncProfiler-", "libamazonCorrettoCryptoProvider"};
    for (size_t i = 0; i < SW_COUNT(unpacked); i++) {
        if (sw_slice_contains(name, unpacked[i])) {
            sw_buffer_printf(out, "%s_.so", unpacked[i]);
            return;
        }
    }
    sw_java_put_class(name, out);
}

static sw_id function_of(sw_jfr_symbols *symbols, sw_jfr_value value)
{
    sw_jfr_constant *constant = follow_to(symbols, value, "jdk.types.Method");
    if (!constant || constant->has_made)
        return constant ? constant->made : 0;
    sw_jfr_record method;
    read_constant(symbols, constant, &method);
    sw_id class_id = sw_jfr_text(symbols, method.values[SW_JFR_CLASS]);
    sw_id name_id = sw_jfr_text(symbols, method.values[SW_JFR_NAME]);

    sw_interner *interner = &symbols->recording->interner;
    sw_slice class_name = sw_symbols_string(&interner->symbols, class_id);
    sw_slice name = sw_symbols_string(&interner->symbols, name_id);
    if (__builtin_sub_overflow(symbols->name_bytes_left, class_name.size + name.size, &symbols->name_bytes_left)) {
        symbols->status =
            SW_FAIL(symbols->error, SW_ERR_LIMIT, "the names of the methods pass the limit of %d times the file's size",
                    SW_JFR_NAME_BYTES_PER_INPUT_BYTE);
        return 0;
    }
    sw_buffer_clear(&symbols->scratch);
    put_lasting_name(class_name, &symbols->scratch);
    sw_buffer_put_byte(&symbols->scratch, '.');
    sw_buffer_put(&symbols->scratch, name);
    return remember(constant, sw_intern_function(interner, (sw_function){.name = intern_scratch(symbols)}));
}

/* Fills `path`, from the outermost code frame. */
static void read_code_frames(sw_jfr_symbols *symbols, sw_jfr_value list)
{
    symbols->path.count = 0;
    if (!list.field || !list.field->array || list.field->pooled)
        return;
    sw_cursor at = sw_jfr_cursor_at(symbols->chunk, list.at);
    uint64_t count = sw_jfr_integer(&at);
    if (count > SW_STACK_DEPTH_MAX) {
        symbols->status =
            SW_FAIL(symbols->error, SW_ERR_LIMIT, "its stack has %" PRIu64 " code frames; the depth limit is %d", count,
                    SW_STACK_DEPTH_MAX);
        return;
    }
    if (!SW_VEC_EXTEND(&symbols->path, count)) {
        sw_recording_fail(symbols->recording);
        return;
    }
    while (count--) {
        sw_jfr_record record;
        sw_jfr_read(symbols->chunk, list.field->type, &at, &record);
        uint64_t line = sw_jfr_number(symbols->chunk, record.values[SW_JFR_LINE]);
        sw_code_frame code_frame = {.function = function_of(symbols, record.values[SW_JFR_METHOD]),
                                    .line = line <= INT32_MAX ? (uint32_t)line : 0};
        symbols->path.items[count] = sw_intern_code_frame(&symbols->recording->interner, code_frame);
    }
}

sw_id sw_jfr_stack(sw_jfr_symbols *symbols, sw_jfr_value value)
{
    sw_recording *recording = symbols->recording;
    sw_jfr_constant *constant = follow_to(symbols, value, "jdk.types.StackTrace");
    if (!constant && sw_jfr_number(symbols->chunk, value))
        SW_RECORDING_REPAIRED(recording, "some events refer to stacks that the file lacks; they count with empty ones");
    if (!constant || constant->has_made)
        return constant ? constant->made : 0;

    sw_jfr_record trace;
    read_constant(symbols, constant, &trace);
    read_code_frames(symbols, trace.values[SW_JFR_CODE_FRAMES]);
    sw_id root = sw_jfr_number(symbols->chunk, trace.values[SW_JFR_TRUNCATED]) ? sw_recording_cut_root(recording) : 0;
    if (sw_recording_failed(recording))
        return 0;
    return remember(constant, sw_intern_path(&recording->interner, root, symbols->path.items, symbols->path.count));
}

sw_id sw_jfr_track(sw_jfr_symbols *symbols, sw_jfr_value value)
{
    sw_jfr_constant *constant = follow_to(symbols, value, "java.lang.Thread");
    if (!constant || constant->has_made)
        return constant ? constant->made : 0;
    sw_jfr_record thread;
    read_constant(symbols, constant, &thread);
    sw_id name = sw_jfr_text(symbols, thread.values[SW_JFR_JAVA_NAME]);
    name = name ? name : sw_jfr_text(symbols, thread.values[SW_JFR_OS_NAME]);
    uint64_t system_id = sw_jfr_number(symbols->chunk, thread.values[SW_JFR_OS_THREAD_ID]);
    uint64_t java_id = sw_jfr_number(symbols->chunk, thread.values[SW_JFR_JAVA_THREAD_ID]);

    sw_recording *recording = symbols->recording;
    const uint64_t key[] = {name, system_id, java_id};
    size_t position = sw_key_set_add(&symbols->threads, sw_slice_of(key, sizeof key));
    if (position == SW_NO_KEY) {
        sw_recording_fail(recording);
        return 0;
    }
    if (position == recording->tables[SW_TABLE_TRACKS].rows) {
        sw_row track = sw_row_blank(SW_TABLE_TRACKS);
        track.cells[SW_NAME] = name;
        /* A virtual thread has only Java's id. */
        track.cells[SW_TRACK_THREAD_ID] = (int64_t)(system_id ? system_id : java_id);
        if (sw_slice_is(sw_symbols_string(&recording->interner.symbols, name), "main"))
            track.cells[SW_TRACK_FLAGS] = SW_TRACK_MAIN;
        sw_recording_add(recording, &track);
    }
    return remember(constant, (sw_id)position + 1);
}

void sw_jfr_symbols_free(sw_jfr_symbols *symbols)
{
    sw_key_set_free(&symbols->threads);
    SW_VEC_FREE(&symbols->path);
    sw_buffer_free(&symbols->scratch);
}
