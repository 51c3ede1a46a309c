#include "attach/symbol_list.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define READ_SIZE ((size_t)64 << 10)
#define NAME_BYTES_MAX 1024
#define SYMBOL_BYTES_MAX ((uint64_t)1 << 24)

/* For one call, so that a file without end holds nothing up for long. */
#define TEXT_BYTES_MAX ((uint64_t)256 << 20)

/* Past this the older half is forgotten. */
#define MEMORY_MAX ((size_t)64 << 20)

/* Bounds a search among symbols that lie inside another. */
#define OVERLAPS_MAX 256

static bool take_number(char **text, uint64_t *number)
{
    char *start = *text;
    *number = strtoull(start, text, 16);
    return *text != start && *start != '-' && **text == ' ' && ++*text;
}

/* V8 puts the kind of code and the mark of its compiler first, which would split a function over several names. */
static const char *without_tier(const char *name)
{
    static const char *const kinds[] = {"JS:", "LazyCompile:", "Function:", "InterpretedFunction:", "Script:", "Eval:"};
    for (size_t at = 0; at < sizeof kinds / sizeof *kinds; at++) {
        if (strncmp(name, kinds[at], strlen(kinds[at])) == 0) {
            name += strlen(kinds[at]);
            return name + strspn(name, "*~^+' ");
        }
    }
    return name;
}

static void add_line(sw_symbol_list *list, char *line, sw_symbol_syntax syntax)
{
    sw_symbol symbol = {.name = (uint32_t)list->names.size};
    uint64_t size = SYMBOL_BYTES_MAX;
    if (!take_number(&line, &symbol.start) || (syntax == SW_PERF_MAP && !take_number(&line, &size)))
        return;
    if (syntax == SW_KALLSYMS && (!*line || !strchr("tTwW", *line) || line[1] != ' '))
        return;
    const char *name = syntax == SW_KALLSYMS ? line + 2 : without_tier(line);
    /* After a dot comes the mark of a copy or a piece of the function. */
    size_t name_size = strcspn(name, syntax == SW_KALLSYMS ? ".\t" : "\r");
    name_size = name_size < NAME_BYTES_MAX ? name_size : NAME_BYTES_MAX;
    symbol.end = symbol.start + size;
    if (!symbol.start || !name_size || size > SYMBOL_BYTES_MAX || symbol.end <= symbol.start ||
        (syntax == SW_KALLSYMS && strncmp(name, "__pfx_", 6) == 0))
        return;
    if (sw_bytes_append(&list->names, name, name_size) && sw_bytes_append(&list->names, "", 1))
        sw_bytes_append(&list->symbols, &symbol, sizeof symbol);
}

static int compare_symbols(const void *left_pointer, const void *right_pointer)
{
    const sw_symbol *left = left_pointer;
    const sw_symbol *right = right_pointer;
    if (left->start != right->start)
        return left->start < right->start ? -1 : 1;
    return (left->name > right->name) - (left->name < right->name);
}

/* The first `sorted` are in order. A few lines are often added to very many, so only the rest are sorted. */
static void merge(sw_symbol_list *list, size_t sorted)
{
    sw_symbol *symbols = list->symbols.data;
    size_t added = list->symbols.size / sizeof *symbols - sorted;
    sw_symbol *newer = added ? malloc(added * sizeof *newer) : NULL;
    if (!newer) {
        list->symbols.size = sorted * sizeof *symbols;
        return;
    }
    qsort(memcpy(newer, symbols + sorted, added * sizeof *newer), added, sizeof *newer, compare_symbols);
    for (size_t at = sorted + added; added;)
        symbols[--at] =
            sorted && symbols[sorted - 1].start > newer[added - 1].start ? symbols[--sorted] : newer[--added];
    free(newer);
}

static void forget_older_half(sw_symbol_list *list)
{
    sw_symbol *symbols = list->symbols.data;
    size_t dropped = list->names.size / 2;
    size_t kept = 0;
    for (size_t at = 0; at < list->symbols.size / sizeof *symbols; at++) {
        if (symbols[at].name >= dropped) {
            symbols[kept] = symbols[at];
            symbols[kept++].name -= (uint32_t)dropped;
        }
    }
    list->symbols.size = kept * sizeof *symbols;
    list->names.size -= dropped;
    memmove(list->names.data, (char *)list->names.data + dropped, list->names.size);
}

static void work_out_ends(sw_symbol_list *list, sw_symbol_syntax syntax)
{
    sw_symbol *symbols = list->symbols.data;
    size_t count = list->symbols.size / sizeof *symbols;
    uint64_t reach = 0;
    for (size_t at = 0; at < count; at++) {
        if (syntax == SW_KALLSYMS && at + 1 < count && symbols[at + 1].start < symbols[at].end)
            symbols[at].end = symbols[at + 1].start;
        symbols[at].reach = reach = symbols[at].end > reach ? symbols[at].end : reach;
    }
}

void sw_symbol_list_read(sw_symbol_list *list, int file, sw_symbol_syntax syntax)
{
    char *text = malloc(READ_SIZE);
    size_t sorted = list->symbols.size / sizeof(sw_symbol);
    size_t held = 0;
    for (uint64_t limit = list->text_size + TEXT_BYTES_MAX; text && list->text_size < limit;) {
        ssize_t size = pread(file, text + held, READ_SIZE - held, (off_t)(list->text_size + held));
        if (size <= 0)
            break;
        held += (size_t)size;
        /* What fills the buffer is cut there. */
        if (held == READ_SIZE && !memchr(text, '\n', held))
            text[held - 1] = '\n';
        char *line = text;
        for (char *end; (end = memchr(line, '\n', (size_t)(text + held - line))); line = end + 1) {
            *end = '\0';
            add_line(list, line, syntax);
        }
        list->text_size += (size_t)(line - text);
        held -= (size_t)(line - text);
        memmove(text, line, held);
        if (list->symbols.size + list->names.size > MEMORY_MAX) {
            forget_older_half(list);
            sorted = 0;
        }
    }
    free(text);
    merge(list, sorted);
    work_out_ends(list, syntax);
}

const sw_symbol *sw_symbol_list_find(const sw_symbol_list *list, uint64_t address)
{
    const sw_symbol *symbols = list->symbols.data;
    size_t after = 0;
    for (size_t step = (size_t)1 << 31; step; step /= 2) {
        if (after + step <= list->symbols.size / sizeof *symbols && symbols[after + step - 1].start <= address)
            after += step;
    }
    const sw_symbol *latest = NULL;
    for (size_t left = OVERLAPS_MAX; left-- && after-- && address < symbols[after].reach;) {
        if (address < symbols[after].end && (!latest || symbols[after].name > latest->name))
            latest = &symbols[after];
    }
    return latest;
}

const char *sw_symbol_list_name(const sw_symbol_list *list, const sw_symbol *symbol)
{
    return (const char *)list->names.data + symbol->name;
}

void sw_symbol_list_free(sw_symbol_list *list)
{
    sw_bytes_free(&list->symbols);
    sw_bytes_free(&list->names);
    list->text_size = 0;
}
