/* It uses malloc, so that failing the collector's allocations does not fail the disk. */
#include "simulated_disk.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"

#define ENTRIES_MAX 1024
#define NODES_MAX 4096
#define NOTHING 0
#define DIRECTORY (-1)

typedef struct {
    uint8_t *bytes;
    size_t size;
} content;

typedef struct {
    char path[200];
    int node; /* a position in `live` and `synced`, NOTHING or DIRECTORY */
    int synced_node;
} entry;

struct simulated_disk {
    sw_files files;
    pthread_mutex_t lock;
    entry entries[ENTRIES_MAX];
    size_t entry_count;
    content live[NODES_MAX];
    content synced[NODES_MAX];
    int64_t modified_ns[NODES_MAX];
    int node_count;
    size_t capacity;
    long calls_before_hook;
    void (*hook)(void *context);
    void *hook_context;
    long successes_left;
    long failures_left;
    bool failed;
};

static simulated_disk *enter(const sw_files *files)
{
    simulated_disk *disk = (simulated_disk *)files;
    pthread_mutex_lock(&disk->lock);
    void (*hook)(void *context) = disk->hook;
    if (hook && disk->calls_before_hook-- == 0) {
        disk->hook = NULL;
        pthread_mutex_unlock(&disk->lock);
        hook(disk->hook_context);
        pthread_mutex_lock(&disk->lock);
    }
    return disk;
}

static int leave(simulated_disk *disk, int code)
{
    pthread_mutex_unlock(&disk->lock);
    return code;
}

static bool fails(simulated_disk *disk)
{
    if (disk->failures_left == 0 || disk->successes_left-- > 0)
        return false;
    disk->failures_left--;
    return disk->failed = true;
}

static entry *entry_at(simulated_disk *disk, const char *path)
{
    for (size_t i = 0; i < disk->entry_count; i++) {
        if (strcmp(disk->entries[i].path, path) == 0)
            return &disk->entries[i];
    }
    if (disk->entry_count == ENTRIES_MAX)
        abort();
    entry *added = &disk->entries[disk->entry_count++];
    (void)snprintf(added->path, sizeof added->path, "%s", path);
    return added;
}

/* The entry's name if it lies directly in the directory, and otherwise NULL. */
static const char *name_within(const entry *found, const char *directory)
{
    size_t size = strlen(directory);
    size -= directory[size - 1] == '/';
    bool inside = strncmp(found->path, directory, size) == 0 && found->path[size] == '/';
    return inside && !strchr(found->path + size + 1, '/') ? found->path + size + 1 : NULL;
}

static void resize(content *file, size_t size)
{
    uint8_t *bytes = realloc(file->bytes, size + 1);
    if (!bytes)
        abort();
    if (size > file->size)
        memset(bytes + file->size, 0, size - file->size);
    *file = (content){.bytes = bytes, .size = size};
}

static void copy(content *to, const content *from)
{
    resize(to, from->size);
    if (from->size)
        memcpy(to->bytes, from->bytes, from->size);
}

static size_t used_bytes(const simulated_disk *disk)
{
    size_t bytes = 0;
    for (size_t i = 0; i < disk->entry_count; i++)
        bytes += disk->entries[i].node > 0 ? disk->live[disk->entries[i].node].size : 0;
    return bytes;
}

static int open_file(const sw_files *files, const char *path, sw_open_mode mode, int *file)
{
    simulated_disk *disk = enter(files);
    entry *found = entry_at(disk, path);
    if (mode != SW_OPEN_READ && fails(disk))
        return leave(disk, ENOSPC);
    if (found->node == NOTHING && mode == SW_OPEN_READ)
        return leave(disk, ENOENT);
    if (found->node == NOTHING && (found->node = ++disk->node_count) == NODES_MAX)
        abort();
    if (mode == SW_OPEN_REPLACE)
        resize(&disk->live[found->node], 0);
    *file = found->node;
    return leave(disk, 0);
}

static void close_file(const sw_files *files, int file)
{
    (void)files;
    (void)file;
}

static int size_of_file(const sw_files *files, int file, uint64_t *size)
{
    simulated_disk *disk = enter(files);
    *size = disk->live[file].size;
    return leave(disk, 0);
}

static int read_file(const sw_files *files, int file, uint64_t offset, void *out, size_t size)
{
    simulated_disk *disk = enter(files);
    if (offset + size > disk->live[file].size)
        return leave(disk, ENODATA);
    if (size)
        memcpy(out, disk->live[file].bytes + offset, size);
    return leave(disk, 0);
}

static int write_file(const sw_files *files, int file, uint64_t offset, sw_slice bytes)
{
    simulated_disk *disk = enter(files);
    bool failing = fails(disk);
    size_t size = failing ? bytes.size / 2 : bytes.size;
    size_t room = disk->capacity ? disk->capacity - SW_MIN(used_bytes(disk), disk->capacity) : SIZE_MAX;
    if (size > room) {
        size = room;
        failing = disk->failed = true;
    }
    disk->modified_ns[file] = sw_clock_now();
    resize(&disk->live[file], SW_MAX(disk->live[file].size, offset + size));
    if (size)
        memcpy(disk->live[file].bytes + offset, bytes.data, size);
    return leave(disk, failing ? ENOSPC : 0);
}

static int truncate_file(const sw_files *files, int file, uint64_t size)
{
    simulated_disk *disk = enter(files);
    if (fails(disk))
        return leave(disk, EIO);
    resize(&disk->live[file], size);
    return leave(disk, 0);
}

static int sync_file(const sw_files *files, int file)
{
    simulated_disk *disk = enter(files);
    if (fails(disk))
        return leave(disk, EIO);
    copy(&disk->synced[file], &disk->live[file]);
    return leave(disk, 0);
}

static int lock_file(const sw_files *files, int file)
{
    (void)files;
    (void)file;
    return 0;
}

/* Without `to`, it removes. */
static int rename_file(const sw_files *files, const char *from, const char *to)
{
    simulated_disk *disk = enter(files);
    entry *source = entry_at(disk, from);
    if (source->node == NOTHING)
        return leave(disk, ENOENT);
    if (fails(disk))
        return leave(disk, EIO);
    if (to)
        entry_at(disk, to)->node = source->node;
    source->node = NOTHING;
    return leave(disk, 0);
}

static int remove_file(const sw_files *files, const char *path)
{
    return rename_file(files, path, NULL);
}

static int make_directory(const sw_files *files, const char *path)
{
    simulated_disk *disk = enter(files);
    entry *found = entry_at(disk, path);
    if (found->node != NOTHING)
        return leave(disk, EEXIST);
    if (fails(disk))
        return leave(disk, ENOSPC);
    found->node = DIRECTORY;
    return leave(disk, 0);
}

static int sync_directory(const sw_files *files, const char *path)
{
    simulated_disk *disk = enter(files);
    if (fails(disk))
        return leave(disk, EIO);
    for (size_t i = 0; i < disk->entry_count; i++) {
        if (name_within(&disk->entries[i], path))
            disk->entries[i].synced_node = disk->entries[i].node;
    }
    return leave(disk, 0);
}

static int by_path(const void *a, const void *b)
{
    return strcmp(((const entry *)a)->path, ((const entry *)b)->path);
}

static int list_directory(const sw_files *files, const char *path, sw_key_set *names)
{
    simulated_disk *disk = enter(files);
    qsort(disk->entries, disk->entry_count, sizeof(entry), by_path);
    for (size_t i = 0; i < disk->entry_count; i++) {
        const char *name = name_within(&disk->entries[i], path);
        if (name && disk->entries[i].node != NOTHING && sw_key_set_add(names, sw_text(name)) == SW_NO_KEY)
            return leave(disk, ENOMEM);
    }
    return leave(disk, 0);
}

static int describe(const sw_files *files, const char *path, sw_file_facts *facts)
{
    simulated_disk *disk = enter(files);
    int node = entry_at(disk, path)->node;
    if (node == DIRECTORY)
        *facts = (sw_file_facts){.modified_ns = sw_clock_now(), .is_directory = true};
    else if (node != NOTHING)
        *facts = (sw_file_facts){.size = disk->live[node].size, .modified_ns = disk->modified_ns[node]};
    return leave(disk, node == NOTHING ? ENOENT : 0);
}

static int remove_directory(const sw_files *files, const char *path)
{
    simulated_disk *disk = enter(files);
    int code = entry_at(disk, path)->node == DIRECTORY ? 0 : ENOTDIR;
    for (size_t i = 0; i < disk->entry_count; i++) {
        if (disk->entries[i].node != NOTHING && name_within(&disk->entries[i], path))
            code = ENOTEMPTY;
    }
    leave(disk, 0);
    return code ? code : remove_file(files, path);
}

simulated_disk *disk_create(void)
{
    simulated_disk *disk = calloc(1, sizeof *disk);
    if (!disk)
        abort();
    disk->files = (sw_files){open_file,      close_file, size_of_file,     read_file,   write_file,     truncate_file,
                             sync_file,      lock_file,  rename_file,      remove_file, make_directory, sync_directory,
                             list_directory, describe,   remove_directory, NULL};
    pthread_mutex_init(&disk->lock, NULL);
    return disk;
}

void disk_destroy(simulated_disk *disk)
{
    for (int node = 1; node <= disk->node_count; node++) {
        free(disk->live[node].bytes);
        free(disk->synced[node].bytes);
    }
    free(disk);
}

const sw_files *disk_files(simulated_disk *disk)
{
    return &disk->files;
}

bool disk_fail_after(simulated_disk *disk, long successes, long failures)
{
    enter(&disk->files);
    bool failed = disk->failed;
    disk->failed = false;
    disk->successes_left = successes;
    disk->failures_left = failures;
    leave(disk, 0);
    return failed;
}

void disk_set_capacity(simulated_disk *disk, size_t bytes)
{
    enter(&disk->files);
    disk->capacity = bytes;
    leave(disk, 0);
}

static int measure_space(const sw_files *files, const char *path, sw_disk_space *space)
{
    (void)path;
    simulated_disk *disk = enter(files);
    *space = (sw_disk_space){disk->capacity, disk->capacity - SW_MIN(used_bytes(disk), disk->capacity)};
    return leave(disk, 0);
}

void disk_tell_space(simulated_disk *disk)
{
    disk->files.space = measure_space;
}

bool disk_interrupt_after(simulated_disk *disk, long calls, void (*hook)(void *context), void *context)
{
    pthread_mutex_lock(&disk->lock);
    bool happened = disk->calls_before_hook < 0;
    disk->calls_before_hook = calls;
    disk->hook = hook;
    disk->hook_context = context;
    leave(disk, 0);
    return happened;
}

void disk_lose_content(simulated_disk *disk)
{
    for (int node = 1; node <= disk->node_count; node++)
        copy(&disk->live[node], &disk->synced[node]);
}

void disk_lose_power(simulated_disk *disk)
{
    disk_lose_content(disk);
    /* In this order a directory comes before what it holds, and takes that with it if it is lost. */
    qsort(disk->entries, disk->entry_count, sizeof(entry), by_path);
    for (size_t i = 0; i < disk->entry_count; i++) {
        disk->entries[i].node = disk->entries[i].synced_node;
        for (size_t j = i + 1; disk->entries[i].node == NOTHING && j < disk->entry_count; j++) {
            if (name_within(&disk->entries[j], disk->entries[i].path))
                disk->entries[j].synced_node = NOTHING;
        }
    }
}

uint8_t *disk_file(simulated_disk *disk, const char *part, size_t index, size_t *size)
{
    for (size_t i = 0; i < disk->entry_count; i++) {
        const entry *found = &disk->entries[i];
        if (found->node > 0 && strstr(found->path, part) && index-- == 0) {
            *size = disk->live[found->node].size;
            return disk->live[found->node].bytes ? disk->live[found->node].bytes : (uint8_t *)"";
        }
    }
    return NULL;
}

size_t disk_count_files(simulated_disk *disk, const char *part)
{
    size_t count = 0;
    while (disk_file(disk, part, count, &(size_t){0}))
        count++;
    return count;
}
