#include "attach/tracer.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/result.h"
#include "record/process_status.h"

#define WAITING_BYTES_MAX ((size_t)512 << 10)
#define LOOK_PAUSE_NS (10 * SW_SECOND)

/* Threads that begin while others are being given events may not inherit them, so the lists are read again. */
#define LISTINGS_MAX 4

static size_t target_count(const sw_tracer *tracer)
{
    return tracer->targets.size / sizeof(void *);
}

static sw_target **targets_of(const sw_tracer *tracer)
{
    return tracer->targets.data;
}

/* Of the first whose id is not lower. */
static size_t place_of(const sw_tracer *tracer, pid_t id)
{
    size_t place = 0;
    for (size_t end = target_count(tracer); place < end;) {
        size_t middle = (place + end) / 2;
        if (targets_of(tracer)[middle]->id < id)
            place = middle + 1;
        else
            end = middle;
    }
    return place;
}

static sw_target *find_target(const sw_tracer *tracer, pid_t id)
{
    size_t place = place_of(tracer, id);
    return place < target_count(tracer) && targets_of(tracer)[place]->id == id ? targets_of(tracer)[place] : NULL;
}

bool sw_tracer_follows(const sw_tracer *tracer, pid_t process_id)
{
    return find_target(tracer, process_id) != NULL;
}

static sw_target *add_target(sw_tracer *tracer, pid_t id, int64_t start_ns)
{
    size_t place = place_of(tracer, id);
    sw_target *target = sw_target_create(id, start_ns, &tracer->kernel);
    if (!target || !sw_bytes_extend(&tracer->targets, sizeof(void *))) {
        free(target);
        return NULL;
    }
    sw_target **all = targets_of(tracer);
    memmove(all + place + 1, all + place, (target_count(tracer) - 1 - place) * sizeof(void *));
    return all[place] = target;
}

/* `part` is in the last part of the file's path. */
static bool has_file_named(const sw_target *target, const char *part)
{
    const sw_mapping *mappings = target->space.mappings.data;
    for (size_t at = 0; at < target->space.mappings.size / sizeof *mappings; at++) {
        if (mappings[at].file && strstr(basename(mappings[at].file->path), part))
            return true;
    }
    return false;
}

/* Where the supervisor started them, the descendants of a static program may get the library after all. */
static bool is_profiled_within(const sw_tracer *tracer, sw_target *target)
{
    const sw_descendants *descendants = tracer->reader->descendants;
    if (!descendants)
        return false;
    const sw_entry *entry = sw_area_find(tracer->reader->area, target->id, 0);
    if (entry)
        target->has_withdrawn = entry->state == SW_ENTRY_WITHDRAWN;
    return !target->has_withdrawn && (*descendants->notice || has_file_named(target, "libstackwell"));
}

/* For a process that was there before its events. False, with errno set, if its mappings cannot be read. */
static bool read_present_state(sw_tracer *tracer, sw_target *target)
{
    target->clock_ns = sw_clock_read(sw_process_clock(target->id));
    target->role = sw_role_of_process(target->id);
    return sw_address_space_read(&target->space, &tracer->files);
}

static void give_batches(sw_tracer *tracer, sw_target *target)
{
    sw_reader *reader = tracer->reader;
    bool *free_sender = memchr(tracer->uses_sender, false, sizeof tracer->uses_sender);
    if (!free_sender)
        return;
    /* The orders for the first process are those for all that come after it. */
    bool is_first = target->id == reader->area->first_process;
    uint32_t sender = is_first ? SW_OWN_SENDER : SW_SENDER_COUNT + (uint32_t)(free_sender - tracer->uses_sender);
    target->stream = sw_reader_create_stream(reader, target->id, sender, target->start_ns);
    *free_sender = target->stream && !is_first;
}

/* Moves what waits into a batch, as is needed before its addresses change their meaning. */
static void unload(sw_tracer *tracer, sw_target *target)
{
    if (!target->waiting.size && !target->unsent_ns)
        return;
    if (!target->stream && target->counted_ns + target->sampled_ns >= SW_OWN_BATCHES_CPU_NS)
        give_batches(tracer, target);
    sw_target_unload(target, target->stream ? target->stream
                                            : sw_reader_shared_stream(tracer->reader, target->role, target->start_ns));
}

/* Returns false if it has ended. With `has_ended`, its id may be another's already. */
static bool observe(sw_tracer *tracer, sw_target *target, bool has_ended)
{
    int64_t before_ns = target->counted_ns;
    if (has_ended)
        sw_target_count_samples(target);
    else
        has_ended = !sw_target_observe(target);
    if (is_profiled_within(tracer, target)) {
        /* Its entry counts its clock from the beginning, so what was sent before its exec must not count again. */
        int64_t sent_ns = target->counted_ns - target->unsent_ns;
        sw_entry *entry = sw_area_find(tracer->reader->area, target->id, 0);
        if (entry && entry->counted_cpu_ns < sent_ns)
            entry->counted_cpu_ns = sent_ns;
        target->counted_ns = 0;
        sw_target_unload(target, NULL);
    }
    tracer->counted_ns += target->counted_ns - before_ns;
    tracer->reader->settled_cpu_ns += target->counted_ns - before_ns;
    return !has_ended;
}

static void let_go(sw_tracer *tracer, sw_target *target)
{
    target->space.perf_map.is_current = false;
    unload(tracer, target);
    if (target->stream) {
        sw_stream_send(target->stream, SW_SEND_LAST);
        if (target->stream->sender != SW_OWN_SENDER)
            tracer->uses_sender[target->stream->sender - SW_SENDER_COUNT] = false;
    }
    size_t place = place_of(tracer, target->id);
    tracer->targets.size -= sizeof(void *);
    memmove(targets_of(tracer) + place, targets_of(tracer) + place + 1,
            (target_count(tracer) - place) * sizeof(void *));
    sw_target_destroy(target);
}

static void hear_fork(sw_tracer *tracer, const sw_news *news)
{
    sw_target *child = find_target(tracer, news->process_id);
    if (child && news->thread_id == child->id && child->start_ns < news->time_ns && !child->threads.size) {
        observe(tracer, child, true);
        let_go(tracer, child);
        child = NULL;
    }
    const sw_target *parent = find_target(tracer, news->parent_id);
    if (!child && parent && (child = add_target(tracer, news->process_id, sw_earlier(news->time_ns, sw_now())))) {
        child->parent_id = parent->id;
        sw_address_space_inherit(&child->space, &parent->space);
    }
    if (child)
        sw_target_name_thread(child, news->thread_id,
                              parent ? sw_target_thread_name(parent, news->parent_thread_id) : NULL);
}

static void hear_exec(sw_tracer *tracer, sw_target *target)
{
    observe(tracer, target, true);
    unload(tracer, target);
    sw_address_space_clear(&target->space);
    sw_target_forget_threads(target);
    target->role = (sw_role){0};
    target->has_withdrawn = false;
}

static void hear_mapping(sw_tracer *tracer, sw_target *target, sw_mapping_facts facts)
{
    facts.parent_id = target->parent_id;
    if (sw_address_space_has_file_in(&target->space, facts.start, facts.end) && !is_profiled_within(tracer, target))
        unload(tracer, target);
    sw_address_space_add(&target->space, (sw_mapping){facts.start, facts.end, facts.file_offset,
                                                      sw_code_files_open(&tracer->files, &facts)});
}

/* One that has moved into a cgroup, or whose fork was among the lost records. */
static sw_target *discover(sw_tracer *tracer, const sw_news *news)
{
    sw_target *target = add_target(tracer, news->process_id, sw_earlier(news->time_ns, sw_now()));
    if (target) {
        read_present_state(tracer, target);
        target->was_found_late = true;
    }
    return target;
}

static void hear(void *context, const sw_news *news)
{
    sw_tracer *tracer = context;
    if (news->kind == SW_NEWS_LOSS) {
        sw_stream *stream = sw_reader_shared_stream(tracer->reader, (sw_role){0}, tracer->reconciled_ns);
        if (stream)
            stream->drops.samples += news->lost_count;
        tracer->has_lost_records = true;
        return;
    }
    /* Those in a PID namespace that is not visible from here have no id. */
    if (news->process_id <= 0)
        return;
    if (news->kind == SW_NEWS_FORK) {
        hear_fork(tracer, news);
        return;
    }
    sw_target *target = find_target(tracer, news->process_id);
    if (!target && (news->kind == SW_NEWS_EXIT || !(target = discover(tracer, news))))
        return;
    if (news->kind == SW_NEWS_EXEC)
        hear_exec(tracer, target);
    if (news->kind == SW_NEWS_EXEC || news->kind == SW_NEWS_NAME)
        sw_target_name_thread(target, news->thread_id, news->name);
    else if (news->kind == SW_NEWS_EXIT)
        sw_target_end_thread(target, news->thread_id);
    else if (news->kind == SW_NEWS_MAPPING)
        hear_mapping(tracer, target, news->mapping);
    else if (!is_profiled_within(tracer, target))
        sw_target_add_sample(target, news, &tracer->events);
}

/* Lists the threads of those processes and of their descendants, as pairs of ids. Adds those to `processes`. */
static void list_tree(sw_bytes *processes, sw_bytes *pairs)
{
    sw_intern_table seen = {0};
    for (size_t at = 0; at < processes->size / sizeof(pid_t); at++) {
        pid_t id = ((const pid_t *)processes->data)[at];
        /* The command may have been started by the shell that it attaches to. */
        if (id == getpid() || sw_intern_find(&seen, &id, sizeof id) || !sw_intern(&seen, &id, sizeof id))
            continue;
        sw_bytes threads = {0};
        sw_list_threads(id, &threads);
        for (size_t thread = 0; thread < threads.size / sizeof id; thread++)
            sw_bytes_append(pairs, (pid_t[]){id, ((const pid_t *)threads.data)[thread]}, 2 * sizeof id);
        sw_bytes_free(&threads);
        sw_list_children(id, processes);
    }
    sw_intern_free(&seen);
}

/* Returns 0 or an errno. */
static int watch_thread(sw_tracer *tracer, pid_t process_id, pid_t thread_id, bool may_repeat)
{
    sw_target *target = find_target(tracer, process_id);
    int error = sw_events_watch_thread(&tracer->events, thread_id, may_repeat);
    if (error)
        return error;
    if (!target && !(target = add_target(tracer, process_id, sw_now())))
        return ENOMEM;
    sw_target_name_thread(target, thread_id, NULL);
    return target->space.mappings.size || read_present_state(tracer, target) || errno == ENOENT ? 0 : errno;
}

/* Opens events for those processes, which it adds to, and for their descendants. Returns the errno of a failure that
 * concerns `root` or all of them. A descendant may have become another user, and is then left out. */
static int watch_trees(sw_tracer *tracer, sw_bytes *processes, pid_t root)
{
    sw_intern_table watched = {0};
    for (size_t at = 0; root && at < target_count(tracer); at++)
        sw_intern(&watched, &targets_of(tracer)[at]->id, sizeof(pid_t));
    uint32_t earlier_count = watched.count;
    int failure = 0;
    for (uint32_t listing = 0, count = UINT32_MAX; listing < LISTINGS_MAX && count != watched.count; listing++) {
        count = watched.count;
        sw_bytes pairs = {0};
        list_tree(processes, &pairs);
        const pid_t *ids = pairs.data;
        for (size_t at = 0; !failure && at < pairs.size / sizeof *ids; at += 2) {
            uint32_t number = sw_intern_find(&watched, &ids[at], sizeof *ids);
            if ((number && number <= earlier_count) || sw_intern_find(&watched, &ids[at + 1], sizeof *ids))
                continue;
            sw_intern(&watched, &ids[at + 1], sizeof *ids);
            int error = watch_thread(tracer, ids[at], ids[at + 1], listing > 0);
            if (error != ESRCH && (ids[at] == root || (error != EACCES && error != EPERM)))
                failure = error;
        }
        sw_bytes_free(&pairs);
    }
    sw_intern_free(&watched);
    return failure;
}

static int64_t shortest_period_ns(const sw_tracer *tracer)
{
    sw_orders orders = sw_uploader_orders(tracer->reader->outlet.uploader, SW_OWN_SENDER, false);
    /* While all is disabled, events go on telling of forks. */
    int64_t period_ns = orders.enabled ? SW_SECOND / orders.rate_hz : SW_SECOND;
    for (size_t at = 0; at < target_count(tracer); at++) {
        const sw_stream *stream = targets_of(tracer)[at]->stream;
        if (stream && stream->orders.enabled)
            period_ns = sw_earlier(period_ns, sw_stream_period_ns(stream));
    }
    return period_ns;
}

static void prepare(sw_tracer *tracer)
{
    if (tracer->events.events.size)
        return;
    tracer->events.period_ns = shortest_period_ns(tracer);
    tracer->reconciled_ns = sw_now();
    tracer->counted_ns = 0;
}

sw_result sw_tracer_attach(sw_tracer *tracer, pid_t process_id)
{
    pid_t id = process_id > 0 ? sw_process_status_read(process_id).process_id : 0;
    if (tracer->cgroups.size || id == getpid())
        return SW_FAILURE(SW_RESULT_INVALID, "a supervisor takes either other processes or cgroups");
    prepare(tracer);
    sw_bytes processes = {0};
    int error = !id ? 0 : sw_bytes_append(&processes, &id, sizeof id) ? watch_trees(tracer, &processes, id) : ENOMEM;
    sw_bytes_free(&processes);
    char what[32];
    snprintf(what, sizeof what, "process %d", (int)process_id);
    if (error)
        return sw_events_explain(error, what);
    if (!find_target(tracer, id))
        return SW_FAILURE(SW_RESULT_INVALID, "there is no running %s", what);
    atomic_compare_exchange_strong(&tracer->reader->area->first_process, &(pid_t){0}, id);
    return SW_RESULT_OK;
}

sw_result sw_tracer_attach_cgroup(sw_tracer *tracer, const char *directory)
{
    if (!tracer->cgroups.size && target_count(tracer))
        return SW_FAILURE(SW_RESULT_INVALID, "a supervisor takes either other processes or cgroups");
    int descriptor = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (descriptor < 0)
        return SW_FAILURE(SW_RESULT_INVALID, "cannot open the cgroup %.300s: %s", directory, strerror(errno));
    prepare(tracer);
    int error = faccessat(descriptor, "cgroup.procs", F_OK, 0) == 0
                    ? sw_events_watch_cgroup(&tracer->events, descriptor)
                    : EBADF;
    if (!error && sw_bytes_append(&tracer->cgroups, &descriptor, sizeof descriptor))
        return SW_RESULT_OK;
    close(descriptor);
    if (error == EBADF || error == ENOENT)
        return SW_FAILURE(SW_RESULT_INVALID,
                          "%.300s is not a cgroup of version 2, or of the hierarchy perf_event where that is mounted",
                          directory);
    return sw_events_explain(error ? error : ENOMEM, "a cgroup");
}

bool sw_tracer_is_attached(const sw_tracer *tracer)
{
    for (size_t at = 0; at < tracer->cgroups.size / sizeof(int); at++) {
        if (faccessat(((const int *)tracer->cgroups.data)[at], "cgroup.procs", F_OK, 0) == 0)
            return true;
    }
    return target_count(tracer) > 0;
}

/* The events' counts include the time that a hypervisor took, and the processes' clocks do not. So they are believed
 * only where something is known to be missing. They are read first, so that the clocks include all that they do. */
static void reconcile(sw_tracer *tracer, int64_t events_ns)
{
    int64_t rest_ns = events_ns - tracer->counted_ns;
    sw_stream *stream = tracer->has_seen_an_end && rest_ns > 0 && !tracer->reader->descendants
                            ? sw_reader_shared_stream(tracer->reader, (sw_role){0}, tracer->reconciled_ns)
                            : NULL;
    if (stream && stream->orders.enabled)
        stream->balance.unexplained_ns += rest_ns;
    tracer->counted_ns = events_ns;
    tracer->has_seen_an_end = false;
    tracer->reconciled_ns = sw_now();
}

/* Returns when its batch is due. */
static int64_t follow(sw_tracer *tracer, sw_target *target)
{
    int64_t now_ns = sw_now();
    if (is_profiled_within(tracer, target))
        return SW_NEVER;
    if (!target->stream &&
        (target->id == tracer->reader->area->first_process || target->counted_ns >= SW_OWN_BATCHES_CPU_NS ||
         now_ns >= target->start_ns + SW_OWN_BATCHES_AGE_NS))
        give_batches(tracer, target);
    sw_stream *stream = target->stream;
    bool is_due = stream && now_ns >= sw_stream_due_ns(stream);
    if (is_due || now_ns >= target->next_look_ns) {
        sw_process_status status = sw_process_status_read(target->id);
        target->role = status.resident_bytes ? sw_role_of_process(target->id) : target->role;
        if (stream && stream->orders.enabled)
            sw_process_status_add_gauges(&status, &stream->batch);
        target->next_look_ns = now_ns + sw_earlier(now_ns - target->start_ns, LOOK_PAUSE_NS);
    }
    if (is_due || target->waiting.size > WAITING_BYTES_MAX || (!stream && target->counted_ns >= SW_OWN_BATCHES_CPU_NS))
        unload(tracer, target);
    if (is_due)
        sw_stream_send(stream, SW_SEND_DUE);
    return stream ? sw_stream_due_ns(stream) : SW_NEVER;
}

/* With `is_last`, the events are about to be closed. Returns when a batch is next due. */
static int64_t visit_all(sw_tracer *tracer, bool is_last)
{
    sw_orders orders = sw_uploader_orders(tracer->reader->outlet.uploader, SW_OWN_SENDER, false);
    bool reconciles = is_last || sw_now() >= tracer->reconciled_ns + sw_later(orders.upload_interval_ns, SW_SECOND);
    int64_t events_ns = reconciles ? sw_events_cpu_ns(&tracer->events) : 0;
    for (size_t at = 0; at < target_count(tracer); at++)
        targets_of(tracer)[at]->space.perf_map.is_current = false;
    sw_events_read(&tracer->events, hear, tracer);

    /* All clocks are read before any batch is made, which can take long. */
    for (size_t at = 0; at < target_count(tracer); at++) {
        sw_target *target = targets_of(tracer)[at];
        /* One that has ended since the rings were read may have left records in them, and waits for the next round. */
        bool is_alive = observe(tracer, target, false);
        target->has_ended = !is_alive && !target->threads.size;
        if (!is_alive)
            sw_target_forget_threads(target);
        /* If it is still within the cgroup, its next sample brings it back. */
        if (tracer->cgroups.size && (reconciles || !target->cgroups_hash))
            target->has_ended |= sw_target_has_moved(target);
    }
    int64_t due_ns = SW_NEVER;
    for (size_t at = target_count(tracer); at--;) {
        sw_target *target = targets_of(tracer)[at];
        tracer->has_seen_an_end |= target->has_ended;
        if (tracer->has_lost_records && !target->has_ended)
            sw_address_space_read(&target->space, &tracer->files);
        if (target->has_ended)
            let_go(tracer, target);
        else
            due_ns = sw_earlier(due_ns, follow(tracer, target));
    }
    tracer->has_lost_records = false;
    if (reconciles)
        reconcile(tracer, events_ns);
    return due_ns;
}

/* What fails here shows as CPU that was not sampled. */
static void change_period(sw_tracer *tracer)
{
    visit_all(tracer, true);
    sw_events_close(&tracer->events);
    prepare(tracer);
    sw_bytes processes = {0};
    for (size_t at = 0; at < target_count(tracer); at++) {
        sw_target_forget_threads(targets_of(tracer)[at]);
        sw_bytes_append(&processes, &targets_of(tracer)[at]->id, sizeof(pid_t));
    }
    for (size_t at = 0; at < tracer->cgroups.size / sizeof(int); at++)
        sw_events_watch_cgroup(&tracer->events, ((const int *)tracer->cgroups.data)[at]);
    if (!tracer->cgroups.size)
        watch_trees(tracer, &processes, 0);
    sw_bytes_free(&processes);
}

int64_t sw_tracer_collect(sw_tracer *tracer)
{
    if (!target_count(tracer) && !tracer->cgroups.size)
        return SW_NEVER;
    int64_t start_ns = sw_now();
    int64_t due_ns = visit_all(tracer, false);
    if (shortest_period_ns(tracer) != tracer->events.period_ns)
        change_period(tracer);
    return sw_earlier(due_ns, start_ns + sw_events_patience_ns(&tracer->events));
}

void sw_tracer_finish(sw_tracer *tracer)
{
    if (tracer->events.events.size)
        visit_all(tracer, true);
    sw_events_close(&tracer->events);
    while (target_count(tracer))
        let_go(tracer, targets_of(tracer)[target_count(tracer) - 1]);
    for (size_t at = 0; at < tracer->cgroups.size / sizeof(int); at++)
        close(((const int *)tracer->cgroups.data)[at]);
    sw_bytes_free(&tracer->cgroups);
    sw_bytes_free(&tracer->targets);
    sw_code_files_free(&tracer->files);
    sw_symbol_list_free(&tracer->kernel.symbols);
}
