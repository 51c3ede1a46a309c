#include "stack/elf_names.h"

#include <elf.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "stack/demangle.h"

#define NAME_BYTES_MAX 4096
#define SYMBOLS_PER_READ 512
#define UNREAD UINT32_MAX

typedef struct {
    uint64_t address;
    uint32_t size;
    uint32_t name_in_file;
    uint32_t known_name; /* where it is in known_names, or UNREAD */
    uint32_t rank;       /* among the names of one address, the highest is shown */
} function_symbol;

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

/* -1 unless the path is still a regular file. */
static int open_file(const char *path, struct stat *status)
{
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0 || (fstat(file, status) == 0 && S_ISREG(status->st_mode)))
        return file;
    close(file);
    return -1;
}

static bool read_at(int file, uint64_t offset, void *out, size_t size)
{
    return pread(file, out, size, (off_t)offset) == (ssize_t)size;
}

static bool has_build_id(int file, const Elf64_Ehdr *header, const char *expected)
{
    char build_id[SW_BUILD_ID_TEXT_SIZE] = "";
    for (size_t at = 0; at < header->e_phnum; at++) {
        Elf64_Phdr segment;
        if (!read_at(file, header->e_phoff + at * sizeof segment, &segment, sizeof segment))
            return false;
        uint8_t notes[4096];
        size_t size = segment.p_filesz < sizeof notes ? segment.p_filesz : sizeof notes;
        if (segment.p_type == PT_NOTE && read_at(file, segment.p_offset, notes, size))
            sw_elf_find_build_id(notes, size, segment.p_align, build_id);
    }
    return strcmp(build_id, expected) == 0;
}

static bool read_section(int file, const Elf64_Ehdr *header, size_t number, Elf64_Shdr *section)
{
    return number < header->e_shnum &&
           read_at(file, header->e_shoff + number * sizeof *section, section, sizeof *section);
}

static bool find_symbol_section(int file, const Elf64_Ehdr *header, Elf64_Shdr *found)
{
    Elf64_Shdr section;
    *found = (Elf64_Shdr){.sh_type = SHT_NULL};
    for (size_t at = 0; found->sh_type != SHT_SYMTAB && read_section(file, header, at, &section); at++) {
        if (section.sh_type == SHT_SYMTAB || section.sh_type == SHT_DYNSYM)
            *found = section;
    }
    return found->sh_type != SHT_NULL;
}

static void add_symbol(sw_elf_names *names, const Elf64_Sym *entry)
{
    unsigned type = ELF64_ST_TYPE(entry->st_info);
    if ((type != STT_FUNC && type != STT_GNU_IFUNC) || entry->st_shndx == SHN_UNDEF || !entry->st_size ||
        entry->st_size > UINT32_MAX)
        return;
    /* In libc, the name that programs call (read) is a weak alias of an internal one (__read). */
    unsigned binding = ELF64_ST_BIND(entry->st_info);
    uint32_t rank = binding == STB_WEAK ? 2 : binding != STB_LOCAL;
    function_symbol symbol = {entry->st_value, (uint32_t)entry->st_size, entry->st_name, UNREAD, rank};
    sw_bytes_append(&names->symbols, &symbol, sizeof symbol);
}

static int compare_symbols(const void *left_pointer, const void *right_pointer)
{
    const function_symbol *left = left_pointer;
    const function_symbol *right = right_pointer;
    if (left->address != right->address)
        return left->address < right->address ? -1 : 1;
    if (left->rank != right->rank)
        return left->rank < right->rank ? -1 : 1;
    return (left->name_in_file > right->name_in_file) - (left->name_in_file < right->name_in_file);
}

static void read_index(sw_elf_names *names, int file, const char *build_id)
{
    Elf64_Ehdr header;
    Elf64_Shdr section;
    Elf64_Shdr strings;
    if (!read_at(file, 0, &header, sizeof header) || memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
        header.e_ident[EI_CLASS] != ELFCLASS64 || !has_build_id(file, &header, build_id) ||
        !find_symbol_section(file, &header, &section) || !read_section(file, &header, section.sh_link, &strings))
        return;
    names->strings_offset = strings.sh_offset;

    Elf64_Sym entries[SYMBOLS_PER_READ];
    uint64_t total = section.sh_size / sizeof *entries;
    for (uint64_t done = 0; done < total; done += SYMBOLS_PER_READ) {
        size_t count = total - done < SYMBOLS_PER_READ ? total - done : SYMBOLS_PER_READ;
        if (!read_at(file, section.sh_offset + done * sizeof *entries, entries, count * sizeof *entries))
            break;
        for (size_t at = 0; at < count; at++)
            add_symbol(names, &entries[at]);
    }
    if (names->symbols.size)
        qsort(names->symbols.data, names->symbols.size / sizeof(function_symbol), sizeof(function_symbol),
              compare_symbols);
}

sw_elf_names sw_elf_names_load(const char *path, const char *build_id)
{
    sw_elf_names names = {0};
    int file = open_file(path, &names.file);
    if (file >= 0) {
        read_index(&names, file, build_id);
        close(file);
    }
    return names;
}

static bool is_same_file(const struct stat *left, const struct stat *right)
{
    return left->st_dev == right->st_dev && left->st_ino == right->st_ino && left->st_size == right->st_size &&
           left->st_mtim.tv_sec == right->st_mtim.tv_sec && left->st_mtim.tv_nsec == right->st_mtim.tv_nsec;
}

/* Takes off a symbol's version, and the marks of the copies and pieces that compilers make of one function. Those would
 * split its time over several names, which change from build to build. */
static void remove_suffixes(char *name)
{
    static const char *const marks[] = {"@", ".constprop.", ".isra.", ".part.", ".cold.", ".lto_priv.", ".llvm."};
    for (size_t at = 0; at < sizeof marks / sizeof *marks; at++) {
        char *mark = strstr(name, marks[at]);
        if (mark)
            *mark = '\0';
    }
    char *last_dot = strrchr(name, '.');
    if (last_dot && strcmp(last_dot, ".cold") == 0)
        *last_dot = '\0';
}

static void read_name(sw_elf_names *names, const char *path, function_symbol *symbol)
{
    struct stat status;
    int file = open_file(path, &status);
    if (file < 0)
        return;
    char name[NAME_BYTES_MAX + 1];
    off_t offset = (off_t)(names->strings_offset + symbol->name_in_file);
    ssize_t size = is_same_file(&status, &names->file) ? pread(file, name, NAME_BYTES_MAX, offset) : 0;
    close(file);
    if (size <= 0)
        return;
    name[size] = '\0';
    remove_suffixes(name);
    sw_demangle(name, sizeof name);
    size_t start = names->known_names.size;
    if (*name && start < UNREAD && sw_bytes_append(&names->known_names, name, strlen(name) + 1))
        symbol->known_name = (uint32_t)start;
}

const char *sw_elf_names_find(sw_elf_names *names, const char *path, uint64_t address)
{
    function_symbol *symbols = names->symbols.data;
    size_t low = 0;
    size_t high = names->symbols.size / sizeof *symbols;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (symbols[middle].address <= address)
            low = middle + 1;
        else
            high = middle;
    }
    /* The nearest name would be a wrong one for a function that was stripped. */
    if (!low || address - symbols[low - 1].address >= symbols[low - 1].size)
        return NULL;
    function_symbol *symbol = &symbols[low - 1];
    if (symbol->known_name == UNREAD)
        read_name(names, path, symbol);
    return symbol->known_name == UNREAD ? NULL : (const char *)names->known_names.data + symbol->known_name;
}

void sw_elf_names_free(sw_elf_names *names)
{
    sw_bytes_free(&names->symbols);
    sw_bytes_free(&names->known_names);
}
