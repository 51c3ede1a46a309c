/* The collector's one allocator, and its account of memory in use. Any allocation may fail. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

/* Zeroed. A count of 0 still gives a pointer. */
void *sw_alloc(size_t count, size_t item_size);

/* Like realloc: new bytes are not zeroed, and `block` is untouched on failure. */
void *sw_resize(void *block, size_t count, size_t item_size);

void sw_free(void *block);

char *sw_copy_text(const char *text);

/* Gives the system back the pages that freed memory has left unused. Worth its cost after a large job. */
void sw_memory_trim(void);

/* 0, the default, means no limit. */
void sw_memory_set_limit(size_t bytes);
size_t sw_memory_limit(void);
size_t sw_memory_in_use(void);

/* Adds to the account, or takes from it, memory that a library allocates by itself. */
void sw_memory_count_foreign(ptrdiff_t bytes);

/* While any thread has asked for it, requests may take only half of what they otherwise may, which makes room for a
 * large job within the limit. Each call with `true` needs one with `false`. */
void sw_memory_squeeze_requests(bool squeezed);

/* Requests may fill the account only up to this, so that the work that frees memory always has some. */
size_t sw_memory_request_limit(void);

/* Whether requests have less than an eighth of the limit left. */
bool sw_memory_is_short(void);

/* Whether a request above a 32nd of the limit was told to retry since the last call, and still would not fit. */
bool sw_memory_take_unmet_need(void);

/* Enclose a request's work on the calling thread. While memory is short, only one of the jobs that share `turn`,
 * which starts false, may grow past a 32nd of the limit. It keeps the turn until it ends or is small again. */
void sw_memory_begin_job(atomic_bool *turn);
void sw_memory_end_job(void);

/* While true, what the calling thread takes is for sealing or compaction, and leaves requests their room. */
void sw_memory_maintain(bool maintaining);

/* Lets the calling thread use the whole limit. For sealing, recovery and the like. Returns the previous setting. */
bool sw_memory_use_reserve(bool allowed);

/* Lets the calling thread pass the limit while it may use the reserve. Only for what cannot be refused: work on
 * acknowledged data, and the little that it takes to answer a request. */
void sw_memory_allow_overdraft(bool allowed);

/* Starts measuring one request's allocations on the calling thread. */
void sw_memory_begin_request(void);

/* Counts towards that request memory that it took on another thread, such as its body. */
void sw_memory_adopt(size_t bytes);

/* After a failure: true if the request alone asked for more than requests may use, so that a retry cannot succeed. */
bool sw_memory_request_can_never_fit(void);

/* A seam for tests: the allocation that follows `successes` more successful ones fails. Negative turns it off.
 * Returns whether the failure set by the previous call happened. */
bool sw_memory_fail_after(long successes);
