#include "formats/otlp/request.h"

#include <inttypes.h>

#include "formats/decode.h"

#define WORK_PER_INPUT_BYTE 32
#define WORK_MIN ((size_t)64 << 20)

void sw_otlp_fail_memory(sw_otlp_request *request)
{
    if (request->status == SW_OK)
        request->status = SW_FAIL_MEMORY(request->error);
}

static bool refuse_encoding(sw_otlp_request *request)
{
    SW_OTLP_FAIL(request, SW_ERR_MALFORMED, "it is cut short, or is not encoded as OTLP profiles are");
    return false;
}

bool sw_otlp_charge(sw_otlp_request *request, size_t bytes)
{
    if (bytes >= request->work_left)
        SW_OTLP_FAIL(request, SW_ERR_LIMIT,
                     "with the dictionary's entries written out for each profile, the request passes the limit of %d "
                     "times its size; send smaller batches",
                     WORK_PER_INPUT_BYTE);
    else
        request->work_left -= bytes + 1;
    return request->status == SW_OK;
}

void sw_otlp_parse(sw_otlp_request *request, sw_slice bytes, sw_otlp_message *message)
{
    *message = (sw_otlp_message){0};
    sw_cursor at = sw_cursor_over(sw_otlp_charge(request, bytes.size) ? bytes : sw_text(""));
    for (sw_wire_field field; sw_wire_next(&at, &field);) {
        if (field.number < SW_OTLP_FIELDS_END)
            message->fields[field.number] = field;
    }
    if (at.failed)
        refuse_encoding(request);
}

static bool is_number(const sw_wire_field *field)
{
    return field->type == SW_WIRE_VARINT || field->type == SW_WIRE_FIXED64;
}

uint64_t sw_otlp_number(sw_otlp_request *request, const sw_otlp_message *message, unsigned number)
{
    if (!is_number(&message->fields[number]))
        refuse_encoding(request);
    return message->fields[number].value;
}

sw_slice sw_otlp_bytes(sw_otlp_request *request, const sw_otlp_message *message, unsigned number)
{
    if (sw_otlp_has(message, number) && message->fields[number].type != SW_WIRE_BYTES)
        refuse_encoding(request);
    return message->fields[number].bytes;
}

sw_otlp_list sw_otlp_each(sw_otlp_request *request, sw_slice message, unsigned number)
{
    sw_otlp_charge(request, message.size);
    return (sw_otlp_list){.request = request,
                          .message = sw_cursor_over(message),
                          .packed = sw_cursor_over(sw_text("")),
                          .number = number};
}

static bool next_field(sw_otlp_list *list, sw_wire_field *field)
{
    while (list->request->status == SW_OK && sw_wire_next(&list->message, field)) {
        if (field->number == list->number)
            return true;
    }
    return list->message.failed && refuse_encoding(list->request);
}

bool sw_otlp_next_number(sw_otlp_list *list, uint64_t *value)
{
    while (sw_cursor_left(&list->packed) == 0) {
        sw_wire_field field;
        if (!next_field(list, &field))
            return false;
        if (field.type != SW_WIRE_BYTES) {
            *value = field.value;
            return is_number(&field) || refuse_encoding(list->request);
        }
        list->packed = sw_cursor_over(field.bytes);
    }
    *value = list->fixed ? sw_cursor_fixed64(&list->packed) : sw_cursor_varint(&list->packed);
    return list->packed.failed ? refuse_encoding(list->request) : list->request->status == SW_OK;
}

bool sw_otlp_next_bytes(sw_otlp_list *list, sw_slice *bytes)
{
    sw_wire_field field;
    if (!next_field(list, &field))
        return false;
    *bytes = field.bytes;
    return field.type == SW_WIRE_BYTES || refuse_encoding(list->request);
}

sw_slice sw_otlp_entry(sw_otlp_request *request, sw_otlp_table table, uint64_t index)
{
    static const char *const names[] = {"", "mapping", "location", "function", "link", "string", "attribute", "stack"};
    if (index < request->tables[table].count)
        return request->tables[table].items[index];
    if (index > 0)
        SW_OTLP_FAIL(request, SW_ERR_MALFORMED, "it refers to %s %" PRId64 ", but the dictionary has only %zu",
                     names[table], (int64_t)index, request->tables[table].count);
    return sw_text("");
}

static sw_slice indexed_string(sw_otlp_request *request, const sw_otlp_message *message, unsigned number)
{
    return sw_otlp_entry(request, SW_OTLP_STRINGS, sw_otlp_number(request, message, number));
}

/* The only element of an array, or nothing. */
static sw_slice unwrap(sw_otlp_request *request, sw_slice array)
{
    sw_otlp_list elements = sw_otlp_each(request, array, SW_OTLP_ARRAY_VALUE);
    sw_slice first;
    sw_slice second;
    return sw_otlp_next_bytes(&elements, &first) && !sw_otlp_next_bytes(&elements, &second) ? first : sw_text("");
}

static void read_value(sw_otlp_request *request, sw_slice bytes, sw_otlp_pair *pair)
{
    sw_otlp_message any;
    sw_otlp_parse(request, bytes, &any);
    if (sw_otlp_has(&any, SW_OTLP_ANY_ARRAY))
        sw_otlp_parse(request, unwrap(request, sw_otlp_bytes(request, &any, SW_OTLP_ANY_ARRAY)), &any);
    for (unsigned kind = SW_OTLP_ANY_TEXT; kind <= SW_OTLP_ANY_REAL; kind++)
        pair->kind = sw_otlp_has(&any, kind) ? kind : pair->kind;
    if (pair->kind == SW_OTLP_ANY_TEXT) {
        pair->text = sw_otlp_bytes(request, &any, SW_OTLP_ANY_TEXT);
    } else if (pair->kind) {
        pair->bits = sw_otlp_number(request, &any, pair->kind);
    } else if (sw_otlp_has(&any, SW_OTLP_ANY_TEXT_INDEX)) {
        pair->kind = SW_OTLP_ANY_TEXT;
        pair->text = indexed_string(request, &any, SW_OTLP_ANY_TEXT_INDEX);
    }
}

sw_otlp_pair sw_otlp_key_value(sw_otlp_request *request, sw_slice bytes)
{
    sw_otlp_message message;
    sw_otlp_parse(request, bytes, &message);
    sw_otlp_pair pair = {.key = sw_otlp_bytes(request, &message, SW_OTLP_PAIR_KEY)};
    if (pair.key.size == 0 && sw_otlp_has(&message, SW_OTLP_PAIR_KEY_INDEX))
        pair.key = indexed_string(request, &message, SW_OTLP_PAIR_KEY_INDEX);
    read_value(request, sw_otlp_bytes(request, &message, SW_OTLP_PAIR_VALUE), &pair);
    return pair;
}

sw_otlp_pair sw_otlp_attribute(sw_otlp_request *request, uint64_t index)
{
    sw_slice bytes = sw_otlp_entry(request, SW_OTLP_ATTRIBUTES, index);
    if (request->release->profile_location)
        return sw_otlp_key_value(request, bytes);
    sw_otlp_message message;
    sw_otlp_parse(request, bytes, &message);
    sw_otlp_pair pair = {.key = indexed_string(request, &message, SW_OTLP_PAIR_KEY)};
    pair.unit = indexed_string(request, &message, SW_OTLP_ATTRIBUTE_UNIT);
    read_value(request, sw_otlp_bytes(request, &message, SW_OTLP_PAIR_VALUE), &pair);
    return pair;
}

sw_slice sw_otlp_find_text(sw_otlp_request *request, sw_slice message, unsigned number, const char *key)
{
    uint64_t index;
    for (sw_otlp_list at = sw_otlp_each(request, message, number); sw_otlp_next_number(&at, &index);) {
        sw_otlp_pair pair = sw_otlp_attribute(request, index);
        if (pair.text.size && sw_slice_is(pair.key, key))
            return pair.text;
    }
    return sw_text("");
}

static sw_slice owner_of(sw_otlp_request *request, sw_slice group)
{
    sw_otlp_message message;
    sw_otlp_parse(request, group, &message);
    return sw_otlp_bytes(request, &message, SW_OTLP_GROUP_OWNER);
}

static void find_profiles(sw_otlp_request *request, sw_slice resource, size_t resource_number)
{
    sw_otlp_profile profile = {.resource = owner_of(request, resource), .resource_number = resource_number};
    sw_slice scope;
    for (sw_otlp_list scopes = sw_otlp_each(request, resource, SW_OTLP_GROUP_MEMBER);
         sw_otlp_next_bytes(&scopes, &scope);) {
        profile.scope = owner_of(request, scope);
        for (sw_otlp_list at = sw_otlp_each(request, scope, SW_OTLP_GROUP_MEMBER);
             sw_otlp_next_bytes(&at, &profile.bytes);) {
            profile.number++;
            if (request->profiles.count == SW_RECORDINGS_PER_UPLOAD_MAX)
                SW_OTLP_FAIL(request, SW_ERR_LIMIT, "the request has more than the limit of %d profiles",
                             SW_RECORDINGS_PER_UPLOAD_MAX);
            else if (!SW_VEC_PUSH(&request->profiles, profile))
                sw_otlp_fail_memory(request);
        }
    }
}

static void find_entries(sw_otlp_request *request, sw_slice dictionary)
{
    request->has_dictionary = true;
    sw_cursor at = sw_cursor_over(dictionary);
    for (sw_wire_field field; request->status == SW_OK && sw_wire_next(&at, &field);) {
        if (field.number >= SW_OTLP_TABLES_END)
            continue;
        if (field.type != SW_WIRE_BYTES)
            sw_cursor_fail(&at);
        else if (!SW_VEC_PUSH(&request->tables[field.number], field.bytes))
            sw_otlp_fail_memory(request);
    }
    if (at.failed)
        refuse_encoding(request);
}

void sw_otlp_request_open(sw_otlp_request *request, sw_slice input, sw_error *error)
{
    *request = (sw_otlp_request){.work_left = input.size * WORK_PER_INPUT_BYTE + WORK_MIN, .error = error};
    size_t resources = 0;
    for (sw_cursor at = sw_cursor_over(input); request->status == SW_OK && sw_cursor_left(&at) > 0;) {
        size_t offset = input.size - sw_cursor_left(&at);
        sw_wire_field field;
        if (!sw_wire_next(&at, &field) || (field.number <= SW_OTLP_REQUEST_DICTIONARY && field.type != SW_WIRE_BYTES))
            refuse_encoding(request);
        else if (field.number == SW_OTLP_REQUEST_RESOURCE)
            find_profiles(request, field.bytes, ++resources);
        else if (field.number == SW_OTLP_REQUEST_DICTIONARY)
            find_entries(request, field.bytes);
        if (request->status != SW_OK)
            sw_error_locate(error, "the field at byte %zu", offset);
    }
}

void sw_otlp_request_free(sw_otlp_request *request)
{
    SW_VEC_FREE(&request->profiles);
    for (size_t table = 0; table < SW_OTLP_TABLES_END; table++)
        SW_VEC_FREE(&request->tables[table]);
}
