/* The child writes a status in one byte, then its warnings or its error with their size in front, and then the index.
 */
#include "symbols/elf/process.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/cursor.h"
#include "base/priority.h"
#include "base/utf8.h"
#include "symbols/elf/file.h"
#include "symbols/index_codec.h"

#define CHECK_INTERVAL_MS 100
#define READ_BYTES ((size_t)1 << 16)
#define NUMBER_TEXT_SIZE 24

static bool write_all(int file, sw_slice bytes)
{
    while (bytes.size) {
        ssize_t written = write(file, bytes.data, bytes.size);
        if (written < 0 && errno != EINTR)
            return false;
        bytes = sw_slice_after(bytes, (size_t)SW_MAX(written, 0));
    }
    return true;
}

/* A limit that is already lower stays. */
static void lower_limit(int resource, uint64_t value)
{
    struct rlimit limit;
    if (getrlimit(resource, &limit) != 0)
        return;
    limit.rlim_cur = SW_MIN(limit.rlim_cur, value);
    setrlimit(resource, &limit);
}

_Noreturn void sw_elf_process_serve(const sw_elf_limits *limits)
{
    sw_thread_yield_to_uploads(SW_PRIORITY_MAINTENANCE);
    lower_limit(RLIMIT_CORE, 0);
    if (limits->cpu_seconds_max)
        lower_limit(RLIMIT_CPU, limits->cpu_seconds_max);
    sw_memory_set_limit(limits->memory_bytes_max);
    /* The sanitizer's own mappings count as data, and it opens files to write its reports. */
#ifndef __SANITIZE_ADDRESS__
    struct stat file;
    if (limits->memory_bytes_max && fstat(STDIN_FILENO, &file) == 0)
        lower_limit(RLIMIT_DATA, limits->memory_bytes_max + (uint64_t)file.st_size);
    lower_limit(RLIMIT_NOFILE, 0);
#endif
    sw_index index;
    sw_buffer warnings = {0};
    sw_buffer encoded = {0};
    sw_error error;
    sw_status status = sw_elf_read(STDIN_FILENO, &index, &warnings, &error);
    if (status == SW_OK)
        status = sw_index_encode(&index, &encoded, &error);
    sw_index_free(&index);

    sw_buffer head = {0};
    sw_buffer_put_byte(&head, (uint8_t)status);
    sw_buffer_put_sized(&head, status == SW_OK ? sw_buffer_slice(&warnings) : sw_text(error.detail));
    bool written = !head.failed && write_all(STDOUT_FILENO, sw_buffer_slice(&head)) &&
                   write_all(STDOUT_FILENO, sw_buffer_slice(&encoded));
    _exit(!written);
}

/* Returns an errno. The child's environment holds only what the loader needs, and so no setting and no secret. */
static int spawn(int input, int output, const sw_elf_limits *limits, pid_t *child)
{
    char bytes[NUMBER_TEXT_SIZE];
    char seconds[NUMBER_TEXT_SIZE];
    snprintf(bytes, sizeof bytes, "%" PRIu64, limits->memory_bytes_max);
    snprintf(seconds, sizeof seconds, "%" PRIu64, limits->cpu_seconds_max);
    char *const arguments[] = {"stackwell", "symbols", SW_ELF_PROCESS_ACTION, bytes, seconds, NULL};
    char *environment[2] = {0};
    for (char **entry = environ; entry && *entry; entry++) {
        if (sw_slice_starts_with(sw_text(*entry), "LD_LIBRARY_PATH="))
            environment[0] = *entry;
    }

    posix_spawn_file_actions_t actions;
    int failure = posix_spawn_file_actions_init(&actions);
    if (failure)
        return failure;
    failure = posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    failure = failure ? failure : posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    failure = failure ? failure : posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
    failure = failure ? failure : posix_spawn(child, "/proc/self/exe", &actions, NULL, arguments, environment);
    posix_spawn_file_actions_destroy(&actions);
    return failure;
}

static sw_status read_reply(int pipe, const sw_elf_limits *limits, sw_buffer *reply, sw_error *error)
{
    for (;;) {
        if (limits->check)
            SW_TRY(limits->check(limits->check_context, error));
        if (poll(&(struct pollfd){.fd = pipe, .events = POLLIN}, 1, CHECK_INTERVAL_MS) <= 0)
            continue;
        if (!sw_buffer_reserve(reply, READ_BYTES))
            return SW_FAIL_MEMORY(error);
        ssize_t size = read(pipe, reply->data + reply->size, READ_BYTES);
        if (size == 0)
            return SW_OK;
        if (size < 0 && errno != EINTR)
            return SW_FAIL(error, SW_ERR_IO, "cannot hear the process that reads ELF files: %s", strerror(errno));
        reply->size += (size_t)SW_MAX(size, 0);
    }
}

static sw_status refuse_size(const sw_elf_limits *limits, sw_error *error)
{
    if (!limits->memory_bytes_max)
        return SW_FAIL(error, SW_ERR_LIMIT, "there is not enough memory to read it");
    return SW_FAIL(error, SW_ERR_LIMIT,
                   "reading it takes more than %" PRIu64 " MiB or %" PRIu64
                   " s; send it with 'stackwell symbols upload', which reads it where it is",
                   limits->memory_bytes_max >> 20, limits->cpu_seconds_max);
}

static sw_status take_reply(sw_slice reply, int ending, const sw_elf_limits *limits, sw_index *index,
                            sw_buffer *warnings, sw_error *error)
{
    sw_cursor in = sw_cursor_over(reply);
    sw_status status = (sw_status)sw_cursor_below(&in, SW_ERR_IO + 1);
    sw_slice text = sw_cursor_sized(&in);
    if (WIFSIGNALED(ending) && WTERMSIG(ending) != SIGXCPU && WTERMSIG(ending) != SIGKILL)
        return SW_FAIL(error, SW_ERR_MALFORMED, "the ELF file is damaged: libdw ended with \"%s\" while reading it",
                       strsignal(WTERMSIG(ending)));
    if (ending != 0 || in.failed || !sw_utf8_is_clean(text) || status == SW_ERR_MEMORY)
        return refuse_size(limits, error);
    if (status != SW_OK)
        return SW_FAIL(error, status, "%.*s", (int)SW_MIN(text.size, sizeof error->detail), (const char *)text.data);
    sw_buffer_put(warnings, text);
    return sw_index_decode(sw_cursor_bytes(&in, sw_cursor_left(&in)), index, error);
}

sw_status sw_elf_process_run(int file, const sw_elf_limits *limits, sw_index *index, sw_buffer *warnings,
                             sw_error *error)
{
    *index = (sw_index){0};
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return SW_FAIL(error, SW_ERR_IO, "cannot make a pipe: %s", strerror(errno));
    pid_t child = 0;
    int failure = spawn(file, ends[1], limits, &child);
    close(ends[1]);
    sw_buffer reply = {0};
    sw_status status = failure ? SW_FAIL(error, SW_ERR_IO, "cannot start a process to read it: %s", strerror(failure))
                               : read_reply(ends[0], limits, &reply, error);
    close(ends[0]);
    if (!failure && status != SW_OK)
        kill(child, SIGKILL);
    int ending = 0;
    while (!failure && waitpid(child, &ending, 0) < 0 && errno == EINTR)
        continue;
    if (status == SW_OK)
        status = take_reply(sw_buffer_slice(&reply), ending, limits, index, warnings, error);
    sw_buffer_free(&reply);
    return status;
}

sw_status sw_elf_process_run_on(sw_buffer *file, const sw_elf_limits *limits, sw_index *index, sw_buffer *warnings,
                                sw_error *error)
{
    *index = (sw_index){0};
    int copy = memfd_create("elf", MFD_CLOEXEC);
    sw_status status = copy >= 0 && write_all(copy, sw_buffer_slice(file))
                           ? SW_OK
                           : SW_FAIL(error, SW_ERR_IO, "cannot pass the file on: %s", strerror(errno));
    sw_buffer_free(file);
    if (status == SW_OK)
        status = sw_elf_process_run(copy, limits, index, warnings, error);
    if (copy >= 0)
        close(copy);
    return status;
}
