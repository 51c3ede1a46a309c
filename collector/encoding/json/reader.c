/* Steps from value to value. It relies on yajl's check for the right answer, but never for staying within the text. */
#include "encoding/json/reader.h"

#include <stdlib.h>

#include "encoding/json/document.h"

static const uint8_t *end_of(const sw_json_document *document)
{
    return document->input.data + document->input.size;
}

static const uint8_t *skip_space(const uint8_t *at, const uint8_t *end)
{
    while (at < end && *at <= ' ')
        at++;
    return at;
}

/* `at` is the opening quote. */
static const uint8_t *skip_string(const uint8_t *at, const uint8_t *end)
{
    for (;;) {
        const uint8_t *quote = memchr(at + 1, '"', (size_t)(end - at - 1));
        if (!quote)
            return end;
        size_t backslashes = 0;
        while (*(quote - backslashes - 1) == '\\')
            backslashes++;
        if (backslashes % 2 == 0)
            return quote + 1;
        at = quote;
    }
}

static int compare_start(const void *start, const void *extent)
{
    return SW_ORDER(*(const size_t *)start, ((const sw_json_extent *)extent)->start);
}

static const uint8_t *skip_container(sw_json value)
{
    const sw_json_document *document = value.document;
    const uint8_t *end = end_of(document);
    bool indexed = document->extents.count > 0 && end - value.at > SW_JSON_SCANNED_BYTES_MAX;
    const uint8_t *stop = indexed ? value.at + SW_JSON_SCANNED_BYTES_MAX : end;

    size_t depth = 0;
    for (const uint8_t *at = value.at; at < stop;) {
        if (*at == '"') {
            at = skip_string(at, stop);
            continue;
        }
        /* Brackets and braces differ in one bit. */
        uint8_t bracket = *at++ | 0x20;
        if (bracket == '{')
            depth++;
        else if (bracket == '}' && --depth == 0)
            return at;
    }
    size_t start = (size_t)(value.at - document->input.data);
    const sw_json_extent *extent =
        indexed ? bsearch(&start, document->extents.items, document->extents.count, sizeof *extent, compare_start)
                : NULL;
    return extent ? document->input.data + extent->end : end;
}

static const uint8_t *skip_value(sw_json value)
{
    const uint8_t *end = end_of(value.document);
    if (*value.at == '"')
        return skip_string(value.at, end);
    if ((*value.at | 0x20) == '{')
        return skip_container(value);
    const uint8_t *at = value.at + 1;
    while (at<end && * at> ' ' && *at != ',' && (*at | 0x20) != '}')
        at++;
    return at;
}

/* The value that follows `mark`, if that is the next thing from `at` on. */
static sw_json value_after(sw_json_document *document, const uint8_t *at, uint8_t mark)
{
    const uint8_t *end = end_of(document);
    at = skip_space(at, end);
    if (at == end || *at != mark || document->status != SW_OK)
        return (sw_json){.document = document};
    at = skip_space(at + 1, end);
    return (sw_json){.document = document, .at = at < end && (*at | 0x20) != '}' ? at : NULL};
}

sw_json_kind sw_json_kind_of(sw_json value)
{
    if (!value.at)
        return SW_JSON_ABSENT;
    switch (*value.at) {
    case 'n':
        return SW_JSON_NULL;
    case 't':
    case 'f':
        return SW_JSON_FLAG;
    case '"':
        return SW_JSON_STRING;
    case '[':
        return SW_JSON_ARRAY;
    case '{':
        return SW_JSON_OBJECT;
    default:
        return SW_JSON_NUMBER;
    }
}

const char *sw_json_kind_name(sw_json_kind kind)
{
    static const char *const names[] = {"nothing",  "null",     "true or false", "a number",
                                        "a string", "an array", "an object"};
    return names[kind];
}

bool sw_json_expect(sw_json value, sw_json_kind kind)
{
    sw_json_kind found = sw_json_kind_of(value);
    if (found != kind && found > SW_JSON_NULL)
        sw_json_fail(value, SW_ERR_MALFORMED, "expected %s, found %s", sw_json_kind_name(kind),
                     sw_json_kind_name(found));
    return found == kind;
}

sw_slice sw_json_raw(sw_json value)
{
    return value.at ? sw_slice_of(value.at, (size_t)(skip_value(value) - value.at)) : sw_text("");
}

sw_json sw_json_first(sw_json array)
{
    if (!sw_json_expect(array, SW_JSON_ARRAY))
        return (sw_json){.document = array.document};
    return value_after(array.document, array.at, '[');
}

sw_json sw_json_next(sw_json element)
{
    return element.at ? value_after(element.document, skip_value(element), ',') : element;
}

size_t sw_json_count(sw_json array)
{
    size_t count = 0;
    SW_JSON_EACH (element, array)
        count++;
    return count;
}

void sw_json_unpack(sw_json array, sw_json *elements, size_t count)
{
    for (size_t i = 0; i < count; i++)
        elements[i] = i ? sw_json_next(elements[i - 1]) : sw_json_first(array);
}

static sw_slice content_of(sw_json_document *document, sw_slice quoted)
{
    if (quoted.size < 2)
        return sw_text("");
    if (memchr(quoted.data, '\\', quoted.size))
        return sw_json_unescape(document, quoted);
    return sw_slice_of(quoted.data + 1, quoted.size - 2);
}

static sw_json_member member_named(sw_json name)
{
    if (sw_json_kind_of(name) != SW_JSON_STRING)
        return (sw_json_member){.value.document = name.document};
    sw_slice quoted = sw_json_raw(name);
    sw_slice text = content_of(name.document, quoted);
    return (sw_json_member){.name = text, .value = value_after(name.document, quoted.data + quoted.size, ':')};
}

sw_json_member sw_json_first_member(sw_json object)
{
    if (!sw_json_expect(object, SW_JSON_OBJECT))
        return (sw_json_member){.value.document = object.document};
    return member_named(value_after(object.document, object.at, '{'));
}

sw_json_member sw_json_next_member(sw_json_member member)
{
    return member_named(sw_json_next(member.value));
}

void sw_json_pick(sw_json object, const char *const *names, sw_json *values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        values[i] = (sw_json){.document = object.document};
    SW_JSON_EACH_MEMBER (member, object) {
        uint8_t initial = member.name.size ? member.name.data[0] : 0;
        for (size_t i = 0; i < count; i++) {
            if ((uint8_t)names[i][0] == initial && sw_slice_is(member.name, names[i]))
                values[i] = member.value;
        }
    }
}

/* Whether the object is the top-level one, and the document has its members. */
static bool note_top_members(sw_json object)
{
    sw_json_document *document = object.document;
    if (!object.at || object.at != document->top)
        return false;
    if (document->top_count)
        return document->status == SW_OK;
    SW_JSON_EACH_MEMBER (member, object) {
        if (document->top_count == SW_JSON_TOP_MEMBERS_MAX) {
            document->top = NULL;
            return false;
        }
        document->top_members[document->top_count].name = member.name;
        document->top_members[document->top_count++].at = member.value.at;
    }
    return document->status == SW_OK;
}

sw_json sw_json_get(sw_json object, const char *name)
{
    sw_json value = {.document = object.document};
    if (!note_top_members(object)) {
        sw_json_pick(object, &name, &value, 1);
        return value;
    }
    sw_slice wanted = sw_text(name);
    for (size_t i = 0; i < object.document->top_count; i++) {
        if (sw_slice_equal(object.document->top_members[i].name, wanted))
            value.at = object.document->top_members[i].at;
    }
    return value;
}

sw_json sw_json_require(sw_json object, const char *name)
{
    sw_json value = sw_json_get(object, name);
    if (!sw_json_is_set(value))
        sw_json_fail(object, SW_ERR_MALFORMED, "the member \"%s\" is missing", name);
    return value;
}

sw_slice sw_json_text(sw_json value)
{
    return sw_json_expect(value, SW_JSON_STRING) ? content_of(value.document, sw_json_raw(value)) : sw_text("");
}

bool sw_json_is(sw_json value, const char *text)
{
    return sw_json_kind_of(value) == SW_JSON_STRING && sw_slice_is(sw_json_text(value), text);
}

bool sw_json_flag(sw_json value)
{
    return sw_json_expect(value, SW_JSON_FLAG) && *value.at == 't';
}
