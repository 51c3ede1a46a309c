#include "formats/jfr/contexts.h"

#include "encoding/protobuf/wire.h"

enum {
    CONTEXTS = 1,
    STRINGS = 2,
    CONTEXT_LABELS = 1,
    ENTRY_KEY = 1,
    ENTRY_VALUE = 2
};

typedef struct {
    uint64_t key;
    sw_wire_field value;
} map_entry;

/* Takes the next entry of the map that has this field number. */
static bool next_entry(sw_cursor *message, uint64_t number, map_entry *entry)
{
    for (sw_wire_field field; sw_wire_next(message, &field);) {
        if (field.number != number)
            continue;
        *entry = (map_entry){0};
        sw_cursor at = sw_cursor_over(field.bytes);
        for (sw_wire_field part; sw_wire_next(&at, &part);) {
            if (part.number == ENTRY_KEY)
                entry->key = part.value;
            else if (part.number == ENTRY_VALUE)
                entry->value = part;
        }
        if (at.failed || field.type != SW_WIRE_BYTES)
            sw_cursor_fail(message);
        return !message->failed;
    }
    return false;
}

static int by_key(const void *a, const void *b)
{
    return SW_ORDER(((const sw_attribute *)a)->key, ((const sw_attribute *)b)->key);
}

/* A map has no order, and equal contexts should make one list. */
static sw_id read_context(const sw_jfr_contexts *contexts, sw_cursor *at, sw_recording *recording)
{
    SW_VEC(sw_attribute) labels = {0};
    for (map_entry entry; next_entry(at, CONTEXT_LABELS, &entry);) {
        sw_attribute label = {.key = sw_id_map_get(&contexts->strings, entry.key),
                              .value = sw_id_map_get(&contexts->strings, entry.value.value)};
        if (label.key && label.value && !SW_VEC_PUSH(&labels, label))
            sw_recording_fail(recording);
    }
    SW_VEC_SORT(&labels, by_key);
    sw_id list = 0;
    for (size_t i = 0; i < labels.count; i++)
        list = sw_recording_text_attribute(recording, list, labels.items[i].key, (sw_id)labels.items[i].value);
    SW_VEC_FREE(&labels);
    return list;
}

sw_status sw_jfr_contexts_read(sw_jfr_contexts *contexts, sw_slice message, sw_recording *recording, sw_error *error)
{
    map_entry entry;
    sw_cursor at = sw_cursor_over(message);
    while (next_entry(&at, STRINGS, &entry)) {
        if (!sw_id_map_set(&contexts->strings, entry.key, sw_recording_string(recording, entry.value.bytes)))
            return SW_FAIL_MEMORY(error);
    }
    bool damaged = at.failed;
    for (at = sw_cursor_over(message); next_entry(&at, CONTEXTS, &entry);) {
        sw_cursor labels = sw_cursor_over(entry.value.bytes);
        if (!sw_id_map_set(&contexts->attributes, entry.key, read_context(contexts, &labels, recording)))
            return SW_FAIL_MEMORY(error);
        damaged |= labels.failed;
    }
    if (damaged || at.failed)
        return SW_FAIL(error, SW_ERR_MALFORMED, "its labels are cut short, or are not the Java agent's protobuf");
    return SW_OK;
}

void sw_jfr_contexts_free(sw_jfr_contexts *contexts)
{
    sw_id_map_free(&contexts->strings);
    sw_id_map_free(&contexts->attributes);
}
