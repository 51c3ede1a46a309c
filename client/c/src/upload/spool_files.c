#include "upload/spool_files.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/result.h"

#define NAME_BYTES_MAX 128
#define FILE_BYTES_MAX ((off_t)16 << 20)

static const char *const kind_names[SW_SPOOL_KIND_COUNT] = {"batch", "crash", "draft", "process", "temporary"};

static bool make_directories(char *path)
{
    if (mkdir(path, 0700) != 0 && errno == ENOENT) {
        for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
            *slash = '\0';
            mkdir(path, 0700);
            *slash = '/';
        }
    }
    return (mkdir(path, 0700) == 0 || errno == EEXIST) && access(path, R_OK | W_OK | X_OK) == 0;
}

static bool make_below(sw_spool_path *path, const char *variable, const char *rest)
{
    const char *base = secure_getenv(variable);
    return base && *base == '/' && snprintf(path->text, sizeof path->text, "%s/%s", base, rest) < PATH_MAX &&
           make_directories(path->text);
}

static bool make_default(sw_spool_path *path)
{
    if (make_below(path, "XDG_STATE_HOME", "stackwell/spool") ||
        make_below(path, "HOME", ".local/state/stackwell/spool"))
        return true;
    /* Anyone could have taken this name first. */
    snprintf(path->text, sizeof path->text, "/tmp/stackwell-spool-%u", (unsigned)geteuid());
    struct stat status;
    if (!make_directories(path->text) || lstat(path->text, &status) != 0)
        return false;
    errno = EPERM;
    return S_ISDIR(status.st_mode) && status.st_uid == geteuid() && !(status.st_mode & (S_IWGRP | S_IWOTH));
}

sw_result sw_spool_directory_make(const sw_options *options, char **directory)
{
    const char *given = options->texts[SW_OPTION_SPOOL_DIR];
    sw_spool_path path;
    snprintf(path.text, sizeof path.text, "%s", given ? given : "");
    *directory = (given ? make_directories(path.text) : make_default(&path)) ? realpath(path.text, NULL) : NULL;
    if (*directory && strlen(*directory) < PATH_MAX - NAME_BYTES_MAX)
        return SW_RESULT_OK;
    const char *reason = strerror(*directory ? ENAMETOOLONG : errno);
    free(*directory);
    *directory = NULL;
    return SW_FAILURE(given ? SW_RESULT_INVALID : SW_RESULT_NO_RESOURCES,
                      "spool_dir (STACKWELL_SPOOL_DIR): cannot use %.300s: %s", path.text, reason);
}

/* FNV-1a, which stays the same from one version to the next. */
uint64_t sw_spool_destination(const sw_options *options)
{
    static const sw_option parts[] = {SW_OPTION_SERVER, SW_OPTION_TOKEN, SW_OPTION_SERVICE};
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    for (size_t part = 0; part < sizeof parts / sizeof *parts; part++) {
        const char *text = options->texts[parts[part]] ? options->texts[parts[part]] : "";
        do
            hash = (hash ^ (uint8_t)*text) * UINT64_C(0x100000001b3);
        while (*text++);
    }
    return hash;
}

sw_spool_path sw_spool_file_path(const char *directory, const sw_spool_file *file)
{
    sw_spool_path path;
    snprintf(path.text, sizeof path.text,
             "%s/%016" PRIx64 "-%" PRIx64 "-%" PRIx64 "-%" PRIx64 "-%" PRIx64 "-%" PRIx64 ".%s", directory,
             file->owner.destination, file->owner.started_unix_ns, file->owner.process_id, file->time_unix_ns,
             file->size, file->samples, kind_names[file->kind]);
    return path;
}

static bool parse_name(const char *name, sw_spool_file *file)
{
    uint64_t *numbers[] = {&file->owner.destination,
                           &file->owner.started_unix_ns,
                           &file->owner.process_id,
                           &file->time_unix_ns,
                           &file->size,
                           &file->samples};
    size_t count = sizeof numbers / sizeof *numbers;
    for (size_t at = 0; at < count; at++) {
        size_t digits = strspn(name, "0123456789abcdef");
        if (!digits || digits > 16 || name[digits] != (at + 1 < count ? '-' : '.'))
            return false;
        *numbers[at] = strtoull(name, NULL, 16);
        name += digits + 1;
    }
    for (file->kind = 0; file->kind < SW_SPOOL_KIND_COUNT; file->kind++) {
        if (strcmp(name, kind_names[file->kind]) == 0)
            return file->size <= FILE_BYTES_MAX;
    }
    return false;
}

static int compare_files(const void *left_pointer, const void *right_pointer)
{
    const sw_spool_file *left = left_pointer;
    const sw_spool_file *right = right_pointer;
    if ((left->kind == SW_SPOOL_CRASH) != (right->kind == SW_SPOOL_CRASH))
        return left->kind == SW_SPOOL_CRASH ? 1 : -1;
    return (left->time_unix_ns > right->time_unix_ns) - (left->time_unix_ns < right->time_unix_ns);
}

sw_bytes sw_spool_files_list(const char *directory)
{
    sw_bytes files = {0};
    DIR *listing = opendir(directory);
    if (!listing)
        return files;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        sw_spool_file file;
        if (parse_name(entry->d_name, &file))
            sw_bytes_append(&files, &file, sizeof file);
    }
    closedir(listing);
    if (files.size)
        qsort(files.data, files.size / sizeof(sw_spool_file), sizeof(sw_spool_file), compare_files);
    return files;
}

bool sw_spool_owners_equal(const sw_spool_owner *left, const sw_spool_owner *right)
{
    return memcmp(left, right, sizeof *left) == 0;
}

bool sw_spool_file_read(int descriptor, sw_bytes *contents)
{
    struct stat status;
    if (fstat(descriptor, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size > FILE_BYTES_MAX)
        return false;
    void *room = sw_bytes_extend(contents, (size_t)status.st_size);
    return room && pread(descriptor, room, (size_t)status.st_size, 0) == status.st_size;
}
