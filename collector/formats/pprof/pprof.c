/* This is the hottest path of an upload, so it does not deduplicate, which the store does anyway: the profile's tables
 * become the recording's as they are, and its strings stay in the input.
 *
 * A first pass finds the messages, which may come in any order. They are then read in the order of their references. */
#include "formats/pprof/pprof.h"

#include "base/utf8.h"
#include "formats/pprof/reader.h"

static sw_status read_type(const sw_pprof_reader *in, sw_slice message, sw_sample_type *type)
{
    uint64_t numbers[SW_PPROF_TYPE_UNIT + 1] = {0};
    sw_id name = 0;
    sw_id unit = 0;
    SW_TRY(sw_pprof_read_numbers(in, message, numbers, SW_COUNT(numbers)));
    SW_TRY(sw_pprof_take_string(in, numbers[SW_PPROF_TYPE_NAME], &name));
    SW_TRY(sw_pprof_take_string(in, numbers[SW_PPROF_TYPE_UNIT], &unit));
    *type =
        (sw_sample_type){.name = sw_symbols_string(in->symbols, name), .unit = sw_symbols_string(in->symbols, unit)};
    return SW_OK;
}

static sw_status read_sample_type(sw_pprof_reader *in, sw_slice message)
{
    sw_sample_type type;
    size_t column = 0;
    SW_TRY(read_type(in, message, &type));
    SW_TRY(sw_recording_add_type(in->recording, type, &column, in->error));
    sw_table *samples = &in->recording->tables[SW_TABLE_SAMPLES];
    return sw_table_column(samples, SW_TABLE_SAMPLES, column) ? SW_OK : SW_FAIL_MEMORY(in->error);
}

static inline sw_status add_string(sw_pprof_reader *in, sw_slice text)
{
    if (in->string_count++ == 0)
        return text.size ? SW_FAIL(in->error, SW_ERR_MALFORMED, "the first string is not the empty one") : SW_OK;
    if (text.size > SW_NAME_BYTES_MAX || !sw_utf8_is_clean(text))
        text = sw_recording_clean(in->recording, text, SW_NAME_BYTES_MAX);
    return SW_VEC_PUSH(&in->symbols->strings, text) ? SW_OK : SW_FAIL_MEMORY(in->error);
}

static bool has_expected_type(const sw_wire_field *field)
{
    if (field->number <= SW_PPROF_STRING || field->number == SW_PPROF_PERIOD_TYPE)
        return field->type == SW_WIRE_BYTES;
    return field->number > SW_PPROF_DOC_URL || field->type == SW_WIRE_VARINT ||
           (field->number == SW_PPROF_COMMENT && field->type == SW_WIRE_BYTES);
}

static sw_status take_field(sw_pprof_reader *in, const sw_wire_field *field)
{
    bool kept = true;
    if (!has_expected_type(field))
        return sw_pprof_refuse_encoding(in);
    if (field->number <= SW_PPROF_STRING)
        kept = SW_VEC_PUSH(&in->messages[field->number], field->bytes);
    else if (field->number == SW_PPROF_TIME)
        in->recording->start_ns = field->value ? (int64_t)field->value : SW_ABSENT;
    else if (field->number == SW_PPROF_DURATION)
        in->recording->duration_ns = (int64_t)field->value;
    else if (field->number == SW_PPROF_PERIOD_TYPE)
        in->period_type = field->bytes;
    else if (field->number == SW_PPROF_PERIOD)
        in->recording->period = (int64_t)field->value;
    else if (field->number <= SW_PPROF_DOC_URL)
        kept = SW_VEC_PUSH(&in->notes, *field);
    return kept ? SW_OK : SW_FAIL_MEMORY(in->error);
}

/* Takes fields for as long as they are short messages or strings that have room in their lists, which nearly all are.
 * Producers mix the kinds freely, so nothing here branches on which it is. */
static void take_usual_fields(sw_pprof_reader *in, sw_cursor *at)
{
    const uint8_t *next = at->next;
    while (at->end - next > 2) {
        size_t number = next[0] >> 3;
        size_t size = next[1];
        if ((next[0] & 7) != SW_WIRE_BYTES || number - 1 >= SW_PPROF_STRING || size >= 0x80 ||
            size > (size_t)(at->end - next - 2) || in->messages[number].count == in->messages[number].capacity)
            break;
        in->messages[number].items[in->messages[number].count++] = sw_slice_of(next + 2, size);
        next += 2 + size;
    }
    at->next = next;
}

static sw_status find_messages(sw_pprof_reader *in, sw_slice input)
{
    sw_cursor at = sw_cursor_over(input);
    sw_wire_field field;
    /* Room for what is usual in a profile of this size, so that the lists seldom move. */
    for (size_t number = SW_PPROF_SAMPLE; number <= SW_PPROF_STRING; number++) {
        if (number != SW_PPROF_MAPPING && !SW_VEC_RESERVE(&in->messages[number], SW_MIN(input.size / 32, 4096)))
            return SW_FAIL_MEMORY(in->error);
    }
    while (sw_cursor_left(&at) > 0) {
        size_t offset = input.size - sw_cursor_left(&at);
        SW_TRY_AT(sw_wire_next(&at, &field) ? take_field(in, &field) : sw_pprof_refuse_encoding(in), in->error,
                  "the field at byte %zu", offset);
        take_usual_fields(in, &at);
    }
    if (in->messages[SW_PPROF_STRING].count == 0)
        return SW_FAIL(in->error, SW_ERR_MALFORMED, "there is no string table in its %zu bytes; is it cut short?",
                       input.size);
    return SW_OK;
}

static sw_status add_note(sw_pprof_reader *in, uint64_t field, uint64_t index)
{
    static const char *const keys[] = {[SW_PPROF_DROP_FRAMES] = "drop_frames",
                                       [SW_PPROF_KEEP_FRAMES] = "keep_frames",
                                       [SW_PPROF_COMMENT] = "comment",
                                       [SW_PPROF_DEFAULT_TYPE] = "default_sample_type",
                                       [SW_PPROF_DOC_URL] = "doc_url"};
    sw_recording *recording = in->recording;
    sw_id text = 0;
    if (sw_pprof_take_string(in, index, &text) != SW_OK) {
        sw_error_locate(in->error, "%s", keys[field]);
        return SW_ERR_MALFORMED;
    }
    if (text)
        recording->attributes = sw_recording_text_attribute(recording, recording->attributes,
                                                            sw_recording_string(recording, sw_text(keys[field])), text);
    return SW_OK;
}

/* Comments and the like become attributes of the recording. */
static sw_status read_notes(sw_pprof_reader *in)
{
    for (size_t i = 0; i < in->notes.count; i++) {
        const sw_wire_field *field = &in->notes.items[i];
        SW_TRY(add_note(in, field->number, field->value));
        sw_cursor packed = sw_cursor_over(field->bytes);
        while (sw_cursor_left(&packed) > 0)
            SW_TRY(add_note(in, field->number, sw_cursor_varint(&packed)));
    }
    return SW_OK;
}

static sw_status read_period_type(sw_pprof_reader *in)
{
    sw_sample_type type;
    if (read_type(in, in->period_type, &type) != SW_OK) {
        sw_error_locate(in->error, "period_type");
        return SW_ERR_MALFORMED;
    }
    in->recording->layout.period_type = type.name;
    in->recording->layout.period_unit = type.unit;
    return SW_OK;
}

static sw_status read_profile(sw_pprof_reader *in, sw_slice input)
{
    SW_TRY(find_messages(in, input));
    if (!SW_VEC_RESERVE(&in->symbols->strings, in->messages[SW_PPROF_STRING].count) ||
        !sw_table_reserve(&in->recording->tables[SW_TABLE_SAMPLES], in->messages[SW_PPROF_SAMPLE].count))
        return SW_FAIL_MEMORY(in->error);
    in->input_end = input.data + input.size;
    SW_TRY(sw_pprof_read_each(in, SW_PPROF_STRING, "string", add_string));
    SW_TRY(sw_pprof_read_each(in, SW_PPROF_SAMPLE_TYPE, "sample type", read_sample_type));
    SW_TRY(read_period_type(in));
    SW_TRY(sw_pprof_read_tables(in));
    SW_TRY(sw_pprof_prune_locations(in));
    SW_TRY(sw_pprof_read_samples(in));
    return read_notes(in);
}

static sw_status read_pprof(sw_slice input, const sw_upload_options *options, sw_recording *recording, sw_error *error)
{
    (void)options;
    sw_pprof_reader in = {.recording = recording, .symbols = &recording->interner.symbols, .error = error};
    recording->borrows_input = true;
    recording->symbols_checked = true;
    sw_status status = read_profile(&in, input);

    for (size_t field = 0; field < SW_COUNT(in.messages); field++)
        SW_VEC_FREE(&in.messages[field]);
    sw_key_set_free(&in.mapping_ids.ids);
    sw_key_set_free(&in.function_ids.ids);
    sw_key_set_free(&in.location_ids.ids);
    SW_VEC_FREE(&in.load_biases);
    SW_VEC_FREE(&in.locations);
    SW_VEC_FREE(&in.prunings);
    SW_VEC_FREE(&in.callers);
    sw_free(in.recent_calls);
    SW_VEC_FREE(&in.notes);
    return status;
}

/* A sample type is at most two small varints, which no text and no other format's first message looks like. */
static bool is_sample_type(sw_slice message)
{
    sw_cursor at = sw_cursor_over(message);
    for (sw_wire_field field; sw_wire_next(&at, &field);) {
        if (field.type != SW_WIRE_VARINT || field.number > SW_PPROF_TYPE_UNIT + 1)
            return false;
    }
    return !at.failed;
}

/* pprof has no magic. Its fields may come in any order, so look until a sample type, or the empty first string. An
 * empty sample type could be any message's empty first field, so then the fields after it must fit too. */
static bool recognises(sw_slice input)
{
    bool has_empty_type = false;
    sw_cursor at = sw_cursor_over(input);
    for (sw_wire_field field; sw_wire_next(&at, &field);) {
        if (field.number > SW_PPROF_DOC_URL || !has_expected_type(&field))
            return false;
        if (field.number == SW_PPROF_STRING)
            return field.bytes.size == 0;
        if (field.number == SW_PPROF_SAMPLE_TYPE && field.bytes.size > 0)
            return is_sample_type(field.bytes);
        has_empty_type |= field.number == SW_PPROF_SAMPLE_TYPE;
    }
    return has_empty_type;
}

const sw_format sw_format_pprof = {.name = "pprof", .recognises = recognises, .read = read_pprof};
