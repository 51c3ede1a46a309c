#include "crash/minidump/to_recording.h"

#include <stdio.h>

#include "crash/minidump/stack_walk.h"

/* Deeper stacks are cut. Once a dump's threads have had the second number together, the rest get one code frame. */
#define THREAD_DEPTH_MAX 1024
#define DUMP_CODE_FRAMES_MAX 131072

typedef struct {
    const sw_minidump *dump;
    sw_resolver *resolver;
    sw_recording *recording;
    sw_id *modules; /* beside the dump's */
    sw_stack_walk walk;
    size_t code_frames;
} crash_job;

static sw_id add_code_frame(crash_job *job, sw_walked_frame found)
{
    /* A call that never returns may be its module's last instruction. */
    const sw_minidump_module *module =
        sw_minidump_module_at(job->dump, found.address - (found.trust != SW_TRUST_CONTEXT));
    sw_code_frame frame = {.offset = found.address, .flags = (uint32_t)found.trust << SW_CODE_FRAME_TRUST_SHIFT};
    if (module) {
        frame.module = job->modules[module - job->dump->modules.items];
        frame.offset -= module->address;
        frame.flags |= SW_CODE_FRAME_FROM_BASE;
    }
    return sw_intern_code_frame(&job->recording->interner, frame);
}

static sw_status add_stack(crash_job *job, const sw_minidump_thread *thread, int64_t *cell, sw_error *error)
{
    size_t depth_max = job->code_frames < DUMP_CODE_FRAMES_MAX ? THREAD_DEPTH_MAX : 1;
    SW_TRY(sw_stack_walk_run(job->dump, thread, job->resolver, depth_max, &job->walk, error));
    job->code_frames += job->walk.code_frames.count;
    sw_id stack = job->walk.cut ? sw_recording_cut_root(job->recording) : 0;
    for (size_t i = job->walk.code_frames.count; i > 0; i--) {
        sw_id code_frame = add_code_frame(job, job->walk.code_frames.items[i - 1]);
        if (sw_recording_failed(job->recording))
            return SW_FAIL_MEMORY(error);
        stack = sw_intern_stack(&job->recording->interner, stack, code_frame);
    }
    *cell = stack;
    return SW_OK;
}

static sw_id add_track(crash_job *job, const sw_minidump_thread *thread)
{
    sw_row track = sw_row_blank(SW_TABLE_TRACKS);
    track.cells[SW_NAME] = sw_recording_string(job->recording, thread->name);
    track.cells[SW_TRACK_THREAD_ID] = thread->id;
    if (job->dump->process_id)
        track.cells[SW_TRACK_PROCESS_ID] = job->dump->process_id;
    if (job->dump->process_id && job->dump->process_id == thread->id)
        track.cells[SW_TRACK_FLAGS] = SW_TRACK_MAIN;
    return sw_recording_add(job->recording, &track);
}

static sw_id add_fact(sw_recording *recording, sw_id list, const char *key, const char *text)
{
    sw_id key_id = sw_recording_string(recording, sw_text(key));
    return sw_recording_text_attribute(recording, list, key_id, sw_recording_string(recording, sw_text(text)));
}

static sw_id describe(const sw_minidump *dump, sw_recording *recording)
{
    sw_id list = add_fact(recording, add_fact(recording, 0, "cpu", dump->cpu_name), "os", dump->os_name);
    if (dump->cpu != SW_CPU_OTHER)
        return list;
    char note[160];
    snprintf(
        note, sizeof note,
        "only the innermost code frame is shown: stacks are walked on x86, x86-64 and arm64, and this processor is %s",
        dump->cpu_name);
    return add_fact(recording, list, "stack_walk", note);
}

static sw_status add_crash(crash_job *job, sw_error *error)
{
    const sw_minidump *dump = job->dump;
    sw_recording *recording = job->recording;
    for (size_t i = 0; i < dump->modules.count; i++) {
        sw_module module = {.name = sw_recording_string(recording, dump->modules.items[i].path)};
        module.build_id = sw_recording_string(recording, dump->modules.items[i].build_id);
        job->modules[i] = sw_intern_module(&recording->interner, module);
    }
    size_t tracks_before = recording->tables[SW_TABLE_TRACKS].rows;
    for (size_t i = 0; i < dump->threads.count; i++)
        add_track(job, &dump->threads.items[i]);

    sw_minidump_thread crashed = dump->threads.items[dump->crashed_thread];
    if (!crashed.has_pc && sw_minidump_is_code(dump, dump->address)) {
        crashed.has_pc = true;
        crashed.pc = dump->address;
    }
    sw_row row = sw_row_blank(SW_TABLE_CRASHES);
    SW_TRY(add_stack(job, &crashed, &row.cells[SW_CRASH_STACK], error));
    row.cells[SW_TRACK] = (int64_t)(tracks_before + dump->crashed_thread + 1);
    row.cells[SW_NAME] = sw_recording_string(recording, dump->signal);
    row.cells[SW_CRASH_MESSAGE] = sw_recording_string(recording, dump->reason);
    row.cells[SW_ATTRIBUTES] = describe(dump, recording);
    if (dump->has_exception) {
        row.cells[SW_CRASH_CODE] = dump->code;
        row.cells[SW_CRASH_ADDRESS] = (int64_t)dump->address;
    }
    sw_id crash = sw_recording_add(recording, &row);

    for (size_t i = 0; i < dump->threads.count; i++) {
        if (i == dump->crashed_thread)
            continue;
        row = sw_row_blank(SW_TABLE_CRASH_THREADS);
        row.cells[SW_CRASH_THREAD_CRASH] = crash;
        row.cells[SW_TRACK] = (int64_t)(tracks_before + i + 1);
        SW_TRY(add_stack(job, &dump->threads.items[i], &row.cells[SW_CRASH_THREAD_STACK], error));
        sw_recording_add(recording, &row);
    }
    for (size_t i = 0; i < dump->modules.count; i++) {
        row = sw_row_blank(SW_TABLE_CRASH_MODULES);
        row.cells[SW_CRASH_MODULE_CRASH] = crash;
        row.cells[SW_CRASH_MODULE_MODULE] = job->modules[i];
        row.cells[SW_CRASH_MODULE_ADDRESS] = (int64_t)dump->modules.items[i].address;
        row.cells[SW_CRASH_MODULE_SIZE] = (int64_t)dump->modules.items[i].size;
        sw_recording_add(recording, &row);
    }
    return sw_recording_failed(recording) ? SW_FAIL_MEMORY(error) : SW_OK;
}

sw_status sw_minidump_add_crash(const sw_minidump *dump, sw_resolver *resolver, sw_recording *recording,
                                sw_error *error)
{
    crash_job job = {.dump = dump, .resolver = resolver, .recording = recording};
    job.modules = sw_alloc(dump->modules.count, sizeof *job.modules);
    sw_status status = job.modules ? add_crash(&job, error) : SW_FAIL_MEMORY(error);
    sw_free(job.modules);
    SW_VEC_FREE(&job.walk.code_frames);
    return status;
}
