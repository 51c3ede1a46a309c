/* Protobuf messages that are written one after another read as one, with their repeated fields joined. So each table
 * row is packed as a Recording that holds only that row, and the whole message is never built in memory. */
#include "record/encode.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zstd.h>

#include "base/system.h"
#include "recording.pb-c.h"

/* The kernel's tick decides when a sample is taken, so finer times would only be noise to compress. */
#define TIME_UNIT_NS 100000
#define COMPRESSION_LEVEL 5

typedef Stackwell__V1__Recording recording;

/* Sets an optional field. */
#define SET(message, field, value) ((message).has_##field = true, (message).field = (value))

/* Sets a reference, unless it is to nothing. */
#define SET_REFERENCE(message, field, number) ((message).field = (number), (message).has_##field = (message).field != 0)

static ProtobufCBinaryData binary(const void *data, size_t size)
{
    return (ProtobufCBinaryData){size, (uint8_t *)data};
}

static ProtobufCBinaryData text(const char *value)
{
    return binary(value, strlen(value));
}

static void write_part(sw_bytes *out, const recording *part)
{
    uint8_t *room = sw_bytes_extend(out, stackwell__v1__recording__get_packed_size(part));
    if (room)
        stackwell__v1__recording__pack(part, room);
}

/* NOLINTBEGIN(bugprone-macro-parentheses): `field` is a name. */
#define WRITE_ROW(out, field, row)                       \
    do {                                                 \
        recording part = STACKWELL__V1__RECORDING__INIT; \
        __typeof__(row) *only = &(row);                  \
        part.n_##field = 1;                              \
        part.field = &only;                              \
        write_part((out), &part);                        \
    } while (0)
/* NOLINTEND(bugprone-macro-parentheses) */

static void write_identity(sw_bytes *out, const sw_batch_facts *facts)
{
    const sw_options *options = facts->options;
    uint64_t batch_id[2] = {sw_random(), sw_random()};
    Stackwell__V1__Coverage coverage = STACKWELL__V1__COVERAGE__INIT;
    SET(coverage, dropped_samples, (int64_t)facts->dropped_samples);
    SET(coverage, overhead_ns, facts->overhead_ns);

    recording head = STACKWELL__V1__RECORDING__INIT;
    SET(head, batch_id, binary(batch_id, sizeof batch_id));
    SET(head, service, text(options->texts[SW_OPTION_SERVICE]));
    SET(head, instance, text(options->texts[SW_OPTION_INSTANCE]));
    SET(head, start_unix_ns, facts->start_unix_ns);
    SET(head, duration_ns, facts->duration_ns);
    head.coverage = &coverage;
    write_part(out, &head);

    for (size_t at = 0; at < options->label_count; at++) {
        Stackwell__V1__Label label = STACKWELL__V1__LABEL__INIT;
        SET(label, name, text(options->labels[at].name));
        SET(label, value, text(options->labels[at].value));
        WRITE_ROW(out, labels, label);
    }
}

static void write_strings(sw_bytes *out, const sw_batch *batch)
{
    for (uint32_t number = 1; number <= batch->strings.count; number++) {
        size_t size;
        const void *key = sw_intern_key(&batch->strings, number, &size);
        ProtobufCBinaryData string = binary(key, size);
        recording part = STACKWELL__V1__RECORDING__INIT;
        part.n_strings = 1;
        part.strings = &string;
        write_part(out, &part);
    }
}

static void write_symbols(sw_bytes *out, const sw_batch *batch)
{
    const sw_batch_module *modules = batch->modules.keys.data;
    for (size_t at = 0; at < batch->modules.count; at++) {
        Stackwell__V1__Module module = STACKWELL__V1__MODULE__INIT;
        SET_REFERENCE(module, name, modules[at].name);
        SET_REFERENCE(module, build_id, modules[at].build_id);
        WRITE_ROW(out, modules, module);
    }
    const uint32_t *names = batch->functions.keys.data;
    for (size_t at = 0; at < batch->functions.count; at++) {
        Stackwell__V1__Function function = STACKWELL__V1__FUNCTION__INIT;
        SET(function, name, names[at]);
        WRITE_ROW(out, functions, function);
    }
    const sw_batch_code_frame *code_frames = batch->code_frames.keys.data;
    for (size_t at = 0; at < batch->code_frames.count; at++) {
        Stackwell__V1__CodeFrame code_frame = STACKWELL__V1__CODE_FRAME__INIT;
        SET_REFERENCE(code_frame, function, code_frames[at].function);
        SET_REFERENCE(code_frame, module, code_frames[at].module);
        if (code_frames[at].module || code_frames[at].offset)
            SET(code_frame, offset, code_frames[at].offset);
        else
            SET(code_frame, cut, true);
        WRITE_ROW(out, code_frames, code_frame);
    }
}

static void write_stacks(sw_bytes *out, const sw_batch *batch)
{
    size_t count = batch->stacks.count;
    uint32_t *columns = calloc(2 * count + 1, sizeof *columns);
    if (!columns) {
        out->failed = true;
        return;
    }
    Stackwell__V1__Stacks stacks = STACKWELL__V1__STACKS__INIT;
    stacks.n_parent_distances = stacks.n_code_frames = count;
    stacks.parent_distances = columns;
    stacks.code_frames = columns + count;
    const sw_batch_stack *rows = batch->stacks.keys.data;
    for (uint32_t at = 0; at < count; at++) {
        stacks.parent_distances[at] = at + 1 - rows[at].parent;
        stacks.code_frames[at] = rows[at].code_frame;
    }
    recording part = STACKWELL__V1__RECORDING__INIT;
    part.stacks = &stacks;
    write_part(out, &part);
    free(columns);
}

static void write_tracks(sw_bytes *out, const sw_batch *batch)
{
    const pid_t *thread_ids = batch->tracks.keys.data;
    const uint32_t *names = batch->track_names.data;
    pid_t process_id = getpid();
    for (size_t at = 0; at < batch->tracks.count; at++) {
        Stackwell__V1__Track track = STACKWELL__V1__TRACK__INIT;
        SET_REFERENCE(track, name, names[at]);
        SET(track, process_id, process_id);
        SET(track, thread_id, thread_ids[at]);
        if (thread_ids[at] == process_id)
            SET(track, main, true);
        WRITE_ROW(out, tracks, track);
    }
}

/* The collector derives the type "cpu" from the counts and the period. */
static void write_sample_type(sw_bytes *out, const sw_options *options)
{
    Stackwell__V1__SampleType type = STACKWELL__V1__SAMPLE_TYPE__INIT;
    SET(type, name, text("samples"));
    SET(type, unit, text("count"));
    WRITE_ROW(out, sample_types, type);

    Stackwell__V1__Period period = STACKWELL__V1__PERIOD__INIT;
    SET(period, type, text("cpu"));
    SET(period, unit, text("nanoseconds"));
    SET(period, value, SW_SECOND / options->numbers[SW_OPTION_RATE]);
    recording head = STACKWELL__V1__RECORDING__INIT;
    head.period = &period;
    write_part(out, &head);
}

static void write_track_samples(sw_bytes *out, const sw_batch_sample *rows, size_t count, int64_t start_ns)
{
    uint32_t *stacks = calloc(count, sizeof *stacks);
    int64_t *weights = calloc(count, sizeof *weights);
    int64_t *time_deltas = calloc(count, sizeof *time_deltas);
    if (stacks && weights && time_deltas) {
        int64_t previous_time = 0;
        for (size_t at = 0; at < count; at++) {
            int64_t time = (rows[at].time_ns - start_ns) / TIME_UNIT_NS;
            stacks[at] = rows[at].stack;
            weights[at] = rows[at].weight;
            time_deltas[at] = time - previous_time;
            previous_time = time;
        }
        Stackwell__V1__Samples__Values values = STACKWELL__V1__SAMPLES__VALUES__INIT;
        Stackwell__V1__Samples__Values *only_values = &values;
        Stackwell__V1__Samples samples = STACKWELL__V1__SAMPLES__INIT;
        SET(values, type, 1);
        SET(samples, track, rows->track);
        SET(samples, time_unit_ns, TIME_UNIT_NS);
        values.n_values = samples.n_stacks = samples.n_time_deltas = count;
        values.values = weights;
        samples.stacks = stacks;
        samples.time_deltas = time_deltas;
        samples.n_values = 1;
        samples.values = &only_values;
        WRITE_ROW(out, samples, samples);
    } else {
        out->failed = true;
    }
    free(stacks);
    free(weights);
    free(time_deltas);
}

static int compare_samples(const void *left_pointer, const void *right_pointer)
{
    const sw_batch_sample *left = left_pointer;
    const sw_batch_sample *right = right_pointer;
    if (left->track != right->track)
        return left->track < right->track ? -1 : 1;
    return (left->time_ns > right->time_ns) - (left->time_ns < right->time_ns);
}

static void write_samples(sw_bytes *out, sw_batch *batch, int64_t start_ns)
{
    sw_batch_sample *rows = batch->samples.data;
    size_t count = batch->samples.size / sizeof *rows;
    if (count)
        qsort(rows, count, sizeof *rows, compare_samples);
    for (size_t first = 0, end = 1; first < count; first = end++) {
        while (end < count && rows[end].track == rows[first].track)
            end++;
        write_track_samples(out, rows + first, end - first, start_ns);
    }
}

static bool compress(const sw_bytes *plain, sw_bytes *body)
{
    size_t bound = ZSTD_compressBound(plain->size);
    void *room = sw_bytes_extend(body, bound);
    if (!room)
        return false;
    body->size = ZSTD_compress(room, bound, plain->data, plain->size, COMPRESSION_LEVEL);
    return !ZSTD_isError(body->size);
}

bool sw_batch_encode(sw_batch *batch, const sw_batch_facts *facts, sw_bytes *body)
{
    *body = (sw_bytes){0};
    if (sw_batch_has_failed(batch))
        return false;
    sw_bytes plain = {0};
    write_identity(&plain, facts);
    write_strings(&plain, batch);
    write_symbols(&plain, batch);
    write_stacks(&plain, batch);
    write_tracks(&plain, batch);
    write_sample_type(&plain, facts->options);
    write_samples(&plain, batch, facts->start_ns);
    bool encoded = !plain.failed && compress(&plain, body);
    sw_bytes_free(&plain);
    if (!encoded)
        sw_bytes_free(body);
    return encoded;
}
