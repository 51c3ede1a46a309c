#include "formats/perfetto/heap.h"

enum {
    PROFILE_STRINGS = 1,
    PROFILE_FRAMES,
    PROFILE_CALLSTACKS,
    PROFILE_MAPPINGS,
    PROFILE_DUMPS
};
enum {
    DUMP_PID = 1,
    DUMP_SAMPLES,
    DUMP_REJECTED = 4,
    DUMP_OVERRAN = 7,
    DUMP_CORRUPTED,
    DUMP_TIME,
    DUMP_HIT_GUARDRAIL,
    DUMP_HEAP,
    DUMP_CLIENT_ERROR = 14
};
enum {
    CALLSTACK = 1,
    ALLOCATED_BYTES,
    FREED_BYTES,
    ALLOCATIONS = 5,
    FREES,
    PEAK_BYTES = 8,
    PEAK_COUNT
};

#define MONOTONIC_COARSE 4

typedef struct {
    int64_t bytes;
    int64_t objects;
} amount;

/* One stack in one heap of one process. */
struct sw_heap_site {
    sw_id process;
    sw_id attributes;
    sw_id stack;
    amount allocated;
    amount in_use;
};

static amount amount_in(const sw_fields *fields, unsigned bytes, unsigned objects)
{
    return (amount){.bytes = (int64_t)SW_MIN(sw_fields_number(fields, bytes), (uint64_t)SW_OFFSET_MAX),
                    .objects = (int64_t)SW_MIN(sw_fields_number(fields, objects), (uint64_t)SW_OFFSET_MAX)};
}

static amount excess(amount total, amount part)
{
    return (amount){.bytes = SW_MAX(total.bytes - part.bytes, 0), .objects = SW_MAX(total.objects - part.objects, 0)};
}

static void add_sample(sw_perfetto *in, const sw_heap_site *site, int64_t time_ns, bool is_in_use, amount value)
{
    if (!value.bytes && !value.objects)
        return;
    sw_row sample = sw_row_blank(SW_TABLE_SAMPLES);
    sample.cells[SW_TIME] = time_ns;
    sample.cells[SW_TRACK] = site->process;
    sample.cells[SW_ATTRIBUTES] = site->attributes;
    sample.cells[SW_SAMPLE_STACK] = site->stack;
    sample.cells[sw_trace_sample_column(&in->trace, is_in_use ? "inuse_space" : "alloc_space", "bytes")] = value.bytes;
    sample.cells[sw_trace_sample_column(&in->trace, is_in_use ? "inuse_objects" : "alloc_objects", "count")] =
        value.objects;
    sw_recording_add(in->trace.recording, &sample);
}

static void read_dump(sw_perfetto *in, sw_heaps *heaps, sw_stacks *stacks, sw_slice dump)
{
    sw_recording *recording = in->trace.recording;
    sw_fields fields;
    if (!sw_perfetto_fields(in, &fields, dump))
        return;
    if (sw_fields_number(&fields, DUMP_REJECTED) || sw_fields_number(&fields, DUMP_OVERRAN) ||
        sw_fields_number(&fields, DUMP_CORRUPTED) || sw_fields_number(&fields, DUMP_HIT_GUARDRAIL) ||
        sw_fields_number(&fields, DUMP_CLIENT_ERROR)) {
        recording->losses.dropped_other++;
        sw_recording_warn(recording, "heapprofd could not follow a process to the end, so its heap profile is partial");
    }
    int64_t time_ns = in->time_ns;
    if (time_ns == SW_ABSENT && sw_fields_has_number(&fields, DUMP_TIME))
        time_ns = sw_clocks_convert(&in->clocks, 0, MONOTONIC_COARSE, sw_fields_number(&fields, DUMP_TIME));
    if (!sw_fields_has_bytes(&fields, DUMP_SAMPLES) || !sw_perfetto_reach(in, time_ns))
        return;
    heaps->last_dump_ns = SW_MAX(heaps->last_dump_ns, time_ns);
    sw_id process = sw_tasks_process(&in->tasks, (uint32_t)sw_fields_number(&fields, DUMP_PID));
    sw_id attributes = sw_with_text(recording, 0, "heap", sw_perfetto_string(in, sw_fields_bytes(&fields, DUMP_HEAP)));
    SW_REPEATED_EACH(sample, dump, DUMP_SAMPLES)
    {
        if (!sw_perfetto_fields(in, &fields, sample))
            continue;
        const uint64_t key[] = {in->sequence->id, process, attributes, sw_fields_number(&fields, CALLSTACK)};
        size_t number = sw_key_set_add(&heaps->keys, sw_slice_of(key, sizeof key));
        if (!sw_perfetto_allocated(in, number != SW_NO_KEY && SW_VEC_EXTEND(&heaps->sites, number + 1)))
            return;
        sw_heap_site *site = &heaps->sites.items[number];
        amount before = site->allocated;
        *site = (sw_heap_site){.process = process,
                               .attributes = attributes,
                               .stack = sw_stacks_find(in, stacks, key[3]),
                               .allocated = amount_in(&fields, ALLOCATED_BYTES, ALLOCATIONS)};
        site->in_use = sw_fields_has_number(&fields, PEAK_BYTES)
                           ? amount_in(&fields, PEAK_BYTES, PEAK_COUNT)
                           : excess(site->allocated, amount_in(&fields, FREED_BYTES, FREES));
        add_sample(in, site, time_ns, false, excess(site->allocated, before));
    }
}

/* Android 10 defines its stacks in the profile itself, with one table for all strings. */
static void read_definitions(sw_perfetto *in, sw_slice profile)
{
    static const struct {
        unsigned field;
        sw_interned_kind kind;
    } tables[] = {{PROFILE_STRINGS, SW_INTERNED_FUNCTION_NAME}, {PROFILE_STRINGS, SW_INTERNED_BUILD_ID},
                  {PROFILE_STRINGS, SW_INTERNED_MAPPING_PATH},  {PROFILE_FRAMES, SW_INTERNED_FRAME},
                  {PROFILE_CALLSTACKS, SW_INTERNED_CALLSTACK},  {PROFILE_MAPPINGS, SW_INTERNED_MAPPING}};
    for (size_t i = 0; i < SW_COUNT(tables); i++) {
        SW_REPEATED_EACH(definition, profile, tables[i].field)
        sw_sequences_define(&in->sequences, in->sequence, tables[i].kind, definition);
    }
}

void sw_heaps_read(sw_perfetto *in, sw_heaps *heaps, sw_stacks *stacks, sw_slice profile)
{
    read_definitions(in, profile);
    SW_REPEATED_EACH(dump, profile, PROFILE_DUMPS)
    read_dump(in, heaps, stacks, dump);
}

void sw_heaps_finish(sw_perfetto *in, sw_heaps *heaps)
{
    for (size_t i = 0; i < heaps->sites.count; i++)
        add_sample(in, &heaps->sites.items[i], heaps->last_dump_ns, true, heaps->sites.items[i].in_use);
    sw_key_set_free(&heaps->keys);
    SW_VEC_FREE(&heaps->sites);
}
