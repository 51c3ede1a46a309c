/* Opens a document: the one pass through yajl, and the messages that say where a fault is. */
#include "encoding/json/document.h"

#include <stdarg.h>
#include <yajl/yajl_parse.h>

#include "base/utf8.h"

#define PATH_STEPS_MAX 10
#define NO_EXTENT UINT32_MAX

typedef struct {
    sw_json_document *document;
    yajl_handle parser;
    size_t base; /* of the text that yajl was given */
    size_t depth;
    uint32_t innermost; /* the extent that is open; its `end` holds the one around it until it closes */
} checker;

static size_t line_of(const sw_json_document *document, size_t offset)
{
    size_t line = 1;
    for (size_t i = 0; i < offset; i++)
        line += document->input.data[i] == '\n';
    return line;
}

static void fail_at(sw_json_document *document, size_t offset, sw_status status, const char *cause)
{
    document->status = SW_FAIL(document->error, status, "JSON at line %zu, byte %zu: %.*s", line_of(document, offset),
                               offset, (int)strcspn(cause, "\n"), cause);
}

static size_t position(const checker *check)
{
    return check->base + yajl_get_bytes_consumed(check->parser);
}

static int enter(void *context)
{
    checker *check = context;
    sw_json_document *document = check->document;
    size_t start = position(check) - 1;
    if (++check->depth > SW_JSON_DEPTH_MAX) {
        document->status = SW_FAIL(document->error, SW_ERR_LIMIT,
                                   "JSON at line %zu, byte %zu: the nesting is deeper than the limit of %d levels",
                                   line_of(document, start), start, SW_JSON_DEPTH_MAX);
        return false;
    }
    if (!SW_VEC_PUSH(&document->extents, (sw_json_extent){.start = (uint32_t)start, .end = check->innermost})) {
        sw_json_fail_memory(document);
        return false;
    }
    check->innermost = (uint32_t)document->extents.count - 1;
    return true;
}

static int leave(void *context)
{
    checker *check = context;
    sw_json_extent *extent = &check->document->extents.items[check->innermost];
    check->depth--;
    check->innermost = extent->end;
    extent->end = (uint32_t)position(check);
    /* All that it holds is smaller still and has gone, so it is the last. */
    if (extent->end - extent->start <= SW_JSON_SCANNED_BYTES_MAX)
        check->document->extents.count--;
    return true;
}

static size_t trim_end(sw_slice text, size_t end)
{
    while (end > 0 && text.data[end - 1] <= ' ')
        end--;
    return end;
}

/* The size of an array without the comma, or the comma and bracket, that it ends in. */
static size_t without_last_comma(sw_slice array)
{
    size_t end = trim_end(array, array.size);
    size_t inner = array.data[end - 1] == ']' ? trim_end(array, end - 1) : end;
    return array.data[inner - 1] == ',' ? trim_end(array, inner - 1) : end;
}

static void check_syntax(sw_json_document *document, size_t start, bool may_be_unclosed)
{
    static const yajl_callbacks callbacks = {
        .yajl_start_map = enter, .yajl_end_map = leave, .yajl_start_array = enter, .yajl_end_array = leave};
    checker check = {.document = document, .base = start, .innermost = NO_EXTENT};
    check.parser = yajl_alloc(&callbacks, NULL, &check);
    if (!check.parser) {
        sw_json_fail_memory(document);
        return;
    }
    /* Text that is not UTF-8 is repaired where it is kept, as in every other format. */
    yajl_config(check.parser, yajl_dont_validate_strings, 1);

    sw_slice input = document->input;
    yajl_status parsed = yajl_parse(check.parser, input.data + start, input.size - start);
    if (parsed == yajl_status_error) {
        unsigned char *cause = yajl_get_error(check.parser, 0, NULL, 0);
        fail_at(document, SW_MIN(position(&check), input.size), SW_ERR_MALFORMED,
                cause ? (const char *)cause : "bad syntax");
        yajl_free_error(check.parser, cause);
    } else if (parsed == yajl_status_ok) {
        uint8_t last = input.data[input.size - 1];
        if (may_be_unclosed && check.depth == 1 && (last == '}' || last == '[')) {
            /* The bracket is refused if `last` lay inside a string. */
            check.base = input.size - 1;
            yajl_parse(check.parser, (const unsigned char *)"]", 1);
        }
        if (check.depth > 0 || yajl_complete_parse(check.parser) != yajl_status_ok)
            fail_at(document, input.size, SW_ERR_MALFORMED, "the text ends in the middle of a value: it is cut short");
    }
    yajl_free(check.parser);
}

static sw_json top_value(sw_json_document *document)
{
    sw_slice input = document->input;
    size_t start = sw_slice_starts_with(input, "\xEF\xBB\xBF") ? 3 : 0;
    while (start < input.size && input.data[start] <= ' ')
        start++;
    return (sw_json){.document = document, .at = start < input.size ? input.data + start : NULL};
}

sw_json sw_json_open_unchecked(sw_json_document *document, sw_slice input)
{
    *document = (sw_json_document){.input = input};
    return top_value(document);
}

sw_json sw_json_open(sw_json_document *document, sw_slice input, unsigned flags, sw_error *error)
{
    sw_json root = sw_json_open_unchecked(document, input);
    document->error = error;
    if (!root.at) {
        fail_at(document, input.size, SW_ERR_MALFORMED, "there is no value");
    } else if (input.size >= NO_EXTENT) {
        fail_at(document, 0, SW_ERR_LIMIT, "the text is longer than the limit of 4 GiB");
    } else {
        bool may_be_unclosed = (flags & SW_JSON_UNCLOSED_ARRAY) && *root.at == '[';
        if (may_be_unclosed)
            document->input.size = without_last_comma(input);
        check_syntax(document, (size_t)(root.at - input.data), may_be_unclosed);
    }
    document->top = root.at;
    return document->status == SW_OK ? root : (sw_json){.document = document};
}

sw_status sw_json_close(sw_json_document *document)
{
    SW_VEC_FREE(&document->extents);
    sw_arena_free(&document->unescaped);
    return document->status;
}

static int keep_string(void *context, const unsigned char *text, size_t size)
{
    sw_json_member *result = context;
    result->name = sw_arena_copy(&result->value.document->unescaped, sw_slice_of(text, size));
    return true;
}

sw_slice sw_json_unescape(sw_json_document *document, sw_slice quoted)
{
    static const yajl_callbacks callbacks = {.yajl_string = keep_string};
    sw_json_member result = {.value.document = document};
    yajl_handle parser = yajl_alloc(&callbacks, NULL, &result);
    if (parser) {
        yajl_config(parser, yajl_dont_validate_strings, 1);
        yajl_parse(parser, quoted.data, quoted.size);
        yajl_free(parser);
    }
    if (result.name.data)
        return result.name;
    sw_json_fail_memory(document);
    return sw_text("");
}

/* The child of `parent` that is or holds `target`, whose name or position is added to `path`. */
static sw_json step_towards(sw_json parent, const uint8_t *target, sw_buffer *path)
{
    sw_json_member holder = {0};
    if (sw_json_kind_of(parent) == SW_JSON_OBJECT) {
        SW_JSON_EACH_MEMBER (member, parent) {
            if (member.value.at > target)
                break;
            holder = member;
        }
        sw_buffer_printf(path, "%s%.*s", path->size ? "." : "", (int)SW_MIN(holder.name.size, 32),
                         holder.name.size ? (const char *)holder.name.data : "");
    } else if (sw_json_kind_of(parent) == SW_JSON_ARRAY) {
        size_t count = 0;
        SW_JSON_EACH (element, parent) {
            if (element.at > target)
                break;
            holder.value = element;
            count++;
        }
        sw_buffer_printf(path, "[%zu]", count - 1);
    }
    return holder.value;
}

static void locate(sw_json value)
{
    sw_json_document *document = value.document;
    sw_buffer path = {0};
    sw_json step = top_value(document);
    for (size_t count = 0; step.at && step.at != value.at && count < PATH_STEPS_MAX; count++)
        step = step_towards(step, value.at, &path);
    if (step.at != value.at)
        sw_buffer_printf(&path, "...");

    size_t offset = (size_t)(value.at - document->input.data);
    const char *text = path.size ? sw_buffer_text(&path) : "the top level";
    sw_error_locate(document->error, "%s (line %zu, byte %zu)", text ? text : "JSON", line_of(document, offset),
                    offset);
    sw_buffer_free(&path);
}

void sw_json_fail(sw_json value, sw_status status, const char *format, ...)
{
    sw_json_document *document = value.document;
    if (!document || !document->error || document->status != SW_OK)
        return;
    va_list arguments;
    va_start(arguments, format);
    sw_utf8_format(document->error->detail, sizeof document->error->detail, format, arguments);
    va_end(arguments);
    if (value.at)
        locate(value);
    if (document->status == SW_OK)
        document->status = status;
}

void sw_json_fail_memory(sw_json_document *document)
{
    if (document->error && document->status == SW_OK)
        document->status = SW_FAIL_MEMORY(document->error);
}
