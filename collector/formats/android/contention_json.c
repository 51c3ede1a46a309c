/* The metric as trace_processor prints JSON, and as standard protobuf JSON: camelCase, with 64-bit integers quoted. */
#include "formats/android/contention.h"

#include "encoding/json/outline.h"
#include "formats/android/contention_nodes.h"

static const char *const metric_names[] = {SW_CONTENTION_METRIC_NAME, "androidMonitorContention"};
static const char *const summary_names[] = {SW_CONTENTION_SUMMARY_NAME, "androidMonitorContentionAgg"};

static bool recognises(const sw_json_outline *outline)
{
    for (size_t i = 0; i < SW_COUNT(metric_names); i++) {
        if (sw_json_outline_has(outline, metric_names[i], SW_JSON_OBJECT) ||
            sw_json_outline_has(outline, summary_names[i], SW_JSON_OBJECT))
            return true;
    }
    sw_json node = sw_json_first(sw_json_outline_get(outline, "node"));
    return sw_json_get(node, "ts").at && (sw_json_get(node, "node_id").at || sw_json_get(node, "nodeId").at);
}

static int64_t integer_of(sw_json value)
{
    if (sw_json_kind_of(value) != SW_JSON_STRING)
        return sw_json_integer(value, SW_ABSENT);
    int64_t number = 0;
    bool exact = false;
    if (!sw_json_parse_decimal(sw_json_text(value), 0, &number, &exact) || !exact)
        sw_json_fail(value, SW_ERR_MALFORMED, "this must be a 64-bit integer");
    return number;
}

/* NOLINTNEXTLINE(misc-no-recursion): the schema is three messages deep. */
static void read_message(sw_contention_builder *builder, sw_contention_message message, sw_json object)
{
    SW_JSON_EACH_MEMBER (member, object) {
        const sw_contention_field *field = sw_contention_field_named(message, member.name);
        if (!field || !sw_json_is_set(member.value))
            continue;
        if (field->type == SW_CONTENTION_TEXT) {
            sw_contention_set_text(builder, message, field, sw_json_text(member.value));
        } else if (field->type == SW_CONTENTION_FLAG) {
            sw_contention_set_number(builder, message, field, sw_json_flag(member.value));
        } else if (field->type == SW_CONTENTION_INTEGER) {
            sw_contention_set_number(builder, message, field, integer_of(member.value));
        } else {
            SW_JSON_EACH (element, member.value) {
                if (!sw_json_is_set(element))
                    sw_json_fail(element, SW_ERR_MALFORMED, "this must be an object");
                sw_contention_open(builder, field->message);
                read_message(builder, field->message, element);
                sw_contention_close(builder, field->message);
            }
        }
    }
}

static sw_json get_either(sw_json object, const char *const names[2])
{
    sw_json value = sw_json_get(object, names[0]);
    return sw_json_is_set(value) ? value : sw_json_get(object, names[1]);
}

static sw_status read_json(sw_slice input, const sw_upload_options *options, sw_recording *recording, sw_error *error)
{
    (void)options;
    sw_json_document document;
    sw_json root = sw_json_open(&document, input, 0, error);
    sw_json metric = sw_json_is_set(sw_json_get(root, "node")) ? root : get_either(root, metric_names);
    bool found = sw_json_is_set(metric);
    bool has_summary = sw_json_is_set(get_either(root, summary_names));
    sw_json complaint = sw_json_get(root, "__error");
    if (sw_json_kind_of(complaint) == SW_JSON_STRING) {
        sw_slice text = sw_json_text(complaint);
        SW_RECORDING_SKIPPED(recording, 1, "trace_processor reported an error: \"%.*s\"", SW_QUOTE(text));
    }

    sw_contention_builder builder = {.recording = recording};
    read_message(&builder, SW_CONTENTION_METRIC, metric);
    sw_status status = sw_json_close(&document);
    if (status == SW_OK && !found)
        status = sw_contention_refuse_missing(has_summary, error);
    return sw_contention_finish(&builder, status, error);
}

const sw_format sw_format_contention_json = {.name = "contention", .recognises_json = recognises, .read = read_json};
