#include "cli/local_code/listings.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/input.h"
#include "encoding/text_fields.h"
#include "model/names.h"
#include "symbols/by_address.h"
#include "symbols/debug_id.h"

#define LISTING_BYTES_MAX ((size_t)1 << 30)
/* The kernel lists no sizes. */
#define KERNEL_FUNCTION_BYTES_MAX ((uint64_t)1 << 20)
/* Bounds a search among symbols that lie inside another. */
#define OVERLAPS_MAX 256

/* Of those at one address, the one that is listed last is found. */
static int compare_symbols(const void *left, const void *right)
{
    const sw_listed_symbol *a = left;
    const sw_listed_symbol *b = right;
    return a->address != b->address ? SW_ORDER(a->address, b->address) : SW_ORDER(a->name.data, b->name.data);
}

static bool take_hex(sw_slice *line, uint64_t *number)
{
    return sw_word_to_number(sw_name_without_prefix(sw_take_word(line), "0x"), 16, number);
}

static bool read_listing(sw_symbol_list *listing, const char *path, bool is_kernel)
{
    sw_error error;
    sw_status status = sw_input_read(path, LISTING_BYTES_MAX, &listing->text, &error);
    for (sw_slice text = sw_buffer_slice(&listing->text); status == SW_OK && text.size;) {
        sw_slice line = sw_take_line(&text);
        sw_listed_symbol symbol = {.size = KERNEL_FUNCTION_BYTES_MAX};
        if (!take_hex(&line, &symbol.address) || !symbol.address ||
            !(is_kernel ? sw_name_is_any(sw_take_word(&line), SW_WORDS("t", "T", "w", "W"))
                        : take_hex(&line, &symbol.size)))
            continue;
        symbol.name = is_kernel ? sw_name_before(sw_take_word(&line), ".") : line;
        if (is_kernel && sw_slice_is(symbol.name, "_text"))
            listing->text_address = symbol.address;
        if (!SW_VEC_PUSH(&listing->symbols, symbol))
            return false;
    }
    SW_VEC_SORT(&listing->symbols, compare_symbols);
    uint64_t reach = 0;
    for (size_t i = 0; i < listing->symbols.count; i++) {
        sw_listed_symbol *symbol = &listing->symbols.items[i];
        if (is_kernel && i + 1 < listing->symbols.count)
            symbol->size = SW_MIN(symbol->size, symbol[1].address - symbol->address);
        symbol->reach = reach = SW_MAX(reach, symbol->address + symbol->size);
    }
    return status != SW_ERR_MEMORY;
}

bool sw_symbol_list_read_kernel(sw_symbol_list *listing)
{
    return read_listing(listing, "/proc/kallsyms", true);
}

static bool may_name(uid_t owner, uint32_t process_id)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%" PRIu32, process_id);
    struct stat process;
    return owner == 0 || owner == geteuid() || (stat(path, &process) == 0 && process.st_uid == owner);
}

/* Anybody may write to /tmp. So no link is followed, and the file that was examined is the one that is read. */
bool sw_symbol_list_read_perf_map(sw_symbol_list *listing, uint32_t process_id)
{
    char path[32];
    snprintf(path, sizeof path, "/tmp/perf-%" PRIu32 ".map", process_id);
    int found = open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (found < 0)
        return true;
    struct stat about;
    listing->is_untrusted = fstat(found, &about) != 0 || !S_ISREG(about.st_mode) || !may_name(about.st_uid, process_id);
    snprintf(path, sizeof path, "/proc/self/fd/%d", found);
    bool has_memory = listing->is_untrusted || read_listing(listing, path, false);
    close(found);
    return has_memory;
}

sw_slice sw_symbol_list_find(const sw_symbol_list *listing, uint64_t address)
{
    const sw_listed_symbol *nearest = SW_ITEM_AT(&listing->symbols, address);
    size_t after = nearest ? (size_t)(nearest - listing->symbols.items) + 1 : 0;
    const sw_listed_symbol *latest = NULL;
    for (size_t left = OVERLAPS_MAX; left && after && address < listing->symbols.items[after - 1].reach; left--) {
        const sw_listed_symbol *symbol = &listing->symbols.items[--after];
        if (address - symbol->address < symbol->size && (!latest || symbol->name.data > latest->name.data))
            latest = symbol;
    }
    return latest ? latest->name : sw_text("");
}

void sw_symbol_list_free(sw_symbol_list *listing)
{
    sw_buffer_free(&listing->text);
    SW_VEC_FREE(&listing->symbols);
}

bool sw_kernel_has_build_id(sw_slice build_id)
{
    /* What stands before the id in its ELF note: the kind, and the owner's name. */
    static const char mark[] = "\3\0\0\0GNU";
    sw_buffer notes = {0};
    sw_error error;
    bool is_read = sw_input_read("/sys/kernel/notes", LISTING_BYTES_MAX, &notes, &error) == SW_OK;
    const uint8_t *found = is_read ? memmem(notes.data, notes.size, mark, sizeof mark) : NULL;
    sw_build_id own = {0};
    if (found) {
        size_t left = notes.size - (size_t)(found - notes.data) - sizeof mark;
        own = sw_build_id_of_bytes(sw_slice_of(found + sizeof mark, SW_MIN(build_id.size / 2, left)));
    }
    sw_buffer_free(&notes);
    return sw_slice_is(build_id, own.text);
}
