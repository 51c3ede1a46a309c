#include "api/v1/crash_event_json.h"

#include "base/utf8.h"
#include "formats/sentry/values.h"

/* A value that lies deeper is given as its JSON text. */
#define DEPTH_MAX 32

typedef void text_writer(sw_json_writer *json, const char *name, sw_slice text);

static void put_repaired(text_writer *put, sw_json_writer *json, const char *name, sw_slice text)
{
    sw_buffer clean = {0};
    if (sw_utf8_is_clean(text))
        put(json, name, text);
    else if (sw_buffer_reserve(&clean, 3 * text.size))
        put(json, name, sw_slice_of(clean.data, sw_utf8_repair(text, clean.data, 3 * text.size)));
    json->out->failed |= clean.failed;
    sw_buffer_free(&clean);
}

static void put_as_name(sw_json_writer *json, const char *name, sw_slice text)
{
    (void)name;
    sw_json_put_name(json, text);
}

static void put_text(sw_json_writer *json, const char *name, sw_json value)
{
    sw_slice text = sw_sentry_text(value);
    if (text.size)
        put_repaired(sw_json_put_string, json, name, text);
    else
        sw_json_put_null(json, name);
}

static void put_number(sw_json_writer *json, const char *name, sw_slice digits)
{
    int64_t whole = 0;
    bool is_exact = false;
    double real = 0;
    if (sw_json_parse_decimal(digits, 0, &whole, &is_exact) && is_exact)
        sw_json_put_integer(json, name, whole);
    else if (sw_slice_contains(digits, ".") && sw_json_parse_real(digits, &real))
        sw_json_put_real(json, name, real);
    else
        sw_json_put_string(json, name, digits);
}

/* NOLINTNEXTLINE(misc-no-recursion): to DEPTH_MAX. */
static void copy(sw_json_writer *json, const char *name, sw_json value, size_t depth)
{
    sw_json_kind kind = sw_json_kind_of(value);
    if (!sw_json_is_set(value)) {
        sw_json_put_null(json, name);
    } else if (kind == SW_JSON_FLAG) {
        sw_json_put_bool(json, name, sw_json_flag(value));
    } else if (kind == SW_JSON_NUMBER) {
        put_number(json, name, sw_json_raw(value));
    } else if (kind == SW_JSON_STRING || depth == DEPTH_MAX) {
        put_repaired(sw_json_put_string, json, name, kind == SW_JSON_STRING ? sw_json_text(value) : sw_json_raw(value));
    } else if (kind == SW_JSON_ARRAY) {
        sw_json_open_array(json, name);
        SW_JSON_EACH (element, value)
            copy(json, NULL, element, depth + 1);
        sw_json_close_array(json);
    } else {
        sw_json_open_object(json, name);
        SW_JSON_EACH_MEMBER (member, value) {
            put_repaired(put_as_name, json, NULL, member.name);
            copy(json, NULL, member.value, depth + 1);
        }
        sw_json_close_object(json);
    }
}

/* An object, which may have been sent as an array of pairs; null if it is neither. */
static void put_map(sw_json_writer *json, const char *name, sw_json map)
{
    if (sw_json_kind_of(map) != SW_JSON_ARRAY) {
        copy(json, name, sw_json_kind_of(map) == SW_JSON_OBJECT ? map : (sw_json){0}, 0);
        return;
    }
    sw_json_open_object(json, name);
    SW_JSON_EACH (element, map) {
        sw_json pair[2];
        sw_json_unpack(sw_sentry_list(element), pair, 2);
        if (sw_sentry_text(pair[0]).size) {
            put_repaired(put_as_name, json, NULL, sw_sentry_text(pair[0]));
            copy(json, NULL, pair[1], 0);
        }
    }
    sw_json_close_object(json);
}

void sw_frame_context_write(const sw_frame_context *context, sw_json_writer *json)
{
    put_map(json, "variables", context->variables);
    if (context->lines.count == 0) {
        sw_json_put_null(json, "source");
        return;
    }
    sw_json_open_object(json, "source");
    sw_json_put_integer(json, "first_line", context->first_line);
    sw_json_open_array(json, "lines");
    for (size_t i = 0; i < context->lines.count; i++)
        put_repaired(sw_json_put_string, json, NULL, context->lines.items[i]);
    sw_json_close_array(json);
    sw_json_close_object(json);
}

static void write_breadcrumb(sw_json crumb, sw_json_writer *json)
{
    static const char *const texts[] = {"type", "category", "level", "message"};
    sw_json_open_object(json, NULL);
    int64_t time_ns = sw_sentry_time(sw_sentry_get(crumb, "timestamp"));
    if (time_ns == SW_ABSENT)
        sw_json_put_null(json, "time_ns");
    else
        sw_json_put_integer(json, "time_ns", time_ns);
    for (size_t i = 0; i < SW_COUNT(texts); i++)
        put_text(json, texts[i], sw_sentry_get(crumb, texts[i]));
    put_map(json, "data", sw_sentry_get(crumb, "data"));
    sw_json_close_object(json);
}

static void write_request(sw_json request, sw_json_writer *json)
{
    static const char *const as_sent[] = {"query_string", "cookies", "data"};
    if (sw_json_kind_of(request) != SW_JSON_OBJECT) {
        sw_json_put_null(json, "request");
        return;
    }
    sw_json_open_object(json, "request");
    put_text(json, "method", sw_json_get(request, "method"));
    put_text(json, "url", sw_json_get(request, "url"));
    put_map(json, "headers", sw_json_get(request, "headers"));
    put_map(json, "env", sw_json_get(request, "env"));
    for (size_t i = 0; i < SW_COUNT(as_sent); i++)
        copy(json, as_sent[i], sw_json_get(request, as_sent[i]), 0);
    sw_json_close_object(json);
}

void sw_event_details_write(const sw_event_details *details, sw_json_writer *json)
{
    static const char *const maps[] = {"user", "tags", "contexts", "extra"};
    sw_json_open_array(json, "breadcrumbs");
    SW_JSON_EACH (crumb, sw_sentry_list(sw_sentry_get(details->root, "breadcrumbs"))) {
        if (sw_json_kind_of(crumb) == SW_JSON_OBJECT)
            write_breadcrumb(crumb, json);
    }
    sw_json_close_array(json);
    write_request(sw_sentry_get(details->root, "request"), json);
    for (size_t i = 0; i < SW_COUNT(maps); i++)
        put_map(json, maps[i], sw_sentry_get(details->root, maps[i]));
    json->out->failed |= details->document.status == SW_ERR_MEMORY;
}

void sw_tag_counts_write(const sw_tag_counts *counts, size_t values_max, sw_json_writer *json)
{
    const sw_tag_count *tags = counts->tags.items;
    sw_json_open_array(json, "tags");
    for (size_t start = 0, end = 0; start < counts->tags.count; start = end) {
        int64_t total = 0;
        sw_json_open_object(json, NULL);
        sw_json_put_string(json, "name", tags[start].name);
        sw_json_open_array(json, "values");
        for (; end < counts->tags.count && sw_slice_equal(tags[end].name, tags[start].name); end++) {
            total += tags[end].count;
            if (end - start >= values_max)
                continue;
            sw_json_open_object(json, NULL);
            sw_json_put_string(json, "value", tags[end].value);
            sw_json_put_integer(json, "count", tags[end].count);
            sw_json_close_object(json);
        }
        sw_json_close_array(json);
        sw_json_put_integer(json, "count", total);
        sw_json_put_integer(json, "value_count", end - start);
        sw_json_close_object(json);
    }
    sw_json_close_array(json);
}
