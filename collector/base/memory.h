/* The collector's one allocator. Any allocation may fail, since the job's budget (budget.h) may refuse it. */
#pragma once

#include "base/budget.h"

/* Zeroed. A count of 0 still gives a pointer. */
void *sw_alloc(size_t count, size_t item_size);

/* Like realloc: new bytes are not zeroed, and `block` is untouched on failure. */
void *sw_resize(void *block, size_t count, size_t item_size);

void sw_free(void *block);

char *sw_copy_text(const char *text);

/* Gives the system back the pages that freed memory has left unused. Worth its cost after a large job. */
void sw_memory_trim(void);

/* A seam for tests: the allocation that follows `successes` more successful ones fails. Negative turns it off.
 * Returns whether the failure set by the previous call happened. */
bool sw_memory_fail_after(long successes);
