#include "preload/preload.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/fork_gate.h"
#include "base/imports.h"
#include "base/seccomp.h"
#include "crash/crash.h"
#include "crash/go_panics.h"
#include "instrument/host_state.h"
#include "supervise/detached.h"
#include "supervise/writer.h"
#include "upload/uploader.h"

#define FLUSH_TIMEOUT_MS 2000

/* The process that an instance given in the environment stands for. Its descendants inherit both. */
#define FIRST_PROCESS_VARIABLE "STACKWELL_INSTANCE_PID"

static sw_options *options; /* as the environment was before main could change it */
static sw_instance_rule instances;
static pid_t first_process;
static bool verbose;

static _Atomic(sw_profiler *) profiler;
static _Atomic pid_t profiled_process; /* if it has that profiler */

/* For the children of a process that has no supervisor. */
static pthread_once_t supervisor_once = PTHREAD_ONCE_INIT;
static sw_area *_Atomic own_area;
static bool has_writers;

static void explain(const char *what)
{
    if (verbose)
        dprintf(STDERR_FILENO, "libstackwell: %s[%d]: %s: %s\n", program_invocation_short_name, (int)getpid(), what,
                sw_result_detail());
}

static sw_result name_instance(void)
{
    char instance[SW_INSTANCE_PREFIX_SIZE + 16];
    if (instances.is_given && getpid() == first_process)
        snprintf(instance, sizeof instance, "%s", instances.prefix);
    else
        snprintf(instance, sizeof instance, "%s:%d", instances.prefix, (int)getpid());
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

static bool has_own_profiler(void)
{
    return profiled_process && profiled_process == getpid();
}

bool sw_preload_is_profiling(void)
{
    return has_own_profiler() || sw_writer_is_running();
}

static void note_exit(sw_exit_event event)
{
    sw_writer_note_exit(event);
    if (event != SW_EXEC_HAS_FAILED && own_area && has_own_profiler())
        sw_detached_flush(own_area, sw_now() + FLUSH_TIMEOUT_MS * SW_MILLISECOND);
}

/* Runs before the exit handler that stops the profiler. */
static void prepare_to_exit(void)
{
    if (sw_writer_is_running())
        sw_crash_stop();
    note_exit(SW_ABOUT_TO_EXIT);
    if (!has_own_profiler())
        return;
    sw_uploader_expect_end(true);
    if (verbose && !secure_getenv(SW_SUPERVISOR_VARIABLE) &&
        sw_profiler_flush(profiler, FLUSH_TIMEOUT_MS) != SW_RESULT_OK)
        explain("the profile is incomplete");
}

static void start_supervisor(void)
{
    char address[SW_AREA_ADDRESS_SIZE];
    sw_area *area = sw_area_create(options, address);
    if (!area)
        return;
    area->first_process = getpid();
    area->instances = instances;
    area->instances.names_first_process = instances.is_given && getpid() == first_process;
    if (!sw_detached_start(address, options)) {
        sw_area_detach(area);
        return;
    }
    own_area = sw_writer_prepare(area, options);
    has_writers = true;
}

static void before_fork(void)
{
    if (has_writers || sw_seccomp_forbids())
        return;
    sw_host_state host = sw_library_enter();
    pthread_once(&supervisor_once, start_supervisor);
    sw_library_leave(host);
}

static void in_child(void)
{
    profiled_process = 0;
    if (has_writers)
        sw_writer_start_in_child();
}

/* False if no supervisor takes this process. */
static bool start_writer(void)
{
    const char *address = secure_getenv(SW_SUPERVISOR_VARIABLE);
    sw_area *area = address ? sw_area_attach(address, options) : NULL;
    if (!area)
        return false;
    sw_writer_prepare(area, options);
    has_writers = true;
    if (pthread_atfork(sw_fork_gate_before_fork, sw_fork_gate_in_parent, sw_fork_gate_in_child) != 0 ||
        sw_writer_start() != SW_RESULT_OK)
        explain("not profiling");
    return true;
}

static void start_and_hook(void)
{
    bool is_linked = sw_imports_need_library();
    if (is_linked || !start_writer()) {
        sw_modules_prepare_for_forks();
        if (!start())
            return;
        sw_preload_hook_privileges();
    }
    sw_exit_hooks_add(note_exit);
    sw_preload_hook_waits();
    sw_preload_hook_syscall();
    sw_handlers_share_sigprof(sw_preload_is_profiling);
    if (sw_go_panics_watch() == SW_GO_WITHOUT_LIBC)
        sw_writer_hand_over();
    if (!is_linked) {
        sw_preload_hook_loader();
        sw_seccomp_watch(sw_writer_withdraw);
    }
    if (pthread_atfork(is_linked ? NULL : before_fork, NULL, is_linked ? sw_preload_resume : in_child) != 0 ||
        atexit(prepare_to_exit) != 0)
        explain("children are not profiled");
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
    sw_instance_rule_read(&instances);
    if (!instances.is_given)
        return;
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
    if (sw_options_settle(NULL, &options) == SW_RESULT_OK)
        start_and_hook();
    else
        explain("not profiling");
    errno = host_errno;
}
