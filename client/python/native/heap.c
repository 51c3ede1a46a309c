/* Samples the interpreter's allocator: Python's objects, and what they keep through PyMem_Malloc.
 *
 * Every byte is equally likely to be sampled, so a block's weight is its size over its chance. The hooks on allocation
 * run under the GIL, and all that most calls add is a subtraction.
 *
 * Most frees meet no hook at all. Python passes blocks above a small size on to its raw allocator, so a block that is
 * sampled is made that large, and only the raw allocator's frees are watched. Those may come without the GIL.
 *
 * A hook keeps the context of the allocator that it replaces, so that a thread which reads the allocator while it is
 * being set gets a sound mixture. */
#include "native.h"

#include <math.h>
#include <sys/syscall.h>

enum {
    SLOTS = 1 << 14,
    RAW_BYTES_MIN = 513,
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

enum {
    RAW = PYMEM_DOMAIN_RAW,
    MEM = PYMEM_DOMAIN_MEM,
    OBJ = PYMEM_DOMAIN_OBJ,
    DOMAIN_COUNT
};

static PyMemAllocatorEx earlier[DOMAIN_COUNT];
static bool is_hooked[DOMAIN_COUNT];

static int64_t period_bytes;
static int64_t bytes_to_sample = INT64_MAX;
static unsigned short seed[3];

/* sw_lock guards changes to these. `is_occupied` repeats `slots` in an eighth of the processor's cache. */
static block *slots[SLOTS];
static atomic_bool is_occupied[SLOTS];
static atomic_size_t live_bytes;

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

static bool has_room(void)
{
    return live_bytes < LIVE_BYTES_MAX;
}

/* False without memory. */
static bool keep(const void *address, const sw_row *row, const sw_call *calls)
{
    block head = {slots[slot_of(address)], address, *row};
    block *kept = malloc(size_of(&head));
    if (!kept)
        return false;
    *kept = head;
    kept->row.kind = SW_ROW_LIVE;
    memcpy(kept->calls, calls, row->depth * sizeof *calls);
    live_bytes += size_of(kept);
    slots[slot_of(address)] = kept;
    is_occupied[slot_of(address)] = true;
    return true;
}

static void sample(const void *address, size_t size, bool is_watched)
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
        if (!is_watched || !keep(address, &row, stack.calls))
            sw_rows_count_dropped();
    }
    pthread_mutex_unlock(&sw_lock);
    errno = earlier_errno;
}

/* With no address, all of the slot. False if there was nothing. */
__attribute__((noinline)) static bool forget(size_t slot, const void *address)
{
    bool was_there = false;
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
        was_there = true;
    }
    is_occupied[slot] = slots[slot] != NULL;
    pthread_mutex_unlock(&sw_lock);
    return was_there;
}

static bool may_be_sampled(const void *address)
{
    return __builtin_expect(atomic_load_explicit(&is_occupied[slot_of(address)], memory_order_relaxed), 0);
}

static bool is_due(size_t size)
{
    bytes_to_sample = (int64_t)((uint64_t)bytes_to_sample - size);
    return __builtin_expect(bytes_to_sample < 0, 0);
}

/* Stands for all three calls. `old` may be NULL. */
__attribute__((noinline)) static void *allocate_sampled(int domain, void *old, size_t size, bool is_zeroed)
{
    const PyMemAllocatorEx *inner = &earlier[domain];
    bool is_watched = has_room();
    size_t padded = is_watched ? Py_MAX(size, RAW_BYTES_MIN) : size;
    void *address = old         ? inner->realloc(inner->ctx, old, padded)
                    : is_zeroed ? inner->calloc(inner->ctx, 1, padded)
                                : inner->malloc(inner->ctx, padded);
    if (address && old && may_be_sampled(old))
        forget(slot_of(old), old);
    sample(address, size, is_watched);
    return address;
}

static void *reallocate(int domain, void *context, void *old, size_t size)
{
    if (is_due(size))
        return allocate_sampled(domain, old, size, false);
    if (!may_be_sampled(old) || !old)
        return earlier[domain].realloc(context, old, size);
    void *address = earlier[domain].realloc(context, old, size);
    if (address)
        forget(slot_of(old), old);
    return address;
}

__attribute__((noinline)) static void free_sampled(int domain, void *context, void *address)
{
    if (address)
        forget(slot_of(address), address);
    earlier[domain].free(context, address);
}

#define DEFINE_FREE_HOOK(domain)                               \
    static void on_free_##domain(void *context, void *address) \
    {                                                          \
        if (may_be_sampled(address))                           \
            free_sampled(domain, context, address);            \
        else                                                   \
            earlier[domain].free(context, address);            \
    }

/* Python has checked that calloc's product fits. */
#define DEFINE_HOOKS(domain)                                                                                       \
    DEFINE_FREE_HOOK(domain)                                                                                       \
    static void *on_malloc_##domain(void *context, size_t size)                                                    \
    {                                                                                                              \
        return is_due(size) ? allocate_sampled(domain, NULL, size, false) : earlier[domain].malloc(context, size); \
    }                                                                                                              \
    static void *on_calloc_##domain(void *context, size_t count, size_t size)                                      \
    {                                                                                                              \
        return is_due(count * size) ? allocate_sampled(domain, NULL, count * size, true)                           \
                                    : earlier[domain].calloc(context, count, size);                                \
    }                                                                                                              \
    static void *on_realloc_##domain(void *context, void *old, size_t size)                                        \
    {                                                                                                              \
        return reallocate(domain, context, old, size);                                                             \
    }

DEFINE_FREE_HOOK(RAW)
DEFINE_HOOKS(MEM)
DEFINE_HOOKS(OBJ)

static const PyMemAllocatorEx hooks[DOMAIN_COUNT] = {
    [RAW] = {.free = on_free_RAW},
    [MEM] = {NULL, on_malloc_MEM, on_calloc_MEM, on_realloc_MEM, on_free_MEM},
    [OBJ] = {NULL, on_malloc_OBJ, on_calloc_OBJ, on_realloc_OBJ, on_free_OBJ}};

/* Not so under `-X dev`, or with another PYTHONMALLOC than the default. */
static bool passes_frees_on(const PyMemAllocatorEx *inner)
{
    void *address = inner->malloc(inner->ctx, RAW_BYTES_MIN);
    pthread_mutex_lock(&sw_lock);
    bool is_kept = address && keep(address, &(sw_row){0}, &(sw_call){0});
    pthread_mutex_unlock(&sw_lock);
    inner->free(inner->ctx, address);
    return is_kept && !forget(slot_of(address), address);
}

static void hook(int domain)
{
    PyMem_GetAllocator((PyMemAllocatorDomain)domain, &earlier[domain]);
    PyMemAllocatorEx hooked = domain == RAW ? earlier[domain] : hooks[domain];
    hooked.ctx = earlier[domain].ctx;
    hooked.free = domain != RAW && passes_frees_on(&earlier[domain]) ? earlier[domain].free : hooks[domain].free;
    PyMem_SetAllocator((PyMemAllocatorDomain)domain, &hooked);
    is_hooked[domain] = true;
}

void sw_heap_set_period(int64_t bytes)
{
    int64_t now_ns = sw_clock_ns(CLOCK_MONOTONIC);
    memcpy(seed, &now_ns, sizeof seed);
    period_bytes = bytes;
    draw_distance();
    for (int domain = RAW; bytes && domain < DOMAIN_COUNT; domain++)
        if (!is_hooked[domain])
            hook(domain);
}

void sw_heap_stop(void)
{
    sw_heap_set_period(0);
    for (int domain = RAW; domain < DOMAIN_COUNT; domain++) {
        /* Hooks that were set later, such as tracemalloc's, go on calling these. */
        PyMemAllocatorEx present;
        PyMem_GetAllocator((PyMemAllocatorDomain)domain, &present);
        if (present.malloc == hooks[domain].malloc || present.free == hooks[domain].free) {
            PyMem_SetAllocator((PyMemAllocatorDomain)domain, &earlier[domain]);
            is_hooked[domain] = false;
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
    if (is_hooked[OBJ])
        PyMem_SetAllocator(PYMEM_DOMAIN_OBJ, &earlier[OBJ]);
    _PyObject_DebugMallocStats(out);
    if (is_hooked[OBJ])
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
