#include "cli/local_code/listings.h"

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
    return status != SW_ERR_MEMORY;
}

bool sw_symbol_list_read_kernel(sw_symbol_list *listing)
{
    return read_listing(listing, "/proc/kallsyms", true);
}

bool sw_symbol_list_read_perf_map(sw_symbol_list *listing, uint32_t process_id)
{
    char path[32];
    snprintf(path, sizeof path, "/tmp/perf-%" PRIu32 ".map", process_id);
    struct stat about;
    /* Anyone may put a link or a pipe there. */
    return lstat(path, &about) != 0 || !S_ISREG(about.st_mode) || read_listing(listing, path, false);
}

sw_slice sw_symbol_list_find(const sw_symbol_list *listing, uint64_t address)
{
    const sw_listed_symbol *symbol = SW_ITEM_AT(&listing->symbols, address);
    return symbol && address - symbol->address < symbol->size ? symbol->name : sw_text("");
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
