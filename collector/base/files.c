#include "base/files.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/cursor.h"
#include "base/hash.h"

#define MAGIC_BYTES 8
#define HEADER_BYTES 16
#define CHECKSUM_BYTES 8

sw_path sw_path_make(const char *format, ...)
{
    sw_path path;
    va_list arguments;
    va_start(arguments, format);
    if ((size_t)vsnprintf(path.text, sizeof path.text, format, arguments) >= sizeof path.text)
        path.text[0] = '\0';
    va_end(arguments);
    return path;
}

sw_status sw_files_check(int code, const char *verb, const char *path, sw_error *error)
{
    if (code == 0)
        return SW_OK;
    char reason[128];
    sw_error_set(error, "cannot %s %s: %s", verb, path, strerror_r(code, reason, sizeof reason));
    if (code == ENOENT)
        return SW_ERR_NOT_FOUND;
    return code == ENOMEM ? SW_ERR_MEMORY : SW_ERR_IO;
}

bool sw_name_ends_with(const char *name, const char *suffix)
{
    return sw_slice_ends_with(sw_text(name), suffix);
}

bool sw_files_exists(const sw_files *files, const char *path)
{
    int file = -1;
    if (files->open(files, path, SW_OPEN_READ, &file) != 0)
        return false;
    files->close(files, file);
    return true;
}

sw_status sw_files_list(const sw_files *files, const char *path, sw_key_set *names, sw_error *error)
{
    int code = files->list(files, path, names);
    return sw_files_check(code == ENOENT || code == ENOTDIR ? 0 : code, "list", path, error);
}

static sw_status sync_parent(const sw_files *files, const char *path, sw_error *error)
{
    const char *slash = strrchr(path, '/');
    sw_path parent = slash ? sw_path_make("%.*s", (int)SW_MAX(slash - path, 1), path) : sw_path_make(".");
    return sw_files_check(files->sync_directory(files, parent.text), "sync", parent.text, error);
}

sw_status sw_files_make_directories(const sw_files *files, const char *path, sw_error *error)
{
    size_t size = strlen(path);
    for (size_t end = 1; end <= size; end++) {
        if ((end < size && path[end] != '/') || path[end - 1] == '/')
            continue;
        sw_path part = sw_path_make("%.*s", (int)end, path);
        int code = files->make_directory(files, part.text);
        if (code != EEXIST)
            SW_TRY(sw_files_check(code, "create the directory", part.text, error));
        /* The last one may exist only in memory, made by an attempt whose sync failed. Its parent may also be one
         * that we may pass through but not read, and then it is not ours to sync. */
        sw_status status = code == 0 || end == size ? sync_parent(files, part.text, error) : SW_OK;
        if (status != SW_OK && (code == 0 || files->sync_directory(files, sw_path_make("%s/..", path).text) != EACCES))
            return status;
    }
    return SW_OK;
}

sw_status sw_files_read_all(const sw_files *files, const char *path, sw_buffer *out, sw_error *error)
{
    int file = -1;
    SW_TRY(sw_files_check(files->open(files, path, SW_OPEN_READ, &file), "open", path, error));
    uint64_t size = 0;
    int code = files->size(files, file, &size);
    if (code == 0)
        code = sw_buffer_reserve(out, size) ? files->read(files, file, 0, out->data + out->size, size) : ENOMEM;
    if (code == 0)
        out->size += size;
    files->close(files, file);
    return sw_files_check(code, "read", path, error);
}

sw_status sw_files_publish(const sw_files *files, int file, const char *path, sw_error *error)
{
    sw_path unfinished = sw_path_make("%s" SW_UNFINISHED_SUFFIX, path);
    sw_status status = sw_files_check(files->sync(files, file), "sync", unfinished.text, error);
    files->close(files, file);
    if (status == SW_OK)
        status = sw_files_check(files->rename(files, unfinished.text, path), "rename", unfinished.text, error);
    if (status != SW_OK) {
        files->remove(files, unfinished.text);
        return status;
    }
    return sync_parent(files, path, error);
}

void sw_envelope_wrap(const char magic[8], uint64_t version, sw_slice content, sw_buffer *out)
{
    sw_buffer_reserve(out, HEADER_BYTES + content.size + CHECKSUM_BYTES);
    sw_buffer_put(out, sw_slice_of(magic, MAGIC_BYTES));
    sw_buffer_put_fixed64(out, version);
    sw_buffer_put(out, content);
    sw_buffer_put_fixed64(out, sw_checksum(sw_buffer_slice(out)));
}

sw_status sw_envelope_unwrap(sw_slice bytes, const char magic[8], uint64_t version, sw_slice *content, sw_error *error)
{
    sw_cursor in = sw_cursor_over(bytes);
    sw_slice found_magic = sw_cursor_bytes(&in, MAGIC_BYTES);
    uint64_t found_version = sw_cursor_fixed64(&in);
    *content = sw_cursor_bytes(&in, sw_cursor_left(&in) - CHECKSUM_BYTES);
    uint64_t checksum = sw_cursor_fixed64(&in);
    if (in.failed || !sw_slice_equal(found_magic, sw_slice_of(magic, MAGIC_BYTES)) ||
        checksum != sw_checksum(sw_slice_of(bytes.data, bytes.size - CHECKSUM_BYTES)))
        return SW_FAIL(error, SW_ERR_CORRUPT, "its checksum does not match");
    if (found_version > version)
        return SW_FAIL(error, SW_ERR_UNSUPPORTED,
                       "it has format version %" PRIu64 ", and this release reads up to %" PRIu64 "; use a newer one",
                       found_version, version);
    return SW_OK;
}

uint64_t sw_envelope_version(sw_slice bytes)
{
    sw_cursor in = sw_cursor_over(bytes);
    sw_cursor_bytes(&in, MAGIC_BYTES);
    return sw_cursor_fixed64(&in);
}

sw_status sw_files_save(const sw_files *files, const char *path, const char magic[8], uint64_t version,
                        sw_slice content, sw_error *error)
{
    sw_buffer bytes = {0};
    sw_envelope_wrap(magic, version, content, &bytes);
    sw_path unfinished = sw_path_make("%s" SW_UNFINISHED_SUFFIX, path);
    int file = -1;
    int code = bytes.failed ? ENOMEM : files->open(files, unfinished.text, SW_OPEN_REPLACE, &file);
    if (code == 0 && (code = files->write(files, file, 0, sw_buffer_slice(&bytes))) != 0) {
        files->close(files, file);
        files->remove(files, unfinished.text);
    }
    sw_buffer_free(&bytes);
    SW_TRY(sw_files_check(code, "write", unfinished.text, error));
    return sw_files_publish(files, file, path, error);
}

sw_status sw_files_load(const sw_files *files, const char *path, const char magic[8], uint64_t version,
                        sw_buffer *content, sw_error *error)
{
    SW_TRY(sw_files_read_all(files, path, content, error));
    sw_slice inside;
    SW_TRY_AT(sw_envelope_unwrap(sw_buffer_slice(content), magic, version, &inside, error), error, "%s", path);
    memmove(content->data, inside.data, inside.size);
    content->size = inside.size;
    return SW_OK;
}
