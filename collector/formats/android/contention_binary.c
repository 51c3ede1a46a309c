/* A TraceMetrics message, or the metric's own message without that wrapper. Neither has a magic number. */
#include "formats/android/contention.h"

#include "encoding/protobuf/wire.h"
#include "formats/android/contention_nodes.h"

typedef struct {
    sw_contention_builder builder;
    const uint8_t *start;
    sw_error *error;
} reader;

static bool has_expected_type(const sw_contention_field *known, const sw_wire_field *field)
{
    bool is_number = known->type == SW_CONTENTION_INTEGER || known->type == SW_CONTENTION_FLAG;
    return field->type == (is_number ? SW_WIRE_VARINT : SW_WIRE_BYTES);
}

/* Every node that Perfetto prints has a time and a duration. */
static bool starts_with_node(sw_slice metric)
{
    sw_cursor nodes = sw_cursor_over(metric);
    sw_wire_field node;
    if (!sw_wire_next(&nodes, &node) || node.number != 1 || node.type != SW_WIRE_BYTES)
        return false;
    sw_cursor at = sw_cursor_over(node.bytes);
    bool has_start = false;
    bool has_duration = false;
    for (sw_wire_field field; sw_wire_next(&at, &field);) {
        const sw_contention_field *known = sw_contention_field_numbered(SW_CONTENTION_NODE, field.number);
        if (known && !has_expected_type(known, &field))
            return false;
        has_start |= known && strcmp(known->name, "ts") == 0;
        has_duration |= known && strcmp(known->name, "dur") == 0;
    }
    return !at.failed && has_start && has_duration;
}

static bool recognises(sw_slice input)
{
    if (starts_with_node(input))
        return true;
    /* The metric's size is not trusted here, so that a file that was cut short is told so. */
    for (sw_cursor at = sw_cursor_over(input); sw_cursor_left(&at);) {
        uint64_t tag = sw_cursor_varint(&at);
        uint64_t size = sw_cursor_varint(&at);
        if (at.failed || (tag & 7) != SW_WIRE_BYTES || tag >> 3 == 0)
            return false;
        if (tag >> 3 == SW_CONTENTION_METRIC_NUMBER || tag >> 3 == SW_CONTENTION_SUMMARY_NUMBER)
            return size == 0 || sw_cursor_byte(&at) == (1 << 3 | SW_WIRE_BYTES);
        sw_cursor_bytes(&at, size);
    }
    return false;
}

static sw_status refuse_field(const reader *in, const uint8_t *field)
{
    return SW_FAIL(in->error, SW_ERR_MALFORMED, "the protobuf field at byte %zu is cut short or damaged",
                   (size_t)(field - in->start));
}

/* NOLINTNEXTLINE(misc-no-recursion): the schema is three messages deep. */
static sw_status read_message(reader *in, sw_contention_message message, sw_slice bytes)
{
    sw_cursor at = sw_cursor_over(bytes);
    const uint8_t *place = at.next;
    for (sw_wire_field field; sw_wire_next(&at, &field); place = at.next) {
        const sw_contention_field *known = sw_contention_field_numbered(message, field.number);
        if (!known)
            continue;
        if (!has_expected_type(known, &field))
            return SW_FAIL(in->error, SW_ERR_MALFORMED, "the field %s at byte %zu has the wrong wire type, %d",
                           known->name, (size_t)(place - in->start), (int)field.type);
        if (known->type == SW_CONTENTION_MESSAGES) {
            sw_contention_open(&in->builder, known->message);
            SW_TRY(read_message(in, known->message, field.bytes));
            sw_contention_close(&in->builder, known->message);
        } else if (known->type == SW_CONTENTION_TEXT) {
            sw_contention_set_text(&in->builder, message, known, field.bytes);
        } else {
            sw_contention_set_number(&in->builder, message, known, (int64_t)field.value);
        }
    }
    return at.failed ? refuse_field(in, place) : SW_OK;
}

static sw_status read_wrapper(reader *in, sw_slice input)
{
    bool found = false;
    bool has_summary = false;
    sw_cursor at = sw_cursor_over(input);
    const uint8_t *place = at.next;
    for (sw_wire_field field; sw_wire_next(&at, &field); place = at.next) {
        has_summary |= field.number == SW_CONTENTION_SUMMARY_NUMBER;
        if (field.number != SW_CONTENTION_METRIC_NUMBER || field.type != SW_WIRE_BYTES)
            continue;
        found = true;
        SW_TRY(read_message(in, SW_CONTENTION_METRIC, field.bytes));
    }
    if (at.failed)
        return refuse_field(in, place);
    return found ? SW_OK : sw_contention_refuse_missing(has_summary, in->error);
}

static sw_status read_binary(sw_slice input, const sw_upload_options *options, sw_recording *recording, sw_error *error)
{
    (void)options;
    reader in = {.builder.recording = recording, .start = sw_cursor_over(input).next, .error = error};
    sw_status status =
        starts_with_node(input) ? read_message(&in, SW_CONTENTION_METRIC, input) : read_wrapper(&in, input);
    return sw_contention_finish(&in.builder, status, error);
}

const sw_format sw_format_contention_binary = {.name = "contention", .recognises = recognises, .read = read_binary};
