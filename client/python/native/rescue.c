/* While a C call holds the GIL, as a runaway regular expression does, no Python here can upload. So the rows go to a
 * new interpreter, which runs _rescue.py with a file in memory as its input:
 *
 *     its verdict (one byte), the sizes of the next two parts (64 bits each), the preface, the functions, the rows
 *
 * It is a grandchild, through a child that exits without a signal, so the application's wait() and SIGCHLD handler meet
 * neither. */
#include "native.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <sys/wait.h>

enum {
    ARGUMENTS_MAX = 8,
    CHILD_STACK_BYTES = 64 << 10
};
enum {
    PENDING,
    DELIVERED
};

#define PENDING_NS_MAX (30 * SW_SECOND)

static sw_buffer command, preface;

/* Of the latest rescue. */
static volatile char *verdict;
static int64_t started_ns, samples_at_stake;
static int64_t lost_samples;

void sw_rescue_forget(void)
{
    if (verdict)
        munmap((void *)verdict, 1);
    verdict = NULL;
    lost_samples = 0;
}

void sw_rescue_prepare(const char *new_command, size_t command_size, const char *new_preface, size_t preface_size)
{
    command.size = preface.size = 0;
    if (sw_buffer_add(&preface, new_preface, preface_size, SIZE_MAX))
        sw_buffer_add(&command, new_command, command_size, SIZE_MAX);
}

/* Whether no rescue is under way. */
static bool settle(void)
{
    if (verdict && (*verdict != PENDING || sw_clock_ns(CLOCK_MONOTONIC) - started_ns > PENDING_NS_MAX)) {
        int64_t lost = lost_samples + (*verdict == DELIVERED ? 0 : samples_at_stake);
        sw_rescue_forget();
        lost_samples = lost;
    }
    return !verdict;
}

int64_t sw_rescue_take_lost(void)
{
    settle();
    int64_t lost = lost_samples;
    lost_samples = 0;
    return lost;
}

/* Runs in the child, which shares this memory but has its own descriptors: it gives the grandchild none but the file.
 */
static int spawn(void *file)
{
    char *arguments[ARGUMENTS_MAX + 1] = {0};
    for (size_t at = 0, count = 0; at < command.size && count < ARGUMENTS_MAX; at += strlen(command.data + at) + 1)
        arguments[count++] = command.data + at;
    if (!arguments[0] || dup2(*(int *)file, STDIN_FILENO) < 0 || fcntl(STDIN_FILENO, F_SETFD, 0) < 0)
        return 1;
    int nowhere = open("/dev/null", O_WRONLY);
    pid_t grandchild;
    return dup2(nowhere, STDOUT_FILENO) < 0 || dup2(nowhere, STDERR_FILENO) < 0 ||
           posix_spawn(&grandchild, arguments[0], NULL, NULL, arguments, environ) != 0;
}

static bool run_child(int file)
{
    static _Alignas(64) char stack[CHILD_STACK_BYTES];
    int status = 1;
    pid_t child = clone(spawn, stack + sizeof stack, CLONE_VM | CLONE_VFORK, &file);
    return child > 0 && waitpid(child, &status, __WCLONE) == child && status == 0;
}

bool sw_rescue_start(const sw_buffer *rows, int64_t samples)
{
    int file = command.size && settle() ? memfd_create("stackwell", MFD_CLOEXEC) : -1;
    if (file < 0)
        return false;
    char pending = PENDING;
    uint64_t sizes[] = {preface.size, sw_functions.size};
    struct iovec parts[] = {{&pending, 1},
                            {sizes, sizeof sizes},
                            {preface.data, preface.size},
                            {sw_functions.data, sw_functions.size},
                            {rows->data, rows->size}};
    size_t size = 1 + sizeof sizes + preface.size + sw_functions.size + rows->size;
    void *first_byte = mmap(NULL, 1, PROT_READ, MAP_SHARED, file, 0);
    bool is_started = first_byte != MAP_FAILED && pwritev(file, parts, 5, 0) == (ssize_t)size && run_child(file);
    close(file);
    if (is_started) {
        verdict = first_byte;
        started_ns = sw_clock_ns(CLOCK_MONOTONIC);
        samples_at_stake = samples;
    } else if (first_byte != MAP_FAILED) {
        munmap(first_byte, 1);
    }
    return is_started;
}
