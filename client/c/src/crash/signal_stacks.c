#include "crash/signal_stacks.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#define STACKS_MAX 4096

/* Only the pages that are used take memory. The host's own handlers may run here too. */
#define STACK_BYTES ((size_t)256 << 10)
#define GUARD_BYTES ((size_t)64 << 10)

/* How many owners a thread checks for having ended, before it maps a new stack. */
#define REUSE_TRIES 8

static struct {
    _Atomic pid_t owner;
    _Atomic(char *) base;
} stacks[STACKS_MAX];

static atomic_uint stack_count;
static atomic_uint next_to_check;
static atomic_bool is_enabled;

void sw_signal_stacks_enable(bool enabled)
{
    is_enabled = enabled;
}

static char *reuse_stack(pid_t thread_id)
{
    unsigned count = stack_count;
    for (unsigned tries = 0; tries < count && tries < REUSE_TRIES; tries++) {
        unsigned at = next_to_check++ % count;
        char *base = stacks[at].base;
        pid_t owner = stacks[at].owner;
        if (base && (owner == thread_id || (tgkill(getpid(), owner, 0) != 0 && errno == ESRCH)) &&
            atomic_compare_exchange_strong(&stacks[at].owner, &owner, thread_id))
            return base;
    }
    return NULL;
}

/* By system call, because the host may have replaced mmap with something that a handler must not enter. */
static char *map_stack(pid_t thread_id)
{
    unsigned at = stack_count;
    while (at < STACKS_MAX && !atomic_compare_exchange_weak(&stack_count, &at, at + 1))
        continue;
    if (at >= STACKS_MAX)
        return NULL;
    long address = syscall(SYS_mmap, NULL, GUARD_BYTES + STACK_BYTES, PROT_NONE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0L);
    if (address == -1 || syscall(SYS_mprotect, (size_t)address + GUARD_BYTES, STACK_BYTES, PROT_READ | PROT_WRITE) != 0)
        return NULL;
    char *base = (char *)address + GUARD_BYTES; /* NOLINT(performance-no-int-to-ptr): so a system call returns it */
    stacks[at].owner = thread_id;
    stacks[at].base = base;
    return base;
}

static bool take_stack(stack_t *stack)
{
    pid_t thread_id = gettid();
    char *base = reuse_stack(thread_id);
    if (!base)
        base = map_stack(thread_id);
    if (base)
        *stack = (stack_t){.ss_sp = base, .ss_size = STACK_BYTES};
    return base != NULL;
}

void sw_signal_stack_provide(void)
{
    int host_errno = errno;
    stack_t stack;
    if (is_enabled && sigaltstack(NULL, &stack) == 0 && (stack.ss_flags & SS_DISABLE) && take_stack(&stack))
        sigaltstack(&stack, NULL);
    errno = host_errno;
}

/* Returning from a handler sets the alternate stack to what the context says. */
void sw_signal_stack_offer(void *context)
{
    stack_t *stack = &((ucontext_t *)context)->uc_stack;
    if (is_enabled && !stack->ss_size) {
        int host_errno = errno;
        take_stack(stack);
        errno = host_errno;
    }
}

/* The kernel restarts these calls after a handler. A futex's fourth argument is its timeout. */
static bool waits_undisturbed(pid_t thread_id)
{
    char text[160];
    snprintf(text, sizeof text, "/proc/self/task/%d/syscall", (int)thread_id);
    int file = open(text, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    ssize_t size = read(file, text, sizeof text - 1);
    close(file);
    text[size > 0 ? size : 0] = '\0';
    char *rest = text;
    unsigned long fields[5];
    for (size_t at = 0; at < 5; at++)
        fields[at] = strtoul(rest, &rest, 0);
    return fields[0] == SYS_futex && !fields[4];
}

void sw_signal_stacks_reach_waiting_threads(void)
{
    DIR *directory = opendir("/proc/self/task");
    if (!directory)
        return;
    for (const struct dirent *entry; (entry = readdir(directory));) {
        pid_t id = (pid_t)strtol(entry->d_name, NULL, 10);
        if (id > 0 && id != gettid() && waits_undisturbed(id))
            tgkill(getpid(), id, SIGPROF);
    }
    closedir(directory);
}

pid_t sw_signal_stack_owner(size_t number)
{
    return number < stack_count ? stacks[number].owner : 0;
}

void sw_signal_stacks_in_child(void)
{
    stack_t own = {0};
    if (stack_count)
        sigaltstack(NULL, &own);
    for (unsigned at = 0; at < stack_count; at++) {
        if (stacks[at].base == own.ss_sp)
            stacks[at].owner = gettid();
    }
}
