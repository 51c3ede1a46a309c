#include "crash/minidump/reader.h"

#include <inttypes.h>

#include "base/utf8.h"

#define TEXT_BYTES_MAX 8192

void sw_minidump_out_of_memory(sw_minidump_reader *in)
{
    if (in->status == SW_OK)
        in->status = SW_FAIL_MEMORY(in->error);
}

sw_slice sw_minidump_part(sw_minidump_reader *in, uint64_t offset, uint64_t size, const char *what)
{
    if (in->status != SW_OK || size == 0)
        return (sw_slice){0};
    if (offset <= in->file.size && size <= in->file.size - offset)
        return sw_slice_of(in->file.data + offset, size);
    in->status = SW_FAIL(in->error, SW_ERR_MALFORMED,
                         "the minidump is cut or damaged: %s takes %" PRIu64 " bytes from byte %" PRIu64
                         ", and the file has %zu",
                         what, size, offset, in->file.size);
    return (sw_slice){0};
}

sw_slice sw_minidump_located(sw_minidump_reader *in, sw_slice record, size_t at, const char *what)
{
    return sw_minidump_part(in, sw_number_at(record, at + 4, 4), sw_number_at(record, at, 4), what);
}

sw_slice sw_minidump_sized(sw_minidump_reader *in, uint64_t offset, const char *what)
{
    uint64_t size = offset ? sw_number_at(sw_minidump_part(in, offset, 4, what), 0, 4) : 0;
    sw_slice bytes = sw_minidump_part(in, offset + 4, size, what);
    return sw_slice_of(bytes.data, SW_MIN(bytes.size, TEXT_BYTES_MAX));
}

sw_slice sw_minidump_list(sw_minidump_reader *in, sw_slice list, size_t entry_size, const char *what)
{
    if (in->status != SW_OK || list.size == 0)
        return (sw_slice){0};
    uint64_t count = sw_number_at(list, 0, 4);
    uint64_t size = count * entry_size;
    if (size + 4 <= list.size)
        return sw_slice_of(list.data + (list.size == size + 8 ? 8 : 4), size); /* some writers pad the count */
    in->status = SW_FAIL(in->error, SW_ERR_MALFORMED,
                         "the minidump is damaged: %s has %zu bytes, too few for its %" PRIu64 " entries", what,
                         list.size, count);
    return (sw_slice){0};
}

sw_slice sw_minidump_keep(sw_minidump_reader *in, sw_slice text)
{
    size_t room = sw_utf8_is_clean(text) ? text.size : 3 * text.size;
    uint8_t *copy = room ? sw_arena_bytes(&in->dump->arena, room) : NULL;
    if (room && !copy)
        sw_minidump_out_of_memory(in);
    return copy ? sw_slice_of(copy, sw_utf8_repair(text, copy, room)) : sw_text("");
}
