#include "pack.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tool.h"

typedef struct {
    size_t offset;
    size_t target_size;
    size_t body_size;
} index_entry;

static size_t entry_offset(size_t number)
{
    return sizeof(size_t) + number * sizeof(index_entry);
}

static void write_at(const pack *uploads, size_t offset, sw_slice bytes)
{
    if (pwrite(uploads->file, bytes.data, bytes.size, (off_t)offset) != (ssize_t)bytes.size)
        die("cannot write the uploads: %s", strerror(errno));
}

void pack_create(pack *uploads, const char *path, size_t count)
{
    *uploads = (pack){.file = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0600), .count = count};
    if (uploads->file < 0)
        die("%s: %s", path, strerror(errno));
    uploads->end = entry_offset(count);
    write_at(uploads, 0, sw_slice_of(&count, sizeof count));
}

void pack_put(pack *uploads, size_t number, packed_upload upload)
{
    size_t offset = atomic_fetch_add(&uploads->end, upload.target.size + upload.body.size);
    index_entry entry = {offset, upload.target.size, upload.body.size};
    write_at(uploads, entry_offset(number), sw_slice_of(&entry, sizeof entry));
    write_at(uploads, offset, upload.target);
    write_at(uploads, offset + upload.target.size, upload.body);
    uploads->body_bytes += upload.body.size;
}

void pack_finish(pack *uploads, sw_json_writer *reply)
{
    close(uploads->file);
    sw_json_put_integer(reply, "uploads", uploads->count);
    sw_json_put_integer(reply, "body_bytes", uploads->body_bytes);
}

void pack_open(pack *uploads, const char *path)
{
    *uploads = (pack){.file = open(path, O_RDONLY)};
    struct stat facts;
    if (uploads->file < 0 || fstat(uploads->file, &facts) != 0)
        die("%s: %s", path, strerror(errno));
    uploads->mapped = mmap(NULL, (size_t)facts.st_size, PROT_READ, MAP_SHARED | MAP_POPULATE, uploads->file, 0);
    if (uploads->mapped == MAP_FAILED)
        die("%s: %s", path, strerror(errno));
    memcpy(&uploads->count, uploads->mapped, sizeof uploads->count);
}

packed_upload pack_get(const pack *uploads, size_t number)
{
    index_entry entry;
    memcpy(&entry, uploads->mapped + entry_offset(number), sizeof entry);
    const uint8_t *target = uploads->mapped + entry.offset;
    return (packed_upload){sw_slice_of(target, entry.target_size),
                           sw_slice_of(target + entry.target_size, entry.body_size)};
}
