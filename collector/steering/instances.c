#include "steering/instances.h"

#include <stdlib.h>

#include "base/utf8.h"
#include "encoding/json/reader.h"
#include "model/limits.h"
#include "store/stored_text.h"

static int compare(const void *left, const void *right)
{
    const sw_instance *a = left;
    const sw_instance *b = right;
    int order = sw_slice_compare(a->service, b->service);
    return order ? order : sw_slice_compare(a->name, b->name);
}

static sw_status add(sw_instances *instances, sw_instance more, sw_error *error)
{
    if (instances->items.count == SW_ORDER_INSTANCES_MAX)
        return SW_FAIL(error, SW_ERR_LIMIT, "an order names at most %d instances; a selector reaches any number",
                       SW_ORDER_INSTANCES_MAX);
    const sw_instance *last = instances->items.count ? &instances->items.items[instances->items.count - 1] : NULL;
    bool is_same = last && sw_slice_equal(last->service, more.service);
    sw_instance kept = {is_same ? last->service : sw_arena_copy(&instances->text, more.service),
                        sw_arena_copy(&instances->text, more.name)};
    return kept.service.data && kept.name.data && SW_VEC_PUSH(&instances->items, kept) ? SW_OK : SW_FAIL_MEMORY(error);
}

static void settle(sw_instances *instances)
{
    SW_VEC_SORT(&instances->items, compare);
    sw_instance *items = instances->items.items;
    size_t kept = 0;
    for (size_t i = 0; i < instances->items.count; i++) {
        if (kept == 0 || compare(&items[kept - 1], &items[i]) != 0)
            items[kept++] = items[i];
    }
    instances->items.count = kept;
}

static bool is_label_value(sw_slice text)
{
    return text.size <= SW_LABEL_VALUE_BYTES_MAX && sw_utf8_is_clean(text);
}

static sw_status add_service(sw_instances *instances, sw_json_member service, sw_error *error)
{
    SW_JSON_EACH (name, service.value) {
        sw_instance instance = {service.name, sw_json_text(name)};
        if (!is_label_value(instance.service) || !is_label_value(instance.name))
            sw_json_fail(name, SW_ERR_MALFORMED, "no label can have this value");
        else
            SW_TRY(add(instances, instance, error));
    }
    return SW_OK;
}

sw_status sw_instances_parse(sw_slice json, sw_instances *instances, sw_error *error)
{
    sw_json_document document;
    sw_status status = SW_OK;
    SW_JSON_EACH_MEMBER (service, sw_json_require(sw_json_open(&document, json, 0, error), "instances")) {
        if (status == SW_OK)
            status = add_service(instances, service, error);
    }
    SW_TRY(sw_json_close(&document));
    SW_TRY(status);
    settle(instances);
    return instances->items.count ? SW_OK : SW_FAIL(error, SW_ERR_MALFORMED, "it names no instance");
}

sw_status sw_instances_read(sw_cursor *in, sw_instances *instances, sw_error *error)
{
    for (uint64_t left = sw_cursor_below(in, SW_ORDER_INSTANCES_MAX + 1); left && !in->failed; left--) {
        sw_slice service = sw_read_text(in);
        SW_TRY(add(instances, (sw_instance){service, sw_read_text(in)}, error));
    }
    settle(instances);
    return SW_OK;
}

sw_status sw_instances_copy(const sw_instances *from, sw_instances *instances, sw_error *error)
{
    for (size_t i = 0; i < from->items.count; i++)
        SW_TRY(add(instances, from->items.items[i], error));
    return SW_OK;
}

void sw_instances_write(const sw_instances *instances, sw_buffer *out)
{
    sw_buffer_put_varint(out, instances->items.count);
    for (size_t i = 0; i < instances->items.count; i++) {
        sw_buffer_put_sized(out, instances->items.items[i].service);
        sw_buffer_put_sized(out, instances->items.items[i].name);
    }
}

bool sw_instances_have(const sw_instances *instances, sw_instance instance)
{
    return instances->items.count &&
           bsearch(&instance, instances->items.items, instances->items.count, sizeof instance, compare);
}

void sw_instances_free(sw_instances *instances)
{
    SW_VEC_FREE(&instances->items);
    sw_arena_free(&instances->text);
}
