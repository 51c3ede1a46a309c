#include "formats/common/json_attributes.h"

struct sw_payload_item {
    sw_slice name; /* without data in an array's element */
    sw_json value;
    uint32_t position;    /* among its siblings */
    uint32_t prefix_size; /* how much of the key its parent makes */
    sw_id text;
};

static int compare_last_first(const void *left, const void *right)
{
    const sw_payload_item *a = left;
    const sw_payload_item *b = right;
    int order = sw_slice_compare(b->name, a->name);
    return order ? order : SW_ORDER(b->position, a->position);
}

void sw_payload_warn_left_out(sw_recording *recording, sw_slice key)
{
    SW_RECORDING_REPAIRED(
        recording,
        "parts of payloads were left out, first at \"%.*s\": one keeps %d values, with keys of up to %d "
        "bytes and text of up to %d",
        SW_QUOTE(key), SW_PAYLOAD_VALUES_MAX, SW_PAYLOAD_KEY_BYTES_MAX, SW_PAYLOAD_TEXT_BYTES_MAX);
}

static void push(sw_payload_reader *reader, sw_payload_item item)
{
    if (!SW_VEC_PUSH(&reader->pending, item))
        sw_json_fail_memory(item.value.document);
}

static void push_children(sw_payload_reader *reader, sw_json parent, sw_payload_filter *filter)
{
    size_t first = reader->pending.count;
    sw_payload_item item = {.prefix_size = (uint32_t)reader->key.size};
    if (sw_json_kind_of(parent) == SW_JSON_OBJECT) {
        SW_JSON_EACH_MEMBER (member, parent) {
            item.name = member.name;
            item.value = member.value;
            item.text = 0;
            if (sw_json_is_set(member.value) && (!filter || filter(reader->context, member, &item.text)))
                push(reader, item);
            item.position++;
        }
    } else {
        item.value = sw_json_first(parent);
        for (; item.value.at && item.position <= SW_PAYLOAD_VALUES_MAX; item.value = sw_json_next(item.value)) {
            push(reader, item);
            item.position++;
        }
    }
    if (reader->pending.count > first)
        sw_sort(reader->pending.items + first, reader->pending.count - first, sizeof item, compare_last_first);
}

/* False if the value cannot be kept. */
static bool convert(sw_payload_reader *reader, sw_json value, sw_attribute *attribute)
{
    if (sw_json_kind_of(value) == SW_JSON_FLAG) {
        attribute->kind = SW_ATTRIBUTE_FLAG;
        attribute->value = sw_json_flag(value);
        return true;
    }
    bool is_number = sw_json_kind_of(value) == SW_JSON_NUMBER;
    sw_slice text = is_number ? sw_json_raw(value) : sw_json_text(value);
    bool whole = false;
    double real = 0;
    if (is_number && sw_json_parse_decimal(text, 0, &attribute->value, &whole) && whole) {
        attribute->kind = SW_ATTRIBUTE_INTEGER;
    } else if (is_number && sw_json_parse_real(text, &real)) {
        attribute->kind = SW_ATTRIBUTE_REAL;
        attribute->value = sw_real_to_cell(real);
    } else if (text.size <= SW_PAYLOAD_TEXT_BYTES_MAX) {
        attribute->value = sw_recording_string(reader->recording, text);
    } else {
        return false;
    }
    return true;
}

/* False if the key is too long. */
static bool make_key(sw_buffer *key, const sw_payload_item *item)
{
    key->size = item->prefix_size;
    if (key->size)
        sw_buffer_put_byte(key, '.');
    if (item->name.data)
        sw_buffer_put(key, sw_slice_of(item->name.data, SW_MIN(item->name.size, SW_PAYLOAD_KEY_BYTES_MAX + 1)));
    else
        sw_buffer_printf(key, "%u", item->position);
    return key->size <= SW_PAYLOAD_KEY_BYTES_MAX;
}

sw_id sw_payload_read(sw_payload_reader *reader, sw_id list, const char *prefix, sw_json payload)
{
    if (sw_json_kind_of(payload) < SW_JSON_ARRAY)
        return list;
    sw_buffer_clear(&reader->key);
    sw_buffer_put(&reader->key, sw_text(prefix));
    reader->pending.count = 0;
    push_children(reader, payload, reader->filter);

    size_t added = 0;
    while (reader->pending.count > 0 && !reader->key.failed) {
        sw_payload_item item = reader->pending.items[--reader->pending.count];
        sw_attribute attribute = {.previous = list, .kind = SW_ATTRIBUTE_TEXT, .value = item.text};
        bool fits = make_key(&reader->key, &item) && added < SW_PAYLOAD_VALUES_MAX;
        if (!sw_json_is_set(item.value))
            continue;
        if (fits && sw_json_kind_of(item.value) >= SW_JSON_ARRAY) {
            push_children(reader, item.value, NULL);
        } else if (fits && (item.text || convert(reader, item.value, &attribute))) {
            attribute.key = sw_recording_string(reader->recording, sw_buffer_slice(&reader->key));
            list = sw_intern_attribute(&reader->recording->interner, attribute);
            added++;
        } else {
            sw_payload_warn_left_out(reader->recording, sw_buffer_slice(&reader->key));
        }
    }
    if (reader->key.failed)
        sw_json_fail_memory(payload.document);
    return list;
}

void sw_payload_reader_free(sw_payload_reader *reader)
{
    SW_VEC_FREE(&reader->pending);
    sw_buffer_free(&reader->key);
}
