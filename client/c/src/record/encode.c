#include "record/encode.h"

#include <stdlib.h>
#include <unistd.h>
#include <zstd.h>

#include "base/system.h"
#include "record/encode_samples.h"
#include "record/wire.h"

#define COMPRESSION_LEVEL 5

/* Above this a faster level is used, whose tables take a third of the memory. */
#define SMALL_BODY_BYTES_MAX ((size_t)128 << 10)
#define LARGE_BODY_COMPRESSION_LEVEL 1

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

static void write_symbols(sw_bytes *out, const sw_batch *batch)
{
    const sw_batch_module *modules = batch->modules.keys.data;
    for (size_t at = 0; at < batch->modules.count; at++) {
        Stackwell__V1__Module module = STACKWELL__V1__MODULE__INIT;
        SW_SET_UNLESS_ZERO(module, name, modules[at].name);
        SW_SET_UNLESS_ZERO(module, build_id, modules[at].build_id);
        SW_WIRE_ROW(out, modules, module);
    }
    const uint32_t *names = batch->functions.keys.data;
    for (size_t at = 0; at < batch->functions.count; at++) {
        Stackwell__V1__Function function = STACKWELL__V1__FUNCTION__INIT;
        SW_SET(function, name, names[at]);
        SW_WIRE_ROW(out, functions, function);
    }
}

typedef struct {
    sw_batch_code_frame row;
    uint32_t number; /* in the batch */
} placed_code_frame;

static int compare_code_frames(const void *left_pointer, const void *right_pointer)
{
    const sw_batch_code_frame *left = left_pointer;
    const sw_batch_code_frame *right = right_pointer;
    if (left->module != right->module)
        return left->module < right->module ? -1 : 1;
    return (left->offset > right->offset) - (left->offset < right->offset);
}

/* In order of address they compress a quarter better. Gives the number under which each was written. */
static void write_code_frames(sw_bytes *out, const sw_batch *batch, uint32_t *written_as)
{
    size_t count = batch->code_frames.count;
    placed_code_frame *sorted = calloc(count + 1, sizeof *sorted);
    if (!sorted) {
        out->failed = true;
        return;
    }
    for (uint32_t at = 0; at < count; at++)
        sorted[at] = (placed_code_frame){((const sw_batch_code_frame *)batch->code_frames.keys.data)[at], at + 1};
    qsort(sorted, count, sizeof *sorted, compare_code_frames);
    for (uint32_t at = 0; at < count; at++) {
        const sw_batch_code_frame *row = &sorted[at].row;
        Stackwell__V1__CodeFrame code_frame = STACKWELL__V1__CODE_FRAME__INIT;
        SW_SET_UNLESS_ZERO(code_frame, function, row->function);
        SW_SET_UNLESS_ZERO(code_frame, module, row->module);
        if (row->module || row->offset)
            SW_SET(code_frame, offset, row->offset);
        else
            SW_SET(code_frame, cut, true);
        SW_WIRE_ROW(out, code_frames, code_frame);
        written_as[sorted[at].number] = at + 1;
    }
    free(sorted);
}

static void write_stacks(sw_bytes *out, const sw_batch *batch)
{
    size_t count = batch->stacks.count;
    uint32_t *columns = calloc(2 * count + batch->code_frames.count + 1, sizeof *columns);
    if (!columns) {
        out->failed = true;
        return;
    }
    uint32_t *written_as = columns + 2 * count;
    write_code_frames(out, batch, written_as);
    Stackwell__V1__Stacks stacks = STACKWELL__V1__STACKS__INIT;
    stacks.n_parent_distances = stacks.n_code_frames = count;
    stacks.parent_distances = columns;
    stacks.code_frames = columns + count;
    const sw_batch_stack *rows = batch->stacks.keys.data;
    for (uint32_t at = 0; at < count; at++) {
        stacks.parent_distances[at] = at + 1 - rows[at].parent;
        stacks.code_frames[at] = written_as[rows[at].code_frame];
    }
    SW_WIRE_ROW(out, stacks, stacks);
    free(columns);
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
    pid_t process_id = getpid();
    for (size_t at = 0; at < batch->tracks.count; at++) {
        Stackwell__V1__Track track = STACKWELL__V1__TRACK__INIT;
        if (!tracks[at].thread_id)
            SW_SET(track, kind, STACKWELL__V1__TRACK__KIND__KIND_LANE);
        SW_SET_UNLESS_ZERO(track, name, names[at]);
        SW_SET(track, process_id, process_id);
        SW_SET_UNLESS_ZERO(track, thread_id, tracks[at].thread_id);
        SW_SET_UNLESS_ZERO(track, main, tracks[at].thread_id == process_id);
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

/* Frees `plain`. */
static sw_bytes compress(sw_bytes *plain)
{
    sw_bytes body = {0};
    size_t bound = ZSTD_compressBound(plain->size);
    int level = plain->size > SMALL_BODY_BYTES_MAX ? LARGE_BODY_COMPRESSION_LEVEL : COMPRESSION_LEVEL;
    if (!plain->failed && sw_bytes_extend(&body, bound))
        body.size = ZSTD_compress(body.data, bound, plain->data, plain->size, level);
    if (ZSTD_isError(body.size))
        sw_bytes_free(&body);
    sw_bytes_free(plain);
    return body;
}

sw_bytes sw_batch_encode(sw_batch *batch, const sw_batch_facts *facts)
{
    if (sw_batch_has_failed(batch))
        return (sw_bytes){0};
    sw_bytes plain = {0};
    write_identity(&plain, facts->options, batch->id);
    write_interval(&plain, batch, facts);
    write_strings(&plain, batch);
    write_symbols(&plain, batch);
    write_stacks(&plain, batch);
    write_attributes(&plain, batch);
    write_tracks(&plain, batch);
    sw_encode_samples(&plain, batch, facts->period_ns);
    write_counters(&plain, batch);
    sw_bytes_append(&plain, batch->timeline.data, batch->timeline.size);
    return compress(&plain);
}

sw_bytes sw_idle_encode(const sw_options *options)
{
    sw_bytes plain = {0};
    write_identity(&plain, options, (uint64_t[]){sw_random(), sw_random()});
    return compress(&plain);
}
