/* The fleet load: pprof CPU profiles drawn from the real stacks, laid out and compressed as Go's runtime does it. */
#include <assert.h>
#include <inttypes.h>
#include <libdeflate.h>
#include <stdio.h>

#include "base/clock.h"
#include "commands.h"
#include "encoding/protobuf/wire.h"
#include "pack.h"

/* Every profile's strings begin with these, so the pooled ones are numbered after them. */
static const char *const fixed_strings[] = {"", "samples", "count", "cpu", "nanoseconds"};

enum {
    TYPE_SAMPLES = 1,
    TYPE_CPU = 3,
};

typedef struct {
    const load_plan *plan;
    pack uploads;
    atomic_size_t next;
    atomic_size_t plain_bytes;
} fleet_job;

/* One thread's state for one service. */
typedef struct {
    const service *source;
    numbering strings;
    numbering mappings;
    numbering functions;
    numbering locations;
    numbering stacks;
    uint64_t *counts; /* by the stack's number */
    char suffix[24];  /* of the service's name and of all its symbols, where there are several copies of it */
    sw_buffer profile;
    sw_buffer message;
    sw_buffer inner;
} profile_writer;

static void put_type(profile_writer *writer, uint64_t field, uint64_t name)
{
    sw_wire_put_number(&writer->message, SW_PPROF_TYPE_NAME, name);
    sw_wire_put_number(&writer->message, SW_PPROF_TYPE_UNIT, name + 1);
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
                value = SW_COUNT(fixed_strings) - 1 + numbering_get(&writer->strings, value);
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

/* Go packs only lists of more than two numbers. */
static void put_sample(profile_writer *writer, size_t stack, uint64_t count)
{
    const sw_key_set *stacks = &writer->source->stacks;
    size_t depth = word_count(stacks, stack);
    for (size_t i = 0; i < depth; i++)
        put_location(writer, word_at(stacks, stack, i));
    sw_wire_put_number(&writer->message, SW_PPROF_SAMPLE_VALUE, count);
    sw_wire_put_number(&writer->message, SW_PPROF_SAMPLE_VALUE, count * (uint64_t)writer->source->period_ns);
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

/* Draws as many samples as a real file chosen at random has, and adds them to the expected sums. */
static void put_samples(profile_writer *writer, size_t instance, generator *random)
{
    const service *source = writer->source;
    for (uint64_t left = source->files.items[random_below(random, source->files.count)].sample_count; left; left--)
        writer->counts[numbering_get(&writer->stacks, service_draw_stack(source, random))]++;
    for (size_t number = 0; number <= writer->stacks.count; number++) {
        size_t stack = number ? writer->stacks.entries[number - 1] : 0;
        if (writer->counts[number])
            put_sample(writer, stack, writer->counts[number]);
        source->sent_ns[stack][instance % 2] += (int64_t)writer->counts[number] * source->period_ns;
        writer->counts[number] = 0;
    }
}

static void write_profile(profile_writer *writer, size_t instance, int64_t time_ns, generator *random)
{
    const service *source = writer->source;
    sw_buffer *out = &writer->profile;
    sw_buffer_clear(out);
    sw_wire_put_number(out, SW_PPROF_TIME, (uint64_t)time_ns);
    put_type(writer, SW_PPROF_SAMPLE_TYPE, TYPE_SAMPLES);
    put_type(writer, SW_PPROF_SAMPLE_TYPE, TYPE_CPU);
    sw_wire_put_number(out, SW_PPROF_DURATION, UPLOAD_INTERVAL_NS + random_below(random, 200 * SW_MILLISECOND));
    put_type(writer, SW_PPROF_PERIOD_TYPE, TYPE_CPU);
    sw_wire_put_number(out, SW_PPROF_PERIOD, (uint64_t)source->period_ns);
    put_samples(writer, instance, random);
    put_flat_entries(writer, SW_PPROF_MAPPING, &source->mappings, &writer->mappings, 0, is_string_of_mapping);
    for (size_t i = 0; i < SW_COUNT(fixed_strings); i++)
        sw_wire_put_bytes(out, SW_PPROF_STRING, sw_text(fixed_strings[i]));
    for (size_t i = 0; i < writer->strings.count; i++) {
        sw_buffer_put(&writer->message, source->strings.keys.items[writer->strings.entries[i]]);
        sw_buffer_put(&writer->message, sw_text(writer->suffix));
        sw_wire_put_message(out, SW_PPROF_STRING, &writer->message);
    }
    NEED(!out->failed);
}

static void for_each_numbering(profile_writer *writer, void (*act)(numbering *))
{
    numbering *all[] = {&writer->strings, &writer->mappings, &writer->functions, &writer->locations, &writer->stacks};
    for (size_t i = 0; i < SW_COUNT(all); i++)
        act(all[i]);
}

static profile_writer writer_create(const service *source)
{
    return (profile_writer){.source = source,
                            .strings = numbering_create(&source->strings),
                            .mappings = numbering_create(&source->mappings),
                            .functions = numbering_create(&source->functions),
                            .locations = numbering_create(&source->locations),
                            .stacks = numbering_create(&source->stacks),
                            .counts = allocate(source->stacks.keys.count, sizeof(uint64_t))};
}

static void writer_free(profile_writer *writer)
{
    for_each_numbering(writer, numbering_free);
    sw_free(writer->counts);
    sw_buffer_free(&writer->profile);
    sw_buffer_free(&writer->message);
    sw_buffer_free(&writer->inner);
}

/* Pyroscope's route, with the name SERVICE{instance=SERVICE-N,zone=zone-N,version=v1.N,env=production}. */
static void write_target(sw_buffer *target, const profile_writer *writer, size_t instance, int64_t time_ns)
{
    const service *source = writer->source;
    sw_buffer_clear(target);
    sw_buffer_printf(target,
                     "/ingest?format=pprof&spyName=gospy&from=%" PRId64 "&until=%" PRId64 "&name=%.*s%s%%7B"
                     "instance%%3D%.*s-%zu%%2Czone%%3Dzone-%zu%%2Cversion%%3Dv1.%d%%2Cenv%%3Dproduction%%7D",
                     time_ns / SW_SECOND, (time_ns + UPLOAD_INTERVAL_NS) / SW_SECOND, SW_QUOTE(source->name),
                     writer->suffix, SW_QUOTE(source->name), instance, instance % 5, instance % 7 == 0);
    NEED(!target->failed);
}

static void *make_uploads(void *context)
{
    fleet_job *job = context;
    const load_plan *plan = job->plan;
    size_t service_count = plan->services->count;
    assert(service_count > 0);
    profile_writer *writers = allocate(service_count, sizeof *writers);
    for (size_t i = 0; i < service_count; i++)
        writers[i] = writer_create(&plan->services->items[i]);
    struct libdeflate_compressor *deflater = libdeflate_alloc_compressor(1);
    NEED(deflater);
    sw_buffer target = {0};
    sw_buffer body = {0};

    /* Each upload starts at a random time in a slot of its own, so no two bodies are equal. */
    int64_t slot_ns = UPLOAD_INTERVAL_NS / (int64_t)plan->instance_count;
    for (size_t number; (number = job->next++) < plan->count;) {
        generator random = random_seeded((uint64_t)plan->start_ns, number);
        size_t instance = number % plan->instance_count;
        int64_t time_ns = plan->start_ns + (int64_t)(number / plan->instance_count) * UPLOAD_INTERVAL_NS +
                          (int64_t)instance * slot_ns + (int64_t)random_below(&random, (uint64_t)slot_ns);
        profile_writer *writer = &writers[instance % service_count];
        if (plan->copies)
            (void)snprintf(writer->suffix, sizeof writer->suffix, "-%zu", instance / service_count % plan->copies);
        write_profile(writer, instance, time_ns, &random);
        for_each_numbering(writer, numbering_clear);
        write_target(&target, writer, instance, time_ns);

        const sw_buffer *plain = &writer->profile;
        NEED(sw_buffer_reserve(&body, libdeflate_gzip_compress_bound(deflater, plain->size)));
        size_t size = libdeflate_gzip_compress(deflater, plain->data, plain->size, body.data, body.capacity);
        pack_put(&job->uploads, number, (packed_upload){sw_buffer_slice(&target), sw_slice_of(body.data, size)});
        job->plain_bytes += plain->size;
    }

    for (size_t i = 0; i < service_count; i++)
        writer_free(&writers[i]);
    sw_free(writers);
    libdeflate_free_compressor(deflater);
    sw_buffer_free(&target);
    sw_buffer_free(&body);
    return NULL;
}

void make_fleet_load(const load_plan *plan, sw_json_writer *reply)
{
    fleet_job job = {.plan = plan};
    pack_create(&job.uploads, plan->pack_path, plan->count);
    run_threads(core_count(), make_uploads, &job);
    pack_finish(&job.uploads, reply);
    sw_json_put_integer(reply, "plain_bytes", job.plain_bytes);
}
