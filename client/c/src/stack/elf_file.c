#include "stack/elf_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define GO_HASH_SIZE 20
#define UNEXAMINED_BYTES_MAX ((uint64_t)1 << 20)
#define SECTION_NAMES_SIZE_MAX ((size_t)1 << 20)

void sw_elf_find_build_id(const uint8_t *notes, size_t size, size_t alignment, char build_id[SW_BUILD_ID_TEXT_SIZE])
{
    uint64_t mask = alignment == 8 ? 7 : 3;
    Elf64_Nhdr note;
    for (uint64_t at = 0; at + sizeof note <= size;) {
        memcpy(&note, notes + at, sizeof note);
        uint64_t name = at + sizeof note;
        uint64_t contents = (name + note.n_namesz + mask) & ~mask;
        if (contents + note.n_descsz > size)
            return;
        if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == 4 && memcmp(notes + name, "GNU", 4) == 0 &&
            note.n_descsz <= SW_BUILD_ID_TEXT_SIZE / 2) {
            for (size_t byte = 0; byte < note.n_descsz; byte++)
                snprintf(build_id + 2 * byte, 3, "%02x", notes[contents + byte]);
            return;
        }
        at = (contents + note.n_descsz + mask) & ~mask;
    }
}

void sw_elf_fold_go_build_id(const uint8_t *note, size_t size, char build_id[SW_BUILD_ID_TEXT_SIZE])
{
    Elf64_Nhdr header;
    const size_t text_at = sizeof header + 4;
    if (size < text_at)
        return;
    memcpy(&header, note, sizeof header);
    if (header.n_descsz > size - text_at || header.n_descsz / 2 < GO_HASH_SIZE || note[text_at + GO_HASH_SIZE] != '/')
        return;
    for (size_t byte = 0; byte < GO_HASH_SIZE; byte++) {
        uint8_t folded = 0;
        for (size_t at = byte; at < header.n_descsz; at += GO_HASH_SIZE)
            folded ^= note[text_at + at];
        snprintf(build_id + 2 * byte, 3, "%02x", folded);
    }
}

int sw_elf_open(const char *path, struct stat *status)
{
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0 || (fstat(file, status) == 0 && S_ISREG(status->st_mode)))
        return file;
    close(file);
    return -1;
}

bool sw_elf_read_at(int file, uint64_t offset, void *out, size_t size)
{
    return pread(file, out, size, (off_t)offset) == (ssize_t)size;
}

/* A sparse file can claim a table of any size at no cost to its owner, who may be the target of a privileged reader. */
static bool is_mostly_holes(int file, uint64_t offset, uint64_t size)
{
    if (size <= UNEXAMINED_BYTES_MAX)
        return false;
    uint64_t stored = 0;
    for (off_t at = (off_t)offset; stored < size / 2;) {
        off_t start = lseek(file, at, SEEK_DATA);
        if (start < 0)
            return errno == ENXIO;
        at = lseek(file, start, SEEK_HOLE);
        if (at <= start || (uint64_t)start - offset >= size)
            return true;
        stored += (uint64_t)(at - start);
    }
    return false;
}

static void choose_sections(const Elf64_Shdr *all, const char *names, size_t names_size, sw_elf_sections *chosen)
{
    Elf64_Shdr relocated_data = {0};
    bool is_go = false;
    for (const Elf64_Shdr *section = all; section < all + chosen->header.e_shnum; section++) {
        const char *name = section->sh_name < names_size ? names + section->sh_name : "";
        if (section->sh_type == SHT_SYMTAB || (section->sh_type == SHT_DYNSYM && !chosen->symbols.sh_type))
            chosen->symbols = *section;
        else if (strcmp(name, ".note.gnu.build-id") == 0)
            chosen->build_id = *section;
        else if (strcmp(name, ".gopclntab") == 0 || strcmp(name, ".data.rel.ro.gopclntab") == 0)
            chosen->go_table = *section;
        else if (strcmp(name, ".eh_frame") == 0)
            chosen->call_frames = *section;
        else if (strcmp(name, ".note.go.buildid") == 0)
            chosen->go_build_id = *section;
        else if (strcmp(name, ".go.module") == 0)
            chosen->go_module = *section;
        else if (strcmp(name, ".data.rel.ro") == 0)
            relocated_data = *section;
        is_go |= strcmp(name, ".go.buildinfo") == 0;
    }
    if (is_go && !chosen->go_table.sh_size)
        chosen->go_table = relocated_data;
    if (chosen->symbols.sh_link < chosen->header.e_shnum)
        chosen->symbol_names = all[chosen->symbols.sh_link];
}

bool sw_elf_read_sections(int file, sw_elf_sections *sections)
{
    *sections = (sw_elf_sections){0};
    Elf64_Ehdr *header = &sections->header;
    if (!sw_elf_read_at(file, 0, header, sizeof *header) || memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 ||
        header->e_ident[EI_CLASS] != ELFCLASS64)
        return false;
    if (header->e_shstrndx >= header->e_shnum)
        return true;
    Elf64_Shdr *all = calloc(header->e_shnum, sizeof *all);
    if (all && sw_elf_read_at(file, header->e_shoff, all, header->e_shnum * sizeof *all)) {
        const Elf64_Shdr *listed = &all[header->e_shstrndx];
        size_t size = listed->sh_size < SECTION_NAMES_SIZE_MAX ? listed->sh_size : SECTION_NAMES_SIZE_MAX;
        char *names = calloc(size + 1, 1);
        if (names && sw_elf_read_at(file, listed->sh_offset, names, size))
            choose_sections(all, names, size, sections);
        free(names);
    }
    free(all);
    if (is_mostly_holes(file, sections->symbols.sh_offset, sections->symbols.sh_size))
        sections->symbols = (Elf64_Shdr){0};
    return true;
}

static void read_notes(int file, uint64_t offset, uint64_t size, size_t alignment, char build_id[SW_BUILD_ID_TEXT_SIZE])
{
    uint8_t notes[4096];
    size = size < sizeof notes ? size : sizeof notes;
    if (sw_elf_read_at(file, offset, notes, size))
        sw_elf_find_build_id(notes, size, alignment, build_id);
}

bool sw_elf_read_build_id(int file, const sw_elf_sections *sections, char build_id[SW_BUILD_ID_TEXT_SIZE])
{
    *build_id = '\0';
    for (size_t at = 0; at < sections->header.e_phnum; at++) {
        Elf64_Phdr segment;
        if (!sw_elf_read_at(file, sections->header.e_phoff + at * sizeof segment, &segment, sizeof segment))
            return false;
        if (segment.p_type == PT_NOTE)
            read_notes(file, segment.p_offset, segment.p_filesz, segment.p_align, build_id);
    }
    if (!*build_id)
        read_notes(file, sections->build_id.sh_offset, sections->build_id.sh_size, 4, build_id);
    uint8_t note[256];
    uint64_t size = sections->go_build_id.sh_size;
    if (!*build_id && size <= sizeof note && sw_elf_read_at(file, sections->go_build_id.sh_offset, note, size))
        sw_elf_fold_go_build_id(note, size, build_id);
    return true;
}

uint8_t *sw_elf_read_part(int file, uint64_t offset, uint64_t size)
{
    struct stat status;
    bool fits = size && size < INT32_MAX && fstat(file, &status) == 0 && size <= (uint64_t)status.st_size;
    uint8_t *bytes = fits && !is_mostly_holes(file, offset, size) ? malloc(size) : NULL;
    if (bytes && sw_elf_read_at(file, offset, bytes, size))
        return bytes;
    free(bytes);
    return NULL;
}

sw_go_table sw_elf_read_go_table(int file, const sw_elf_sections *sections, uint8_t **bytes)
{
    *bytes = sw_elf_read_part(file, sections->go_table.sh_offset, sections->go_table.sh_size);
    sw_go_table table = sw_go_table_open(*bytes, *bytes ? sections->go_table.sh_size : 0);
    if (!table.text_start && sections->go_module.sh_size)
        sw_elf_read_at(file, sections->go_module.sh_offset + SW_GO_MODULE_TEXT_START_AT, &table.text_start,
                       sizeof table.text_start);
    return table;
}

bool sw_is_same_file(const struct stat *left, const struct stat *right)
{
    return left->st_dev == right->st_dev && left->st_ino == right->st_ino && left->st_size == right->st_size &&
           left->st_mtim.tv_sec == right->st_mtim.tv_sec && left->st_mtim.tv_nsec == right->st_mtim.tv_nsec;
}
