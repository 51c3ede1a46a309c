#include "base/memory.h"

#include <malloc.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/slice.h"

static atomic_size_t limit_bytes;
static atomic_size_t bytes_in_use;
static atomic_size_t maintenance_bytes; /* of those in use */
static atomic_size_t unmet_bytes;       /* the most that a refused request wanted in all */
static atomic_int squeezers;
static atomic_long successes_before_failure = -1;
static atomic_bool failure_injected;

static _Thread_local bool may_use_reserve;
static _Thread_local bool may_overdraw;
static _Thread_local bool maintains;
static _Thread_local size_t own_maintenance_bytes;
static _Thread_local atomic_bool *turn_taken; /* NULL outside a job */
static _Thread_local bool has_turn;
static _Thread_local int64_t request_bytes;
static _Thread_local bool request_too_large;

static bool injects_failure(void)
{
    if (atomic_load_explicit(&successes_before_failure, memory_order_relaxed) < 0 || successes_before_failure-- != 0)
        return false;
    failure_injected = true;
    return true;
}

static bool fits_within(size_t room, size_t bytes)
{
    return bytes <= room && sw_memory_in_use() <= room - bytes;
}

/* What maintenance holds comes out of its reserve, up to half of that, and not out of what is left for requests. */
static size_t room_for_requests(void)
{
    if (atomic_load_explicit(&squeezers, memory_order_relaxed))
        return sw_memory_request_limit() / 2;
    size_t maintenance = atomic_load_explicit(&maintenance_bytes, memory_order_relaxed);
    return sw_memory_request_limit() + SW_MIN(maintenance, sw_memory_limit() / 8);
}

static size_t ample_limit(void)
{
    return room_for_requests() - sw_memory_limit() / 8;
}

static bool is_large(int64_t job_bytes)
{
    return job_bytes > (int64_t)(sw_memory_limit() / 32);
}

/* Large jobs that grow side by side would each get half of what they need, and all fail after most of their work. */
static bool is_its_turn(size_t bytes)
{
    if (!turn_taken || may_use_reserve || has_turn || fits_within(ample_limit(), bytes) ||
        !is_large(request_bytes + (int64_t)bytes))
        return true;
    has_turn = !atomic_exchange(turn_taken, true);
    return has_turn;
}

static void end_turn(void)
{
    if (has_turn)
        *turn_taken = false;
    has_turn = false;
}

static void note_unmet(size_t bytes)
{
    size_t known = unmet_bytes;
    while (known < bytes && !atomic_compare_exchange_weak(&unmet_bytes, &known, bytes)) {
    }
}

static bool may_grow_by(size_t bytes)
{
    if (injects_failure())
        return false;
    size_t limit = may_use_reserve ? sw_memory_limit() : sw_memory_request_limit();
    if (limit == 0 || (may_use_reserve && may_overdraw))
        return true;
    if (fits_within(may_use_reserve ? limit : room_for_requests(), bytes))
        return is_its_turn(bytes);
    /* Some of the account is always taken, so a request that needs nearly all of it would be told to retry for ever. */
    size_t most = limit - limit / 4;
    request_too_large = bytes > most || request_bytes > (int64_t)(most - bytes);
    if (!request_too_large && !may_use_reserve)
        note_unmet((size_t)SW_MAX(request_bytes, 0) + bytes);
    return false;
}

static void hold_for_maintenance(size_t bytes)
{
    atomic_fetch_add_explicit(&maintenance_bytes, bytes - own_maintenance_bytes, memory_order_relaxed);
    own_maintenance_bytes = bytes;
}

static void account(size_t freed, size_t taken)
{
    if (maintains) /* which also frees what others took */
        hold_for_maintenance(own_maintenance_bytes + taken - SW_MIN(freed, own_maintenance_bytes + taken));
    atomic_fetch_add_explicit(&bytes_in_use, taken - freed, memory_order_relaxed);
    request_bytes += (int64_t)taken - (int64_t)freed;
    if (has_turn && !is_large(request_bytes))
        end_turn();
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

void sw_memory_set_limit(size_t bytes)
{
    limit_bytes = bytes;
}

size_t sw_memory_limit(void)
{
    return atomic_load_explicit(&limit_bytes, memory_order_relaxed);
}

size_t sw_memory_in_use(void)
{
    return atomic_load_explicit(&bytes_in_use, memory_order_relaxed);
}

void sw_memory_count_foreign(ptrdiff_t bytes)
{
    atomic_fetch_add_explicit(&bytes_in_use, (size_t)bytes, memory_order_relaxed);
}

void sw_memory_squeeze_requests(bool squeezed)
{
    squeezers += squeezed ? 1 : -1;
}

size_t sw_memory_request_limit(void)
{
    return sw_memory_limit() - sw_memory_limit() / 4;
}

bool sw_memory_is_short(void)
{
    return sw_memory_limit() && !fits_within(ample_limit(), 0);
}

bool sw_memory_take_unmet_need(void)
{
    size_t bytes = atomic_exchange(&unmet_bytes, 0);
    return is_large((int64_t)bytes) && !fits_within(room_for_requests(), bytes);
}

void sw_memory_begin_job(atomic_bool *turn)
{
    turn_taken = turn;
}

void sw_memory_end_job(void)
{
    end_turn();
    turn_taken = NULL;
}

void sw_memory_maintain(bool maintaining)
{
    maintains = maintaining;
    hold_for_maintenance(0);
}

bool sw_memory_use_reserve(bool allowed)
{
    bool previous = may_use_reserve;
    may_use_reserve = allowed;
    return previous;
}

void sw_memory_allow_overdraft(bool allowed)
{
    may_overdraw = allowed;
}

void sw_memory_begin_request(void)
{
    request_bytes = 0;
    request_too_large = false;
}

void sw_memory_adopt(size_t bytes)
{
    request_bytes += (int64_t)bytes;
}

bool sw_memory_request_can_never_fit(void)
{
    return request_too_large;
}

bool sw_memory_fail_after(long successes)
{
    successes_before_failure = successes;
    return atomic_exchange(&failure_injected, false);
}
