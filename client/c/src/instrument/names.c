#include "instrument/names.h"

#include <link.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>
#include <sys/auxv.h>

#define SLOT_COUNT ((size_t)2 * SW_NAMES_MAX)
#define RECENT_BITS 10
#define NAME_BITS 16
#define MIXER UINT64_C(0x9e3779b97f4a7c15)

/* Only the pages that are used take up memory. A text never changes once its number is in a slot. */
static char texts[(SW_NAMES_MAX + 1) * (SW_NAME_BYTES_MAX + 1)];
static _Atomic uint32_t texts_size = 1;
static uint32_t starts[SW_NAMES_MAX + 1];
static _Atomic uint32_t name_count;

static _Atomic sw_name slots[SLOT_COUNT]; /* by the hash of the text */

/* By the hash of the caller's pointer: a name to try first. If the text there can never change, the pointer is in the
 * upper bits, and need not be followed. */
static _Atomic uint64_t recent[1 << RECENT_BITS];

static _Atomic int64_t sums[SW_NAMES_MAX + 1];

size_t sw_text_kept_size(const char *text, size_t limit)
{
    size_t size = strnlen(text, limit);
    while (size && (text[size] & 0xc0) == 0x80)
        size--;
    return size;
}

static sw_name add_text(const char *text, size_t size)
{
    uint32_t count = name_count;
    do {
        if (count == SW_NAMES_MAX)
            return 0;
    } while (!atomic_compare_exchange_weak(&name_count, &count, count + 1));
    starts[count + 1] = atomic_fetch_add(&texts_size, (uint32_t)size + 1);
    memcpy(texts + starts[count + 1], text, size);
    return (sw_name)(count + 1);
}

/* Two threads that add the same text at once use up two numbers, and both go on with the first. */
static sw_name find_or_add(const char *text)
{
    size_t size = sw_text_kept_size(text, SW_NAME_BYTES_MAX);
    uint64_t hash = 0;
    for (size_t at = 0; at < size; at++)
        hash = (hash + (unsigned char)text[at]) * MIXER;
    sw_name added = 0;
    for (size_t at = hash >> 40; size; at++) {
        _Atomic sw_name *slot = &slots[at % SLOT_COUNT];
        sw_name name = *slot;
        if (!name) {
            added = added ? added : add_text(text, size);
            if (!added || atomic_compare_exchange_strong(slot, &name, added))
                return added;
        }
        const char *known = texts + starts[name];
        if (strncmp(known, text, size) == 0 && !known[size])
            return name;
    }
    return 0;
}

/* True of the program's own literals. A library's may be unloaded, and others take their place. */
static bool is_constant(const char *text)
{
    const ElfW(Phdr) *segments = (const ElfW(Phdr) *)getauxval(AT_PHDR); /* NOLINT(performance-no-int-to-ptr) */
    if (segments->p_type != PT_PHDR)
        return false;
    uintptr_t address = (uintptr_t)text - ((uintptr_t)segments - segments->p_vaddr);
    for (const ElfW(Phdr) *part = segments, *end = part + getauxval(AT_PHNUM); part < end; part++) {
        if (part->p_type == PT_LOAD && !(part->p_flags & PF_W) && address - part->p_vaddr < part->p_memsz)
            return true;
    }
    return false;
}

__attribute__((noinline)) static sw_name check_guess(const char *text, _Atomic uint64_t *guess, sw_name name)
{
    if (!text)
        return 0;
    if (strcmp(texts + starts[name], text) == 0)
        return name;
    name = find_or_add(text);
    atomic_store_explicit(guess, (is_constant(text) ? (uintptr_t)text << NAME_BITS : 0) | name, memory_order_release);
    return name;
}

sw_name sw_name_of(const char *text)
{
    _Atomic uint64_t *guess = &recent[(uintptr_t)text * MIXER >> (64 - RECENT_BITS)];
    uint64_t known = atomic_load_explicit(guess, memory_order_acquire);
    return text && known >> NAME_BITS == (uintptr_t)text ? (sw_name)known : check_guess(text, guess, (sw_name)known);
}

const char *sw_name_text(sw_name name)
{
    return name ? texts + starts[name] : "(other)";
}

void sw_name_add(sw_name name, int64_t amount)
{
    atomic_fetch_add_explicit(&sums[name], amount, memory_order_release);
}

void sw_names_take_sums(void (*take)(void *context, sw_name name, int64_t sum), void *context)
{
    for (uint32_t name = 0, count = name_count; name <= count; name++) {
        int64_t sum = sums[name] ? atomic_exchange(&sums[name], 0) : 0;
        if (sum && take)
            take(context, (sw_name)name, sum);
    }
}
