/* The public supervisor: an uploader, and a thread that reads the area and the tracer's rings. */
#include "stackwell.h"

#include <stdio.h>
#include <stdlib.h>

#include "attach/unreached.h"
#include "base/result.h"
#include "crash/crash.h"
#include "supervise/detached.h"
#include "supervise/reader.h"

/* For the children of a program to follow it, before they are taken for daemons. */
#define STRAGGLER_PATIENCE_NS (100 * SW_MILLISECOND)
#define HANDOVER_PATIENCE_NS SW_SECOND

struct sw_supervisor {
    sw_options *options;
    char address[SW_AREA_ADDRESS_SIZE];
    sw_descendants descendants;
    sw_worker worker;
    atomic_bool is_stopping;
    sw_tracer tracer; /* the worker's lock guards it and the reader */
    sw_unreached_search search;
    sw_code_listener *code_listener;
    void *code_context;
    sw_reader reader; /* without an area, each process profiles itself, and leaves its last batches in the spool */
};

static void *run(void *argument)
{
    sw_supervisor *supervisor = argument;
    while (!supervisor->is_stopping) {
        sw_worker_lock(&supervisor->worker);
        sw_reader_note_total(&supervisor->reader, false);
        sw_unreached_attach(&supervisor->search, &supervisor->tracer);
        int64_t due_ns = sw_tracer_collect(&supervisor->tracer);
        due_ns = sw_earlier(due_ns, sw_reader_collect(&supervisor->reader, false));
        sw_worker_unlock(&supervisor->worker);
        sw_bell_wait(&supervisor->reader.area->bell, due_ns);
    }
    sw_reader_note_total(&supervisor->reader, true);
    sw_tracer_finish(&supervisor->tracer);
    sw_reader_finish(&supervisor->reader);
    sw_worker_finish(&supervisor->worker);
    return NULL;
}

static void start_reader(sw_supervisor *supervisor)
{
    sw_reader *reader = &supervisor->reader;
    supervisor->tracer.reader = reader;
    reader->outlet.options = supervisor->options;
    reader->reconciled_ns = sw_now();
    reader->area = sw_area_create(supervisor->options, supervisor->address);
    if (reader->area && !sw_worker_start(&supervisor->worker, "sw-supervise", run, supervisor)) {
        sw_area_detach(reader->area);
        reader->area = NULL;
    }
    if (!reader->area)
        snprintf(supervisor->address, sizeof supervisor->address, "%d", (int)getpid());
}

sw_result sw_supervisor_start(const sw_options *options, sw_supervisor **supervisor)
{
    if (!supervisor)
        return SW_FAILURE(SW_RESULT_INVALID, "sw_supervisor_start was given no place for the handle");
    *supervisor = NULL;
    sw_supervisor *created = calloc(1, sizeof *created);
    if (!created)
        return SW_FAILURE_MEMORY();
    sw_result result = sw_options_settle(options, &created->options);
    if (result == SW_RESULT_OK)
        result = sw_uploader_open_supervising(created->options, SW_SENDER_COUNT + SW_TRACER_SENDER_COUNT,
                                              &created->reader.outlet.uploader);
    if (result != SW_RESULT_OK) {
        sw_options_destroy(created->options);
        free(created);
        return result;
    }
    sw_descendants_give_notice();
    start_reader(created);
    *supervisor = created;
    return SW_RESULT_OK;
}

void sw_supervisor_count_descendants(sw_supervisor *supervisor)
{
    if (supervisor && supervisor->reader.area && !supervisor->reader.descendants &&
        sw_descendants_begin(&supervisor->descendants, supervisor->address))
        supervisor->reader.descendants = &supervisor->descendants;
}

static void tell_of_code(void *context, const char *path, const char *build_id)
{
    const sw_supervisor *supervisor = context;
    const char *kept_open = sw_code_files_path_of(&supervisor->tracer.files, build_id);
    supervisor->code_listener(supervisor->code_context, path, kept_open ? kept_open : path, build_id);
}

void sw_supervisor_watch_code(sw_supervisor *supervisor, sw_code_listener *listener, void *context)
{
    if (!supervisor || !supervisor->reader.area)
        return;
    sw_worker_lock(&supervisor->worker);
    supervisor->code_listener = listener;
    supervisor->code_context = context;
    supervisor->reader.outlet.on_module = listener ? tell_of_code : NULL;
    supervisor->reader.outlet.on_module_context = supervisor;
    sw_worker_unlock(&supervisor->worker);
}

/* To the cgroup, unless that is NULL. */
static sw_result attach(sw_supervisor *supervisor, pid_t process_id, const char *cgroup)
{
    if (!supervisor)
        return SW_FAILURE(SW_RESULT_INVALID, "there is no supervisor to attach");
    if (!supervisor->reader.area)
        return SW_FAILURE(SW_RESULT_NO_RESOURCES, "the supervisor has no thread, or no System V shared memory");
    sw_worker_lock(&supervisor->worker);
    sw_result result = cgroup ? sw_tracer_attach_cgroup(&supervisor->tracer, cgroup)
                              : sw_tracer_attach(&supervisor->tracer, process_id);
    sw_worker_unlock(&supervisor->worker);
    sw_bell_ring(&supervisor->reader.area->bell);
    return result;
}

sw_result sw_supervisor_attach(sw_supervisor *supervisor, int32_t process_id)
{
    return attach(supervisor, process_id, NULL);
}

sw_result sw_supervisor_attach_cgroup(sw_supervisor *supervisor, const char *directory)
{
    return attach(supervisor, 0, directory ? directory : "");
}

int sw_supervisor_is_attached(sw_supervisor *supervisor)
{
    if (!supervisor || !supervisor->reader.area)
        return false;
    sw_worker_lock(&supervisor->worker);
    bool is_attached = sw_tracer_is_attached(&supervisor->tracer);
    sw_worker_unlock(&supervisor->worker);
    return is_attached;
}

const char *sw_supervisor_address(const sw_supervisor *supervisor)
{
    return supervisor ? supervisor->address : "";
}

void sw_supervisor_report_signal(sw_supervisor *supervisor, int32_t process_id, int signal_number)
{
    if (!supervisor)
        return;
    if (supervisor->reader.area)
        sw_area_note_end(supervisor->reader.area, process_id, 0, signal_number);
    const sw_spool *spool = sw_uploader_spool(supervisor->reader.outlet.uploader);
    if (spool && (signal_number == SIGKILL || sw_crash_is_signal(signal_number)))
        sw_spool_note_signal(spool, process_id, signal_number);
}

static void pause_briefly(void)
{
    nanosleep(&(struct timespec){.tv_nsec = 2 * SW_MILLISECOND}, NULL);
}

static void stop_reader(sw_supervisor *supervisor)
{
    sw_area *area = supervisor->reader.area;
    for (int64_t end_ns = sw_now() + STRAGGLER_PATIENCE_NS;
         sw_area_is_in_use(supervisor->address) && sw_now() < end_ns;)
        pause_briefly();
    supervisor->is_stopping = true;
    sw_bell_ring(&area->bell);
    sw_worker_join(&supervisor->worker, SW_NEVER);

    /* A process that attaches at this moment either sees it closed, or is seen here. */
    area->is_closed = true;
    if (sw_area_is_in_use(supervisor->address) && !supervisor->options->transport.send) {
        area->is_closed = false;
        area->is_closed = !sw_detached_start(supervisor->address, supervisor->options);
    }
    for (int64_t end_ns = sw_now() + HANDOVER_PATIENCE_NS; !area->is_closed && !area->reader_id && sw_now() < end_ns;)
        pause_briefly();
    sw_area_detach(area);
}

sw_result sw_supervisor_stop(sw_supervisor *supervisor, uint32_t timeout_ms)
{
    if (!supervisor)
        return SW_RESULT_OK;
    if (supervisor->reader.area)
        stop_reader(supervisor);
    sw_descendants_free(&supervisor->descendants);
    sw_uploader *uploader = supervisor->reader.outlet.uploader;
    sw_result result = sw_uploader_stop(uploader, 0, sw_now() + timeout_ms * SW_MILLISECOND);
    sw_uploader_destroy(uploader);
    sw_options_destroy(supervisor->options);
    free(supervisor);
    return result;
}
