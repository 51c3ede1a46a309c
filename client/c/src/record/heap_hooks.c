#include "record/heap_hooks.h"

#include <malloc.h>
#include <stdlib.h>

#include "base/imports.h"
#include "instrument/context.h"
#include "record/sampler.h"

#define BUCKET_SIZE 8
#define SLOT_BITS 15
_Static_assert(SW_LIVE_SLOT_COUNT == 1 << SLOT_BITS, "a hash chooses among all slots");

/* A mark is a block's address under a serial number, which tells it from a later block at the same address. */
#define ADDRESS_BITS 48
#define ADDRESS_MASK ((UINT64_C(1) << ADDRESS_BITS) - 1)

#define MIXER UINT64_C(0x9e3779b97f4a7c15)
#define CALLER ((uintptr_t)__builtin_return_address(0))

static _Atomic uint64_t period; /* 0 while stopped */

/* A block may lie in any slot of its hash's bucket. `counts` says how many have each hash, so most calls to free look
 * at one byte. */
sw_live_table sw_own_live_table;
static _Atomic uint64_t *_Atomic marks = sw_own_live_table.marks;
static _Atomic uint8_t counts[SW_LIVE_SLOT_COUNT];

static _Thread_local struct {
    uint64_t bytes_to_point; /* 0 before the first allocation */
    uint64_t random;
} own __attribute__((tls_model("initial-exec")));

static __typeof__(malloc) *original_malloc;
static __typeof__(calloc) *original_calloc;
static __typeof__(realloc) *original_realloc;
static __typeof__(free) *original_free;
static __typeof__(aligned_alloc) *original_aligned_alloc;
static __typeof__(memalign) *original_memalign;
static __typeof__(posix_memalign) *original_posix_memalign;

typedef struct {
    uint32_t slot;
    uint64_t mark; /* 0 for none */
} live_block;

static uint32_t hash_of(uint64_t address)
{
    return (uint32_t)((address & ADDRESS_MASK) * MIXER >> (64 - SLOT_BITS));
}

static inline live_block find_live(uintptr_t address)
{
    uint32_t hash = hash_of(address);
    if (atomic_load_explicit(&counts[hash], memory_order_relaxed)) {
        for (uint32_t at = 0; at < BUCKET_SIZE; at++) {
            uint64_t mark = marks[hash ^ at];
            if ((mark & ADDRESS_MASK) == (address & ADDRESS_MASK))
                return (live_block){hash ^ at, mark};
        }
    }
    return (live_block){0};
}

static void remove_live(live_block block)
{
    if (block.mark && atomic_compare_exchange_strong(&marks[block.slot], &block.mark, 0))
        counts[hash_of(block.mark)]--;
}

static live_block add_live(uintptr_t address)
{
    static _Atomic uint64_t serial;
    uint64_t mark = serial++ << ADDRESS_BITS | (address & ADDRESS_MASK);
    uint32_t hash = hash_of(address);
    for (uint32_t at = 0; at < BUCKET_SIZE; at++) {
        uint64_t empty = 0;
        if (atomic_compare_exchange_strong(&marks[hash ^ at], &empty, mark)) {
            counts[hash]++;
            return (live_block){hash ^ at, mark};
        }
    }
    sw_dropped_other++;
    return (live_block){0};
}

static uint64_t random_below(uint64_t limit)
{
    uint64_t value = own.random += MIXER;
    value = (value ^ value >> 32) * MIXER;
    value = (value ^ value >> 29) * MIXER;
    return (value ^ value >> 32) % limit;
}

static uint64_t draw_distance(uint64_t period_bytes)
{
    return 1 + random_below(2 * period_bytes - 1);
}

/* A thread starts somewhere between two points, and more likely in a long gap than a short one. The lesser of two
 * draws is distributed just so, which keeps the estimate unbiased for threads that allocate little. */
static void place_first_point(uint64_t period_bytes)
{
    own.random = (uint64_t)sw_now() * MIXER ^ (uintptr_t)&own;
    uint64_t first = draw_distance(period_bytes);
    uint64_t second = draw_distance(period_bytes);
    own.bytes_to_point = first < second ? first : second;
}

/* The bytes that the block stands for, which may be none. */
static uint64_t weigh(uint64_t size, uint64_t period_bytes)
{
    if (size >= period_bytes)
        return size;
    if (!own.bytes_to_point)
        place_first_point(period_bytes);
    uint64_t bytes = 0;
    for (; own.bytes_to_point <= size; bytes += period_bytes)
        own.bytes_to_point += draw_distance(period_bytes);
    own.bytes_to_point -= size;
    return bytes;
}

__attribute__((noinline)) static void sample(uintptr_t address, size_t size, uint64_t period_bytes, uintptr_t caller)
{
    uint64_t bytes = weigh(size, period_bytes);
    if (!bytes || !sw_is_recording())
        return;
    live_block live = add_live(address);
    /* Rounding at random keeps the count unbiased too. */
    uint32_t objects = (uint32_t)((bytes + random_below(size)) / size);
    sw_sample_facts facts = {.time_ns = sw_now(),
                             .kind = SW_SAMPLE_ALLOCATION,
                             .allocation = {(int64_t)bytes, objects, live.slot, live.mark}};
    if (!sw_sampler_record_caller(facts, caller, 0))
        remove_live(live);
}

/* Returns the period, or 0 if the call is only to be passed on. An allocator that builds one function on another comes
 * through the hooks twice, and the second time finds itself inside the library. */
static inline uint64_t enter(void)
{
    uint64_t period_bytes = sw_inside_library ? 0 : atomic_load_explicit(&period, memory_order_relaxed);
    if (period_bytes)
        sw_inside_library = true;
    return period_bytes;
}

static inline void *leave(uint64_t period_bytes, void *block, size_t size, uintptr_t caller)
{
    if (!period_bytes)
        return block;
    if (block) {
        /* If the address is listed, its last block was freed where no hook saw it. */
        remove_live(find_live((uintptr_t)block));
        sw_thread.allocated_bytes += (int64_t)size;
        if (size < own.bytes_to_point && size < period_bytes)
            own.bytes_to_point -= size;
        else
            sample((uintptr_t)block, size, period_bytes, caller);
    }
    sw_inside_library = false;
    return block;
}

static void *hooked_malloc(size_t size)
{
    uint64_t period_bytes = enter();
    return leave(period_bytes, original_malloc(size), size, CALLER);
}

static void *hooked_calloc(size_t count, size_t size)
{
    uint64_t period_bytes = enter();
    return leave(period_bytes, original_calloc(count, size), count * size, CALLER);
}

static void *hooked_aligned_alloc(size_t alignment, size_t size)
{
    uint64_t period_bytes = enter();
    return leave(period_bytes, original_aligned_alloc(alignment, size), size, CALLER);
}

static void *hooked_memalign(size_t alignment, size_t size)
{
    uint64_t period_bytes = enter();
    return leave(period_bytes, original_memalign(alignment, size), size, CALLER);
}

static int hooked_posix_memalign(void **block, size_t alignment, size_t size)
{
    uint64_t period_bytes = enter();
    int error_number = original_posix_memalign(block, alignment, size);
    leave(period_bytes, error_number ? NULL : *block, size, CALLER);
    return error_number;
}

/* Counts as freeing the old block and allocating the new one whole. */
static void *hooked_realloc(void *old, size_t size)
{
    uint64_t period_bytes = enter();
    live_block live = find_live((uintptr_t)old);
    void *block = original_realloc(old, size);
    if (block || !size)
        remove_live(live);
    return leave(period_bytes, block, size, CALLER);
}

static void hooked_free(void *block)
{
    remove_live(find_live((uintptr_t)block));
    original_free(block);
}

bool sw_heap_hooks_start(int64_t period_bytes, sw_live_table *table)
{
    static const sw_import_hook hooks[] = {
        SW_IMPORT_HOOK(free),           SW_IMPORT_HOOK(malloc),        SW_IMPORT_HOOK(calloc),
        SW_IMPORT_HOOK(realloc),        SW_IMPORT_HOOK(aligned_alloc), SW_IMPORT_HOOK(memalign),
        SW_IMPORT_HOOK(posix_memalign),
    };
    if (!sw_imports_hook(hooks, sizeof hooks / sizeof *hooks) || !original_malloc)
        return false;
    for (uint32_t slot = 0; slot < SW_LIVE_SLOT_COUNT; slot++)
        remove_live((live_block){slot, marks[slot]});
    marks = table->marks;
    /* A forked child would draw its parent's numbers. */
    own.bytes_to_point = 0;
    period = (uint64_t)period_bytes;
    sw_allocations_counted = true;
    return true;
}

void sw_heap_hooks_stop(void)
{
    period = 0;
    sw_allocations_counted = false;
}

void sw_heap_hooks_forget(void)
{
    sw_heap_hooks_stop();
    if (marks == sw_own_live_table.marks)
        return;
    for (uint32_t hash = 0; hash < SW_LIVE_SLOT_COUNT; hash++)
        atomic_store_explicit(&counts[hash], 0, memory_order_relaxed);
    marks = sw_own_live_table.marks;
}
