/* Reads the encodings of .eh_frame within bounds. A read past the end gives 0 and marks the reader as failed. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    const uint8_t *at;
    const uint8_t *end;
    bool failed;
} sw_dwarf_reader;

static inline bool sw_dwarf_has_more(const sw_dwarf_reader *reader)
{
    return !reader->failed && reader->at < reader->end;
}

/* Splits off the next `size` bytes. */
static inline sw_dwarf_reader sw_dwarf_take(sw_dwarf_reader *reader, uint64_t size)
{
    if (size > (uint64_t)(reader->end - reader->at)) {
        reader->failed = true;
        size = 0;
    }
    reader->at += size;
    return (sw_dwarf_reader){reader->at - size, reader->at, reader->failed};
}

static inline uint64_t sw_dwarf_fixed(sw_dwarf_reader *reader, size_t size)
{
    sw_dwarf_reader bytes = sw_dwarf_take(reader, size);
    uint64_t value = 0;
    while (bytes.end > bytes.at)
        value = value << 8 | *--bytes.end;
    return value;
}

static inline uint8_t sw_dwarf_byte(sw_dwarf_reader *reader)
{
    return (uint8_t)sw_dwarf_fixed(reader, 1);
}

/* LEB128. Signed values come as two's complement, so that sums and products of any input merely wrap. */
static inline uint64_t sw_dwarf_varying(sw_dwarf_reader *reader, bool is_signed)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = sw_dwarf_byte(reader);
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (!(byte & 0x80))
            return is_signed && (byte & 0x40) && shift < 57 ? value | UINT64_MAX << (shift + 7) : value;
    }
    reader->failed = true;
    return 0;
}

static inline uint64_t sw_dwarf_unsigned(sw_dwarf_reader *reader)
{
    return sw_dwarf_varying(reader, false);
}

static inline uint64_t sw_dwarf_signed(sw_dwarf_reader *reader)
{
    return sw_dwarf_varying(reader, true);
}

/* The low four bits of an encoding give the number's form, and the next three what it is relative to. */
enum {
    SW_DWARF_FORM = 0x0f,
    SW_DWARF_RELATIVE = 0x70,
    SW_DWARF_RELATIVE_TO_ITSELF = 0x10
};

static inline uint64_t sw_dwarf_number(sw_dwarf_reader *reader, uint8_t encoding)
{
    switch (encoding & SW_DWARF_FORM) {
    case 0x00:
    case 0x04:
    case 0x0c:
        return sw_dwarf_fixed(reader, 8);
    case 0x01:
        return sw_dwarf_unsigned(reader);
    case 0x02:
        return sw_dwarf_fixed(reader, 2);
    case 0x03:
        return sw_dwarf_fixed(reader, 4);
    case 0x09:
        return sw_dwarf_signed(reader);
    case 0x0a:
        return (uint64_t)(int16_t)sw_dwarf_fixed(reader, 2);
    case 0x0b:
        return (uint64_t)(int32_t)sw_dwarf_fixed(reader, 4);
    default:
        reader->failed = true;
        return 0;
    }
}

static inline uint64_t sw_dwarf_address(sw_dwarf_reader *reader, uint8_t encoding)
{
    uint8_t relative = encoding & SW_DWARF_RELATIVE;
    if (relative && relative != SW_DWARF_RELATIVE_TO_ITSELF)
        reader->failed = true;
    uint64_t base = relative ? (uintptr_t)reader->at : 0;
    return base + sw_dwarf_number(reader, encoding);
}
