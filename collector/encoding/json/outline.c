#include "encoding/json/outline.h"

#define ELEMENTS_EXAMINED 8
#define KEYS_DESCRIBED 8
#define KEY_BYTES_DESCRIBED 32

/* Folded stacks may start with a bracket too, as in "[unknown];main 3", but they end in a count. */
static bool looks_like_json(sw_json root, sw_slice input)
{
    sw_json_kind kind = sw_json_kind_of(root);
    if (kind != SW_JSON_OBJECT && kind != SW_JSON_ARRAY)
        return false;
    const uint8_t *last = input.data + input.size - 1;
    while (*last <= ' ')
        last--;
    if (last == root.at || *last == (kind == SW_JSON_OBJECT ? '}' : ']'))
        return true;

    const uint8_t *at = root.at;
    while (at < last && (*at <= ' ' || *at == '[' || *at == '{'))
        at++;
    return *at == '"';
}

bool sw_json_outline_find(sw_slice input, sw_json_outline *outline)
{
    outline->root = sw_json_open_unchecked(&outline->document, input);
    outline->member_count = 0;
    if (!looks_like_json(outline->root, input))
        return false;
    SW_JSON_EACH_MEMBER (member, outline->root) {
        if (outline->member_count < SW_JSON_OUTLINE_MEMBERS)
            outline->members[outline->member_count] = member;
        outline->member_count++;
    }
    return true;
}

void sw_json_outline_free(sw_json_outline *outline)
{
    sw_json_close(&outline->document);
}

static sw_json find_member(const sw_json_outline *outline, sw_json object, sw_slice name)
{
    sw_json found = {0};
    if (object.at == outline->root.at && outline->member_count <= SW_JSON_OUTLINE_MEMBERS) {
        for (size_t i = 0; i < outline->member_count; i++) {
            if (sw_slice_equal(outline->members[i].name, name))
                found = outline->members[i].value;
        }
        return found;
    }
    SW_JSON_EACH_MEMBER (member, object) {
        if (sw_slice_equal(member.name, name))
            found = member.value;
    }
    return found;
}

sw_json sw_json_outline_get(const sw_json_outline *outline, const char *path)
{
    sw_json value = outline->root;
    while (*path && value.at) {
        size_t size = strcspn(path, ".");
        value = find_member(outline, value, sw_slice_of(path, size));
        path += size + (path[size] == '.');
    }
    return value;
}

bool sw_json_outline_elements_have(const sw_json_outline *outline, const char *name)
{
    sw_json element = sw_json_first(outline->root);
    for (size_t i = 0; element.at && i < ELEMENTS_EXAMINED; i++, element = sw_json_next(element)) {
        if (sw_json_get(element, name).at)
            return true;
    }
    return false;
}

static void describe_keys(sw_json object, sw_buffer *out)
{
    size_t count = 0;
    SW_JSON_EACH_MEMBER (member, object) {
        if (count == KEYS_DESCRIBED) {
            sw_buffer_printf(out, " and more");
            break;
        }
        sw_buffer_printf(out, "%s\"%.*s\"", count++ ? ", " : " with the keys ",
                         (int)SW_MIN(member.name.size, KEY_BYTES_DESCRIBED), (const char *)member.name.data);
    }
    if (count == 0)
        sw_buffer_printf(out, " with no keys");
}

void sw_json_outline_describe(const sw_json_outline *outline, sw_buffer *out)
{
    sw_json first = sw_json_first(outline->root);
    if (sw_json_kind_of(outline->root) == SW_JSON_OBJECT) {
        sw_buffer_printf(out, "a JSON object");
        describe_keys(outline->root, out);
    } else if (!first.at) {
        sw_buffer_printf(out, "an empty JSON array");
    } else {
        sw_buffer_printf(out, "a JSON array that starts with %s", sw_json_kind_name(sw_json_kind_of(first)));
        if (sw_json_kind_of(first) == SW_JSON_OBJECT)
            describe_keys(first, out);
    }
}
