#include "base/memory.h"

#include <malloc.h>
#include <stdlib.h>
#include <string.h>

static atomic_long successes_before_failure = -1;
static atomic_bool failure_injected;

static bool injects_failure(void)
{
    if (atomic_load_explicit(&successes_before_failure, memory_order_relaxed) < 0 || successes_before_failure-- != 0)
        return false;
    failure_injected = true;
    return true;
}

static bool may_grow_by(size_t bytes)
{
    return !injects_failure() && sw_budget_grants(sw_budget_entered(), bytes);
}

static void account(size_t freed, size_t taken)
{
    sw_budget_charge(sw_budget_entered(), (int64_t)taken - (int64_t)freed);
}

/* At least 1, so that NULL always means failure; 0 on overflow. */
static size_t block_size(size_t count, size_t item_size)
{
    size_t bytes = 0;
    if (__builtin_mul_overflow(count, item_size, &bytes) || bytes > PTRDIFF_MAX)
        return 0;
    return bytes ? bytes : 1;
}

void *sw_alloc(size_t count, size_t item_size)
{
    size_t bytes = block_size(count, item_size);
    void *block = bytes && may_grow_by(bytes) ? calloc(1, bytes) : NULL;
    if (block)
        account(0, malloc_usable_size(block));
    return block;
}

void *sw_resize(void *block, size_t count, size_t item_size)
{
    size_t held = malloc_usable_size(block);
    size_t bytes = block_size(count, item_size);
    if (bytes == 0 || (bytes > held && !may_grow_by(bytes - held)))
        return NULL;
    void *resized = realloc(block, bytes);
    if (resized)
        account(held, malloc_usable_size(resized));
    return resized;
}

void sw_free(void *block)
{
    if (!block)
        return;
    /* In this order, so that a large block is never resident and uncounted while the kernel takes it back. */
    size_t held = malloc_usable_size(block);
    free(block);
    account(held, 0);
}

char *sw_copy_text(const char *text)
{
    size_t size = strlen(text) + 1;
    char *copy = sw_resize(NULL, size, 1);
    return copy ? memcpy(copy, text, size) : NULL;
}

void sw_memory_trim(void)
{
    malloc_trim(0);
}

/* Where another allocator stands in for glibc's, as under a sanitizer, the first trim starts glibc's. If two threads do
 * that at once, the process aborts when they end. */
__attribute__((constructor)) static void trim_before_there_are_threads(void)
{
    sw_memory_trim();
}

bool sw_memory_fail_after(long successes)
{
    successes_before_failure = successes;
    return atomic_exchange(&failure_injected, false);
}
