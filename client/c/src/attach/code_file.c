#include "attach/code_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#include "attach/process_root.h"
#include "stack/modules.h"

/* Files that no process uses any more are kept for the next short process, up to this many. */
#define UNUSED_FILES_MAX 64

#define VDSO "[vdso]"
#define DELETED_MARK " (deleted)"

/* The code at an entry point is no longer than this, where it has no rule to say that it is the root. */
#define ENTRY_BYTES_MAX 32

/* Closes `found`. */
static int open_if_same(int found, uint64_t inode)
{
    struct stat status;
    if (found < 0 || !inode || (fstat(found, &status) == 0 && status.st_ino == inode))
        return sw_open_if_regular(found);
    close(found);
    return -1;
}

/* The kernel gives every process the same. */
static int copy_vdso(void)
{
    const Elf64_Ehdr *own = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR); /* NOLINT(performance-no-int-to-ptr) */
    int file = own ? memfd_create("vdso", MFD_CLOEXEC) : -1;
    if (file >= 0)
        (void)!write(file, own, own->e_shoff + own->e_shnum * sizeof(Elf64_Shdr));
    return file;
}

static int open_under_root(pid_t process_id, const sw_mapping_facts *mapping)
{
    return process_id ? open_if_same(sw_process_root_find(process_id, mapping->path), mapping->inode) : -1;
}

/* The links in map_files lead to deleted files too, but only the administrator may follow them. They come before
 * this process's own root, where a container's path and inode may well be another file. */
static int open_mapped(const sw_mapping_facts *mapping)
{
    if (strcmp(mapping->path, VDSO) == 0)
        return copy_vdso();
    char program[32];
    char mapped[96];
    snprintf(program, sizeof program, "/proc/%d/exe", (int)mapping->process_id);
    snprintf(mapped, sizeof mapped, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, (int)mapping->process_id, mapping->start,
             mapping->end);
    int file = open_under_root(mapping->process_id, mapping);
    file = file < 0 ? open_if_same(open(program, O_PATH | O_CLOEXEC), mapping->inode) : file;
    file = file < 0 ? open_if_same(open(mapped, O_PATH | O_CLOEXEC), mapping->inode) : file;
    file = file < 0 ? open_under_root(mapping->parent_id, mapping) : file;
    file = file < 0 ? open_under_root(getpid(), mapping) : file;
    /* overlayfs may give a file another inode than its mapping has. */
    return file < 0 ? sw_open_if_regular(open(mapped, O_PATH | O_CLOEXEC)) : file;
}

static void read_headers(sw_code_file *file)
{
    const Elf64_Ehdr *header = &file->sections.header;
    snprintf(file->readable_path, sizeof file->readable_path, "/proc/self/fd/%d", file->descriptor);
    if (!sw_elf_read_sections(file->descriptor, &file->sections) ||
        !sw_elf_read_build_id(file->descriptor, &file->sections, file->build_id))
        return;
    file->segments = (void *)sw_elf_read_part(file->descriptor, header->e_phoff, header->e_phnum * sizeof(Elf64_Phdr));
    for (size_t at = 0; file->segments && at < header->e_phnum; at++)
        file->has_loader |= file->segments[at].p_type == PT_INTERP;
}

static void destroy_file(sw_code_file *file)
{
    if (file->descriptor >= 0)
        close(file->descriptor);
    sw_unwind_table_free(&file->unwind);
    sw_elf_names_free(&file->names);
    free(file->go_bytes);
    free(file->segments);
    free(file->path);
    free(file);
}

static void drop_unused(sw_code_files *files)
{
    sw_code_file **all = files->files.data;
    size_t count = files->files.size / sizeof(void *);
    size_t unused = 0;
    for (size_t at = 0; at < count; at++)
        unused += !all[at]->user_count;
    size_t kept = 0;
    for (size_t at = 0; at < count; at++) {
        if (!all[at]->user_count && unused-- > UNUSED_FILES_MAX)
            destroy_file(all[at]);
        else
            all[kept++] = all[at];
    }
    files->files.size = kept * sizeof(void *);
}

/* Files that could not be opened, and the copy of the vDSO, are told apart by their paths alone. */
static sw_code_file *find_known(const sw_code_files *files, const sw_code_file *wanted)
{
    sw_code_file **all = files->files.data;
    for (size_t at = 0; at < files->files.size / sizeof(void *); at++) {
        if (sw_is_same_file(&all[at]->status, &wanted->status) && strcmp(all[at]->path, wanted->path) == 0)
            return all[at];
    }
    return NULL;
}

static bool is_backed_by_file(const char *path)
{
    static const char *const others[] = {"//anon", "/dev/zero", "/anon_hugepage", "/SYSV", "/memfd:doublemapper"};
    for (size_t at = 0; at < sizeof others / sizeof *others; at++) {
        if (strncmp(path, others[at], strlen(others[at])) == 0)
            return false;
    }
    return *path == '/' || strcmp(path, VDSO) == 0;
}

sw_code_file *sw_code_files_open(sw_code_files *files, const sw_mapping_facts *mapping)
{
    sw_code_file *file = is_backed_by_file(mapping->path) ? calloc(1, sizeof *file) : NULL;
    if (!file)
        return NULL;
    size_t size = strlen(mapping->path);
    if (size > strlen(DELETED_MARK) && strcmp(mapping->path + size - strlen(DELETED_MARK), DELETED_MARK) == 0)
        size -= strlen(DELETED_MARK);
    file->path = strndup(mapping->path, size);
    file->descriptor = open_mapped(mapping);
    if (file->descriptor >= 0 && *mapping->path == '/')
        fstat(file->descriptor, &file->status);
    drop_unused(files);
    sw_code_file *known = file->path ? find_known(files, file) : NULL;
    if (known || !file->path || !sw_bytes_append(&files->files, &file, sizeof(void *))) {
        destroy_file(file);
        file = known;
    } else if (file->descriptor >= 0) {
        read_headers(file);
    }
    if (file)
        file->user_count++;
    return file;
}

void sw_code_file_release(sw_code_file *file)
{
    if (file)
        file->user_count--;
}

const char *sw_code_files_path_of(const sw_code_files *files, const char *build_id)
{
    sw_code_file **all = files->files.data;
    for (size_t at = 0; *build_id && at < files->files.size / sizeof(void *); at++) {
        if (strcmp(all[at]->build_id, build_id) == 0)
            return all[at]->readable_path;
    }
    return NULL;
}

void sw_code_files_free(sw_code_files *files)
{
    for (size_t at = 0; at < files->files.size / sizeof(void *); at++)
        destroy_file(((sw_code_file **)files->files.data)[at]);
    sw_bytes_free(&files->files);
}

uint64_t sw_code_file_address(const sw_code_file *file, uint64_t offset)
{
    for (size_t at = 0; file->segments && at < file->sections.header.e_phnum; at++) {
        const Elf64_Phdr *segment = &file->segments[at];
        if (segment->p_type == PT_LOAD && offset - segment->p_offset < segment->p_filesz)
            return offset - segment->p_offset + segment->p_vaddr;
    }
    return 0;
}

static const Elf64_Phdr *segment_at(const sw_code_file *file, uint64_t address)
{
    for (size_t at = 0; file->segments && at < file->sections.header.e_phnum; at++) {
        const Elf64_Phdr *segment = &file->segments[at];
        if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz)
            return segment;
    }
    return NULL;
}

bool sw_code_file_read(const sw_code_file *file, uint64_t address, void *out, size_t size)
{
    const Elf64_Phdr *segment = segment_at(file, address);
    return segment && sw_elf_read_at(file->descriptor, address - segment->p_vaddr + segment->p_offset, out, size);
}

/* Entries give addresses relative to themselves, so the table is built as if the file were loaded around the part that
 * was read. `index` is 0 if that part is .eh_frame alone. */
static void build_table(sw_code_file *file, uint64_t offset, uint64_t size, uint64_t address, uint64_t index)
{
    uint8_t *bytes = sw_elf_read_part(file->descriptor, offset, size);
    if (!bytes)
        return;
    uintptr_t load_bias = (uintptr_t)bytes - address;
    file->unwind = index ? sw_unwind_table_build(bytes + (index - address), bytes, size, load_bias)
                         : sw_unwind_table_build_unindexed(bytes, size, load_bias);
    file->unwind.origin = 0;
    free(bytes);
}

static void load_tables(sw_code_file *file)
{
    file->tables_loaded = true;
    file->go = sw_elf_read_go_table(file->descriptor, &file->sections, &file->go_bytes);
    const Elf64_Shdr *section = &file->sections.call_frames;
    if (section->sh_size) {
        build_table(file, section->sh_offset, section->sh_size, section->sh_addr, 0);
        return;
    }
    /* A file may have been stripped of its list of sections. */
    for (const Elf64_Phdr *index = file->segments; index < file->segments + file->sections.header.e_phnum; index++) {
        const Elf64_Phdr *load = index->p_type == PT_GNU_EH_FRAME ? segment_at(file, index->p_vaddr) : NULL;
        if (load) {
            build_table(file, load->p_offset, load->p_filesz, load->p_vaddr, index->p_vaddr);
            return;
        }
    }
}

sw_unwind_rule sw_code_file_rule(sw_code_file *file, uint64_t address)
{
    if (file->segments && !file->tables_loaded)
        load_tables(file);
    sw_go_function function;
    if (sw_go_table_find(&file->go, address, &function))
        return sw_go_unwind_rule(&file->go, &function, address);
    sw_unwind_rule rule = sw_unwind_table_find(&file->unwind, address);
    uint64_t entry = file->sections.header.e_entry;
    if (rule.cfa == SW_CFA_NO_RULE && entry && address - entry < ENTRY_BYTES_MAX)
        rule.cfa = SW_CFA_ROOT;
    return rule;
}

const char *sw_code_file_name(sw_code_file *file, uint64_t address)
{
    if (file->segments && !file->names_loaded)
        file->names = sw_elf_names_load(file->readable_path, file->build_id);
    file->names_loaded = true;
    return sw_elf_names_find(&file->names, file->readable_path, address);
}
