#include "supervise/code_map.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MODULES_MAX 4096
#define FILES_MAX 256

typedef struct {
    uint64_t start;
    uint64_t end;
    sw_module_record *record;
    const char *path; /* in the record */
} placed_module;

typedef struct {
    char *path;
    char *build_id;
    char *readable_path;
    sw_elf_names names;
    uint64_t last_use;
} cached_file;

void sw_code_map_add(sw_code_map *map, const uint64_t *words, size_t count)
{
    size_t size = count * sizeof *words;
    const sw_module_record *given = (const sw_module_record *)words;
    if (size <= sizeof *given || ((const char *)words)[size - 1])
        return;
    size_t path_at = (strlen(given->texts) / sizeof *words + 1) * sizeof *words;
    if (sizeof *given + path_at >= size)
        return;
    placed_module *modules = map->modules.data;
    size_t kept = 0;
    for (size_t at = 0; at < map->modules.size / sizeof *modules; at++) {
        if (modules[at].start < given->end && given->start < modules[at].end)
            free(modules[at].record);
        else
            modules[kept++] = modules[at];
    }
    map->modules.size = kept * sizeof *modules;
    sw_module_record *record = kept < MODULES_MAX ? malloc(size) : NULL;
    if (!record)
        return;
    memcpy(record, words, size);
    placed_module placed = {record->start, record->end, record, record->texts + path_at};
    if (!sw_bytes_append(&map->modules, &placed, sizeof placed))
        free(record);
}

static void free_file(cached_file *file)
{
    free(file->path);
    free(file->build_id);
    free(file->readable_path);
    sw_elf_names_free(&file->names);
    *file = (cached_file){0};
}

static void load_file(cached_file *file, const placed_module *module, pid_t process_id)
{
    file->path = strdup(module->path);
    file->build_id = strdup(module->record->texts);
    file->readable_path = strdup(module->path);
    if (!file->path || !file->build_id || !file->readable_path) {
        free_file(file);
        return;
    }
    file->names = sw_elf_names_load(file->path, file->build_id);
    char *through_process;
    bool is_program = module->record->is_program;
    if (file->names.symbols.size || !process_id ||
        asprintf(&through_process, "/proc/%d/%s%s", (int)process_id, is_program ? "exe" : "root",
                 is_program ? "" : file->path) < 0)
        return;
    sw_elf_names_free(&file->names);
    free(file->readable_path);
    file->readable_path = through_process;
    file->names = sw_elf_names_load(through_process, file->build_id);
}

static cached_file *find_file(sw_name_cache *cache, const placed_module *module, pid_t process_id)
{
    cached_file *files = cache->files.data;
    size_t count = cache->files.size / sizeof *files;
    size_t stalest = 0;
    for (size_t at = 0; at < count; at++) {
        if (files[at].path && strcmp(files[at].build_id, module->record->texts) == 0 &&
            strcmp(files[at].path, module->path) == 0)
            return &files[at];
        stalest = files[at].last_use < files[stalest].last_use ? at : stalest;
    }
    if (count < FILES_MAX && !sw_bytes_append(&cache->files, &(cached_file){0}, sizeof *files))
        return NULL;
    cached_file *file = (cached_file *)cache->files.data + (count < FILES_MAX ? count : stalest);
    free_file(file);
    load_file(file, module, process_id);
    return file;
}

bool sw_code_map_locate(const sw_code_map *map, sw_name_cache *cache, pid_t process_id, uint64_t address,
                        sw_code_place *place)
{
    const placed_module *modules = map->modules.data;
    for (size_t at = 0; at < map->modules.size / sizeof *modules; at++) {
        const placed_module *module = &modules[at];
        if (address < module->start || address >= module->end)
            continue;
        if (!place)
            return true;
        const sw_module_record *record = module->record;
        *place = (sw_code_place){module->path, record->texts, address - module->start + record->file_offset, NULL};
        cached_file *file = find_file(cache, module, process_id);
        if (file && file->path) {
            file->last_use = ++cache->use_count;
            place->function = sw_elf_names_find(&file->names, file->readable_path, address - record->load_bias);
        }
        return true;
    }
    return false;
}

void sw_code_map_free(sw_code_map *map)
{
    for (size_t at = 0; at < map->modules.size / sizeof(placed_module); at++)
        free(((placed_module *)map->modules.data)[at].record);
    sw_bytes_free(&map->modules);
}

void sw_name_cache_free(sw_name_cache *cache)
{
    for (size_t at = 0; at < cache->files.size / sizeof(cached_file); at++)
        free_file((cached_file *)cache->files.data + at);
    sw_bytes_free(&cache->files);
}
