#include "store/journal/journal_file.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/cursor.h"

#define JOURNAL_VERSION SW_FORMAT_VERSION
#define BATCH_MAGIC "SWJBATCH"
#define MAGIC_BYTES 8
#define BATCH_HEADER_BYTES 24
#define OPENING_BYTES (BATCH_HEADER_BYTES + 1 + 16)
#define COPY_BYTES_MAX ((size_t)256 << 10) /* a larger record is written from where it is */
#define SECTOR_BYTES 512
#define SIZE_UNSTATED UINT64_MAX

static sw_path file_name(uint64_t number)
{
    return sw_path_make(SW_JOURNAL_DIRECTORY "/%012" PRIu64 ".log", number);
}

sw_path sw_journal_file_path(const char *data_directory, uint64_t number)
{
    return sw_path_make("%s/%s", data_directory, file_name(number).text);
}

static int flush(const sw_files *files, int descriptor, uint64_t *offset, sw_slice bytes)
{
    int code = files->write(files, descriptor, *offset, bytes);
    *offset += bytes.size;
    return code;
}

int sw_journal_write_batch(const sw_files *files, int descriptor, sw_journal_file *file, sw_journal_entry *entries,
                           sw_buffer *scratch)
{
    uint8_t prefix[SW_VARINT_BYTES_MAX];
    sw_identity checksum = {.high = file->number, .low = file->size};
    uint64_t size = 0;
    for (sw_journal_entry *entry = entries; entry; entry = entry->next) {
        checksum = sw_identity_add(checksum, entry->record);
        size += (size_t)(sw_varint_write(prefix, entry->record.size) - prefix);
        entry->place = (sw_journal_place){.file = file->number, .offset = file->size + BATCH_HEADER_BYTES + size};
        size += entry->record.size;
    }
    sw_buffer_clear(scratch);
    sw_buffer_put(scratch, sw_text(BATCH_MAGIC));
    sw_buffer_put_fixed64(scratch, size);
    sw_buffer_put_fixed64(scratch, checksum.low);

    uint64_t offset = file->size;
    int code = 0;
    for (const sw_journal_entry *entry = entries; entry && code == 0; entry = entry->next) {
        bool copied = scratch->size + entry->record.size <= COPY_BYTES_MAX;
        sw_buffer_put_varint(scratch, entry->record.size);
        if (copied)
            sw_buffer_put(scratch, entry->record);
        if (copied && entry->next)
            continue;
        code = scratch->failed ? ENOMEM : flush(files, descriptor, &offset, sw_buffer_slice(scratch));
        if (code == 0 && !copied)
            code = flush(files, descriptor, &offset, entry->record);
        scratch->size = 0;
    }
    if (code == 0)
        code = files->sync(files, descriptor);
    if (code == 0)
        file->size = offset;
    return code;
}

void sw_journal_opening_record(uint64_t previous_size, sw_buffer *out)
{
    sw_buffer_put_fixed64(out, JOURNAL_VERSION);
    sw_buffer_put_fixed64(out, previous_size);
}

static bool records_match(sw_slice records, uint64_t number, size_t offset, uint64_t stated_checksum)
{
    sw_identity checksum = {.high = number, .low = offset};
    sw_cursor each = sw_cursor_over(records);
    while (sw_cursor_left(&each) > 0)
        checksum = sw_identity_add(checksum, sw_cursor_sized(&each));
    return !each.failed && records.size > 0 && checksum.low == stated_checksum;
}

/* Whether a valid batch starts at `offset` of the file's bytes. */
static bool read_batch(sw_slice bytes, uint64_t number, size_t offset, sw_slice *records)
{
    sw_cursor in = sw_cursor_over(sw_slice_after(bytes, offset));
    if (!sw_slice_is(sw_cursor_bytes(&in, MAGIC_BYTES), BATCH_MAGIC))
        return false;
    uint64_t size = sw_cursor_fixed64(&in);
    uint64_t stated_checksum = sw_cursor_fixed64(&in);
    *records = sw_cursor_bytes(&in, size);
    return !in.failed && records_match(*records, number, offset, stated_checksum);
}

static bool has_blank_sector(sw_slice bytes, size_t from, size_t until)
{
    static const uint8_t zeros[SECTOR_BYTES];
    for (size_t end; from < until; from = end) {
        end = SW_MIN(from - from % SECTOR_BYTES + SECTOR_BYTES, until);
        if (end - from >= sizeof(uint64_t) && memcmp(bytes.data + from, zeros, end - from) == 0)
            return true;
    }
    return false;
}

/* Whether the invalid bytes from `offset` on were once a whole batch. A torn one is cut short, or lacks sectors. */
static bool was_whole(sw_slice bytes, uint64_t number, size_t offset)
{
    sw_cursor in = sw_cursor_over(sw_slice_after(bytes, offset));
    bool has_magic = sw_slice_is(sw_cursor_bytes(&in, MAGIC_BYTES), BATCH_MAGIC);
    uint64_t size = sw_cursor_fixed64(&in);
    uint64_t checksum = sw_cursor_fixed64(&in);
    sw_slice rest = sw_slice_of(in.next, sw_cursor_left(&in));
    if (in.failed)
        return false;
    /* If its magic or its size is what changed, the checksum still knows it. */
    if (size > rest.size || !has_magic)
        return records_match(sw_slice_of(rest.data, SW_MIN(size, rest.size)), number, offset, checksum);
    return size > 0 && !has_blank_sector(bytes, offset, offset + BATCH_HEADER_BYTES + size);
}

/* The offset of the first valid batch from `offset` on, or the size of the bytes. */
static size_t find_batch(sw_slice bytes, uint64_t number, size_t offset, sw_slice *records)
{
    while (offset < bytes.size && !read_batch(bytes, number, offset, records)) {
        const uint8_t *magic = memmem(bytes.data + offset + 1, bytes.size - offset - 1, BATCH_MAGIC, MAGIC_BYTES);
        offset = magic ? (size_t)(magic - bytes.data) : bytes.size;
    }
    return offset;
}

static int read_at(const sw_files *files, const char *path, uint64_t offset, void *out, size_t size)
{
    int descriptor = -1;
    int code = files->open(files, path, SW_OPEN_READ, &descriptor);
    if (code == 0) {
        code = files->read(files, descriptor, offset, out, size);
        files->close(files, descriptor);
    }
    return code;
}

sw_status sw_journal_read(sw_journal_home home, sw_journal_place place, size_t size, sw_buffer *out, sw_error *error)
{
    sw_buffer_clear(out);
    if (!sw_buffer_reserve(out, size))
        return SW_FAIL_MEMORY(error);
    int code =
        read_at(home.files, sw_journal_file_path(home.data_directory, place.file).text, place.offset, out->data, size);
    if (code == ENOENT || code == ENODATA)
        return SW_FAIL(error, SW_ERR_CORRUPT, "it is missing");
    out->size = code == 0 ? size : 0;
    return sw_files_check(code, "read", "the journal", error);
}

/* What the opening of this file says about the size of the previous one. */
static sw_status read_opening(const sw_files *files, const char *data_directory, uint64_t number,
                              uint64_t *previous_size, sw_error *error)
{
    sw_path path = sw_journal_file_path(data_directory, number);
    uint8_t opening[OPENING_BYTES];
    *previous_size = SIZE_UNSTATED;
    int code = read_at(files, path.text, 0, opening, sizeof opening);
    sw_slice records;
    if (code == ENOENT || code == ENODATA ||
        (code == 0 && !read_batch(sw_slice_of(opening, sizeof opening), number, 0, &records)))
        return SW_OK;
    if (code != 0)
        return sw_files_check(code, "read", path.text, error);

    sw_cursor in = sw_cursor_over(sw_slice_after(records, 1));
    uint64_t version = sw_cursor_fixed64(&in);
    if (version > JOURNAL_VERSION)
        return SW_FAIL(error, SW_ERR_UNSUPPORTED,
                       "%s has format version %" PRIu64 ", and this release reads up to %d; use a newer one", path.text,
                       version, JOURNAL_VERSION);
    *previous_size = sw_cursor_fixed64(&in);
    return SW_OK;
}

static sw_status replay_batch(sw_journal_replay *replay, uint64_t number, size_t offset, sw_slice records,
                              sw_error *error)
{
    for (sw_cursor in = sw_cursor_over(records); sw_cursor_left(&in) > 0;) {
        sw_slice record = sw_cursor_sized(&in);
        size_t end = offset + BATCH_HEADER_BYTES + records.size - sw_cursor_left(&in);
        sw_journal_place place = {.file = number, .offset = end - record.size};
        sw_status status = record.size ? replay->record(replay->context, record, place, error) : SW_OK;
        replay->records += record.size > 0;
        if (status != SW_OK)
            sw_error_locate(error, "the batch at byte %zu", offset);
        if (status == SW_ERR_CORRUPT)
            replay->damage(replay->context, file_name(number).text, error->detail);
        else if (status != SW_OK)
            return status;
    }
    return SW_OK;
}

static void report_lost_bytes(sw_journal_replay *replay, uint64_t number, uint64_t from, uint64_t until)
{
    sw_error problem;
    sw_error_set(&problem, "bytes %" PRIu64 " to %" PRIu64 " are missing or fail their checksum", from, until);
    replay->damage(replay->context, file_name(number).text, problem.detail);
}

static sw_status replay_bytes(sw_journal_replay *replay, sw_slice bytes, sw_journal_file *file, uint64_t stated_size,
                              sw_error *error)
{
    bytes.size = SW_MIN(bytes.size, stated_size);
    sw_slice records;
    for (size_t offset; (offset = find_batch(bytes, file->number, file->size, &records)) < bytes.size;) {
        if (offset > file->size)
            report_lost_bytes(replay, file->number, file->size, offset);
        if (offset > 0)
            SW_TRY(replay_batch(replay, file->number, offset, records, error));
        file->size = offset + BATCH_HEADER_BYTES + records.size;
    }
    if (stated_size == SIZE_UNSTATED && was_whole(bytes, file->number, file->size))
        report_lost_bytes(replay, file->number, file->size, bytes.size);
    else if (stated_size == SIZE_UNSTATED)
        replay->torn_bytes += bytes.size - file->size;
    else if (file->size < stated_size)
        report_lost_bytes(replay, file->number, file->size, stated_size);
    return SW_OK;
}

static sw_status replay_file(const sw_files *files, const char *data_directory, sw_journal_replay *replay,
                             sw_journal_file *file, sw_error *error)
{
    uint64_t stated_size = 0;
    SW_TRY(read_opening(files, data_directory, file->number, &stated_size, error));
    SW_TRY(read_opening(files, data_directory, file->number + 1, &stated_size, error));
    sw_buffer bytes = {0};
    sw_status status = sw_files_read_all(files, sw_journal_file_path(data_directory, file->number).text, &bytes, error);
    if (status == SW_OK)
        status = replay_bytes(replay, sw_buffer_slice(&bytes), file, stated_size, error);
    sw_buffer_free(&bytes);
    return status;
}

sw_status sw_journal_replay_files(const sw_files *files, const char *data_directory, sw_journal_replay *replay,
                                  sw_journal_files *found, sw_error *error)
{
    sw_path directory = sw_path_make("%s/" SW_JOURNAL_DIRECTORY, data_directory);
    sw_key_set names = {0};
    sw_status status = sw_files_list(files, directory.text, &names, error);
    for (size_t i = 0; status == SW_OK && i < names.keys.count; i++) {
        const char *name = (const char *)names.keys.items[i].data;
        sw_journal_file file = {.number = strtoull(name, NULL, 10)};
        if (strcmp(strchr(file_name(file.number).text, '/') + 1, name) != 0)
            continue;
        status = replay_file(files, data_directory, replay, &file, error);
        if (file.size > 0 && found->count > 0 && found->items[found->count - 1].number + 1 != file.number)
            replay->damage(replay->context, file_name(file.number - 1).text, "it is missing");
        if (status == SW_OK && !SW_VEC_PUSH(found, file))
            status = SW_FAIL_MEMORY(error);
    }
    while (found->count > 0 && found->items[found->count - 1].size == 0)
        found->count--;
    sw_key_set_free(&names);
    return status;
}
