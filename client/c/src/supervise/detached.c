#include "supervise/detached.h"

#include <dlfcn.h>
#include <sched.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "supervise/reader.h"

#define STACK_BYTES ((size_t)64 << 10)
#define FLUSH_TIMEOUT_NS (2 * SW_SECOND)
#define STOP_TIMEOUT_NS (10 * SW_SECOND)

/* A process in the middle of exec does not have the area mapped. */
#define UNUSED_PATIENCE_NS (200 * SW_MILLISECOND)

typedef struct {
    char *arguments[3];
    char **environment;
} launch;

static int spawn_and_exit(void *argument)
{
    const launch *plan = argument;
    pid_t id;
    return posix_spawn(&id, plan->arguments[0], NULL, NULL, plan->arguments, plan->environment);
}

/* The go-between sends no signal when it ends, and only a wait for clones finds it. All signals stay blocked. */
static bool spawn_orphan(launch *plan)
{
    char *stack = malloc(STACK_BYTES);
    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    pid_t child = stack ? clone(spawn_and_exit, stack + STACK_BYTES, CLONE_VM | CLONE_VFORK, plan) : -1;
    int status = -1;
    if (child > 0)
        waitpid(child, &status, (int)__WCLONE);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    free(stack);
    return status == 0;
}

/* The options come before the program's own variables, and so override them. */
static void list_variables(const char *address, const sw_options *options, sw_bytes *texts, sw_bytes *pointers)
{
    sw_options_export(options, texts);
    sw_bytes_append(texts, SW_SUPERVISOR_VARIABLE "=", sizeof SW_SUPERVISOR_VARIABLE);
    sw_bytes_append(texts, address, strlen(address) + 1);
    for (char *text = texts->data; !texts->failed && text < (char *)texts->data + texts->size; text += strlen(text) + 1)
        sw_bytes_append(pointers, &text, sizeof text);
    for (char **variable = environ; variable && *variable; variable++) {
        if (strncmp(*variable, "LD_PRELOAD=", strlen("LD_PRELOAD=")) != 0)
            sw_bytes_append(pointers, variable, sizeof *variable);
    }
    sw_bytes_append(pointers, &(char *){NULL}, sizeof(char *));
}

bool sw_detached_start(const char *address, const sw_options *options)
{
    static const char in_library;
    Dl_info library;
    Dl_info loader;
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel gives addresses as integers. */
    if (!dladdr((void *)getauxval(AT_BASE), &loader) || !dladdr(&in_library, &library) ||
        !strstr(library.dli_fname, "libstackwell.so"))
        return false;
    sw_bytes texts = {0};
    sw_bytes pointers = {0};
    list_variables(address, options, &texts, &pointers);
    launch plan = {{(char *)loader.dli_fname, (char *)library.dli_fname, NULL}, pointers.data};
    bool started = !texts.failed && !pointers.failed && spawn_orphan(&plan);
    sw_bytes_free(&texts);
    sw_bytes_free(&pointers);
    return started;
}

void sw_detached_flush(sw_area *area, int64_t deadline_ns)
{
    uint64_t number = ++area->flushes_asked;
    sw_bell_ring(&area->bell);
    while (area->flushes_done < number && !area->is_closed && sw_now() < deadline_ns)
        syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = SW_MILLISECOND}, NULL);
}

static void serve(sw_reader *reader, const char *address)
{
    sw_area *area = reader->area;
    sw_uploader *uploader = reader->outlet.uploader;
    for (int64_t used_ns = sw_now(); sw_now() < used_ns + UNUSED_PATIENCE_NS;) {
        uint64_t asked = area->flushes_asked;
        int64_t due_ns = sw_reader_collect(reader, asked != area->flushes_done);
        if (asked != area->flushes_done) {
            sw_uploader_flush(uploader, 0, sw_now() + FLUSH_TIMEOUT_NS);
            area->flushes_done = asked;
        }
        sw_bell_wait(&area->bell, due_ns);
        if (sw_area_is_in_use(address))
            used_ns = sw_now();
    }
    area->is_closed = true;
    sw_reader_finish(reader);
    sw_uploader_stop(uploader, 0, sw_now() + STOP_TIMEOUT_NS);
}

#ifdef __x86_64__
__attribute__((force_align_arg_pointer))
#endif
void sw_detached_main(void)
{
    static sw_reader reader;
    const char *address = getenv(SW_SUPERVISOR_VARIABLE);
    sw_options *options = NULL;
    if (!address || sw_options_settle(NULL, &options) != SW_RESULT_OK ||
        !(reader.area = sw_area_attach(address, options)))
        _exit(EXIT_FAILURE);
    reader.area->reader_id = getpid();
    prctl(PR_SET_NAME, "sw-supervise");
    setsid();
    sw_isolate_descriptors();
    reader.outlet.options = options;
    /* Whoever asks for a flush is about to end, and is not kept waiting for a collector that fails. */
    sw_uploader_expect_end(true);
    /* A process that has changed its user may have been given a spool that it cannot use. */
    if (sw_uploader_open_supervising(options, SW_SENDER_COUNT, &reader.outlet.uploader) != SW_RESULT_OK) {
        sw_uploader_forgo_spool();
        sw_uploader_open_supervising(options, SW_SENDER_COUNT, &reader.outlet.uploader);
    }
    if (reader.outlet.uploader)
        serve(&reader, address);
    reader.area->is_closed = true;
    _exit(EXIT_SUCCESS);
}
