/* The extension stackwell._native: the parts of the library that cannot wait for the GIL, or cannot afford Python.
 *
 * A thread of its own reads the interpreter's stacks from outside, and leaves rows in a buffer. The recording thread
 * takes them about once a second, and _sampler.py decides what they mean. Rows and functions are plain bytes that refer
 * to no Python object, so they outlive what they describe, and another process can read them. */
#ifndef SW_PYTHON_NATIVE_H
#define SW_PYTHON_NATIVE_H

#define PY_SSIZE_T_CLEAN
#define Py_BUILD_CORE_MODULE
#include <Python.h>

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <time.h>

#if !defined(__linux__) || defined(Py_GIL_DISABLED)
#error "stackwell needs Linux, and a build of CPython that has the GIL"
#endif

#define SW_MILLISECOND INT64_C(1000000)
#define SW_SECOND INT64_C(1000000000)
#define SW_DEPTH_MAX 1024

/* Guards the rows, the functions, the threads and the live heap. Its holder never waits for the GIL, and never calls
 * Python's allocator. */
extern pthread_mutex_t sw_lock;

/* system.c */

typedef struct {
    char *data;
    size_t size, capacity;
} sw_buffer;

/* False, with nothing added, past `size_max` or without memory. */
bool sw_buffer_add(sw_buffer *buffer, const void *data, size_t size, size_t size_max);

#define SW_VARINT_BYTES_MAX 10
/* Returns how many bytes it wrote. */
size_t sw_varint_put(char *out, uint64_t value);
/* Negative for the clock of a thread that has ended. */
int64_t sw_clock_ns(clockid_t clock);
/* Copies memory of this process that may have been freed or unmapped. */
bool sw_peek(void *to, const void *from, size_t size);
/* A ring wakes the one waiter, or else ends its next wait at once. A signal handler may ring. */
void sw_bell_ring(atomic_int *bell);
void sw_bell_wait(atomic_int *bell, int64_t timeout_ns);

/* functions.c: needs sw_lock. A function's number is the offset of its record in sw_functions, which only grows. */

enum {
    SW_FUNCTION_CUT = UINT32_MAX,
    SW_FUNCTION_COLLECTOR = UINT32_MAX - 1,
    SW_FUNCTION_UNNAMED = UINT32_MAX - 2
};

typedef struct {
    uint32_t number;
    int64_t first_offset, end_offset; /* of the instructions at which a call of it can stand */
    bool is_generator;
} sw_function;

extern sw_buffer sw_functions;
bool sw_functions_init(void);
/* NULL if `code` is no code object. One that was seen since `trusted_since_ns` is not read again, and one that
 * `is_alive` is read directly. */
const sw_function *sw_function_find(const void *code, const void *globals, bool is_alive, int64_t now_ns,
                                    int64_t trusted_since_ns);

/* stacks.c: needs sw_lock. */

typedef struct {
    uint32_t function, offset;
} sw_call;

typedef struct {
    uint32_t depth;
    bool starts_in_generator;
    sw_call calls[SW_DEPTH_MAX + 2]; /* innermost first, with room for the collector and the cut */
} sw_stack;

bool sw_state_has_frames(const PyThreadState *copy);
bool sw_state_holds_gil(const PyThreadState *address, const PyThreadState *copy);
/* Appends the calls of a thread, of whose state `copy` is a recent copy. False if the thread tore them meanwhile.
 * The calling thread, whose frames stand still, passes its state itself as the copy. */
bool sw_stack_read(sw_stack *stack, const PyThreadState *address, const PyThreadState *copy, int64_t now_ns);

/* tags.c */

bool sw_tags_init(PyObject *module);
/* The id of the tag in a context, or 0. Its scope is then kept for sw_tags_collect. Needs sw_lock, and not the GIL. */
uint64_t sw_tag_of(const void *context);
/* Called under sw_lock as the rows are taken. Then, before the GIL is let go, sw_tags_collect gives their scopes. */
void sw_tags_turn(void);
bool sw_tags_collect(PyObject *scopes_by_id);

/* These need the GIL. The first gives a new reference to a tag or None. */
PyObject *sw_tags_current(void);
bool sw_tags_enter(PyObject *scope);
bool sw_tags_restore(PyObject *tag_or_null);

/* request.c: needs the GIL. */

extern bool sw_is_recording;
bool sw_requests_init(PyObject *module);

/* finished.c: needs the GIL. */

#define SW_TRACE_ID_DIGITS 32

typedef struct {
    PyObject *thread, *method, *route, *error_name;
    int status;
    bool in_task;
} sw_request_kind;

typedef struct {
    int64_t start_ns, id, wall_ns, self_wall_ns, cpu_ns, self_cpu_ns;
    char trace_id[SW_TRACE_ID_DIGITS];
} sw_finished_request;

/* False with an exception set. */
bool sw_finished_keep(const sw_request_kind *kind, const sw_finished_request *numbers);
/* The module's take_requests and encode_requests. */
PyObject *sw_finished_take(PyObject *module, PyObject *none);
PyObject *sw_finished_encode(PyObject *module, PyObject *arguments);

/* sampler.c */

typedef enum {
    SW_ROW_WAITING,
    SW_ROW_RUNNING,
    SW_ROW_ENDED,
    SW_ROW_ALLOCATED,
    SW_ROW_LIVE
} sw_row_kind;

/* Followed by its calls. _rows.py reads the same layout. */
typedef struct {
    int64_t time_ns;
    int64_t wall_ns; /* of the heap: bytes */
    int64_t cpu_ns;  /* used since the thread's previous row; of the heap: objects */
    uint64_t tag;
    uint32_t thread_id, count, kind, depth;
} sw_row;

typedef struct {
    sw_buffer rows;
    int64_t dropped;
    int64_t process_ns, sampler_ns; /* the CPU clocks of the process and of the sampling thread */
    int64_t rescued_ns;             /* CPU in rows that went to a rescue instead */
} sw_harvest;

/* These need the GIL. sw_sampler_start gives an errno. */
int sw_sampler_start(void);
void sw_sampler_stop(void);
/* A period of 0 suspends it. */
void sw_sampler_set_period(int64_t period_ns);
/* The calling thread is sampled no more. Unless it is the library's own, a last row has the rest of its CPU. */
void sw_sampler_leave_thread(bool is_own);
void sw_sampler_set_collecting(bool collecting);
/* These need sw_lock. To settle is to take one more sample first. */
sw_harvest sw_sampler_take(bool settle);
bool sw_rows_add(const sw_row *row, const sw_call *calls);
void sw_rows_count_dropped(void);
/* For when there is no sampling thread, as in the child of a fork. */
void sw_sampler_reset(void);

extern atomic_int sw_sampler_bell, sw_recorder_bell;
extern _Thread_local bool sw_is_own_thread;

/* heap.c: needs the GIL. */

/* A period of 0 ends the sampling of new blocks. */
void sw_heap_set_period(int64_t period_bytes);
void sw_heap_stop(void);
/* Those of Python's own allocator, as text. */
void sw_heap_write_statistics(FILE *out);
sw_buffer sw_heap_live_rows(void);

/* ending.c */

extern atomic_int sw_ending_signal;
/* Puts off the default action of a signal that would end the process, if that is its action now. */
void sw_ending_guard(int number);
/* The application is stopping the profiler already, and so must not be held still. */
void sw_ending_expect_stop(void);
/* Restores the default actions, and takes the one that was put off, if any. */
void sw_ending_release(void);

/* exit.c: needs the GIL. */

/* The module's report_at_exit. */
PyObject *sw_exit_prepare(PyObject *module, PyObject *arguments);
void sw_exit_cancel(void);

/* rescue.c: needs sw_lock. */

/* `command` is the interpreter and its arguments, each ended by a NUL. `preface` goes before the rows. */
void sw_rescue_prepare(const char *command, size_t command_size, const char *preface, size_t preface_size);
/* Starts a process that uploads the rows. False if there is none. */
bool sw_rescue_start(const sw_buffer *rows, int64_t samples);
/* The samples of rescues that have failed since the previous call. */
int64_t sw_rescue_take_lost(void);
void sw_rescue_forget(void);

#endif
