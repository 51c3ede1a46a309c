#include "record/encode.h"

#include <stdlib.h>

#include "base/system.h"
#include "record/compress.h"
#include "record/encode_samples.h"
#include "record/encode_stacks.h"
#include "record/wire.h"

static void write_identity(sw_bytes *out, const sw_options *options, const uint64_t batch_id[2])
{
    Stackwell__V1__Recording head = STACKWELL__V1__RECORDING__INIT;
    SW_SET(head, batch_id, ((ProtobufCBinaryData){2 * sizeof *batch_id, (uint8_t *)batch_id}));
    SW_SET(head, service, sw_wire_text(options->texts[SW_OPTION_SERVICE]));
    SW_SET(head, instance, sw_wire_text(options->texts[SW_OPTION_INSTANCE]));
    sw_wire_write_part(out, &head);
    for (size_t at = 0; at < options->label_count; at++) {
        Stackwell__V1__Label label = STACKWELL__V1__LABEL__INIT;
        SW_SET(label, name, sw_wire_text(options->labels[at].name));
        SW_SET(label, value, sw_wire_text(options->labels[at].value));
        SW_WIRE_ROW(out, labels, label);
    }
}

static void write_interval(sw_bytes *out, const sw_batch *batch, const sw_batch_facts *facts)
{
    Stackwell__V1__Coverage coverage = STACKWELL__V1__COVERAGE__INIT;
    SW_SET(coverage, dropped_samples, (int64_t)facts->drops.samples);
    SW_SET_UNLESS_ZERO(coverage, dropped_spans, (int64_t)facts->drops.spans);
    SW_SET_UNLESS_ZERO(coverage, dropped_other, (int64_t)facts->drops.other);
    SW_SET(coverage, overhead_ns, facts->overhead_ns);
    Stackwell__V1__Recording head = STACKWELL__V1__RECORDING__INIT;
    SW_SET(head, start_unix_ns, batch->start_unix_ns);
    SW_SET(head, duration_ns, facts->duration_ns);
    head.coverage = &coverage;
    sw_wire_write_part(out, &head);
}

static void write_strings(sw_bytes *out, const sw_batch *batch)
{
    for (uint32_t number = 1; number <= batch->strings.count; number++) {
        size_t size;
        const void *text = sw_intern_key(&batch->strings, number, &size);
        sw_wire_write_string(out, text, size);
    }
}

static void write_modules(sw_bytes *out, const sw_batch *batch)
{
    const sw_batch_module *modules = batch->modules.keys.data;
    for (size_t at = 0; at < batch->modules.count; at++) {
        Stackwell__V1__Module module = STACKWELL__V1__MODULE__INIT;
        SW_SET_UNLESS_ZERO(module, name, modules[at].name);
        SW_SET_UNLESS_ZERO(module, build_id, modules[at].build_id);
        SW_WIRE_ROW(out, modules, module);
    }
}

static void write_attributes(sw_bytes *out, const sw_batch *batch)
{
    const sw_batch_attribute *attributes = batch->attributes.keys.data;
    for (size_t at = 0; at < batch->attributes.count; at++) {
        Stackwell__V1__Attribute attribute = STACKWELL__V1__ATTRIBUTE__INIT;
        SW_SET_UNLESS_ZERO(attribute, previous, attributes[at].previous);
        SW_SET(attribute, key, attributes[at].key);
        attribute.value_case = STACKWELL__V1__ATTRIBUTE__VALUE_TEXT;
        attribute.text = attributes[at].text;
        SW_WIRE_ROW(out, attribute_table, attribute);
    }
}

static void write_tracks(sw_bytes *out, const sw_batch *batch)
{
    const sw_batch_track *tracks = batch->tracks.keys.data;
    const uint32_t *names = batch->track_names.data;
    for (size_t at = 0; at < batch->tracks.count; at++) {
        Stackwell__V1__Track track = STACKWELL__V1__TRACK__INIT;
        if (!tracks[at].thread_id)
            SW_SET(track, kind, STACKWELL__V1__TRACK__KIND__KIND_LANE);
        SW_SET_UNLESS_ZERO(track, name, names[at]);
        SW_SET(track, process_id, tracks[at].process_id);
        SW_SET_UNLESS_ZERO(track, thread_id, tracks[at].thread_id);
        SW_SET_UNLESS_ZERO(track, main, tracks[at].thread_id == tracks[at].process_id);
        SW_WIRE_ROW(out, tracks, track);
    }
}

static void write_counters(sw_bytes *out, const sw_batch *batch)
{
    const sw_batch_counter *counters = batch->counters.keys.data;
    const sw_batch_sum *sums = batch->counter_sums.data;
    for (size_t at = 0; at < batch->counters.count; at++) {
        Stackwell__V1__Point point = STACKWELL__V1__POINT__INIT;
        SW_SET(point, kind, STACKWELL__V1__POINT__KIND__KIND_COUNTER);
        SW_SET(point, time_ns, sums[at].first_time_ns - batch->start_ns);
        SW_SET(point, name, counters[at].name);
        /* The collector would refuse the whole batch for the one number that it keeps to mean "absent". */
        SW_SET(point, amount, sums[at].amount + (sums[at].amount == INT64_MIN));
        SW_SET_UNLESS_ZERO(point, attributes, counters[at].attributes);
        SW_WIRE_ROW(out, points, point);
    }
}

sw_bytes sw_batch_encode(sw_batch *batch, const sw_batch_facts *facts)
{
    if (sw_batch_has_failed(batch))
        return (sw_bytes){0};
    sw_bytes plain = {0};
    write_identity(&plain, facts->options, batch->id);
    write_interval(&plain, batch, facts);
    write_strings(&plain, batch);
    write_modules(&plain, batch);
    uint32_t *stack_numbers = sw_encode_stacks(&plain, batch);
    write_attributes(&plain, batch);
    write_tracks(&plain, batch);
    sw_encode_samples(&plain, batch, facts->period_ns, stack_numbers);
    free(stack_numbers);
    write_counters(&plain, batch);
    sw_bytes_append(&plain, batch->gauges.data, batch->gauges.size);
    sw_bytes_append(&plain, batch->timeline.data, batch->timeline.size);
    return sw_recording_compress(&plain);
}

void sw_batch_send(sw_batch *batch, const sw_batch_facts *facts, sw_uploader *uploader, uint32_t sender)
{
    /* A query hears of drops only from the batches that offer its type. */
    const sw_drops *drops = &facts->drops;
    if (drops->other) {
        batch->has_profile[SW_PROFILE_WALL] |= facts->options->numbers[SW_OPTION_WALL] != 0;
        batch->has_profile[SW_PROFILE_ALLOCATIONS] |= facts->options->numbers[SW_OPTION_HEAP] != 0;
    }
    sw_bytes body = sw_batch_encode(batch, facts);
    sw_batch_tally tally = {
        .samples = batch->weight,
        .besides = {drops->samples, batch->span_count + drops->spans, batch->other_count + drops->other}};
    sw_uploader_add(uploader, &body, tally, (sw_batch_origin){.sender = sender});
}

sw_bytes sw_idle_encode(const sw_options *options)
{
    sw_bytes plain = {0};
    write_identity(&plain, options, (uint64_t[]){sw_random(), sw_random()});
    return sw_recording_compress(&plain);
}
