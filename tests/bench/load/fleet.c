/* The fleet load: pprof CPU profiles drawn from the real stacks, laid out and compressed as Go's runtime does it. */
#include <assert.h>
#include <inttypes.h>
#include <libdeflate.h>
#include <stdio.h>

#include "base/clock.h"
#include "commands.h"
#include "pack.h"
#include "profile_writer.h"

typedef struct {
    const load_plan *plan;
    pack uploads;
    atomic_size_t next;
    atomic_size_t plain_bytes;
} fleet_job;

/* Adds the profile's samples to the expected sums. */
static void write_profile(profile_writer *writer, size_t instance, int64_t time_ns, generator *random)
{
    const service *source = writer->source;
    int64_t duration_ns = UPLOAD_INTERVAL_NS + (int64_t)random_below(random, 200 * SW_MILLISECOND);
    profile_writer_draw(writer, random);
    for (size_t number = 0; number <= writer->stacks.count; number++)
        source->sent_ns[profile_writer_stack(writer, number)][instance % 2] +=
            (int64_t)writer->counts[number] * source->period_ns;
    profile_writer_put_cpu(writer, time_ns, duration_ns);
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
        writers[i] = profile_writer_create(&plan->services->items[i]);
    struct libdeflate_compressor *deflater = libdeflate_alloc_compressor(1);
    NEED(deflater);
    sw_buffer target = {0};
    sw_buffer body = {0};

    /* Each upload starts at a random time in a slot of its own, so no two bodies are equal. */
    int64_t slot_ns = UPLOAD_INTERVAL_NS / (int64_t)plan->instance_count;
    for (size_t number; (number = job->next++) < plan->count;) {
        generator random = random_seeded((uint64_t)plan->start_ns, number);
        size_t instance = number % plan->instance_count;
        int64_t time_ns = plan->start_ns +
                          (int64_t)(number / plan->instance_count) * (UPLOAD_INTERVAL_NS + plan->pause_ns) +
                          (int64_t)instance * slot_ns + (int64_t)random_below(&random, (uint64_t)slot_ns);
        profile_writer *writer = &writers[instance % service_count];
        if (plan->copies)
            (void)snprintf(writer->suffix, sizeof writer->suffix, "-%zu", instance / service_count % plan->copies);
        write_profile(writer, instance, time_ns, &random);
        write_target(&target, writer, instance, time_ns);

        const sw_buffer *plain = &writer->profile;
        NEED(sw_buffer_reserve(&body, libdeflate_gzip_compress_bound(deflater, plain->size)));
        size_t size = libdeflate_gzip_compress(deflater, plain->data, plain->size, body.data, body.capacity);
        pack_put(&job->uploads, number, (packed_upload){sw_buffer_slice(&target), sw_slice_of(body.data, size)});
        job->plain_bytes += plain->size;
    }

    for (size_t i = 0; i < service_count; i++)
        profile_writer_free(&writers[i]);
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
