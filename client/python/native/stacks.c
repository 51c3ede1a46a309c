/* Walks a thread's frames while it runs, by the layouts in the headers of the CPython that this is built for.
 *
 * Nothing is locked, so any pointer may be stale. Every read goes through the kernel, which fails where a plain read
 * would crash, and every frame must name a code object and an instruction within it. From Python 3.11 most frames lie
 * side by side, and one system call copies them together with the pointer to the innermost: that leaves the thread
 * about a microsecond in which to tear the picture. */
#include "native.h"

#include <sys/uio.h>

#if PY_VERSION_HEX >= 0x030E0000
#include <internal/pycore_interpframe_structs.h>
#elif PY_VERSION_HEX >= 0x030B0000
#include <internal/pycore_frame.h>
#else
#include <frameobject.h>
#endif

enum {
    WINDOW_BYTES = 16384,
    WINDOW_MARGIN_BYTES = 1024,
    CALLS_ALWAYS_CHECKED = 3
};

/* A function's code can hardly be freed, and its address be given to another of the same module, within this time. */
#define TRUST_NS (200 * SW_MILLISECOND)

typedef struct {
    bool is_own; /* then nothing is copied */
    const char *start;
    size_t size;
    char bytes[WINDOW_BYTES];
} window;

typedef struct {
    const void *caller, *code, *globals;
    int64_t offset;
    bool is_shim; /* the interpreter's own, which stands for no call */
} frame;

static bool read_through(const window *copied, void *to, const char *from, size_t size)
{
    size_t at = (uintptr_t)from - (uintptr_t)copied->start;
    if (!copied->is_own && (at > copied->size || size > copied->size - at))
        return sw_peek(to, from, size);
    memcpy(to, copied->is_own ? from : copied->bytes + at, size);
    return true;
}

#if PY_VERSION_HEX >= 0x030B0000

static const void *find_innermost(window *copied, const PyThreadState *address, const PyThreadState *copy)
{
#if PY_VERSION_HEX >= 0x030D0000
    const char *slot = (const char *)address + offsetof(PyThreadState, current_frame);
#else
    (void)address;
    const char *slot = (const char *)copy->cframe + offsetof(_PyCFrame, current_frame);
#endif
    if (copied->is_own)
        return *(const void *const *)slot;
    const char *end = Py_MIN((char *)copy->datastack_top + WINDOW_MARGIN_BYTES, (char *)copy->datastack_limit);
    size_t size = Py_MIN((uintptr_t)end - (uintptr_t)copy->datastack_chunk, WINDOW_BYTES);
    const void *innermost = NULL;
    struct iovec local[] = {{(void *)&innermost, sizeof innermost}, {copied->bytes, size}};
    struct iovec remote[] = {{(void *)slot, sizeof innermost}, {(void *)(end - size), size}};
    bool is_whole = process_vm_readv(getpid(), local, 2, remote, 2, 0) == (ssize_t)(sizeof innermost + size);
    copied->start = end - size;
    copied->size = is_whole ? size : 0;
    return innermost;
}

static bool read_frame(const window *copied, const void *address, frame *out)
{
    _PyInterpreterFrame raw;
    if (!read_through(copied, &raw, address, offsetof(_PyInterpreterFrame, localsplus)))
        return false;
#if PY_VERSION_HEX >= 0x030E0000
    const void *code = (const void *)(raw.f_executable.bits & ~(uintptr_t)3); /* NOLINT(performance-no-int-to-ptr) */
    const void *instruction = raw.instr_ptr;
#elif PY_VERSION_HEX >= 0x030D0000
    const void *code = raw.f_executable;
    const void *instruction = raw.instr_ptr;
#else
    const void *code = raw.f_code;
    const void *instruction = raw.prev_instr;
#endif
    intptr_t offset = (intptr_t)((uintptr_t)instruction - (uintptr_t)code - offsetof(PyCodeObject, co_code_adaptive));
    *out = (frame){raw.previous, code, raw.f_globals, offset, raw.owner > FRAME_OWNED_BY_FRAME_OBJECT};
    return true;
}

bool sw_state_has_frames(const PyThreadState *copy)
{
#if PY_VERSION_HEX >= 0x030D0000
    return copy->current_frame != NULL;
#else
    _PyCFrame entry;
    return sw_peek(&entry, copy->cframe, sizeof entry) && (entry.current_frame || entry.previous);
#endif
}

#else

static const void *find_innermost(window *copied, const PyThreadState *address, const PyThreadState *copy)
{
    const void *innermost = NULL;
    copied->size = 0;
    return sw_peek(&innermost, &address->frame, sizeof innermost) ? innermost : copy->frame;
}

static bool read_frame(const window *copied, const void *address, frame *out)
{
    PyFrameObject raw;
    if (!read_through(copied, &raw, address, offsetof(PyFrameObject, f_iblock)) || Py_TYPE(&raw) != &PyFrame_Type)
        return false;
    int64_t offset = (int64_t)raw.f_lasti * (PY_VERSION_HEX >= 0x030A0000 ? 2 : 1);
    *out = (frame){raw.f_back, raw.f_code, raw.f_globals, offset, false};
    return true;
}

bool sw_state_has_frames(const PyThreadState *copy)
{
    return copy->frame != NULL;
}

#endif

bool sw_state_holds_gil(const PyThreadState *address, const PyThreadState *copy)
{
#if PY_VERSION_HEX >= 0x030C0000
    (void)address;
    return copy->_status.active;
#else
    (void)copy;
    return address == _PyThreadState_UncheckedGet();
#endif
}

bool sw_stack_read(sw_stack *stack, const PyThreadState *address, const PyThreadState *copy, int64_t now_ns)
{
    static window copied;
    uint32_t first = stack->depth;
    copied.is_own = address == copy;
    const void *next = find_innermost(&copied, address, copy);
    for (int steps = 0; next; steps++) {
        if (stack->depth >= SW_DEPTH_MAX) {
            stack->starts_in_generator = false;
            stack->calls[stack->depth++] = (sw_call){SW_FUNCTION_CUT, 0};
            break;
        }
        frame found;
        if (steps > 3 * SW_DEPTH_MAX || !read_frame(&copied, next, &found) || found.caller == next)
            return false;
        next = found.caller;
        if (found.is_shim)
            continue;
        const sw_function *function = sw_function_find(found.code, found.globals, copied.is_own, now_ns,
                                                       steps < CALLS_ALWAYS_CHECKED ? now_ns : now_ns - TRUST_NS);
        if (!function || found.offset < -2 || found.offset > function->end_offset)
            return false;
        stack->starts_in_generator = function->is_generator;
        /* Python hides a call that has not begun, too. */
        if (found.offset >= function->first_offset)
            stack->calls[stack->depth++] = (sw_call){function->number, (uint32_t)found.offset};
    }
    return stack->depth > first;
}
