#include "profile_writer.h"

#include "encoding/protobuf/wire.h"

#define HEAP_PERIOD_BYTES (UINT64_C(512) << 10)

/* A profile's strings begin with these: a CPU profile's with those up to NANOSECONDS. */
static const char *const fixed_strings[] = {"",           "samples", "count",         "cpu",         "nanoseconds",
                                            "bytes",      "space",   "alloc_objects", "alloc_space", "inuse_objects",
                                            "inuse_space"};

enum {
    SAMPLES = 1,
    COUNT,
    CPU,
    NANOSECONDS,
    BYTES,
    SPACE,
    ALLOC_OBJECTS,
    ALLOC_SPACE,
    INUSE_OBJECTS,
    INUSE_SPACE,
};

static void put_type(profile_writer *writer, uint64_t field, uint64_t name, uint64_t unit)
{
    sw_wire_put_number(&writer->message, SW_PPROF_TYPE_NAME, name);
    sw_wire_put_number(&writer->message, SW_PPROF_TYPE_UNIT, unit);
    sw_wire_put_message(&writer->profile, field, &writer->message);
}

/* Writes the mappings or functions numbered after `written`. */
static void put_flat_entries(profile_writer *writer, uint64_t number, const sw_key_set *table, const numbering *used,
                             size_t written, bool (*is_string)(size_t))
{
    for (; written < used->count; written++) {
        size_t entry = used->entries[written];
        sw_wire_put_number(&writer->message, 1, written + 1);
        for (size_t field = 2; field < word_count(table, entry); field++) {
            uint64_t value = word_at(table, entry, field);
            if (value && is_string(field))
                value = writer->fixed_count - 1 + numbering_get(&writer->strings, value);
            sw_wire_put_number(&writer->message, field, value);
        }
        sw_wire_put_message(&writer->profile, number, &writer->message);
    }
}

/* Writes the location and its new functions, unless that was done before. */
static void put_location(profile_writer *writer, size_t location)
{
    if (writer->locations.numbers[location] || location == 0)
        return;
    const sw_key_set *table = &writer->source->locations;
    size_t functions_written = writer->functions.count;
    sw_wire_put_number(&writer->message, SW_PPROF_LOCATION_ID, numbering_get(&writer->locations, location));
    sw_wire_put_number(&writer->message, SW_PPROF_LOCATION_MAPPING,
                       numbering_get(&writer->mappings, word_at(table, location, LOCATION_MAPPING)));
    sw_wire_put_number(&writer->message, SW_PPROF_LOCATION_ADDRESS, word_at(table, location, LOCATION_ADDRESS));
    for (size_t line = LOCATION_LINES; line < word_count(table, location); line += LINE_WORDS) {
        sw_wire_put_number(&writer->inner, SW_PPROF_LINE_FUNCTION,
                           numbering_get(&writer->functions, word_at(table, location, line + SW_PPROF_LINE_FUNCTION)));
        sw_wire_put_number(&writer->inner, SW_PPROF_LINE_NUMBER, word_at(table, location, line + SW_PPROF_LINE_NUMBER));
        sw_wire_put_number(&writer->inner, SW_PPROF_LINE_COLUMN, word_at(table, location, line + SW_PPROF_LINE_COLUMN));
        sw_wire_put_message(&writer->message, SW_PPROF_LOCATION_LINE, &writer->inner);
    }
    sw_wire_put_message(&writer->profile, SW_PPROF_LOCATION, &writer->message);
    put_flat_entries(writer, SW_PPROF_FUNCTION, &writer->source->functions, &writer->functions, functions_written,
                     is_string_of_function);
}

static void put_cpu_values(profile_writer *writer, size_t stack, uint64_t count)
{
    (void)stack;
    sw_wire_put_number(&writer->message, SW_PPROF_SAMPLE_VALUE, count);
    sw_wire_put_number(&writer->message, SW_PPROF_SAMPLE_VALUE, count * (uint64_t)writer->source->period_ns);
}

static void put_heap_values(profile_writer *writer, size_t stack, uint64_t count)
{
    uint64_t object_bytes = UINT64_C(16) << stack % 8;
    uint64_t bytes[] = {count * HEAP_PERIOD_BYTES, stack % 3 ? 0 : count * HEAP_PERIOD_BYTES};
    for (size_t i = 0; i < SW_COUNT(bytes); i++) {
        sw_buffer_put_varint(&writer->inner, bytes[i] / object_bytes);
        sw_buffer_put_varint(&writer->inner, bytes[i]);
    }
    sw_wire_put_message(&writer->message, SW_PPROF_SAMPLE_VALUE, &writer->inner);
    sw_wire_put_number(&writer->inner, SW_PPROF_LABEL_KEY, BYTES);
    sw_wire_put_number(&writer->inner, SW_PPROF_LABEL_NUMBER, object_bytes);
    sw_wire_put_message(&writer->message, SW_PPROF_SAMPLE_LABEL, &writer->inner);
}

typedef void value_writer(profile_writer *writer, size_t stack, uint64_t count);

/* Go packs only lists of more than two numbers. */
static void put_sample(profile_writer *writer, size_t stack, uint64_t count, value_writer *put_values)
{
    const sw_key_set *stacks = &writer->source->stacks;
    size_t depth = word_count(stacks, stack);
    for (size_t i = 0; i < depth; i++)
        put_location(writer, word_at(stacks, stack, i));
    put_values(writer, stack, count);
    for (size_t i = 0; i < depth; i++) {
        uint32_t id = writer->locations.numbers[word_at(stacks, stack, i)];
        if (depth > 2)
            sw_buffer_put_varint(&writer->inner, id);
        else
            sw_wire_put_number(&writer->message, SW_PPROF_SAMPLE_LOCATION, id);
    }
    if (depth > 2)
        sw_wire_put_message(&writer->message, SW_PPROF_SAMPLE_LOCATION, &writer->inner);
    sw_wire_put_message(&writer->profile, SW_PPROF_SAMPLE, &writer->message);
}

static void for_each_numbering(profile_writer *writer, void (*act)(numbering *))
{
    numbering *all[] = {&writer->strings, &writer->mappings, &writer->functions, &writer->locations, &writer->stacks};
    for (size_t i = 0; i < SW_COUNT(all); i++)
        act(all[i]);
}

static void put_samples_and_tables(profile_writer *writer, size_t fixed_count, value_writer *put_values)
{
    const service *source = writer->source;
    sw_buffer *out = &writer->profile;
    writer->fixed_count = fixed_count;
    for (size_t number = 0; number <= writer->stacks.count; number++) {
        if (writer->counts[number])
            put_sample(writer, profile_writer_stack(writer, number), writer->counts[number], put_values);
        writer->counts[number] = 0;
    }
    put_flat_entries(writer, SW_PPROF_MAPPING, &source->mappings, &writer->mappings, 0, is_string_of_mapping);
    for (size_t i = 0; i < fixed_count; i++)
        sw_wire_put_bytes(out, SW_PPROF_STRING, sw_text(fixed_strings[i]));
    for (size_t i = 0; i < writer->strings.count; i++) {
        sw_buffer_put(&writer->message, source->strings.keys.items[writer->strings.entries[i]]);
        sw_buffer_put(&writer->message, sw_text(writer->suffix));
        sw_wire_put_message(out, SW_PPROF_STRING, &writer->message);
    }
    NEED(!out->failed);
    for_each_numbering(writer, numbering_clear);
}

uint64_t profile_writer_draw(profile_writer *writer, generator *random)
{
    const service *source = writer->source;
    uint64_t count = source->files.items[random_below(random, source->files.count)].sample_count;
    for (uint64_t left = count; left; left--)
        writer->counts[numbering_get(&writer->stacks, service_draw_stack(source, random))]++;
    return count;
}

void profile_writer_put_cpu(profile_writer *writer, int64_t time_ns, int64_t duration_ns)
{
    sw_buffer *out = &writer->profile;
    sw_buffer_clear(out);
    sw_wire_put_number(out, SW_PPROF_TIME, (uint64_t)time_ns);
    put_type(writer, SW_PPROF_SAMPLE_TYPE, SAMPLES, COUNT);
    put_type(writer, SW_PPROF_SAMPLE_TYPE, CPU, NANOSECONDS);
    sw_wire_put_number(out, SW_PPROF_DURATION, (uint64_t)duration_ns);
    put_type(writer, SW_PPROF_PERIOD_TYPE, CPU, NANOSECONDS);
    sw_wire_put_number(out, SW_PPROF_PERIOD, (uint64_t)writer->source->period_ns);
    put_samples_and_tables(writer, NANOSECONDS + 1, put_cpu_values);
}

void profile_writer_put_heap(profile_writer *writer)
{
    sw_buffer *out = &writer->profile;
    sw_buffer_clear(out);
    put_type(writer, SW_PPROF_PERIOD_TYPE, SPACE, BYTES);
    sw_wire_put_number(out, SW_PPROF_PERIOD, HEAP_PERIOD_BYTES);
    put_type(writer, SW_PPROF_SAMPLE_TYPE, ALLOC_OBJECTS, COUNT);
    put_type(writer, SW_PPROF_SAMPLE_TYPE, ALLOC_SPACE, BYTES);
    put_type(writer, SW_PPROF_SAMPLE_TYPE, INUSE_OBJECTS, COUNT);
    put_type(writer, SW_PPROF_SAMPLE_TYPE, INUSE_SPACE, BYTES);
    put_samples_and_tables(writer, SW_COUNT(fixed_strings), put_heap_values);
}

profile_writer profile_writer_create(const service *source)
{
    return (profile_writer){.source = source,
                            .strings = numbering_create(&source->strings),
                            .mappings = numbering_create(&source->mappings),
                            .functions = numbering_create(&source->functions),
                            .locations = numbering_create(&source->locations),
                            .stacks = numbering_create(&source->stacks),
                            .counts = allocate(source->stacks.keys.count, sizeof(uint64_t))};
}

void profile_writer_free(profile_writer *writer)
{
    for_each_numbering(writer, numbering_free);
    sw_free(writer->counts);
    sw_buffer_free(&writer->profile);
    sw_buffer_free(&writer->message);
    sw_buffer_free(&writer->inner);
}
