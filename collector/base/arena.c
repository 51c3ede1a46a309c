#include "base/arena.h"

#include <sanitizer/asan_interface.h>
#include <stdalign.h>

#include "base/memory.h"

#define BLOCK_BYTES_MIN ((size_t)2 << 10)
#define BLOCK_BYTES_MAX ((size_t)256 << 10)

struct sw_arena_block {
    sw_arena_block *older;
    size_t used;
    size_t capacity;
    alignas(max_align_t) uint8_t data[];
};

static sw_arena_block *add_block(sw_arena *arena, size_t size)
{
    size_t usual = SW_MIN(SW_MAX(arena->bytes, BLOCK_BYTES_MIN), BLOCK_BYTES_MAX);
    size_t capacity = SW_MAX(size, usual);
    sw_arena_block *block = size < PTRDIFF_MAX ? sw_resize(NULL, sizeof *block + capacity, 1) : NULL;
    if (!block)
        return NULL;
    ASAN_POISON_MEMORY_REGION(block->data, capacity);
    arena->bytes += capacity;

    /* A block made for one large allocation goes behind the newest, whose free room stays in use. */
    sw_arena_block **link = arena->newest && size >= usual ? &arena->newest->older : &arena->newest;
    *block = (sw_arena_block){.older = *link, .capacity = capacity};
    *link = block;
    return block;
}

static uint8_t *take(sw_arena *arena, size_t size, size_t alignment)
{
    sw_arena_block *block = arena->newest;
    size_t start = block ? (block->used + alignment - 1) & ~(alignment - 1) : 0;
    if (!block || start > block->capacity || size > block->capacity - start) {
        block = add_block(arena, size);
        start = 0;
        if (!block)
            return NULL;
    }
    block->used = start + size;
    ASAN_UNPOISON_MEMORY_REGION(block->data + start, size);
    return block->data + start;
}

void *sw_arena_alloc(sw_arena *arena, size_t count, size_t item_size)
{
    size_t size = 0;
    uint8_t *items = __builtin_mul_overflow(count, item_size, &size) ? NULL : take(arena, size, alignof(max_align_t));
    return items ? memset(items, 0, size) : NULL;
}

uint8_t *sw_arena_bytes(sw_arena *arena, size_t size)
{
    return take(arena, size, 1);
}

sw_slice sw_arena_copy(sw_arena *arena, sw_slice bytes)
{
    uint8_t *copy = take(arena, bytes.size + 1, 1);
    if (!copy)
        return (sw_slice){0};
    if (bytes.size)
        memcpy(copy, bytes.data, bytes.size);
    copy[bytes.size] = 0;
    return sw_slice_of(copy, bytes.size);
}

void sw_arena_free(sw_arena *arena)
{
    while (arena->newest) {
        sw_arena_block *block = arena->newest;
        arena->newest = block->older;
        sw_free(block);
    }
    arena->bytes = 0;
}
