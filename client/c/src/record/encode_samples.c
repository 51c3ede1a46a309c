#include "record/encode_samples.h"

#include <stdlib.h>

#include "base/system.h"
#include "record/wire.h"

/* The collector derives the type "cpu" from "samples" and the period. */
static const struct {
    size_t type_count;
    const char *names[SW_PROFILE_VALUES_MAX];
    const char *units[SW_PROFILE_VALUES_MAX];
} profiles[SW_PROFILE_COUNT] = {
    [SW_PROFILE_CPU] = {1, {"samples"}, {"count"}},
    [SW_PROFILE_WALL] = {1, {"wall"}, {"nanoseconds"}},
    [SW_PROFILE_ALLOCATIONS] = {2, {"alloc_space", "alloc_objects"}, {"bytes", "count"}},
    [SW_PROFILE_LIVE_HEAP] = {2, {"inuse_space", "inuse_objects"}, {"bytes", "count"}},
};

/* Each has room for all the samples. */
typedef struct {
    uint32_t *stacks;
    uint32_t *attributes;
    uint64_t *span_ids;
    int64_t *time_deltas;
    int64_t *values[SW_PROFILE_VALUES_MAX];
} columns;

/* Gives the number of each profile's first type. */
static void write_types(sw_bytes *out, const sw_batch *batch, uint32_t first_types[SW_PROFILE_COUNT])
{
    uint32_t count = 0;
    for (sw_profile profile = 0; profile < SW_PROFILE_COUNT; profile++) {
        first_types[profile] = count + 1;
        if (!batch->has_profile[profile] && profile != SW_PROFILE_CPU)
            continue;
        for (size_t at = 0; at < profiles[profile].type_count; at++, count++) {
            Stackwell__V1__SampleType type = STACKWELL__V1__SAMPLE_TYPE__INIT;
            SW_SET(type, name, sw_wire_text(profiles[profile].names[at]));
            SW_SET(type, unit, sw_wire_text(profiles[profile].units[at]));
            SW_WIRE_ROW(out, sample_types, type);
        }
    }
}

static void write_period(sw_bytes *out, int64_t period_ns)
{
    Stackwell__V1__Period period = STACKWELL__V1__PERIOD__INIT;
    SW_SET(period, type, sw_wire_text("cpu"));
    SW_SET(period, unit, sw_wire_text("nanoseconds"));
    SW_SET(period, value, period_ns);
    SW_WIRE_ROW(out, period, period);
}

/* Times take more room than anything else that a sample has, so they are kept no finer than they mean something. Where
 * there are intervals, a sample's time decides which it lies in, and they may be very short: an allocation can be at
 * the very edge of one, while the delivery of a signal takes some microseconds. Otherwise CPU timers are known only to
 * the kernel's tick, which is the resolution of its coarse clocks. */
static int64_t time_unit_ns(const sw_batch *batch, sw_profile profile)
{
    if (batch->timeline.size)
        return profile == SW_PROFILE_ALLOCATIONS ? 1 : SW_MILLISECOND / 1000;
    struct timespec tick;
    bool by_tick = profile == SW_PROFILE_CPU && clock_getres(CLOCK_MONOTONIC_COARSE, &tick) == 0;
    return by_tick && tick.tv_nsec > SW_MILLISECOND ? tick.tv_nsec : SW_MILLISECOND;
}

static void write_group(sw_bytes *out, const sw_batch_sample *rows, size_t count, const columns *room,
                        const sw_batch *batch, const uint32_t *stack_numbers, uint32_t first_type)
{
    bool is_timed = rows->profile != SW_PROFILE_LIVE_HEAP;
    int64_t unit_ns = time_unit_ns(batch, rows->profile);
    Stackwell__V1__Samples group = STACKWELL__V1__SAMPLES__INIT;
    int64_t previous_time = 0;
    for (size_t at = 0; at < count; at++) {
        int64_t time = (rows[at].time_ns - batch->start_ns) / unit_ns;
        room->time_deltas[at] = time - previous_time;
        previous_time = time;
        room->stacks[at] = stack_numbers[rows[at].stack];
        room->attributes[at] = rows[at].attributes;
        room->span_ids[at] = rows[at].span_id;
        for (size_t type = 0; type < SW_PROFILE_VALUES_MAX; type++)
            room->values[type][at] = rows[at].values[type];
        group.n_attributes = rows[at].attributes ? count : group.n_attributes;
        group.n_span_ids = rows[at].span_id ? count : group.n_span_ids;
    }
    SW_SET_UNLESS_ZERO(group, track, rows->track);
    SW_SET(group, time_unit_ns, unit_ns);
    group.n_stacks = count;
    group.n_time_deltas = is_timed ? count : 0;
    group.stacks = room->stacks;
    group.attributes = room->attributes;
    group.span_ids = room->span_ids;
    group.time_deltas = room->time_deltas;

    Stackwell__V1__Samples__Values values[SW_PROFILE_VALUES_MAX];
    Stackwell__V1__Samples__Values *pointers[SW_PROFILE_VALUES_MAX];
    for (uint32_t type = 0; type < SW_PROFILE_VALUES_MAX; type++) {
        values[type] = (Stackwell__V1__Samples__Values)STACKWELL__V1__SAMPLES__VALUES__INIT;
        SW_SET(values[type], type, first_type + type);
        values[type].n_values = count;
        values[type].values = room->values[type];
        pointers[type] = &values[type];
    }
    group.n_values = profiles[rows->profile].type_count;
    group.values = pointers;
    SW_WIRE_ROW(out, samples, group);
}

static int compare_groups(const sw_batch_sample *left, const sw_batch_sample *right)
{
    if (left->profile != right->profile)
        return left->profile < right->profile ? -1 : 1;
    return (left->track > right->track) - (left->track < right->track);
}

static int compare_samples(const void *left_pointer, const void *right_pointer)
{
    const sw_batch_sample *left = left_pointer;
    const sw_batch_sample *right = right_pointer;
    int order = compare_groups(left, right);
    return order ? order : (left->time_ns > right->time_ns) - (left->time_ns < right->time_ns);
}

void sw_encode_samples(sw_bytes *out, sw_batch *batch, int64_t period_ns, const uint32_t *stack_numbers)
{
    uint32_t first_types[SW_PROFILE_COUNT];
    write_types(out, batch, first_types);
    write_period(out, period_ns);

    sw_batch_sample *rows = batch->samples.data;
    size_t count = batch->samples.size / sizeof *rows;
    if (!count)
        return;
    qsort(rows, count, sizeof *rows, compare_samples);
    uint32_t *references = calloc(2 * count, sizeof *references);
    int64_t *numbers = calloc(4 * count, sizeof *numbers);
    out->failed = out->failed || !references || !numbers;
    for (size_t first = 0, end = 1; first < count && !out->failed; first = end++) {
        while (end < count && compare_groups(&rows[end], &rows[first]) == 0)
            end++;
        columns room = {references,
                        references + count,
                        (uint64_t *)numbers,
                        numbers + count,
                        {numbers + 2 * count, numbers + 3 * count}};
        write_group(out, rows + first, end - first, &room, batch, stack_numbers, first_types[rows[first].profile]);
    }
    free(references);
    free(numbers);
}
