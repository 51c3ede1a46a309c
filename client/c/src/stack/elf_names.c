#include "stack/elf_names.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "stack/demangle.h"
#include "stack/go_table.h"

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

static bool is_go_code(const sw_elf_names *names, uint64_t address)
{
    return address >= names->go_start && address < names->go_end;
}

static void add_symbol(sw_elf_names *names, const Elf64_Sym *entry)
{
    unsigned type = ELF64_ST_TYPE(entry->st_info);
    if ((type != STT_FUNC && type != STT_GNU_IFUNC) || entry->st_shndx == SHN_UNDEF || !entry->st_size ||
        entry->st_size > UINT32_MAX || is_go_code(names, entry->st_value))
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

/* Go's table has the names that its own tools show, whether or not the file was stripped. */
static void add_go_functions(sw_elf_names *names, int file, const sw_elf_sections *sections)
{
    uint8_t *bytes;
    sw_go_table table = sw_elf_read_go_table(file, sections, &bytes);
    names->go_names_offset = sections->go_table.sh_offset;
    for (size_t number = 0; table.text_start && number < table.function_count; number++) {
        sw_go_function function;
        if (!sw_go_table_function(&table, number, &function))
            continue;
        function_symbol symbol = {function.start, (uint32_t)(function.end - function.start),
                                  (uint32_t)((const uint8_t *)function.name - bytes), UNREAD, 0};
        sw_bytes_append(&names->symbols, &symbol, sizeof symbol);
        names->go_start = names->go_end ? names->go_start : function.start;
        names->go_end = function.end;
    }
    free(bytes);
}

static void read_index(sw_elf_names *names, int file, const char *build_id)
{
    sw_elf_sections sections;
    char found[SW_BUILD_ID_TEXT_SIZE];
    if (!sw_elf_read_sections(file, &sections) || !sw_elf_read_build_id(file, &sections, found) ||
        strcmp(found, build_id) != 0)
        return;
    add_go_functions(names, file, &sections);
    names->strings_offset = sections.symbol_names.sh_offset;

    Elf64_Sym entries[SYMBOLS_PER_READ];
    uint64_t total = sections.symbols.sh_size / sizeof *entries;
    for (uint64_t done = 0; done < total; done += SYMBOLS_PER_READ) {
        size_t count = total - done < SYMBOLS_PER_READ ? total - done : SYMBOLS_PER_READ;
        if (!sw_elf_read_at(file, sections.symbols.sh_offset + done * sizeof *entries, entries,
                            count * sizeof *entries))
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
    int file = sw_elf_open(path, &names.file);
    if (file >= 0) {
        read_index(&names, file, build_id);
        close(file);
    }
    return names;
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
    int file = sw_elf_open(path, &status);
    if (file < 0)
        return;
    char name[NAME_BYTES_MAX + 1];
    bool is_go = is_go_code(names, symbol->address);
    off_t offset = (off_t)((is_go ? names->go_names_offset : names->strings_offset) + symbol->name_in_file);
    ssize_t size = sw_is_same_file(&status, &names->file) ? pread(file, name, NAME_BYTES_MAX, offset) : 0;
    close(file);
    if (size <= 0)
        return;
    name[size] = '\0';
    if (!is_go) {
        remove_suffixes(name);
        sw_demangle(name, sizeof name);
    }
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
