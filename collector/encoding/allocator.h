/* The hooks that put a compression library's memory on the collector's account. They ignore their context. */
#pragma once

#include "base/memory.h"

static inline void *sw_hook_allocate(void *context, size_t size)
{
    (void)context;
    return sw_resize(NULL, size, 1);
}

static inline void sw_hook_free(void *context, void *block)
{
    (void)context;
    sw_free(block);
}
