#include "attach/process_root.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define LINKS_MAX 8

/* Opens the next name of `rest` in `directory`, and removes it. A link's text takes its place instead, and the
 * directory to go on from is returned. */
static int take_step(int root, int directory, char rest[PATH_MAX], int *links_left)
{
    char name[PATH_MAX];
    const char *start = rest + strspn(rest, "/");
    size_t size = strcspn(start, "/");
    snprintf(name, sizeof name, "%.*s", (int)size, start);
    memmove(rest, start + size, strlen(start + size) + 1);

    struct stat top;
    struct stat here;
    if (strcmp(name, "..") == 0 && (fstat(root, &top) != 0 || fstat(directory, &here) != 0 ||
                                    (top.st_dev == here.st_dev && top.st_ino == here.st_ino)))
        return fcntl(root, F_DUPFD_CLOEXEC, 0);
    char link[PATH_MAX];
    ssize_t link_size = readlinkat(directory, name, link, sizeof link);
    if (link_size <= 0)
        return openat(directory, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (--*links_left < 0 || (size_t)link_size + strlen(rest) >= PATH_MAX)
        return -1;
    memmove(rest + link_size, rest, strlen(rest) + 1);
    memcpy(rest, link, (size_t)link_size);
    return fcntl(*link == '/' ? root : directory, F_DUPFD_CLOEXEC, 0);
}

/* openat2 would do this, but only from Linux 5.6 on. */
int sw_process_root_find(pid_t process_id, const char *path)
{
    char rest[PATH_MAX];
    snprintf(rest, sizeof rest, "/proc/%d/root", (int)process_id);
    int root = open(rest, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (root < 0)
        return -1;
    int found = snprintf(rest, sizeof rest, "%s", path) < PATH_MAX ? fcntl(root, F_DUPFD_CLOEXEC, 0) : -1;
    for (int links_left = LINKS_MAX; found >= 0 && rest[strspn(rest, "/")];) {
        int directory = found;
        found = take_step(root, directory, rest, &links_left);
        close(directory);
    }
    close(root);
    return found;
}

int sw_open_if_regular(int found)
{
    if (found < 0)
        return -1;
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", found);
    struct stat status;
    int file =
        fstat(found, &status) == 0 && S_ISREG(status.st_mode) ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    close(found);
    return file;
}
