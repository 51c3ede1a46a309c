#include "record/batch.h"

#include <string.h>

#define BATCH_BYTES_MAX ((size_t)1 << 20)

uint32_t sw_batch_string(sw_batch *batch, const char *text)
{
    return text && *text ? sw_intern(&batch->strings, text, strlen(text)) : 0;
}

uint32_t sw_batch_find_track(const sw_batch *batch, pid_t thread_id)
{
    return sw_intern_find(&batch->tracks, &thread_id, sizeof thread_id);
}

uint32_t sw_batch_add_track(sw_batch *batch, pid_t thread_id, const char *name)
{
    uint32_t string = sw_batch_string(batch, name);
    sw_bytes_append(&batch->track_names, &string, sizeof string);
    return sw_intern(&batch->tracks, &thread_id, sizeof thread_id);
}

static sw_module *find_module(sw_batch_modules modules, uint64_t address)
{
    sw_module *module = sw_module_map_find(modules.current, address);
    return module ? module : sw_module_map_find(modules.previous, address);
}

static uint32_t describe_address(sw_batch *batch, uint64_t address, sw_batch_modules modules)
{
    sw_batch_code_frame code_frame = {.offset = address};
    sw_module *module = find_module(modules, address);
    if (module) {
        sw_batch_module file = {.name = sw_batch_string(batch, module->path)};
        file.build_id = sw_batch_string(batch, module->build_id);
        code_frame.module = sw_intern(&batch->modules, &file, sizeof file);
        code_frame.offset = address - module->start + module->file_offset;
        uint32_t name = sw_batch_string(batch, sw_module_function_name(module, address));
        code_frame.function = name ? sw_intern(&batch->functions, &name, sizeof name) : 0;
    }
    return sw_intern(&batch->code_frames, &code_frame, sizeof code_frame);
}

static uint32_t code_frame_of(sw_batch *batch, uint64_t address, sw_batch_modules modules)
{
    uint32_t number = sw_intern_find(&batch->addresses, &address, sizeof address);
    if (number)
        return ((const uint32_t *)batch->address_code_frames.data)[number - 1];
    uint32_t code_frame = describe_address(batch, address, modules);
    if (sw_bytes_append(&batch->address_code_frames, &code_frame, sizeof code_frame))
        sw_intern(&batch->addresses, &address, sizeof address);
    return code_frame;
}

static uint32_t extend_stack(sw_batch *batch, uint32_t parent, uint32_t code_frame)
{
    sw_batch_stack stack = {parent, code_frame};
    return sw_intern(&batch->stacks, &stack, sizeof stack);
}

void sw_batch_add_sample(sw_batch *batch, const sw_sample *sample, uint32_t track, sw_batch_modules modules)
{
    size_t depth = sample->depth;
    uint32_t stack = 0;
    if (sample->cut) {
        /* A walk that lost its way ends in numbers that are not code. */
        while (depth > 1 && !find_module(modules, sample->addresses[depth - 1]))
            depth--;
        sw_batch_code_frame mark = {0};
        stack = extend_stack(batch, 0, sw_intern(&batch->code_frames, &mark, sizeof mark));
    }
    while (depth--)
        stack = extend_stack(batch, stack, code_frame_of(batch, sample->addresses[depth], modules));

    sw_batch_sample row = {sample->time_ns, track, stack, sample->weight};
    sw_bytes_append(&batch->samples, &row, sizeof row);
    batch->weight += sample->weight;
}

void sw_batch_forget_addresses(sw_batch *batch)
{
    sw_intern_free(&batch->addresses);
    sw_bytes_free(&batch->address_code_frames);
}

bool sw_batch_is_full(const sw_batch *batch)
{
    /* A stack's key is a third of what it takes up, with its end and its slots. */
    size_t bytes = batch->samples.size + batch->strings.keys.size +
                   3 * (batch->stacks.keys.size + batch->code_frames.keys.size + batch->addresses.keys.size);
    return bytes > BATCH_BYTES_MAX;
}

bool sw_batch_has_failed(const sw_batch *batch)
{
    return batch->strings.failed || batch->modules.failed || batch->functions.failed || batch->code_frames.failed ||
           batch->stacks.failed || batch->tracks.failed || batch->track_names.failed || batch->samples.failed;
}

void sw_batch_free(sw_batch *batch)
{
    sw_intern_free(&batch->strings);
    sw_intern_free(&batch->modules);
    sw_intern_free(&batch->functions);
    sw_intern_free(&batch->code_frames);
    sw_intern_free(&batch->stacks);
    sw_intern_free(&batch->tracks);
    sw_bytes_free(&batch->track_names);
    sw_bytes_free(&batch->samples);
    sw_batch_forget_addresses(batch);
    batch->weight = 0;
}
