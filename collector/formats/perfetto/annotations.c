#include "formats/perfetto/annotations.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

enum {
    EVENT_ANNOTATIONS = 4,
    EVENT_TASK = 5,
    EVENT_LOG = 21,
    EVENT_LOCATION = 33,
    EVENT_LOCATION_ID = 34
};
enum {
    NAME_ID = 1,
    FLAG,
    UNSIGNED,
    INTEGER,
    REAL,
    TEXT,
    POINTER,
    NESTED,
    JSON,
    NAME,
    MEMBERS,
    ELEMENTS,
    TEXT_ID = 17
};
/* The form of nested values before 2021. */
enum {
    OLD_KEYS = 2,
    OLD_MEMBERS,
    OLD_ELEMENTS,
    OLD_INTEGER,
    OLD_REAL,
    OLD_FLAG,
    OLD_TEXT
};
enum {
    LOCATION_FILE = 2,
    LOCATION_FUNCTION
};
enum {
    TASK_LOCATION_ID = 1,
    LOG_BODY_ID = 2
};

static bool has_room(sw_annotations *reader, size_t text_bytes)
{
    if (reader->count < SW_PAYLOAD_VALUES_MAX && reader->key.size <= SW_PAYLOAD_KEY_BYTES_MAX &&
        text_bytes <= SW_PAYLOAD_TEXT_BYTES_MAX)
        return sw_perfetto_allocated(reader->in, !reader->key.failed);
    sw_payload_warn_left_out(reader->in->trace.recording, sw_buffer_slice(&reader->key));
    return false;
}

static void add_value(sw_annotations *reader, sw_attribute_kind kind, int64_t value)
{
    if (!has_room(reader, kind == SW_ATTRIBUTE_TEXT ? sw_perfetto_text(reader->in, value).size : 0))
        return;
    sw_attribute attribute = {.previous = reader->list,
                              .key = sw_perfetto_string(reader->in, sw_buffer_slice(&reader->key)),
                              .kind = kind,
                              .value = value};
    reader->list = sw_intern_attribute(&reader->in->trace.recording->interner, attribute);
    reader->count++;
}

static void add_text(sw_annotations *reader, sw_slice text)
{
    if (has_room(reader, text.size))
        add_value(reader, SW_ATTRIBUTE_TEXT, sw_perfetto_string(reader->in, text));
}

static void add_real(sw_annotations *reader, uint64_t bits)
{
    double real = sw_cell_to_real((int64_t)bits);
    if (isfinite(real))
        add_value(reader, SW_ATTRIBUTE_REAL, sw_real_to_cell(real));
    else
        add_text(reader, sw_text(isnan(real) ? "NaN" : real > 0 ? "Infinity" : "-Infinity"));
}

static void add_unsigned(sw_annotations *reader, uint64_t number, bool is_pointer)
{
    char text[SW_ATTRIBUTE_TEXT_SIZE];
    if (!is_pointer && number <= INT64_MAX) {
        add_value(reader, SW_ATTRIBUTE_INTEGER, (int64_t)number);
        return;
    }
    snprintf(text, sizeof text, is_pointer ? "0x%" PRIx64 : "%" PRIu64, number);
    add_text(reader, sw_text(text));
}

static void add_json(sw_annotations *reader, sw_slice text)
{
    const char *prefix = sw_buffer_text(&reader->key);
    if (!has_room(reader, 0))
        return;
    sw_json_document document;
    sw_error ignored;
    sw_json value = sw_json_open(&document, text, 0, &ignored);
    if (sw_json_kind_of(value) >= SW_JSON_ARRAY) {
        sw_id before = reader->list;
        reader->list = sw_payload_read(&reader->payloads, before, prefix, value);
        const sw_attribute *links = reader->in->trace.recording->interner.symbols.attributes.items;
        for (sw_id link = reader->list; link && link != before; link = links[link].previous)
            reader->count++;
    } else {
        add_text(reader, sw_json_kind_of(value) == SW_JSON_STRING ? sw_json_text(value) : text);
    }
    sw_perfetto_allocated(reader->in, sw_json_close(&document) != SW_ERR_MEMORY);
}

/* Makes the key that of a member or, without data in `name`, of an element. Every level lengthens it, so its limit
 * bounds the depth. False past the limits. */
static bool enter(sw_annotations *reader, size_t parent_size, sw_slice name, size_t position)
{
    reader->key.size = parent_size;
    if (parent_size)
        sw_buffer_put_byte(&reader->key, '.');
    if (name.size)
        sw_buffer_put(&reader->key, sw_slice_of(name.data, SW_MIN(name.size, SW_PAYLOAD_KEY_BYTES_MAX + 1)));
    else
        sw_buffer_printf(&reader->key, "%zu", position);
    return has_room(reader, 0);
}

/* NOLINTNEXTLINE(misc-no-recursion): enter() bounds it. */
static void read_old_value(sw_annotations *reader, sw_slice value)
{
    size_t parent_size = reader->key.size;
    size_t position = 0;
    sw_cursor keys = sw_cursor_over(value);
    sw_cursor at = sw_cursor_over(value);
    for (sw_wire_field field; sw_wire_next(&at, &field);) {
        sw_slice name = {0};
        reader->key.size = parent_size;
        if (field.number == OLD_MEMBERS)
            sw_repeated_next(&keys, OLD_KEYS, &name);
        if ((field.number == OLD_MEMBERS || field.number == OLD_ELEMENTS) &&
            enter(reader, parent_size, name, position++))
            read_old_value(reader, field.bytes);
        else if (field.number == OLD_INTEGER)
            add_value(reader, SW_ATTRIBUTE_INTEGER, (int64_t)field.value);
        else if (field.number == OLD_REAL)
            add_real(reader, field.value);
        else if (field.number == OLD_FLAG)
            add_value(reader, SW_ATTRIBUTE_FLAG, field.value != 0);
        else if (field.number == OLD_TEXT)
            add_text(reader, field.bytes);
    }
}

static sw_slice name_of(sw_perfetto *in, sw_slice annotation)
{
    sw_cursor at = sw_cursor_over(annotation);
    for (sw_wire_field field; sw_wire_next(&at, &field);) {
        if (field.number == NAME)
            return field.bytes;
        if (field.number == NAME_ID)
            return sw_perfetto_text(in, sw_perfetto_interned(in, SW_INTERNED_ANNOTATION_NAME, field.value));
    }
    return (sw_slice){0};
}

/* NOLINTNEXTLINE(misc-no-recursion): enter() bounds it. */
static void read_annotation(sw_annotations *reader, sw_slice annotation, size_t parent_size, size_t position)
{
    if (!enter(reader, parent_size, name_of(reader->in, annotation), position))
        return;
    size_t key_size = reader->key.size;
    size_t children = 0;
    sw_cursor at = sw_cursor_over(annotation);
    for (sw_wire_field field; sw_wire_next(&at, &field); reader->key.size = key_size) {
        if (field.number == MEMBERS || field.number == ELEMENTS)
            read_annotation(reader, field.bytes, key_size, children++);
        else if (field.number == TEXT)
            add_text(reader, field.bytes);
        else if (field.number == TEXT_ID)
            add_value(reader, SW_ATTRIBUTE_TEXT,
                      sw_perfetto_interned(reader->in, SW_INTERNED_ANNOTATION_TEXT, field.value));
        else if (field.number == INTEGER)
            add_value(reader, SW_ATTRIBUTE_INTEGER, (int64_t)field.value);
        else if (field.number == UNSIGNED || field.number == POINTER)
            add_unsigned(reader, field.value, field.number == POINTER);
        else if (field.number == FLAG)
            add_value(reader, SW_ATTRIBUTE_FLAG, field.value != 0);
        else if (field.number == REAL)
            add_real(reader, field.value);
        else if (field.number == JSON)
            add_json(reader, field.bytes);
        else if (field.number == NESTED)
            read_old_value(reader, field.bytes);
    }
}

static sw_id with_location(sw_perfetto *in, sw_id list, sw_slice location)
{
    sw_fields fields;
    sw_fields_read(&fields, location);
    list = sw_with_text(in->trace.recording, list, "source.file",
                        sw_perfetto_string(in, sw_fields_bytes(&fields, LOCATION_FILE)));
    return sw_with_text(in->trace.recording, list, "source.function",
                        sw_perfetto_string(in, sw_fields_bytes(&fields, LOCATION_FUNCTION)));
}

/* Where the event, or the task that it runs, comes from; and a log message. */
static sw_id read_typed_arguments(sw_perfetto *in, const sw_fields *event)
{
    sw_fields fields;
    sw_fields_read(&fields, sw_fields_bytes(event, EVENT_TASK));
    uint64_t id = sw_fields_has_bytes(event, EVENT_TASK) ? sw_fields_number(&fields, TASK_LOCATION_ID)
                                                         : sw_fields_number(event, EVENT_LOCATION_ID);
    sw_definition *location = sw_sequences_find(&in->sequences, in->sequence, SW_INTERNED_SOURCE_LOCATION, id);
    if (location && location->message.size) {
        location->made = with_location(in, 0, location->message);
        location->message.size = 0;
    }
    sw_id list = location ? location->made : with_location(in, 0, sw_fields_bytes(event, EVENT_LOCATION));
    sw_fields_read(&fields, sw_fields_bytes(event, EVENT_LOG));
    return sw_with_text(in->trace.recording, list, "message",
                        sw_perfetto_interned(in, SW_INTERNED_LOG_MESSAGE, sw_fields_number(&fields, LOG_BODY_ID)));
}

sw_id sw_annotations_read(sw_annotations *reader, sw_slice event, const sw_fields *fields)
{
    reader->list = read_typed_arguments(reader->in, fields);
    reader->count = 0;
    size_t position = 0;
    if (sw_fields_has_bytes(fields, EVENT_ANNOTATIONS)) {
        SW_REPEATED_EACH(annotation, event, EVENT_ANNOTATIONS)
        read_annotation(reader, annotation, 0, position++);
    }
    return reader->list;
}

sw_slice sw_annotations_json(sw_perfetto *in, sw_slice event, const char *name)
{
    SW_REPEATED_EACH(annotation, event, EVENT_ANNOTATIONS)
    {
        sw_fields fields;
        if (sw_slice_is(name_of(in, annotation), name) && sw_fields_read(&fields, annotation))
            return sw_fields_bytes(&fields, JSON);
    }
    return (sw_slice){0};
}

void sw_annotations_free(sw_annotations *reader)
{
    sw_payload_reader_free(&reader->payloads);
    sw_buffer_free(&reader->key);
}
