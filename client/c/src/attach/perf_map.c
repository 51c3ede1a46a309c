#include "attach/perf_map.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "attach/process_root.h"
#include "record/process_status.h"

static void open_directory(sw_perf_map *map, pid_t process_id)
{
    sw_process_status status = sw_process_status_read(process_id);
    map->directory = status.inner_id ? sw_process_root_find(process_id, "/tmp") : -1;
    map->has_directory = map->directory >= 0;
    map->inner_id = status.inner_id;
    map->user = status.user;
}

static void read_last_bytes(const sw_perf_map *map, int file, char bytes[sizeof map->last_bytes])
{
    size_t size = map->symbols.text_size < sizeof map->last_bytes ? map->symbols.text_size : sizeof map->last_bytes;
    memset(bytes, 0, sizeof map->last_bytes);
    (void)!pread(file, bytes, size, (off_t)(map->symbols.text_size - size));
}

/* Node and Python append to the file, while Java writes it anew. */
static void read_changes(sw_perf_map *map, int file)
{
    char found[sizeof map->last_bytes];
    read_last_bytes(map, file, found);
    if (memcmp(found, map->last_bytes, sizeof found) != 0)
        sw_symbol_list_free(&map->symbols);
    sw_symbol_list_read(&map->symbols, file, SW_PERF_MAP);
    read_last_bytes(map, file, map->last_bytes);
}

/* Anybody may write to /tmp. So no link is followed, and the file must be that of the process's user or of root. */
static void refresh(sw_perf_map *map, pid_t process_id)
{
    if (!map->has_directory)
        open_directory(map, process_id);
    char name[32];
    snprintf(name, sizeof name, "perf-%d.map", (int)map->inner_id);
    struct stat listed;
    if (!map->has_directory || fstatat(map->directory, name, &listed, AT_SYMLINK_NOFOLLOW) != 0 ||
        !S_ISREG(listed.st_mode) || (listed.st_uid && listed.st_uid != map->user) ||
        sw_is_same_file(&listed, &map->file))
        return;
    int file = sw_open_if_regular(openat(map->directory, name, O_PATH | O_NOFOLLOW | O_CLOEXEC));
    if (file < 0)
        return;
    if (fstat(file, &map->file) == 0 && map->file.st_ino == listed.st_ino)
        read_changes(map, file);
    close(file);
}

const sw_symbol *sw_perf_map_find(sw_perf_map *map, pid_t process_id, uint64_t address)
{
    if (!map->is_current && process_id)
        refresh(map, process_id);
    map->is_current = true;
    return sw_symbol_list_find(&map->symbols, address);
}

void sw_perf_map_free(sw_perf_map *map)
{
    if (map->has_directory)
        close(map->directory);
    sw_symbol_list_free(&map->symbols);
    *map = (sw_perf_map){0};
}
