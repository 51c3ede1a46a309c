/* A file is a header, the events' attributes, the records, and then "features" such as build ids and the events' names.
 * perf writes the size of the records and the features last, so a killed perf leaves neither. A pipe has a short header
 * and only records, of which perf's own kinds carry the attributes and features.
 *
 * Each CPU has its own buffer, so records are out of order. With -z they are one zstd stream, which never ends, cut
 * into records at any byte. */
#include "formats/perf/data_file.h"

#include <inttypes.h>
#include <stdio.h>

#include "encoding/zstd_frame.h"
#include "formats/common/words.h"
#include "formats/perf/samples.h"

#define PIPE_HEADER_BYTES 16
#define RECORD_HEADER_BYTES 8
#define BUILD_ID_BYTES 20
#define FEATURE_WORDS 4

enum {
    LOST = 2,
    LOST_SAMPLES = 13,
    ATTRIBUTE = 64,
    TRACING_DATA = 66,
    BUILD_ID = 67,
    HARDWARE_TRACE = 71,
    EVENT_UPDATE = 78,
    FEATURE = 80,
    COMPRESSED = 81,
    COMPRESSED_AND_ALIGNED = 83,
};

enum {
    FEATURE_BUILD_IDS = 2,
    FEATURE_EVENTS = 12,
    FEATURE_DIRECTORY = 24,
    FEATURE_CLOCK = 29,
};

/* In a record's flags. */
#define STATES_BUILD_ID_SIZE (1U << 15)
#define FILTERED_ON_PURPOSE (1U << 15)

typedef struct {
    sw_perf_file *file;
    sw_buffer compressed;
    uint64_t last_time_ns;
    uint64_t lost_records;
    uint64_t lost_by_counters; /* the same losses again, which perf asks the kernel for at the end */
} reader;

static uint64_t word_at(sw_slice bytes, size_t offset)
{
    sw_cursor at = sw_cursor_over(bytes);
    sw_cursor_bytes(&at, offset);
    return sw_cursor_fixed64(&at);
}

static sw_slice rest_of(sw_cursor *at)
{
    return sw_cursor_bytes(at, sw_cursor_left(at));
}

/* Takes an offset and a size. Empty if they lie outside the file. */
static sw_slice take_section(sw_cursor *at, sw_slice input)
{
    sw_cursor section = sw_cursor_over(input);
    sw_cursor_bytes(&section, sw_cursor_fixed64(at));
    return sw_cursor_bytes(&section, sw_cursor_fixed64(at));
}

/* For a file that lacks the events' names. */
static sw_slice usual_name(sw_recording *recording, uint32_t type, uint64_t config)
{
    static const char *const names[2][10] = {
        {"cycles", "instructions", "cache-references", "cache-misses", "branches", "branch-misses", "bus-cycles",
         "stalled-cycles-frontend", "stalled-cycles-backend", "ref-cycles"},
        {"cpu-clock", "task-clock", "page-faults", "context-switches", "cpu-migrations", "minor-faults", "major-faults",
         "alignment-faults", "emulation-faults", "dummy"}};
    char name[64];
    bool is_usual = type < SW_COUNT(names) && (uint32_t)config < SW_COUNT(names[0]);
    if (is_usual && config >> 32 == 0)
        return sw_text(names[type][config]);
    /* On a processor with two kinds of core, the upper half says which. */
    if (is_usual)
        snprintf(name, sizeof name, "%" PRIu64 "/%s/", config >> 32, names[type][(uint32_t)config]);
    else
        snprintf(name, sizeof name, "event_%" PRIu32 "_%" PRIx64, type, config);
    return sw_recording_keep(recording, sw_text(name));
}

static sw_status add_attribute(sw_perf_file *file, sw_slice bytes, sw_slice ids)
{
    if (bytes.size < 64)
        return SW_FAIL(file->error, SW_ERR_MALFORMED, "the description of event %zu is damaged or cut short",
                       file->attributes.count + 1);
    uint64_t flags = word_at(bytes, 40);
    uint64_t depth_max = word_at(bytes, 104) >> 32 & UINT16_MAX;
    sw_perf_attribute attribute = {.name = usual_name(file->recording, (uint32_t)word_at(bytes, 0), word_at(bytes, 8)),
                                   .fixed_period = flags >> 10 & 1 ? 0 : word_at(bytes, 16),
                                   .fields = word_at(bytes, 24),
                                   .counter_format = word_at(bytes, 32),
                                   .branch_format = word_at(bytes, 72),
                                   .register_mask = word_at(bytes, 80),
                                   .depth_max = depth_max ? depth_max : SW_PERF_USUAL_DEPTH_MAX,
                                   .marks_all_records = flags >> 18 & 1,
                                   .lacks_user_chain = flags >> 22 & 1};
    bool kept = SW_VEC_PUSH(&file->attributes, attribute);
    for (size_t at = 0; kept && at + 8 <= ids.size; at += 8)
        kept = sw_id_map_set(&file->attributes_by_id, word_at(ids, at), (uint32_t)file->attributes.count);
    return kept ? SW_OK : SW_FAIL_MEMORY(file->error);
}

sw_id sw_perf_build_id(sw_recording *recording, sw_slice bytes)
{
    char text[2 * BUILD_ID_BYTES + 1] = "";
    for (size_t i = 0; i < SW_MIN(bytes.size, BUILD_ID_BYTES); i++)
        snprintf(text + 2 * i, 3, "%02x", bytes.data[i]);
    return text[strspn(text, "0")] ? sw_word(recording, text) : 0;
}

static void add_build_id(sw_perf_file *file, uint64_t flags, sw_slice body)
{
    sw_cursor at = sw_cursor_over(body);
    sw_cursor_bytes(&at, 4);
    sw_slice id = sw_cursor_bytes(&at, BUILD_ID_BYTES);
    size_t size = sw_perf_number(&at, 4) & UINT8_MAX;
    if (at.failed)
        return;
    /* An older perf pads a shorter id with zeros. */
    if (!(flags & STATES_BUILD_ID_SIZE))
        size = word_at(id, 12) >> 32 ? BUILD_ID_BYTES : word_at(id, 8) ? 16 : 8;
    size_t number = sw_key_set_add(&file->paths, sw_perf_text(rest_of(&at)));
    if (number != SW_NO_KEY && SW_VEC_EXTEND(&file->build_ids, number + 1))
        file->build_ids.items[number] = sw_perf_build_id(file->recording, sw_slice_of(id.data, SW_MIN(size, id.size)));
    else
        sw_recording_fail(file->recording);
}

/* False at the end, and at a record that is damaged or cut short, before which `at` then stays. */
static bool take_record(sw_cursor *at, uint64_t *type, uint64_t *flags, sw_slice *body)
{
    sw_cursor ahead = *at;
    *type = sw_perf_number(&ahead, 4);
    *flags = sw_perf_number(&ahead, 2);
    *body = sw_cursor_bytes(&ahead, sw_perf_number(&ahead, 2) - RECORD_HEADER_BYTES);
    /* Their content follows them. */
    if (*type == TRACING_DATA || *type == HARDWARE_TRACE) {
        sw_cursor size = sw_cursor_over(*body);
        sw_cursor_bytes(&ahead, sw_perf_number(&size, *type == TRACING_DATA ? 4 : 8));
    }
    if (!ahead.failed)
        *at = ahead;
    return !ahead.failed;
}

static void read_event_names(sw_perf_file *file, sw_cursor at)
{
    uint64_t count = sw_perf_number(&at, 4);
    uint64_t attribute_size = sw_perf_number(&at, 4);
    for (size_t i = 0; count == file->attributes.count && i < count; i++) {
        sw_cursor_bytes(&at, attribute_size);
        uint64_t id_count = sw_perf_number(&at, 4);
        sw_slice name = sw_perf_text(sw_cursor_bytes(&at, sw_perf_number(&at, 4)));
        sw_perf_words(&at, id_count);
        if (name.size)
            file->attributes.items[i].name = name;
    }
}

static sw_status read_feature(sw_perf_file *file, uint64_t feature, sw_slice content)
{
    sw_cursor at = sw_cursor_over(content);
    uint64_t type = 0;
    uint64_t flags = 0;
    for (sw_slice body; feature == FEATURE_BUILD_IDS && take_record(&at, &type, &flags, &body);)
        add_build_id(file, flags, body);
    if (feature == FEATURE_EVENTS)
        read_event_names(file, at);
    if (feature == FEATURE_CLOCK && content.size >= 24)
        file->clock_offset_ns = (int64_t)(word_at(content, 8) - word_at(content, 16));
    if (feature == FEATURE_DIRECTORY)
        return SW_FAIL(file->error, SW_ERR_UNSUPPORTED,
                       "`perf record --threads` keeps the samples in other files; send the output of `perf script`");
    return SW_OK;
}

static size_t bytes_of(uint64_t fields, uint64_t wanted)
{
    return 8 * (size_t)__builtin_popcountll(fields & wanted);
}

/* Finds its event and its time. A record without a time stays behind the one before it. */
static void place_record(reader *in, sw_perf_record *record)
{
    const sw_perf_file *file = in->file;
    sw_slice body = sw_slice_of(record->body, record->size);
    bool is_sample = record->type == SW_PERF_SAMPLE;
    const uint64_t before_time = SW_PERF_HAS_FIRST_ID | SW_PERF_HAS_IP | SW_PERF_HAS_THREAD;
    const uint64_t from_id = SW_PERF_HAS_ID | SW_PERF_HAS_STREAM_ID | SW_PERF_HAS_CPU | SW_PERF_HAS_FIRST_ID;

    /* perf sees to it that all events have their ids in one place. */
    uint64_t fields = file->attributes.items[0].fields;
    size_t id_at = SIZE_MAX;
    if (fields & SW_PERF_HAS_FIRST_ID)
        id_at = is_sample ? 0 : body.size - 8;
    else if (fields & SW_PERF_HAS_ID)
        id_at = is_sample ? bytes_of(fields, before_time | SW_PERF_HAS_TIME | SW_PERF_HAS_DATA_ADDRESS)
                          : body.size - bytes_of(fields, from_id);
    uint32_t number = file->attributes.count > 1 ? sw_id_map_get(&file->attributes_by_id, word_at(body, id_at)) : 0;
    record->attribute = number ? number - 1 : 0;

    const sw_perf_attribute *attribute = &file->attributes.items[record->attribute];
    if ((attribute->fields & SW_PERF_HAS_TIME) && (is_sample || attribute->marks_all_records))
        in->last_time_ns = word_at(body, is_sample ? bytes_of(attribute->fields, before_time)
                                                   : body.size - bytes_of(attribute->fields, from_id) - 8);
    record->time_ns = in->last_time_ns;
}

static sw_status read_kernel_record(reader *in, uint64_t type, uint64_t flags, sw_slice body)
{
    sw_perf_file *file = in->file;
    if (file->attributes.count == 0)
        return SW_FAIL(file->error, SW_ERR_MALFORMED, "it has records, but describes no event before them");
    sw_perf_record record = {.body = body.data,
                             .position = (uint32_t)file->records.count,
                             .size = (uint16_t)body.size,
                             .flags = (uint16_t)flags,
                             .type = (uint16_t)type};
    place_record(in, &record);
    if (type == LOST)
        in->lost_records += (uint32_t)word_at(body, 8);
    else if (type != LOST_SAMPLES)
        return SW_VEC_PUSH(&file->records, record) ? SW_OK : SW_FAIL_MEMORY(file->error);
    else if (flags & FILTERED_ON_PURPOSE)
        return SW_OK;
    else if (record.time_ns == 0)
        in->lost_by_counters += (uint32_t)word_at(body, 0);
    else
        file->recording->losses.dropped_samples += (uint32_t)word_at(body, 0);
    return SW_OK;
}

static void rename_event(sw_perf_file *file, sw_cursor at)
{
    const uint64_t name_update = 2;
    bool is_name = sw_cursor_fixed64(&at) == name_update;
    uint32_t number = sw_id_map_get(&file->attributes_by_id, sw_cursor_fixed64(&at));
    if (is_name && number && !at.failed)
        file->attributes.items[number - 1].name = sw_perf_text(rest_of(&at));
}

static sw_status read_record(reader *in, uint64_t type, uint64_t flags, sw_slice body)
{
    sw_cursor at = sw_cursor_over(body);
    switch (type) {
    case SW_PERF_MMAP:
    case SW_PERF_MMAP2:
    case SW_PERF_COMM:
    case SW_PERF_FORK:
    case SW_PERF_SAMPLE:
    case LOST:
    case LOST_SAMPLES:
        return read_kernel_record(in, type, flags, body);
    case ATTRIBUTE: {
        sw_slice attribute = sw_cursor_bytes(&at, word_at(body, 0) >> 32);
        return add_attribute(in->file, attribute, rest_of(&at));
    }
    case FEATURE: {
        uint64_t feature = sw_cursor_fixed64(&at);
        return read_feature(in->file, feature, rest_of(&at));
    }
    case BUILD_ID:
        add_build_id(in->file, flags, body);
        break;
    case EVENT_UPDATE:
        rename_event(in->file, at);
        break;
    case COMPRESSED:
    case COMPRESSED_AND_ALIGNED:
        sw_buffer_put(&in->compressed, type == COMPRESSED ? body : sw_cursor_bytes(&at, sw_cursor_fixed64(&at)));
        return in->compressed.failed ? SW_FAIL_MEMORY(in->file->error) : SW_OK;
    case HARDWARE_TRACE:
        SW_RECORDING_SKIPPED(in->file->recording, 1,
                             "its hardware trace is not read; send the output of `perf script --itrace`");
        break;
    default:
        break;
    }
    return SW_OK;
}

static sw_status read_records(reader *in, sw_slice bytes)
{
    sw_cursor at = sw_cursor_over(bytes);
    uint64_t type = 0;
    uint64_t flags = 0;
    for (sw_slice body; take_record(&at, &type, &flags, &body);)
        SW_TRY(read_record(in, type, flags, body));
    if (sw_cursor_left(&at) > 0)
        SW_RECORDING_SKIPPED(in->file->recording, 1,
                             "a record is damaged or cut short, so the last %zu bytes of records were left out",
                             sw_cursor_left(&at));
    return SW_OK;
}

static sw_status read_attributes(sw_perf_file *file, sw_slice input, sw_slice table, uint64_t entry_size)
{
    const size_t section_bytes = 16;
    if (entry_size <= section_bytes || table.size < entry_size)
        return SW_FAIL(file->error, SW_ERR_MALFORMED, "its header is damaged or cut short: it describes no event");
    size_t id_bytes = 0;
    for (sw_cursor at = sw_cursor_over(table); sw_cursor_left(&at) >= entry_size;) {
        sw_slice attribute = sw_cursor_bytes(&at, entry_size - section_bytes);
        sw_slice ids = take_section(&at, input);
        if ((id_bytes += ids.size) > input.size)
            return SW_FAIL(file->error, SW_ERR_MALFORMED, "its events' lists of ids overlap");
        SW_TRY(add_attribute(file, attribute, ids));
    }
    return SW_OK;
}

static sw_status read_plain(reader *in, sw_slice input)
{
    sw_perf_file *file = in->file;
    sw_cursor header = sw_cursor_over(input);
    if (!sw_slice_is(sw_cursor_bytes(&header, 8), "PERFILE2"))
        return SW_FAIL(file->error, SW_ERR_UNSUPPORTED,
                       "it is no perf.data of a little-endian machine; send the output of `perf script`");
    if (sw_cursor_fixed64(&header) == PIPE_HEADER_BYTES)
        return read_records(in, rest_of(&header));

    uint64_t entry_size = sw_cursor_fixed64(&header);
    SW_TRY(read_attributes(file, input, take_section(&header, input), entry_size));
    sw_cursor at = sw_cursor_over(input);
    sw_cursor_bytes(&at, sw_cursor_fixed64(&header));
    uint64_t size = sw_cursor_fixed64(&header);
    if (size == 0 || size > sw_cursor_left(&at)) {
        SW_RECORDING_SKIPPED(file->recording, 1,
                             "perf was killed, or the file is cut short: its last samples and its list of build ids "
                             "are missing");
        return read_records(in, rest_of(&at));
    }
    sw_slice records = sw_cursor_bytes(&at, size);
    sw_perf_words(&header, 2);
    for (uint64_t word = 0; word < FEATURE_WORDS; word++) {
        for (uint64_t bits = sw_cursor_fixed64(&header); bits; bits &= bits - 1)
            SW_TRY(read_feature(file, word * 64 + (uint64_t)__builtin_ctzll(bits), take_section(&at, input)));
    }
    return read_records(in, records);
}

static int compare_records(const void *left, const void *right)
{
    const sw_perf_record *a = left;
    const sw_perf_record *b = right;
    return a->time_ns != b->time_ns ? SW_ORDER(a->time_ns, b->time_ns) : SW_ORDER(a->position, b->position);
}

sw_status sw_perf_file_read(sw_perf_file *file, sw_slice input, size_t inflated_bytes_max)
{
    reader in = {.file = file};
    file->clock_offset_ns = SW_ABSENT;
    sw_status status = read_plain(&in, input);
    if (status == SW_OK && in.compressed.size)
        status = sw_zstd_stream_read(sw_buffer_slice(&in.compressed), inflated_bytes_max, &file->inflated, file->error);
    if (status == SW_ERR_CORRUPT) {
        SW_RECORDING_SKIPPED(file->recording, 1, "its compressed records are damaged; those before the damage count");
        status = SW_OK;
    }
    if (status == SW_OK)
        status = read_records(&in, sw_buffer_slice(&file->inflated));
    sw_buffer_free(&in.compressed);
    file->recording->losses.dropped_samples += (int64_t)SW_MAX(in.lost_records, in.lost_by_counters);
    SW_VEC_SORT(&file->records, compare_records);
    return status == SW_OK && sw_recording_failed(file->recording) ? SW_FAIL_MEMORY(file->error) : status;
}

void sw_perf_file_free(sw_perf_file *file)
{
    SW_VEC_FREE(&file->attributes);
    sw_id_map_free(&file->attributes_by_id);
    SW_VEC_FREE(&file->records);
    sw_key_set_free(&file->paths);
    SW_VEC_FREE(&file->build_ids);
    sw_buffer_free(&file->inflated);
}
