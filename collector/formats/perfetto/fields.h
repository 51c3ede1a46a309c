/* Looks into the small messages that a trace is made of. A field of an unexpected wire type counts as absent. */
#pragma once

#include "encoding/protobuf/wire.h"

#define SW_FIELDS_MAX 64

/* The last of each field whose number is below SW_FIELDS_MAX. Only the cells that the masks name are set. */
typedef struct {
    uint64_t has_number;
    uint64_t has_bytes;
    bool has_later; /* a field with a higher number, as extensions have */
    uint64_t numbers[SW_FIELDS_MAX];
    sw_slice bytes[SW_FIELDS_MAX];
} sw_fields;

/* False if the message is damaged. What came before the damage is there. */
static inline bool sw_fields_read(sw_fields *fields, sw_slice message)
{
    uint64_t has_number = 0;
    uint64_t has_bytes = 0;
    fields->has_later = false;
    sw_cursor at = sw_cursor_over(message);
    for (sw_wire_field field; sw_wire_next(&at, &field);) {
        if (field.number >= SW_FIELDS_MAX) {
            fields->has_later = true;
        } else if (field.type == SW_WIRE_BYTES) {
            has_bytes |= UINT64_C(1) << field.number;
            fields->bytes[field.number] = field.bytes;
        } else {
            has_number |= UINT64_C(1) << field.number;
            fields->numbers[field.number] = field.value;
        }
    }
    fields->has_number = has_number;
    fields->has_bytes = has_bytes;
    return !at.failed;
}

static inline bool sw_fields_has_number(const sw_fields *fields, unsigned number)
{
    return fields->has_number >> number & 1;
}

static inline bool sw_fields_has_bytes(const sw_fields *fields, unsigned number)
{
    return fields->has_bytes >> number & 1;
}

/* 0 if absent. */
static inline uint64_t sw_fields_number(const sw_fields *fields, unsigned number)
{
    /* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.UndefReturn): the mask says that it is set. */
    return sw_fields_has_number(fields, number) ? fields->numbers[number] : 0;
}

/* Without data if absent. */
static inline sw_slice sw_fields_bytes(const sw_fields *fields, unsigned number)
{
    return sw_fields_has_bytes(fields, number) ? fields->bytes[number] : (sw_slice){0};
}

/* Takes the next of a repeated message or string. */
static inline bool sw_repeated_next(sw_cursor *message, unsigned number, sw_slice *bytes)
{
    for (sw_wire_field field; sw_wire_next(message, &field);) {
        if (field.number == number && field.type == SW_WIRE_BYTES) {
            *bytes = field.bytes;
            return true;
        }
    }
    return false;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the first argument is declared. */
#define SW_REPEATED_EACH(element, message, number)                                                   \
    for (sw_cursor element##_at = sw_cursor_over(message); element##_at.next; element##_at.next = 0) \
        for (sw_slice element; sw_repeated_next(&element##_at, (number), &element);)
/* NOLINTEND(bugprone-macro-parentheses) */

/* A repeated number, packed or not. */
typedef struct {
    sw_cursor message;
    sw_cursor packed;
    unsigned number;
    bool is_fixed64;
} sw_numbers;

static inline sw_numbers sw_numbers_of(sw_slice message, unsigned number)
{
    return (sw_numbers){.message = sw_cursor_over(message), .number = number};
}

static inline bool sw_numbers_next(sw_numbers *list, uint64_t *value)
{
    while (list->packed.next == list->packed.end) {
        sw_wire_field field;
        if (!sw_wire_next(&list->message, &field))
            return false;
        if (field.number != list->number)
            continue;
        if (field.type != SW_WIRE_BYTES) {
            *value = field.value;
            return true;
        }
        list->packed = sw_cursor_over(field.bytes);
    }
    *value = list->is_fixed64 ? sw_cursor_fixed64(&list->packed) : sw_cursor_varint(&list->packed);
    return !list->packed.failed;
}
