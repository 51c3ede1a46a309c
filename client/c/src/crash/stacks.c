#include "crash/stacks.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/system.h"
#include "crash/signal_stacks.h"
#include "stack/walk.h"

/* A fault this near the stack pointer is taken for an overflow. */
#define OVERFLOW_REACH ((uintptr_t)64 << 10)

/* The C library keeps this signal for changing the user of all threads, and so lets no thread block it. */
#define UNBLOCKABLE_SIGNAL 33

#define ANSWER_PATIENCE_NS SW_SECOND

/* The first process of a PID namespace outlives a signal that it sends to itself. */
#define STANDSTILL_SECONDS 5

/* An action as the system call takes it: the C library refuses that signal. */
typedef struct {
    void (*handler)(int, siginfo_t *, void *);
    unsigned long flags;
    void (*restorer)(void);
    uint64_t mask;
} kernel_action;

static struct {
    sw_crash_note *note;
    const sw_module_map *modules;
    bool spares_running;
    atomic_uint addresses_used;
} request;

static void copy_text(char *to, size_t size, const char *from)
{
    size_t length = strnlen(from, size - 1);
    memcpy(to, from, length);
    to[length] = '\0';
}

static void note_module(sw_crash_note *note, const sw_module *module)
{
    for (size_t at = 0; module && at < note->module_count; at++) {
        if (note->modules[at].start == module->start)
            return;
    }
    if (!module || note->module_count >= SW_CRASH_MODULES_MAX)
        return;
    sw_crash_module *noted = &note->modules[note->module_count];
    noted->start = module->start;
    noted->end = module->end;
    noted->load_bias = module->load_bias;
    noted->file_offset = module->file_offset;
    copy_text(noted->build_id, sizeof noted->build_id, module->build_id);
    copy_text(noted->path, sizeof noted->path, module->path);
    note->module_count++;
}

static void note_modules(sw_crash_note *note, const sw_module_map *modules, const uint64_t *addresses, size_t depth)
{
    for (size_t at = 0; at < depth; at++)
        note_module(note, sw_module_map_find(modules, addresses[at]));
}

/* Returns the depth. A walk that lost its way ends in numbers that are not code, which are left out. */
static uint16_t walk_stack(sw_walk *walk, uint64_t *addresses, uint16_t depth_max)
{
    uint16_t depth = 0;
    uint16_t known_depth = 1;
    do {
        addresses[depth++] = walk->address;
        if (sw_module_map_find(walk->modules, walk->address))
            known_depth = depth;
    } while (sw_walk_step(walk) && depth < depth_max);
    return known_depth;
}

void sw_crash_stacks_write_own(sw_crash_note *note, const sw_module_map *modules, const siginfo_t *signal,
                               const ucontext_t *context)
{
    sw_walk walk = sw_walk_begin(modules, context);
    uintptr_t fault = signal->si_code > 0 ? (uintptr_t)signal->si_addr : 0;
    bool is_bad_access = signal->si_signo == SIGSEGV && signal->si_code > 0;
    walk.is_stray = is_bad_access && fault == walk.address;

    note->signal = 0;
    note->time_unix_ns = sw_clock_read(CLOCK_REALTIME);
    note->thread_id = gettid();
    note->code = signal->si_code;
    note->fault_address = fault;
    note->overflowed = is_bad_access && !walk.is_stray && fault - walk.sp + OVERFLOW_REACH < 2 * OVERFLOW_REACH;
    prctl(PR_GET_NAME, note->thread_name);
    note->panic_name[0] = note->panic_message[0] = '\0';
    note->module_count = note->thread_count = 0;
    uint16_t depth = walk_stack(&walk, note->addresses, SW_CRASH_DEPTH_MAX);
    note->depth = depth;
    note->cut = !walk.reached_root;
    note_modules(note, modules, note->addresses, depth);
}

static bool is_in_bounds(const sw_crash_thread *thread)
{
    return thread->state == SW_CRASH_THREAD_WALKED &&
           (uint64_t)thread->first + thread->depth <= SW_CRASH_THREAD_ADDRESSES_MAX;
}

/* The threads of a pool mostly wait in one place. */
static void keep_addresses(sw_crash_thread *thread, const uint64_t *addresses, uint16_t depth)
{
    sw_crash_note *note = request.note;
    size_t size = depth * sizeof *addresses;
    for (const sw_crash_thread *other = note->threads; other < note->threads + SW_CRASH_THREADS_MAX && other->id;
         other++) {
        if (is_in_bounds(other) && other->depth == depth &&
            memcmp(note->thread_addresses + other->first, addresses, size) == 0) {
            thread->first = other->first;
            thread->depth = depth;
            return;
        }
    }
    uint32_t first = atomic_fetch_add(&request.addresses_used, depth);
    if (first + depth > SW_CRASH_THREAD_ADDRESSES_MAX)
        return;
    memcpy(note->thread_addresses + first, addresses, size);
    thread->first = first;
    thread->depth = depth;
}

static bool was_woken(const ucontext_t *context)
{
#if defined(__x86_64__)
    return context->uc_mcontext.gregs[REG_RAX] == -EINTR;
#elif defined(__aarch64__)
    return (long long)context->uc_mcontext.regs[0] == -EINTR;
#else
    return context != NULL;
#endif
}

static void answer(int number, siginfo_t *signal, void *context)
{
    (void)number;
    if (signal->si_code != SI_QUEUE || (unsigned)signal->si_value.sival_int >= SW_CRASH_THREADS_MAX)
        return;
    int host_errno = errno;
    sw_crash_thread *thread = &request.note->threads[signal->si_value.sival_int];
    prctl(PR_GET_NAME, thread->name);
    /* The library's threads have such names, and block even faults. */
    if (strncmp(thread->name, "sw-", 3) == 0 && sigismember(&((ucontext_t *)context)->uc_sigmask, SIGSEGV)) {
        thread->state = SW_CRASH_THREAD_LEFT_OUT;
    } else {
        uint64_t addresses[SW_CRASH_THREAD_DEPTH_MAX];
        sw_walk walk = sw_walk_begin(request.modules, context);
        keep_addresses(thread, addresses, walk_stack(&walk, addresses, SW_CRASH_THREAD_DEPTH_MAX));
        thread->cut = !walk.reached_root;
        thread->state = SW_CRASH_THREAD_WALKED;
        if (!request.spares_running || was_woken(context))
            syscall(SYS_nanosleep, &(struct timespec){.tv_sec = STANDSTILL_SECONDS}, NULL);
    }
    errno = host_errno;
}

/* Returns the new count. */
static uint32_t add_thread(sw_crash_note *note, uint32_t count, pid_t id)
{
    for (size_t at = 0; at < count; at++) {
        if (note->threads[at].id == id)
            return count;
    }
    if (id <= 0 || id == gettid() || count == SW_CRASH_THREADS_MAX || tgkill(getpid(), id, 0) != 0)
        return count;
    note->threads[count] = (sw_crash_thread){.id = id};
    return count + 1;
}

/* /proc may be out of reach, or every descriptor in use. The threads that the library has met are known without it. */
static uint32_t list_threads(sw_crash_note *note)
{
    static _Alignas(struct dirent64) char entries[4096];
    uint32_t count = add_thread(note, 0, getpid());
    long directory = syscall(SYS_openat, AT_FDCWD, "/proc/self/task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    for (ssize_t size; directory >= 0 && (size = getdents64((int)directory, entries, sizeof entries)) > 0;) {
        for (const char *at = entries; at < entries + size; at += ((const struct dirent64 *)at)->d_reclen)
            count = add_thread(note, count, (pid_t)strtol(at + offsetof(struct dirent64, d_name), NULL, 10));
    }
    if (directory >= 0)
        syscall(SYS_close, directory);
    for (size_t number = 0; sw_signal_stack_owner(number); number++)
        count = add_thread(note, count, sw_signal_stack_owner(number));
    return count;
}

/* The sampler's action lends the way back from a handler. */
static bool take_over_signal(kernel_action *replaced)
{
    kernel_action action;
    if (syscall(SYS_rt_sigaction, SIGPROF, NULL, &action, sizeof action.mask) != 0)
        return false;
    action.handler = answer;
    action.flags = (action.flags | SA_SIGINFO | SA_ONSTACK | SA_RESTART) & ~(unsigned long)SA_RESETHAND;
    action.mask = UINT64_MAX;
    return syscall(SYS_rt_sigaction, UNBLOCKABLE_SIGNAL, &action, replaced, sizeof action.mask) == 0;
}

void sw_crash_stacks_write_others(sw_crash_note *note, const sw_module_map *modules, bool spares_running)
{
    request.note = note;
    request.modules = modules;
    request.spares_running = spares_running;
    request.addresses_used = 0;
    uint32_t count = list_threads(note);
    kernel_action replaced;
    if (!count || !take_over_signal(&replaced))
        return;
    note->thread_count = count;
    for (uint32_t at = 0; at < count; at++) {
        siginfo_t question = {.si_signo = UNBLOCKABLE_SIGNAL, .si_code = SI_QUEUE};
        question.si_value.sival_int = (int)at;
        if (syscall(SYS_rt_tgsigqueueinfo, getpid(), note->threads[at].id, UNBLOCKABLE_SIGNAL, &question) != 0 &&
            errno == ESRCH)
            note->threads[at].state = SW_CRASH_THREAD_LEFT_OUT;
    }
    int64_t deadline_ns = sw_now() + ANSWER_PATIENCE_NS;
    for (sw_crash_thread *thread = note->threads; thread < note->threads + count; thread++) {
        while (thread->state == SW_CRASH_THREAD_ASKED && sw_now() < deadline_ns)
            sw_pause_briefly();
        if (is_in_bounds(thread))
            note_modules(note, modules, note->thread_addresses + thread->first, thread->depth);
    }
    /* The C library's handler ignores a question that comes late. The default action would not. */
    if (replaced.handler)
        syscall(SYS_rt_sigaction, UNBLOCKABLE_SIGNAL, &replaced, NULL, sizeof replaced.mask);
}
