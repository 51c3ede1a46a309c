#include "preload/preload.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/system.h"
#include "upload/uploader.h"

#define FLUSH_TIMEOUT_MS 2000

/* The process that an instance given in the environment stands for. Its descendants inherit both. */
#define FIRST_PROCESS_VARIABLE "STACKWELL_INSTANCE_PID"

static sw_options *options; /* as the environment was before main could change it */
static char *given_instance;
static pid_t first_process;
static bool verbose;

static _Atomic(sw_profiler *) profiler;
static _Atomic pid_t profiled_process;

static void explain(const char *what)
{
    if (verbose)
        dprintf(STDERR_FILENO, "libstackwell: %s[%d]: %s: %s\n", program_invocation_short_name, (int)getpid(), what,
                sw_result_detail());
}

static sw_result name_instance(void)
{
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    char instance[2048 + 1];
    if (given_instance && getpid() == first_process)
        snprintf(instance, sizeof instance, "%s", given_instance);
    else
        snprintf(instance, sizeof instance, "%.2000s:%d", given_instance ? given_instance : host, (int)getpid());
    return sw_options_set(options, "instance", instance);
}

static bool start(void)
{
    sw_profiler *started = NULL;
    /* A process that cannot use the spool, as after changing its user, is still worth sampling. */
    if (name_instance() == SW_RESULT_OK && sw_profiler_start(options, &started) != SW_RESULT_OK &&
        (options->texts[SW_OPTION_SPOOL_DIR] || options->numbers[SW_OPTION_CRASHES])) {
        explain("trying without the spool and crash reports");
        sw_uploader_forgo_spool();
        sw_profiler_start(options, &started);
    }
    if (!started) {
        explain("not profiling");
        return false;
    }
    profiler = started;
    profiled_process = getpid();
    return true;
}

bool sw_preload_suspend(void)
{
    pid_t own_id = getpid();
    if (sw_inside_library || !atomic_compare_exchange_strong(&profiled_process, &own_id, 0))
        return false;
    sw_uploader_expect_end(true);
    sw_profiler_stop(atomic_exchange(&profiler, NULL), FLUSH_TIMEOUT_MS);
    sw_uploader_expect_end(false);
    return true;
}

void sw_preload_resume(void)
{
    int host_errno = errno;
    start();
    errno = host_errno;
}

bool sw_preload_is_profiling(void)
{
    return profiled_process == getpid();
}

void sw_preload_flush(void)
{
    if (!sw_preload_is_profiling() || sw_inside_library)
        return;
    sw_uploader_expect_end(true);
    sw_profiler_flush(profiler, FLUSH_TIMEOUT_MS);
}

/* Runs before the exit handler that stops the profiler. */
static void prepare_to_exit(void)
{
    sw_uploader_expect_end(true);
    if (verbose && sw_preload_is_profiling() && !secure_getenv(SW_SUPERVISOR_VARIABLE) &&
        sw_profiler_flush(profiler, FLUSH_TIMEOUT_MS) != SW_RESULT_OK)
        explain("the profile is incomplete");
}

static const char *base_name(const char *path, size_t size)
{
    const char *slash = memrchr(path, '/', size);
    return slash ? slash + 1 : path;
}

static bool is_preloaded(void)
{
    const char *list = secure_getenv("LD_PRELOAD");
    Dl_info self;
    if (!list || !dladdr(&options, &self) || !self.dli_fname)
        return false;
    const char *own_name = base_name(self.dli_fname, strlen(self.dli_fname));
    while (*(list += strspn(list, " :"))) {
        const char *end = list + strcspn(list, " :");
        const char *name = base_name(list, (size_t)(end - list));
        if (strlen(own_name) == (size_t)(end - name) && strncmp(name, own_name, strlen(own_name)) == 0)
            return true;
        list = end;
    }
    return false;
}

static void read_instance(void)
{
    const char *instance = secure_getenv("STACKWELL_INSTANCE");
    if (!instance || !*instance)
        return;
    given_instance = strdup(instance);
    char own_id[16];
    snprintf(own_id, sizeof own_id, "%d", (int)getpid());
    /* Bash has a setenv of its own, which must not be called before its main. */
    __typeof__(setenv) *set_variable = (__typeof__(setenv) *)dlsym(RTLD_NEXT, "setenv");
    if (set_variable)
        set_variable(FIRST_PROCESS_VARIABLE, own_id, false);
    const char *first = secure_getenv(FIRST_PROCESS_VARIABLE);
    first_process = first ? (pid_t)strtol(first, NULL, 10) : 0;
}

__attribute__((constructor)) static void start_if_preloaded(void)
{
    if (!is_preloaded())
        return;
    int host_errno = errno;
    const char *verbosity = secure_getenv("STACKWELL_VERBOSE");
    verbose = verbosity && strcmp(verbosity, "true") == 0;
    read_instance();
    if (sw_options_settle(NULL, &options) != SW_RESULT_OK) {
        explain("not profiling");
    } else if (start()) {
        sw_preload_hook_processes();
        sw_preload_hook_signals();
        sw_preload_hook_privileges();
        if (pthread_atfork(NULL, NULL, sw_preload_resume) != 0 || atexit(prepare_to_exit) != 0)
            explain("children are not profiled");
    }
    errno = host_errno;
}
