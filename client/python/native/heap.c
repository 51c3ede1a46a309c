/* Samples the interpreter's allocator: Python's objects, and what they keep through PyMem_Malloc.
 *
 * Every byte is equally likely to be sampled, so a block's weight is its size over its chance. The hooks run under the
 * GIL, and all that most calls add is a subtraction or the look-up of one byte. */
#include "native.h"

#include <math.h>
#include <sys/syscall.h>

enum {
    SLOTS = 1 << 14,
    LIVE_BYTES_MAX = 16 << 20
};

/* Exported by every version, but declared only in private headers. */
PyAPI_FUNC(int) _PyObject_DebugMallocStats(FILE *out); /* NOLINT */

typedef struct block {
    struct block *next;
    const void *address;
    sw_row row;
    sw_call calls[];
} block;

static const PyMemAllocatorDomain domains[] = {PYMEM_DOMAIN_MEM, PYMEM_DOMAIN_OBJ};
static PyMemAllocatorEx earlier[2];
static bool is_hooked[2];

static int64_t period_bytes;
static int64_t bytes_to_sample = INT64_MAX;
static unsigned short seed[3];

/* sw_lock guards changes to these. `is_occupied` repeats `slots` in an eighth of the processor's cache. */
static block *slots[SLOTS];
static bool is_occupied[SLOTS];
static size_t live_bytes;

static size_t slot_of(const void *address)
{
    return ((uintptr_t)address >> 4 ^ (uintptr_t)address >> 18) % SLOTS;
}

static size_t size_of(const block *sampled)
{
    return sizeof *sampled + sampled->row.depth * sizeof(sw_call);
}

static void draw_distance(void)
{
    bytes_to_sample = period_bytes ? (int64_t)(-log(1 - erand48(seed)) * (double)period_bytes) : INT64_MAX;
}

static void keep(const void *address, const sw_row *row, const sw_call *calls)
{
    block head = {slots[slot_of(address)], address, *row};
    block *kept = live_bytes + size_of(&head) <= LIVE_BYTES_MAX ? malloc(size_of(&head)) : NULL;
    if (!kept) {
        sw_rows_count_dropped();
        return;
    }
    *kept = head;
    kept->row.kind = SW_ROW_LIVE;
    memcpy(kept->calls, calls, row->depth * sizeof *calls);
    live_bytes += size_of(kept);
    slots[slot_of(address)] = kept;
    is_occupied[slot_of(address)] = true;
}

__attribute__((noinline)) static void sample(const void *address, size_t size)
{
    static sw_stack stack;
    const PyThreadState *state = PyGILState_GetThisThreadState();
    int earlier_errno = errno;
    pthread_mutex_lock(&sw_lock);
    draw_distance();
    if (address && period_bytes && state && !sw_is_own_thread) {
        double weight = -1 / expm1(-(double)size / (double)period_bytes);
        sw_row row = {.time_ns = sw_clock_ns(CLOCK_MONOTONIC),
                      .wall_ns = (int64_t)(weight * (double)size),
                      .cpu_ns = (int64_t)(weight + erand48(seed)),
                      .tag = sw_tag_of(state->context),
                      .thread_id = (uint32_t)syscall(SYS_gettid),
                      .kind = SW_ROW_ALLOCATED};
        stack.depth = 0;
        if (!sw_stack_read(&stack, state, state, row.time_ns))
            stack.calls[stack.depth++] = (sw_call){SW_FUNCTION_CUT, 0};
        row.depth = stack.depth;
        sw_rows_add(&row, stack.calls);
        keep(address, &row, stack.calls);
    }
    pthread_mutex_unlock(&sw_lock);
    errno = earlier_errno;
}

/* With no address, all of the slot. */
__attribute__((noinline)) static void forget(size_t slot, const void *address)
{
    pthread_mutex_lock(&sw_lock);
    for (block **link = &slots[slot]; *link;) {
        block *each = *link;
        if (address && each->address != address) {
            link = &each->next;
            continue;
        }
        *link = each->next;
        live_bytes -= size_of(each);
        free(each);
    }
    is_occupied[slot] = slots[slot] != NULL;
    pthread_mutex_unlock(&sw_lock);
}

__attribute__((noinline)) static void *allocate_sampled(const PyMemAllocatorEx *inner, size_t size)
{
    void *address = inner->malloc(inner->ctx, size);
    sample(address, size);
    return address;
}

static bool is_due(size_t size)
{
    bytes_to_sample = (int64_t)((uint64_t)bytes_to_sample - size);
    return __builtin_expect(bytes_to_sample < 0, 0);
}

static void *on_malloc(void *context, size_t size)
{
    const PyMemAllocatorEx *inner = context;
    return is_due(size) ? allocate_sampled(inner, size) : inner->malloc(inner->ctx, size);
}

static void *on_calloc(void *context, size_t count, size_t size)
{
    const PyMemAllocatorEx *inner = context;
    void *address = inner->calloc(inner->ctx, count, size);
    if (address && is_due(count * size))
        sample(address, count * size);
    return address;
}

static void *on_realloc(void *context, void *old, size_t size)
{
    const PyMemAllocatorEx *inner = context;
    void *address = inner->realloc(inner->ctx, old, size);
    if (address && old && is_occupied[slot_of(old)])
        forget(slot_of(old), old);
    if (address && is_due(size))
        sample(address, size);
    return address;
}

__attribute__((noinline)) static void free_sampled(const PyMemAllocatorEx *inner, void *address)
{
    if (address)
        forget(slot_of(address), address);
    inner->free(inner->ctx, address);
}

static void on_free(void *context, void *address)
{
    const PyMemAllocatorEx *inner = context;
    if (__builtin_expect(is_occupied[slot_of(address)], 0))
        free_sampled(inner, address);
    else
        inner->free(inner->ctx, address);
}

void sw_heap_set_period(int64_t bytes)
{
    int64_t now_ns = sw_clock_ns(CLOCK_MONOTONIC);
    memcpy(seed, &now_ns, sizeof seed);
    period_bytes = bytes;
    draw_distance();
    for (size_t at = 0; bytes && at < 2; at++) {
        if (is_hooked[at])
            continue;
        PyMemAllocatorEx hooks = {&earlier[at], on_malloc, on_calloc, on_realloc, on_free};
        PyMem_GetAllocator(domains[at], &earlier[at]);
        PyMem_SetAllocator(domains[at], &hooks);
        is_hooked[at] = true;
    }
}

void sw_heap_stop(void)
{
    sw_heap_set_period(0);
    for (size_t at = 0; at < 2; at++) {
        /* Hooks that were set later, such as tracemalloc's, go on calling these. */
        PyMemAllocatorEx present;
        PyMem_GetAllocator(domains[at], &present);
        if (present.malloc == on_malloc) {
            PyMem_SetAllocator(domains[at], &earlier[at]);
            is_hooked[at] = false;
        }
    }
    for (size_t slot = 0; live_bytes && slot < SLOTS; slot++)
        if (is_occupied[slot])
            forget(slot, NULL);
}

/* The interpreter writes nothing while it finds a hook in its allocator's place. */
void sw_heap_write_statistics(FILE *out)
{
    PyMemAllocatorEx present;
    PyMem_GetAllocator(PYMEM_DOMAIN_OBJ, &present);
    if (is_hooked[1])
        PyMem_SetAllocator(PYMEM_DOMAIN_OBJ, &earlier[1]);
    _PyObject_DebugMallocStats(out);
    if (is_hooked[1])
        PyMem_SetAllocator(PYMEM_DOMAIN_OBJ, &present);
}

sw_buffer sw_heap_live_rows(void)
{
    sw_buffer rows = {0};
    pthread_mutex_lock(&sw_lock);
    for (size_t slot = 0; slot < SLOTS; slot++)
        for (const block *each = slots[slot]; each; each = each->next)
            if (!sw_buffer_add(&rows, &each->row, size_of(each) - offsetof(block, row), SIZE_MAX))
                sw_rows_count_dropped();
    pthread_mutex_unlock(&sw_lock);
    return rows;
}
