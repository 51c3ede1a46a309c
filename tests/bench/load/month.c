/* A day of the month load. Making a profile costs twice what storing it does, so each build has a stock of them, which
 * the instances go through in turn. The stocks' sizes are primes, so that no pod sends the same profile twice. */
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "commands.h"
#include "connection.h"
#include "encoding/protobuf/wire.h"
#include "profile_writer.h"

#define INSTANCES 20
#define ZONES 4
#define MINUTES 1440
#define MINUTES_BETWEEN_HEAPS 5
/* The first instance gets the day's release at this minute, and the others follow, one a minute. */
#define RELEASE_MINUTE 840
/* Each source file is edited by one in this many releases. */
#define RELEASES_BETWEEN_EDITS 10
#define TURNS ((size_t)MINUTES * INSTANCES)
#define CPU_BODIES 1021
#define HEAP_BODIES 257
#define BODIES ((size_t)CPU_BODIES + HEAP_BODIES)

/* A profile without its time. */
typedef struct {
    sw_buffer bytes;
    int64_t cpu_ns;
} body;

typedef struct {
    const month_plan *plan;
    service builds[2]; /* before the day's release, and after it */
    body *bodies;      /* of each build: CPU profiles, then heap profiles */
    atomic_size_t next_body;
    atomic_size_t next_turn;
    int64_t *cpu_ns; /* by turn */
} month_job;

static uint64_t moved_lines(const service *source, size_t function, size_t release)
{
    uint64_t file = word_at(&source->functions, function, SW_PPROF_FUNCTION_FILE);
    return 3 * ((release + file % RELEASES_BETWEEN_EDITS) / RELEASES_BETWEEN_EDITS);
}

static void move_function(service *source, size_t entry, uint64_t *words, size_t release)
{
    if (words[SW_PPROF_FUNCTION_START_LINE])
        words[SW_PPROF_FUNCTION_START_LINE] += moved_lines(source, entry, release);
}

static void move_location(service *source, size_t entry, uint64_t *words, size_t release)
{
    /* Code moves the more, the more of it lies in front. */
    words[LOCATION_ADDRESS] += 32 * release * (1 + (words[LOCATION_ADDRESS] >> 20) % 64);
    for (size_t line = LOCATION_LINES; line < word_count(&source->locations, entry); line += LINE_WORDS)
        words[line + SW_PPROF_LINE_NUMBER] += moved_lines(source, words[line + SW_PPROF_LINE_FUNCTION], release);
}

static void rename_build(service *source, size_t entry, uint64_t *words, size_t release)
{
    generator random = random_seeded(release, entry);
    char id[33];
    uint64_t high = random_below(&random, UINT64_MAX);
    (void)snprintf(id, sizeof id, "%016" PRIx64 "%016" PRIx64, high, random_below(&random, UINT64_MAX));
    words[SW_PPROF_MAPPING_BUILD_ID] = sw_key_set_add(&source->strings, sw_text(id));
    NEED(words[SW_PPROF_MAPPING_BUILD_ID] != SW_NO_KEY);
}

/* A copy with every entry but 0 changed, and each under its old number. */
static sw_key_set change_table(service *source, const sw_key_set *table, size_t release,
                               void (*change)(service *, size_t, uint64_t *, size_t))
{
    sw_key_set changed = {0};
    for (size_t entry = 0; entry < table->keys.count; entry++) {
        sw_slice key = table->keys.items[entry];
        uint64_t *words = allocate(1, key.size);
        memcpy(words, key.data, key.size);
        if (entry)
            change(source, entry, words, release);
        if (sw_key_set_add(&changed, sw_slice_of(words, key.size)) != entry)
            die("release %zu makes two symbols one", release);
        sw_free(words);
    }
    return changed;
}

static void make_builds(month_job *job)
{
    service *source = job->plan->source;
    for (size_t i = 0; i < SW_COUNT(job->builds); i++) {
        size_t release = job->plan->day + i;
        service *build = &job->builds[i];
        *build = *source;
        build->mappings = change_table(source, &source->mappings, release, rename_build);
        build->functions = change_table(source, &source->functions, release, move_function);
        build->locations = change_table(source, &source->locations, release, move_location);
    }
    job->builds[0].strings = job->builds[1].strings = source->strings; /* which the build ids have joined */
}

/* Pyroscope leaves out samples without a stack, so there are none. */
static void make_body(const month_job *job, profile_writer *writer, size_t number)
{
    generator random = random_seeded((uint64_t)job->plan->start_ns, number);
    uint64_t count = profile_writer_draw(writer, &random);
    count -= writer->counts[0];
    writer->counts[0] = 0;
    if (number % BODIES < CPU_BODIES)
        profile_writer_put_cpu(writer, 0, SW_MINUTE);
    else
        profile_writer_put_heap(writer);
    job->bodies[number].cpu_ns = (int64_t)count * writer->source->period_ns;
    sw_buffer_put(&job->bodies[number].bytes, sw_buffer_slice(&writer->profile));
    NEED(!job->bodies[number].bytes.failed);
}

static void *make_bodies(void *context)
{
    month_job *job = context;
    profile_writer writers[] = {profile_writer_create(&job->builds[0]), profile_writer_create(&job->builds[1])};
    for (size_t number; (number = job->next_body++) < SW_COUNT(writers) * BODIES;)
        make_body(job, &writers[number / BODIES], number);
    for (size_t i = 0; i < SW_COUNT(writers); i++)
        profile_writer_free(&writers[i]);
    return NULL;
}

typedef struct {
    const month_plan *plan;
    connection *links; /* one for each server */
    size_t turn;
    int64_t time_ns;
    char target[512];
    sw_buffer dated;
} sender;

static void send_to_all(sender *out, const body *profile)
{
    sw_buffer_clear(&out->dated);
    sw_wire_put_number(&out->dated, SW_PPROF_TIME, (uint64_t)out->time_ns);
    sw_buffer_put(&out->dated, sw_buffer_slice(&profile->bytes));
    NEED(!out->dated.failed);
    for (size_t i = 0; i < out->plan->port_count; i++)
        connection_send(&out->links[i], (packed_upload){sw_text(out->target), sw_buffer_slice(&out->dated)}, out->turn);
    for (size_t i = 0; i < out->plan->port_count; i++)
        connection_await(&out->links[i], out->turn);
}

/* The instances take turns, evenly through each minute and half a second past a whole one. */
static void take_turn(const month_job *job, sender *out)
{
    size_t instance = out->turn % INSTANCES;
    size_t minute = out->turn / INSTANCES;
    bool is_released = minute >= RELEASE_MINUTE + instance;
    size_t release = job->plan->day + is_released;
    out->time_ns = job->plan->start_ns + (int64_t)out->turn * (SW_MINUTE / INSTANCES) + SW_SECOND / 2;
    (void)snprintf(out->target, sizeof out->target,
                   "/ingest?format=pprof&spyName=gospy&from=%" PRId64 "&until=%" PRId64
                   "&name=month%%7Binstance%%3Dnode-%zu"
                   "%%2Cpod%%3Dmonth-%zu-%zu%%2Czone%%3Dzone-%zu%%2Cversion%%3Dv1.%zu%%2Cenv%%3Dproduction%%7D",
                   out->time_ns / SW_SECOND, (out->time_ns + SW_MINUTE) / SW_SECOND, instance, release, instance,
                   instance % ZONES, release);

    const body *bodies = job->bodies + is_released * BODIES;
    job->cpu_ns[out->turn] = bodies[out->turn % CPU_BODIES].cpu_ns;
    send_to_all(out, &bodies[out->turn % CPU_BODIES]);
    if ((minute + instance) % MINUTES_BETWEEN_HEAPS == 0)
        send_to_all(out, &bodies[CPU_BODIES + out->turn % HEAP_BODIES]);
}

static void *take_turns(void *context)
{
    month_job *job = context;
    const month_plan *plan = job->plan;
    sender out = {.plan = plan, .links = allocate(plan->port_count, sizeof(connection))};
    for (size_t i = 0; i < plan->port_count; i++)
        out.links[i] = connection_open(plan->host, plan->ports[i]);
    while ((out.turn = job->next_turn++) < TURNS)
        take_turn(job, &out);
    for (size_t i = 0; i < plan->port_count; i++)
        close(out.links[i].socket);
    sw_free(out.links);
    sw_buffer_free(&out.dated);
    return NULL;
}

void send_month_day(const month_plan *plan, sw_json_writer *reply)
{
    month_job job = {
        .plan = plan, .bodies = allocate(2 * BODIES, sizeof(body)), .cpu_ns = allocate(TURNS, sizeof(int64_t))};
    job.next_turn = TURNS - SW_MIN(plan->minutes, MINUTES) * INSTANCES;
    make_builds(&job);
    run_threads(core_count(), make_bodies, &job);
    run_threads(plan->connection_count, take_turns, &job);
    sw_json_open_array(reply, "cpu_ns");
    for (size_t turn = 0; turn < TURNS; turn++)
        sw_json_put_integer(reply, NULL, job.cpu_ns[turn]);
    sw_json_close_array(reply);
    for (size_t i = 0; i < SW_COUNT(job.builds); i++) {
        sw_key_set_free(&job.builds[i].mappings);
        sw_key_set_free(&job.builds[i].functions);
        sw_key_set_free(&job.builds[i].locations);
    }
    for (size_t i = 0; i < 2 * BODIES; i++)
        sw_buffer_free(&job.bodies[i].bytes);
    sw_free(job.bodies);
    sw_free(job.cpu_ns);
}
