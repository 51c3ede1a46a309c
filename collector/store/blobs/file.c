#include "store/blobs/file.h"

#include <endian.h>
#include <inttypes.h>

#include "base/hash.h"

#define MAGIC "SWBLOB\0"
#define VERSION SW_FORMAT_VERSION

typedef struct {
    char magic[8];
    uint32_t version;
    uint32_t owner;
    uint64_t arrival_ns;
    uint64_t content_checksum;
    uint64_t checksum;
} stored_header;

static uint64_t checksum_of(const stored_header *header)
{
    return htole64(sw_checksum(sw_slice_of(header, offsetof(stored_header, checksum))));
}

sw_status sw_blob_file_write(const sw_files *files, const char *path, sw_slice content, int64_t arrival_ns,
                             uint32_t owner, sw_error *error)
{
    stored_header header = {
        MAGIC, htole32(VERSION), htole32(owner), htole64((uint64_t)arrival_ns), htole64(sw_checksum(content)), 0};
    header.checksum = checksum_of(&header);
    sw_path unfinished = sw_path_make("%s" SW_UNFINISHED_SUFFIX, path);
    int file = -1;
    SW_TRY(sw_files_check(files->open(files, unfinished.text, SW_OPEN_REPLACE, &file), "create", path, error));
    int code = files->write(files, file, 0, sw_slice_of(&header, sizeof header));
    if (code == 0 && content.size)
        code = files->write(files, file, sizeof header, content);
    if (code == 0)
        return sw_files_publish(files, file, path, error);
    files->close(files, file);
    files->remove(files, unfinished.text);
    return sw_files_check(code, "write", path, error);
}

static sw_status read_open(const sw_files *files, int file, const char *path, sw_blob_header *header,
                           sw_buffer *content, sw_error *error)
{
    stored_header stored;
    uint64_t file_size = 0;
    SW_TRY(sw_files_check(files->size(files, file, &file_size), "measure", path, error));
    if (file_size < sizeof stored)
        return SW_FAIL(error, SW_ERR_CORRUPT, "it is cut short");
    header->size = file_size - sizeof stored;
    SW_TRY(sw_files_check(files->read(files, file, 0, &stored, sizeof stored), "read", path, error));
    if (memcmp(stored.magic, MAGIC, sizeof stored.magic) != 0 || stored.checksum != checksum_of(&stored))
        return SW_FAIL(error, SW_ERR_CORRUPT, "its header's checksum does not match");
    if (le32toh(stored.version) > VERSION)
        return SW_FAIL(error, SW_ERR_UNSUPPORTED,
                       "%s has format version %" PRIu32 ", and this release reads up to %d; use a newer one", path,
                       le32toh(stored.version), VERSION);
    header->arrival_ns = (int64_t)le64toh(stored.arrival_ns);
    header->owner = le32toh(stored.owner);
    header->checksum = le64toh(stored.content_checksum);
    if (!content)
        return SW_OK;

    sw_buffer_clear(content);
    if (!sw_buffer_reserve(content, header->size))
        return SW_FAIL_MEMORY(error);
    SW_TRY(sw_files_check(files->read(files, file, sizeof stored, content->data, header->size), "read", path, error));
    if (sw_checksum(sw_slice_of(content->data, header->size)) != header->checksum)
        return SW_FAIL(error, SW_ERR_CORRUPT, "its checksum does not match");
    content->size = header->size;
    return SW_OK;
}

sw_status sw_blob_file_read(const sw_files *files, const char *path, sw_blob_header *header, sw_buffer *content,
                            sw_error *error)
{
    *header = (sw_blob_header){0};
    int file = -1;
    SW_TRY(sw_files_check(files->open(files, path, SW_OPEN_READ, &file), "open", path, error));
    sw_status status = read_open(files, file, path, header, content, error);
    files->close(files, file);
    return status;
}

sw_status sw_blob_file_read_start(const sw_files *files, const char *path, void *out, size_t size, sw_error *error)
{
    int file = -1;
    SW_TRY(sw_files_check(files->open(files, path, SW_OPEN_READ, &file), "open", path, error));
    int code = files->read(files, file, sizeof(stored_header), out, size);
    files->close(files, file);
    return sw_files_check(code, "read", path, error);
}
