#include "stack/modules.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/fork_gate.h"
#include "base/imports.h"

/* Smaller unwind tables than this add too little to a fork to be worth moving. */
#define SHARED_TABLES_MIN ((size_t)64 << 10)

typedef ElfW(Phdr) segment_header;

typedef struct {
    uintptr_t start;
    sw_module *module;
} map_entry;

typedef struct {
    const sw_module_map *previous;
    sw_module_map *map;
    bool forced; /* even if the loader's list is the same */
    bool unchanged;
    bool abandoned;
} map_builder;

static _Atomic(sw_module_map *) latest_map;
static atomic_bool any_table_wanted;
static atomic_int pin_count;
static _Atomic uint64_t latest_serial;

#define OWN_FILES_MAX 128
static _Atomic uintptr_t own_file_biases[OWN_FILES_MAX];

/* Still the running program after its file has been replaced or deleted, and after its first thread has ended. */
static _Atomic(const char *) program_file = "/proc/thread-self/exe";

/* Under qemu-user that link leads to the emulator, which redirects only the process's own. */
static void find_program_file(void)
{
    static const char of_process[] = "/proc/self/exe";
    char targets[2][256];
    ssize_t size = readlink(of_process, targets[0], sizeof targets[0]);
    if (size > 0 && (readlink(program_file, targets[1], sizeof targets[1]) != size ||
                     memcmp(targets[0], targets[1], (size_t)size) != 0))
        program_file = of_process;
}

static bool is_own_file(uintptr_t load_bias)
{
    for (size_t at = 0; at < OWN_FILES_MAX && own_file_biases[at]; at++) {
        if (own_file_biases[at] == load_bias)
            return true;
    }
    return false;
}

static const uint8_t *segment_memory(const struct dl_phdr_info *file, const segment_header *segment)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as integers. */
    return (const uint8_t *)(file->dlpi_addr + segment->p_vaddr);
}

/* The loaded, readable segment that holds all of `part`, or NULL. */
static const segment_header *find_container(const struct dl_phdr_info *file, const segment_header *part)
{
    for (const segment_header *load = file->dlpi_phdr; load < file->dlpi_phdr + file->dlpi_phnum; load++) {
        if (load->p_type == PT_LOAD && (load->p_flags & PF_R) && part->p_vaddr >= load->p_vaddr &&
            part->p_vaddr + part->p_filesz <= load->p_vaddr + load->p_filesz)
            return load;
    }
    return NULL;
}

static void read_build_id(const struct dl_phdr_info *file, char build_id[SW_BUILD_ID_TEXT_SIZE])
{
    for (const segment_header *part = file->dlpi_phdr; part < file->dlpi_phdr + file->dlpi_phnum; part++) {
        if (part->p_type == PT_NOTE && find_container(file, part))
            sw_elf_find_build_id(segment_memory(file, part), part->p_filesz, part->p_align, build_id);
    }
}

/* NULL unless all of it is loaded. */
static const uint8_t *section_memory(const struct dl_phdr_info *file, const Elf64_Shdr *section)
{
    segment_header part = {.p_vaddr = section->sh_addr, .p_filesz = section->sh_size};
    bool is_sound = part.p_filesz && part.p_vaddr + part.p_filesz > part.p_vaddr;
    return is_sound && find_container(file, &part) ? segment_memory(file, &part) : NULL;
}

/* The file on disk says only where to look, since it may have been replaced. */
static void read_sections(const struct dl_phdr_info *file, sw_module *module)
{
    struct stat status;
    int descriptor = sw_elf_open(module->is_program ? program_file : module->path, &status);
    if (descriptor < 0)
        return;
    sw_elf_sections sections;
    sw_elf_read_sections(descriptor, &sections);
    close(descriptor);
    const uint8_t *note = section_memory(file, &sections.build_id);
    if (note && !*module->build_id)
        sw_elf_find_build_id(note, sections.build_id.sh_size, 4, module->build_id);
    note = section_memory(file, &sections.go_build_id);
    if (note && !*module->build_id)
        sw_elf_fold_go_build_id(note, sections.go_build_id.sh_size, module->build_id);
    const uint8_t *table = section_memory(file, &sections.go_table);
    if (table)
        module->go = sw_go_table_open(table, sections.go_table.sh_size);
    const uint8_t *description = section_memory(file, &sections.go_module);
    if (description && sections.go_module.sh_size >= SW_GO_MODULE_TEXT_START_AT + sizeof module->go.text_start)
        memcpy(&module->go.text_start, description + SW_GO_MODULE_TEXT_START_AT, sizeof module->go.text_start);
    if (module->go.text_start < module->start || module->go.text_start >= module->end)
        module->go = (sw_go_table){0};
}

static sw_unwind_table read_unwind_table(const struct dl_phdr_info *file, uintptr_t origin)
{
    for (const segment_header *part = file->dlpi_phdr; part < file->dlpi_phdr + file->dlpi_phnum; part++) {
        const segment_header *load = part->p_type == PT_GNU_EH_FRAME ? find_container(file, part) : NULL;
        if (load)
            return sw_unwind_table_build(segment_memory(file, part), segment_memory(file, load), load->p_filesz,
                                         origin);
    }
    return (sw_unwind_table){0};
}

/* A path that still holds after the host changes directory. */
static char *find_path(const char *loader_name)
{
    if (loader_name[0] == '/')
        return strdup(loader_name);
    char *path = realpath(*loader_name ? loader_name : program_file, NULL);
    return path ? path : strdup(*loader_name ? loader_name : program_invocation_name);
}

/* `found` has only the build id that the program headers give. */
static bool is_same_module(const sw_module *known, const sw_module *found)
{
    return known->start == found->start && known->end == found->end &&
           (*found->build_id ? strcmp(known->build_id, found->build_id) : strcmp(known->path, found->path)) == 0;
}

static sw_module *find_or_create_module(const sw_module_map *previous, const struct dl_phdr_info *file,
                                        const segment_header *code)
{
    const char *name = file->dlpi_name ? file->dlpi_name : "";
    sw_module *module = malloc(sizeof *module);
    char *path = find_path(name);
    sw_module *known = NULL;
    if (module && path) {
        uintptr_t start = file->dlpi_addr + code->p_vaddr;
        *module = (sw_module){.start = start,
                              .end = start + code->p_memsz,
                              .load_bias = file->dlpi_addr,
                              .file_offset = code->p_offset,
                              .path = path,
                              .is_program = !*name};
        read_build_id(file, module->build_id);
        known = sw_module_map_find(previous, start);
        if (known && !is_same_module(known, module))
            known = NULL;
        if (!known || known->table_wanted) {
            module->serial = ++latest_serial;
            module->lacks_table = !known && is_own_file(file->dlpi_addr);
            if (!module->lacks_table) {
                module->unwind = read_unwind_table(file, start);
                read_sections(file, module);
            }
            return module;
        }
    }
    free(module);
    free(path);
    return known;
}

static void release_module(sw_module *module)
{
    if (--module->map_count)
        return;
    sw_unwind_table_free(&module->unwind);
    sw_elf_names_free(&module->names);
    free(module->path);
    free(module);
}

/* Runs under the loader's lock, which keeps dlclose from unmapping the file while it is read. */
static int add_file(struct dl_phdr_info *file, size_t size, void *context)
{
    (void)size;
    map_builder *builder = context;
    builder->map->loader_changes = file->dlpi_adds + file->dlpi_subs;
    builder->unchanged = builder->abandoned =
        !builder->forced && builder->previous && builder->previous->loader_changes == builder->map->loader_changes;

    for (size_t at = 0; at < file->dlpi_phnum && !builder->abandoned; at++) {
        const segment_header *code = &file->dlpi_phdr[at];
        if (code->p_type != PT_LOAD || !(code->p_flags & PF_X))
            continue;
        sw_module *module = find_or_create_module(builder->previous, file, code);
        builder->abandoned = !module;
        if (!module)
            break;
        module->map_count++;
        builder->abandoned =
            !sw_bytes_append(&builder->map->entries, &(map_entry){module->start, module}, sizeof(map_entry));
        if (builder->abandoned)
            release_module(module);
    }
    return builder->abandoned;
}

static int compare_entries(const void *left_pointer, const void *right_pointer)
{
    const map_entry *left = left_pointer;
    const map_entry *right = right_pointer;
    return (left->start > right->start) - (left->start < right->start);
}

static sw_module_map *build_map(const sw_module_map *previous, bool *unchanged)
{
    sw_module_map *map = calloc(1, sizeof *map);
    if (!map)
        return NULL;
    map->holder_count = 1;
    if (!previous)
        find_program_file();
    map_builder builder = {.previous = previous, .map = map, .forced = atomic_exchange(&any_table_wanted, false)};
    dl_iterate_phdr(add_file, &builder);
    *unchanged = builder.unchanged;
    if (builder.abandoned || !map->entries.size) {
        sw_module_map_destroy(map);
        return NULL;
    }
    map->highest_serial = latest_serial;
    qsort(map->entries.data, map->entries.size / sizeof(map_entry), sizeof(map_entry), compare_entries);
    return map;
}

sw_module_map *sw_module_map_create(const sw_module_map *previous)
{
    sw_imports_refresh();
    sw_fork_gate_enter();
    sw_module_map *kept = previous ? NULL : atomic_exchange(&latest_map, NULL);
    bool unchanged = false;
    sw_module_map *map = build_map(previous ? previous : kept, &unchanged);
    if (unchanged)
        map = kept;
    else
        sw_module_map_destroy(kept);
    if (map) {
        map->holder_count++;
        sw_module_map_destroy(atomic_exchange(&latest_map, map));
    }
    sw_fork_gate_leave();
    return map;
}

void sw_modules_prepare_for_forks(void)
{
    sw_module_map *map = latest_map ? NULL : sw_module_map_create(NULL);
    if (!map)
        return;
    const map_entry *entries = map->entries.data;
    size_t count = map->entries.size / sizeof *entries;
    size_t size = 0;
    for (size_t at = 0; at < count; at++)
        size += sw_unwind_table_size(&entries[at].module->unwind);
    /* A fork copies the page tables of private memory, and not those of shared. */
    char *room = size < SHARED_TABLES_MIN ? MAP_FAILED
                                          : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (room != MAP_FAILED) {
        for (size_t at = 0, used = 0; at < count; used += sw_unwind_table_size(&entries[at++].module->unwind))
            sw_unwind_table_move(&entries[at].module->unwind, room + used);
        mprotect(room, size, PROT_READ);
        malloc_trim(0);
    }
    sw_module_map_destroy(map);
}

void sw_module_map_destroy(sw_module_map *map)
{
    if (!map || --map->holder_count || pin_count)
        return;
    const map_entry *entries = map->entries.data;
    for (size_t at = 0; at < map->entries.size / sizeof *entries; at++)
        release_module(entries[at].module);
    sw_bytes_free(&map->entries);
    free(map);
}

void sw_modules_pin(void)
{
    pin_count++;
}

void sw_modules_unpin(void)
{
    pin_count--;
}

const sw_module *sw_module_map_at(const sw_module_map *map, size_t place)
{
    return place < map->entries.size / sizeof(map_entry) ? ((const map_entry *)map->entries.data)[place].module : NULL;
}

sw_module *sw_module_map_find(const sw_module_map *map, uintptr_t address)
{
    if (!map)
        return NULL;
    const map_entry *entries = map->entries.data;
    size_t low = 0;
    size_t high = map->entries.size / sizeof *entries;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (entries[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low && address < entries[low - 1].module->end ? entries[low - 1].module : NULL;
}

sw_unwind_rule sw_go_unwind_rule(const sw_go_table *table, const sw_go_function *function, uintptr_t address)
{
    const char *name = function->name;
    /* These two leave a goroutine for good, while a signal handler's callers can be followed. */
    if (strcmp(name, "runtime.mcall") == 0 || strcmp(name, "runtime.morestack") == 0 ||
        (function->is_outermost && strcmp(name, "runtime.sigtramp") != 0))
        return (sw_unwind_rule){.cfa = SW_CFA_ROOT};
    if (function->switches_stacks)
        return (sw_unwind_rule){.cfa = strcmp(name, "runtime.gogo") == 0 ? SW_CFA_ROOT : SW_CFA_OTHER_STACK};
    int32_t depth = sw_go_table_stack_depth(table, function, address);
    if (depth < 0)
        return (sw_unwind_rule){.cfa = SW_CFA_NO_RULE};
    bool is_injected = strcmp(name, "runtime.asyncPreempt") == 0 || strncmp(name, "runtime.sigpanic", 16) == 0;
    sw_unwind_rule rule = {.cfa = is_injected ? SW_CFA_INJECTED : SW_CFA_REGISTER,
                           .base = SW_REGISTER_SP,
                           .offset = depth + SW_CALL_BYTES,
                           .fp = depth ? SW_FP_AT_CFA : SW_FP_UNCHANGED,
                           .fp_offset = -16};
    /* On arm64 the return address is at the bottom of a frame, with the frame pointer below it. */
    if (SW_HAS_LINK_REGISTER) {
        rule.return_kind = depth ? SW_RETURN_AT_CFA : SW_RETURN_IN_REGISTER;
        rule.return_place = depth ? -depth : SW_REGISTER_LINK;
        rule.fp_offset = -depth - 8;
    }
    return rule;
}

sw_unwind_rule sw_module_unwind_rule(sw_module *module, uintptr_t address)
{
    sw_go_function function;
    if (sw_go_table_find(&module->go, address, &function))
        return sw_go_unwind_rule(&module->go, &function, address);
    if (module->lacks_table && !atomic_exchange(&module->table_wanted, true))
        any_table_wanted = true;
    return sw_unwind_table_find(&module->unwind, address);
}

typedef struct {
    size_t seen;
    size_t first_own; /* the loader lists files in the order of their loading */
} file_count;

static int count_file(struct dl_phdr_info *file, size_t size, void *context)
{
    (void)size;
    file_count *count = context;
    static size_t own_count; /* the loader's lock guards it */
    if (count->seen++ >= count->first_own && own_count < OWN_FILES_MAX)
        own_file_biases[own_count++] = file->dlpi_addr;
    return 0;
}

bool sw_modules_load_for_ourselves(const char *name, const sw_wanted_function *functions)
{
    file_count before = {.first_own = SIZE_MAX};
    dl_iterate_phdr(count_file, &before);
    void *library = dlopen(name, RTLD_LAZY | RTLD_LOCAL);
    dl_iterate_phdr(count_file, &(file_count){.first_own = before.seen});
    for (; library && functions->name; functions++) {
        void *address = dlsym(library, functions->name);
        if (!address)
            return false;
        memcpy(functions->pointer, &address, sizeof address);
    }
    return library != NULL;
}

const char *sw_module_function_name(sw_module *module, uintptr_t address)
{
    const char *path = module->is_program ? program_file : module->path;
    /* A forked child goes on using the names, and must not find them half changed. */
    sw_fork_gate_enter();
    if (!module->names_loaded)
        module->names = sw_elf_names_load(path, module->build_id);
    module->names_loaded = true;
    const char *name = sw_elf_names_find(&module->names, path, address - module->load_bias);
    sw_fork_gate_leave();
    return name;
}
