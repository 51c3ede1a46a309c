/* The functions in an ELF symbol table. */
#include <libiberty/demangle.h>
#include <limits.h>
#include <stdlib.h>

#include "model/limits.h"
#include "symbols/elf/reader.h"

typedef struct {
    uint64_t address;
    uint64_t size;
    const char *name;
    unsigned rank; /* among the names of one address, the lowest is used */
} elf_symbol;

uint64_t sw_elf_ranges_end(const sw_elf_ranges *ranges, uint64_t address)
{
    const sw_elf_range *range = SW_ITEM_AT(ranges, address);
    return range && address < range->end ? range->end : 0;
}

/* Otherwise one function's time would be split over names that change from build to build. */
static size_t size_without_suffixes(const char *name)
{
    static const char *const marks[] = {"@", ".constprop.", ".isra.", ".part.", ".cold.", ".lto_priv.", ".llvm."};
    size_t size = strnlen(name, SW_NAME_BYTES_MAX);
    for (size_t i = 0; i < SW_COUNT(marks); i++) {
        const char *mark = memmem(name, size, marks[i], strlen(marks[i]));
        size = mark && mark > name ? (size_t)(mark - name) : size;
    }
    const size_t cold = strlen(".cold");
    return size > cold && memcmp(name + size - cold, ".cold", cold) == 0 ? size - cold : size;
}

uint32_t sw_elf_symbol_name(sw_elf_reader *in, const char *name)
{
    char bare[SW_NAME_BYTES_MAX + 1];
    size_t size = size_without_suffixes(name);
    memcpy(bare, name, size);
    bare[size] = '\0';
    char *readable = sw_is_mangled(bare) ? cplus_demangle(bare, DMGL_AUTO | DMGL_PARAMS | DMGL_ANSI) : NULL;
    uint32_t string = sw_index_builder_string(&in->builder, sw_text(readable ? readable : bare));
    free(readable);
    return string;
}

static int compare_symbols(const void *left, const void *right)
{
    const elf_symbol *a = left;
    const elf_symbol *b = right;
    if (a->address != b->address)
        return SW_ORDER(a->address, b->address);
    return a->rank != b->rank ? SW_ORDER(a->rank, b->rank) : strcmp(a->name, b->name);
}

/* People know "malloc" better than "__libc_malloc". */
static unsigned rank_of(const GElf_Sym *symbol, const char *name)
{
    unsigned underscores = name[0] == '_' ? 1 + (name[1] == '_') : 0;
    return (symbol->st_size == 0) * 16 + underscores * 4 + (GELF_ST_BIND(symbol->st_info) == STB_LOCAL) * 2 +
           (GELF_ST_BIND(symbol->st_info) == STB_WEAK);
}

static void add_symbol(sw_elf_reader *in, const elf_symbol *symbol, uint64_t next_address)
{
    uint64_t size = symbol->size;
    if (size == 0)
        size = SW_MIN(next_address, sw_elf_ranges_end(&in->code, symbol->address)) - symbol->address;
    sw_scope_note note = {.level = SW_LEVEL_SYMBOL, .name = sw_elf_symbol_name(in, symbol->name)};
    sw_index_builder_scope(&in->builder, symbol->address - in->base, size, note);
    if (sw_is_mangled(symbol->name))
        in->builder.failed |= !sw_id_map_set(&in->mangled_at, symbol->address, note.name);
}

void sw_elf_read_symbols(sw_elf_reader *in, Elf_Scn *table)
{
    GElf_Shdr header;
    Elf_Data *data = elf_getdata(table, NULL);
    if (!data || !gelf_getshdr(table, &header))
        return;
    SW_VEC(elf_symbol) symbols = {0};
    GElf_Sym symbol;
    for (int i = 0; i < INT_MAX && gelf_getsym(data, i, &symbol); i++) {
        int type = GELF_ST_TYPE(symbol.st_info);
        const char *name = elf_strptr(in->elf, header.sh_link, symbol.st_name);
        /* On 32-bit ARM the lowest bit says Thumb. */
        uint64_t address = in->header.e_machine == EM_ARM ? symbol.st_value & ~UINT64_C(1) : symbol.st_value;
        if ((type == STT_FUNC || type == STT_GNU_IFUNC) && symbol.st_shndx != SHN_UNDEF && name && name[0] &&
            sw_elf_ranges_end(&in->code, address))
            in->builder.failed |=
                !SW_VEC_PUSH(&symbols, (elf_symbol){address, symbol.st_size, name, rank_of(&symbol, name)});
    }
    SW_VEC_SORT(&symbols, compare_symbols);
    for (size_t i = 0, next = 0; i < symbols.count; i = next) {
        while (next < symbols.count && symbols.items[next].address == symbols.items[i].address)
            next++;
        add_symbol(in, &symbols.items[i], next < symbols.count ? symbols.items[next].address : UINT64_MAX);
    }
    SW_VEC_FREE(&symbols);
}
