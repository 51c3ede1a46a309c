/* trace_processor's default output: a TraceMetrics message as text. The metric's nodes alone are accepted too. */
#include "formats/android/contention.h"

#include "encoding/protobuf/text.h"
#include "formats/android/contention_nodes.h"

typedef struct {
    sw_contention_builder builder;
    sw_text_proto text;
    sw_buffer unquoted;
    sw_error *error;
} reader;

static bool opens(const sw_text_proto_field *field, const char *name)
{
    return field->kind == SW_TEXT_PROTO_OPEN && sw_slice_is(field->name, name);
}

static bool starts_with_node(sw_slice input)
{
    sw_text_proto text;
    sw_text_proto_field field;
    sw_error ignored;
    sw_text_proto_init(&text, input);
    return sw_text_proto_next(&text, &field, &ignored) == SW_OK && opens(&field, "node") &&
           sw_text_proto_next(&text, &field, &ignored) == SW_OK &&
           sw_contention_field_named(SW_CONTENTION_NODE, field.name);
}

static bool recognises(sw_slice input)
{
    sw_text_proto text;
    sw_text_proto_field field;
    sw_error ignored;
    sw_text_proto_init(&text, input);
    while (sw_text_proto_next(&text, &field, &ignored) == SW_OK && field.kind != SW_TEXT_PROTO_END) {
        if (text.depth == 1 && (opens(&field, SW_CONTENTION_METRIC_NAME) || opens(&field, SW_CONTENTION_SUMMARY_NAME)))
            return true;
    }
    return starts_with_node(input);
}

static bool set_field(reader *in, sw_contention_message message, const sw_contention_field *known,
                      const sw_text_proto_field *field)
{
    if (known->type == SW_CONTENTION_TEXT) {
        sw_buffer_clear(&in->unquoted);
        if (field->kind != SW_TEXT_PROTO_STRING || !sw_text_proto_unquote(field->value, &in->unquoted))
            return false;
        if (in->unquoted.failed)
            sw_recording_fail(in->builder.recording);
        sw_contention_set_text(&in->builder, message, known, sw_buffer_slice(&in->unquoted));
        return true;
    }
    int64_t number = 0;
    bool flag = false;
    bool valid = known->type == SW_CONTENTION_FLAG
                     ? sw_text_proto_flag(field->value, &flag)
                     : known->type == SW_CONTENTION_INTEGER && sw_text_proto_integer(field->value, &number);
    if (valid)
        sw_contention_set_number(&in->builder, message, known, known->type == SW_CONTENTION_FLAG ? flag : number);
    return valid;
}

/* NOLINTNEXTLINE(misc-no-recursion): the schema is three messages deep. */
static sw_status read_message(reader *in, sw_contention_message message)
{
    static const char *const wanted[] = {[SW_CONTENTION_INTEGER] = "a 64-bit integer",
                                         [SW_CONTENTION_FLAG] = "true or false",
                                         [SW_CONTENTION_TEXT] = "a quoted string with valid escapes",
                                         [SW_CONTENTION_MESSAGES] = "a message in braces"};
    for (;;) {
        sw_text_proto_field field;
        SW_TRY(sw_text_proto_next(&in->text, &field, in->error));
        if (field.kind == SW_TEXT_PROTO_CLOSE || field.kind == SW_TEXT_PROTO_END)
            return SW_OK;
        const sw_contention_field *known = sw_contention_field_named(message, field.name);
        if (!known) {
            if (field.kind == SW_TEXT_PROTO_OPEN)
                SW_TRY(sw_text_proto_skip_message(&in->text, in->error));
        } else if (known->type == SW_CONTENTION_MESSAGES && field.kind == SW_TEXT_PROTO_OPEN) {
            sw_contention_open(&in->builder, known->message);
            SW_TRY(read_message(in, known->message));
            sw_contention_close(&in->builder, known->message);
        } else if (!set_field(in, message, known, &field)) {
            return SW_FAIL(in->error, SW_ERR_MALFORMED, "line %zu: %s must be %s", sw_text_proto_line(&in->text),
                           known->name, wanted[known->type]);
        }
    }
}

static sw_status read_wrapper(reader *in)
{
    bool found = false;
    bool has_summary = false;
    for (;;) {
        sw_text_proto_field field;
        SW_TRY(sw_text_proto_next(&in->text, &field, in->error));
        if (field.kind == SW_TEXT_PROTO_END)
            return found ? SW_OK : sw_contention_refuse_missing(has_summary, in->error);
        has_summary |= opens(&field, SW_CONTENTION_SUMMARY_NAME);
        if (opens(&field, SW_CONTENTION_METRIC_NAME)) {
            found = true;
            SW_TRY(read_message(in, SW_CONTENTION_METRIC));
        } else if (field.kind == SW_TEXT_PROTO_OPEN) {
            SW_TRY(sw_text_proto_skip_message(&in->text, in->error));
        }
    }
}

static sw_status read_text(sw_slice input, const sw_upload_options *options, sw_recording *recording, sw_error *error)
{
    (void)options;
    reader in = {.builder.recording = recording, .error = error};
    sw_text_proto_init(&in.text, input);
    sw_status status = starts_with_node(input) ? read_message(&in, SW_CONTENTION_METRIC) : read_wrapper(&in);
    sw_buffer_free(&in.unquoted);
    return sw_contention_finish(&in.builder, status, error);
}

const sw_format sw_format_contention_text = {.name = "contention", .recognises = recognises, .read = read_text};
