#include "record/batch.h"

#include <string.h>

#include "base/system.h"

#define BATCH_BYTES_MAX ((size_t)1 << 20)

static uint32_t recall(const sw_batch_memo *memo, uint64_t key)
{
    uint32_t place = sw_intern_find(&memo->keys, &key, sizeof key);
    return place ? ((const uint32_t *)memo->numbers.data)[place - 1] : 0;
}

static uint32_t remember(sw_batch_memo *memo, uint64_t key, uint32_t number)
{
    if (number && sw_bytes_append(&memo->numbers, &number, sizeof number))
        sw_intern(&memo->keys, &key, sizeof key);
    return number;
}

static void forget(sw_batch_memo *memo)
{
    sw_intern_free(&memo->keys);
    sw_bytes_free(&memo->numbers);
}

void sw_batch_begin(sw_batch *batch, int64_t start_ns)
{
    sw_batch_source source = batch->source;
    sw_role role = batch->role;
    sw_batch_free(batch);
    *batch = (sw_batch){.id = {sw_random(), sw_random()},
                        .start_ns = start_ns,
                        .start_unix_ns = sw_clock_read(CLOCK_REALTIME) - (sw_now() - start_ns),
                        .source = source,
                        .role = role};
}

void sw_batch_set_source(sw_batch *batch, sw_batch_source source)
{
    batch->source = source;
    forget(&batch->code_frames_by_address);
    forget(&batch->stacks_by_hash);
}

uint32_t sw_batch_string(sw_batch *batch, const char *text)
{
    return text && *text ? sw_intern(&batch->strings, text, strlen(text)) : 0;
}

static bool locate(const sw_batch *batch, uint64_t address, sw_code_place *place)
{
    return batch->source.locate(batch->source.context, address, place);
}

static uint32_t describe_address(sw_batch *batch, uint64_t address)
{
    sw_batch_code_frame code_frame = {.offset = address};
    sw_code_place place;
    if (locate(batch, address, &place)) {
        sw_batch_module file = {.name = sw_batch_string(batch, place.path)};
        file.build_id = sw_batch_string(batch, place.build_id);
        code_frame.module = sw_intern(&batch->modules, &file, sizeof file);
        code_frame.offset = place.offset;
        code_frame.name = sw_batch_string(batch, place.function);
    }
    return sw_intern(&batch->code_frames, &code_frame, sizeof code_frame);
}

static uint32_t code_frame_of(sw_batch *batch, uint64_t address)
{
    uint32_t known = recall(&batch->code_frames_by_address, address);
    return known ? known : remember(&batch->code_frames_by_address, address, describe_address(batch, address));
}

static uint32_t extend_stack(sw_batch *batch, uint32_t parent, uint32_t code_frame)
{
    sw_batch_stack stack = {parent, code_frame};
    return sw_intern(&batch->stacks, &stack, sizeof stack);
}

uint32_t sw_batch_stack_of(sw_batch *batch, const sw_stack *stack)
{
    uint32_t number = recall(&batch->stacks_by_hash, stack->hash);
    if (number)
        return number;
    size_t depth = stack->depth;
    if (stack->cut) {
        /* A walk that lost its way ends in numbers that are not code. */
        while (depth > 1 && !locate(batch, stack->addresses[depth - 1], NULL))
            depth--;
        sw_batch_code_frame mark = {0};
        number = extend_stack(batch, 0, sw_intern(&batch->code_frames, &mark, sizeof mark));
    }
    while (depth--)
        number = extend_stack(batch, number, code_frame_of(batch, stack->addresses[depth]));
    return remember(&batch->stacks_by_hash, stack->hash, number);
}

static uint32_t extend_by_name(sw_batch *batch, uint32_t parent, const char *name)
{
    sw_batch_code_frame code_frame = {.name = sw_batch_string(batch, name)};
    return extend_stack(batch, parent, sw_intern(&batch->code_frames, &code_frame, sizeof code_frame));
}

uint32_t sw_batch_unsampled_stack(sw_batch *batch, const char *reason)
{
    uint32_t root = extend_by_name(batch, 0, "(not sampled)");
    return reason ? extend_by_name(batch, root, reason) : root;
}

uint32_t sw_batch_attribute_of(sw_batch *batch, sw_batch_attribute attribute)
{
    return sw_intern(&batch->attributes, &attribute, sizeof attribute);
}

uint32_t sw_batch_labels(sw_batch *batch, sw_label_list labels)
{
    uint32_t chain = 0;
    if (*batch->role.text) {
        sw_batch_attribute role = {.key = sw_batch_string(batch, "role")};
        role.text = sw_batch_string(batch, batch->role.text);
        chain = sw_batch_attribute_of(batch, role);
    }
    for (sw_label label; sw_label_list_take(&labels, &label);) {
        sw_batch_attribute attribute = {.previous = chain, .key = sw_batch_string(batch, sw_name_text(label.name))};
        attribute.text = label.value_size ? sw_intern(&batch->strings, label.value, label.value_size) : 0;
        chain = sw_batch_attribute_of(batch, attribute);
    }
    return chain;
}

static uint32_t track_of(sw_batch *batch, sw_batch_track track)
{
    track.process_id = batch->source.process_id;
    uint32_t number = sw_intern_find(&batch->tracks, &track, sizeof track);
    if (number)
        return number;
    uint32_t name = track.lane_name;
    if (track.thread_id) {
        char text[SW_THREAD_NAME_SIZE];
        batch->source.name_thread(batch->source.context, track.thread_id, text);
        name = sw_batch_string(batch, text);
    }
    sw_bytes_append(&batch->track_names, &name, sizeof name);
    return sw_intern(&batch->tracks, &track, sizeof track);
}

uint32_t sw_batch_thread_track(sw_batch *batch, pid_t thread_id)
{
    return thread_id ? track_of(batch, (sw_batch_track){.thread_id = thread_id}) : 0;
}

uint32_t sw_batch_lane_track(sw_batch *batch, sw_name name)
{
    return track_of(batch, (sw_batch_track){.lane_name = sw_batch_string(batch, sw_name_text(name))});
}

void sw_batch_add_sample(sw_batch *batch, const sw_batch_sample *row)
{
    sw_bytes_append(&batch->samples, row, sizeof *row);
    batch->has_profile[row->profile] = true;
    if (row->profile == SW_PROFILE_CPU)
        batch->weight += (uint64_t)row->values[0];
    else
        batch->other_count++;
}

void sw_batch_add_to_counter(sw_batch *batch, sw_name name, sw_label_list labels, int64_t time_ns, int64_t amount)
{
    sw_batch_counter counter = {.name = sw_batch_string(batch, sw_name_text(name)),
                                .second = (batch->start_unix_ns + time_ns - batch->start_ns) / SW_SECOND};
    counter.attributes = sw_batch_labels(batch, labels);
    uint32_t number = sw_intern_find(&batch->counters, &counter, sizeof counter);
    if (number) {
        /* Wraps, as the sums of names do. */
        int64_t *sum = &((sw_batch_sum *)batch->counter_sums.data)[number - 1].amount;
        *sum = (int64_t)((uint64_t)*sum + (uint64_t)amount);
        return;
    }
    batch->other_count++;
    if (sw_bytes_append(&batch->counter_sums, &(sw_batch_sum){time_ns, amount}, sizeof(sw_batch_sum)))
        sw_intern(&batch->counters, &counter, sizeof counter);
}

bool sw_batch_is_empty(const sw_batch *batch)
{
    return !batch->weight && !batch->span_count && !batch->other_count && !batch->has_profile[SW_PROFILE_LIVE_HEAP];
}

bool sw_batch_is_full(const sw_batch *batch)
{
    /* A short key is a third of what it takes up, with its end and its slots. */
    size_t key_bytes = batch->stacks.keys.size + batch->code_frames.keys.size + batch->attributes.keys.size +
                       batch->counters.keys.size + batch->code_frames_by_address.keys.keys.size +
                       batch->stacks_by_hash.keys.keys.size;
    return batch->samples.size + batch->timeline.size + batch->strings.keys.size + 3 * key_bytes > BATCH_BYTES_MAX;
}

bool sw_batch_has_failed(const sw_batch *batch)
{
    return batch->strings.failed || batch->modules.failed || batch->code_frames.failed || batch->stacks.failed ||
           batch->attributes.failed || batch->tracks.failed || batch->track_names.failed || batch->samples.failed ||
           batch->counters.failed || batch->counter_sums.failed || batch->gauges.failed || batch->timeline.failed;
}

void sw_batch_free(sw_batch *batch)
{
    sw_intern_free(&batch->strings);
    sw_intern_free(&batch->modules);
    sw_intern_free(&batch->code_frames);
    sw_intern_free(&batch->stacks);
    sw_intern_free(&batch->attributes);
    sw_intern_free(&batch->tracks);
    sw_intern_free(&batch->counters);
    sw_bytes_free(&batch->track_names);
    sw_bytes_free(&batch->samples);
    sw_bytes_free(&batch->counter_sums);
    sw_bytes_free(&batch->gauges);
    sw_bytes_free(&batch->timeline);
    forget(&batch->code_frames_by_address);
    forget(&batch->stacks_by_hash);
    *batch = (sw_batch){0};
}
