/* What the parts of the minidump reader share. Failure is sticky: after the first, every read gives zeros. */
#pragma once

#include "base/buffer.h"
#include "crash/minidump/minidump.h"

typedef enum {
    SW_OS_OTHER,
    SW_OS_LINUX,
    SW_OS_APPLE,
    SW_OS_WINDOWS,
} sw_os_family;

typedef struct {
    sw_slice file;
    sw_minidump *dump;
    sw_os_family os;
    sw_buffer scratch;
    sw_status status;
    sw_error *error;
} sw_minidump_reader;

/* The little-endian number of `size` bytes at an offset; 0 if the bytes end before it does. */
static inline uint64_t sw_number_at(sw_slice bytes, size_t offset, size_t size)
{
    uint64_t number = 0;
    for (size_t i = 0; offset + size <= bytes.size && i < size; i++)
        number |= (uint64_t)bytes.data[offset + i] << 8 * i;
    return number;
}

void sw_minidump_out_of_memory(sw_minidump_reader *in);

/* A part of the file. `what` names it in the error. */
sw_slice sw_minidump_part(sw_minidump_reader *in, uint64_t offset, uint64_t size, const char *what);

/* The part whose location, a size and then an offset, is at `at` in the record. */
sw_slice sw_minidump_located(sw_minidump_reader *in, sw_slice record, size_t at, const char *what);

/* The bytes that follow a 32-bit size at this offset. Long ones are cut. */
sw_slice sw_minidump_sized(sw_minidump_reader *in, uint64_t offset, const char *what);

/* The entries of a list that starts with a 32-bit count. An empty slice is an empty list. */
sw_slice sw_minidump_list(sw_minidump_reader *in, sw_slice list, size_t entry_size, const char *what);

/* A copy in the dump's arena, made valid UTF-8. */
sw_slice sw_minidump_keep(sw_minidump_reader *in, sw_slice text);

/* Sets the dump's signal, reason, code and address from its exception stream, which may be empty. */
void sw_minidump_read_exception(sw_minidump_reader *in, sw_slice stream);

void sw_minidump_read_annotations(sw_minidump_reader *in, sw_slice crashpad_stream);
