/* The file seam, on the operating system. */
#include "base/files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/clock.h"

static int outcome(long result)
{
    return result < 0 ? errno : 0;
}

static int open_file(const sw_files *files, const char *path, sw_open_mode mode, int *file)
{
    static const int flags[] = {[SW_OPEN_READ] = O_RDONLY,
                                [SW_OPEN_REPLACE] = O_WRONLY | O_CREAT | O_TRUNC,
                                [SW_OPEN_UPDATE] = O_RDWR | O_CREAT};
    (void)files;
    *file = open(path, flags[mode] | O_CLOEXEC, 0640);
    return outcome(*file);
}

static void close_file(const sw_files *files, int file)
{
    (void)files;
    close(file);
}

static int size_of_file(const sw_files *files, int file, uint64_t *size)
{
    (void)files;
    struct stat facts;
    if (fstat(file, &facts) < 0)
        return errno;
    *size = (uint64_t)facts.st_size;
    return 0;
}

static int read_file(const sw_files *files, int file, uint64_t offset, void *out, size_t size)
{
    (void)files;
    for (size_t done = 0; done < size;) {
        ssize_t count = pread(file, (uint8_t *)out + done, size - done, (off_t)(offset + done));
        if (count == 0)
            return ENODATA;
        if (count < 0 && errno != EINTR)
            return errno;
        done += (size_t)SW_MAX(count, 0);
    }
    return 0;
}

static int write_file(const sw_files *files, int file, uint64_t offset, sw_slice bytes)
{
    (void)files;
    for (size_t done = 0; done < bytes.size;) {
        ssize_t count = pwrite(file, bytes.data + done, bytes.size - done, (off_t)(offset + done));
        if (count < 0 && errno != EINTR)
            return errno;
        done += (size_t)SW_MAX(count, 0);
    }
    return 0;
}

static int truncate_file(const sw_files *files, int file, uint64_t size)
{
    (void)files;
    return outcome(ftruncate(file, (off_t)size));
}

static int sync_file(const sw_files *files, int file)
{
    (void)files;
    return outcome(fdatasync(file));
}

static int lock_file(const sw_files *files, int file)
{
    (void)files;
    return outcome(flock(file, LOCK_EX | LOCK_NB));
}

static int rename_file(const sw_files *files, const char *from, const char *to)
{
    (void)files;
    return outcome(rename(from, to));
}

static int remove_file(const sw_files *files, const char *path)
{
    (void)files;
    return outcome(unlink(path));
}

static int make_directory(const sw_files *files, const char *path)
{
    (void)files;
    return outcome(mkdir(path, 0750));
}

static int sync_directory(const sw_files *files, const char *path)
{
    (void)files;
    int directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (directory < 0)
        return errno;
    int code = outcome(fsync(directory));
    close(directory);
    return code;
}

static int in_byte_order(const struct dirent **a, const struct dirent **b)
{
    return strcmp((*a)->d_name, (*b)->d_name);
}

static int list_directory(const sw_files *files, const char *path, sw_key_set *names)
{
    (void)files;
    struct dirent **entries = NULL;
    int count = scandir(path, &entries, NULL, in_byte_order);
    int code = outcome(count);
    for (int i = 0; i < count; i++) {
        sw_slice name = sw_text(entries[i]->d_name);
        if (!sw_slice_is(name, ".") && !sw_slice_is(name, "..") && sw_key_set_add(names, name) == SW_NO_KEY)
            code = ENOMEM;
        free(entries[i]);
    }
    free((void *)entries);
    return code;
}

static int describe(const sw_files *files, const char *path, sw_file_facts *facts)
{
    (void)files;
    struct stat found;
    if (stat(path, &found) < 0)
        return errno;
    int64_t seconds = SW_MAX(SW_MIN(found.st_mtim.tv_sec, INT64_MAX / SW_SECOND - 1), 0);
    *facts =
        (sw_file_facts){(uint64_t)found.st_size, seconds * SW_SECOND + found.st_mtim.tv_nsec, S_ISDIR(found.st_mode)};
    return 0;
}

static int remove_directory(const sw_files *files, const char *path)
{
    (void)files;
    return outcome(rmdir(path));
}

static int measure_space(const sw_files *files, const char *path, sw_disk_space *space)
{
    (void)files;
    struct statvfs found;
    if (statvfs(path, &found) < 0)
        return errno;
    bool has_inodes = found.f_files == 0 || found.f_favail > 0; /* some file systems do not count them */
    *space = (sw_disk_space){found.f_blocks * found.f_frsize, has_inodes ? found.f_bavail * found.f_frsize : 0};
    return 0;
}

const sw_files sw_real_files = {
    .open = open_file,
    .close = close_file,
    .size = size_of_file,
    .read = read_file,
    .write = write_file,
    .truncate = truncate_file,
    .sync = sync_file,
    .lock = lock_file,
    .rename = rename_file,
    .remove = remove_file,
    .make_directory = make_directory,
    .sync_directory = sync_directory,
    .list = list_directory,
    .describe = describe,
    .remove_directory = remove_directory,
    .space = measure_space,
};
