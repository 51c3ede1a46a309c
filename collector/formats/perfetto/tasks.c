#include "formats/perfetto/tasks.h"

#include "formats/chrome/conventions.h"
#include "formats/perfetto/clocks.h"
#include "formats/perfetto/fields.h"

enum {
    TREE_PROCESSES = 1,
    TREE_THREADS
};
enum {
    LISTED_ID = 1,
    LISTED_THREAD_NAME = 2,
    LISTED_THREAD_PID = 3,
    LISTED_COMMAND = 3
};
enum {
    PROCESS_PID = 1,
    PROCESS_COMMAND = 2,
    PROCESS_NAME = 6
};
enum {
    THREAD_PID = 1,
    THREAD_TID = 2,
    THREAD_NAME = 5,
    THREAD_TIME_US = 6,
    THREAD_CPU_US = 7
};

static sw_id find_track(sw_tasks *tasks, uint32_t pid, uint32_t tid, sw_id parent)
{
    uint64_t key = sw_keyed_table_pair(pid, tid);
    sw_id track = sw_id_map_get(&tasks->tracks, key);
    if (track || !key)
        return track;
    sw_row row = sw_row_blank(SW_TABLE_TRACKS);
    row.cells[SW_TRACK_KIND] = tid ? SW_TRACK_IS_THREAD : SW_TRACK_IS_PROCESS;
    row.cells[SW_TRACK] = parent;
    row.cells[SW_TRACK_PROCESS_ID] = pid ? (int64_t)pid : SW_ABSENT;
    row.cells[SW_TRACK_THREAD_ID] = tid ? (int64_t)tid : SW_ABSENT;
    track = sw_recording_add(tasks->trace->recording, &row);
    sw_trace_allocated(tasks->trace, sw_id_map_set(&tasks->tracks, key, track));
    return track;
}

sw_id sw_tasks_process(sw_tasks *tasks, uint32_t pid)
{
    return find_track(tasks, pid, 0, 0);
}

sw_id sw_tasks_thread(sw_tasks *tasks, uint32_t pid, uint32_t tid)
{
    sw_id track = sw_id_map_get(&tasks->tracks, sw_keyed_table_pair(pid, tid));
    return track ? track : find_track(tasks, pid, tid, sw_tasks_process(tasks, pid));
}

uint32_t sw_tasks_id(const sw_tasks *tasks, sw_id track, size_t column)
{
    return (uint32_t)sw_or_zero(sw_trace_get(tasks->trace, SW_TABLE_TRACKS, track, column));
}

sw_task *sw_tasks_kernel(sw_tasks *tasks, uint32_t tid)
{
    sw_task *task = SW_KEYED_TABLE_AT(&tasks->kernel, tid);
    sw_trace_allocated(tasks->trace, task != NULL);
    return task;
}

void sw_tasks_rename(sw_tasks *tasks, uint32_t tid, int64_t time_ns, sw_slice name)
{
    sw_task *task = tid && name.size ? sw_tasks_kernel(tasks, tid) : NULL;
    if (task && time_ns >= task->named_ns) {
        task->name = name;
        task->named_ns = time_ns;
    }
}

void sw_tasks_name(sw_tasks *tasks, uint32_t pid, uint32_t tid, sw_slice name)
{
    if (!name.size)
        return;
    sw_slice *kept = SW_KEYED_TABLE_AT(&tasks->names, sw_keyed_table_pair(pid, tid));
    if (sw_trace_allocated(tasks->trace, kept != NULL))
        *kept = name;
}

static sw_slice first_of(sw_slice message, unsigned number)
{
    sw_cursor at = sw_cursor_over(message);
    sw_slice first = {0};
    sw_repeated_next(&at, number, &first);
    return first;
}

/* Chrome's processes give their whole command line as their name. Of its options, only the type tells what they are. */
static sw_slice without_options(sw_slice name)
{
    for (size_t size = 0; size < name.size; size++) {
        sw_slice rest = sw_slice_after(name, size);
        if (sw_slice_starts_with(rest, " --") && !sw_slice_starts_with(rest, " --type="))
            return sw_slice_of(name.data, size);
    }
    return name;
}

static void set_process(sw_tasks *tasks, uint32_t tid, uint32_t pid)
{
    sw_task *task = sw_tasks_kernel(tasks, tid);
    if (task)
        task->pid = pid;
}

void sw_tasks_read_tree(sw_tasks *tasks, sw_slice tree)
{
    sw_fields fields;
    SW_REPEATED_EACH(process, tree, TREE_PROCESSES)
    {
        sw_fields_read(&fields, process);
        uint32_t pid = (uint32_t)sw_fields_number(&fields, LISTED_ID);
        sw_tasks_name(tasks, pid, 0, without_options(first_of(process, LISTED_COMMAND)));
        set_process(tasks, pid, pid);
    }
    SW_REPEATED_EACH(thread, tree, TREE_THREADS)
    {
        sw_fields_read(&fields, thread);
        uint32_t tid = (uint32_t)sw_fields_number(&fields, LISTED_ID);
        sw_tasks_rename(tasks, tid, 0, sw_fields_bytes(&fields, LISTED_THREAD_NAME));
        set_process(tasks, tid, (uint32_t)sw_fields_number(&fields, LISTED_THREAD_PID));
    }
}

sw_task_description sw_tasks_read_process(sw_tasks *tasks, sw_slice descriptor)
{
    sw_fields fields;
    sw_fields_read(&fields, descriptor);
    uint32_t pid = (uint32_t)sw_fields_number(&fields, PROCESS_PID);
    sw_slice name = sw_fields_bytes(&fields, PROCESS_NAME);
    if (!name.size && !sw_keyed_table_probe(&tasks->names.index, sw_keyed_table_pair(pid, 0)))
        name = first_of(descriptor, PROCESS_COMMAND);
    sw_tasks_name(tasks, pid, 0, without_options(name));
    return (sw_task_description){.pid = pid, .reference_ns = SW_ABSENT, .reference_cpu_ns = SW_ABSENT};
}

static int64_t microseconds_in(const sw_fields *fields, unsigned number)
{
    return sw_fields_has_number(fields, number)
               ? sw_clock_scale((int64_t)sw_fields_number(fields, number), SW_MICROSECOND)
               : SW_ABSENT;
}

sw_task_description sw_tasks_read_thread(sw_tasks *tasks, sw_slice descriptor)
{
    sw_fields fields;
    sw_fields_read(&fields, descriptor);
    sw_task_description thread = {.pid = (uint32_t)sw_fields_number(&fields, THREAD_PID),
                                  .tid = (uint32_t)sw_fields_number(&fields, THREAD_TID),
                                  .reference_ns = microseconds_in(&fields, THREAD_TIME_US),
                                  .reference_cpu_ns = microseconds_in(&fields, THREAD_CPU_US)};
    if (thread.tid)
        sw_tasks_name(tasks, thread.pid, thread.tid, sw_fields_bytes(&fields, THREAD_NAME));
    return thread;
}

static sw_slice stated_name(const sw_tasks *tasks, uint32_t pid, uint32_t tid)
{
    uint32_t number = sw_keyed_table_probe(&tasks->names.index, sw_keyed_table_pair(pid, tid));
    return number ? tasks->names.items[number - 1] : (sw_slice){0};
}

/* A process and its first thread stand in for each other. */
static sw_slice name_of(const sw_tasks *tasks, uint32_t pid, uint32_t tid)
{
    sw_slice name = stated_name(tasks, pid, tid);
    uint32_t number = sw_keyed_table_probe(&tasks->kernel.index, tid ? tid : pid);
    if (!name.size && number)
        name = tasks->kernel.items[number - 1].name;
    return !name.size && tid == pid ? stated_name(tasks, pid, 0) : name;
}

void sw_tasks_finish(sw_tasks *tasks)
{
    sw_trace *trace = tasks->trace;
    for (size_t i = 0; i < sw_id_map_count(&tasks->tracks) && !sw_trace_failed(trace); i++) {
        sw_id_map_entry track = sw_id_map_at(&tasks->tracks, i);
        uint32_t pid = (uint32_t)(track.key >> 32);
        uint32_t tid = (uint32_t)track.key;
        sw_slice name = name_of(tasks, pid, tid);
        sw_trace_set(trace, SW_TABLE_TRACKS, track.id, SW_NAME,
                     name.size ? sw_recording_string(trace->recording, name)
                               : sw_id_map_get(&tasks->guessed_names, track.id));
        if (tid && (tid == pid || sw_chrome_is_main_thread(name)))
            sw_trace_set(trace, SW_TABLE_TRACKS, track.id, SW_TRACK_FLAGS, SW_TRACK_MAIN);
    }
    SW_KEYED_TABLE_FREE(&tasks->kernel);
    SW_KEYED_TABLE_FREE(&tasks->names);
    sw_id_map_free(&tasks->tracks);
    sw_id_map_free(&tasks->guessed_names);
}
