#include "supervise/descendants.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/shm.h>

#include "upload/uploader.h"

#define NOTICE_SIZE 1

/* Of /proc/PID/stat, counted from 1: the process's user and system time, and those of the children it has waited for.
 */
#define FIRST_TIME_FIELD 14
#define LAST_TIME_FIELD 17

static int64_t waited_for_cpu_ns(void)
{
    struct rusage usage = {0};
    getrusage(RUSAGE_CHILDREN, &usage);
    return (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * SW_SECOND +
           (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * 1000;
}

static _Atomic uint8_t *map_notice(int segment)
{
    void *start = shmat(segment, NULL, 0);
    return (intptr_t)start == -1 ? NULL : start;
}

bool sw_descendants_begin(sw_descendants *descendants, char address[SW_AREA_ADDRESS_SIZE])
{
    int segment = shmget(IPC_PRIVATE, NOTICE_SIZE, 0666);
    if (segment < 0)
        return false;
    *descendants = (sw_descendants){map_notice(segment), waited_for_cpu_ns()};
    shmctl(segment, IPC_RMID, NULL);
    if (descendants->notice)
        snprintf(address + strlen(address), SW_AREA_ADDRESS_SIZE - strlen(address), SW_NOTICE_MARK "%d", segment);
    return descendants->notice != NULL;
}

void sw_descendants_free(sw_descendants *descendants)
{
    if (descendants->notice)
        shmdt((void *)descendants->notice);
    descendants->notice = NULL;
}

void sw_descendants_give_notice(void)
{
    const char *address = secure_getenv(SW_SUPERVISOR_VARIABLE);
    const char *mark = address ? strstr(address, SW_NOTICE_MARK) : NULL;
    if (!mark)
        return;
    int segment = (int)strtol(mark + 1, NULL, 10);
    /* The supervisor may be gone, and the number another program's. */
    struct shmid_ds status;
    if (shmctl(segment, IPC_STAT, &status) != 0 || status.shm_segsz != NOTICE_SIZE ||
        !(status.shm_perm.mode & SHM_DEST))
        return;
    sw_descendants theirs = {.notice = map_notice(segment)};
    if (theirs.notice)
        *theirs.notice = true;
    sw_descendants_free(&theirs);
}

static int64_t read_ticks(const char *directory)
{
    char text[1024];
    snprintf(text, sizeof text, "%s/stat", directory);
    FILE *file = fopen(text, "re");
    if (!file)
        return 0;
    text[fread(text, 1, sizeof text - 1, file)] = '\0';
    fclose(file);
    int64_t ticks = 0;
    const char *at = strrchr(text, ')'); /* the second field is a name, which may hold anything */
    for (int field = 3; at && field <= LAST_TIME_FIELD && (at = strchr(at + 1, ' ')); field++)
        ticks += field >= FIRST_TIME_FIELD ? strtoll(at, NULL, 10) : 0;
    return ticks;
}

/* Leaves out those that `ids` has between those offsets: when a thread ends, its children move to another's list. */
static void list_thread_children(const char *path, sw_bytes *ids, size_t known_from, size_t known_to)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return;
    for (char word[16]; fscanf(file, "%15s", word) == 1;) {
        pid_t id = (pid_t)strtol(word, NULL, 10);
        size_t at = known_from;
        while (at < known_to && ((const pid_t *)ids->data)[at / sizeof id] != id)
            at += sizeof id;
        if (at == known_to)
            sw_bytes_append(ids, &id, sizeof id);
    }
    fclose(file);
}

static void list_threads(const char *directory, sw_bytes *ids)
{
    char path[48];
    snprintf(path, sizeof path, "%s/task", directory);
    DIR *threads = opendir(path);
    if (!threads)
        return;
    for (const struct dirent *thread; (thread = readdir(threads));) {
        pid_t id = (pid_t)strtol(thread->d_name, NULL, 10);
        if (id)
            sw_bytes_append(ids, &id, sizeof id);
    }
    closedir(threads);
}

static void list_children(const char *directory, sw_bytes *ids)
{
    sw_bytes threads = {0};
    list_threads(directory, &threads);
    size_t first = ids->size;
    for (size_t at = 0; at < threads.size / sizeof(pid_t); at++) {
        char path[96];
        snprintf(path, sizeof path, "%s/task/%d/children", directory, (int)((const pid_t *)threads.data)[at]);
        list_thread_children(path, ids, first, ids->size);
    }
    sw_bytes_free(&threads);
}

void sw_list_threads(pid_t id, sw_bytes *ids)
{
    char directory[32];
    snprintf(directory, sizeof directory, "/proc/%d", (int)id);
    list_threads(directory, ids);
}

void sw_list_children(pid_t id, sw_bytes *ids)
{
    char directory[32];
    snprintf(directory, sizeof directory, "/proc/%d", (int)id);
    list_children(directory, ids);
}

/* A process that ends leaves its time and its children to those above it, so reading from the top counts none twice. */
int64_t sw_descendants_cpu_ns(const sw_descendants *descendants)
{
    if (*descendants->notice)
        return 0;
    int64_t cpu_ns = waited_for_cpu_ns() - descendants->earlier_cpu_ns;
    int64_t tick_ns = SW_SECOND / sysconf(_SC_CLK_TCK);
    sw_bytes ids = {0};
    list_children("/proc/self", &ids);
    for (size_t at = 0; at < ids.size / sizeof(pid_t); at++) {
        char directory[32];
        snprintf(directory, sizeof directory, "/proc/%d", (int)((const pid_t *)ids.data)[at]);
        cpu_ns += read_ticks(directory) * tick_ns;
        list_children(directory, &ids);
    }
    sw_bytes_free(&ids);
    return *descendants->notice ? 0 : cpu_ns;
}
