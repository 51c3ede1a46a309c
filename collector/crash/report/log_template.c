#include "crash/report/log_template.h"

#include <ctype.h>

/* These bound the work and the result, since a template may name one parameter many times. */
#define PARAMS_MAX 64
#define PLACEHOLDER_BYTES_MAX 64
#define PARAM_BYTES_MAX 8192
#define FILLS_MAX 256

typedef struct {
    sw_slice name;
    sw_json value;
} param;

/* The size of the placeholder that the text starts with, or 0; and the parameter's name or number, if it has one. */
static size_t take_placeholder(sw_slice text, sw_slice *name)
{
    const uint8_t *at = text.data + 1;
    const uint8_t *end = text.data + SW_MIN(text.size, PLACEHOLDER_BYTES_MAX);
    bool is_brace = text.data[0] == '{';
    *name = (sw_slice){0};
    if (!is_brace && text.data[0] != '%')
        return 0;
    if (is_brace || (at < end && *at == '(')) {
        at += !is_brace;
        const uint8_t *close = memchr(at, is_brace ? '}' : ')', (size_t)(end - at));
        if (!close)
            return 0;
        for (name->data = at; at < close && (isalnum(*at) || *at == '_'); at++)
            name->size++;
        if (at < close && !(is_brace && (*at == ':' || *at == '!')))
            return 0;
        at = close + 1;
        if (is_brace)
            return (size_t)(at - text.data);
    }
    while (at < end && *at && strchr("0123456789.+-#lh", *at))
        at++;
    return at < end && *at && strchr("sdirafFeEgGxXouvq@", *at) ? (size_t)(at + 1 - text.data) : 0;
}

static const param *find_param(const param *params, size_t count, sw_slice name, size_t *next)
{
    if (count && params[0].name.size) {
        while (count && !sw_slice_equal(params[count - 1].name, name))
            count--;
        return count ? &params[count - 1] : NULL;
    }
    size_t number = 0;
    size_t digits = 0;
    for (; digits < name.size && digits < 3 && isdigit(name.data[digits]); digits++)
        number = number * 10 + (size_t)(name.data[digits] - '0');
    number = digits ? number : (*next)++;
    return number < count ? &params[number] : NULL;
}

void sw_log_template_fill(sw_slice template, sw_json params, sw_buffer *out)
{
    param listed[PARAMS_MAX];
    size_t count = 0;
    SW_JSON_EACH (value, sw_json_kind_of(params) == SW_JSON_ARRAY ? params : (sw_json){0}) {
        if (count < PARAMS_MAX)
            listed[count++] = (param){.value = value};
    }
    SW_JSON_EACH_MEMBER (member, sw_json_kind_of(params) == SW_JSON_OBJECT ? params : (sw_json){0}) {
        if (count < PARAMS_MAX)
            listed[count++] = (param){member.name, member.value};
    }
    for (size_t next = 0, fills = 0; count && template.size && fills < FILLS_MAX;) {
        sw_slice name;
        size_t size = take_placeholder(template, &name);
        const param *found = size ? find_param(listed, count, name, &next) : NULL;
        if (found) {
            sw_slice text = sw_json_kind_of(found->value) == SW_JSON_STRING ? sw_sentry_text(found->value)
                                                                            : sw_json_raw(found->value);
            sw_buffer_put(out, sw_slice_of(text.data, SW_MIN(text.size, PARAM_BYTES_MAX)));
            fills++;
        } else {
            sw_buffer_put_byte(out, template.data[0]);
            size = sw_slice_starts_with(template, "%%") ? 2 : 1;
        }
        template = sw_slice_after(template, size);
    }
    sw_buffer_put(out, template);
}
