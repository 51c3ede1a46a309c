#include "encoding/yaml.h"

#include <yaml.h>

#define DEPTH_MAX 16

typedef struct {
    sw_buffer *out;
    size_t depth;
    struct {
        bool is_mapping;
        size_t count; /* of nodes, keys among them */
    } levels[DEPTH_MAX + 1];
} converter;

static void put_scalar(sw_buffer *out, const yaml_event_t *event, bool is_key)
{
    sw_slice text = sw_slice_of(event->data.scalar.value, event->data.scalar.length);
    if (!is_key && event->data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
        (text.size == 0 || sw_slice_is(text, "~") || sw_slice_is_word(text, "null"))) {
        sw_buffer_put(out, sw_text("null"));
        return;
    }
    sw_buffer_put_byte(out, '"');
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] < ' ' || text.data[i] == '"' || text.data[i] == '\\')
            sw_buffer_printf(out, "\\u%04x", text.data[i]);
        else
            sw_buffer_put_byte(out, text.data[i]);
    }
    sw_buffer_put_byte(out, '"');
}

/* Returns what is wrong with it; or NULL. */
static const char *put_node(converter *self, const yaml_event_t *event)
{
    size_t earlier = self->levels[self->depth].count++;
    bool in_mapping = self->levels[self->depth].is_mapping;
    bool is_key = in_mapping && earlier % 2 == 0;
    if (earlier && self->depth == 0)
        return "there is a second document";
    if (earlier)
        sw_buffer_put_byte(self->out, in_mapping && !is_key ? ':' : ',');
    if (event->type == YAML_SCALAR_EVENT) {
        put_scalar(self->out, event, is_key);
        return NULL;
    }
    if (is_key)
        return "a key is not text";
    if (self->depth == DEPTH_MAX)
        return "it is nested too deeply";
    self->levels[++self->depth].is_mapping = event->type == YAML_MAPPING_START_EVENT;
    self->levels[self->depth].count = 0;
    sw_buffer_put_byte(self->out, self->levels[self->depth].is_mapping ? '{' : '[');
    return NULL;
}

static const char *put_event(converter *self, const yaml_event_t *event)
{
    switch (event->type) {
    case YAML_ALIAS_EVENT:
        return "aliases are not read";
    case YAML_SCALAR_EVENT:
    case YAML_SEQUENCE_START_EVENT:
    case YAML_MAPPING_START_EVENT:
        return put_node(self, event);
    case YAML_SEQUENCE_END_EVENT:
    case YAML_MAPPING_END_EVENT:
        sw_buffer_put_byte(self->out, self->levels[self->depth--].is_mapping ? '}' : ']');
        return NULL;
    default:
        return NULL;
    }
}

sw_status sw_yaml_to_json(sw_slice text, size_t bytes_max, sw_buffer *out, sw_error *error)
{
    yaml_parser_t parser;
    if (!yaml_parser_initialize(&parser))
        return SW_FAIL_MEMORY(error);
    yaml_parser_set_input_string(&parser, text.size ? text.data : (const uint8_t *)"", text.size);
    converter self = {.out = out};
    sw_status status = SW_OK;
    for (bool has_ended = false; !has_ended && status == SW_OK;) {
        yaml_event_t event;
        if (!yaml_parser_parse(&parser, &event)) {
            status = SW_FAIL(error, SW_ERR_MALFORMED, "line %zu: %s", parser.problem_mark.line + 1,
                             parser.problem ? parser.problem : "it is not YAML");
            break;
        }
        const char *problem = put_event(&self, &event);
        if (problem)
            status = SW_FAIL(error, SW_ERR_MALFORMED, "line %zu: %s", event.start_mark.line + 1, problem);
        else if (out->size > bytes_max)
            status = SW_FAIL(error, SW_ERR_LIMIT, "it is larger than the limit of %zu bytes", bytes_max);
        has_ended = event.type == YAML_STREAM_END_EVENT;
        yaml_event_delete(&event);
    }
    yaml_parser_delete(&parser);
    if (self.levels[0].count == 0)
        sw_buffer_put(out, sw_text("null"));
    return status == SW_OK && out->failed ? SW_FAIL_MEMORY(error) : status;
}
